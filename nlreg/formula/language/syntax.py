"""The tree of an R expression, and its text as R would print it.

`at` is a node's place in the text that it was read from, for error messages.
"""

import math
import re
from collections.abc import Iterator

import numpy as np

from nlreg.errors import FormulaError
from nlreg.records import record, require
from nlreg.terms.base import Transform
from nlreg.terms.lists import SettingList

Plain = bool | float | str | np.ndarray | tuple[str | None, ...] | SettingList | None


@record("expression_name")
class Name:
    """A column, or before names are resolved, a constant."""

    name: str
    at: int = 0


@record("expression_constant")
class Constant:
    """A value that is the same for every row. `text` is its spelling, if it was typed."""

    value: Plain
    text: str = ""
    at: int = 0


@record("expression_call")
class Call:
    """A function, a prefix operator or brackets. `keys` has "" for each unnamed argument.

    A call that `tests_missing`, such as is.na(x), is evaluated on the data before preprocessing.
    """

    function: str
    arguments: tuple["Node", ...]
    keys: tuple[str, ...]
    at: int = 0
    tests_missing: bool = False

    def validate(self) -> None:
        require(len(self.keys) == len(self.arguments), "the arguments and their names are uneven")


@record("expression_chain")
class Chain:
    """Binary operators of one precedence, applied from the left. Flat, so that sums may be long."""

    arguments: tuple["Node", ...]
    operators: tuple[str, ...]
    at: int = 0


@record("expression_learned")
class Learned:
    """A call such as bs(x, 5), replaced by what it learned from the training rows."""

    transform: Transform
    arguments: tuple["Node", ...]
    label: str


Node = Name | Constant | Call | Chain | Learned

NAME = r"(?:[^\W\d]|\.(?!\d))[\w.\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]*"
LITERALS: dict[str, Plain] = {
    "TRUE": True,
    "FALSE": False,
    "NULL": None,
    "NA": math.nan,
    "NaN": math.nan,
    "Inf": math.inf,
}
ELEMENT = "[]"  # the function that r[i] calls
PREFIX_OPERATORS = ("+", "-", "!")
_IS_NAME = re.compile(NAME).fullmatch
_UNSPACED = {"/", "^", ":", "%%", "%/%"}
_ESCAPED = str.maketrans({"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"})


def arguments_of(node: Node) -> tuple[Node, ...]:
    """The nodes directly below `node`."""
    return () if isinstance(node, Name | Constant) else node.arguments


def walk(node: Node) -> Iterator[Node]:
    """`node` and all below it, in the order of the text."""
    stack = [node]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(arguments_of(node)))


def names_in(node: Node) -> tuple[str, ...]:
    """The distinct names in an expression, functions aside."""
    if isinstance(node, Name):
        return (node.name,)
    return tuple(dict.fromkeys(each.name for each in walk(node) if isinstance(each, Name)))


def untested_names(node: Node) -> tuple[str, ...]:
    """The names in an expression, but for those that it tests for missing values itself."""
    tests = (each for each in walk(node) if isinstance(each, Call) and each.tests_missing)
    tested = {name for test in tests for name in names_in(test)}
    return tuple(name for name in names_in(node) if name not in tested)


def unwrapped(node: Node) -> Node:
    """An expression without the brackets and the I() around it."""
    while isinstance(node, Call) and node.function in ("(", "I", "identity") and node.arguments:
        node = node.arguments[0]
    return node


def quote_name(name: str) -> str:
    """A column's name as a formula must spell it."""
    if _IS_NAME(name) and name not in LITERALS:
        return name
    return "`" + name.translate(_ESCAPED).replace("`", "\\`") + "`"


def quote_text(text: str) -> str:
    """Text as an R string."""
    return '"' + text.translate(_ESCAPED).replace('"', '\\"') + '"'


def number_text(number: float) -> str:
    """A number as R prints it: 15 digits, in the shorter of fixed and scientific notation."""
    if math.isinf(number):
        return "Inf"
    rounded = float(f"{number:.15g}")
    fixed = np.format_float_positional(rounded, trim="-")
    scientific = np.format_float_scientific(rounded, trim="-", exp_digits=2)
    return fixed if len(fixed) <= len(scientific) else scientific


def deparse(node: Node) -> str:
    """The text of an expression, spaced as R spaces it, so that labels equal R's."""
    if isinstance(node, Name):
        return quote_name(node.name)
    if isinstance(node, Constant):
        return node.text
    if isinstance(node, Learned):
        return node.label
    parts = [deparse(argument) for argument in node.arguments]
    if isinstance(node, Chain):
        signs = [sign if sign in _UNSPACED else f" {sign} " for sign in node.operators]
        return "".join(sign + part for sign, part in zip(["", *signs], parts, strict=True))
    if node.function in PREFIX_OPERATORS:
        return node.function + parts[0]
    if node.function == ELEMENT:
        return "{}[{}]".format(*parts)
    keyed = zip(node.keys, parts, strict=True)
    inside = ", ".join(f"{quote_name(key)} = {part}" if key else part for key, part in keyed)
    if node.function == "[":
        return f"[{inside}]"
    return f"({inside})" if node.function == "(" else f"{node.function}({inside})"


def error_at(message: str, text: str, at: int) -> FormulaError:
    """An error that shows the line of `text`, with a caret under position `at`."""
    at = min(at, len(text.rstrip()))
    start = max(text.rfind("\n", 0, at) + 1, at - 60)
    line = text[start : at + 30].split("\n")[0].replace("\t", " ")
    lead = "..." if start and text[start - 1] != "\n" else ""
    return FormulaError(f"{message}\n    {lead}{line}\n    {' ' * (len(lead) + at - start)}^")
