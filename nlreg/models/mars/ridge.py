"""Logistic and multinomial regression on the chosen terms, with a ridge penalty."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from nlreg.families import Response
from nlreg.numerics.threads import blocks
from nlreg.progress import check_cancelled
from nlreg.records import Floats

_MOST_STEPS, _MOST_HALVINGS = 100, 40
_BLOCK_CELLS = 2**16
# So slight a penalty on the intercepts only keeps finite that of a class which a fold lacks.
_ON_INTERCEPT = 1e-4


def in_trials(response: Response) -> Floats:
    """The weights, scaled to a mean of one for each trial, so that their own scale is no matter."""
    weights = response.weights
    if response.trials is not None:
        return weights * (response.trials.sum() / weights.sum())
    # The weights of a proportion are its numbers of trials.
    return weights if (response.y % 1).any() else weights / weights.mean()


@dataclass(frozen=True)
class Ridge:
    """Minimises deviance + penalty · Σβ², for terms of mean 0 and deviation 1, the rows of `x`.

    The coefficients have a column for each linear predictor. They are penalised about their mean
    over all the classes, the baseline's zero included, so that the baseline does not matter.
    """

    x: Floats
    centres: Floats
    scales: Floats
    response: Response
    weights: Floats
    offset: Floats | None

    @classmethod
    def of(cls, terms: Floats, response: Response, offset: Floats | None) -> Self:
        """The first of the `terms` is the constant."""
        shares = response.weights / response.weights.sum()
        centres = shares @ terms
        centres[0] = 0.0
        x = np.subtract(terms.T, centres[:, None], order="C")
        scales = np.sqrt(x**2 @ shares)
        x /= scales[:, None]
        return cls(x, centres, scales, response, in_trials(response), offset)

    def start(self) -> Floats:
        """The fit of the shares of the classes, each with half a row more."""
        family, beta = self.response.family, np.zeros((len(self.x), self._outputs))
        totals = self.weights @ family.observed(self.response.y) + 0.5
        shares = totals / (totals.sum() if totals.ndim else self.weights.sum() + 1)
        beta[0] = family.linear_predictor(np.array([shares]))[0]
        if self.offset is not None:
            beta[0] -= np.average(self.offset, weights=self.weights)
        return beta

    def coefficients(self, beta: Floats) -> Floats:
        """Those of the terms as they were given."""
        raw = beta / self.scales[:, None]
        raw[0] -= self.centres @ raw
        return raw if self.response.family.is_multivariate else raw[:, 0]

    @property
    def _outputs(self) -> int:
        return self.response.family.predictors

    def solve(self, penalty: float, beta: Floats, tolerance: float) -> tuple[Floats, bool]:
        """Newton's method from `beta`, until a step gains less than the share `tolerance`."""
        prior = self._prior(penalty)
        value, mean = self._objective(beta, prior)
        for _ in range(_MOST_STEPS):
            check_cancelled()
            score, information = self._derivatives(mean)
            score -= prior @ beta.T.ravel()
            step = cho_solve(cho_factor(information + prior, check_finite=False), score)
            is_last, step = step @ score < tolerance * value, step.reshape(beta.T.shape).T
            for _ in range(_MOST_HALVINGS):
                lower, mean = self._objective(beta + step, prior)
                if lower <= value * (1 + 1e-12):
                    break
                step /= 2
            beta, value = beta + step, lower
            if is_last:
                return beta, True
        return beta, False

    def effective_df(self, penalty: float, beta: Floats) -> float:
        """The trace of the influence matrix."""
        prior = self._prior(penalty)
        information = self._derivatives(self._objective(beta, prior)[1])[1]
        return float(np.trace(cho_solve(cho_factor(information + prior), information)))

    def _prior(self, penalty: float) -> Floats:
        by_term = np.diag(np.append(_ON_INTERCEPT, np.full(len(self.x) - 1, penalty)))
        by_class = np.eye(self._outputs) - 1 / (self._outputs + 1)
        size = self._outputs * len(by_term)
        return (by_class[:, None, :, None] * by_term[:, None, :]).reshape(size, size)

    def _objective(self, beta: Floats, prior: Floats) -> tuple[float, Floats]:
        """Its value, and the probabilities: the event's, or a row for each class but the first."""
        family, y, flat = self.response.family, self.response.y, beta.T.ravel()
        roughness, links = float(flat @ prior @ flat), beta.T @ self.x
        if family.is_multivariate:
            # With a row for each class, this is several times as fast as the family's own.
            top = np.maximum(links.max(axis=0), 0)
            odds = np.exp(links - top)
            totals = odds.sum(axis=0) + np.exp(-top)
            fit = self.weights @ (np.log(totals) + top) - np.vdot(self._observed, links)
            return 2 * float(fit) + roughness, odds / totals
        link = links[0] if self.offset is None else links[0] + self.offset
        mean = family.mean(link)
        deviance = family.deviance(y, mean, self.weights)
        return deviance + family.clipped_deviance(y, link, self.weights) + roughness, mean

    @cached_property
    def _observed(self) -> Floats:
        """For each class but the first, the weights of its rows."""
        return (self.response.y == np.arange(1, self._outputs + 1)[:, None]) * self.weights

    def _derivatives(self, mean: Floats) -> tuple[Floats, Floats]:
        """The score and the information, with the coefficients of each predictor together."""
        family, x, weights = self.response.family, self.x, self.weights
        if not family.is_multivariate:
            score, information = family.derivatives(self.response.y, mean, weights)
            return x @ score, (x * information) @ x.T
        # Σ w·(diag(p) − pp') ⊗ xx', without a matrix for each row.
        size = len(x) * self._outputs
        information, own = np.zeros((size, size)), np.zeros((size, len(x)))
        for rows in blocks(len(weights), max(_BLOCK_CELLS // size, 512)):
            rooted = x[:, rows] * np.sqrt(weights[rows])
            spread = (mean[:, None, rows] * rooted).reshape(size, -1)
            information -= spread @ spread.T
            own += spread @ rooted.T
        for at in blocks(size, len(x)):
            information[at, at] += own[at]
        return ((self._observed - mean * weights) @ x.T).ravel(), information
