"""The report that users hold: a document, its tables as frames, and its formats."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, Unpack

from nlreg.errors import NlregError, suggest
from nlreg.report import html, latex, markdown, saving, text, word
from nlreg.report.document import Column, Document, Part, Table
from nlreg.report.labels import is_named, unlabelled
from nlreg.report.style import Settings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Report(Document):
    """Tables and notes that print as text, show in notebooks, and export to other formats.

    ``report[name]`` is one of its `tables` alone, as a report.

    >>> report = nl.lm("wage ~ age", nl.datasets.load("wage")).summary()
    >>> report["coefficients"].table["term"].tolist()
    ['(Intercept)', 'age']
    """

    # What stands for the parts within a paper, if they are laid out for a console.
    for_paper: tuple[Part, ...] = field(default=(), kw_only=True)

    to_text = text.to_text
    to_html = html.to_html
    to_markdown = markdown.to_markdown
    to_latex = latex.to_latex
    to_docx = word.to_docx
    save = saving.save

    @property
    def tables(self) -> dict[str, "pd.DataFrame"]:
        """Every table by its name, as a frame of all its rows, unrounded.

        >>> "coefficients" in nl.lm("wage ~ age", nl.datasets.load("wage")).summary().tables
        True
        """
        return {table.name: _frame(table) for table in self._tables()}

    @property
    def table(self) -> "pd.DataFrame":
        """The first table, which is the main one, as a frame of all its rows, unrounded.

        >>> nl.lm("wage ~ age", nl.datasets.load("wage")).summary().table["term"].tolist()
        ['(Intercept)', 'age']
        """
        if not (tables := self._tables()):
            raise NlregError("This report has no table; print it to read it.")
        return _frame(tables[0])

    def styled(self, **settings: Unpack[Settings]) -> Self:
        """The same report with other settings, which every format also takes directly.

        `digits` (4) is the number of significant digits. `stars` is True for R's significance
        codes, False for none, or a dict from code to level. A p-value below `smallest_p` (2e-16)
        prints as a bound. `rows` is how many rows of each table to print, or "all". `notes=False`
        leaves out the definitions under the tables. `caption` and `label` are the first table's
        title and its key for cross-references. `labels` has the words to print for variables and
        their levels, as in ``{"age": "Age (years)", "sex": ("Sex", {"F": "Female"})}``.

        >>> report = nl.lm("wage ~ age", nl.datasets.load("wage")).summary()
        >>> "<0.001" in str(report.styled(smallest_p=0.001, stars={"*": 0.05}))
        True
        """
        return replace(self, style=self.style.updated(settings))

    def __getitem__(self, name: str) -> "Report":
        tables = {table.name: table for table in self._tables()}
        if name not in tables:
            raise NlregError(
                f"This report has no table {name!r}; its tables are "
                f"{', '.join(map(repr, tables)) or 'none'}.{suggest(name, tables)}"
            )
        table = replace(tables[name], title=tables[name].title or self.title)
        return Report("", (table,), style=self.style)

    # Without this, Python would iterate by calling __getitem__ with 0, 1, ...
    __iter__ = None

    def __repr__(self) -> str:
        return text.to_text(self)

    # A notebook shows the HTML; Quarto and nbconvert take what suits the document they make.
    def _repr_html_(self) -> str:
        return html.to_html(self._on_screen())

    def _repr_markdown_(self) -> str:
        return markdown.to_markdown(self._on_screen())

    def _repr_latex_(self) -> str:
        return latex.to_latex(self._on_screen())

    def _on_screen(self) -> Self:
        return replace(self, style=replace(self.style, on_screen=True))

    def _tables(self) -> list[Table]:
        return [part for part in self.parts if isinstance(part, Table)]


def _frame(table: Table) -> "pd.DataFrame":
    import pandas as pd

    if table.data is not None:
        return table.data.copy()
    columns: dict[str, object] = {}
    for column in table.columns:
        columns[column.name] = _raw(column)
        if column.std_errors is not None:
            columns[f"{column.name} std_error"] = column.std_errors
        if column.p_values is not None:
            columns[f"{column.name} p_value"] = column.p_values
    frame = pd.DataFrame(columns)
    if not table.footer:
        return frame
    names = [column.name for column in table.columns]
    footer = pd.DataFrame([[row.name, *_raw(row)] for row in table.footer], columns=names)
    return pd.concat([frame, footer], ignore_index=True)


def _raw(column: Column) -> Any:
    """The values, with variables and levels by their own names."""
    values: Any = column.values
    if column.kind == "fields":
        return [each.value for each in values]
    if column.kind == "text" and any(isinstance(each, str) and is_named(each) for each in values):
        return [unlabelled(each) if isinstance(each, str) else each for each in values]
    return values
