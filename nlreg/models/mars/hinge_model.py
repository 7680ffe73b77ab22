"""What a MARS model and a bag of them share: predictions and names from a sum of hinges."""

from functools import cached_property
from typing import TYPE_CHECKING

from nlreg.families import Family
from nlreg.formula.design.design import Term
from nlreg.formula.language.evaluate import Scope
from nlreg.models.additive.engine.simple_fits import null_means
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.matrix import FittedMatrix, Replacing
from nlreg.models.mars.bagging import Bag
from nlreg.models.mars.basis import HingeBasis
from nlreg.models.mars.description import TermNames
from nlreg.models.mars.from_design import (
    column_names,
    column_terms,
    date_columns,
    ordered_factors,
    through_columns,
    with_level_numbers,
)
from nlreg.models.mars.importance import variables_used
from nlreg.models.mars.solver import MarsFit
from nlreg.records import Bools, Floats, Ints


class HingeModel(FittedMatrix):
    overfits_copies = True
    has_slopes = False

    if TYPE_CHECKING:  # a field of each kind of fit

        @property
        def solution(self) -> MarsFit | Bag: ...

    @property
    def converged(self) -> bool:
        """Whether the GLM on the chosen terms converged; the two passes always end."""
        return self.solution.converged

    @property
    def coefficients(self) -> Coefficients:
        """For several classes, those of each linear predictor in turn, named as in glm."""
        names = list(map(self.term_names, self.solution.basis.terms()))
        if self.family.is_multivariate:
            names = [f"{each}:{name}" for each in self.family.predictor_names for name in names]
        return Coefficients(names, self.solution.coefficients.T.ravel())

    # ---- Prediction ----

    @property
    def family(self) -> Family:
        return self.solution.family

    def null_means(self) -> Floats:
        return null_means(self.family, self.response.y, self.response.weights, self.sample.offset)

    def link(self, scope: Scope) -> Floats:
        return through_columns(self.design, scope, self.solution.link)

    def predict_matrix(self, x: Floats) -> Floats:
        return self.solution.link_of_matrix(with_level_numbers(x, self.ordered_factors))

    def replacing(self, x: Floats, rows: Ints | None) -> Replacing:
        """Replacing columns that are in no term changes nothing, and needs no new predictions."""
        unchanged, predict = self.predict_matrix(x), super().replacing(x, rows)
        used = set(self.solution.basis.columns.ravel().tolist())
        for factor in self.numbered_factors:
            used.update(range(factor.span.start, factor.span.stop))
        return lambda at, values: unchanged if used.isdisjoint(at) else predict(at, values)

    # ---- Terms, columns and variables ----

    @cached_property
    def term_names(self) -> TermNames:
        return TermNames(self.solution.basis, self.column_names, date_columns(self.design))

    def uses(self, basis: HingeBasis) -> Bools:
        """Which of the source variables (columns) each term (row) depends on."""
        return variables_used(self.design, basis)

    @cached_property
    def term_of_column(self) -> list[Term]:
        """The term of the formula that each of `column_names` comes from."""
        return column_terms(self.design)

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        return column_names(self.design)

    @cached_property
    def ordered_factors(self) -> list[Term]:
        return ordered_factors(self.design)

    @property
    def numbered_factors(self) -> list[Term]:
        """The ordered factors whose level's number is in a term of the model."""
        numbered = enumerate(self.ordered_factors, len(self.design.names))
        return [factor for column, factor in numbered if column in self.solution.basis.columns]
