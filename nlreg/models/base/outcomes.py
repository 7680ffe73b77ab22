"""How a model that is given no `family` reads its response: as classes, or as numbers."""

import numpy as np

from nlreg.data.columns import Factor
from nlreg.errors import warn
from nlreg.families import GAUSSIAN, Binomial, Family, Multinomial
from nlreg.formula.sample import Sample


def default_family(sample: Sample) -> Family:
    """Binomial for two classes or for cbind(successes, failures), multinomial for more classes, and
    Gaussian for numbers."""
    y = sample.y
    if isinstance(y, Factor):
        return Multinomial() if len(y.levels) > 2 else Binomial()
    return Binomial() if y is not None and y.ndim > 1 else GAUSSIAN


def is_zero_or_one(sample: Sample) -> bool:
    """Whether the response is a logical, or numbers that are both 0 and 1 and nothing else."""
    y = sample.y
    if not isinstance(y, np.ndarray) or y.ndim > 1:
        return False
    return bool(y.min() == 0 and y.max() == 1 and (y == y * y).all())


def warn_if_binary(sample: Sample, name: str) -> None:
    """Lead to probabilities a user of the function `name` who gave it no family."""
    if is_zero_or_one(sample):
        warn(
            f"The response {sample.design.response_label} is 0 or 1, and {name}() has fitted it as "
            "a number, by least squares. For probabilities, give family='binomial'. To fit the "
            "number without this warning, give family='gaussian'."
        )
