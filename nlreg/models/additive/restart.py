"""Beginning a fit where the last one ended, after some of its smooths have been rebuilt."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nlreg.data.chunks import InMemory
from nlreg.families import Family
from nlreg.formula.language.evaluate import Scope
from nlreg.models.additive.columns import Columns, Evaluated
from nlreg.models.additive.engine.predictors import Predictors
from nlreg.models.additive.engine.scoring import Scored
from nlreg.models.additive.engine.steps import Guess
from nlreg.numerics.levels.ordering import Ordering
from nlreg.numerics.rows import CHUNK, Part, Rows, gram, times
from nlreg.records import Floats
from nlreg.terms.smooth.term import Smooth


@dataclass(frozen=True)
class Restart:
    """What the next fit can use. `shifts` are how far each log λ went from its starting value.

    Smooths that stay as they are need not be `evaluated` again. The `ordering` of coupled levels
    is shared for as long as something holds it.
    """

    columns: Sequence[Columns]
    coefficients: Sequence[Floats]
    shifts: Floats | None
    family: Family
    evaluated: Sequence[Evaluated]
    ordering: Ordering | None

    @classmethod
    def of(cls, columns: Sequence[Columns], scored: Scored) -> "Restart | None":
        """None if the fit is quick to make again, or would be no safe place to begin."""
        problem, choice = scored.problem, scored.step.choice
        predictors, identified = problem.predictors, scored.step.equations.identified
        is_free = len(identified.kept) == predictors.size and identified.constraints is None
        is_sound = (scored.converged or scored.is_paused) and scored.runaway is None
        if problem.chunks.n <= CHUNK or not (is_free and is_sound and predictors.cone is None):
            return None
        shifts = None if choice is None else choice.rho - choice.start
        betas = [scored.beta[at] for at in predictors.spans]
        coupling = scored.step.equations.products.coupling
        ordering = None if coupling is None else coupling.ordering
        assert isinstance(problem.chunks, InMemory)
        evaluated = list(map(Columns.evaluated, columns, problem.chunks.designs))
        return cls(columns, betas, shifts, problem.family, evaluated, ordering)

    def guess(self, columns: Sequence[Columns], predictors: Predictors, scope: Scope) -> Guess:
        """For the same terms in these `columns`."""
        is_alike = self.shifts is not None and len(self.shifts) == len(predictors.chosen_penalties)
        shifts = self.shifts if is_alike else None
        is_recoded = (columns[0].whitening is None) != (self.columns[0].whitening is None)
        if self.family.is_linear or is_recoded:
            return Guess(shifts=shifts)
        pairs = zip(self.columns, self.coefficients, columns, strict=True)
        return Guess(np.concatenate([_carried(*pair, scope) for pair in pairs]), shifts)


def _carried(before: Columns, beta: Floats, after: Columns, scope: Scope) -> Floats:
    """One linear predictor's coefficients in its new columns."""
    layout = before.layout()
    former = {
        smooth.position: (smooth, beta[layout.spans[own[0]].start : layout.spans[own[-1]].stop])
        for smooth, own in zip(before.smooths, layout.terms, strict=True)
    }
    pieces = [beta[: len(layout.parametric)]]
    for new in after.smooths:
        old, own = former[new.position]
        pieces.append(own if old is new else _nearest(old, own, new, after, scope))
    return np.concatenate(pieces)


def _nearest(old: Smooth, beta: Floats, new: Smooth, columns: Columns, scope: Scope) -> Floats:
    """The coefficients of the `new` smooth that follow the `old` one best, by least squares."""
    assert old.transform is not None and new.transform is not None
    raw = (beta.reshape(len(old.labels), -1) @ old.transform.T).reshape(-1, 1)
    call = columns.design.smooths[new.position]

    def read(rows: slice) -> list[Part]:
        own = scope.take(rows)
        part = columns.smooth_part(new, call, own)
        return [part, times([columns.smooth_part(old, call, own)], raw)]

    # The last column is the old smooth, so the last row holds its products with the others.
    rows = Rows(scope.n, new.raw_size + 1, read).for_one_pass()
    products = rows.sum(lambda at, parts: gram(parts, np.ones(at.stop - at.start)))
    transform, found = new.transform, []
    for curve in new.curves(0):
        own = transform.T @ products[curve.raw, curve.raw] @ transform
        found.append(np.linalg.lstsq(own, products[-1, curve.raw] @ transform, rcond=1e-10)[0])
    return np.concatenate(found)
