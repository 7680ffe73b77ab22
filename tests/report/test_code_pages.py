"""What nlreg prints can be printed where output is cp1252 or cp932, as on Windows."""

import ast
import io
import sys
from pathlib import Path

import pytest

import nlreg as nl
from nlreg.progress import progress
from nlreg.report import document as doc
from nlreg.report.report import Report
from tests.contract.models import every_model, frame

CODE_PAGES = ("cp1252", "cp932")


def symbols(*printed):
    return {char for each in printed for char in str(each) if not char.isascii()}


@every_model()
def test_a_summary_is_ascii(model):
    fit = model.fit(frame())
    assert not symbols(fit, fit.summary())


def test_other_reports_and_equations_are_ascii():
    data = frame()
    line, curve = nl.lm("y ~ poly(x, 2)", data), nl.gam("y ~ s(x) + z", data)
    tuned = nl.tune(nl.lm, "y ~ x + z", data, preprocess="yeo_johnson", folds=3)
    assert not symbols(
        line.equation(), nl.anova(line, curve), nl.anova(curve), nl.table([line, curve])
    )
    assert not symbols(tuned, tuned.summary(), nl.compare([line, tuned]))


def test_new_notation_is_spelt_out_in_text_alone():
    report = Report("θ", (doc.Note("σ² ≈ (y − μ)² × β₀ · A⁻¹"),))
    assert str(report) == "theta\n\nsigma^2 ~ (y - mu)^2 x beta0 * A^-1"
    assert "σ² ≈" in report.to_html()


def test_the_users_own_text_stays_as_typed():
    data = frame().rename(columns={"x": "λ", "z": "größe m²"})
    data["g"] = data["g"].map({"a": "Age < 65", "b": "Age ≥ 65", "c": "2 × 4"})
    fit = nl.lm("y ~ poly(λ, 2) + `größe m²` + g", data)
    for printed in (fit.summary(), fit.equation(), nl.table({"α = 1": fit})):
        assert all(name in str(printed) for name in ("poly(λ, 2)", "größe m²", "Age ≥ 65"))
    assert "lambda" not in str(fit.summary()) + str(fit.equation())
    assert "R^2" in str(fit.summary())
    assert "α = 1" in str(nl.table({"α = 1": fit}))
    assert "Fit of β" in fit.summary().to_text(caption="Fit of β")


def messages():
    """The text of every `raise` and `warn` in the package."""
    for path in Path(nl.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            warns = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "warn"
            if warns or isinstance(node, ast.Raise):
                yield from (str(n.value) for n in ast.walk(node) if isinstance(n, ast.Constant))


def test_errors_and_warnings_fit_the_code_pages():
    used = "".join(symbols(*messages()))
    for code_page in CODE_PAGES:
        assert used.encode(code_page, "replace").decode(code_page) == used


@pytest.mark.parametrize("code_page", CODE_PAGES)
def test_a_progress_bar_fits_the_code_page(code_page, monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), code_page)
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    with progress(3, "fits") as bar:
        bar.update(1)
        bar.display()
    terminal.flush()
    assert b"1/3" in terminal.buffer.getvalue()
