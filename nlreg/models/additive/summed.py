"""A smooth of matrix columns as it is before the sum: a lag surface, or a coefficient curve."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.table import Table
from nlreg.formula.design.design import SmoothCall
from nlreg.formula.design.summed import entries
from nlreg.formula.language.evaluate import Scope
from nlreg.inference.covariance import Gradient
from nlreg.models.additive.averages import average_columns
from nlreg.models.additive.linear_predictor import Addend, LinearPredictor
from nlreg.numerics.rows import Part

_ENTRIES = 20_000


def unsummed_columns(
    predictor: LinearPredictor, calls: Sequence[SmoothCall], rows: Table, grid: Table, most: int
) -> Gradient:
    """The columns of these smooths along the grid. Any other variable in them is averaged over
    its entries, and a numeric by= counts as 1."""
    matrices = [each.name for each in predictor.design.variables if each.width]

    def one_column(table: Table) -> Table:
        own = {n: np.asarray(table.columns[n])[:, None] for n in matrices if n in table.columns}
        return replace(table, columns=table.columns | own)

    rows = one_column(entries(rows, rows.columns, _ENTRIES))
    terms = [term for term in predictor.terms if term.call in calls]
    columns = average_columns(
        predictor, terms, rows, np.ones(rows.n), one_column(grid), most=most, part=_without_weights
    )
    return Gradient(columns, np.zeros(predictor.layout.size))


def _without_weights(term: Addend, scope: Scope) -> Part:
    assert term.call is not None and term.smooth is not None
    by = term.call.by(scope)
    return term.smooth.evaluate(term.call.inputs(scope), by if isinstance(by, Factor) else None)
