"""Random assignment of units to folds and bootstrap samples. A unit is a row or a group."""

import heapq

import numpy as np
import pandas as pd

from nlreg.errors import DataError
from nlreg.records import Ints


def commonest_strata(strata: Ints, units: Ints) -> Ints:
    """The stratum of most of each unit's rows."""
    width = strata.max() + 1
    pairs, counts = np.unique(units * width + strata, return_counts=True)
    pairs = pairs[np.argsort(-counts, kind="stable")]
    return pd.factorize(pairs[np.unique(pairs // width, return_index=True)[1]] % width)[0]


def members_of(labels: Ints) -> tuple[Ints, ...]:
    """The positions of each of the labels 0, 1, ..."""
    return tuple(np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1]))


def assign_folds(unit_strata: Ints, sizes: Ints, k: int, rng: np.random.Generator) -> Ints:
    """Each unit's fold. In random order, it joins the fold that has least of its stratum."""
    shuffled, fold = rng.permutation(len(unit_strata)), np.empty(len(unit_strata), np.intp)
    if sizes.max() == 1:  # for single rows, that is taking the folds in turn
        fold[shuffled[np.argsort(unit_strata[shuffled], kind="stable")]] = np.arange(len(fold)) % k
        return fold
    # A group that would swamp a fold goes first, while the other folds can still catch up.
    swamps = sizes[shuffled] > sizes.sum() / (2 * k)
    shuffled, totals = shuffled[np.argsort(~swamps, kind="stable")], [0] * k
    for members in members_of(unit_strata[shuffled]):
        queue = sorted((0, total, number) for number, total in enumerate(totals))
        for unit in shuffled[members].tolist():
            own, _, number = queue[0]
            fold[unit], size = number, int(sizes[unit])
            totals[number] += size
            heapq.heapreplace(queue, (own + size, totals[number], number))
    return fold


def bootstrap_counts(unit_strata: Ints, rng: np.random.Generator) -> Ints:
    """How often each unit is in a bootstrap sample within strata that misses at least one."""
    strata = members_of(unit_strata)
    if len(strata) == len(unit_strata):
        raise DataError(
            "Every stratum has one member, so a bootstrap sample would leave no row to test on. "
            "Use fewer strata."
        )
    while True:
        drawn = np.concatenate([rng.choice(members, len(members)) for members in strata])
        if not (times := np.bincount(drawn, minlength=len(unit_strata))).all():
            return times
