"""The exhaustive search for the next terms: every parent, predictor and knot."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from nlreg.models.mars.basis import Term
from nlreg.models.mars.factorisation import Factorisation
from nlreg.models.mars.kernels import search as kernels
from nlreg.models.mars.predictors import Predictors
from nlreg.numerics.threads import map_threads
from nlreg.records import Bools, Floats, Ints

# Friedman's chance that a run of noise draws a knot, from which the default spans follow.
ALPHA = 0.05
# Tables are kept between steps up to this many bytes, or this many times the data if that is
# more. The rest are rebuilt at each step, which costs time but changes no result.
KEPT_BYTES, KEPT_COPIES = 2**31, 16
# Rows to sweep for one table: enough to be worth a thread, and few enough to answer Ctrl-C soon.
_TABLE_ROWS = 2**18
# Updating a table starts with a pass over the rows. At least this many predictors share that cost,
# or half of the predictors if that is fewer.
_LEAST_PREDICTORS = 5


def default_minspan(rows: int, predictors: int) -> int:
    """Rows between knots (Friedman 1991, eq. 43)."""
    return max(int(math.log2(predictors * rows / -math.log1p(-ALPHA)) / 2.5), 1)


def default_endspan(predictors: int) -> int:
    """Rows beyond the outer knots (Friedman 1991, eq. 45)."""
    return int(3 - math.log2(ALPHA / predictors))


def knot_ranks(rows: int, minspan: int, endspan: int) -> Ints:
    """Every `minspan`-th rank, centred between the end zones; or -`minspan` evenly spaced ones."""
    if minspan < 0:
        count = min(-minspan, rows)
        ranks = np.unique(np.arange(1, count + 1) * rows // (count + 1))
        return ranks[(ranks >= endspan) & (ranks < rows - endspan)]
    spare = (rows - 1 - 2 * endspan) % minspan
    return np.arange(endspan + spare // 2, rows - endspan, minspan)


class Candidate(NamedTuple):
    """Terms to add: `parent` times the hinges of `column` at `knot`, or times the column if NaN.

    `gain` is the fall in RSS. `new_line` is False if the model spans parent times column already.
    """

    parent: Term
    gain: float
    column: int
    knot: float
    new_line: bool


@dataclass(frozen=True)
class _Parent:
    """A term, its weighted values, the rows where they are not zero, and its knots' ranks there.

    A two-valued column must split those rows into parts of at least `least_rows`.
    """

    term: Term
    values: Floats
    inside: Bools
    support: Ints
    grid: Ints
    endspan: int
    least_rows: int


class _Arrays(NamedTuple):
    """What the kernels keep between steps; `place_knots` and their module describe each."""

    layout: Ints
    rows: Ints
    values: Floats
    ends: Ints
    table: Floats


class _CandidateTable:
    """The candidates of one parent with some of the predictors."""

    def __init__(
        self, predictors: Predictors, parent: _Parent, columns: Ints, responses: int
    ) -> None:
        self.predictors, self.parent, self.columns = predictors, parent, columns
        listed = predictors.starts[columns + 1] - predictors.starts[columns]
        self.n_rows = int(np.minimum(listed, len(parent.support)).sum())
        hinged = np.count_nonzero(np.isnan(predictors.anchors[columns]))
        self.n_stops = int(3 * len(columns) + hinged * len(parent.grid))
        self.height = kernels.RESPONSE + responses
        self.nbytes = 12 * self.n_rows + 8 * (self.height + 1) * self.n_stops
        self.kept = True
        self.arrays: _Arrays | None = None
        self.n_projected = 0  # the model's columns that the table allows for

    def _lay_out(self) -> _Arrays:
        data, parent = self.predictors, self.parent
        layout = np.empty((len(self.columns), 4), np.int64)
        layout[:, kernels.PREDICTOR] = self.columns
        rows, values = np.empty(self.n_rows + 1, np.uint32), np.empty(self.n_rows + 1)
        ends, table = np.empty(self.n_stops, np.int64), np.empty((self.height, self.n_stops))
        kernels.place_knots(
            order=data.order,
            ordered=data.ordered,
            starts=data.starts,
            anchors=data.anchors,
            parent=parent.values,
            inside=parent.inside,
            grid=parent.grid,
            endspan=parent.endspan,
            layout=layout,
            rows=rows,
            values=values,
            ends=ends,
            knots=table[kernels.KNOT],
        )
        return _Arrays(layout=layout, rows=rows, values=values, ends=ends, table=table)

    def _exclude_small_groups(self, arrays: _Arrays) -> None:
        """Rule out the two-valued columns that leave too few of the parent's rows on one side."""
        layout, ends, table = arrays.layout, arrays.ends, arrays.table
        rarer = ends[layout[:, kernels.LAST]] - ends[layout[:, kernels.FIRST]]
        small = np.minimum(rarer, len(self.parent.support) - rarer) < self.parent.least_rows
        excluded = small & self.predictors.two_valued[self.columns]
        table[kernels.FLOOR, layout[excluded, kernels.CENTRE]] = np.inf

    def best(self, model: Factorisation, knot_threshold: float) -> Candidate:
        """Bring the table up to date with `model`, and return its best candidate."""
        parent, fresh = self.parent, self.arrays is None
        arrays = self.arrays or self._lay_out()
        update = partial(
            kernels.update_table,
            parent.support,
            parent.values,
            *arrays,
            pair=np.empty((len(parent.values), 2)),
            sums=np.empty((3, self.n_stops)),
        )
        effects = model.effects
        if fresh:
            # The residuals stand for the response, so the columns so far have no effect on it.
            self.n_projected, effects = 0, np.zeros_like(effects)
            none = effects[0]
            for r, residuals in enumerate(model.residuals):
                update(u=residuals, v=parent.values, effects_u=none, effects_v=none, fresh=r)
            self._exclude_small_groups(arrays)
        for k in range(self.n_projected, model.size, 2):
            # Columns go in twos. If their number is odd, the last is paired with a row of zeros.
            u, v = model.columns[k], model.columns[k + 1]
            update(u=u, v=v, effects_u=effects[k], effects_v=effects[k + 1], fresh=-1)
        self.n_projected = model.size
        self.arrays = arrays if self.kept else None
        found = kernels.best_candidate(arrays.layout, arrays.table, model.rss, knot_threshold)
        return Candidate(parent.term, *found)


class Search:
    """All candidates. A `minspan` or `endspan` of 0 asks for Friedman's, for `count` predictors."""

    def __init__(
        self, predictors: Predictors, *, count: int, minspan: int, endspan: int, responses: int
    ) -> None:
        self.predictors, self.count, self.minspan = predictors, count, minspan
        self.endspan, self.responses = endspan or default_endspan(count), responses
        self.tables: list[_CandidateTable] = []
        self.free_bytes = max(KEPT_BYTES, KEPT_COPIES * predictors.ordered.nbytes)

    def add_parent(self, term: Term, values: Floats) -> None:
        """Let `term`, whose weighted values are given, be multiplied by the columns it lacks."""
        columns = self.predictors.ranking
        for hinge in term:
            columns = columns[columns != hinge.column]
        inside = values != 0
        support = np.flatnonzero(inside).astype(np.uint32)
        rows = len(support)
        if term:
            # Few rows support a product, so it needs more at its ends: twice as many, as in earth.
            endspan, least_rows = 2 * self.endspan, min(self.endspan // 2, len(values) // 10)
        else:
            endspan, least_rows = max(min(self.endspan, (rows - 1) // 2), 1), 0
        if not len(columns) or rows < least_rows:
            return
        grid = knot_ranks(rows, self.minspan or default_minspan(rows, self.count), endspan)
        values = values / abs(values).max()
        parent = _Parent(
            term=term,
            values=values,
            inside=inside,
            support=support,
            grid=grid,
            endspan=endspan,
            least_rows=least_rows,
        )
        least = min(_LEAST_PREDICTORS, (len(columns) + 1) // 2)
        # A rare level has few rows to sweep, so that many levels share one table.
        swept = np.minimum(np.diff(self.predictors.starts)[columns], rows).cumsum()
        table_of = (swept - 1) // (rows * max(_TABLE_ROWS // rows, least))
        for part in np.split(columns, np.flatnonzero(np.diff(table_of)) + 1):
            table = _CandidateTable(self.predictors, parent, part, self.responses)
            table.kept = table.nbytes <= self.free_bytes
            if table.kept:
                self.free_bytes -= table.nbytes
            self.tables.append(table)

    def best_by_degree(self, model: Factorisation, knot_threshold: float) -> list[Candidate]:
        """The candidate of greatest gain for each degree, from the lowest.

        A tie goes to the older parent. `best_candidate` describes `knot_threshold`.
        """
        batches: list[list[_CandidateTable]] = [[]]
        load = 0
        for table in self.tables:
            if load >= _TABLE_ROWS // 2:
                batches.append([])
                load = 0
            batches[-1].append(table)
            load += table.n_rows
        found = map_threads(
            lambda batch: [table.best(model, knot_threshold) for table in batch], batches
        )
        best: dict[int, Candidate] = {}
        for candidate in chain.from_iterable(found):
            degree = len(candidate.parent) + 1
            if candidate.gain > best.setdefault(degree, candidate).gain * (1 + kernels.TIE):
                best[degree] = candidate
        return [best[degree] for degree in sorted(best)]
