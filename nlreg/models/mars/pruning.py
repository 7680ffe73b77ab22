"""The backward pass: drop terms one at a time, and keep the subset of least GCV."""

import math

import numpy as np
from scipy.linalg import lapack

from nlreg.models.mars.kernels.elimination import eliminate
from nlreg.models.mars.kernels.search import TIE
from nlreg.records import Bools, Floats, Ints, record

# A sum of squares below this share of the total is rounding error.
EXACT = 1e-14


def effective_df(terms: float, penalty: float) -> float:
    """M + penalty·(M − 1)/2 for M terms: each pair of hinges also pays for choosing its knot."""
    return terms + max(penalty, 0.0) * (terms - 1) / 2


def gcv(rss: float, terms: float, n: int, penalty: float) -> float:
    """n·RSS/(n − edf)², infinite once edf reaches n. As in earth, a penalty of -1 gives RSS/n."""
    residual_df = n if penalty < 0 else n - effective_df(terms, penalty)
    return n * rss / residual_df**2 if residual_df > 0 else math.inf


@record("mars_pruning")
class Pruning:
    """For 1, 2, ... terms: which are in the best subset found, and its `rss` and `gcv`."""

    subsets: Bools
    rss: Floats
    gcv: Floats

    def select(self, nprune: int | None) -> Ints:
        """The terms of least GCV, at most `nprune` of them. A tie goes to the smaller model."""
        scores = self.gcv[:nprune]
        tied = scores <= scores.min() * (1 + TIE) + EXACT * scores[0]
        return np.flatnonzero(self.subsets[tied.argmax()])


def prune(triangle: Floats, effects: Floats, rss: float, n: int, penalty: float) -> Pruning:
    """Backward elimination on the forward pass's QR factorisation, which needs no data.

    The factorisation of each model on the way also gives the RSS of its first 1, 2, ... terms. The
    best subset of each size is kept (Miller 2002, *Subset Selection in Regression*), as in earth.
    """
    size = len(effects)
    noise = EXACT * (rss + float(np.vdot(effects[1:], effects[1:])))
    factor = triangle / np.linalg.norm(triangle, axis=0)
    inverse = np.ascontiguousarray(lapack.dtrtri(factor)[0])
    subsets, best = np.zeros((size, size), bool), np.full(size, np.inf)
    eliminate(
        factor=factor.T.copy(),
        inverse=inverse,
        effects=effects.reshape(size, -1).T.copy(),
        rss=rss,
        tie=TIE,
        noise=noise,
        terms=np.arange(size),
        subsets=subsets,
        best=best,
    )
    scores = [gcv(value, k, n, penalty) for k, value in enumerate(best.tolist(), 1)]
    return Pruning(subsets, best, np.array(scores))


def refit(triangle: Floats, effects: Floats, terms: Ints) -> tuple[Floats, Floats]:
    """The coefficients and the QR factor of some of the terms, from the factorisation of all."""
    factor = np.triu(lapack.dgeqrf(np.column_stack([triangle[:, terms], effects]))[0][: len(terms)])
    own = factor[:, : len(terms)]
    return lapack.dtrtrs(own, factor[:, len(terms) :])[0].reshape(-1, *effects.shape[1:]), own
