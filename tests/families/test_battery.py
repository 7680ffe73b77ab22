"""What must hold of every family that has a distribution."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

import nlreg as nl
from tests.families.cases import all_cases

CASES = all_cases()
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.spelling)


@cache
def fitted(case):
    data = case.simulate(3000, seed=1)
    return data, nl.gam(case.formula(), data, family=case.spelling)


def rows_of(case, n, seed=0):
    eta = case.links(case.simulate(n, seed))
    return eta, case.draw(eta, np.random.default_rng(seed + 1))


def log_density(case, y, eta):
    return case.truth.log_density(y, case.mean(eta), case.dispersion)


def derivatives(case, y, eta):
    n, k = eta.shape
    score, information = case.truth.derivatives(y, case.mean(eta), np.ones(n))
    return score.reshape(n, k) / case.dispersion, information.reshape(n, k, k) / case.dispersion


@every_case
def test_the_score_is_the_slope_of_the_log_density(case):
    eta, y = rows_of(case, 200)
    moves = 1e-5 * np.eye(eta.shape[1])
    changes = [log_density(case, y, eta + by) - log_density(case, y, eta - by) for by in moves]
    # Central differences at this step keep five or six digits.
    expected = np.transpose(changes) / 2e-5
    np.testing.assert_allclose(derivatives(case, y, eta)[0], expected, rtol=1e-4, atol=1e-6)


@every_case
def test_the_information_is_the_variance_of_the_score(case):
    eta, y = rows_of(case, 40_000)
    score, information = derivatives(case, y, eta)
    excess = np.concatenate([score[:, :, None] * score[:, None] - information, score[:, None]], 1)
    # Each of these has mean zero, so it should lie within a few standard errors of that.
    assert (np.abs(excess.mean(axis=0)) <= 4.5 * stats.sem(excess, axis=0) + 1e-12).all()


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if not (case.truth.has_class_columns and case.truth.is_multivariate)],
    ids=lambda case: case.spelling,
)
def test_the_density_the_distribution_function_the_quantiles_and_the_draws_agree(case):
    eta, y = rows_of(case, 2000)
    distribution, density = case.distribution(eta), np.exp(log_density(case, y, eta))
    step = 1.0 if case.truth.is_discrete else 1e-6 * np.maximum(np.abs(y), 1e-3)
    is_atom = case.truth.is_discrete | (y == 0)
    at, before = distribution.cdf(y), distribution.cdf(y - step)
    slopes = (distribution.cdf(y + step) - before) / (2 * step)
    # Far in the upper tail a difference of probabilities keeps only a few digits.
    np.testing.assert_allclose(np.where(is_atom, at - before, slopes), density, 2e-3, 1e-7)
    uniform = before + np.random.default_rng(5).random(len(y)) * (at - before)
    np.testing.assert_allclose(distribution.ppf(np.where(is_atom, uniform, at)), y, 1e-5, 1e-8)
    assert stats.kstest(uniform, "uniform").pvalue > 0.001
    if not case.truth.has_class_columns:
        assert abs(stats.ttest_1samp(y - case.truth.expected_at(eta)[:, 0], 0).statistic) < 4


@every_case
def test_the_true_parameters_are_recovered(case):
    data, fit = fitted(case)
    assert fit.converged
    found = fit.predict(type="link", se=True)
    errors = (np.c_[found["fit"]] - case.links(data)) / np.c_[found["se"]]
    # In standard errors. A constant predictor has just one, which may be as large as 3.
    assert np.sqrt(np.mean(errors**2, axis=0)).max() < 3
    for name, value in case.truth.parameters.items():
        # The least certain of them, such as the df of a t, have a standard error of about 10%.
        np.testing.assert_allclose(fit.family_parameters[name], value, rtol=0.25)


@every_case
def test_the_fit_does_not_depend_on_the_order_of_the_rows_or_on_units(case):
    data = case.simulate(500, seed=2)
    fit = nl.gam(case.formula(), data, family=case.spelling)
    changed = data.sample(frac=1, random_state=0).assign(x=lambda d: 1e4 * d.x + 7)
    for factor in (1e-5, 1e6) if case.has_units else (1,):
        scaled = changed.assign(y=changed.y * factor) if case.has_units else changed
        other = nl.gam(case.formula(), scaled, family=case.spelling)
        # Smoothness is chosen to about three digits, which moves a fit in its fourth.
        size = np.abs(fit.fitted.to_numpy()).mean()
        np.testing.assert_allclose(
            other.fitted.sort_index() / factor, fit.fitted, 1e-3, 1e-3 * size
        )
        assert other.edf == pytest.approx(fit.edf, abs=0.05)


@every_case
def test_quantile_residuals_are_normal_when_the_model_is_right(case):
    _, fit = fitted(case)
    if not case.truth.known_dispersion:
        pytest.skip("these have deviance residuals")
    assert stats.kstest(fit.diagnostics()["standardized"], "norm").pvalue > 0.001


@every_case
def test_tests_and_aic_find_the_curve_and_not_the_null_smooth(case):
    _, fit = fitted(case)
    larger = fit.update(". ~ . + s(u)")
    line = fit.update(". ~ . - s(x) + x")
    assert nl.anova(line, fit).table["p_value"].iloc[1] < 1e-6 and fit.aic < line.aic - 10
    assert nl.anova(fit, larger).table["p_value"].iloc[1] > 0.001
    assert fit.checks().table["passed"].all()


@every_case
def test_the_questions_are_answered(case):
    data, fit = fitted(case)
    table = fit.avg_comparisons({"x": (0.25, 0.75)}).table
    before, after = (case.truth.expected_at(case.links(data.assign(x=x))) for x in (0.25, 0.75))
    assert (abs(table["estimate"] - (after - before).mean(axis=0)) < 4 * table["std_error"]).all()
    draws = fit.simulate(data.head(50), n=20)
    assert draws.shape == (50, 20) and draws.notna().all(axis=None)


@every_case
@pytest.mark.parametrize("rows", [True, False])
def test_a_saved_model_predicts_and_reports_as_before(case, rows, tmp_path):
    data, fit = fitted(case)
    fit.save(tmp_path / "fit.nlreg", data=rows)
    loaded = nl.load(tmp_path / "fit.nlreg")
    assert str(loaded.summary()) == str(fit.summary())
    assert loaded.predict(data.head(), se=True).equals(fit.predict(data.head(), se=True))


@every_case
def test_tuning_prefers_the_curve_to_a_line(case):
    data = case.simulate(600, seed=3)
    line = case.formula().replace("s(x)", "x") if case.truth.predictors == 1 else "y ~ x"
    grid = {"formula": [line, case.formula()]}
    tuned = nl.tune(nl.gam, line, data, grid, folds=3, family=case.spelling)
    assert "s(x)" in tuned.best.formula


@every_case
def test_a_weight_of_two_explains_as_much_as_two_rows(case):
    data = case.simulate(300, seed=4)
    weighted = nl.glm("y ~ x", data, family=case.spelling, weights=np.full(300, 2.0))
    repeated = nl.glm("y ~ x", data.iloc[np.arange(600) // 2], family=case.spelling)
    assert weighted.r_squared == pytest.approx(repeated.r_squared, rel=0.02)
