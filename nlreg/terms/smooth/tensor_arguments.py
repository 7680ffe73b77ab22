"""The arguments of te() and ti(), sorted into those of each margin."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from nlreg.errors import check_flag
from nlreg.terms.lists import SettingList, as_option
from nlreg.terms.smooth.arguments import unless_default, unless_missing
from nlreg.terms.smooth.registry import BASIS_TYPES, BasisType, basis_named
from nlreg.terms.smooth.space import (
    Request,
)


@dataclass(frozen=True)
class AskedMargin:
    """One margin as it was asked for. Its `request` has its own variables."""

    request: Request
    kind: BasisType
    k: Any
    unpenalised: bool
    centred: bool


def _for_each(request: Request, argument: str, value: Any, count: int) -> tuple[Any, ...]:
    if isinstance(value, SettingList) and not any(value.keys):
        value = tuple(map(as_option, value.items))
    if not isinstance(value, tuple):
        return (value,) * count
    if len(value) != count:
        what = "variables" if count == len(request.inputs) else "margins"
        request.fail(f"{argument} needs one value, or one for each of the {count} {what}.")
    return value


def _dimensions(request: Request, d: Any) -> list[int]:
    """d=, the number of variables in each margin."""
    count, d = len(request.inputs), unless_missing(d)
    given = (1.0,) * count if d is None else d if isinstance(d, tuple) else (d,)
    if not all(each in (1, 2, 3, 4) for each in given) or sum(given) != count:
        request.fail(f"d must be whole numbers that add up to its {count} variables.")
    return list(map(int, given))


def _margin_type(request: Request, bs: Any, dimension: int) -> BasisType:
    kind = basis_named(request, bs)
    if kind.takes_factors:
        request.fail(f'bs="{kind.name}" cannot be a margin.')
    if dimension == 1 or kind.has_surface:
        return kind
    return BASIS_TYPES["ts" if kind.shrinks else "tp"]  # as mgcv does


def asked_margins(request: Request, given: dict[str, Any]) -> list[AskedMargin]:
    """Each margin's share of the `given` arguments."""
    dimensions = _dimensions(request, given["d"])
    each = {
        name: _for_each(request, name, given[name], len(dimensions))
        for name in ("bs", "k", "m", "xt", "fx", "mc")
    }
    kinds = [_margin_type(request, *pair) for pair in zip(each["bs"], dimensions, strict=True)]
    # As in mgcv, one m or xt for all the margins is meant for those that have a use for it.
    shared_m = isinstance(given["m"], float) and any(kind.takes_m for kind in kinds)
    shared_xt = isinstance(given["xt"], SettingList) and any(given["xt"].keys)
    margins = []
    for at, (first, end) in enumerate(pairwise(accumulate(dimensions, initial=0))):
        kind, own = kinds[at], request.of_inputs(slice(first, end))
        m = None if shared_m and not kind.takes_m else each["m"][at]
        xt = None if shared_xt and _xt_is_anothers(kind, kinds) else unless_missing(each["xt"][at])
        if each["mc"][at] not in (0, 1):
            request.fail("mc must be TRUE or FALSE, or 1 or 0, for each margin.")
        margins.append(
            AskedMargin(
                request=own,
                kind=kind.configured(own, m, xt, dimension=end - first),
                k=unless_default(each["k"][at]),
                unpenalised=check_flag(f"In {request.label}: fx", each["fx"][at]),
                centred=bool(each["mc"][at]),
            )
        )
    return margins


def _xt_is_anothers(kind: BasisType, kinds: Sequence[BasisType]) -> bool:
    if any(each.has_regions for each in kinds):
        return not kind.has_regions
    return any(each.has_surface for each in kinds) and not kind.has_surface
