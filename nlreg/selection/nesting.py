"""Nested cross-validation: repeat a search within each fold of a comparison."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nlreg.errors import NlregError, collected_warnings
from nlreg.models.base.call import Call
from nlreg.records import Ints
from nlreg.selection import resampling
from nlreg.selection.folds_argument import default_folds
from nlreg.selection.resampling import Folds
from nlreg.selection.search import Search
from nlreg.selection.stepwise.result import Stepwise
from nlreg.selection.stepwise.search import Selection
from nlreg.selection.tasks import Batch, message_of
from nlreg.selection.tuning import Tuned
from nlreg.selection.validation import Validation


def nested_batches(tuned: Tuned, number: int, outer: Validation, n_jobs: int | None) -> list[Batch]:
    """In each outer fold, the candidate that a search of its training rows alone chooses."""
    kind, call, sample = type(tuned.fit), tuned.fit.call, tuned.fit.sample
    # The folds are known to be these rows' own, though a saved file keeps only some columns.
    whole, folds = Search(kind, call, tuned.grid, tuned.metric), replace(tuned.folds, order=None)
    groups = _groups(tuned.scores.folds, call)
    for candidate, problem in whole.errors.items():
        if tuned.scores.finished[candidate]:  # a saved file has only the chosen formula's columns
            raise NlregError(
                f"The search cannot be repeated with {tuned.grid.describe(candidate)}: "
                f"{problem} Tune it again on the whole data."
            )
    wins: dict[int, list[int]] = {}
    for fold in range(len(outer.folds)):
        rows = sample.rows[outer.folds.train(fold)]
        try:
            search = Search(kind, call.changed(subset=rows), tuned.grid, tuned.metric)
            inner = search.validation(_inner_folds(folds, rows, groups))
            search.run(inner, n_jobs)
            chosen = search.choose(inner.scores(), tuned.metric, tuned.rule)
            wins.setdefault(chosen, []).append(fold)
        except NlregError as error:
            outer.fail(number, message_of(error), fold)
            return []
    return [
        Batch(kind, whole.prepare(each), {number: tuned.grid.call(call, each)}, won)
        for each, won in wins.items()
    ]


def selected_batches(
    found: Stepwise, number: int, outer: Validation, n_jobs: int | None
) -> list[Batch]:
    """In each outer fold, the terms that a stepwise search of its training rows alone chooses."""
    kind, call, sample = type(found.fit), found.call, found.fit.sample
    whole = Selection(kind, call, found.options)
    wins: dict[tuple[int, ...], list[int]] = {}
    for fold in range(len(outer.folds)):
        rows, inner = sample.rows[outer.folds.train(fold)], None
        if found.folds is not None:
            inner = _inner_folds(replace(found.folds, order=None), rows, _groups(found.folds, call))
        try:
            with collected_warnings():
                selection = Selection(kind, call.changed(subset=rows), found.options)
                chosen = selection.run(selection.judge(inner, n_jobs))[-1].terms
            wins.setdefault(chosen, []).append(fold)
        except NlregError as error:
            outer.fail(number, message_of(error), fold)
            return []
    batches = []
    for terms, won in wins.items():
        own_call, own_sample = whole.candidates.prepare(terms)
        batches.append(Batch(kind, own_sample, {number: own_call}, won))
    return batches


def _groups(folds: Folds, call: Call) -> Ints | None:
    """Each row's group, if the search's folds named a column of groups that its data have."""
    order, source = folds.order, call.source
    if order is None or order.key_is_time or source is None or order.key not in source.data:
        return None
    return pd.factorize(source.data[order.key], use_na_sentinel=False)[0]


def _inner_folds(folds: Folds, rows: Ints, groups: Ints | None) -> Folds | None:
    """The search's own folds within `rows`, which keeps groups whole and time in order.

    Where fewer than two of them remain, new ones: rolling if they were, and else the default,
    by any `groups`.
    """
    if len(folds.among(rows).usable()) > 1:
        return folds
    if groups is not None:
        return default_folds(None, folds.n, rows, classes=None, sets=groups[rows], what="groups")
    if folds.method != "rolling":
        return None
    assert folds.training is not None
    in_time = pd.unique(np.concatenate([*folds.training, *folds.held]))
    in_time = in_time[np.isin(in_time, rows)]
    return resampling.folds(len(in_time), k=2, method="rolling").onto(in_time, folds.n)
