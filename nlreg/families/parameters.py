"""A family's own parameters, by maximum likelihood or by the smoothness's marginal likelihood.

The marginal likelihood is Laplace's (Wood, Pya and Säfken 2016): the log-likelihood less half of
log|X'WX + S|. That determinant depends on the parameters through the weights W, both directly and
because the coefficients move. Without it a variance is too small, by the df that the fit spent.
"""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Self

import numpy as np

from nlreg.data.chunks import Chunk
from nlreg.families.base import Family, Fit, FittedRows
from nlreg.records import Floats

_DIFFERENCE = 1e-3
_LARGEST_STEP, _SMALL_STEP, _MOST_STEPS = 2.0, 0.05, 30


class WithParameters(Family):
    """A family whose likelihood has parameters besides the linear predictors and the dispersion.

    It supplies `coordinates` and `at`, and may speed their estimate with `parameter_score`.
    """

    bounds: ClassVar[tuple[float, float]] = (-20.0, 20.0)  # of each coordinate

    @property
    def coordinates(self) -> Floats:
        """The parameters on a scale, such as the logarithm, on which 1 is a large change."""
        raise NotImplementedError

    def at(self, coordinates: Floats) -> Self:
        """The family with other parameters."""
        raise NotImplementedError

    def parameter_score(self, rows: FittedRows) -> Floats:
        """The derivative of these rows' log-likelihood by each coordinate."""
        changes = [
            above.log_density(rows.y, rows.mean) - below.log_density(rows.y, rows.mean)
            for below, above in self._neighbours()
        ]
        return np.array(changes) @ rows.weights / (2 * _DIFFERENCE)

    def reestimate(self, fit: Fit) -> Self:
        """By Newton's method, until the step is small. Local scoring repeats it to the end."""
        family = self
        for _ in range(_MOST_STEPS):
            gradient, hessian = fit.chunks.reduce(partial(family._slopes, fit))
            before, family = family, family._moved(_ascent(gradient, hessian))
            if np.abs(family.coordinates - before.coordinates).max() < _SMALL_STEP:
                break
        return family

    def extrapolate(self, earlier: Sequence[Self]) -> Self:
        """Aitken's method. A variance and the smoothness compete for the same noise, so when they
        are chosen in turn each change is a steady fraction of the one before."""
        if len(earlier) < 3:
            return self
        changes = np.diff([each.coordinates for each in (*earlier[-3:], self)], axis=0)
        first, second = np.vecdot(changes[1:], changes[:-1]) / (
            np.vecdot(changes, changes)[:-1] + 1e-300
        )
        if not (0.3 < second < 0.99 and abs(second - first) < (1 - second) / 2):
            return self
        return self._moved((changes[-1] * second / (1 - second)).clip(-0.5, 0.5))

    def _moved(self, step: Floats) -> Self:
        return self.at(np.clip(self.coordinates + step, *self.bounds))

    def _neighbours(self) -> list[tuple[Self, Self]]:
        """The family a little below and a little above, along each coordinate."""
        moves = _DIFFERENCE * np.eye(len(self.coordinates))
        return [(self.at(self.coordinates - by), self.at(self.coordinates + by)) for by in moves]

    def _slopes(self, fit: Fit, chunk: Chunk) -> tuple[Floats, Floats]:
        """A chunk's share of the criterion's gradient and Hessian."""
        rows = fit.rows(chunk)
        gradient = self._gradient(rows)
        nearby = np.array([above._gradient(rows) for _, above in self._neighbours()])
        return gradient, (nearby - gradient) / _DIFFERENCE

    def _gradient(self, rows: FittedRows) -> Floats:
        if rows.variance is None:
            return self.parameter_score(rows)
        changes = [
            _log_determinant(above, rows) - _log_determinant(below, rows)
            for below, above in self._neighbours()
        ]
        return self.parameter_score(rows) - np.array(changes) / (4 * _DIFFERENCE)


def _log_determinant(family: Family, rows: FittedRows) -> float:
    """These rows' part of it, to first order in the parameters and up to a constant."""
    assert rows.variance is not None and rows.shift is not None
    score, information = family.derivatives(rows.y, rows.mean, rows.weights)
    return float(rows.variance @ information + rows.shift @ score)


def _ascent(gradient: Floats, hessian: Floats) -> Floats:
    """Newton's step, made to go uphill and not too far."""
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    step = vectors @ (gradient @ vectors / np.maximum(np.abs(values), 1e-300))
    # Toward a limit such as the Poisson, the gain decays like exp(−x), and Newton moves by only 1.
    step[np.abs(np.abs(step) - 1) < 0.05] *= _LARGEST_STEP
    return step / max(np.abs(step).max() / _LARGEST_STEP, 1)
