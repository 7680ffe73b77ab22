"""How a kind of fit is put into words and tables."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd

from nlreg.data.table import Variable
from nlreg.errors import NlregError, check_choice
from nlreg.inference import wald
from nlreg.inference.importance import Importance
from nlreg.models.base import wording
from nlreg.models.base.check_report import failures
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.journal import Request
from nlreg.models.base.journal_averages import average_table
from nlreg.models.base.response import check_exponentiable
from nlreg.report import document as doc
from nlreg.report.equation import Equation, Name, Summand
from nlreg.report.labels import named
from nlreg.report.prose import listed
from nlreg.report.report import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

F = TypeVar("F", bound=Fitted)

PANELS = 9  # drawn by default


class Summary(Generic[F]):
    """The parts of a fit's report. They read its numbers alone, so they need no training rows."""

    def __init__(self, fit: F) -> None:
        self.fit = fit

    # ---- What a model supplies ----

    title: ClassVar[str]

    def methods(self) -> str:
        """What was fitted and how, in a few sentences for a paper.

        Cite a work by its key in report/references.py, as in "(Wood 2011)".
        """
        raise NotImplementedError

    # ---- What a model may change ----

    # Whether its coefficients mean anything beside another model's. A network's weights do not.
    has_comparable_coefficients: ClassVar[bool] = True

    def coefficients(self) -> doc.Table:
        """The whole table of coefficients, which begins with `term` and `estimate`."""
        return self.coefficient_table("Coefficients", "Estimate")

    def settings(self) -> list[doc.Field]:
        """Lines of the summary between the formula and the rows used."""
        return []

    def body(self) -> list[doc.Part]:
        """The summary's tables, importance aside."""
        return [self.coefficients()]

    def smooths(self) -> doc.Table | None:
        """The tests of its smooths, if it has any."""
        return None

    def statistics(self) -> dict[str, doc.Field]:
        """The summary's measures of fit, keyed by their columns in `glance()`."""
        fit = self.fit
        fields = {
            "edf": doc.Field("Effective df", fit.edf, "df"),
            "df_residual": doc.Field("Residual df", fit.df_residual, "df"),
        }
        if not fit.family.has_saturated_fit:
            return fields | {"r_squared": doc.Field("Cox–Snell R²", fit.r_squared, "percent")}
        explained = "R²" if fit.family.is_least_squares else "Deviance explained"
        return fields | {
            "gcv": doc.Field("GCV", fit.gcv, "number"),
            "deviance": doc.Field("Deviance", fit.deviance, "number"),
            "r_squared": doc.Field(explained, fit.r_squared, "percent"),
        }

    def ending(self) -> str:
        """How the solver stopped, or "" if there is nothing to say."""
        return "" if self.fit.converged else "The fit did not converge."

    @property
    def loss_name(self) -> str:
        return "mean squared error" if self.fit.family.is_least_squares else "mean deviance"

    def importance(self, method: str | None = None) -> Importance:
        check_choice("method", method or "permutation", ["permutation"])
        return Importance(
            variables=[variable.name for variable in self.fit.variables],
            measure=self.fit.permutation_rises,
            name="loss_increase",
            label="Loss increase",
            note=(
                f"Permutation importance: the increase in {self.loss_name} when the variable is "
                "shuffled, scaled so that the largest is 100."
            ),
        )

    def equation(self) -> Equation:
        names = ", ".join(variable.name for variable in self.fit.variables)
        summand = Summand(None, (Name(f"f({names})"),))
        return Equation(self.fit.design.response_label or "", (summand,), note=self.methods())

    def panel_variables(self) -> list[list[Variable]]:
        """What `plot()` draws by default."""
        return [list(map(self.fit.variable, group)) for group in self.effect_variables()[:PANELS]]

    def effect_variables(self) -> Sequence[tuple[str, ...]]:
        """The variables, and pairs of them, that have an effect to draw."""
        return [(name,) for name in self.importance().ranked]

    def own_figures(self) -> Iterator[tuple["Figure", str]]:
        """The plots that only this model has, with their captions."""
        return iter(())

    def term_tests(self) -> doc.Table:
        """The table of `anova` for this fit alone."""
        raise NotImplementedError

    def tests_among(self, fits: Sequence[Fitted]) -> doc.Table | None:
        """The table of `anova` for these fits, if they are all of a kind that has its own."""
        return None

    # ---- What a model may change in a paper ----

    def name_in_words(self) -> str:
        """The kind of model, for a title."""
        return self.title

    def response_name(self) -> str:
        return wording.response(self.fit)

    def outcome_in_words(self) -> str:
        """What the estimates are effects on."""
        return wording.outcome(self.fit)

    def response_in_words(self) -> str:
        """A sentence that names the response, and its event or classes."""
        return wording.response_sentence(self.fit)

    def terms_in_words(self) -> str:
        """Sentences on the predictors."""
        names = [named(variable.name) for variable in self.fit.variables]
        if len(names) > 1:
            return f"The predictors were {listed(names)}."
        return f"The predictor was {names[0]}." if names else ""

    def smoothness_in_words(self) -> str:
        """How any smoothing parameters were chosen, where `methods` does not say."""
        return ""

    def estimation_in_words(self) -> str:
        """Sentences on the inference, for a second paragraph."""
        return ""

    def findings(self) -> str:
        """Sentences on its `paper_tables`, each of which "@" and its name cite."""
        names = [f"@{table.name}" for table in self.paper_tables()]
        return f"The fitted model is described further in {listed(names)}." if names else ""

    def measures_note(self) -> str:
        """What a paper's reader must know of the `statistics`."""
        return ""

    def cautions(self) -> str:
        """What a paper's reader must be told of how the fit ended, or ""."""
        return "" if self.fit.converged else "The fit did not converge."

    def journal_table(self, request: Request) -> Report:
        return average_table(self.fit, request)

    def paper_tables(self) -> list[doc.Table]:
        """Those that follow the journal's table. By default, the summary's, if not too long."""
        tables = [part for part in self.body() if isinstance(part, doc.Table)]
        return [table for table in tables if not table.is_excerpt]

    # ---- The whole ----

    def coefficient_table(
        self, title: str, heading: str, note: str = "", shown: int | None = None
    ) -> doc.Table:
        names, values = self.fit.coefficients
        columns = (doc.Column("term", "", names, "text"), doc.Column("estimate", heading, values))
        is_excerpt = not self.has_comparable_coefficients
        return doc.Table("coefficients", title, columns, note, shown, is_excerpt=is_excerpt)

    def tidy(self, *, conf_int: bool, exponentiate: bool, level: float) -> pd.DataFrame:
        fit, frame = self.fit, self.coefficients().frame()
        if (conf_int or exponentiate) and fit.covariance is None:
            raise NlregError(
                f"The coefficients of {fit.name}() have no covariance, and so no intervals or "
                "ratios. Use avg_comparisons(bootstrap=200)."
            )
        if conf_int:
            half = wald.multiplier(level, fit.error_df) * frame["std_error"]
            frame["lower"], frame["upper"] = frame["estimate"] - half, frame["estimate"] + half
        if exponentiate:
            check_exponentiable(fit.design, fit.family)
            columns = frame.columns.intersection(["estimate", "lower", "upper"])
            with np.errstate(over="ignore"):
                frame[columns] = np.exp(frame[columns])
        return frame

    def rows_used(self) -> str:
        counts = self.fit.row_counts
        dropped = {"incomplete": counts.incomplete, "left out": counts.left_out}
        reasons = ", ".join(f"{count} {reason}" for reason, count in dropped.items() if count)
        text = f"{self.fit.nobs} used, weighted" if counts.weighted else f"{self.fit.nobs} used"
        return f"{text} ({reasons})" if reasons else text

    def report(self) -> Report:
        fit = self.fit
        head = [doc.Field("Formula", fit.design.formula), *self.settings()]
        if offset := fit.call.offset_text:
            if not fit.offset_argument_predicts:
                offset += "; as in mgcv, it is in the fitted values and left out of predictions"
            head.append(doc.Field("Offset", offset))
        if fit.covariance_name:
            head.append(doc.Field("Covariance", fit.covariance_name))
        head.append(doc.Field("Rows", self.rows_used()))
        head += [doc.Field("Preprocessing", step) for step in fit.design.preprocessing]
        statistics, notes = self.statistics(), [*failures(fit), self.ending()]
        if sampled := fit.row_counts.sampled:
            notes.append(f"Importance and checks are from a sample of {sampled:,} of the rows.")
        if "gcv" in statistics and not fit.gcv_is_meaningful:
            statistics["gcv"] = doc.Field("GCV", "not meaningful")
            notes.append("The effective df is near the number of rows, where GCV means nothing.")
        parts = [doc.Fields(tuple(head)), *self.body()]
        if fit.variables:
            parts.append(self.importance().table())
        parts.append(doc.Fields(tuple(statistics.values()), "Fit", compact=True))
        parts += [doc.Note(note) for note in notes if note]
        return Report(self.title, tuple(parts)).styled(labels=fit.labels)
