"""The direction of imports, and what `import nlreg` costs."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import nlreg as nl

ROOT = Path(nl.__file__).parent
LAYERS = [
    *("errors", "records", "files", "progress", "kernels", "solvers", "terms", "formula"),
    *("report", "inference", "plots", "models", "selection", "storage", "sklearn", "datasets"),
]
FILES = sorted(path for path in ROOT.rglob("*.py") if path != ROOT / "__init__.py")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_each_layer_imports_only_from_those_before_it():
    for path in FILES:
        own = LAYERS.index(path.relative_to(ROOT).parts[0].removesuffix(".py"))
        # `save` is a method of models, so it alone is imported upward, when it is called.
        names = set(imports(path)) - {"nlreg.storage.save"}
        used = {name.split(".")[1] for name in names if name.startswith("nlreg.")}
        assert used <= {"__version__", *LAYERS[: own + 1]}, path


def test_kernels_call_into_no_file_that_their_cache_does_not_watch():
    for path in (ROOT / "kernels").glob("*.py"):
        used = {name.split(".")[2] for name in imports(path) if name.startswith("nlreg.kernels.")}
        assert used <= {"jit", "lanes", "shared", "threads"}, path


def test_one_module_imports_formulaic_and_solvers_know_no_frames():
    assert sum(any(name.startswith("formulaic") for name in imports(path)) for path in FILES) == 1
    for path in (*(ROOT / "kernels").glob("*.py"), *(ROOT / "solvers").rglob("*.py")):
        assert not any(name.startswith("pandas") for name in imports(path)), path


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("pass", {"matplotlib", "numba", "pandas", "statsmodels"}),
        ("nl.lm('mpg ~ year', nl.datasets.load('auto')).summary()", {"matplotlib", "statsmodels"}),
    ],
)
def test_heavy_packages_load_only_when_needed(code, absent):
    script = f"import sys, nlreg as nl; {code}; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert absent.isdisjoint(done.stdout.split())


def test_every_public_name_has_an_example():
    for name in nl.__all__:
        public = getattr(nl, name)
        assert ">>>" in (
            inspect.getsource(public) if inspect.ismodule(public) else public.__doc__
        ), name
