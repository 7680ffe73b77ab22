"""The regions of a Markov random field, whose names a design turns into numbers.

The map says which regions there are. So one that has no rows, in the data or in a fold, still has
an effect, which its neighbours give it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.data.levels import UNSEEN, Levels, listed
from nlreg.errors import DataError
from nlreg.formula.design.blueprint import Blueprint, SmoothBlueprint, with_groups
from nlreg.formula.design.inputs import Input
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.language.syntax import Call, Constant, Learned
from nlreg.formula.language.values import as_factor
from nlreg.terms.lists import SettingList, as_option
from nlreg.terms.smooth.regions import penalty_matrix, region_names
from nlreg.terms.smooth.registry import BASIS_TYPES
from nlreg.terms.smooth.space import Request


def maps_in(options: Mapping[str, Any]) -> Iterator[tuple[int, Any]]:
    """The position among a smooth's variables of each that names regions, with its xt."""
    bs, d, xt = (options.get(name) for name in ("bs", "d", "xt"))
    for margin, name in enumerate(bs if isinstance(bs, tuple) else (bs,)):
        if isinstance(name, str) and name in BASIS_TYPES and BASIS_TYPES[name].has_regions:
            before = d[:margin] if isinstance(d, tuple) else (1,) * margin
            position = sum(int(each) for each in before if each in (1, 2, 3, 4))
            is_list = isinstance(xt, SettingList) and not any(xt.keys) and margin < len(xt.items)
            yield position, xt.items[margin] if isinstance(xt, SettingList) and is_list else xt


def with_regions(blueprint: Blueprint, scope: Scope) -> Blueprint:
    """The blueprint, in which each variable of regions gives their numbers."""
    smooths: list[SmoothBlueprint] = []
    regions: list[Input] = []
    for call in blueprint.smooths:
        arguments = list(call.arguments)
        places = [at for at, key in enumerate(call.keys) if not key and arguments[at].variables]
        for position, xt in maps_in(_options(call, scope)):
            for at in places[position : position + 1]:
                regions.append(arguments[at])
                arguments[at] = _numbered(call.label, arguments[at], xt, scope)
        smooths.append(replace(call, arguments=tuple(arguments)))
    if not regions:
        return blueprint
    names = tuple(dict.fromkeys(name for each in regions for name in each.variables))
    return replace(with_groups(blueprint, regions), smooths=tuple(smooths), regions=names)


def _options(call: SmoothBlueprint, scope: Scope) -> dict[str, object]:
    pairs = zip(call.keys, call.arguments, strict=True)
    nodes = {key: scope.learn(x.expression)[0] for key, x in pairs if key in ("bs", "d", "xt")}
    return {key: as_option(x.value) for key, x in nodes.items() if isinstance(x, Constant)}


def _numbered(label: str, given: Input, xt: Any, scope: Scope) -> Input:
    request = Request(label, (given.label,), ())
    node, value = scope.learn(given.expression)
    factor, names = as_factor(value), region_names(request, xt)
    if names is None:
        names, size = factor.levels, len(penalty_matrix(request, xt))
        if size != len(names):
            request.fail(
                f"penalty has {size:,} rows, and {given.label} has {len(names):,} levels. To say "
                "which is which, make it a data frame with the regions as its index and columns."
            )
    levels = Levels(names, False, names, np.arange(len(names)), commonest=0)
    if len(unknown := np.unique(factor.codes[levels(factor).codes == UNSEEN])):
        raise DataError(
            f"In {label}: {given.label} has {listed(factor.levels[at] for at in unknown)}, which "
            f"the map lacks. Its regions are {listed(names)}."
        )
    numbers = Call("as.numeric", (Learned(levels, (node,), given.label),), ("",))
    return replace(given, expression=numbers)


def regions_of(given: Input) -> Sequence[str]:
    """The regions that `with_regions` numbered in this input."""
    match given.expression:
        case Call(arguments=(Learned(transform=Levels(levels=names)),)):
            return names
    return ()
