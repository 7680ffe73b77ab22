"""A report as LaTeX that needs only the package booktabs."""

import math
import re
from itertools import takewhile
from typing import NamedTuple, Unpack

from nlreg.errors import check_number
from nlreg.report import latex_text
from nlreg.report.column_widths import fit_type
from nlreg.report.document import Document, Heading, Note, Picture
from nlreg.report.grid import INDENT, Cells, Grid, Role, split_estimate, unpadded
from nlreg.report.latex_text import escape
from nlreg.report.layout import Pairs, lay_out
from nlreg.report.style import Settings
from nlreg.report.wrapping import typeset_width, wrap

# Type sizes to try for a table, with the digits that an inch of each holds in a 10 pt document.
_SIZES = {r"\small": 15.7, r"\footnotesize": 17.0, r"\scriptsize": 18.1}
_DIGIT_EM = 0.5
# The lines of a table that a page of the article class holds, with its title and notes; and
# of a whole paper, whose text is this many inches wide.
_LINES, _PAPER_LINES, _PAPER_WIDTH = 38, 48, 6.5

_PAGE = """\
\\documentclass{{article}}
\\usepackage{{booktabs}}
\\begin{{document}}
{body}\\end{{document}}
"""
_PAPER = r"""\documentclass{{article}}
\usepackage[textwidth={inches:g}in,textheight=9in,centering]{{geometry}}
\usepackage{{booktabs,float,graphicx}}
\setlength{{\parindent}}{{0pt}}\setlength{{\parskip}}{{0.6em}}
\frenchspacing\raggedbottom\emergencystretch=4em
\begin{{document}}
{body}\end{{document}}
"""
_ALIGNMENT = {"number": "r", "estimate": "c", "stars": r"@{\,}l", "limits": r"@{\ }l"}
_HANGING = r"\raggedright\hangindent=1em"
_SECTIONS = ("section", "subsection", "subsubsection", "paragraph", "paragraph", "paragraph")


class _Page(NamedTuple):
    """The width of the text, the lines of a table that fit, and where floats may go.

    In a whole paper they stay where they are, or figures would overtake the tables before them.
    """

    inches: float
    lines: int
    placement: str


def to_latex(
    report: Document,
    *,
    standalone: bool = False,
    width: float | None = None,
    **settings: Unpack[Settings],
) -> str:
    r"""The report as LaTeX to ``\input`` or, if `standalone`, as a whole document.

    A table that is taken alone, or given a caption or label, is a numbered float. Tables are
    fitted to text `width` inches wide; the default is the article class's 4.8, or 6.5 for all of
    an `nl.document`.

    >>> table = nl.lm("wage ~ age", nl.datasets.load("wage")).summary()["coefficients"]
    >>> r"\caption{Wage by age}\label{tab:wage}" in table.to_latex(
    ...     caption="Wage by age", label="tab:wage"
    ... )
    True
    """
    is_whole = report.is_paper and standalone
    inches = _PAPER_WIDTH if is_whole else 4.8
    if width is not None:
        inches = check_number("width", width, least=2, most=20)
    title, blocks = lay_out(report, report.style.updated(settings))
    page = _Page(inches, _PAPER_LINES, "H") if is_whole else _Page(inches, _LINES, "!htbp")
    paragraphs = [_title(title, report.is_paper)] if title else []
    for block in blocks:
        match block:
            case Grid():
                floating = block.captioned or (not title and len(blocks) == 1)
                paragraphs += _table(block, page, floating)
            case Pairs():
                paragraphs.append(_fields(block))
            case Heading(text, level):
                section = _SECTIONS[level - 1 if report.is_paper else level + 1]
                paragraphs.append(rf"\{section}*{{{_prose(text)}}}")
            case Note():
                paragraphs.append(_note(block, report.is_paper))
            case Picture():
                paragraphs.append(_figure(block, page))
    body = latex_text.with_definitions("\n\n".join(paragraphs)) + "\n"
    if is_whole:
        return _PAPER.format(body=body, inches=inches)
    return _PAGE.format(body=body) if standalone else body


def _title(title: str, is_paper: bool) -> str:
    if is_paper:
        return rf"\begin{{center}}\LARGE {_prose(title)}\end{{center}}"
    return rf"\subsection*{{{_prose(title)}}}"


def _note(note: Note, is_paper: bool) -> str:
    text = _prose(note.text)
    if note.form == "bullet":
        return rf"\noindent\hangindent=1.5em\makebox[1.5em]{{\textbullet}}{text}"
    if note.form == "reference":
        return rf"\noindent\hangindent=1.5em\relax {text}"
    return text if is_paper else _flush_left([text])


def _figure(picture: Picture, page: _Page) -> str:
    """A figure that lies in no file leaves a frame in its place."""
    share = min(picture.printed_inches / page.inches, 1)
    image = r"\fbox{Write this document with save() to include its figures.}"
    if picture.file:
        size = rf"width={share:.3f}\linewidth,height=0.85\textheight,keepaspectratio"
        image = rf"\includegraphics[{size}]{{{picture.file}}}"
    key = rf"\label{{{picture.label}}}" if picture.label else ""
    caption = rf"\caption{{{_prose(picture.caption)}}}{key}"
    opening = rf"\begin{{figure}}[{page.placement}]"
    return "\n".join([opening, r"\centering", image, caption, r"\end{figure}"])


def _prose(text: str, longest: int = 40) -> str:
    """Escaped text, in which a word too long for a line may break, at punctuation if it has any."""
    words = []
    for word in text.split(" "):
        pieces = re.split(r"(?<=[:*+,_/)])", word) if len(word) > longest else [word]
        parts = [part for piece in pieces for part in wrap(piece, longest)]
        words.append(r"\allowbreak{}".join(map(escape, parts)))
    return " ".join(words)


def _value(text: str, role: Role) -> str:
    if not text or role not in ("number", "limits"):
        return _prose(text)
    number, spare = unpadded(text)
    return f"${latex_text.number(number)}$" + (rf"\phantom{{{'0' * spare}}}" if spare else "")


def _flush_left(lines: list[str]) -> str:
    return "\n".join([r"\begin{flushleft}\frenchspacing", *lines, r"\end{flushleft}"])


def _fields(block: Pairs) -> str:
    lines = [rf"\textbf{{{_prose(block.title)}}}\par\nopagebreak"] if block.title else []
    if block.compact:
        items = [escape(pair.lead) + _value(pair.value, pair.role) for pair in block.pairs]
        boxed = [
            rf"\mbox{{{item}}}" if len(pair.lead + pair.value) < 50 else item
            for item, pair in zip(items, block.pairs, strict=True)
        ]
        return _flush_left([*lines, "\\qquad\n".join(boxed)])
    # Hanging paragraphs, unlike the cells of a table, can break across pages.
    indent = (min(max(typeset_width(pair.label) for pair in block.pairs), 30) + 2) * _DIGIT_EM
    for label, value, role in block.pairs:
        lead = _prose(label) + ":"
        lead = rf"\makebox[{indent:g}em][l]{{{lead}}}" if typeset_width(label) <= 30 else lead + " "
        lines.append(rf"\hangindent={indent:g}em\relax{lead}{_value(value, role)}\par")
    return _flush_left(lines)


def _table(grid: Grid, page: _Page, floating: bool) -> list[str]:
    """A table in as many pieces as the width and the height of a page require."""
    rooms = [int(page.inches * digits) for digits in _SIZES.values()]
    chosen, tables = fit_type(grid.columns, rooms)
    tabulars = [each for columns in tables for each in _tabulars(columns, grid, page.lines)]
    setup = list(_SIZES)[chosen] + r"\frenchspacing\setlength{\tabcolsep}{0.5em}"
    note_size = r"\scriptsize" if chosen else r"\footnotesize"
    pieces = []
    for position, tabular in enumerate(tabulars):
        title = _prose(grid.title) + (" (continued)" if position else "")
        notes = grid.notes if position == len(tabulars) - 1 else []
        small_print = note_size + r"\raggedright " + "\\par\n".join(map(_prose, notes))
        if floating:
            key = rf"\label{{{grid.label}}}" if grid.label else ""
            head = rf"{title}\par" if position else rf"\caption{{{title}}}{key}"
            opening = rf"\begin{{table}}[{page.placement}]"
            lines = [opening, r"\centering", head, r"\smallskip", setup]
            if notes:
                # The notes are set to the width of the table, unless that is very narrow.
                size = r"\ifdim\wd0>0.7\linewidth\wd0\else0.7\linewidth\fi"
                lines += [r"\sbox0{%", tabular + "}", r"\usebox0\par\smallskip"]
                lines.append(rf"\parbox{{{size}}}{{{small_print}}}")
            else:
                lines.append(tabular)
            pieces.append("\n".join([*lines, r"\end{table}"]))
        else:
            lines = [r"\begin{minipage}{\linewidth}\raggedright"]
            lines += [rf"\textbf{{{title.strip()}}}\par\smallskip"] if title else []
            lines += [setup, tabular]
            lines += [rf"\par\smallskip{small_print}"] if notes else []
            pieces.append(_flush_left([*lines, r"\end{minipage}"]))
    return pieces


def _tabulars(columns: list[tuple[Cells, int]], grid: Grid, lines: int) -> list[str]:
    """The rows, a page at a time, each time under the header."""
    alignment = "".join(_ALIGNMENT.get(column.role, "l") for column, _ in columns)
    header = " & ".join(_label(column, size) for column, size in columns)
    cells = [_cells(column, size) for column, size in columns]
    for at, rank in enumerate(grid.ranks):
        column, size = columns[0]
        if rank == "level":
            name = column.cells[at].removeprefix(INDENT)
            cells[0][at] = r"\quad " + _wrapped(name, size - len(INDENT), "t", _HANGING)
        elif rank == "section":
            cells[0][at] = rf"\textbf{{{cells[0][at]}}}"
    pages: list[list[str]] = [[]]
    used = 0
    for at, row in enumerate(zip(*cells, strict=True)):
        height = max(
            math.ceil(typeset_width(column.cells[at]) / size)
            if column.role == "text" and size
            else 1
            for column, size in columns
        )
        # A row with no name holds standard errors, which stay under their estimates.
        is_full = used + height > lines and (row[0] or used > lines)
        # A variable moves to the next page with its levels, if they would fit there.
        block = 1 + len(list(takewhile("level".__eq__, grid.ranks[at + 1 : at + lines // 2])))
        if used and (is_full or (grid.rank(at) != "level" and block > 1 and used + block > lines)):
            pages.append([])
            used = 0
        if at == grid.footer and used:
            pages[-1].append(r"\midrule")
        elif grid.rank(at) == "section" and used:
            pages[-1].append(r"\addlinespace")
        pages[-1].append(" & ".join(row) + r" \\")
        used += max(height, 1)
    top = [
        rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
        r"\toprule",
        header + r" \\",
        r"\midrule",
    ]
    return ["\n".join([*top, *rows, r"\bottomrule", r"\end{tabular}"]) for rows in pages]


def _wrapped(text: str, size: int, position: str, setting: str) -> str:
    # A letter that may be printed as its code point has no width that can be known here.
    if typeset_width(text) <= size and "\\nlregchar" not in escape(text):
        return escape(text)
    body = _prose(text, longest=max(size // 2, 10))
    return rf"\parbox[{position}]{{{size * _DIGIT_EM:g}em}}{{{setting}\strut {body}\strut}}"


def _label(column: Cells, size: int) -> str:
    setting = {"number": r"\raggedleft", "estimate": r"\centering"}.get(
        column.role, r"\raggedright"
    )
    return _wrapped(column.label, size, "b", setting)


def _cells(column: Cells, size: int) -> list[str]:
    match column.role:
        case "number" | "limits":
            return [_value(cell, "number") for cell in column.cells]
        case "bar":
            return [rf"\rule{{{int(cell) * 0.08:.2f}em}}{{1ex}}" for cell in column.cells]
        case "estimate":
            before, after = (f"\\makebox[{half * _DIGIT_EM:g}em]" for half in column.halves())
            return [
                f"{before}[r]{{{_value(piece[0], 'number')}}}"
                f"{after}[l]{{{_value(piece[1], 'number')}{escape(piece[2])}}}"
                if (piece := split_estimate(cell))
                else _wrapped(cell, size, "t", r"\centering")
                for cell in column.cells
            ]
    return [_wrapped(cell, size, "t", _HANGING) for cell in column.cells]
