"""What the summaries of a MARS model and of a bag of them share."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, TypeVar

import numpy as np

from nlreg.errors import check_choice, counted
from nlreg.inference.importance import Importance
from nlreg.models.base.matrix_summary import MatrixSummary
from nlreg.models.base.response import classes_field, family_field
from nlreg.models.mars.basis import Hinge
from nlreg.models.mars.from_design import level_number_name
from nlreg.models.mars.hinge_model import HingeModel
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.report import equation as eq

F = TypeVar("F", bound=HingeModel)


class HingeSummary(MatrixSummary[F]):
    has_comparable_coefficients = True
    # The rows on which any ridge penalty was chosen.
    held_out: ClassVar[str] = "cross-validation"

    def gcv_falls(self) -> Floats:
        """Each variable's, as earth's evimp defines them."""
        raise NotImplementedError

    def importance(self, method: str | None = None) -> Importance:
        # Each principal component uses every variable, so the subsets cannot tell them apart.
        design = self.fit.design
        mixed = design.preprocessing and any(len(term.variables) > 1 for term in design.terms)
        method = method or ("permutation" if mixed else "gcv")
        if check_choice("method", method, ("gcv", "permutation")) == "permutation":
            return super().importance()
        falls = self.gcv_falls()
        note = (
            "The decrease in GCV, summed over the pruning subsets that contain the variable; "
            "importance is 100 times the square root of its share of the largest."
        )
        names = [variable.name for variable in self.fit.variables]
        return Importance(
            variables=names,
            measure=falls,
            name="gcv_decrease",
            label="GCV decrease",
            note=note,
            scores=np.sqrt(falls),
        )

    def terms_note(self) -> str:
        """The line under the coefficients."""
        fit, family = self.fit, self.fit.family
        notes = [
            "h(u) = max(0, u). The data chose the terms, so the usual tests would not be valid."
        ]
        if family.is_multivariate:
            baseline = fit.labels.level(fit.design.response_label or "", family.classes[0])
            notes.append(f"Each class has its log odds against {baseline}.")
        elif family.is_categorical and family.link == "logit":
            notes.append(f"They sum to the log odds of {fit.event}.")
        if any(variable.kind == "date" for variable in fit.variables):
            notes.append("A difference of dates is in days, and a date alone is days since 1970.")
        return " ".join([*notes, *self._level_numbers()])

    def _level_numbers(self) -> Iterator[str]:
        """A sentence on each ordered factor that enters by the number of its level."""
        for factor in self.fit.numbered_factors:
            levels = [name.removeprefix(factor.label) for name in factor.names]
            yield (
                f"{level_number_name(factor)} numbers the levels from 1 for {levels[0]!r} "
                f"to {len(levels)} for {levels[-1]!r}."
            )

    def settings(self) -> list[doc.Field]:
        fit, family, degree = self.fit, self.fit.family, self.fit.call.options.degree
        fields = [] if family.is_linear else [family_field(family)]
        if family.is_multivariate:
            fields.append(classes_field(family, fit.design.response_label or ""))
        elif family.is_categorical:
            fields.append(doc.Field("Event", fit.event))
        if (ridge := fit.solution.ridge) is not None:
            fields.append(doc.Field("Shrinkage", f"ridge penalty {ridge:,.7g}, by {self.held_out}"))
        return [*fields, doc.Field("Degree", "1 (additive)" if degree == 1 else str(degree))]

    def variables_used(self) -> str:
        used = np.count_nonzero(self.fit.uses(self.fit.solution.basis).any(axis=0))
        return f"{used} of {counted(len(self.fit.variables), 'variable')}"

    def degree_in_words(self) -> str:
        degree = self.fit.call.options.degree
        return f"with interactions up to degree {degree}" if degree > 1 else "without interactions"

    def family_in_words(self) -> str:
        """The sentences on the GLM, with a space before them; "" for least squares."""
        family, ridge = self.fit.family, self.fit.solution.ridge
        if family.is_linear:
            return ""
        text = (
            " The terms were chosen by least squares, and their coefficients estimated by a "
            f"generalised linear model with the {family.name} family and the {family.link} link."
        )
        if ridge is not None:
            text += (
                f" They were shrunk by a ridge penalty of {ridge:,.7g} on the standardised terms, "
                f"which was chosen by {self.held_out} of the whole procedure."
            )
        return text

    def equation(self) -> eq.Equation:
        """The fitted equation, as text and LaTeX. It gives the predictions within the `limits`."""
        solution, family, label = self.fit.solution, self.fit.family, self.fit.design.response_label
        factors = [tuple(map(self._multiplicand, term)) for term in solution.basis.terms()]
        offsets = [eq.Summand(None, (eq.Name(each.label),)) for each in self.fit.design.offsets]
        columns = solution.coefficients.reshape(len(factors), -1).T.tolist()
        sums = [(*map(eq.Summand, column, factors), *offsets) for column in columns]
        note, chances = (
            " ".join(self._level_numbers()),
            [f"P({label} = {c})" for c in family.classes],
        )
        if not family.is_multivariate:
            left = chances[1] if chances else label or ""
            return eq.Equation(left, sums[0], family.link, note=note)
        first, *others = (
            eq.Equation(f"{chance} / {chances[0]}", own, "log")
            for chance, own in zip(chances[1:], sums, strict=True)
        )
        return replace(first, note=note, definitions=tuple(others))

    def _multiplicand(self, hinge: Hinge) -> eq.Multiplicand:
        """One factor of a term: a level's indicator, a hinge, or a variable less its origin."""
        name, term = self.fit.column_names[hinge.column], self.fit.term_of_column[hinge.column]
        is_level_number = hinge.column >= len(self.fit.design.names)
        if term.is_indicator and len(term.parts) == 1 and not is_level_number:
            level = name.removeprefix(term.label)
            if hinge.sign:
                return eq.Name(f"[{term.label} != {level}]")
            return eq.Indicator(term.label, level)
        if hinge.column in self.fit.term_names.dates and (hinge.sign or hinge.knot):
            distance = self.fit.term_names.distance(hinge)
            return eq.Name(f"max(0, {distance})" if hinge.sign else f"({distance})")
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
