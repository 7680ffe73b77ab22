"""Limits on how records refer to each other, checked on the JSON before anything is built."""

from collections.abc import Iterable, Iterator
from typing import Any

from nlreg.records import require
from nlreg.storage.archive import check_limit

# A record that is shared counts once for each use, since that is the work that it can cause.
MAX_RECORDS = 1_000_000
MAX_DEPTH = 150
MAX_NESTING = 20


def check_references(records: list[Any], arrays: int) -> None:
    """Refuse references that lead nowhere, and records that nest too deep or unfold too far."""
    require(type(records) is list and records, "it has no records")
    check_limit("records", len(records), MAX_RECORDS)
    sizes: list[tuple[int, int]] = []  # of each record: the records within it, and their depth
    for entry in records:
        count = depth = 1
        for tag, place in _references(entry["fields"].values(), 0):
            known = arrays if tag == "array" else len(sizes)
            require(type(place) is int and 0 <= place < known, "a reference leads nowhere")
            if tag == "record":
                count, depth = count + sizes[place][0], max(depth, sizes[place][1] + 1)
        check_limit("records", count, MAX_RECORDS)
        require(depth <= MAX_DEPTH, f"its records nest deeper than the limit of {MAX_DEPTH}")
        sizes.append((count, depth))


def _references(values: Iterable[Any], nesting: int) -> Iterator[tuple[str, Any]]:
    require(nesting <= MAX_NESTING, f"its lists nest deeper than the limit of {MAX_NESTING}")
    for value in values:
        if type(value) is list:
            yield from _references(value, nesting + 1)
        elif type(value) is dict:
            ((tag, content),) = value.items()
            if tag in ("list", "dict"):
                yield from _references(content.values() if tag == "dict" else content, nesting + 1)
            elif tag != "float":
                require(tag in ("array", "record"), "a value has an unknown tag")
                yield tag, content
