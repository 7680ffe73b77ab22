"""Robust linear regression with Huber's loss."""

from collections.abc import Mapping
from typing import Any, Self

from nlreg.errors import check_number
from nlreg.families.huber import HUBER_K, Huber
from nlreg.formula.sample import Sample
from nlreg.models.additive.basis_growth import fit_additive
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.model import AdditiveModel
from nlreg.models.additive.options import CovarianceOptions
from nlreg.models.additive.summary import AdditiveSummary
from nlreg.models.base.call import Call, Source
from nlreg.models.base.model import fitter, model_of
from nlreg.models.base.response import read_response
from nlreg.records import (
    record,
)
from nlreg.report import document as doc


@record("rlm_options")
class RlmOptions(CovarianceOptions):
    k: float = HUBER_K

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "k", check_number("k", self.k, above=0))


@record("rlm")
class FittedRlm(FittedAdditive):
    name = "rlm"
    options_type = RlmOptions
    reads_large_data = False

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        response = read_response(sample, Huber(k=call.options.k, estimated=True))
        solution, means = fit_additive(call, sample, response)
        return cls(call, sample.design, sample, solution).with_cache(means=means)


class RlmSummary(AdditiveSummary[FittedRlm]):
    title = "Robust linear model"

    def settings(self) -> list[doc.Field]:
        return [doc.Field("Loss", f"Huber, k = {self.fit.call.options.k:g}")]

    def methods(self) -> str:
        return (
            "A linear model was fitted by M-estimation with Huber's loss "
            f"(Huber 1964) and the tuning constant {self.fit.call.options.k:g}. The scale was "
            "estimated from the median absolute residual."
        )


class Rlm(AdditiveModel, fitted=FittedRlm, summary=RlmSummary):
    """Huber's (1964) M-estimate, with the scale taken from the median absolute residual."""


@fitter(FittedRlm)
def rlm(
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
    k: float = HUBER_K,
) -> Rlm:
    """Fit a linear model that resists outliers in the response. The first arguments are `lm`'s.

    Rows more than `k` robust standard deviations from the fit are down-weighted.

    >>> line = {"x": range(10), "y": [0.1, 0.9, 2.1, 2.9, 4.1, 40, 6.1, 6.9, 8.1, 8.9]}
    >>> fit = nl.rlm("y ~ x", line)
    >>> round(float(fit.coef["x"]), 1), int(fit.robustness_weights.idxmin())
    (1.0, 5)
    """
    options = RlmOptions(k=k, vcov=vcov)
    source = Source(data, weights, subset, env, cluster)
    call = Call(formula, options, na_action, preprocess, source)
    return model_of(FittedRlm.from_call(call))
