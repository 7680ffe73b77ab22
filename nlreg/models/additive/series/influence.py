"""Leverage and standardised residuals with AR(1) errors: those of the decorrelated rows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nlreg.formula.language.evaluate import Scope
from nlreg.inference.covariance import Covariance
from nlreg.models.additive.engine.estimate import Estimate
from nlreg.models.additive.influence import Influence
from nlreg.models.additive.linear_predictor import LinearPredictor
from nlreg.models.additive.series.chunks import innovations
from nlreg.models.base.fitted import Fitted
from nlreg.numerics.lags import Lags
from nlreg.numerics.rows import Part
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats


class SeriesInfluence(Influence):
    def __init__(
        self, fit: Fitted, predictor: LinearPredictor, estimate: Estimate, lags: Lags, rho: float
    ) -> None:
        super().__init__(fit, predictor, estimate)
        self._lags, self._rho = lags, rho

    @cached_property
    @single_blas()
    def leverage(self) -> Floats:
        fit, response = self._fit, self._fit.response
        roots = np.sqrt(fit.family.derivatives(response.y, fit.means, response.weights)[1])
        own, earlier, before = self._lags.innovation_weights(self._rho)
        variances = variance_of_innovations(
            self._predictor,
            self._estimate.covariance,
            scope=fit.sample.scope,
            before=fit.design.scope(fit.sample.table.take(before)),
            own=own * roots,
            earlier=earlier * roots[before],
        )
        return np.minimum(variances, 1)


def variance_of_innovations(
    predictor: LinearPredictor,
    covariance: Covariance,
    *,
    scope: Scope,
    before: Scope,
    own: Floats,
    earlier: Floats,
) -> Floats:
    """That of `own` times each row's predictor, less `earlier` times that of the row `before`."""
    rows_before = predictor.columns.rows(before)

    def of_chunk(rows: slice, parts: Sequence[Part]) -> Floats:
        pairs = zip(parts, rows_before.parts(rows), strict=True)
        changes = [innovations(*pair, own[rows], earlier[rows]) for pair in pairs]
        return predictor.variance_of_parts(changes, covariance)

    return np.concatenate(predictor.columns.rows(scope).map(of_chunk))
