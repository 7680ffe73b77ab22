"""Which numeric variables of a `bs="re"` term name groups, and which have a random slope.

In mgcv, factors are groups and numbers have slopes. But identifiers in a data frame are usually
whole numbers, so a term that has no factor takes its one variable of whole numbers for the group.
"""

import numpy as np

from nlreg.data.columns import Factor
from nlreg.errors import FormulaError
from nlreg.formula.design.blueprint import Blueprint, SmoothBlueprint
from nlreg.formula.design.inputs import Input
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.language.registry import find
from nlreg.formula.language.syntax import Call, Constant, Name
from nlreg.formula.language.values import Logical, Value, numbers
from nlreg.records import Floats
from nlreg.terms.base import Basis
from nlreg.terms.settings import single
from nlreg.terms.smooth.registry import is_random_effect


def numeric_groups(blueprint: Blueprint, scope: Scope) -> list[Input]:
    """The numeric variables that the random effects turn into levels.

    `scope` holds the rows before any preprocessing, which could make whole numbers fractional.
    """
    groups: dict[Input, str] = {}  # each with the label of its term
    slopes: dict[str, str] = {}
    stated = [each for call in blueprint.smooths for each in call.arguments[: call.groups]]
    for call in blueprint.smooths:
        if call.groups:
            continue
        variables = _random_effect_variables(call, scope)
        declared = [each for each in variables if _makes_factor(each)]  # these need no evaluating
        with np.errstate(all="ignore"):
            values = {
                each: scope.learn(each.expression)[1] for each in variables if each not in declared
            }
        codes = [each for each, value in values.items() if _could_be_codes(each, value, scope)]
        if declared or any(isinstance(value, Factor) for value in values.values()):
            slopes |= {each.label: call.label for each in codes}
        elif len(codes) > 1:
            labels = [each.label for each in codes]
            raise FormulaError(
                f"In {call.label}, {' and '.join(labels)} are whole numbers or dates, so which is "
                f"the group? Write factor() around each group, as in factor({labels[0]}). A "
                "variable that stays numeric gets a random slope or curve."
            )
        elif codes:
            groups[codes[0]] = call.label
        elif not scope.in_fold:
            _refuse_fractional_codes(call, values)
    for each, label in groups.items():
        if each.label in slopes:
            raise FormulaError(
                f"{each.label} names the groups of {label}. Is it a group in "
                f"{slopes[each.label]} too? If so, write factor({each.label}) there; for a random "
                f"slope, write as.numeric({each.label})."
            )
    numeric = [each for each in stated if not isinstance(scope.learn(each.expression)[1], Factor)]
    return [*groups, *numeric]


def factor_slope_message(call: SmoothBlueprint, slope: Input) -> str:
    """Why (0 + f | g) is refused where f is a factor."""
    groups = ":".join(each.label for each in call.arguments[: call.groups])
    return (
        f"In {call.label}, {slope.label} is a factor, so lme4 would fit correlated effects, which "
        f"are not offered. Write (1 | {groups}) + (1 | {groups}:{slope.label}), or make "
        f"{slope.label} numeric."
    )


def _random_effect_variables(call: SmoothBlueprint, scope: Scope) -> list[Input]:
    """The variables of a `bs="re"` term, and none for any other smooth."""
    arguments = list(zip(call.keys, call.arguments, strict=True))
    bs = next((scope.learn(each.expression)[0] for key, each in arguments if key == "bs"), None)
    variables = [each for key, each in arguments if not key and each.variables]
    if not isinstance(bs, Constant):
        return []
    if isinstance(bs.value, tuple) and len(bs.value) > 1:  # the margins of te()
        pairs = zip(variables, bs.value, strict=False) if len(bs.value) == len(variables) else ()
        return [each for each, name in pairs if is_random_effect(name)]
    return variables if is_random_effect(single(bs.value)) else []


def _makes_factor(given: Input) -> bool:
    node = given.expression
    function = find(node.function) if isinstance(node, Call) else None
    return function is not None and function.role == "factor"


def _observed_numbers(given: Input, value: Value) -> Floats | None:
    """A variable's observed values, or None if its type or as.numeric() decides its role."""
    node = given.expression
    if isinstance(node, Call) and node.function in ("as.numeric", "as.double"):
        return None
    if isinstance(value, Factor | Logical | Basis):
        return None
    column = numbers(value)
    return column[~np.isnan(column)]


def _could_be_codes(given: Input, value: Value, scope: Scope) -> bool:
    column, node = _observed_numbers(given, value), given.expression
    if column is None:
        return False
    if isinstance(node, Name) and scope.variables[node.name].kind == "date":
        return True
    return bool((column == np.rint(column)).all())


def _refuse_fractional_codes(call: SmoothBlueprint, values: dict[Input, Value]) -> None:
    """Fractions that mostly repeat, such as doses or plots 1.1 and 1.2, could have either role."""
    for each, value in values.items():
        column = _observed_numbers(each, value)
        if column is not None and 2 * (count := len(np.unique(column))) <= len(column):
            raise FormulaError(
                f"In {call.label}, {each.label} has {count:,} different values, not all whole "
                f"numbers. If they are groups, write factor({each.label}); for mgcv's single "
                f"random slope, write as.numeric({each.label})."
            )
