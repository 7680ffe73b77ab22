"""The effects of an additive model's terms, with their bands."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from nlreg.data.columns import Factor
from nlreg.data.table import Table, Variable
from nlreg.inference.effects import Panel, axis, crossed, is_discrete, panel
from nlreg.models.additive.averages import (
    Averages,
    Gradient,
    average_columns,
    average_predictions,
    average_row,
)
from nlreg.models.additive.linear_predictor import Addend, Sum
from nlreg.records import Bools, Floats, Ints

if TYPE_CHECKING:
    from nlreg.models.additive.model import AdditiveModel

MOST_PANELS = 16
# The pairs of a row and a point of the grid that one panel may evaluate, without and with a thin
# plate surface in the model; and the fewest and the most rows that it averages over.
_PAIRS, _PAIRS_WITH_SURFACE = 2_000_000, 200_000
_FEWEST_ROWS, _MOST_ROWS = 100, 5000
_LEVEL = 0.95


def _is_pure(term: Addend) -> bool:
    return term.call is not None and term.call.function == "ti"


def variable_groups(total: Sum) -> list[tuple[str, ...]]:
    """A panel for each variable or pair.

    A pair takes in its main effects, unless it is a ti() or a random effect.
    """
    groups: dict[frozenset[str], tuple[str, ...]] = {}
    covered: set[str] = set()
    for term in sorted(total.terms, key=lambda term: term.call is None):
        if len(term.variables) > 3:  # such as a principal component
            groups |= {frozenset([name]): (name,) for name in term.variables}
        elif term.variables:
            groups.setdefault(frozenset(term.variables[:2]), term.variables[:2])
            if len(term.variables) == 2 and not (_is_pure(term) or term.is_random):
                covered.update(term.variables)
    return [group for group in groups.values() if len(group) == 2 or group[0] not in covered]


def terms_of_effect(total: Sum, names: Sequence[str]) -> list[Addend]:
    """The terms whose sum is the effect of these variables.

    A random effect that varies by some other variable too, such as a slope for each group, is left
    at its mean of zero if there is any other term.
    """
    touched = sorted({i for name in names for i in total.terms_of.get(name, ())})
    terms = [total.terms[i] for i in touched]
    terms = [t for t in terms if not t.is_random or set(t.variables) <= set(names)] or terms
    pure = [term for term in terms if _is_pure(term) and set(term.variables) == set(names)]
    within = [term for term in terms if set(term.variables) <= set(names)]
    main = any(_is_pure(term) for term in terms) and within
    return pure if pure and len(names) == 2 else within if main else terms


def effect_grid(model: "AdditiveModel", variables: Sequence[Variable], points: int) -> Table:
    """Every combination of values of the variables, across their range in training."""
    columns = model._sample.table.columns
    return crossed({v.name: axis(columns[v.name], points, v) for v in variables})


def _rows_averaged(model: "AdditiveModel", grid: Table) -> int:
    pairs = _PAIRS_WITH_SURFACE if model._has_surface else _PAIRS
    return min(max(pairs // grid.n, _FEWEST_ROWS), _MOST_ROWS)


def centred_columns(model: "AdditiveModel", terms: Sequence[Addend], grid: Table) -> Gradient:
    """The columns of these terms along the grid, less their means in training.

    Any other variable that a term holds is averaged over the training rows.
    """
    rows, weights, most = model._sample.table, model._response.weights, _rows_averaged(model, grid)
    shared = np.zeros_like(model._effect_means)
    for term in terms:
        shared[term.span] = -model._effect_means[term.span]
    return Gradient(average_columns(model._sum, terms, rows, weights, grid, most=most), shared)


def inestimable_points(model: "AdditiveModel", grid: Table) -> Bools:
    """The points of the grid at which the mean prediction is not estimable, with a warning."""
    if (space := model._null_space) is None:
        return np.zeros(grid.n, bool)
    chosen = _varied_rows(model, _rows_averaged(model, grid))
    row = average_row(model._sum, model._sample.table.take(chosen), np.ones(len(chosen)), grid)
    broken = space.broken(row.times(space.vectors), row.sizes(space.vectors))
    if broken.any():
        model._warn_inestimable(broken, f"points in the effect of {' and '.join(grid.columns)}")
    return np.asarray(broken.any(axis=1))


def _varied_rows(model: "AdditiveModel", most: int) -> Ints:
    """An even spread of the training rows, and one at each level of each factor."""
    columns = model._sample.table.columns.values()
    levels = [np.unique(c.codes, return_index=True)[1] for c in columns if isinstance(c, Factor)]
    rows = np.unique(np.concatenate([model._spread_rows(most), *levels]))
    return rows[model._response.weights[rows] > 0]


def _effect(
    model: "AdditiveModel", terms: Sequence[Addend], grid: Table, on_response: bool
) -> tuple[Floats, Floats]:
    """The effect and its standard error: a row for each point, a column for each curve."""
    total = model._sum
    if on_response:
        rows, weights = model._sample.table, model._response.weights
        effect = average_predictions(total, rows, weights, grid, most=_rows_averaged(model, grid))
    else:
        columns = centred_columns(model, terms, grid)
        effect = Averages(columns.times(total.coefficients), columns.for_outputs(total.outputs))
    fit, error = effect.estimate, np.sqrt(effect.variance(model.fit.estimate) * model._dispersion)
    unknown = inestimable_points(model, grid)
    fit[unknown], error[unknown] = np.nan, np.nan
    return fit.ravel("F"), error.ravel("F")


def _band_of_means(model: "AdditiveModel", mean: Floats, error: Floats) -> dict[str, Floats]:
    """Limits for a mean prediction, formed on the link's scale so that they keep to its range."""
    family = model._family
    with np.errstate(all="ignore"):
        if model._sum.has_classes:
            mean = np.minimum(mean, 1 - np.finfo(float).eps)
            odds = model._band(logit(mean), error / (mean * (1 - mean)), _LEVEL)
            band = {end: expit(values) for end, values in odds.items()}
        else:
            link, slope = family.linear_predictor(mean), np.abs(family.slope(mean))
            band = model._band(link, error / slope, _LEVEL, on_response=True)
    return band | {"fit": mean, "se": error}


def _label(model: "AdditiveModel", on_response: bool, averaged: bool) -> str:
    family, response = model._family, model.design.response_label or ""
    if on_response:
        if model._sum.has_classes:
            return "Mean probability" if averaged else "Probability"
        return f"Mean predicted {response}" if averaged else response
    if family.link != "identity":
        response = "log odds" if family.link == "logit" else f"{family.link}({response})"
    against = f" against {family.classes[0]}" if model._sum.has_classes else ""
    return f"Effect on {response}{against}"


def effect_panel(
    model: "AdditiveModel", variables: Sequence[Variable], scale: str | None, residuals: bool
) -> Panel:
    """On the link's scale, the centred terms; on the response's, the mean prediction over the
    training rows. The second is the default where there is one variable, drawn with its data."""
    total, design = model._sum, model.design
    alone = len(variables) == len(design.variables) == 1
    on_response = scale == "response" or (scale is None and alone)
    surface = sum(not is_discrete(variable) for variable in variables) == 2
    grid = effect_grid(model, variables, 40 if surface else 200)
    terms = terms_of_effect(total, [variable.name for variable in variables])
    fit, error = _effect(model, terms, grid, on_response)
    band = _band_of_means(model, fit, error) if on_response else model._band(fit, error, _LEVEL)

    shown = np.unique(model._spread_rows(2000))
    rows = model._sample.table.take(shown)
    label = _label(model, on_response, averaged=len(variables) < len(design.variables))
    if total.has_classes:
        classes = model._family.classes if on_response else model._family.classes[1:]
        return _by_class(variables, grid, band, label, rows, classes)
    points = None
    if alone and on_response:
        points = model._response.y[shown]
    elif residuals and terms and not on_response:
        own = total.partial(terms, design.scope(rows), model._effect_means)[0][:, 0]
        points = own + model._residuals_of("working")[shown]
    return panel(variables, grid, band, label, rows, points)


def _by_class(
    variables: Sequence[Variable],
    grid: Table,
    values: dict[str, Floats],
    label: str,
    rows: Table,
    classes: tuple[str, ...],
) -> Panel:
    """A curve for each class or, for a pair of variables, a facet for each."""
    at = np.arange(grid.n * len(classes))
    name = "class_" if "class" in grid.columns else "class"
    grid, column = grid.take(at % grid.n), Factor(at // grid.n, classes)
    outcome = Variable(name, "factor", classes)
    if len(variables) == 2:
        whole = panel(variables, grid, values, label, rows)
        whole.frame.insert(2, name, outcome.display(column))
        return replace(whole, facet=name)
    rows = rows.replace(name, Factor(np.zeros(rows.n, np.int32), classes))
    return panel([variables[0], outcome], grid.replace(name, column), values, label, rows)
