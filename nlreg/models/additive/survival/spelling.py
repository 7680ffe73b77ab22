"""mgcv's spelling of a Cox model, in which the weights are the status."""

from dataclasses import replace

import numpy as np

from nlreg.data.frames import Frame, snapshot
from nlreg.errors import FormulaError
from nlreg.formula.design.survival import is_call
from nlreg.formula.language.lists import formulas_in
from nlreg.formula.language.parser import parse_formula
from nlreg.formula.language.syntax import Call as FunctionCall
from nlreg.formula.language.syntax import Name, deparse
from nlreg.formula.rows import chosen_rows
from nlreg.models.base.call import Call

_STATUS = ".status"  # the column that holds a status which was given as an array


def has_bare_time(formula: str) -> bool:
    """Whether the response is a time that has no status beside it."""
    left = parse_formula(formulas_in(formula)[0])[0]
    return left is not None and not is_call(left, "Surv")


def with_surv(call: Call) -> Call:
    """`cbind(time, g) ~ x` with weights=status, as `Surv(time, status) ~ x + strata(g)`."""
    source = call.source
    if source is None or source.data is None or len(formulas_in(call.formula)) > 1:
        return call
    if not has_bare_time(call.formula):
        return call
    left, right = parse_formula(call.formula)
    assert left is not None
    time, terms = deparse(left), deparse(right)
    if isinstance(left, FunctionCall) and left.function == "cbind":
        if len(left.arguments) != 2:
            raise FormulaError(f"{time} must have two columns, as in cbind(time, stratum).")
        time, stratum = map(deparse, left.arguments)
        terms += f" + strata({stratum})"
    data, status = snapshot(source.data), source.weights
    if status is None:
        return replace(call, formula=f"Surv({time}) ~ {terms}")
    if not isinstance(status, str):
        rows, nonzero = chosen_rows(Frame(data), None, status, source.env or {})
        column = np.zeros(len(data))
        column[slice(None) if rows is None else rows] = nonzero
        data, status = data.assign(**{_STATUS: column}), _STATUS
    status = deparse(Name(status)) if status in data.columns else status
    source = replace(source, data=data, weights=None)
    return replace(call, formula=f"Surv({time}, {status}) ~ {terms}", source=source)
