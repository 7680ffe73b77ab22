"""Intervals and draws that respect the known shapes of smooths.

A Wald interval is the range of a quantity over the coefficients that lie within so many standard
errors of the fit. Here that range is taken over only those that have the shapes. So each limit of a
monotone curve is monotone, the limits of a slope have its sign, and far from the constraints the
interval is Wald's. The covariance is that of the fit without the shapes, so that a flat stretch
keeps its uncertainty.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from nlreg.inference.covariance import Covariance, Gradient
from nlreg.inference.wald import Reach
from nlreg.numerics.cone import Cone, Projection
from nlreg.records import Floats


class Restriction:
    """The `cone` in which the `coefficients` lie, with their `covariance`."""

    def __init__(self, cone: Cone, coefficients: Floats, covariance: Covariance) -> None:
        root = covariance.joint.root
        self._coefficients = coefficients
        self._projection = Projection(cone, covariance.scale * root @ cone.slack(root).T)
        # A quantity is held only by the shapes of the curves that it involves. Each column here
        # detects one curve, as no gradient is orthogonal to such numbers unless it is zero there.
        self._curve = np.repeat(np.arange(len(cone.sizes)), cone.sizes)
        self._probes = np.zeros((len(root), len(cone.sizes)))
        self._probes[cone.at, self._curve] = np.cos(np.arange(len(cone.at)))

    @property
    def size(self) -> int:
        """The number of constraints."""
        return len(self._curve)

    def draws(self, changes: Floats) -> Floats:
        """Columns of changes in the coefficients, each moved to the nearest that has the shapes."""
        centre = np.pad(self._coefficients, (0, len(self._probes) - len(self._coefficients)))
        return self._projection.nearest(centre[:, None] + changes) - centre[:, None]

    def reach(
        self,
        changes: Callable[[Floats], Floats],
        errors: Floats,
        times: float,
        shared: Floats | None = None,
    ) -> Reach:
        """The limits of some quantities, whose Wald limits are `times` their `errors` away.

        `changes` gives how much each column of a matrix moves each quantity. Its rows are the
        coefficients, and then any parameters of the covariance.
        `shared` is a further gradient that they all have, such as that of their mean.
        """
        directions = self._projection.directions
        moves = changes(np.hstack([directions, self._probes]))
        rates, counted = moves[:, : self.size], (moves[:, self.size :] != 0)[:, self._curve]
        if shared is not None:
            rates = rates + shared @ directions[: len(shared)]
        known = (errors > 0) & np.isfinite(errors) & np.isfinite(rates).all(axis=1)
        rates, counted = rates[known] / errors[known, None], counted[known]
        sides = np.full((2, len(errors)), float(times))
        for side, sign in zip(sides, (-1, 1), strict=True):
            side[known] = self._projection.reach(self._coefficients, sign * rates, counted, times)
        return Reach(*sides.clip(0, times))

    def reach_of_gradients(
        self, gradients: Sequence[Gradient], errors: Floats, times: float
    ) -> Reach:
        """The same, for the rows of several gradients end to end."""
        ends = np.cumsum([each.varying.shape[0] for each in gradients])[:-1]
        parts = [
            self.reach(partial(_varying_times, each), own, times, each.shared)
            for each, own in zip(gradients, np.split(errors, ends), strict=True)
        ]
        return Reach(*np.hstack(parts))


def _varying_times(gradient: Gradient, matrix: Floats) -> Floats:
    return gradient.varying @ matrix[: len(gradient.shared)]
