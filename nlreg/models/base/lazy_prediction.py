"""Any model's predictions of data that are larger than memory, a batch at a time and on demand."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from nlreg.data.frames import no_such_column
from nlreg.data.large.source import LargeData
from nlreg.errors import DataError
from nlreg.formula.language.parser import parse_expression
from nlreg.formula.language.syntax import names_in
from nlreg.models.base.call import Source
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.predictive import Predictive


def predict_lazily(
    request: Callable[[Any, Any], Any],
    fit: Fitted,
    source: Predictive,
    large: LargeData,
    has_distribution: bool,
) -> Any:
    """`request` of the fit and each batch, which has the predictors of the `source`.

    If it `has_distribution`, a batch also has any response and weights that the data have.
    """
    names = [variable.name for variable in source.design.variables]
    for name in names:
        if name not in large.names:
            raise DataError(no_such_column(name, large.names))
    if has_distribution:
        names += [name for name in _response_and_weights(fit, large) if name in large.names]
    names = names or list(large.names[:1])
    example = request(fit, large.first_rows(names))
    # The fit may go to every worker, so it leaves its rows behind unless that would cost refits
    # for intervals that nobody asked for.
    if fit.is_sum_of_terms or has_distribution:
        fit = fit.without_rows()
    return large.by_row(partial(request, _without_data(fit)), names, example)


def _response_and_weights(fit: Fitted, large: LargeData) -> list[str]:
    names = [variable.name for variable in fit.design.outcome_variables]
    if isinstance(weights := fit.call.source and fit.call.source.as_given("weights"), str):
        names += [weights] if weights in large.names else names_in(parse_expression(weights))
    return names


def _without_data(fit: Fitted) -> Fitted:
    """Its call keeps the arguments that are lined up with the rows as a saved model's does."""
    if (source := fit.call.source) is None:
        return fit
    given = {name: source.as_given(name) for name in ("weights", "cluster", "offset")}
    texts = {name: x if isinstance(x, str) else None for name, x in given.items() if x is not None}
    bare = Source(None, env=source.env, first_given=source.first_given | texts)
    return replace(fit, call=replace(fit.call, source=bare))
