"""Columns that a fit's arguments name, and that its formula does not."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nlreg.errors import FormulaError
from nlreg.formula.design.blueprint import Blueprint, draft
from nlreg.formula.design.inputs import Input
from nlreg.formula.language.parser import parse_expression
from nlreg.formula.language.syntax import Name, deparse


def with_offset(
    blueprint: Blueprint, offset: str, columns: tuple[str, ...], env: Mapping[str, Any]
) -> tuple[Blueprint, dict[str, Callable[..., Any]]]:
    """The blueprint with this expression as its last offset, and the functions that it uses."""
    if blueprint.members:
        raise FormulaError(
            "offset= is ambiguous with a list of formulas. Write offset(z) in the formula that it "
            "belongs to."
        )
    expression = deparse(Name(offset) if offset in columns else parse_expression(offset))
    own, functions = draft(f"~ offset({expression})", columns, (), env=env, smooths=False)
    added = tuple(name for name in own.predictors if name not in blueprint.predictors)
    merged = replace(
        blueprint,
        offsets=(*blueprint.offsets, *own.offsets),
        predictors=(*blueprint.predictors, *added),
        offset_only=(*blueprint.offset_only, *added),
        converted=tuple(dict.fromkeys([*blueprint.converted, *own.converted])),
        constants=blueprint.constants | own.constants,
    )
    return merged, functions


def requiring(blueprint: Blueprint, columns: Sequence[str]) -> Blueprint:
    """The blueprint, by which rows that lack these columns are incomplete."""
    inputs = (Input(name, Name(name), (name,)) for name in columns)
    return replace(blueprint, removed=(*blueprint.removed, *inputs))
