"""Every kind of record that a file may hold."""

import importlib
from functools import cache

import nlreg
from nlreg.models.base.digest import digest_types
from nlreg.models.base.fitted import Fitted
from nlreg.records import KINDS
from nlreg.records.types import field_defaults, field_types


@cache
def register_kinds() -> None:
    """Import the modules that define the kinds. A file never names a module."""
    for name in dir(nlreg):
        if name not in ("datasets", "sklearn"):
            getattr(nlreg, name)
    importlib.import_module("nlreg.storage.contents")


def schema() -> dict[str, dict[str, str]]:
    """The fields of each of nlreg's own kinds, in terms that do not depend on the classes' names.

    Each is "type", or "type = default". A fit also has the entries of its digest, as "digest.name".
    """
    register_kinds()
    own = {kind: cls for kind, cls in KINDS.items() if cls.__module__.startswith("nlreg.")}
    return {kind: _described(own[kind]) for kind in sorted(own)}


def _described(cls: type) -> dict[str, str]:
    fields = {name: each.name for name, each in field_types(cls).items()}
    for name, default in field_defaults(cls).items():
        fields[name] += f" = {default!r}"
    if issubclass(cls, Fitted):
        fields |= {f"digest.{name}": each.name for name, each in digest_types(cls).items()}
    return fields
