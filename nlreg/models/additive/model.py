"""What users can ask of a sum of terms, beside what they can ask of every model."""

from typing import Any

import numpy as np
import pandas as pd

from nlreg.errors import NlregError, check_number
from nlreg.inference import wald
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.base.large import for_each_row
from nlreg.models.base.model import Model
from nlreg.numerics.threads import single_blas

# The covariance of more coefficients than this would take over a gigabyte.
_MOST_IN_VCOV = 12_000


class AdditiveModel(Model):
    """g(mean) = offset + the sum of the terms, with the coefficients' joint covariance.

    >>> fit = nl.lm("mpg ~ weight", nl.datasets.load("auto"))
    >>> fit.family, fit.link, fit.theta, fit.vcov.shape
    ('gaussian', 'identity', None, (2, 2))
    >>> print(f"{fit.sigma:.3f} {fit.dispersion:.2f} {fit.loglik:.0f} {fit.aic:.0f} {fit.bic:.0f}")
    4.333 18.77 -1130 2266 2278
    >>> print(f"{fit.leverage.sum():.1f} {fit.cooks_distance.max():.2f}")
    2.0 0.04
    >>> len(nl.rlm("mpg ~ weight", nl.datasets.load("auto")).robustness_weights)
    392
    """

    fit: FittedAdditive

    @property
    def family(self) -> str:
        """The family's name."""
        return self.fit.family.name

    @property
    def link(self) -> str:
        """The link's name."""
        return self.fit.family.link

    @property
    def theta(self) -> float | None:
        """The negative binomial's shape: the variance is μ + μ²/theta."""
        return self.fit.family.parameters.get("theta")

    @property
    def family_parameters(self) -> dict[str, Any]:
        """The family's own parameters by name, such as theta, a power or cut points.

        >>> fit = nl.glm("cylinders ~ weight", nl.datasets.load("auto"), family="nb(theta=5)")
        >>> fit.family_parameters
        {'theta': 5.0}
        """
        return self.fit.family.parameters

    @property
    def dispersion(self) -> float:
        """1 where the family fixes it; otherwise Pearson's statistic over the residual df."""
        return self.fit.dispersion

    @property
    def sigma(self) -> float:
        """The residual deviation: the square root of the dispersion, or Huber's robust scale."""
        return self.fit.family.sigma(self.fit.dispersion)

    @property
    def loglik(self) -> float:
        """The log-likelihood; NaN for the quasi families and Huber's."""
        return self.fit.loglik

    @property
    def aic(self) -> float:
        """−2 · loglik + 2 · df. The df are `edf`, one for an estimated dispersion or theta, and an
        allowance for chosen smoothness (Wood, Pya and Säfken 2016)."""
        return self.fit.aic

    @property
    def bic(self) -> float:
        """As `aic`, with log(n) in place of 2."""
        return self.fit.bic

    @property
    @single_blas()
    def vcov(self) -> pd.DataFrame:
        """The covariance of `coef`; for penalised terms, the Bayesian one that allows for bias."""
        names, values = self.fit.coefficients
        if (count := len(names)) > _MOST_IN_VCOV:
            raise NlregError(
                f"The covariance of {count:,} coefficients would take {8e-9 * count**2:,.1f} GB, "
                f"and the limit is {_MOST_IN_VCOV:,} coefficients. tidy(), confint(), effects() "
                "and predict(se=True) give standard errors without it."
            )
        matrix, aliased = self.fit.covariance.matrix(), np.isnan(values)
        matrix[aliased], matrix[:, aliased] = np.nan, np.nan
        return pd.DataFrame(matrix, names, names, copy=False)

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Wald intervals for `coef`: a frame of `lower` and `upper`.

        >>> nl.lm("mpg ~ year", nl.datasets.load("auto")).confint().loc["year"].round(2).tolist()
        [1.06, 1.4]
        """
        fit, level = self.fit, check_number("level", level, above=0, below=1)
        times = wald.multiplier(level, fit.error_df)
        band = wald.band(fit.coefficients.values, fit.standard_errors, times)
        return pd.DataFrame({end: band[end] for end in ("lower", "upper")}, fit.coefficients.names)

    @property
    @for_each_row
    def leverage(self) -> pd.Series:
        """The diagonal of the influence matrix, which sums to `edf`."""
        return self._by_row(self.fit.influence.leverage, "leverage")

    @property
    @for_each_row
    def cooks_distance(self) -> pd.Series:
        """How far leaving out each row would move the fit."""
        return self._by_row(self.fit.influence.cooks_distance(), "cooks_distance")

    @property
    @for_each_row
    def robustness_weights(self) -> pd.Series:
        """Huber's weight for each row; 1 throughout for any other loss."""
        return self._by_row(self.fit.robustness_weights(), "weight")

    @for_each_row
    def resid(self, type: str = "deviance") -> pd.Series:
        """Residuals: "deviance", "pearson", "working", "response", "standardized" or "studentized".

        The last two are R's `rstandard` and `rstudent`. "normalized" is nlme's: Pearson's over
        their standard deviation. With `rho`, these three are decorrelated.

        >>> fit = nl.glm("cylinders ~ weight", nl.datasets.load("auto"), family="poisson")
        >>> bool(np.isclose((fit.resid("deviance") ** 2).sum(), fit.deviance))
        True
        """
        scale = "link" if type == "working" else "response"
        return self._by_row(self.fit.influence.residuals(type), type, scale)
