"""fourier(): sines and cosines of a known period."""

import numpy as np

from nlreg.errors import FormulaError
from nlreg.records import Floats, record
from nlreg.terms.base import Basis, check_size, term
from nlreg.terms.settings import count, number


@record("fourier")
class Harmonics:
    """sin(2πjx/period) and cos(2πjx/period) for j = 1..order."""

    order: int
    period: float

    def __call__(self, x: Floats) -> Basis:
        check_size(len(x), 2 * self.order)
        harmonics = np.arange(1, self.order + 1)
        turns = np.outer(np.mod(x, self.period) / self.period, harmonics)
        out = np.empty((len(x), 2 * self.order))
        out[:, 0::2], out[:, 1::2] = np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)
        # sin(π) rounds to 1e-16, and a column of such values would be fitted as if it were data.
        out[np.abs(out) < 1e-14 * self.order] = 0
        return Basis(out, tuple(f"{wave}{j}" for j in harmonics for wave in ("sin", "cos")))


@term("fourier")
def fourier(x: Floats, order: object = 1, period: object = None) -> Harmonics:
    """The first `order` harmonics of `period`, which is in the units of x (days, for dates)."""
    if period is None:
        raise FormulaError("It needs the period, as in fourier(month, 2, period=12).")
    return Harmonics(count("order", order), number("period", period, above=0))
