"""What users can ask of a Cox model, where that differs from other sums of terms."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from nlreg.errors import NlregError, check_choice
from nlreg.formula.language.lists import updated
from nlreg.models.additive.model import AdditiveModel
from nlreg.models.additive.summary import AdditiveSummary
from nlreg.models.additive.survival import frames, prediction
from nlreg.models.additive.survival.curves import OverTime
from nlreg.models.additive.survival.fitted import FittedCox
from nlreg.models.additive.survival.spelling import has_bare_time
from nlreg.models.base import effects
from nlreg.models.base.margins.report import Margins
from nlreg.models.base.model import Model, model_of
from nlreg.models.base.not_offered import OF_PREDICT, advising
from nlreg.models.base.questions import Names
from nlreg.numerics.threads import single_blas
from nlreg.report.labels import Given

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OWN_TIME = "survival to each row's own time"


class CoxModel(AdditiveModel):
    """A proportional hazards model (Cox 1972): what `gam` and `glm` give for `family="cox.ph"`.

    >>> rossi = nl.datasets.load("rossi")
    >>> fit = nl.glm("Surv(week, arrest) ~ fin + age + prio", rossi, family="cox.ph")
    >>> fit.tidy(exponentiate=True)["estimate"].round(2).tolist()
    [0.71, 0.94, 1.1]
    >>> fit.events, round(fit.concordance, 2)
    (114, 0.63)
    """

    fit: FittedCox

    @property
    def events(self) -> int:
        """The number of rows that have an event."""
        return self.fit.event_count

    @property
    def concordance(self) -> float:
        """Harrell's C: how often, of two rows in a stratum, the riskier has its event first."""
        return self.fit.concordance

    @property
    def fitted(self) -> pd.Series:
        """As in mgcv, each row's probability of surviving past its own time."""
        return self._by_row(np.exp(-self.fit.means), "fitted")

    @property
    def residuals(self) -> pd.Series:
        """Martingale residuals: each row's status less its cumulative hazard."""
        return self._by_row(self.fit.residuals, "residual")

    def resid(self, type: str = "deviance") -> pd.Series:
        """Residuals: "deviance", "martingale", "pearson", or "quantile", which should be normal.

        >>> fit = nl.glm("Surv(week, arrest) ~ age", nl.datasets.load("rossi"), family="cox.ph")
        >>> bool(abs(fit.resid("martingale").sum()) < 1e-9)
        True
        """
        check_choice("type", type, ("deviance", "martingale", "response", "pearson", "quantile"))
        if type == "pearson":  # a row that is censored before any event expects none, and has none
            return self._by_row(self.fit.residuals / np.sqrt(self.fit.means.clip(1e-300)), type)
        if type == "quantile":
            return self.diagnostics()["standardized"].rename(type)
        values = self.fit.deviance_residuals if type == "deviance" else self.fit.residuals
        return self._by_row(values, type)

    @advising(OF_PREDICT)
    @single_blas()
    def predict(
        self,
        newdata: Any = None,
        type: str = "response",
        se: bool = False,
        interval: str | None = None,
        level: float = 0.95,
        *,
        exclude: Names = None,
        q: Any = None,
        times: Any = None,
    ) -> Any:
        """Predict `newdata`, or the training rows. `type` is one of:

        - "survival" or "response", the probability of surviving past each of `times`, with a
          column for each; without `times`, past the row's own time. "cdf" is one less that;
        - "link", the log relative hazard, and "risk", the relative hazard;
        - "quantile", the times by which the shares `q` have had the event; NaN if not reached;
        - "terms" or "lpmatrix", as for any sum of terms.

        >>> fit = nl.glm("Surv(week, arrest) ~ age", nl.datasets.load("rossi"), family="cox.ph")
        >>> fit.predict({"age": [20, 40]}, type="survival", times=52, se=True).round(2)
            fit    se  lower  upper
        0  0.67  0.03   0.61   0.73
        1  0.91  0.03   0.82   0.96
        """
        return prediction.predict(
            self.fit,
            newdata,
            type=type,
            se=se,
            interval=interval,
            level=level,
            exclude=exclude,
            q=q,
            times=times,
        )

    @single_blas()
    def survival_curves(
        self, newdata: Any = None, *, times: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """The frame behind `plot_survival()`: `curve`, `time`, `fit`, `se`, `lower` and `upper`.

        >>> fit = nl.glm("Surv(week, arrest) ~ age", nl.datasets.load("rossi"), family="cox.ph")
        >>> fit.survival_curves(times=[26, 52])["fit"].round(2).tolist()
        [0.88, 0.74]
        """
        return frames.survival_curves(self.fit, newdata, times, level)

    def plot_survival(
        self,
        newdata: Any = None,
        *,
        times: Any = None,
        level: float = 0.95,
        labels: Given = None,
        ax: Any = None,
    ) -> "Figure":
        """A survival curve for each row of `newdata`, or the mean curve of each stratum's rows.

        >>> fit = nl.glm("Surv(week, arrest) ~ age", nl.datasets.load("rossi"), family="cox.ph")
        >>> figure = fit.plot_survival({"age": [20, 40]})
        """
        from nlreg.plots.survival import plot_curves

        fit = self.fit.labelled(labels)
        frame = model_of(fit).survival_curves(newdata, times=times, level=level)
        if (count := frame["curve"].nunique()) > frames.MOST_CURVES:
            raise NlregError(
                f"That is {count:,} curves, and a plot shows at most {frames.MOST_CURVES}. Give "
                "newdata with a row for each curve that you want."
            )
        return plot_curves(frame, fit.labels.name(fit.follow_up.time_label), ax=ax)

    def diagnostics(self) -> pd.DataFrame:
        """The frame behind `plot_diagnostics()`. `fitted` is the linear predictor.

        >>> fit = nl.glm("Surv(week, arrest) ~ age", nl.datasets.load("rossi"), family="cox.ph")
        >>> list(fit.diagnostics().columns)
        ['fitted', 'time', 'observed', 'residual', 'standardized', 'schoenfeld']
        """
        return frames.diagnostics(self.fit)

    def plot_diagnostics(self, *, labels: Given = None, ax: Any = None) -> "Figure":
        """Martingale and quantile residuals, their Q-Q plot, and Schoenfeld residuals over time.

        >>> fit = nl.glm("Surv(week, arrest) ~ age", nl.datasets.load("rossi"), family="cox.ph")
        >>> figure = fit.plot_diagnostics()
        """
        from nlreg.plots.survival import plot_diagnostics

        time = self.fit.labelled(labels).labels.name(self.fit.follow_up.time_label)
        return plot_diagnostics(self.diagnostics(), time, ax=ax)

    def effects(self, variable: str | Sequence[str], scale: str | None = None) -> pd.DataFrame:
        """The frame behind the effect plot of a variable, or of a pair of them.

        >>> fit = nl.glm("Surv(week, arrest) ~ age", nl.datasets.load("rossi"), family="cox.ph")
        >>> list(fit.effects("age").columns)
        ['age', 'fit', 'se', 'lower', 'upper']
        """
        return effects.effect_frame(self._effects_summary(scale), variable, scale)

    def plot(
        self,
        variables: Any = None,
        *,
        scale: str | None = None,
        residuals: bool = False,
        rug: bool = True,
        same_scale: bool = True,
        labels: Given = None,
        ax: Any = None,
    ) -> "Figure":
        """A panel for each effect on the log hazard.

        >>> fit = nl.gam("Surv(week, arrest) ~ s(age)", nl.datasets.load("rossi"), family="cox.ph")
        >>> figure = fit.plot()
        """
        from nlreg.models.base.figures import plot_effects

        summary = self._effects_summary(scale, labels)
        return plot_effects(
            summary,
            variables,
            scale=scale,
            residuals=residuals,
            rug=rug,
            same_scale=same_scale,
            ax=ax,
        )

    def _effects_summary(self, scale: str | None, labels: Given = None) -> Any:
        if scale == "response":
            return AdditiveSummary(OverTime.of(self.fit, _OWN_TIME).labelled(labels))
        return self._labelled_summary(labels)

    def _asked(self, arguments: dict[str, Any]) -> Model:
        """The model that answers a question on the scale that it asks for."""
        if arguments.get("scale", "response") != "response":
            return Model(self.fit)
        at, times = arguments.get("at"), self.fit.follow_up.time_variables
        is_set = isinstance(at, Mapping) and all(each.name in at for each in times)
        return Model(OverTime.of(self.fit, "survival" if is_set else _OWN_TIME))

    def avg_predictions(self, **arguments: Any) -> Margins:
        """The mean probability of surviving past a time, which `at` sets as it does a predictor.

        >>> fit = nl.glm("Surv(week, arrest) ~ fin", nl.datasets.load("rossi"), family="cox.ph")
        >>> fit.avg_predictions(at={"week": 52}, by="fin").table["estimate"].round(2).tolist()
        [0.7, 0.78]
        """
        return self._asked(arguments).avg_predictions(**arguments)

    def avg_slopes(self, variables: Names = None, **arguments: Any) -> Margins:
        """The mean derivative of that probability or, with `scale="link"`, of the log hazard.

        >>> fit = nl.glm("Surv(week, arrest) ~ age", nl.datasets.load("rossi"), family="cox.ph")
        >>> fit.avg_slopes("age", at={"week": 52}).table["estimate"].round(3).tolist()
        [0.016]
        """
        names = [variables] if isinstance(variables, str) else list(variables or ())
        if any(each.name in names for each in self.fit.follow_up.time_variables):
            raise NlregError(
                "A survival curve is a step function, which has no slope in time. Compare two "
                "times with avg_comparisons()."
            )
        return self._asked(arguments).avg_slopes(variables, **arguments)

    def avg_comparisons(self, variables: Any = None, **arguments: Any) -> Margins:
        """The mean change in it. `scale="link"` with `exponentiate=True` gives hazard ratios.

        >>> fit = nl.glm("Surv(week, arrest) ~ fin", nl.datasets.load("rossi"), family="cox.ph")
        >>> ratio = fit.avg_comparisons("fin", scale="link", exponentiate=True)
        >>> ratio.table["estimate"].round(2).tolist()
        [0.69]
        """
        return self._asked(arguments).avg_comparisons(variables, **arguments)

    @single_blas()
    def simulate(
        self,
        new: Any = None,
        n: int = 1000,
        what: str = "response",
        seed: int = 0,
        *,
        exclude: Names = None,
    ) -> pd.DataFrame:
        """Rows × draws of times to the event, which are infinite if later than any that was seen.

        `what="mean"` draws the probability of surviving past the row's time.

        >>> fit = nl.glm("Surv(week, arrest) ~ age", nl.datasets.load("rossi"), family="cox.ph")
        >>> fit.simulate({"age": [20, 40]}, n=500).shape
        (2, 500)
        """
        return prediction.simulate(self.fit, new, n, what, seed, exclude)

    def update(self, formula: Any = None, **changes: Any) -> Self:
        """Refit with another formula, in which `.` is the old side, or with other arguments.

        >>> fit = nl.glm("Surv(week, arrest) ~ age", nl.datasets.load("rossi"), family="cox.ph")
        >>> list(fit.update(". ~ . + prio").coef.index)
        ['age', 'prio']
        """
        keeps_family = "family" not in changes and "weights" not in changes
        if formula and keeps_family and has_bare_time(updated(self.fit.design.expanded, formula)):
            raise NlregError(
                "The new formula has no status. Write its response as a dot or as "
                "Surv(time, status), or give weights= again."
            )
        return super().update(formula, **changes)
