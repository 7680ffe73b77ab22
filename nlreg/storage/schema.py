"""Every kind of record that a file may hold."""

import importlib
from functools import cache

import nlreg
from nlreg.models.base.digest import digest_types
from nlreg.models.base.fitted import Fitted
from nlreg.records import KINDS
from nlreg.records.types import field_types


@cache
def register_kinds() -> None:
    """Import the modules that define the kinds. A file never names a module."""
    for name in dir(nlreg):
        if name not in ("datasets", "sklearn"):
            getattr(nlreg, name)
    importlib.import_module("nlreg.storage.contents")


def schema() -> dict[str, dict[str, str]]:
    """The type of each field of each kind, in terms that do not depend on the classes' names.

    A fit's also has the entries of its digest, as "digest.name".
    """
    register_kinds()
    found = {}
    for kind, cls in sorted(KINDS.items()):
        found[kind] = {name: each.name for name, each in field_types(cls).items()}
        if issubclass(cls, Fitted):
            found[kind] |= {f"digest.{name}": each.name for name, each in digest_types(cls).items()}
    return found
