"""Each check finds its fault and names the cure, and a right model seldom fails any."""

import numpy as np
import pandas as pd
import pytest

import nlreg as nl
from benchmarks.studies import inference_coverage as study
from tests.contract.models import every_model, frame

RANDOM = np.random.default_rng(0)
N = 600
X, Z, NOISE = np.sort(RANDOM.random(N)), RANDOM.random(N), RANDOM.normal(size=N)
SERIES = np.convolve(RANDOM.normal(size=N + 19), 0.7 ** np.arange(20), "valid")
DATA = pd.DataFrame(
    {
        "x": X,
        "z": Z,
        "twin": X**2 + 0.01 * RANDOM.normal(size=N),
        "period": np.arange(N) // 20,
        "plain": np.sin(6 * X) + 0.3 * NOISE,
        "fanning": X + NOISE * np.exp(2 * X),
        "wavy": np.sin(30 * X) + 0.3 * NOISE,
        "series": SERIES,
        "spread": RANDOM.negative_binomial(2, 2 / (2 + np.exp(1 + X))),
        "hurdle": RANDOM.poisson(np.exp(2 + X)) * (Z > 0.2),
        "successes": RANDOM.binomial(20, RANDOM.beta(2, 2, N)),
    }
)


def failed(fit):
    table = fit.checks().table
    return set(table["check"][~table["passed"].astype(bool)])


@pytest.mark.parametrize(
    ("formula", "family", "check", "advice", "cure"),
    [
        ("fanning ~ s(x)", "gaussian", "unequal variance", "vcov='HC3'", {"vcov": "HC3"}),
        ("wavy ~ s(x, k=5)", "gaussian", "basis size", "k=", {"formula": "wavy ~ s(x, k=40)"}),
        ("wavy ~ s(x, df=3)", "gaussian", "basis size", "df=", {"formula": "wavy ~ s(x, df=25)"}),
        ("series ~ s(x)", "gaussian", "correlation", "cluster=", {"cluster": "period"}),
        ("spread ~ s(x)", "poisson", "overdispersion", "'nb'", {"family": "nb"}),
        (
            "cbind(successes, 20 - successes) ~ x",
            "binomial",
            "overdispersion",
            "'quasibinomial'",
            {"family": "quasibinomial"},
        ),
        ("hurdle ~ s(x)", "poisson", "excess zeros", "'ziP'", {"subset": "z > 0.2"}),
        ("plain ~ s(x) + s(twin)", "gaussian", "concurvity", "Drop", {"formula": "plain ~ s(x)"}),
    ],
)
def test_a_fault_is_reported_with_the_argument_that_mends_it(formula, family, check, advice, cure):
    fit = nl.gam(formula, DATA, family=family)
    assert check in failed(fit) and advice in " ".join(str(fit.summary()).split())
    assert check not in failed(fit.update(**cure))


@pytest.mark.parametrize("family", study.FAMILIES)
def test_a_right_model_seldom_fails(family):
    assert sum(study.fails_a_check(np.random.default_rng(seed), family) for seed in range(41)) <= 2


@every_model()
def test_the_checks_do_not_depend_on_the_order_of_the_rows_and_are_saved(model, tmp_path):
    data = frame()
    fit = model.fit(data)
    table = fit.checks().table
    assert ("calibration" if model.fitter == "qgam" else "unequal variance") in set(table["check"])
    shuffled = model.fit(data.sample(frac=1, random_state=1)).checks().table
    pd.testing.assert_frame_equal(shuffled, table, rtol=0.2, atol=0.01)
    fit.save(tmp_path / "fit.nlreg", data=False)
    assert str(nl.load(tmp_path / "fit.nlreg").checks()) == str(fit.checks())


def test_a_fit_with_nothing_to_check_says_so():
    assert "nothing to check" in str(nl.lm("y ~ x", {"x": [1, 2, 3], "y": [1, 3, 2]}).checks())
