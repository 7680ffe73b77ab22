"""Input past a limit is refused before the work begins. benchmarks/studies/limits.py times it."""

import numpy as np
import pandas as pd
import pytest

import nlreg as nl

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame({name: RANDOM.uniform(size=3000) for name in "yx"})
DATA = DATA.assign(t=np.arange(3000.0), g=pd.Categorical(np.arange(3000) % 1000))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: nl.glm("g ~ x", DATA, family="multinomial"),
            "1,000 classes, and the limit is 200",
        ),
        (lambda: nl.gam("y ~ s(x, g, bs='fs', k=250)", DATA), "k squared is 62,500,000"),
        (lambda: nl.gam("y ~ x", DATA, rho=0.5, time="t", time_step=1e-307), "longer time_step"),
        (lambda: nl.lm("y ~ x", DATA).summary(labels={"x": "a" * 10_001}), "10,001 characters"),
        (lambda: nl.document(["Text."] * 2001), "2,001 items"),
        (lambda: nl.document([pd.concat([DATA] * 9)]), "108,000 cells"),
    ],
)
def test_it_is_refused_with_the_limit(call, message):
    with pytest.raises(nl.NlregError, match=message):
        call()
