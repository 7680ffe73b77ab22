"""From a model to the records and arrays of a file, and back with every check."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nlreg.errors import NlregError
from nlreg.models.base.model import Result
from nlreg.numerics.threads import single_blas
from nlreg.records import require
from nlreg.records.types import kinds_by_class
from nlreg.storage.archive import Refused
from nlreg.storage.codec import Decoder, Encoder
from nlreg.storage.contents import Storing, opened
from nlreg.storage.references import check_references
from nlreg.storage.schema import register_kinds


@single_blas()
def take_apart(fit: Any, data: bool) -> tuple[list[Any], list[np.ndarray]]:
    """What is to be written. It is put together once, to fail while the model is still at hand."""
    encoder = Encoder(Storing(data))
    encoder.encode(fit)
    records, arrays = encoder.records, encoder.arrays
    try:
        check_references(records, len(arrays))
        put_together(records, arrays, dict.fromkeys(_function_names(records), _never_called))
    except Exception as error:
        raise NlregError(f"The model was not saved, as it could not be loaded: {error}") from error
    return records, arrays


@single_blas()
def put_together(records: list[Any], arrays: list[np.ndarray], env: Mapping[str, Any]) -> Any:
    """The model or tuned result. It calls none of the functions in `env`."""
    if absent := [name for name in _function_names(records) if not callable(env.get(name))]:
        entries = ", ".join(f"{name!r:.60}: ..." for name in absent[:20])
        raise Refused(
            "Its formula calls your own functions, and a file holds no code. Pass them again: "
            f"nl.load(path, env={{{entries}}})."
        )

    def admitted(record: Any) -> Any:
        _validate(record)
        return opened(record, env)

    register_kinds()
    with np.errstate(all="ignore"):
        fit = Decoder(arrays, admitted).decode(records)
    require(isinstance(fit, Result), "it holds no model")
    return fit


def _validate(record: Any) -> None:
    try:
        record.validate()
    except NlregError as error:
        raise NlregError(
            f"in a record of kind {kinds_by_class()[type(record)]}, {error}"
        ) from error


def _function_names(records: list[Any]) -> list[str]:
    names = (each["fields"]["name"] for each in records if each["kind"] == "function_name")
    return list(dict.fromkeys(names))


def _never_called() -> None:
    """Stands for one of the user's functions."""
