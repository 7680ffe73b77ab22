"""New rows that the fit cannot predict, as they break a relation that held in training."""

from collections.abc import Sequence

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.table import Table
from nlreg.errors import warn
from nlreg.formula.language.evaluate import Scope
from nlreg.models.additive.averages import average_row, projection
from nlreg.models.additive.linear_predictor import Addend, LinearPredictor
from nlreg.models.additive.null_space import NullSpace
from nlreg.numerics.distinct import spread_by
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import blocks
from nlreg.records import Bools, Floats, Ints

_ROWS_TRIED = 1000


class Estimability:
    """Each method that refuses something gives one warning, which names the columns."""

    def __init__(
        self, predictors: Sequence[LinearPredictor], spaces: Sequence[NullSpace | None]
    ) -> None:
        self._predictors = predictors
        self._spaces = {p: space for p, space in zip(predictors, spaces, strict=True) if space}

    def refused_rows(self, scope: Scope) -> Ints:
        return self._refuse(self._broken(scope), "rows")

    def refused_terms(self, scope: Scope) -> dict[Addend, Bools]:
        """For each term that holds a column of a broken relation, the rows that break one."""
        broken = self._broken(scope)
        self._refuse(broken, "rows")
        return {
            term: relations @ self._spaces[predictor].vectors[term.span].any(axis=0)
            for predictor, relations in broken.items()
            for term in predictor.terms
        }

    def refused_points(self, rows: Table, weights: Floats, grid: Table) -> Ints:
        """The rows of `grid` at which the mean prediction over `rows` is not estimable."""
        broken = {}
        for predictor, space in self._spaces.items():
            tried = _varied(rows.take(weights > 0))
            row = average_row(predictor, tried, np.ones(tried.n), grid)
            broken[predictor] = space.broken(row.times(space.vectors), row.sizes(space.vectors))
        what = f"points in the effect of {' and '.join(grid.columns)}" if grid.columns else "means"
        return self._refuse(broken, what)

    def changes_to_shortest(self, scope: Scope) -> list[Floats | float]:
        """What turns each linear predictor into that of the shortest solution, where it matters."""
        changes: dict[LinearPredictor, Floats | float] = dict.fromkeys(self._predictors, 0.0)
        for predictor, relations in self._broken(scope).items():
            space = self._spaces[predictor]
            warn(
                "Some held-out rows are not estimable, as "
                f"{space.cause(relations, predictor.column_names)}. They were predicted by the "
                "solution with the smallest standardised coefficients."
            )
            change = predictor.layout.expand(space.vectors @ space.shortest)
            changes[predictor] = predictor.columns.rows(scope).times(change)[:, 0]
        return list(changes.values())

    def _broken(self, scope: Scope) -> dict[LinearPredictor, Bools]:
        """For each predictor of which some row breaks a relation: rows × relations."""
        found = {}
        for predictor, space in self._spaces.items() if scope.n else ():
            chunks = (scope.take(rows) for rows in blocks(scope.n, CHUNK))
            relations = np.vstack(
                [space.broken(*predictor.products(c, space.vectors)) for c in chunks]
            )
            if relations.any():
                found[predictor] = relations
        return found

    def _refuse(self, broken: dict[LinearPredictor, Bools], what: str) -> Ints:
        broken = {predictor: each for predictor, each in broken.items() if each.any()}
        if not broken:
            return np.zeros(0, int)
        refused = np.asarray(np.hstack(list(broken.values())).any(axis=1))
        predictor, relations = next(iter(broken.items()))
        cause = self._spaces[predictor].cause(relations, predictor.column_names)
        warn(
            f"{np.count_nonzero(refused):,} of {len(refused):,} {what} are not estimable and give "
            f"NaN: {cause}, but not in these. Drop one of the terms involved, or add rows like "
            "these to the training data."
        )
        return np.flatnonzero(refused)


def _varied(rows: Table) -> Table:
    """An even spread of the rows, and one at each level of each factor."""
    factors = [column for column in rows.columns.values() if isinstance(column, Factor)]
    levels = [np.unique(factor.codes, return_index=True)[1] for factor in factors]
    spread = spread_by(projection(rows, sorted(rows.columns)), _ROWS_TRIED)
    return rows.take(np.unique(np.concatenate([spread, *levels])))
