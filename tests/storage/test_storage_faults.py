"""Interrupted saves, and files that are damaged, too large or too new."""

import json
import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import nlreg as nl
from nlreg.storage import archive
from nlreg.storage.migrations import VERSION
from tests.storage.saved_files import (
    NEW_ROWS,
    VERSIONS,
    fixture,
    header,
    load_bytes,
    pack,
    paths,
    zipped,
)

HEADER = header()
OLD = paths(VERSION)["rlm"].read_bytes()
every_version = pytest.mark.parametrize("version", VERSIONS)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "fit.nlreg").write_bytes(OLD)
    return tmp_path / "fit.nlreg"


@pytest.fixture(scope="module")
def fit():
    return nl.load(paths(VERSION)["glm_counts"])


# ---- Writing ----


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("step", [(archive, "_bytes_of"), (os, "fsync"), (os, "replace")])
def test_an_interrupted_save_leaves_the_old_file_whole(fit, path, monkeypatch, step, error):
    def interrupt(*_):
        raise error

    monkeypatch.setattr(*step, interrupt)
    with pytest.raises(error):
        fit.save(path)
    assert path.read_bytes() == OLD and list(path.parent.iterdir()) == [path]


def test_a_process_that_dies_while_saving_leaves_the_old_file_whole(path):
    script = (
        "import os, sys, numpy as np; from nlreg import files; from nlreg.storage import archive\n"
        "archive._bytes_of = lambda array: os._exit(9)\n"
        "with files.atomic_write(sys.argv[1]) as file:\n"
        "    archive.write(file, 1, ['x' * 99999], [np.ones(9)])"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert path.read_bytes() == OLD


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX permissions and links")
def test_saving_over_a_file_keeps_its_permissions_and_links(fit, path):
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    fit.save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert nl.load(path).formula == fit.formula


def test_bad_paths(fit, tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        fit.save(tmp_path / "absent" / "fit.nlreg")
    with pytest.raises(nl.NlregError, match="not a file"):
        fit.save(tmp_path)
    with pytest.raises(nl.NlregError, match="name of a file"):
        nl.load(3)
    with pytest.raises(FileNotFoundError):
        nl.load(tmp_path / "absent")


def test_a_model_past_the_limit_is_not_written(fit, path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_FILE_BYTES", 1000)
    with pytest.raises(nl.NlregError, match=r"limit is 1,000.*data=False"):
        fit.save(path)
    assert path.read_bytes() == OLD


# ---- Reading ----


@pytest.mark.parametrize(
    "content",
    [b"", b"y,x\n1,2\n", pickle.dumps({}), zipped({"a.txt": ""}), OLD[:-1], OLD[: len(OLD) // 2]],
    ids=["empty", "text", "pickle", "another archive", "last byte lost", "half lost"],
)
def test_other_and_truncated_files_are_refused(content):
    with pytest.raises(nl.NlregError, match="damaged, or is not a saved nlreg model"):
        load_bytes(content)


@every_version
def test_a_flipped_bit_is_refused_or_changes_nothing(version):
    whole = paths(version)["rlm"].read_bytes()
    expected, refused = load_bytes(whole).predict(NEW_ROWS, se=True), 0
    places = [*range(0, len(whole), 17), *range(len(whole) - 200, len(whole))]
    for at in places:
        content = bytearray(whole)
        content[at] ^= 1 << at % 8
        try:
            assert load_bytes(content).predict(NEW_ROWS, se=True).equals(expected)
        except nl.NlregError:
            refused += 1
    assert refused > 0.8 * len(places)


def test_a_newer_file_says_so_whatever_else_it_holds():
    newer = json.dumps({"format": "nlreg", "version": 99, "written_by": "7.0"})
    with pytest.raises(nl.NlregError, match=r"newer nlreg \(7.0\).* 99.*Upgrade"):
        load_bytes(zipped({"format.json": newer, "something new": ""}))


def test_only_registered_kinds_are_built():
    with pytest.raises(nl.NlregError, match=r"'collections\.Counter', which this nlreg does not"):
        load_bytes(pack([{"kind": "collections.Counter", "fields": {}}], []))
    with pytest.raises(nl.NlregError, match="holds no model"):
        load_bytes(pack([{"kind": "expression_name", "fields": {"name": "x", "at": 0}}], []))


def test_arrays_of_objects_are_refused():
    document = json.dumps({"arrays": [{"dtype": "object", "shape": [1]}], "records": []})
    with pytest.raises(nl.NlregError, match="damaged"):
        load_bytes(zipped({"format.json": HEADER, "model.json": document, "arrays.bin": bytes(8)}))


def edit(version, name, kind, field, change):
    """A fixture with one field of the first record of a kind changed, and right checksums.

    The field "digest.x" is the entry x of the record's digest.
    """
    records, arrays = fixture(name, version)
    fields = next(record["fields"] for record in records if record["kind"] == kind)
    if field.startswith("digest."):
        fields, field = fields["digest"]["dict"], field.removeprefix("digest.")
    old = fields.get(field)
    old = arrays[old["array"]] if isinstance(old, dict) and "array" in old else old
    fields[field] = change(old) if callable(change) else change
    if isinstance(fields[field], np.ndarray):
        arrays.append(fields[field])
        fields[field] = {"array": len(arrays) - 1}
    return pack(records, arrays, version)


def shorter(values):
    return values[1:]


IN_EVERY_FORMAT = [
    ("knn", "knn", "k", "5"),
    ("knn", "knn", "k", 61),
    ("knn", "knn", "x", lambda x: x.astype(np.float32)),
    ("knn", "knn", "x", lambda x: x * np.nan),
    ("knn", "knn", "y", shorter),
    ("knn", "factor", "codes", lambda codes: codes + 1),
    ("knn", "knn", "design", {"record": 10**6}),
    ("knn", "knn", "design", {"record": 0}),
    ("knn", "knn_options", "kernel", "square"),
    ("knn", "sample", "rows", lambda rows: rows + 1),
    ("mars", "mars_basis", "columns", lambda columns: columns + 50),
    ("mars", "mars_basis", "knots", shorter),
    ("svr", "svr", "dual", shorter),
    ("svr", "svr", "support_vectors", lambda x: x[:, 1:]),
    ("som", "som", "codebook", lambda x: x[:, 1:]),
    ("som", "som", "grid", [3, 3]),
    ("nnet", "network", "output", shorter),
    ("loess", "loess", "metric", 3),
    ("loess", "loess", "span", 0.001),
    ("loess", "loess", "weights", shorter),
    ("gam", "cubic_basis", "knots", shorter),
    ("gam", "level_basis", "levels", [["a", "B"]]),
    ("gam", "smooth", "position", 1),
    ("gam", "estimate", "kept", lambda kept: kept + 1),
    ("gam", "cross_products", "gram", lambda gram: gram * np.nan),
    ("rlm", "estimate", "edf", lambda edf: edf * 1e300),
    ("gam", "cross_products", "gram", lambda gram: -gram),
    ("glm_trials", "sample", "y", lambda y: 0 * y),
    ("rlm", "additive_fit", "pearson", -1.0),
    ("loess", "loess", "x", lambda x: x * 1e300),
    ("lm_expressions", "expression_call", "keys", []),
    ("lm_factors", "table", "columns", lambda c: {"dict": c["dict"] | {"b": c["dict"]["u"]}}),
    ("glm_counts", "sample", "y", lambda y: y * 1e300),
    ("tuned", "tuned", "chosen", 2),
    ("tuned", "folds", "n", 5),
    ("lm_splines", "bs", "degree", -3),
    ("lm_splines", "bs", "knots", shorter),
    ("lm_factors", "levels", "targets", lambda targets: targets + 1),
    ("lm_factors", "term", "names", shorter),
    ("lm_factors", "variable", "timezone", "dateutil/UTC"),
    ("lm_factors", "expression_name", "name", "absent"),
    ("lm_expressions", "expression_call", "function", "print"),
]
IN_FORMAT_1 = [
    ("gam", "estimate", "extra", lambda extra: extra + 1),
    ("gam", "family", "link", "logit"),
    ("glm_counts", "family", "theta", {"float": "inf"}),
    ("rlm", "family", "k", 0),
    ("rlm_no_data", "digest", "column_means", shorter),
    ("rlm_no_data", "digest", "rows_used", "many"),
    ("svr_no_data", "digest", "statistics", {"dict": {}}),
    ("som_no_data", "digest", "tables", []),
]
SINCE_FORMAT_2 = [
    ("gam", "covariance", "extra", lambda extra: extra + 1),
    ("gam", "covariance", "root", shorter),
    ("gam", "predictor", "intercept", False),
    ("gam", "predictor", "smooths", shorter),
    ("gam", "smoothness", "penalty", lambda penalty: -1 - penalty),
    ("gam_bases", "smoothness", "rho", shorter),
    ("gam_bases", "smoothness", "hessian", lambda hessian: hessian * np.nan),
    ("glm_classes", "additive_fit", "predictors", shorter),
    ("glm_classes", "multinomial_family", "classes", shorter),
    ("gam", "gaussian_family", "link", "logit"),
    ("glm_counts", "negative_binomial_family", "theta", {"float": "inf"}),
    ("rlm", "huber_family", "scale", -1.0),
    ("rlm_no_data", "rlm", "digest.column_means", shorter),
    ("rlm_no_data", "rlm", "digest.nobs", 0),
    ("rlm_no_data", "rlm", "digest.deviance", "small"),
    ("rlm_no_data", "rlm", "digest.unheard_of", 1),
    ("rlm_no_data", "rlm", "digest", {"dict": {}}),
    ("rlm_no_data", "row_counts", "incomplete", -1),
    ("lm_aliased_no_data", "null_space", "vectors", shorter),
    ("svr_no_data", "slopes", "per_unit", shorter),
    ("svr_no_data", "svr", "digest.permutation_rises", shorter),
    ("som_no_data", "som", "digest.unit_counts", shorter),
    ("tuned_by_group", "given_folds", "n", 5),
]


@pytest.mark.parametrize(
    "case",
    [(1, *case) for case in IN_EVERY_FORMAT + IN_FORMAT_1]
    + [(VERSION, *case) for case in IN_EVERY_FORMAT + SINCE_FORMAT_2],
    ids=lambda case: "-".join(map(str, case[:4])),
)
def test_contents_that_disagree_are_refused_on_loading(case):
    content = edit(*case)
    with pytest.raises(nl.NlregError, match="damaged"):
        load_bytes(content)


def _chain(length, width):
    """Expressions that each use the one before, `width` times."""
    records = [{"kind": "expression_name", "fields": {"name": "x", "at": 0}}]
    for at in range(length):
        fields = {"arguments": [{"record": at}] * width, "operators": ["+"] * (width - 1), "at": 0}
        records.append({"kind": "expression_chain", "fields": fields})
    return records


@pytest.mark.parametrize(("length", "width"), [(5000, 1), (100, 2)])
def test_deep_and_exponential_records_are_refused(length, width):
    with pytest.raises(nl.NlregError, match="limit"):
        load_bytes(pack(_chain(length, width), []))


_UNDER_A_CAP = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
import nlreg as nl
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        nl.load(path)
    except nl.NlregError as error:
        print(path.name, "|", str(error).replace(str(path), ""))
"""


def oversized_files(folder):
    """Write files past each limit, and give the words that should refuse each."""

    def members(document, arrays=b""):
        return {"format.json": HEADER, "model.json": document, "arrays.bin": arrays}

    def layout(*shape):
        return json.dumps({"arrays": [{"dtype": "float64", "shape": shape}], "records": []})

    bomb = zipped(members(layout(2**22), bytes(2**25)), zipfile.ZIP_DEFLATED)
    understated = bomb.replace((2**25).to_bytes(4, "little"), (64).to_bytes(4, "little"))
    files = {
        "bomb": (bomb, "unpacked"),
        "bomb that understates its size": (understated, "damaged"),
        "bzip2": (zipped(members("{}"), zipfile.ZIP_BZIP2), "compressed"),
        "huge array": (zipped(members(layout(10**6, 10**6))), "need 8,000,000,000,000 bytes"),
        "deep": (zipped(members("[" * 10**6)), "damaged"),
        "many lists": (zipped(members("[" + "[]," * 3 * 10**6 + "0]")), "limit is 2,000,000"),
        "many members": (zipped({f"{i}": "" for i in range(5000)}), "more members"),
        "long": (OLD, "limit is 2,000,000,000"),
    }
    for name, (content, _) in files.items():
        (folder / name).write_bytes(content)
    os.truncate(folder / "long", 3 * 10**9)  # sparse, so it takes no space
    return {name: words for name, (_, words) in files.items()}


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_files_past_the_limits_are_refused_under_a_memory_cap(tmp_path):
    expected = oversized_files(tmp_path)
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread reserves address space
    output = subprocess.check_output([sys.executable, "-c", _UNDER_A_CAP, tmp_path], env=env)
    messages = dict(line.split(" | ") for line in output.decode().splitlines())
    for name, words in expected.items():
        assert words in messages[name]
