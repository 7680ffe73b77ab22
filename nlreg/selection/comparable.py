"""Whether models can be judged together."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.errors import DataError, NlregError
from nlreg.formula.sample import Sample
from nlreg.models.base.response import read_response
from nlreg.models.base.scoring.entrants import Entrant, shared_scorer
from nlreg.models.base.scoring.metrics import Scorer


def scorer_for(sample: Sample, entrants: Iterable[Entrant], metric: str | None = None) -> Scorer:
    """What judges these models on the rows of `sample`."""
    if sample.y is None:
        raise NlregError(
            f"Resampling judges predictions of a response, and {sample.design.formula} has none."
        )
    return shared_scorer(partial(read_response, sample), list(entrants), metric)


def check_comparable(samples: dict[str, Sample]) -> None:
    """Refuse models whose errors would not be measured on the same values."""
    if any(sample.drawn for sample in samples.values()):
        raise DataError(
            "Cross-validation needs the rows in memory, and a model's are not. Give test=, a frame "
            "of rows that the models have not seen."
        )
    (name, first), *others = samples.items()
    for other, sample in others:
        both, labels = f"{name} and {other}", [s.design.response_label for s in (first, sample)]
        same_rows = first.n == sample.n and (
            np.array_equal(first.rows, sample.rows) or first.index.equals(sample.index)
        )
        same_y = np.array_equal(_values(first.y), _values(sample.y))
        if not same_y and (same_rows or labels[0] != labels[1]):
            shown = " and ".join(map(str, dict.fromkeys(labels)))
            if labels[0] == labels[1]:
                shown = f"other values of {shown}, or its rows in another order"
            raise DataError(
                f"{both} model different responses ({shown}), so their errors cannot be compared."
            )
        if not same_rows:
            raise DataError(
                f"{both} use different rows ({first.n:,} and {sample.n:,}), so their errors cannot "
                "be compared. Use the same data and subset, and first drop the rows that are "
                "incomplete for either."
            )
        if not np.array_equal(first.weights, sample.weights):
            raise DataError(f"{both} weight the rows differently. Give both the same weights.")


def _values(y: Column | None) -> Any:
    return y.codes if isinstance(y, Factor) else y
