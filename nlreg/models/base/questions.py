"""The questions that users can ask of every model. They follow R's marginaleffects."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from nlreg.models.base import simulation
from nlreg.models.base.check_report import checks_report
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.margins import answers
from nlreg.models.base.margins.answers import Question
from nlreg.models.base.margins.report import Margins
from nlreg.models.base.not_offered import OF_QUESTIONS, advising
from nlreg.numerics.threads import single_blas
from nlreg.report.labels import Given
from nlreg.report.report import Report

Names = str | Sequence[str] | None


class Questions:
    """The methods of `Model` that answer a question with an interval."""

    fit: Fitted

    @advising(OF_QUESTIONS)
    @single_blas()
    def avg_predictions(
        self,
        *,
        at: Mapping[str, Any] | None = None,
        by: Names = None,
        data: Any = None,
        scale: str = "response",
        exclude: Names = None,
        level: float = 0.95,
        simultaneous: bool = False,
        bootstrap: int | None = None,
        cluster: Any = None,
        seed: int = 0,
        labels: Given = None,
    ) -> Margins:
        """The mean prediction over the rows, as a report with a `table` and a `plot()`.

        - `at`: values to set in every row. Each combination gives an estimate.
        - `by`: columns that split the rows as they are.
        - `data`: the rows. The default is those of training, with their weights.
        - `scale`: `"response"` or `"link"`.
        - `exclude`: terms to hold at zero, or `"random"` for all the random effects.
        - `simultaneous`: give intervals that hold for all the estimates at once.
        - `bootstrap`: the number of refits from which to take the standard errors, in place of the
          delta method. They resample the rows, or the fit's clusters, or those in `cluster`.
        - `labels`: the words to print and draw for variables and levels.

        >>> fit = nl.gam("wage ~ s(age) + education", nl.datasets.load("wage"))
        >>> fit.avg_predictions(at={"age": [30, 50]}).table.round(1)
            age  estimate  std_error  lower  upper
        0  30.0     102.5        1.4   99.8  105.2
        1  50.0     117.4        1.2  114.9  119.8
        """
        question = Question(
            at=at,
            by=by,
            data=data,
            scale=scale,
            exclude=exclude,
            level=level,
            simultaneous=simultaneous,
            bootstrap=bootstrap,
            cluster=cluster,
            seed=seed,
        )
        return answers.avg_predictions(self.fit.labelled(labels), question)

    @advising(OF_QUESTIONS)
    @single_blas()
    def avg_slopes(
        self,
        variables: Names = None,
        *,
        at: Mapping[str, Any] | None = None,
        by: Names = None,
        data: Any = None,
        scale: str = "response",
        exclude: Names = None,
        level: float = 0.95,
        adjust: str | None = None,
        simultaneous: bool = False,
        bootstrap: int | None = None,
        cluster: Any = None,
        seed: int = 0,
        labels: Given = None,
    ) -> Margins:
        """The mean derivative of the prediction by each variable; by default, by all of them.

        A factor, or a variable of 0s and 1s, has each level compared with the first. `adjust` is as
        for `avg_comparisons`, and the other arguments are those of `avg_predictions`.

        >>> fit = nl.lm("wage ~ poly(age, 2) * jobclass", nl.datasets.load("wage"))
        >>> fit.avg_slopes("age", by="jobclass").table["estimate"].round(2).tolist()
        [0.81, 0.66]
        """
        question = Question(
            at=at,
            by=by,
            data=data,
            scale=scale,
            exclude=exclude,
            level=level,
            simultaneous=simultaneous,
            bootstrap=bootstrap,
            cluster=cluster,
            seed=seed,
        )
        return answers.avg_slopes(self.fit.labelled(labels), variables, question, adjust)

    @advising(OF_QUESTIONS)
    @single_blas()
    def avg_comparisons(
        self,
        variables: Names | Mapping[str, Any] = None,
        *,
        at: Mapping[str, Any] | None = None,
        by: Names = None,
        data: Any = None,
        scale: str = "response",
        exclude: Names = None,
        level: float = 0.95,
        pairwise: bool = False,
        adjust: str | None = None,
        ratio: bool = False,
        exponentiate: bool = False,
        simultaneous: bool = False,
        bootstrap: int | None = None,
        cluster: Any = None,
        seed: int = 0,
        labels: Given = None,
    ) -> Margins:
        """The mean change in the prediction when a variable changes in every row.

        - `variables`: names, or a dict. For a name alone, each level is compared with the first,
          and a number rises by 1. In a dict, `(30, 50)` compares 50 with 30, `(22, [25, 30])`
          compares each of a list with 22, and `10` is a rise of 10. marginaleffects' words serve
          too: "sd", "2sd", "iqr" and "minmax" for a number, and "reference", "sequential" and
          "pairwise" for levels.
        - `pairwise`: compare every pair of the levels or values.
        - `adjust`: R's name for a way to adjust the p-values, such as `"holm"` or `"BH"`.
        - `ratio`: give the ratio of the mean predictions, such as a risk ratio.
        - `exponentiate`: with `scale="link"`, give odds ratios or rate ratios.

        The other arguments are those of `avg_predictions`.

        >>> wage = nl.datasets.load("wage")
        >>> fit = nl.gam("I(wage > 150) ~ s(age) + education", wage, family="binomial")
        >>> odds = fit.avg_comparisons({"age": (30, 50)}, scale="link", exponentiate=True)
        >>> odds.table[["contrast", "estimate", "lower", "upper"]].round(1)
          contrast  estimate  lower  upper
        0  50 / 30       3.5    2.3    5.4
        """
        question = Question(
            at=at,
            by=by,
            data=data,
            scale=scale,
            exclude=exclude,
            level=level,
            simultaneous=simultaneous,
            bootstrap=bootstrap,
            cluster=cluster,
            seed=seed,
        )
        return answers.avg_comparisons(
            self.fit.labelled(labels),
            variables,
            question,
            pairwise=pairwise,
            adjust=adjust,
            ratio=ratio,
            exponentiate=exponentiate,
        )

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
        """A frame of rows × draws, for the rows of `new` or else those of training.

        `what` is `"coef"` for draws from the coefficients' normal posterior, `"mean"` for the means
        that those give, or `"response"` for a new response about each such mean.

        >>> fit = nl.glm("cylinders ~ weight", nl.datasets.load("auto"), family="poisson")
        >>> fit.simulate({"weight": [2000, 4000]}, n=500).shape
        (2, 500)
        """
        return simulation.simulate(self.fit, new, n, what, seed, exclude)

    @single_blas()
    def checks(self, *, labels: Given = None) -> Report:
        """Tests of the model's assumptions. The summary prints those that fail.

        >>> nl.gam("accel ~ s(times)", nl.datasets.load("mcycle")).checks().table["passed"].tolist()
        [False, True, True]
        """
        return checks_report(self.fit.labelled(labels))
