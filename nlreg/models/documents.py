"""One document from text, tables, figures and fitted models."""

from collections.abc import Sequence
from typing import Any

from nlreg.errors import NlregError
from nlreg.numerics.threads import single_blas
from nlreg.report.labels import Given
from nlreg.report.paper import paper
from nlreg.report.report import Report


@single_blas()
def document(items: Sequence[Any], *, title: str | None = None, labels: Given = None) -> Report:
    """Join these items into a document, whose `save` writes .docx, .html, .md, .tex or .pdf.

    - Text is paragraphs, parted by blank lines. A line that begins with "# ", "## " or "### " is a
      heading, and one with "- " a bullet. Nothing else is markup.
    - A report or a data frame gives numbered tables, and a matplotlib figure a numbered figure.
    - A fitted model, a search or a comparison gives its Methods and Results.
    - ``(item, caption)`` gives a table or figure its caption. With ``(item, caption, "key")``,
      "@key" in the text becomes its name, such as "Table 1".

    `labels` has the words for variables and levels, in all but figures that are already drawn.
    The works that any Methods cite are listed at the end.

    >>> fit = nl.lm("wage ~ age + jobclass", nl.datasets.load("wage"))
    >>> items = ["Wages rise with age (@a).", (fit.journal_table(), "Wages", "a"), fit.plot()]
    >>> paper = nl.document(items, title="Wages", labels={"age": "Age (years)"})
    >>> "Wages rise with age (Table 1)." in str(paper)
    True
    >>> paper.save("wages.html")
    """
    if not isinstance(items, list | tuple):
        raise NlregError(
            f"document() takes a list, as in ['Some text.', fit], not a {type(items).__name__}."
        )
    return paper(items, "" if title is None else str(title), labels)
