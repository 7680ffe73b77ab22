"""One blueprint for a list of formulas, so that they share their rows and what is learned."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from nlreg.errors import FormulaError
from nlreg.formula.design.blueprint import Blueprint, Membership, draft, modelled_inputs
from nlreg.formula.design.design import Design, RightSide
from nlreg.formula.design.inputs import Input
from nlreg.formula.design.learning import Evaluated, code_terms
from nlreg.formula.language.lists import as_text, formulas_in


def draft_all(
    formula: str,
    columns: tuple[str, ...],
    index_columns: tuple[str, ...],
    env: Mapping[str, Any],
    smooths: bool | str,
    numeric: tuple[str, ...] = (),
) -> tuple[Blueprint, dict[str, Callable[..., Any]]]:
    """As `draft`, for one formula or a list of them."""
    first, *others = formulas_in(formula)
    blueprint, functions = draft(
        first, columns, index_columns, env=env, smooths=smooths, numeric=numeric
    )
    if not others:
        return blueprint, functions
    outcome = blueprint.outcome
    not_in_dot = (*index_columns, *(outcome.variables if outcome else ()))
    responses = outcome.variables if outcome and len(outcome.variables) == 1 else ()
    blueprints = [blueprint]
    for text in others:
        other, more = draft(text, columns, not_in_dot, env=env, smooths=smooths, numeric=numeric)
        if other.outcome is not None and not other.outcome.variables:
            raise FormulaError(
                f"mgcv's terms that are shared between predictors, as in {text}, are not offered. "
                "Put the term in each formula."
            )
        if other.outcome is not None:
            raise FormulaError(
                f"Only the first formula of a list has a response. Begin {text} with its ~."
            )
        if own := [name for name in other.predictors if name in responses]:
            raise FormulaError(f"{own[0]} is the response, so it cannot be a predictor in {text}.")
        blueprints.append(other)
        functions |= more
    return _merged(formula, blueprints), functions


def _merged(formula: str, blueprints: Sequence[Blueprint]) -> Blueprint:
    inputs: dict[str, Input] = {}

    def shared(given: Sequence[Input]) -> tuple[Input, ...]:
        return tuple(inputs.setdefault(each.label, each) for each in given)

    def all_of(name: str) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(chain(*(getattr(each, name) for each in blueprints))))

    merged = replace(
        blueprints[0],
        formula=formula,
        expanded=as_text([each.expanded for each in blueprints]),
        terms=tuple(dict.fromkeys(map(shared, all_of("terms")))),
        smooths=tuple({smooth.label: smooth for smooth in all_of("smooths")}.values()),
        offsets=tuple(dict.fromkeys(shared(all_of("offsets")))),
        removed=all_of("removed"),
        predictors=all_of("predictors"),
        converted=all_of("converted"),
        grouping=all_of("grouping"),
        constants={name: value for each in blueprints for name, value in each.constants.items()},
        members=tuple(map(Membership.of, blueprints)),
    )
    modelled = {name for each in modelled_inputs(merged) for name in each.variables}
    return replace(merged, offset_only=tuple(v for v in all_of("offset_only") if v not in modelled))


def right_sides(
    blueprint: Blueprint, design: Design, evaluated: Mapping[Input, Evaluated]
) -> tuple[RightSide, ...]:
    """Each formula's share of the learned `design`, less what preprocessing dropped."""
    terms = {tuple(each.label for each in term): term for term in blueprint.terms}
    smooths = {call.label: call for call in design.smooths}
    if not terms.keys() <= {term for member in blueprint.members for term in member.terms}:
        raise FormulaError(
            "Preprocessing that makes new terms, such as 'pca', cannot be used with a list of "
            "formulas. Leave it out."
        )
    sides = []
    for member in blueprint.members:
        own = tuple(terms[labels] for labels in member.terms if labels in terms)
        alone = replace(blueprint, intercept=member.intercept, terms=own)
        side = RightSide(
            intercept=member.intercept,
            terms=code_terms(alone, evaluated, indicators=False),
            smooths=tuple(smooths[label] for label in member.smooths if label in smooths),
            offsets=tuple(each for each in design.offsets if each.label in member.offsets),
        )
        sides.append(side)
    return tuple(sides)
