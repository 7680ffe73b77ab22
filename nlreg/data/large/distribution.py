"""The distribution of a column over all the rows, from a summary of bounded size that merges.

The rows are counted at and between some thousands of edges, which a sample places. Of
the values between the edges, a `Sieve` keeps some with their copies. If it keeps them all, the
distribution is exact. If not, a quantile is out by about 1 / (2 √(rows × edges)) in rank, which
is under a hundredth of its own standard error.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nlreg.data.large.sieve import Sieve, row_keys
from nlreg.numerics.sketches import tally
from nlreg.numerics.splines import locate
from nlreg.records import Bools, Floats, Ints

_EDGES, _VALUES = 16_384, 32_768
_TAIL = 512  # of the sample's values, at each end
# Every number up to 16 divides it, so equal shares of the rows stay equal shares of a stand-in.
_STAND_IN = 2_162_160
_NEIGHBOURS = 129  # over which the copies of a value are averaged


class Tally(NamedTuple):
    """For each cell the count and the sum; the range; and some `values` from between the edges."""

    totals: Floats
    low: float
    high: float
    values: Floats
    copies: Ints


@dataclass(frozen=True)
class Distribution:
    """`points` stand for `counts` rows each: an edge, or the mean of the rows between two.

    `is_value` marks the points that are values of the column, and `distinct_counts` is how many
    different values each point stands for. The first and the last point are the range. `bounds` are
    the least values that they may stand for. It `is_rough` if ties make those counts so.
    """

    points: Floats
    counts: Floats
    distinct_counts: Floats
    is_value: Bools
    bounds: Floats
    is_rough: bool = False

    def _evenly(self, counts: Floats) -> Floats:
        """The values at evenly spaced ranks, where each point has so many."""
        ends = np.cumsum(counts)
        ranks = np.column_stack([ends - counts, ends - 1])
        ranks[~self.is_value] = ranks[~self.is_value].mean(axis=1, keepdims=True)
        wanted = np.linspace(0, ends[-1] - 1, min(round(ends[-1]), _STAND_IN))
        np.rint(wanted[1:-1], out=wanted[1:-1])
        return np.interp(wanted, ranks.ravel(), self.points.repeat(2))

    def stand_in(self) -> Floats:
        """A sorted column of bounded length that has the quantiles of the whole one."""
        return self._evenly(self.counts)

    def distinct(self) -> Floats:
        """The same for the distinct values."""
        return self._evenly(self.distinct_counts)


def _finer(ordered: Floats) -> Floats:
    """Edges that grow finer toward the first value, since a rank moves a knot most in a tail."""
    places = np.append(np.geomspace(1, _TAIL, 7 * _TAIL), np.arange(1, _TAIL))
    whole = places.astype(int)
    below = ordered[whole - 1]
    return below + (places % 1) * (ordered[whole] - below)


class Tallier:
    """Summarises batches of the column of which this is a `sample`."""

    def __init__(self, sample: Floats) -> None:
        ordered = np.sort(sample[np.isfinite(sample)])
        tails = np.zeros(0)
        if len(ordered) > _EDGES:
            tails = np.append(_finer(ordered), _finer(ordered[::-1]))
            ordered = ordered[np.linspace(_TAIL, len(ordered) - 1 - _TAIL, _EDGES).astype(int)]
        self._body = np.unique(ordered) if len(ordered) else np.zeros(1)
        self._edges, self._sieve = np.union1d(self._body, tails), Sieve(_VALUES)

    def of(self, x: Floats) -> Tally:
        """`x` has no missing values."""
        x, body, edges = np.ascontiguousarray(x), self._body, self._edges
        cells, totals = np.empty(len(x), np.int32), np.zeros((2 * len(edges) + 1, 2))
        locate(body, x, cells)  # which the crowded edges of the tails would slow down
        cells += edges.searchsorted(body[0])
        far = np.flatnonzero((x < body[0]) | (x > body[-1]))
        cells[far] = np.maximum(edges.searchsorted(x[far], "right") - 1, 0)
        tally(edges, x, cells, totals)
        rows = self._sieve.passing(keys := row_keys([x], len(x)))
        rows = rows[cells[rows] % 2 == 0]
        kept, copies = self._sieve.trim(keys[rows], np.ones(len(rows), np.int64))
        low, high = float(x.min(initial=np.inf)), float(x.max(initial=-np.inf))
        return Tally(totals, low, high, x[rows[kept]], copies)

    def merge(self, parts: Sequence[Tally]) -> Tally:
        totals, lows, highs, values, copies = zip(*parts, strict=True)
        joined = np.concatenate(values)
        kept, counts = self._sieve.trim(row_keys([joined], len(joined)), np.concatenate(copies))
        return Tally(sum(totals[1:], totals[0]), min(lows), max(highs), joined[kept], counts)

    def distribution(self, whole: Tally) -> Distribution:
        keys = row_keys([whole.values], len(whole.values))
        kept, copies = self._sieve.keep(keys, whole.copies)
        order = np.argsort(values := whole.values[kept])
        values, copies = values[order], copies[order].astype(float)
        (counts, sums), edges = whole.totals.T.copy(), self._edges
        if len(values) < _VALUES:
            points, counts = np.append(edges, values), np.append(counts[1::2], copies)
            order = np.argsort(points)[counts[np.argsort(points)] > 0]
            ones = np.ones(len(order))
            return Distribution(points[order], counts[order], ones, ones > 0, points[order])
        is_value = np.arange(len(counts)) % 2 == 1
        points = sums / counts.clip(1)
        points[is_value] = edges
        distinct = np.ones(len(counts))
        padded = np.pad(copies, _NEIGHBOURS // 2, "reflect")
        usual = np.convolve(padded, np.ones(_NEIGHBOURS), "valid") / _NEIGHBOURS
        if np.std(copies / usual) < 1:
            distinct[::2] = counts[::2] / np.interp(points[::2], values, usual)
        else:  # the rows in a gap say less of its distinct values than those that were kept do
            found = np.bincount(edges.searchsorted(values), minlength=len(edges) + 1)
            distinct[::2] = found * 2.0**64 / float(keys[kept[-1]])
        bounds = np.append(whole.low, np.column_stack([edges, np.nextafter(edges, np.inf)]))
        columns = (each[counts > 0] for each in (points, counts, distinct, is_value, bounds))
        return Distribution(*_with_ends(*columns, whole=whole), is_rough=bool(copies.max() > 1))


def _with_ends(*columns: np.ndarray, whole: Tally) -> tuple[Floats, Floats, Floats, Bools, Floats]:
    """The fields of a distribution, with its two ends as points of their own."""
    points, counts, distinct, is_value, bounds = lists = [each.tolist() for each in columns]
    for end, value in ((0, whole.low), (-1, whole.high)):
        if is_value[end] or counts[end] == 1:
            distinct[end], is_value[end] = 1, True
            continue
        points[end] += (points[end] - value) / (counts[end] - 1)
        counts[end], distinct[end] = counts[end] - 1, max(distinct[end] - 1, 0)
        bounds[end] = max(bounds[end], np.nextafter(whole.low, np.inf))
        for column, own in zip(lists, (value, 1, 1, True, value), strict=True):
            column.insert(len(column) if end else 0, own)
    return (
        np.array(points),
        np.array(counts),
        np.array(distinct),
        np.array(is_value),
        np.array(bounds),
    )
