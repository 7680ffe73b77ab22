"""stepwise(): against R's step(), and against separate fits."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nlreg as nl
from tests.selection.reference import AUTO, by_hand, wave

R = json.loads(
    gzip.decompress((Path(__file__).parents[1] / "reference/stepwise.json.gz").read_bytes())
)
SETS = {name: nl.datasets.load(name) for name in ("auto", "wage", "credit", "rossi")}
SETS |= {"credit": SETS["credit"][:900], "wage": SETS["wage"][:800]}
FRAME = wave()
FOLDS = nl.folds(FRAME, k=4)


def moves(steps):
    """R spells an interaction in the order in which its variables entered."""
    return [(step[0], sorted(step[2:].split(":"))) for step in steps]


@pytest.mark.parametrize("name", R["paths"])
def test_the_path_is_that_of_step(name):
    case = R["paths"][name]
    fitter, fixed = (nl.glm, {"family": case["family"]}) if case["family"] else (nl.lm, {})
    fixed |= {"weights": case["weights"] or None, "keep": f"~ {case['keep']}"}
    for run in case["runs"]:
        direction, criterion = run["direction"], run["criterion"]
        start = "~ 1" if run["from_null"] and direction == "both" else None
        found = nl.stepwise(
            fitter, case["formula"], SETS[case["data"]], direction, criterion, start=start, **fixed
        )
        path, values = found.path[1:], found.path[criterion.lower()]
        steps = path["action"].map({"add": "+ ", "drop": "- "}) + path["term"]
        assert moves(steps) == moves(run["steps"]), run
        # R's scoring stops at a change of 1e-8 in the deviance. For lm, step() omits a constant.
        assert_allclose(np.diff(values), np.diff(run["criteria"]), atol=1e-4)
        assert values.iloc[-1] == pytest.approx(run["last"], abs=1e-4)
        assert values.iloc[-1] == pytest.approx(getattr(found.best, criterion.lower()), abs=1e-6)


@pytest.mark.parametrize(
    ("fitter", "formula", "fixed"),
    [
        (nl.glm, "region ~ weight + year + acceleration", {"family": "multinomial"}),
        (nl.glm, "cylinders ~ weight + acceleration", {"family": "poisson"}),
        (nl.lm, "mpg ~ weight + year + region", {"preprocess": "yeo_johnson"}),
        (nl.gam, "mpg ~ s(weight) + s(acceleration) + (1 | year)", {}),
    ],
)
def test_each_model_on_the_path_has_the_criterion_of_its_own_fit(fitter, formula, fixed):
    path = nl.stepwise(fitter, formula, AUTO, criterion="AIC", **fixed).path
    fits = [fitter(each, AUTO, **fixed) for each in path["formula"]]
    assert len(path) > 1
    assert_allclose(path[["edf", "aic"]], [[fit.edf, fit.aic] for fit in fits], rtol=1e-8)


def test_without_an_intercept_the_first_factor_has_all_its_levels():
    """Here step() ranks the additions by too few columns, and takes a worse one."""
    terms, wage = ["health", "jobclass", "race"], SETS["wage"]
    found = nl.stepwise(nl.lm, f"wage ~ 0 + age + {' + '.join(terms)}", wage, keep="age", steps=1)
    assert found.bic == pytest.approx(min(nl.lm(f"wage ~ 0 + age + {t}", wage).bic for t in terms))


def test_a_smooth_interaction_needs_its_margins():
    frame = FRAME.assign(y=FRAME["y"] / 4 + 4 * (FRAME["x"] - 0.5) * FRAME["z"])
    formula = "y ~ s(x) + s(z) + ti(x, z) + w"
    assert nl.stepwise(nl.gam, formula, frame, "backward").selected == ("s(x)", "s(z)", "ti(x, z)")
    assert nl.stepwise(nl.gam, formula, frame, steps=1).selected != ("ti(x, z)",)
    kept = nl.stepwise(nl.lm, "y ~ x * g + z", FRAME, keep=["g:x"], steps=0)
    assert kept.formula == "y ~ x + g + x:g"


def test_strata_stay_in():
    formula = "Surv(week, arrest) ~ age + paro + strata(wexp)"
    found = nl.stepwise(nl.glm, formula, SETS["rossi"], "backward", family="cox.ph")
    assert found.selected == ("age", "strata(wexp)")


def test_cross_validation_selects_for_any_fitter():
    found = nl.stepwise(nl.knn, "y ~ z + x + w", FRAME, criterion="CV", folds=FOLDS, k=7)
    errors = {
        terms: by_hand(nl.knn, f"y ~ {terms}", FRAME, FOLDS, k=7).mean()
        for terms in ("x", "x + z", "x + w", "x + w + z")
    }
    assert found.formula == f"y ~ {min(errors, key=errors.get)}"
    assert_allclose(found.path["rmse"].iloc[[1, -1]], [errors["x"], min(errors.values())])
    # loess cannot fit a constant, so the start has no score.
    path = nl.stepwise(nl.loess, "y ~ z + x", FRAME, criterion="CV", folds=FOLDS, steps=1).path
    assert (path["term"][1], np.isnan(path["rmse"][0])) == ("x", True)
    by_auc = nl.stepwise(
        nl.glm, "thrifty ~ year + weight", AUTO, "forward", "CV", metric="auc", family="binomial"
    )
    assert by_auc.selected[0] == "weight"
    assert by_auc.path["auc"].is_monotonic_increasing


def test_the_rows_are_those_complete_for_every_term():
    frame = FRAME.assign(z=FRAME["z"].mask(FRAME.index < 20))
    found = nl.stepwise(nl.lm, "y ~ x + z + g", frame)
    assert "z" in found.left_out
    assert_allclose(found.coef, nl.lm(found.formula, frame[20:]).coef)
    assert "100 used (20 incomplete)" in str(found.summary())
    assert "p-values after selection are too small" in " ".join(str(found.summary()).split())
    # The positions of those rows must not be applied to other data.
    assert found.update(data=wave(200)).nobs == 200


@pytest.mark.parametrize("criterion", ["AIC", "CV"])
def test_compare_selects_again_in_each_fold(criterion, tmp_path):
    noise = np.random.default_rng(3).normal(size=(3, 120))
    frame = FRAME.assign(a=noise[0], b=noise[1], c=noise[2])
    formula, expected, chosen = "y ~ x + z + a + b + c", [], set()
    for outer, (train, held) in enumerate(FOLDS.split()):
        inner = [np.searchsorted(train, each) for at, each in enumerate(FOLDS) if at != outer]
        folds = inner if criterion == "CV" else None
        own = nl.stepwise(nl.lm, formula, frame.iloc[train], criterion=criterion, folds=folds)
        expected.append(own.score(frame.iloc[held]).values["rmse"])
        chosen.add(own.selected)
    assert len(chosen) > 1
    folds = FOLDS if criterion == "CV" else None
    found = nl.stepwise(nl.lm, formula, frame, criterion=criterion, folds=folds)
    found.save(tmp_path / "found")
    for model in (found.best, nl.load(tmp_path / "found")):
        assert_allclose(nl.compare([model], FOLDS).fold_results.iloc[:, 0], expected)


def test_it_is_used_and_saved_like_a_model(tmp_path):
    credit = SETS["credit"]
    found = nl.stepwise(nl.glm, "Status ~ .", credit, family="binomial")
    plain = nl.glm(found.formula, credit.dropna(), family="binomial")
    assert_allclose(
        found.avg_slopes("Amount").table["estimate"], plain.avg_slopes("Amount").table["estimate"]
    )
    copies = [pickle.loads(pickle.dumps(found))]
    for data in (True, False):
        found.save(tmp_path / "found", data=data)
        copies.append(nl.load(tmp_path / "found"))
    for copy in copies:
        assert str(copy.summary()) == str(found.summary())
        assert copy.path.equals(found.path)
        assert_allclose(copy.predict(credit.dropna()), plain.predict(credit.dropna()))
    assert "Loan" in str(found.with_labels({"Amount": "Loan"}).summary()["path"])


def test_more_terms_than_rows_can_be_searched_forward():
    x = np.random.default_rng(0).normal(size=(20, 30))
    frame = {f"x{j}": x[:, j] for j in range(30)} | {"y": 2 * x[:, 3] - x[:, 7]}
    assert nl.stepwise(nl.lm, "y ~ .", frame).selected == ("x3", "x7")
    with pytest.raises(nl.NlregError, match=r"no residual degrees.*direction='forward'"):
        nl.stepwise(nl.lm, "y ~ .", frame, "backward")


@pytest.mark.parametrize(
    ("fitter", "arguments", "message"),
    [
        (nl.knn, {}, r"knn\(\) has no BIC. Use criterion='CV'"),
        (nl.rlm, {}, "no likelihood. Use criterion='CV'"),
        (nl.lm, {"direction": "foward"}, "Did you mean 'forward'"),
        (nl.lm, {"criterion": "Cp"}, "criterion must be one of"),
        (nl.lm, {"keep": ["weigth"]}, "keep names weigth.*Did you mean 'weight'"),
        (nl.lm, {"keep": 3}, "keep must be a list of terms"),
        (nl.lm, {"folds": 5}, "are for criterion='CV'"),
        (nl.lm, {"critrion": "AIC"}, "Did you mean 'criterion'"),
    ],
)
def test_bad_arguments_are_refused(fitter, arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.stepwise(fitter, "mpg ~ weight + year", AUTO, **arguments)
