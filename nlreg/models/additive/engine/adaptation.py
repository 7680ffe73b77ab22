"""The penalty of a monotone smooth, eased where the curve is steep and raised where it is flat.

Where a monotone curve is nearly flat it has no room to bend. So each difference of its slope gets a
prior deviation in proportion to the slope there, as a first fit estimates it. Pya and Wood's (2015)
penalty on the logarithm of the slope has the same effect.
"""

from dataclasses import replace

import numpy as np

from nlreg.models.additive.engine.predictors import Predictors
from nlreg.models.additive.engine.steps import Step
from nlreg.records import Floats

# The shares of the slope's own variance and of its change over a tenth of the knots that count
# toward its size, and the floor, as a share of its mean. They were tuned on the truths of
# benchmarks/studies/shapes.py, where the error is insensitive to them.
_OF_VARIANCE, _OF_CHANGE, _FLOOR = 0.5, 0.5, 0.05
# Factors this near to 1 are those of a line, and are not worth a second fit.
_EVEN = 0.01


def adapted(predictors: Predictors, step: Step) -> Predictors | None:
    """The predictors with such penalties, from the last `step` of a fit; None if none changes."""
    if predictors.cone is None or step.choice is None:
        return None
    equations, criterion = step.equations, step.choice.criterion
    products, solution = equations.products, equations.solutions.at(step.kept_penalty)
    squares = max(products.squares - float(solution.beta @ products.score), 0)
    dispersion = criterion.dispersion or squares / criterion.n
    beta, curves, has_changed = equations.origin + solution.beta, [], False
    for curve, _, at in predictors.curves:
        if curve.shape is not None and curve.shape.slopes is not None and not curve.is_fixed:
            slopes = curve.shape.slopes
            own = equations.identified.kept.searchsorted(curve.shape.on(at)[0])
            variances = dispersion * np.square(slopes @ solution.root[own]).sum(axis=1)
            factors = _factors(slopes @ beta[own], variances)
            has_changed |= bool(curve.wiggly.any() and np.abs(factors - 1).max() > _EVEN)
            penalties = curve.penalties.copy()
            penalties[:, -len(factors) :] *= factors
            # Without its slopes, a fit that starts from this one does not adapt again.
            curve = replace(curve, penalties=penalties, shape=replace(curve.shape, slopes=None))
        curves.append(curve)
    if not has_changed:
        return None
    rest = iter(curves)
    layouts = [
        replace(layout, curves=[next(rest) for _ in layout.curves]) for layout in predictors.layouts
    ]
    return replace(predictors, layouts=layouts)


def _factors(slopes: Floats, variances: Floats) -> Floats:
    """What each penalty is multiplied by. The prior variances keep their mean."""
    sizes = np.sqrt(slopes**2 + _OF_VARIANCE * variances)
    if len(slopes) < 2 or not sizes.any():
        return np.ones(len(slopes))
    changes = np.abs(np.gradient(slopes)) * len(slopes) / 10
    prior = ((sizes + _OF_CHANGE * changes) / sizes.mean() + _FLOOR) ** 2
    return prior.mean() / prior
