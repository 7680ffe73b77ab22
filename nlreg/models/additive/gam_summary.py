"""The words and tables of a generalised additive model's summary."""

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.joint_tests import JointTests
from nlreg.models.additive.linear_predictor import Addend
from nlreg.models.additive.summary import AdditiveSummary
from nlreg.models.additive.survival.fitted import FittedCox
from nlreg.models.additive.survival.summary import CoxSummary
from nlreg.models.additive.variance_components import variance_components
from nlreg.report import document as doc
from nlreg.report.labels import named
from nlreg.report.prose import capitalised, listed, one, sentences

_SMOOTHS_SHOWN = 60
_CRITERIA = {
    "REML": "restricted maximum likelihood (Wood 2011)",
    "ML": "maximum marginal likelihood (Wood 2011)",
    "GCV": "generalised cross-validation (Craven and Wahba 1979)",
}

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
        labels = fit.penalised.labels if fit.solution.smooths else []
        spans = fit.penalised.spans if fit.solution.smooths else []
        statistics = np.array([whole.statistic for whole, _ in fit.smooth_tests], float)
        p_values = np.array([whole.p_value for whole, _ in fit.smooth_tests], float)
        p_nonlinear = np.array([bends.p_value for _, bends in fit.smooth_tests], float)
        columns = (
            doc.Column("term", "", labels, "text"),
            doc.Column("edf", "edf", np.array([estimate.edf[at].sum() for at in spans]), "df"),
            doc.Column(
                "ref_df", "Ref. df", np.array([estimate.ref_df[at].sum() for at in spans]), "df"
            ),
            doc.Column(
                "statistic", "Chi-sq" if math.isinf(fit.error_df) else "F", statistics, "statistic"
            ),
            doc.Column("p_value", "p (no effect)", p_values, "p_value"),
            doc.Column("p_nonlinear", "p (nonlinear)", p_nonlinear, "p_value"),
        )
        note = (
            "edf is the effective degrees of freedom, 1 for a straight line; Ref. df is the df of "
            "the test. Each term is tested given all the others."
        )
        if fit.chose_smoothness:
            note += " The p-values allow for the choice of smoothness."
        if self._has_shapes:
            note += " A smooth with a shape is tested only against curves of that shape."
        return doc.Table("smooths", "Smooth terms", columns, note, _SMOOTHS_SHOWN)

    @property
    def _has_shapes(self) -> bool:
        return any(smooth.shape for smooth in self.fit.solution.smooths)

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
        parts += self.joint_tests()
        if bases := [doc.Field(*pair, is_term=True) for pair in self.bases.items()]:
            parts += [self.smooths(), doc.Fields(tuple(bases), "Bases", shown=_SMOOTHS_SHOWN)]
        if (components := self.variance_components()) is not None:
            parts.append(components)
        return parts + self.details()

    def variance_components(self) -> doc.Table | None:
        fit = self.fit
        if not (fit.solution.smooths and fit.penalised.random_effects()):
            return None
        if fit.family.known_dispersion:
            return variance_components(fit.penalised, 1.0, None)
        if self.chosen_by.startswith("ML"):  # which charges nothing for the fixed effects
            dispersion = (fit.pearson + fit.penalised.roughnesses().sum()) / fit.nobs
            return variance_components(fit.penalised, dispersion, fit.nobs)
        df = fit.nobs - fit.penalised.unpenalised
        dispersion = fit.family.selection_dispersion or fit.dispersion  # which λ is relative to
        return variance_components(fit.penalised, dispersion, df)

    def joint_tests(self) -> list[doc.Table]:
        """If a basis or an interaction has several coefficients, tests of all terms that have."""
        groups = self.fit.predictors_by_formula
        tested = [
            (predictors, [term])
            for predictors in groups
            for term in predictors[0].design.terms
            if len(term.names) > 1
        ]
        if all(len(term.inputs) == 1 and term.inputs[0].levels for _, (term,) in tested):
            return []
        labels = [
            predictors[0].qualified(term.label) if len(groups) > 1 else term.label
            for predictors, (term,) in tested
        ]
        tests = JointTests(self.fit, None)
        columns = (doc.Column("term", "", labels, "text"), *tests.columns(tested))
        note = f"{tests.name} tests that all of a term's coefficients are zero, given the others."
        return [doc.Table("joint_tests", "Joint tests", columns, note, _SMOOTHS_SHOWN)]

    # ---- In a paper ----

    @property
    def _penalised_terms(self) -> list[Addend]:
        return [term for each in self.fit.predictors for term in each.terms if term.smooth]

    @property
    def _has_random_effects(self) -> bool:
        return any(term.is_random for term in self._penalised_terms)

    @property
    def _has_smooths(self) -> bool:
        """Whether some penalised term is not a random effect."""
        return any(not term.is_random for term in self._penalised_terms)

    @property
    def _has_only_random_effects(self) -> bool:
        return self._has_random_effects and not self._has_smooths

    def name_in_words(self) -> str:
        family = self.fit.family
        if family.is_survival or not self._has_random_effects or self.title != GamSummary.title:
            return self.title
        kind = "additive mixed model" if self._has_smooths else "linear mixed model"
        return capitalised(kind) if family.is_linear else f"Generalised {kind}"

    def methods(self) -> str:
        fit, name = self.fit, self.name_in_words().lower()
        source = (
            "Wood 2017" if self._has_random_effects else "Hastie and Tibshirani 1990; Wood 2017"
        )
        how = (
            "penalised likelihood"
            if self._penalised_terms
            else "iteratively reweighted least squares"
        )
        if any(each.function == "lo" for each in fit.design.smooths):
            how = "local scoring"
        if fit.family.is_robust:
            how = "M-estimation (Huber 1964)"
        elif fit.solution.sweeps:
            how = "backfitting (Buja, Hastie and Tibshirani 1989)"
        errors = "normal errors" if fit.family.is_linear else fit.family.phrase
        text = f"{capitalised(one(name))} ({source}) with {errors} was fitted"
        return f"{text}." if self._has_only_random_effects else f"{text} by {how}."

    def smoothness_in_words(self) -> str:
        if not self.chosen_by:
            return ""
        fit, options = self.fit, self.fit.call.options
        estimated = ["smoothing parameters"] if self._has_smooths else []
        if self._has_random_effects:
            estimated.append("variance components")
        how = _CRITERIA[options.method]
        if options.method == "GCV" and fit.family.known_dispersion:
            how = "Mallows' Cp (Craven and Wahba 1979)"
        elif options.method != "GCV" and not fit.family.is_linear:
            how = f"the Laplace approximation to {how}"
        if options.gamma != 1:
            how += f", with each degree of freedom counted {options.gamma:g} times"
        text = f"The {listed(estimated)} were estimated by {how}."
        if options.select:
            text += " A further penalty let each smooth shrink to zero (Marra and Wood 2011)."
        return text

    def estimation_in_words(self) -> str:
        tests = ""
        if self._has_smooths and self.chosen_by:
            tests = "The p-values of the smooths are approximate, and allow for that estimation."
        if self._has_only_random_effects and not self.fit.has_sandwich:
            tests = "Tests of the fixed effects take the variance components as known."
        shapes = ""
        if self._has_shapes:
            shapes = (
                "The shapes were imposed as linear inequalities on the coefficients, in the "
                "estimates and in the intervals. The test of no effect for such a smooth was "
                "one-sided (Meyer 2003)."
            )
        return sentences(self.smoothness_in_words(), tests, super().estimation_in_words(), shapes)

    @property
    def _curves(self) -> pd.DataFrame:
        """The rows of `smooths` that have a test of nonlinearity, by their variables if alone."""
        frame = self.smooths().frame().dropna(subset="p_nonlinear")
        calls = [term.call for each in self.fit.predictors for term in each.terms if term.call]
        plain = {f"s({each.input_labels[0]})": each.input_labels[0] for each in calls}
        return frame.assign(term=[named(plain.get(term, term)) for term in frame["term"]])

    def paper_tables(self) -> list[doc.Table]:
        """Whether each smooth is a straight line, which the journal's table does not say."""
        if not self._has_smooths or (frame := self._curves).empty:
            return []
        headings = {
            "term": "Smooth term",
            "p_value": "p, overall",
            "p_nonlinear": "p, nonlinearity",
        }
        columns = tuple(
            replace(each, label=headings.get(each.name, each.label), values=list(frame[each.name]))
            for each in self.smooths().columns
        )
        note = (
            "The p-values test that the term has no effect, and that it is linear. edf, effective "
            "degrees of freedom (1 for a straight line); Ref. df, those of the overall test."
        )
        return [doc.Table("smooths", "Tests of the smooth terms", columns, note)]

    def findings(self) -> str:
        if not self._has_smooths or (frame := self._curves).empty:
            return ""
        if curved := listed(frame["term"][frame["p_nonlinear"] < 0.05], 12):
            return f"There was evidence of nonlinearity (p < 0.05) for {curved} (@smooths)."
        return "No smooth term showed evidence of nonlinearity at the 5% level (@smooths)."

    def measures_note(self) -> str:
        return (
            "All are conditional on the fitted random effects." if self._has_random_effects else ""
        )


class CoxGamSummary(GamSummary[FittedCox], CoxSummary):
    title = "Additive Cox proportional hazards model"

    def methods(self) -> str:
        return CoxSummary.methods(self)
