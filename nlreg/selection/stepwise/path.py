"""The record of the models that a stepwise search visited."""

from collections.abc import Sequence

import numpy as np

from nlreg.models.base.scoring.metrics import LABELS, sign
from nlreg.records import Floats, record, require, shapes
from nlreg.report import document as doc
from nlreg.selection.stepwise.candidates import Candidates
from nlreg.selection.stepwise.search import Step

_STEPS_SHOWN = 30


@record("stepwise_path")
class Path:
    """Each model visited: the action on a term that led to it, and its value of `measure`."""

    measure: str
    actions: tuple[str, ...]
    terms: tuple[str, ...]
    formulas: tuple[str, ...]
    values: Floats
    std_errors: Floats
    edf: Floats
    deviance: Floats

    def validate(self) -> None:
        count = len(self.actions)
        require(count and len(self.terms) == len(self.formulas) == count, "a step is missing")
        require(self.measure in ("aic", "bic", *LABELS), "the criterion is unknown")
        shapes(self, {"s": count}, values="s", std_errors="s", edf="s", deviance="s")

    def table(self) -> doc.Table:
        columns = [
            doc.Column("step", "Step", np.arange(len(self.actions)), "count"),
            doc.Column("action", "Action", self.actions, "text"),
            doc.Column("term", "Term", self.terms, "text"),
        ]
        if self.measure in LABELS:
            columns.append(doc.Column(self.measure, LABELS[self.measure], self.values))
            columns.append(doc.Column(f"{self.measure}_se", "Std. error", self.std_errors))
        else:
            columns.append(doc.Column("edf", "df", self.edf, "df"))
            columns.append(doc.Column("deviance", "Deviance", self.deviance))
            columns.append(doc.Column(self.measure, self.measure.upper(), self.values, "statistic"))
        return doc.Table("path", "Path", tuple(columns), shown=_STEPS_SHOWN)


def path_of(steps: Sequence[Step], candidates: Candidates, measure: str) -> Path:
    verdicts = [step.verdict for step in steps]
    losses = np.array([np.nan if each.error else each.loss for each in verdicts])
    return Path(
        measure=measure,
        actions=tuple(step.action for step in steps),
        terms=tuple(step.term for step in steps),
        formulas=tuple(candidates.formula(step.terms) for step in steps),
        values=sign(measure) * losses,
        std_errors=np.array([each.std_error for each in verdicts]),
        edf=np.array([each.edf for each in verdicts], float),
        deviance=np.array([each.deviance for each in verdicts]),
    )
