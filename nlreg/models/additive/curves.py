"""A GAM's curve in one variable, or its derivative, with a pointwise or a simultaneous band."""

import numpy as np
import pandas as pd

from nlreg.errors import NlregError
from nlreg.inference import wald
from nlreg.inference.bands import simultaneous_multiplier
from nlreg.inference.covariance import Gradient
from nlreg.inference.effects import axis, crossed, is_discrete, panel
from nlreg.models.additive.effects import terms_of_effect
from nlreg.models.additive.fitted import FittedAdditive

_POINTS = 200
# For each order of derivative, the weight of the curve so many steps away.
_DIFFERENCES = ({0: 1.0}, {-1: -0.5, 1: 0.5}, {-1: 1.0, 0: -2.0, 1: 1.0})


def curve(
    fit: FittedAdditive, name: str, order: int, simultaneous: bool, level: float
) -> pd.DataFrame:
    variables = [fit.variable(name)]
    if is_discrete(variables[0]) or fit.family.is_multivariate:
        raise NlregError(f"curve() is for a numeric variable and one link. Use effects({name!r}).")
    if not (terms := terms_of_effect(fit.predictors[0], [name])):
        raise NlregError(
            f"No term of the model is left that uses {name!r}: preprocessing dropped it."
        )
    others = [fit.variable(other) for term in terms for other in term.variables]
    variables += [other for other in others if is_discrete(other)][:1]
    columns = fit.sample.table.columns
    grid = crossed({v.name: axis(columns[v.name], _POINTS, v) for v in variables})
    x = np.asarray(grid.columns[name])
    step = 1e-4 * np.ptp(x)
    inside = x.clip(x.min() + step, x.max() - step) if order else x
    varying = 0
    for move, weight in _DIFFERENCES[order].items():
        (moved,) = fit.centred_columns([name], grid.replace(name, inside + move * step))
        varying = varying + weight / step**order * moved.varying
    gradient = Gradient(varying, 0 * moved.shared if order else moved.shared)
    estimate = gradient.times(fit.solution.estimate.coefficients)
    error = np.sqrt(gradient.variance(fit.covariance))
    unknown = fit.inestimable_points(grid)
    estimate[unknown], error[unknown] = np.nan, np.nan
    if simultaneous:
        has_levels = any(term.is_random for term in terms)
        root = gradient.root(fit.covariance) if has_levels else gradient.times(fit.covariance.root)
        root = root[~np.isnan(estimate)]
        times = simultaneous_multiplier(root, level, fit.error_df)
    else:
        times = wald.multiplier(level, fit.error_df)
    band = wald.band(estimate, error, fit.reach([gradient], error, times))
    return panel(variables, grid, band, "", grid).frame
