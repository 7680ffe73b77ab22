"""The summaries of svr() and svm()."""

from dataclasses import replace
from typing import TypeVar

from nlreg.errors import first_few
from nlreg.models.base.learner_summary import LearnerSummary
from nlreg.models.svm.classifier import FittedSvm
from nlreg.models.svm.fitted import FittedSvr
from nlreg.models.svm.options import KERNELS, PARAMETERS
from nlreg.models.svm.pairs import FOLDS
from nlreg.models.svm.support import FittedSupport
from nlreg.report import document as doc
from nlreg.report.equation import Equation, Name, Summand

F = TypeVar("F", bound=FittedSupport)

_SLOPES_SHOWN = 25
_DUALS_SHOWN = 4


class SupportSummary(LearnerSummary[F]):
    @property
    def leads_with_coefficients(self) -> bool:
        return self.fit.kernel.name == "linear"

    @property
    def kernel_values(self) -> list[str]:
        kernel = self.fit.kernel
        return [f"{name} = {getattr(kernel, name):.4g}" for name in PARAMETERS[kernel.name]]

    @property
    def kernel_field(self) -> doc.Field:
        return doc.Field("Kernel", ", ".join([KERNELS[self.fit.kernel.name], *self.kernel_values]))

    @property
    def kernel_phrase(self) -> str:
        values = f" ({', '.join(self.kernel_values)})" if self.kernel_values else ""
        return f"a {KERNELS[self.fit.kernel.name]} kernel{values}"

    def coefficients_with(self, plane: str, duals: str) -> doc.Table:
        """The table, with the note on a plane or that on the dual coefficients."""
        if self.leads_with_coefficients:
            table = self.coefficient_table("Coefficients", "Estimate", plane, _SLOPES_SHOWN)
            return replace(table, is_excerpt=False)
        title = "Coefficients of the support vectors"
        return self.coefficient_table(title, "Estimate", duals, _DUALS_SHOWN)

    def statistics(self) -> dict[str, doc.Field]:
        count = doc.Field("Support vectors", self.fit.support_count, "count")
        return {"n_support": count} | super().statistics()

    def ending(self) -> str:
        if self.fit.converged:
            return "The effective df counts the support vectors that lie exactly on the margin."
        return self.fit.failure_message()

    def plane(self, left: str, note: str = "") -> Equation:
        intercept, *slopes = self.fit.coefficients.values.tolist()
        summands = [
            Summand(slope, (Name(name),))
            for name, slope in zip(self.fit.design.names, slopes, strict=True)
        ]
        return Equation(left, (Summand(intercept), *summands), note=note)


class SvrSummary(SupportSummary[FittedSvr]):
    title = "Support vector regression"

    def own_settings(self) -> list[doc.Field]:
        options = self.fit.call.options
        loss = f"C = {options.C:.4g}, epsilon = {options.epsilon:.4g}"
        if options.standardize:
            half_width = options.epsilon * self.fit.y_scaling.scale[0]
            loss += f" std. dev. ({half_width:.4g} in the units of the response)"
        return [self.kernel_field, doc.Field("Loss", loss)]

    def coefficients(self) -> doc.Table:
        scale = ", on the standardised scale" if self.fit.call.options.standardize else ""
        return self.coefficients_with(
            "The fitted plane, in the units of the data.",
            f"The weight of each support vector (by its index label) in the sum{scale}.",
        )

    def ending(self) -> str:
        if not self.fit.has_binary_response:
            return super().ending()
        return f"{super().ending()} The response is 0 or 1: for probabilities, use svm()."

    def methods(self) -> str:
        options, units = self.fit.call.options, ""
        sentences = []
        if options.standardize:
            units = " standard deviations"
            sentences.append("The predictors and the response were standardised.")
        if self.fit.extension is not None:
            sentences.append("Beyond the range of the data, the fit was continued linearly.")
        first = (
            "A support vector regression (Vapnik 1995) was fitted, with "
            f"a cost of {options.C:.4g}, a tolerance ε of {options.epsilon:.4g}{units} and "
            f"{self.kernel_phrase}."
        )
        last = (
            "The effective degrees of freedom are the number of observations whose residual is "
            "exactly ε in size (Gunter and Zhu 2007)."
        )
        return " ".join([first, *sentences, last])

    def equation(self) -> Equation:
        """The fitted equation: the whole plane for the linear kernel, and else its form."""
        if self.fit.kernel.name != "linear" or self.fit.design.offset_only:
            return super().equation()
        return self.plane(self.fit.design.response_label or "")


class SvmSummary(SupportSummary[FittedSvm]):
    title = "Support vector classifier"

    @property
    def class_costs(self) -> str:
        given = self.fit.call.options.class_weights
        if isinstance(given, str):
            return ", weighted to balance the classes"
        listed = ", ".join(f"{value:.4g} for {name}" for name, value in (given or {}).items())
        return f", times {listed}" if listed else ""

    @property
    def sigmoid(self) -> tuple[float, float]:
        """For two classes, the intercept and slope of the event's log odds."""
        return self.fit.calibration.shifts[1, 0], self.fit.calibration.slopes[1, 0]

    def own_settings(self) -> list[doc.Field]:
        calibration = f"{len(self.fit.pairs):,} sigmoids, one for each pair of classes"
        if self.fit.class_count == 2:
            calibration = "log odds = {:.3g} + {:.3g} × decision value".format(*self.sigmoid)
        return [
            self.kernel_field,
            doc.Field("Cost", f"C = {self.fit.call.options.C:.4g}{self.class_costs}"),
            doc.Field("Calibration", f"{calibration}, from {FOLDS} folds"),
        ]

    def coefficients(self) -> doc.Table:
        sign = f"which is positive for {self.event}"
        if self.fit.class_count > 2:
            sign = "which for the pair a/b is positive for a"
        return self.coefficients_with(
            f"The plane of the decision value, {sign}, in the units of the data.",
            f"The weight of each support vector (by index label) in the decision value, {sign}.",
        )

    def statistics(self) -> dict[str, doc.Field]:
        return super().statistics() | {
            "cv_log_loss": doc.Field("Cross-validated log loss", self.fit.cv_log_loss, "number"),
            "cv_accuracy": doc.Field("Cross-validated accuracy", self.fit.cv_accuracy, "percent"),
        }

    def ending(self) -> str:
        sentences = [super().ending()]
        if rare := [self.class_names[at] for at in self.fit.rare_classes]:
            sentences.append(
                f"The class {first_few(rare)} has too few distinct rows to cross-validate, so its "
                "probability stays near its share of the rows."
            )
        elif not self.fit.calibration.slopes.any():
            sentences.append(
                "The decision values did not predict held-out rows, so the probabilities are the "
                "shares of the classes. Try tune(), or class_weights='balanced'."
            )
        return " ".join(sentences)

    def methods(self) -> str:
        options = self.fit.call.options
        sentences = [
            "A support vector machine (Cortes and Vapnik 1995) was fitted, "
            f"with {self.kernel_phrase} and a cost of "
            f"{options.C:.4g}{self.class_costs}."
        ]
        if options.standardize:
            sentences.append("The predictors were standardised.")
        sentences.append(
            f"Probabilities were calibrated by logistic regression on {FOLDS}-fold cross-validated "
            "decision values (Platt 2000)."
        )
        if self.fit.class_count > 2:
            sentences.append(
                "One machine was fitted to each pair of classes, and their probabilities were "
                "coupled (Wu, Lin and Weng 2004) and calibrated again on the same folds."
            )
        return " ".join(sentences)

    def equation(self) -> Equation:
        """The whole plane for two classes and the linear kernel, and else the form."""
        if self.fit.kernel.name != "linear" or self.fit.class_count > 2:
            return super().equation()
        shift, slope = self.sigmoid
        note = f"The log odds of {self.fit.event} are {shift:.4g} + {slope:.4g} × decision."
        return self.plane("decision", note)
