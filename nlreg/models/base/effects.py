"""The effect of a variable, or of two together: what `effects()` returns and `plot()` draws."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.data.table import Table, Variable
from nlreg.errors import NlregError, check_choice
from nlreg.formula.design.design import SmoothCall
from nlreg.formula.design.logarithms import log_shift
from nlreg.formula.design.summed import entries, smoothed_variables, unsummed_smooths
from nlreg.inference import wald
from nlreg.inference.covariance import Averages
from nlreg.inference.effects import Panel, axis_for_plot, crossed, is_discrete, panel
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.maps import all_regions, polygons_of
from nlreg.models.base.subject_grids import count_groups, observed_pairs, own_ranges
from nlreg.models.base.summary import Summary
from nlreg.models.base.wording import effect_label
from nlreg.numerics.threads import blocks, single_blas
from nlreg.records import Floats, Ints
from nlreg.report.labels import Labels

_LEVEL = 0.95
_ROWS_DRAWN = 2000
_ROWS_FOR_ERROR = 25
_POINTS_AT_ONCE = 50_000


@single_blas()
def panels(
    summary: Summary, variables: Any, scale: str | None, residuals: bool, drawn: bool = True
) -> list[Panel]:
    """Panels for the given names or pairs of names; by default, for the whole model.

    Panels that are to be `drawn` have only some of a random effect's many curves.
    """
    fit = summary.fit
    if scale is not None:
        check_choice("scale", scale, ("link", "response"))
    if variables is None:
        groups = summary.panel_variables()
    else:
        names = [variables] if isinstance(variables, str) else variables
        groups = [[fit.variable(name) for name in np.atleast_1d(group).tolist()] for group in names]
    if any(len(group) not in (1, 2) for group in groups):
        raise NlregError(
            "An effect is of one variable, or of two together. Give a name or a pair of names."
        )
    found, labels = [], _labels(fit)
    for group in groups:
        own = _with_subjects(fit, group, scale, residuals, drawn)
        found += [_dressed(fit, group, each, labels) for each in own] if drawn else own
    if drawn and fit.is_sum_of_terms and fit.has_standard_errors:
        found = _with_typical_errors(fit, found)
    found.sort(key=lambda each: (*fit.family.predictor_names, None).index(each.parameter))
    if residuals and found and not fit.is_sum_of_terms and not any(each.point for each in found):
        raise NlregError(
            f"With {fit.name}(), residuals=True needs a curve on the scale of the response. "
            "Plot one variable at a time with scale='response', or leave out residuals."
        )
    return found


def _dressed(fit: Fitted, variables: Sequence[Variable], bare: Panel, labels: Labels) -> Panel:
    """The panel with what only a drawing needs."""
    shifts = {variable.name: _log_shift(fit, variable) for variable in variables}
    return replace(
        bare,
        polygons=polygons_of(fit.design, list(shifts)),
        log_shifts={name: shift for name, shift in shifts.items() if shift is not None},
        labels=labels,
    )


def _labels(fit: Fitted) -> Labels:
    """The fit's own. The column of classes has the response's."""
    labels, response = fit.labels, fit.design.response_label or ""
    if not fit.family.has_class_columns:
        return labels
    taken = any(variable.name == "class" for variable in fit.variables)
    levels = {each: labels.level(response, each) for each in fit.family.classes}
    return labels.updated({"class_" if taken else "class": (labels.name(response), levels)})


def _log_shift(fit: Fitted, variable: Variable) -> float | None:
    column, shift = fit.sample.table.columns[variable.name], log_shift(fit.design, variable.name)
    if shift is None or isinstance(column, Factor) or variable.grouping:
        return None
    return shift if np.nanmin(column) + shift > 0 else None  # preprocessing may have moved it


def _with_typical_errors(fit: Fitted, found: list[Panel]) -> list[Panel]:
    """Each centred term, with the median standard error of its linear predictor."""
    rows = fit.sample.table.take(fit.spread_rows(_ROWS_FOR_ERROR))
    errors = np.nan_to_num(fit.link_se(fit.design.scope(rows))).reshape(rows.n, -1)
    typical = dict(zip(fit.family.predictor_names, np.median(errors, axis=0), strict=False))
    return [
        replace(each, typical_error=typical.get(each.parameter, min(typical.values())))
        if each.is_centred
        else each
        for each in found
    ]


def effect_frame(
    summary: Summary, variable: str | Sequence[str], scale: str | None
) -> pd.DataFrame:
    """One panel's frame. Where there is one for each parameter, they stand end to end."""
    found = panels(summary, [variable], scale, residuals=False, drawn=False)
    if found[0].parameter is None:
        return found[0].frame
    name = "parameter_" if "parameter" in found[0].frame else "parameter"
    frames = [each.frame.assign(**{name: each.parameter}) for each in found]
    return pd.concat(frames, ignore_index=True)[[name, *found[0].frame]]


def _with_subjects(
    fit: Fitted, variables: Sequence[Variable], scale: str | None, residuals: bool, drawn: bool
) -> list[Panel]:
    """The `_panels`, on a grid that suits any random effect of many groups."""
    count, numeric = count_groups(fit, variables), [v for v in variables if not is_discrete(v)]
    if not count or (numeric and not drawn):
        return _panels(fit, variables, scale, residuals)
    grid = (own_ranges if numeric else observed_pairs)(fit.sample.table, variables)
    found = [replace(each, subjects=count) for each in _panels(fit, variables, scale, False, grid)]
    if numeric and not fit.family.is_multivariate:
        return [replace(found[0], mean=_panels(fit, numeric, scale, residuals=False)[0].frame)]
    return found


def _panels(
    fit: Fitted,
    variables: Sequence[Variable],
    scale: str | None,
    residuals: bool,
    grid: Table | None = None,
) -> list[Panel]:
    """The mean prediction over the training rows with the variables set, which is Friedman's (2001)
    partial dependence. A sum of terms has, on the link's scale, its centred terms instead; that is
    its default unless it has just one variable, which is drawn with the data."""
    table, names = fit.sample.table, [variable.name for variable in variables]
    if unsummed := unsummed_smooths(fit.design, names):
        if scale != "response":
            return _unsummed_panels(fit, variables, unsummed[0])
        if any(variable.is_positions for variable in variables):
            raise NlregError(
                f"{unsummed[0].label} is summed over each row, so it has no effect of its own on "
                "the response's scale. Leave out scale=, or ask avg_comparisons() about a change."
            )
    by_parameter = fit.family.is_multivariate and fit.family.column_kind == "parameter"
    has_matrix = any(variable.width for variable in variables)
    alone = len(variables) == len(fit.design.variables) == 1
    alone = alone and not (fit.family.is_survival or has_matrix)
    residuals = residuals and not has_matrix
    averaged = len(variables) < len(fit.variables)
    surface = sum(not is_discrete(variable) for variable in variables) == 2
    count = fit.effect_points(surface, averaged)
    axes = {v.name: _axis(fit, v, count) for v in variables}
    grid = crossed(axes) if grid is None else grid
    shown = np.unique(fit.spread_rows(_ROWS_DRAWN))
    centred = fit.is_sum_of_terms and (
        scale == "link" or (scale is None and (by_parameter or not alone))
    )
    on_response = not centred and (scale != "link" or fit.family.is_identity)

    def band_at(points: Table) -> wald.Band:
        if centred:
            return _band(fit, fit.term_effect(names, points), points, on_response)
        on = "response" if on_response else "link"
        effect = fit.averages(table, fit.response.weights, points, on, fit.effect_rows(grid.n))
        return _band(fit, effect, points, on_response)

    band = _in_blocks(band_at, grid)
    label = effect_label(fit, centred, on_response, averaged)
    rows = entries(table.take(shown), names, _ROWS_DRAWN)
    if by_parameter and not on_response:
        found = _by_parameter(fit, variables, grid, band, rows)
        return [replace(each, is_centred=centred) for each in found]
    if classes := fit.family.columns("response" if on_response else "link"):
        outcome = Variable(fit.family.column_kind, "factor", tuple(map(str, classes)))
        whole = _by_class(variables, grid, band, label, rows, outcome)
        order = () if whole.facet else fit.family.classes
        return [replace(whole, classes=order, is_centred=centred)]
    points = None
    if alone and on_response:
        points = fit.response.y[shown]
    elif residuals and centred:
        points = fit.partial_residuals(names, shown)
    elif residuals and on_response and not (surface or fit.is_sum_of_terms):
        points = _interpolated(axes, band["fit"], rows) + fit.residuals[shown]
    return [replace(panel(variables, grid, band, label, rows, points), is_centred=centred)]


def _in_blocks(band_at: Callable[[Table], wald.Band], grid: Table) -> wald.Band:
    """The band at all the points. With a curve for each subject, their gradients would be large."""
    grids = [grid.take(at) for at in blocks(grid.n, _POINTS_AT_ONCE)]
    bands = [(band_at(each), each.n) for each in grids]
    return {
        name: np.hstack([band[name].reshape(-1, n) for band, n in bands]).ravel()
        for name in bands[0][0]
    }


def _axis(fit: Fitted, variable: Variable, count: int) -> Column:
    if (regions := all_regions(fit.design, variable)) is not None:
        return regions
    column = fit.sample.table.columns[variable.name]
    values = np.ravel(np.asarray(column)) if variable.width else column
    return axis_for_plot(values, count, variable, _log_shift(fit, variable))


def _unsummed_panels(fit: Fitted, variables: Sequence[Variable], call: SmoothCall) -> list[Panel]:
    """A smooth of matrix columns, before it is multiplied by any numeric by= and summed."""
    drawn = [v for v in variables if v.name in smoothed_variables(call) or is_discrete(v)]
    count = fit.effect_points(
        sum(not is_discrete(v) for v in drawn) == 2, len(drawn) < len(call.arguments)
    )
    grid = crossed({v.name: _axis(fit, v, count) for v in drawn})
    band = _band(fit, fit.term_effect([v.name for v in variables], grid), grid, on_response=False)
    rows = entries(fit.sample.table, grid.columns, _ROWS_DRAWN)
    label = effect_label(fit, centred=True, on_response=False, averaged=False)
    if call.by_argument and not call.by_argument.levels:
        label = f"Coefficient of {fit.labels.name(call.by_argument.label)}"
    found = [panel(drawn, grid, band, label, rows)] if not fit.family.is_multivariate else []
    if fit.family.is_multivariate and fit.family.column_kind == "parameter":
        found = _by_parameter(fit, drawn, grid, band, rows)
        found = [each for each in found if each.frame["fit"].any()]  # those that have the term
    elif classes := fit.family.columns("link"):
        outcome = Variable(fit.family.column_kind, "factor", tuple(map(str, classes)))
        found = [_by_class(drawn, grid, band, label, rows, outcome)]
    times = call.by_argument.variables if call.by_argument else ()
    return [replace(each, times=times) for each in found]


def _by_parameter(
    fit: Fitted, variables: Sequence[Variable], grid: Table, values: wald.Band, rows: Table
) -> list[Panel]:
    """A panel for each parameter whose formula has the variables."""
    found = []
    for at in fit.predictors_of([variable.name for variable in variables]) or [0]:
        own = {name: column[at * grid.n : (at + 1) * grid.n] for name, column in values.items()}
        label = f"Effect on {fit.family.predictor_label(at, '')}"
        one = panel(variables, grid, own, label, rows)
        found.append(replace(one, parameter=fit.family.predictor_names[at]))
    return found


def _band(fit: Fitted, effect: Averages, grid: Table, on_response: bool) -> wald.Band:
    """The effect, with its limits if it has a standard error. Its curves stand end to end."""
    estimate, covariance = effect.estimate.ravel("F"), fit.covariance
    if covariance is not None:
        error = effect.standard_errors(covariance).ravel("F")
        error[np.isnan(estimate)] = np.nan
    elif fit.has_standard_errors and len(grid.columns) == len(fit.design.variables):
        error = fit.link_se(fit.design.scope(grid))
    else:
        return {"fit": estimate}
    times = fit.reach(effect.gradients, error, wald.multiplier(_LEVEL, fit.error_df))
    if on_response:
        return wald.band_of_means(fit.family, estimate, error, times)
    return wald.band(estimate, error, times)


def _by_class(
    variables: Sequence[Variable],
    grid: Table,
    values: wald.Band,
    label: str,
    rows: Table,
    outcome: Variable,
) -> Panel:
    """A curve for each class or quantile or, for a pair of variables, a facet for each."""
    classes = outcome.levels
    at: Ints = np.arange(grid.n * len(classes))
    name = f"{outcome.name}_" if outcome.name in grid.columns else outcome.name
    grid, column = grid.take(at % grid.n), Factor(at // grid.n, classes)
    outcome = replace(outcome, name=name)
    if len(variables) == 2:
        whole = panel(variables, grid, values, label, rows)
        whole.frame.insert(2, name, outcome.display(column))
        return replace(whole, facet=name)
    rows = rows.replace(name, Factor(np.zeros(rows.n, np.int32), classes))
    return panel([variables[0], outcome], grid.replace(name, column), values, label, rows)


def _interpolated(axes: dict[str, Column], values: Floats, table: Table) -> Floats:
    """`values`, which are on the crossed `axes`, at the rows of `table`; NaN at a missing value."""
    from scipy.ndimage import map_coordinates

    def numbers(column: Column) -> Floats:
        if isinstance(column, Factor):
            return np.where(column.codes < 0, np.nan, column.codes)
        return column

    positions = [
        np.interp(numbers(table.columns[name]), numbers(ticks), np.arange(len(ticks)))
        for name, ticks in axes.items()
    ]
    surface = values.reshape([len(ticks) for ticks in axes.values()], order="F")
    found = map_coordinates(surface, np.nan_to_num(positions), order=1, mode="nearest")
    return np.where(np.isnan(positions).any(axis=0), np.nan, found)
