"""The forward pass: add the line, hinge or pair of hinges that improves the fit most."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import blas

from nlreg.errors import DataError
from nlreg.models.mars.basis import Basis, Hinge, Term
from nlreg.models.mars.columns import Columns
from nlreg.models.mars.factorisation import Factorisation
from nlreg.models.mars.kernels.search import COLLINEAR, TIE
from nlreg.models.mars.limits import with_limits
from nlreg.models.mars.penalty import ENOUGH_ROWS, default_penalty, search_width
from nlreg.models.mars.predictors import Predictors, arrange
from nlreg.models.mars.pruning import EXACT, gcv
from nlreg.models.mars.search import Candidate, Search
from nlreg.progress import progress
from nlreg.records import Bools, Floats, Ints, record

# earth's guard against a model with nearly as many parameters as rows.
LEAST_GRSQ = -10.0
# The squares of a term and of its inverse need room below the largest number, about 1e308.
_LARGEST_NORM = 1e140


@record("mars_forward_pass")
class ForwardPass:
    """The terms in order of entry, with the step that added each (0 for the intercept).

    With QR the weighted basis matrix, `triangle` is R, `effects` is Q'y, and `rss` is the residual
    sum of squares of all the terms. `stopped` is "nk", "thresh", "rsq", "grsq" or "exhausted".
    `constant` lists the columns that could not be used. `penalty` is the one that GCV charged; a
    saved model that lacks it used the `penalty` of its call, or else earth's.
    """

    basis: Basis
    steps: Ints
    triangle: Floats
    effects: Floats
    rss: float
    nobs: int
    nk: int
    stopped: str
    constant: Ints
    penalty: float | None = None

    def rss_by_size(self) -> Floats:
        """The residual sum of squares of the first 1, 2, ... terms."""
        return self.rss + np.append(np.cumsum(self.effects[:0:-1] ** 2)[::-1], 0.0)


def _knot_price(terms: int, n: int, penalty: float) -> float:
    """The share of RSS that a pair of hinges must remove, to leave a lower GCV than their line.

    By RSS alone the pair would always beat the line that it spans, and put a knot in noise.
    """
    line, pair = gcv(1.0, terms + 1, n, penalty), gcv(1.0, terms + 2, n, penalty)
    return 1 - line / pair if pair < math.inf else math.inf


def _choose_degree(
    finalists: Sequence[Candidate], rss: float, terms: int, n: int, penalty: float
) -> Candidate:
    """The finalist of least GCV, if each counts as a term, and half a term for each parent factor.

    A product is the best of many more candidates than a main effect, and rests on fewer rows.
    A tie goes to the lower degree.
    """

    def score(candidate: Candidate, gain: float) -> float:
        return gcv(rss - gain, terms + 1 + len(candidate.parent) / 2, n, penalty)

    best = finalists[0]
    for candidate in finalists[1:]:
        if score(candidate, candidate.gain) < score(best, best.gain * (1 + TIE)):
            best = candidate
    return best


def _new_terms(best: Candidate, predictors: Predictors) -> list[Term]:
    """The pair of terms, or the linear term, that a candidate stands for."""
    if math.isnan(best.knot):
        hinges = [Hinge(best.column, predictors.origins[best.column], 0)]
    else:
        hinges = [Hinge(best.column, best.knot, sign) for sign in (1, -1)]
    if not best.parent:
        return [(hinge,) for hinge in hinges]
    # In a product, h(1 − x) says "where x is 0" more plainly than x − 1 does.
    return [
        tuple(h._replace(sign=-1) if predictors.inverted[h.column] else h for h in term)
        for term in ((*best.parent, hinge) for hinge in hinges)
    ]


def _weighted_columns(terms: list[Term], x: Columns, root: Floats, names: Sequence[str]) -> Floats:
    """A row for each term. Products whose squares would overflow or vanish are refused."""
    columns = Basis.of(terms).evaluate(x).T
    columns *= root
    if not 1 / _LARGEST_NORM < blas.dnrm2(columns.ravel()) < _LARGEST_NORM:
        product = " and ".join(repr(names[hinge.column]) for hinge in terms[0])
        raise DataError(
            f"A term in {product} is too large or too small to compute with. "
            "Change the units, so that the values are nearer to 1."
        )
    return columns


def forward_pass(
    x: Columns,
    y: Floats,
    weights: Floats,
    *,
    names: Sequence[str],
    linear: Bools,
    redundant: int,
    degree: int,
    nk: int | None,
    penalty: float | None,
    thresh: float,
    minspan: int,
    endspan: int,
    limit_terms: bool = False,
) -> ForwardPass:
    """Friedman's (1991) algorithm 2, with the stopping rules of earth.

    The columns marked `linear` get no knots. `names` settle the ties that the data cannot.
    The default `nk` and spans go by the number of predictors as earth counts them: the columns
    that vary, less the number that are `redundant`, such as one level of each factor.
    """
    n, root = len(y), np.sqrt(weights)
    predictors = arrange(x, y, weights, names, linear)
    count = max(len(predictors.ranking) - redundant, 1)
    nk = nk or min(200, max(20, 2 * count)) + 1
    hinged = int(np.isnan(predictors.anchors).sum())
    width = search_width(hinged, max(count - hinged, 0))
    if penalty is None:
        penalty = default_penalty(n, width, degree)
    search = Search(predictors, count, minspan, endspan)
    # Taking out a value of y first leaves exact zeros if y is constant, and spares its digits.
    level = y.min()
    qr = Factorisation(root * (y - level), min(nk, n + 1))
    qr.add(root, 0.0)
    qr.effects[0] += level * qr.triangle[0, 0]
    search.add_parent((), root)
    terms: list[Term] = [()]
    steps = [0]
    total = rss = qr.rss
    least = max(thresh, EXACT) * total
    stopped = "nk"

    with progress((nk - 1) // 2, "mars") as bar:
        for step in range(1, (nk - 1) // 2 + 1):
            found = search.finalists(qr, _knot_price(len(terms), n, penalty))
            if degree > 1 and all(candidate.gain < least for candidate in found):
                # A product without main effects is reached only through hinges of little worth.
                found = search.finalists(qr, 0.0)
            useful = [candidate for candidate in found if candidate.gain > EXACT * total]
            finalists = [candidate for candidate in useful if candidate.gain >= least]
            if not finalists:
                stopped = "thresh" if useful else "exhausted"
                break
            best = _choose_degree(finalists, qr.rss, len(terms), n, penalty)
            added = _new_terms(best, predictors)
            new = list(zip(added, _weighted_columns(added, x, root, names), strict=True))
            if not best.new_line:
                # Either hinge gives the same fit, but one may let pruning drop an older term.
                first, second = (qr.reliance(column) for _, column in new)
                if second < first * (1 - TIE):
                    new.reverse()
            size_before, rss_before = len(terms), qr.rss
            # The search has vouched for a linear term. One hinge of a pair may be redundant.
            tolerance = 0.0 if math.isnan(best.knot) else COLLINEAR / 10
            for term, column in new:
                if qr.add(column, tolerance):
                    terms.append(term)
                    steps.append(step)
                    if len(term) < degree:
                        search.add_parent(term, column)
            bar.update()
            rss = qr.rss
            if rss <= least:
                stopped = "rsq"
                break
            grsq = 1 - gcv(rss, len(terms), n, penalty) / gcv(total, 1, n, penalty)
            if thresh > 0 and grsq < LEAST_GRSQ:
                # As in earth, the step is undone, so that pruning cannot keep its terms.
                del terms[size_before:], steps[size_before:]
                stopped, rss = "grsq", rss_before
                break

    size = len(terms)
    triangle, effects = qr.triangle[:size, :size].copy(), qr.effects[:size].copy()
    constant = np.flatnonzero(np.diff(predictors.starts) == 0)
    basis = Basis.of(terms)
    if limit_terms:
        basis = with_limits(basis, x, predictors.two_valued, few_rows=n < ENOUGH_ROWS * width)
    return ForwardPass(
        basis, np.array(steps), triangle, effects, rss, n, nk, stopped, constant, penalty
    )
