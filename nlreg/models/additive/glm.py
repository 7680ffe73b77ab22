"""Linear and generalised linear models."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.linalg import null_space
from scipy.special import fdtrc

from nlreg.families import GAUSSIAN, Family, Response
from nlreg.formula.language.lists import as_text
from nlreg.formula.sample import Sample
from nlreg.models.additive.basis_growth import fit_additive
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.model import AdditiveModel
from nlreg.models.additive.options import CovarianceOptions, FamilyOptions
from nlreg.models.additive.solution import Solution
from nlreg.models.additive.summary import AdditiveSummary
from nlreg.models.additive.survival.fitted import FittedCox
from nlreg.models.additive.survival.model import CoxModel
from nlreg.models.additive.survival.summary import CoxSummary
from nlreg.models.additive.wald_tests import wald_test
from nlreg.models.base.call import Call, Source, WithRowArguments
from nlreg.models.base.digest import from_rows
from nlreg.models.base.model import fitter, model_of
from nlreg.models.base.response import read_response
from nlreg.records import (
    Floats,
    record,
)
from nlreg.report import document as doc


@record("lm_options")
class LmOptions(CovarianceOptions, WithRowArguments):
    pass


@record("lm")
class FittedLm(FittedAdditive):
    name = "lm"
    options_type = LmOptions

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        solution, means = fit_additive(call, sample, read_response(sample, GAUSSIAN))
        return cls(call, sample.design, sample, solution).with_cache(means=means)

    @from_rows
    def sandwich_f(self) -> float | None:
        """Wald's F that the mean is a constant, or zero if the model cannot fit a constant."""
        if not self.has_sandwich:
            return None
        estimate = self.solution.estimate
        hypothesis = np.eye(len(estimate.coefficients))[estimate.kept]
        if self.design.intercept:
            hypothesis = hypothesis[1:]
        elif self.has_constant:  # whose coefficients are in proportion to (X'WX)⁻¹X'W1
            root = estimate.covariance.root
            means = self.predictors[0].column_means(self.sample.scope, self.response.weights)
            hypothesis = null_space([root[estimate.kept] @ (means @ root)]).T @ hypothesis
        return wald_test(self, hypothesis).statistic


class LmSummary(AdditiveSummary[FittedLm]):
    title = "Linear model"

    def settings(self) -> list[doc.Field]:
        return []

    def statistics(self) -> dict[str, doc.Field]:
        fit, fields = self.fit, super().statistics()
        if (df := fit.edf - int(fit.has_constant)) and fit.dispersion > 0:
            ratio = max(fit.null_deviance - fit.deviance, 0) / df / fit.dispersion
            ratio = ratio if fit.sandwich_f is None else fit.sandwich_f
            fields["statistic"] = doc.Field(f"F on {df:,.0f} df", ratio, "statistic")
            fields["p_value"] = doc.Field("Pr(>F)", fdtrc(df, fit.error_df, ratio), "p_value")
        return fields

    def methods(self) -> str:
        how = "weighted least squares" if self.fit.row_counts.weighted else "least squares"
        return f"A linear model was fitted by {how}."


class Lm(AdditiveModel, fitted=FittedLm, summary=LmSummary):
    """A linear model, fitted by weighted least squares."""


@record("glm_options")
class GlmOptions(FamilyOptions, WithRowArguments):
    pass


@record("glm")
class FittedGlm(FittedAdditive):
    name = "glm"
    options_type = GlmOptions

    @classmethod
    def family_of(cls, options: GlmOptions) -> Family:
        return options.resolved

    @classmethod
    def prepare(cls, call: Call) -> tuple[Call, Sample]:
        if call.options.resolved.is_survival:
            return FittedCoxGlm.prepare_times(call)
        return super().prepare(call)

    @classmethod
    def solve(cls, call: Call, sample: Sample, response: Response) -> tuple[Solution, Floats]:
        return fit_additive(call, sample, response)

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> "FittedGlm":
        if call.options.resolved.is_survival:
            return FittedCoxGlm.learn_hazard(call, sample)
        solution, means = cls.solve(call, sample, read_response(sample, call.options.resolved))
        return FittedGlm(call, sample.design, sample, solution).with_cache(means=means)


@record("cox_glm")
class FittedCoxGlm(FittedGlm, FittedCox):
    pass


class GlmSummary(AdditiveSummary[FittedGlm]):
    title = "Generalised linear model"

    def methods(self) -> str:
        return (
            "A generalised linear model (Nelder and Wedderburn 1972) with "
            f"{self.fit.family.phrase} was fitted by iteratively reweighted least squares."
        )


class Glm(AdditiveModel, fitted=FittedGlm, summary=GlmSummary):
    """A generalised linear model (Nelder and Wedderburn 1972), fitted by Fisher scoring."""


class CoxGlm(CoxModel, Glm, fitted=FittedCoxGlm, summary=CoxSummary):
    """A proportional hazards model, as R's coxph fits it with ties="breslow"."""


@fitter(FittedLm)
def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    cluster: Any = None,
    vcov: str | None = None,
    offset: Any = None,
) -> Lm:
    """Fit a linear model by least squares.

    Every fitting function begins with these arguments:

    - `formula`: an R formula, as a string.
    - `data`: a pandas or polars frame, an Arrow table, or a dict of columns. `lm`, `glm`, `gam`
      and `qgam` also take the path of Parquet files, or a lazy frame of Dask, polars or pyarrow.
    - `weights`, `subset`: an array, or an R expression over the columns such as `"age > 30"`.
    - `na_action`: `"omit"` drops incomplete rows, and `"fail"` refuses them.
    - `preprocess`: steps to learn in the fit and replay at prediction, such as `["nzv", "corr"]`.
    - `env`: a dict of constants and functions that the formula may name.
    - `cluster`: a column, or its name, that says which rows belong together. Standard errors,
      bootstrap samples and folds then allow for it.

    `lm`, `glm`, `rlm`, `gam` and `smooth_spline` also take `vcov`: `"HC0"` to `"HC3"` for a
    sandwich covariance, which every test and interval then uses.

    `lm`, `glm` and `gam` take `offset`: an expression such as `"log(years)"`, or an array. In `lm`
    and `glm` it is the same as `offset()` in the formula, so predictions include it.

    >>> fit = nl.lm("wage ~ poly(age, 4)", nl.datasets.load("wage"))
    >>> fit.coef.round(1).tolist()
    [111.7, 447.1, -478.3, 125.5, -77.9]
    """
    options = LmOptions(vcov=vcov)
    source = Source(data, weights, subset, env, cluster, offset=offset)
    call = Call(as_text(formula), options, na_action, preprocess, source)
    return model_of(FittedLm.from_call(call))


@fitter(FittedGlm)
def glm(
    formula: str | Sequence[str],
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    cluster: Any = None,
    vcov: str | None = None,
    offset: Any = None,
    family: Any = "gaussian",
    link: Any = None,
) -> Glm:
    """Fit a generalised linear model. The first arguments are those of `lm`.

    - `family`: `"gaussian"`, `"binomial"`, `"poisson"`, `"gamma"`, `"inverse_gaussian"`,
      `"quasibinomial"`, `"quasipoisson"`, `"negative_binomial"` or `"multinomial"`; R's call as a
      string, such as `"quasi(link=log, variance=mu^2)"`; or a statsmodels family.
    - `link`: R's name for it. The default is the family's usual one.

    A binomial response may be 0/1, boolean, two classes, `cbind(successes, failures)`, or a
    proportion with the numbers of trials as `weights`.

    >>> fit = nl.glm("I(wage > 250) ~ poly(age, 4)", nl.datasets.load("wage"), family="binomial")
    >>> round(fit.deviance, 1)
    701.2
    """
    options = GlmOptions(family=family, link=link, vcov=vcov)
    source = Source(data, weights, subset, env, cluster, offset=offset)
    call = Call(as_text(formula), options, na_action, preprocess, source)
    return model_of(FittedGlm.from_call(call))
