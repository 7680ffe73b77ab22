"""lo(): the smoother of loess(), evaluated at vertices and interpolated by cubic splines."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from nlreg.errors import check_count, check_number
from nlreg.records import Floats
from nlreg.solvers.local import LocalFits, neighbour_count, predictor_scales
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.space import Request, Space
from nlreg.terms.smooth.tensor import kronecker, tensor_space

# For 1 to 4 variables: vertices along each across one neighbourhood, the fewest and the most.
_VERTICES = ((20, 64, 400), (11, 14, 30), (6, 7, 9), (4, 5, 5))


def lo(request: Request) -> Space:
    given, inputs = request.arguments("span", span=0.5, degree=1), request.numbers(1, 4)
    span = check_number(f"In {request.label}: span", given["span"], above=0)
    degree = check_count(f"In {request.label}: degree", given["degree"], most=2)
    n, d = len(inputs[0]), len(inputs)
    needed = d + 2 if degree == 1 else (d + 1) * (d + 2) // 2 + 1
    if neighbour_count(n, span) < needed:
        request.fail(
            f"a neighbourhood needs {needed} rows, so span must be {needed / n:.3g} or more."
        )
    across, fewest, most = _VERTICES[d - 1]
    count = int(np.clip(across / span ** (1 / d), fewest, most))
    margins = [cubic.natural(cubic.spread_knots(cubic.distinct_values(x), count)) for x in inputs]
    space = tensor_space(margins, f"local regression, span {span:g}, degree {degree}")
    assert space.transform is not None

    # The constant and the lines are fitted with the parametric terms; the smoother fits the rest.
    degrees = np.indices([len(spline.penalty) for spline in margins]).sum(axis=0).ravel()
    penalty = space.penalties.sum(axis=0)
    wiggly = degrees > 1
    penalty[wiggly & (penalty == 0)] = penalty[penalty > 0].min(initial=1)
    space = replace(space, penalties=penalty[None])
    if not wiggly.any():
        return replace(space, df=1)

    x = np.column_stack(inputs)
    grids = np.meshgrid(*(spline.basis.breaks for spline in margins), indexing="ij")
    vertices, centre, scales = (
        np.column_stack([g.ravel() for g in grids]),
        x[0],
        predictor_scales(x),
    )
    fits = LocalFits((x - centre) / scales, (vertices - centre) / scales, span, degree)
    part = space.basis.evaluate(inputs)
    values, columns = (a.transpose(1, 0, 2).ravel() for a in (part.values, part.columns()))  # type: ignore[union-attr]
    basis = csr_array((values, columns, np.arange(n + 1) * 4**d), part.shape)
    from_values = kronecker([spline.values for spline in margins])[:, wiggly].T
    functions = space.transform[:, wiggly]  # type: ignore[index]

    def smoother(weights: Floats) -> Floats:
        return from_values @ fits(weights, basis) @ functions

    return replace(space, smoother=smoother)
