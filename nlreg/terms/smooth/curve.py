"""One smooth function, as the engine sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nlreg.records import Bools, Floats
from nlreg.terms.smooth.shape import Shape


@dataclass(frozen=True)
class Curve:
    """One smooth function, on the raw columns `raw` of the rows.

    `transform` (None for the identity) maps its coefficients to those columns, and `constant` is
    the raw coefficients of 1. Each row of `penalties` is the diagonal of one penalty. A `df` or
    `lam` fixes the one λ, and curves with one `id` share theirs. `constraints` are its `Space`'s.

    A local regression has a `smoother`. Given the weights, it returns the matrix that maps a
    function's raw coefficients to the penalised coefficients of its smooth. The penalty, at equal
    df, then only approximates the smoother, in tests and in choosing other terms' smoothness.
    """

    raw: slice
    transform: Floats | None
    penalties: Floats
    constant: Floats | None = None
    df: float | None = None
    lam: float | None = None
    smoother: Callable[[Floats], Floats] | None = None
    id: str | None = None
    constraints: Floats | None = None
    shape: Shape | None = None

    @property
    def size(self) -> int:
        return self.penalties.shape[1]

    @property
    def is_fixed(self) -> bool:
        """Whether its smoothness is given, and not chosen from the data."""
        return self.df is not None or self.lam is not None or self.smoother is not None

    @cached_property
    def wiggly(self) -> Bools:
        """Which coefficients are penalised."""
        return np.asarray(self.penalties.any(axis=0))
