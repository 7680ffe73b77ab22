"""The backfitting equations of an additive model that has local regressions among its terms.

A local smoother minimises nothing, so the equations are not symmetric, and they can be all but
singular, where sweeps diverge (Buja, Hastie and Tibshirani 1989). They are solved directly.
"""

import numpy as np
from scipy.linalg.lapack import dgetrf, dgetri, dgetrs, dpstrf

from nlreg.models.additive.engine.equations import Equations
from nlreg.models.additive.engine.given_df import Penalty
from nlreg.models.additive.engine.solvers.base import Sampling
from nlreg.records import Floats


class Local:
    """The solver where some term is a local regression."""

    minimises = False

    def solve(self, equations: Equations, penalty: Penalty) -> tuple[Floats, int]:
        return LocalEquations(equations, penalty).beta, 0

    def sampling(self, equations: Equations, penalty: Penalty) -> Sampling:
        """The exact sampling covariance in the local terms, and the Bayesian one in splines."""
        return LocalEquations(equations, penalty).sampling()


class LocalEquations:
    """The penalised normal equations, with each local term's rows replaced by its smoother's."""

    def __init__(self, equations: Equations, penalty: Penalty) -> None:
        products, kept = equations.products, equations.identified.kept
        self._terms = [term._replace(at=kept.searchsorted(term.at)) for term in penalty.local]
        self._gram, self._prior = products.plain_gram, penalty.diagonal[kept]
        system, right = products.gram + np.diag(self._prior), products.score.copy()
        for at, gain, smoother in self._terms:
            rows = gain @ products.gram[at]
            rows[:, at] += np.eye(len(at)) - smoother
            system[at], right[at], self._prior[at] = rows, gain @ right[at], 0
        self._scale = scale = 1 / np.sqrt(np.abs(system.diagonal()))
        system *= np.outer(scale, scale)
        self._factors = dgetrf(system.T, overwrite_a=True)[:2]
        self.beta = scale * dgetrs(*self._factors, scale * right, trans=1)[0]

    def sampling(self) -> Sampling:
        response = dgetri(*self._factors, lwork=64 * len(self._scale))[0].T
        response *= np.outer(self._scale, self._scale)
        penalised = self._prior > 0
        bias = response[:, penalised] * np.sqrt(self._prior[penalised])
        for at, gain, _ in self._terms:
            response[:, at] = response[:, at] @ gain
        influence = response @ self._gram
        covariance, edf = influence @ response.T, influence.diagonal().copy()
        ref_df = 2 * edf - np.vecdot(covariance, self._gram)
        return Sampling(_square_root(covariance + bias @ bias.T), 0 * edf, edf, ref_df, response)


def _square_root(covariance: Floats) -> Floats:
    """Cholesky's factor, pivoted, since a local smoother passes nothing in some directions."""
    deviations = np.sqrt(np.abs(covariance.diagonal()).clip(1e-300))
    upper, order, rank, _ = dpstrf(covariance / np.outer(deviations, deviations))
    root = np.zeros_like(covariance)
    root[order - 1, :rank] = np.triu(upper[:rank]).T
    return root * deviations[:, None]
