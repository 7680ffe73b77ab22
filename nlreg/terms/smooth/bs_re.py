"""s(g, bs="re"): a coefficient for each level, all drawn from one normal distribution."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nlreg.data.columns import Factor
from nlreg.numerics.rows import Sparse
from nlreg.records import record
from nlreg.terms.smooth.registry import BasisType, basis_type
from nlreg.terms.smooth.space import Request, SmoothBasis, Space

_MAX_LEVELS = 200_000


@record("level_basis")
class LevelBasis(SmoothBasis):
    """An indicator for each combination of the factors' levels, times any numeric inputs."""

    levels: tuple[tuple[str, ...], ...]

    @property
    def input_count(self) -> None:
        return None

    @property
    def level_names(self) -> tuple[tuple[str, ...], ...]:
        return self.levels

    @property
    def size(self) -> int:
        return math.prod(map(len, self.levels))

    def evaluate(self, inputs: Sequence[Any]) -> Sparse:
        cells, values = np.zeros(len(inputs[0]), np.int32), np.ones(len(inputs[0]))
        for column in inputs:
            if isinstance(column, Factor):
                cells = cells * len(column.levels) + np.maximum(column.codes, 0, dtype=np.int32)
                values[column.codes == -1] = np.nan
                values[column.codes < -1] *= 0  # a level that a fold lacks has the mean effect
            else:
                values *= column
        return Sparse(cells[None], values[None, :, None], self.size)


@basis_type("re")
class RandomEffect(BasisType):
    description = "random effect"
    is_random = True

    def random_effect(self, request: Request) -> Space:
        request.arguments(bs=self.name)
        basis = LevelBasis(tuple(x.levels for x in request.inputs if isinstance(x, Factor)))
        if basis.size > _MAX_LEVELS:
            request.fail(f"it has {basis.size:,} levels, and the limit is {_MAX_LEVELS:,}.")
        description = f"{self.description}, {basis.size:,} levels"
        return Space(
            basis=basis,
            transform=None,
            penalties=np.ones((1, basis.size)),
            description=description if basis.levels else "one random slope",
            has_constant=False,
        )
