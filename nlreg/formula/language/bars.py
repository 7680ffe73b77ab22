"""lme4's spelling of random effects, (slopes | groups), from Bates et al. (2015), section 2.2.

A formula's bars are expanded into terms of one variance each: `(1 | g)` or `(0 + x | g)`.
"""

from collections.abc import Sequence
from typing import TypeGuard

from nlreg.formula.language.syntax import Call, Chain, Constant, Node, deparse

_ZERO, _ONE = Constant(0.0, "0"), Constant(1.0, "1")


def is_bar(node: Node) -> TypeGuard[Chain]:
    """Whether it can only be a random effect. `(a | b)` may be a logical "or"; the data decide."""
    if not isinstance(node, Chain) or node.operators not in (("|",), ("||",)):
        return False
    left = node.arguments[0]
    is_sum = isinstance(left, Chain) and left.operators[0] in ("+", "-")
    addends = left.arguments if isinstance(left, Chain) and is_sum else (left,)
    return node.operators == ("||",) or any(map(_sets_intercept, addends))


def _sets_intercept(node: Node) -> bool:
    if isinstance(node, Call) and node.function == "-":
        node = node.arguments[0]
    return isinstance(node, Constant) and node.text in ("0", "1")


def random_term(slopes: Sequence[Node], groups: Sequence[Node], at: int) -> Call:
    """The term with a coefficient of the product of `slopes` for each combination of `groups`."""
    left = Chain((_ZERO, _product(slopes)), ("+",)) if slopes else _ONE
    return Call("(", (Chain((left, _product(groups)), ("|",)),), ("",), at)


def _product(nodes: Sequence[Node]) -> Node:
    factors = tuple(
        Call("I", (each,), ("",)) if isinstance(each, Chain) else each for each in nodes
    )
    return factors[0] if len(factors) == 1 else Chain(factors, (":",) * (len(factors) - 1))


def is_random_term(node: Node) -> TypeGuard[Call]:
    """Whether an expression of an expanded formula is a `random_term`. No other keeps brackets."""
    return isinstance(node, Call) and node.function == "(" and is_bar(node.arguments[0])


def slopes_and_groups(term: Call) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    """What `random_term` was given."""
    bar = term.arguments[0]
    assert isinstance(bar, Chain)
    left, right = bar.arguments
    return _factors(left.arguments[1]) if isinstance(left, Chain) else (), _factors(right)


def _factors(product: Node) -> tuple[Node, ...]:
    return product.arguments if isinstance(product, Chain) else (product,)


def correlated_message(bar: Chain) -> str:
    """Why several effects before a single bar are refused, and what to write."""
    left, right = deparse(bar.arguments[0]), deparse(bar.arguments[-1])
    return (
        f"({left} | {right}) has correlated random effects, which are not offered. Write "
        f"({left} || {right}) in gam() for independent ones, with the slopes' variables centred."
    )
