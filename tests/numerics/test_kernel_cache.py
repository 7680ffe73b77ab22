"""A fault in numba's cache costs a compile, and never the fit."""

import errno
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from nlreg.numerics import jit

SOURCE = "from nlreg.numerics.jit import kernel\n@kernel\ndef add(x):\n    return x + {}\n"


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (path := tmp_path / "adding.py").write_text(SOURCE.format(1))
    return path


def imported(source):
    """The kernel as a new process would have it."""
    return runpy.run_path(str(source), run_name=__name__)["add"]


@pytest.mark.parametrize("contents", [b"", b"\0" * 64])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_file_is_replaced(source, suffix, contents):
    imported(source)(1)
    (damaged,) = source.parent.rglob(f"*.{suffix}")
    damaged.write_bytes(contents)
    assert imported(source)(1) == 2
    again = imported(source)
    assert again(1) == 2 and again.stats.cache_hits


def test_a_full_disk_neither_stops_the_call_nor_revives_older_code(source, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    imported(source)(1)
    source.write_text(SOURCE.format(100))
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full)
    assert [imported(source)(1), imported(source)(1)] == [101, 101]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_is_told_once_that_a_kernel_is_compiling(
    source, capsys, monkeypatch, is_terminal
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr(jit._NOTICE, "given", False)
    imported(source)(1)
    assert not capsys.readouterr().err  # the user's own kernels are their business
    ours = runpy.run_path(str(source), run_name="nlreg.errors")["add"]
    ours(1.5), ours(1j)
    assert capsys.readouterr().err.count("nlreg is compiling") == is_terminal


def test_a_new_process_loads_a_kernel_that_allocates_without_compiling(tmp_path):
    (script := tmp_path / "ones.py").write_text(
        "import numpy as np\nfrom nlreg.numerics.jit import kernel\n"
        "@kernel(allocates=True)\ndef ones(n):\n    return np.ones(n)\n"
        "print(ones(3).sum(), len(ones.stats.cache_hits))\n"
    )
    root = str(Path(jit.__file__).parents[2])
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": root}
    runs = [subprocess.check_output([sys.executable, script], env=env, text=True) for _ in range(2)]
    assert [each.split() for each in runs] == [["3.0", "0"], ["3.0", "1"]]
