"""Permutation importance (Breiman 2001), by source variable, on a bounded sample of rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.records import Floats, Ints
from nlreg.report import document as doc

_SHOWN = 10
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Importance:
    """A raw measure for each variable. `scores` are those printed, before scaling to 100."""

    variables: Sequence[str]
    measure: Floats
    name: str
    label: str
    note: str
    scores: Floats | None = None

    @property
    def ranked(self) -> list[str]:
        """The variables, the most important first."""
        return [self.variables[i] for i in np.argsort(-self.measure, kind="stable")]

    def table(self) -> doc.Table:
        scores = np.maximum(self.measure if self.scores is None else self.scores, 0)
        top = scores.max(initial=0)
        order = np.argsort(-self.measure, kind="stable")
        columns = (
            doc.Column("variable", "", self.ranked, "text"),
            doc.Column(self.name, self.label, self.measure[order]),
            doc.Column("importance", "Importance", 100 * (scores[order] / (top or 1)), "bar"),
        )
        return doc.Table("importance", "Variable importance", columns, self.note, _SHOWN)

    def frame(self) -> pd.DataFrame:
        return self.table().frame()[["variable", "importance", self.name]]


@lru_cache(maxsize=16)
def shuffled(n: int) -> Ints:
    """One fixed permutation of range(n)."""
    return np.random.default_rng(0).permutation(n)


def expected_rise(effect: Floats, residuals: Floats, weights: Floats) -> float:
    """The rise in mean squared error over all permutations of an additive `effect`."""
    centred = effect - effect.sum() / len(effect)
    own = weights @ (centred * (centred + 2 * residuals)) / weights.sum()
    return float(own + centred @ centred / len(centred))


def permutation_count(n: int, draws: int) -> int:
    """How many balanced permutations of n rows are as precise as `draws` random pairs of rows.

    The error of m random permutations falls as 1/√m, and that of m balanced ones as 1/m or faster.
    """
    return min(round(math.sqrt(2 * max(draws // n, 1))), n)


@lru_cache(maxsize=16)
def _balanced_ranks(n: int, count: int) -> Ints:
    """`count` permutations of range(n), end to end, that form a folded lattice.

    The ranks lie round a circle, up and then down, so that a function of them has no jump. Each
    row takes ranks at even steps round it, and golden sections keep near rows' ranks apart.
    """
    circle = np.concatenate([np.arange(0, n, 2), np.arange(1, n, 2)[::-1]])
    first = np.argsort(np.argsort((np.arange(n) * _GOLDEN + 0.5) / count % 1))
    ranks = np.empty((count, n), np.intp)
    ranks[:, circle] = circle[(first + np.arange(count)[:, None] * n // count) % n]
    return ranks.ravel()


def permuted(column: Column, count: int) -> Column:
    """`count` permutations of a column, end to end, that give each row an even spread of values.

    No row gets one row's value twice, and n permutations of n rows hold every pair.
    """
    ranks = _balanced_ranks(len(column), count)
    if not isinstance(column, Factor):
        return np.sort(column)[ranks]
    # Levels are ranked by first appearance, as their order must not matter.
    codes = np.array(list(dict.fromkeys(column.codes.tolist())), np.int32)
    return replace(column, codes=codes.repeat(np.bincount(column.codes + 1)[codes + 1])[ranks])


def mean_rises(losses: Floats) -> Floats:
    """The mean excess of each row of `losses` over the first."""
    rises = losses[1:] - losses[0]
    # A permuted row may leave a term's domain, as in log(x - z); such rows do not count.
    usable = np.isfinite(rises)
    return rises.sum(axis=1, where=usable) / np.maximum(usable.sum(axis=1), 1)
