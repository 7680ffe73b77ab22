"""The covariance of a fit's coefficients, and of anything that is linear in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from nlreg.records import Bools, Floats, Ints, record, shapes


@record("covariance")
class Covariance:
    """scale · (root·root' + diag(extra)).

    Only the levels of one large random effect have an `extra`, so that the memory grows in
    proportion to their number. `parameters` are further rows of the root, for those of a family's
    own parameters, such as cut points, whose errors are correlated with the coefficients'.
    """

    root: Floats
    extra: Floats
    scale: float = 1.0
    parameters: Floats | None = None

    def validate(self) -> None:
        shapes(self, root="pr", extra="p", parameters="mr")

    @property
    def joint(self) -> "Covariance":
        """That of the coefficients followed by any such parameters."""
        if (own := self.parameters) is None:
            return self
        return Covariance(
            np.vstack([self.root, own]), np.pad(self.extra, (0, len(own))), self.scale
        )

    def times(self, factor: float) -> Self:
        return replace(self, scale=self.scale * factor)

    def take(self, at: slice | Ints) -> Self:
        """The covariance of these coefficients."""
        return replace(self, root=self.root[at], extra=self.extra[at])

    def variances(self) -> Floats:
        return self.scale * (np.vecdot(self.root, self.root) + self.extra)

    def matrix(self) -> Floats:
        matrix = self.root @ self.root.T
        matrix[np.diag_indices_from(matrix)] += self.extra
        matrix *= self.scale
        return matrix

    def draws(self, n: int, random: np.random.Generator) -> Floats:
        """A column for each of `n` normal draws about zero."""
        draws, own = self.root @ random.standard_normal((self.root.shape[1], n)), self.extra > 0
        draws[own] += np.sqrt(self.extra[own])[:, None] * random.standard_normal((own.sum(), n))
        return draws * np.sqrt(self.scale)


@dataclass(frozen=True)
class Gradient:
    """A row for each quantity and a column for each coefficient: `varying`, plus `shared` in every
    row. The two are kept apart so that a factor of many levels does not make the matrix dense.

    Where the quantities depend on a covariance's `parameters`, their columns follow.
    """

    varying: sparse.csr_array
    shared: Floats

    def times(self, matrix: Floats) -> Floats:
        return self.varying @ matrix + self.shared @ matrix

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
        own = np.flatnonzero(covariance.extra)
        of_levels = (self.varying[:, own] + self.shared[own]) * np.sqrt(covariance.extra[own])
        return np.hstack([self.times(covariance.root), of_levels]) * np.sqrt(covariance.scale)

    def variance(self, covariance: Covariance) -> Floats:
        """Each quantity's variance, by the delta method."""
        covariance = self._of_columns(covariance)
        root, extra = self.times(covariance.root), covariance.extra
        own = self.varying.power(2) @ extra + 2 * (self.varying @ (extra * self.shared))
        return covariance.scale * (
            np.vecdot(root, root) + np.maximum(own + extra @ self.shared**2, 0)
        )


@dataclass(frozen=True)
class Averages:
    """`estimate` has a row for each setting, and a column for each class or linear predictor, or
    just one. A model that has a covariance gives the gradient of each column."""

    estimate: Floats
    gradients: Sequence[Gradient] = ()

    def standard_errors(self, covariance: Covariance) -> Floats:
        return np.sqrt(np.column_stack([each.variance(covariance) for each in self.gradients]))

    def take(self, rows: Ints) -> "Averages":
        gradients = [Gradient(each.varying[rows], each.shared) for each in self.gradients]
        return Averages(self.estimate[rows], gradients)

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
