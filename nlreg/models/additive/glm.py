"""Linear and generalised linear models."""

from collections.abc import Mapping
from typing import Any, Self

from scipy.special import fdtrc

from nlreg.families import GAUSSIAN
from nlreg.formula.sample import Sample
from nlreg.models.additive.basis_growth import fit_additive
from nlreg.models.additive.model import AdditiveModel
from nlreg.models.base.call import Call, fitter
from nlreg.models.base.response import FamilyOptions, read_response
from nlreg.records import record
from nlreg.report import document as doc


@record("lm_options")
class LmOptions:
    """`lm` has no arguments of its own."""


@record("lm")
class Lm(AdditiveModel):
    """A linear model, fitted by weighted least squares."""

    _name = "lm"
    _title = "Linear model"

    @classmethod
    def _fit(cls, call: Call, sample: Sample) -> Self:
        fit, fitted = fit_additive(sample, read_response(sample, GAUSSIAN))
        return cls(call, sample.design, sample, fit)._knowing(_fitted=fitted)

    def _settings(self) -> list[doc.Field]:
        return []

    def _statistics(self) -> dict[str, doc.Field]:
        fields, df = super()._statistics(), self.edf - self._has_constant
        if df and self._dispersion > 0:
            ratio = max(self.null_deviance - self.deviance, 0) / df / self._dispersion
            fields["statistic"] = doc.Field(f"F on {df:,.0f} df", ratio, "statistic")
            fields["p_value"] = doc.Field("Pr(>F)", fdtrc(df, self.df_residual, ratio), "p_value")
        return fields

    def _methods(self) -> str:
        return f"A linear model was fitted by {'weighted ' * self._sample.weighted}least squares."


@record("glm_options")
class GlmOptions(FamilyOptions):
    pass


@record("glm")
class Glm(AdditiveModel):
    """A generalised linear model (Nelder and Wedderburn 1972), fitted by Fisher scoring."""

    _name = "glm"
    _title = "Generalised linear model"

    @classmethod
    def _fit(cls, call: Call, sample: Sample) -> Self:
        fit, fitted = fit_additive(sample, read_response(sample, call.options.resolved))
        return cls(call, sample.design, sample, fit)._knowing(_fitted=fitted)

    def _methods(self) -> str:
        return (
            f"A generalised linear model with {self._family.phrase} was "
            "fitted by iteratively reweighted least squares. Coefficients have Wald tests."
        )


@fitter(Lm)
def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
) -> Lm:
    """Fit a linear model by least squares.

    Every fitting function begins with these arguments:

    - `formula`: an R formula, as a string.
    - `data`: a pandas or polars frame, an Arrow table, or a dict of columns.
    - `weights`, `subset`: an array, or an R expression over the columns such as `"age > 30"`.
    - `na_action`: `"omit"` drops incomplete rows, and `"fail"` refuses them.
    - `preprocess`: steps to learn in the fit and replay at prediction, such as `["nzv", "corr"]`.
    - `env`: a dict of constants and functions that the formula may name.

    >>> fit = nl.lm("wage ~ poly(age, 4)", nl.datasets.load("wage"))
    >>> fit.coef.round(1).tolist()
    [111.7, 447.1, -478.3, 125.5, -77.9]
    """
    return Lm._run(LmOptions(), locals())


@fitter(Glm)
def glm(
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
    return Glm._run(GlmOptions(family, link), locals())
