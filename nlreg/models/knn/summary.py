"""The summary of knn()."""

from nlreg.models.base.matrix_summary import MatrixSummary
from nlreg.models.knn.fitted import FittedKnn
from nlreg.models.knn.options import NAMED_DISTANCES
from nlreg.report import document as doc

_WEIGHTS_SHOWN = 3


class KnnSummary(MatrixSummary[FittedKnn]):
    title = "Nearest-neighbour regression"

    def _distance_in_words(self) -> str:
        options = self.fit.call.options
        name = NAMED_DISTANCES.get(options.p, f"Minkowski (p = {options.p:g})")
        scale = "standardised" if options.standardize else "raw"
        return f"{name} distance between {scale} predictors"

    def settings(self) -> list[doc.Field]:
        options, k = self.fit.call.options, f"k = {self.fit.k:,}"
        if self.fit.candidates is not None:
            k += f", chosen from 1 to {self.fit.candidates[-1]:,} by leave-one-out"
        return [
            doc.Field("Neighbours", f"{k}; {self._distance_in_words()}"),
            doc.Field("Estimate", f"{options.statistic}, with {options.kernel} weights"),
        ]

    def coefficients(self) -> doc.Table:
        note = "Each rank's mean share of a fitted value. Rows tied with the k-th count with it."
        return self.coefficient_table("Neighbour weights", "Mean weight", note, _WEIGHTS_SHOWN)

    def statistics(self) -> dict[str, doc.Field]:
        fields = super().statistics()
        if self.fit.candidate_rmse is not None:
            fields["loo_rmse"] = doc.Field(
                "Leave-one-out RMSE", self.fit.candidate_rmse.min(), "number"
            )
        return fields

    def _edf_in_words(self) -> str:
        if self.fit.call.options.statistic == "median":
            return "the number of rows that are the median of their own neighbours"
        return "the trace of the smoother"

    def ending(self) -> str:
        return f"The effective df is {self._edf_in_words()}."

    def methods(self) -> str:
        options = self.fit.call.options
        chosen = ""
        if self.fit.candidates is not None:
            chosen = " k was chosen by leave-one-out cross-validation."
        return (
            f"The response was estimated by its {options.statistic} over the k = {self.fit.k} "
            f"nearest rows, and any tied with them, by {self._distance_in_words()} and with "
            f"{options.kernel} weights.{chosen} The effective degrees of freedom are "
            f"{self._edf_in_words()}."
        )
