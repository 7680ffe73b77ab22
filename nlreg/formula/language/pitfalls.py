"""Calls that have another meaning in R than here, and are refused when a model is fitted.

The functions themselves take these arguments, since a saved model may hold such a call.
"""

from collections.abc import Mapping

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.levels import Text
from nlreg.errors import FormulaError
from nlreg.formula.language.registry import plain_name
from nlreg.formula.language.syntax import Call, Node, deparse, unwrapped
from nlreg.formula.language.values import Value, numbers
from nlreg.terms.base import Basis

# Each argument's expression and value, by the name of its parameter.
Arguments = Mapping[str, tuple[Node, Value]]

_ABBREVIATIONS_OF_NA_RM = ("n", "na", "na.", "na.r")


def check_call(call: Call, arguments: Arguments) -> None:
    """Refuse a call whose result would not be R's."""
    _check_dots(call, arguments)
    if check := _CHECKS.get(plain_name(call.function)):
        check(arguments)


def _check_dots(call: Call, arguments: Arguments) -> None:
    """Functions with R's `...`, where R takes any unmatched argument for one more value."""
    name, named = plain_name(call.function), [key for key in call.keys if key]
    module, _, short = name.rpartition(".")
    if module and short in ("min", "max", "sum") and len(call.keys) - len(named) > 1:
        raise FormulaError("It takes at most 1 unnamed argument, as numpy's second is an axis.")
    raw_by_position = "raw" in arguments and not any(key.lower().startswith("r") for key in named)
    if name in ("poly", "polym") and raw_by_position:
        raise FormulaError("It has too many unnamed constants. Name them: degree, raw.")
    for key in named:
        if (
            name in ("min", "max", "sum", "range", "pmin", "pmax")
            and key.lower() in _ABBREVIATIONS_OF_NA_RM
        ):
            raise FormulaError(f"There is no argument {key!r}. Write na.rm in full.")
        if name in ("c", "cbind") and key in ("recursive", "use.names", "deparse.level"):
            raise FormulaError(f"The argument {key!r} is not offered. Leave it out.")


def _is_factor(value: Value) -> bool:
    return isinstance(value, Factor) and not isinstance(value, Text)


def _factor_error(node: Node, in_r: str) -> FormulaError:
    name = deparse(node)
    return FormulaError(
        f"{name} is a factor, of which R would take {in_r}. Write as.character({name}) for its "
        f"labels, or as.numeric({name}) for the numbers of its levels."
    )


def _ifelse(arguments: Arguments) -> None:
    for node, value in (arguments["yes"], arguments["no"]):
        if _is_factor(value):
            raise _factor_error(node, "the numbers of the levels and not their labels")


def _if_else(arguments: Arguments) -> None:
    if _is_factor(arguments["yes"][1]) and not isinstance(arguments["no"][1], Text):
        raise _factor_error(arguments["yes"][0], "the labels in the order of the levels")


def _as_vector(arguments: Arguments) -> None:
    node, value = arguments["x"]
    if _is_factor(value):
        raise _factor_error(node, "the labels")
    if isinstance(value, Basis) and len(value.names) > 1:
        raise FormulaError("It needs one column, and was given several.")


def _as_numeric(arguments: Arguments) -> None:
    node = unwrapped(arguments["x"][0])
    if isinstance(node, Call) and plain_name(node.function) == "interaction":
        raise FormulaError(
            "The numbers of the combinations would depend on which of them occur in new data. "
            "Write factor(interaction(...)), which keeps those of training."
        )


def _round(arguments: Arguments) -> None:
    if (_digits(arguments) % 1 > 0).any():
        raise FormulaError("digits must be a whole number.")


def _signif(arguments: Arguments) -> None:
    _round(arguments)
    if (_digits(arguments) < 1).any():
        raise FormulaError("digits must be at least 1.")


def _digits(arguments: Arguments) -> np.ndarray:
    digits = arguments["digits"][1] if "digits" in arguments else None
    return np.empty(0) if digits is None else np.asarray(numbers(digits))


_CHECKS = {
    "ifelse": _ifelse,
    "if_else": _if_else,
    "as.vector": _as_vector,
    **dict.fromkeys(("as.numeric", "as.double", "as.integer"), _as_numeric),
    "round": _round,
    "signif": _signif,
}
