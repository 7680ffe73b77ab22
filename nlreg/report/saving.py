"""A report in a file, in the format that its name ends with."""

import os
import re
import shutil
import subprocess
import tempfile
import zlib
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from nlreg.errors import NlregError, warn
from nlreg.files import as_path, atomic_write
from nlreg.report import html, latex, latex_text, markdown, word
from nlreg.report.document import Document, Part, Picture
from nlreg.report.style import Settings

_SUFFIXES = (".docx", ".html", ".htm", ".md", ".tex", ".pdf")
_SECONDS = 300  # after which pdflatex is stopped


def save(report: Document, path: str | os.PathLike[str], **settings: Unpack[Settings]) -> None:
    """Write a whole .docx, .html, .md, .tex or .pdf file, with the settings of `styled`.

    The figures of ``paper.md`` or ``paper.tex`` go in a folder ``paper_files`` beside it. A PDF
    needs the program pdflatex. An old file is replaced only once the new one is complete.

    >>> fit = nl.lm("wage ~ age", nl.datasets.load("wage"))
    >>> fit.summary().save("wage.html", digits=3)
    """
    target = checked_path(path)
    report = replace(report, style=report.style.updated(settings))
    match target.suffix.lower():
        case ".docx":
            word.to_docx(report, target)
        case ".pdf":
            _write(target, _typeset(report), {})
        case ".md":
            report, figures = _with_files(report, _folder(target))
            _write(target, markdown.to_markdown(report).encode(), figures)
        case ".tex":
            report, figures = _with_files(report, _folder(target))
            _write(target, latex.to_latex(report, standalone=True).encode(), figures)
        case _:
            _write(target, html.to_html(report, standalone=True).encode(), {})


def checked_path(path: object) -> Path:
    """The argument `path`, if a report can be written in its format."""
    target = as_path(path)
    if target.suffix.lower() not in _SUFFIXES:
        raise NlregError(
            f"A report's path must end in .docx, .html, .md, .tex or .pdf, and {target.name!r} "
            "does not."
        )
    if target.suffix.lower() == ".pdf" and not shutil.which("pdflatex"):
        raise NlregError(
            "A PDF needs the program pdflatex, which was not found. Install TeX Live or MiKTeX, or "
            "save as .docx, .html or .tex."
        )
    return target


def _folder(target: Path) -> str:
    """A name for the figures' folder that neither LaTeX nor Markdown reads as markup."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", target.stem)
    if plain != target.stem:  # so that different names keep different folders
        plain += f"_{zlib.crc32(os.fsencode(target.stem)):08x}"
    return f"{plain}_files"


def _with_files(report: Document, folder: str) -> tuple[Document, dict[str, bytes]]:
    """The report with its figures named as files, and the contents of each."""
    parts: list[Part] = []
    figures: dict[str, bytes] = {}
    for part in report.parts:
        if isinstance(part, Picture):
            part = replace(part, file=f"{folder}/figure-{len(figures) + 1}.png")
            figures[part.file] = part.png
        parts.append(part)
    return replace(report, parts=tuple(parts)), figures


def _write(target: Path, contents: bytes, figures: dict[str, bytes]) -> None:
    """No file replaces an old one until all have been written."""
    with ExitStack() as drafts:
        file = drafts.enter_context(atomic_write(target))
        file.write(contents)
        file.flush()
        for name, png in figures.items():
            (target.parent / name).parent.mkdir(exist_ok=True)
            file = drafts.enter_context(atomic_write(target.parent / name))
            file.write(png)
            file.flush()


def _typeset(report: Document) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        save(report, Path(folder, "paper.tex"))
        done = subprocess.run(
            ["pdflatex", "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode", "paper"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=False,
        )
        log = done.stdout.decode("ascii", "replace")
        if done.returncode:
            errors = [line for line in log.splitlines() if line.startswith("!")]
            raise NlregError(
                f"pdflatex failed: {errors[0] if errors else log[-200:]} Save as .tex to see why."
            )
        if latex_text.LACKS_LETTER in log:
            warn(
                "pdflatex lacks some of the letters, and printed their code points. Save as .docx "
                "or .html, or as .tex for XeLaTeX."
            )
        return Path(folder, "paper.pdf").read_bytes()
