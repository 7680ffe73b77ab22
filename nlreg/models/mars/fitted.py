"""Multivariate adaptive regression splines (Friedman 1991, *Annals of Statistics* 19:1)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from nlreg.data.table import Table
from nlreg.families import Family
from nlreg.formula.design.design import Term
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.sample import Sample
from nlreg.models.additive.engine.simple_fits import null_means
from nlreg.models.base.call import Call
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.matrix import FittedMatrix, Replacing
from nlreg.models.mars.basis import HingeBasis
from nlreg.models.mars.columns import Columns
from nlreg.models.mars.description import TermNames, forward_frame, pruning_frame, stopping_reason
from nlreg.models.mars.from_design import (
    column_names,
    column_terms,
    ordered_factors,
    through_columns,
    with_level_numbers,
)
from nlreg.models.mars.options import MOST_TERMS, MarsOptions, check_used
from nlreg.models.mars.pruning import effective_df
from nlreg.models.mars.solver import MarsFit, Passes
from nlreg.records import Bools, Floats, Ints, record, shapes, within

_GRID_SIZES = 40


def _links(fits: Iterable[MarsFit], x: Columns) -> Floats:
    return np.column_stack([fit.link(x) for fit in fits])


@record("mars")
class FittedMars(FittedMatrix):
    """g(mean) = offset + a sum of hinges and of their products."""

    solution: MarsFit

    name = "mars"
    overfits_copies = True
    options_type = MarsOptions
    has_slopes = False
    shared_options = ("nprune",)

    def validate(self) -> None:
        super().validate()
        for basis in (self.solution.basis, self.solution.forward.basis):
            within(basis, "columns", -1, len(self.column_names) - 1)
        shapes(self.solution.forward, constant="c")
        within(self.solution.forward, "constant", 0, len(self.column_names) - 1)
        # These two raise KeyError for a knot that the forward pass lacks, or an unknown reason.
        list(map(self.term_names, self.solution.basis.terms()))
        stopping_reason(self.solution.forward, self.call.options.thresh)

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        check_used(call.options, sample.design)
        passes = Passes.run(call.options, sample)
        fit = passes.select(call.options.nprune)
        link = fit.link(passes.x) + (0.0 if sample.offset is None else sample.offset)
        return cls(call, sample.design, sample, fit).with_cache(means=fit.family.mean(link))

    # ---- Prediction ----

    @property
    def family(self) -> Family:
        return self.solution.family

    def null_means(self) -> Floats:
        return null_means(self.family, self.response.y, self.response.weights, self.sample.offset)

    def link(self, scope: Scope) -> Floats:
        return through_columns(self.design, scope, self.solution.link)

    def predict_matrix(self, x: Floats) -> Floats:
        solution, basis = self.solution, self.solution.basis
        values = basis.matrix(with_level_numbers(x, self.ordered_factors))
        return basis.linear_predictor(values, solution.coefficients, solution.centre)

    def replacing(self, x: Floats, rows: Ints | None) -> Replacing:
        """Replacing columns that are in no term changes nothing, and needs no new predictions."""
        unchanged, predict = self.predict_matrix(x), super().replacing(x, rows)
        used = set(self.solution.basis.columns.ravel().tolist())
        for factor in self.numbered_factors:
            used.update(range(factor.span.start, factor.span.stop))
        return lambda at, values: unchanged if used.isdisjoint(at) else predict(at, values)

    # ---- What is reported ----

    @property
    def coefficients(self) -> Coefficients:
        names = list(map(self.term_names, self.solution.basis.terms()))
        return Coefficients(names, self.solution.coefficients)

    @property
    def penalty(self) -> float:
        """The degrees of freedom that GCV charged for each knot."""
        charged = self.solution.forward.penalty
        return self.call.options.least_penalty if charged is None else charged

    @property
    def edf(self) -> float:
        """M + penalty·(M − 1)/2, for M terms."""
        return effective_df(len(self.solution.basis), self.penalty)

    @property
    def converged(self) -> bool:
        """Whether the GLM on the chosen terms converged; the two passes always end."""
        return self.solution.converged

    @property
    def forward(self) -> pd.DataFrame:
        return forward_frame(self.solution.forward, self.term_names, self.penalty)

    @property
    def pruning(self) -> pd.DataFrame:
        labels = list(map(self.term_names, self.solution.forward.basis.terms()))
        return pruning_frame(self.solution.pruning, labels, len(self.solution.basis), self.penalty)

    @property
    def limits(self) -> pd.DataFrame:
        basis = self.solution.basis
        limits = np.full((len(basis), 2), np.inf) if basis.limits is None else basis.limits
        frame = pd.DataFrame(limits, columns=["lower", "upper"])
        frame.insert(0, "term", list(map(self.term_names, basis.terms())))
        return frame[np.isfinite(frame["upper"])].reset_index(drop=True)

    # ---- Terms, columns and variables ----

    @cached_property
    def term_names(self) -> TermNames:
        return TermNames(self.solution.forward.basis, self.column_names)

    def uses(self, basis: HingeBasis) -> Bools:
        """Which of the source variables (columns) each term (row) depends on."""
        position = {variable.name: at for at, variable in enumerate(self.variables)}
        uses = np.zeros((len(basis), len(position)), bool)
        for row, k in np.argwhere(basis.columns >= 0):
            term = self.term_of_column[basis.columns[row, k]]
            uses[row, [position[name] for name in term.variables]] = True
        return uses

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

    # ---- Tuning ----

    @classmethod
    def family_of(cls, options: MarsOptions) -> Family:
        return options.family

    @classmethod
    def predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """One forward pass and one backward pass serve every `nprune`."""
        groups = defaultdict(list)
        for position, call in enumerate(calls):
            groups[astuple(replace(call.options, nprune=None))].append(position)
        scope = sample.design.scope(table)
        for positions in groups.values():
            passes = Passes.run(calls[positions[0]].options, sample)
            sizes = [len(passes.pruning.select(calls[at].options.nprune)) for at in positions]
            fits = {size: passes.select(size) for size in sorted(set(sizes))}
            links = through_columns(sample.design, scope, partial(_links, fits.values()))
            by_size = dict(zip(fits, links.T, strict=True))
            for position, size in zip(positions, sizes, strict=True):
                yield position, fits[size].family.mean(by_size[size].copy()), fits[size].converged

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        """Degrees 1 and 2, and sizes up to what the forward pass builds on all the rows."""
        most = max(
            len(Passes.run(replace(call.options, degree=degree), sample).forward.basis)
            for degree in {1, 2, call.options.degree}
        )
        sizes = np.unique(np.linspace(min(2, most), most, _GRID_SIZES).round().astype(int))
        return {"degree": [1, 2], "nprune": sizes.tolist()}

    @classmethod
    def complexity(cls, options: MarsOptions) -> tuple[float, ...]:
        sizes = options.nprune or MOST_TERMS, options.nk or MOST_TERMS
        return options.degree, *sizes, -options.least_penalty, -options.thresh
