"""Rows with the awkward columns of real data, and the comparison with the fit in memory."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

# More than the sample holds, so that the summaries are not simply the rows.
N = 60_000


@cache
def rows(n: int = N) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.random(n),
            "skewed": rng.lognormal(size=n),
            "cents": np.round(3e4 * rng.normal(size=n)),  # tied, but with many distinct values
            "zeros": np.where(rng.random(n) < 0.6, 0, rng.gamma(2, size=n)),
            "k": rng.poisson(3, n),
            "g": rng.choice(["a", "b", "c"], n),
            "w": rng.integers(0, 4, n),
            "id": rng.integers(0, 300, n),
            "holes": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
        }
    )
    signal = np.sin(6 * frame.x) + 0.3 * np.log(frame.skewed) + 0.3 * (frame.g == "b")
    chance = 1 / (1 + np.exp(-signal))
    return frame.assign(
        y=signal + rng.normal(size=n),
        wavy=np.sin(40 * frame.x) + rng.normal(size=n),
        event=rng.random(n) < chance,
        count=rng.negative_binomial(3, 3 / (3 + np.exp(signal))),
        amount=rng.gamma(3, np.exp(signal) / 3),
        share=np.round(rng.beta(5 * chance, 5 - 5 * chance), 2),
        grade=1 + np.digitize(signal + rng.logistic(size=n), [-1, 1]),
    )


def write(frame, folder, count=3, **options):
    """The rows in so many files of a new folder, which is returned."""
    folder.mkdir(exist_ok=True)
    for number, at in enumerate(np.array_split(np.arange(len(frame)), count)):
        frame.iloc[at].to_parquet(folder / f"part-{number}.parquet", index=False, **options)
    return folder


def assert_same_fit(large, small, frame, within=0.1):
    """To a tenth of a standard error, which is what the manual promises."""
    assert large.nobs == small.nobs
    assert list(large.coef.index) == list(small.coef.index)
    assert large.coef.isna().equals(small.coef.isna())
    gaps = np.abs(large.coef - small.coef)
    is_smooth = gaps.index.str.contains(r"\)\S*\.\d+$")  # whose functions have arbitrary signs
    gaps[is_smooth] = np.abs(large.coef.abs() - small.coef.abs())[is_smooth]
    assert np.nanmax(gaps / small.fit.standard_errors) < within
    ours, theirs = (fit.predict(frame.iloc[:2000], type="link", se=True) for fit in (large, small))
    assert np.nanmax(np.abs(ours["fit"] - theirs["fit"]) / theirs["se"]) < within
    assert np.nanmax(np.abs(ours["se"] / theirs["se"] - 1)) < within / 2
    # A move of a tenth of a standard error changes these by far less than one row's share.
    for name in ("deviance", "null_deviance", "loglik"):
        wanted = pytest.approx(getattr(small.fit, name), rel=1e-4, nan_ok=True)
        assert getattr(large.fit, name) == wanted, name
