"""bs="mrf": a Markov random field, in which neighbouring regions have similar effects (Rue and
Held 2005; Wood 2017, section 5.8.1).

By the time that a smooth is built, the design has put each region's number in place of its name.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import eigh

from nlreg.errors import check_count
from nlreg.numerics.dense import orthonormal
from nlreg.numerics.rows import Sparse
from nlreg.records import Floats, record, within
from nlreg.terms.smooth.arguments import unless_default
from nlreg.terms.smooth.diagonal import with_fixed_signs
from nlreg.terms.smooth.regions import MAX_REGIONS, penalty_matrix
from nlreg.terms.smooth.registry import BasisType, Margin, basis_type
from nlreg.terms.smooth.space import MAX_FUNCTIONS, CombinedBasis, Request, SmoothBasis, Space


@record("region_basis")
class RegionBasis(SmoothBasis):
    """An indicator of each of `count` regions, which are numbered from 1."""

    count: int

    def validate(self) -> None:
        within(self, "count", 1, MAX_REGIONS)

    @property
    def size(self) -> int:
        return self.count

    def evaluate(self, inputs: Sequence[Any]) -> Sparse:
        known = (inputs[0] >= 1) & (inputs[0] <= self.count)
        return Sparse.indicators(np.where(known, inputs[0] - 1, -2).astype(np.int32), self.count)


@basis_type("mrf")
class MarkovRandomField(BasisType):
    description = "Markov random field"
    can_grow = False
    frees_lines = False
    has_values_as_coefficients = True
    has_regions = True

    def __init__(self, xt: Any = None) -> None:
        self.xt = xt

    def configured(
        self, request: Request, m: Any = None, xt: Any = None, dimension: int = 1
    ) -> BasisType:
        if dimension > 1:
            request.fail(
                'bs="mrf" takes one variable, the region. For a map that changes, write '
                'te(region, time, bs=c("mrf", "cr"), xt=list(nb=nb)).'
            )
        if unless_default(m) is not None:
            request.fail('bs="mrf" takes no m. For another penalty, give xt=list(penalty=...).')
        if request.options.get("pc") is not None:
            request.fail("pc= is not offered for regions. Compare them with avg_comparisons().")
        return MarkovRandomField(xt)

    def surface(self, request: Request, k: Any, df: float | None) -> Space:
        penalty = penalty_matrix(request, self.xt)
        margin = self._margin(request, penalty, k, None)
        return margin.space(f"{self.description}, {len(penalty):,} regions", len(margin.penalty))

    def surface_margin(self, request: Request, k: Any, default_k: int | None) -> Margin:
        return self._margin(request, penalty_matrix(request, self.xt), k, default_k)

    def _margin(self, request: Request, penalty: Floats, k: Any, default_k: int | None) -> Margin:
        """Below full rank it has the k smoothest functions for their size over the rows."""
        count, n = len(penalty), len(request.numbers(1, 1)[0])
        if k is None and default_k is None and count > MAX_FUNCTIONS:
            request.fail(
                f"it has {count:,} regions, and a smooth may have {MAX_FUNCTIONS:,} functions. "
                "Give it a lower rank, such as k=200."
            )
        if k is None:
            k = min(default_k or count, count)
        k = check_count(f"In {request.label}: k", k, least=2, most=min(count, MAX_FUNCTIONS))
        rows = request.means(RegionBasis(count)) * (request.all_rows.n if request.all_rows else n)
        roots = np.sqrt(np.maximum(rows, 1) if k < count else np.ones(count))
        scaled = penalty / np.outer(roots, roots)
        values, vectors = eigh(scaled, subset_by_index=None if k == count else (0, k - 1))
        zero = 1e-10 * np.abs(scaled).max()
        if values[0] < -zero:
            request.fail("penalty must be positive semi-definite.")
        values[values <= zero] = 0
        if not values.any():
            request.fail(f"its map has {k} or more separate parts, so k must be larger.")
        functions, values = _mean_first(with_fixed_signs(vectors) / roots[:, None], values, rows)
        if k == count:
            return Margin(RegionBasis(count), functions, values)
        return Margin(CombinedBasis(RegionBasis(count), functions), np.eye(k), values)


def _mean_first(functions: Floats, penalty: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """The same functions, led by one whose mean over the rows is not zero, for the constraint.

    That is the constant, unless the user's penalty is not one of differences.
    """
    free = penalty == 0
    constant = np.linalg.lstsq(functions[:, free], np.ones(len(functions)))[0].astype(float)
    if np.abs(rows @ functions[:, free] @ constant) > 1e-6 * rows.sum():
        functions[:, free] = functions[:, free] @ orthonormal(constant[:, None], len(constant))
        return np.ascontiguousarray(functions), penalty
    order = np.arange(len(penalty))
    order = np.roll(order, -int(np.abs(rows @ functions).argmax()))
    return np.ascontiguousarray(functions[:, order]), penalty[order]
