"""A fitted equation, as text and as LaTeX."""

import math
import re
from dataclasses import dataclass, field, replace

from nlreg.report import latex_text
from nlreg.report.notation import in_ascii
from nlreg.report.rounding import format_distinct, format_number
from nlreg.report.style import check_digits
from nlreg.report.text import LINE_WIDTH
from nlreg.report.wrapping import printable, width, wrap


@dataclass(frozen=True)
class Name:
    """A variable, a column of the design, or a whole term such as ``s(x)``."""

    text: str


@dataclass(frozen=True)
class Indicator:
    """1 where `variable` is at `level`, and 0 elsewhere."""

    variable: str
    level: str


@dataclass(frozen=True)
class Hinge:
    """max(0, variable − knot) if `sign` is positive, and max(0, knot − variable) if not."""

    variable: str
    knot: float
    sign: int


Multiplicand = Name | Indicator | Hinge


@dataclass(frozen=True)
class Summand:
    """A coefficient times its factors: none for the intercept.

    The coefficient is None for a term that has no single one, and NaN if it is aliased, which
    leaves the summand out.
    """

    coefficient: float | None
    factors: tuple[Multiplicand, ...] = ()


# The left side under each link, as text and as LaTeX. Any other link is written as a function.
_LINKS = {
    "identity": ("{}", "{}"),
    "inverse": ("1 / {}", "1 / {}"),
    "inverse_squared": ("1 / {}^2", "1 / {}^2"),
    "1/mu^2": ("1 / {}^2", "1 / {}^2"),
    "sqrt": ("sqrt({})", r"\sqrt{{{}}}"),
}

# The characters that fit across a page, and the most lines that are kept on one page.
_LATEX_WIDTH, _UNBROKEN_LINES = 68, 6
# Marks where a name that is too long for a line goes on in the next. No printed name holds it.
_RUN_OVER = "\r"


def _templates(link: str) -> tuple[str, str]:
    if link.startswith("power("):
        power = link.removeprefix("power")
        return "{}^" + power, "{}^{{" + power[1:-1] + "}}"
    return _LINKS.get(link, (link + "({})", rf"\operatorname{{{{{link}}}}}({{}})"))


@dataclass(frozen=True, repr=False)
class Equation:
    """link(left) = the sum of the summands. It prints as text and shows typeset in notebooks.

    `definitions` are the equations of symbols that it uses, or sentences that define them.

    >>> print(nl.lm("wage ~ age", nl.datasets.load("wage")).equation().styled(digits=3))
    wage = 81.7 + 0.707 * age
    """

    left: str
    summands: tuple[Summand, ...]
    link: str = "identity"
    note: str = ""
    definitions: tuple["Equation | str", ...] = ()
    digits: int = field(default=6, kw_only=True)

    def styled(self, *, digits: int) -> "Equation":
        """The same equation with coefficients to `digits` significant digits.

        >>> nl.lm("wage ~ age", nl.datasets.load("wage")).equation().styled(digits=2)
        wage = 82 + 0.71 * age
        """
        return replace(self, digits=check_digits(digits))

    def to_text(self, *, digits: int | None = None) -> str:
        """The equation on one line or, if that is too long, a summand a line.

        >>> nl.lm("wage ~ age", nl.datasets.load("wage")).equation().to_text(digits=4)
        'wage = 81.7 + 0.7073 * age'
        """
        digits = self.digits if digits is None else check_digits(digits)
        lines = self._text_lines(digits)
        users_text = "\n".join(lines)
        if self.definitions:
            lines += ["", "where"]
        for definition in self.definitions:
            if isinstance(definition, str):
                lines += wrap(in_ascii(printable(definition), users_text), LINE_WIDTH)
            else:
                lines += definition._text_lines(digits)
        if self.note:
            lines += ["", *wrap(in_ascii(printable(self.note), users_text), LINE_WIDTH)]
        return "\n".join(lines)

    def to_latex(self, *, digits: int | None = None) -> str:
        r"""The equation as ``align*`` displays, which need the package amsmath.

        >>> fit = nl.lm("wage ~ age", nl.datasets.load("wage"))
        >>> print(fit.equation().to_latex(digits=3))
        \begin{align*}
        \text{wage} &= 81.7 + 0.707 \cdot \text{age}
        \end{align*}
        """
        digits = self.digits if digits is None else check_digits(digits)
        paragraphs = []
        for position, item in enumerate((self, *self.definitions, self.note)):
            if position == 1 and self.definitions:
                paragraphs.append("where")
            if isinstance(item, Equation):
                rows = item._latex_rows(digits, _Latex())
                row_end = " \\\\\n"
                if len(rows) > _UNBROKEN_LINES:
                    row_end = " \\displaybreak[0]" + row_end
                paragraphs.append(f"\\begin{{align*}}\n{row_end.join(rows)}\n\\end{{align*}}")
            elif item:
                paragraphs.append(latex_text.escape(printable(item)))
        return latex_text.with_definitions("\n".join(paragraphs))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_latex_(self) -> str:
        rows = []
        for item in (self, *self.definitions, self.note):
            if isinstance(item, Equation):
                rows += item._latex_rows(self.digits, _MathJax())
            elif item:
                rows += [
                    "&" + _MathJax().name(line) for line in wrap(printable(item), _LATEX_WIDTH)
                ]
        return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$"

    def _terms(self, digits: int, notation: "_Text") -> list[str]:
        """Each summand behind its sign, "+ " or "- "."""
        knots = sorted(
            {
                each.knot
                for term in self.summands
                for each in term.factors
                if isinstance(each, Hinge)
            }
        )
        # A knot is a position, such as a year, which loses more by rounding than a slope does.
        knot_texts = dict(zip(knots, format_distinct(knots, max(digits, 6)), strict=True))
        terms = []
        for summand in self.summands:
            factors = [notation.factor(each, knot_texts) for each in summand.factors]
            coefficient = summand.coefficient
            if coefficient is None:
                terms.append("+ " + notation.times.join(factors))
            elif not math.isnan(coefficient):
                size = notation.number(format_number(abs(coefficient), digits))
                sign = "- " if coefficient < 0 else "+ "
                terms.append(sign + notation.times.join([size, *factors]))
        return terms or ["+ 0"]

    def _text_lines(self, digits: int) -> list[str]:
        left = _templates(self.link)[0].format(printable(self.left))
        terms = self._terms(digits, _Text())
        line = " ".join([left, "=", _leading(terms[0]), *terms[1:]])
        if width(line) <= LINE_WIDTH:
            return [line]
        lines = wrap(left + " =", LINE_WIDTH)
        for term in [terms[0].replace("+", " ", 1) if terms[0][0] == "+" else terms[0], *terms[1:]]:
            first, *rest = wrap(term, LINE_WIDTH - 6)
            lines += ["  " + first, *("      " + piece for piece in rest)]
        return lines

    def _latex_rows(self, digits: int, notation: "_Latex") -> list[str]:
        template = _templates(self.link)[1]
        left = template.format(notation.name(self.left))
        indent = width(self.left) + (0 if self.link == "identity" else len(self.link))
        plain_terms = self._terms(digits, _Measure())
        beside = indent <= 8 or indent + max(map(width, plain_terms)) <= _LATEX_WIDTH - 8
        rows = [left + " &="] if beside else ["&" + left + " =", r"&\quad"]
        room = _LATEX_WIDTH - (indent if beside else 2)
        used = 0
        # Long summands read best one a line; short ones fill the lines.
        listed = sum(map(width, plain_terms)) > room and max(map(width, plain_terms)) > room // 3
        # The text form stands in for the typeset width, factor by factor.
        pairs = zip(self._terms(digits, notation), plain_terms, strict=True)
        for position, (term, plain) in enumerate(pairs):
            if used and (listed or used + width(plain) > room):
                rows.append(r"&\quad")
                used = 0
            pieces = (term if position else _leading(term)).split(notation.times)
            for at, (piece, text) in enumerate(
                zip(pieces, plain.split(_Measure.times), strict=True)
            ):
                if at > 1 and used + width(text) > room:
                    rows.append(r"&\qquad")
                    used = 2
                rows[-1] += (r" \cdot " if at else " ") + piece
                used += width(text) + 1
        return "\n".join(rows).replace(_RUN_OVER, "\n&\\qquad ").split("\n")


def _leading(term: str) -> str:
    """The first summand, whose sign is not an operator."""
    return term[2:] if term[0] == "+" else "-" + term[2:]


class _Text:
    """How the pieces of a summand are written."""

    times = " * "
    maximum = "max(0, {})"

    def name(self, text: str) -> str:
        return printable(text)

    def number(self, text: str) -> str:
        return text

    def factor(self, factor: Multiplicand, knots: dict[float, str]) -> str:
        match factor:
            case Name(text):
                return self.name(text)
            case Indicator(variable, level):
                return f"[{self.name(variable)} = {self.name(level)}]"
        variable, knot = self.name(factor.variable), knots[factor.knot]
        if factor.sign < 0:
            return self.maximum.format(f"{self.number(knot)} - {variable}")
        operator = "+" if knot.startswith("-") else "-"
        return self.maximum.format(f"{variable} {operator} {self.number(knot.lstrip('-'))}")


class _Measure(_Text):
    """Text for measuring widths. No name holds a line break, so the factors can be split again."""

    times = "\n"


class _Latex(_Measure):
    maximum = r"\max(0, {})"

    def name(self, text: str) -> str:
        return rf"\text{{{latex_text.escape(printable(text))}}}"

    def number(self, text: str) -> str:
        return latex_text.number(text)

    def factor(self, factor: Multiplicand, knots: dict[float, str]) -> str:
        if isinstance(factor, Name):
            return _RUN_OVER.join(map(self.name, wrap(printable(factor.text), _LATEX_WIDTH - 14)))
        return super().factor(factor, knots)


class _MathJax(_Latex):
    r"""Notebooks know no text-mode commands, so special characters stand outside ``\text``."""

    def name(self, text: str) -> str:
        symbols = {"\\": r"{\backslash}", "~": r"{\sim}", "^": r"{\hat{\ }}", "`": r"{\grave{\ }}"}
        symbols |= {"<": "{<}", ">": "{>}"}
        pieces = re.split(r"([\\~^`<>#$%&_{}])", printable(text))
        return "".join(
            symbols.get(piece, "\\" + piece) if at % 2 else rf"\text{{{piece}}}"
            for at, piece in enumerate(pieces)
            if piece
        )
