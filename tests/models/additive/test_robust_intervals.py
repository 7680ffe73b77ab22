"""Prediction intervals of Huber fits, on noise with outliers."""

import numpy as np
import pandas as pd
import pytest

import nlreg as nl


def contaminated(n, seed):
    rng = np.random.default_rng(seed)
    x, scale = rng.uniform(size=n), np.where(rng.random(n) < 0.15, 10, 1)
    return pd.DataFrame({"x": x, "y": x + scale * rng.normal(size=n)})


@pytest.mark.parametrize(
    ("fitter", "formula", "arguments"),
    [(nl.rlm, "y ~ x", {}), (nl.gam, "y ~ s(x)", {"family": "huber"})],
)
def test_prediction_intervals_cover_the_outliers_too(fitter, formula, arguments, tmp_path):
    fit, new = fitter(formula, contaminated(2000, 0), **arguments), contaminated(10_000, 1)
    band = fit.predict(new, interval="prediction")
    # Three standard errors of the share beyond a quantile of 2,000 residuals.
    assert new.y.between(band.lower, band.upper).mean() == pytest.approx(0.95, abs=0.016)
    fit.save(tmp_path / "fit.nlreg", data=False)
    loaded = nl.load(tmp_path / "fit.nlreg")
    pd.testing.assert_frame_equal(loaded.predict(new, interval="prediction"), band)
