"""The families, terms and classifiers of ``python -m benchmarks.sweep --features``, and their data.

The data are unlike those of the cases: the predictors are skewed and the levels are unequal.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import nlreg as nl

SIDE, LAGS, COLUMNS = 20, 10, 20
CURVES = "s(x) + s(u) + s(z) + f"
MANY = " + ".join(f"v{j}" for j in range(COLUMNS))
NEIGHBOURS = {
    SIDE * row + column: [
        SIDE * (row + down) + column + right
        for down, right in ((-1, 0), (1, 0), (0, -1), (0, 1))
        if 0 <= row + down < SIDE and 0 <= column + right < SIDE
    ]
    for row in range(SIDE)
    for column in range(SIDE)
}

# Each draws a response about the linear predictor `eta`.
RESPONSES: dict[str, Callable[[np.random.Generator, np.ndarray], Any]] = {
    "normal": lambda rng, eta: rng.normal(eta),
    "heavy": lambda rng, eta: eta + rng.standard_t(3, len(eta)),
    "spread": lambda rng, eta: rng.normal(eta, np.exp(eta / 3)),
    "extreme": lambda rng, eta: rng.gumbel(eta, np.exp(eta / 3)),
    "series": lambda rng, eta: eta + lfilter([1], [1, -0.6], rng.normal(size=len(eta))),
    "positive": lambda rng, eta: rng.gamma(8, np.exp(eta / 2) / 8),
    "amount": lambda rng, eta: rng.gamma(rng.poisson(np.exp(eta / 2))) * np.exp(eta / 2),
    "share": lambda rng, eta: rng.beta(8 * expit(eta / 2), 8 * expit(-eta / 2)),
    "count": lambda rng, eta: rng.poisson(np.exp(eta)),
    "zeros": lambda rng, eta: rng.poisson(2 * np.exp(eta / 2)) * (rng.logistic(eta) > -0.5),
    "event": lambda rng, eta: pd.Categorical.from_codes(1 * (rng.logistic(eta) > 0), ["no", "yes"]),
    "grade": lambda rng, eta: pd.Categorical(
        np.digitize(rng.logistic(eta), [-1, 0, 1.5]), ordered=True
    ).rename_categories(list("abcd")),
    "time": lambda rng, eta: np.ceil(100 * rng.exponential(np.exp(-eta))),
}


def skewed(n: int, response: str, subjects: bool = False) -> pd.DataFrame:
    """x is lognormal, u uniform and z exponential. f has 12 levels, and site up to 300.

    Each subject g has 10 rows, is in a room of 5 and a school of 20, and meets 10 nearby teachers.
    With `subjects`, those have effects. `region` is a cell of a square map.
    """
    rng = np.random.default_rng(0)
    x, u, z = rng.lognormal(size=n), rng.random(n), rng.exponential(size=n)
    f, g = (12 * rng.random(n) ** 2).astype(int), np.arange(n) // 10
    eta = 0.7 * np.log1p(x) + 0.6 * np.sin(6 * u) - np.tanh(z) + np.cos(f) / 4
    groups = {
        "g": g,
        "room": g // 5,
        "school": g // 20,
        "teacher": g // 5 + rng.integers(10, size=n),
    }
    if subjects:
        eta += sum(rng.normal(0, 0.4, own.max() + 1)[own] for own in groups.values())
        eta += rng.normal(0, 0.7, g.max() + 1)[g] * np.sin(4 * u)
    region = (SIDE * u).astype(int) * SIDE + rng.integers(SIDE, size=n)
    groups |= {"f": f, "site": (min(n // 20, 300) * rng.random(n) ** 2).astype(int)}
    frame = pd.DataFrame({"y": RESPONSES[response](rng, eta), "x": x, "u": u, "z": z})
    frame = frame.assign(status=rng.random(n) < 0.7, t=np.arange(n))
    frame["region"] = pd.Categorical(region, categories=list(NEIGHBOURS))
    return frame.assign(**{name: pd.Categorical(codes) for name, codes in groups.items()})


def wide(n: int, response: str) -> pd.DataFrame:
    """With 20 more lognormal predictors, of which the first has an effect."""
    frame, values = skewed(n, response), np.random.default_rng(1).lognormal(size=(COLUMNS, n))
    values[0] *= frame["x"]
    return frame.assign(**{f"v{j}": column for j, column in enumerate(values)})


def lagged(n: int, response: str) -> pd.DataFrame:
    """`dose` has z in this row and the nine before it."""
    frame = skewed(n, response)
    dose = np.column_stack([np.roll(frame["z"], lag) for lag in range(LAGS)])
    return frame.assign(dose=list(dose), lag=[np.arange(float(LAGS))] * n)


@dataclass(frozen=True)
class Feature:
    """`most` is the most rows that it is timed on, and `by` splits them for the means."""

    fitter: Callable
    formula: str | list[str]
    response: str
    arguments: dict = field(default_factory=dict)
    data: Callable[[int, str], pd.DataFrame] = skewed
    most: int = 10**6
    by: str = "f"

    def fit(self, frame: pd.DataFrame) -> Any:
        return self.fitter(self.formula, frame, **self.arguments)

    def with_k(self, k: int) -> "Feature":
        """With this size for each default basis, so that more rows do not bring a larger model."""
        sized = partial(re.sub, r"\bs\((\w+)\)", rf"s(\1, k={k})")
        is_one = isinstance(self.formula, str)
        return replace(self, formula=sized(self.formula) if is_one else [*map(sized, self.formula)])


def _family(name: str, response: str, *others: str) -> Feature:
    formula = [f"y ~ {CURVES}", *others] if others else f"y ~ {CURVES}"
    return Feature(nl.gam, formula, response, {"family": name})


def _subjects(terms: str, response: str = "normal", **arguments: Any) -> Feature:
    data = partial(skewed, subjects=True)
    return Feature(nl.gam, f"y ~ s(x) + f + {terms}", response, arguments, data, by="school")


def _classes(fitter: Callable, most: int, **arguments: Any) -> Feature:
    return Feature(fitter, "y ~ x + u + z + f", "grade", arguments, most=most)


_SUBJECT_CURVES = "s(u) + s(u, g, bs='fs', k=5)"
_MAP = "y ~ s(x) + f + s(region, bs='mrf', xt=list(nb=nb))"
_SMOOTHS = " + ".join(f"s(v{j})" for j in range(COLUMNS))

FEATURES = {
    "poisson": _family("poisson", "count"),
    "tw": _family("tw", "amount"),
    "betar": _family("betar", "share"),
    "scat": _family("scat", "heavy"),
    "ocat": _family("ocat", "grade"),
    "ziP": _family("ziP", "zeros"),
    "ziplss": _family("ziplss", "zeros", "~ s(x) + s(u)"),
    "gaulss": _family("gaulss", "spread", "~ s(x) + s(u)"),
    "gammals": _family("gammals", "positive", "~ s(x)"),
    "gevlss": _family("gevlss", "extreme", "~ s(x) + s(u)", "~ 1"),
    "shash": _family("shash", "extreme", "~ s(x) + s(u)", "~ 1", "~ 1"),
    "BCCG": _family("BCCG", "positive", "~ s(x)", "~ 1"),
    "BCT": _family("BCT", "positive", "~ s(x)", "~ 1", "~ 1"),
    "multinom": _family("multinom(K=3)", "grade", f"~ {CURVES}", f"~ {CURVES}"),
    "cox.ph": Feature(nl.gam, f"Surv(y, status) ~ {CURVES}", "time", {"family": "cox.ph"}),
    "qgam": Feature(nl.qgam, f"y ~ {CURVES}", "spread", {"qu": 0.9}),
    "many-smooths": Feature(nl.gam, f"y ~ s(x) + f + {_SMOOTHS}", "amount", {"family": "tw"}, wide),
    "many-levels": Feature(nl.gam, f"y ~ {CURVES} + site", "share", {"family": "betar"}, by="site"),
    "nested": _subjects("(1 | school/room/g)"),
    "crossed": _subjects("(1 | g) + (1 | teacher)"),
    "crossed-binomial": _subjects("(1 | g) + (1 | teacher)", "event", family="binomial"),
    "fs": _subjects(_SUBJECT_CURVES),
    "fs-binomial": _subjects(_SUBJECT_CURVES, "event", family="binomial"),
    "rho": Feature(nl.gam, f"y ~ {CURVES}", "series", {"rho": "REML", "time": "t"}),
    "shape": Feature(
        nl.gam, "y ~ s(x, shape='increasing') + s(u) + s(z, shape='convex') + f", "normal"
    ),
    "ad": Feature(nl.gam, "y ~ s(x, bs='ad') + s(u, bs='ad') + s(z) + f", "normal"),
    "mrf": Feature(nl.gam, _MAP, "count", {"family": "poisson", "env": {"nb": NEIGHBOURS}}),
    "lags": Feature(nl.gam, "y ~ s(x) + f + te(dose, lag)", "count", {"family": "poisson"}, lagged),
    "svm": _classes(nl.svm, 5000),
    "nnet": _classes(nl.nnet, 200_000),
    "knn": _classes(nl.knn, 10**6),
    "mars": _classes(nl.mars, 10**6),
    "bagged-mars": Feature(nl.mars, "y ~ x + u + z + f", "normal", {"bag": 50}, most=200_000),
    "stepwise": Feature(
        partial(nl.stepwise, nl.lm), f"y ~ x + u + z + f + {MANY}", "normal", data=wide
    ),
    "stepwise-glm": Feature(
        partial(nl.stepwise, nl.glm),
        f"y ~ x + u + z + f + {MANY}",
        "event",
        {"family": "binomial"},
        wide,
        most=200_000,
    ),
}
