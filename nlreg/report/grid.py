"""From a table of raw numbers to columns of rounded text."""

import math
import re
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from nlreg.report.document import Column, Field, Rank, Table
from nlreg.report.labels import Labels
from nlreg.report.rounding import (
    format_column,
    format_estimates,
    format_intervals,
    format_number,
    significance_code,
)
from nlreg.report.style import Codes, Style
from nlreg.report.wrapping import printable, typeset_width, width

# "stars", "limits" and "bar" belong to the numbers on their left. A bar's cells are its lengths,
# 0 to 100. Spaces after a "number" stand for the decimals that it lacks.
# An "estimate" holds its own code and begins with a space, unlike words in the same column.
Role = Literal["text", "number", "estimate", "stars", "limits", "bar"]

BAR_WIDTH = 20
INDENT = "  "  # before the name of a level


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
    number: int = 0
    ranks: tuple[Rank, ...] = ()

    @property
    def lead(self) -> str:
        return f"Table {self.number}. " if self.number else ""

    def rank(self, row: int) -> Rank:
        return self.ranks[row] if row < len(self.ranks) else "row"

    @property
    def has_codes(self) -> bool:
        return any(map(_has_codes, self.columns))


def _labelled(table: Table, labels: Labels, shown: int) -> Table:
    """Its columns of text keep only the rows that are `shown`."""
    return replace(
        table,
        title=labels.filled(table.title),
        note=labels.filled(table.note),
        columns=tuple(_labelled_column(each, labels, shown) for each in table.columns),
        footer=tuple(_labelled_column(each, labels) for each in table.footer),
    )


def _labelled_column(column: Column, labels: Labels, shown: int | None = None) -> Column:
    """The columns `term` and `variable` hold names. One headed by a variable holds its levels."""
    is_variable = column.label == column.name and column.name in labels.entries
    label = labels.name(column.name) if is_variable else labels.filled(column.label)
    values: Any = column.values
    if is_variable and labels.entries[column.name][1]:
        levels = [labels.level(column.name, each) for each in values[:shown]]
        return replace(column, label=label, values=levels, kind="text")
    if column.kind == "text":
        holds_names = column.name in ("term", "variable")
        values = [
            labels.filled(labels.name(each) if holds_names else each)
            if isinstance(each, str)
            else each
            for each in values[:shown]
        ]
    return replace(column, label=label, values=values)


def _has_codes(column: Cells) -> bool:
    if column.role == "estimate":
        return any(piece and piece[2] for piece in map(split_estimate, column.cells))
    return column.role == "stars"


def rows_shown(total: int, own: int | None, style: Style) -> int:
    """How many rows to print of `total`, where a table itself would stop at `own`."""
    limit = total if style.rows == "all" else style.rows or own
    return total if limit is None else min(limit, total)


def left_out_note(shown: int, total: int) -> str:
    rows = "rows" if total - shown > 1 else "row"
    return f"{total - shown} more {rows} not shown ({total} in all)."


def grid_of(table: Table, style: Style) -> Grid:
    """The table as printed."""
    total = len(table.columns[0].values)
    shown = rows_shown(total, table.shown if style.on_screen or table.is_excerpt else None, style)
    table, ranks = _labelled(table, style.labels, shown), tuple(table.ranks[:shown])
    printed = [
        _intervals(column, shown, ranks, style)
        if column.kind == "interval"
        else _cells(column, shown, style)
        for column in table.columns
    ]
    for at, rank in enumerate(ranks):
        if rank == "level":
            printed[0][0].cells[at] = INDENT + printed[0][0].cells[at]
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
    notes = [left_out_note(shown, total)] if shown < total else []
    note = f"{table.note} {table.advice}".strip() if style.on_screen else table.note
    if note and style.notes:
        notes.append(printable(note))
    columns = [column for group in printed for column in group]
    for column in columns:
        if column.role == "estimate":
            _align_points(column.cells)
    columns = [each for each in columns if each.role not in ("stars", "limits") or any(each.cells)]
    return Grid(printable(table.title), columns, notes, footer, number=table.number, ranks=ranks)


def _intervals(column: Column, shown: int, ranks: tuple[Rank, ...], style: Style) -> list[Cells]:
    """The estimates and then their limits. A variable's levels are rounded together."""
    starts = [row for row in range(shown) if row == 0 or not ranks or ranks[row] != "level"]
    values: Any = column.values
    pairs = [
        pair
        for start, stop in zip(starts, [*starts[1:], shown], strict=False)
        for pair in format_intervals(values[start:stop], style)
    ]
    if not column.limits:
        return [
            Cells(printable(column.label), [" ".join(pair).strip() for pair in pairs], "number")
        ]
    return [
        Cells(printable(column.label), [estimate for estimate, _ in pairs], "number"),
        Cells(f"({column.limits})", [limits for _, limits in pairs], "limits"),
    ]


def _cells(column: Column, shown: int, style: Style) -> list[Cells]:
    """A column as printed, followed by its codes or bars."""
    role: Role = "text" if column.kind == "text" else "number"
    if column.std_errors is not None:
        role = "estimate"
    group = [Cells(printable(column.label), _texts(column, shown, style), role)]
    if column.kind == "number" and role == "number":
        _pad_decimals(group[0].cells)
    if column.kind == "p_value":
        group.append(Cells("", _codes(column.values, shown, style.p_value_codes), "stars"))
    if column.kind == "bar":
        scores = floats(column.values, shown)
        lengths = [f"{min(score, 100) if score > 0 else 0:.0f}" for score in scores]
        group.append(Cells("", lengths, "bar"))
    return group


def _pad_decimals(cells: list[str]) -> None:
    """Where numbers have different decimals, make their points align."""
    found = {at: re.fullmatch(r"-?\d+(\.\d+|)", cell) for at, cell in enumerate(cells)}
    tails = {at: len(match[1]) for at, match in found.items() if match}
    most = max(tails.values(), default=0)
    for at, tail in tails.items():
        cells[at] += " " * (most - tail)


def unpadded(cell: str) -> tuple[str, int]:
    """A "number", and how many digits of space follow it."""
    return cell.rstrip(" "), len(cell) - len(cell.rstrip(" "))


def _codes(p_values: Any, shown: int, codes: Codes) -> list[str]:
    if p_values is None:
        return [""] * shown
    return [printable(significance_code(p, codes)) for p in floats(p_values, shown)]


def _stack_std_errors(
    printed: list[list[Cells]], columns: tuple[Column, ...], shown: int, style: Style
) -> None:
    """Put a row of standard errors under each row that has any.

    Decimals are shared along a row, which is one term, and not down a column, whose units differ.
    """
    stacked = [at for at, column in enumerate(columns) if column.std_errors is not None]
    estimates = [floats(columns[at].values, shown) for at in stacked]
    errors = [floats(columns[at].std_errors, shown) for at in stacked]
    codes = [_codes(columns[at].p_values, shown, style.stars) for at in stacked]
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


def floats(values: Any, shown: int) -> list[float]:
    if isinstance(values, np.ndarray) and values.dtype == float:
        return values[:shown].tolist()
    return [math.nan if value is None else float(value) for value in values[:shown]]


def _texts(column: Column, shown: int, style: Style) -> list[str]:
    if column.kind == "text":
        return [plain(value, style) for value in column.values[:shown]]
    if column.kind == "fields":
        fields: Any = column.values[:shown]
        return [_field_value(each, style) for each in fields]
    return format_column(floats(column.values, shown), column.kind, style)


def _field_value(field: Field, style: Style) -> str:
    """Among numbers of many kinds, all have their thousands marked."""
    if isinstance(field.value, str):
        return field.value
    (text,) = format_column(floats([field.value], 1), field.kind, style)
    return re.sub(r"(?<![\d.,])\d{4,}", lambda found: f"{int(found[0]):,}", text)


def plain(value: object, style: Style) -> str:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else format_number(float(value), style.digits)
    return "" if value is None else printable(str(value))
