"""The algebra of model terms, + - * : / ^ %in%, with R's meanings and R's order.

Wilkinson and Rogers (1973, Appl. Stat. 22:392) define the operators, and formulaic applies them.
Here are what R adds: its precedences, the intercept, offsets, the order of terms, and the limits.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from nlreg.errors import FormulaError, warn
from nlreg.formula.language.bars import correlated_message, is_bar, random_term
from nlreg.formula.language.engine import Terms, combine, main_effects, positions, union
from nlreg.formula.language.parser import parse_formula
from nlreg.formula.language.smooth_dot import is_dotted_smooth
from nlreg.formula.language.syntax import (
    PREFIX_OPERATORS,
    Call,
    Chain,
    Constant,
    Learned,
    Name,
    Node,
    deparse,
    error_at,
    names_in,
    walk,
)

MAX_TERMS = 80_000  # formed on the way, duplicates included
MAX_ORDER = 32

_OPERATORS = ("+", "-", "*", "/", ":", "^", "%in%")


@dataclass
class Expansion:
    """The right side of a formula as a list of terms, each a product of expressions."""

    text: str
    dot: Sequence[str] | None  # the columns that . stands for; None leaves it as a name
    labels: list[str] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    terms: list[tuple[int, ...]] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    intercept: bool = True
    warnings: list[str] = field(default_factory=list)
    not_removed: set[str] = field(default_factory=set)
    _positions: dict[str, int] = field(default_factory=dict)
    _formed: int = 0
    _empty_product: Node | None = None

    def label(self, term: Iterable[int]) -> str:
        """A term as R writes it."""
        return ":".join(self.labels[position] for position in sorted(term))

    def written_out(self, left: Node | None) -> str:
        """The formula with every term spelt out."""
        alone = len(self.terms) + len(self.offsets) == 1 and self.intercept
        labels = [
            f"({label})" if isinstance(node, Chain) and not alone else label
            for label, node in zip(self.labels, self.nodes, strict=True)
        ]
        terms = [*self.terms, *((offset,) for offset in self.offsets)]
        right = " + ".join(":".join(labels[position] for position in term) for term in terms)
        right = (right or "1") + ("" if self.intercept else " - 1")
        return f"{deparse(left)} ~ {right}" if left else f"~{right}"

    def position(self, node: Node) -> int:
        """The place of an expression in order of first appearance."""
        label = deparse(node)
        if label not in self._positions:
            self._positions[label] = len(self.nodes)
            self.labels.append(label)
            self.nodes.append(node)
        return self._positions[label]

    def terms_of(self, node: Node, adding: bool) -> Terms:
        """The terms of `node`. `adding` is False under a minus, where 1 removes the intercept."""
        if isinstance(node, Constant):
            if not isinstance(node.value, float) or node.value not in (0, 1):
                if isinstance(node.value, str):
                    advice = "A column is named without quotes, or in `backticks`."
                else:
                    advice = "Put arithmetic inside I()."
                raise error_at(f"{node.text[:40]} is not a term. {advice}", self.text, node.at)
            self.intercept = adding if node.value == 1 else not adding
            return main_effects()
        if isinstance(node, Name) and node.name == "." and self.dot is not None:
            self.count_formed(len(self.dot))
            return main_effects(self.position(Name(name, node.at)) for name in self.dot)
        if isinstance(node, Call) and node.function in ("(", "+"):
            return self.terms_of(node.arguments[0], adding)
        if isinstance(node, Call) and node.function == "-":
            return self.remove(main_effects(), self.terms_of(node.arguments[0], not adding))
        if is_bar(node):
            return main_effects(map(self.position, self.random_terms(node)))
        if not isinstance(node, Chain) or any(sign not in _OPERATORS for sign in node.operators):
            if any(isinstance(each, Chain) and "||" in each.operators for each in walk(node)):
                message = "Write | to combine conditions; (x || g) is a whole term."
                raise error_at(message, self.text, 0 if isinstance(node, Learned) else node.at)
            return main_effects([self.position(node)])
        terms = self.terms_of(node.arguments[0], adding)
        if node.operators == ("^",):
            return self.power(terms, node)
        steps = zip(node.operators, node.arguments[1:], strict=True)
        for sign, run in groupby(steps, key=lambda step: step[0]):
            adding_operands = not adding if sign == "-" else adding
            operands = [self.terms_of(operand, adding_operands) for _, operand in run]
            if sign in ("+", "-"):
                self.count_formed(len(terms) // 8)
                right = union(operands)
                terms = combine(terms, "+", right) if sign == "+" else self.remove(terms, right)
                continue
            for right in operands:
                terms = self.product(terms, sign, right, node)
        return terms

    def random_terms(self, bar: Chain) -> list[Call]:
        """A term for each variance of lme4's (slopes | groups). Both sides are sums of terms."""
        left, right = (expand(self.text, None, side, None) for side in bar.arguments)
        slopes = [()] * left.intercept + left.terms
        if not slopes or not right.terms or left.offsets or right.offsets:
            message = f"({deparse(bar)}) is not a random effect. Write (1 | g) or (0 + x | g)."
            raise error_at(message, self.text, bar.at)
        if len(slopes) > 1 and bar.operators == ("|",):
            raise FormulaError(correlated_message(bar))
        self.warnings += left.warnings + right.warnings
        self.count_formed(len(slopes) * len(right.terms))
        return [
            random_term([left.nodes[at] for at in own], [right.nodes[at] for at in groups], bar.at)
            for groups in right.terms
            for own in slopes
        ]

    def remove(self, left: Terms, right: Terms) -> Terms:
        """left - right. Terms of `right` that `left` lacks are noted in `not_removed`."""
        self.not_removed.update(map(self.label, positions(combine(right, "-", left))))
        return combine(left, "-", right)

    def product(self, left: Terms, sign: str, right: Terms, node: Chain) -> Terms:
        if not (left and right):
            if node is not self._empty_product:
                self.warnings.append(
                    f"In {deparse(node)}, one side of {sign} has no terms, so it forms no product. "
                    "For arithmetic, put it inside I()."
                )
            self._empty_product = node
            return main_effects() if sign == ":" else left  # as in R, where 1 * x has no terms
        # Counted first, so that an enormous expansion is refused before it is begun.
        self.count_formed(len(left) * len(right) if sign in ("*", ":") else len(left) + len(right))
        terms = combine(left, sign, right)
        order = max(len(term.factors) for term in terms)
        if order > MAX_ORDER:
            raise FormulaError(f"An interaction has more variables than the limit of {MAX_ORDER}.")
        self.count_formed(len(terms) * (order // 4))
        return terms

    def power(self, base: Terms, node: Chain) -> Terms:
        """By repeated crossing: formulaic's ^ forms every one of len(base)ⁿ products."""
        exponent = node.arguments[1]
        order = exponent.value if isinstance(exponent, Constant) else None
        if not isinstance(order, float) or not order.is_integer() or order < 1:
            message = "Between terms, ^ takes a whole number: the highest order of interaction."
            raise error_at(f"{message} For a power, write I({deparse(node)}).", self.text, node.at)
        if len(base) == 1 and order > 1:
            self.warnings.append(
                f"In a formula, {deparse(node)} means {deparse(node.arguments[0])} crossed with "
                f"itself, which adds nothing. For the power, write I({deparse(node)})."
            )
        terms = base
        for _ in range(min(int(order), len(base)) - 1):
            terms = self.product(base, ":", terms, node)
        return terms

    def count_formed(self, terms: int) -> None:
        """Add to the count of terms formed, which bounds the time that a formula can take."""
        self._formed += terms
        if self._formed > MAX_TERMS:
            raise FormulaError(
                f"Expanding the formula would form more than the limit of {MAX_TERMS:,} terms. "
                "Use fewer variables or a lower order of interaction."
            )


def expand(text: str, left: Node | None, right: Node, dot: Sequence[str] | None) -> Expansion:
    """The terms of `right`: main effects first, then by order of interaction."""
    found = Expansion(text, dot)
    response = (found.position(left),) if left else ()
    terms = positions(found.terms_of(right, adding=True))
    if response in terms:
        terms.remove(response)
        label = found.label(response)
        found.warnings.append(f"The response {label} is also a predictor; it was dropped there.")
    offsets = {
        position
        for position, node in enumerate(found.nodes)
        if isinstance(node, Call) and node.function in ("offset", "stats::offset")
    }
    for offset in offsets:
        if found.labels[offset] in found.not_removed:
            raise FormulaError(
                f"{found.labels[offset]} cannot be subtracted. Put the minus inside: offset(-x)."
            )
    found.offsets = sorted(offsets & {position for term in terms for position in term})
    found.terms = sorted((term for term in terms if offsets.isdisjoint(term)), key=len)
    return found


def update_formula(old: str, new: str) -> str:
    """R's update.formula: in `new`, a dot stands for that side of `old`.

    >>> update_formula("y ~ a * b", "log(.) ~ . - a:b + c")
    'log(y) ~ a + b + c'
    """
    (old_left, old_right), (left, right) = parse_formula(old), parse_formula(new)
    if left is None or (isinstance(left, Name) and left.name == "."):
        left = old_left
    elif old_left is not None:
        left = _substitute(left, old_left)
    text = f"{deparse(left) + ' ' if left else ''}~ {deparse(_substitute(right, old_right))}"
    if "." in names_in(old_right):  # only the data can say what is left after a removal
        return text
    found = expand(text, *parse_formula(text), None)
    repeated = expand(old, old_left, old_right, None)
    for message in found.warnings:
        if message not in repeated.warnings:
            warn(message)
    for label in sorted(found.not_removed - repeated.not_removed):
        warn(f"{label} is not a term of {old}, so it was not removed. Spell it as it is there.")
    return found.written_out(left)


def _is_prefixed(node: Node) -> bool:
    return isinstance(node, Call) and node.function in PREFIX_OPERATORS


def _substitute(node: Node, dot: Node, *, is_operand: bool = True) -> Node:
    """`node` with `dot` for each dot, in brackets where an operator would otherwise split it."""
    if isinstance(node, Name) and node.name == ".":
        if is_operand and (isinstance(dot, Chain) or _is_prefixed(dot)):
            return Call("(", (dot,), ("",))
        return dot
    if isinstance(node, Chain):
        return Chain(tuple(_substitute(each, dot) for each in node.arguments), node.operators)
    if isinstance(node, Call) and not is_dotted_smooth(node):
        arguments = tuple(
            _substitute(each, dot, is_operand=_is_prefixed(node)) for each in node.arguments
        )
        return Call(node.function, arguments, node.keys)
    return node
