"""Measures of predictive error, weighted by the rows' weights."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import xlogy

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
    "log_loss": "Log loss",
    "brier": "Brier score",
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
FOR_CLASSES = ("accuracy", "auc", "log_loss", "brier")


def sign(metric: str) -> int:
    """1 if less is better, and -1 if more is."""
    return -1 if metric in ("r_squared", "accuracy", "auc", "concordance") else 1


def in_prose(metric: str) -> str:
    """The metric's name inside a sentence."""
    label = LABELS[metric]
    return label if label.isupper() or metric == "brier" else label.lower()


@dataclass(frozen=True)
class Scorer:
    """Observed values, and the `metrics` by which to judge predictions of them, the default first.

    R² divides by `variance`, which is that of all the held-out rows: a small fold's own variance
    is too noisy to divide by. With `by_fit`, the means of a fit are not enough to judge it by:
    it gives its own scores, and the means are its family's `expected`. Of two classes, the second
    is predicted where its probability is above `threshold`.
    """

    metrics: tuple[str, ...]
    family: Family
    y: Floats
    weights: Floats
    variance: float = math.nan
    by_fit: bool = False
    threshold: float = 0.5

    @property
    def classes(self) -> Floats | None:
        """Each row's class, where the response is one."""
        return self.y if self.is_for_classes and not (self.y % 1).any() else None

    @property
    def is_for_classes(self) -> bool:
        return "auc" in self.metrics

    @property
    def own_metrics(self) -> list[str]:
        """The `metrics` that only a fit can give, as its means are not enough."""
        shared = ("deviance", *FOR_NUMBERS, *FOR_CLASSES)
        return [name for name in self.metrics if name not in shared]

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
        return ~((mean > 0) & (mean <= (1 if self.is_for_classes else math.inf)))

    def of_fit(
        self, fit: Fitted, response: Response, mean: Floats, scope: Scope
    ) -> tuple[list[float], Floats]:
        """Each of `metrics` for a fit whose means in `scope` are these; and its predictions.

        `response` is that of the same rows, as the fit's family reads it.
        """
        with np.errstate(all="ignore"):
            own = fit.held_out_scores(response, mean, scope) if self.own_metrics else {}
            expected = fit.family.expected(mean)
        return self(expected, **own), expected

    def predicted_classes(self, mean: Floats) -> Ints:
        """The number of the class that each row is assigned to."""
        return mean.argmax(axis=1) if mean.ndim > 1 else (mean > self.threshold).astype(np.intp)

    def outcomes(self, mean: Floats) -> list[tuple[Floats, Floats]]:
        """For the event, or else for each class: its probability and its share in each row."""
        if mean.ndim == 1:
            return [(mean, self.y)]
        return [(chance, (self.y == at).astype(float)) for at, chance in enumerate(mean.T)]

    @np.errstate(all="ignore")
    def row_values(self, mean: Floats) -> dict[str, Floats]:
        """Each row's value of the metrics that are means over the rows, and of "mse"."""
        y, found = self.y, {}
        if "deviance" in self.metrics:
            deviances = self.family.unit_deviance(y, mean)
            impossible = np.isnan(deviances) | self.undefined(mean).reshape(len(y), -1).any(axis=1)
            found["deviance"] = np.where(impossible, math.inf, deviances)
        if "rmse" in self.metrics:
            found["mse"], found["mae"] = (y - mean) ** 2, np.abs(y - mean)
        elif self.is_for_classes and mean.ndim == 1:
            found["accuracy"] = np.where(self.predicted_classes(mean), y, 1 - y)
            chance = np.clip(mean, 0, 1)
            found["log_loss"] = -xlogy(y, chance) - xlogy(1 - y, 1 - chance)
            found["brier"] = y * (1 - mean) ** 2 + (1 - y) * mean**2
        elif self.is_for_classes:
            own = mean[np.arange(len(y)), y.astype(np.intp)]
            found["accuracy"] = (self.predicted_classes(mean) == y).astype(float)
            found["log_loss"] = -np.log(own)
            found["brier"] = np.vecdot(mean, mean) - 2 * own + 1
        return found

    @np.errstate(all="ignore")
    def __call__(self, mean: Floats, **own: float) -> list[float]:
        """Each of `metrics`, for these predicted means and any scores that the fit gave."""
        shares, found = self.weights / self.weights.sum(), dict[str, Any](own)
        found |= {name: shares @ values for name, values in self.row_values(mean).items()}
        if "mse" in found:
            found["rmse"] = np.sqrt(found["mse"])
            found["r_squared"] = 1 - found["mse"] / self.variance
        elif self.is_for_classes:
            present = [(chance, y) for chance, y in self.outcomes(mean) if shares @ y]
            areas = [auc(chance, shares * y, shares * (1 - y)) for chance, y in present]
            found["auc"] = np.mean(areas) if areas else math.nan
        return [float(found[name]) for name in self.metrics]


def weight_below(scores: Floats, weights: Floats) -> Floats:
    """For each row, the weight of the rows with lower scores, and half that of those tied."""
    ranks = np.unique_inverse(scores).inverse_indices
    tied = np.bincount(ranks, weights)
    return (np.cumsum(tied) - tied / 2)[ranks]


def auc(scores: Floats, cases: Floats, controls: Floats) -> float:
    """The chance that a case outscores a control, a tie counting half; NaN without one of each."""
    pairs = cases.sum() * controls.sum()
    return float(cases @ weight_below(scores, controls) / pairs) if pairs else math.nan


def in_classes(y: Column, family: Family) -> Column:
    """Numbered classes as a factor, which keeps its levels in rows that lack some of them."""
    if isinstance(y, Factor) or not family.classes:
        return y
    known = np.array(family.classes, float)
    if len(new := np.setdiff1d(y, known)):
        raise DataError(f"The response has the class {new[0]:g}, which was not seen in training.")
    return Factor(np.searchsorted(known, y).astype(np.int32), family.classes, ordered=True)
