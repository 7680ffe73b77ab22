"""The summary of mars()."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from nlreg.data.levels import listed
from nlreg.errors import check_choice
from nlreg.inference.importance import Importance
from nlreg.models.base.matrix_summary import MatrixSummary
from nlreg.models.base.response import family_field
from nlreg.models.mars.basis import Hinge
from nlreg.models.mars.description import stopping_reason
from nlreg.models.mars.fitted import FittedMars
from nlreg.models.mars.from_design import level_number_name
from nlreg.models.mars.importance import gcv_importance
from nlreg.models.mars.limits import REACH
from nlreg.report import document as doc
from nlreg.report import equation as eq

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TERMS_SHOWN = 40


class MarsSummary(MatrixSummary[FittedMars]):
    """The terms and their coefficients, earth's importance, and how the two passes ended."""

    has_comparable_coefficients = True
    title = "Multivariate adaptive regression splines"

    def importance(self, method: str | None = None) -> Importance:
        # Each principal component uses every variable, so the subsets cannot tell them apart.
        design = self.fit.design
        mixed = design.preprocessing and any(len(term.variables) > 1 for term in design.terms)
        method = method or ("permutation" if mixed else "gcv")
        if check_choice("method", method, ("gcv", "permutation")) == "permutation":
            return super().importance()
        uses = self.fit.uses(self.fit.solution.forward.basis)
        falls = gcv_importance(self.fit.solution.pruning, len(self.fit.solution.basis), uses)
        note = (
            "The fall in GCV, summed over the pruning subsets that hold the variable; importance "
            "is 100 times the square root of its share of the largest."
        )
        names = [variable.name for variable in self.fit.variables]
        return Importance(
            variables=names,
            measure=falls,
            name="gcv_decrease",
            label="Fall in GCV",
            note=note,
            scores=np.sqrt(falls),
        )

    def coefficients(self) -> doc.Table:
        note = "h(u) = max(0, u). The data chose the terms, so the usual tests would not be valid."
        if any(variable.kind == "date" for variable in self.fit.variables):
            note += " Dates are days since 1970-01-01."
        note = " ".join([note, *self._level_numbers()])
        return self.coefficient_table("Coefficients", "Estimate", note, _TERMS_SHOWN)

    def _level_numbers(self) -> Iterator[str]:
        """A sentence on each ordered factor that enters by the number of its level."""
        for factor in self.fit.numbered_factors:
            levels = [name.removeprefix(factor.label) for name in factor.names]
            yield (
                f"{level_number_name(factor)} numbers the levels from 1 for {levels[0]!r} "
                f"to {len(levels)} for {levels[-1]!r}."
            )

    def settings(self) -> list[doc.Field]:
        degree, family = self.fit.call.options.degree, self.fit.solution.family
        used = np.count_nonzero(self.fit.uses(self.fit.solution.basis).any(axis=0))
        count = len(self.fit.variables)
        terms = (
            f"{len(self.fit.solution.basis)} kept of {len(self.fit.solution.forward.basis)}, "
            f"in {used} of {count:,} {'variable' if count == 1 else 'variables'}"
        )
        fields = [
            doc.Field("Degree", "1 (additive)" if degree == 1 else str(degree)),
            doc.Field("Terms", terms),
        ]
        if not family.is_linear:
            fields.insert(0, family_field(family))
        return fields

    def ending(self) -> str:
        options = self.fit.call.options
        reason = stopping_reason(self.fit.solution.forward, options.thresh)
        constant = [self.fit.column_names[at] for at in self.fit.solution.forward.constant]
        raised = (
            "The penalty was raised because there are few rows for so many predictors; "
            f"earth's is penalty={options.least_penalty:g}."
        )
        limited = (
            f"The terms listed in .limits stop growing {REACH} times their training range beyond "
            "that range; limit_terms=False lets them run on."
        )
        sentences = [
            f"The forward pass stopped because {reason}.",
            "The effective df counts the terms, and for the search adds "
            f"{max(self.fit.penalty, 0) / 2:.3g} for each but the intercept.",
            raised if self.fit.penalty > options.least_penalty else "",
            limited if self.fit.limits.size else "",
            f"Constant, so of no use: {listed(constant)}." if constant else "",
            *(note.sentence for note in self.fit.solution.notes),
            super().ending(),
        ]
        return " ".join(filter(None, sentences))

    def methods(self) -> str:
        options, fit = self.fit.call.options, self.fit.solution
        kind = f"with interactions up to degree {options.degree}"
        text = (
            "Multivariate adaptive regression splines (Friedman 1991) were fitted "
            f"{kind if options.degree > 1 else 'without interactions'}. A forward search over "
            f"hinge functions built {len(fit.forward.basis)} terms, of which backward elimination "
            f"kept {len(fit.basis)} by generalised cross-validation, with a penalty of "
            f"{max(self.fit.penalty, 0):.3g} degrees of freedom for each knot."
        )
        if not fit.family.is_linear:
            text += (
                " The terms were chosen by least squares, and their coefficients estimated by a "
                f"generalised linear model with the {fit.family.name} family and the "
                f"{fit.family.link} link."
            )
        return text

    def equation(self) -> eq.Equation:
        """The fitted equation, as text and LaTeX. It gives the predictions within the `limits`."""
        fit, left = self.fit.solution, self.fit.design.response_label or ""
        summands = [
            eq.Summand(coefficient, tuple(map(self._multiplicand, term)))
            for coefficient, term in zip(fit.coefficients.tolist(), fit.basis.terms(), strict=True)
        ]
        summands += [eq.Summand(None, (eq.Name(each.label),)) for each in self.fit.design.offsets]
        if fit.family.classes:
            left = f"P({left} = {fit.family.classes[1]})"
        note = " ".join(self._level_numbers())
        return eq.Equation(left, tuple(summands), fit.family.link, note=note)

    def _multiplicand(self, hinge: Hinge) -> eq.Multiplicand:
        """One factor of a term: a level's indicator, a hinge, or a variable less its origin."""
        name, term = self.fit.column_names[hinge.column], self.fit.term_of_column[hinge.column]
        is_level_number = hinge.column >= len(self.fit.design.names)
        if term.is_indicator and len(term.parts) == 1 and not is_level_number:
            level = name.removeprefix(term.label)
            if hinge.sign:
                return eq.Name(f"[{term.label} != {level}]")
            return eq.Indicator(term.label, level)
        if hinge.sign:
            return eq.Hinge(name, hinge.knot, hinge.sign)
        origin = f"{'-' if hinge.knot > 0 else '+'} {abs(hinge.knot):.15g}"
        return eq.Name(f"({name} {origin})" if hinge.knot else name)

    def effect_variables(self) -> list[tuple[str, ...]]:
        """The variables in the model, and then the pairs that interact."""
        uses, names = self.fit.uses(self.fit.solution.basis), [v.name for v in self.fit.variables]
        used = {names[at] for at in np.flatnonzero(uses.any(axis=0))}
        singles = [(name,) for name in self.importance().ranked if name in used]
        pairs = dict.fromkeys(tuple(np.flatnonzero(row)) for row in uses if row.sum() == 2)
        groups = [*singles, *(tuple(names[at] for at in pair) for pair in pairs)]
        return groups or list(super().effect_variables())

    def own_figures(self) -> Iterator[tuple["Figure", str]]:
        from nlreg.plots.selection import plot_pruning

        figure = plot_pruning(self.fit.pruning, len(self.fit.solution.basis))
        yield figure, "GCV of the best model of each size in the backward pass."
