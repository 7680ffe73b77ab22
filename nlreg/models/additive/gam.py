"""Generalised additive models."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from nlreg.errors import NlregError, check_choice, check_count, check_flag, check_number
from nlreg.formula.sample import Sample
from nlreg.inference.bands import simultaneous_multiplier
from nlreg.inference.concurvity import concurvity
from nlreg.inference.effects import is_discrete, panel
from nlreg.models.additive.averages import Gradient
from nlreg.models.additive.basis_growth import fit_additive
from nlreg.models.additive.effects import (
    centred_columns,
    effect_grid,
    inestimable_points,
    terms_of_effect,
)
from nlreg.models.additive.model import AdditiveModel
from nlreg.models.additive.tests import PenalisedFit, Test
from nlreg.models.base.call import Call, fitter
from nlreg.models.base.core import LEAST_DF
from nlreg.models.base.response import FamilyOptions, read_response
from nlreg.numerics.threads import single_blas
from nlreg.records import Bools, record
from nlreg.report import document as doc

_SMOOTHS_SHOWN = 60


@record("gam_options")
class GamOptions(FamilyOptions):
    method: str = "REML"
    select: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        method = "GCV" if self.method == "GCV.Cp" else self.method
        object.__setattr__(self, "method", check_choice("method", method, ("REML", "GCV")))
        object.__setattr__(self, "select", check_flag("select", self.select))


@record("gam")
class Gam(AdditiveModel):
    """A generalised additive model (Hastie and Tibshirani 1990; Wood 2017).

    >>> nl.gam("accel ~ s(times)", nl.datasets.load("mcycle")).smooths["term"].tolist()
    ['s(times)']
    """

    _name = "gam"
    _title = "Generalised additive model"
    _reading: ClassVar[Mapping[str, Any]] = {"smooths": True}

    @classmethod
    def _fit(cls, call: Call, sample: Sample) -> Self:
        options = call.options
        response = read_response(sample, options.resolved)
        fit, fitted = fit_additive(sample, response, options.method, options.select)
        return cls(call, sample.design, sample, fit)._knowing(_fitted=fitted)

    @property
    def _chosen_by(self) -> str:
        """The criterion that chose the smoothness, or "" if every term's is given."""
        return "" if all(smooth.fixed for smooth in self.fit.smooths) else self.call.options.method

    @cached_property
    def _penalised(self) -> PenalisedFit:
        return PenalisedFit(self._sum)

    @cached_property
    @single_blas()
    def _choice_df(self) -> float:
        return self._penalised.choice_df(self._dispersion) if self._chosen_by else 0.0

    def _test(self, tested: Bools) -> Test:
        """The test that these coefficients are zero, given all the others."""
        if self._family.known_dispersion:
            return self._penalised.test(tested, 1.0, math.inf)
        error_df = self.nobs - self._reference_df
        if error_df <= LEAST_DF or self._is_exact:
            return Test()
        return self._penalised.test(tested, self._pearson / error_df, error_df)

    @cached_property
    @single_blas()
    def _smooth_table(self) -> doc.Table:
        fit, total, known = self.fit, self._sum, self._family.known_dispersion
        spans = self._penalised.spans if fit.smooths else []
        values = np.empty((5, len(spans)))
        for row, span in zip(values.T, spans, strict=True):
            own = np.zeros(len(fit.estimate.edf), bool)
            own[span] = True
            row[:2] = fit.estimate.edf[span].sum(), fit.estimate.ref_df[span].sum()
            row[2:] = *self._test(own), self._test(own & self._penalised.nonlinear).p_value
        labels = total.by_output([label for smooth in fit.smooths for label in smooth.labels])
        columns = (
            doc.Column("term", "", labels, "text"),
            doc.Column("edf", "edf", values[0], "df"),
            doc.Column("ref_df", "Ref. df", values[1], "df"),
            doc.Column("statistic", "Chi-sq" if known else "F", values[2], "statistic"),
            doc.Column("p_value", "p (no effect)", values[3], "p_value"),
            doc.Column("p_nonlinear", "p (nonlinear)", values[4], "p_value"),
        )
        note = (
            "Each given all other terms. "
            "With A the influence matrix, edf = tr A and Ref. df = tr(2A − A²)."
        )
        if self._chosen_by:
            note += " The p-values allow for the choice of smoothness."
        return doc.Table("smooths", "Smooth terms", columns, note, _SMOOTHS_SHOWN)

    @property
    def smooths(self) -> pd.DataFrame:
        """A row for each smooth: `term`, `edf`, `ref_df`, `statistic`, `p_value`, `p_nonlinear`."""
        return pd.DataFrame({column.name: column.values for column in self._smooth_table.columns})

    @single_blas()
    def concurvity(self) -> pd.DataFrame:
        """How much of each smooth the other terms could reproduce, from 0 to 1.

        `worst` is over all functions in the smooth's basis, and `observed` is for the one fitted.

        >>> fit = nl.gam("mpg ~ s(weight) + s(displacement)", nl.datasets.load("auto"))
        >>> bool((fit.concurvity()["worst"] > 0.9).all())
        True
        """
        fit, spans = self.fit, self._sum.layout.spans
        labels = [label for smooth in fit.smooths for label in smooth.labels]
        kept, rows = fit.estimate.kept, []
        for span in spans:
            assert fit.smoothness is not None
            at = np.flatnonzero((kept >= span.start) & (kept < span.stop))
            beta = fit.estimate.coefficients[kept[at]]
            rows.append(
                concurvity(
                    fit.smoothness.products, at, beta, int(np.sum(kept < self._sum.layout.size))
                )
            )
        frame = pd.DataFrame(rows, columns=["worst", "observed"], dtype=float)
        return frame.assign(term=labels)[["term", "worst", "observed"]]

    @single_blas()
    def curve(
        self, variable: str, *, derivative: int = 0, simultaneous: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """A variable's centred effect on the link's scale, or its first or second derivative.

        The frame has the variable, the first factor that it interacts with, `fit`, `se`, `lower`
        and `upper`. Any other variable in its terms is averaged over the training rows, and random
        slopes are left out. A `simultaneous` band holds the whole curve with probability `level`.

        >>> fit = nl.gam("wage ~ s(age) + education", nl.datasets.load("wage"))
        >>> slope = fit.curve("age", derivative=1, simultaneous=True)
        >>> bool(slope["lower"].iloc[0] > 0)
        True
        """
        order = check_count("derivative", derivative, least=0, most=2)
        check_number("level", level, above=0, below=1)
        total, variables = self._sum, [self._variable(variable)]
        if is_discrete(variables[0]) or total.has_classes:
            raise NlregError(
                f"curve() is for a numeric variable and one link. Use effects({variable!r})."
            )
        terms = terms_of_effect(total, [variable])
        if not terms:
            raise NlregError(
                f"No term of the model is left that uses {variable!r}: preprocessing dropped it."
            )
        others = [self._variable(name) for term in terms for name in term.variables]
        variables += [other for other in others if is_discrete(other)][:1]
        grid = effect_grid(self, variables, 200)
        x = np.asarray(grid.columns[variable])
        step = 1e-4 * np.ptp(x)
        stencil = ({0: 1.0}, {-1: -0.5, 1: 0.5}, {-1: 1.0, 0: -2.0, 1: 1.0})[order]
        inside = x.clip(x.min() + step, x.max() - step) if order else x
        varying = 0
        for move, weight in stencil.items():
            columns = centred_columns(self, terms, grid.replace(variable, inside + move * step))
            varying = varying + weight / step**order * columns.varying
        centre = columns.shared
        gradient = Gradient(varying, np.zeros_like(centre) if order else centre)
        fit, variance = (
            gradient.times(total.coefficients[:, 0]),
            gradient.variance(self.fit.estimate),
        )
        unknown = inestimable_points(self, grid)
        fit[unknown], variance[unknown] = np.nan, np.nan
        band = self._band(fit, np.sqrt(variance * self._dispersion), level)
        if check_flag("simultaneous", simultaneous):
            df = math.inf if self._family.known_dispersion else self.df_residual
            spread = gradient.times(self.fit.estimate.root)[~np.isnan(fit)]
            half = simultaneous_multiplier(spread, level, df) * band["se"]
            band |= {"lower": fit - half, "upper": fit + half}
        return panel(variables, grid, band, "", grid).frame

    def derivatives(
        self, variable: str, order: int = 1, *, simultaneous: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """The derivative of a variable's effect, with its band: `curve(derivative=order)`.

        >>> fit = nl.gam("wage ~ s(age) + education", nl.datasets.load("wage"))
        >>> list(fit.derivatives("age").columns)
        ['age', 'fit', 'se', 'lower', 'upper']
        """
        return self.curve(variable, derivative=order, simultaneous=simultaneous, level=level)

    def _settings(self) -> list[doc.Field]:
        method = self._chosen_by
        if method == "GCV" and self._family.known_dispersion:
            method = "Mallows' Cp (GCV for a known dispersion)"
        select = ", with term selection" * self.call.options.select
        return super()._settings() + [doc.Field("Smoothness", method + select)] * bool(method)

    def _body(self) -> list[doc.Part]:
        total, smooths = self._sum, self.fit.smooths
        rows = np.arange(total.outputs)[:, None] * total.layout.size + np.arange(
            len(self.design.names)
        )
        parts: list[doc.Part] = []
        if rows.size:
            note = self._scale_note()
            parts.append(self._coefficient_table(rows.ravel(), "Parametric coefficients", note))
        if smooths:
            labels = (call.label for call in total.columns.calls)
            bases = tuple(map(doc.Field, labels, (smooth.description for smooth in smooths)))
            parts += [self._smooth_table, doc.Fields(bases[:_SMOOTHS_SHOWN], "Bases")]
        return parts + self._knots() + self._down_weighted()

    def _methods(self) -> str:
        smooths = zip(self._sum.columns.calls, self.fit.smooths, strict=True)
        bases = ", ".join(f"{call.label} ({smooth.description})" for call, smooth in smooths)
        how = "backfitting"
        if self._chosen_by:
            how = f"penalised likelihood, with the smoothness chosen by {self._chosen_by}"
        return (
            f"A generalised additive model with {self._family.phrase} "
            f"was fitted by {how}. {f'The smooths were {bases}. ' * bool(bases)}Standard errors "
            "come from the joint covariance of all the coefficients."
        )


@fitter(Gam)
def gam(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    family: Any = "gaussian",
    link: Any = None,
    method: str = "REML",
    select: bool = False,
) -> Gam:
    """Fit a generalised additive model. The first arguments are those of `lm`.

    The formula may hold `s()`, `te()`, `ti()` and `lo()` beside any parametric term.

    - `family`, `link`: as in `glm`, and `"huber"` for a fit that resists outliers.
    - `method`: `"REML"` or `"GCV"`, which chooses the smoothness of terms with no `df`.
    - `select`: penalise those terms' linear parts too, so that a term can shrink away.

    >>> wage = nl.datasets.load("wage")
    >>> fit = nl.gam("wage ~ s(year, df=4) + s(age, df=5) + education", wage)
    >>> fit.smooths["edf"].round(1).tolist()
    [4.0, 5.0]
    """
    return Gam._run(GamOptions(family, link, method, select), locals())
