"""Fit a batch of candidates in one fold, and run many such tasks through joblib."""

import itertools
import time
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend

from nlreg.data.table import Table
from nlreg.errors import ConvergenceWarning, NlregError, check_count, collected_warnings
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.response import read_response
from nlreg.models.base.scoring.metrics import Scorer
from nlreg.numerics.threads import serial, single_blas, thread_count
from nlreg.progress import Cancellation, cancellable, check_cancelled
from nlreg.records import Floats, Ints
from nlreg.selection.rare_classes import scored_rows

# Brief fits spend their time in Python, where threads only get in each other's way. So tasks on a
# table of few cells stay in the calling thread while they average under _BRIEF seconds.
_FEW_CELLS, _BRIEF, _SLACK = 100_000, 0.02, 0.1
# A back end that returns its results only at the end is given this many tasks a worker at a time.
_TASKS_A_WORKER = 8
_UNPREDICTED = (
    "Some held-out rows had no prediction, as their values fell outside what a fold's terms or "
    "link cover. They were predicted by the mean response of the fold's training rows."
)


@dataclass(frozen=True)
class Batch:
    """Candidates that go to a model's `predict_grid` together, and the folds to run them in."""

    kind: type[Fitted]
    sample: Sample
    calls: dict[int, Call]
    folds: Iterable[int] | None = None


@dataclass
class Outcome:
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
    kind: type[Fitted],
    calls: dict[int, Call],
    sample: Sample,
    table: Table,
    *,
    errors: dict[int, str],
) -> Iterator[tuple[int, Floats, bool]]:
    """`predict_grid`. After a failure the remaining candidates are fitted one at a time."""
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
            yield from _predictions(kind, {candidate: call}, sample, table, errors=errors)


@dataclass(frozen=True)
class Task:
    """One batch in one fold, whose rows are `training` and `held`."""

    batch: Batch
    fold: int
    training: Ints
    held: Ints
    scorer: Scorer
    keep_means: bool
    cancellation: Cancellation

    @property
    def held_scorer(self) -> Scorer:
        """What judges the held-out rows. Those of a class that the fold lacks have no weight."""
        scorer = self.scorer.take(self.held)
        counts = scored_rows(self.scorer, self.training, self.held)
        return replace(scorer, weights=scorer.weights * counts)


def _run(task: Task) -> Outcome:
    batch, outcome = task.batch, Outcome(task.fold)
    with serial(), single_blas(), collected_warnings() as warnings, cancellable(task.cancellation):
        check_cancelled()
        try:
            kept = batch.sample.relearn(task.training)
            table = batch.sample.held_out(task.held)
            outcome.cautions += kept.design.unseen(table)
        except Exception as error:
            outcome.errors = dict.fromkeys(batch.calls, message_of(error))
            return outcome
        judge = _judge_fits if task.scorer.by_fit else _judge_means
        for candidate, scores, mean, converged in judge(task, kept, table, outcome):
            outcome.scores[candidate], outcome.converged[candidate] = scores, converged
            if task.keep_means:
                outcome.means[candidate] = mean
            check_cancelled()
    outcome.notes = [str(each) for each in warnings if not isinstance(each, ConvergenceWarning)]
    return outcome


# A candidate, its metrics, its predictions, and whether it converged.
_Judged = tuple[int, list[float], Floats, bool]


def _judge_means(task: Task, kept: Sample, table: Table, outcome: Outcome) -> Iterator[_Judged]:
    batch, scorer = task.batch, task.held_scorer
    found = _predictions(batch.kind, batch.calls, kept, table, errors=outcome.errors)
    for candidate, mean, converged in found:
        if (undefined := scorer.undefined(mean)).any():
            mean = np.where(undefined, _mean_response(task, mean), mean)
            outcome.cautions.append(_UNPREDICTED)
        yield candidate, scorer(mean), mean, converged


def _judge_fits(task: Task, kept: Sample, table: Table, outcome: Outcome) -> Iterator[_Judged]:
    """Each candidate is fitted alone, and scored under its own parameters."""
    batch, scorer = task.batch, task.held_scorer
    for candidate, call in batch.calls.items():
        try:
            fit = batch.kind.learn(call, kept)
            mean = fit.mean(scope := fit.design.scope(table))
            impossible = ~fit.family.possible(mean).reshape(len(mean), -1).all(axis=1)
            if impossible.any():
                mean = mean.copy()
                mean[impossible] = np.average(fit.means, axis=0, weights=fit.response.weights)
                outcome.cautions.append(_UNPREDICTED)
            response = read_response(batch.sample, fit.family).take(task.held)
            response = replace(response, weights=response.weights * (scorer.weights > 0))
            scores, expected = scorer.of_fit(fit, response, mean, scope)
        except Exception as error:
            outcome.errors[candidate] = message_of(error)
        else:
            yield candidate, scores, expected, fit.converged


def _mean_response(task: Task, like: Floats) -> Any:
    """The training rows' mean or, if predictions are `like` a matrix, each class's share."""
    known = task.scorer.take(task.training)
    y = known.y if like.ndim == 1 else known.y[:, None] == np.arange(like.shape[1])
    return np.average(y, axis=0, weights=known.weights)


def run_tasks(tasks: Iterator[Task], n_jobs: int | None) -> Generator[Outcome, None, None]:
    """Run the tasks as `n_jobs` or `joblib.parallel_config` asks, or else on nlreg's threads."""
    backend, configured = get_active_backend()
    if n_jobs is not None and not check_count("n_jobs", n_jobs, least=-1000):
        raise NlregError("n_jobs cannot be 0. Give 1 or more, or -1 for every core.")
    n_jobs = n_jobs or configured
    if not n_jobs and backend.default_n_jobs == -1:  # as Dask's, which uses every worker
        n_jobs = -1
    if not n_jobs:
        n_jobs, allowed = thread_count(), time.thread_time() + _SLACK
        for task in tasks:
            table = task.batch.sample.table
            if table.n * len(table.columns) > _FEW_CELLS or time.thread_time() > allowed:
                tasks = itertools.chain([task], tasks)
                break
            yield _run(task)
            allowed += _BRIEF
    yield from _in_parallel(tasks, int(n_jobs))


def _in_parallel(tasks: Iterator[Task], n_jobs: int) -> Iterator[Outcome]:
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
