"""A report as plain text, in the manner of R's summaries."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Unpack

from nlreg.report.column_widths import fit_columns
from nlreg.report.document import Document, Fields, Heading, Note, Picture, Table
from nlreg.report.grid import BAR_WIDTH, Cells, Grid
from nlreg.report.layout import Pairs, lay_out
from nlreg.report.notation import in_ascii
from nlreg.report.style import Settings, Style
from nlreg.report.wrapping import width, wrap

LINE_WIDTH = 100
_QUOTED_FIELDS = ("Formula", "Response", "Resampling", "Chosen")


def to_text(report: Document, **settings: Unpack[Settings]) -> str:
    """The report as text within 100 columns, which is also its ``str()``.

    nlreg's own words are ASCII, so that any console can print them. Names and levels are as typed.

    >>> fit = nl.lm("wage ~ age", nl.datasets.load("wage"))
    >>> "0.7073" in fit.summary().to_text(digits=4, stars=False)
    True
    """
    style = replace(report.style.updated(settings), on_screen=True)
    users_text = "\n".join(_users_text(report, style))
    title, blocks = lay_out(report, style, spell=lambda text: in_ascii(text, users_text))
    paragraphs = [wrap(title, LINE_WIDTH)] if title else []
    for block in blocks:
        match block:
            case Grid():
                paragraphs.append(_table(block))
            case Pairs():
                paragraphs.append(_title(block.title) + _fields(block))
            case Heading(text):
                lines = wrap(text, LINE_WIDTH)
                paragraphs.append([*lines, "-" * max(map(width, lines))])
            case Note(text, "paragraph"):
                paragraphs.append(wrap(text, LINE_WIDTH))
            case Note(text, form):
                first, *rest = wrap(text, LINE_WIDTH - 2)
                lead = "- " if form == "bullet" else ""
                paragraphs.append([lead + first, *("  " + line for line in rest)])
            case Picture():
                paragraphs.append(wrap(block.lead + block.caption, LINE_WIDTH))
    return "\n\n".join(["\n".join(lines) for lines in paragraphs])


def _users_text(report: Document, style: Style) -> Iterator[str]:
    """The places where a report quotes the user's formula, variables, levels and models' names."""
    yield style.caption
    for label, levels in style.labels.entries.values():
        yield from (label, *levels.values())
    yield from (code for code, _ in style.stars)
    for part in report.parts:
        if isinstance(part, Document):
            yield from _users_text(part, part.style)
        elif isinstance(part, Fields):
            yield from (str(field.value) for field in part.fields if field.label in _QUOTED_FIELDS)
        elif isinstance(part, Table):
            for column in (*part.columns, *part.footer):
                if column.label == column.name:  # nlreg's own columns have an identifier for a name
                    yield column.label
                if column.kind == "text":
                    yield from map(str, column.values)


def _title(title: str) -> list[str]:
    return wrap(title if title[-1] in ".:" else title + ":", LINE_WIDTH) if title else []


def _run_on(items: list[str]) -> list[str]:
    """Short items in as few lines as will hold them, aligned in columns."""
    sizes = [width(item) + 3 for item in items]
    for lines in range(1, len(items)):
        count = math.ceil(len(items) / lines)
        widths = [max(sizes[at::count]) for at in range(count)]
        if sum(widths) - 3 <= LINE_WIDTH:
            padded = [
                item + " " * (widths[at % count] - sizes[at] + 3) for at, item in enumerate(items)
            ]
            return ["".join(padded[at : at + count]).rstrip() for at in range(0, len(items), count)]
    return [line for item in items for line in wrap(item, LINE_WIDTH)]


def _fields(block: Pairs) -> list[str]:
    if block.compact:
        return _run_on([pair.lead + pair.value for pair in block.pairs])
    lines: list[str] = []
    indent = min(max([width(pair.label) for pair in block.pairs]) + 2, LINE_WIDTH // 2)
    for label, value, _ in block.pairs:
        label += ":"
        if width(label) >= indent:
            lines += wrap(label, LINE_WIDTH)
            label = ""
        for line in wrap(value, LINE_WIDTH - indent):
            lines.append((label + " " * (indent - width(label)) + line).rstrip())
            label = ""
    return lines


def _table(grid: Grid) -> list[str]:
    lines = wrap(grid.lead + grid.title, LINE_WIDTH) if grid.number else _title(grid.title)
    for position, columns in enumerate(fit_columns(grid.columns, LINE_WIDTH)):
        padded = [_pad(column, size, first=at == 0) for at, (column, size) in enumerate(columns)]
        rows = [_row(cells) for cells in zip(*padded, strict=True)]
        if grid.footer is not None:
            rule = "-" * max(width(line) for row in rows for line in row)
            rows.insert(grid.footer + 1, [rule])
            rows.insert(1, [rule])
        if position:
            lines.append("")
        for row in rows:
            lines += row
    for note in grid.notes:
        lines += wrap(note, LINE_WIDTH)
    return lines


def _pad(column: Cells, size: int, first: bool) -> list[str]:
    """The label and the cells, each with its left gap. One that is wrapped holds line breaks."""
    label, cells, role = column
    if role == "bar":
        cells = ["#" * round(int(cell) * BAR_WIDTH / 100) for cell in cells]
    elif role == "estimate":
        label, *cells = [text + " " * ((size - width(text)) // 2) for text in (label, *cells)]
    gap = " " if role in ("stars", "limits") else "  "
    if first:
        gap = ""
    right = role in ("number", "estimate")
    padded = []
    for text in (label, *cells):
        spare = size - width(text)
        if spare >= 0:
            padded.append(gap + " " * spare + text if right else gap + text + " " * spare)
        else:
            # Indent what runs over, so that it is not read as another row.
            head, *rest = wrap(text, size if right else size - 2)
            lines = Cells(head, rest if right else ["  " + line for line in rest], role)
            padded.append("\n".join(_pad(lines, size, first)))
    return padded


def _row(cells: tuple[str, ...]) -> list[str]:
    line = "".join(cells)
    if "\n" not in line:
        return [line.rstrip()]
    stacks = [cell.split("\n") for cell in cells]
    blanks = [" " * width(stack[0]) for stack in stacks]
    return [
        "".join([piece or blank for piece, blank in zip(pieces, blanks, strict=True)]).rstrip()
        for pieces in zip_longest(*stacks)
    ]
