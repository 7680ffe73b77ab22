"""Records as a flat list of JSON objects, in which each refers only to those before it."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from nlreg.errors import NlregError
from nlreg.families import Family
from nlreg.records import KINDS, require
from nlreg.records.types import field_types, kinds_by_class, required_fields
from nlreg.storage.archive import DTYPES, Refused

_NOT_FINITE = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf}


class Encoder:
    """Collects `records` and `arrays`. What is written of a record is `stored(record)`."""

    def __init__(self, stored: Callable[[Any], Any]) -> None:
        self.records: list[dict[str, Any]] = []
        self.arrays: list[np.ndarray] = []
        self._stored, self._kinds = stored, kinds_by_class()
        # Each object is held beside its reference, so that its id is not given to another.
        self._seen: dict[int, tuple[Any, dict[str, int]]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": str(value)}
        if isinstance(value, tuple):
            return list(map(self.encode, value))
        if isinstance(value, list):  # not as a tuple, so that the user's arguments print as typed
            return {"list": list(map(self.encode, value))}
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {"dict": dict(zip(value, map(self.encode, value.values()), strict=True))}
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._add(value)
        return self._seen[id(value)][1]

    def _add(self, value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray) and value.dtype.name in DTYPES:
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        value = self._stored(value)
        cls: type = type(value)
        if cls not in self._kinds and isinstance(value, Family):
            raise NlregError(
                f"The family {cls.__name__} has no name to be saved under. Put "
                "@nlreg.families.family('its_name') above its class, and fit the model again."
            )
        if cls not in self._kinds:
            raise NlregError(
                f"The model holds a {cls.__name__}, {value!r:.60}, which cannot be saved. "
                "Give its arguments as plain numbers, text, lists and dicts."
            )
        fields = {name: self.encode(getattr(value, name)) for name in field_types(cls)}
        self.records.append({"kind": self._kinds[cls], "fields": fields})
        return {"record": len(self.records) - 1}


class Decoder:
    """Builds registered kinds and nothing else. Each record is passed through `opened`."""

    def __init__(self, arrays: Sequence[np.ndarray], opened: Callable[[Any], Any]) -> None:
        self._arrays, self._opened = arrays, opened
        self._built: list[Any] = []

    def decode(self, records: Sequence[Any]) -> Any:
        """The last of the records, whose references must have been checked."""
        for entry in records:
            self._built.append(self._record(entry["kind"], entry["fields"]))
        return self._built[-1]

    def _record(self, kind: str, fields: dict[str, Any]) -> Any:
        if kind not in KINDS:
            raise Refused(
                f"It holds a {kind!r:.60}, which this nlreg does not know. Upgrade nlreg or, if "
                "your own code or another package defines it, as for a family, import that first."
            )
        types = field_types(KINDS[kind])
        # A field that was added after the file was written takes its default.
        complete = required_fields(KINDS[kind]) <= fields.keys() <= types.keys()
        require(complete, f"a record of kind {kind} has the wrong fields")
        values = {name: self._value(value) for name, value in fields.items()}
        for name, value in values.items():
            if not types[name].admits(value):
                raise NlregError(f"{kind}.{name} is not of the type {types[name].name}")
        return self._opened(KINDS[kind](**values))

    def _value(self, value: Any) -> Any:
        if type(value) is list:
            return tuple(map(self._value, value))
        if type(value) is not dict:
            return value
        ((tag, content),) = value.items()
        if tag == "dict":
            return {key: self._value(each) for key, each in content.items()}
        if tag == "list":
            return list(map(self._value, content))
        if tag == "float":
            return _NOT_FINITE[content]
        return (self._arrays if tag == "array" else self._built)[content]
