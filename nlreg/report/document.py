"""The report document: headings, fields, tables of raw numbers, and notes.

Nothing here is rounded or escaped. All text is plain text, whichever format writes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nlreg.records import Floats

# "number": significant digits, decimals aligned down the column. "df": two decimals, or none
# where every value is whole. "percent" takes a fraction. "bar" is a 0 to 100 score, drawn too.
Kind = Literal["text", "number", "count", "df", "percent", "p_value", "bar"]


@dataclass(frozen=True)
class Column:
    """A table's column: `name` in a frame, `label` in print. NaN prints as a blank."""

    name: str
    label: str
    values: Sequence[object] | Floats
    kind: Kind = "number"


@dataclass(frozen=True)
class Table:
    """Columns of equal length, with one line under them that says how they are defined.

    `name` is the key by which the table is taken alone. Only the first `shown` rows are printed.
    """

    name: str
    title: str
    columns: tuple[Column, ...]
    note: str = ""
    shown: int | None = None


@dataclass(frozen=True)
class Field:
    """A labelled value."""

    label: str
    value: object
    kind: Kind = "text"


@dataclass(frozen=True)
class Fields:
    """Labelled values: one a line or, if `compact`, several."""

    fields: tuple[Field, ...]
    title: str = ""
    compact: bool = False


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Note:
    text: str


Part = Heading | Fields | Table | Note
