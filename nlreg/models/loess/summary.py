"""The tables of a local regression. A robust fit is tested through its pseudo-values."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc, stdtr

from nlreg.formula.design.design import INTERCEPT
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.matrix_summary import MatrixSummary
from nlreg.models.loess.fitted import FittedLoess
from nlreg.models.loess.options import DEGREE_NAMES
from nlreg.models.loess.robust import ROBUST_STEPS
from nlreg.models.loess.solver import Smoother
from nlreg.numerics.local.regression import neighbour_count
from nlreg.records import Floats
from nlreg.report import document as doc

# A search for the span amounts to about three independent tests: on pure noise, tests at the chosen
# span reject up to 12% of the time at the 5% level, and about 5% with this Bonferroni factor.
_SEARCH_PENALTY = 3


def intercept_table(fit: Smoother, robust: bool) -> doc.Table:
    """The weighted mean response, with its t test."""
    mean = np.average(fit.y, weights=fit.weights)
    error = math.sqrt(fit.dispersion / fit.weights.sum())
    statistic = mean / error if error > 0 else math.nan
    columns = (
        doc.Column("term", "", [INTERCEPT], "text"),
        doc.Column("estimate", "Estimate", [mean]),
        doc.Column("std_error", "Std. Error", [error]),
        doc.Column("statistic", "t value", [statistic], "statistic"),
        doc.Column("p_value", "Pr(>|t|)", [2 * stdtr(fit.error_df, -abs(statistic))], "p_value"),
    )
    kind = "robust mean" if robust else "mean"
    note = f"The intercept is the {kind} response, about which the smooth varies."
    return doc.Table("coefficients", "Parametric coefficients", columns, note)


def smooth_table(fit: Smoother, x: Floats, names: Sequence[str], chosen: bool) -> doc.Table:
    """The smooth's tests of no effect and of linearity. `chosen` says that GCV chose the span."""
    statistic, df = fit.test_against(x[:, :0])
    nonlinear, nonlinear_df = fit.test_against(x) if fit.degree else (math.nan, math.nan)
    p_values = fdtrc([df, nonlinear_df], fit.error_df, [statistic, nonlinear])
    p_value, p_nonlinear = np.minimum(p_values * (_SEARCH_PENALTY if chosen else 1), 1)
    columns = (
        doc.Column("term", "", [f"lo({', '.join(names)})"], "text"),
        doc.Column("edf", "edf", [max(fit.trace - 1, 0)], "df"),
        doc.Column("ref_df", "Ref. df", [df], "df"),
        doc.Column("statistic", "F", [statistic], "statistic"),
        doc.Column("p_value", "p (no effect)", [p_value], "p_value"),
        doc.Column("p_nonlinear", "p (nonlinear)", [p_nonlinear], "p_value"),
    )
    note = (
        "edf is the effective degrees of freedom, without the intercept. The F tests are of no "
        "effect, and of a linear one."
    )
    if chosen:
        note += f" The p-values are multiplied by {_SEARCH_PENALTY}, as the data chose the span."
    return doc.Table("smooths", "Smooth terms", columns, note)


def anova_table(fits: Sequence[Smoother]) -> doc.Table:
    """R's test of each fit against the one before (Cleveland, Grosse and Shyu 1992).

    F is the change in RSS over the change in δ₁, divided by the most flexible fit's σ².
    """
    rss, delta1, delta2 = np.array([(fit.rss, fit.delta1, fit.delta2) for fit in fits]).T
    largest = fits[int(delta1.argmin())]
    rss_change, delta1_change, delta2_change = (
        np.diff(values, prepend=np.nan) for values in (rss, delta1, delta2)
    )
    delta1_change[np.abs(delta1_change) < 1e-8] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        # Where the more flexible fit is the worse one, there is no evidence for it.
        statistic = np.maximum(rss_change / delta1_change, 0) / largest.dispersion
        df = delta1_change**2 / np.abs(delta2_change)
    columns = (
        doc.Column("model", "", [str(i + 1) for i in range(len(fits))], "text"),
        doc.Column("span", "Span", [fit.span for fit in fits]),
        doc.Column("degree", "Degree", [fit.degree for fit in fits], "count"),
        doc.Column("enp", "ENP", [fit.enp for fit in fits], "df"),
        doc.Column("deviance", "RSS", rss),
        doc.Column("df", "Df", df, "df"),
        doc.Column("statistic", "F", statistic, "statistic"),
        doc.Column("p_value", "Pr(>F)", fdtrc(df, largest.error_df, statistic), "p_value"),
    )
    note = (
        "Approximate F tests of each fit against the one before, with "
        f"{largest.error_df:.2f} df in the denominator. ENP is the equivalent number of parameters."
    )
    return doc.Table("anova", "Analysis of variance", columns, note)


class LoessSummary(MatrixSummary[FittedLoess]):
    has_comparable_coefficients = True
    title = "Local regression"

    def settings(self) -> list[doc.Field]:
        options, count = self.fit.call.options, neighbour_count(len(self.fit.y), self.fit.span)
        chosen = ", chosen by GCV" if options.span == "GCV" else ""
        fields = [
            doc.Field("Span", f"{self.fit.span:.4g} ({count:,} neighbours){chosen}"),
            doc.Field("Local fit", f"{DEGREE_NAMES[options.degree]}, tricube weights"),
        ]
        if options.parametric:
            fields.append(doc.Field("Parametric in", ", ".join(options.parametric)))
        if self.fit.robustness is not None:
            low = int(np.sum(self.fit.robustness < 0.1))
            rows = "1 row" if low == 1 else f"{low:,} rows"
            fields.append(doc.Field("Family", f"symmetric (bisquare; {rows} of weight below 0.1)"))
        return fields

    def coefficients(self) -> doc.Table:
        robust = self.fit.robustness is not None
        return self._unless_clustered(intercept_table(self.fit.linearised, robust))

    def smooths(self) -> doc.Table:
        chosen = self.fit.call.options.span == "GCV"
        table = smooth_table(self.fit.linearised, self.fit.x, self.fit.design.names, chosen)
        return self._unless_clustered(table)

    def _unless_clustered(self, table: doc.Table) -> doc.Table:
        if self.fit.has_standard_errors:
            return table
        columns = tuple(c for c in table.columns if c.name in ("term", "estimate", "edf"))
        note = "loess has no tests that allow for clusters. gam() with lo() has."
        return replace(table, columns=columns, note=note)

    def term_tests(self) -> doc.Table:
        return self.smooths()

    def tests_among(self, fits: Sequence[Fitted]) -> doc.Table | None:
        local = [fit.linearised for fit in fits if isinstance(fit, FittedLoess)]
        return anova_table(local) if len(local) == len(fits) else None

    def body(self) -> list[doc.Part]:
        return [self.coefficients(), self.smooths(), *self.slopes()]

    def statistics(self) -> dict[str, doc.Field]:
        return super().statistics() | {
            "sigma": doc.Field("Residual std. error", self.fit.sigma, "number"),
            "enp": doc.Field("Equivalent parameters", self.fit.enp, "df"),
        }

    def methods(self) -> str:
        options = self.fit.call.options
        text = (
            f"A local {DEGREE_NAMES[options.degree]} regression (loess; Cleveland and Devlin "
            f"1988) was fitted with tricube weights and a span of {self.fit.span:.3g}"
        )
        text += ", chosen by generalised cross-validation." if options.span == "GCV" else "."
        if options.parametric:
            text += f" The fit was conditionally parametric in {', '.join(options.parametric)}."
        if self.fit.robustness is not None:
            text += f" Outliers were down-weighted by {ROBUST_STEPS} bisquare refits."
        return text
