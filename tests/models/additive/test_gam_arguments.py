"""mgcv's method, gamma and offset, and the arguments and functions that are not offered."""

import numpy as np
import pytest

import nlreg as nl
from tests.models.additive.series_reference import DATA, SOME, R, assert_same_curve


@pytest.mark.parametrize(
    "case", R["chosen"], ids=lambda c: f"{c['family']} {c['method']} {c['gamma']}"
)
def test_each_method_and_gamma_gives_mgcvs_fit(case):
    arguments = {name: case[name] for name in ("family", "method", "gamma")}
    fit = nl.gam(case["formula"], DATA, **arguments)
    assert_same_curve(fit, case)
    # ML and gamma each remove over 0.4 edf here, so this tells them from plain REML.
    assert fit.edf == pytest.approx(case["edf"], abs=0.4)


def test_freml_is_bams_fit():
    assert_same_curve(nl.gam(R["chosen"][0]["formula"], DATA, method="fREML"), R["fast"])


def test_variance_components_by_ml_are_nlmes():
    fit = nl.gam("grouped ~ x1 + poly(x2, 5) + (1 | fac)", DATA, method="ML")
    # REML's are 0.8% larger.
    np.testing.assert_allclose(fit.variance_components["sd"], R["ml_sd"], rtol=1e-4)


def test_ml_does_not_depend_on_the_order_of_aliased_levels():
    data = DATA.assign(g=np.array(list("abc"))[DATA["t"] % 3])
    fits = [
        nl.gam("y ~ g + s(x2) + s(x2, by=g)", each, method="ML")
        for each in (data, data.assign(g=data["g"].map({"a": "z", "b": "b", "c": "c"})))
    ]
    np.testing.assert_allclose(fits[0].fitted, fits[1].fitted, atol=1e-3)  # the search's tolerance


def test_the_summary_names_the_method_and_gamma():
    assert "ML, gamma = 1.4" in str(nl.gam("y ~ s(x2)", DATA, method="ML", gamma=1.4).summary())


@pytest.mark.parametrize(
    "offset", ["log(exposure)", np.log(DATA["exposure"])], ids=["text", "array"]
)
def test_gams_offset_is_in_the_fit_and_in_no_prediction(offset, tmp_path):
    case = R["offsets"]["gam"]
    fit = nl.gam("events ~ s(x2, k=10)", DATA, family="poisson", offset=offset)
    assert_same_curve(fit, case)
    # The bases differ a little from mgcv's.
    np.testing.assert_allclose(fit.fitted[SOME.index], case["fitted"], rtol=0.01)
    np.testing.assert_allclose(
        fit.predict(type="link")[SOME.index], case["without_newdata"], atol=0.01
    )
    np.testing.assert_allclose(fit.predict(DATA[["x2"]]) * DATA["exposure"], fit.fitted)
    assert fit.avg_predictions().table["estimate"][0] == pytest.approx(fit.predict().mean())
    assert fit.simulate(n=20).to_numpy().mean() == pytest.approx(DATA["events"].mean(), rel=0.05)
    for data in (True, False):
        fit.save(tmp_path / "fit.nlreg", data=data)
        loaded = nl.load(tmp_path / "fit.nlreg")
        assert "left out of predictions" in str(loaded.summary())
        assert loaded.predict(SOME[["x2"]]).equals(fit.predict(SOME))
        again = loaded.update() if data else loaded.update(data=DATA, offset=offset)
        np.testing.assert_allclose(again.fitted, fit.fitted)


def test_the_offset_of_lm_and_glm_is_in_predictions():
    case, fit = (
        R["offsets"]["glm"],
        nl.glm("events ~ x1", DATA, family="poisson", offset="log(exposure)"),
    )
    np.testing.assert_allclose(fit.predict(SOME, type="link"), case["link"], atol=1e-6)
    assert fit.null_deviance == pytest.approx(case["null_deviance"])
    linear = nl.lm("y ~ x1", DATA, offset="2 * x0")
    np.testing.assert_allclose(linear.predict(SOME), R["offsets"]["lm"], atol=1e-6)
    assert linear.update(offset=None).coef.equals(nl.lm("y ~ x1", DATA).coef)


def test_an_array_of_offsets_is_no_predictor_and_new_rows_need_their_own():
    fit = nl.lm("y ~ . + offset(x0)", DATA[["y", "x0", "x1"]], offset=DATA["x2"].to_numpy())
    np.testing.assert_allclose(fit.coef, nl.lm("I(y - x0 - x2) ~ x0 + x1", DATA).coef)
    with pytest.raises(nl.DataError, match="offset= was an array"):
        fit.predict(SOME)
    np.testing.assert_allclose(fit.predict(DATA.assign(**{"(offset)": DATA["x2"]})), fit.fitted)


def test_folds_are_scored_with_the_offset():
    scores = [
        nl.tune(nl.gam, formula, DATA, {"gamma": [1]}, family="poisson", folds=3, **given).results
        for formula, given in [
            ("events ~ s(x2, k=6)", {"offset": "log(exposure)"}),
            ("events ~ s(x2, k=6) + offset(log(exposure))", {}),
        ]
    ]
    assert scores[0].equals(scores[1])


@pytest.mark.parametrize(
    "arguments, advice",
    [
        ({"method": "P-REML"}, "nearest is method='REML'"),
        ({"method": "GACV.Cp"}, "nearest is method='GCV.Cp'"),
        ({"gamma": 0}, "gamma must be"),
        ({"sp": [1]}, "df=4"),
        ({"scale": -1}, "quasipoisson"),
        ({"discrete": "yes"}, "True or False"),
        ({"n_threads": 2}, "NLREG_THREADS"),
        ({"optimizer": "efs"}, "Leave it out"),
        ({"random": "~1|fac"}, r"\(1 \| g\)"),
        ({"correlation": "corAR1()"}, "rho='REML'"),
        ({"AR.start": "start"}, "AR_start="),
        ({"chunk_size": 10}, "a chunk of rows"),
    ],
)
def test_what_is_not_offered_says_what_to_write(arguments, advice):
    with pytest.raises(nl.NlregError, match=advice):
        nl.gam("y ~ s(x2)", DATA, **arguments)


@pytest.mark.parametrize("name", ["bam", "gamm"])
def test_mgcvs_other_functions_name_gam(name):
    assert not hasattr(nl, name)
    with pytest.raises(nl.NlregError, match=r"Use nl\.gam\(\)"):
        getattr(nl, name)
