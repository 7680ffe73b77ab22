"""A family's own parameters, by maximum likelihood or by the smoothness's marginal likelihood.

The marginal likelihood is Laplace's (Wood, Pya and Säfken 2016): the log-likelihood less half of
log|X'WX + S|. That determinant depends on the parameters through the weights W, both directly and
because the coefficients move. Without it a variance is too small, by the df that the fit spent.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import ClassVar, Self

import numpy as np

from nlreg.data.chunks import Chunk
from nlreg.errors import DataError
from nlreg.families.base import Family, Fit, FittedRows
from nlreg.records import Bools, Floats

_DIFFERENCE = 1e-3
_AT_LIMIT = 1e-9
_FEWEST_ROWS = 5
_LARGEST_STEP, _SMALL_STEP, _MOST_STEPS = 2.0, 0.15, 30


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

    @property
    def limits(self) -> tuple[Floats | float, Floats | float]:
        """The least and the greatest coordinates, where `bounds` will not serve for all."""
        return self.bounds

    def room(self, move: Floats) -> Floats:
        """How far each coordinate can go in the direction of `move`; zero at a limit."""
        low, high = self.limits
        room = np.where(move > 0, high - self.coordinates, self.coordinates - low)
        return np.where(room > _AT_LIMIT, room, 0.0)

    def unpressed_move(self, move_of: Callable[[Bools], Floats], free: Bools) -> Floats:
        """The move of the `free` coordinates, less any that it would press against a limit."""
        while True:
            move = move_of(free)
            if not (pressed := (move != 0) & (self.room(move) == 0)).any():
                return move
            free = free & ~pressed

    def parameter_score(self, rows: FittedRows) -> Floats | None:
        """The derivative of these rows' log-likelihood by each coordinate, if it has a formula."""
        return None

    @property
    def observed_family(self) -> Family:
        """The family whose `derivatives` give the weights of Laplace's determinant.

        Those are the observed information. The expected will serve if the observed is linear in
        the response, as the two then change alike with the parameters on average.
        """
        return self

    def reestimate(self, fit: Fit) -> Self:
        """By Newton's method, until the step is small. Local scoring repeats it to the end."""
        family, before, rise = self, self, math.inf
        for _ in range(_MOST_STEPS):
            gradient, hessian = fit.chunks.reduce(partial(family._slopes, fit))
            taken = family.coordinates - before.coordinates
            if not gradient @ taken >= -rise:  # steeper past the maximum than it was before it
                family, rise = before._moved(taken / 2), rise / 2
                continue
            step, is_short = family._step(gradient, hessian)
            before, family = family, family._moved(step)
            taken = family.coordinates - before.coordinates
            if np.abs(taken).max() < _SMALL_STEP and not is_short:
                break
            rise = abs(float(gradient @ taken))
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
        return self.at(np.clip(self.coordinates + step, *self.limits))

    def _step(self, gradient: Floats, hessian: Floats) -> tuple[Floats, bool]:
        """Newton's, in the coordinates that are not pressed against a limit; and whether it was
        cut short at one. It keeps its direction, as clipping one coordinate can turn it downhill.
        """

        def newton(free: Bools) -> Floats:
            step = np.zeros(len(gradient))
            if free.any() and np.isfinite(hessian).all():
                step[free] = _ascent(gradient[free], hessian[free][:, free])
            return step

        step = self.unpressed_move(newton, self.room(gradient) > 0)
        excess = (np.abs(step) / self.room(step).clip(_AT_LIMIT)).max()
        return step / max(excess, 1), bool(excess > 1)

    @np.errstate(all="ignore")  # at an impossible fit the slopes are NaN, and no step is taken
    def _slopes(self, fit: Fit, chunk: Chunk) -> tuple[Floats, Floats]:
        """A chunk's share of the criterion's gradient and Hessian."""
        rows = fit.rows(chunk)
        if (gradient := self.parameter_score(rows)) is None:
            gradient, hessian = self._differences(
                lambda near: rows.weights * near.log_density(rows.y, rows.mean)
            )
        else:
            moves = _DIFFERENCE * np.eye(len(gradient))
            nearby = [self.at(self.coordinates + by).parameter_score(rows) for by in moves]
            hessian = (np.array(nearby) - gradient) / _DIFFERENCE
        if rows.variance is None:
            return gradient, hessian
        slope, curvature = self._differences(partial(self._log_determinant, rows))
        return gradient - slope / 2, hessian - curvature / 2

    def _log_determinant(self, rows: FittedRows, near: Self) -> Floats:
        """Each row's part of it under a family `near` this, to first order and up to a constant."""
        assert rows.variance is not None and rows.shift is not None
        score, information = near.observed_family.derivatives(rows.y, rows.mean, rows.weights)
        units = (self.selection_dispersion or 1) / (near.selection_dispersion or 1)
        return units * (rows.variance * information + rows.shift * score)

    def _differences(self, of_rows: Callable[[Self], Floats]) -> tuple[Floats, Floats]:
        """The gradient and the Hessian, by the coordinates, of a sum over rows."""
        here, moves = of_rows(self), _DIFFERENCE * np.eye(len(self.coordinates))

        def change(move: Floats) -> float:
            return float((of_rows(self.at(self.coordinates + move)) - here).sum())

        above, below = np.array([(change(move), change(-move)) for move in moves]).T
        hessian = np.diag(above + below)
        for i, j in combinations(range(len(moves)), 2):
            hessian[i, j] = hessian[j, i] = change(moves[i] + moves[j]) - above[i] - above[j]
        return (above - below) / (2 * _DIFFERENCE), hessian / _DIFFERENCE**2


def check_spread(y: Floats, label: str) -> None:
    """Refuse a response from which no scale can be estimated."""
    if not np.ptp(y):
        raise DataError(f"The response {label} is constant, so it has no spread to model.")


def check_frequencies(family: Family, weights: Floats) -> None:
    """Refuse weights that count rows if they were scaled to sum to one, or nearly."""
    if (total := weights.sum()) < min(_FEWEST_ROWS, np.count_nonzero(weights) / 2):
        raise DataError(
            f"With {family.title} a weight counts as that many rows, and these weights sum to "
            f"only {total:.3g}. Divide them by their mean."
        )


def _ascent(gradient: Floats, hessian: Floats) -> Floats:
    """Newton's step, made to go uphill and not too far."""
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    step = vectors @ (gradient @ vectors / np.maximum(np.abs(values), 1e-300))
    # Toward a limit such as the Poisson, the gain decays like exp(−x), and Newton moves by only 1.
    step[np.abs(np.abs(step) - 1) < 0.05] *= _LARGEST_STEP
    return step / max(np.abs(step).max() / _LARGEST_STEP, 1)
