"""poly(): orthogonal or raw polynomials, in one variable or several."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg.blas import daxpy

from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import blocks
from nlreg.records import Floats, record, shapes, within
from nlreg.terms.base import MAX_DEGREE, Basis, check_size, term
from nlreg.terms.knots import check_distinct, observed
from nlreg.terms.settings import count, flag


@record("three_term_recurrence")
class Recurrence:
    """Polynomials that are orthonormal over the training values (Forsythe 1957, J. SIAM 5:74).

    With u = x − center and p₀ = 1/b₀: bⱼ₊₁ pⱼ₊₁ = (u − aⱼ) pⱼ − bⱼ pⱼ₋₁, where a is `shifts` and
    b is `norms`.
    """

    center: float
    shifts: Floats
    norms: Floats

    def __call__(self, x: Floats) -> Floats:
        out = np.empty((len(x), len(self.shifts)))
        shifts, norms = self.shifts.tolist(), self.norms.tolist()
        for rows in blocks(len(x), CHUNK):
            u, before, current = x[rows] - self.center, 0.0, 1 / norms[0]
            for j, shift in enumerate(shifts):
                following = ((u - shift) * current - norms[j] * before) / norms[j + 1]
                before, current = current, following
                out[rows, j] = current
        return out


def learn_recurrence(x: Floats, degree: int) -> Recurrence:
    """The recurrence of the polynomials up to `degree` that are orthonormal over x."""
    center, chunks = float(x.sum()) / len(x), blocks(len(x), CHUNK)
    shifts, norms = [], [math.sqrt(len(x))]
    before, current = np.zeros(len(x)), np.full(len(x), 1 / norms[0])
    for _ in range(degree):
        # The next polynomial overwrites the one before, which spares a new column for each degree.
        for rows in chunks:
            before[rows] = (x[rows] - center) * current[rows] - norms[-1] * before[rows]
        shifts.append(before @ current)
        following = daxpy(current, before, a=-shifts[-1])
        norms.append(math.sqrt(following @ following))
        following /= norms[-1]
        before, current = current, following
    return Recurrence(center, np.array(shifts), np.array(norms))


@record("poly")
class Polynomials:
    """Products of polynomials up to a total `degree`: raw powers if there are no `recurrences`."""

    degree: int
    recurrences: tuple[Recurrence, ...]

    def validate(self) -> None:
        within(self, "degree", 1, MAX_DEGREE)
        for each in self.recurrences:
            shapes(each, {"d": self.degree, "e": self.degree + 1}, shifts="d", norms="e")

    def __call__(self, *columns: Floats) -> Basis:
        check_size(len(columns[0]), math.comb(self.degree + len(columns), self.degree) - 1)
        if self.recurrences:
            bases = [of(x) for of, x in zip(self.recurrences, columns, strict=True)]
        else:
            bases = [powers(x, self.degree) for x in columns]
        if len(bases) == 1:
            return Basis.numbered(bases[0])
        exponents = list(_exponents(len(bases), self.degree))[1:]
        out = np.ones((len(columns[0]), len(exponents)))
        for column, each in enumerate(exponents):
            for basis, exponent in zip(bases, each, strict=True):
                if exponent:
                    out[:, column] *= basis[:, exponent - 1]
        return Basis(out, tuple(".".join(map(str, each)) for each in exponents))


def powers(x: Floats, degree: int) -> Floats:
    """The columns x, x², ... up to `degree`."""
    return np.cumprod(np.broadcast_to(x[:, None], (len(x), degree)), axis=1, dtype=np.float64)


def _exponents(variables: int, degree: int) -> Iterator[tuple[int, ...]]:
    """Exponents that sum to at most `degree`, the first varying fastest, as R orders them."""
    exponents, total = [0] * variables, 0
    while True:
        yield tuple(exponents)
        place = 0
        while total == degree:
            total, exponents[place] = total - exponents[place], 0
            place += 1
        if place == variables:
            return
        exponents[place] += 1
        total += 1


@term("poly", "polym")
def poly(x: Floats, *more: Floats, degree: object = 1, raw: object = False) -> Polynomials:
    """R's poly(), except that values may be missing: it is orthonormal over the others."""
    order = count("degree", degree, most=MAX_DEGREE)
    if flag("raw", raw):
        return Polynomials(order, ())
    columns = [observed(column) for column in (x, *more)]
    for column in columns:
        check_distinct(column, order, "degree")
    return Polynomials(order, tuple(learn_recurrence(column, order) for column in columns))
