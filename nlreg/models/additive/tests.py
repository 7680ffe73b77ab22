"""Tests that some coefficients of a GAM are zero, given all the others."""

import math
from typing import NamedTuple

import numpy as np

from nlreg.inference.smooth_tests import after_choice, explained
from nlreg.inference.smoothness_df import choice_df
from nlreg.models.additive.linear_predictor import Sum
from nlreg.numerics.penalised import Factorisation
from nlreg.records import Bools, Floats


class Test(NamedTuple):
    """`statistic` is the deviance explained; as an F ratio where the dispersion is estimated."""

    statistic: float = math.nan
    p_value: float = math.nan


class PenalisedFit:
    """A GAM's penalised least-squares problem. Masks and arguments cover all the coefficients."""

    def __init__(self, total: Sum) -> None:
        fit, size = total.fit, len(total.fit.estimate.coefficients)
        assert fit.smoothness is not None
        self._smoothness, self._kept = fit.smoothness, fit.estimate.kept
        self._penalty = fit.smoothness.penalty[self._kept]
        self._solution = Factorisation(fit.smoothness.products, self._penalty)
        smooths = [smooth for smooth in fit.smooths for _ in smooth.labels] * total.outputs
        self.spans = [
            slice(span.start + shift, span.stop + shift)
            for shift in range(0, size, total.layout.size)
            for span in total.layout.spans
        ]
        self.nonlinear, random, rows = np.zeros(size, bool), np.zeros(size, bool), []
        for smooth, span in zip(smooths, self.spans, strict=True):
            self.nonlinear[span], random[span] = smooth.nonlinear, smooth.transform is None
            for penalty in () if smooth.fixed else smooth.penalties:
                rows.append(np.zeros(size))
                rows[-1][span] = penalty
        self._random = random[self._kept]
        self._chosen: Floats = np.reshape(rows, (len(rows), size))[:, self._kept]

    def test(self, tested: Bools, dispersion: float, error_df: float) -> Test:
        """`error_df` is infinite if the dispersion is known."""
        if not len(at := np.flatnonzero(tested[self._kept])):
            return Test()
        drop, information = explained(self._smoothness.products, self._solution, self._penalty, at)
        p_value, chosen = drop.p_value(dispersion, error_df), self._chosen[:, at]
        # One random effect has like weights on all its levels, so their choice changes nothing.
        if not self._random[at].all() or np.count_nonzero(chosen.any(axis=1)) > 1:
            nonlinear = self.nonlinear[self._kept][at]
            bend = max(self._solution.edf(self._penalty)[at][nonlinear].sum(), 0)
            p_value = after_choice(p_value, information, chosen, nonlinear, bend)
        if not (dispersion > 0 and drop.total > 0):
            return Test(p_value=p_value)
        return Test(
            drop.deviance / dispersion / (1 if math.isinf(error_df) else drop.total), p_value
        )

    def choice_df(self, dispersion: float) -> float:
        """The df that choosing the smoothness cost."""
        rho, hessian = self._smoothness.rho, self._smoothness.hessian
        if rho is None or hessian is None or not dispersion > 0:
            return 0.0
        chosen = self._chosen * np.exp(rho)[:, None]
        return choice_df(self._smoothness.products, self._penalty, chosen, hessian, dispersion)
