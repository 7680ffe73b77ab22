"""The output units of a network for classes or counts, whose loss is the family's deviance."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from nlreg.families import Family
from nlreg.models.nnet.kernels import EXPONENTIAL, LOGISTIC, SOFTMAX
from nlreg.records import Floats


def output_count(family: Family) -> int:
    """A softmax has a unit for every class, the first too, so that the decay treats all alike."""
    return len(family.classes) if family.is_multivariate else 1


def links_of(outputs: Floats) -> Floats:
    """The family's linear predictors, from a column for each output unit."""
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs[:, 1:] - outputs[:, :1]


@dataclass(frozen=True)
class Likelihood:
    """A family with its canonical link. `offset` has a column to add to each output unit."""

    family: Family
    offset: Floats

    def take(self, rows: Any) -> Self:
        return replace(self, offset=self.offset[rows])

    def shifted(self, by: Floats | float) -> Self:
        return replace(self, offset=self.offset + by)

    @property
    def activation(self) -> int:
        """The inverse link, as the kernel takes it."""
        if self.family.is_multivariate:
            return SOFTMAX
        return LOGISTIC if self.family.is_categorical else EXPONENTIAL

    def means(self, outputs: Floats) -> Floats:
        return self.family.mean(links_of(outputs + self.offset))

    def observed(self, y: Floats) -> Floats:
        """The target of each output unit."""
        return self.family.observed(y).reshape(len(y), -1)

    def least_loss(self, y: Floats) -> Floats:
        """Each row's part of the kernel's loss at a perfect fit."""
        if self.activation == LOGISTIC:
            return -xlogy(y, y) - xlogy(1 - y, 1 - y)
        return y - xlogy(y, y) if self.activation == EXPONENTIAL else np.zeros(len(y))

    def variance(self, y: Floats) -> float:
        """About the variance of a row under a constant fit, which sets the size of the loss."""
        mean = self.observed(y).mean(axis=0)
        variances = mean * (1 - mean) if self.family.is_categorical else mean
        return max(float(variances.sum()), 1 / len(y))

    def information_roots(self, outputs: Floats) -> Floats:
        """For each row, the matrix R for which R'R is the information on its outputs.

        A softmax's is diag(p) − pp', the sum over classes c of p꜀ (e꜀ − p)(e꜀ − p)'.
        """
        means = self.means(outputs)
        if means.ndim == 1:
            return np.sqrt(self.family.variance(means))[:, None, None]
        return np.sqrt(means)[:, :, None] * (np.eye(means.shape[1]) - means[:, None, :])
