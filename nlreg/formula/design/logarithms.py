"""Which variables enter a model only by their logarithm, and so belong on a logarithmic axis."""

from collections.abc import Iterator

from nlreg.formula.design.design import Design
from nlreg.formula.language.syntax import (
    Call,
    Chain,
    Constant,
    Name,
    Node,
    arguments_of,
    unwrapped,
)

_LOGARITHMS = {"log": 0.0, "log2": 0.0, "log10": 0.0, "log1p": 1.0}


def log_shift(design: Design, name: str) -> float | None:
    """The c if every term that has this variable has it as log(x + c), and otherwise None."""
    inputs = [each for term in design.terms for each in term.inputs]
    for call in design.smooths:
        inputs += [*call.arguments, *filter(None, [call.by_argument])]
    shifts = {shift for each in inputs for shift in _shifts(each.expression, name)}
    return shifts.pop() if len(shifts) == 1 else None


def _shifts(node: Node, name: str) -> Iterator[float | None]:
    """For each use of the name, its c in log(x + c), or None for any other use."""
    if isinstance(node, Name) and node.name == name:
        yield None
    elif (shift := _shift(node, name)) is not None:
        yield shift
    else:
        for argument in arguments_of(node):
            yield from _shifts(argument, name)


def _shift(node: Node, name: str) -> float | None:
    if not (isinstance(node, Call) and node.function in _LOGARITHMS and node.arguments):
        return None
    inside, shift = unwrapped(node.arguments[0]), _LOGARITHMS[node.function]
    if isinstance(inside, Chain) and inside.operators == ("+",):
        inside, added = sorted(inside.arguments, key=lambda each: isinstance(each, Constant))
        if not (isinstance(added, Constant) and isinstance(added.value, float)):
            return None
        shift += added.value
    return shift if isinstance(inside, Name) and inside.name == name and shift >= 0 else None
