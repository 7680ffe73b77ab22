"""Saved models. docs/format.md describes the file."""

from collections.abc import Mapping
from os import PathLike
from typing import IO, Any

from nlreg.errors import NlregError, check_flag
from nlreg.files import as_path, atomic_write
from nlreg.storage import archive, migrations
from nlreg.storage.references import check_references

# The models are imported late, so that a bad file is refused without waiting for them.


def save(fit: Any, path: str | PathLike[str], *, data: bool = True) -> None:
    """Write a model or a tuned result to `path`, as its own `save` method does.

    >>> from nlreg.storage import save
    >>> save(nl.lm("mpg ~ year", nl.datasets.load("auto")), "fit.nlreg")
    """
    from nlreg.storage.assembly import take_apart

    with atomic_write(path) as file:
        archive.write(file, migrations.VERSION, *take_apart(fit, check_flag("data", data)))


def load(path: str | PathLike[str], *, env: Mapping[str, Any] | None = None) -> Any:
    """Open a model or a tuned result that `save` wrote, in this or any earlier release.

    A file holds no code, and opening it runs none. If the formula calls functions from `env`, pass
    the same ones again. A file that is damaged, too large or too new raises `NlregError`.

    >>> env = {"cube": lambda x: x**3}
    >>> nl.lm("mpg ~ cube(year)", nl.datasets.load("auto"), env=env).save("fit.nlreg")
    >>> nl.load("fit.nlreg", env=env)
    <lm: mpg ~ cube(year)>
    """
    if not isinstance(env, Mapping | None):
        raise NlregError("env must be a dict from names to constants and functions.")
    with as_path(path).open("rb") as file:
        return read(file, env or {}, str(path))


def read(file: IO[bytes], env: Mapping[str, Any], name: str) -> Any:
    """`load` from an open file, which messages call `name`."""
    try:
        version, records, arrays = archive.read(file, migrations.VERSION)
        check_references(records, len(arrays))
        records, arrays = migrations.upgrade(version, records, arrays)
        from nlreg.storage.assembly import put_together

        return put_together(records, arrays, env)
    except ImportError:  # the installation's fault, not the file's
        raise
    except archive.Refused as error:
        raise NlregError(f"Cannot load {name}. {error}") from None
    except MemoryError:
        raise NlregError(f"Cannot load {name}: it is too large for the free memory.") from None
    except Exception as error:  # bytes that may be anything can fail in any way
        fault = str(error) if isinstance(error, NlregError) else f"{type(error).__name__}: {error}"
        raise NlregError(
            f"Cannot load {name}: it is damaged, or is not a saved nlreg model "
            f"({fault.rstrip('.'):.200}). Restore it from a copy, or fit and save the model again."
        ) from error
