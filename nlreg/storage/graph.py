"""A file's records as linked nodes, which a migration can add to and rearrange."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(eq=False)
class Node:
    """A record. Its `fields` hold JSON, with nodes and arrays in place of references to them."""

    kind: str
    fields: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]

    def pop(self, *names: str) -> dict[str, Any]:
        """These fields, which the node no longer has."""
        return {name: self.fields.pop(name) for name in names}


def linked(records: list[Any], arrays: list[np.ndarray]) -> list[Node]:
    """A node for each record, in order. The references must have been checked."""
    nodes: list[Node] = []

    def link(value: Any) -> Any:
        if type(value) is list:
            return list(map(link, value))
        if type(value) is not dict:
            return value
        ((tag, content),) = value.items()
        if tag in ("array", "record"):
            return (arrays if tag == "array" else nodes)[content]
        return {tag: {k: link(v) for k, v in content.items()} if tag == "dict" else link(content)}

    for each in records:
        nodes.append(Node(each["kind"], {k: link(v) for k, v in each["fields"].items()}))
    return nodes


def flattened(root: Node) -> tuple[list[Any], list[np.ndarray]]:
    """The records and the arrays that `root` leads to, with its own record last."""
    records: list[Any] = []
    arrays: list[np.ndarray] = []
    references: dict[int, dict[str, int]] = {}

    def refer(value: Any) -> Any:
        if type(value) is list:
            return list(map(refer, value))
        if type(value) is dict:
            return dict(zip(value, map(refer, value.values()), strict=True))
        if isinstance(value, Node) and id(value) not in references:
            records.append({"kind": value.kind, "fields": refer(value.fields)})
            references[id(value)] = {"record": len(records) - 1}
        elif isinstance(value, np.ndarray) and id(value) not in references:
            arrays.append(value)
            references[id(value)] = {"array": len(arrays) - 1}
        return references.get(id(value), value)

    refer(root)
    return records, arrays
