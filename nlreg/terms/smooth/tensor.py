"""te() and ti(): tensor products of splines, with a penalty for each variable (Wood 2006)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from nlreg.errors import check_flag
from nlreg.numerics.dense import solve
from nlreg.numerics.rows import Sparse, times
from nlreg.records import Floats, record, require
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.arguments import point_in, with_knots
from nlreg.terms.smooth.diagonal import diagonalised
from nlreg.terms.smooth.margins import build_margin
from nlreg.terms.smooth.registry import Margin
from nlreg.terms.smooth.s import distinct_inputs
from nlreg.terms.smooth.space import (
    MAX_FUNCTIONS,
    CombinedBasis,
    Request,
    SmoothBasis,
    Space,
    as_dense,
)
from nlreg.terms.smooth.tensor_arguments import AskedMargin, asked_margins

_DEFAULT_BS, _DEFAULT_K = "cr", 5
_LARGEST_GROWN = 400
# Past this condition number, a margin's values at even steps do not determine it reliably.
_WORST_CONDITION = 1e6


class _Products(SmoothBasis):
    """Every product of the margins' functions, the last margin changing fastest."""

    margins: tuple[SmoothBasis, ...]

    @property
    def input_count(self) -> int:
        return sum(basis.input_count or 1 for basis in self.margins)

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

    @property
    def is_costly(self) -> bool:
        return any(each.is_costly for each in self.margins)

    def validate(self) -> None:
        numeric = all(each.input_count and not each.level_names for each in self.margins)
        require(self.margins and numeric, "a margin is not a function of numbers")

    def evaluate(self, inputs: Sequence[Any]) -> Floats:
        product = np.ones((len(inputs[0]), 1))
        edges = accumulate((basis.input_count or 1 for basis in self.margins), initial=0)
        for basis, (first, end) in zip(self.margins, pairwise(edges), strict=True):
            columns = as_dense(basis.evaluate(inputs[first:end]))
            width = product.shape[1] * basis.size
            product = (product[:, :, None] * columns[:, None, :]).reshape(len(product), width)
        return product


def _kronecker(matrices: Sequence[Any]) -> Floats:
    return reduce(np.kron, matrices)


def _over_products(diagonals: Sequence[Floats]) -> Floats:
    """Each margin's diagonal penalty as a penalty on the products, in a row."""
    return np.array([grid.ravel() for grid in np.meshgrid(*diagonals, indexing="ij")])


def _narrowed(margin: Margin) -> Margin:
    """For dense products, the margin's few functions in place of the many that they combine."""
    if margin.basis.size == len(margin.penalty):
        return margin
    basis = CombinedBasis(margin.basis, margin.transform)
    return Margin(basis, np.eye(basis.size), margin.penalty, margin.shrinkage)


def tensor_space(margins: Sequence[Margin], description: str) -> Space:
    """Every product of the margins' functions, with a penalty for each margin."""
    if not all(isinstance(margin.basis, cubic.CubicBasis) for margin in margins):
        margins = list(map(_narrowed, margins))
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


def _centred(spline: Margin, request: Request) -> Margin:
    """The splines that average zero over the rows, with the penalty made diagonal again."""
    means = request.means(spline.basis) @ spline.transform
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


def _margin(asked: AskedMargin, grown: int, by_values: bool) -> tuple[Margin, int]:
    """The margin's functions, and their number as k= counts it."""
    kind, dimension = asked.kind, len(asked.request.inputs)
    request = replace(asked.request, grown=grown**dimension if kind.can_grow else 0)
    distinct = distinct_inputs(request, most=4)[0]
    if dimension > 1 or kind.has_regions:
        margin = kind.surface_margin(request, asked.k, _DEFAULT_K**dimension)
    else:
        margin = build_margin(
            request, kind, name=request.names[0], distinct=distinct, k=asked.k, default_k=_DEFAULT_K
        )
    if margin.separate is not None or kind.omits_null_space:
        request.fail(
            "a margin must have one penalty and keep its unpenalised part. So it cannot be "
            "adaptive, have a third m for B-splines, or have a second m of 0. Smooth it in an s() "
            "of its own."
        )
    size = kind.k_of(margin)
    if asked.centred:
        margin = _centred(margin, request)
    if dimension == 1 and not kind.has_values_as_coefficients:
        if by_values:
            margin = _by_even_values(margin, distinct)
        elif kind.is_truncated:
            request.fail(f'np=FALSE is not offered with bs="{kind.name}". Drop it, or use bs="ps".')
    return margin, size


def _tensor(request: Request, *, interaction_only: bool) -> Space:
    if interaction_only and "pc" in request.options:
        request.fail("pc= is not offered in ti(), whose margins are centred. Use te() or s().")
    own = {"mc": True} if interaction_only else {"pc": None}
    given = {"mc": False, "pc": None} | request.arguments(
        k=None, bs=_DEFAULT_BS, fx=False, m=None, d=None, xt=None, knots=None, np=True, **own
    )
    request, count = with_knots(request, given["knots"]), len(request.numbers(1, 4))
    asked = asked_margins(request, given)
    if math.prod(each.k for each in asked if isinstance(each.k, float)) > MAX_FUNCTIONS:
        request.fail(f"the product of the margins' k may be at most {MAX_FUNCTIONS:,}.")
    # The variables share the growth equally.
    grown, most = (round(size ** (1 / count)) for size in (request.grown, _LARGEST_GROWN))
    by_values = check_flag(f"In {request.label}: np", given["np"])
    margins, sizes = zip(*(_margin(each, grown, by_values) for each in asked), strict=True)
    if math.prod(sizes) > 2 * MAX_FUNCTIONS:
        request.fail(f"it would have {math.prod(sizes):,} functions. Give the margins a smaller k.")
    space = replace(
        tensor_space(margins, f"tensor product, k = {' × '.join(map(str, sizes))}"),
        has_constant=not any(each.centred for each in asked),
        k=math.prod(sizes),
        frees_lines=all(each.kind.frees_lines for each in asked),
        zero_at=point_in(request, given["pc"]),
    )
    if all(each.unpenalised for each in asked):
        return replace(space, unpenalised=True)
    kept = np.array([[not each.unpenalised] for each in asked])
    space = replace(space, penalties=space.penalties * kept)
    if not kept.all() or any(each.k is not None for each in asked):
        return space
    largest = [_largest(each, size, most) for each, size in zip(asked, sizes, strict=True)]
    if not any(each.kind.can_grow for each in asked):
        return space
    bins = cubic.fine_bins(distinct_inputs(request, most=4), space.k)
    return replace(space, most=math.prod(largest), bins=bins)


def _largest(asked: AskedMargin, size: int, most: int) -> int:
    """The size to which a margin may grow, if each of its variables may have `most`."""
    request = asked.request
    if not asked.kind.can_grow or request.names[0] in request.knots:
        return size
    return math.prod(min(len(values), most) for values in distinct_inputs(request, most=4))


def te(request: Request) -> Space:
    """The whole surface, with its main effects."""
    return _tensor(request, interaction_only=False)


def ti(request: Request) -> Space:
    """The interaction alone: every margin is centred, so the main effects are left out."""
    return _tensor(request, interaction_only=True)
