"""The filters of Kuhn and Johnson (2013, Applied Predictive Modeling, section 3.5)."""

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.table import Table
from nlreg.errors import check_number, counted
from nlreg.formula.preprocess.stage import Stage, naming, stacked, standardize
from nlreg.records import record
from nlreg.terms.base import check_size

# Correlations are compared at this many decimals, so that rounding error decides no tie.
_DECIMALS = 10


@record("filter_step")
class Filter:
    """Predictors whose terms left the design. The table itself stays as it is."""

    dropped: tuple[str, ...]
    sentence: str

    def __call__(self, table: Table) -> Table:
        return table


def drop(stage: Stage, step: str, names: list[str], among: int, reason: str) -> Filter:
    """Drop these predictors from the stage."""
    stage.drop(names)
    sentence = f"{step} dropped {len(names):,} of {counted(among, 'predictor')} {reason}"
    return Filter(tuple(names), sentence + naming(names))


def nzv(stage: Stage, freq_cut: float = 95 / 5, unique_cut: float = 10) -> Filter:
    """Drop predictors of near-zero variance.

    Such a one is constant, or else its commonest value is over `freq_cut` times as frequent as the
    next, and it has at most `unique_cut` distinct values per hundred rows.
    """
    freq_cut = check_number("freq_cut of 'nzv'", freq_cut, least=1)
    unique_cut = check_number("unique_cut of 'nzv'", unique_cut, least=0, most=100)
    names, dropped = stage.predictors(), []
    for name in names:
        column = stage.table.columns[name]
        values = column.codes if isinstance(column, Factor) else column
        counts = np.sort(np.unique(values, return_counts=True)[1])
        few = 100 * len(counts) <= unique_cut * len(values)
        if len(counts) == 1 or (few and counts[-1] > freq_cut * counts[-2]):
            dropped.append(name)
    return drop(
        stage=stage, step="nzv", names=dropped, among=len(names), reason="for near-zero variance"
    )


def corr(stage: Stage, cutoff: float = 0.9) -> Filter:
    """Drop numeric predictors until no absolute correlation is above `cutoff`.

    Of the most correlated pair, the one with the larger mean absolute correlation with the
    remaining predictors goes, or on a tie the one whose name sorts later.
    """
    cutoff = check_number("cutoff of 'corr'", cutoff, above=0, most=1)
    columns, predictors = stage.table.columns, stage.predictors()
    grouping = set(stage.blueprint.grouping)
    names = sorted(
        n for n in predictors if not isinstance(columns[n], Factor) and n not in grouping
    )
    check_size(len(names), len(names), "The correlation matrix of 'corr'")
    rows = stacked(stage.table, names)
    standardize(rows)
    strength = np.abs(rows @ rows.T) / max(stage.table.n - 1, 1)
    np.fill_diagonal(strength, 0)
    totals, rounded = strength.sum(axis=1), strength.round(_DECIMALS)
    first, second = np.nonzero(np.triu(rounded > cutoff))
    order = np.argsort(-rounded[first, second], kind="stable")
    gone: set[int] = set()
    for a, b in zip(first[order].tolist(), second[order].tolist(), strict=True):
        if a not in gone and b not in gone:
            worse = a if round(totals[a] - totals[b], _DECIMALS - 2) > 0 else b
            gone.add(worse)
            totals -= strength[worse]
    lost = {names[position] for position in gone}
    dropped = [name for name in predictors if name in lost]
    return drop(
        stage=stage,
        step="corr",
        names=dropped,
        among=len(predictors),
        reason=f"for correlation above {cutoff:g}",
    )
