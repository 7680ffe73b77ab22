"""Estimates from refits to bootstrap samples of the rows, or of their clusters."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.table import Table
from nlreg.errors import NlregError, collected_warnings, warn
from nlreg.inference.effects import is_discrete
from nlreg.models.base.clusters import leaders
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.scoring.metrics import in_classes
from nlreg.numerics.threads import imap_threads
from nlreg.progress import Cancellation, cancellable, progress
from nlreg.records import Bools, Floats, Ints


def replicates(
    fit: Fitted, estimate: Callable[[Fitted], Floats], count: int, clusters: Ints | None, seed: int
) -> Floats:
    """A column of `estimate` for each refit that could be made.

    All that the fit learned is learned again. The samples do not depend on the order of the rows.
    A search that takes repeated rows for a pattern would vary far too much. It gets random halves
    instead, which vary as bootstrap samples do: the delete-half jackknife.
    """
    order = fit.row_order
    units = order if clusters is None else leaders(clusters, order)[order]
    # The rows of each unit stand together, and the units in the order of their first rows.
    grouped = np.argsort(np.argsort(order)[units], kind="stable")
    rows, starts = order[grouped], np.flatnonzero(np.diff(units[grouped], prepend=-1))
    sizes = np.diff(starts, append=len(rows))
    cancellation, failures, sample = Cancellation(), [], fit.sample
    if sample.y is not None:  # a resample may lack a numbered class
        sample = replace(sample, y=in_classes(sample.y, fit.family))

    def replicate(seeds: np.random.SeedSequence) -> Floats | None:
        random = np.random.default_rng(seeds)
        if fit.overfits_copies:
            drawn = random.permutation(len(sizes))[: len(sizes) // 2]
        else:
            drawn = random.integers(len(sizes), size=len(sizes))
        chosen = np.repeat(rows, np.repeat(np.bincount(drawn, minlength=len(sizes)), sizes))
        with cancellable(cancellation), collected_warnings():
            try:
                return estimate(fit.learn(fit.call, sample.relearn(chosen)))
            except NlregError as error:
                failures.append(str(error))
        return None

    columns = []
    try:
        with progress(count, "bootstrap") as bar:
            for column in imap_threads(replicate, np.random.SeedSequence(seed).spawn(count)):
                bar.update()
                if column is not None:
                    columns.append(column)
    finally:
        cancellation.requested = True
    if len(columns) < max(count / 2, 2):
        raise NlregError(f"{len(failures):,} of {count:,} bootstrap refits failed. {min(failures)}")
    if failures:
        warn(f"{len(failures):,} of {count:,} refits failed and are left out. {min(failures)}")
    return np.column_stack(columns)


def variance_factor(fit: Fitted, units: int) -> float:
    """What makes the variance of the refits unbiased, for a mean of so many rows or clusters."""
    if fit.overfits_copies:
        return (units // 2) / (units - units // 2)
    return units / max(units - 1, 1)


def at_lost_levels(refit: Fitted, rows: Table, grid: Table) -> Bools:
    """The settings that ask about a level which the refit's sample lacks: one that is set, or one
    that all the rows have. The refit would answer for its commonest level instead."""
    lost = np.zeros(grid.n, bool)
    for variable in filter(is_discrete, refit.variables):
        name = variable.name
        if (column := (rows.columns | grid.columns).get(name)) is None:
            continue
        if isinstance(column, Factor):
            codes = [at for at, level in enumerate(column.levels) if level not in variable.levels]
            absent = np.isin(column.codes, codes)
        else:
            absent = ~np.isin(column, np.asarray(refit.sample.table.columns[name]))
            absent &= ~np.isnan(column)
        lost |= absent if name in grid.columns else absent.all()
    return lost
