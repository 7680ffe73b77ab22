"""Permutation importance on new rows, where a variable that only fitted noise gains nothing."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.errors import NlregError
from nlreg.inference.importance import Importance, mean_rises, permutation_count, permuted
from nlreg.models.base.scoring.new_rows import Predicted, read_new_rows
from nlreg.models.base.summary import Summary
from nlreg.numerics.distinct import spread
from nlreg.records import Floats

# The rows used are at most the fit's `probe_size`, or this many if that is more.
_LEAST_ROWS = 2000
# The permutations are as precise as this many random ones of that many rows.
_DRAWS = 5


def importance_on(summary: Summary, data: Any, method: str | None) -> Importance:
    """The rise in the loss on the rows of `data` when each variable is permuted among them."""
    if method not in (None, "permutation"):
        raise NlregError(f"With data=, importance is by permutation. Leave out method={method!r}.")
    fit = summary.fit
    model = read_new_rows([fit], data).models[0]
    if model.table.n < 2:
        raise NlregError("Importance permutes the rows of data=, so it needs at least two.")
    size = max(fit.probe_size, _LEAST_ROWS)
    keys = model.response.y / math.e + model.mean.reshape(model.table.n, -1)[:, 0]
    rows = spread(np.argsort(keys), size)
    count = permutation_count(len(rows), _DRAWS * size)
    table, copies = model.table.take(rows), np.tile(rows, count)
    tiled = replace(
        model,
        table=model.table.take(copies),
        response=model.response.take(copies),
        mean=model.mean[copies],
    )
    names, rises = [variable.name for variable in fit.variables], []
    with np.errstate(all="ignore"):
        unchanged = _losses(tiled, tiled.mean, count)
        for name in names:
            changed = tiled.table.replace(name, permuted(table.columns[name], count))
            losses = _losses(tiled, fit.mean(fit.design.scope(changed)), count)
            rises.append(mean_rises(np.array([unchanged, losses]))[0])
    return Importance(
        variables=names,
        measure=np.array(rises, float),
        name="loss_increase",
        label="Rise in loss",
        note=(
            f"Permutation importance: the increase in {summary.loss_name} on the new rows when the "
            "variable is shuffled, scaled so that the largest is 100."
        ),
    )


def _losses(model: Predicted, mean: Floats, count: int) -> Floats:
    """Each row's deviance or, for survival times, that of each of the `count` copies, per row."""
    family, response = model.fit.family, model.response
    if not family.is_survival:
        return family.unit_deviance(response.y, mean) * response.weights / response.weights.mean()
    events = np.average(response.y, weights=response.weights)
    copies = np.split(np.arange(len(mean)), count)
    scores = [family.held_out_scores(response.take(at), mean[at], 1.0) for at in copies]
    return np.array([2 * events * each["partial_log_score"] for each in scores])
