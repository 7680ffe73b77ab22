"""AR(1) errors at any spacing: those h time steps apart in a series have correlation ρ^h."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_banded

from nlreg.records import Floats, Ints

# Times such as 1990.083 are this near to a whole number of steps apart.
WHOLE = 0.1


@dataclass(frozen=True)
class Lags:
    """`order` sorts the rows by series and time. In that order, `gaps` are the time steps since
    the row before, and are infinite where a series begins."""

    order: Ints
    gaps: Floats

    @classmethod
    def of(cls, times: Floats, series: Ints) -> "Lags":
        order = np.lexsort((times, series))
        gaps = np.diff(times[order], prepend=-np.inf)
        gaps[1:][np.diff(series[order]) != 0] = np.inf
        within = gaps[np.isfinite(gaps)]
        if (np.abs(within - np.rint(within).clip(1)) < WHOLE).all():
            gaps = np.rint(gaps)
        return cls(order, gaps)

    @cached_property
    def are_whole(self) -> bool:
        """Whether every gap is a whole number of steps, as a negative ρ needs."""
        return bool((self.gaps == np.rint(self.gaps)).all())

    @cached_property
    def are_single(self) -> bool:
        """Whether every gap within a series is one step."""
        return bool(((self.gaps == 1) | np.isinf(self.gaps)).all())

    @property
    def rho_range(self) -> tuple[float, float]:
        """Where an estimate may lie. Errors that outlast the data would be a second intercept."""
        span = max(self.gaps[np.isfinite(self.gaps)].sum(), len(self.gaps))
        return 1 / span - 1 if self.are_whole else 0.0, 1 - 1 / span

    def sorted(self) -> "Lags":
        """Those of the same rows, once they are in order."""
        return Lags(np.arange(len(self.order)), self.gaps)

    def log_determinant(self, rho: float) -> float:
        """That of the errors' correlation matrix."""
        return float(np.log1p(-np.square(correlations(rho, self.gaps))).sum())

    def innovation_weights(self, rho: float) -> tuple[Floats, Floats, Ints]:
        """a, b and the row before, for each row: a·e − b·e[before] is its innovation."""
        own, earlier = innovation_weights(rho, self.gaps)
        place = np.empty_like(self.order)
        place[self.order] = np.arange(len(place))
        return own[place], earlier[place], self.order[place - (earlier[place] != 0)]

    def decorrelated(self, errors: Floats, rho: float) -> Floats:
        """The innovations of errors of equal variance: independent, and of that same variance."""
        own, earlier, before = self.innovation_weights(rho)
        return own * errors - earlier * errors[before]

    def correlated(self, innovations: Floats, rho: float) -> Floats:
        """The inverse of `decorrelated`, for each column."""
        own, earlier = innovation_weights(rho, self.gaps)
        errors = np.empty_like(innovations)
        bands = np.array([own, np.append(-earlier[1:], 0)])
        errors[self.order] = solve_banded((1, 0), bands, innovations[self.order])
        return errors

    def autocorrelations(self, values: Floats, most: int) -> tuple[Floats, Ints]:
        """The correlation of `values` at each of 1 to `most` steps, and its number of pairs.

        As in R's acf, their mean is removed. Gaps count as the nearest whole number of steps.
        """
        centred = values[self.order] - values.mean()
        times = np.minimum(self.gaps, most + 1).cumsum()
        sums, pairs = np.zeros(most + 1), np.zeros(most + 1, int)
        for apart in range(1, min(2 * most, len(values) - 1) + 1):
            steps = np.rint(times[apart:] - times[:-apart]).astype(int)
            if not (near := steps <= most).any():
                break
            sums += np.bincount(steps[near], (centred[apart:] * centred[:-apart])[near], most + 1)
            pairs += np.bincount(steps[near], minlength=most + 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return (sums / pairs / centred.var())[1:], pairs[1:]


def correlations(rho: float, gaps: Floats) -> Floats:
    """ρ^gap, which is 0 for an infinite gap."""
    return np.power(rho, gaps, out=np.full(len(gaps), rho), where=gaps != 1)


def innovation_weights(rho: float, gaps: Floats) -> tuple[Floats, Floats]:
    """The weights of an error and of the one before it, in its innovation (e − r·e′)/√(1 − r²)."""
    carried = correlations(rho, gaps)
    own = 1 / np.sqrt(1 - carried**2)
    return own, own * carried
