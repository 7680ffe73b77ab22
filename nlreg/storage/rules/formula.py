"""Rules for columns, terms, designs and training rows."""

import math
import re
from typing import Any

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.levels import MISSING
from nlreg.data.table import Table, Variable
from nlreg.formula.design.blueprint import modelled_inputs
from nlreg.formula.design.design import Design, Scope
from nlreg.formula.design.inputs import Input
from nlreg.formula.language.syntax import Call, Constant, names_in, walk
from nlreg.formula.preprocess import read_recipe
from nlreg.storage.archive import require
from nlreg.storage.rules.base import positive, rule, shapes, squarable, within
from nlreg.terms.base import MAX_COLUMNS, MAX_DEGREE
from nlreg.terms.parametric.contrasts import CONTRASTS, FIRST_INDICATED

# pandas would take a zone such as "dateutil/..." as the path of a file to read.
_ZONE = r"(?!dateutil)\w[\w+:/-]*"
_LABEL_TYPE = rf"|period\[[\w-]+\]|datetime64\[\w+(, {_ZONE})?\]"


def _distinct(names: Any, what: str) -> None:
    require(len(set(names)) == len(names), f"two {what} have one name")


def _blank(variables: tuple[Variable, ...], n: int) -> Table:
    """Rows in which every value is missing."""
    codes, numbers = np.full(n, MISSING, np.int32), np.full(n, np.nan)
    return Table(
        {v.name: Factor(codes, v.levels) if v.kind == "factor" else numbers for v in variables}, n
    )


def holds(table: Table, variables: tuple[Variable, ...]) -> None:
    """Check that a table has these variables, in their levels."""
    require(table.columns.keys() == {v.name for v in variables}, "the rows have other columns")
    for variable in variables:
        levels = getattr(table.columns[variable.name], "levels", None)
        wanted = variable.levels if variable.kind == "factor" else None
        require(levels == wanted, f"the column {variable.name!r} is not of its kind")
        if variable.kind == "logical":
            values = np.nan_to_num(np.asarray(table.columns[variable.name]))
            require(np.isin(values, (0, 1)).all(), f"the column {variable.name!r} is not logical")


@rule("expression_call")
def _call(call: Any) -> None:
    require(len(call.keys) == len(call.arguments), "the arguments and their names are uneven")


@rule("factor")
def _factor(factor: Any) -> None:
    shapes(factor, codes="n")
    within(factor, "codes", MISSING, len(factor.levels) - 1)
    _distinct(factor.levels, "levels")


@rule("levels")
def _levels(levels: Any) -> None:
    shapes(levels, {"n": len(levels.sources)}, targets="n")
    require(levels.levels, "there are no levels")
    within(levels, "targets", 0, len(levels.levels) - 1)
    within(levels, "commonest", MISSING, len(levels.levels) - 1)
    require(levels.how_many is None or levels.how_many > 0, "there are no contrasts")


@rule("variable")
def _variable(variable: Any) -> None:
    require(variable.kind in ("number", "logical", "factor", "date"), "the kind is unknown")
    require(re.fullmatch(f"|{_ZONE}", variable.timezone), "the time zone is unknown")
    if variable.timezone:
        variable.display(np.zeros(0))
    if variable.categories:
        require(set(variable.levels) <= set(variable.categories), "a level is no category")


@rule("table")
def _table(table: Any) -> None:
    require(table.n >= 0, "the number of rows is negative")
    for name, column in table.columns.items():
        values = column.codes if isinstance(column, Factor) else column
        require(values.shape == (table.n,), f"the column {name!r} has the wrong length")
        require(not np.isinf(values).any(), f"the column {name!r} is infinite")


@rule("row_labels")
def _row_labels(labels: Any) -> None:
    require(re.fullmatch(_LABEL_TYPE, labels.dtype), "the type of the labels is unknown")
    len(labels.index)


@rule("stored_rows")
def _stored_rows(rows: Any) -> None:
    holds(rows.table, rows.variables)
    require(len(rows.labels.index) == rows.table.n, "the labels are not those of the rows")
    shapes(rows, {"n": rows.table.n}, weights="n")


@rule("bs")
def _b_splines(splines: Any) -> None:
    shapes(splines, knots="k")
    within(splines, "degree", 0, MAX_DEGREE)
    within(splines, "knots", *splines.boundary)


@rule("ns")
def _natural_splines(splines: Any) -> None:
    inner = splines.splines
    size = len(inner.knots) + inner.degree + inner.intercept
    shapes(splines, {"b": size}, combinations="bk", end_slopes="2k")


@rule("intervals")
def _intervals(intervals: Any) -> None:
    count = shapes(intervals, knots="k")["k"] + 1
    require(len(intervals.levels) in (0, count), "the levels are not those of the intervals")


@rule("poly")
def _polynomials(polynomials: Any) -> None:
    within(polynomials, "degree", 1, MAX_DEGREE)
    for each in polynomials.recurrences:
        shapes(each, {"d": polynomials.degree, "e": polynomials.degree + 1}, shifts="d", norms="e")


@rule("truncated_powers")
def _truncated_powers(powers: Any) -> None:
    within(powers, "degree", 0, MAX_DEGREE)
    within(powers, "lowest", 0, powers.degree + 1)
    pieces = shapes(powers, knots="k")["k"] * (powers.degree + 1 - powers.lowest)
    require(len(powers.names) == powers.degree + pieces, "the names are not those of the columns")


@rule("pca_step")
def _components(step: Any) -> None:
    sizes = {"p": len(step.sources), "k": len(step.names)}
    shapes(step, sizes, means="p", deviations="p", loadings="kp")


@rule("impute_knn_step")
def _donors(step: Any) -> None:
    require(step.k > 0 and step.donors.n > 0, "there are no neighbours")
    require(step.scales.keys() <= step.donors.columns.keys(), "a scale has no column")


def _width(given: Input, scope: Scope) -> int | None:
    """The columns of a numeric input, found on no rows; None if it calls the user's code."""
    nodes = list(walk(given.expression))
    if any(isinstance(node, Call) and node.function in scope.functions for node in nodes):
        require(
            set(names_in(given.expression)) <= scope.table.columns.keys(), "a column is lacking"
        )
        return None
    # On no rows, an empty constant would pass for one that suits any number of them.
    sizes = (np.size(node.value) for node in nodes if isinstance(node, Constant))  # type: ignore[arg-type]
    require(all(sizes) or "%in%" in given.label, f"{given.label} has an empty constant")
    value = given.value(scope)
    require(isinstance(value, Factor) == bool(given.levels), f"{given.label} is not of its kind")
    shape = value.codes.shape if isinstance(value, Factor) else value.shape
    require(shape[:1] == (0,) and len(shape) <= 2, f"{given.label} has no value for each row")
    return math.prod(shape[1:])


@rule("design")
def _design(design: Design) -> None:
    names = [variable.name for variable in design.variables]
    _distinct(names, "variables")
    require(len(design.names) <= MAX_COLUMNS, f"there are more than {MAX_COLUMNS:,} columns")
    design.scope(_blank(design.variables, 1))  # the steps of preprocessing can fill a row's gaps
    scope, start = design.scope(_blank(design.variables, 0)), int(design.intercept)
    modelled = set(names).difference(design.offset_only)
    for term in design.terms:
        require(term.inputs and term.start == start, f"{term.label} is out of place")
        require(modelled.issuperset(term.variables), f"{term.label} uses an unknown variable")
        start, widths = term.span.stop, []
        for each, coding in zip(term.inputs, term.codings, strict=True):
            allowed = (*CONTRASTS, *FIRST_INDICATED) if each.levels else ("",)
            require(coding in allowed, f"{each.label} has the wrong coding")
            width = _width(each, scope)
            widths.append(len(each.suffixes(coding)) if each.levels else width)
        if None not in widths:
            size = math.prod(width or 0 for width in widths)
            require(size == len(term.names), f"{term.label} has the wrong number of columns")
    singles = [*design.offsets]
    for call in design.smooths:
        require(call.arguments, f"{call.label} has no input")
        require(modelled.issuperset(call.variables), f"{call.label} uses an unknown variable")
        singles += [*call.arguments, *filter(None, [call.by_argument])]
    require(all(_width(each, scope) in (1, None) for each in singles), "an input is too wide")
    require(not any(each.levels for each in design.offsets), "an offset is a factor")


@rule("plan")
def _plan(plan: Any) -> None:
    blueprint = plan.blueprint
    read_recipe([{name: options} for name, options in plan.recipe])
    require(all(blueprint.terms), "a term is empty")
    for each in (*modelled_inputs(blueprint), *blueprint.offsets):
        used = {*names_in(each.expression), *each.variables}
        require(used.issubset(blueprint.predictors), f"{each.label} uses an unknown variable")


@rule("sample")
def _sample(sample: Any) -> None:
    n, y = sample.n, sample.y
    holds(sample.table, sample.design.variables)
    require(set(sample.plan.blueprint.predictors) == sample.table.columns.keys(), "the plan is odd")
    shapes(sample, {"n": n}, weights="n", rows="n")
    positive(sample, "n", "weights")
    within(sample, "rows", 0, n - 1)
    require(len(sample.labels.index) == n, "the labels are not those of the rows")
    require((y is None) == (sample.design.outcome is None), "the response is not the formula's")
    if isinstance(y, Factor):
        require(len(y) == n and y.codes.min() >= 0, "the response has the wrong classes")
    else:
        shapes(sample, {"n": n}, y="n" if np.ndim(y) == 1 else "n2")
        squarable(sample, "y")
