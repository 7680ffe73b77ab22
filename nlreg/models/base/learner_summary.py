"""What the summaries of nnet(), svr(), svm() and knn() share."""

from dataclasses import replace
from typing import TypeVar

from nlreg.errors import first_few
from nlreg.models.base import wording
from nlreg.models.base.learner import FittedLearner
from nlreg.models.base.matrix_summary import MatrixSummary
from nlreg.report import document as doc
from nlreg.report.equation import Equation
from nlreg.report.labels import named
from nlreg.report.report import Report

F = TypeVar("F", bound=FittedLearner)

_CLASSES_SHOWN, _CLASS_COLUMNS, _SLOPES_SHOWN, _CONSTANTS_SHOWN = 12, 6, 10, 10


class LearnerSummary(MatrixSummary[F]):
    """It names the event or the classes, and any columns that are constant."""

    def own_settings(self) -> list[doc.Field]:
        raise NotImplementedError

    @property
    def leads_with_coefficients(self) -> bool:
        """If not, they come last, after all that a reader can use."""
        return False

    @property
    def class_names(self) -> list[str]:
        return [wording.response_class(self.fit, name) for name in self.fit.family.classes or "01"]

    @property
    def event(self) -> str:
        return wording.event(self.fit)

    def settings(self) -> list[doc.Field]:
        fit, fields = self.fit, []
        if (totals := fit.class_totals) is not None:
            shares = [f"{100 * share:.3g}%" for share in totals / totals.sum()]
            if fit.family.has_class_columns:
                pairs = zip(self.class_names, shares, strict=True)
                listed = first_few([f"{name} ({share})" for name, share in pairs], _CLASSES_SHOWN)
                fields.append(doc.Field("Classes", listed))
            else:
                among = "trials" if fit.has_trials else "rows"
                fields.append(doc.Field("Event", f"{self.event}, in {shares[1]} of the {among}"))
        fields += self.own_settings()
        if constant := list(map(named, fit.constant_columns)):
            names = first_few(constant, _CONSTANTS_SHOWN)
            fields.append(doc.Field("Constant", f"{names} (one value in all the rows used)"))
        return fields

    def slopes(self) -> list[doc.Table]:
        if self.fit.class_slopes:
            return self._class_slopes()
        if not self.fit.family.is_categorical:
            return super().slopes()
        note = (
            f"The mean change in the probability of {self.event} for an increase in the variable, "
            "with the others held fixed."
        )
        return [replace(table, note=note) for table in super().slopes()]

    def _class_slopes(self) -> list[doc.Table]:
        """A row for each variable, the steepest first, and a column for each of a few classes."""
        each = [
            dict(zip(one.variables, one.per_deviation, strict=True))
            for one in self.fit.class_slopes
        ]
        names = sorted(each[0], key=lambda name: -sum(abs(slopes[name]) for slopes in each))
        if not names:
            return []
        columns = [doc.Column("variable", "", names, "text")]
        shown = zip(self.fit.family.classes[:_CLASS_COLUMNS], self.class_names, each, strict=False)
        for level, label, slopes in shown:
            columns.append(doc.Column(f"slope_{level}", label, [slopes[name] for name in names]))
        note = (
            "The mean change in each class's probability for an increase of one standard "
            "deviation in the variable, with the others held fixed."
        )
        table = doc.Table("slopes", "Average slopes", tuple(columns), note, _SLOPES_SHOWN)
        if len(each) > _CLASS_COLUMNS:
            note += f" The first {_CLASS_COLUMNS} classes are shown."
            table = replace(table, note=note, advice="avg_slopes() has them all.")
        return [table]

    def equation(self) -> Equation:
        form, family = super().equation(), self.fit.family
        if family.has_class_columns:
            return Equation(f"P({self.fit.design.response_label})", form.summands, note=form.note)
        if family.is_categorical:
            return Equation(f"P({self.fit.event})", form.summands, note=form.note)
        return form

    def report(self) -> Report:
        report = super().report()
        if self.leads_with_coefficients:
            return report

        def place(part: doc.Part) -> int:
            if isinstance(part, doc.Table) and part.name == "coefficients":
                return 1
            return 2 if isinstance(part, doc.Note) else 0

        return replace(report, parts=tuple(sorted(report.parts, key=place)))
