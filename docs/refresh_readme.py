"""Rewrite what the README's examples print and draw: python docs/refresh_readme.py"""

import contextlib
import runpy
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent
README = DOCS.parent / "README.md"
FIGURES = ("wage.png", "credit.png")  # in the order in which the examples draw them


def refreshed(readme: str) -> str:
    """The README, with what each example prints now in the block that follows it."""
    of_any_page = runpy.run_path(str(DOCS / "refresh_output.py"))["refreshed"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return of_any_page(readme)


if __name__ == "__main__":
    README.write_text(refreshed(README.read_text(encoding="utf-8")), encoding="utf-8")
    for number, name in zip(plt.get_fignums(), FIGURES, strict=True):
        plt.figure(number).savefig(DOCS / name, dpi=130)
