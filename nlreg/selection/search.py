"""A grid search: which candidates are fitted together, and the rules that choose among them."""

import math
import numbers
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from nlreg.errors import NlregError, check_count, collected_warnings
from nlreg.families import Family
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call, clusters_of, stretches_of
from nlreg.models.base.duplicates import duplicates
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.response import read_response
from nlreg.models.base.scoring.entrants import Entrant
from nlreg.models.base.scoring.metrics import Scorer, in_prose, sign
from nlreg.records import Bools
from nlreg.selection.comparable import check_comparable, scorer_for
from nlreg.selection.folds_argument import default_folds, read_folds
from nlreg.selection.grid import Grid
from nlreg.selection.rare_classes import with_known_classes
from nlreg.selection.scores import Scores
from nlreg.selection.tasks import Batch, message_of
from nlreg.selection.validation import Validation

# A model may hold the predictions of a whole batch at once, so this bounds the memory.
_BATCH = 40


class Search:
    """The candidates of `grid` around `call`, checked so that a mistake shows before any fit."""

    def __init__(self, kind: type[Fitted], call: Call, grid: Grid, metric: str | None) -> None:
        self.kind, self.call, self.grid = kind, call, grid
        self.errors: dict[int, Exception] = {}
        designs, options = defaultdict(list), []
        for candidate in range(len(grid.candidates)):
            try:
                options.append(grid.call(call, candidate).options)
            except NlregError as error:
                self.errors[candidate] = error.with_traceback(None)
            else:
                designs[grid.design_key(candidate)].append(candidate)
        # The candidates that share each design. Only the first design's sample is kept.
        self.designs: list[list[int]] = []
        for candidates in designs.values():
            self._add_design(candidates)
        if not self.designs:
            raise self.errors[0]
        asked = (kind.family_for(each, self.sample) for each in options)
        families = {(type(family), family.target): family for family in asked}
        # A family that the response rules out fails its own candidates, and decides no metric.
        possible = list(filter(self._accepts_response, families.values()))
        entrants = [Entrant(kind, family) for family in possible or families.values()]
        self.scorer = scorer_for(self.sample, entrants, metric)

    def _accepts_response(self, family: Family) -> bool:
        try:
            read_response(self.sample, family)
        except NlregError:
            return False
        return True

    def prepare(self, candidate: int) -> Sample:
        with collected_warnings():  # the final fit repeats them
            return self.kind.prepare(self.grid.call(self.call, candidate))[1]

    def _add_design(self, candidates: list[int]) -> None:
        try:
            sample = self.prepare(candidates[0])
        except NlregError as error:
            # Its traceback would keep a copy of the data alive.
            self.errors |= dict.fromkeys(candidates, type(error)(str(error)))
            return
        design, columns = sample.design, {each.name for each in sample.design.variables}
        for name in columns.intersection(self.grid.in_formula) - design.constants.keys():
            raise NlregError(
                f"The formula takes {name!r} from the column of that name, so the grid's values "
                "would change nothing. Use another name for what is tuned."
            )
        if self.designs:
            first, this = (self.grid.describe(each[0]) for each in (self.designs[0], candidates))
            check_comparable({f"The candidates ({first})": self.sample, f"({this})": sample})
        else:
            self.sample: Sample = sample
        self.designs.append(candidates)

    def _batches(self, wanted: Bools) -> Iterator[Batch]:
        """Candidates go together where they differ only in options whose fits share work."""
        shared = self.kind.shared_options
        for candidates in self.designs:
            sample = self.sample if candidates is self.designs[0] else self.prepare(candidates[0])
            runs = defaultdict(list)
            for candidate in filter(wanted.__getitem__, candidates):
                values = self.grid.candidates[candidate]
                unshared = [value for name, value in values.items() if name not in shared]
                runs[repr(unshared)].append(candidate)
            for run in runs.values():
                for part in np.array_split(run, math.ceil(len(run) / _BATCH)):
                    calls = {each: self.grid.call(self.call, each) for each in part.tolist()}
                    yield Batch(self.kind, sample, calls)

    def validation(self, folds: Any) -> Validation:
        """The scores to be filled in, on the user's `folds`."""
        count = len(self.grid.candidates)
        return self._with_errors(
            validation_for(self.call, self.sample, self.scorer, folds=folds, count=count)
        )

    def continuing(self, earlier: "Search", known: Validation) -> Validation:
        """The scores to be filled in, with those of an `earlier` search of a part of the grid."""
        positions = [self.grid.candidates.index(each) for each in earlier.grid.candidates]
        return self._with_errors(known.widened(len(self.grid.candidates), positions))

    def _with_errors(self, validation: Validation) -> Validation:
        for candidate, error in self.errors.items():
            validation.fail(candidate, message_of(error))
        return validation

    def run(self, validation: Validation, n_jobs: int | None) -> None:
        validation.run(self._batches(validation.untried()), n_jobs)

    def fit(self, candidate: int) -> Fitted:
        """A candidate fitted to all the rows."""
        return self.kind.learn(*self.kind.prepare(self.grid.call(self.call, candidate)))

    def choose(self, scores: Scores, metric: str, rule: str) -> int:
        """The best candidate, or the simplest within a standard error of it (Breiman 1984)."""
        losses = sign(metric) * scores.mean(metric)
        usable = np.flatnonzero(np.isfinite(losses)).tolist()
        if not usable:
            raise NlregError(self._why_none(scores, metric))
        least = losses[usable].min()
        best = min((each for each in usable if losses[each] == least), key=self._complexity)
        if rule == "best":
            return best
        margin = np.nan_to_num(scores.standard_error(metric)[best])
        finalists = []
        for candidates in self.designs:
            near = {
                each: self._complexity(each)
                for each in candidates
                if losses[each] <= least + margin
            }
            simplest = min(near.values(), default=None)
            finalists += [each for each in near if near[each] == simplest]
        if len(finalists) == 1:
            return finalists[0]
        # A larger value in the formula can mean more flexibility (df) or less (span): use the edf.
        return min(finalists, key=lambda each: (round(self._edf(each), 6), losses[each]))

    def _complexity(self, candidate: int) -> tuple[float, ...]:
        return self.kind.complexity(self.grid.call(self.call, candidate).options)

    def _edf(self, candidate: int) -> float:
        with collected_warnings():
            return self.fit(candidate).edf

    def _why_none(self, scores: Scores, metric: str) -> str:
        if not all(scores.errors):
            needs = " It needs folds that hold out rows of two classes." if metric == "auc" else ""
            return f"No candidate has a finite {in_prose(metric)}.{needs} Choose another metric."
        first = self.designs[0][0]
        if len(scores.errors) == 1:
            return f"The model could not be fitted in every fold. {scores.errors[first]}"
        return (
            f"No candidate could be fitted in every fold. With {self.grid.describe(first)}: "
            f"{scores.errors[first]}"
        )


def validation_for(
    call: Call, sample: Sample, scorer: Scorer, *, folds: Any, count: int
) -> Validation:
    """Empty scores for `count` candidates, on the user's `folds` of the call's data."""
    index, counted = sample.labels.index, scorer.weights > 0  # a binomial row may have no trials
    if folds is None or isinstance(folds, numbers.Real):
        classes = None if scorer.classes is None else scorer.classes[counted]
        together, what = clusters_of(call, sample), "clusters"
        if together is None:
            together, what = stretches_of(call, sample), "series or stretches of time"
        if together is None:
            together, what = duplicates(sample, scorer.y), "duplicate rows"
        elif folds is not None:
            check_count(f"With these {what}, folds", folds, least=2, most=together.max() + 1)
        folds = default_folds(
            folds,
            len(index),
            sample.rows[counted],
            classes=classes,
            sets=together[counted],
            what=what,
        )
    data = None if call.source is None else call.source.data
    folds = read_folds(folds, index=index, data=data, rows=sample.rows, counted=counted)
    folds, cautions = with_known_classes(folds, scorer)
    return Validation(count, folds, scorer, cautions)
