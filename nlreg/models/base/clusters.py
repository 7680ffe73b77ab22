"""The argument `cluster`: which rows belong together."""

from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.frames import Frame, align, as_array, is_scalar
from nlreg.errors import DataError, NlregError
from nlreg.records import Ints


def read_clusters(cluster: Any, data: pd.DataFrame, rows: Ints) -> Ints:
    """A number from 0 up for each of these rows of `data`. `cluster` is a column or its name."""
    frame = Frame(data)
    if isinstance(cluster, str):
        values, what = frame.column(cluster), f"cluster={cluster!r}"
    else:
        given = (
            align(cluster, frame.index, "cluster") if isinstance(cluster, pd.Series) else cluster
        )
        values, what = np.zeros(0) if is_scalar(given) else as_array(given), "cluster"
    if values.ndim != 1 or len(values) != frame.n:
        raise NlregError(
            f"cluster must be the name of one column, or an array with a value for each of the "
            f"{frame.n:,} rows; not {cluster!r:.60}."
        )
    codes, labels = pd.factorize(values[rows])
    if missing := np.count_nonzero(codes < 0):
        raise DataError(
            f"{what} is missing in {missing:,} of the rows used. Give them a cluster, or leave "
            "them out."
        )
    if len(labels) < 2:
        raise DataError(f"{what} puts all the rows in one cluster. It needs at least two.")
    return codes


def leaders(clusters: Ints, order: Ints) -> Ints:
    """For each row, the row of its cluster that comes first in `order`."""
    _, first = np.unique(clusters[order], return_index=True)
    return order[first][clusters]
