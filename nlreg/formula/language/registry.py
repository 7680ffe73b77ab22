"""The closed table of functions that a formula may call, and R's rules for matching arguments."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar

from nlreg.errors import FormulaError, suggest
from nlreg.formula.language.syntax import Constant, Node
from nlreg.terms.base import TERMS

F = TypeVar("F", bound=Callable[..., Any])

# rowwise: every argument is a value, and each row of the result depends on that row alone.
# summary: reduces `x` and any `*more` to a constant, which is stored in place of the call.
# constant: like a summary, but takes no columns.
# factor: learns `Levels` for `x`.
# term: learns a transform of the numbers `x` and any `*more`; see nlreg.terms.base.
Role = Literal["rowwise", "summary", "constant", "factor", "term"]

SMOOTHS = ("s", "te", "ti", "lo")
_PREFIXES = ("base::", "stats::", "splines::", "mgcv::", "gam::", "dplyr::", "survival::")
_MODULES = ("np.", "numpy.", "math.")
_R_SPELLING = {"boundary_knots": "Boundary.knots", "ordered_result": "ordered_result"}


@dataclass(frozen=True)
class Function:
    """A function of the table, with its parameters."""

    call: Callable[..., Any]
    role: Role
    positional: tuple[str, ...]
    keyword_only: tuple[str, ...]
    required: tuple[str, ...]
    variadic: bool
    any_keys: bool

    def takes_rows(self, key: str) -> bool:
        """Whether a matched argument is data, as against a constant setting."""
        return self.role == "rowwise" or key in ("", "x")


FUNCTIONS: dict[str, Function] = {}


@cache
def described(call: Callable[..., Any], role: Role) -> Function:
    """A Python function as an entry of the table."""
    parameters = inspect.signature(call).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    return Function(
        call=call,
        role=role,
        positional=tuple(p.name for p in named if p.kind is p.POSITIONAL_OR_KEYWORD),
        keyword_only=tuple(p.name for p in named if p.kind is p.KEYWORD_ONLY),
        required=tuple(p.name for p in named if p.default is p.empty),
        variadic=any(p.kind is p.VAR_POSITIONAL for p in parameters),
        any_keys=any(p.kind is p.VAR_KEYWORD for p in parameters),
    )


def function(role: Role, *names: str) -> Callable[[F], F]:
    """Enter a function in the table under these names."""

    def register(call: F) -> F:
        FUNCTIONS.update(dict.fromkeys(names, described(call, role)))
        return call

    return register


def plain_name(name: str) -> str:
    """A function's name without the R package that it comes from."""
    return name.partition("::")[2] if name.startswith(_PREFIXES) else name


def find(name: str) -> Function | None:
    """The function that a formula calls by this name."""
    name = plain_name(name)
    if name in TERMS:
        return described(TERMS[name], "term")
    if name.startswith(_MODULES):
        # numpy's own spelling is entered only where it differs from R's in meaning.
        short = name.partition(".")[2]
        return FUNCTIONS.get(f"np.{short}") or FUNCTIONS.get(short)
    return FUNCTIONS.get(name)


def known_names() -> list[str]:
    """Every function's name, for suggestions."""
    return [*FUNCTIONS, *TERMS, *SMOOTHS]


def _spelt(parameter: str) -> str:
    return _R_SPELLING.get(parameter, parameter.rstrip("_").replace("_", "."))


def _parameter(key: str, known: Sequence[str]) -> str:
    """The parameter that `key` spells, or as in R, the only one that it begins."""
    folded = key.replace(".", "_").lower()
    matches = [name for name in known if name.rstrip("_") == folded]
    if not matches:
        matches = [name for name in known if name.startswith(folded)]
    if len(matches) != 1:
        spelt = [_spelt(name) for name in known]
        advice = suggest(key, spelt) or f" Its arguments are {', '.join(spelt) or 'unnamed'}."
        raise FormulaError(f"There is no argument {key!r}.{advice}")
    return matches[0]


def match(
    target: Function, arguments: Sequence[Node], keys: Sequence[str]
) -> list[tuple[str, Node]]:
    """Each argument with its parameter's name, or with "" if it is passed by position."""
    named: dict[str, Node] = {}
    unnamed, known = [], target.positional + target.keyword_only
    for key, argument in zip(keys, arguments, strict=True):
        if not key or (target.variadic and not known):
            unnamed.append(argument)
            continue
        name = key if target.any_keys else _parameter(key, known)
        if named.setdefault(name, argument) is not argument:
            raise FormulaError(f"The argument {key!r} is given twice.")
    free = [name for name in target.positional if name not in named]
    named.update(zip(free, unnamed, strict=False))
    extra = unnamed[len(free) :]
    if target.variadic and target.role == "term":  # the 3 of poly(x, z, 3) is no variable
        settings = [each for each in extra if isinstance(each, Constant)]
        extra = [each for each in extra if not isinstance(each, Constant)]
        free = [name for name in target.keyword_only if name not in named]
        if len(settings) > min(len(free), 1):
            raise FormulaError(f"It has too many unnamed constants. Name them: {', '.join(free)}.")
        named.update(zip(free, settings, strict=False))
    if extra and not target.variadic:
        raise FormulaError(f"It takes at most {len(target.positional)} unnamed argument(s).")
    for name in target.required:
        if name not in named:
            raise FormulaError(f"It needs the argument {_spelt(name)!r}.")
    if not target.variadic:
        return list(named.items())
    leading = [named.pop(name) for name in target.positional]
    return [*(("", each) for each in leading + extra), *named.items()]
