"""An additive model's mean prediction over rows, with some variables set, and its gradient.

`grid` is a table of settings. Each sets its variables in every row of `rows`, whose other variables
stay as they are (Lane and Nelder 1982). Terms are evaluated in blocks, so no model matrix is
formed. Given `most`, that many rows stand for any more: see `representatives`.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import TypeVar

import numpy as np
from scipy import sparse

from nlreg.data.columns import Factor
from nlreg.data.table import Table
from nlreg.families import Family
from nlreg.formula.design.design import Design
from nlreg.formula.language.evaluate import Scope
from nlreg.inference.covariance import Averages, Gradient
from nlreg.models.additive.linear_predictor import Addend, LinearPredictor
from nlreg.numerics.rows import CHUNK, Part, Sparse, times, transposed_times
from nlreg.numerics.threads import blocks, imap_threads
from nlreg.records import Floats, Ints

T = TypeVar("T")

# The most pairs of a row and a setting that are evaluated at once.
_BLOCK_PAIRS = 4 * CHUNK


def average_predictions(
    predictors: Sequence[LinearPredictor],
    family: Family,
    rows: Table,
    weights: Floats,
    grid: Table,
    *,
    scale: str = "response",
    most: int | None = None,
) -> Averages:
    """The weighted mean over `rows` of the prediction at each setting, on the given `scale`."""
    if rows.columns.keys() <= grid.columns.keys():  # every row has the same prediction
        rows, weights = rows.take(slice(0, 1)), np.ones(1)
    shares = weights / weights.sum()
    if scale == "response" and not family.is_identity:
        return _average_means(predictors, family, rows, shares, grid, most)
    estimates, gradients = [], []
    for predictor in predictors:
        columns, design = average_row(predictor, rows, shares, grid, most=most), predictor.design
        estimates.append(columns.times(predictor.coefficients))
        gradients.append(columns.placed(predictor.span, predictors[-1].span.stop))
        if variables := [name for offset in design.offsets for name in offset.variables]:
            offset = _average_part(
                design, partial(_offset, design), variables, rows, shares, grid, most
            )
            estimates[-1] += offset.toarray()[:, 0]
        elif design.offsets:  # a constant
            estimates[-1] += predictor.offset(design.scope(rows.take(slice(0, 1))))
    return Averages(np.column_stack(estimates), gradients)


def group_averages(
    predictors: Sequence[LinearPredictor],
    family: Family,
    rows: Table,
    weights: Floats,
    codes: Ints,
    grid: Table,
    scale: str,
) -> Averages:
    """The same for each group of the rows, which their ascending `codes` number from 0."""
    shares, firsts = (
        weights / np.bincount(codes, weights)[codes],
        np.flatnonzero(np.diff(codes, prepend=-1)),
    )
    is_curved = scale == "response" and not family.is_identity
    held, estimates, gradients = [_HeldRows(each, rows, grid) for each in predictors], [], []
    for some in _settings(grid, rows):
        links, parts = zip(*(each.at(some) for each in held), strict=True)
        link = np.stack(links, axis=2).reshape(-1, len(predictors))
        values, slopes = link, np.tile(np.eye(len(predictors)), (len(link), 1, 1))
        if is_curved:
            values, slopes = family.expected_at(link), family.expected_jacobian(link)
        starts = np.append(np.add.outer(np.arange(some.n) * rows.n, firsts), len(link))
        means = sparse.csr_array((np.tile(shares, some.n), np.arange(len(link)), starts))
        estimates.append(means @ values)
        columns = [
            [
                each.weighted_groups(means * slope, own)
                for each, slope, own in zip(held, of_mean, parts, strict=True)
            ]
            for of_mean in slopes.transpose(1, 2, 0)
        ]
        if is_curved and family.estimated and not family.has_orthogonal_parameters:
            for each, more in zip(
                columns, family.parameter_jacobian(link).swapaxes(0, 1), strict=True
            ):
                each.append(sparse.csr_array(means @ more))
        gradients.append([sparse.hstack(each, format="csr") for each in columns])
    stacked = [sparse.vstack(each, format="csr") for each in zip(*gradients, strict=True)]
    return Averages(
        np.vstack(estimates), [Gradient(each, np.zeros(each.shape[1])) for each in stacked]
    )


def average_row(
    predictor: LinearPredictor,
    rows: Table,
    weights: Floats,
    grid: Table,
    *,
    most: int | None = None,
) -> Gradient:
    """The weighted mean row of the model matrix at each setting."""
    moving = [term for term in predictor.terms if _holds(term.variables, grid)]
    shared = predictor.column_means(predictor.design.scope(rows), weights)
    for term in moving:
        shared[term.span] = 0
    return Gradient(average_columns(predictor, moving, rows, weights, grid, most=most), shared)


def average_columns(
    predictor: LinearPredictor,
    terms: Sequence[Addend],
    rows: Table,
    weights: Floats,
    grid: Table,
    *,
    most: int | None = None,
    part: Callable[[Addend, Scope], Part] | None = None,
) -> sparse.csr_array:
    """Those terms' share of `average_row`, with zeros in all other columns.

    `part` evaluates a term in some other way than the model does.
    """
    shares, design = weights / weights.sum(), predictor.design
    averages = {
        term: _average_part(
            design, partial(part or _term_part, term), term.variables, rows, shares, grid, most
        )
        for term in terms
    }
    return _side_by_side(predictor, np.zeros(grid.n), averages)


def representatives(keys: Floats, weights: Floats, most: int | None) -> tuple[Ints, Floats]:
    """At most `most` rows that stand for all, with the weight of the rows that each stands for.

    Rows of equal key count as equal. If there are more keys than that, they are cut into strata,
    at even steps both of weight and of the key so that a long tail is not lost. Each stratum gives
    the row nearest its mean key. The order of the rows plays no part.
    """
    distinct, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    totals = np.bincount(inverse, weights).astype(float)
    first, distinct, totals = first[totals > 0], distinct[totals > 0], totals[totals > 0]
    if most is None or len(distinct) <= most:
        return first, totals
    # Cuts at an irrational offset do not fall on a tie, which rounding would settle.
    steps = (np.arange(most // 2 - 1) + np.sqrt(0.5)) / (most // 2)
    by_weight = np.searchsorted(np.cumsum(totals), steps * totals.sum())
    by_key = np.searchsorted(distinct, distinct[0] + steps * np.ptp(distinct))
    starts = np.unique(np.concatenate([[0], by_weight, by_key]))
    strata = np.add.reduceat(totals, starts)
    means = np.add.reduceat(totals * distinct, starts) / strata
    # Likewise, the mean of two rows of equal weight must not lie midway between them.
    boundaries = distinct[:-1] + 0.5001 * np.diff(distinct)
    return first[np.searchsorted(boundaries, means)], strata


def _holds(variables: Collection[str], grid: Table) -> bool:
    return any(name in grid.columns for name in variables)


def _offset(design: Design, scope: Scope) -> Floats:
    offset = design.offset(scope)
    return np.zeros((scope.n, 1)) if offset is None else offset[:, None]


def _crossed(design: Design, rows: Table, grid: Table) -> Scope:
    """All the rows at the first setting, then all at the second, and so on.

    They count as held out, so that a combination which the formula cannot take is no error.
    """
    tiled = rows.take(np.tile(np.arange(rows.n), grid.n))
    settings = grid.take(np.repeat(np.arange(grid.n), rows.n))
    return design.scope(Table(tiled.columns | settings.columns, tiled.n, held_out=True))


def _term_part(term: Addend, scope: Scope) -> Part:
    """The term's columns; NaN at a level that training lacked, as in `interaction(a, b)`."""
    own = scope.take(slice(None))
    part = term.part(own)
    if term.is_random or not own.unseen:
        return part
    unseen = np.any([rows for _, rows in own.unseen.values()], axis=0)
    scale = np.where(unseen, np.nan, 1)[:, None]
    return replace(part, values=part.values * scale) if isinstance(part, Sparse) else part * scale


def _over_blocks(
    of_block: Callable[[Table, Floats], T], rows: Table, shares: Floats
) -> Iterator[T]:
    return imap_threads(lambda at: of_block(rows.view(at), shares[at]), blocks(rows.n, CHUNK))


def _settings(grid: Table, rows: Table) -> Iterator[Table]:
    return (grid.take(at) for at in blocks(grid.n, _BLOCK_PAIRS // rows.n))


def _matrix(part: Part) -> sparse.csr_array | Floats:
    if not isinstance(part, Sparse):
        return part
    values, columns = (each.swapaxes(0, 1).ravel() for each in (part.values, part.columns()))
    starts = np.arange(0, len(values) + 1, len(values) // part.shape[0])
    return sparse.csr_array((values, columns, starts), shape=part.shape)


def _weighted_sums(weights: Floats, part: Part) -> sparse.csr_array:
    """A sum of the part's rows for each row of `weights`."""
    return sparse.csr_array(transposed_times([part], np.ascontiguousarray(weights.T)).T)


def _sums_by_setting(weights: Floats, part: Part) -> sparse.csr_array:
    """For each setting, the weighted sum of its own rows of a part that is `_crossed`."""
    settings, count = weights.shape
    if settings == 1:
        return _weighted_sums(weights, part)
    starts = np.arange(0, weights.size + 1, count)
    selector = sparse.csr_array((weights.ravel(), np.arange(weights.size), starts))
    return sparse.csr_array(selector @ _matrix(part), shape=(settings, part.shape[1]))


def _side_by_side(
    predictor: LinearPredictor, constant: Floats, raw: dict[Addend, sparse.csr_array]
) -> sparse.csr_array:
    """The intercept's column and some terms' raw ones, as the columns of all the coefficients."""
    columns = [sparse.csr_array(constant[:, None][:, : int(predictor.design.intercept)])]
    for term in predictor.terms:
        width = term.span.stop - term.span.start
        if term not in raw:
            columns.append(sparse.csr_array((len(constant), width)))
        elif term.smooth is None or term.smooth.transform is None:
            columns.append(raw[term])
        elif term.smooth.transform.shape[1] == width:
            columns.append(sparse.csr_array(raw[term] @ term.smooth.transform))
        else:  # a curve for each level of by=
            copies = [term.smooth.transform] * (width // term.smooth.transform.shape[1])
            columns.append(raw[term] @ sparse.csr_array(sparse.block_diag(copies)))
    return sparse.hstack(columns, format="csr")


def projection(rows: Table, names: Sequence[str]) -> Floats:
    """A number for each row, which is equal only where these variables are."""
    keys = np.zeros(rows.n)
    for position, name in enumerate(names):
        column = rows.columns[name]
        values = column.codes if isinstance(column, Factor) else column
        if values.ndim == 2:
            values = values @ np.cos(np.arange(values.shape[1]) ** 2)
        low, high = np.nanmin(values), np.nanmax(values)
        scaled = np.nan_to_num((values - low) / (high - low or 1), nan=-1)
        keys += scaled * np.sin(1.0 + position)
    return keys


def _average_part(
    design: Design,
    part: Callable[[Scope], Part],
    variables: Sequence[str],
    rows: Table,
    shares: Floats,
    grid: Table,
    most: int | None,
) -> sparse.csr_array:
    """The mean at each setting of columns that depend on `variables` alone."""
    others = sorted(set(variables) - grid.columns.keys())
    if not others:
        return sparse.csr_array(_matrix(part(_crossed(design, rows.take(slice(0, 1)), grid))))
    if not _holds(variables, grid):  # so all the rows at one setting will do
        first = grid.take(slice(0, 1))
        return _average_over(design, part, rows, shares, first)[np.zeros(grid.n, np.intp)]
    if most is not None or not design.steps:  # imputation may tell rows of equal `others` apart
        chosen, shares = representatives(projection(rows, others), shares, most)
        rows = rows.take(chosen)
    return _average_over(design, part, rows, shares, grid)


def _average_over(
    design: Design, part: Callable[[Scope], Part], rows: Table, shares: Floats, grid: Table
) -> sparse.csr_array:
    def of_block(block: Table, own: Floats) -> sparse.csr_array:
        sums = [
            _sums_by_setting(np.tile(own, (some.n, 1)), part(_crossed(design, block, some)))
            for some in _settings(grid, block)
        ]
        return sparse.vstack(sums, format="csr")

    return reduce(add, _over_blocks(of_block, rows, shares))


def _prediction_keys(predictors: Sequence[LinearPredictor], rows: Table, grid: Table) -> Floats:
    """A number for each row, from its linear predictors at the first setting and at the last."""
    keys = np.zeros(rows.n)
    for position, predictor in enumerate(predictors):
        for at, weight in ((0, 1), (grid.n - 1, np.sqrt(2))):
            link = predictor.link(_crossed(predictor.design, rows, grid.take(np.array([at]))))
            if (undefined := ~np.isfinite(link)).any():
                link[undefined] = predictor.link(predictor.design.scope(rows))[undefined]
            keys += weight * np.sin(1.0 + position) * link
    return keys


def _average_means(
    predictors: Sequence[LinearPredictor],
    family: Family,
    rows: Table,
    shares: Floats,
    grid: Table,
    most: int | None,
) -> Averages:
    """Where the link is not the identity, every row's mean is needed at every setting."""
    if most is not None and rows.n > most:
        chosen, shares = representatives(_prediction_keys(predictors, rows, grid), shares, most)
        rows = rows.take(chosen)
    estimate, gradients = np.zeros((grid.n, 1)), None
    of_block = partial(_sum_of_means, predictors, family, grid=grid)
    for means, slopes in _over_blocks(of_block, rows, shares):
        estimate = estimate + means
        gradients = slopes if gradients is None else list(map(add, gradients, slopes))
    return Averages(estimate, [Gradient(each, np.zeros(each.shape[1])) for each in gradients or ()])


def _sum_of_means(
    predictors: Sequence[LinearPredictor], family: Family, rows: Table, shares: Floats, grid: Table
) -> tuple[Floats, list[sparse.csr_array]]:
    """One block of rows' weighted sum of each mean, and its gradient."""
    held = [_HeldRows(predictor, rows, grid) for predictor in predictors]
    sums, gradients = [], []
    for some in _settings(grid, rows):
        links, parts = zip(*(each.at(some) for each in held), strict=True)
        link = np.stack(links, axis=2).reshape(-1, len(predictors))
        sums.append(shares @ family.expected_at(link).reshape(some.n, rows.n, -1))
        slopes = family.expected_jacobian(link).reshape(some.n, rows.n, -1, len(predictors))
        gradients.append(
            [
                sparse.hstack(list(map(_HeldRows.weighted_rows, held, of_mean, parts)))
                for of_mean in slopes.transpose(2, 3, 0, 1) * shares
            ]
        )
        if family.estimated and not family.has_orthogonal_parameters:
            own = family.parameter_jacobian(link).reshape(*slopes.shape[:3], -1)
            pairs = zip(gradients[-1], np.einsum("srcm,r->csm", own, shares), strict=True)
            gradients[-1] = [sparse.hstack([each, sparse.csr_array(more)]) for each, more in pairs]
    stacked = [sparse.vstack(each, format="csr") for each in zip(*gradients, strict=True)]
    return np.concatenate(sums), stacked


class _HeldRows:
    """A linear predictor on some rows. The terms that the grid does not move are evaluated once."""

    def __init__(self, predictor: LinearPredictor, rows: Table, grid: Table) -> None:
        self.predictor, self.rows = predictor, rows
        self.moving = [term for term in predictor.terms if _holds(term.variables, grid)]
        self.mixed = [t for t in self.moving if not grid.columns.keys() >= set(t.variables)]
        scope = predictor.design.scope(rows)
        self.fixed = {term: term.part(scope) for term in predictor.terms if term not in self.moving}
        self.base = np.full(rows.n, predictor.intercept)
        for term, part in self.fixed.items():
            self.base += times([part], predictor.raw_coefficients[term.raw])[:, 0]

    def at(self, settings: Table) -> tuple[Floats, dict[Addend, Part]]:
        """The linear predictor, settings × rows, and the columns of the moving terms."""
        predictor, design = self.predictor, self.predictor.design
        alone = _crossed(design, self.rows.take(slice(0, 1)), settings)
        pairs = _crossed(design, self.rows, settings) if self.mixed or design.offsets else alone
        parts = {t: _term_part(t, pairs if t in self.mixed else alone) for t in self.moving}
        link = self.base + predictor.offset(pairs).reshape(settings.n, -1)
        for term, part in parts.items():
            link += times([part], predictor.raw_coefficients[term.raw]).reshape(settings.n, -1)
        return link, parts

    def weighted_rows(self, weights: Floats, moving: dict[Addend, Part]) -> sparse.csr_array:
        """For each setting, the sum of the model matrix's rows with `weights`, settings × rows."""
        totals = weights.sum(axis=1, keepdims=True)
        raw = {term: _weighted_sums(weights, part) for term, part in self.fixed.items()}
        for term, part in moving.items():
            raw[term] = _sums_by_setting(totals if part.shape[0] == len(totals) else weights, part)
        return _side_by_side(self.predictor, totals[:, 0], raw)

    def weighted_groups(
        self, weights: sparse.sparray, moving: dict[Addend, Part]
    ) -> sparse.csr_array:
        """Such a sum for each row of `weights`, which has a column for each setting and row."""
        pairs = sparse.coo_array(weights)
        setting, row = np.divmod(pairs.col, self.rows.n)

        def sums(part: Part, at: Ints) -> sparse.csr_array:
            shape = pairs.shape[0], part.shape[0]
            selector = sparse.csr_array((pairs.data, (pairs.row, at)), shape)
            return sparse.csr_array(selector @ _matrix(part))

        raw = {term: sums(part, row) for term, part in self.fixed.items()}
        for term, part in moving.items():
            raw[term] = sums(part, pairs.col if term in self.mixed else setting)
        return _side_by_side(self.predictor, pairs.sum(axis=1), raw)
