"""MARS for classes and bagged MARS: against least squares, scikit-learn and their definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import nlreg as nl
from nlreg.models.mars.from_design import design_columns
from nlreg.models.mars.training import Training

AUTO = nl.datasets.load("auto").drop(columns="name")
AUTO["region"] = np.array(["america", "europe", "japan"])[AUTO.pop("origin") - 1]
AUTO["european"] = np.where(AUTO["region"] == "europe", "yes", "no")
X = "displacement + weight + horsepower + factor(year)"


def terms_of(fit, basis):
    inner = fit.fit
    return basis.evaluate(design_columns(inner.design, inner.sample.scope))


def test_the_passes_minimise_the_squares_of_all_the_scaled_indicators():
    fit = nl.mars("region ~ weight + displacement", AUTO, minspan=1, endspan=1, penalty=-1, nk=7)
    y = pd.get_dummies(AUTO["region"]).to_numpy(float)
    y = y / np.sqrt(y.mean(axis=0))

    def rss(*columns):
        x = np.column_stack(columns)
        return ((y - x @ np.linalg.lstsq(x, y)[0]) ** 2).sum()

    solution = fit.fit.solution
    terms, steps = terms_of(fit, solution.forward.basis), solution.forward.steps
    for step, found in zip(fit.forward["step"], fit.forward["rss"], strict=True):
        before = terms[:, steps < step]
        columns = [AUTO[name].to_numpy(float) for name in ("weight", "displacement")]
        best = min(rss(before, x, np.maximum(x - t, 0)) for x in columns for t in np.unique(x))
        assert found == pytest.approx(best)
    assert_allclose(fit.pruning["rss"], [rss(terms[:, kept]) for kept in solution.pruning.subsets])
    drops = [rss(np.delete(terms, at, axis=1)) for at in range(1, terms.shape[1])]
    assert fit.pruning["rss"].iloc[-2] == pytest.approx(min(drops))


@pytest.mark.parametrize(("response", "scale"), [("region", 1), ("european", 2)])
def test_the_coefficients_are_those_of_ridge_regression(response, scale):
    fit = nl.mars(f"{response} ~ {X}", AUTO)
    x = terms_of(fit, fit.fit.solution.basis)[:, 1:]
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    peer = LogisticRegression(C=scale / fit.fit.solution.ridge, solver="newton-cholesky", tol=1e-10)
    expected = peer.fit(x, AUTO[response]).predict_proba(x)
    # Ours has a penalty of 1e-4 on the intercepts.
    assert_allclose(fit.fitted, expected if scale == 1 else expected[:, 1], atol=1e-4)
    assert 1 + len(x.T) < fit.edf < len(fit.coef) + len(x.T)


def test_without_shrinkage_it_is_the_multinomial_glm_on_the_terms():
    fit = nl.mars("region ~ acceleration + mpg", AUTO, shrink=False, nprune=3)
    terms = pd.DataFrame(terms_of(fit, fit.fit.solution.basis)[:, 1:]).add_prefix("t")
    glm = nl.glm("region ~ .", terms.assign(region=AUTO["region"]), family="multinomial")
    assert_allclose(fit.coef, glm.coef, rtol=1e-5)
    assert fit.coef.index[0] == glm.coef.index[0]
    assert fit.edf == len(fit.coef) + terms.shape[1]


def test_noise_is_predicted_by_the_shares():
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(2150, 12))).add_prefix("x")
    d["y"] = rng.choice(["a", "b"], len(d), p=[0.8, 0.2])
    losses = [
        nl.mars("y ~ .", d[:150], shrink=shrink).score(d[150:]).values["log_loss"]
        for shrink in (None, False)
    ]
    entropy = -(0.8 * np.log(0.8) + 0.2 * np.log(0.2))
    assert losses[0] < 1.05 * entropy < losses[1]


@pytest.mark.parametrize(
    ("response", "bag"), [("region", None), ("european", None), ("region", 4), ("mpg", 4)]
)
def test_no_order_and_no_units_matter(response, bag):
    fit = nl.mars(f"{response} ~ {X}", AUTO, bag=bag)
    other = AUTO.sample(frac=1, random_state=0).assign(weight=lambda d: d["weight"] / 2.2 + 7)
    other["region"] = pd.Categorical(other["region"], ["japan", "america", "europe"])
    formula = f"{response} ~ factor(year) + horsepower + weight + displacement"
    again = nl.mars(formula, other, bag=bag, weights=np.full(len(AUTO), 0.01))
    assert_allclose(again.fitted.reindex_like(fit.fitted), fit.fitted, atol=1e-6)


@pytest.mark.parametrize(("response", "bag"), [("region", None), ("european", 3), ("mpg", 3)])
def test_a_grid_equals_separate_fits(response, bag):
    formula, folds = f"{response} ~ weight + displacement", nl.folds(AUTO, 2)
    tuned = nl.tune(nl.mars, formula, AUTO, {"nprune": [2, 5, 30, 40]}, folds, bag=bag)
    metric = "rmse" if response == "mpg" else "log_loss"
    expected = [
        nl.mars(formula, AUTO.iloc[train], nprune=size, bag=bag)
        .score(AUTO.iloc[held])
        .values[metric]
        for size in (2, 5, 30, 40)
        for train, held in folds.split()
    ]
    assert_allclose(tuned.fold_results[metric], expected)


def test_a_bag_is_the_mean_of_fits_to_its_samples():
    formula = "mpg ~ weight + year + horsepower"
    fit = nl.mars(formula, AUTO, bag=5, degree=2)
    counts = np.array([each.counts for each in Training(fit.fit.call, fit.fit.sample).resampled])
    assert (counts.sum(axis=1) == len(AUTO)).all()
    members = [nl.mars(formula, AUTO, weights=each, degree=2) for each in counts]
    predictions = np.array([each.predict(AUTO) for each in members])
    assert_allclose(fit.predict(AUTO), predictions.mean(axis=0))
    assert_allclose(terms_of(fit, fit.fit.solution.basis) @ fit.coef, fit.fitted)
    assert fit.edf == pytest.approx(np.mean([each.edf for each in members]))
    falls = [each.importance().set_index("variable")["gcv_decrease"] for each in (fit, *members)]
    assert_allclose(falls[0].sort_index(), sum(each.sort_index() for each in falls[1:]) / 5)
    out = np.ma.masked_array(predictions, counts > 0).mean(axis=0)
    assert fit.oob_deviance == pytest.approx(((AUTO["mpg"].to_numpy() - out) ** 2).mean())
    assert not fit.update(seed=1).fitted.equals(fit.fitted)
    assert_allclose(fit.update(bag=None).coef, nl.mars(formula, AUTO, degree=2).coef)


def test_a_bag_of_counts_predicts_their_total():
    rossi = nl.datasets.load("rossi")
    fit = nl.mars("prio ~ age + wexp + offset(log(week))", rossi, family="poisson", bag=4)
    assert fit.fitted.sum() == pytest.approx(rossi["prio"].sum())


@pytest.mark.parametrize(
    ("response", "bag", "words"),
    [("region", None, "america, europe"), ("european", 3, "european = yes"), ("mpg", 3, "Out-of")],
)
def test_summaries_questions_and_files(response, bag, words, tmp_path):
    fit = nl.mars(f"{response} ~ {X}", AUTO, bag=bag)
    text = str(fit.summary())
    assert all(w in text for w in ("Coefficients", "Effective df", "GCV", "importance", words))
    heavy = fit.avg_predictions(at={"weight": [3000]}).table["estimate"]
    assert_allclose(heavy, fit.predict(AUTO.assign(weight=3000)).mean())
    assert fit.importance("permutation")["importance"].max() == 100
    for data in (True, False):
        fit.save(tmp_path / "fit", data=data)
        loaded = nl.load(tmp_path / "fit")
        assert str(loaded.summary()) == text
        assert_allclose(loaded.predict(AUTO), fit.fitted)


def test_a_class_of_one_row_and_one_class():
    frame = AUTO.assign(region=AUTO["region"].mask(AUTO.index == 200, "korea"))
    fit = nl.mars("region ~ weight", frame)
    assert 0 < fit.fitted["korea"].mean() < 0.01
    with pytest.warns(nl.NlregWarning, match="no training row of the class 'korea'"):
        assert nl.compare([fit], 2).table["deviance"][0] < 2
    with pytest.raises(nl.DataError, match="the one class 'japan'"):
        nl.mars("region ~ weight", AUTO, subset="region == 'japan'")
    with pytest.raises(nl.DataError, match="the one class 0"):
        nl.mars("I(mpg > 99) ~ weight", AUTO, family="binomial")


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("mpg ~ weight", {"shrink": True}, "is for the probabilities of classes"),
        ("mpg ~ weight", {"bag": True}, "bag must be a finite number"),
        ("region ~ weight + offset(mpg)", {}, "An offset is ambiguous"),
        ("factor(weight) ~ mpg", {}, "the limit is 50"),
        ("mpg ~ weight", {"pmethod": "cv"}, "nl.tune"),
    ],
)
def test_bad_arguments_are_refused(formula, arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.mars(formula, AUTO, **arguments)


def test_the_knot_of_a_date_is_a_date():
    days = pd.date_range("2020-01-01", periods=100, tz="Asia/Tokyo")
    fit = nl.mars("y ~ day", {"day": days, "y": abs(np.arange(100) - 60.0)}, minspan=1)
    assert list(fit.coef.index[1:]) == ["h(2020-03-01 - day)", "h(day - 2020-03-01)"]
    assert fit.forward["knot"][0] == days[60]
    assert "max(0, day - 2020-03-01)" in str(fit.equation())
