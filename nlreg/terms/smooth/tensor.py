"""te() and ti(): tensor products of splines, with a penalty for each variable (Wood 2006)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from nlreg.errors import check_choice, check_flag
from nlreg.numerics.dense import solve
from nlreg.numerics.rows import Sparse, times
from nlreg.records import Floats, record, require
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.diagonal import diagonalised
from nlreg.terms.smooth.margins import build_margin, unless_default
from nlreg.terms.smooth.registry import BASIS_TYPES, BasisType, Margin
from nlreg.terms.smooth.s import distinct_inputs
from nlreg.terms.smooth.space import MAX_FUNCTIONS, Request, SmoothBasis, Space

_DEFAULT_BS, _DEFAULT_K = "cr", 5
_LARGEST_GROWN = 400
# Past this condition number, a margin's values at even steps do not determine it reliably.
_WORST_CONDITION = 1e6


class _Products(SmoothBasis):
    """Every product of the margins' functions, the last margin changing fastest."""

    margins: tuple[SmoothBasis, ...]

    @property
    def input_count(self) -> int:
        return len(self.margins)

    @property
    def size(self) -> int:
        return math.prod(basis.size for basis in self.margins)


@record("tensor_basis")
class TensorBasis(_Products):
    """Products of B-splines, of which a row has few that are not zero."""

    margins: tuple[cubic.CubicBasis, ...]

    def evaluate(self, inputs: Sequence[Any]) -> Sparse:
        parts = (basis.evaluate([x]) for basis, x in zip(self.margins, inputs, strict=True))
        return reduce(_product, parts)


def _product(a: Sparse, b: Sparse) -> Sparse:
    """Each non-zero of `a` times the single run of `b` is a run of the product."""
    runs, n = len(a.start) * 4, a.shape[0]
    start = np.ascontiguousarray(a.columns().transpose(0, 2, 1)).reshape(runs, n) * b.size + b.start
    values = np.multiply(a.values.transpose(0, 2, 1).reshape(runs, n, 1), b.values, order="C")
    return Sparse(start, values, a.size * b.size)


@record("dense_tensor_basis")
class DenseTensorBasis(_Products):
    """Products in which some margin is not made of B-splines."""

    margins: tuple[SmoothBasis, ...]

    def validate(self) -> None:
        numeric = all(each.input_count == 1 and not each.level_names for each in self.margins)
        require(self.margins and numeric, "a margin is not a function of one number")

    def evaluate(self, inputs: Sequence[Any]) -> Floats:
        product = np.ones((len(inputs[0]), 1))
        for basis, x in zip(self.margins, inputs, strict=True):
            part = basis.evaluate([x])
            columns = times([part], np.eye(basis.size)) if isinstance(part, Sparse) else part
            width = product.shape[1] * basis.size
            product = (product[:, :, None] * columns[:, None, :]).reshape(len(x), width)
        return product


def _kronecker(matrices: Sequence[Any]) -> Floats:
    return reduce(np.kron, matrices)


def _over_products(diagonals: Sequence[Floats]) -> Floats:
    """Each margin's diagonal penalty as a penalty on the products, in a row."""
    return np.array([grid.ravel() for grid in np.meshgrid(*diagonals, indexing="ij")])


def tensor_space(margins: Sequence[Margin], description: str) -> Space:
    """Every product of the margins' functions, with a penalty for each margin."""
    bases = tuple(margin.basis for margin in margins)
    splines = tuple(basis for basis in bases if isinstance(basis, cubic.CubicBasis))
    shrinkage = None
    if any(margin.shrinkage is not None for margin in margins):
        shrinkage = _over_products(
            [np.zeros_like(m.penalty) if m.shrinkage is None else m.shrinkage for m in margins]
        )
    return Space(
        basis=TensorBasis(splines) if len(splines) == len(bases) else DenseTensorBasis(bases),
        transform=_kronecker([margin.transform for margin in margins]),
        penalties=_over_products([margin.penalty for margin in margins]),
        description=description,
        shrinkage=shrinkage,
    )


def _centred(spline: Margin, x: Floats) -> Margin:
    """The splines that average zero over x, with the penalty made diagonal again."""
    means = spline.basis.means([x]) @ spline.transform
    centred = np.vstack([-means[1:] / means[0], np.eye(len(means) - 1)])
    free = spline.penalty[1:] == 0
    root = np.diag(np.sqrt(spline.penalty))
    columns, penalty = diagonalised(null=centred[:, free], root=root, span=centred[:, ~free])
    return _recombined(spline, columns, penalty)


def _by_even_values(spline: Margin, distinct: Floats) -> Margin:
    """The same splines, orthonormal at even steps over the range: mgcv's `np=TRUE`.

    The other margins' penalties are then summed over those steps (Wood 2006, section 2.2).
    """
    steps = np.linspace(distinct[0], distinct[-1], len(spline.penalty))
    values = times([spline.basis.evaluate([steps])], spline.transform)
    if np.linalg.cond(values) > _WORST_CONDITION:
        return spline
    inverse = solve(values, np.eye(len(values)))
    root = np.sqrt(spline.penalty)[:, None] * inverse
    columns, penalty = diagonalised(null=values[:, spline.penalty == 0], root=root)
    return _recombined(spline, inverse @ columns, penalty)


def _recombined(spline: Margin, columns: Floats, penalty: Floats) -> Margin:
    """The combinations `columns` of the splines, in which the penalty is `penalty`."""
    shrinkage = spline.shrinkage
    if shrinkage is not None:
        shrinkage = np.where(penalty == 0, shrinkage @ columns**2, 0)
    return Margin(spline.basis, spline.transform @ columns, penalty, shrinkage)


def _for_each_variable(request: Request, argument: str, value: Any) -> tuple[Any, ...]:
    count = len(request.inputs)
    if not isinstance(value, tuple):
        return (value,) * count
    if len(value) != count:
        request.fail(f"{argument} needs one value, or one for each of the {count} variables.")
    return value


def _margin_type(request: Request, bs: Any) -> BasisType:
    choices = sorted(name for name, kind in BASIS_TYPES.items() if not kind.is_random)
    return BASIS_TYPES[check_choice(f"In {request.label}: bs", bs, choices)]


def _tensor(request: Request, *, interaction_only: bool) -> Space:
    given, inputs = request.arguments(k=None, bs=_DEFAULT_BS, fx=False), request.numbers(1, 4)
    ks = [unless_default(k) for k in _for_each_variable(request, "k", given["k"])]
    kinds = [_margin_type(request, bs) for bs in _for_each_variable(request, "bs", given["bs"])]
    if math.prod(k for k in ks if isinstance(k, float)) > MAX_FUNCTIONS:
        request.fail(f"the product of the margins' k may be at most {MAX_FUNCTIONS:,}.")
    # The margins share the growth equally.
    grown, most = (round(size ** (1 / len(inputs))) for size in (request.grown, _LARGEST_GROWN))
    values = distinct_inputs(request, most=4)
    margins, sizes, largest_sizes = [], [], []
    for name, x, distinct, k, kind in zip(request.names, inputs, values, ks, kinds, strict=True):
        margin = build_margin(
            replace(request, grown=grown if kind.can_grow else 0),
            kind,
            name=name,
            distinct=distinct,
            k=k,
            default_k=_DEFAULT_K,
        )
        sizes.append(kind.k_of(margin))
        largest_sizes.append(min(len(distinct), most) if kind.can_grow else sizes[-1])
        if interaction_only:
            margin = _centred(margin, x)
        if not kind.has_values_as_coefficients:
            margin = _by_even_values(margin, distinct)
        margins.append(margin)
    space = tensor_space(margins, f"tensor product, k = {' × '.join(map(str, sizes))}")
    space = replace(space, has_constant=not interaction_only, k=math.prod(sizes))
    if check_flag(f"In {request.label}: fx", given["fx"]):
        return replace(space, unpenalised=True)
    if all(k is None for k in ks) and any(kind.can_grow for kind in kinds):
        return replace(space, most=math.prod(largest_sizes), bins=cubic.fine_bins(values, space.k))
    return space


def te(request: Request) -> Space:
    """The whole surface, with its main effects."""
    return _tensor(request, interaction_only=False)


def ti(request: Request) -> Space:
    """The interaction alone: every margin is centred, so the main effects are left out."""
    return _tensor(request, interaction_only=True)
