"""The models that the shared battery holds to one contract. A new model adds a line to MODELS."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

import nlreg as nl


@dataclass(frozen=True)
class Contender:
    """A fitter with its arguments. `terms` has {x}, {z} and {g} for the columns' names.

    `tolerance` is how far, in deviations of y, its solver may stop from the same problem's answer.
    """

    fitter: str
    terms: str
    arguments: dict = field(default_factory=dict)
    tolerance: float = 1e-7
    linear: bool = False  # it has standard errors

    def formula(self, y="y", x="x", z="z", g="g", extra=""):
        return f"{y} ~ {self.terms.format(x=x, z=z, g=g)}{extra}"

    def fit(self, data, formula=None, **more):
        return getattr(nl, self.fitter)(formula or self.formula(), data, **self.arguments | more)

    def uses(self, name):
        return f"{{{name}}}" in self.terms

    def assert_same(self, ours, theirs):
        np.testing.assert_allclose(
            np.asarray(ours), np.asarray(theirs), 0, self.tolerance, equal_nan=False
        )


PLAIN = "{x} + {z} + {g}"
MODELS = {
    "lm": Contender("lm", "bs({x}, knots=2) + poly({z}, 2) + {g}", linear=True),
    "glm": Contender("glm", "ns({x}, 3) + {z} * {g}", {"family": "Gamma(log)"}, 1e-6, True),
    "rlm": Contender("rlm", "step({x}) + {z} + {g}", {}, 1e-5, True),
    "gam fixed": Contender("gam", "s({x}, df=4) + lo({z}) + {g}", linear=True),
    "gam REML": Contender("gam", "s({x}, by={g}) + s({z}, bs='cr') + {g}", {}, 1e-4, True),
    "gam te": Contender("gam", "te({x}, {z}, k=4) + s({g}, bs='re')", {}, 1e-4, True),
    "qgam": Contender("qgam", "s({x}) + {z} + {g}", {"qu": 0.7}, 2e-3, True),
    "smooth_spline": Contender("smooth_spline", "{x}", {}, 1e-4, True),
    "loess": Contender("loess", "{x} + {z}", linear=True),
    "mars": Contender("mars", PLAIN, {"degree": 2, "family": "gaussian"}),
    "nnet": Contender("nnet", PLAIN, {"size": 2, "repeats": 2, "family": "gaussian"}, 0.02),
    "svr": Contender("svr", PLAIN, {}, 0.005),
    "knn": Contender("knn", PLAIN, {"family": "gaussian"}),
    "som": Contender("som", PLAIN, {"grid": (4, 4)}),
}
# test_classes.py holds each of these to glm's contract, with two classes and with three. Their
# tolerance is in probability.
CLASSIFIERS = {
    "nnet": Contender("nnet", PLAIN, {"size": 2, "repeats": 2}, 0.01),
    "svm": Contender("svm", PLAIN, {}, 0.005),
    "knn": Contender("knn", PLAIN),
    "mars": Contender("mars", PLAIN, {}, 1e-6),
}


def every_model(condition=lambda model: True):
    chosen = {name: model for name, model in MODELS.items() if condition(model)}
    return pytest.mark.parametrize("model", chosen.values(), ids=chosen)


def frame(n=120, seed=0):
    """A positive y of deviation about 1; x with many ties, z whole, and g of three levels."""
    rng = np.random.default_rng(seed)
    x, z, g = rng.integers(0, 40, n) / 8, rng.integers(1, 30, n), rng.choice(["a", "b", "c"], n)
    y = 6 + np.sin(1.3 * x) + z / 15 + 0.6 * (g == "b") + 0.3 * rng.normal(size=n)
    return pd.DataFrame({"y": y, "x": x, "z": z.astype(float), "g": g})
