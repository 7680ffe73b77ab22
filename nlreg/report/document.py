"""The report document: headings, fields, tables of raw numbers, and notes.

Nothing here is rounded or escaped. All text is plain text, whichever format writes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from nlreg.records import Floats
from nlreg.report.style import Style

# "number": significant digits, decimals aligned down the column. "df": two decimals, or none
# where every value is whole. "percent" takes a fraction. "bar" is a 0 to 100 score, drawn too.
# "statistic" is a t, F or AIC, which is read to fixed decimals however small it is.
Kind = Literal["text", "number", "statistic", "count", "df", "percent", "p_value", "bar"]


@dataclass(frozen=True)
class Column:
    """A table's column: `name` in a frame, `label` in print. NaN prints as a blank.

    `std_errors` print in parentheses under the values, and then `p_values` as codes beside them.
    """

    name: str
    label: str
    values: Sequence[object] | np.ndarray
    kind: Kind = "number"
    std_errors: Sequence[float] | Floats | None = None
    p_values: Sequence[float] | Floats | None = None


@dataclass(frozen=True)
class Table:
    """Columns of equal length, with one line under them that says how they are defined.

    `name` is the key by which the table is taken alone. Only the first `shown` rows are printed.
    Each of `footer` is a row below a rule, with a value for every column after the first.
    """

    name: str
    title: str
    columns: tuple[Column, ...]
    note: str = ""
    shown: int | None = None
    footer: tuple[Column, ...] = ()

    def frame(self) -> pd.DataFrame:
        """Its columns' raw values."""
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
    """Labelled values: one a line or, if `compact`, several."""

    fields: tuple[Field, ...]
    title: str = ""
    compact: bool = False


@dataclass(frozen=True)
class Heading:
    """The title of the parts that follow."""

    text: str


@dataclass(frozen=True)
class Note:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Picture:
    """A figure `inches` wide. Formats that cannot hold one give its caption."""

    png: bytes
    caption: str
    inches: float


Part = Heading | Fields | Table | Note | Picture


@dataclass(frozen=True, eq=False, repr=False)
class Document:
    """What every format writes."""

    title: str
    parts: tuple[Part, ...]
    style: Style = field(default=Style(), kw_only=True)
