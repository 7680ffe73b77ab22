"""te() and ti() with margins of bs="re": a random curve or surface for each group."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.data.columns import Factor
from nlreg.terms.lists import SettingList
from nlreg.terms.smooth.bs_re import RandomEffect
from nlreg.terms.smooth.level_curves import level_curves, mean_products, numeric_part
from nlreg.terms.smooth.space import Request, Space

_FOR_EACH_MARGIN = ("bs", "k", "m", "xt", "fx", "mc", "d")


def with_random_margins(tensor: Callable[[Request], Space]) -> Callable[[Request], Space]:
    """`tensor`, for requests that may have such margins."""

    def build(request: Request) -> Space:
        bs = request.options.get("bs")
        is_random = [each == RandomEffect.name for each in (bs if isinstance(bs, tuple) else [bs])]
        if not any(is_random):
            return tensor(request)
        if all(is_random):
            return RandomEffect().with_factors(request)
        _check_factors(request, is_random)
        options = {
            name: _without(value, is_random) if name in _FOR_EACH_MARGIN else value
            for name, value in request.options.items()
        }
        return _for_each_group(request, tensor(replace(numeric_part(request), options=options)))

    return build


def _check_factors(request: Request, is_random: list[bool]) -> None:
    dimensions = request.options.get("d", (1,) * len(is_random))
    is_whole = isinstance(dimensions, tuple) and set(dimensions) <= {1, 2, 3, 4}
    if not is_whole or len(dimensions) != len(is_random) or sum(dimensions) != len(request.inputs):
        request.fail(f"bs needs one value for each margin of its {len(request.inputs)} variables.")
    wanted = np.repeat(is_random, np.array(dimensions, int))
    for name, column, is_group in zip(request.names, request.inputs, wanted, strict=True):
        if is_group and not isinstance(column, Factor):
            request.fail(f'a margin of bs="re" names groups. Write factor({name}).')
        if isinstance(column, Factor) and not is_group:
            request.fail(f'{name} is a factor, so its margin needs bs="re".')


def _without(value: Any, is_random: list[bool]) -> Any:
    """An argument that has a value for each margin, less those of the random ones."""
    is_list = isinstance(value, SettingList) and not any(value.keys)
    items = value.items if is_list else value
    if not isinstance(items, tuple) or len(items) != len(is_random):
        return value
    kept = tuple(item for item, dropped in zip(items, is_random, strict=True) if not dropped)
    return SettingList(("",) * len(kept), kept) if is_list else kept


def _for_each_group(request: Request, curve: Space) -> Space:
    """The smooth margins keep their penalties, and the random ones add one on every coefficient.

    Each is scaled as in bs="fs", so that its variance is in the units of the linear predictor.
    """
    assert curve.transform is not None
    if curve.zero_at is not None:
        request.fail("a random effect is not centred, so it takes no pc=.")
    smooth = curve.penalties + (0 if curve.shrinkage is None else curve.shrinkage)
    smooth = smooth[:0] if curve.unpenalised else smooth[smooth.any(axis=1)]
    penalties = np.vstack([np.ones(curve.transform.shape[1]), smooth])
    squares = mean_products(curve.basis, curve.transform, request).diagonal()
    penalties *= np.array([[(squares[each > 0] / each[each > 0]).sum()] for each in penalties])
    curves = [
        f"nonlinear {at + 1}" if len(smooth) > 1 else "nonlinear" for at in range(len(smooth))
    ]
    basis = level_curves(request, curve.basis, curve.transform)
    return Space(
        basis=basis,
        transform=None,
        penalties=np.tile(penalties, basis.groups),
        description=f"random curves, {basis.groups:,} levels; {curve.description}",
        has_constant=False,
        components=("overall", *curves),
    )
