"""Files as users have them, what goes wrong with them, and values for each of their rows."""

import _thread
import io
import re
import time

import numpy as np
import pandas as pd
import polars
import pytest
from tqdm import tqdm

import nlreg as nl
from nlreg.data.large import source
from nlreg.errors import DataError, NlregError, NlregWarning
from tests.large.rows import assert_same_fit, rows, write

FRAME = rows(3000)


@pytest.fixture
def folder(tmp_path):
    return write(FRAME, tmp_path / "data")


def test_files_may_differ_in_types_levels_and_columns(tmp_path):
    frame = FRAME.sort_values("g").reset_index(drop=True)
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.id, "D")
    frame["size"] = pd.Categorical.from_codes(frame.k % 3, ["small", "medium", "large"], True)
    frame.loc[2000:, "k"] += 1000
    frame.loc[:499, "holes"] = np.nan
    parts = [
        frame[:500].astype({"k": "int8", "g": "category"}).assign(holes=None),
        frame[500:2000].astype({"k": "uint16", "event": "boolean"}).iloc[:, ::-1],
        frame[2000:].astype({"k": "float32", "g": "category"}).drop(columns="wavy"),
        frame[:0],
        pd.DataFrame({"other": []}),
    ]
    for number, part in enumerate(parts):
        part.to_parquet(tmp_path / f"{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.md").write_text("Notes")
    formula = "y ~ s(day) + k + g + size + event + holes"
    assert_same_fit(nl.gam(formula, tmp_path), nl.gam(formula, frame), frame, within=1e-4)
    nl.lm("y ~ x", tmp_path).fitted.to_parquet(tmp_path / "out", keep=["k", "g"])
    written = pd.read_parquet(tmp_path / "out")
    assert (written.k.tolist(), written.g.tolist()) == (frame.k.tolist(), frame.g.tolist())


def test_ordered_categories_are_pieced_together_or_refused(tmp_path):
    def write_sizes(*orders):
        for number, order in enumerate(orders):
            sizes = pd.Categorical.from_codes(FRAME.k % 2, order, ordered=True)
            FRAME.assign(size=sizes).to_parquet(tmp_path / f"{number}.parquet")

    write_sizes(["medium", "large"], ["small", "medium"])
    assert nl.lm("y ~ size", tmp_path).fit.variable("size").levels == ("small", "medium", "large")
    write_sizes(["medium", "small"], ["small", "medium"])
    with pytest.raises(DataError, match=r"'size' is ordered, but the file .*parquet' and"):
        nl.lm("y ~ size", tmp_path)


def test_hive_folders_give_columns(tmp_path):
    frame = FRAME.assign(g=FRAME.g.replace({"a": "New York/NJ", "c": None}))
    frame.to_parquet(tmp_path / "hive", partition_cols=["w", "g"], index=False)
    small = nl.lm("y ~ x + w + g", frame)
    for path in (tmp_path / "hive", f"{tmp_path}/hive/**/*.parquet", f"{tmp_path}/hive/w=*"):
        assert_same_fit(nl.lm("y ~ x + w + g", path), small, frame, within=1e-6)
    assert nl.lm("w ~ g", tmp_path / "hive").nobs == small.nobs


def test_an_error_names_the_file(folder):
    bad, named = folder / "part-1.parquet", re.escape("part-1.parquet")
    whole = bad.read_bytes()
    cases = {
        "has no column 'x'": FRAME.drop(columns="x"),
        "Give it one type": FRAME.assign(x="high"),
        "infinite": FRAME.assign(x=np.inf),
        "negative": FRAME.assign(w=-1),
    }
    for message, frame in cases.items():
        frame.to_parquet(bad)
        with pytest.raises(DataError, match=f"{named}.*{message}"):
            nl.lm("y ~ x", folder, weights="w")
    for damaged in (b"", whole[:-100], whole[:4] + bytes(2000) + whole[2004:]):
        bad.write_bytes(damaged)
        with pytest.raises(DataError, match=f"{named}.*damaged"):
            nl.lm("y ~ x", folder)


def test_a_response_out_of_range_is_found_in_any_row(tmp_path):
    frame = rows().assign(y=lambda d: d.amount.mask(d.index == 59_999, d.x - 1e-9))
    with pytest.raises(DataError, match="values above 0"):
        nl.glm(
            "I(y - x * (y < x & y > x - 1e-8)) ~ x", write(frame, tmp_path / "d"), family="gamma"
        )


@pytest.mark.parametrize("removed", [False, True])
def test_a_file_that_changes_between_passes_is_named(removed, folder, monkeypatch):
    reduce, path = source.LargeData.reduce, folder / "part-2.parquet"

    def changing(data, *arguments):
        if data.passes == 3:
            path.unlink() if removed else FRAME.to_parquet(path)
        return reduce(data, *arguments)

    monkeypatch.setattr(source.LargeData, "reduce", changing)
    with pytest.raises(DataError, match=r"part-2\.parquet' has changed or gone"):
        nl.lm("y ~ x", folder)


def test_other_paths_get_advice(tmp_path):
    (tmp_path / "empty").mkdir()
    FRAME[:3].to_csv(tmp_path / "data.csv")
    FRAME[:0].to_parquet(tmp_path / "empty.parquet")
    advice = {
        "data.csv": "read_csv",
        "*.csv": "read_csv",
        "none.parquet": "no file or folder",
        "empty": "no Parquet files",
        "empty.parquet": "no rows",
    }
    for name, message in advice.items():
        with pytest.raises(DataError, match=message):
            nl.lm("y ~ x", tmp_path / name)


def test_what_needs_the_rows_in_memory_says_so(folder):
    fit = nl.lm("y ~ x", folder)
    requests = [
        lambda: nl.gam("Surv(amount, event) ~ s(x)", folder, family="cox.ph"),
        lambda: nl.gam("y ~ s(x)", folder, family="huber"),
        lambda: nl.gam("y ~ lo(x)", folder),
        lambda: nl.gam("y ~ s(x)", folder, rho=0.5),
        lambda: nl.lm("y ~ x", folder, preprocess="impute_mean"),
        lambda: nl.lm("y ~ x", folder, weights=np.ones(3000)),
        lambda: nl.rlm("y ~ x", folder),
        lambda: nl.smooth_spline("y ~ x", folder),
        lambda: nl.mars("y ~ x", folder),
        lambda: nl.compare({"a": fit, "b": fit}),
        lambda: fit.avg_slopes("x", bootstrap=10),
        fit.augment,
        fit.simulate,
    ]
    for request in requests:
        with pytest.raises(NlregError, match="in memory"):
            request()


def test_missing_and_undefined_values_are_counted_in_all_the_rows(folder):
    with pytest.raises(DataError, match=r"part-0.*missing in holes"):
        nl.lm("y ~ holes", folder, na_action="fail")
    with pytest.warns(NlregWarning, match=f"in {(FRAME.holes < 0).sum():,} of 3,000 rows") as seen:
        fit = nl.lm("y ~ log(holes)", folder)
    assert (len(seen), fit.nobs) == (1, (FRAME.holes > 0).sum())
    with pytest.raises(DataError, match="No rows are left by subset='x > 2'"):
        nl.lm("y ~ x", folder, subset="x > 2")


def test_values_for_each_row_are_lazy_and_equal_those_in_memory(folder, tmp_path):
    options = {"family": "poisson", "subset": "g != 'a'", "weights": "w"}
    large, small = (nl.gam("count ~ s(x) + holes", data, **options) for data in (folder, FRAME))
    requests = [
        lambda fit, _: fit.fitted,
        lambda fit, _: fit.residuals,
        lambda fit, _: fit.cooks_distance,
        lambda fit, _: fit.resid("pearson"),
        lambda fit, _: fit.predict(type="terms"),
        lambda fit, data: fit.predict(data, interval="confidence"),
        lambda fit, data: fit.predict(data, type="cdf"),
    ]
    for request in requests:
        lazy, wanted = request(large, folder), request(small, FRAME)
        assert "not yet computed" in repr(lazy)
        assert lazy.head(7).index.equals(wanted.index[:7])
        # The two fits stop within a hundredth of a standard error of each other.
        np.testing.assert_allclose(lazy.compute(), wanted, rtol=1e-3, atol=1e-4)
    for data in (folder, polars.scan_parquet(folder)):
        small.predict(data, se=True).to_parquet(tmp_path / "out.parquet", keep="g")
        written = pd.read_parquet(tmp_path / "out.parquet")
        assert list(written) == ["row", "g", "fit", "se", "lower", "upper"]
        assert written.g.tolist() == FRAME.g.tolist()
        np.testing.assert_allclose(written.fit, small.predict(FRAME), rtol=1e-12)


def test_a_failed_prediction_names_the_file_and_writes_nothing(folder, tmp_path):
    fit = nl.lm("y ~ g", FRAME)
    FRAME.assign(g="new").to_parquet(folder / "part-2.parquet")
    with pytest.raises(DataError, match=r"part-2\.parquet.*'new', not seen"):
        fit.predict(folder).to_parquet(tmp_path / "out.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_one_bar_shows_the_passes_and_they_are_few(folder, monkeypatch):
    shown = io.StringIO()
    bars = [tqdm(file=shown, mininterval=0, miniters=1)]
    monkeypatch.setattr(source, "progress", lambda total, label: bars.pop())
    nl.gam("y ~ s(x, k=8) + s(skewed, k=8)", folder)
    assert set(re.findall(r"Pass (\d+) over the data", shown.getvalue())) == set("1234567")


def test_ctrl_c_stops_the_threads(tmp_path, monkeypatch):
    monkeypatch.setenv("NLREG_THREADS", "2")
    folder, calls = write(FRAME, tmp_path / "many", 40), []

    def slowly(x):
        calls.append(len(x))
        if len(calls) == 30:
            _thread.interrupt_main()
        time.sleep(0.005)
        return x

    with pytest.raises(KeyboardInterrupt):
        nl.lm("y ~ slowly(x)", folder, env={"slowly": slowly})
    time.sleep(0.2)
    assert len(calls) < 45  # the pass alone would have reached 50, and the fit some hundreds


def test_predictions_do_not_replace_the_file_that_they_are_of(tmp_path):
    FRAME.to_parquet(path := tmp_path / "rows.parquet")
    before = path.read_bytes()
    with pytest.raises(nl.NlregError, match="one of the data's own files"):
        nl.lm("y ~ x", path).fitted.to_parquet(path)
    assert path.read_bytes() == before
