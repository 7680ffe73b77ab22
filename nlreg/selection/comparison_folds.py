"""The refits behind compare(): every model, or its whole search, in the same folds."""

from typing import Any

import numpy as np

from nlreg.errors import collected_warnings
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.model import Model
from nlreg.models.base.scoring.metrics import Scorer
from nlreg.selection.choice import Choice
from nlreg.selection.nesting import nested_batches, selected_batches
from nlreg.selection.search import validation_for
from nlreg.selection.stepwise.result import Stepwise
from nlreg.selection.tasks import Batch
from nlreg.selection.tuning import Tuned
from nlreg.selection.validation import Validation


def cross_validated(
    given: dict[str, Model | Choice], scorer: Scorer, folds: Any, nested: bool, n_jobs: int | None
) -> Validation:
    tuned = [each for each in given.values() if isinstance(each, Tuned)]
    if tuned and folds is None:
        validation = Validation(len(given), tuned[0].scores.folds, scorer)
    else:
        # The model with the most variables can best tell duplicate rows from chance ties.
        call, sample = max(map(_whole_call, given.values()), key=lambda p: len(p[1].table.columns))
        validation = validation_for(call, sample, scorer, folds=folds, count=len(given))
    # Probabilities of classes are kept for their curves, and a search has kept none.
    batches, keep_means, searched = [], scorer.is_for_classes, tuned_with_a_choice(given)
    for number, (name, each) in enumerate(given.items()):
        if isinstance(each, Stepwise):
            batches += selected_batches(each, number, validation, n_jobs)
        elif nested and name in searched:
            batches += nested_batches(searched[name], number, validation, n_jobs)
        elif keep_means or not (isinstance(each, Tuned) and _reuse(each, number, validation)):
            batches.append(Batch(type(each.fit), each.fit.sample, {number: each.fit.call}))
    validation.run(batches, n_jobs, keep_means)
    return validation


def _whole_call(model: Model | Choice) -> tuple[Call, Sample]:
    """Its call and rows, with all the variables that it could choose from."""
    if isinstance(model, Stepwise):
        with collected_warnings():
            return model.fit.prepare(model.call)
    return model.fit.call, model.fit.sample


def tuned_with_a_choice(given: dict[str, Model | Choice]) -> dict[str, Tuned]:
    """The tuned models for which more than one setting was scored."""
    tuned = {name: each for name, each in given.items() if isinstance(each, Tuned)}
    return {name: each for name, each in tuned.items() if each.scores.finished.sum() > 1}


def _reuse(tuned: Tuned, number: int, validation: Validation) -> bool:
    """Copy the scores that a search already has for these folds, if it has them."""
    scores, metrics = tuned.scores, validation.scorer.metrics
    if (
        scores.folds != validation.folds
        or scores.pooled
        or scores.cautions
        or not set(metrics) <= set(scores.by_fold)
    ):
        return False
    validation.values[number] = np.column_stack([scores.by_fold[m][tuned.chosen] for m in metrics])
    validation.done[number], validation.converged[number] = True, scores.converged[tuned.chosen]
    return True
