"""What the summaries of the models of a design matrix share."""

from typing import TypeVar

from nlreg.models.base.matrix import FittedMatrix
from nlreg.models.base.summary import Summary
from nlreg.report import document as doc

F = TypeVar("F", bound=FittedMatrix)


class MatrixSummary(Summary[F]):
    has_comparable_coefficients = False

    def body(self) -> list[doc.Part]:
        return [self.coefficients(), *self.slopes()]

    def slopes(self) -> list[doc.Table]:
        """The table of average slopes, if there are any."""
        slopes = self.fit.slopes
        return [slopes.table()] if slopes is not None and slopes.variables else []

    def statistics(self) -> dict[str, doc.Field]:
        fields = super().statistics()
        if self.fit.family.is_least_squares:
            fields["rmse"] = doc.Field("Training RMSE", self.fit.rmse, "number")
        return fields
