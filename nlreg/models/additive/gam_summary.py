"""The words and tables of a generalised additive model's summary."""

import math
from typing import TypeVar

import numpy as np

from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.summary import AdditiveSummary
from nlreg.models.additive.survival.fitted import FittedCox
from nlreg.models.additive.survival.summary import CoxSummary
from nlreg.models.additive.variance_components import variance_components
from nlreg.report import document as doc

_SMOOTHS_SHOWN = 60

F = TypeVar("F", bound=FittedAdditive)


class GamSummary(AdditiveSummary[F]):
    title = "Generalised additive model"

    @property
    def chosen_by(self) -> str:
        """The criterion that chose the smoothness, or "" if every term's is given."""
        options = self.fit.call.options
        if not self.fit.chose_smoothness:
            return ""
        return (
            options.method if options.gamma == 1 else f"{options.method}, gamma = {options.gamma:g}"
        )

    def settings(self) -> list[doc.Field]:
        if not (method := self.chosen_by):
            return super().settings()
        if self.fit.family.known_dispersion:
            method = method.replace("GCV", "Mallows' Cp (GCV for a known dispersion)")
        if self.fit.call.options.select:
            method += ", with term selection"
        return [*super().settings(), doc.Field("Smoothness", method)]

    def smooths(self) -> doc.Table:
        fit, estimate = self.fit, self.fit.solution.estimate
        labels, spans = (
            (fit.penalised.labels, fit.penalised.spans) if fit.solution.smooths else ([], [])
        )
        whole, bends = np.reshape(fit.smooth_tests, (-1, 2, 2)).transpose(1, 2, 0)
        columns = (
            doc.Column("term", "", labels, "text"),
            doc.Column("edf", "edf", np.array([estimate.edf[at].sum() for at in spans]), "df"),
            doc.Column(
                "ref_df", "Ref. df", np.array([estimate.ref_df[at].sum() for at in spans]), "df"
            ),
            doc.Column(
                "statistic", "Chi-sq" if math.isinf(fit.error_df) else "F", whole[0], "statistic"
            ),
            doc.Column("p_value", "p (no effect)", whole[1], "p_value"),
            doc.Column("p_nonlinear", "p (nonlinear)", bends[1], "p_value"),
        )
        note = (
            "Each given all other terms. "
            "With A the influence matrix, edf = tr A and Ref. df = tr(2A − A²)."
        )
        if fit.chose_smoothness:
            note += " The p-values allow for the choice of smoothness."
        return doc.Table("smooths", "Smooth terms", columns, note, _SMOOTHS_SHOWN)

    @property
    def bases(self) -> dict[str, str]:
        """Each smooth term's basis, in words."""
        groups, bases = self.fit.predictors_by_formula, {}
        for first, *_ in groups:
            for term in first.terms:
                if term.smooth is not None:
                    label = first.qualified(term.label) if len(groups) > 1 else term.label
                    bases[label] = term.smooth.description
        return bases

    def body(self) -> list[doc.Part]:
        parts: list[doc.Part] = []
        if self.parametric.any():
            parts.append(self.tested_coefficients("Parametric coefficients", self.parametric))
        if bases := [doc.Field(*pair) for pair in self.bases.items()]:
            parts += [self.smooths(), doc.Fields(tuple(bases[:_SMOOTHS_SHOWN]), "Bases")]
        if (components := self.variance_components()) is not None:
            parts.append(components)
        return parts + self.details()

    def variance_components(self) -> doc.Table | None:
        fit = self.fit
        if not (fit.solution.smooths and fit.penalised.random_effects()):
            return None
        df = None if fit.family.known_dispersion else fit.nobs - fit.penalised.unpenalised
        return variance_components(fit.penalised, fit.dispersion, df)

    def methods(self) -> str:
        how = "backfitting"
        if self.chosen_by:
            how = f"penalised likelihood, with the smoothness chosen by {self.chosen_by}"
        text = f"A generalised additive model with {self.fit.family.phrase} was fitted by {how}."
        text += self._bases_sentence
        return f"{text} Standard errors come from the joint covariance of all the coefficients."

    @property
    def _bases_sentence(self) -> str:
        bases = ", ".join(f"{label} ({basis})" for label, basis in self.bases.items())
        return f" The smooths were {bases}." if bases else ""


class CoxGamSummary(GamSummary[FittedCox], CoxSummary):
    title = "Additive Cox proportional hazards model"

    def methods(self) -> str:
        text = CoxSummary.methods(self)
        if self.chosen_by:
            text += f" The smoothness was chosen by {self.chosen_by}."
        return text + self._bases_sentence
