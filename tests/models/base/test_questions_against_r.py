"""avg_predictions, avg_slopes and avg_comparisons against R's marginaleffects."""

import gzip
import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nlreg as nl

R = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "reference/margins.json.gz").read_bytes())
)
DATA = pd.DataFrame(R["data"])
METHODS = ("avg_predictions", "avg_slopes", "avg_comparisons")
LABELS = [f"{m['fitter']}: {m['formula']}" for m in R["models"]]


def answers(model):
    """Each call, with our table and R's, their rows matched."""
    fit = getattr(nl, model["fitter"])(model["formula"], DATA, **dict(model["arguments"]))
    for call, values in model["answers"].items():
        asked = {name: partial(getattr(fit, name), exclude=model["exclude"]) for name in METHODS}
        ours = eval(call, asked | {"NEW": DATA.head(50)}).table
        theirs = pd.DataFrame({name: np.atleast_1d(each) for name, each in values.items()})
        theirs = theirs.rename(columns={"term": "variable", "std.error": "std_error"})
        if "ratio=" in call or "exponentiate=" in call:  # R's are logarithms
            theirs["estimate"] = np.exp(theirs["estimate"])
            theirs["std_error"] *= theirs["estimate"]
        keys = [name for name in ("variable", "x", "g", "h") if name in ours]
        yield call, *(each.sort_values(keys, kind="stable") for each in (ours, theirs))


@pytest.mark.parametrize("model", R["models"], ids=LABELS)
def test_estimates_and_standard_errors_are_those_of_marginaleffects(model):
    # Mostly the fits are the same, and the gaps are those of R's convergence and its numerical
    # derivatives. A thin plate spline is built on 30 knots, where mgcv uses every value: that moves
    # the ends of a curve, and so a mean slope, by a small part of a standard error.
    is_thin_plate = re.search(r"\bs\((x|log\(x\))(, by=g)?\)", model["formula"])
    share, errors, of_error = (0.01, 0.07, 0.03) if is_thin_plate else (1e-3, 1e-3, 5e-3)
    for call, ours, theirs in answers(model):
        allowed = np.maximum(share * theirs["estimate"].abs(), errors * theirs["std_error"])
        gaps = np.abs(ours["estimate"].to_numpy() - theirs["estimate"].to_numpy())
        assert (gaps <= allowed.to_numpy()).all(), call
        np.testing.assert_allclose(ours["std_error"], theirs["std_error"], of_error, err_msg=call)


def test_intervals_and_tests_are_t_with_an_estimated_dispersion_and_follow_the_level():
    fit = nl.lm("y ~ x + g", DATA)
    found, tidy = fit.avg_slopes(level=0.9).table, fit.tidy()[1:]
    half = stats.t.ppf(0.95, fit.df_residual) * tidy["std_error"].to_numpy()
    np.testing.assert_allclose(found["upper"], tidy["estimate"] + half, 1e-6)
    np.testing.assert_allclose(found["p_value"], tidy["p_value"], 1e-4)


def test_holms_p_values_follow_their_definition():
    fit = nl.lm("y ~ x + g", DATA)
    plain, holm = (
        np.sort(fit.avg_comparisons("g", pairwise=True, adjust=each).table["p_value"])
        for each in (None, "holm")
    )
    np.testing.assert_allclose(holm, np.maximum.accumulate(plain * [3, 2, 1]).clip(max=1))
