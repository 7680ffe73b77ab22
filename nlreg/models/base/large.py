"""A fit to data that are larger than memory: its call, its response, and values for its rows."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from nlreg.data.columns import Factor
from nlreg.data.large.source import LargeData, in_sample
from nlreg.errors import NlregError
from nlreg.families import Family, Response
from nlreg.formula.large.all_rows import Batch
from nlreg.formula.large.preparing import prepare_large
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call, clusters_of
from nlreg.models.base.response import read_response

M = TypeVar("M", bound=Callable[..., Any])

IN_MEMORY = (
    "Read the rows into memory first, or a sample of them, as with pandas.read_parquet(path) or "
    "a Dask frame's compute()."
)


def needs_memory(what: str) -> NlregError:
    return NlregError(f"{what} needs the rows in memory. {IN_MEMORY}")


def prepared_large(
    call: Call, large: LargeData, family: Family, **reading: Any
) -> tuple[Call, Sample]:
    """As `prepared`. The call then has the sample for its data, and the sample has all the rows."""
    source = call.source
    assert source is not None
    if call.preprocess:
        raise needs_memory("preprocess=")
    if family.is_survival or family.is_robust:
        raise needs_memory(f"A fit with {family.title}")
    frame, sample = prepare_large(
        call.formula,
        source.data,
        large,
        weights=source.weights,
        subset=source.subset,
        cluster=source.cluster,
        offset=source.offset,
        na_action=call.na_action,
        env=source.env,
        has_classes=family.has_class_columns,
        **reading,
    )
    if any(each.function == "lo" for each in sample.design.smooths):
        raise needs_memory("Unlike s(), lo()")
    call = replace(call, source=replace(source, data=frame, env=copy(source.env)))
    with in_sample(sample.drawn, sample.whole.n):  # so that these are refused before any fitting
        clusters_of(call, sample)
        read_response(sample, family)
    return call, sample


def batch_response(batch: Sample, family: Family) -> Response:
    """The response of a batch. The `family` has read the sample's, which has every class."""
    y = batch.y
    assert y is not None
    if isinstance(y, Factor):
        return Response(family, y.codes.astype(float), batch.weights)
    if y.ndim > 1:
        return family.read(y, batch.weights, batch.design.response_label or "")
    if family.has_class_columns:
        codes = pd.Index(np.array(family.classes, float)).get_indexer(pd.Index(y))
        if codes.min() < 0:
            raise NlregError(
                f"The response has the rare class {y[codes < 0][0]:g}, which the first sample of "
                "the rows lacked. Put factor() around the response."
            )
        y = codes.astype(float)
    return Response(family, y, batch.weights)


def with_columns(fit: Any, names: Sequence[str]) -> Any:
    """The fit, with a sample that has these columns too. It may be another sample."""
    source = fit.call.source
    if not (lacking := [name for name in names if name not in source.data]):
        return fit
    frame, sample = fit.sample.whole.sample_with(lacking)
    call = replace(fit.call, source=replace(source, data=frame))
    response = batch_response(sample, fit.family)
    return replace(fit, call=call, training=sample).with_cache(response=response)


def for_each_row(method: M) -> M:
    """For a model's method that gives a value for each training row, unless it is given rows.

    If the data are not in memory, it is applied to each batch of them, and only on demand.
    """

    @wraps(method)
    def lazily(model: Any, *arguments: Any, **options: Any) -> Any:
        fit = model.fit
        if fit.training is None or not fit.training.drawn:
            return method(model, *arguments, **options)
        return by_batch(model, lambda part: method(part, *arguments, **options))

    return cast(M, lazily)


def by_batch(model: Any, function: Callable[[Any], Any]) -> Any:
    """`function` of the model with each batch as its training rows, not yet computed."""
    fit, kind = model.fit, type(model)
    rows, family, source = fit.sample.whole, fit.family, fit.call.source
    bare = replace(fit.without_rows(), call=replace(fit.call, source=replace(source, data=None)))

    def of_batch(batch: Batch) -> Any:
        part = replace(bare, training=batch.sample)
        return function(kind(part.with_cache(response=batch_response(batch.sample, family))))

    return rows.by_row(of_batch, source.data.iloc[fit.sample.rows[:100]])
