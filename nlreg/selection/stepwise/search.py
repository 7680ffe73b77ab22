"""The stepwise search: add or drop the one term that improves the criterion most, until none does.

Hastie and Pregibon (1992, *Statistical Models in S*, chapter 6) describe it.
"""

import math
from typing import Any, NamedTuple

from nlreg.errors import NlregError, check_choice, check_count
from nlreg.models.base.call import Call
from nlreg.models.base.fitted import Fitted
from nlreg.progress import progress
from nlreg.records import record
from nlreg.selection.stepwise.candidates import Candidates, Move, Terms
from nlreg.selection.stepwise.criteria import CrossValidation, Judge, Refits, Verdict
from nlreg.selection.stepwise.subsets import LeastSquaresSubsets, Subsets, has_fixed_columns


@record("stepwise_options")
class StepwiseOptions:
    """The arguments of `stepwise` that say how to search."""

    direction: str
    criterion: str
    keep: tuple[str, ...]
    start: tuple[str, ...] | None
    steps: int | None
    metric: str | None

    def __post_init__(self) -> None:
        check_choice("direction", self.direction, ("forward", "backward", "both"))
        criterion = self.criterion.upper() if isinstance(self.criterion, str) else self.criterion
        self.__dict__.update(
            criterion=check_choice("criterion", criterion, ("AIC", "BIC", "CV")),
            keep=() if self.keep is None else _texts("keep", self.keep),
            start=None if self.start is None else _texts("start", self.start),
            steps=None if self.steps is None else check_count("steps", self.steps, least=0),
        )


def _texts(argument: str, given: Any) -> tuple[str, ...]:
    texts = list(given) if isinstance(given, list | tuple | set) else [given]
    if not all(isinstance(each, str) for each in texts):
        raise NlregError(
            f"{argument} must be a list of terms or a formula, as in ['age', 'sex'] or "
            f"'~ age + sex', not {given!r:.60}."
        )
    return tuple(texts)


class Step(NamedTuple):
    """A model on the path, and the `action` on a `term` that led to it."""

    action: str
    term: str
    terms: Terms
    verdict: Verdict


class Selection:
    """A search among the terms of `call`. `passed_over` gathers the moves that failed, and why."""

    def __init__(self, kind: type[Fitted], call: Call, options: StepwiseOptions) -> None:
        self.options, self.candidates = options, Candidates(kind, call)
        candidates = self.candidates
        if candidates.sample.y is None:
            raise NlregError(f"stepwise() needs a response, and {call.formula} has none.")
        self.kept = candidates.with_margins(
            [*candidates.strata, *candidates.named("keep", options.keep)]
        )
        if options.start is not None:
            start = candidates.named("start", options.start)
        else:
            start = [] if options.direction == "forward" else list(range(len(candidates.labels)))
        self.start = candidates.with_margins([*self.kept, *start])
        self.passed_over: dict[str, str] = {}

    def judge(self, folds: Any, n_jobs: int | None) -> Judge:
        candidates, criterion = self.candidates, self.options.criterion
        if criterion == "CV":
            return CrossValidation(candidates, folds, self.options.metric, n_jobs)
        if folds is not None or self.options.metric is not None:
            raise NlregError(f"folds= and metric= are for criterion='CV', not {criterion!r}.")
        kind = candidates.kind
        family = kind.family_for(candidates.call.options, candidates.sample)
        if not kind.is_sum_of_terms or not family.has_likelihood or family.is_robust:
            what = (
                f"{kind.name}() with {family.title}" if kind.is_sum_of_terms else f"{kind.name}()"
            )
            raise NlregError(f"{what} has no {criterion}. Use criterion='CV'.")
        if not has_fixed_columns(candidates):
            return Refits(candidates, criterion.lower())
        return (LeastSquaresSubsets if family.is_linear else Subsets)(candidates, criterion.lower())

    def run(self, judge: Judge) -> list[Step]:
        """The path. A start that cannot be fitted, as some models cannot with no term, is left."""
        path = [Step("start", "", self.start, judge.verdicts([self.start])[0])]
        most = math.inf if self.options.steps is None else self.options.steps
        with progress(len(self.candidates.labels), "steps") as bar:
            while len(path) <= most and (step := self._next(path[-1], judge)):
                path.append(step)
                bar.update()
        if error := path[-1].verdict.error:
            cure = (
                " Use direction='forward', or a smaller start=." if self.start != self.kept else ""
            )
            raise NlregError(
                f"The search cannot start from {self.candidates.formula(self.start):.200}. "
                f"{error}{cure}"
            )
        return path

    def _moves(self, terms: Terms) -> list[Move]:
        direction, candidates = self.options.direction, self.candidates
        drops = [] if direction == "forward" else candidates.drops(terms, self.kept)
        return drops + ([] if direction == "backward" else candidates.additions(terms))

    def _next(self, last: Step, judge: Judge) -> Step | None:
        """As in R, a term that changes nothing goes first, and other ties go to the first move."""
        moves, now = self._moves(last.terms), last.verdict.loss
        steps = []
        for move, verdict in zip(moves, judge.after(last.terms, moves), strict=True):
            label = self.candidates.labels[move.term]
            if verdict.error:
                self.passed_over.setdefault(f"{move.action} {label}", verdict.error)
            else:
                steps.append(Step(move.action, label, move.terms, verdict))
        least = min((step.verdict.loss for step in steps), default=math.inf)
        tolerance = judge.tolerance(least)
        for step in reversed(steps):
            if step.action == "drop" and math.isclose(
                step.verdict.loss, now, rel_tol=0, abs_tol=tolerance
            ):
                return step
        if least >= now - tolerance:
            return None
        return next(step for step in steps if step.verdict.loss <= least + tolerance)
