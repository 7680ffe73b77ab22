"""How a model that is given no `family` reads its response: as classes, or as numbers."""

from dataclasses import replace

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.levels import learn_levels
from nlreg.errors import DataError
from nlreg.families import GAUSSIAN, Binomial, Family, Multinomial
from nlreg.formula.language.values import as_factor
from nlreg.formula.sample import Sample

# More whole numbers than this are more likely counts or scores than the codes of classes.
_MOST_NUMBERED = 30


def default_family(sample: Sample) -> Family:
    """Binomial for two classes, for 0 and 1, or for cbind(successes, failures); multinomial for
    more classes; and Gaussian for other numbers."""
    y = sample.y
    if isinstance(y, Factor):
        return Multinomial() if len(y.levels) > 2 else Binomial()
    return Binomial() if y is not None and (y.ndim > 1 or is_zero_or_one(sample)) else GAUSSIAN


def is_zero_or_one(sample: Sample) -> bool:
    """Whether the response is a logical, or numbers that are both 0 and 1 and nothing else."""
    y = sample.y
    if not isinstance(y, np.ndarray) or y.ndim > 1:
        return False
    return bool(y.min() == 0 and y.max() == 1 and (y == y * y).all())


def numbers_as_classes(sample: Sample, cure: str) -> Sample:
    """The sample, if its response can be classes. Two codes other than 0 and 1 become a factor.

    Those that the binomial or the multinomial family reads stay numbers, as they do in glm.
    """
    y, design = sample.y, sample.design
    if not isinstance(y, np.ndarray) or design.outcome is None or is_zero_or_one(sample):
        return sample
    label = design.response_label
    if y.ndim > 1:
        raise DataError(
            f"The response {label} has {y.shape[1]} columns, and not one class for each row. Give "
            "each class a row of its own, with its count in weights=."
        )
    count = len(np.unique(y))
    if (y % 1).any() or count > _MOST_NUMBERED:
        raise DataError(
            f"The response {label} holds measurements, and not classes. {cure}, or write "
            f"factor({label}) if each value is a class."
        )
    if count > 2:
        return sample
    levels = learn_levels(classes := as_factor(y))
    design = replace(design, outcome=replace(design.outcome, levels=levels))
    return replace(sample, y=levels(classes), design=design)
