"""s(.): a smooth of each numeric column."""

from collections.abc import Sequence
from dataclasses import replace

from nlreg.errors import FormulaError
from nlreg.formula.language.registry import SMOOTHS, plain_name
from nlreg.formula.language.syntax import Call, Chain, Name, Node, names_in, walk


def _is_dot(node: Node) -> bool:
    return isinstance(node, Name) and node.name == "."


def is_dotted_smooth(node: Node) -> bool:
    """Whether it is s(.) or the like."""
    if not (isinstance(node, Call) and plain_name(node.function) in SMOOTHS):
        return False
    return any(
        _is_dot(each) for key, each in zip(node.keys, node.arguments, strict=True) if not key
    )


def has_smooth_dot(right: Node) -> bool:
    """Whether the right side of a formula has s(.) or the like."""
    return any(map(is_dotted_smooth, walk(right)))


def columns_to_smooth(right: Node, numeric: Sequence[str]) -> list[str]:
    """Those that the formula names nowhere else, or only in a ti(), which has no main effects."""
    named = set(_named_elsewhere(right))
    if not (columns := [name for name in numeric if name not in named]):
        raise FormulaError(
            "s(.) stands for the numeric columns that the formula names nowhere else, and there "
            "are none."
        )
    return columns


def _named_elsewhere(node: Node) -> Sequence[str]:
    if not isinstance(node, Call | Chain):
        return names_in(node)
    if isinstance(node, Call) and plain_name(node.function) == "ti" and node.keys.count("") > 1:
        return ()
    return [name for each in node.arguments for name in _named_elsewhere(each)]


def with_each_column(node: Node, columns: Sequence[str]) -> Node:
    """`node` with a sum of smooths, one for each of the columns, in place of each s(.)."""
    if not isinstance(node, Call | Chain):
        return node
    if not is_dotted_smooth(node):
        return replace(node, arguments=tuple(with_each_column(x, columns) for x in node.arguments))
    smooths = tuple(
        replace(
            node, arguments=tuple(Name(name, node.at) if _is_dot(x) else x for x in node.arguments)
        )
        for name in columns
    )
    if len(smooths) == 1:
        return smooths[0]
    return Call("(", (Chain(smooths, ("+",) * (len(smooths) - 1), node.at),), ("",), node.at)
