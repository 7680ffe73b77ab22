"""The summary of svr()."""

from nlreg.models.base.matrix_summary import MatrixSummary
from nlreg.models.svm.fitted import FittedSvr
from nlreg.models.svm.options import KERNELS, PARAMETERS
from nlreg.report import document as doc
from nlreg.report.equation import Equation, Name, Summand

_SLOPES_SHOWN = 25
_DUALS_SHOWN = 6


class SvrSummary(MatrixSummary[FittedSvr]):
    title = "Support vector regression"

    def _kernel_in_words(self) -> str:
        kernel = self.fit.kernel
        values = [f"{name} = {getattr(kernel, name):.4g}" for name in PARAMETERS[kernel.name]]
        return ", ".join([KERNELS[kernel.name], *values])

    def settings(self) -> list[doc.Field]:
        options = self.fit.call.options
        loss = f"C = {options.C:.4g}, epsilon = {options.epsilon:.4g}"
        if options.standardize:
            half_width = options.epsilon * self.fit.y_scaling.scale[0]
            loss += f" std. dev. ({half_width:.4g} in the units of the response)"
        return [doc.Field("Kernel", self._kernel_in_words()), doc.Field("Loss", loss)]

    def coefficients(self) -> doc.Table:
        if self.fit.kernel.name == "linear":
            note = "The fitted plane, in the units of the data."
            return self.coefficient_table("Coefficients", "Estimate", note, _SLOPES_SHOWN)
        scale = ", on the standardised scale" if self.fit.call.options.standardize else ""
        note = f"The weight of each support vector (by its index label) in the sum{scale}."
        return self.coefficient_table("Dual coefficients", "Estimate", note, _DUALS_SHOWN)

    def statistics(self) -> dict[str, doc.Field]:
        count = doc.Field("Support vectors", self.fit.support_count, "count")
        return {"n_support": count} | super().statistics()

    def ending(self) -> str:
        if self.fit.converged:
            return "The effective df counts the support vectors strictly between their bounds."
        return self.fit.failure_message()

    def methods(self) -> str:
        options = self.fit.call.options
        scale = "the standardised predictors and response" if options.standardize else "the data"
        beyond = ""
        if self.fit.extension is not None:
            beyond = " Beyond the range of the data, it follows the slopes of the linear kernel."
        return (
            f"Epsilon-insensitive support vector regression (Vapnik 1995) was fitted to {scale}, "
            f"with cost {options.C:.4g} and epsilon {options.epsilon:.4g} (kernel: "
            f"{self._kernel_in_words()}).{beyond} The effective degrees of freedom are the number "
            "of support vectors strictly between their bounds (Gunter and Zhu 2007)."
        )

    def equation(self) -> Equation:
        """The fitted equation: the whole plane for the linear kernel, and else its form."""
        if self.fit.kernel.name != "linear" or self.fit.design.offset_only:
            return super().equation()
        intercept, *slopes = self.fit.coefficients.values.tolist()
        summands = [
            Summand(slope, (Name(name),))
            for name, slope in zip(self.fit.design.names, slopes, strict=True)
        ]
        return Equation(self.fit.design.response_label or "", (Summand(intercept), *summands))
