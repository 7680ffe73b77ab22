"""The guards on the saved format: no record changes unseen, and every older file has its way in."""

import dataclasses
import functools
import json
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import nlreg as nl
from nlreg.families import Poisson
from nlreg.records import KINDS
from nlreg.records.types import field_defaults
from nlreg.storage import migrations
from nlreg.storage.migrations import VERSION
from nlreg.storage.schema import schema
from tests.fixtures import refresh
from tests.fixtures.cases import invented
from tests.storage.saved_files import FIXTURES, NEW_ROWS, VERSIONS, fixture, load_bytes, pack, paths

ADVICE = "See 'Changing the format' in docs/format.md."
# Bases of other kinds, which are never saved themselves.
ABSTRACT = {
    "choice",
    "model",
    "matrix_model",
    "additive_model",
    "basis",
    "family_options",
    "family",
}
ABSTRACT |= {"covariance_options", "distributional_family", "cox_model", "notice"}
ABSTRACT |= {"learner", "support_vector_model", "series_model", "series_options"}


def pinned(version):
    return json.loads((FIXTURES / f"format{version}" / "schema.json").read_text())


@functools.cache
def saved_records(version):
    return [record for name in paths(version) for record in fixture(name, version)[0]]


def breaches(old, new):
    """What files with the schema `old` could not survive, or what `old` does not pin."""
    found = [f"{kind} is not pinned" for kind in new.keys() - old.keys()]
    found += [f"{kind} was dropped" for kind in old.keys() - new.keys()]
    for kind in old.keys() & new.keys():
        for name, form in old[kind].items():
            if new[kind].get(name) != form:
                found.append(f"{kind}.{name} was changed or dropped")
        for name in new[kind].keys() - old[kind].keys():
            if " = " not in new[kind][name] and not name.startswith("digest."):
                found.append(f"{kind}.{name} is new and has no default")
    return sorted(found)


def test_the_records_are_those_of_the_pinned_schema():
    assert not breaches(pinned(VERSION), schema()), ADVICE
    if VERSION == refresh.LAST_RELEASED:  # that release would take a new field for damage
        assert schema() == pinned(VERSION), ADVICE


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda new: new.update(novelty={}), ["novelty is not pinned"]),
        (lambda new: new.pop("slopes"), ["slopes was dropped"]),
        (lambda new: new["knn"].pop("k"), ["knn.k was changed or dropped"]),
        (lambda new: new["knn"].update(k="float"), ["knn.k was changed or dropped"]),
        (lambda new: new["knn"].pop("digest.rmse"), ["knn.digest.rmse was changed or dropped"]),
        (lambda new: new["knn"].update(more="int"), ["knn.more is new and has no default"]),
        (lambda new: new["knn"].update(more="int = 0"), []),
        (
            lambda new: new["covariance"].update(scale="float = 2.0"),
            ["covariance.scale was changed or dropped"],
        ),
    ],
)
def test_the_guard_sees_each_kind_of_change(change, expected):
    change(new := schema())
    assert breaches(schema(), new) == expected


def test_the_fixtures_hold_every_kind():
    saved = {record["kind"] for record in saved_records(VERSION)}
    # Only a user's own basis leads to this kind. tests/terms/test_new_basis.py saves one.
    missing = schema().keys() - ABSTRACT - saved - {"dense_tensor_basis"}
    missing.remove("remark")  # which only the migration from format 1 makes
    assert not missing, f"Add a case for {missing} to tests/fixtures/cases.py."


def test_the_files_of_a_released_format_cannot_be_refreshed(monkeypatch):
    monkeypatch.setattr(refresh, "LAST_RELEASED", VERSION)
    monkeypatch.setattr(refresh, "Path", None)  # so that a failure here writes nothing
    with pytest.raises(SystemExit, match="is released"):
        refresh.main()


# ---- Migration ----

_FAMILY = {"distribution", "quasi", "theta", "k"}
_ADDITIVE = ("additive_model", "lm", "glm", "rlm", "gam", "smooth_spline")
_OTHER_MODELS = ("model", "matrix_model", "loess", "mars", "nnet", "svr", "knn", "som")
# The fields of format 1 that its migration converts, and the kinds that it does away with.
CONVERTED_FIELDS = {
    "additive_fit": {"smooths", "products", "penalty", "notes"},
    "mars_fit": {"notes"},
    "mars_options": {"family"},  # which may now be None
    "estimate": {"root", "extra"},
    "family": _FAMILY,
    # These are stored as before, under wider types.
    "tuned": {"best"},
    **dict.fromkeys(("design", "blueprint", "stored_source"), frozenset({"constants"})),
    "expression_constant": {"value"},
    **dict.fromkeys(_ADDITIVE, frozenset({"fit", "digest"})),
    **dict.fromkeys((*_OTHER_MODELS, "unsupervised_som"), frozenset({"digest"})),
}
CONVERTED_KINDS = {"multinomial", "digest", "importance"} | {
    f"report_{part}" for part in ("column", "table", "field", "fields", "heading", "note")
}


def test_every_field_of_format_1_is_unchanged_or_converted():
    old, new = pinned(1), schema()
    assert old.keys() - new.keys() == CONVERTED_KINDS, ADVICE
    for kind in old.keys() & new.keys():
        types = {name: form.partition(" = ")[0] for name, form in new[kind].items()}
        changed = {name for name, form in old[kind].items() if types.get(name) != form}
        assert changed == CONVERTED_FIELDS.get(kind, set()), kind


def test_the_files_of_format_1_put_every_kind_and_converted_field_through_the_migration():
    records = saved_records(1)
    # No model's summary had a heading among its tables.
    assert pinned(1).keys() - {each["kind"] for each in records} - ABSTRACT == {"report_heading"}
    given = {(r["kind"], name) for r in records for name, v in r["fields"].items() if v is not None}
    wanted = {(kind, name) for kind, names in CONVERTED_FIELDS.items() for name in names}
    wanted |= {("digest", name) for name in pinned(1)["digest"]}
    assert {kind for kind, _ in wanted - given} <= ABSTRACT - {"family"}


def test_every_older_version_has_a_step():
    assert list(migrations.STEPS) == list(VERSIONS)[:-1]


def test_a_file_goes_through_each_later_step_in_turn(monkeypatch):
    def shift(nodes):
        for node in nodes:
            if node.kind == "estimate":
                assert "covariance" in node.fields  # the step from format 1 came first
                node.fields["coefficients"] = node["coefficients"] + 1

    contents = [paths(version)["rlm"].read_bytes() for version in VERSIONS]
    before = [load_bytes(content).coef for content in contents]
    monkeypatch.setattr(migrations, "VERSION", VERSION + 1)
    monkeypatch.setitem(migrations.STEPS, VERSION, shift)
    for content, coef in zip(contents, before, strict=True):
        assert load_bytes(content).coef.equals(coef + 1)


# ---- Defaults and registration ----


@pytest.mark.parametrize("name", ["gam", "mars", "tuned", "lm_expressions", "nnet_no_data"])
def test_a_missing_field_takes_its_default(name):
    (records, arrays), removed = fixture(name), 0
    for record in records:
        for field, default in field_defaults(KINDS[record["kind"]]).items():
            if field in record["fields"] and record["fields"][field] == default:
                del record["fields"][field]
                removed += 1
    fit, whole = load_bytes(pack(records, arrays)), load_bytes(paths(VERSION)[name].read_bytes())
    assert removed > 5 and str(fit.summary()) == str(whole.summary())
    np.testing.assert_array_equal(fit.predict(NEW_ROWS), whole.predict(NEW_ROWS))


@pytest.mark.parametrize("change", [lambda fields: fields.pop("k"), lambda f: f.update(more=1)])
def test_a_missing_field_with_no_default_and_an_unknown_field_are_refused(change):
    records, arrays = fixture("knn")
    change(next(each["fields"] for each in records if each["kind"] == "knn"))
    with pytest.raises(nl.NlregError, match="kind knn has the wrong fields"):
        load_bytes(pack(records, arrays))


def in_a_new_process(script, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(script), *arguments]
    return subprocess.check_output(command, text=True).strip()


def test_loading_registers_the_kinds_of_every_module():
    script = """
        import importlib, pkgutil, sys, nlreg as nl
        from nlreg.records import KINDS
        nl.load(sys.argv[1])
        registered = set(KINDS)
        for module in pkgutil.walk_packages(nl.__path__, "nlreg."):
            importlib.import_module(module.name)
        print(sorted(KINDS.keys() - registered))
    """
    assert in_a_new_process(script, paths(VERSION)["rlm"]) == "[]"


def test_a_users_family_is_loaded_once_its_module_is_imported(tmp_path):
    (tmp_path / "own.py").write_text(
        textwrap.dedent("""
            from nlreg.families import Poisson, family

            @family("inflated")
            class Inflated(Poisson):
                factor: float = 1.0
                name = "inflated"

                def variance(self, mean):
                    return self.factor * mean
        """)
    )
    start = "import os, sys; os.chdir(sys.argv[1]); sys.path.append('.'); import nlreg as nl\n"
    save = """
        import own
        fit = nl.glm("cylinders ~ year", nl.datasets.load("auto"), family=own.Inflated(factor=4.0))
        fit.save("rows.nlreg"), fit.save("bare.nlreg", data=False)
        print(fit.summary())
    """
    load = """
        try:
            nl.load("rows.nlreg")
        except nl.NlregError as error:
            print(error, end=chr(0))
        import own
        refit, bare = nl.load("rows.nlreg").update(), nl.load("bare.nlreg")
        print(refit.summary(), bare.summary(), sep=chr(0))
    """
    summary = in_a_new_process(start + textwrap.dedent(save), tmp_path)
    refusal, *loaded = in_a_new_process(start + textwrap.dedent(load), tmp_path).split("\0")
    assert "'inflated_family'" in refusal and "import that first" in refusal
    assert "inflated" in summary and loaded == [summary, summary]


def test_a_family_with_no_name_is_not_saved_as_its_base(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Unnamed(Poisson):
        pass

    fit = nl.glm("count ~ z", invented(60, 1), family=Unnamed())
    with pytest.raises(nl.NlregError, match=r"Unnamed has no name.*@nlreg\.families\.family"):
        fit.save(tmp_path / "fit.nlreg")
