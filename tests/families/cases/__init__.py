"""True models from which each family's data are simulated. Each file here lists its `CASES`."""

import importlib
import pkgutil
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nlreg.families import Family


@dataclass(frozen=True)
class Case:
    """`spelling` is the argument `family`, and `truth` has the true values of its own parameters.

    Each linear predictor is its level plus its amplitude times a curve: the first in x, the second
    in z, and any others constant. u has no effect. `has_units` says that the response can be
    multiplied by any positive number.
    """

    spelling: str
    truth: Family
    levels: tuple[float, ...]
    amplitudes: tuple[float, ...]
    has_units: bool = False
    dispersion: float = 1.0

    def formula(self, more=""):
        first = f"y ~ s(x){more}"
        if self.truth.predictors == 1:
            return first
        return [first, "~ s(z)", *["~ 1"] * (self.truth.predictors - 2)]

    def links(self, data):
        """A column for each linear predictor."""
        eta = np.tile(np.array(self.levels, float), (len(data), 1))
        curves = np.sin(2 * np.pi * data.x), np.cos(np.pi * data.z)
        for position, amplitude in enumerate(self.amplitudes):
            eta[:, position] += amplitude * curves[position]
        return eta

    def mean(self, eta):
        return self.truth.mean(eta if self.truth.is_multivariate else eta[:, 0])

    def distribution(self, eta):
        return self.truth.distribution(self.mean(eta), self.dispersion, np.ones(len(eta)))

    def draw(self, eta, random):
        if self.truth.has_class_columns:
            below = self.truth.expected_at(eta).cumsum(axis=1)[:, :-1]
            return (below < random.random((len(eta), 1))).sum(axis=1).astype(float)
        return self.distribution(eta).rvs(size=len(eta), random_state=random).astype(float)

    def simulate(self, n, seed):
        random = np.random.default_rng(seed)
        data = pd.DataFrame(random.random((n, 3)), columns=["x", "z", "u"])
        y = self.draw(self.links(data), random)
        if self.truth.has_class_columns:
            y = pd.Categorical.from_codes(y.astype(int), self.truth.classes, ordered=True)
        return data.assign(y=y)


def all_cases():
    modules = (f"{__name__}.{each.name}" for each in pkgutil.iter_modules(__path__))
    return [case for name in modules for case in importlib.import_module(name).CASES]
