"""From a document of raw numbers to blocks of rounded text, which each format only escapes."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from nlreg.report.document import (
    Column,
    Document,
    Field,
    Fields,
    Heading,
    Note,
    Picture,
    Table,
)
from nlreg.report.labels import Labels
from nlreg.report.rounding import (
    format_column,
    format_distinct,
    format_estimates,
    format_number,
    significance_code,
)
from nlreg.report.style import Style
from nlreg.report.wrapping import printable, typeset_width, width

# "stars" and "bar" belong to the numbers on their left. A bar's cells are its lengths, 0 to 100.
# An "estimate" holds its own code and begins with a space, unlike words in the same column.
Role = Literal["text", "number", "estimate", "stars", "bar"]

BAR_WIDTH = 20


class Cells(NamedTuple):
    """One printed column."""

    label: str
    cells: list[str]
    role: Role

    def halves(self) -> tuple[int, int]:
        """How many typeset digits wide the estimates are, before their decimal points and after."""
        pieces = [piece for piece in map(split_estimate, self.cells) if piece]
        before = [len(whole) for whole, _, _ in pieces]
        # The last whole digit is there so that a bare power of ten is seen to be one.
        after = [typeset_width(whole[-1:] + tail + code) - 1 for whole, tail, code in pieces]
        return max(before, default=0), max(after, default=0)


class Grid(NamedTuple):
    """A printed table. A rule goes above row `footer`; `label` is its key for cross-references.

    It is `captioned` if the user gave it a caption or a label, and so wants it numbered.
    """

    title: str
    columns: list[Cells]
    notes: list[str]
    footer: int | None
    label: str = ""
    captioned: bool = False


class Pair(NamedTuple):
    """A printed field."""

    label: str
    value: str
    role: Role

    @property
    def lead(self) -> str:
        """What comes before the value when fields run on in a line."""
        bound = self.role == "number" and self.value.startswith("<")
        return self.label + (" " if bound else " = ")


class Pairs(NamedTuple):
    """Printed fields."""

    title: str
    pairs: list[Pair]
    compact: bool


Block = Heading | Pairs | Grid | Note | Picture


def lay_out(
    document: Document, style: Style, spell: Callable[[str], str] = str
) -> tuple[str, list[Block]]:
    """The title and the blocks. Caption and label go to the first table, the legend to the last.

    `spell` rewrites the titles, labels, fields and notes, for a format that lacks some symbols.
    """
    blocks: list[Block] = []
    last_starred = None
    title = document.title
    caption, label = style.caption, style.label
    for part in document.parts:
        match part:
            case Table() if part.columns:
                grid = _grid(_labelled(part, style.labels), style)
                if caption or label:
                    grid = grid._replace(
                        title=printable(caption) or grid.title, label=label, captioned=True
                    )
                caption = label = ""
                if style.stars and any(map(_has_codes, grid.columns)):
                    last_starred = grid
                blocks.append(grid)
            case Fields() if part.fields:
                pairs = [_pair(field, style) for field in part.fields]
                blocks.append(Pairs(printable(part.title), pairs, part.compact))
            case Heading() | Note() if part.text:
                blocks.append(type(part)(printable(part.text)))
            case Picture():
                blocks.append(Picture(part.png, printable(part.caption), part.inches))
    if last_starred:
        levels = ", ".join(f"{printable(code)} p < {level:g}" for code, level in style.stars)
        last_starred.notes.append(f"Signif. codes: {levels}")
    return spell(printable(caption or title)), [_spelt(block, spell) for block in blocks]


def _labelled(table: Table, labels: Labels) -> Table:
    """The columns `term` and `variable` hold names. One headed by a variable holds its levels."""
    if not labels:
        return table
    columns = []
    for column in table.columns:
        if column.kind == "text" and column.name in ("term", "variable"):
            column = replace(column, values=[labels.name(str(each)) for each in column.values])
        elif column.label == column.name and column.name in labels.entries:
            column = replace(column, label=labels.name(column.name))
            if column.kind == "text" and labels.entries[column.name][1]:
                levels = [labels.level(column.name, each) for each in column.values]
                column = replace(column, values=levels)
        columns.append(column)
    return replace(table, columns=tuple(columns))


def _spelt(block: Block, spell: Callable[[str], str]) -> Block:
    match block:
        case Grid():
            columns = [
                Cells(spell(label), list(map(spell, cells)), role)
                for label, cells, role in block.columns
            ]
            notes = list(map(spell, block.notes))
            return block._replace(title=spell(block.title), columns=columns, notes=notes)
        case Pairs():
            pairs = [Pair(spell(label), spell(value), role) for label, value, role in block.pairs]
            return block._replace(title=spell(block.title), pairs=pairs)
        case Picture():
            return Picture(block.png, spell(block.caption), block.inches)
    return type(block)(spell(block.text))


def _has_codes(column: Cells) -> bool:
    if column.role == "estimate":
        return any(piece and piece[2] for piece in map(split_estimate, column.cells))
    return column.role == "stars"


def _grid(table: Table, style: Style) -> Grid:
    total = len(table.columns[0].values)
    limit = total if style.rows == "all" else style.rows or table.shown
    shown = total if limit is None else min(limit, total)
    printed = [_cells(column, shown, style) for column in table.columns]
    if any(column.std_errors is not None for column in table.columns):
        _stack_std_errors(printed, table.columns, shown, style)
    footer = len(printed[0][0].cells) if table.footer else None
    for row in table.footer:
        texts = [printable(row.label), *_texts(row, len(row.values), style)]
        for (main, *beside), text in zip(printed, texts, strict=True):
            numeric = main.role == "estimate" and row.kind != "text" and text
            main.cells.append(" " + text if numeric else text.strip(" "))
            for column in beside:
                column.cells.append("")
    notes = []
    if left_out := total - shown:
        rows = "rows" if left_out > 1 else "row"
        notes.append(f"{left_out} more {rows} not shown ({total} in all).")
    if table.note and style.notes:
        notes.append(printable(table.note))
    columns = [column for group in printed for column in group]
    for column in columns:
        if column.role == "estimate":
            _align_points(column.cells)
    columns = [column for column in columns if column.role != "stars" or any(column.cells)]
    return Grid(printable(table.title), columns, notes, footer)


def _cells(column: Column, shown: int, style: Style) -> list[Cells]:
    """A column as printed, followed by its codes or bars."""
    role: Role = "text" if column.kind == "text" else "number"
    if column.std_errors is not None:
        role = "estimate"
    group = [Cells(printable(column.label), _texts(column, shown, style), role)]
    if column.kind == "p_value":
        group.append(Cells("", _codes(column.values, shown, style), "stars"))
    if column.kind == "bar":
        scores = _floats(column.values, shown)
        lengths = [f"{min(score, 100) if score > 0 else 0:.0f}" for score in scores]
        group.append(Cells("", lengths, "bar"))
    return group


def _codes(p_values: Any, shown: int, style: Style) -> list[str]:
    if p_values is None:
        return [""] * shown
    return [printable(significance_code(p, style.stars)) for p in _floats(p_values, shown)]


def _stack_std_errors(
    printed: list[list[Cells]], columns: tuple[Column, ...], shown: int, style: Style
) -> None:
    """Put a row of standard errors under each row that has any.

    Decimals are shared along a row, which is one term, and not down a column, whose units differ.
    """
    stacked = [at for at, column in enumerate(columns) if column.std_errors is not None]
    estimates = [_floats(columns[at].values, shown) for at in stacked]
    errors = [_floats(columns[at].std_errors, shown) for at in stacked]
    codes = [_codes(columns[at].p_values, shown, style) for at in stacked]
    for row in reversed(range(shown)):
        texts = format_estimates(
            [each[row] for each in estimates], [each[row] for each in errors], style
        )
        above, below = texts[: len(stacked)], texts[len(stacked) :]
        if any(below):
            for group in printed:
                for column in group:
                    column.cells.insert(row + 1, "")
        for at, estimate, error, code in zip(stacked, above, below, codes, strict=True):
            cells = printed[at][0].cells
            cells[row] = f" {estimate} {code[row]}".rstrip() if estimate else ""
            if error:
                cells[row + 1] = f" ({error})"


def split_estimate(cell: str) -> tuple[str, str, str] | None:
    """An "estimate" before its decimal point, from there on, and its code; None for words."""
    found = re.fullmatch(r" +(\(?-?(?:Inf|\d+))(\S*) ?(.*?) *", cell)
    return (found[1], found[2], found[3]) if found else None


def _align_points(cells: list[str]) -> None:
    """Pad the numbers on both sides, so that when centred they align at the decimal point."""
    wholes = {
        at: len(piece[0]) + 1 for at, cell in enumerate(cells) if (piece := split_estimate(cell))
    }
    before = max(wholes.values(), default=0)
    after = max((width(cells[at]) - whole for at, whole in wholes.items()), default=0)
    for at, whole in wholes.items():
        cells[at] = " " * (before - whole) + cells[at] + " " * (after + whole - width(cells[at]))


def _floats(values: Any, shown: int) -> list[float]:
    if isinstance(values, np.ndarray) and values.dtype == float:
        return values[:shown].tolist()
    return [math.nan if value is None else float(value) for value in values[:shown]]


def _texts(column: Column, shown: int, style: Style) -> list[str]:
    if column.kind == "text":
        return [_plain(value, style) for value in column.values[:shown]]
    return format_column(_floats(column.values, shown), column.kind, style)


def _plain(value: object, style: Style) -> str:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else format_number(float(value), style.digits)
    return "" if value is None else printable(str(value))


def _pair(field: Field, style: Style) -> Pair:
    name = style.labels.name(field.label) if field.is_term else field.label
    label, value = printable(name), field.value
    values: Sequence[Any] | np.ndarray = (
        value if isinstance(value, tuple | list | np.ndarray) else [value]
    )
    # A number that has no meaning is replaced by words that say so.
    if field.kind == "text" or isinstance(value, str):
        return Pair(label, ", ".join([_plain(each, style) for each in values]), "text")
    numbers = _floats(values, len(values))
    if field.kind == "number" and len(numbers) > 1:
        return Pair(label, ", ".join(format_distinct(numbers, style.digits)), "text")
    texts = format_column(numbers, field.kind, style)
    role: Role = "number" if len(texts) == 1 else "text"
    return Pair(label, ", ".join([text or "NA" for text in texts]), role)
