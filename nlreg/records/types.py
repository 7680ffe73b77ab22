"""The fields of each kind of record, and what their annotations let them hold."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np

from nlreg.records.base import KINDS

_SCALARS: dict[Any, tuple[str, tuple[type, ...]]] = {
    NoneType: ("null", (NoneType,)),
    bool: ("bool", (bool,)),
    int: ("int", (int,)),
    float: ("float", (float, int)),
    str: ("text", (str,)),
}
# Narrower integers would overflow in the arithmetic of indices.
_ELEMENTS = {
    np.float64: ("floats", ("float64",)),
    np.integer: ("ints", ("int32", "int64")),
    np.bool_: ("bools", ("bool",)),
}


class Type(NamedTuple):
    """A field's type: its name in the format, and the test of a value."""

    name: str
    admits: Callable[[Any], bool]


def kinds_by_class() -> dict[type, str]:
    return {cls: kind for kind, cls in KINDS.items()}


@cache
def field_types(cls: type) -> dict[str, Type]:
    """The fields of a record, in order."""
    hints = get_type_hints(cls)
    return {field.name: type_of(hints[field.name]) for field in dataclasses.fields(cls)}


def field_defaults(cls: type) -> dict[str, Any]:
    """The default of each field of a record that has one."""
    defaults = {}
    for field in dataclasses.fields(cls):
        if field.default is not dataclasses.MISSING:
            defaults[field.name] = field.default
        elif field.default_factory is not dataclasses.MISSING:
            defaults[field.name] = field.default_factory()
    return defaults


@cache
def required_fields(cls: type) -> set[str]:
    """The fields of a record that have no default."""
    return field_types(cls).keys() - field_defaults(cls).keys()


def type_of(hint: Any) -> Type:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if hint in (Any, object):
        return Type("any", lambda value: True)
    if hint in _SCALARS:
        name, classes = _SCALARS[hint]
        return Type(name, lambda value: type(value) in classes)
    if origin is Literal:
        return Type("text", lambda value: type(value) is str and value in arguments)
    if origin in (Union, UnionType):
        options = sorted(map(type_of, arguments), key=lambda each: each.name)
        name = " | ".join(each.name for each in options)
        return Type(name, lambda value: any(each.admits(value) for each in options))
    if origin is np.ndarray:
        if not arguments:
            return Type("array", lambda value: type(value) is np.ndarray)
        name, dtypes = _ELEMENTS[get_args(arguments[1])[0]]
        return Type(name, lambda value: type(value) is np.ndarray and value.dtype in dtypes)
    if origin is Sequence or (origin is tuple and arguments[-1] is ...):
        item, holders = type_of(arguments[0]), (tuple,) if origin is tuple else (tuple, list)
        return Type(
            f"list[{item.name}]",
            lambda value: type(value) in holders and all(map(item.admits, value)),
        )
    if origin is tuple:
        return _fixed_length(arguments)
    if origin in (dict, Mapping):
        item = type_of(arguments[1])
        return Type(
            f"dict[{item.name}]",
            lambda value: type(value) is dict and all(map(item.admits, value.values())),
        )
    if origin is Callable:
        return Type("function", callable)
    if getattr(hint, "_is_protocol", False):
        members = [name for name in vars(hint) if name == "__call__" or not name.startswith("_")]
        return Type("record", lambda value: all(hasattr(value, name) for name in members))
    return Type(kinds_by_class().get(hint, "record"), lambda value: isinstance(value, hint))


def _fixed_length(arguments: tuple[Any, ...]) -> Type:
    items = list(map(type_of, arguments))

    def admits(value: Any) -> bool:
        if type(value) is not tuple or len(value) != len(items):
            return False
        return all(each.admits(part) for each, part in zip(items, value, strict=True))

    return Type(f"[{', '.join(each.name for each in items)}]", admits)
