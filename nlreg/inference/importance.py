"""Permutation importance (Breiman 2001), by source variable, on a bounded sample of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from nlreg.formula.table import Table
from nlreg.records import Floats, Ints
from nlreg.report import document as doc
from nlreg.terms.columns import Column

# The linear predictor of a fixed table, with the named variable's column replaced.
Varied = Callable[[str, Column], Floats]

_SHOWN = 10


@dataclass(frozen=True)
class Importance:
    """A raw measure for each variable. `scores` are those printed, before scaling to 100."""

    variables: Sequence[str]
    measure: Floats
    name: str
    label: str
    note: str
    scores: Floats | None = None

    def table(self) -> doc.Table:
        scores = np.maximum(self.measure if self.scores is None else self.scores, 0)
        top = scores.max(initial=0)
        order = np.argsort(-self.measure, kind="stable")
        columns = (
            doc.Column("variable", "", [self.variables[i] for i in order], "text"),
            doc.Column(self.name, self.label, self.measure[order]),
            doc.Column("importance", "Importance", 100 * (scores[order] / (top or 1)), "bar"),
        )
        return doc.Table("importance", "Variable importance", columns, self.note, _SHOWN)

    def frame(self) -> pd.DataFrame:
        values = {column.name: column.values for column in self.table().columns}
        return pd.DataFrame(values)[["variable", "importance", self.name]]


def spread_rows(order: Ints, size: int) -> Ints:
    """About `size` rows at even steps through `order`; with fewer rows, all of them repeated."""
    n = len(order)
    return (
        np.tile(order, size // n)
        if n <= size
        else order[(2 * np.arange(size) + 1) * n // (2 * size)]
    )


@lru_cache(maxsize=16)
def shuffled(n: int) -> Ints:
    """One fixed permutation of range(n)."""
    return np.random.default_rng(0).permutation(n)


def expected_rise(effect: Floats, residuals: Floats, weights: Floats) -> float:
    """The rise in mean squared error over all permutations of an additive `effect`."""
    centred = effect - effect.mean()
    own = weights @ (centred * (centred + 2 * residuals)) / weights.sum()
    return float(own + centred @ centred / len(centred))


def rise_in_loss(
    table: Table, variables: Sequence[str], varied: Varied, loss: Callable[[Floats], Floats]
) -> Floats:
    """How much the mean of the rows' `loss` rises when each variable in turn is permuted."""
    if not variables:
        return np.zeros(0)
    before = loss(varied(variables[0], table.columns[variables[0]]))
    shuffle = shuffled(table.n)
    with np.errstate(all="ignore"):
        rises = np.array([loss(varied(v, table.columns[v][shuffle])) - before for v in variables])
    # A permuted row may leave a term's domain, as in log(x - z); such rows do not count.
    usable = np.isfinite(rises)
    return np.where(usable, rises, 0).sum(axis=1) / np.maximum(usable.sum(axis=1), 1)
