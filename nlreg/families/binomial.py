"""The binomial family: two classes, or the share of successes in some trials."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from nlreg.data.columns import Column, Factor
from nlreg.errors import DataError
from nlreg.families.base import CLIPPED, EDGE, EPSILON, Family, Response, Totals, family
from nlreg.families.classic import Classic, log_ratio
from nlreg.families.links import inside, inverse
from nlreg.records import Bools, Floats


@family("binomial")
class Binomial(Classic):
    name = "binomial"
    links = ("logit", "probit", "cloglog", "loglog", "cauchit", "log", "identity")
    canonical_link = "logit"
    mean_range = (0, 1)
    is_discrete = True
    is_categorical = True
    overdispersed = "'quasibinomial'"

    def read(self, y: Column, weights: Floats, label: str) -> Response:
        if isinstance(y, Factor):
            if len(y.levels) > 2:
                raise DataError(
                    f"The response {label} has {len(y.levels)} classes, but the binomial family "
                    "takes two. Use family='multinomial', or a response such as "
                    f"I({label} == {y.levels[0]!r})."
                )
            return read_classes(self, y, weights, label)
        if y.ndim > 1 and y.shape[1] == 2:
            self.require(y >= 0, y, label, "counts of 0 or more")
            trials = y.sum(axis=1)
            share = np.divide(y[:, 0], trials, out=np.zeros(len(y)), where=trials > 0)
            return Response(self, share, weights * trials, trials)
        return super().read(y, weights, label)

    def check(self, y: Floats, label: str) -> None:
        wanted = "values from 0 to 1 (or two classes, or cbind(successes, failures))"
        self.require((y >= 0) & (y <= 1), y, label, wanted)

    def mean(self, eta: Floats) -> Floats:
        if self.link in ("identity", "log"):  # which can overstep, and must be seen to
            return super().mean(eta)
        mean = inverse(self.link, eta)
        return np.minimum(np.maximum(mean, EPSILON, out=mean), 1 - EPSILON, out=mean)

    def variance(self, mean: Floats) -> Floats:
        if self.link == "log":
            mean = inside(mean)
        return mean * (1 - mean)

    def kurtosis(self, mean: Floats, weights: Floats) -> Floats:
        return (1 / self.variance(mean) - 6) / np.rint(weights)

    def chance_of_zero(self, mean: Floats, weights: Floats) -> Floats:
        return np.exp(xlog1py(np.rint(weights), -mean))

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import binom

        return binom(np.rint(weights).astype(np.int64), mean)

    def outcome(self, y: Floats, weights: Floats) -> Floats:
        return y * weights

    def from_outcome(self, outcome: Floats, weights: Floats) -> Floats:
        return outcome / weights

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        if self.link == "logit":  # the slope is the variance
            return weights * (y - mean), weights * self.variance(mean)
        return super().derivatives(y, mean, weights)

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        if _is_binary(y):
            return -2 * weights * np.log(np.abs(1 - y - mean))
        mean = inside(mean)
        halves = y * log_ratio(y, mean) + (1 - y) * log_ratio(1 - y, 1 - mean)
        return 2 * weights * np.maximum(halves, 0)

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        return _log_probability(y, 1 - y, inside(mean))

    def clipped_deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        if self.link != "logit" or np.abs(eta).max() <= CLIPPED:
            return 0.0
        below, above = np.maximum(-eta - CLIPPED, 0), np.maximum(eta - CLIPPED, 0)
        return 2 * float(weights @ (y * below + (1 - y) * above))

    def loglik(self, response: Response, mean: Floats, deviance: float) -> float:
        y, weights = response.y, response.weights
        if _is_binary(y):
            return -deviance / 2
        trials = weights if response.trials is None else response.trials
        density = _log_probability(trials * y, trials * (1 - y), mean)
        return float(np.divide(weights, trials, out=np.zeros_like(y), where=trials > 0) @ density)

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        return (weights * y + 0.5) / (weights + 1)

    def at_edge(self, mean: Floats) -> Bools:
        return np.minimum(mean, 1 - mean) < EDGE


def read_classes(family: Family, y: Factor, weights: Floats, label: str) -> Response:
    """A categorical response, as the numbers of its classes."""
    if len(y.levels) < 2:
        raise DataError(
            f"The response {label} has the one class {y.levels[0]!r} in the rows used; "
            "it needs two. Check subset= and missing values."
        )
    return Response(replace(family, classes=y.levels), y.codes.astype(float), weights)


def _log_probability(successes: Floats, failures: Floats, mean: Floats) -> Floats:
    ways = gammaln(successes + failures + 1) - gammaln(successes + 1) - gammaln(failures + 1)
    return ways + xlogy(successes, mean) + xlog1py(failures, -mean)


def _is_binary(y: Floats) -> bool:
    """Whether each row is all successes or all failures, and so needs only one logarithm."""
    return not np.count_nonzero(y != y * y)
