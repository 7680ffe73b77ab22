"""One smooth function, as the engine sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nlreg.records import Bools, Floats


@dataclass(frozen=True)
class Curve:
    """One smooth function, on the raw columns `raw` of the rows.

    `transform` (None for the identity) maps its coefficients to those columns, and `constant` is
    the raw coefficients of 1. `penalties` has a diagonal in each row. A `df` or `lam` fixes the
    one λ. A local regression has a `smoother`: from weights to the matrix that maps a function's
    raw coefficients to the penalised ones of its smooth; its penalty then only stands in for it, at
    equal df, where smoothness is chosen and in tests.
    """

    raw: slice
    transform: Floats | None
    penalties: Floats
    constant: Floats | None = None
    df: float | None = None
    lam: float | None = None
    smoother: Callable[[Floats], Floats] | None = None

    @property
    def size(self) -> int:
        return self.penalties.shape[1]

    @property
    def is_fixed(self) -> bool:
        return (self.df, self.lam, self.smoother) != (None,) * 3

    @cached_property
    def wiggly(self) -> Bools:
        """The coefficients that some penalty sees."""
        return np.asarray(self.penalties.any(axis=0))
