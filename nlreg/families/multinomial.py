"""The multinomial logit: a linear predictor for each class but the first."""

from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from nlreg.data.columns import Column, Factor
from nlreg.errors import DataError, check_count, first_few
from nlreg.families.base import CLIPPED, EDGE, EPSILON, Family, Response, Totals, family
from nlreg.families.binomial import read_classes
from nlreg.records import Bools, Floats

# Under separation, smaller chances would leave the information singular to rounding error.
_LEAST_CHANCE = 1e-13


@family("multinomial", "multinom")
class Multinomial(Family):
    """`y` holds class numbers, `mean` a column for each class, and `eta` one column fewer.

    `last` is mgcv's K, if the call gave it: the classes are then 0 to K.
    """

    last: int | None = None

    name = "multinomial"
    arguments = ("K", "link")
    links = ("logit",)
    canonical_link = "logit"
    mean_range = (0, 1)
    is_discrete = True
    is_categorical = True
    is_multivariate = True
    shares_formula = True

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        last = arguments.pop("K", None)
        return cls(**arguments, last=None if last is None else check_count("K", last))

    def read(self, y: Column, weights: Floats, label: str) -> Response:
        if not isinstance(y, Factor):
            values, codes = np.unique(y, return_inverse=True)
            if y.ndim > 1 or (values % 1).any():
                raise DataError(
                    f"The multinomial family needs classes, but {label} holds measurements. Group "
                    f"them with cut({label}, 3), or use another family."
                )
            y = Factor(codes, tuple(f"{value:.0f}" for value in values))
            if self.last is not None and (values[0] < 0 or values[-1] > self.last):
                raise self._other_classes(y, label, f"the classes 0 to {self.last}")
        if self.last is not None and len(y.levels) != self.last + 1:
            raise self._other_classes(y, label, f"{self.last + 1} classes")
        return read_classes(self, y, weights, label)

    def _other_classes(self, y: Factor, label: str, wanted: str) -> DataError:
        return DataError(
            f"multinom(K={self.last}) needs {wanted}, but the response {label} has "
            f"{first_few(y.levels, 6)}. Write just family='multinom', which takes any classes."
        )

    def observed(self, y: Floats) -> Floats:
        """An indicator of each class."""
        return np.eye(len(self.classes))[y.astype(int)]

    @property
    def predictor_names(self) -> tuple[str | None, ...]:
        return self.classes[1:]

    @property
    def has_class_columns(self) -> bool:
        return True

    def predictor_label(self, position: int, response: str) -> str:
        return f"log odds against {self.classes[0]}"

    def parameter_values(self, mean: Floats, dispersion: float) -> dict[str, Floats | float]:
        return dict(zip(self.classes, mean.T, strict=True))

    def linear_predictor(self, mean: Floats) -> Floats:
        return np.log(mean[:, 1:] / mean[:, :1])

    def mean(self, eta: Floats) -> Floats:
        return np.maximum(softmax(_with_baseline(eta), axis=1), EPSILON)

    def expected_jacobian(self, eta: Floats) -> Floats:
        mean = self.mean(eta)
        return mean[:, :, None] * (np.eye(mean.shape[1])[:, 1:] - mean[:, None, 1:])

    def allows(self, eta: Floats, mean: Floats) -> bool:
        return bool(np.isfinite(eta).all())

    def variance(self, mean: Floats) -> Floats:
        """That of a Poisson count for each class, so that Pearson's statistic is their sum."""
        return mean

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        """That of each class's indicator alone."""
        from scipy.stats import bernoulli

        return bernoulli(mean)

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        return np.log(mean[np.arange(len(y)), y.astype(int)])

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """y − p, and diag(p) − pp'."""
        chances = _floored(mean)[:, 1:]
        others = np.eye(self.predictors) - chances[:, None, :]
        information = (chances * weights[:, None])[:, :, None] * others
        return weights[:, None] * (self.observed(y) - mean)[:, 1:], information

    def working(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        ratios = (self.observed(y) - mean) / _floored(mean)
        return self.derivatives(y, mean, weights)[1], ratios[:, 1:] - ratios[:, :1]

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return -2 * weights * self.log_density(y, mean)

    def clipped_deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        if np.abs(eta).max() < CLIPPED / 2:
            return 0.0
        logs = log_softmax(_with_baseline(eta), axis=1)[np.arange(len(y)), y.astype(int)]
        return 2 * float(weights @ np.maximum(-logs - CLIPPED, 0))

    def pearson(self, y: Floats, mean: Floats, weights: Floats, edf: float) -> float:
        return self.deviance(y, mean, weights)

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        # From the classes' shares, the first step would throw a rare class far past its fit.
        return (self.observed(y) + 1 / len(self.classes)) / 2

    def at_edge(self, mean: Floats) -> Bools:
        return mean.min(axis=1) < EDGE


def _with_baseline(eta: Floats) -> Floats:
    return np.pad(eta, ((0, 0), (1, 0)))


def _floored(chances: Floats) -> Floats:
    floored = np.maximum(chances, _LEAST_CHANCE)
    return floored / floored.sum(axis=1, keepdims=True)
