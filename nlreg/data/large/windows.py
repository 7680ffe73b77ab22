"""A column's exact values, with their ranks, in narrow windows around some of its quantiles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nlreg.records import Floats, Ints

# A window reaches this share of the rows to either side, within these limits on their number.
_SHARE, _FEWEST, _MOST = 1e-4, 20, 2000


class Seen(NamedTuple):
    """The number of rows `below` each window, and the distinct `values` in any of them."""

    below: Ints
    values: Floats
    copies: Ints


class Windows:
    """Around `places`, in a column of `n` rows for which `stand_in` has evenly spaced ranks."""

    def __init__(self, stand_in: Floats, n: int, places: Floats) -> None:
        reach = 2 + int(np.clip(_SHARE * n, _FEWEST, _MOST) * len(stand_in) / n)
        at = stand_in.searchsorted(np.sort(places))
        self._lows, self._highs = (stand_in.take(at + by, mode="clip") for by in (-reach, reach))
        self._n = n

    def of(self, x: Floats) -> Seen:
        x = np.sort(x)
        starts, stops = x.searchsorted(self._lows), x.searchsorted(self._highs, "right")
        inside = np.zeros(len(x), bool)
        for start, stop in zip(starts, stops, strict=True):
            inside[start:stop] = True
        return Seen(starts, *np.unique(x[inside], return_counts=True))

    def merge(self, parts: Sequence[Seen]) -> Seen:
        below, values, copies = zip(*parts, strict=True)
        distinct, which = np.unique(np.concatenate(values), return_inverse=True)
        counts = np.bincount(which, np.concatenate(copies), len(distinct)).astype(np.int64)
        return Seen(np.sum(below, axis=0), distinct, counts)

    def corrected(self, stand_in: Floats, seen: Seen) -> Floats:
        """The stand-in, with the true value at each rank that lies in a window."""
        out, ranks = stand_in.copy(), np.rint(np.linspace(0, self._n - 1, len(stand_in)))
        for low, high, below in zip(self._lows, self._highs, seen.below, strict=True):
            own = (low <= seen.values) & (seen.values <= high)
            ends = below + np.cumsum(np.append(0, seen.copies[own]))
            start, stop = ranks.searchsorted(ends[[0, -1]])
            out[:start].clip(max=low, out=out[:start])
            out[stop:].clip(min=high, out=out[stop:])
            out[start:stop] = seen.values[own][ends[1:].searchsorted(ranks[start:stop], "right")]
        return out
