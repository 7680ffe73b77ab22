"""A pandas index as plain data, so that a saved model keeps the labels of its rows."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.reading import zone_name
from nlreg.data.table import ZONE
from nlreg.records import record, require

_LABEL_TYPE = rf"|period\[[\w-]+\]|datetime64\[\w+(, {ZONE})?\]"


@record("row_labels")
class RowLabels:
    """`values` depends on `kind`.

    It is start, stop and step for "range"; an array for "numbers"; integers in the unit of `dtype`
    for "dates" and "periods"; RowLabels for each level of "levels"; and a tuple for "objects".
    """

    kind: str
    values: Any
    name: str | int | None = None
    dtype: str = ""

    def validate(self) -> None:
        require(re.fullmatch(_LABEL_TYPE, self.dtype), "the type of the labels is unknown")
        len(self.index)  # pandas refuses values that make no index

    @cached_property
    def index(self) -> pd.Index:
        """The labels as pandas holds them."""
        if self.kind == "range":
            return pd.RangeIndex(*self.values, name=self.name)
        if self.kind == "levels":
            return pd.MultiIndex.from_arrays([level.index for level in self.values])
        if self.kind == "dates":
            return pd.DatetimeIndex(self.values, dtype=self.dtype, name=self.name)
        if self.kind == "periods":
            periods = pd.arrays.PeriodArray(
                self.values, dtype=pd.api.types.pandas_dtype(self.dtype)
            )
            return pd.Index(periods, name=self.name)
        return pd.Index(self.values, name=self.name)


def row_labels(index: pd.Index) -> RowLabels:
    """`index` as a record. Labels that are no numbers, text or dates are saved as their text."""
    name = index.name if isinstance(index.name, str | int | None) else str(index.name)
    if isinstance(index, pd.RangeIndex):
        labels = RowLabels("range", (int(index.start), int(index.stop), int(index.step)), name)
    elif isinstance(index, pd.MultiIndex):
        levels = (index.get_level_values(level) for level in range(index.nlevels))
        labels = RowLabels("levels", tuple(map(row_labels, levels)))
    elif isinstance(index, pd.DatetimeIndex):
        dtype = index.tz_convert(zone_name(index.tz)).dtype if index.tz else index.dtype
        labels = RowLabels("dates", index.asi8, name, str(dtype))
    elif isinstance(index, pd.PeriodIndex):
        labels = RowLabels("periods", index.asi8, name, str(index.dtype))
    elif isinstance(index.dtype, np.dtype) and index.dtype.kind in "fiub":
        labels = RowLabels("numbers", index.to_numpy(), name)
    else:
        values = index.tolist()
        if not isinstance(index.dtype, pd.StringDtype) or index.hasnans:
            values = [each if type(each) in (str, int, float) else str(each) for each in values]
        labels = RowLabels("objects", tuple(values), name)
    vars(labels)["index"] = index  # until it is saved, the user's own index is given back
    return labels
