"""From a design to the columns that MARS searches and predicts from."""

from collections.abc import Callable

import numpy as np

from nlreg.formula.design.design import Design, Scope
from nlreg.models.mars.columns import Columns
from nlreg.records import Bools, Floats

# What `Term.indicator` gives for a missing value.
_MISSING = -2


def design_columns(design: Design, scope: Scope) -> tuple[Columns, Bools]:
    """The columns of the design matrix, and which rows have a missing value."""
    sources, levels = [], list[int | None]()
    missing = np.zeros(scope.n, bool)
    for term in design.terms:
        width = len(term.names)
        if term.is_indicator:
            codes = term.indicator(scope)
            sources += [codes] * width
            levels += range(width)
            missing |= codes == _MISSING
        else:
            for values in term.columns(scope).T:
                sources.append(values)
                levels.append(None)
                missing |= np.isnan(values)
    return Columns(scope.n, sources, levels), missing


def through_columns(design: Design, scope: Scope, predict: Callable[[Columns], Floats]) -> Floats:
    """`predict` (one column a row, or several) plus the offset, with NaN for incomplete rows."""
    columns, missing = design_columns(design, scope)
    link, offset = predict(columns), design.offset(scope)
    link[missing] = np.nan
    return link if offset is None else (link.T + offset).T
