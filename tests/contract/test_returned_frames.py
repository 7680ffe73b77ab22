"""What a model returns is the user's own: editing it changes neither the model nor the data."""

import inspect

import pandas as pd
import pytest

import nlreg as nl
from tests.contract.models import MODELS, frame


def frames_of(result, data):
    """Every frame and Series that a public member gives without arguments, or for `data`."""
    found = {}
    for name in dir(type(result)):
        member = getattr(type(result), name)
        if name.startswith(("_", "plot")):
            continue
        function = member.fget if isinstance(member, property) else member
        if not inspect.isfunction(function):
            continue
        signature = inspect.signature(function)
        if not any(kind in str(signature.return_annotation) for kind in ("DataFrame", "Series")):
            continue
        try:
            value = getattr(result, name)
            found[name] = value if isinstance(member, property) else value()
            if "newdata" in signature.parameters:
                found[f"{name}(data)"] = value(data)
        except (nl.NlregError, TypeError):  # not for this model, or it needs arguments
            continue
    found["predict"] = result.predict(data)
    return found | {f"table {name}": table for name, table in result.summary().tables.items()}


def assert_edits_change_nothing(result, data, expected):
    original, given = data.copy(), frames_of(result, data)
    before = {name: each.copy() for name, each in given.items()}
    assert before.keys() >= set(expected.split())
    for each in given.values():
        each.iloc[:] = each.iloc[[-1] * len(each)].to_numpy()
    for name, each in frames_of(result, data).items():
        assert each.equals(before[name]), name
    pd.testing.assert_frame_equal(data, original)


@pytest.mark.parametrize("name", ["rlm", "gam fixed", "loess", "mars", "nnet", "knn", "som"])
def test_editing_what_a_model_returns_changes_nothing(name):
    data = frame()
    expected = "coef fitted residuals tidy glance augment augment(data) importance diagnostics"
    assert_edits_change_nothing(MODELS[name].fit(data), data, expected)


def test_editing_what_tuning_returns_changes_nothing():
    data = frame()
    tuned = nl.tune(nl.knn, "y ~ x", data, {"k": [3, 9]}, folds=3)
    assert_edits_change_nothing(tuned, data, "results fold_results predictions")
