"""What the names in an expression mean: columns, `env`, or the closed table of functions."""

import math
from collections.abc import Callable, Collection, Mapping
from datetime import date, timedelta
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.columns import Factor
from nlreg.data.frames import as_array, is_scalar, no_such_column
from nlreg.data.levels import Text, label_of, labels_of
from nlreg.data.reading import read_column
from nlreg.errors import FormulaError, NlregError, suggest
from nlreg.formula.language import functions as functions  # registers them
from nlreg.formula.language import not_offered
from nlreg.formula.language.factors import contrast_named
from nlreg.formula.language.registry import SMOOTHS, find, known_names, plain_name
from nlreg.formula.language.syntax import (
    ELEMENT,
    Call,
    Chain,
    Constant,
    Name,
    Node,
    Plain,
    deparse,
    error_at,
    names_in,
)
from nlreg.formula.language.values import Logical, Value, to_plain
from nlreg.terms.base import Basis
from nlreg.terms.lists import SettingList
from nlreg.terms.parametric.contrasts import CONTRASTS

_BUILT_IN: dict[str, Plain] = {
    **dict.fromkeys(("T", "True"), True),
    **dict.fromkeys(("F", "False"), False),
    **dict.fromkeys(("pi", "np.pi", "math.pi"), math.pi),
    **dict.fromkeys(("np.inf", "math.inf"), math.inf),
    **dict.fromkeys(("np.nan", "NA_real_", "NA_integer_", "NA_character_"), math.nan),
    "None": None,
}
_SCALARS = (Number, str, date, timedelta, np.generic, np.ndarray)
_DEEPEST_LIST = 6
_TESTS_OF_MISSING = (find("is.na"), find("is.finite"))
_ORDER_DEPENDENT = ("lag", "lead", "diff", "cumsum", "rank", "rev", "sort", "shift")


class Environment:
    """Resolves the names of one formula, and remembers what it took from `env`."""

    def __init__(self, text: str, columns: Collection[str], env: Mapping[str, Any]) -> None:
        self.text, self.columns, self.env = text, columns, env
        self.constants: dict[str, Plain] = {}
        self.functions: dict[str, Callable[..., Any]] = {}

    def resolve(self, node: Node, setting: bool = False) -> Node:
        """`node` with only columns left as names.

        A column hides a constant of the same name, as in R, except in a `setting` such as df=.
        """
        if isinstance(node, Name):
            return self._name(node, setting)
        if isinstance(node, Chain):
            arguments = tuple(self.resolve(each, setting) for each in node.arguments)
            return Chain(arguments, node.operators, node.at)
        return self._call(node, setting) if isinstance(node, Call) else node

    def _name(self, node: Name, setting: bool) -> Node:
        name = node.name
        if name in self.columns and not setting:
            return node
        if name in self.env and not callable(self.env[name]):
            self.constants[name] = constant_from(name, self.env[name])
            return Constant(self.constants[name], deparse(node), node.at)
        if name in _BUILT_IN:
            return Constant(_BUILT_IN[name], name, node.at)
        if name in self.columns:
            return node
        if name == ".":
            message = "A dot stands for the other columns only as a term, on the right of ~."
        else:
            message = no_such_column(name, (*self.columns, *self.env))
            if setting:
                message += " A constant can be passed in env=."
        raise error_at(message, self.text, node.at)

    def _call(self, node: Call, setting: bool) -> Node:
        name, arguments, keys = node.function, list(node.arguments), node.keys
        if callable(self.env.get(name)):
            self.functions[name] = self.env[name]
            return Call(name, tuple(self.resolve(each) for each in arguments), keys, node.at)
        if name == "list" and setting:
            return Call(name, tuple(map(self._item, arguments)), keys, node.at)
        target = find(name)
        if target is None:
            raise error_at(self._no_such_function(name), self.text, node.at)
        if name == "cbind":
            keys = _column_names(node)
        for place, (key, argument) in enumerate(zip(keys, arguments, strict=True)):
            if target.role in ("rowwise", "constant"):
                is_setting = setting or key == "na.rm"
            elif key:
                is_setting = key != "x"
            else:
                is_setting = place > 0 and not target.variadic
            if name == "C" and is_setting and contrast_named(deparse(argument)) in CONTRASTS:
                arguments[place] = Constant(deparse(argument), deparse(argument))
            elif isinstance(argument, Call) and argument.function == "list":
                raise error_at(self._no_such_function("list"), self.text, argument.at)
            else:
                arguments[place] = self.resolve(argument, is_setting)
        if name == ELEMENT and any(map(names_in, arguments)):
            raise error_at(not_offered.INDEXING, self.text, node.at)
        return Call(
            name, tuple(arguments), keys, node.at, tests_missing=target in _TESTS_OF_MISSING
        )

    def _item(self, node: Node) -> Node:
        """An item of list(...), which unlike other constants may be a matrix."""
        if isinstance(node, Name) and not callable(given := self.env.get(node.name, callable)):
            self.constants[node.name] = _item_from(node.name, given)
            return Constant(self.constants[node.name], deparse(node), node.at)
        return self.resolve(node, setting=True)

    def _no_such_function(self, name: str) -> str:
        if plain_name(name) in SMOOTHS:
            return f"{name}() must be a term of its own, on the right of ~, not part of another."
        if name in _ORDER_DEPENDENT:
            return f"{name}() depends on the other rows. Add its result to the data as a column."
        if name in self.env:
            return f"{name!r} in env is not a function."
        if advice := not_offered.FUNCTIONS.get(name.rpartition("::")[2], ""):
            return f"{name}() is not offered. {advice}"
        advice = suggest(name, [*known_names(), *self.env])
        return f"There is no function {name!r}.{advice} Your own can be passed in env=."


def _column_names(call: Call) -> tuple[str, ...]:
    """R names a column of cbind() after a bare variable, or if there is none, numbers them."""
    if not any(call.keys) and not any(isinstance(each, Name) for each in call.arguments):
        return tuple(str(place + 1) for place in range(len(call.keys)))
    return tuple(
        key or (each.name if isinstance(each, Name) else deparse(each))
        for key, each in zip(call.keys, call.arguments, strict=True)
    )


def check_env(env: object) -> Mapping[str, Any]:
    """The argument `env` as a mapping."""
    if env is None:
        return {}
    if not isinstance(env, Mapping) or not all(isinstance(name, str) for name in env):
        raise NlregError("env must be a dict from names to constants and functions.")
    return env


def value_from(name: str, given: Any) -> Value:
    """A Python or numpy object as a value."""
    if given is None:
        return None
    array = as_array(given)
    if array.ndim == 2 and array.shape[1] > 1 and array.dtype.kind in "fiub":
        return Basis.numbered(np.array(array, dtype=np.float64, order="C"))
    if is_scalar(given) and not isinstance(given, _SCALARS):
        raise FormulaError(f"{name} must be numbers, text, booleans or dates, not {given!r:.60}.")
    variable, column = read_column(name, array)
    shape = () if is_scalar(given) and variable.kind != "date" else (-1,)
    if isinstance(column, Factor):
        kind = Factor if variable.categories else Text
        return kind(column.codes.reshape(shape), column.levels, column.ordered)
    return Logical(column.reshape(shape)) if variable.kind == "logical" else column.reshape(shape)


def constant_from(name: str, given: Any) -> Plain:
    """An entry of `env` as plain data."""
    plain = _item_from(name, given)
    if isinstance(plain, np.ndarray) and plain.ndim > 1:
        raise FormulaError(f"{name} in env is a matrix. Add it to the data instead.")
    return plain


def _item_from(name: str, given: Any, depth: int = 0) -> Plain:
    """A constant, a matrix, or a list. A dict is a list with names, and so is a square frame."""
    if depth > _DEEPEST_LIST:
        raise FormulaError(f"{name} in env has lists that are nested too deeply.")
    if isinstance(given, SettingList):
        return given
    if isinstance(given, pd.DataFrame) and _is_labelled_square(given):
        given = dict(given.set_axis(given.index.map(label_of)).loc[map(label_of, given)].items())
    if isinstance(given, Mapping):
        keys = tuple(float(key) if _is_number(key) else label_of(key) for key in given)
        return SettingList(keys, tuple(_item_from(name, x, depth + 1) for x in given.values()))
    if isinstance(given, list | tuple) and not all(map(is_scalar, given)):
        items = [_item_from(name, each, depth + 1) for each in given]
        shapes = {each.shape if isinstance(each, np.ndarray) else () for each in items}
        if len(shapes) == 1 and len(shapes.pop()) == 1:
            return np.array(items, float)
        return SettingList(("",) * len(items), tuple(items))
    value = value_from(name, given)
    return value.values if isinstance(value, Basis) else to_plain(value)


def _is_labelled_square(frame: pd.DataFrame) -> bool:
    """Whether its rows and columns have the same labels, which are not just their positions."""
    if isinstance(frame.index, pd.RangeIndex) and isinstance(frame.columns, pd.RangeIndex):
        return False
    return sorted(map(label_of, frame.index)) == sorted(map(label_of, frame.columns))


def _is_number(key: object) -> bool:
    return isinstance(key, int | float | np.integer | np.floating) and not isinstance(key, bool)


def call_user(
    name: str, call: Callable[..., Any], arguments: list[Any], keys: tuple[str, ...]
) -> Value:
    """Call a function from `env` on plain constants and on columns, which it gets as copies."""
    given = [_for_user(argument) for argument in arguments]
    unnamed = [each for key, each in zip(keys, given, strict=True) if not key]
    named = {key: each for key, each in zip(keys, given, strict=True) if key}
    try:
        result = call(*unnamed, **named)
    except Exception as error:
        raise FormulaError(f"The function raised {type(error).__name__}: {error}") from error
    return value_from(f"{name}(...)", result)


def _for_user(argument: Any) -> Any:
    if isinstance(argument, Factor):
        return labels_of(argument)
    if isinstance(argument, Logical) and not np.isnan(argument.values).any():
        return argument.values == 1
    if isinstance(argument, Logical | Basis):
        return argument.values.copy()
    if isinstance(argument, float) and argument.is_integer() and abs(argument) < 2**53:
        return int(argument)
    return argument.copy() if isinstance(argument, np.ndarray) else argument
