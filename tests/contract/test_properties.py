"""What must not change a fit, over seeded random formulas, frames and families."""

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import nlreg as nl

# NLREG_SEEDS=0:1000 searches further.
SEEDS = pytest.mark.parametrize(
    "seed", range(*map(int, os.environ.get("NLREG_SEEDS", "0:48").split(":")))
)

SHAPES = (
    lambda rng, n: rng.uniform(size=n),
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.lognormal(0, 0.7, n),
    lambda rng, n: rng.integers(0, 12, n) * 1.0,
    lambda rng, n: rng.normal(size=n).round(1),
    lambda rng, n: rng.exponential(size=n).round(2) * (rng.uniform(size=n) < 0.6),
)
# Every term spans the same functions whatever the units of its variables.
PARAMETRIC = ["{v}", "poly({v}, 2)", "bs({v}, df=4)", "ns({v}, 3)", "step({v}, 3)", "scale({v})"]
PARAMETRIC += ["tp({v}, knots=1, degree=2)", "{v} * g", "{v} * flag", "{v} * {u}"]
SMOOTH = ["s({v})", "s({v}, 3)", "lo({v}, span=0.7)", "s({v}, bs='cr', k=6)", "s({v}, bs='ps')"]
SMOOTH += ["s({v}, by=g, k=5) + g", "te({v}, {u}, k=3)", "s({v}) + s(g, bs='re')", "ns({v}, 2)"]
FAMILIES = {"gaussian": "y", "poisson": "count", "binomial": "event", "Gamma(log)": "size"}
# Fitter: its terms, its arguments, and how far in deviations of the fit its solver may stop short.
FITTERS = {
    "lm": (PARAMETRIC, {}, 1e-7),
    "glm": (PARAMETRIC, {}, 1e-5),
    "rlm": (PARAMETRIC, {}, 1e-4),
    "gam": (SMOOTH, {}, 2e-3),
    "smooth_spline": (["{v}"], {}, 1e-3),
    "loess": (["{v}"], {"degree": 1}, 1e-6),
    "mars": (["{v}", "{v} + g", "{v} + flag"], {"degree": 2}, 1e-6),
    "svr": (["{v}", "{v} + g", "{v} + flag"], {}, 0.01),
    "knn": (["{v}", "{v} + g", "{v} + flag"], {}, 1e-7),
    "som": (["{v}", "{v} + g", "{v} + flag"], {"grid": (3, 3)}, 1e-7),
}
ORDER = [*FITTERS, "gam", "gam"]


@dataclass
class Draw:
    fitter: str
    formula: str
    data: pd.DataFrame
    arguments: dict
    tolerance: float

    def fit(self, data):
        return getattr(nl, self.fitter)(self.formula, data, weights="w", **self.arguments)

    def assert_same(self, ours, theirs):
        limit = self.tolerance * max(np.std(theirs), 0.1)
        assert np.std(theirs) > 0.01, "a constant fit would keep every invariance"
        np.testing.assert_allclose(ours, theirs, 0, limit, err_msg=f"{self.fitter} {self.formula}")


def draw(seed):
    rng = np.random.default_rng(seed)
    n, fitter = rng.integers(120, 260), ORDER[seed % len(ORDER)]
    data = pd.DataFrame({name: SHAPES[rng.integers(len(SHAPES))](rng, n) for name in "abc"})
    a, b, _ = (data.rank() / n).to_numpy().T
    data["g"], data["flag"] = rng.choice(["p", "q", "r"], n), rng.uniform(size=n) < 0.4
    signal = 0.7 * np.sin(5 * a) + b - 0.5 * (data.g == "q")
    data["y"], data["count"] = signal + 0.4 * rng.normal(size=n), rng.poisson(np.exp(signal + 1))
    data["event"], data["size"] = rng.uniform(size=n) < expit(signal), rng.gamma(4, np.exp(signal))
    data["w"] = rng.integers(1, 4, n) if rng.uniform() < 0.5 else 1
    data.loc[rng.choice(n, 3), rng.choice(["a", "b", "y"])] = np.nan

    choices, arguments, tolerance = FITTERS[fitter]
    names = {"smooth_spline": "a", "loess": "ab"}.get(fitter, "abc"[: rng.integers(1, 4)])
    terms = [rng.choice(choices).format(v=v, u="c" if v != "c" else "a") for v in names]
    family = rng.choice(list(FAMILIES)) if fitter in ("glm", "gam") else None
    arguments = arguments | ({"family": str(family)} if family else {})
    formula = f"{FAMILIES.get(family, 'y')} ~ {' + '.join(terms)}"
    return Draw(fitter, formula, data, arguments, tolerance), rng


@SEEDS
def test_order_of_rows_and_columns(seed):
    case, rng = draw(seed)
    shuffled = case.data.iloc[rng.permutation(len(case.data)), rng.permutation(case.data.shape[1])]
    case.assert_same(case.fit(shuffled).fitted.sort_index(), case.fit(case.data).fitted)


@SEEDS
def test_units(seed):
    case, rng = draw(seed)
    moved, times = case.data.copy(), {}
    for name in ("a", "b", "c", "y"):
        times[name] = 10 ** rng.uniform(-6, 6)
        moved[name] = (moved[name] + 1000) * times[name]
    fitted = case.fit(moved).fitted
    fitted = fitted / times["y"] - 1000 if case.formula.startswith("y") else fitted
    case.assert_same(fitted, case.fit(case.data).fitted)


@SEEDS
def test_zero_weights_are_deletion(seed):
    case, rng = draw(seed)
    idle = rng.uniform(size=len(case.data)) < 0.1
    wild = case.data.copy()
    wild.loc[idle, ["a", "c", "y", "g", "w"]] = [1e4, -1e4, 1e9, "other", 0]
    case.assert_same(case.fit(wild).fitted, case.fit(case.data[~idle]).fitted)


@SEEDS
def test_rows_are_predicted_alone_as_fitted_and_the_data_are_left_alone(seed):
    case, rng = draw(seed)
    before = case.data.copy()
    fit = case.fit(case.data)
    for row in rng.choice(fit.fitted.index, 3):
        assert fit.predict(case.data.loc[[row]])[row] == pytest.approx(fit.fitted[row], 1e-7, 1e-9)
    assert "Effective df" in str(fit.summary())
    pd.testing.assert_frame_equal(case.data, before)
