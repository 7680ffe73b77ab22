"""A user's data frame as a table."""

from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.frames import snapshot
from nlreg.report import document as doc
from nlreg.report.keys import as_text
from nlreg.report.labels import labels_in
from nlreg.report.report import Report

_P_VALUES = ("p", "p_value", "p.value", "p-value", "pvalue", "p_nonlinear")


def is_frame(item: object) -> bool:
    """Whether it is a pandas frame or series, or a polars frame or an Arrow table."""
    library = type(item).__module__.partition(".")[0]
    return isinstance(item, pd.DataFrame | pd.Series) or library in ("polars", "pyarrow")


def table_of(given: Any) -> Report:
    """The frame's columns, after its index if that has a name or holds more than row numbers."""
    frame = given.to_frame() if isinstance(given, pd.Series) else snapshot(given)
    columns = []
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        for at, name in enumerate(frame.index.names):
            words, heading = as_text(frame.index.get_level_values(at)), _heading(name)
            # Rows with no name for their index are often those of variables, as in describe().T.
            columns.append(doc.Column(heading or "variable", heading, words, "text"))
    columns += [_column(_heading(name), values) for name, values in frame.items()]
    table = doc.Table("frame", "", tuple(columns), data=frame)
    return Report("", (table,)).styled(labels=labels_in(given))


def _heading(name: object) -> str:
    pieces = name if isinstance(name, tuple) else (name,)
    return ", ".join(str(piece) for piece in pieces if piece not in (None, ""))


def _column(name: str, values: pd.Series) -> doc.Column:
    values = values.infer_objects()
    if values.dtype.kind not in "fiu":
        words = np.where(values.isna(), "", np.array(as_text(values), object))
        return doc.Column(name, name, words, "text")
    numbers = values.to_numpy(float, na_value=np.nan)
    finite = numbers[np.isfinite(numbers)]
    if name.lower() in _P_VALUES and ((finite >= 0) & (finite <= 1)).all():
        return doc.Column(name, name, numbers, "p_value")
    if (np.abs(finite) >= 1e10).any() and values.dtype.kind != "f":  # such as identifiers
        return doc.Column(name, name, as_text(values), "text")
    return doc.Column(name, name, numbers, "number" if (finite % 1).any() else "count")
