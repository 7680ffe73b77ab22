"""What the models that learn either numbers or classes from a design matrix share."""

from dataclasses import field
from typing import Any

import numpy as np

from nlreg.errors import DataError
from nlreg.families import GAUSSIAN, Family, Response
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.matrix import FittedMatrix
from nlreg.models.base.outcomes import default_family
from nlreg.models.base.response import check_class_count, read_response
from nlreg.records import Floats, record, require, shapes


def is_plain(family: Family) -> bool:
    """Whether it is least squares, or a likelihood of classes or counts with its canonical link."""
    is_canonical = family.link == family.canonical_link and family.mean_is_expected
    return is_canonical and family.has_likelihood and (family.is_linear or family.is_discrete)


def class_weights(response: Response) -> Floats:
    """The total weight of each class of a categorical response."""
    totals = response.weights @ response.family.observed(response.y)
    return totals if totals.ndim else np.array([response.weights.sum() - totals, totals])


def class_shares(response: Response) -> Floats:
    """The share of each class. One that a fold lacks counts as half a row, and stays possible."""
    totals = class_weights(response)
    totals = np.where(totals > 0, totals, response.weights.mean() / 2)
    return totals / totals.sum()


@record("learner")
class FittedLearner(FittedMatrix):
    """`learned_family` is the family as it read the response, or None for least squares."""

    learned_family: Family | None = field(default=None, kw_only=True)

    def validate(self) -> None:
        super().validate()
        family = self.family
        require(is_plain(family), "the family is not one that it fits")
        require(len(family.classes) > 1 or not family.is_multivariate, "it has no classes")
        if self.digest is not None and family.is_categorical:
            shapes(self, {"k": self.class_count}, class_totals="k")

    @property
    def family(self) -> Family:
        return self.learned_family or GAUSSIAN

    @property
    def class_count(self) -> int:
        """The number of classes of a categorical response."""
        return len(self.family.classes) or 2

    @classmethod
    def family_for(cls, options: Any, sample: Sample) -> Family:
        return options.family or default_family(sample)

    @classmethod
    def prepare(cls, call: Call) -> tuple[Call, Sample]:
        call, sample = super().prepare(call)
        sample = cls.checked(call.options, sample)
        family, label = cls.family_for(call.options, sample), sample.design.response_label
        if family.is_categorical:
            _check_classes(read_response(sample, family), label or "")
        return call, sample

    @classmethod
    def checked(cls, options: Any, sample: Sample) -> Sample:
        """The sample to fit, unless its response is refused."""
        return sample

    @classmethod
    def response_of(cls, options: Any, sample: Sample) -> Response:
        return read_response(sample, cls.family_for(options, sample))

    @from_rows
    def class_totals(self) -> Floats | None:
        """The weight of each class in the training rows."""
        return class_weights(self.response) if self.family.is_categorical else None

    @from_rows
    def constant_columns(self) -> tuple[str, ...]:
        """The columns of the design matrix that have one value in the training rows."""
        if self.training is None:  # a file from before these were kept
            return ()
        x = self.design.matrix(self.sample.scope)
        return tuple(self.design.names[at] for at in np.flatnonzero((x == x[0]).all(axis=0)))


def _check_classes(response: Response, label: str) -> None:
    check_class_count(response.family, label)
    if not response.family.classes and (response.y.max() == 0 or response.y.min() == 1):
        raise DataError(
            f"The response {label} has the one class {response.y.max():.0f} in the rows used; it "
            "needs two. Check subset= and missing values."
        )
