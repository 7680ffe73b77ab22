"""What an additive model's unpenalised columns span: a constant, and which new rows are estimable.

A row x is estimable if x·v = 0 for every v with Xv = 0 in training (Searle 1971, section 5.4).
Penalised columns take no part, since the penalty determines their coefficients.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from nlreg.formula.language.evaluate import Scope
from nlreg.models.additive.columns import Columns
from nlreg.models.additive.linear_predictor import LinearPredictor
from nlreg.models.additive.null_space import NullSpace
from nlreg.numerics.aliasing import unexplained_shares
from nlreg.numerics.rows import Part, Rows, gram, times, transposed_times
from nlreg.records import (
    Floats,
    Ints,
)

# Below this share of a column's squares, cross-products lose too many digits to be refined.
_ILL_CONDITIONED = 1e-8
# A share of each diagonal element that keeps cross-products positive definite despite rounding.
_RIDGE = 1e-14
# A column that adds less than this share to a relation among columns has no part in it.
_NEGLIGIBLE = 1e-12
# A new row may miss a relation by this share of the aliased column's standard deviation, or by
# this multiple of the most that a training row misses it.
_SHARE_OF_DEVIATION, _TIMES_TRAINING = 1e-7, 100
_CONSTANT_TOLERANCE = 1e-7


class Span:
    """Least squares on the unpenalised columns that the fit kept, over the rows that have weight.

    `positions` are the places of all the unpenalised columns among the predictor's coefficients,
    and `kept` are those of the coefficients that are not aliased.
    """

    def __init__(
        self, predictor: LinearPredictor, kept: Ints, scope: Scope, weights: Floats
    ) -> None:
        self.predictor, self.scope, self.weights = predictor, scope, weights
        self.used = (weights > 0).astype(float)
        smooths, unpenalised = [], [np.ones(len(predictor.design.names), bool)]
        for smooth in predictor.smooths:
            free = ~smooth.penalties.any(axis=0)
            unpenalised.append(np.tile(free, len(smooth.labels)))
            if free.any():
                transform = None if smooth.transform is None else smooth.transform[:, free]
                penalties = smooth.penalties[:, free]
                smooths.append(replace(smooth, transform=transform, penalties=penalties))
        self.positions = np.flatnonzero(np.concatenate(unpenalised))
        self.kept = np.isin(self.positions, kept)
        self.columns = Columns(predictor.design, smooths)
        self.layout, self.rows = self.columns.layout(), self.columns.rows(scope)

    @cached_property
    def _centred(self) -> tuple[Columns, Rows]:
        columns = self.columns.centred(self.scope)
        return columns, columns.rows(self.scope)

    def _gram(self, columns: Columns, rows: Rows, weights: Floats) -> Floats:
        layout = columns.layout()
        raw = rows.sum(lambda at, parts: gram(parts, weights[at]))
        return layout.reduce(layout.reduce(raw).T)

    @cached_property
    def _regressors(self) -> tuple[Columns, Rows, tuple[Floats, bool]]:
        """The columns in a well-conditioned form, and the Cholesky factor of those kept."""
        kept = np.ix_(self.kept, self.kept)
        columns, rows = self._centred
        gram = self._gram(columns, rows, self.used)[kept]
        if unexplained_shares(gram).min() < _ILL_CONDITIONED:
            columns = self.columns.whitened(self.scope)
            rows = columns.rows(self.scope)
            gram = self._gram(columns, rows, self.used)[kept]
        gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal() + np.finfo(float).tiny
        return columns, rows, cho_factor(gram)

    def _residuals(self, vectors: Floats, target: float) -> tuple[Floats, Floats]:
        """Vectors v, changed in the kept columns to bring Xv nearest `target`; max |Xv − target|.

        The second round removes the rounding error of the first (Björck 1987).
        """

        def misses(at: slice, raw: Floats) -> Floats:
            return (times(self.rows.parts(at), raw) - target) * self.used[at, None]

        def score_of(at: slice, parts: Sequence[Part]) -> Floats:
            return transposed_times(parts, misses(at, raw))

        raw = self.layout.expand(vectors)
        for _ in range(2 if self.kept.any() else 0):
            columns, rows, factor = self._regressors
            score = rows.sum(score_of)
            step = np.zeros_like(vectors)
            step[self.kept] = cho_solve(factor, columns.layout().reduce(score)[self.kept])
            vectors = vectors - columns.restore(step)
            raw = self.layout.expand(vectors)
        worst = self.rows.map(lambda at, _: np.abs(misses(at, raw)).max(axis=0))
        return vectors, np.max(worst, axis=0)

    def has_constant(self) -> bool:
        """Whether some combination of the columns is 1 in every row."""
        worst = self._residuals(np.zeros((len(self.positions), 1)), target=1.0)[1]
        return bool(worst[0] < _CONSTANT_TOLERANCE)

    def _moments(self) -> tuple[Floats, Floats]:
        """Each column's weighted root mean square and standard deviation."""
        shares = self.weights / self.weights.sum()
        gram = self._gram(*self._centred, shares)
        means = gram[0] if self.predictor.design.intercept else 0
        deviations = np.sqrt(np.maximum(gram.diagonal() - means**2, 0))
        squares = self._gram(self.columns, self.rows, shares).diagonal()
        return np.sqrt(squares.clip(0)), deviations

    def null_space(self) -> NullSpace:
        """For each aliased column, the relation by which the kept ones give it."""
        aliased = np.flatnonzero(~self.kept)
        vectors = np.zeros((len(self.positions), len(aliased)))
        vectors[aliased, np.arange(len(aliased))] = 1
        vectors, worst = self._residuals(vectors, target=0.0)
        sizes, deviations = self._moments()
        shares = np.abs(vectors) * sizes[:, None]
        vectors[(shares <= _NEGLIGIBLE * shares.max(axis=0)) & self.kept[:, None]] = 0
        slack = _TIMES_TRAINING * worst + _SHARE_OF_DEVIATION * deviations[aliased]
        coefficients = self.predictor.coefficients[self.positions, None]
        shortest = np.linalg.lstsq(
            vectors * deviations[:, None], -coefficients * deviations[:, None]
        )[0]
        whole = np.zeros((self.predictor.layout.size, len(aliased)))
        whole[self.positions] = vectors
        return NullSpace(whole, slack, shortest.astype(float))
