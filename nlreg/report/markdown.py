"""A report as Markdown with pipe tables, which pandoc, Quarto and GitHub read alike."""

import base64
import re
from typing import Unpack

from nlreg.report.document import Document, Heading, Note, Picture
from nlreg.report.layout import Cells, Grid, Pairs, lay_out, split_estimate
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


def to_markdown(report: Document, **settings: Unpack[Settings]) -> str:
    """The report as Markdown. A caption and label are written as pandoc and Quarto take them.

    >>> fit = nl.lm("wage ~ age", nl.datasets.load("wage"))
    >>> ": Wage by age {#tbl-wage}" in fit.summary().to_markdown(
    ...     caption="Wage by age", label="tbl-wage"
    ... )
    True
    """
    title, blocks = lay_out(report, report.style.updated(settings))
    paragraphs = [f"### {_escape(title)}"] if title else []
    for block in blocks:
        match block:
            case Grid():
                paragraphs += _table(block)
            case Pairs():
                paragraphs += _fields(block)
            case Heading(text):
                paragraphs.append(f"#### {_escape(text)}")
            case Note(text):
                paragraphs.append(_line(text))
            case Picture(png, caption):
                source = "data:image/png;base64," + base64.b64encode(png).decode()
                paragraphs.append(f"![{_escape(caption)}]({source})")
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


def _table(grid: Grid) -> list[str]:
    columns = [_column(column) for column in grid.columns if column.role != "bar"]
    table = "\n".join("| " + " | ".join(row) + " |" for row in zip(*columns, strict=True))
    notes = [_line(note) for note in grid.notes]
    if grid.captioned:
        key = f" {{#{grid.label}}}" if grid.label else ""
        return [table, f": {_escape(grid.title)}{key}", *notes]
    return [*([f"**{_escape(grid.title)}**"] if grid.title else []), table, *notes]


def _column(column: Cells) -> list[str]:
    """The label, the rule that sets the alignment, and the cells, padded to read well as source."""
    cells = column.cells
    if column.role == "estimate":
        cells = ["".join(split_estimate(cell) or cell) for cell in cells]
    texts = [_escape(text) for text in (column.label, *cells)]
    size = max(3, *map(width, texts))
    left = {"number": size, "estimate": size // 2}.get(column.role, 0)
    padded = []
    for text in texts:
        spare = size - width(text)
        before = spare * left // size
        padded.append(" " * before + text + " " * (spare - before))
    ends = {"number": "-:", "estimate": "::"}.get(column.role, ":-")
    return [padded[0], ends[0] + "-" * (size - 2) + ends[1], *padded[1:]]
