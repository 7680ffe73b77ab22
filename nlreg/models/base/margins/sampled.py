"""Averages over a sample of the training rows, and the error that the sampling adds to them."""

import math
from collections.abc import Callable

import numpy as np

from nlreg.models.base.margins.population import Group
from nlreg.records import Floats

_PARTS = 20


def sampling_root(estimate: Callable[[Group], Floats], group: Group, share: float) -> Floats:
    """A root of the covariance that `estimate` has because the group is only a `share` of its rows.

    It is from the spread of the estimates in random parts of the group. One row gives NaN.
    """
    count = min(group.rows.n, _PARTS)
    parts = (np.arange(first, group.rows.n, count) for first in range(count))
    values = np.column_stack(
        [estimate(Group(group.rows.take(at), group.weights[at])) for at in parts]
    )
    scale = math.sqrt((1 - share) / (count * (count - 1))) if count > 1 else math.nan
    root = scale * (values - values.mean(axis=1, keepdims=True))
    return np.pad(root, ((0, 0), (0, _PARTS - count)))
