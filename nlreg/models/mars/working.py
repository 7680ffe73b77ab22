"""What the passes fit when the response has a family or an offset."""

import numpy as np

from nlreg.families import Family
from nlreg.models.additive.engine.simple_fits import null_means
from nlreg.records import Floats


def search_response(
    family: Family, y: Floats, weights: Floats, offset: Floats | None
) -> tuple[Floats, Floats]:
    """The response and the weights by which terms are chosen.

    Without an offset they are the data's own, as in earth. With one they are the working response
    and weights of the null model, so that a term's gain is its score statistic.

    Several classes have an indicator each, over the root of its share. A term's gain is then its
    score statistic too, and rare classes count for as much as they should.
    """
    if family.has_class_columns:
        indicators = family.observed(y)
        shares = weights @ indicators / weights.sum()
        return indicators[:, shares > 0] / np.sqrt(shares[shares > 0]), weights
    if offset is None:
        return y, weights
    if family.is_linear:
        return y - offset, weights
    means = null_means(family, y, weights, offset)
    working_weights, residuals = family.working(y, means, weights)
    return family.linear_predictor(means) - offset + residuals, working_weights
