"""Many small groups are averaged at once, and must get the answers that each would get alone."""

import numpy as np
import pandas as pd
import pytest

import nlreg as nl
from nlreg.models.base import effects
from nlreg.models.base.margins import answers, population

GROUPS = 22
FITS = {
    "subjects": lambda d: nl.gam("y ~ s(x) + f + s(x, g, bs='fs', k=4)", d, weights="w"),
    "offset": lambda d: nl.gam("count ~ s(x, by=f) + f + offset(u) + (1 | g)", d, family="poisson"),
    "ordered": lambda d: nl.gam("grade ~ s(x) + f", d, family="ocat"),
    "parameters": lambda d: nl.gam(["y ~ s(x) + f", "~ x"], d, family="gaulss"),
    "shape": lambda d: nl.gam("y ~ s(x, shape='increasing') + f", d),
    "classes": lambda d: nl.mars("grade ~ x + f + u", d),
}


@pytest.fixture(scope="module")
def data():
    random, n = np.random.default_rng(0), 300
    x, u, g = random.random(n), random.random(n), random.permutation(n) % GROUPS
    f = random.choice(list("abc"), n)
    y = 2 * x + (f == "b") + random.normal(size=GROUPS)[g] * x + random.normal(size=n)
    columns = {"y": y, "x": x, "u": u, "f": f, "g": pd.Categorical(g), "w": 1 + g % 3 + u}
    return pd.DataFrame(columns).assign(
        count=random.poisson(np.exp(y / 3)), grade=pd.qcut(y, 3, ["low", "middle", "high"])
    )


def ask(fit):
    return [
        fit.avg_predictions(by="g", at={"f": ["a", "c"]}),
        fit.avg_predictions(by="g", scale="link", simultaneous=fit.fit.covariance is not None),
        fit.avg_slopes("x", by="g"),
        fit.avg_slopes("x", by="g", at={"x": [0.2, 0.7]}),
        fit.avg_comparisons({"f": None, "x": 0.1}, by="g"),
    ]


@pytest.mark.filterwarnings("ignore::nlreg.errors.NlregWarning")
@pytest.mark.parametrize("name", FITS)
def test_groups_at_once_are_as_one_at_a_time(name, data, monkeypatch):
    fit = FITS[name](data)
    monkeypatch.setattr(population, "CHUNK", 170)  # so that there are two batches
    together = ask(fit)
    monkeypatch.setattr(answers, "_FEW_GROUPS", GROUPS)
    for ours, alone in zip(together, ask(fit), strict=True):
        # A slope is a difference over a small step, which magnifies rounding error.
        pd.testing.assert_frame_equal(ours.table, alone.table, rtol=1e-5, atol=1e-7)


def test_a_group_has_the_mean_of_its_predictions_without_the_excluded_terms(data):
    fit = FITS["offset"](data)
    table = fit.avg_predictions(by="g", exclude="random").table
    means = fit.predict(data, exclude="random").groupby(data["g"], observed=True).mean()
    np.testing.assert_allclose(table["estimate"], means, rtol=1e-12)


@pytest.mark.parametrize("name", ["subjects", "ordered"])
def test_a_large_grid_of_effects_is_the_same_in_blocks(name, data, monkeypatch):
    fit = FITS[name](data)
    whole = fit.effects(["x", "f"], scale="response")
    monkeypatch.setattr(effects, "_POINTS_AT_ONCE", 250)
    pd.testing.assert_frame_equal(fit.effects(["x", "f"], scale="response"), whole)
