"""What a model remembers of its training rows when it is saved without them."""

from typing import Any

from nlreg.inference.importance import Importance
from nlreg.models.additive.null_space import NullSpace
from nlreg.records import KINDS, Floats, record
from nlreg.report import document as doc

KINDS.update(
    importance=Importance,
    report_column=doc.Column,
    report_table=doc.Table,
    report_field=doc.Field,
    report_fields=doc.Fields,
    report_heading=doc.Heading,
    report_note=doc.Note,
)


@record("digest")
class Digest:
    """Results that took the rows to compute. Those that the model has no use for are None.

    `column_means` centre the terms, and `conformal_scores` are sorted absolute residuals.
    From `rows_used` to `statistics`, the fields are the summary's: raw numbers, with their labels.
    """

    nobs: int
    edf: float
    deviance: float
    null_deviance: float
    loglik: float | None
    column_means: Floats | None
    conformal_scores: Floats | None
    permutation_importance: Importance
    rows_used: str
    settings: tuple[doc.Field, ...]
    tables: tuple[doc.Table | doc.Fields | doc.Heading | doc.Note, ...]
    statistics: dict[str, doc.Field]
    null_space: NullSpace | None = None
    fold_scores: Floats | None = None  # conformal scores from the folds that it was tuned on

    def members(self) -> dict[str, Any]:
        """Stand-ins for the model's cached properties and methods that would read the rows."""
        members = {
            "nobs": self.nobs,
            "edf": self.edf,
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
            "loglik": self.loglik,
            "_column_means": self.column_means,
            "_null_space": self.null_space,
            "_fold_scores": self.fold_scores,
            "_conformal_scores": self.conformal_scores,
            "_permutation_importance": self.permutation_importance,
            "_rows_used": lambda: self.rows_used,
            "_settings": lambda: list(self.settings),
            "_body": lambda: list(self.tables),
            "_statistics": self.statistics.copy,
        }
        return {name: member for name, member in members.items() if member is not None}
