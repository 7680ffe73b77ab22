"""Fuzz the loader of saved models: python -m tests.fuzz.loader -max_total_time=120

It needs atheris. Each input edits a kept file of any format, or one of the later cases as it is
saved today: its bytes, or its contents under a right checksum. Any outcome of loading and using it
but a result or an NlregError is a fault. To catch a kernel that leaves its arrays, set
NUMBA_BOUNDSCHECK=1 and, as the cache ignores that, a NUMBA_CACHE_DIR.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import atheris

from nlreg.errors import NlregError
from nlreg.records import KINDS
from tests.fuzz.compiled import COMPILED

with atheris.instrument_imports(include=["nlreg"], exclude=COMPILED):
    from nlreg.storage.schema import register_kinds
    from tests.fixtures.cases import LATER_CASES, fitted
    from tests.storage.mutations import ANYTHING, other_arrays, other_values, places
    from tests.storage.saved_files import VERSIONS, load_bytes, pack, paths, unpack, use

    register_kinds()

KEPT = [(version, path) for version in VERSIONS for path in paths(version).values()]
FOLDER = tempfile.TemporaryDirectory()


def saved_afresh(name: str) -> list[tuple[int, Path]]:
    fit, found = fitted(name), []
    for suffix, data in (("", True), ("_no_data", False)):
        fit.save(path := Path(FOLDER.name, f"{name}{suffix}.nlreg"), data=data)
        found.append((VERSIONS[-1], path))
    return found


FRESH = [each for name in LATER_CASES for each in saved_afresh(name)]


def mutant(source):
    """The bytes of an edited file, and what was done to it."""
    pick, between = source.PickValueInList, source.ConsumeIntInRange
    version, path = pick(pick([KEPT, FRESH, FRESH]))
    edits = [f"{path.stem} of format {version}"]
    if not between(0, 5):
        content = bytearray(path.read_bytes())
        for _ in range(between(1, 4)):
            content[pick([1, -1]) * between(1, 300)] = between(0, 255)
        return bytes(content), [*edits, "bytes"]
    records, arrays = unpack(path)
    for _ in range(pick([1, 1, 1, 2])):
        record, choice = pick(records), between(0, 19)
        if choice < 5:
            at = between(0, len(arrays) - 1)
            arrays[at] = pick(other_arrays(arrays[at], between(0, arrays[at].size)))
            edits.append(f"array {at} = {arrays[at]!r:.200}")
        elif choice == 5:
            record["kind"] = pick(sorted(KINDS))
            edits.append(f"kind = {record['kind']}")
        elif found := list(places(record["fields"])):
            holder, key = pick(found)
            old, alike = holder[key], other_values(holder[key], records, arrays)
            holder[key] = pick(alike if alike and between(0, 7) else ANYTHING)
            edits.append(f"{record['kind']} {key}: {old!r:.60} -> {holder[key]!r:.60}")
    return pack(records, arrays, version), edits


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
