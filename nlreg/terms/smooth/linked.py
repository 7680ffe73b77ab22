"""id=: smooths that share their smoothing parameters, and so must share their basis too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.data.large.grid_points import GridPoints
from nlreg.records import Floats, Ints
from nlreg.terms.smooth import BUILDERS
from nlreg.terms.smooth.space import Request, SmoothBasis, Space, Summarised


def build_space(function: str, request: Request, others: Sequence[tuple[str, Request]]) -> Space:
    """The space of a smooth, given the function and the request of each smooth in its formula.

    As in mgcv, those with one id have the first one's arguments, and a basis for all their values.
    """
    linked = [(name, each) for name, each in others if request.id and each.id == request.id]
    if len(linked) < 2:
        return BUILDERS[function](request)
    first_function, first = linked[0]
    for name, each in linked:
        if name != first_function or list(map(_kind, each.inputs)) != list(
            map(_kind, first.inputs)
        ):
            each.fail(
                f"it shares its id with {first.label}, so it must be the same kind of smooth, of "
                "as many variables and of factors with the same levels."
            )
    inputs = tuple(map(_pooled, zip(*(each.inputs for _, each in linked), strict=True)))
    rows = first.all_rows and _PooledRows(first.all_rows, [each.names for _, each in linked])
    space = BUILDERS[function](replace(first, inputs=inputs, all_rows=rows))
    return replace(space, most=0, rescalable=False)  # one term cannot outgrow the others


@dataclass(frozen=True)
class _PooledRows:
    """Rows that are not in memory, once for each smooth's `names`. They go by the first's."""

    rows: Summarised
    names: Sequence[tuple[str, ...]]

    @property
    def n(self) -> int:
        return self.rows.n * len(self.names)

    def _each(self, labels: Sequence[str]) -> list[list[str]]:
        return [[own[self.names[0].index(label)] for label in labels] for own in self.names]

    def distinct(self, label: str) -> Floats:
        return np.unique(np.concatenate([self.rows.distinct(*own) for own in self._each([label])]))

    def means(self, basis: SmoothBasis, labels: Sequence[str]) -> Floats:
        return np.mean([self.rows.means(basis, own) for own in self._each(labels)], axis=0)

    def moments(self, label: str) -> tuple[float, float]:
        means, deviations = np.array([self.rows.moments(*own) for own in self._each([label])]).T
        return float(means.mean()), float(np.sqrt(means.var() + np.mean(deviations**2)))

    def points(self, labels: Sequence[str], shift: Floats, scale: Floats, count: int) -> Floats:
        parts = [self.rows.points(own, shift, scale, count) for own in self._each(labels)]
        return GridPoints(count).merge(parts)


def _kind(column: Column) -> object:
    return column.levels if isinstance(column, Factor) else column.shape[1:]


def _pooled(columns: Sequence[Column]) -> Column:
    factors = [column for column in columns if isinstance(column, Factor)]
    if factors:
        return replace(factors[0], codes=np.concatenate([each.codes for each in factors]))
    return np.concatenate([np.asarray(column) for column in columns])


def parameter_numbers(curves: Iterable[tuple[int, str | None, int]]) -> list[Ints]:
    """Which smoothing parameter each penalty of each curve has, counting in order of appearance.

    A curve is given by its linear predictor, its id, and the number of its chosen penalties.
    """
    numbers: dict[object, int] = {}
    found = []
    for at, (predictor, name, count) in enumerate(curves):
        owner = at if name is None else (predictor, name)
        own = [numbers.setdefault((owner, penalty), len(numbers)) for penalty in range(count)]
        found.append(np.array(own, int))
    return found


def parameter_count(numbers: Sequence[Ints]) -> int:
    """How many there are among those."""
    return len({number for own in numbers for number in own.tolist()})
