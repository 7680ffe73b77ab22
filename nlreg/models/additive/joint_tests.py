"""One test for all the coefficients of some terms, given all the others."""

import math
from collections.abc import Sequence

import numpy as np

from nlreg.formula.design.design import Term
from nlreg.inference.anova import test_columns
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.linear_predictor import LinearPredictor
from nlreg.models.additive.term_tests import deviance_without, is_tested_by_refits, wald_drop
from nlreg.report import document as doc


class JointTests:
    """Likelihood-ratio tests where `anova` has them, and else Wald's, as R's drop1 makes them.

    `refitted` is the fit from which to drop terms, or None for Wald's tests alone.
    """

    def __init__(self, fit: FittedAdditive, refitted: FittedAdditive | None) -> None:
        self.fit = fit
        self.refitted = refitted if refitted and is_tested_by_refits(refitted) else None

    @property
    def name(self) -> str:
        if self.refitted:
            return "likelihood-ratio"
        return "F" if self.fit.family.is_linear and not self.fit.has_sandwich else "Wald"

    def columns(
        self, tested: Sequence[tuple[Sequence[LinearPredictor], Sequence[Term]]]
    ) -> list[doc.Column]:
        """`df`, `statistic` and `p_value`, for each set of terms in its predictors."""
        fit, refitted = self.fit, self.refitted
        if refitted:
            own = {term.label: term for term in refitted.design.terms}
            dropped = [[own[term.label] for term in terms] for _, terms in tested]
            results = [deviance_without(refitted, terms) for terms in dropped]
        else:
            results = [wald_drop(fit, predictors, terms) for predictors, terms in tested]
        drop, df = np.reshape(results, (-1, 2)).T
        dispersion = math.nan if fit.is_exact else fit.dispersion if refitted else 1.0
        tests = test_columns(drop.clip(0), df, dispersion, fit.error_df)
        return [doc.Column("df", "df", df, "df"), *tests]

    def p_value(self, predictors: Sequence[LinearPredictor], terms: Sequence[Term]) -> float:
        return float(np.asarray(self.columns([(predictors, terms)])[-1].values)[0])
