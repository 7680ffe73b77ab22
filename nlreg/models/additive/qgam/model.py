"""Additive quantile regression: what users call and see."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import pandas as pd

from nlreg.errors import NlregError
from nlreg.formula.language.lists import as_text
from nlreg.models.additive.gam import Gam
from nlreg.models.additive.qgam.fitted import FittedQgam, QgamOptions
from nlreg.models.additive.qgam.summary import QgamSummary
from nlreg.models.base.call import Call, Source
from nlreg.models.base.model import fitter, model_of


def _no_likelihood() -> NoReturn:
    raise NlregError(
        "A quantile model has no likelihood, and so no AIC or BIC. Use compare(), which ranks "
        "models by their held-out pinball loss, or anova()."
    )


class Qgam(Gam, fitted=FittedQgam, summary=QgamSummary):
    """An additive model of one or several quantiles. Its deviance is the pinball loss.

    >>> fit = nl.qgam("wage ~ s(age)", nl.datasets.load("wage"), qu=[0.1, 0.9])
    >>> fit.calibration["share_below"].round(1).tolist()
    [0.1, 0.9]
    """

    fit: FittedQgam

    @property
    def calibration(self) -> pd.DataFrame:
        """A row for each quantile: `qu`, `share_below`, `pinball`, `edf`, `lsig`, `bandwidth`."""
        return self._summary.calibration().frame()

    @property
    def loglik(self) -> float:
        """Refused, as a quantile has no likelihood."""
        _no_likelihood()

    @property
    def aic(self) -> float:
        """Refused, as `loglik` is."""
        _no_likelihood()

    @property
    def bic(self) -> float:
        """Refused, as `loglik` is."""
        _no_likelihood()


@fitter(FittedQgam)
def qgam(
    formula: str | Sequence[str],
    data: Any,
    qu: float | Sequence[float] = 0.5,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    cluster: Any = None,
    vcov: str | None = None,
    lsig: float | Sequence[float] | None = None,
    err: float | Sequence[float] | None = None,
    select: bool = False,
) -> Qgam:
    """Fit quantiles of the response by additive models. The other arguments are those of `gam`.

    A second formula, as in `["y ~ s(x)", "~ s(x)"]`, models the spread of the response. The
    learning rate then varies with it, which gives better fits and bands where the noise is unequal.

    - `qu`: the quantile, or several. Their predictions never cross.
    - `lsig`: minus the logarithm of the learning rate. By default it is calibrated.
    - `err`: a bound on how far rounding the loss may move the share of responses below the fit.
      By default the rounding is chosen from the residuals of a Gaussian fit.

    >>> mcycle = nl.datasets.load("mcycle")
    >>> fit = nl.qgam(["accel ~ s(times, k=20)", "~ s(times)"], mcycle, qu=[0.1, 0.5, 0.9])
    >>> fit.predict({"times": [20]}).columns.tolist()
    [0.1, 0.5, 0.9]
    """
    options = QgamOptions(qu=qu, lsig=lsig, err=err, select=select, vcov=vcov)
    source = Source(data, weights, subset, env, cluster)
    call = Call(as_text(formula), options, na_action, preprocess, source)
    return model_of(FittedQgam.from_call(call))
