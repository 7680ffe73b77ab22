"""The summary of mars(bag=)."""

import math
from dataclasses import replace

import numpy as np

from nlreg.errors import counted
from nlreg.inference.importance import Importance
from nlreg.models.mars.fitted import FittedBaggedMars
from nlreg.models.mars.hinge_summary import HingeSummary
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.report import equation as eq

_TERMS_SHOWN, _MOST_WRITTEN = 12, 60


class BaggedSummary(HingeSummary[FittedBaggedMars]):
    """The commonest terms with their mean coefficients, and the out-of-bag error."""

    title = "Bagged multivariate adaptive regression splines"
    has_comparable_coefficients = False
    held_out = "out-of-bag validation"

    def gcv_falls(self) -> Floats:
        return self.fit.solution.gcv_falls

    def importance(self, method: str | None = None) -> Importance:
        found = super().importance(method)
        if found.name != "gcv_decrease":
            return found
        return replace(found, note=(f"{found.note} Each decrease is the mean over the models."))

    def coefficients(self) -> doc.Table:
        note = (
            "Each is the mean over the models, with 0 for those that lack the term. The commonest "
            f"terms are first. {self.terms_note()}"
        )
        table = self.coefficient_table("Coefficients", "Estimate", note, _TERMS_SHOWN)
        shares = np.tile(self.fit.solution.shares, self.fit.family.predictors)
        used = doc.Column("share_of_models", "In models", shares, "percent")
        return replace(table, columns=(*table.columns, used))

    def settings(self) -> list[doc.Field]:
        bag = self.fit.solution
        size = np.mean([len(member.basis) for member in bag.members])
        terms = f"{size:.1f} a model, and {len(bag.basis):,} in all, in {self.variables_used()}"
        return [
            *super().settings(),
            doc.Field("Models", f"{len(bag.members):,}, each of a bootstrap sample"),
            doc.Field("Terms", terms),
        ]

    def statistics(self) -> dict[str, doc.Field]:
        family, deviance = self.fit.family, self.fit.solution.oob_deviance
        if family.is_least_squares:
            own = {"oob_rmse": doc.Field("Out-of-bag RMSE", math.sqrt(deviance), "number")}
        else:
            own = {"oob_deviance": doc.Field("Out-of-bag mean deviance", deviance, "number")}
        return super().statistics() | own

    def ending(self) -> str:
        converged = "" if self.fit.converged else " Some of the models did not converge."
        return (
            "The effective df is the mean of the models' own. The out-of-bag error predicts each "
            f"row by the models that did not draw it, and is a better guide than GCV.{converged}"
        )

    def methods(self) -> str:
        count = counted(len(self.fit.solution.members), "bootstrap sample")
        scale = "" if self.fit.family.is_identity else " on the scale of the link"
        return (
            "Multivariate adaptive regression splines (Friedman 1991) were fitted "
            f"{self.degree_in_words()} to each of {count}, pruned by generalised cross-validation, "
            f"and averaged{scale} (Breiman 1996).{self.family_in_words()}"
        )

    def equation(self) -> eq.Equation:
        """In full if it is short enough to read."""
        whole = super().equation()
        if self.fit.solution.coefficients.size <= _MOST_WRITTEN:
            return whole
        names = ", ".join(variable.name for variable in self.fit.variables)
        left = f"P({self.fit.design.response_label})" if whole.definitions else whole.left
        form = (eq.Summand(None, (eq.Name(f"f({names})"),)),)
        return eq.Equation(
            left, form, "identity" if whole.definitions else whole.link, self.methods()
        )
