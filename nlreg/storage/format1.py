"""The migration from format 1 to format 2."""

import re

from nlreg.storage.graph import Node


def upgrade(nodes: list[Node]) -> None:
    """Convert each record, its parts first."""
    theta_given = any(map(_gives_theta, nodes))
    for node in nodes:
        if node.kind in ("family", "multinomial"):
            _family(node, theta_given)
        elif node.kind == "additive_fit":
            _additive_fit(node)


def _gives_theta(node: Node) -> bool:
    """Whether these are the options of a call that fixed the negative binomial's theta."""
    family = node.fields.get("family") if node.kind.endswith("_options") else None
    if isinstance(family, Node):
        return family["theta"] is not None
    return isinstance(family, str) and re.search(r"\(.*\d", family) is not None


def _family(node: Node, theta_given: bool) -> None:
    """One kind held every family, and `theta` was also Huber's threshold."""
    name, quasi, theta, k = node.pop("distribution", "quasi", "theta", "k").values()
    node.kind = f"quasi{name}_family" if quasi else f"{name}_family"
    if name == "negative_binomial":
        node.fields |= {"theta": 1.0 if theta is None else theta, "estimated": not theta_given}
    elif name == "huber":
        node.fields |= {"k": k, "scale": theta and theta / k, "estimated": True}


def _additive_fit(node: Node) -> None:
    smoothness = node.pop("products", "penalty")
    node.fields["smoothness"] = smoothness["products"] and Node("smoothness", smoothness)
