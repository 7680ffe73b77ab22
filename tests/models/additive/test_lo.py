"""lo() on few, tied or related rows, against backfitting with the whole smoother matrices."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl


def backfitted(data, terms, lines=()):
    """The hat matrix of modified backfitting (Buja, Hastie and Tibshirani 1989), solved whole."""
    n, smoothers = len(data), []

    def projection(names):
        x = np.column_stack([np.ones(n), data[list(names)]])
        return x @ np.linalg.pinv(x)

    for names, arguments in terms:
        formula = "y ~ " + " + ".join(names)
        fits = [nl.loess(formula, data.assign(y=unit), **arguments).fitted for unit in np.eye(n)]
        # Slightly shrunk, or terms that interpolate the same rows would leave no single solution.
        smoothers.append((np.eye(n) - projection(names)) @ np.transpose(fits) * (1 - 1e-8))
    smoothers.append(projection([*lines, *(name for names, _ in terms for name in names)]))
    system = np.block([[np.eye(n) if a is b else a for b in smoothers] for a in smoothers])
    return np.linalg.solve(system, np.vstack(smoothers)).reshape(-1, n, n).sum(axis=0)


def tied(n, seed):
    rng = np.random.default_rng(seed)
    a, c = rng.poisson(3, (2, n)).astype(float)
    return pd.DataFrame({"a": a, "b": a**2, "c": c, "y": rng.normal(size=n)})


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("inputs", [["a", "b", "c"], ["ab"], ["ab", "c"], ["ac"]], ids=" ".join)
def test_few_tied_rows_give_the_backfitted_fit(inputs, seed):
    data, arguments = tied(20, seed), {"span": 0.5, "degree": 2}
    terms = [f"lo({', '.join(names)}, span=0.5, degree=2)" for names in inputs]
    fit = nl.gam("y ~ " + " + ".join(terms), data)
    hat = backfitted(data, [(names, arguments) for names in inputs])
    # Every row is a vertex; a surface is fitted to its vertices with a slight penalty.
    assert_allclose(fit.fitted, hat @ data["y"], atol=0.01)
    assert fit.edf == pytest.approx(np.trace(hat), abs=0.01)


@pytest.mark.parametrize("degree", [1, 2])
def test_a_surface_in_related_predictors_is_not_spoilt_by_vertices_far_from_them(degree):
    rng = np.random.default_rng(0)
    a = rng.gamma(4, size=400)
    data = pd.DataFrame({"a": a, "b": np.sqrt(a), "y": np.sin(a) + rng.normal(size=400) / 2})
    local = nl.loess("y ~ a + b", data, span=0.5, degree=degree)
    expected = local.fitted + nl.lm("left ~ a + b", data.assign(left=local.residuals)).fitted
    fit = nl.gam(f"y ~ lo(a, b, span=0.5, degree={degree})", data)
    assert np.std(fit.fitted - expected) < 0.01 * expected.std()  # as for unrelated predictors


def test_a_fit_that_magnifies_the_noise_says_so():
    a = np.array([0.1, 1.1, 0.5, 0.1, 0.8, 1.0, 1.7, 0.1, 3.9, 3.7])
    c = [0.7, 0.2, 0.0, 0.5, 0.5, 0.4, 0.7, 0.7, 0.2, 0.3]
    y = [0.5, -0.9, -1.7, -0.6, -0.7, 0.0, 0.9, 2.8, -0.5, -1.7]
    data = pd.DataFrame({"a": a, "b": (a**2).round(1), "c": c, "y": y})
    with pytest.warns(nl.NlregWarning, match=r"unstable.*Raise the spans"):
        fit = nl.gam("y ~ lo(a) + b + c", data)
    hat = backfitted(data, [("a", {"span": 0.5, "degree": 1})], "bc")
    assert_allclose(fit.fitted, hat @ y, atol=1e-3)  # the equations are nearly singular
    assert fit.deviance > fit.null_deviance
    assert "unstable" in str(fit.summary())
