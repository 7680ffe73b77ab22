"""The report of one model on a test set."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nlreg.errors import NlregError, check_number, first_few
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.scoring.classes import Classified
from nlreg.models.base.scoring.estimates import Estimate, estimates
from nlreg.models.base.scoring.metrics import DEFINITIONS, LABELS, Scorer
from nlreg.models.base.scoring.new_rows import read_new_rows
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.report.labels import named, named_level
from nlreg.report.report import Report
from nlreg.report.rounding import format_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LABELS = LABELS | {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "kappa": "Kappa",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Score(Report):
    """A model's metrics on a test set. `score.values["auc"]` is one of them.

    >>> auto = nl.datasets.load("auto")
    >>> score = nl.lm("mpg ~ weight", auto[::2]).score(auto[1::2])
    >>> list(score.values)
    ['rmse', 'mae', 'r_squared']
    """

    values: dict[str, float]
    scorer: Scorer
    predicted: Floats
    response: str

    @property
    def table(self) -> pd.DataFrame:
        """Each `metric`, with its `value` and `std_error`.

        >>> auto = nl.datasets.load("auto")
        >>> list(nl.lm("mpg ~ weight", auto[::2]).score(auto[1::2]).table["metric"])
        ['rmse', 'mae', 'r_squared']
        """
        return super().table.assign(metric=list(self.values))

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The "metrics" and, for classes, "confusion"; with three or more, also "classes".

        >>> auto = nl.datasets.load("auto")
        >>> list(nl.lm("mpg ~ weight", auto[::2]).score(auto[1::2]).tables)
        ['metrics']
        """
        return super().tables | {"metrics": self.table}

    @property
    def confusion(self) -> pd.DataFrame:
        """The confusion matrix: a row for each observed class, a column for each predicted one.

        >>> credit = nl.datasets.load("credit")
        >>> fit = nl.glm("Status ~ Seniority + Records", credit[:3000], family="binomial")
        >>> fit.score(credit[3000:]).confusion.sum(axis=1).to_dict()
        {'bad': 420, 'good': 1034}
        """
        classified = self._classified("confusion matrix")
        observed, predicted = (
            pd.Index(classified.classes, name=n) for n in ("observed", "predicted")
        )
        return pd.DataFrame(_counts(classified), observed, predicted)

    def roc(self) -> pd.DataFrame:
        """The `false_positive_rate` and `true_positive_rate` of a `class` at each `threshold`.

        >>> credit = nl.datasets.load("credit")
        >>> fit = nl.glm("Status ~ Records", credit[:3000], family="binomial")
        >>> len(fit.score(credit[3000:]).roc())
        3
        """
        return self._classified("ROC curve").roc()

    def calibration(self) -> pd.DataFrame:
        """The `observed` share of a `class`, with limits, in groups by `predicted` probability.

        >>> credit = nl.datasets.load("credit")
        >>> fit = nl.glm("Status ~ Age + Amount", credit[:3000], family="binomial")
        >>> len(fit.score(credit[3000:]).calibration())
        10
        """
        return self._classified("calibration curve").calibration()

    def plot(self, *, ax: Any = None) -> "Figure":
        """For classes, the ROC and calibration curves. For numbers, observed against predicted.

        >>> auto = nl.datasets.load("auto")
        >>> figure = nl.lm("mpg ~ weight", auto[::2]).score(auto[1::2]).plot()
        """
        from nlreg.plots import scores

        scorer, labels = self.scorer, self.style.labels
        if scorer.is_for_classes:
            classified = self._classified("plot")
            names = {each: labels.level(self.response, each) for each in classified.outcomes}
            return scores.plot_classes(
                classified.roc(),
                classified.calibration(),
                areas=classified.areas(),
                names=names,
                response=labels.name(self.response),
                ax=ax,
            )
        if "rmse" not in scorer.metrics:
            raise NlregError(
                f"This model predicts {scorer.family.target}, which cannot be plotted against the "
                "observed values. Use the model's plot_survival() or plot_centiles()."
            )
        return scores.plot_predicted(self.predicted, scorer.y, labels.name(self.response), ax=ax)

    def _classified(self, wanted: str) -> Classified:
        if not self.scorer.is_for_classes:
            raise NlregError(
                f"A {wanted} is for classes, and this model takes {self.response} as a number."
            )
        return Classified(self.scorer, self.predicted)


def score(fit: Fitted, test: Any, threshold: float | None) -> Score:
    rows = read_new_rows([fit], test)
    model, scorer, label = rows.models[0], rows.scorer(), fit.design.response_label or ""
    predicted = model.expected
    is_binary = scorer.is_for_classes and predicted.ndim == 1
    if threshold is not None:
        if not is_binary:
            raise NlregError("threshold= is for a model of two classes. Leave it out.")
        scorer = replace(scorer, threshold=check_number("threshold", threshold, least=0, most=1))
    found = estimates(model, scorer, rows.clusters)
    head = [doc.Field("Model", f"{fit.name}: {fit.design.formula}")]
    details: list[doc.Part] = []
    note = " ".join(DEFINITIONS[name] for name in found if name in DEFINITIONS)
    if scorer.is_for_classes:
        classified = Classified(scorer, predicted)
        found, note = _class_metrics(classified, found)
        if is_binary:
            event = f" = {named_level(label, classified.classes[1])}" if fit.family.classes else ""
            head.append(doc.Field("Event", named(label) + event))
        details = [*_class_tables(classified, label), *map(doc.Note, _class_notes(classified))]
    head.append(doc.Field("Test set", rows.description))
    # A cell's text is printed as it is, and some consoles have no superscripts.
    names = [_LABELS[name].replace("R²", "R-squared") for name in found]
    columns = (
        doc.Column("metric", "", names, "text"),
        doc.Column("value", "Value", [each.value for each in found.values()]),
        doc.Column("std_error", "Std. error", [e.std_error(rows.clusters) for e in found.values()]),
    )
    report = Score(
        "Performance on a test set",
        (doc.Fields(tuple(head)), doc.Table("metrics", "Metrics", columns, note), *details),
        values={name: each.value for name, each in found.items()},
        scorer=scorer,
        predicted=predicted,
        response=label,
    )
    return report.styled(labels=fit.labels)


def _class_metrics(
    classified: Classified, found: dict[str, Estimate]
) -> tuple[dict[str, Estimate], str]:
    """The metrics to show, and the line under them. The deviance would repeat the log loss."""
    shown = {name: found[name] for name in ("auc", "accuracy", "log_loss", "brier")}
    if classified.mean.ndim == 1:
        shown |= classified.rates(1)
        note = (
            f"The event is predicted where its probability is above {classified.scorer.threshold:g}"
            ". AUC, the log loss and the Brier score do not depend on that threshold."
        )
    else:
        note = (
            "The likeliest class is predicted. AUC is the mean of each class against the rest, and "
            "the Brier score is summed over the classes."
        )
    return shown | {"kappa": classified.kappa()}, note


def _counts(classified: Classified) -> np.ndarray:
    """The confusion matrix, in whole numbers unless the weights make fractions."""
    counts = classified.confusion()
    return np.rint(counts).astype(int) if np.allclose(counts, np.rint(counts), 0) else counts


def _class_tables(classified: Classified, response: str) -> list[doc.Table]:
    classes, counts = classified.classes, _counts(classified)
    kind: doc.Kind = "count" if counts.dtype.kind == "i" else "number"
    titles = [named_level(response, name) for name in classes]
    columns = [doc.Column("observed", "Observed", titles, "text")]
    for name, title, values in zip(classes, titles, counts.T, strict=True):
        columns.append(doc.Column(f"predicted_{name}", title, values, kind))
    note = "Each column is a predicted class."
    tables = [doc.Table("confusion", "Confusion matrix", tuple(columns), note)]
    if classified.mean.ndim > 1:
        rates = [classified.rates(position) for position in range(len(classes))]
        columns = [
            doc.Column("class", "Class", titles, "text"),
            doc.Column("auc", "AUC", list(classified.areas().values())),
            *(doc.Column(n, _LABELS[n], [each[n].value for each in rates]) for n in rates[0]),
        ]
        tables.append(doc.Table("classes", "Each class against the rest", tuple(columns)))
    return tables


def _class_notes(classified: Classified) -> list[str]:
    scorer, classes = classified.scorer, np.array(classified.classes, object)
    shares = np.average(classified.observed, axis=0, weights=scorer.weights)
    if np.count_nonzero(shares) == 1:
        return [
            f"Every test row has the class {classes[shares.argmax()]!r}, so there is no AUC or ROC "
            "curve, and a rate that needs another class is blank."
        ]
    constant = np.tile(shares, (len(scorer.y), 1))
    by_row = scorer.row_values(constant[:, 1] if classified.mean.ndim == 1 else constant)
    log_loss, brier = (np.average(by_row[n], weights=scorer.weights) for n in ("log_loss", "brier"))
    notes = [
        f"With no predictors, the test set's class shares give an accuracy of "
        f"{format_number(shares.max(), 3)}, a log loss of {format_number(log_loss, 3)} and a Brier "
        f"score of {format_number(brier, 3)}."
    ]
    if absent := [repr(name) for name in classes[shares == 0]]:
        notes.append(f"No test row has {first_few(absent)}; AUC is the mean of the other classes.")
    return notes
