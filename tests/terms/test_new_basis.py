"""A basis that is defined here, and nowhere in nlreg, works wherever the built-in ones do."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlreg as nl
from nlreg.numerics.dense import orthonormal
from nlreg.records import KINDS, Floats, record
from nlreg.terms.smooth.registry import BASIS_TYPES, BasisType, Margin, basis_type
from nlreg.terms.smooth.space import SmoothBasis

BUILT_IN = set(BASIS_TYPES)


@pytest.fixture(autouse=True, scope="module")
def new_bases():
    @record("test_cosine_basis")
    class Cosines(SmoothBasis):
        low: float
        high: float
        count: int

        @property
        def size(self):
            return self.count

        def evaluate(self, inputs):
            position = np.clip((inputs[0] - self.low) / (self.high - self.low), 0, 1)
            return np.cos(np.pi * np.outer(position, np.arange(self.count)))

    @basis_type("cos")
    class CosineSeries(BasisType):
        description = "cosine series"

        def margin(self, distinct: Floats, k: int) -> Margin:
            basis = Cosines(float(distinct[0]), float(distinct[-1]), k)
            return Margin(basis, transform=np.eye(k), penalty=np.arange(float(k)) ** 4)

    @basis_type("cos_fixed")
    class FixedCosineSeries(CosineSeries):
        can_grow = False

    yield
    del KINDS["test_cosine_basis"], BASIS_TYPES["cos"], BASIS_TYPES["cos_fixed"]


def simulated(n=600):
    rng = np.random.default_rng(0)
    x, z = rng.random((2, n))
    truth = np.cos(2 * np.pi * x)
    probability = 1 / (1 + np.exp(-truth))
    noise = rng.normal(0, 0.3, n)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": rng.choice(["a", "b"], n),
            "truth": truth,
            "y": truth + noise,
            "surface": truth * np.cos(np.pi * z) + noise,
            "wave": np.cos(24 * np.pi * x) + noise,
            "count": rng.poisson(np.exp(truth)),
            "clumped": rng.poisson(np.exp(truth) * rng.gamma(3, 1 / 3, n)),
            "amount": np.exp(truth) * rng.gamma(5, 1 / 5, n),
            "success": rng.binomial(1, probability),
            "kind": np.where(rng.random(n) < probability, "u", rng.choice(["v", "w"], n)),
        }
    )


DATA = simulated()


def cosines(x, k):
    return np.cos(np.pi * np.outer((x - x.min()) / np.ptp(x), np.arange(k)))


def least_squares(columns, y):
    return columns @ np.linalg.lstsq(columns, y)[0]


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_a_given_df_is_the_ridge_regression_with_that_trace():
    from scipy.optimize import brentq

    columns, penalty = cosines(DATA.x.to_numpy(), 8), np.diag(np.arange(8.0) ** 4)

    def hat(log_lambda):
        return np.linalg.solve(columns.T @ columns + np.exp(log_lambda) * penalty, columns.T)

    log_lambda = brentq(lambda value: np.trace(hat(value) @ columns) - 5, -10, 10)
    fit = nl.gam("y ~ s(x, df=4, k=8, bs='cos')", DATA)
    # λ is found by iteration in both.
    np.testing.assert_allclose(fit.predict(DATA), columns @ hat(log_lambda) @ DATA.y, atol=1e-6)


@pytest.mark.parametrize(
    "terms",
    [
        "te(x, z, bs=c('cos', 'cr'), k=4, fx=TRUE)",
        "ti(x, bs='cos', k=4, fx=TRUE) + ti(z, k=4, fx=TRUE)"
        " + ti(x, z, bs=c('cos', 'cr'), k=4, fx=TRUE)",
    ],
)
def test_an_unpenalised_tensor_product_is_least_squares_on_the_products(terms):
    splines = nl.model_matrix("~ ns(z, df=3)", DATA)[1].to_numpy()  # the span of bs="cr", k=4
    products = cosines(DATA.x.to_numpy(), 4)[:, :, None] * splines[:, None, :]
    expected = least_squares(products.reshape(len(DATA), -1), DATA.surface)
    fitted = nl.gam(f"surface ~ {terms}", DATA).predict(DATA)
    np.testing.assert_allclose(fitted, expected, atol=1e-8)  # rounding


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("y", "gaussian"),
        ("count", "poisson"),
        ("clumped", "nb"),
        ("amount", "Gamma(link=log)"),
        ("success", "binomial"),
    ],
)
def test_it_finds_the_curve_in_each_family(response, family):
    fit = nl.gam(f"{response} ~ s(x, bs='cos')", DATA, family=family)
    # The curve's deviation is 0.71. Five df of 600 binary rows have a standard error of about 0.2.
    assert rms(fit.predict(DATA, type="link") - DATA.truth) < 0.3
    assert "cosine series, k = 10" in str(fit.summary())


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ s(x, bs='cos')", "gaussian"),
        ("y ~ g + s(x, by=g, bs='cos')", "huber"),
        ("kind ~ s(x, bs='cos')", "multinomial"),
        ("count ~ te(x, z, bs='cos')", "poisson"),
        ("surface ~ s(x, bs='cos') + s(z) + ti(x, z, bs=c('cos', 'ps'))", "gaussian"),
    ],
)
@pytest.mark.parametrize("data", [True, False])
def test_it_is_saved_and_loaded(formula, family, data, tmp_path):
    fit = nl.gam(formula, DATA, family=family)
    fit.save(tmp_path / "fit.nlreg", data=data)
    loaded = nl.load(tmp_path / "fit.nlreg")
    new = pd.DataFrame({"x": [-1, 0.3, np.nan], "z": 0.5, "g": "b"})
    assert loaded.predict(new).equals(fit.predict(new))
    assert pd.isna(loaded.predict(new)).to_numpy().reshape(3, -1).all(axis=1).tolist() == [0, 0, 1]
    if data:
        assert str(loaded.summary()) == str(fit.summary())


@pytest.mark.parametrize("term", ["s(x, bs='cos')", "te(x, z, bs='cos')"])
def test_it_has_diagnostics_and_plots(term):
    fit = nl.gam(f"y ~ {term}", DATA)
    residuals = DATA.y - fit.predict(DATA)
    np.testing.assert_allclose(fit.diagnostics()["residual"], residuals, atol=1e-10)  # rounding
    assert fit.plot().axes
    assert fit.plot_diagnostics().axes


def test_a_centred_margin_with_no_null_space_gives_lapack_no_empty_matrix(monkeypatch):
    def checked(matrix, count):
        assert matrix.size
        return orthonormal(matrix, count)

    monkeypatch.setattr("nlreg.terms.smooth.diagonal.orthonormal", checked)
    assert len(nl.gam("surface ~ ti(x, z, bs='cos', k=4)", DATA).coef) == 1 + 3 * 3


def test_tune_chooses_its_size():
    tuned = nl.tune(nl.gam, "wave ~ s(x, bs='cos', k=size)", DATA, {"size": [10, 30]})
    assert "k = 30" in str(tuned.best.summary())  # the wave is the 25th function


def test_it_grows_unless_it_says_that_it_cannot():
    truth = np.cos(24 * np.pi * DATA.x)
    # The wave's deviation is 0.71, and 40 df leave an error of about 0.08.
    assert rms(nl.gam("wave ~ s(x, bs='cos')", DATA).predict(DATA) - truth) < 0.15
    assert len(nl.gam("wave ~ s(x, bs='cos_fixed')", DATA).coef) == 10


def test_only_the_margins_that_can_grow_do():
    data = DATA.assign(y=np.cos(7 * np.pi * DATA.x) + DATA.y - DATA.truth)
    summary = str(nl.gam("y ~ te(x, z, bs=c('cos', 'cos_fixed'))", data).summary())
    first, second = map(int, re.search(r"k = (\d+) x (\d+)", summary).groups())
    assert first > 7  # the wave is the 8th function
    assert second == 5


def test_what_it_does_not_offer_is_refused():
    with pytest.raises(nl.FormulaError, match="use te"):
        nl.gam("y ~ s(x, z, bs='cos')", DATA)
    with pytest.raises(nl.FormulaError, match="knots are numbers, and go with"):
        nl.gam("y ~ s(x, bs='cos', knots=c(0, 0.5, 1))", DATA)
    with pytest.raises(nl.NlregError, match=r"must be one of 'ad', .*'cc', 'cos', "):
        nl.gam("y ~ s(x, bs='sine')", DATA)


def test_no_code_tests_the_name_of_a_basis():
    for path in Path(nl.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Compare):
                texts = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
                assert not texts & BUILT_IN - {"bs"}, path  # which is the argument's name too
