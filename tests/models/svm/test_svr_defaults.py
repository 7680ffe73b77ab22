"""svr(): the default polynomial beyond the data, and arguments that a kernel does not use."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl
from tests.storage.saved_files import FIXTURES

# The solver stops within 1e-9 deviations of optimality; conditioning may magnify that.
EXACT = 1e-6


def long_tailed(n=80):
    """Sorted by x, with a response that levels off."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.lognormal(0, 2, n))
    return pd.DataFrame({"x": x, "z": rng.random(n), "y": np.log1p(x) + rng.normal(0, 0.1, n)})


def test_the_default_polynomial_predicts_a_long_tail_as_well_as_kernlabs_default():
    data = long_tailed()
    training, tail = data[:-8], data[-8:]
    kernlab = nl.svr("y ~ x", training, kernel="poly", degree=1, scale=1)
    default = nl.svr("y ~ x", training, kernel="poly")
    fits = default, kernlab, default.update(scale=default.fit.kernel.scale)
    errors = [np.linalg.norm(fit.predict(tail) - tail["y"]) for fit in fits]
    assert errors[2] > 2 * errors[1]  # one quadratic everywhere turns down
    assert errors[0] < 1.1 * errors[1]  # the two start from slightly different values


@pytest.mark.parametrize("degree", [2, 3])
def test_beyond_the_data_it_has_the_slopes_of_the_linear_kernel(degree):
    data, options = long_tailed(), {"C": 3, "epsilon": 0.05}
    fit = nl.svr("y ~ x + z", data, kernel="poly", degree=degree, **options)
    slopes = nl.svr("y ~ x + z", data, kernel="linear", **options).coef[["x", "z"]]
    kernlab = fit.update(scale=fit.fit.kernel.scale)
    new = pd.DataFrame({"x": [1, 500, 1, -9], "z": [0.5, 0.5, 3, -2]})
    inside = new.clip(data[["x", "z"]].min(), data[["x", "z"]].max(), axis=1)
    expected = kernlab.predict(inside) + (new - inside) @ slopes
    assert_allclose(fit.predict(new), expected, rtol=EXACT)
    assert_allclose(fit.predict(data), kernlab.fitted, atol=EXACT)


def test_with_a_scale_given_it_is_one_polynomial_everywhere():
    fit = nl.svr("y ~ x", long_tailed(), kernel="poly", scale=1)
    values = np.asarray(fit.predict({"x": [-99.0, 1, 101, 201]}))
    assert np.diff(values, 3) == pytest.approx(0, abs=1e-10 * np.ptp(values))  # rounding


@pytest.mark.parametrize("data", [True, False])
def test_the_extension_survives_saving(data, tmp_path):
    fit, new = nl.svr("y ~ x", long_tailed(), kernel="poly"), {"x": [-5, 1, 500]}
    fit.save(tmp_path / "fit", data=data)
    assert_allclose(nl.load(tmp_path / "fit").predict(new), fit.predict(new), rtol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"degree": 2},
        {"offset": 1},
        {"kernel": "linear", "offset": 1.0},
        {"kernel": "tanhdot", "degree": 2},
    ],
)
def test_an_unused_argument_is_refused_even_at_its_default_value(options):
    data, message = long_tailed(), f"{list(options)[-1]} has no meaning"
    with pytest.raises(nl.NlregError, match=message):
        nl.svr("y ~ x", data, **options)
    with pytest.raises(nl.NlregError, match=message):
        nl.svr("y ~ x", data).update(**options)


def test_a_refit_can_change_the_kernel():
    data = long_tailed()
    radial = nl.svr("y ~ x", data)
    quadratic = radial.update(kernel="poly", degree=2, offset=1)
    assert_allclose(quadratic.update(kernel="rbf").fitted, radial.fitted)
    assert_allclose(quadratic.update(degree=3).update(degree=None).fitted, quadratic.fitted)
    assert nl.tune(nl.svr, "y ~ x", data, {"kernel": ["rbf", "poly"]}, folds=3).best.converged


def test_a_released_file_can_be_refitted():
    assert nl.load(FIXTURES / "format1" / "svr.nlreg").update(C=2).converged
