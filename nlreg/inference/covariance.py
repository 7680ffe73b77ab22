"""The covariance of a fit's coefficients, and of anything that is linear in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from nlreg.numerics.levels.coupling import Coupling
from nlreg.numerics.levels.inverse import LevelInverse, SparseInverse
from nlreg.records import Bools, Floats, Ints, positive, record, require, shapes, within

# A vector is worth holding sparse if fewer than one in this many of its entries is needed.
_SPARSE = 10
# Larger matrices would hold up every load.
_MOST_FACTORISED = 1000


@record("level_correlation")
class LevelCorrelation:
    """The correlations in D⁻¹, where the sparse D has `pivots` on its diagonal and `coupling`.

    They are those of the coefficients from `start` on, given all the others.
    """

    start: int
    pivots: Floats
    coupling: Coupling

    @classmethod
    def of(cls, start: int, inverse: LevelInverse) -> "LevelCorrelation | None":
        if not isinstance(inverse, SparseInverse):
            return None
        correlation = cls(start, inverse.pivots, inverse.coupling)
        vars(correlation)["inverse"] = inverse  # which need not be factorised again
        return correlation

    def validate(self) -> None:
        shapes(self, {"q": self.coupling.size}, pivots="q")
        positive(self, "pivots")
        within(self, "start", 0, 2**31)
        if len(self.pivots) <= _MOST_FACTORISED:
            SparseInverse(self.pivots, self.coupling)  # it is positive definite

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.pivots))

    @cached_property
    def inverse(self) -> SparseInverse:
        return SparseInverse(self.pivots, self.coupling)


@record("covariance")
class Covariance:
    """scale · (root·root' + E), where E has `extra` on its diagonal and any `correlation`.

    Only the levels of large random effects have an `extra`, so that the memory grows in
    proportion to their number. `parameters` are further rows of the root, for those of a family's
    own parameters, such as cut points, whose errors are correlated with the coefficients'.
    """

    root: Floats
    extra: Floats
    scale: float = 1.0
    parameters: Floats | None = None
    correlation: LevelCorrelation | None = None

    def validate(self) -> None:
        size = shapes(self, root="pr", extra="p", parameters="mr")["p"]
        is_within = self.correlation is None or self.correlation.span.stop <= size
        require(is_within, "it has more levels than coefficients")

    @property
    def joint(self) -> "Covariance":
        """That of the coefficients followed by any such parameters."""
        if (own := self.parameters) is None:
            return self
        root, extra = np.vstack([self.root, own]), np.pad(self.extra, (0, len(own)))
        return replace(self, root=root, extra=extra, parameters=None)

    def times(self, factor: float) -> Self:
        return replace(self, scale=self.scale * factor)

    def take(self, at: slice | Ints) -> Self:
        """The covariance of these coefficients, which are not among those with a `correlation`."""
        assert self.correlation is None or not self.extra[at].any()
        return replace(self, root=self.root[at], extra=self.extra[at], correlation=None)

    def variances(self) -> Floats:
        return self.scale * (np.vecdot(self.root, self.root) + self.extra)

    def matrix(self) -> Floats:
        matrix = self.root @ self.root.T
        if self.correlation is None:
            matrix[np.diag_indices_from(matrix)] += self.extra
        else:
            span, inverse, sizes = self._correlated
            matrix[span, span] += sizes[:, None] * inverse.times(np.diag(sizes))
        matrix *= self.scale
        return matrix

    def draws(self, n: int, random: np.random.Generator) -> Floats:
        """A column for each of `n` normal draws about zero."""
        draws = self.root @ random.standard_normal((self.root.shape[1], n))
        if self.correlation is None:
            own = self.extra > 0
            draws[own] += np.sqrt(self.extra[own])[:, None] * random.standard_normal((own.sum(), n))
        else:
            span, inverse, sizes = self._correlated
            noise = random.standard_normal((len(sizes), n))
            draws[span] += sizes[:, None] * inverse.from_noise(noise)
        return draws * np.sqrt(self.scale)

    @cached_property
    def _correlated(self) -> tuple[slice, LevelInverse, Floats]:
        """Where E is not zero, and D⁻¹ with the sizes that scale its rows and columns to E's."""
        assert self.correlation is not None
        span, inverse = self.correlation.span, self.correlation.inverse
        return span, inverse, np.sqrt(self.extra[span] / inverse.diagonal)

    def extra_times(self, vector: Floats) -> Floats:
        """E times a vector."""
        if self.correlation is None or not vector[self.correlation.span].any():
            return self.extra * vector
        (span, inverse, sizes), product = self._correlated, np.zeros(len(vector))
        product[span] = sizes * inverse.times((sizes * vector[span])[:, None])[:, 0]
        return product

    def extra_variances(self, rows: sparse.csr_array, start: int = 0) -> Floats:
        """x'Ex for each row x, whose columns are those of the coefficients from `start` on."""
        if self.correlation is None:
            return rows.power(2) @ self.extra[start : start + rows.shape[1]]
        span, inverse, sizes = self._correlated
        columns = rows.indices + (start - span.start)
        is_level = (columns >= 0) & (columns < len(sizes))
        columns, edges = columns[is_level], np.append(0, np.cumsum(is_level))[rows.indptr]
        entries = (rows.data[is_level] * sizes[columns], columns, edges)
        return inverse.quadratic_forms(sparse.csr_array(entries, (rows.shape[0], len(sizes))))

    def extra_root(self, rows: sparse.csr_array, shared: Floats | float = 0.0) -> Floats:
        """A root of XEX', where X is `rows` with `shared` added to each."""
        own = np.flatnonzero(self.extra)
        dense = rows[:, own].toarray() + np.broadcast_to(shared, self.extra.shape)[own]
        if self.correlation is None or not len(own):
            return dense * np.sqrt(self.extra[own])
        _, inverse, sizes = self._correlated
        return inverse.half((dense * sizes).T).T


@dataclass(frozen=True)
class Gradient:
    """A row for each quantity and a column for each coefficient: `varying`, plus `shared` in every
    row. The two are kept apart so that a factor of many levels does not make the matrix dense.

    Where the quantities depend on a covariance's `parameters`, their columns follow.
    """

    varying: sparse.csr_array
    shared: Floats

    def times(self, matrix: Floats) -> Floats:
        product = self.varying @ matrix
        return product + self.shared @ matrix if self.shared.any() else product

    def compact(self) -> "Gradient":
        """The same, with `shared` in the rows if it is mostly zeros, as one subject's is."""
        rows, at = self.varying.shape[0], np.flatnonzero(self.shared)
        if _SPARSE * rows * max(len(at), 1) > len(self.shared):
            return self
        entries = (np.tile(self.shared[at], rows), np.tile(at, rows), np.arange(rows + 1) * len(at))
        varying = self.varying + sparse.csr_array(entries, self.varying.shape)
        return Gradient(varying, np.broadcast_to(0.0, self.shared.shape))

    def sizes(self, matrix: Floats) -> Floats:
        """The sum of the sizes of the terms of `times`."""
        return Gradient(abs(self.varying), np.abs(self.shared)).times(np.abs(matrix))

    def placed(self, span: slice, size: int) -> "Gradient":
        """A gradient by the coefficients `span`, as one by all `size` of them."""
        rows, after = self.varying.shape[0], size - span.stop
        blocks = [
            sparse.csr_array((rows, span.start)),
            self.varying,
            sparse.csr_array((rows, after)),
        ]
        return Gradient(
            sparse.hstack(blocks, format="csr"), np.pad(self.shared, (span.start, after))
        )

    def among(self, included: Bools) -> "Gradient":
        """With zeros for the other coefficients."""
        included = np.pad(included, (0, len(self.shared) - len(included)), constant_values=True)
        return Gradient(sparse.csr_array(self.varying * included), self.shared * included)

    def scaled(self, factors: Floats) -> "Gradient":
        """Each row times its factor."""
        rows = sparse.diags_array(factors) @ self.varying
        shared = sparse.csr_array(factors[:, None]) @ sparse.csr_array(self.shared[None])
        return Gradient(sparse.csr_array(rows + shared), 0 * self.shared)

    def less(self, other: "Gradient") -> "Gradient":
        return Gradient(self.varying - other.varying, self.shared - other.shared)

    def _of_columns(self, covariance: Covariance) -> Covariance:
        return covariance.joint if len(self.shared) > len(covariance.root) else covariance

    def root(self, covariance: Covariance) -> Floats:
        """A matrix whose product with its transpose is the quantities' covariance."""
        covariance = self._of_columns(covariance)
        of_levels = covariance.extra_root(self.varying, self.shared)
        return np.hstack([self.times(covariance.root), of_levels]) * np.sqrt(covariance.scale)

    def variance(self, covariance: Covariance) -> Floats:
        """Each quantity's variance, by the delta method."""
        covariance = self._of_columns(covariance)
        root, own = self.times(covariance.root), covariance.extra_variances(self.varying)
        if self.shared.any():
            moves = covariance.extra_times(self.shared)
            own = np.maximum(own + 2 * (self.varying @ moves) + self.shared @ moves, 0)
        return covariance.scale * (np.vecdot(root, root) + own)


@dataclass(frozen=True)
class Averages:
    """`estimate` has a row for each setting, and a column for each class or linear predictor, or
    just one. A model that has a covariance gives the gradient of each column."""

    estimate: Floats
    gradients: Sequence[Gradient] = ()

    def standard_errors(self, covariance: Covariance) -> Floats:
        return np.sqrt(np.column_stack([each.variance(covariance) for each in self.gradients]))

    def compact(self) -> "Averages":
        return Averages(self.estimate, [each.compact() for each in self.gradients])

    def take(self, rows: Ints) -> "Averages":
        gradients = [Gradient(each.varying[rows], each.shared) for each in self.gradients]
        return Averages(self.estimate[rows], gradients)

    def by_group(self, count: int) -> "Averages":
        """Those of `count` groups, which change fastest, as one column, group by group."""
        if count == 1:
            return self
        order = np.arange(self.estimate.size).reshape(-1, count).T.ravel()
        estimate = self.estimate.ravel("F")[order, None]
        if not self.gradients:
            return Averages(estimate)
        assert not any(each.shared.any() for each in self.gradients)
        rows = sparse.vstack([each.varying for each in self.gradients], format="csr")
        return Averages(estimate, [Gradient(rows[order], self.gradients[0].shared)])

    def less(self, other: "Averages") -> "Averages":
        gradients = list(map(Gradient.less, self.gradients, other.gradients))
        return Averages(self.estimate - other.estimate, gradients)

    def times(self, factors: Floats) -> "Averages":
        """Each setting's estimates times its factor."""
        gradients = [each.scaled(factors) for each in self.gradients]
        return Averages(self.estimate * factors[:, None], gradients)

    @np.errstate(divide="ignore", invalid="ignore")
    def over(self, other: "Averages") -> "Averages":
        ratios = self.estimate / other.estimate
        columns = zip(self.gradients, other.gradients, ratios.T, other.estimate.T, strict=False)
        gradients = [
            above.scaled(1 / divisor).less(below.scaled(ratio / divisor))
            for above, below, ratio, divisor in columns
        ]
        return Averages(ratios, gradients)
