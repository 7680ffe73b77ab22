"""The summary of a Cox model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtrc

from nlreg.errors import NlregError
from nlreg.inference import wald
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.summary import AdditiveSummary
from nlreg.models.additive.survival import frames
from nlreg.models.additive.survival.fitted import FittedCox
from nlreg.models.additive.term_tests import term_tests
from nlreg.models.base.fitted import Fitted
from nlreg.records import Bools
from nlreg.report import document as doc
from nlreg.report.labels import named

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class CoxSummary(AdditiveSummary[Any]):
    fit: FittedCox

    title = "Cox proportional hazards model"

    def settings(self) -> list[doc.Field]:
        fields = [doc.Field("Family", "cox.ph, with Breslow's handling of ties")]
        if strata := self.fit.follow_up.strata:
            fields.append(doc.Field("Strata", f"{len(strata):,}"))
        return fields

    def rows_used(self) -> str:
        return f"{super().rows_used()}; {self.fit.event_count:,} with an event"

    @property
    def scale_in_words(self) -> str:
        return "the log hazard"

    def response_name(self) -> str:
        return named(self.fit.follow_up.time_label)

    def response_in_words(self) -> str:
        time = named(self.fit.follow_up.time_label)
        return f"The response was the time to the event, {time}, which could be right-censored."

    def to_refit(self) -> FittedAdditive:
        return self.fit.with_intercept()

    def coefficients(self) -> doc.Table:
        return super().tested_coefficients("Coefficients", np.ones_like(self.parametric))

    def tested_coefficients(self, title: str, shown: Bools) -> doc.Table:
        """With the hazard ratios and their limits."""
        fit, table = self.fit, super().tested_coefficients(title, shown)
        values, errors = fit.coefficients.values[shown], fit.standard_errors[shown]
        ratios = wald.exponentiated(wald.band(values, errors, wald.multiplier(0.95, fit.error_df)))
        added = (
            doc.Column("hazard_ratio", "Hazard ratio", ratios["fit"]),
            doc.Column("lower", "2.5%", ratios["lower"]),
            doc.Column("upper", "97.5%", ratios["upper"]),
        )
        return replace(table, columns=(*table.columns, *added))

    def body(self) -> list[doc.Part]:
        if not self.parametric.any():
            return []
        return [self.tested_coefficients("Coefficients", self.parametric), *self.details()]

    def statistics(self) -> dict[str, doc.Field]:
        fit, fields = self.fit, super().statistics()
        del fields["df_residual"]
        fields["loglik"] = doc.Field("Log partial likelihood", fit.loglik, "statistic")
        fields["events"] = doc.Field("Events", fit.event_count, "df")
        fields["concordance"] = doc.Field("Concordance", fit.concordance, "number")
        if fit.edf and not (fit.solution.smooths or fit.has_sandwich):
            gain = max(fit.null_deviance - fit.deviance, 0)
            label = f"Likelihood ratio on {fit.edf:,.0f} df"
            fields["statistic"] = doc.Field(label, gain, "statistic")
            fields["p_value"] = doc.Field("Pr(>Chi-sq)", chdtrc(fit.edf, gain), "p_value")
        return fields

    def methods(self) -> str:
        fit, how = self.fit, "partial likelihood"
        if fit.solution.smooths:
            how = "penalised partial likelihood"
        text = f"A proportional hazards model (Cox 1972) was fitted by {how}"
        if strata := fit.follow_up.strata:
            text += f", with a baseline hazard for each of {len(strata):,} strata"
        return f"{text}. Tied times were handled by the method of Breslow (1974)."

    def term_tests(self) -> doc.Table:
        if self.fit.solution.smooths or self.fit.has_sandwich:
            return super().term_tests()
        return term_tests(self.fit.with_intercept(), None)

    def tests_among(self, fits: Sequence[Fitted]) -> None:
        """The usual table serves, if the fits have the same risk sets."""
        own = _risk_set_sizes(self.fit)
        for number, other in enumerate(fits, 1):
            assert isinstance(other, FittedCox)
            if not np.array_equal(own, _risk_set_sizes(other)):
                raise NlregError(
                    f"Models 1 and {number} have different times or strata, so their partial "
                    "likelihoods cannot be compared."
                )

    def own_figures(self) -> Iterator[tuple["Figure", str]]:
        from nlreg.plots import survival

        fit, label = self.fit, self.fit.labels.name(self.fit.follow_up.time_label)
        if len(fit.follow_up.strata) <= frames.MOST_CURVES:
            yield (
                survival.plot_curves(frames.survival_curves(fit, None, None, 0.95), label),
                "The mean of the rows' fitted survival curves, with 95% pointwise intervals.",
            )
        yield (
            survival.plot_diagnostics(frames.diagnostics(fit), label),
            "Residual diagnostics. Solid lines join the means of groups of observations; dashed "
            "lines show what a correct model leads one to expect.",
        )


def _risk_set_sizes(fit: FittedCox) -> np.ndarray:
    """For each event, the number of rows at risk, in an order that the rows' does not affect."""
    sets = fit.events.likelihood.sets
    return np.sort(sets.by_row(sets.sums(np.ones(len(sets.last)))) * fit.events.y)
