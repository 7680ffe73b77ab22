"""s(g, bs="re"): a coefficient for each level, all drawn from one normal distribution."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.data.columns import Factor
from nlreg.errors import check_flag
from nlreg.numerics.rows import Sparse
from nlreg.records import Bools, Floats, Ints, record, require, shapes, within
from nlreg.terms.lists import SettingList
from nlreg.terms.smooth.arguments import extras
from nlreg.terms.smooth.registry import BasisType, basis_type
from nlreg.terms.smooth.space import Request, SmoothBasis, Space

MAX_COEFFICIENTS = 5_000_000
# Each group has a block of cross-products, and a fit takes about 100 bytes for each entry.
_MOST_PRODUCTS = 50_000_000
# mgcv has a coefficient of zero for each combination of levels that never occurs. Among more
# combinations than this, as when one factor is nested in another, those would be most of the work.
_MOST_COMBINATIONS = 2000


@record("level_basis")
class LevelBasis(SmoothBasis):
    """An indicator for each combination of the factors' levels, times any numeric inputs.

    Combinations are numbered with the last factor changing fastest. If `cells` is given, only
    those, which are increasing, have a column.
    """

    levels: tuple[tuple[str, ...], ...]
    cells: Ints | None = None

    def validate(self) -> None:
        shapes(self, cells="c")
        within(self, "cells", 0, self._combinations - 1)
        require(self._combinations < 2**62, "it has too many combinations of levels")

    @property
    def input_count(self) -> int | None:
        return None

    @property
    def level_names(self) -> tuple[tuple[str, ...], ...]:
        return self.levels

    @property
    def _combinations(self) -> int:
        return math.prod(map(len, self.levels))

    @property
    def groups(self) -> int:
        """The number of combinations that have coefficients."""
        return self._combinations if self.cells is None else len(self.cells)

    @property
    def size(self) -> int:
        return self.groups

    @property
    def function_names(self) -> list[str]:
        if not self.levels:
            return super().function_names
        cells = np.arange(self.groups) if self.cells is None else self.cells
        codes = np.unravel_index(cells, tuple(map(len, self.levels)))
        names = (np.array(own, object)[at] for own, at in zip(self.levels, codes, strict=True))
        return list(map(":".join, zip(*names, strict=True)))

    def evaluate(self, inputs: Sequence[Any]) -> Sparse:
        """A group that the fit never saw has the mean effect, which is zero."""
        groups, is_new = self.locate(inputs)
        return self._placed(inputs, groups, ~is_new)

    def of_new_groups(self, inputs: Sequence[Any]) -> Sparse:
        """The rows of groups that the fit never saw, as if of the first group; else zeros."""
        groups, is_new = self.locate(inputs)
        return self._placed(inputs, 0 * groups, is_new)

    def locate(self, inputs: Sequence[Any]) -> tuple[Ints, Bools]:
        """Each row's group, and whether it has none."""
        cells, is_new = np.zeros(len(inputs[0]), np.int64), np.zeros(len(inputs[0]), bool)
        for column in inputs:
            if isinstance(column, Factor):
                cells = cells * len(column.levels) + np.maximum(column.codes, 0)
                is_new |= column.codes < 0
        if self.cells is None:
            return cells, is_new
        groups = np.minimum(self.cells.searchsorted(cells), len(self.cells) - 1)
        return groups, is_new | (self.cells[groups] != cells)

    def within_group(self, numbers: Sequence[Floats], n: int) -> Floats:
        """A row for each of one group's functions, at these values of the numeric inputs."""
        return math.prod(numbers, start=np.ones((1, n)))

    def _placed(self, inputs: Sequence[Any], groups: Ints, is_used: Bools) -> Sparse:
        factors = [column for column in inputs if isinstance(column, Factor)]
        numbers = [column for column in inputs if not isinstance(column, Factor)]
        multipliers = is_used.astype(float)
        for factor in factors:
            multipliers[factor.codes == -1] = np.nan
        values = np.multiply(self.within_group(numbers, len(groups)), multipliers, order="C")
        start = np.add.outer(np.arange(len(values)), groups * len(values)).astype(np.int32)
        return Sparse(start, values[:, :, None], self.size)


def groups_of(request: Request, functions: int = 1, drop: bool = False) -> LevelBasis:
    """The groups that a term's factors make, each of which is to have this many `functions`.

    With `drop`, combinations of levels that never occur are left out however few they are.
    """
    factors = [column for column in request.inputs if isinstance(column, Factor)]
    basis = LevelBasis(tuple(factor.levels for factor in factors))
    if basis.groups >= 2**62:
        request.fail(
            "its factors have too many combinations. Give the groups a column of their own."
        )
    if len(factors) > 1 and (drop or basis.groups > _MOST_COMBINATIONS):
        basis = replace(basis, cells=np.unique(basis.locate(factors)[0]))
    if (size := basis.groups * functions) > MAX_COEFFICIENTS:
        request.fail(f"it has {size:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}.")
    if size * functions > _MOST_PRODUCTS:
        request.fail(
            f"its {basis.groups:,} groups times k squared is {size * functions:,}, and the limit "
            f"is {_MOST_PRODUCTS:,}. Give a smaller k."
        )
    return basis


@basis_type("re")
class RandomEffect(BasisType):
    description = "random effect"
    takes_factors = is_random = True

    def with_factors(self, request: Request) -> Space:
        # As in mgcv, k is ignored: the levels set the size.
        given = request.arguments(bs=self.name, k=None, xt=None, drop=False)
        basis = groups_of(request, drop=check_flag(f"In {request.label}: drop", given["drop"]))
        description = f"{self.description}, {basis.size:,} levels"
        matrices = extras(request, self.name, given["xt"], ("S", "rank")).get("S")
        penalties = _precisions(request, matrices, basis.size)
        return Space(
            basis=basis,
            transform=None,
            penalties=penalties,
            description=description if basis.levels else "one random slope",
            has_constant=False,
            components=tuple(f"S{at + 1}" for at in range(len(penalties)) if len(penalties) > 1),
        )


def _precisions(request: Request, given: Any, size: int) -> Floats:
    """The diagonals of xt=list(S=), with which sets of levels have variances of their own."""
    if given is None:
        return np.ones((1, size))
    matrices = given.items if isinstance(given, SettingList) else (given,)
    squares = [
        each for each in matrices if isinstance(each, np.ndarray) and each.shape == (size,) * 2
    ]
    if not squares or len(squares) < len(matrices):
        request.fail(f"S must be a list of matrices with a row and a column for its {size} levels.")
    diagonals = np.array([each.diagonal() for each in squares], float)
    if np.count_nonzero(squares) > np.count_nonzero(diagonals):
        request.fail(
            'only diagonal matrices are offered for S. For related levels, use bs="mrf" with '
            "xt=list(penalty=S)."
        )
    is_valid = np.isfinite(diagonals).all() and diagonals.min() >= 0
    if not (is_valid and diagonals.any(axis=0).all() and diagonals.any(axis=1).all()):
        request.fail(
            "every level must have a positive entry in some matrix of S, and no matrix may be all "
            "zero."
        )
    return diagonals
