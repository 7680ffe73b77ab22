"""From a fit to its plots, and to one file that holds its summary and its plots."""

import io
from collections.abc import Callable, Iterable
from os import PathLike

from matplotlib.figure import Figure

import nlreg
from nlreg.errors import NlregError
from nlreg.files import as_path, atomic_write
from nlreg.models.base.fitted import Fitted
from nlreg.plots import canvas
from nlreg.report import document as doc
from nlreg.report.report import Report

_DPI = 200


def write_report(
    path: str | PathLike[str],
    results: Report,
    methods: str,
    figures: Callable[[], Iterable[tuple[Figure, str]]],
) -> None:
    """Write these to one HTML or Word file. `figures` draws the plots, and gives their captions."""
    target = as_path(path)
    suffix = target.suffix.lower()
    if suffix not in (".html", ".htm", ".docx"):
        raise NlregError(
            f"A report's path must end in .html or .docx, unlike {target.name!r}. For LaTeX or "
            "Markdown, use summary().to_latex() or summary().to_markdown()."
        )
    with canvas.detached():
        pictures = [
            _picture(figure, f"Figure {number}. {caption}")
            for number, (figure, caption) in enumerate(figures(), 1)
        ]
    parts: tuple[doc.Part, ...] = (
        doc.Heading("Methods"),
        doc.Note(methods),
        doc.Heading("Results"),
        *results.parts,
        doc.Heading("Figures" if pictures else ""),
        *pictures,
    )
    report = Report(results.title, parts, style=results.style)
    if suffix == ".docx":
        report.to_docx(target)
    else:
        with atomic_write(target) as file:
            file.write(report.to_html(standalone=True).encode("utf-8"))


def methods_paragraph(fit: Fitted, opening: str) -> str:
    """`opening`, and then the rows, the preprocessing and the software."""
    counts = fit.row_counts
    kind = "weighted observations" if counts.weighted else "observations"
    rows = f"The formula {fit.design.formula} was fitted to {fit.nobs:,} {kind}"
    if counts.incomplete:
        rows += f", after leaving out {counts.incomplete:,} with missing values"
    steps = "; ".join(step.rstrip(".") for step in fit.design.preprocessing)
    sentences = [
        opening,
        rows + ".",
        f"Preprocessing: {steps}." if steps else "",
        f"Computations used nlreg {nlreg.__version__}.",
    ]
    return " ".join(filter(None, sentences))


def _picture(figure: Figure, caption: str) -> doc.Picture:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI)
    return doc.Picture(png.getvalue(), caption, figure.get_figwidth())
