"""What a quantile model says of its response: some of its quantiles, and nothing more."""

import math
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from nlreg.errors import NlregError
from nlreg.families.base import Family, Response
from nlreg.records import Bools, Floats, record, require


@record("quantile_family")
class Quantile(Family):
    """The `mean` is the quantile `qu[0]` of the response, and the deviance is the pinball loss."""

    qu: tuple[float, ...] = (0.5,)

    name = "quantile"
    links = ("identity",)
    has_likelihood = False
    mean_is_expected = False

    def validate(self) -> None:
        require(self.qu and (len(self.qu) > 1) == self.is_multivariate, "it has too few quantiles")
        require((np.diff([0, *self.qu, 1]) > 0).all(), "its quantiles are out of order")
        require(not self.classes, "a quantile has no classes")

    @property
    def target(self) -> str:
        levels = ", ".join(f"{each:.10g}" for each in self.qu)
        return f"the {levels} quantiles" if self.is_multivariate else f"the {levels} quantile"

    @property
    def title(self) -> str:
        return "a quantile model"

    @property
    def is_identity(self) -> bool:
        return not self.is_multivariate

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(f"q{each:.10g}" for each in self.qu)

    @property
    def centiles(self) -> tuple[float, ...]:
        return self.qu

    @property
    def column_kind(self) -> str:
        return "quantile"

    def predictor_label(self, position: int, response: str) -> str:
        return (
            f"quantiles of {response}" if self.is_multivariate else f"{self.labels[0]}({response})"
        )

    def ordered(self, mean: Floats) -> Floats:
        """A column for each quantile, sorted within each row (Chernozhukov et al. 2010)."""
        return np.sort(mean.reshape(len(mean), len(self.qu)), axis=1)

    def expected_jacobian(self, eta: Floats) -> Floats:
        return np.eye(len(self.qu))[np.argsort(eta, axis=1, kind="stable")]

    def parameter_values(self, mean: Floats, dispersion: float) -> dict[str, Floats | float]:
        return dict(zip(self.labels, self.ordered(mean).T, strict=True))

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        return KnownQuantiles(self, self.ordered(mean))

    def tails(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The chances of lying below, within and above the response's gap between quantiles."""
        edges, gap = np.array([0, *self.qu, 1]), np.sum(y[:, None] > self.ordered(mean), axis=1)
        return edges[gap], np.diff(edges)[gap], 1 - edges[gap + 1]

    def losses(self, y: Floats, mean: Floats) -> Floats:
        """Each row's pinball loss at each quantile."""
        residuals, qu = y[:, None] - self.ordered(mean), np.array(self.qu)
        return np.maximum(qu * residuals, (qu - 1) * residuals)

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return weights * self.losses(y, mean).mean(axis=1)

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Minus the slope of the pinball loss, and its variance."""
        qu = self.qu[0]
        return weights * (qu - (y < mean)), weights**2 * qu * (1 - qu)

    def working(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """A share `qu` of these residuals is negative, so they are plotted about a fitted term."""
        return weights, self.observed(y) - mean

    def response_variance(self, mean: Floats) -> Floats:
        raise NlregError(
            "A quantile model has no variance, and so no Pearson residuals. Use resid('response')."
        )

    def sigma(self, dispersion: float) -> float:
        return math.nan

    @property
    def own_metrics(self) -> tuple[str, ...]:
        return ("pinball",)

    def held_out_losses(
        self, response: Response, mean: Floats, dispersion: float
    ) -> dict[str, Floats]:
        return {"pinball": self.unit_deviance(response.y, mean)}


@record("quantiles_family")
class Quantiles(Quantile):
    """Several quantiles, each with a linear predictor. `expected` puts them in order."""

    is_multivariate = True
    shares_formula = True

    @property
    def predictor_names(self) -> tuple[str | None, ...]:
        return self.labels

    @property
    def link_names(self) -> tuple[str, ...]:
        return (self.link,) * len(self.qu)

    def columns(self, scale: str) -> tuple[Any, ...]:
        return self.qu if scale == "response" else self.predictor_names

    def observed(self, y: Floats) -> Floats:
        return y[:, None]

    def expected(self, mean: Floats) -> Floats:
        return self.ordered(mean)

    def possible(self, mean: Floats) -> Bools:
        return np.isfinite(mean.sum(axis=1))


def quantile_family(qu: tuple[float, ...]) -> Quantile:
    return Quantiles(qu=qu) if len(qu) > 1 else Quantile(qu=qu)


@dataclass(frozen=True)
class KnownQuantiles:
    """Stands for a frozen distribution of scipy.stats, of which only these `values` are known."""

    family: Quantile
    values: Floats

    def ppf(self, q: float) -> Floats:
        gaps = np.abs(np.array(self.family.qu) - q)
        if gaps.min() > 1e-9:
            self._refuse()
        return self.values[:, gaps.argmin()]

    def cdf(self, y: Floats) -> NoReturn:
        self._refuse()

    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> NoReturn:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise NlregError(
            f"This model fits {self.family.target} and no distribution, so it has no other "
            "quantiles, probabilities, prediction intervals or draws of the response. Fit the "
            "quantiles that you need, as with update(qu=[0.025, 0.975]), or use gam() with a "
            "family such as 'shash'."
        )
