"""Edits to the contents of a saved file, for the tests of damage and for the fuzzer."""

import numpy as np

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


def other_values(value, records, arrays):
    """Values of the type of `value`, since another type is refused at once."""
    tag = next(iter(value)) if isinstance(value, dict) else None
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [*INTEGERS, value + 1, value - 1]
    if isinstance(value, float) or tag == "float":
        return [each if np.isfinite(each) else {"float": str(each)} for each in FLOATS]
    if isinstance(value, str):
        found = [holder[key] for each in records for holder, key in places(each["fields"])]
        return sorted({text for text in found if isinstance(text, str)})
    if isinstance(value, list):
        return [value[1:], value[:-1], value + value[-1:], value[::-1], []]
    if tag == "dict":
        entries = value["dict"]
        return [{"dict": {k: v for k, v in entries.items() if k != name}} for name in entries]
    if tag == "array":
        return [{"array": at} for at in range(len(arrays))]
    return [{"record": at} for at in range(len(records))]


def other_arrays(array, at=0):
    """The array in other shapes, and with other numbers at the flat position `at`."""
    array = np.atleast_1d(array)
    found = [array[1:], array[..., 1:], array[:0], array.T, array[None], array.ravel()]
    found += [np.zeros_like(array), np.concatenate([array, array])]
    if array.size:
        for number in FLOATS if array.dtype.kind == "f" else INTEGERS:
            found.append(array.copy())
            found[-1].flat[at % array.size] = np.array(number).astype(array.dtype)
    return found


def single_edits(records, arrays, record):
    """Edit each field of `record` in each way. Yields what was done, while the edit is in place."""
    for holder, key in list(places(record["fields"])):
        old = holder[key]
        if isinstance(old, dict) and "array" in old:
            for array in other_arrays(arrays[old["array"]]):
                holder[key] = {"array": len(arrays)}
                yield [*arrays, array], f"{record['kind']} {key} = {array!r:.80}"
        else:
            values = other_values(old, records, arrays)
            for new in [None, *values[:: len(values) // 16 + 1]]:
                holder[key] = new
                yield arrays, f"{record['kind']} {key} = {new!r:.80}"
        holder[key] = old
