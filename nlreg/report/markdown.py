"""A report as Markdown with pipe tables, which pandoc, Quarto and GitHub read alike."""

import base64
import re
from typing import Unpack

from nlreg.report.document import Document, Heading, Note, Picture
from nlreg.report.grid import Cells, Grid, split_estimate
from nlreg.report.layout import Pairs, lay_out
from nlreg.report.style import Settings
from nlreg.report.wrapping import width

# Markup in some dialect: the characters themselves, an underscore at the edge of a word, the
# runs that become dashes and ellipses, and the colon that opens an emoji or follows a scheme.
_MARKUP = re.compile(
    r"""[\\`*{}\[\]<>|$&#~^@"']|(?<![^\W_])_|_(?![^\W_])|-(?=-)|\.(?=\.)|:(?=[\w+-]+:|//)"""
)
# What would open a list, a caption or a title block at the start of a line.
_OPENING = re.compile(
    r"^(\(?(?:\d+|[a-zA-Z]|[ivxlcdm]+|[IVXLCDM]+)(?=[.)](?: |$))|Table(?=:)|(?=[-+:=%]))"
)
_RANKS = {"section": "**{}**", "row": "{}", "level": "&emsp;{}"}


def to_markdown(report: Document, **settings: Unpack[Settings]) -> str:
    """The report as Markdown. A caption stands in bold over its table, as GitHub shows it.

    With a label that begins with "tbl", it is written as Quarto and pandoc-crossref number it.

    >>> fit = nl.lm("wage ~ age", nl.datasets.load("wage"))
    >>> ": Wage by age {#tbl-wage}" in fit.summary().to_markdown(
    ...     caption="Wage by age", label="tbl-wage"
    ... )
    True
    """
    title, blocks = lay_out(report, report.style.updated(settings))
    top = "#" if report.is_paper else "###"
    paragraphs = [f"{top} {_escape(title)}"] if title else []
    for block in blocks:
        match block:
            case Grid():
                paragraphs += _table(block)
            case Pairs():
                paragraphs += _fields(block)
            case Heading(text, level):
                paragraphs.append(f"{top}{'#' * level} {_escape(text)}")
            case Note(text, form):
                paragraphs.append(f"- {_line(text)}" if form == "bullet" else _line(text))
            case Picture():
                paragraphs += _figure(block)
    return "\n\n".join(paragraphs) + "\n"


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text.strip(" "))


def _line(text: str) -> str:
    return _OPENING.sub(r"\1\\", _escape(text))


def _fields(block: Pairs) -> list[str]:
    title = [f"**{_escape(block.title)}**"] if block.title else []
    if block.compact:
        return [*title, _line("; ".join(pair.lead + pair.value for pair in block.pairs))]
    return [*title, "\\\n".join(_line(f"{label}: {value}") for label, value, _ in block.pairs)]


def _figure(picture: Picture) -> list[str]:
    source = picture.file or "data:image/png;base64," + base64.b64encode(picture.png).decode()
    # With no text in the brackets, pandoc adds no caption of its own to the one that GitHub needs.
    return [f"![]({source})", _caption(picture.lead, picture.caption)]


def _caption(lead: str, text: str) -> str:
    return f"**{lead.strip()}** {_escape(text)}".strip() if lead else _line(text)


def _table(grid: Grid) -> list[str]:
    columns = [
        _column(column, grid if at == 0 else None)
        for at, column in enumerate(_with_limits(grid.columns))
        if column.role != "bar"
    ]
    table = "\n".join("| " + " | ".join(row) + " |" for row in zip(*columns, strict=True))
    notes = [_line(note) for note in grid.notes]
    if grid.number:
        return [_caption(grid.lead, grid.title), table, *notes]
    if grid.label.startswith("tbl"):
        return [table, f": {_escape(grid.title)} {{#{grid.label}}}", *notes]
    anchor = f'<span id="{grid.label}"></span>' if grid.label else ""
    title = anchor + (f"**{_escape(grid.title)}**" if grid.title.strip() else "")
    return [*filter(None, [title]), table, *notes]


def _with_limits(columns: list[Cells]) -> list[Cells]:
    """Limits join their estimates, since Markdown would draw a rule between them."""
    joined: list[Cells] = []
    for column in columns:
        if column.role == "limits":
            before = joined.pop()
            cells = [" ".join(pair) for pair in zip(before.cells, column.cells, strict=True)]
            column = Cells(f"{before.label} {column.label}", cells, "number")
        joined.append(column)
    return joined


def _column(column: Cells, ranked: Grid | None) -> list[str]:
    """The label, the rule that sets the alignment, and the cells, padded to read well as source."""
    cells = column.cells
    if column.role == "estimate":
        cells = ["".join(split_estimate(cell) or cell) for cell in cells]
    texts = [_escape(text) for text in (column.label, *cells)]
    for row, rank in enumerate(ranked.ranks if ranked else (), 1):
        texts[row] = _RANKS[rank].format(texts[row])
    size = max(3, *map(width, texts))
    left = {"number": size, "estimate": size // 2}.get(column.role, 0)
    padded = []
    for text in texts:
        spare = size - width(text)
        before = spare * left // size
        padded.append(" " * before + text + " " * (spare - before))
    ends = {"number": "-:", "estimate": "::"}.get(column.role, ":-")
    return [padded[0], ends[0] + "-" * (size - 2) + ends[1], *padded[1:]]
