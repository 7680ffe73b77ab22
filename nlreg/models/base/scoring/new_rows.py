"""The rows of a test set on which some models are judged, with each one's predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nlreg.data.columns import Column
from nlreg.data.frames import Frame, snapshot
from nlreg.data.table import Table, missing_rows
from nlreg.errors import DataError, NlregError, counted, first_few
from nlreg.families import Family, Response
from nlreg.models.base.clusters import read_clusters
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.response import new_response
from nlreg.models.base.scoring.entrants import Entrant, shared_scorer
from nlreg.models.base.scoring.metrics import Scorer, in_classes
from nlreg.records import Floats, Ints


@dataclass(frozen=True)
class Predicted:
    """One model on the test rows: their predictors and `response` as it reads them, its means."""

    fit: Fitted
    table: Table
    response: Response
    mean: Floats

    @property
    def expected(self) -> Floats:
        """The predictions on the response's scale."""
        return self.fit.family.expected(self.mean)

    def scores(self, scorer: Scorer) -> dict[str, float]:
        if scorer.by_fit:
            scope = self.fit.design.scope(self.table)
            values = scorer.of_fit(self.fit, self.response, self.mean, scope)[0]
        else:
            values = scorer(self.mean)
        return dict(zip(scorer.metrics, values, strict=True))


@dataclass(frozen=True)
class NewRows:
    """The `rows` of a test set that have a response, a weight and every model's prediction."""

    models: list[Predicted]
    y: Column
    weights: Floats
    rows: Ints
    clusters: Ints | None
    description: str

    @property
    def entrants(self) -> list[Entrant]:
        return [Entrant(type(each.fit), each.fit.family) for each in self.models]

    def scorer(self, metric: str | None = None) -> Scorer:
        """What judges the models here, by all the metrics that they share."""
        read = partial(_read, self.models[0].fit, self.y, self.weights)
        return shared_scorer(read, self.entrants, metric).with_variance_of(slice(None))

    def scorer_like(self, other: Scorer) -> Scorer:
        """What judges them here by the metrics of `other`."""
        response = _read(self.models[0].fit, self.y, self.weights, other.family)
        return replace(other, y=response.y, weights=response.weights).with_variance_of(slice(None))


def _read(fit: Fitted, y: Column, weights: Floats, family: Family) -> Response:
    return family.read(in_classes(y, family), weights, fit.design.response_label or "")


def read_new_rows(fits: Sequence[Fitted], test: Any) -> NewRows:
    """Read and predict `test`. The weights and the clusters are those that the first fit names."""
    first, test = fits[0], snapshot(test)
    responses, weights = [_response(fit, test) for fit in fits], first.call.new_weights(test)
    y = responses[0]
    if not len(y):
        raise DataError("The test set has no rows.")
    for fit in fits[1:]:
        _check_same_response(first, fit, test)
    tables = [fit.design.read(test)[0] for fit in fits]
    means = [fit.mean(fit.design.scope(table)) for fit, table in zip(fits, tables, strict=True)]
    usable = np.ones(len(y), bool) if weights is None else weights > 0
    for missing in map(missing_rows, (y, *means)):
        if missing is not None:
            usable &= ~missing
    kept = np.ones(len(y)) if weights is None else weights
    rows = np.flatnonzero(usable)
    if len(rows):  # a binomial row may have no trials
        rows = rows[_read(first, y[rows], kept[rows], first.family).weights > 0]
    if not len(rows):
        whose = "the model" if len(fits) == 1 else "every model"
        raise DataError(f"The test set has no row that is complete for {whose}.")

    words, clusters = counted(len(rows), "row"), _clusters(first, test, rows)
    if clusters is not None:
        words += f" in {clusters.max() + 1:,} clusters"
    if first.row_counts.weighted:
        words += ", unweighted" if weights is None else ", weighted"
    if len(rows) < len(y):
        words += f" ({len(y) - len(rows):,} left out)"
    y, kept = y[rows], kept[rows]
    models = [
        Predicted(fit, table.take(rows), _read(fit, own[rows], kept, fit.family), mean[rows])
        for fit, table, own, mean in zip(fits, tables, responses, means, strict=True)
    ]
    return NewRows(models, y, kept, rows, clusters, words)


def _response(fit: Fitted, test: Any) -> Column:
    design, frame = fit.design, Frame(test)
    if design.outcome is None:
        raise NlregError(
            f"A score judges predictions of a response, and {design.formula} has none."
        )
    for variable in design.outcome_variables:
        if variable.name not in frame.positions:
            raise DataError(
                f"The test set has no column {variable.name!r}. A score compares the predictions "
                "with the observed response; for predictions alone, use predict()."
            )
    return design.response(test)


def _check_same_response(first: Fitted, other: Fitted, test: Any) -> None:
    """A response of two classes is the same as the indicator of its event."""
    classes = first.family.classes, other.family.classes
    if all(classes) and classes[0] != classes[1] and max(map(len, classes)) > 2:
        raise DataError(
            f"One model has the classes {first_few(classes[0])} and another has "
            f"{first_few(classes[1])}. Fit them to the same classes, in the same order."
        )
    values = [new_response(fit.design, fit.family, test) for fit in (first, other)]
    if not np.array_equal(values[0], values[1], equal_nan=True):
        labels = " and ".join(str(fit.design.response_label) for fit in (first, other))
        raise DataError(
            f"The models have different responses ({labels}) or different events, so their errors "
            "cannot be compared."
        )


def _clusters(fit: Fitted, test: Any, rows: Ints) -> Ints | None:
    """The rows' clusters, if the fit named a column of them that the test set has."""
    name = None if fit.call.source is None else fit.call.source.as_given("cluster")
    if not isinstance(name, str) or name not in test or test[name].iloc[rows].nunique() < 2:
        return None
    return read_clusters(name, test, rows)
