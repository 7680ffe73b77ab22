"""Fuzz the loader of saved models: python -m tests.fuzz.loader -max_total_time=120

It needs atheris. Each input edits a fixture: its bytes, or its contents under a right checksum.
Any outcome of loading and using it but a result or an NlregError is a fault. To catch a kernel that
leaves its arrays, set NUMBA_BOUNDSCHECK=1 and, as the cache ignores that, a NUMBA_CACHE_DIR.
"""

import importlib
import pkgutil
import sys
import warnings

import atheris
import nlreg.kernels
import numpy as np

from nlreg.errors import NlregError
from nlreg.records import KINDS

# numba cannot compile instrumented code, so the kernels are imported first.
for module in pkgutil.iter_modules(nlreg.kernels.__path__, "nlreg.kernels."):
    importlib.import_module(module.name)

with atheris.instrument_imports(include=["nlreg"]):
    import nlreg.storage.assembly
    from tests.fixtures.make_format1 import FOLDER
    from tests.storage.saved_files import fixture, load_bytes, pack, use

NAMES = sorted(path.stem for path in FOLDER.glob("*.nlreg"))
INTEGERS = [0, 1, -1, 2, -2, 3, 7, 59, 60, 61, 1000, 2**31 - 1, -(2**31)]
FLOATS = [0.0, -1.0, 0.5, 1e-300, 1e300, -1e300, np.nan, np.inf, -np.inf]
ANYTHING = [None, True, False, "", "x", "g", [], [[]], {"dict": {}}, {"float": "nan"}, 10**30, 1.5]


def places(holder):
    """Each (container, key) in some JSON, references taken whole."""
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, list):
            yield from places(value)
        elif isinstance(value, dict) and "dict" in value:
            yield from places(value["dict"])


def edited(source, value, records, arrays):
    """Mostly another value of the same type, since the wrong type is refused at once."""
    pick = source.PickValueInList
    if not source.ConsumeIntInRange(0, 7):
        return pick(ANYTHING)
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return pick([*INTEGERS, value + 1, value - 1])
    if isinstance(value, float):
        return number if np.isfinite(number := pick(FLOATS)) else {"float": str(number)}
    if isinstance(value, str):
        texts = {h[k] for r in records for h, k in places(r["fields"]) if isinstance(h[k], str)}
        return pick(sorted(texts))
    if isinstance(value, list):
        return pick([value[1:], value[:-1], value + value[-1:], value[::-1], []])
    if isinstance(value, dict) and "dict" in value:
        return {"dict": dict(list(value["dict"].items())[1:])}
    tag = "array" if value and "array" in value else "record"
    return {tag: source.ConsumeIntInRange(0, len(arrays if tag == "array" else records) - 1)}


def edited_array(source, array):
    if source.ConsumeBool() and array.size:
        values = FLOATS if array.dtype.kind == "f" else INTEGERS
        array.flat[source.ConsumeIntInRange(0, array.size - 1)] = source.PickValueInList(values)
        return array
    array = np.atleast_1d(array)
    forms = [array[1:], array[..., 1:], array[:0], array.T, array[None], array.ravel(), 0 * array]
    return source.PickValueInList([*forms, np.concatenate([array, array])])


def mutant(source):
    """The bytes of an edited file, and what was done to it."""
    name = source.PickValueInList(NAMES)
    if not source.ConsumeIntInRange(0, 5):
        content = bytearray((FOLDER / f"{name}.nlreg").read_bytes())
        for _ in range(source.ConsumeIntInRange(1, 4)):
            at = source.PickValueInList([1, -1]) * source.ConsumeIntInRange(1, 300)
            content[at] = source.ConsumeIntInRange(0, 255)
        return bytes(content), [name, "bytes"]
    (records, arrays), edits = fixture(name), [name]
    for _ in range(1 + (not source.ConsumeIntInRange(0, 3))):
        record, choice = source.PickValueInList(records), source.ConsumeIntInRange(0, 19)
        if choice < 5:
            at = source.ConsumeIntInRange(0, len(arrays) - 1)
            arrays[at] = edited_array(source, arrays[at])
            edits.append(f"array {at} = {arrays[at]!r:.200}")
        elif choice == 5:
            record["kind"] = source.PickValueInList(sorted(KINDS))
            edits.append(f"kind = {record['kind']}")
        elif found := list(places(record["fields"])):
            holder, key = source.PickValueInList(found)
            old, holder[key] = holder[key], edited(source, holder[key], records, arrays)
            edits.append(f"{record['kind']} {key}: {old!r:.60} -> {holder[key]!r:.60}")
    return pack(records, arrays), edits


def try_input(data: bytes) -> None:
    content, edits = mutant(atheris.FuzzedDataProvider(data))
    try:
        use(load_bytes(content))
    except NlregError:
        pass
    except Exception as error:
        error.add_note(str(edits))
        raise


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # edited numbers may well overflow
    atheris.Setup(sys.argv, try_input)
    atheris.Fuzz()
