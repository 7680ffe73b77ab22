"""Records: the frozen dataclasses that hold everything a model learns.

A record's kind and field names are what a saved file holds, so classes may move or be renamed
freely. Fields hold None, bool, int, float, str, numeric arrays, other records, and tuples or
string-keyed dicts of these.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

import numpy as np

# Spelt out, as saving reads these annotations, and what NDArray is made of varies with numpy.
Floats = np.ndarray[Any, np.dtype[np.float64]]
Ints = np.ndarray[Any, np.dtype[np.integer]]
Bools = np.ndarray[Any, np.dtype[np.bool_]]

T = TypeVar("T")

KINDS: dict[str, type] = {}


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def record(kind: str) -> Callable[[type[T]], type[T]]:
    """Make a class a frozen dataclass that is saved under the name `kind`.

    Its `validate` method, if it has one, is called when it is read from a file.
    """

    def register(cls: type[T]) -> type[T]:
        if "validate" not in dir(cls):
            cls.validate = _nothing_to_check  # type: ignore[attr-defined]
        KINDS[kind] = dataclass(frozen=True, eq=False, repr=False)(cls)
        return cls

    return register


def _nothing_to_check(self: object) -> None:
    """Any values of the right types will do."""
