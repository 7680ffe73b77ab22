"""Every classifier answers as glm does for the same response, with two classes and with three."""

import functools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl
from tests.contract.models import CLASSIFIERS, frame

NUMBERS = frame()
DATA = {
    "binomial": NUMBERS.assign(y=np.where(NUMBERS.y > 7.4, "yes", "no")),
    "multinomial": NUMBERS.assign(y=pd.cut(NUMBERS.y, [0, 6.8, 7.8, 99], labels=["l", "m", "h"])),
}
every_classifier = pytest.mark.parametrize("name", CLASSIFIERS)
both_families = pytest.mark.parametrize("family", DATA)


@functools.cache
def fitted(name, family):
    return CLASSIFIERS[name].fit(DATA[family])


@functools.cache
def glm(family):
    return nl.glm("y ~ x + z + g", DATA[family], family=family)


def log_loss(fit, data):
    chances = fit.predict(data)
    if chances.ndim == 1:
        return -np.log(np.where(data.y == "yes", chances, 1 - chances)).mean()
    return -np.log(
        chances.to_numpy()[np.arange(len(data)), chances.columns.get_indexer(data.y)]
    ).mean()


@every_classifier
@both_families
def test_predictions_have_glms_form(name, family):
    fit, new = fitted(name, family), DATA[family].head(4).set_axis([9, 9, 2, 0])
    for rows in (new.assign(x=[1, np.nan, 2, 1e6]), new.assign(x=np.nan), new.head(0)):
        for kind in ("response", "link", "class"):
            ours, theirs = (each.predict(rows, type=kind) for each in (fit, glm(family)))
            assert ours.isna().equals(theirs.isna())
            assert pd.DataFrame(ours).dtypes.equals(pd.DataFrame(theirs).dtypes)
    assert_allclose(fit.predict(DATA[family]), fit.fitted, atol=1e-12)
    assert fit.deviance == pytest.approx(240 * log_loss(fit, DATA[family]))
    assert fit.null_deviance == pytest.approx(glm(family).null_deviance)
    assert fit.r_squared > 0.3 and 1 < fit.edf < 100


@pytest.mark.parametrize("name", ["nnet", "svm", "knn"])  # mars has its terms, and no slopes
@both_families
def test_the_summary_has_its_parts_and_names_the_classes(name, family):
    fit = CLASSIFIERS[name].fit(DATA[family].assign(flat=2.0), "y ~ x + z + g + flat")
    text = str(fit.summary())
    for part in ("Coefficients", "Effective df", "GCV", "Variable importance", "Average slopes"):
        assert part in text
    assert "y = yes, in" in text if family == "binomial" else "l (" in text and "h (" in text
    assert "flat (one value" in text
    assert (text.index("Coefficients") < text.index("Average slopes")) == (name == "nnet")
    assert "References" in str(fit.methods())
    assert fit.importance()["variable"].iloc[-1] == "flat"


@every_classifier
@both_families
def test_questions_and_effects_average_the_predictions(name, family):
    fit, data = fitted(name, family), DATA[family]
    low, high = (np.ravel(fit.predict(data.assign(x=x)).mean()) for x in (1, 3))
    assert_allclose(fit.avg_predictions(at={"x": 1}).table["estimate"], low)
    assert_allclose(fit.avg_comparisons({"x": (1, 3)}).table["estimate"], high - low)
    assert len(fit.avg_slopes("z").table) == len(low)
    assert list(fit.effects("g")) == [
        c for c in glm(family).effects("g", "response") if c in ("g", "class", "fit")
    ]
    assert fit.avg_predictions(at={"x": 1}, bootstrap=3).table["std_error"].between(0, 0.3).all()
    draws = fit.simulate(data.head(1), n=2000).iloc[0]
    last = draws.eq("yes" if family == "binomial" else "h").mean()
    assert last == pytest.approx(np.ravel(fit.predict(data.head(1)))[-1], abs=0.04)  # 3.5 s.e.


@pytest.mark.parametrize(("name", "family"), [("svm", "binomial"), ("knn", "multinomial")])
def test_plots(name, family):
    plt.close(fitted(name, family).plot("x"))
    plt.close(fitted(name, family).plot_diagnostics())


@every_classifier
@both_families
def test_order_and_units_do_not_matter(name, family):
    model, data = CLASSIFIERS[name], DATA[family]
    other = data.sample(frac=1, random_state=1).assign(x=lambda d: 1000 * d.x + 5)
    model.assert_same(
        model.fit(other, "y ~ g + z + x").fitted.sort_index(), fitted(name, family).fitted
    )


@every_classifier
@both_families
def test_a_saved_model_answers_alike(name, family, tmp_path):
    fit, data = fitted(name, family), DATA[family]
    for with_data in (True, False):
        fit.save(tmp_path / "fit.nlreg", data=with_data)
        loaded = nl.load(tmp_path / "fit.nlreg")
        assert_allclose(loaded.predict(data), fit.predict(data), atol=1e-12)
        assert str(loaded.summary()) == str(fit.summary())


@both_families
@pytest.mark.parametrize(
    ("name", "grid"),
    [("nnet", {"decay": [0.1, 1]}), ("svm", {"C": [8, 1]}), ("knn", {"k": [9, 3]})],
)
def test_tuning_equals_a_loop_over_the_folds(name, grid, family):
    model, data = CLASSIFIERS[name], DATA[family]
    folds, ((option, values),) = nl.folds(data, 2), grid.items()
    fitter = getattr(nl, name)
    tuned = nl.tune(fitter, model.formula(), data, grid, folds, **model.arguments)
    for value, found in tuned.results.set_index(option)["deviance"].items():
        losses = [
            log_loss(model.fit(data.iloc[kept], **{option: value}), data.iloc[held])
            for kept, held in folds.split()
        ]
        # svm's inner fits stop short of their optimum, and start from those of the last C.
        assert value in values and found == pytest.approx(2 * np.mean(losses), rel=0.01)


@both_families
def test_all_are_compared_with_glm(family):
    fits = {name: fitted(name, family) for name in CLASSIFIERS} | {"glm": glm(family)}
    deviances = nl.compare(fits, folds=3).table.set_index("model")["deviance"]
    assert deviances.drop("glm").max() < glm(family).null_deviance / 120


@every_classifier
def test_one_class_is_refused(name):
    model, family = CLASSIFIERS[name], {} if name == "svm" else {"family": "binomial"}
    with pytest.raises(nl.DataError, match="the one class 'no'"):
        model.fit(DATA["binomial"], subset="y == 'no'")
    with pytest.raises(nl.DataError, match=r"the one class '?0"):
        model.fit(NUMBERS.assign(y=0), **family)
    with pytest.raises(nl.DataError, match=f"limit is {50 if name == 'mars' else 200}"):
        model.fit(frame(300).assign(y=lambda d: [f"c{row % 201}" for row in d.index]))


@every_classifier
def test_a_class_of_one_row_stays_rare_and_a_fold_may_lack_it(name):
    data = DATA["binomial"].assign(y=lambda d: d.y.mask(d.index == 7, "odd"))
    fit = CLASSIFIERS[name].fit(data)
    assert 0 < fit.predict(frame(seed=1))["odd"].mean() < 0.04
    lacking = fit.fit.learn(fit.fit.call, fit.fit.sample.relearn(np.arange(8, 120)))
    assert lacking.means[:, 1].min() > 0 and lacking.means[:, 1].mean() < 0.02
    with pytest.raises(nl.DataError, match="new"):
        fit.score(data.assign(y="new"))


@every_classifier
def test_numbered_classes_are_compared_and_resampled_as_glms_are(name):
    data = DATA["multinomial"].assign(y=lambda d: 2 * d.y.cat.codes + 1)
    model, family = CLASSIFIERS[name], {} if name == "svm" else {"family": "multinomial"}
    fit, linear = model.fit(data, **family), nl.glm("y ~ z", data, family="multinomial")
    assert list(fit.fitted) == ["1", "3", "5"]
    assert len(nl.compare({name: fit, "glm": linear}, folds=2).table) == 2
    rare = fit.update(data=data.assign(y=data.y.mask(data.index == 7, 9)))
    assert len(rare.avg_predictions(bootstrap=6).table) == 4


@pytest.mark.parametrize("name", ["nnet", "knn", "mars"])
def test_zeros_and_ones_are_classes_unless_the_family_is_gaussian(name):
    model, data = CLASSIFIERS[name], NUMBERS.assign(y=NUMBERS.y > 7.4)
    default = model.fit(data)
    model.assert_same(default.fitted, fitted(name, "binomial").fitted)
    assert default.fitted.between(0, 1).all()
    assert "rmse" in model.fit(data, family="gaussian").score(data).values


def test_the_median_of_zeros_and_ones_and_a_regressor_stay_numeric():
    data = NUMBERS.assign(y=1.0 * (NUMBERS.y > 7.4))
    assert set(nl.knn("y ~ x", data, k=5, statistic="median").fitted) <= {0, 0.5, 1}
    estimator = nl.sklearn.Regressor(nl.mars, "x").fit(data[["x"]], data["y"])
    assert "rmse" in estimator.model_.score(data).values


@every_classifier
def test_copies_of_rows_do_not_vouch_for_each_other(name):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(400, 3)), columns=["x", "z", "g"])
    noise["y"] = rng.choice(["no", "yes"], 400)
    fit = CLASSIFIERS[name].fit(pd.concat([noise.head(100)] * 4))
    assert log_loss(fit, noise.tail(300)) < 1.05 * np.log(2)


@every_classifier
def test_rows_in_the_cells_of_a_table_are_not_copies(name):
    shares = np.repeat([0, 0.2, 0.5, 1], 100)
    data = pd.DataFrame({"g": np.repeat(list("abcd"), 100), "at": np.tile(np.arange(100), 4)})
    data["y"] = np.where(data["at"] < 100 * shares, "yes", "no")
    found = CLASSIFIERS[name].fit(data, "y ~ g").fitted
    assert found[0] < 0.2 and found[399] > 0.6
