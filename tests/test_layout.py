"""The direction of imports, the habits that keep the parts apart, and what `import nlreg` costs."""

import ast
import graphlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import nlreg as nl
from nlreg.families.base import FAMILIES

ROOT = Path(nl.__file__).parent
# Each imports only from those before it. The models between base and anova stand side by side.
LAYERS = [
    *("errors", "records", "progress", "files", "numerics", "data", "families", "terms"),
    *("formula", "report", "inference", "plots", "models.base", "models.additive", "models.loess"),
    *("models.mars", "models.nnet", "models.svm", "models.knn", "models.som", "models"),
    *("selection", "storage", "sklearn", "datasets"),
]
MODELS = LAYERS[LAYERS.index("models.additive") : LAYERS.index("models")]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in sorted(ROOT.rglob("*.py"))
    if path != ROOT / "__init__.py"
}


def imports(tree):
    """Everything that a module imports, late and for type checking too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_imports(tree):
    """The modules of nlreg among them. `save` is a method of models, so it is imported upward."""
    for name in set(imports(tree)) - {"nlreg.storage.save"}:
        name = name.removeprefix("nlreg.") if name.startswith("nlreg.") else ""
        if name and not name.startswith("__"):
            yield name if name in MODULES else name.rpartition(".")[0]


def layer(module):
    return next(name for name in LAYERS if f"{module}.".startswith(f"{name}."))


def test_each_layer_imports_only_from_those_before_it():
    for module, tree in MODULES.items():
        allowed = LAYERS[: LAYERS.index(layer(module)) + 1]
        assert set(map(layer, own_imports(tree))) <= set(allowed), module


def test_no_model_imports_another_but_for_the_glm_on_the_terms_of_mars():
    pairs = {
        (layer(module), layer(used))
        for module, tree in MODULES.items()
        for used in own_imports(tree)
        if layer(module) != layer(used) and {layer(module), layer(used)} <= set(MODELS)
    }
    assert pairs == {("models.mars", "models.additive")}


def test_there_are_no_import_cycles():
    graph = {module: set(own_imports(tree)) - {module} for module, tree in MODULES.items()}
    graphlib.TopologicalSorter(graph).prepare()


def test_kernels_call_into_no_file_that_their_cache_does_not_watch():
    compiled = {name for name, tree in MODULES.items() if "numerics.jit" in own_imports(tree)}
    for module in compiled:
        used = compiled.intersection(own_imports(MODULES[module]))
        assert used <= {"numerics.lanes", "numerics.shared"}, module


def test_one_module_imports_formulaic_and_the_numerical_code_knows_no_frames():
    def users(package):
        return [
            m for m, tree in MODULES.items() if any(n.startswith(package) for n in imports(tree))
        ]

    assert len(users("formulaic")) == 1
    for module in users("pandas"):
        assert not re.match(r"numerics|families|.*\b(engine\.|kernels|solver)", module), module


def test_only_the_families_and_the_migration_test_a_familys_name():
    classes = {maker.__self__.__name__ for maker, _ in FAMILIES.values() if inspect.ismethod(maker)}
    for module, tree in MODULES.items():
        # loess has R's own argument family="gaussian", which is no Family.
        if layer(module) in ("families", "models.loess") or module == "storage.format1":
            continue
        for node in ast.walk(tree):
            is_test = isinstance(node, ast.Compare)
            is_test |= isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance"
            if is_test:
                words = set(re.findall(r"'(\w+)'|\b([A-Z]\w+)", ast.unparse(node)))
                assert not {a or b for a, b in words} & {*FAMILIES, *classes}, module


def test_nothing_passes_locals_guesses_or_reads_anothers_private_members():
    # Each of these asks another library's object, or the platform, and not one of ours.
    may_ask = {"sklearn", "numerics.threads", "numerics.jit", "data.frames", "data.reading"}
    may_ask |= {"plots.canvas", "report.word"}
    may_ask.add("records.types")  # which checks that what a file holds meets a protocol
    for module, tree in MODULES.items():
        defined = set(re.findall(r"(?:def |self\.)(_\w+)", ast.unparse(tree)))
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and module not in may_ask:
                assert node.id not in ("locals", "hasattr"), module
            if isinstance(node, ast.Attribute) and re.fullmatch(r"_[a-z]\w*", node.attr):
                own = ast.unparse(node.value) in ("self", "cls", "super()") or node.attr in defined
                assert own or node.attr == "_replace" or module in may_ask, (module, node.attr)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("pass", {"matplotlib", "numba", "pandas", "statsmodels"}),
        ("nl.lm('mpg ~ year', nl.datasets.load('auto')).summary()", {"matplotlib", "statsmodels"}),
        (
            "nl.gam('I(mpg > 25) ~ s(year)', nl.datasets.load('auto'), family='binomial')"
            ".summary()",
            {"matplotlib", "statsmodels", "scipy.stats"},
        ),
        (
            "[nl.glm('cylinders ~ year', nl.datasets.load('auto'), family=family).summary() "
            "for family in ('poisson', 'nb', 'Gamma(link=log)')]",
            {"statsmodels", "scipy.stats"},
        ),
    ],
)
def test_heavy_packages_load_only_when_needed(code, absent):
    script = f"import sys, nlreg as nl; {code}; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert absent.isdisjoint(done.stdout.split())


@pytest.mark.parametrize("setting", ["pass", "gc.disable()", "gc.freeze()"])
def test_loading_leaves_the_garbage_collector_as_it_was(setting):
    state = "print(gc.isenabled(), gc.get_freeze_count() > 0)"
    script = f"import gc, nlreg as nl; {setting}; {state}; nl.NlregError; {state}"
    before, after = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert after == before


def test_every_public_name_has_an_example():
    for name in nl.__all__:
        public = getattr(nl, name)
        assert ">>>" in (
            inspect.getsource(public) if inspect.ismodule(public) else public.__doc__
        ), name
