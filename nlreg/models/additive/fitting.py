"""Running local scoring on an additive model whose smooths are built."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nlreg.data.chunks import InMemory
from nlreg.errors import FormulaError
from nlreg.families import Family, Response
from nlreg.formula.design.design import Design, RightSide
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.sample import Sample
from nlreg.models.additive.columns import Columns
from nlreg.models.additive.engine.identifiability import IllConditioned
from nlreg.models.additive.engine.predictors import Predictors
from nlreg.models.additive.engine.scoring import Scored, local_scoring
from nlreg.models.additive.engine.smoothness import Method
from nlreg.models.additive.engine.solvers.backfitting import Backfitting
from nlreg.models.additive.engine.solvers.base import InnerSolver
from nlreg.models.additive.engine.solvers.constrained import Constrained
from nlreg.models.additive.engine.solvers.direct import Direct
from nlreg.models.additive.engine.solvers.local import Local
from nlreg.models.additive.engine.steps import Guess, Stepper
from nlreg.models.additive.engine.working import Problem, RowScores
from nlreg.models.additive.large.streamed import score_all_rows, total
from nlreg.models.additive.restart import Restart
from nlreg.models.additive.solution import Solution
from nlreg.models.base.response import check_class_count
from nlreg.numerics.rows import CACHED_BYTES
from nlreg.records import Floats
from nlreg.terms.smooth.space import Space
from nlreg.terms.smooth.term import Smooth

# Random effects with more coefficients than this are eliminated before the rest is factorised.
_MANY_LEVELS = 100
# The cross-products of more columns than this would take gigabytes.
_MAX_COLUMNS = 12_000
# A fit that passes over the rows many times keeps this many bytes of a design.
_ROOM_FOR_ITERATIONS = 2**28


class Terms(NamedTuple):
    """One formula's design, with the spaces and the smooths that were built for it."""

    design: Design
    spaces: Sequence[Space] = ()
    smooths: Sequence[Smooth] = ()


@dataclass(frozen=True)
class Fitting:
    """One run of local scoring, with the `columns` of each linear predictor and where it ended."""

    columns: Sequence[Columns]
    scored: Scored
    eta: Floats

    def restore(self, coefficients: Floats) -> Floats:
        """Rows that belong to the fitted columns, as rows that belong to the user's."""
        pairs = zip(self.columns, self.scored.problem.predictors.spans, strict=True)
        return np.concatenate([columns.restore(coefficients[span]) for columns, span in pairs])

    # A fit with correlated errors scores decorrelated rows, and replaces what follows.

    @property
    def plain(self) -> Scored:
        """The fit of the rows as they are, with their own family."""
        return self.scored

    @property
    def family(self) -> Family:
        return self.plain.problem.family

    def row_scores(self) -> RowScores:
        """Those that a larger basis might follow. They are independent if the model holds."""
        return RowScores.of(self.plain.problem, self.eta, self.plain.shortfall())

    def deviance(self, response: Response) -> float:
        return self.family.deviance(response.y, self.family.mean(self.eta), response.weights)

    def pearson(self, response: Response, mean: Floats, edf: float) -> float:
        return self.family.pearson(response.y, mean, response.weights, edf)

    def with_errors(self, solution: Solution, vcov: str | None) -> Solution:
        """The solution, with what is known of the errors' correlation."""
        return solution


@dataclass(frozen=True)
class _LargeFitting(Fitting):
    """`scored` is of all the rows. `eta` and `in_sample` are that same fit in the sample's."""

    in_sample: Scored

    @property
    def plain(self) -> Scored:
        return self.in_sample

    def deviance(self, response: Response) -> float:
        return total(self.scored, self.family.deviance)


Scoring = Callable[[Sequence[Columns], Problem, Stepper], Fitting]


def score_independent(columns: Sequence[Columns], problem: Problem, stepper: Stepper) -> Fitting:
    scored = local_scoring(problem, stepper)
    return Fitting(columns, scored, scored.linear_predictor())


def designs_for(design: Design, family: Family) -> list[Design]:
    """One design that all the linear predictors share, or one for each.

    A parameter that has no formula is a constant.
    """
    count, given = family.predictors, len(design.sides)
    if given > count or (family.shares_formula and given not in (0, count)):
        wanted = (
            "one formula" if count == 1 else f"{count}, for {', '.join(family.columns('link'))}"
        )
        raise FormulaError(f"The list has {given} formulas, but {family.title} takes {wanted}.")
    if not given and family.shares_formula and count > 1 and design.offsets:
        raise FormulaError(
            f"An offset is ambiguous with the {family.name} family, which has a linear predictor "
            "for each class. Make its variable an ordinary term, or give a formula for each class."
        )
    if count == 1 or (family.shares_formula and not given):
        return [design]
    designs = list(map(design.of_side, design.sides)) or [design]
    return designs + [design.of_side(RightSide(True, (), (), ()))] * (count - len(designs))


def run_scoring(
    sample: Sample,
    response: Response,
    formulas: Sequence[Terms],
    method: Method,
    scoring: Scoring = score_independent,
    restart: Restart | None = None,
) -> Fitting:
    """`formulas` are as `designs_for` gives them."""
    family, first = response.family, formulas[0]
    check_class_count(family, sample.design.response_label or "")
    local = any(space.smoother for each in formulas for space in each.spaces)
    if local and family.is_multivariate:
        raise FormulaError(f"lo() cannot be used with {family.title}. Use s() in its place.")
    if not all(each.design.names or each.smooths for each in formulas):
        raise FormulaError("The formula has no terms and no intercept, so there is nothing to fit.")
    levels = 0
    if method.is_likelihood and not local and not family.is_multivariate:
        large = [s for s in first.smooths if s.transform is None and s.raw_size > _MANY_LEVELS]
        if large:
            others = [smooth for smooth in first.smooths if smooth not in large]
            formulas = [first._replace(smooths=[*others, *large])]
            levels = sum(smooth.raw_size for smooth in large)

    room = CACHED_BYTES if family.is_linear else _ROOM_FOR_ITERATIONS

    def run(columns: list[Columns]) -> Fitting:
        copies, rows = family.predictors // len(columns), [c.rows(sample.scope) for c in columns]
        size = sum(each.size for each in rows) * copies
        if (width := size - levels) > _MAX_COLUMNS:
            raise FormulaError(
                f"The terms have {width:,} columns in all, and the limit is {_MAX_COLUMNS:,}. Use "
                "fewer levels or a smaller k. Random effects do not count if REML or ML fits them "
                "in a family of one linear predictor, without lo()."
            )

        def chunks_of(scope: Scope, response: Response, last: Restart | None = None) -> InMemory:
            designs = tuple(
                each.rows(scope, room, last.evaluated[at] if last else None).for_sums(width * size)
                for at, each in enumerate(columns)
            )
            offsets = tuple(each.design.offset(scope) for each in columns)
            return InMemory(designs * copies, offsets * copies, response.y, response.weights)

        layouts = [c.layout(each.spaces) for c, each in zip(columns, formulas, strict=True)]
        predictors = Predictors(layouts * copies, eliminated=levels)
        centres = [c.centre for c in columns if c.centre is not None and c.whitening is None]
        guess = restart.guess(columns * copies, predictors, sample.scope) if restart else Guess()
        stepper = Stepper(_inner_solver(predictors), method, centres, guess)
        begun = family if restart is None or guess.beta is None else restart.family
        problem = Problem.of(chunks_of(sample.scope, response, restart), predictors, begun)
        if sample.whole is None:
            return scoring(columns * copies, problem, stepper)
        designs = tuple(each.design for each in columns) * copies
        scored = score_all_rows(sample.whole, chunks_of, designs, problem, stepper)
        in_sample = scored.on(problem.chunks)
        return _LargeFitting(columns * copies, scored, in_sample.linear_predictor(), in_sample)

    columns = [Columns(each.design, each.smooths) for each in formulas]
    with suppress(IllConditioned):
        return run([each.centred(sample.scope) for each in columns])
    return run([each.whitened(sample.scope, sample.whole) for each in columns])


def _inner_solver(predictors: Predictors) -> InnerSolver:
    is_local = any(placed.curve.smoother for placed in predictors.curves)
    if predictors.cone is not None:
        return Constrained(Local() if is_local else Direct())
    if is_local:
        return Local()
    if predictors.curves and not len(predictors.chosen_penalties):
        return Backfitting()
    return Direct()
