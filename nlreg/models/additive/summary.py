"""The summary of a sum of terms."""

import math
from typing import TypeVar

import numpy as np

from nlreg.data.table import Variable
from nlreg.errors import first_few
from nlreg.families.links import applied
from nlreg.inference import wald
from nlreg.models.additive import methods
from nlreg.models.additive.effects import variable_groups
from nlreg.models.additive.equation import fitted_equation
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.footnotes import coefficient_meanings
from nlreg.models.additive.joint_tests import JointTests
from nlreg.models.additive.journal import coefficient_table
from nlreg.models.additive.term_tests import is_tested_by_refits, term_tests
from nlreg.models.base import wording
from nlreg.models.base.fitted import LEAST_DF
from nlreg.models.base.journal import Request, has_all_rows
from nlreg.models.base.response import family_field
from nlreg.models.base.summary import PANELS, Summary
from nlreg.records import Bools
from nlreg.report import document as doc
from nlreg.report.equation import Equation
from nlreg.report.prose import sentences
from nlreg.report.report import Report

F = TypeVar("F", bound=FittedAdditive)

_COEFFICIENTS_SHOWN, _ROWS_SHOWN = 40, 8
_MOST_PANELS = 16


class AdditiveSummary(Summary[F]):
    def settings(self) -> list[doc.Field]:
        return [family_field(self.fit.family)]

    def coefficients(self) -> doc.Table:
        return self.tested_coefficients("Coefficients", np.ones_like(self.parametric))

    @property
    def parametric(self) -> Bools:
        """The coefficients that are no smooth's."""
        return np.concatenate(
            [np.arange(each.layout.size) < len(each.design.names) for each in self.fit.predictors]
        )

    def tested_coefficients(self, title: str, shown: Bools) -> doc.Table:
        fit, note = self.fit, self._scale_note()
        names = [name for name, wanted in zip(fit.coefficients.names, shown, strict=True) if wanted]
        values, errors = fit.coefficients.values[shown], fit.standard_errors[shown]
        with np.errstate(divide="ignore", invalid="ignore"):
            # One coefficient of a smooth means nothing alone, so it has no test.
            ratios = np.where(self.parametric[shown], values / errors, np.nan)
        if fit.is_exact:
            ratios[:] = np.nan
            note += " The fit is exact but for rounding error, so there are no tests."
        letter = "z" if math.isinf(fit.error_df) else "t"
        columns = (
            doc.Column("term", "", names, "text"),
            doc.Column("estimate", "Estimate", values),
            doc.Column("std_error", "Std. Error", errors),
            doc.Column("statistic", f"{letter} value", ratios, "statistic"),
            doc.Column(
                "p_value", f"Pr(>|{letter}|)", wald.p_values(ratios, fit.error_df), "p_value"
            ),
        )
        if aliased := [names[at] for at in np.flatnonzero(np.isnan(values))]:
            listed = first_few(aliased, 10)
            note += f" Not estimable (constant, or collinear with earlier terms): {listed}."
        return doc.Table("coefficients", title, columns, note, _COEFFICIENTS_SHOWN)

    @property
    def scale_in_words(self) -> str:
        """What the linear predictor is."""
        fit, link = self.fit, self.fit.family.link
        if not wording.is_binary(fit):
            response = wording.response(fit)
            return response if link == "identity" else applied(link, f"mean of {response}")
        if link == "logit":
            return f"the log odds of {wording.event(fit)}"
        chance = f"probability of {wording.event(fit)}"
        return f"the {chance}" if link == "identity" else applied(link, chance)

    def _scale_note(self) -> str:
        """What the coefficients mean. That depends on the kinds of term."""
        fit, family = self.fit, self.fit.family
        if family.legend:
            which = "each" if family.is_multivariate else "the"
            scale = f"Estimates are on the scale of {which} linear predictor: {family.legend}."
        elif family.is_multivariate and family.classes:
            first = wording.response_class(fit, family.classes[0])
            scale = f"Estimates are log odds of each class against {first}."
        elif any(each.design.terms for each in fit.predictors):
            scale = f"Estimates are effects on {self.scale_in_words}."
        elif fit.design.smooths:
            scale = (
                f"The intercept is the level of {self.scale_in_words} about which the smooths vary."
            )
        else:
            scale = f"The intercept is the estimate of {self.scale_in_words}."
        return sentences(scale, *coefficient_meanings(fit))

    def body(self) -> list[doc.Part]:
        return [self.coefficients(), *self.details()]

    def details(self) -> list[doc.Part]:
        """The knots of any parametric splines, and the rows that a robust fit down-weights."""
        knots = dict(pair for term in self.fit.design.terms for pair in term.knots)
        fields = [
            doc.Field(label, tuple(at.tolist()), "number", is_term=True)
            for label, at in knots.items()
        ]
        parts: list[doc.Part] = []
        if fields:
            parts.append(doc.Fields(tuple(fields), "Knots", shown=_COEFFICIENTS_SHOWN))
        if self.fit.family.is_robust:
            parts.append(self._down_weighted())
        return parts

    def _down_weighted(self) -> doc.Part:
        fit, title = self.fit, "Down-weighted rows"
        note = (
            f"{fit.down_weighted_count:,} of {fit.nobs:,} rows lie more than "
            f"{fit.family.threshold:g} robust standard deviations from the fit."
        )
        if fit.training is None:
            return doc.Note(f"{title}: {note}")
        weights = fit.robustness_weights()
        rows = np.flatnonzero(weights < 1)
        rows = rows[np.argsort(weights[rows], kind="stable")]
        columns = (
            doc.Column("row", "Row", list(map(str, fit.sample.index[rows].tolist())), "text"),
            doc.Column("residual", "Residual", fit.residuals[rows]),
            doc.Column("weight", "Weight", weights[rows]),
        )
        return doc.Table("down_weighted", title, columns, note, _ROWS_SHOWN, is_excerpt=True)

    def statistics(self) -> dict[str, doc.Field]:
        fit, fields = self.fit, super().statistics()
        family, sigma = fit.family, fit.family.sigma(fit.dispersion)
        if family.is_least_squares:
            left = fit.df_residual if fit.df_residual > LEAST_DF else math.nan
            adjusted = 1 - (1 - fit.r_squared) * (fit.nobs - int(fit.has_constant)) / left
            fields["r_squared"] = doc.Field("Deviance explained (R²)", fit.r_squared, "percent")
            fields["adj_r_squared"] = doc.Field("Adjusted R²", adjusted, "percent")
            fields["sigma"] = doc.Field("Residual std. error", sigma, "number")
        elif family.is_robust:
            fields["sigma"] = doc.Field("Robust scale", sigma, "number")
        elif family.has_saturated_fit:
            fields["null_deviance"] = doc.Field("Null deviance", fit.null_deviance, "number")
            if not family.known_dispersion:
                fields["dispersion"] = doc.Field("Dispersion", fit.dispersion, "number")
        if math.isfinite(fit.loglik):
            fields["loglik"] = doc.Field("Log-likelihood", fit.loglik, "statistic")
            fields["aic"] = doc.Field("AIC", fit.aic, "statistic")
            fields["bic"] = doc.Field("BIC", fit.bic, "statistic")
        return fields

    def ending(self) -> str:
        notes = [note.sentence for note in self.fit.solution.notes]
        return " ".join(filter(None, [*notes, self.fit.family.note, self._convergence()]))

    def _convergence(self) -> str:
        solution, work = self.fit.solution, []
        if not solution.family.is_linear:
            work.append(_counted(solution.iterations, "local scoring iteration"))
        if solution.sweeps:
            work.append(_counted(solution.sweeps, "backfitting sweep"))
        verdict = "Converged" if solution.converged else "Did not converge"
        if work:
            return f"{verdict} in {' and '.join(work)}."
        return f"{verdict}." if solution.smooths else ""

    def equation(self) -> Equation:
        return fitted_equation(self.fit.predictors, self.fit.family, self.fit.coefficients.values)

    def effect_variables(self) -> list[tuple[str, ...]]:
        return variable_groups([term for each in self.fit.predictors for term in each.terms])

    def panel_variables(self) -> list[list[Variable]]:
        groups = self.effect_variables()
        if len(groups) > _MOST_PANELS:
            rank = {name: i for i, name in enumerate(self.importance().ranked)}
            groups = sorted(groups, key=lambda group: min(rank[name] for name in group))[:PANELS]
        return [[self.fit.variable(name) for name in group] for group in groups]

    def term_tests(self) -> doc.Table:
        return term_tests(self.fit, self.smooths() if self.fit.solution.smooths else None)

    def variance_components(self) -> doc.Table | None:
        """The standard deviations of its random effects, if it has any."""
        return None

    # ---- In a paper ----

    def terms_in_words(self) -> str:
        return methods.terms_in_words(self.fit)

    def estimation_in_words(self) -> str:
        fit = self.fit
        return sentences(methods.parameters_in_words(fit), methods.covariance_in_words(fit))

    def cautions(self) -> str:
        fit = self.fit
        separated = "The predictors fit some responses perfectly, so some estimates are infinite."
        return sentences(separated if fit.solution.separated else "", super().cautions())

    def to_refit(self) -> FittedAdditive:
        """The fit from which likelihood-ratio tests drop terms."""
        return self.fit

    def journal_table(self, request: Request) -> Report:
        fit = self.fit
        refits = request.test is None and has_all_rows(fit) and is_tested_by_refits(fit)
        return coefficient_table(
            fit,
            request,
            JointTests(fit, self.to_refit() if refits else None),
            outcome=self.outcome_in_words(),
            components=self.variance_components(),
        )

    def paper_tables(self) -> list[doc.Table]:
        return []


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}s" if count > 1 else f"{count} {noun}"
