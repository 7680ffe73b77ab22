"""Fit candidates in every fold, through joblib, and keep only their scores.

A task is one batch of candidates in one fold. Batches and folds are fixed beforehand and results
are stored by position, so nothing depends on how many workers there are, or where.
"""

import itertools
import math
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend

from nlreg.data.columns import Column
from nlreg.data.table import Table
from nlreg.errors import ConvergenceWarning, NlregError, check_count, collected_warnings
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.response import read_response
from nlreg.numerics.threads import serial, single_blas, thread_count
from nlreg.progress import Cancellation, cancellable, check_cancelled, progress
from nlreg.records import Bools, Floats, Ints, record
from nlreg.selection.metrics import Scorer, in_classes
from nlreg.selection.resampling import Folds

# Brief fits spend their time in Python, where threads only get in each other's way. So tasks on a
# table of few cells stay in the calling thread while they average under _BRIEF seconds.
_FEW_CELLS, _BRIEF, _SLACK = 100_000, 0.02, 0.1
_MOST_NOTES = 4
# A back end that returns its results only at the end is given this many tasks a worker at a time.
_TASKS_A_WORKER = 8
_UNPREDICTED = (
    "Some held-out rows had no prediction, as their values fell outside what a fold's terms or "
    "link cover. They were predicted by the mean response of the fold's training rows."
)


@record("scores")
class Scores:
    """`by_fold[metric]` has a row for each candidate and a column for each of the `folds`.

    The folds hold positions among the rows used, not in the user's data.
    A row is NaN where the candidate has an entry in `errors` or is not `finished`. `overlap` is
    a fold's mean share of all the rows that were held out, and `ratio` is its held-out rows over
    its training rows. Scores are `pooled` over folds that are too small to have their own.
    `cautions` tell of held-out rows predicted by a stand-in, and `notes` of what the fits warned.
    """

    folds: Folds
    by_fold: dict[str, Floats]
    converged: Bools
    finished: Bools
    errors: tuple[str, ...]
    overlap: float
    ratio: float
    pooled: bool
    cautions: tuple[str, ...]
    notes: tuple[str, ...]

    def mean(self, metric: str) -> Floats:
        """The mean over the folds. AUC is missing from a fold that has one class."""
        return mean_and_deviation(self.by_fold[metric])[0]

    def standard_error(self, metric: str) -> Floats:
        """The folds' deviation over √k. Repeats draw on the same rows, so they do not shrink it."""
        return mean_and_deviation(self.by_fold[metric])[1] * math.sqrt(self.overlap)

    def status(self, candidate: int) -> str:
        if self.errors[candidate]:
            return "failed"
        if not self.finished[candidate]:
            return "not run"
        return "ok" if self.converged[candidate] else "not converged"


def mean_and_deviation(values: Floats) -> tuple[Floats, Floats]:
    """Of each row, less its NaNs; NaN where too few values remain."""
    known = ~np.isnan(values)
    count = known.sum(axis=-1)
    with np.errstate(all="ignore"):
        mean = values.sum(axis=-1, where=known) / count
        squares = ((values - mean[..., None]) ** 2).sum(axis=-1, where=known)
        return mean, np.sqrt(np.where(count > 1, squares / (count - 1), np.nan))


@dataclass(frozen=True)
class Batch:
    """Candidates that go to a model's `_predict_grid` together, and the folds to run them in."""

    kind: type[Fitted]
    sample: Sample
    calls: dict[int, Call]
    folds: Iterable[int] | None = None


@dataclass
class _Outcome:
    """What one task found, by candidate."""

    fold: int
    scores: dict[int, list[float]] = field(default_factory=dict)
    means: dict[int, Floats] = field(default_factory=dict)
    converged: dict[int, bool] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def message_of(error: Exception) -> str:
    """An error as a table's cell."""
    return str(error) if isinstance(error, NlregError) else f"{type(error).__name__}: {error}"


def _predictions(
    kind: type[Fitted], calls: dict[int, Call], sample: Sample, table: Table, errors: dict[int, str]
) -> Iterator[tuple[int, Floats, bool]]:
    """`_predict_grid`, in which a candidate that fails costs the others only their shared work."""
    candidates, left = list(calls), dict(calls)
    try:
        for position, mean, converged in kind.predict_grid(list(calls.values()), sample, table):
            del left[candidates[position]]
            yield candidates[position], mean, converged
    except Exception as error:
        if len(calls) == 1:
            errors[candidates[0]] = message_of(error)
            return
        for candidate, call in left.items():
            yield from _predictions(kind, {candidate: call}, sample, table, errors)


@dataclass(frozen=True)
class _Task:
    batch: Batch
    fold: int
    training: Ints
    held: Ints
    scorer: Scorer
    keep_means: bool
    cancellation: Cancellation


def _run(task: _Task) -> _Outcome:
    batch, outcome, scorer = task.batch, _Outcome(task.fold), task.scorer.take(task.held)
    with serial(), single_blas(), collected_warnings() as warnings, cancellable(task.cancellation):
        check_cancelled()
        try:
            kept = batch.sample.relearn(task.training)
            table = batch.sample.held_out(task.held)
            outcome.cautions += kept.design.unseen(table)
        except Exception as error:
            outcome.errors = dict.fromkeys(batch.calls, message_of(error))
            return outcome
        found = _predictions(batch.kind, batch.calls, kept, table, outcome.errors)
        for candidate, mean, converged in found:
            if (undefined := scorer.undefined(mean)).any():
                mean = np.where(undefined, _mean_response(task, mean), mean)
                outcome.cautions.append(_UNPREDICTED)
            outcome.scores[candidate], outcome.converged[candidate] = scorer(mean), converged
            if task.keep_means:
                outcome.means[candidate] = mean
            check_cancelled()
    outcome.notes = [str(each) for each in warnings if not isinstance(each, ConvergenceWarning)]
    return outcome


def _mean_response(task: _Task, like: Floats) -> Any:
    known = task.scorer.take(task.training)
    y = known.y if like.ndim == 1 else known.y[:, None] == np.arange(like.shape[1])
    return np.average(y, axis=0, weights=known.weights)


def _outcomes(tasks: Iterator[_Task], n_jobs: int | None) -> Generator[_Outcome, None, None]:
    """Run the tasks as `n_jobs` or `joblib.parallel_config` asks, or else on nlreg's threads."""
    backend, configured = get_active_backend()
    if n_jobs is not None and not check_count("n_jobs", n_jobs, least=-1000):
        raise NlregError("n_jobs cannot be 0. Give 1 or more, or -1 for every core.")
    n_jobs = n_jobs or configured or (-1 if backend.default_n_jobs == -1 else None)
    if n_jobs is None:
        n_jobs, allowed = thread_count(), time.thread_time() + _SLACK
        for task in tasks:
            table = task.batch.sample.table
            if table.n * len(table.columns) > _FEW_CELLS or time.thread_time() > allowed:
                tasks = itertools.chain([task], tasks)
                break
            yield _run(task)
            allowed += _BRIEF
    yield from _in_parallel(tasks, int(n_jobs))


def _in_parallel(tasks: Iterator[_Task], n_jobs: int) -> Iterator[_Outcome]:
    with parallel_config() as config:
        prefer = "processes" if config["prefer"] == "processes" else "threads"
    # joblib would map large arrays read-only, for which the kernels would compile again.
    settings = {"n_jobs": n_jobs, "prefer": prefer, "max_nbytes": None}
    calls = map(delayed(_run), tasks)
    if get_active_backend(prefer=prefer)[0].supports_return_generator:
        yield from Parallel(return_as="generator_unordered", **settings)(calls)
        return
    with Parallel(**settings) as parallel:
        while some := list(itertools.islice(calls, _TASKS_A_WORKER * effective_n_jobs(n_jobs))):
            yield from parallel(some)


class Validation:
    """The scores of `count` candidates so far, on `folds` of the rows that `scorer` describes."""

    def __init__(self, count: int, folds: Folds, scorer: Scorer) -> None:
        self.folds = folds
        # For each fold: its held-out rows, their weight, and its training rows.
        self.sizes, self.tested = np.empty((len(folds), 3)), np.zeros(folds.n, bool)
        for fold, (training, held) in enumerate(folds.split()):
            self.sizes[fold] = len(held), scorer.weights[held].sum(), len(training)
            self.tested[held] = True
        self.scorer = scorer.about(np.flatnonzero(self.tested))
        self.values = np.full((count, len(folds), len(scorer.metrics)), np.nan)
        self.done, self.converged = np.zeros((count, len(folds)), bool), np.ones(count, bool)
        self.means: dict[tuple[int, int], Floats] = {}
        # Each text is kept with the first fold that gave it, whichever fold finished first.
        self.errors: dict[int, tuple[int, str]] = {}
        self.cautions: list[tuple[int, str]] = []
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
        outcomes = _outcomes(self._tasks(batches, keep_means, cancellation), n_jobs)
        try:
            with progress(total, "fits") as bar, closing(outcomes):
                for outcome in outcomes:
                    self._store(outcome)
                    bar.update(len(outcome.scores) + len(outcome.errors))
        finally:
            cancellation.requested = True

    def _tasks(
        self, batches: Iterable[Batch], keep: bool, cancellation: Cancellation
    ) -> Iterator[_Task]:
        for batch in batches:
            # Workers need neither the user's frame nor what the sample has cached.
            sample = replace(batch.sample, y=_response_with_levels(batch))
            calls = {number: replace(call, source=None) for number, call in batch.calls.items()}
            light = Batch(batch.kind, sample, calls)
            for fold in range(len(self.folds)) if batch.folds is None else batch.folds:
                training, held = self.folds.train(fold), self.folds[fold]
                yield _Task(light, fold, training, held, self.scorer, keep, cancellation)

    def _store(self, outcome: _Outcome) -> None:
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
            self.folds.take(kept.tolist()),
            {name: np.ascontiguousarray(each) for name, each in by_fold.items()},
            self.converged,
            finished,
            tuple(self.errors.get(candidate, (0, ""))[1] for candidate in range(len(done))),
            float(max(held.mean() / self.tested.sum(), 1 / len(kept))),
            float(held.mean() / training.mean()),
            pooled,
            tuple(text for _, text in self.cautions),
            tuple(text for _, text in self.notes),
        )


def _response_with_levels(batch: Batch) -> Column:
    """The response, as a factor if the batch's own family takes its numbers as classes."""
    y, call = batch.sample.y, next(iter(batch.calls.values()))
    assert y is not None
    try:
        return in_classes(y, read_response(batch.sample, batch.kind.family_of(call.options)).family)
    except NlregError:  # the fits will fail with the same message
        return y


def _earliest(known: list[tuple[int, str]], fold: int, texts: list[str]) -> list[tuple[int, str]]:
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
        if metric == "auc":
            return np.full_like(values, np.nan)
        losses = values**2 if metric == "rmse" else values
        whole = (losses * shares).mean(axis=1, keepdims=True)
        if metric != "rmse":
            return whole + shares * (losses - whole)
        root = np.sqrt(whole)
        return root + shares * (losses - whole) / (2 * np.where(root > 0, root, 1))
