"""From a design to the columns that MARS searches and predicts from.

They are the design's own columns and then, for each ordered factor, the number of its level: 1 for
the lowest. A trend over the levels is then one term, and not a term for each level.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlreg.data.table import Variable
from nlreg.formula.design.design import Design, Term
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.language.syntax import Name
from nlreg.formula.preprocess.yeo_johnson import Powers
from nlreg.models.mars.columns import Columns
from nlreg.records import Bools, Floats

# What `Term.indicator` gives for a missing value.
_MISSING = -2


def ordered_factors(design: Design) -> list[Term]:
    """The terms that are one ordered factor, with three or more levels."""
    return [
        term
        for term in design.terms
        if term.codings == ("indicators",)
        and len(term.names) > 2
        and (levels := term.inputs[0].levels) is not None
        and levels.ordered
    ]


def level_number_name(factor: Term) -> str:
    return f"level({factor.label})"


def column_names(design: Design) -> tuple[str, ...]:
    return (*design.names, *map(level_number_name, ordered_factors(design)))


def column_terms(design: Design) -> list[Term]:
    """The term of the formula that each column comes from."""
    return [term for term in design.terms for _ in term.names] + ordered_factors(design)


def date_columns(design: Design) -> dict[int, Variable]:
    """The columns that are dates as they were given, with their variables."""
    changed = {name for step in design.steps if isinstance(step, Powers) for name in step.powers}
    dates = {v.name: v for v in design.variables if v.kind == "date" and v.name not in changed}
    plain = (term for term in design.terms if len(term.inputs) == len(term.names) == 1)
    return {
        term.start: dates[node.name]
        for term in plain
        if isinstance(node := term.inputs[0].expression, Name) and node.name in dates
    }


def redundant_count(design: Design) -> int:
    """How many more columns there are than earth has, which gives a factor of k levels k − 1."""
    factors = [term for term in design.terms if len(term.names) > 1 and term.is_indicator]
    return len(factors) + len(ordered_factors(design))


def design_columns(design: Design, scope: Scope) -> Columns:
    """The columns on the rows of `scope`, in the order of `column_names`."""
    sources: list[NDArray[Any]] = []
    levels: list[int | None] = []
    for term in design.terms:
        width = len(term.names)
        if term.is_indicator:
            sources += [term.indicator(scope)] * width
            levels += range(width)
        else:
            values = term.columns(scope)
            for j in range(width):
                sources.append(values[:, j])
                levels.append(None)
    for factor in ordered_factors(design):
        sources.append(factor.indicator(scope) + 1)
        levels.append(None)
    return Columns(scope.n, sources, levels)


def _incomplete_rows(x: Columns) -> Bools:
    incomplete = np.zeros(x.n, bool)
    for source, level in zip(x.sources, x.levels, strict=True):
        if level is None:
            incomplete |= np.isnan(source)
        elif level == 0:  # the factor's other levels have the same source
            incomplete |= source == _MISSING
    return incomplete


def with_level_numbers(x: Floats, factors: list[Term]) -> Floats:
    """The design matrix `x`, and after it the level's number for each of the ordered `factors`."""
    if not factors:
        return x
    numbers = [x[:, factor.span] @ np.arange(1.0, len(factor.names) + 1) for factor in factors]
    return np.column_stack([x, *numbers])


def through_columns(design: Design, scope: Scope, predict: Callable[[Columns], Floats]) -> Floats:
    """`predict` (one column a row, or several) plus the offset, with NaN for incomplete rows."""
    columns = design_columns(design, scope)
    link, offset = predict(columns), design.offset(scope)
    link[_incomplete_rows(columns)] = np.nan
    return link if offset is None else (link.T + offset).T
