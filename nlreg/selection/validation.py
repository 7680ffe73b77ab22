"""Fit candidates in every fold, and keep only their scores.

A task is one batch of candidates in one fold. Batches and folds are fixed beforehand and results
are stored by position, so nothing depends on how many workers there are, or where.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from nlreg.data.columns import Column
from nlreg.errors import NlregError
from nlreg.models.base.response import read_response
from nlreg.models.base.scoring.metrics import AMONG_ROWS, Scorer, in_classes
from nlreg.progress import Cancellation, progress
from nlreg.records import Bools, Floats
from nlreg.selection.resampling import Folds
from nlreg.selection.scores import Scores
from nlreg.selection.tasks import Batch, Outcome, Task, run_tasks

_MOST_NOTES = 4


class Validation:
    """The scores of `count` candidates so far, on `folds` of the rows that `scorer` describes."""

    def __init__(
        self, count: int, folds: Folds, scorer: Scorer, cautions: Iterable[str] = ()
    ) -> None:
        self.folds = folds
        # For each fold: its held-out rows, their weight, and its training rows.
        self.sizes, self.tested = np.empty((len(folds), 3)), np.zeros(folds.n, bool)
        for fold, (training, held) in enumerate(folds.split()):
            self.sizes[fold] = len(held), scorer.weights[held].sum(), len(training)
            self.tested[held] = True
        self.scorer = scorer.with_variance_of(np.flatnonzero(self.tested))
        self.values = np.full((count, len(folds), len(scorer.metrics)), np.nan)
        self.done, self.converged = np.zeros((count, len(folds)), bool), np.ones(count, bool)
        self.means: dict[tuple[int, int], Floats] = {}
        # Each text is kept with the first fold that gave it, whichever fold finished first.
        self.errors: dict[int, tuple[int, str]] = {}
        self.cautions = [(-1, text) for text in cautions]
        self.notes: list[tuple[int, str]] = []

    def fail(self, candidate: int, message: str, fold: int = -1) -> None:
        self.errors[candidate] = min(self.errors.get(candidate, (fold, message)), (fold, message))

    def untried(self) -> Bools:
        """The candidates that have neither scores nor an error."""
        return ~self.done.any(axis=1) & ~np.isin(np.arange(len(self.done)), list(self.errors))

    def widened(self, count: int, positions: list[int]) -> "Validation":
        """These scores as those of the candidates at `positions` among `count`."""
        wider = Validation(count, self.folds, self.scorer)
        wider.values[positions], wider.done[positions] = self.values, self.done
        wider.converged[positions] = self.converged
        wider.errors = {positions[candidate]: error for candidate, error in self.errors.items()}
        wider.cautions, wider.notes = self.cautions, self.notes
        return wider

    def run(self, batches: Iterable[Batch], n_jobs: int | None, keep_means: bool = False) -> None:
        """Score the batches. What is done by the time of a KeyboardInterrupt stays."""
        cancellation, total = Cancellation(), int(self.untried().sum()) * len(self.folds)
        outcomes = run_tasks(self._tasks(batches, keep_means, cancellation), n_jobs)
        try:
            with progress(total, "fits") as bar, closing(outcomes):
                for outcome in outcomes:
                    self._store(outcome)
                    bar.update(len(outcome.scores) + len(outcome.errors))
        finally:
            cancellation.requested = True

    def _tasks(
        self, batches: Iterable[Batch], keep_means: bool, cancellation: Cancellation
    ) -> Iterator[Task]:
        for batch in batches:
            # Workers need neither the user's frame nor what the sample has cached.
            sample = replace(batch.sample, y=_response_with_levels(batch))
            calls = {number: call.without_data() for number, call in batch.calls.items()}
            light = Batch(batch.kind, sample, calls)
            for fold in range(len(self.folds)) if batch.folds is None else batch.folds:
                training, held = self.folds.train(fold), self.folds[fold]
                yield Task(
                    batch=light,
                    fold=fold,
                    training=training,
                    held=held,
                    scorer=self.scorer,
                    keep_means=keep_means,
                    cancellation=cancellation,
                )

    def _store(self, outcome: Outcome) -> None:
        fold = outcome.fold
        for candidate, scores in outcome.scores.items():
            self.values[candidate, fold], self.done[candidate, fold] = scores, True
            self.converged[candidate] &= outcome.converged[candidate]
        for candidate, message in outcome.errors.items():
            self.fail(candidate, message, fold)
        self.means |= {(candidate, fold): mean for candidate, mean in outcome.means.items()}
        self.cautions = _earliest(self.cautions, fold, outcome.cautions)
        self.notes = _earliest(self.notes, fold, outcome.notes)

    def scores(self) -> Scores:
        """The result. If no candidate got through every fold, it is that of the folds done."""
        failed = np.isin(np.arange(len(self.done)), list(self.errors))
        done = self.done & ~failed[:, None]
        kept = np.flatnonzero(done[done.sum(axis=1).argmax()] | ~done.any())
        finished, values = np.asarray(done[:, kept].all(axis=1)), self.values[:, kept]
        values[~finished] = np.nan
        held, weights, training = self.sizes[kept].T
        by_fold = {name: values[..., at] for at, name in enumerate(self.scorer.metrics)}
        if pooled := bool(held.mean() < 2):
            by_fold = {name: _pooled(name, each, weights) for name, each in by_fold.items()}
        return Scores(
            folds=self.folds.take(kept.tolist()),
            by_fold={name: np.ascontiguousarray(each) for name, each in by_fold.items()},
            converged=self.converged,
            finished=finished,
            errors=tuple(self.errors.get(candidate, (0, ""))[1] for candidate in range(len(done))),
            overlap=float(max(held.mean() / self.tested.sum(), 1 / len(kept))),
            ratio=float(held.mean() / training.mean()),
            pooled=pooled,
            cautions=tuple(text for _, text in self.cautions),
            notes=tuple(text for _, text in self.notes),
        )


def _response_with_levels(batch: Batch) -> Column:
    """The response, as a factor if the batch's own family takes its numbers as classes."""
    y, call = batch.sample.y, next(iter(batch.calls.values()))
    assert y is not None
    try:
        family = batch.kind.family_for(call.options, batch.sample)
        return in_classes(y, read_response(batch.sample, family).family)
    except NlregError:  # the fits will fail with the same message
        return y


def _earliest(known: list[tuple[int, str]], fold: int, texts: list[str]) -> list[tuple[int, str]]:
    """The first few distinct texts, each with the lowest fold that gave it."""
    first: dict[str, int] = {}
    for number, text in sorted([*known, *((fold, text) for text in texts)]):
        first.setdefault(text, number)
    return [(number, text) for text, number in first.items()][:_MOST_NOTES]


def _pooled(metric: str, values: Floats, weights: Floats) -> Floats:
    """Each fold's linear share of the metric of all folds together, which is then their mean.

    The RMSE of one row is its absolute error, so that the plain mean over such folds is the MAE.
    """
    shares = weights / weights.mean()
    with np.errstate(all="ignore"):
        if metric in AMONG_ROWS:
            return np.full_like(values, np.nan)
        losses = values**2 if metric == "rmse" else values
        whole = (losses * shares).mean(axis=1, keepdims=True)
        if metric != "rmse":
            return whole + shares * (losses - whole)
        root = np.sqrt(whole)
        return root + shares * (losses - whole) / (2 * np.where(root > 0, root, 1))
