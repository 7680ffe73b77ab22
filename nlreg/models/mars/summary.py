"""The summary of mars()."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from nlreg.data.levels import listed
from nlreg.models.mars.description import stopping_reason
from nlreg.models.mars.fitted import FittedMars
from nlreg.models.mars.hinge_summary import HingeSummary
from nlreg.models.mars.importance import gcv_importance
from nlreg.models.mars.limits import REACH
from nlreg.records import Floats
from nlreg.report import document as doc

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TERMS_SHOWN = 40


class MarsSummary(HingeSummary[FittedMars]):
    """The terms and their coefficients, earth's importance, and how the two passes ended."""

    title = "Multivariate adaptive regression splines"

    def gcv_falls(self) -> Floats:
        solution = self.fit.solution
        uses = self.fit.uses(solution.forward.basis)
        return gcv_importance(solution.pruning, len(solution.basis), uses)

    def coefficients(self) -> doc.Table:
        return self.coefficient_table("Coefficients", "Estimate", self.terms_note(), _TERMS_SHOWN)

    def settings(self) -> list[doc.Field]:
        solution = self.fit.solution
        kept = f"{len(solution.basis)} kept of {len(solution.forward.basis)}"
        return [*super().settings(), doc.Field("Terms", f"{kept}, in {self.variables_used()}")]

    def ending(self) -> str:
        options = self.fit.call.options
        reason = stopping_reason(self.fit.solution.forward, options.thresh)
        constant = [self.fit.column_names[at] for at in self.fit.solution.forward.constant]
        raised = (
            "The penalty was raised because there are few rows for so many predictors; "
            f"earth's is penalty={options.least_penalty:g}."
        )
        limited = (
            f"Extrapolation is capped for the terms in .limits, at {REACH} times their training "
            "range beyond that range. limit_terms=False removes the cap."
        )
        limits = self.fit.solution.basis.limits
        is_overconfident = self.fit.family.is_categorical and self.fit.solution.ridge is None
        sentences = [
            f"The forward pass stopped because {reason}.",
            self._edf_in_words(),
            raised if self.fit.penalty > options.least_penalty else "",
            limited if limits is not None and np.isfinite(limits).any() else "",
            f"Constant, and so not used: {listed(constant)}." if constant else "",
            "The coefficients maximise the likelihood, as in earth; shrink=True usually gives "
            "better probabilities."
            if is_overconfident
            else "",
            *(note.sentence for note in self.fit.solution.notes),
            super().ending(),
        ]
        return " ".join(filter(None, sentences))

    def _edf_in_words(self) -> str:
        solution = self.fit.solution
        own = "the coefficients" if solution.family.is_multivariate else "the terms"
        if solution.ridge_df is not None:
            own = f"{solution.ridge_df:.3g} for the shrunken coefficients"
        return (
            f"The effective df counts {own}, plus {max(self.fit.penalty, 0) / 2:.3g} for each term "
            "but the intercept, to allow for the search."
        )

    def methods(self) -> str:
        fit = self.fit.solution
        return (
            f"Multivariate adaptive regression splines (Friedman 1991) were fitted "
            f"{self.degree_in_words()}. A forward search over hinge functions built "
            f"{len(fit.forward.basis)} terms, of which backward elimination kept {len(fit.basis)} "
            f"by generalised cross-validation, with a penalty of {max(self.fit.penalty, 0):.3g} "
            f"degrees of freedom for each knot.{self.family_in_words()}"
        )

    def own_figures(self) -> Iterator[tuple["Figure", str]]:
        from nlreg.plots.selection import plot_pruning

        figure = plot_pruning(self.fit.pruning, len(self.fit.solution.basis))
        yield figure, "GCV of the best model of each size in the backward pass."
