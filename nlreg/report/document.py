"""The report document: headings, fields, tables of raw numbers, and notes.

Nothing here is rounded or escaped. All text is plain text, whichever format writes it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from nlreg.records import Floats
from nlreg.report.style import Style

# "number": significant digits, decimals aligned down the column. "df": two decimals, or none
# where every value is whole. "percent" takes a fraction. "bar" is a 0 to 100 score, drawn too.
# "statistic" is a t, F or AIC, which is read to fixed decimals however small it is.
# "total" is a count with its thousands marked. The values of "interval" are `Estimate`s, and those
# of "fields" are `Field`s, each of its own kind.
Kind = Literal[
    "text",
    "number",
    "statistic",
    "count",
    "total",
    "df",
    "percent",
    "p_value",
    "bar",
    "interval",
    "fields",
]

Rank = Literal["section", "row", "level"]


class Estimate(NamedTuple):
    """A value with its confidence limits, or `words` such as "Reference" in their place."""

    value: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    is_ratio: bool = False
    words: str = ""


@dataclass(frozen=True)
class Column:
    """A table's column: `name` in a frame, `label` in print. NaN prints as a blank.

    `std_errors` print in parentheses under the values, and then `p_values` as codes beside them.
    The limits of an "interval" are headed by `limits`; if that is "", they share the values' cells.
    """

    name: str
    label: str
    values: Sequence[object] | np.ndarray
    kind: Kind = "number"
    std_errors: Sequence[float] | Floats | None = None
    p_values: Sequence[float] | Floats | None = None
    limits: str = "95% CI"


@dataclass(frozen=True)
class Table:
    """Columns of equal length, with one line under them that says how they are defined.

    `name` is the key by which the table is taken alone. A screen shows the first `shown` rows. A
    file holds them all, unless it `is_excerpt`, as of a network's weights, which nobody reads.
    Each of `footer` is a row below a rule, with a value for every column after the first.
    `ranks` sets each row as a heading, as usual or indented. `data` is the frame that users get,
    where that is not the printed columns. `number` is its place in a numbered document.
    `advice` follows the note on a screen. It is for the analyst, so a file leaves it out.
    """

    name: str
    title: str
    columns: tuple[Column, ...]
    note: str = ""
    shown: int | None = None
    footer: tuple[Column, ...] = ()
    is_excerpt: bool = False
    ranks: Sequence[Rank] = ()
    data: pd.DataFrame | None = field(default=None, compare=False)
    number: int = 0
    advice: str = ""

    def frame(self) -> pd.DataFrame:
        """Its columns' raw values."""
        if self.data is not None:
            return self.data.copy()
        return pd.DataFrame({column.name: column.values for column in self.columns})


@dataclass(frozen=True)
class Field:
    """A labelled value, or a tuple of values of one kind. The label may be a term's name."""

    label: str
    value: object
    kind: Kind = "text"
    is_term: bool = False


@dataclass(frozen=True)
class Fields:
    """Labelled values: one a line or, if `compact`, several. `shown` is as for a table."""

    fields: tuple[Field, ...]
    title: str = ""
    compact: bool = False
    shown: int | None = None


@dataclass(frozen=True)
class Heading:
    """The title of the parts that follow, of `level` 1, 2 or 3."""

    text: str
    level: int = 1


@dataclass(frozen=True)
class Note:
    """A paragraph, or an entry in a list. The works that it `cites` are listed at the end."""

    text: str
    form: Literal["paragraph", "bullet", "reference"] = "paragraph"
    cites: bool = False


@dataclass(frozen=True)
class Picture:
    """A figure `inches` wide. Formats that cannot hold one give its caption.

    `file` is where it lies beside a format that is plain text. `label` and `number` are a table's.
    """

    png: bytes
    caption: str
    inches: float
    label: str = ""
    number: int = 0
    file: str = ""

    @property
    def printed_inches(self) -> float:
        """On paper a plot's 10-point type is set at 8, so that three panels fit across a page."""
        return 0.8 * self.inches

    @property
    def lead(self) -> str:
        return f"Figure {self.number}. " if self.number else ""


@dataclass(frozen=True, eq=False, repr=False)
class Document:
    """What every format writes. A part that is itself a document keeps its own style.

    One that `is_paper` is whole, with a title over its sections, and no part of another's text.
    """

    title: str
    parts: "tuple[Part, ...]"
    style: Style = field(default=Style(), kw_only=True)
    is_paper: bool = field(default=False, kw_only=True)


Part = Heading | Fields | Table | Note | Picture | Document
