"""loess(), and what users can ask of its fit."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from nlreg.models.base.call import Call, Source
from nlreg.models.base.model import Model, fitter, model_of
from nlreg.models.loess.fitted import FittedLoess
from nlreg.models.loess.options import LoessOptions
from nlreg.models.loess.summary import LoessSummary
from nlreg.numerics.threads import single_blas


class Loess(Model, fitted=FittedLoess, summary=LoessSummary):
    """A local regression. Like any memory-based smoother, it keeps its training values.

    >>> fit = nl.loess("accel ~ times", nl.datasets.load("mcycle"), span=0.3)
    >>> print(f"{fit.span} {fit.enp:.0f} {fit.sigma:.0f}", fit.smooths["term"][0])
    0.3 11 23 lo(times)
    """

    fit: FittedLoess

    @property
    def span(self) -> float:
        """The span in use, whether it was given or chosen."""
        return self.fit.span

    @property
    def enp(self) -> float:
        """The equivalent number of parameters that R prints, tr SS′."""
        return self.fit.enp

    @property
    def sigma(self) -> float:
        """The residual standard error, √(RSS/δ₁); NaN if the fit interpolates."""
        return self.fit.sigma

    @property
    @single_blas()
    def smooths(self) -> pd.DataFrame:
        """The smooth's `edf`, and its tests against a constant and a linear fit, in one row."""
        return self._summary.smooths().frame()


@fitter(FittedLoess)
def loess(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    cluster: Any = None,
    span: float | str = 0.75,
    degree: int = 2,
    family: str = "gaussian",
    parametric: str | Sequence[str] = (),
    normalize: bool = True,
    surface: str = "interpolate",
) -> Loess:
    """Local regression on one to four numeric predictors.

    At each point a polynomial of this `degree` is fitted to the nearest floor(n · `span`) rows,
    with tricube weights. `span="GCV"` chooses the span, and `family="symmetric"` resists outliers.
    Predictors named in `parametric` do not count in distances; `normalize=False` measures distance
    in the predictors' own units. Unless `surface="direct"`, the surface is interpolated on many
    rows, to within 0.5% of its standard deviation, and a curve is interpolated across wide gaps.

    >>> fit = nl.loess("accel ~ times", nl.datasets.load("mcycle"), span=0.3)
    >>> round(fit.edf, 1)
    12.5
    >>> fit.predict({"times": [20]}, interval="confidence").round(1)
         fit   se  lower  upper
    0 -110.2  6.9 -124.0  -96.5
    """
    options = LoessOptions(
        span=span,
        degree=degree,
        family=family,
        parametric=parametric,  # type: ignore[arg-type]
        normalize=normalize,
        surface=surface,
    )
    source = Source(data, weights, subset, env, cluster)
    call = Call(formula, options, na_action, preprocess, source)
    return model_of(FittedLoess.from_call(call))
