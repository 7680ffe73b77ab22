"""Measures of predictive error, weighted by the rows' weights."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.errors import DataError, check_choice
from nlreg.families import Family, Response
from nlreg.formula.language.evaluate import Scope
from nlreg.models.base.fitted import Fitted
from nlreg.records import Bools, Floats, Ints

LABELS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r_squared": "R²",
    "deviance": "Deviance",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "log_score": "Log score",
    "partial_log_score": "Partial log score",
    "concordance": "Concordance",
    "pinball": "Pinball loss",
}
# For the line under a table.
DEFINITIONS = {
    "deviance": "Deviance is per observation.",
    "log_score": "The log score is minus the log-likelihood per observation.",
    "partial_log_score": "The partial log score is minus the log partial likelihood per event.",
    "r_squared": "R² is 1 − MSE over the variance of the response.",
}
# These compare rows with each other, so a fold of one row has none.
AMONG_ROWS = ("auc", "partial_log_score", "concordance")
FOR_NUMBERS = ("rmse", "mae", "r_squared")
FOR_CLASSES = ("accuracy", "auc")


def sign(metric: str) -> int:
    """1 if less is better, and -1 if more is."""
    return -1 if metric in ("r_squared", "accuracy", "auc", "concordance") else 1


def in_prose(metric: str) -> str:
    """The metric's name inside a sentence."""
    return LABELS[metric] if LABELS[metric].isupper() else LABELS[metric].lower()


@dataclass(frozen=True)
class Scorer:
    """Observed values, and the `metrics` by which to judge predictions of them, the default first.

    R² divides by `variance`, which is that of all the held-out rows: a small fold's own variance
    is too noisy to divide by. With `by_fit`, the means of a fit are not enough to judge it by:
    it gives its own scores, and the means are its family's `expected`.
    """

    metrics: tuple[str, ...]
    family: Family
    y: Floats
    weights: Floats
    variance: float = math.nan
    by_fit: bool = False

    @property
    def classes(self) -> Floats | None:
        """Each row's class, where the response is one."""
        return self.y if "auc" in self.metrics and not (self.y % 1).any() else None

    def metric(self, given: str | None) -> str:
        """The argument `metric`."""
        return self.metrics[0] if given is None else check_choice("metric", given, self.metrics)

    def take(self, rows: Ints) -> "Scorer":
        return replace(self, y=self.y[rows], weights=self.weights[rows])

    def with_variance_of(self, rows: Ints | slice) -> "Scorer":
        """The same, with R² relative to the variance of these rows."""
        if "r_squared" not in self.metrics:
            return self
        y, weights = self.y[rows], self.weights[rows]
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        return replace(self, variance=float(variance) if np.ptp(y) else math.nan)

    def undefined(self, mean: Floats) -> Bools:
        """The predictions that are NaN or, as some links allow, beyond the family's range."""
        if "deviance" not in self.metrics:
            return np.isnan(mean)
        return ~((mean > 0) & (mean <= (1 if "auc" in self.metrics else math.inf)))

    def of_fit(
        self, fit: Fitted, response: Response, mean: Floats, scope: Scope
    ) -> tuple[list[float], Floats]:
        """Each of `metrics` for a fit whose means in `scope` are these; and its predictions.

        `response` is that of the same rows, as the fit's family reads it.
        """
        is_own = not {*self.metrics} <= {"deviance", *FOR_NUMBERS, *FOR_CLASSES}
        with np.errstate(all="ignore"):
            own = fit.held_out_scores(response, mean, scope) if is_own else {}
            expected = fit.family.expected(mean)
        return self(expected, **own), expected

    def __call__(self, mean: Floats, **own: float) -> list[float]:
        """Each of `metrics`, for these predicted means and any scores that the fit gave."""
        y, shares, found = self.y, self.weights / self.weights.sum(), dict[str, Any](own)
        with np.errstate(all="ignore"):
            if "deviance" in self.metrics:
                deviance = shares @ self.family.unit_deviance(y, mean)
                impossible = np.isnan(deviance) or self.undefined(mean).any()
                found["deviance"] = math.inf if impossible else deviance
            if "rmse" in self.metrics:
                mse = shares @ (y - mean) ** 2
                found["rmse"], found["mae"] = np.sqrt(mse), shares @ np.abs(y - mean)
                found["r_squared"] = 1 - mse / self.variance
            elif "auc" in self.metrics and mean.ndim == 1:
                found["accuracy"] = shares @ np.where(mean > 0.5, y, 1 - y)
                found["auc"] = auc(mean, shares * y, shares * (1 - y))
            elif "auc" in self.metrics:
                found["accuracy"] = shares @ (mean.argmax(axis=1) == y)
                areas = [auc(mean[:, int(c)], shares * (y == c), shares * (y != c)) for c in set(y)]
                found["auc"] = np.mean(areas)
        return [float(found[name]) for name in self.metrics]


def auc(scores: Floats, cases: Floats, controls: Floats) -> float:
    """The chance that a case outscores a control, a tie counting half; NaN without one of each."""
    ranks = np.unique_inverse(scores).inverse_indices
    cases_at, controls_at = np.bincount(ranks, cases), np.bincount(ranks, controls)
    pairs = cases.sum() * controls.sum()
    return (
        float(cases_at @ (np.cumsum(controls_at) - controls_at / 2) / pairs) if pairs else math.nan
    )


def in_classes(y: Column, family: Family) -> Column:
    """Numbered classes as a factor, which keeps its levels in rows that lack some of them."""
    if isinstance(y, Factor) or not family.classes:
        return y
    known = np.array(family.classes, float)
    if len(new := np.setdiff1d(y, known)):
        raise DataError(f"The response has the class {new[0]:g}, which was not seen in training.")
    return Factor(np.searchsorted(known, y).astype(np.int32), family.classes, ordered=True)
