"""Fuzz the loader of saved models: python -m tests.fuzz.loader -max_total_time=120

It needs atheris. Each input edits a fixture of any format: its bytes, or its contents under a right
checksum. Any outcome of loading and using it but a result or an NlregError is a fault. To catch a
kernel that leaves its arrays, set NUMBA_BOUNDSCHECK=1 and, as the cache ignores that, a
NUMBA_CACHE_DIR.
"""

import sys
import warnings
from pathlib import Path

import atheris

import nlreg
from nlreg.errors import NlregError
from nlreg.records import KINDS

# numba cannot compile instrumented code.
_ROOT = Path(nlreg.__file__).parent
COMPILED = [
    ".".join(path.relative_to(_ROOT.parent).with_suffix("").parts)
    for path in _ROOT.rglob("*.py")
    if any(word in path.read_text(encoding="utf-8") for word in ("numerics.jit", "numba"))
]

with atheris.instrument_imports(include=["nlreg"], exclude=COMPILED):
    from nlreg.storage.schema import register_kinds
    from tests.storage.mutations import ANYTHING, other_arrays, other_values, places
    from tests.storage.saved_files import VERSIONS, fixture, load_bytes, pack, paths, use

    register_kinds()

FILES = [(version, name) for version in VERSIONS for name in paths(version)]


def mutant(source):
    """The bytes of an edited file, and what was done to it."""
    pick, between = source.PickValueInList, source.ConsumeIntInRange
    version, name = pick(FILES)
    edits = [f"{name} of format {version}"]
    if not between(0, 5):
        content = bytearray(paths(version)[name].read_bytes())
        for _ in range(between(1, 4)):
            content[pick([1, -1]) * between(1, 300)] = between(0, 255)
        return bytes(content), [*edits, "bytes"]
    records, arrays = fixture(name, version)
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
