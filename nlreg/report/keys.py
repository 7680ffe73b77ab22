"""The values that name a table's rows or a plot's curves, as text."""

from typing import Any

import pandas as pd


def as_text(values: Any) -> list[str]:
    """Whole numbers are written in full, other numbers to six digits or as many more as tell them
    apart, and dates without a time of day if none has one."""
    column = pd.Series(values)
    if column.dtype.kind != "f":
        words = list(map(str, column.astype(str)))
    else:
        for digits in (6, 10, 17):
            words = [f"{x:.{17 if x.is_integer() else digits}g}" for x in column]
            if len(set(words)) == column.nunique(dropna=False):
                break
    return ["NA" if absent else word for word, absent in zip(words, column.isna(), strict=True)]
