"""id=: smooths that share their smoothing parameters, and so must share their basis too."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.records import Ints
from nlreg.terms.smooth import BUILDERS
from nlreg.terms.smooth.space import Request, Space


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
    # One term cannot outgrow the others.
    return replace(BUILDERS[function](replace(first, inputs=inputs)), most=0, rescalable=False)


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
