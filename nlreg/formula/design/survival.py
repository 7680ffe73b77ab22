"""The formula of a survival model: Surv() on the left of ~, and strata() on the right.

Both go into the response, which has the columns time, status and stratum.
"""

from dataclasses import replace

from nlreg.errors import FormulaError
from nlreg.formula.design.blueprint import Blueprint, modelled_inputs, with_groups
from nlreg.formula.design.inputs import Input
from nlreg.formula.language.registry import FUNCTIONS, match, plain_name
from nlreg.formula.language.syntax import Call, Chain, Constant, Node, names_in


def is_call(node: Node | None, name: str) -> bool:
    return isinstance(node, Call) and plain_name(node.function) == name


def for_survival(blueprint: Blueprint) -> Blueprint:
    """The blueprint with its strata in the response. As in R, a factor always has contrasts."""
    if blueprint.members:
        raise FormulaError("The cox.ph family takes one formula, not a list.")
    outcome = blueprint.outcome
    if outcome is None or not is_call(outcome.expression, "Surv"):
        raise FormulaError("The cox.ph family needs a response such as Surv(time, status).")
    strata = [t[0] for t in blueprint.terms if len(t) == 1 and is_call(t[0].expression, "strata")]
    arguments = _time_and_status(outcome)
    label = outcome.label
    if strata:
        joint = _call("interaction", *(node for each in strata for node in _stratifiers(each)))
        arguments = (*arguments, _call("factor", joint))
        label += f" within {' and '.join(each.label for each in strata)}"
    response = _call("Surv.columns", *arguments)
    # In an interaction, as in x:strata(g), it is a factor like any other.
    factors = {
        each: replace(each, expression=_call("interaction", *_stratifiers(each)))
        for term in blueprint.terms
        for each in term
        if len(term) > 1 and is_call(each.expression, "strata")
    }
    terms = [term for term in blueprint.terms if len(term) > 1 or term[0] not in strata]
    blueprint = replace(
        with_groups(blueprint, list(factors.values())),
        outcome=Input(label, response, names_in(response)),
        intercept=True,
        terms=tuple(tuple(factors.get(each, each) for each in term) for term in terms),
    )
    modelled = {name for each in modelled_inputs(blueprint) for name in each.variables}
    used = modelled.union(*(each.variables for each in blueprint.offsets))
    predictors = tuple(name for name in blueprint.predictors if name in used)
    offset_only = tuple(name for name in predictors if name not in modelled)
    return replace(blueprint, predictors=predictors, offset_only=offset_only)


def _call(function: str, *arguments: Node) -> Call:
    return Call(function, arguments, ("",) * len(arguments))


def _stratifiers(given: Input) -> tuple[Node, ...]:
    call = given.expression
    assert isinstance(call, Call)
    if any(call.keys) or not all(map(names_in, call.arguments)) or not call.arguments:
        raise FormulaError(f"{given.label} must name columns and nothing else, as in strata(a, b).")
    return call.arguments


def _time_and_status(outcome: Input) -> tuple[Node, ...]:
    call = outcome.expression
    assert isinstance(call, Call)
    given = dict(match(FUNCTIONS["Surv"], call.arguments, call.keys))
    kind = given.get("type", Constant("right"))
    if {"time2", "event"} <= given.keys():
        raise FormulaError(
            f"{outcome.label} is not offered: nlreg has no delayed entry, time-varying covariates "
            "or interval censoring. It takes right-censored times, as Surv(time, status)."
        )
    if not (isinstance(kind, Constant) and kind.value == "right"):
        raise FormulaError(f"In {outcome.label}, only type='right' is offered.")
    if (status := given.get("event", given.get("time2"))) is None:
        return given["time"], Constant(1.0)
    # The coding is learned from the training rows, since new ones may all have one status.
    return given["time"], Chain((status, _call("Surv.censored", status)), ("-",))
