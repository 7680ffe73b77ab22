"""ocat, ziP and multinom(K=) on awkward responses, and as users meet them."""

import numpy as np
import pandas as pd
import pytest

import nlreg as nl

RANDOM = np.random.default_rng(0)
X = RANDOM.random(300)
RANK = np.searchsorted([0, 1, 2.5], 3 * X + RANDOM.logistic(size=300)) + 1
LABELS = ["poor", "fair", "good", "top"]
DATA = pd.DataFrame(
    {
        "x": X,
        "rank": RANK,
        "label": pd.Categorical.from_codes(RANK - 1, LABELS, ordered=True),
        "text": np.array(LABELS)[RANK - 1],
        "count": RANDOM.poisson(np.exp(2 * X)) * (RANDOM.random(300) < 0.3 + X / 2),
    }
)


@pytest.mark.parametrize(
    ("response", "family", "message"),
    [
        ("text", "ocat", r"text .* have no order.*ordered\(text.*multinomial"),
        ("x", "ocat", "x holds measurements"),
        ("count", "ocat(R=4)", "1 to 4, but the response count has 0"),
        ("label", "ocat(R=5)", "given 5 classes, but label has 4"),
        ("rank", "ocat(R=4, theta=1)", "needs 2 values"),
        ("x", "ziP", "response x has .*'tw'"),
        ("rank", "ziP", "rank has no zeros.*'poisson'"),
        ("I(1 * (count > 0))", "ziP", "no counts above 1.*'binomial'"),
        ("count", "ziP(theta=1)", "two numbers"),
        ("rank", "multinom(K=3)", "classes 0 to 3, but the response rank"),
        ("label", "multinom(K=2)", "needs 3 classes"),
    ],
)
def test_a_response_that_does_not_suit_is_refused(response, family, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.glm(f"{response} ~ 1", DATA, family=family)


def test_two_ordered_classes_are_a_logistic_regression():
    ordered = nl.glm("I(rank > 2) ~ x", DATA, family="ocat").tidy()
    logistic = nl.glm("I(rank > 2) ~ x", DATA, family="binomial").tidy()
    np.testing.assert_allclose(ordered["estimate"] + [1, 0], logistic["estimate"], 1e-6)
    np.testing.assert_allclose(ordered["std_error"], logistic["std_error"], 1e-6)


def test_zip_with_a_theta_of_zero_is_poisson():
    hurdle, poisson = (
        nl.glm("count ~ x", DATA, family=name) for name in ("ziP(theta=c(0, 0))", "poisson")
    )
    np.testing.assert_allclose(hurdle.fitted, poisson.fitted, 1e-6)
    assert hurdle.aic == pytest.approx(poisson.aic)
    assert not hurdle.checks().table["passed"].all()  # there are too many zeros


@pytest.mark.parametrize("absent", [1, 2, 4])
def test_a_class_without_rows_leaves_the_fit_of_the_others(absent):
    rows = DATA[DATA["rank"] != absent]
    named, found = (nl.glm("rank ~ x", rows, family=name) for name in ("ocat(R=4)", "ocat"))
    # The empty class keeps a thousandth of a row.
    np.testing.assert_allclose(named.fitted.drop(columns=str(absent)), found.fitted, atol=1e-4)
    assert named.aic == pytest.approx(found.aic, abs=0.01) and "no rows" in str(named.summary())


@pytest.mark.parametrize(("response", "family"), [("rank", "ocat"), ("count", "ziP")])
def test_tiny_weights_leave_the_parameters_near_the_likelihoods_maximum(response, family):
    tiny = nl.gam(f"{response} ~ s(x)", DATA, family=family, weights=np.full(300, 1e-6))
    line = nl.glm(f"{response} ~ x", DATA, family=family)
    # The determinant moves them by a share of about edf / n.
    assert tiny.converged
    assert tiny.family_parameters == pytest.approx(line.family_parameters, abs=0.1)


def test_zeros_that_the_counts_cannot_explain_are_noted():
    fit = nl.glm("I(3 * (rank > 2)) ~ x", DATA, family="ziP")
    assert fit.converged and "ziplss" in str(fit.summary())


def test_quantiles_and_probabilities_are_of_the_classes():
    labelled, numbered = (nl.glm(f"{y} ~ x", DATA, family="ocat") for y in ("label", "rank"))
    below = labelled.predict(DATA).cumsum(axis=1)
    assert list(labelled.predict(DATA, type="quantile", q=0.5)) == list(
        (below >= 0.5).idxmax(axis=1)
    )
    for fit in labelled, numbered:
        expected = below.to_numpy()[np.arange(300), RANK - 1]
        np.testing.assert_allclose(fit.predict(DATA, type="cdf"), expected)


def test_ordered_classes_are_compared_with_unordered_ones_and_not_with_numbers():
    train, test = DATA[:200], DATA[200:]
    fits = [nl.glm("rank ~ x", train, family=name) for name in ("ocat", "multinomial")]
    chances = [fit.predict(test).to_numpy()[np.arange(100), test["rank"] - 1] for fit in fits]
    table = nl.compare(fits, 3, test).table
    np.testing.assert_allclose(table["test_log_score"], -np.log(chances).mean(axis=1))
    with pytest.raises(nl.NlregError, match="same classes"):
        nl.compare([fits[0], nl.lm("rank ~ x", train)])
    held = nl.tune(nl.glm, "label ~ x", train, folds=3, family="ocat").predictions
    assert list(held["observed"]) == list(train["label"])
    np.testing.assert_allclose(held[[f"predicted_{each}" for each in LABELS]].sum(axis=1), 1)


def test_scikit_learn_keeps_the_order_of_the_classes():
    from sklearn.metrics import log_loss

    estimator = nl.sklearn.Classifier(nl.glm, family="ocat")
    for y in DATA["rank"], DATA["label"]:
        chances = estimator.fit(DATA[["x"]], y).predict_proba(DATA[["x"]])
        expected = nl.glm(f"{y.name} ~ x", DATA, family="ocat").fitted
        np.testing.assert_allclose(chances, expected[list(map(str, estimator.classes_))])
        score = nl.sklearn.neg_log_score(estimator, DATA[["x"]], y)
        assert score == pytest.approx(-log_loss(np.asarray(y), chances))
