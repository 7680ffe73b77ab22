"""Families whose own parameters are correlated with the coefficients, and move the predictions.

A variance parameter is all but orthogonal to the mean (Cox and Reid 1987), so it can be taken as
known. A cut point is not: standard errors and tests must allow for its having been estimated.
"""

from typing import NamedTuple

import numpy as np

from nlreg.data.chunks import Chunk
from nlreg.families.base import Fit, FittedRows
from nlreg.families.parameters import WithParameters
from nlreg.records import Bools, Floats

_DIFFERENCE = 1e-5


class ParameterDerivatives(NamedTuple):
    """`scores` and `shared` have a row for each row and a column for each coordinate.

    `shared` is the information between the linear predictor and each coordinate, and
    `information` is that among the coordinates, summed over the rows.
    """

    scores: Floats
    shared: Floats
    information: Floats


class Entangled(WithParameters):
    """It has one linear predictor, and supplies `parameter_derivatives`."""

    mean_is_expected = False
    has_saturated_fit = False
    has_orthogonal_parameters = False

    def parameter_derivatives(self, rows: FittedRows) -> ParameterDerivatives:
        raise NotImplementedError

    @property
    def estimated_count(self) -> int:
        low, high = np.broadcast_arrays(*self.limits, self.coordinates)[:2]
        return int(np.count_nonzero(low < high)) if self.estimated else 0

    @property
    def is_free(self) -> Bools:
        """The coordinates that are not at a limit."""
        upward = np.ones_like(self.coordinates)
        return (self.room(upward) > 0) & (self.room(-upward) > 0)

    def determinant_slope(self, fit: Fit) -> Floats:
        """The derivative by each coordinate of the marginal likelihood's log-determinant."""
        moves = _DIFFERENCE * np.eye(len(self.coordinates))
        near = [[self.at(self.coordinates + way * by) for way in (1, -1)] for by in moves]

        def of_chunk(chunk: Chunk) -> Floats:
            rows = fit.rows(chunk)
            if rows.variance is None:
                return np.zeros(len(near))
            values = [[self._log_determinant(rows, each).sum() for each in two] for two in near]
            return np.array(values) @ [1, -1] / (2 * _DIFFERENCE)

        return fit.chunks.reduce(of_chunk)

    def parameter_jacobian(self, eta: Floats) -> Floats:
        changes = [
            self.expected_after(move, eta) - self.expected_after(-move, eta)
            for move in _DIFFERENCE * np.eye(len(self.coordinates))
        ]
        return np.stack(changes, axis=2) / (2 * _DIFFERENCE)

    def expected_after(self, move: Floats, eta: Floats) -> Floats:
        return self.at(self.coordinates + move).expected_at(eta)

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return -2 * weights * self.log_density(y, mean)

    def pearson(self, y: Floats, mean: Floats, weights: Floats, edf: float) -> float:
        """No dispersion is estimated from it."""
        return np.nan
