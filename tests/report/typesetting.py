"""Running pdflatex and pandoc. A test skips without them, but CI must have pdflatex."""

import os
import shutil
import subprocess

import pytest


def run(program, *arguments, folder=None, text=None):
    if not shutil.which(program) and not (program == "pdflatex" and os.environ.get("CI")):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run(
        [program, *arguments],
        cwd=folder,
        input=text,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def compile_latex(folder, body, packages):
    source = f"\\documentclass{{article}}{packages}\\begin{{document}}\n{body}\n\\end{{document}}"
    (folder / "paper.tex").write_text(source, encoding="utf-8")
    return run("pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex", folder=folder)
