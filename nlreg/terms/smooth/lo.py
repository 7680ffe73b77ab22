"""lo(): the smoother of loess(), evaluated at vertices and interpolated by cubic splines."""

from dataclasses import replace

import numpy as np

from nlreg.errors import check_count, check_flag, check_number
from nlreg.numerics.dense import solve
from nlreg.numerics.local.regression import LocalFits, anchors, neighbour_count, predictor_scales
from nlreg.numerics.rows import Part, times
from nlreg.numerics.ties import distinct_values
from nlreg.records import Floats
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.registry import Margin
from nlreg.terms.smooth.space import Request, Space
from nlreg.terms.smooth.tensor import tensor_space

# For 1 to 4 variables: vertices along each across one neighbourhood, the fewest and the most.
_VERTICES = ((20, 64, 400), (11, 14, 30), (6, 7, 9), (4, 5, 5))

# A local fit reproduces some functions exactly, and another term may span them too. Multiplying the
# smoother by just under 1 gives such a function to the term that is not smoothed.
_SHRINK = 1 - 1e-7
# The penalty on a surface's roughest function, which determines it where the points have no weight.
_ROUGHNESS = 1e-4


def _with_unit_penalty(spline: Margin) -> Margin:
    """The spline with a typical penalty of 1, so that one wild value cannot stiffen its margin."""
    penalised = spline.penalty[2:]
    return (
        replace(spline, penalty=spline.penalty / np.median(penalised)) if len(penalised) else spline
    )


def lo(request: Request) -> Space:
    """A tensor product of natural splines, with the smoother that fits them by loess."""
    given = request.arguments("span", span=0.5, degree=1, normalize=True)
    inputs = request.with_exact_ties().numbers(1, 4)
    span = check_number(f"In {request.label}: span", given["span"], above=0)
    degree = check_count(f"In {request.label}: degree", given["degree"], most=2)
    normalize = check_flag(f"In {request.label}: normalize", given["normalize"])
    n, d = len(inputs[0]), len(inputs)
    needed = d + 2 if degree == 1 else (d + 1) * (d + 2) // 2 + 1
    if neighbour_count(n, span) < needed:
        request.fail(
            f"a neighbourhood needs {needed} rows, so span must be {needed / n:.3g} or more."
        )
    across, fewest, most = _VERTICES[d - 1]
    count = int(min(max(across / span ** (1 / d), fewest), most))
    margins = [cubic.natural(cubic.spaced_knots(distinct_values(x), count)) for x in inputs]
    space = tensor_space(
        [_with_unit_penalty(spline) for spline in margins],
        f"local regression, span {span:g}, degree {degree}",
    )
    transform = space.transform
    assert transform is not None

    # The constant and the lines are fitted with the parametric terms; the smoother fits the rest.
    degrees = np.indices([len(spline.penalty) for spline in margins]).sum(axis=0).ravel()
    penalty = space.penalties.sum(axis=0)
    penalised = degrees > 1
    penalty[penalised & (penalty == 0)] = penalty[penalty > 0].min(initial=1)
    space = replace(space, penalties=penalty[None])
    if not penalised.any():
        return replace(space, df=1)

    x = np.column_stack(inputs)
    grids = np.meshgrid(*(spline.basis.breaks for spline in margins), indexing="ij")
    vertices, centre = np.column_stack([grid.ravel() for grid in grids]), x[0]
    # Without normalising, any common scale gives the same fit.
    scales = predictor_scales(x) if normalize and d > 1 else np.ptp(x[:, 0])

    def basis(points: Floats) -> Part:
        return space.basis.evaluate((points * scales + centre).T)

    x, points = (x - centre) / scales, (vertices - centre) / scales
    if d == 1:  # every vertex is a row, and the splines' values there are orthonormal
        from_values = margins[0].values[:, penalised].T
    else:
        points, point_weights = anchors(x, points, span, degree)
        design = times([basis(points)], transform)
        roughness = _ROUGHNESS * penalty / penalty[penalised].max()
        weighted = design.T * point_weights
        from_values = solve(weighted @ design + np.diag(roughness), weighted)[penalised]
    fits = LocalFits(x=x, at=points, span=span, degree=degree, functions=basis)

    def smoother(weights: Floats) -> Floats:
        return _SHRINK * from_values @ fits(weights)

    return replace(space, smoother=smoother)
