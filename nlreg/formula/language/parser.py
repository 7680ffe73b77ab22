"""Reads R formulas and expressions into trees, by precedence climbing. Nothing is evaluated."""

import re
from functools import lru_cache
from typing import NamedTuple

from nlreg.errors import FormulaError
from nlreg.formula.language.not_offered import INDEXING, SEVERAL_FORMULAS, WITH_FORMULAS
from nlreg.formula.language.syntax import (
    ELEMENT,
    LITERALS,
    NAME,
    Call,
    Chain,
    Constant,
    Name,
    Node,
    arguments_of,
    error_at,
    number_text,
    quote_text,
)

MAX_LENGTH = 100_000
MAX_DEPTH = 100

TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    |(?P<name>{NAME}(?:::{NAME})?)
    |(?P<quoted>`(?:[^`\\]|\\.)*`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<sign>\*\*|[<>=!]=|&&|\|\||//|%[^%\s]{{0,8}}%|.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)

# R's precedences, from its help page on Syntax.
_NOT, _COMPARISON, _SIGN, _POWER = 3, 4, 9, 10
_BINARY = {
    "|": 1,
    "||": 1,
    "&": 2,
    **dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), _COMPARISON),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/"), 6),
    **dict.fromkeys(("%%", "%/%", "%in%"), 7),
    ":": 8,
    "^": _POWER,
}
_BRACKETS = ("(", "[")
_ADVICE = {
    "&&": "Write & to combine conditions row by row.",
    "and": "Write & to combine conditions.",
    "||": "Write | to combine conditions row by row. A random effect, (x || g), is a whole term.",
    "or": "Write | to combine conditions.",
    "in": "Write %in% to test membership.",
    "=": "Write == to compare, and ~ between response and predictors.",
    "%": "Write %% for a remainder.",
    "//": "Write %/% for whole division.",
    "$": "Name the column alone; it is looked up in the data. For dat$x, pass dat in env=.",
    "[": INDEXING,
    "~": "A formula has one ~, outside any brackets; write ! for negation.",
    **dict.fromkeys("\"'`", "The quote is never closed."),
}


class _Token(NamedTuple):
    kind: str
    text: str
    at: int


def parse_formula(text: object) -> tuple[Node | None, Node]:
    """The two sides of a formula; the left is None if the formula is one-sided."""
    if not isinstance(text, str):
        raise FormulaError(
            f'The formula must be text such as "y ~ x", not {type(text).__name__}. '
            "It comes first, and the data second."
        )
    return _parse_formula(text)


@lru_cache(maxsize=256)
def _parse_formula(text: str) -> tuple[Node | None, Node]:
    parser = _Parser(text)
    left = None if parser.next.text == "~" else parser.whole()
    if parser.next.kind == "end":
        raise parser.error('The formula has no ~. Write it as "response ~ predictors".')
    parser.expect("~")
    parser.in_terms = True
    right = parser.whole()
    parser.expect("")
    return left, right


@lru_cache(maxsize=256)
def parse_expression(text: str) -> Node:
    """An expression such as "age > 30"."""
    parser = _Parser(text)
    node = parser.whole()
    parser.expect("")
    return node


def _unquote(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[1]
        if len(code) > 1:
            return chr(int(code[1:], 16))
        return {"n": "\n", "t": "\t", "r": "\r"}.get(code, code if code in "\\\"'`" else match[0])

    return _ESCAPE.sub(character, text[1:-1])


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise FormulaError(
                f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. "
                "Write . for all the other columns."
            )
        self.text, self.depth = text, 0
        self.in_terms = False  # on the right of ~ and in no function, where || may stand
        self.tokens = (
            _Token(str(found.lastgroup), "^" if found[0] == "**" else found[0], found.start())
            for found in TOKEN.finditer(text)
            if found.lastgroup != "space"
        )
        self.end = _Token("end", "", len(text))
        self.next, self.second = next(self.tokens, self.end), next(self.tokens, self.end)

    def take(self) -> _Token:
        token, self.next, self.second = self.next, self.second, next(self.tokens, self.end)
        return token

    def error(self, message: str, at: int | None = None) -> FormulaError:
        return error_at(message, self.text, self.next.at if at is None else at)

    def too_deep(self) -> FormulaError:
        return self.error(f"The nesting is deeper than the limit of {MAX_DEPTH} levels.")

    def unexpected(self) -> FormulaError:
        token = self.next
        if token.kind == "end":
            return self.error("The text ends where a name or a value should follow.")
        advice = _ADVICE.get(token.text, "")
        if not advice and token.text not in (*_BINARY, ")", "]", ","):
            advice = "An operator may be missing; a name with spaces or signs needs `backticks`."
        return self.error(f"Unexpected {token.text[:40]!r}. {advice}".rstrip())

    def expect(self, text: str) -> None:
        if self.next.text != text:
            raise self.unexpected()
        self.take()

    def whole(self) -> Node:
        """An expression whose tree is shallow enough for every later step to recurse on."""
        node = self.expression(0)
        level = [node]
        for _ in range(MAX_DEPTH):
            level = [below for each in level for below in arguments_of(each)]
            if not level:
                return node
        raise self.too_deep()

    def expression(self, weakest: int) -> Node:
        """An operand, and all that is joined to it by operators stronger than `weakest`."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.too_deep()
        node = self.operand()
        while (strength := _BINARY.get(self.next.text, 0)) > weakest:
            at, operands, operators = self.next.at, [node], list[str]()
            while _BINARY.get(self.next.text) == strength:
                if operators and strength == _COMPARISON:
                    raise self.error("Comparisons cannot be chained. Write a < x & x < b.")
                if self.next.text == "||" and not self.in_terms:
                    raise self.unexpected()
                operators.append(self.take().text)
                # ^ groups from the right, so its operand may hold another.
                operands.append(self.expression(strength - 1 if strength == _POWER else strength))
            node = Chain(tuple(operands), tuple(operators), at)
        self.depth -= 1
        return node

    def operand(self) -> Node:
        kind, text, at = self.next
        if kind == "end" or (kind == "sign" and text not in ("+", "-", "!", "(", "[")):
            raise self.unexpected()
        self.take()
        if kind == "number":
            number = float(text.removesuffix("L"))
            return Constant(number, number_text(number), at)
        if kind == "text":
            return Constant(_unquote(text), quote_text(_unquote(text)), at)
        if kind == "quoted":
            return Name(_unquote(text), at)
        if kind == "name":
            if self.next.text == "(":
                return self.call(text, self.take(), at)
            if text in LITERALS:
                return Constant(LITERALS[text], text, at)
            return self.indexed(Name(text, at))
        if text in _BRACKETS:
            return self.call(text, _Token(kind, text, at), at)
        return Call(text, (self.expression(_NOT if text == "!" else _SIGN),), ("",), at)

    def indexed(self, name: Name) -> Node:
        """The name, or an element of it such as r[i]."""
        if self.next.text != "[":
            return name
        opening = self.take()
        if self.next.text in (",", "[", "]"):
            raise self.error(INDEXING, opening.at)
        index = self.call("[", opening, opening.at).arguments
        if len(index) != 1:
            raise self.error(INDEXING, opening.at)
        return Call(ELEMENT, (name, *index), ("", ""), opening.at)

    def call(self, function: str, opening: _Token, at: int) -> Call:
        closing = ")" if opening.text == "(" else "]"
        arguments, keys = list[Node](), list[str]()
        in_terms, self.in_terms = self.in_terms, self.in_terms and function == "("
        while self.next.text != closing and self.next.kind != "end":
            key = ""
            if self.second.text == "=" and self.next.kind != "sign" and function not in _BRACKETS:
                token, _ = self.take(), self.take()
                key = _unquote(token.text) if token.kind in ("quoted", "text") else token.text
            keys.append(key)
            if self.next.text == "~" and function in WITH_FORMULAS:
                raise self.error(WITH_FORMULAS[function], at)
            if self.next.text == "," and arguments and function not in ("(", "[", "c"):
                arguments.append(Constant(None, "", self.next.at))  # left out, as in C(f, , 1)
            else:
                arguments.append(self.expression(0))
            if self.next.text == "~" and function == "list":
                raise self.error(SEVERAL_FORMULAS, at)
            if self.next.text != closing and self.next.kind != "end":
                self.expect(",")
        if self.next.kind == "end":
            raise self.error(f"This {opening.text} is never closed.", opening.at)
        if function == "(" and not arguments:
            raise self.unexpected()
        self.take()
        self.in_terms = in_terms
        # Python's (25, 40) can only mean the list [25, 40].
        function = "[" if function == "(" and len(arguments) > 1 else function
        return Call(function, tuple(arguments), tuple(keys), at)
