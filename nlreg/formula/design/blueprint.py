"""A formula expanded and checked against the names of the columns, before any row is read."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from nlreg.errors import FormulaError, warn
from nlreg.formula.design.inputs import Input
from nlreg.formula.language.algebra import Expansion, expand
from nlreg.formula.language.bars import is_random_term, slopes_and_groups
from nlreg.formula.language.environment import Environment
from nlreg.formula.language.parser import parse_formula
from nlreg.formula.language.registry import SMOOTHS, find, plain_name
from nlreg.formula.language.smooth_dot import columns_to_smooth, has_smooth_dot, with_each_column
from nlreg.formula.language.syntax import (
    Call,
    Chain,
    Constant,
    Name,
    Node,
    Plain,
    deparse,
    error_at,
    names_in,
    walk,
)
from nlreg.records import record

_LABELLING = ("interaction", "as.character")
_CONDITIONS = ("<", ">", "<=", ">=", "==", "!=", "&", "|", "%in%")
_CONVERSIONS = ("as.numeric", "as.double", "as.integer", "as.Date")


@record("smooth_blueprint")
class SmoothBlueprint:
    """A smooth's arguments, not yet sorted into variables and constants.

    In a term such as (1 | g), the first `groups` arguments name groups, whatever their type.
    """

    function: str
    label: str
    arguments: tuple[Input, ...]
    keys: tuple[str, ...]
    groups: int = 0


@record("membership")
class Membership:
    """The labels of what one formula of a list holds."""

    intercept: bool
    terms: tuple[tuple[str, ...], ...]
    smooths: tuple[str, ...]
    offsets: tuple[str, ...]

    @classmethod
    def of(cls, blueprint: "Blueprint") -> "Membership":
        return cls(
            intercept=blueprint.intercept,
            terms=tuple(tuple(each.label for each in term) for term in blueprint.terms),
            smooths=tuple(smooth.label for smooth in blueprint.smooths),
            offsets=tuple(each.label for each in blueprint.offsets),
        )


@record("blueprint")
class Blueprint:
    """The expressions of a formula, with nothing learned yet. A term is a product of inputs."""

    formula: str
    expanded: str
    outcome: Input | None
    intercept: bool
    terms: tuple[tuple[Input, ...], ...]
    smooths: tuple[SmoothBlueprint, ...]
    offsets: tuple[Input, ...]
    removed: tuple[Input, ...]  # named but in no term; as in R, rows that lack them go
    predictors: tuple[str, ...]
    offset_only: tuple[str, ...]
    converted: tuple[str, ...]  # columns that go straight into as.numeric() or the like
    grouping: tuple[str, ...]  # columns whose values become levels, as in factor(k)
    constants: dict[str, Plain]
    members: tuple[Membership, ...] = ()  # for a list of formulas, whose terms are all here
    regions: tuple[str, ...] = ()  # columns whose levels are those of a map, and not of the rows


# A blueprint, the functions that it takes from env, and the warnings to give.
Drafted = tuple[Blueprint, dict[str, Callable[..., Any]], list[str]]


def draft(
    formula: str,
    columns: tuple[str, ...],
    index_columns: tuple[str, ...],
    *,
    env: Mapping[str, Any],
    smooths: bool | str,
    numeric: tuple[str, ...] = (),
) -> tuple[Blueprint, dict[str, Callable[..., Any]]]:
    """The blueprint of `formula`, and the functions that it takes from `env`.

    A dot stands for none of the `index_columns`. `smooths` is True to allow them, False to refuse
    them, or "linear" to use their variables. s(.) stands for some of the `numeric` columns.
    """
    if env or numeric:
        blueprint, functions, warnings = _draft(
            formula, columns, index_columns, env=env, smooths=smooths, numeric=numeric
        )
    else:
        blueprint, functions, warnings = _cached_draft(formula, columns, index_columns, smooths)
    for message in warnings:
        warn(message)
    return blueprint, dict(functions)


@lru_cache(maxsize=32)
def _cached_draft(
    formula: str, columns: tuple[str, ...], index_columns: tuple[str, ...], smooths: bool | str
) -> Drafted:
    return _draft(formula, columns, index_columns, env={}, smooths=smooths)


def _draft(
    formula: str,
    columns: tuple[str, ...],
    index_columns: tuple[str, ...],
    *,
    env: Mapping[str, Any],
    smooths: bool | str,
    numeric: tuple[str, ...] = (),
) -> Drafted:
    left, right = parse_formula(formula)
    known = dict.fromkeys(columns)
    not_in_dot = {*(names_in(left) if left else ()), *index_columns}
    smoothed = right
    if "." in names_in(right) and has_smooth_dot(right):
        chosen = columns_to_smooth(right, [name for name in numeric if name not in not_in_dot])
        smoothed, not_in_dot = with_each_column(right, chosen), not_in_dot.union(chosen)
    found = expand(formula, left, smoothed, [name for name in known if name not in not_in_dot])
    environment = Environment(formula, known, env)
    used = {position for term in found.terms for position in term}.union(found.offsets)
    inputs: dict[int, Input] = {}
    calls: dict[int, SmoothBlueprint] = {}
    variables: dict[str, None] = {}
    # Even what is only removed is resolved, so that a misspelling in ". - nmae" is caught.
    for position, (label, node) in enumerate(zip(found.labels, found.nodes, strict=True)):
        if node is not left and _is_smooth(node, env):
            assert isinstance(node, Call)
            calls[position] = smooth = _smooth(label, node, environment)
            parts = smooth.arguments
            if smooths == "linear":
                inputs[position] = _as_columns(calls.pop(position))
                parts = (inputs[position],)
        elif is_random_term(node):
            if node is left:
                raise FormulaError(f"{label} is a random effect. Put it on the right of ~.")
            if smooths is not True:
                raise FormulaError(f"{label} is a random effect, which only gam() fits. Use gam().")
            calls[position] = _random_effect(label, node, environment)
            parts = calls[position].arguments
        else:
            inputs[position] = _input(label, environment.resolve(node))
            parts = (inputs[position],)
        if position in used:
            variables.update(dict.fromkeys(name for part in parts for name in part.variables))
    _check_smooths(found, calls, smooths)
    terms = tuple(tuple(inputs[at] for at in term) for term in found.terms if term[0] not in calls)
    kept = tuple(calls[term[0]] for term in found.terms if term[0] in calls)
    offsets = tuple(inputs[position] for position in found.offsets)
    everything = [*inputs.values(), *(each for call in kept for each in call.arguments)]
    # Whoever writes ". - id" means that column to play no part at all.
    dotted = "." in names_in(right)
    response = 0 if left else None  # its position among the inputs
    removed = [each for at, each in inputs.items() if at not in used and at != response]
    blueprint = Blueprint(
        formula=formula,
        expanded=found.written_out(left) if dotted else formula,
        outcome=inputs[0] if left else None,
        intercept=found.intercept,
        terms=terms,
        smooths=kept,
        offsets=offsets,
        removed=() if dotted else tuple(removed),
        predictors=tuple(variables),
        offset_only=(),
        converted=_converted(everything),
        grouping=_grouping([inputs[at] for at in sorted(used) if at in inputs], kept),
        constants=environment.constants,
    )
    if offsets:
        modelled = {name for each in modelled_inputs(blueprint) for name in each.variables}
        only = tuple(name for name in variables if name not in modelled)
        blueprint = replace(blueprint, offset_only=only)
    return blueprint, environment.functions, found.warnings


def modelled_inputs(blueprint: Blueprint) -> list[Input]:
    """The distinct expressions in terms and smooths."""
    groups = (*blueprint.terms, *(smooth.arguments for smooth in blueprint.smooths))
    return list(dict.fromkeys(each for group in groups for each in group))


def with_groups(blueprint: Blueprint, groups: list[Input]) -> Blueprint:
    """The blueprint, knowing that the values of these numeric expressions become levels."""
    names = _labelling_columns([each.expression for each in groups])
    return replace(blueprint, grouping=tuple(dict.fromkeys([*blueprint.grouping, *names])))


def _input(label: str, node: Node) -> Input:
    return Input(label, node, names_in(node))


def _is_smooth(node: Node, env: Mapping[str, Any]) -> bool:
    if not isinstance(node, Call) or callable(env.get(node.function)):
        return False
    return plain_name(node.function) in SMOOTHS


def _smooth(label: str, call: Call, environment: Environment) -> SmoothBlueprint:
    keys = tuple("" if key == "x" else key for key in call.keys)
    arguments = tuple(
        _input(deparse(argument), environment.resolve(argument, setting=key not in ("", "by")))
        for key, argument in zip(keys, call.arguments, strict=True)
    )
    named = [key for key in keys if key]
    if len(set(named)) < len(named):
        raise error_at(f"An argument of {label} is given twice.", environment.text, call.at)
    if not any(each.variables for key, each in zip(keys, arguments, strict=True) if not key):
        raise error_at(f"{label} names no column to smooth.", environment.text, call.at)
    return SmoothBlueprint(plain_name(call.function), label, arguments, keys)


def _random_effect(label: str, term: Call, environment: Environment) -> SmoothBlueprint:
    """lme4's term, as s(groups, slopes, bs="re") on the combinations of levels that occur."""
    slopes, groups = slopes_and_groups(term)
    settings = {"bs": Constant("re", '"re"'), "drop": Constant(True, "TRUE")}
    keys = ("",) * (len(groups) + len(slopes)) + tuple(settings)
    call = Call("s", (*groups, *slopes, *settings.values()), keys, term.at)
    return replace(_smooth(label, call, environment), groups=len(groups))


def _as_columns(smooth: SmoothBlueprint) -> Input:
    """A smooth as the plain columns of its variables."""
    pairs = zip(smooth.keys, smooth.arguments, strict=True)
    parts = [each for key, each in pairs if not key and each.variables]
    if len(parts) == 1:
        return _input(smooth.label, parts[0].expression)
    expressions, labels = zip(*((each.expression, each.label) for each in parts), strict=True)
    return _input(smooth.label, Call("cbind", expressions, labels))


def _check_smooths(found: Expansion, calls: dict[int, SmoothBlueprint], allowed: object) -> None:
    if not calls:
        return
    for term in found.terms:
        for position in calls.keys() & term:
            if not allowed:
                raise FormulaError(
                    f"{calls[position].label} is a smooth term, which only gam() fits. Use gam(), "
                    "or here a regression spline such as ns(x, df=4), or the variable alone."
                )
            if len(term) > 1:
                raise FormulaError(
                    f"{found.label(term)} has a smooth inside an interaction. Write s(x, by=g) for "
                    "a curve at each level of g, or te(x, z) for a surface."
                )


def _calls_in(inputs: list[Input]) -> list[Call]:
    """Every call in the expressions. Plain columns, of which there may be thousands, have none."""
    expressions = [each.expression for each in inputs if not isinstance(each.expression, Name)]
    return [node for each in expressions for node in walk(each) if isinstance(node, Call)]


def _converted(inputs: list[Input]) -> tuple[str, ...]:
    """The columns inside a call such as as.numeric()."""
    calls = [call for call in _calls_in(inputs) if call.function in _CONVERSIONS]
    return tuple(dict.fromkeys(name for call in calls for name in names_in(call)))


def _grouping(inputs: list[Input], smooths: tuple[SmoothBlueprint, ...]) -> tuple[str, ...]:
    """The columns whose values become the levels of a factor."""
    labelled: list[Node] = []
    for call in _calls_in([*inputs, *(each for smooth in smooths for each in smooth.arguments)]):
        target = find(call.function)
        if target and (target.role == "factor" or call.function in _LABELLING):
            labelled += call.arguments
    return _labelling_columns(labelled)


def _labelling_columns(labelled: list[Node]) -> tuple[str, ...]:
    names = (name for node in labelled if not _has_fixed_levels(node) for name in names_in(node))
    return tuple(dict.fromkeys(names))


def _has_fixed_levels(node: Node) -> bool:
    """Whether any number gives one of a fixed set of values, as in cut(x, 3) or x > 1."""
    if isinstance(node, Call) and node.function in ("(", "I"):
        return _has_fixed_levels(node.arguments[0])
    if isinstance(node, Chain):
        return node.operators[0] in _CONDITIONS
    return isinstance(node, Call) and node.function in ("cut", "step")
