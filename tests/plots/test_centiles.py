"""Centile curves over the data."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import nlreg as nl

CHILDREN = nl.datasets.load("children")


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def fit():
    return nl.gam(["height ~ sex + s(age)", "~ s(age)"], CHILDREN, family="BCCG")


def test_the_curves_are_the_predicted_quantiles_over_the_rows_of_that_level(fit):
    (ax,) = fit.plot_centiles(q=[0.9, 0.1], at={"sex": "male"}).axes
    dots, *curves = ax.lines
    assert dots.get_ydata().tolist() == CHILDREN.query("sex == 'male'")["height"].tolist()
    for curve, q in zip(curves, (0.1, 0.9), strict=True):
        new = pd.DataFrame({"age": curve.get_xdata(), "sex": "male"})
        np.testing.assert_allclose(curve.get_ydata(), fit.predict(new, type="quantile", q=q))
    assert [text.get_text() for text in ax.texts] == ["10%", "90%"]
    assert (ax.get_title(), ax.get_xlabel(), ax.get_ylabel()) == ("sex = male", "age", "height")


def test_other_variables_are_typical_and_any_model_with_quantiles_serves():
    _, ax = plt.subplots()
    nl.lm("weight ~ height + age + sex", CHILDREN).plot_centiles("height", ax=ax)
    assert ax.get_title() == f"age = 10, sex = {CHILDREN['sex'].mode()[0]}"
    assert len(ax.lines) == 8


def test_a_quantile_model_draws_the_quantiles_that_it_fitted():
    fit = nl.qgam("accel ~ s(times)", nl.datasets.load("mcycle"), qu=[0.2, 0.8])
    assert [text.get_text() for text in fit.plot_centiles().axes[0].texts] == ["20%", "80%"]


def test_dates_are_drawn_as_dates():
    days = pd.date_range("2020-01-01", periods=200)
    data = pd.DataFrame({"day": days, "y": np.random.default_rng(0).normal(size=200)})
    figure = nl.lm("y ~ day", data).plot_centiles(q=0.5)
    figure.canvas.draw()
    assert figure.axes[0].lines[1].get_xdata()[-1] == days[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"variable": "sex"}, "sex has levels"),
        ({"at": {"sx": "male"}}, "not another variable"),
        ({"at": {"sex": ["male", "female"]}}, "one value"),
        ({"q": [3, 97]}, "q must be"),
    ],
)
def test_faulty_arguments_are_refused(fit, arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        fit.plot_centiles(**arguments)


def test_the_variable_must_be_named_among_several():
    with pytest.raises(nl.NlregError, match="Name one"):
        nl.lm("weight ~ height + age", CHILDREN).plot_centiles()
