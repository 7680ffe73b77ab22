"""What the effect of a place takes from a smooth's xt=: all the regions, and their polygons."""

from collections.abc import Sequence

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.data.levels import number_in
from nlreg.data.table import Variable
from nlreg.formula.design.design import Design
from nlreg.formula.design.regions import maps_in, regions_of
from nlreg.records import Floats
from nlreg.terms.lists import SettingList
from nlreg.terms.smooth.regions import polygons
from nlreg.terms.smooth.space import Request


def all_regions(design: Design, variable: Variable) -> Column | None:
    """Every region of a variable's map, with those that have no rows; None if it has no map."""
    for call in design.smooths:
        for position, _ in maps_in(call.options):
            given = call.arguments[position]
            if given.label == variable.name and _is_only_in_maps(design, variable.name):
                names = tuple(regions_of(given))
                if variable.kind == "factor":
                    return Factor(np.arange(len(names), dtype=np.int32), names)
                numbers = np.array(list(map(number_in, names)))
                return numbers[~np.isnan(numbers)] if variable.kind == "number" else None
    return None


def _is_only_in_maps(design: Design, name: str) -> bool:
    inputs = [each for term in design.terms for each in term.inputs]
    for call in design.smooths:
        inputs += [*call.arguments, *filter(None, [call.by_argument])]
    return all(regions_of(each) for each in inputs if name in each.variables)


def polygons_of(design: Design, names: Sequence[str]) -> dict[str, list[Floats]]:
    """The shapes of one variable's regions, or those in which a surface over x and y lies."""
    for call in design.smooths:
        maps = list(maps_in(call.options))
        found = [xt for at, xt in maps if call.arguments[at].variables == tuple(names)]
        if not maps and len(names) == 2 and call.input_labels[:2] == tuple(names):
            found = [call.options.get("xt")]
        for xt in found:
            if isinstance(xt, SettingList) and "polys" in xt.keys:
                return polygons(Request(call.label, (), ()), xt.items[xt.keys.index("polys")])
    return {}
