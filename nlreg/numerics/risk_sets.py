"""Sums over risk sets: the rows that are still followed at each time of an event."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Bools, Floats, Ints


@kernel
def _running_sums(values: Floats, restarts: Bools, backward: bool) -> None:
    """Add each row of `values` to the next, or to the one before, but not across a restart."""
    for step in range(1, len(values)):
        later = len(values) - step if backward else step
        if not restarts[later]:
            source, target = (later, later - 1) if backward else (later - 1, later)
            for column in range(values.shape[1]):
                values[target, column] += values[source, column]


def running_sums(values: Floats, restarts: Bools, *, backward: bool) -> Floats:
    """Cumulative sums down the rows, or up them, within the runs that begin at `restarts`."""
    sums = np.array(values[:, None] if values.ndim == 1 else values, order="C")
    _running_sums(sums, restarts, backward)
    return sums.reshape(values.shape)


def _sums_by_set(last: Ints, values: Floats, count: int) -> Floats:
    return np.asarray(np.bincount(last + 1, values, count + 1)[1:], float)


@dataclass(frozen=True)
class RiskSets:
    """A set for each distinct time of an event in each stratum, by stratum and then by time.

    `events` is the weight of each set's events. `last` is the last set that holds each row, which
    is also in its stratum's earlier sets; it is -1 for a row censored before any event.
    """

    times: Floats
    strata: Ints
    events: Floats
    last: Ints

    @classmethod
    def of(cls, time: Floats, stratum: Ints, events: Floats) -> Self:
        """`events` is each row's weight if it has an event, and otherwise zero."""
        distinct, ranks = np.unique(time, return_inverse=True)
        keys = stratum.astype(np.int64) * len(distinct) + ranks
        own = np.unique(keys[events > 0])
        strata, ranks = np.divmod(own, len(distinct))
        last = own.searchsorted(keys, "right") - 1
        last[np.append(strata, -1)[last] != stratum] = -1
        return cls(distinct[ranks], strata, _sums_by_set(last, events, len(own)), last)

    @cached_property
    def is_first(self) -> Bools:
        """The first set of each stratum."""
        return np.diff(self.strata, prepend=-1) > 0

    def counts(self, status: Floats) -> Floats:
        """The number of each set's events, whatever their weights."""
        return _sums_by_set(self.last, status, len(self.times))

    def sums(self, values: Floats) -> Floats:
        """The sum over each set of its rows' `values`."""
        leaving = _sums_by_set(self.last, values, len(self.times))
        return self.from_leaving(leaving[:, None].copy())[:, 0]

    def from_leaving(self, sums: Floats) -> Floats:
        """The same, in place, from a matrix of sums over the rows whose last set each is."""
        _running_sums(sums, self.is_first, True)
        return sums

    def cumulative(self, values: Floats) -> Floats:
        """The sum of the sets' `values` up to each set, within its stratum."""
        return running_sums(values, self.is_first, backward=False)

    def by_row(self, values: Floats) -> Floats:
        """The value of each row's last set, or zero if it has none."""
        return np.concatenate([values, np.zeros((1, *values.shape[1:]))])[self.last]


@kernel(allocates=True)
def _pairs(order: Ints, last: Ints, ranks: Ints, status: Floats, weights: Floats) -> Floats:
    """The weight of the concordant pairs and of all that are comparable, by Fenwick's tree."""
    tree, totals, followed, start = np.zeros(len(order) + 2), np.zeros(2), 0.0, 0
    while start < len(order):
        stop, first = start + 1, order[start]
        while (
            stop < len(order)
            and last[order[stop]] == last[first]
            and status[order[stop]] == status[first]
        ):
            stop += 1
        if status[first] > 0:
            for row in order[start:stop]:
                for at in (ranks[row], ranks[row] + 1):  # so that a tie counts half
                    while at > 0:
                        totals[0] += weights[row] * tree[at] / 2
                        at -= at & -at
                totals[1] += weights[row] * followed
        for row in order[start:stop]:
            at, followed = ranks[row] + 1, followed + weights[row]
            while at < len(tree):
                tree[at] += weights[row]
                at += at & -at
        start = stop
    return totals


def concordance(sets: RiskSets, status: Floats, risk: Floats, weights: Floats) -> float:
    """Harrell's C: among the pairs in a stratum of which one is known to have its event first, the
    share in which that one has the higher `risk`. A tie in risk counts half."""
    order = (status - 2.0 * sets.last).argsort(kind="stable")
    order = order[sets.last[order] >= 0]
    totals, ranks = np.zeros(2), np.zeros(len(risk), np.intp)
    for rows in np.split(order, np.flatnonzero(np.diff(sets.strata[sets.last[order]])) + 1):
        ranks[rows] = np.unique(risk[rows], return_inverse=True)[1]
        totals += _pairs(rows, sets.last, ranks, status, weights)
    return float(totals[0] / totals[1]) if totals[1] else np.nan
