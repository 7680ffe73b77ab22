"""Backward elimination on a triangular factor (Miller 2002, *Subset Selection in Regression*)."""

import math

from nlreg.numerics.jit import kernel
from nlreg.records import Bools, Floats, Ints


@kernel(inner=True)
def _rotate(vector: Floats, k: int, cos: float, sin: float) -> None:
    a, b = vector[k], vector[k + 1]
    vector[k], vector[k + 1] = cos * a + sin * b, cos * b - sin * a


@kernel(allocates=True)
def eliminate(
    factor: Floats,
    inverse: Floats,
    effects: Floats,
    rss: float,
    tie: float,
    noise: float,
    terms: Ints,
    subsets: Bools,
    best: Floats,
) -> None:
    """Drop `terms` one at a time, each time the one that raises RSS least, but never the first.

    The rows of `factor` are the columns of R, `inverse` is R⁻¹ and `effects` has a row Q'y for
    each response; all three are overwritten. `best` and `subsets` get the least RSS met at each
    size, and its terms. Sums of squares within the share `tie` or the amount `noise` are tied, and
    of tied terms the last goes.
    """
    rises = best.copy()
    for size in range(len(terms), 0, -1):
        leading = rss
        for last in range(size - 1, -1, -1):
            if leading < best[last] * (1 - tie) - noise:
                best[last] = leading
                for term in range(len(terms)):
                    subsets[last, term] = False
                for k in range(last + 1):
                    subsets[last, terms[k]] = True
            for r in range(len(effects)):
                leading += effects[r, last] * effects[r, last]

        least = math.inf
        for k in range(1, size):
            rises[k] = 0.0
            for r in range(len(effects)):
                coefficient = variance = 0.0
                for j in range(k, size):
                    coefficient += inverse[terms[k], j] * effects[r, j]
                    variance += inverse[terms[k], j] * inverse[terms[k], j]
                rises[k] += coefficient / variance * coefficient
            least = min(least, rises[k])
        drop = size - 1
        while drop > 0 and rises[drop] > least * (1 + tie) + noise:
            drop -= 1

        # Each later term moves up a place, and a Givens rotation keeps the factor triangular.
        for k in range(drop, size - 1):
            terms[k] = terms[k + 1]
            a, b = factor[terms[k], k], factor[terms[k], k + 1]
            cos, sin = a / math.hypot(a, b), b / math.hypot(a, b)
            for r in range(len(effects)):
                _rotate(effects[r], k, cos, sin)
            for j in range(k + 1, size):
                _rotate(factor[terms[j]], k, cos, sin)
            for j in range(k + 1):
                _rotate(inverse[terms[j]], k, cos, sin)
        for r in range(len(effects)):
            rss += effects[r, size - 1] * effects[r, size - 1]
