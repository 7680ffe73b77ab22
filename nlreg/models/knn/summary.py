"""The summary of knn()."""

from dataclasses import replace

from nlreg.models.base.learner_summary import LearnerSummary
from nlreg.models.knn.fitted import FittedKnn
from nlreg.models.knn.options import NAMED_DISTANCES
from nlreg.report import document as doc
from nlreg.report.equation import Equation

_WEIGHTS_SHOWN = 3


class KnnSummary(LearnerSummary[FittedKnn]):
    @property
    def title(self) -> str:  # type: ignore[override]
        return (
            f"Nearest-neighbour {'classifier' if self.fit.family.is_categorical else 'regression'}"
        )

    def _distance_in_words(self) -> str:
        options = self.fit.call.options
        name = NAMED_DISTANCES.get(options.p, f"Minkowski (p = {options.p:g})")
        scale = "standardised" if options.standardize else "raw"
        return f"{name} distance between {scale} predictors"

    def own_settings(self) -> list[doc.Field]:
        options, k = self.fit.call.options, f"k = {self.fit.k:,}"
        if self.fit.candidates is not None:
            k += f", chosen from 1 to {self.fit.candidates[-1]:,} by leave-one-out"
        estimate = f"{options.statistic}, with {options.kernel} weights"
        if self.fit.family.is_categorical:
            estimate = (
                f"shares, with {options.kernel} weights; smoothing = {options.prior_weight:g}"
            )
        return [
            doc.Field("Neighbours", f"{k}; {self._distance_in_words()}"),
            doc.Field("Estimate", estimate),
        ]

    def coefficients(self) -> doc.Table:
        note = (
            "The mean weight of the nearest neighbour, the second nearest and so on. Rows tied "
            "with the k-th are counted with it."
        )
        return self.coefficient_table(
            "Coefficients of the neighbours", "Mean weight", note, _WEIGHTS_SHOWN
        )

    def statistics(self) -> dict[str, doc.Field]:
        fields = super().statistics()
        if self.fit.candidate_rmse is not None:
            fields["loo_rmse"] = doc.Field(
                "Leave-one-out RMSE", self.fit.candidate_rmse.min(), "number"
            )
        if self.fit.candidate_log_loss is not None:
            least = self.fit.candidate_log_loss.min()
            fields["loo_log_loss"] = doc.Field("Leave-one-out log loss", least, "number")
        return fields

    def _edf_in_words(self) -> str:
        if self.fit.call.options.statistic == "median":
            return "the number of rows that are the median of their own neighbours"
        return "the sum of the rows' weights in their own fitted values"

    def ending(self) -> str:
        return f"The effective df is {self._edf_in_words()}."

    def equation(self) -> Equation:
        estimate = "share" if self.fit.family.is_categorical else self.fit.call.options.statistic
        note = f"f is the {estimate} over {self.fit.k} neighbours, by {self._distance_in_words()}."
        return replace(super().equation(), note=note)

    def methods(self) -> str:
        fit, options = self.fit, self.fit.call.options
        weights = "" if options.kernel == "uniform" else f", with {options.kernel} weights"
        rows = f"the {fit.k:,} nearest observations" if fit.k > 1 else "the nearest observation"
        if fit.family.is_categorical:
            first = (
                "Nearest-neighbour classification (Cover and Hart 1967) was used, estimating the "
                f"probability of a class by its share among {rows}{weights}."
            )
        else:
            first = (
                "Nearest-neighbour regression (Stone 1977) was used, predicting the response by "
                f"its {options.statistic} over {rows}{weights}."
            )
        sentences = [
            first,
            f"Neighbours were found by {self._distance_in_words()}, and all ties were included.",
        ]
        if fit.family.is_categorical and options.prior_weight:
            count = (
                f"{options.prior_weight:g} observation{'' if options.prior_weight == 1 else 's'}"
            )
            sentences.append(
                f"The shares were shrunk towards the overall shares, with a weight of {count}."
            )
        if fit.candidates is not None:
            loss = "log loss" if fit.family.is_categorical else "mean squared error"
            sentences.append(
                f"The number of neighbours was chosen to minimise the leave-one-out {loss}."
            )
        return " ".join(sentences)
