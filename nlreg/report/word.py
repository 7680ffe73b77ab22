"""A report as a Word file, with real tables ruled as journals rule them."""

import io
import os
import re
from typing import Any, Unpack

from nlreg.files import atomic_write
from nlreg.report.column_widths import fit_type
from nlreg.report.document import Document, Heading, Note, Picture, Rank
from nlreg.report.grid import INDENT, Cells, Grid, Role, split_estimate, unpadded
from nlreg.report.layout import Pairs, lay_out
from nlreg.report.rounding import split_powers
from nlreg.report.style import Settings
from nlreg.report.wrapping import typeset_width

# Word measures in twentieths of a point. A digit of the tables' type, and the width of the text.
_DIGIT, _PAGE = 95, 9360
# Columns allow this much for a digit, so that a reader who lacks the font sees no broken numbers.
_WIDE_DIGIT = 116
# A wide table is set smaller, in these shares of the usual size, before it is split.
_TYPE_POINTS, _SCALES = 9.5, (1, 8.5 / 9.5, 7.5 / 9.5)
_TABLE_STYLES = dict(zip(_SCALES, ("Table Text", "Table Small", "Table Smallest"), strict=True))
# python-docx measures in these.
_EMU_PER_TWIP, _EMU_PER_POINT, _EMU_PER_INCH = 635, 12700, 914400
# Rows past this many are let run over a page, and likewise a variable's levels.
_KEPT_TOGETHER, _FEW_LEVELS = 30, 10
_TALLEST = 7.8  # inches of a figure, which leaves room on the page for its caption
_NOTE_STYLES = {"paragraph": "Normal", "bullet": "List Bullet", "reference": "Bibliography"}


def to_docx(report: Document, path: str | os.PathLike[str], **settings: Unpack[Settings]) -> None:
    """Write the report as a Word file. This needs the extra ``word``.

    >>> import pathlib, tempfile
    >>> fit = nl.lm("wage ~ age", nl.datasets.load("wage"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.summary().to_docx(pathlib.Path(folder, "wage.docx"), caption="Wage by age")
    """
    title, blocks = lay_out(report, report.style.updated(settings))
    document = _new_document(title)
    if report.is_paper:
        _number_pages(document)
    if title:
        document.add_heading(title, 0 if report.is_paper else 1)
    for position, block in enumerate(blocks):
        match block:
            case Grid():
                _caption(document.add_paragraph(style="Caption"), block, position)
                _table(document, block)
            case Pairs():
                _fields(document, block)
            case Heading(text, level):
                document.add_heading(text, level if report.is_paper else level + 1)
            case Note(text, form):
                document.add_paragraph(text, _NOTE_STYLES[form])
            case Picture():
                _figure(document, block, position)
    # python-docx leaves its archive open if a write fails, so it writes to memory.
    document.save(contents := io.BytesIO())
    with atomic_write(path) as file:
        file.write(contents.getbuffer())


def _new_document(title: str) -> Any:
    try:
        import docx
        from docx.enum.style import WD_STYLE_TYPE
        from docx.shared import RGBColor
    except ImportError as error:
        raise ImportError("Word files need python-docx: pip install python-docx") from error

    document: Any = docx.Document()
    properties = document.core_properties
    properties.title, properties.author, properties.comments = title[:255], "", ""
    document.sections[0].left_margin = document.sections[0].right_margin = _EMU_PER_INCH
    for name in (*_TABLE_STYLES.values(), "Table Note", "Figure Caption", "Bibliography"):
        added = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        added.base_style = document.styles["Normal"]
    # Type size, and space above and below, in points.
    for name, (size, above, below) in {
        "Normal": (11, 9, 0),
        "Title": (18, 0, 6),
        "Heading 1": (14, 16, 0),
        "Heading 2": (12, 16, 0),
        "Heading 3": (11, 12, 0),
        "Caption": (10.5, 14, 4),
        "Figure Caption": (10.5, 3, 6),
        "Bibliography": (10, 4, 0),
        **{name: (scale * _TYPE_POINTS, 1, 1) for scale, name in _TABLE_STYLES.items()},
        "Table Note": (9, 3, 0),
    }.items():
        style = document.styles[name]
        style.element.get_or_add_rPr()._remove_rFonts()
        style.font.name, style.font.size = "Times New Roman", round(size * _EMU_PER_POINT)
        style.font.color.rgb = RGBColor(0, 0, 0)
        spacing = style.paragraph_format
        spacing.space_before, spacing.space_after = above * _EMU_PER_POINT, below * _EMU_PER_POINT
        spacing.line_spacing = 1
    document.styles["Caption"].paragraph_format.keep_with_next = True
    document.styles["Title"].element.pPr.remove_all("w:pBdr")
    hanging = document.styles["Bibliography"].paragraph_format
    hanging.left_indent, hanging.first_line_indent = _EMU_PER_INCH // 4, -_EMU_PER_INCH // 4
    return document


def _add(parent: Any, tag: str, **attributes: object) -> Any:
    """Append an element of Word's XML that python-docx has no call for."""
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    named = {qn(f"w:{name}"): str(value) for name, value in attributes.items()}
    element = OxmlElement(f"w:{tag}", named)
    parent.append(element)
    return element


def _write(paragraph: Any, text: str, role: Role) -> None:
    if role in ("text", "stars"):
        paragraph.add_run(text)
        return
    for before, power in split_powers(text):
        paragraph.add_run(before.replace("-", "−") + ("\xa0×\xa010" if power else ""))
        if power:
            paragraph.add_run(power.replace("-", "−")).font.superscript = True


def _fields(document: Any, block: Pairs) -> None:
    if block.title:
        document.add_paragraph(block.title, "Caption")
    if block.compact:
        paragraph = document.add_paragraph()
        for position, pair in enumerate(block.pairs):
            separator = ";  " if position else ""
            paragraph.add_run(separator + pair.lead.replace(" ", "\xa0"))
            _write(paragraph, pair.value, pair.role)
        return
    widest = min(max(typeset_width(pair.label) for pair in block.pairs), 30)
    indent = (widest + 4) * _WIDE_DIGIT * _EMU_PER_TWIP
    for position, (label, value, role) in enumerate(block.pairs):
        paragraph = document.add_paragraph(f"{label}:\t")
        _write(paragraph, value, role)
        spacing = paragraph.paragraph_format
        spacing.left_indent, spacing.first_line_indent = indent, -indent
        if position or block.title:
            spacing.space_before = 0


def _bookmark(label: str) -> str:
    """The label as Word allows it: a letter, then letters, digits and _, and 40 at most."""
    name = re.sub(r"\W", "_", label)
    return (name if name[0].isalpha() else f"table_{name}")[:40]


def _field(paragraph: Any, instruction: str, value: int) -> None:
    """A number that Word keeps up to date. It shows `value` until then."""
    from docx.oxml.ns import qn

    for kind in ("begin", "separate", "end"):
        _add(paragraph.add_run()._r, "fldChar", fldCharType=kind)
        if kind == "begin":
            code = _add(paragraph.add_run()._r, "instrText")
            code.text = f" {instruction} "
            code.set(qn("xml:space"), "preserve")
        elif kind == "separate":
            paragraph.add_run(str(value))


def _number_pages(document: Any) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH

    paragraph = document.sections[0].footer.paragraphs[0]
    paragraph.style, paragraph.alignment = "Table Note", WD_ALIGN_PARAGRAPH.CENTER
    _field(paragraph, "PAGE", 1)


def _numbered(paragraph: Any, kind: str, block: Grid | Picture, position: int) -> None:
    """Word numbers a table or a figure by a field, and refers to it by a bookmark."""
    if block.label:
        _add(paragraph._p, "bookmarkStart", id=position, name=_bookmark(block.label))
    paragraph.add_run(f"{kind} ")
    _field(paragraph, rf"SEQ {kind} \* ARABIC", block.number or 1)
    if block.label:
        _add(paragraph._p, "bookmarkEnd", id=position)
    paragraph.add_run(". ")
    for run in paragraph.runs:
        run.bold = True


def _caption(paragraph: Any, grid: Grid, position: int) -> None:
    if grid.captioned:
        _numbered(paragraph, "Table", grid, position)
    paragraph.add_run(grid.title).bold = not grid.number


def _figure(document: Any, picture: Picture, position: int) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH

    paragraph = document.add_paragraph()
    paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
    paragraph.paragraph_format.keep_with_next = True
    width = min(int(picture.printed_inches * _EMU_PER_INCH), _PAGE * _EMU_PER_TWIP)
    shape = paragraph.add_run().add_picture(io.BytesIO(picture.png), width=width)
    if (share := _TALLEST * _EMU_PER_INCH / shape.height) < 1:
        shape.width, shape.height = int(shape.width * share), int(shape.height * share)
    shape._inline.docPr.set("descr", picture.caption)
    caption = document.add_paragraph(style="Figure Caption")
    if picture.number:
        _numbered(caption, "Figure", picture, position)
    caption.add_run(picture.caption)


def _table(document: Any, grid: Grid) -> None:
    printed = [column for column in grid.columns if column.role != "bar"]
    chosen, tables = fit_type(printed, [int(_PAGE / (_WIDE_DIGIT * each)) - 2 for each in _SCALES])
    for position, columns in enumerate(tables):
        if position:
            # Without a paragraph between them, Word joins two tables.
            document.add_paragraph(style="Table Note")
        _tabulate(document, columns, grid, _SCALES[chosen])
    for note in grid.notes:
        document.add_paragraph(note, "Table Note")


def _tabulate(document: Any, columns: list[tuple[Cells, int]], grid: Grid, scale: float) -> None:
    last = len(columns[0][0].cells)
    table = document.add_table(0, len(columns))
    table.autofit = False
    margins = _add(table._tbl.tblPr, "tblCellMar")
    for side in ("left", "right"):
        _add(margins, side, w=_DIGIT // 4, type="dxa")
    # The schema wants the margins before the look, which python-docx has already added.
    table._tbl.tblPr.insert(len(table._tbl.tblPr) - 2, margins)
    for target, (column, size) in zip(table.columns, columns, strict=True):
        digits = size + (1 if column.role in ("stars", "limits") else 2)
        target.width = int(digits * scale * _WIDE_DIGIT * _EMU_PER_TWIP)
    style = document.styles[_TABLE_STYLES[scale]].style_id
    points = [_point(column, size) for column, size in columns]
    for at in range(last + 1):
        row = table.add_row()
        properties = row._tr.get_or_add_trPr()
        _add(properties, "cantSplit")
        if at == 0:
            _add(properties, "tblHeader")
        rules, rank = _rules(grid, at, last), grid.rank(at - 1) if at else "row"
        keeps_with_next = _keeps_with_next(grid, at, last)
        for cell, (column, _), point in zip(row.cells, columns, points, strict=True):
            _rule(cell, rules, header=at == 0)
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style
            if keeps_with_next:
                paragraph.paragraph_format.keep_with_next = True
            _fill(paragraph, column, row=at, point=point, scale=scale)
            if column is columns[0][0]:
                _set_rank(paragraph, rank)
            elif column.role == "text":  # which would touch a number on its left
                paragraph.paragraph_format.left_indent = _DIGIT * _EMU_PER_TWIP


def _rules(grid: Grid, row: int, last: int) -> dict[str, int]:
    """The thickness of the rules above and below, in eighths of a point. The header is row 0."""
    rules = {"top": 0, "bottom": 0}
    if row == 0:
        rules = {"top": 8, "bottom": 4}
    elif row - 1 == grid.footer:
        rules["top"] = 4
    if row == last:
        rules["bottom"] = 8
    return rules


def _keeps_with_next(grid: Grid, row: int, last: int) -> bool:
    """A long table breaks between variables, and keeps its last row with its notes."""
    if row == last:
        return bool(grid.notes)
    if row == 0 or last <= _KEPT_TOGETHER or grid.rank(row - 1) == "section":
        return True
    has_few_levels = set(grid.ranks[max(row - _FEW_LEVELS, 0) : row + 1]) != {"level"}
    return grid.rank(row) == "level" and has_few_levels


def _set_rank(paragraph: Any, rank: Rank) -> None:
    if rank == "level":
        paragraph.text = paragraph.text.removeprefix(INDENT)
        paragraph.paragraph_format.left_indent = len(INDENT) * _DIGIT * _EMU_PER_TWIP
    elif rank == "section":
        paragraph.runs[0].bold = True


def _point(column: Cells, size: int) -> float:
    """How many digits from the left a column of estimates has its decimal points."""
    before, after = column.halves() if column.role == "estimate" else (0, 0)
    return before + max(size + 2 - before - after, 0) / 2


def _rule(cell: Any, rules: dict[str, int], header: bool) -> None:
    if any(rules.values()):
        properties = cell._tc.get_or_add_tcPr()
        borders = _add(properties, "tcBorders")
        for side, thickness in rules.items():
            if thickness:
                _add(borders, side, val="single", sz=thickness, color="auto")
        if header:
            _add(properties, "vAlign", val="bottom")


def _fill(paragraph: Any, column: Cells, *, row: int, point: float, scale: float) -> None:
    """Write the label, which is row 0, or a cell. Estimates align `point` digits from the left."""
    from docx.enum.text import WD_ALIGN_PARAGRAPH

    if column.role == "number":
        paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    text = column.cells[row - 1] if row else column.label
    if row and column.role == "estimate" and (piece := split_estimate(text)):
        whole, tail, code = piece
        # An indent, unlike a decimal tab, does not depend on the reader's locale.
        before = len(whole) - 0.33 * whole.count("(") + 0.13 * whole.count("-")
        indent = (point - before) * scale * _DIGIT
        paragraph.paragraph_format.left_indent = int(indent * _EMU_PER_TWIP)
        _write(paragraph, whole + tail, "number")
        paragraph.add_run(code)
        return
    if column.role == "estimate":
        paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
    if not row or column.role not in ("number", "limits"):
        _write(paragraph, text, "text")
        return
    number, spare = unpadded(text)
    if spare:
        paragraph.paragraph_format.right_indent = int(spare * scale * _DIGIT * _EMU_PER_TWIP)
    _write(paragraph, number.replace(" ", "\xa0"), "number")
