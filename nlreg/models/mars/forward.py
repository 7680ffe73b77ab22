"""The forward pass: add the line, hinge or pair of hinges that improves the fit most."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import blas

from nlreg.errors import DataError
from nlreg.models.mars.basis import Hinge, HingeBasis, Term
from nlreg.models.mars.columns import Columns
from nlreg.models.mars.factorisation import Factorisation
from nlreg.models.mars.kernels.search import COLLINEAR, TIE
from nlreg.models.mars.limits import with_limits
from nlreg.models.mars.penalty import ENOUGH_ROWS, default_penalty, search_width
from nlreg.models.mars.predictors import Predictors, sort_predictors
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

    basis: HingeBasis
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
        squares = np.square(self.effects).reshape(len(self.effects), -1).sum(axis=1)
        return self.rss + np.append(np.cumsum(squares[:0:-1])[::-1], 0.0)


def _knot_threshold(terms: int, n: int, penalty: float) -> float:
    """The share of RSS that a pair of hinges must remove, to leave a lower GCV than their line.

    By RSS alone the pair would always beat the line that it spans, and put a knot in noise.
    """
    line, pair = gcv(1.0, terms + 1, n, penalty), gcv(1.0, terms + 2, n, penalty)
    return 1 - line / pair if pair < math.inf else math.inf


def _choose_degree(
    candidates: Sequence[Candidate], *, rss: float, terms: int, n: int, penalty: float
) -> Candidate:
    """The candidate of least GCV. Each counts as a term, plus half for each parent hinge.

    A product is the best of many more candidates than a main effect, and rests on fewer rows.
    A tie goes to the lower degree.
    """

    def score(candidate: Candidate, gain: float) -> float:
        return gcv(rss - gain, terms + 1 + len(candidate.parent) / 2, n, penalty)

    best = candidates[0]
    for candidate in candidates[1:]:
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
    """The terms times the `root` of the weights, a row each. Their squares must not overflow."""
    columns = np.empty((len(terms), x.n))
    with np.errstate(over="ignore", invalid="ignore"):
        for column, term in zip(columns, terms, strict=True):
            np.multiply(math.prod(hinge.values(x) for hinge in term), root, out=column)
    if not 1 / _LARGEST_NORM < blas.dnrm2(columns.ravel()) < _LARGEST_NORM:
        product = " and ".join(repr(names[hinge.column]) for hinge in terms[0])
        raise DataError(
            f"A term in {product} is too large or too small to compute with. "
            "Change the units, so that the values are nearer to 1."
        )
    return columns


def _lone_hinge_first(
    pair: list[tuple[Term, Floats]], qr: Factorisation
) -> list[tuple[Term, Floats]]:
    """A pair of hinges whose line is already in the model, so that only the first will be added.

    Either gives the same fit. The one that leaves the older terms less significant goes first, as
    pruning may then drop one of them.
    """
    first, second = (qr.sum_of_t(column) for _, column in pair)
    return pair[::-1] if second < first * (1 - TIE) else pair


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

    If `y` has several columns, they share the terms, and their sums of squares are added.
    The columns marked `linear` get no knots. `names` break any ties that the data leave.
    The default `nk` and spans go by the number of predictors as earth counts them: the columns
    that vary, less the number that are `redundant`, such as one level of each factor.
    """
    n, root, responses = len(y), np.sqrt(weights), np.atleast_2d(np.ascontiguousarray(y.T))
    predictors = sort_predictors(x, responses, weights, names=names, linear=linear)
    count = max(len(predictors.ranking) - redundant, 1)
    nk = nk or min(200, max(20, 2 * count)) + 1
    hinged = int(np.isnan(predictors.anchors).sum())
    width = search_width(hinged, max(count - hinged, 0))
    if penalty is None:
        penalty = default_penalty(n, width, degree)
    search = Search(
        predictors, count=count, minspan=minspan, endspan=endspan, responses=len(responses)
    )
    # Subtracting a value of y leaves exact zeros if y is constant, and keeps its precision.
    shift = responses.min(axis=1)
    qr = Factorisation(root * (responses - shift[:, None]), min(nk, n + 1))
    qr.add(root, 0.0)
    qr.effects[0] += shift * qr.triangle[0, 0]
    search.add_parent((), root)
    terms: list[Term] = [()]
    steps = [0]
    total = rss = qr.rss
    least_gain = max(thresh, EXACT) * total
    stopped = "nk"

    with progress((nk - 1) // 2, "mars") as bar:
        for step in range(1, (nk - 1) // 2 + 1):
            found = search.best_by_degree(qr, _knot_threshold(len(terms), n, penalty))
            if degree > 1 and all(candidate.gain < least_gain for candidate in found):
                # A product without main effects is reached only through hinges that gain little.
                found = search.best_by_degree(qr, 0.0)
            useful = [candidate for candidate in found if candidate.gain > EXACT * total]
            eligible = [candidate for candidate in useful if candidate.gain >= least_gain]
            if not eligible:
                stopped = "thresh" if useful else "exhausted"
                break
            best = _choose_degree(eligible, rss=rss, terms=len(terms), n=n, penalty=penalty)
            added = _new_terms(best, predictors)
            new = list(zip(added, _weighted_columns(added, x, root, names), strict=True))
            if not best.new_line:
                new = _lone_hinge_first(new, qr)
            size_before, rss_before = len(terms), rss
            # The search has checked that a linear term is new, but one of a pair may not be.
            tolerance = 0.0 if math.isnan(best.knot) else COLLINEAR / 10
            for term, column in new:
                if qr.add(column, tolerance):
                    terms.append(term)
                    steps.append(step)
                    if len(term) < degree:
                        search.add_parent(term, column)
            bar.update()
            rss = qr.rss
            if rss <= least_gain:
                stopped = "rsq"
                break
            grsq = 1 - gcv(rss, len(terms), n, penalty) / gcv(total, 1, n, penalty)
            if thresh > 0 and grsq < LEAST_GRSQ:
                # As in earth, the step is undone, so that pruning cannot keep its terms.
                del terms[size_before:], steps[size_before:]
                stopped, rss = "grsq", rss_before
                break

    size, basis = len(terms), HingeBasis.of(terms)
    if limit_terms:
        basis = with_limits(basis, x, predictors.two_valued, few_rows=n < ENOUGH_ROWS * width)
    return ForwardPass(
        basis=basis,
        steps=np.array(steps),
        triangle=qr.triangle[:size, :size].copy(),
        effects=qr.effects[:size].reshape(size, *y.shape[1:]).copy(),
        rss=rss,
        nobs=n,
        nk=nk,
        stopped=stopped,
        constant=np.flatnonzero(np.diff(predictors.starts) == 0),
        penalty=penalty,
    )
