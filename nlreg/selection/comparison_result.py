"""What compare() returns: a report, with its plots and the frames behind them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from nlreg.errors import NlregError, check_choice
from nlreg.models.base.scoring.classes import Classified
from nlreg.models.base.scoring.metrics import in_prose
from nlreg.report import document as doc
from nlreg.report.labels import Given, Labels, named
from nlreg.report.paper import HasSections, paper
from nlreg.report.prose import sentences
from nlreg.report.report import Report
from nlreg.selection.scores import Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class HeldOut(NamedTuple):
    """Each model's probabilities for rows that it did not see, which occur `repeats` times each."""

    models: dict[str, Classified]
    repeats: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Report, HasSections):
    """A report on the models `names`, which were ranked by `metric`.

    For classes it has ROC and calibration curves. Their argument `on` is "test" or "folds", and by
    default the test set if there is one. The held-out rows of all the folds make one curve.

    >>> credit = nl.datasets.load("credit")
    >>> fit = nl.glm("Status ~ Seniority + Records", credit[:3000], family="binomial")
    >>> comparison = nl.compare({"glm": fit}, folds=False, test=credit[3000:])
    >>> list(comparison.roc().columns)
    ['model', 'class', 'threshold', 'false_positive_rate', 'true_positive_rate']
    >>> list(comparison.calibration().columns)
    ['model', 'class', 'rows', 'predicted', 'observed', 'lower', 'upper']
    >>> figures = comparison.plot_roc(), comparison.plot_calibration()
    """

    names: tuple[str, ...]
    scores: Scores | None
    metric: str
    response: str
    held_out: dict[str, HeldOut]
    models: doc.Table
    methods: tuple[str, ...]
    findings: str

    @property
    def fold_results(self) -> pd.DataFrame:
        """The metric in each fold, with a column for each model.

        >>> nl.compare([nl.lm("mpg ~ weight", nl.datasets.load("auto"))]).fold_results.shape
        (10, 1)
        """
        if self.scores is None:
            raise NlregError("These models were compared on a test set alone, with no folds.")
        frame = pd.DataFrame(self.scores.by_fold[self.metric].T, columns=self.names, copy=True)
        return frame.rename_axis("fold")

    def roc(self, on: str | None = None) -> pd.DataFrame:
        """Each model's ROC curve, as for a score's `roc`."""
        return _stacked({name: each.roc() for name, each in self._rows(on).models.items()})

    def calibration(self, on: str | None = None) -> pd.DataFrame:
        """Each model's calibration curve, as for a score's `calibration`."""
        models, repeats = self._rows(on)
        return _stacked({name: each.calibration(repeats) for name, each in models.items()})

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Each model's resampled error with one standard error, and any test error.

        >>> figure = nl.compare([nl.lm("mpg ~ weight", nl.datasets.load("auto"))]).plot()
        """
        from nlreg.plots.selection import plot_comparison

        return plot_comparison(self.table, metric=self.metric, ax=ax)

    def plot_roc(self, on: str | None = None, *, labels: Given = None, ax: Any = None) -> "Figure":
        """The models' ROC curves. With three or more classes, each has a panel."""
        from nlreg.plots.scores import plot_roc

        areas = {name: each.areas() for name, each in self._rows(on).models.items()}
        response, names = self._words(on, labels)
        return plot_roc(self.roc(on), areas=areas, names=names, response=response, ax=ax)

    def plot_calibration(
        self, on: str | None = None, *, labels: Given = None, ax: Any = None
    ) -> "Figure":
        """The observed shares against the models' predicted probabilities."""
        from nlreg.plots.scores import plot_calibration

        response, names = self._words(on, labels)
        return plot_calibration(self.calibration(on), names=names, response=response, ax=ax)

    def sections(self, labels: Given | Labels = None) -> Report:
        """Methods and Results for the comparison, which `report` writes.

        >>> nl.compare([nl.lm("mpg ~ weight", nl.datasets.load("auto"))]).report("models.html")
        """
        from nlreg.plots import canvas

        labelled = self.styled(labels=labels)
        with canvas.detached():
            figures = list(labelled._figures())
        results = sentences(
            self.findings,
            "@metrics gives other measures." if len(self.for_paper) > 1 else "",
            "@roc shows the ROC curves, and @calibration the calibration." if self.held_out else "",
        )
        items = [
            "# Methods",
            *(doc.Note(text, cites=True) for text in self.methods),
            (self.models, "", "models"),
            "# Results",
            doc.Note(results),
            *(part for part in self.parts if isinstance(part, doc.Note)),
            *((part, "", part.name) for part in self.for_paper if isinstance(part, doc.Table)),
            *figures,
        ]
        return paper(items, f"{self.title} of {named(self.response)}", labelled.style.labels)

    def _figures(self) -> Iterator[tuple["Figure", str, str]]:
        yield (
            self.plot(),
            f"The held-out {in_prose(self.metric)} of each model, ± 1 standard error.",
            "errors",
        )
        if self.held_out:
            rows = "the test set" if "test" in self.held_out else "the held-out rows of all folds"
            yield self.plot_roc(), f"ROC curves, on {rows}.", "roc"
            caption = (
                f"Calibration on {rows}, in groups with similar predicted probabilities. A "
                "calibrated model follows the diagonal."
            )
            yield self.plot_calibration(), caption, "calibration"

    def _rows(self, on: str | None) -> HeldOut:
        if not self.held_out:
            raise NlregError(
                "ROC and calibration curves are for models of classes, and not all of these take "
                f"{self.response} as one. For a response of 0 and 1, give each family='binomial'."
            )
        default = next(iter(self.held_out))
        return self.held_out[default if on is None else check_choice("on", on, self.held_out)]

    def _words(self, on: str | None, given: Given) -> tuple[str, dict[str, str]]:
        """The labels of the response, and of each class that has a curve."""
        labels, first = self.style.labels.updated(given), next(iter(self._rows(on).models.values()))
        names = {name: labels.level(self.response, name) for name in first.outcomes}
        return labels.name(self.response), names


def _stacked(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=["model"]).reset_index("model").reset_index(drop=True)
