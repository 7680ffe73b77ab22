"""Linear inequalities on coefficients, and the nearest point that meets them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from nlreg.numerics.cone_kernel import RIDGE, follow
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Bools, Floats, Ints

_ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class Cone:
    """The coefficients β for which Aβ = `rows`·β[`at`] ≥ 0. It has square blocks of `sizes`."""

    at: Ints
    rows: Floats
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, pieces: Sequence[tuple[Ints, Floats]]) -> "Cone":
        """From each block's `at` and `rows`."""
        at, rows = zip(*pieces, strict=True)
        return cls(np.concatenate(at), block_diag(*rows), tuple(map(len, at)))

    @cached_property
    def edges(self) -> Floats:
        """Every point of the cone is a sum of these columns, with weights Aβ."""
        return np.linalg.inv(self.rows).astype(float)

    def slack(self, beta: Floats) -> Floats:
        return self.rows @ beta[self.at]

    def matrix(self, size: int) -> Floats:
        """A, with a column for each of `size` coefficients."""
        whole = np.zeros((len(self.at), size))
        whole[:, self.at] = self.rows
        return whole


class Projection:
    """Distances from a cone, in the metric of a covariance V. `directions` is VA'."""

    def __init__(self, cone: Cone, directions: Floats) -> None:
        self.cone = cone
        self.deviations, self.correlation = standardised(cone.slack(directions))
        self.directions = directions / self.deviations

    def nearest(self, points: Floats) -> Floats:
        """The point of the cone that is nearest to a vector, or to each column of a matrix."""
        cone = self.cone
        found = multipliers(self.correlation, cone.slack(points).T / self.deviations).T
        points = points + self.directions @ found
        # What is left is rounding error, which must not undo the shape.
        slack = cone.slack(points)
        points[cone.at] = cone.edges @ np.where((found > 0) | (slack < 0), 0, slack)
        return points

    def binding(self, point: Floats) -> Bools:
        """The constraints that hold back the nearest point to this one."""
        return multipliers(self.correlation, self.cone.slack(point) / self.deviations) > 0

    def lost_root(self, binding: Bools) -> Floats:
        """U, such that V − UU' is the covariance when these constraints are held as equalities."""
        values, vectors = np.linalg.eigh(self.correlation[np.ix_(binding, binding)])
        return self.directions[:, binding] @ (vectors / np.sqrt(values.clip(0) + RIDGE))

    def reach(self, centre: Floats, rates: Floats, counted: Bools, radius: float) -> Floats:
        """How far each of some linear functions can rise, within the cone and within `radius` of
        `centre`, in standard deviations.

        Each row of `rates` is a function's correlations with the constraints, of which those that
        are not `counted` are ignored.
        """
        # Constraints that bind all at once would leave the path no order in which to take them.
        slack = np.maximum(self.cone.slack(centre) / self.deviations, 1e-9 * _uneven(len(rates.T)))

        # The kernel is quickest where each row is like the last.
        order = np.lexsort((rates.sum(axis=1), rates.argmin(axis=1), rates.argmax(axis=1)))

        def of_block(rows: slice) -> Floats:
            own = np.ascontiguousarray(rates[order[rows]])
            mask = np.ascontiguousarray(counted[order[rows]])
            reached = np.empty(len(own))
            follow(self.correlation, slack, own, mask, float(radius), own[:0], reached)
            return reached

        reached = np.empty(len(rates))
        pieces = map_threads(of_block, blocks(len(rates), _ROWS_AT_ONCE))
        reached[order] = np.concatenate([np.zeros(0), *pieces])
        return reached


def standardised(covariance: Floats) -> tuple[Floats, Floats]:
    """The standard deviations and the correlations."""
    deviations = np.sqrt(covariance.diagonal().clip(1e-300))
    return deviations, (covariance + covariance.T) / 2 / deviations / deviations[:, None]


def multipliers(correlation: Floats, slack: Floats) -> Floats:
    """For a vector a, or each row a of `slack`, the μ ≥ 0 that minimises 2a'μ + μ'Cμ."""
    targets, start = np.atleast_2d(slack), _uneven(len(correlation))
    scales = np.abs(targets).max(axis=1, keepdims=True).clip(1e-300)
    rates = np.ascontiguousarray(targets / scales - start)
    found, counted = np.zeros(rates.shape), np.ones(rates.shape, bool)
    follow(
        np.ascontiguousarray(correlation), start, rates, counted, 0.0, found, np.empty(len(rates))
    )
    return (scales * found.clip(0)).reshape(slack.shape)


def _uneven(size: int) -> Floats:
    """Numbers between 1 and 2, no two alike."""
    return 1 + np.arange(size) * np.sqrt(2) % 1
