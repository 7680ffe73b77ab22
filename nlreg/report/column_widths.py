"""Fit a table's columns to the width of a page, by wrapping them or splitting the table."""

from collections.abc import Sequence
from itertools import zip_longest

from nlreg.report.grid import BAR_WIDTH, Cells, split_estimate
from nlreg.report.wrapping import typeset_width, width

_GAP = 2
_NARROWEST_TEXT = 24


def fit_type(
    columns: list[Cells], rooms: Sequence[int]
) -> tuple[int, list[list[tuple[Cells, int]]]]:
    """Of type sizes that hold `rooms` digits, the first to keep the table whole, or the last."""
    for position, room in enumerate(rooms):
        tables = fit_columns(columns, room, typeset=True)
        if len(tables) == 1:
            return position, tables
    return len(rooms) - 1, tables


def fit_columns(
    columns: list[Cells], room: int, typeset: bool = False
) -> list[list[tuple[Cells, int]]]:
    """The columns with their widths, in as few tables of `room` characters as will hold them.

    Bars go first, then long labels and text are narrowed, to be wrapped. What is still too wide
    continues in further tables that repeat the first column, as in R.
    """
    measure = typeset_width if typeset else width
    needed = [_needed(column, typeset) for column in columns]
    widths = [
        max(need, measure(column.label)) for need, column in zip(needed, columns, strict=True)
    ]
    excess = _span(widths) - room
    if excess <= 0:
        return [list(zip(columns, widths, strict=True))]
    if any(column.role == "bar" for column in columns):
        return fit_columns([column for column in columns if column.role != "bar"], room, typeset)
    floors = []
    for column, need, full in zip(columns, needed, widths, strict=True):
        word = min(max(map(measure, column.label.split()), default=0), _NARROWEST_TEXT)
        floors.append(min(full, _NARROWEST_TEXT if column.role == "text" else max(need, word)))
    if _span(floors) <= room:
        for _ in range(excess):
            slack = [full - floor for full, floor in zip(widths, floors, strict=True)]
            widths[slack.index(max(slack))] -= 1
        return [list(zip(columns, widths, strict=True))]
    first, *others = zip(columns, floors, strict=True)
    tables = [[first]]
    for (column, floor), after in zip_longest(others, others[1:]):
        used = _span([size for _, size in tables[-1]])
        # Leave room for significance codes or limits, which must not be parted from their numbers.
        needs = floor + (after[1] if after and after[0].role == "limits" else 3) + 2 * _GAP
        if column.role not in ("stars", "limits") and len(tables[-1]) > 1 and used + needs > room:
            tables.append([first])
        tables[-1].append((column, floor))
    return tables


def _span(widths: list[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _needed(column: Cells, typeset: bool) -> int:
    """The width of the cells, unwrapped; for words among estimates, wrapped if they are long."""
    measure = typeset_width if typeset else width
    if column.role == "bar":
        return BAR_WIDTH
    if column.role != "estimate":
        return max(map(measure, column.cells), default=0)
    numbers = [width(cell) for cell in column.cells if split_estimate(cell)]
    words = [measure(cell) for cell in column.cells if not split_estimate(cell)]
    aligned = sum(column.halves()) if typeset else max(numbers, default=0)
    return max(aligned, min(max(words, default=0), _NARROWEST_TEXT))
