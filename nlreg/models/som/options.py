"""The arguments of som(), and their checks."""

import numpy as np

from nlreg.errors import NlregError, check_count
from nlreg.records import record

MAX_UNITS = 2500


@record("som_options")
class SomOptions:
    """The arguments of `som`."""

    grid: tuple[int, int] | None
    seed: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", check_count("seed", self.seed, least=0))
        if self.grid is None:
            return
        if not isinstance(self.grid, tuple | list | np.ndarray) or len(self.grid) != 2:
            raise NlregError(f"grid must be (rows, columns), such as (5, 5), not {self.grid!r}.")
        rows, columns = (check_count("Each side of grid", side) for side in self.grid)
        if not 2 <= rows * columns <= MAX_UNITS:
            raise NlregError(f"A map has 2 to {MAX_UNITS:,} units, not {rows:,} × {columns:,}.")
        object.__setattr__(self, "grid", (rows, columns))
