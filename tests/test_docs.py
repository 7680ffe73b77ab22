"""The README's output, the code in the manual, and the reference's examples."""

import inspect
import re
import runpy
from functools import cached_property
from pathlib import Path

import pytest

import nlreg as nl
from nlreg.families.base import FAMILIES
from nlreg.models.base.model import FITTERS
from nlreg.models.base.model import MODELS as KINDS_OF_MODEL
from nlreg.records import KINDS
from nlreg.report.report import Report
from nlreg.selection.comparison import Comparison
from nlreg.selection.tuning import Tuned
from nlreg.terms.base import TERMS
from nlreg.terms.smooth.registry import BASIS_TYPES

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted(ROOT.glob("docs/**/*.md"))
}
CODE = [name for name, text in PAGES.items() if "```python" in text]
MODELS = [KINDS_OF_MODEL[FITTERS[f]][0] for f in map(nl.__getattr__, nl.__all__) if f in FITTERS]
PROPERTIES = (property, cached_property)


def test_the_readme_shows_what_its_example_prints():
    refreshed = runpy.run_path(str(ROOT / "docs/refresh_readme.py"))["refreshed"]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert readme == refreshed(readme), "Run python docs/refresh_readme.py"


@pytest.fixture
def registries_restored():
    """The contributors' page defines a term, a basis and a family that other tests must not see."""
    yield
    TERMS.pop("hinge", None)
    BASIS_TYPES.pop("cos", None)
    FAMILIES.pop("exponential", None)
    for kind in ("broken_line", "cosine_basis", "exponential_family"):
        KINDS.pop(kind, None)


def words_and_numbers(text):
    """Less the bars of importance and the stars of p-values, which a last digit can change."""
    pieces = re.split(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)", re.sub(r"[#*]|(?<= )\.(?=\s)", "", text))
    return " ".join(pieces[::2]).split(), list(map(float, pieces[1::2]))


@pytest.mark.parametrize("page", CODE)
def test_the_code_on_a_page_prints_what_it_shows(page, tmp_path, monkeypatch, registries_restored):
    monkeypatch.chdir(tmp_path)
    refreshed = runpy.run_path(str(ROOT / "docs/refresh_output.py"), run_name=__name__)["refreshed"]
    shown, printed = map(words_and_numbers, (PAGES[page], refreshed(PAGES[page])))
    advice = f"Run python docs/refresh_output.py {page}"
    assert shown[0] == printed[0], advice
    # Another processor rounds otherwise, which the training of a network magnifies.
    share = 0.25 if "nl.nnet" in PAGES[page] else 0.01
    assert shown[1] == pytest.approx(printed[1], rel=share, abs=share), advice


def test_the_reference_lists_every_public_name_and_every_model():
    listed = "".join(text for name, text in PAGES.items() if name.startswith("docs/reference/"))
    for name in nl.__all__:
        assert re.search(rf":: nlreg\.{name}\b", listed), name
    for model in MODELS:
        if own_members(model):
            assert f":: {model.__module__}.{model.__name__}\n" in listed, model


def own_members(cls):
    return {
        name: member
        for name, member in vars(cls).items()
        if name[0] != "_"
        and name != "validate"
        and (inspect.isfunction(member) or isinstance(member, PROPERTIES))
    }


@pytest.mark.parametrize("cls", [*MODELS, Tuned, Report, Comparison], ids=lambda cls: cls.__name__)
def test_every_member_is_described_and_has_an_example(cls):
    """An attribute's example may be in the docstring of its class or of a base."""
    shared = "".join(base.__doc__ or "" for base in cls.__mro__)
    for base in cls.__mro__:
        for name, member in own_members(base).items():
            assert member.__doc__, name
            assert ">>>" in member.__doc__ or re.search(rf">>> .*\.{name}\b", shared), name
