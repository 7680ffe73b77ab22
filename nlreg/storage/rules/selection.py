"""Rules for tuned results."""

from typing import Any

import numpy as np

from nlreg.selection import tuning_report
from nlreg.storage.archive import require
from nlreg.storage.rules.base import rule, shapes, within


@rule("folds")
def _folds(folds: Any) -> None:
    count = len(folds.held)
    require(count and (folds.training is None or len(folds.training) == count), "they are uneven")
    for rows in (*folds.held, *(folds.training or ())):
        require(rows.ndim == 1 and np.all((rows >= 0) & (rows < folds.n)), "a row is out of range")


@rule("tuned")
def _tuned(tuned: Any) -> None:
    scores, count, sample = tuned.scores, len(tuned.grid.candidates), tuned.best.training
    require(scores.folds.n == (sample.n if sample else 0), "the folds are not those of the rows")
    require(len(scores.errors) == count, "the scores are not those of the candidates")
    shapes(scores, {"c": count}, converged="c", finished="c")
    for values in scores.by_fold.values():
        require(values.shape == (count, len(scores.folds)), "the scores have the wrong shape")
    within(tuned, "chosen", 0, count - 1)
    # These read every candidate's values and every metric's name.
    tuning_report.parts(tuned.grid, scores, tuned.chosen, tuned.metric, tuned.rule)
    tuning_report.edges(tuned.grid, scores, tuned.metric, tuned.edges)
