"""The summary of a quantile model, and the table that compares nested ones."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nlreg.errors import NlregError
from nlreg.inference.smooth_tests import Test
from nlreg.models.additive.gam_summary import GamSummary
from nlreg.models.additive.qgam.fitted import FittedQgam
from nlreg.models.base import wording
from nlreg.models.base.fitted import Fitted
from nlreg.records import Bools
from nlreg.report import document as doc
from nlreg.report.prose import sentences


class QgamSummary(GamSummary[FittedQgam]):
    title = "Additive quantile model"

    @property
    def chosen_by(self) -> str:
        return "marginal loss (REML)" if self.fit.chose_smoothness else ""

    @property
    def loss_name(self) -> str:
        return "mean pinball loss"

    @property
    def _learning_rate(self) -> str:
        how = "calibrated" if self.fit.call.options.lsig is None else "given"
        return f"{how}, varying with the spread" if self.fit.design.sides else how

    def settings(self) -> list[doc.Field]:
        fields = [doc.Field("Fits", self.fit.family.target), *super().settings()[1:]]
        return [*fields, doc.Field("Learning rate", self._learning_rate)]

    def tested_coefficients(self, title: str, shown: Bools) -> doc.Table:
        table = super().tested_coefficients(title, shown)
        return replace(table, shown=table.shown and table.shown * len(self.fit.predictors))

    @property
    def scale_in_words(self) -> str:
        return self.outcome_in_words()

    def outcome_in_words(self) -> str:
        return f"{self.fit.family.target} of {wording.response(self.fit)}"

    @property
    def bases(self) -> dict[str, str]:
        """A basis that all the quantiles share is named once."""
        bases, shared = super().bases, {}
        for term in self.fit.predictors[0].terms:
            labels = [each.qualified(term.label) for each in self.fit.predictors]
            if term.smooth is not None and len({bases[label] for label in labels}) == 1:
                shared[term.label] = bases[labels[0]]
                bases = {label: words for label, words in bases.items() if label not in labels}
        return shared | bases

    def calibration(self) -> doc.Table:
        fit = self.fit
        columns = (
            doc.Column("qu", "Quantile", np.array(fit.family.qu)),
            doc.Column("share_below", "Share below", fit.shares_below),
            doc.Column("pinball", "Pinball loss", fit.pinball_losses),
            doc.Column("edf", "edf", fit.quantile_edf, "df"),
            doc.Column("lsig", "lsig", fit.lsig),
            doc.Column("bandwidth", "Bandwidth", fit.bandwidth),
        )
        note = (
            "The share of the training rows below each fitted quantile should be near its level. "
            "The loss has the learning rate exp(−lsig), and is rounded over the bandwidth."
        )
        return doc.Table("calibration", "Calibration", columns, note)

    def details(self) -> list[doc.Part]:
        return [*super().details(), self.calibration()]

    def statistics(self) -> dict[str, doc.Field]:
        fit = self.fit
        return {
            "edf": doc.Field("Effective df", fit.edf, "df"),
            "df_residual": doc.Field("Residual df", fit.df_residual, "df"),
            "pinball": doc.Field("Mean pinball loss", float(fit.pinball_losses.mean()), "number"),
            "r_squared": doc.Field("Loss explained (R¹)", fit.r_squared, "percent"),
        }

    def methods(self) -> str:
        fit = self.fit
        text = (
            f"An additive model of {fit.family.target} was fitted by a smoothed pinball loss "
            f"(Fasiolo et al. 2021), with the learning rate {self._learning_rate}."
        )
        if fit.family.is_multivariate:
            text += " The quantiles were fitted separately, and each row's predictions sorted."
        return text

    def smoothness_in_words(self) -> str:
        return "The smoothing parameters minimised the marginal loss." if self.chosen_by else ""

    def estimation_in_words(self) -> str:
        intervals = "Confidence intervals come from the calibrated covariance of the coefficients."
        return sentences(self.smoothness_in_words(), intervals)

    def findings(self) -> str:
        shares = "@calibration gives the share of the observations below each fitted quantile."
        return sentences(super().findings(), shares)

    def paper_tables(self) -> list[doc.Table]:
        return [*super().paper_tables(), self.calibration()]

    def tests_among(self, fits: Sequence[Fitted]) -> doc.Table:
        """A change in the pinball loss has no known distribution, so the added terms are tested."""
        own = [fit for fit in fits if isinstance(fit, FittedQgam)]
        qu = self.fit.family.qu
        if any(fit.family.qu != qu for fit in own):
            raise NlregError("These models fit different quantiles. Give them the same qu.")
        tests = [Test()] * len(qu)
        for before, after in pairwise(own):
            tests += _tests_between(before, after)
        statistic, p_value = np.array(tests).T
        heading = "Chi-sq" if np.isinf(self.fit.error_df) else "F"
        numbers = [str(number + 1) for number in range(len(own)) for _ in qu]
        columns = (
            doc.Column("model", "", numbers, "text"),
            doc.Column("qu", "Quantile", np.tile(qu, len(own))),
            doc.Column("edf", "edf", np.concatenate([fit.quantile_edf for fit in own]), "df"),
            doc.Column("pinball", "Pinball loss", np.concatenate([f.pinball_losses for f in own])),
            doc.Column("statistic", heading, statistic, "statistic"),
            doc.Column("p_value", "p", p_value, "p_value"),
        )
        note = "Each model against the one before it, by a Wald test of what the larger one adds."
        return doc.Table("anova", "Nested models", columns, note)


def _tests_between(before: FittedQgam, after: FittedQgam) -> list[Test]:
    smaller, larger = sorted((before, after), key=lambda fit: (len(fit.design.smooths), fit.edf))
    tests = larger.tests_of_added_terms(smaller)
    if tests is None and smaller.solution.smooths:
        tests = smaller.tests_of_added_terms(larger)
    if tests is None:
        raise NlregError(
            "anova() compares smooth quantile models only if one has all the other's terms, or a "
            "smooth in place of a line. Use compare()."
        )
    return tests
