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
from nlreg.records import Floats, record
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.s import SPLINES, distinct_inputs, margin, unless_default
from nlreg.terms.smooth.shrinkage import shrunk
from nlreg.terms.smooth.space import MAX_FUNCTIONS, Basis, Request, Space, diagonalised

_LARGEST_GROWN = 400
# Past this condition number, a margin's values at even steps do not determine it reliably.
_WORST_CONDITION = 1e6


@record("tensor_basis")
class TensorBasis(Basis):
    """Every product of the margins' functions, the last margin changing fastest."""

    margins: tuple[cubic.CubicBasis, ...]

    @property
    def input_count(self) -> int:
        return len(self.margins)

    @property
    def size(self) -> int:
        return math.prod(basis.size for basis in self.margins)

    def evaluate(self, inputs: Sequence[Any]) -> Sparse:
        parts = (basis.evaluate([x]) for basis, x in zip(self.margins, inputs, strict=True))
        return reduce(_product, parts)


def _product(a: Sparse, b: Sparse) -> Sparse:
    """Each non-zero of `a` times the single run of `b` is a run of the product."""
    runs, n = len(a.start) * 4, a.shape[0]
    start = np.ascontiguousarray(a.columns().transpose(0, 2, 1)).reshape(runs, n) * b.size + b.start
    values = np.multiply(a.values.transpose(0, 2, 1).reshape(runs, n, 1), b.values, order="C")
    return Sparse(start, values, a.size * b.size)


def kronecker(matrices: Sequence[Any]) -> Floats:
    return reduce(np.kron, matrices)


def _over_products(diagonals: Sequence[Floats]) -> Floats:
    """Each margin's diagonal penalty as a penalty on the products, in a row."""
    return np.array([grid.ravel() for grid in np.meshgrid(*diagonals, indexing="ij")])


def tensor_space(margins: Sequence[cubic.Margin], description: str) -> Space:
    penalties = _over_products([spline.penalty for spline in margins])
    basis = TensorBasis(tuple(spline.basis for spline in margins))
    return Space(basis, kronecker([m.transform for m in margins]), penalties, description)


def _centred(spline: cubic.Margin, x: Floats) -> cubic.Margin:
    """The splines that average zero over x, with the penalty made diagonal again."""
    means = spline.basis.means([x]) @ spline.transform
    centred = np.vstack([-means[1:] / means[0], np.eye(len(means) - 1)])
    free = spline.penalty[1:] == 0
    root = np.diag(np.sqrt(spline.penalty))
    columns, penalty = diagonalised(centred[:, free], centred[:, ~free], root)
    return _recombined(spline, columns, penalty)


def _by_even_values(spline: cubic.Margin, distinct: Floats) -> cubic.Margin:
    """The same splines, orthonormal at even steps over the range: mgcv's `np=TRUE`.

    The other margins' penalties are then summed over those steps (Wood 2006, section 2.2).
    """
    steps = np.linspace(distinct[0], distinct[-1], len(spline.penalty))
    values = times([spline.basis.evaluate([steps])], spline.transform)
    if np.linalg.cond(values) > _WORST_CONDITION:
        return spline
    inverse = solve(values, np.eye(len(values)))
    root = np.sqrt(spline.penalty)[:, None] * inverse
    columns, penalty = diagonalised(values[:, spline.penalty == 0], None, root)
    return _recombined(spline, inverse @ columns, penalty)


def _recombined(spline: cubic.Margin, columns: Floats, penalty: Floats) -> cubic.Margin:
    """The combinations `columns` of the splines, in which the penalty is `penalty`."""
    shrinkage = spline.shrinkage
    if shrinkage is not None:
        shrinkage = np.where(penalty == 0, shrinkage @ columns**2, 0)
    return replace(
        spline, transform=spline.transform @ columns, penalty=penalty, shrinkage=shrinkage
    )


def _tensor(request: Request, pure: bool) -> Space:
    given, inputs = request.arguments(k=None, bs="cr", fx=False), request.numbers(1, 4)
    each = {}
    for name in ("k", "bs"):
        each[name] = given[name] if isinstance(given[name], tuple) else (given[name],) * len(inputs)
        if len(each[name]) != len(inputs):
            request.fail(f"{name} needs one value, or one for each of the {len(inputs)} variables.")
    each["k"] = tuple(map(unless_default, each["k"]))
    if math.prod(k if isinstance(k, float) else 1 for k in each["k"]) > MAX_FUNCTIONS:
        request.fail(f"the product of the margins' k may be at most {MAX_FUNCTIONS:,}.")
    default = max(5, round(request.grown ** (1 / len(inputs))))
    margins, sizes, values = [], [], distinct_inputs(request, 4)
    for name, x, distinct, k, kind in zip(
        request.names, inputs, values, each["k"], each["bs"], strict=True
    ):
        check_choice(f"In {request.label}: bs", kind, SPLINES)
        spline = margin(replace(request, grown=0), name, distinct, kind, k, default)
        sizes.append(len(spline.penalty) + (kind == "cc"))
        if pure:
            spline = _centred(spline, x)
        # The coefficients of the other kinds already are values, at the knots.
        margins.append(_by_even_values(spline, distinct) if kind in ("tp", "ts", "ps") else spline)
    growing = all(k is None for k in each["k"])
    room = (min(len(distinct), round(_LARGEST_GROWN ** (1 / len(inputs)))) for distinct in values)
    space = replace(
        tensor_space(margins, f"tensor product, k = {' × '.join(map(str, sizes))}"),
        has_constant=not pure,
        k=math.prod(sizes),
        most=math.prod(room) if growing else 0,
        bins=cubic.fine_bins(values, math.prod(sizes)) if growing else (),
    )
    if check_flag(f"In {request.label}: fx", given["fx"]):
        return replace(space, unpenalised=True, most=0)
    shrinkages = [np.zeros_like(m.penalty) if m.shrinkage is None else m.shrinkage for m in margins]
    return shrunk(space, _over_products(shrinkages))


def te(request: Request) -> Space:
    return _tensor(request, pure=False)


def ti(request: Request) -> Space:
    """The interaction alone: every margin is centred, so the main effects are left out."""
    return _tensor(request, pure=True)
