"""Leverage, Cook's distance and the kinds of residual of a sum of terms."""

from functools import cached_property

import numpy as np

from nlreg.errors import NlregError, check_choice
from nlreg.models.additive.engine.estimate import Estimate
from nlreg.models.additive.linear_predictor import LinearPredictor
from nlreg.models.base.diagnostics import diagnostics
from nlreg.models.base.fitted import Fitted
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats

_RESIDUALS = (
    "deviance",
    "pearson",
    "working",
    "response",
    "standardized",
    "studentized",
    "normalized",
)


class Influence:
    """All are at the fit's own weights, whatever covariance its tests use."""

    def __init__(self, fit: Fitted, predictor: LinearPredictor, estimate: Estimate) -> None:
        self._fit, self._predictor, self._estimate = fit, predictor, estimate

    @cached_property
    @single_blas()
    def leverage(self) -> Floats:
        fit, estimate = self._fit, self._estimate
        if fit.family.is_multivariate or not fit.family.mean_is_expected:
            raise NlregError(
                f"The {fit.family.name} family has no leverage, Cook's distance or standardised "
                "residuals. Use resid('deviance') or diagnostics()."
            )
        family, response = fit.family.covariance_family, fit.response
        weights = family.derivatives(response.y, fit.means, response.weights)[1]
        # How much each row's working response moves its own fit, for a unit of weight.
        if estimate.response is None:
            own = self._predictor.variance(fit.sample.scope, estimate.covariance)
        else:
            own = self._predictor.quadratic_form(fit.sample.scope, estimate.response)
        return np.minimum(weights * own, 1)

    @np.errstate(divide="ignore", invalid="ignore")
    def cooks_distance(self) -> Floats:
        scores = self._standardised(self._independent("pearson"))
        return scores**2 * self.leverage / (1 - self.leverage) / self._fit.edf

    def residuals(self, type: str) -> Floats:
        check_choice("type", type, _RESIDUALS)
        fit = self._fit
        family, y, weights, mean = fit.family, fit.response.y, fit.response.weights, fit.means
        if type == "response":
            return fit.residuals
        if type == "working":
            return family.working(y, mean, weights)[1]
        if type == "pearson" or (type == "deviance" and family.is_robust):
            return fit.residuals * np.sqrt(weights / family.response_variance(mean).T).T
        if type == "deviance" and not family.has_saturated_fit:
            return diagnostics(fit)[0]["standardized"].to_numpy()
        if type == "deviance":
            return family.deviance_residuals(y, mean, weights)
        if type == "normalized":
            return self._independent("pearson") / np.sqrt(fit.dispersion)
        scores = self._standardised(self._independent("deviance"))
        return scores if type == "standardized" else self._studentised(scores)

    def _independent(self, type: str) -> Floats:
        return self._fit.decorrelated(self.residuals(type))

    def _standardised(self, residuals: Floats) -> Floats:
        left = 1 - self.leverage
        return residuals / np.sqrt(self._fit.dispersion * np.where(left > 1e-10, left, np.nan))

    @np.errstate(divide="ignore", invalid="ignore")
    def _studentised(self, standardised: Floats) -> Floats:
        """Williams's (1987) approximation to the deletion residual, as R's rstudent."""
        fit, leverage = self._fit, self.leverage
        deviances, pearson = self._independent("deviance"), self._independent("pearson")
        drop = deviances**2 + leverage * pearson**2 / (1 - leverage)
        if not fit.family.known_dispersion:
            whole = fit.deviance if fit.has_independent_rows else deviances @ deviances
            drop /= (whole - deviances**2 / (1 - leverage)) / (fit.df_residual - 1)
        return np.sign(standardised) * np.sqrt(drop)
