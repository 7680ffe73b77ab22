"""The same functions of some numeric variables for each group, as fs, sz and te() have them."""

from collections.abc import Sequence
from dataclasses import field, replace

import numpy as np

from nlreg.data.columns import Factor
from nlreg.numerics.rows import CHUNK, times
from nlreg.numerics.threads import blocks
from nlreg.records import Floats, record, require
from nlreg.terms.lists import SettingList, as_option
from nlreg.terms.smooth.bs_re import LevelBasis, groups_of
from nlreg.terms.smooth.bs_tp import ThinPlateSpline
from nlreg.terms.smooth.registry import basis_named
from nlreg.terms.smooth.s import s
from nlreg.terms.smooth.space import CombinedBasis, Request, SmoothBasis, Space


@record("level_curves")
class LevelCurves(LevelBasis):
    """Each group's copy of the functions of `curve`, whose inputs are those that are no factors."""

    curve: SmoothBasis = field(kw_only=True)

    def validate(self) -> None:
        super().validate()
        is_numeric = self.curve.input_count and not self.curve.level_names
        require(self.levels and is_numeric, "it is not a function of numbers for each group")

    @property
    def input_count(self) -> int:
        return len(self.levels) + (self.curve.input_count or 0)

    @property
    def size(self) -> int:
        return self.groups * self.curve.size

    @property
    def function_names(self) -> list[str]:
        own = self.curve.function_names
        return [f"{group}.{name}" for group in super().function_names for name in own]

    def within_group(self, numbers: Sequence[Floats], n: int) -> Floats:
        return times([self.curve.evaluate(numbers)], np.eye(self.curve.size)).T


def level_curves(request: Request, basis: SmoothBasis, functions: Floats) -> LevelCurves:
    """These combinations of a basis, for each group of the request's factors."""
    groups = groups_of(request, functions.shape[1])
    curve = CombinedBasis(basis, np.ascontiguousarray(functions))
    return LevelCurves(groups.levels, groups.cells, curve=curve)


def numeric_part(request: Request) -> Request:
    """The request without its factors. It must have both kinds of variable."""
    at = [i for i, column in enumerate(request.inputs) if not isinstance(column, Factor)]
    if not at:
        request.fail('it has no numeric variable. For a random intercept, use bs="re".')
    if len(at) == len(request.inputs):
        request.fail(f"it needs a factor to name the groups, such as factor({request.names[-1]}).")
    names, inputs = tuple(request.names[i] for i in at), tuple(request.inputs[i] for i in at)
    return replace(request, names=names, inputs=inputs)


def one_curve(request: Request) -> Space:
    """One group's smooth, with the basis that xt names. Its one penalty includes any shrinkage."""
    given = request.arguments(k=None, bs=None, m=None, xt=None, knots=None)
    bs, xt = given["xt"] or ThinPlateSpline.name, None
    if isinstance(bs, SettingList):
        items = dict(zip(bs.keys, bs.items, strict=True))
        bs = as_option(items.pop("bs", ThinPlateSpline.name))
        xt = SettingList(tuple(items), tuple(items.values())) if items else None
    if not isinstance(bs, str) or basis_named(request, bs).takes_factors:
        request.fail('xt names the basis of each curve, as in xt="cr" or xt=list(bs="cr").')
    space = s(replace(numeric_part(request), options=given | {"bs": bs, "xt": xt}))
    if len(space.penalties) > 1:
        request.fail(f'each curve must have one penalty, and bs="{bs}" has several. Try xt="cr".')
    shrinkage = 0 if space.shrinkage is None else space.shrinkage
    return replace(space, penalties=space.penalties + shrinkage)


def mean_products(basis: SmoothBasis, functions: Floats, request: Request) -> Floats:
    """The mean over the rows of the product of each two of these combinations of a basis."""
    inputs = numeric_part(request).inputs
    sums = np.zeros((functions.shape[1],) * 2)
    for rows in blocks(len(inputs[0]), CHUNK):
        values = times([basis.evaluate([column[rows] for column in inputs])], functions)
        sums += values.T @ values
    return sums / len(inputs[0])
