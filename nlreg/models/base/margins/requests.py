"""From the user's `variables` to the slopes and comparisons that they mean."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.data.table import Variable
from nlreg.errors import NlregError, check_choice, check_number
from nlreg.formula.design.design import Design
from nlreg.inference.effects import axis, is_discrete
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.margins.population import (
    MOST_ROWS,
    Population,
    model_variable,
    read_names,
    read_values,
)
from nlreg.models.base.margins.quantities import Contrasts, Quantity, Shift, Slope, secant, tangent
from nlreg.records import Floats
from nlreg.report.keys import as_text

# marginaleffects' words for the levels to compare, and for two values of a number.
_ORDERS = ("reference", "sequential", "pairwise")
_SPANS: dict[str, Callable[[Floats], Floats]] = {
    "sd": lambda x: x.mean() + x.std(ddof=1) * np.array([-0.5, 0.5]),
    "2sd": lambda x: x.mean() + x.std(ddof=1) * np.array([-1, 1]),
    "iqr": lambda x: np.quantile(x, [0.25, 0.75]),
    "minmax": lambda x: np.quantile(x, [0, 1]),
}


def requested(fit: Fitted, design: Design, variables: Any) -> dict[Variable, Any]:
    """Each variable with what was said of it, or None. By default, all but groups and lags."""
    if variables is None:
        groups = {v.name for v in fit.variables if is_discrete(v)} & design.random_only
        groups |= {v.name for v in design.matrices if v.is_positions}
        variables = [
            v.name for v in fit.variables if v in design.variables and v.name not in groups
        ]
    if not isinstance(variables, Mapping):
        variables = dict.fromkeys(read_names(variables, "variables"))
    if not variables:
        raise NlregError(f"There is no variable to vary in {fit.design.formula}.")
    wanted = {}
    for name, given in variables.items():
        variable = model_variable(fit.design, name, "variables")
        if variable not in design.variables:
            raise NlregError(f"exclude= leaves no term that holds {name}, so it has no effect.")
        if isinstance(given, timedelta | np.timedelta64) and variable.kind == "date":
            given = pd.Timedelta(given) / pd.Timedelta(days=1)
        wanted[variable] = given
    return wanted


def stated_values(fit: Fitted, variable: Variable, given: Any) -> Column | None:
    """The values of a pair (from, to), in which `to` may be several; None if none were given."""
    if given is None or (isinstance(given, numbers.Real) and not is_discrete(variable)):
        return None
    if isinstance(given, str):
        words = _ORDERS if is_discrete(variable) else (*_SPANS, *_ORDERS)
        check_choice(f"A comparison of {variable.name} that is not a pair (from, to)", given, words)
        return None
    if not isinstance(given, Sequence | np.ndarray) or len(given) != 2:
        raise NlregError(
            f"To compare {variable.name}, give a pair (from, to), in which to may be a list, or "
            f"for a numeric variable the size of an increase; not {given!r:.60}."
        )
    known = fit.training.table.columns[variable.name] if fit.training else None
    start, ends = (read_values(variable, each, known) for each in given)
    if len(start) != 1:
        raise NlregError(
            f"A comparison of {variable.name} starts from one value, not {len(start)}."
        )
    if isinstance(start, Factor) and isinstance(ends, Factor):
        return Factor(np.append(start.codes, ends.codes), start.levels, start.ordered)
    return np.append(np.asarray(start), np.asarray(ends))


def comparison(
    variable: Variable,
    given: Any,
    stated: Column | None,
    population: Population,
    *,
    pairwise: bool = False,
    ratio: bool = False,
    sign: str = "-",
) -> Quantity:
    """By default each level is compared with the first, and a number rises by 1.

    `sign` stands between the two values in a contrast's name.
    """
    name, values = variable.name, stated
    word = given if isinstance(given, str) else None
    pairwise = pairwise or word == "pairwise"
    if word in _SPANS:
        x = np.asarray(population.values_of(name))
        values = _SPANS[word](x[~np.isnan(x)])
    elif (given is None or word) and _has_levels(variable, population):
        seen = np.array([0.0, 1.0]) if variable.kind == "logical" else population.values_of(name)
        values = axis(seen, 2, variable)
    elif word:
        raise NlregError(f"{word!r} compares levels, and {name} is numeric. Give (from, to).")
    if values is None:
        size = check_number(f"The rise in {name}", 1 if given is None else given)
        return Shift([{"variable": name, "contrast": f"{size:+g}"}], name, size, ratio)
    if name in population.at:
        raise NlregError(f"{name} is both compared and set by at=. Leave it out of one of them.")
    if (count := len(values)) < 2:
        raise NlregError(f"{name} has only one value, so there is nothing to compare.")
    if pairwise and count * (count - 1) // 2 > MOST_ROWS:
        raise NlregError(
            f"The {count:,} levels of {name} have over {MOST_ROWS:,} pairs, the limit."
        )
    if pairwise:
        pairs = list(combinations(range(count), 2))
    elif word == "sequential":
        pairs = [(i - 1, i) for i in range(1, count)]
    else:
        pairs = [(0, i) for i in range(1, count)]
    shown, words = list(variable.display(values)), as_text(variable.display(values))
    labels = [
        {
            "variable": name,
            "contrast": f"{words[end]} {sign} {words[start]}",
            "reference": shown[start],
            "value": shown[end],
        }
        for start, end in pairs
    ]
    return Contrasts(labels, name, values, pairs, ratio)


def slope(fit: Fitted, variable: Variable, population: Population) -> Quantity:
    """A variable with levels, or with only the values 0 and 1, has comparisons instead."""
    name = variable.name
    if _has_levels(variable, population):
        return comparison(variable, None, None, population)
    inputs = [each for term in fit.design.terms for each in term.inputs]
    inputs += [call.by_argument for call in fit.design.smooths if call.by_argument]
    for each in inputs:
        if each.levels is not None and name in each.variables and "is.na(" not in each.label:
            raise NlregError(
                f"The model jumps with {name}, in {each.label}, so it has no slope. Compare two "
                f"values instead, with avg_comparisons({{{name!r}: (from, to)}})."
            )
    seen = np.asarray(population.values_of(name))
    wide = fit.is_step_function and bool(np.nanmax(seen) > np.nanmin(seen))
    if fit.is_step_function and not wide and population.training is None:
        raise NlregError(
            f"{fit.name}() fits a step function, whose slope is taken between values of {name}, "
            f"and the model was saved without those. Use avg_comparisons({{{name!r}: (from, to)}})."
        )
    labels = [{"variable": name, "contrast": "slope"}]
    return Slope(labels, name, secant(seen) if wide else tangent(seen), pooled=wide)


def _has_levels(variable: Variable, population: Population) -> bool:
    if is_discrete(variable):
        return True
    if variable.name in population.at or variable.width:
        return False
    values = np.asarray(population.values_of(variable.name))
    return bool(np.nanmin(values) == 0 and np.nanmax(values) == 1 and not (values % 1 > 0).any())
