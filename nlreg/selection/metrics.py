"""Measures of predictive error, weighted by the rows' weights."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.errors import DataError, NlregError, check_choice
from nlreg.families import Family
from nlreg.formula.sample import Sample
from nlreg.models.base.response import read_response
from nlreg.records import Bools, Floats, Ints

LABELS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r_squared": "R²",
    "deviance": "Deviance",
    "accuracy": "Accuracy",
    "auc": "AUC",
}
_FOR_NUMBERS = ("rmse", "mae", "r_squared")
_FOR_MEANS: tuple[str, ...] = ("deviance", *_FOR_NUMBERS)
_FOR_CLASSES = ("deviance", "accuracy", "auc")


def sign(metric: str) -> int:
    """1 if less is better, and -1 if more is."""
    return -1 if metric in ("r_squared", "accuracy", "auc") else 1


def in_prose(metric: str) -> str:
    """The metric's name inside a sentence."""
    return metric if metric in ("deviance", "accuracy") else LABELS[metric]


@dataclass(frozen=True)
class Scorer:
    """Observed values, and the `metrics` by which to judge predictions of them, the default first.

    R² divides by `variance`, which is that of all the held-out rows: a small fold's own variance
    is too noisy to divide by.
    """

    metrics: tuple[str, ...]
    family: Family
    y: Floats
    weights: Floats
    variance: float = math.nan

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
        y, weights = self.y[rows], self.weights[rows]
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        return replace(self, variance=float(variance) if np.ptp(y) else math.nan)

    def undefined(self, mean: Floats) -> Bools:
        """The predictions that are NaN or, as some links allow, beyond the family's range."""
        if "deviance" not in self.metrics:
            return np.isnan(mean)
        return ~((mean > 0) & (mean <= (1 if "auc" in self.metrics else math.inf)))

    def __call__(self, mean: Floats) -> list[float]:
        """Each of `metrics`, for these predicted means."""
        y, shares, found = self.y, self.weights / self.weights.sum(), {}
        with np.errstate(all="ignore"):
            if "deviance" in self.metrics:
                deviance = shares @ self.family.unit_deviance(y, mean)
                impossible = np.isnan(deviance) or self.undefined(mean).any()
                found["deviance"] = math.inf if impossible else deviance
            if "rmse" in self.metrics:
                mse = shares @ (y - mean) ** 2
                found["rmse"], found["mae"] = np.sqrt(mse), shares @ np.abs(y - mean)
                found["r_squared"] = 1 - mse / self.variance
            elif mean.ndim == 1:
                found["accuracy"] = shares @ np.where(mean > 0.5, y, 1 - y)
                found["auc"] = auc(mean, shares * y, shares * (1 - y))
            else:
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


def scorer_for(sample: Sample, families: Iterable[Family]) -> Scorer:
    """What judges models of these families. Deviance serves only if they share a distribution."""
    if sample.y is None:
        raise NlregError(
            f"Resampling judges predictions of a response, and {sample.design.formula} has none."
        )
    families = list(families)
    kinds = {type(family.scoring_family) for family in families}
    if len(kinds) > 1 and any(family.is_multivariate for family in families):
        raise NlregError("A multinomial model can be compared only with other multinomial models.")
    response = read_response(sample, families[0].scoring_family)
    family, metrics = response.family, _FOR_MEANS
    if len(kinds) > 1 or family.has_additive_error:
        metrics = _FOR_NUMBERS
    elif family.is_categorical:
        metrics = _FOR_CLASSES
    return Scorer(metrics, family, response.y, response.weights)


def in_classes(y: Column, family: Family) -> Column:
    """Numbered classes as a factor, which keeps its levels in rows that lack some of them."""
    if isinstance(y, Factor) or not family.classes:
        return y
    known = np.array(family.classes, float)
    if len(new := np.setdiff1d(y, known)):
        raise DataError(f"The response has the class {new[0]:g}, which was not seen in training.")
    return Factor(np.searchsorted(known, y).astype(np.int32), family.classes)


def check_comparable(samples: dict[str, Sample]) -> None:
    """Refuse models whose errors would not be measured on the same values."""
    (name, first), *others = samples.items()
    for other, sample in others:
        both, labels = f"{name} and {other}", [s.design.response_label for s in (first, sample)]
        same_rows = first.n == sample.n and (
            np.array_equal(first.rows, sample.rows) or first.index.equals(sample.index)
        )
        same_y = np.array_equal(_values(first.y), _values(sample.y))
        if not same_y and (same_rows or labels[0] != labels[1]):
            shown = " and ".join(map(str, dict.fromkeys(labels)))
            if labels[0] == labels[1]:
                shown = f"other values of {shown}, or its rows in another order"
            raise DataError(
                f"{both} model different responses ({shown}), so their errors cannot be compared."
            )
        if not same_rows:
            raise DataError(
                f"{both} use different rows ({first.n:,} and {sample.n:,}), so their errors cannot "
                "be compared. Use the same data and subset, and first drop the rows that are "
                "incomplete for either."
            )
        if not np.array_equal(first.weights, sample.weights):
            raise DataError(f"{both} weight the rows differently. Give both the same weights.")


def _values(y: Column | None) -> Any:
    return y.codes if isinstance(y, Factor) else y
