"""From a fit's quantiles to the curves and the rows of its plot of centiles."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nlreg.data.columns import Column, Factor
from nlreg.data.table import Variable
from nlreg.errors import NlregError, suggest
from nlreg.inference.effects import axis, is_discrete, setting
from nlreg.models.base.fitted import Fitted
from nlreg.plots import centiles

_POINTS, _ROWS_DRAWN = 200, 10_000


def plot_centiles(
    fit: Fitted,
    predict: Callable[..., Any],
    name: str | None,
    q: Any,
    at: Mapping[str, Any],
    ax: Axes | None,
) -> Figure:
    """`predict` is the model's."""
    if fit.design.response_label is None or fit.family.classes:
        raise NlregError("Centiles are of a numeric response, which this model does not have.")
    variable, table = _along(fit, name), fit.sample.table
    others = {each.name: each for each in fit.design.variables if each.name != variable.name}
    for key, value in at.items():
        if key not in others:
            raise NlregError(
                f"at= names {key!r}, which is not another variable of this model."
                f"{suggest(key, others)}"
            )
        if np.ndim(value):
            raise NlregError(f"at= takes one value of {key}. Draw a plot for each.")
    held = {key: _typical(each, table.columns[key]) for key, each in others.items()} | dict(at)
    drawn = fit.response.weights > 0
    for key, each in others.items():
        if is_discrete(each):
            drawn &= np.asarray(each.display(table.columns[key])) == held[key]
    column = np.asarray(table.columns[variable.name])
    grid = variable.display(axis(column[drawn] if drawn.any() else column, _POINTS, variable))
    levels = np.unique(fit.family.centiles if q is None else q).tolist()
    if not levels:
        raise NlregError("q must hold a quantile or more, as in q=[0.1, 0.5, 0.9].")
    curves = predict(pd.DataFrame({variable.name: grid, **held}), type="quantile", q=levels)
    rows = np.flatnonzero(drawn)
    if len(rows) > _ROWS_DRAWN:
        rows = np.random.default_rng(0).choice(rows, _ROWS_DRAWN, replace=False)
    settings = (setting(fit.labels, key, value) for key, value in held.items())
    return centiles.plot_centiles(
        curves.set_axis(pd.Index(grid, name=fit.labels.name(variable.name))),
        variable.display(column[rows]),
        fit.response.y[rows],
        response=fit.labels.name(fit.design.response_label),
        title=", ".join(settings),
        ax=ax,
    )


def _along(fit: Fitted, name: str | None) -> Variable:
    """The variable that is named, or else the only numeric one."""
    numeric = [each for each in fit.variables if not is_discrete(each)]
    if name is not None:
        if is_discrete(variable := fit.variable(name)):
            raise NlregError(
                f"Centiles are drawn along a numeric predictor, and {name} has levels. Choose one "
                "of those with at=."
            )
        return variable
    if not numeric:
        raise NlregError("Centiles are drawn along a numeric predictor, and this model has none.")
    if len(numeric) > 1:
        raise NlregError(
            f"This model has {len(numeric)} numeric predictors. Name one, as in "
            f"plot_centiles({numeric[0].name!r})."
        )
    return numeric[0]


def _typical(variable: Variable, column: Column) -> Any:
    """The median or the commonest level, in the user's terms."""
    if isinstance(column, Factor):
        return column.levels[np.bincount(column.codes[column.codes >= 0]).argmax()]
    if not is_discrete(variable):
        return variable.display(np.array([np.nanmedian(column)]))[0]
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return variable.display(values)[counts.argmax()]
