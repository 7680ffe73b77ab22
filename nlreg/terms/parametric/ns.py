"""ns(): natural cubic splines, which are linear beyond their boundary knots."""

from functools import partial

import numpy as np

from nlreg.errors import DataError
from nlreg.numerics.dense import orthonormal
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Floats, record, shapes
from nlreg.terms.base import Basis, check_size, term
from nlreg.terms.knots import as_count, boundary, interior_knots, observed
from nlreg.terms.parametric.bs import BSplines
from nlreg.terms.settings import flag


@record("ns")
class NaturalSplines:
    """The `combinations` of cubic B-splines that have no curvature at the boundary knots."""

    splines: BSplines
    combinations: Floats
    end_slopes: Floats  # of each column, at the lower and the upper boundary knot

    def validate(self) -> None:
        shapes(self, {"b": self.splines.size}, combinations="bk", end_slopes="2k")

    @property
    def knots(self) -> Floats:
        return self.splines.knots

    def __call__(self, x: Floats) -> Basis:
        check_size(len(x), self.combinations.shape[1])
        low, high = self.splines.boundary
        out = np.empty((len(x), self.combinations.shape[1]))

        def fill(rows: slice) -> None:
            inside, part = np.minimum(np.maximum(x[rows], low), high), out[rows]
            np.matmul(self.splines.derivative(inside, 0), self.combinations, out=part)
            if len(beyond := np.flatnonzero(inside != x[rows])):
                excess = x[rows][beyond] - inside[beyond]
                part[beyond] += excess[:, None] * self.end_slopes[(excess > 0).astype(int)]

        map_threads(fill, blocks(len(x), CHUNK))
        return Basis.numbered(out)


@term("ns")
def ns(
    x: Floats,
    df: object = None,
    knots: object = None,
    intercept: object = False,
    boundary_knots: object = None,
) -> NaturalSplines:
    """R's ns(), except that a bare whole number of `knots` is a count of knots at quantiles."""
    x, has_intercept = observed(x), flag("intercept", intercept)
    ends = boundary(x, boundary_knots)
    if ends[0] == ends[1]:
        raise DataError(f"Its variable is constant (1 distinct value, {x[0]:g}). Remove the term.")

    def basis(places: Floats, values: Floats) -> Floats:
        return _natural(BSplines(places, ends, degree=3, intercept=True))(values).values

    place = partial(
        interior_knots,
        knots=knots,
        ends=ends,
        base_df=2 if has_intercept else 1,
        df=df,
        intercept=has_intercept,
        basis=basis,
    )
    inner = place(x)
    if not len(inner) and (knots is None or as_count("knots", knots, x, "") is not None):
        # Nearly all of x lies at one end, and so does every quantile. That would leave a line.
        inner = place(np.concatenate([x[~np.isin(x, ends)], ends]))
    return _natural(BSplines(inner, ends, degree=3, intercept=has_intercept))


def _natural(splines: BSplines) -> NaturalSplines:
    """The combinations in the null space of the second derivatives at the ends."""
    ends = splines.boundary
    curvature = splines.derivative(np.array(ends), 2)
    combinations = orthonormal(curvature.T, curvature.shape[1])[:, 2:].copy()
    slopes = splines.derivative(np.array(ends), 1) @ combinations
    return NaturalSplines(splines, combinations, slopes)
