"""An additive model's design as the solver's rows: dense columns, large factors, then smooths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import qr, solve_triangular

from nlreg.formula.design.design import Design, SmoothCall, Term
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.language.syntax import Name
from nlreg.formula.large.all_rows import AllRows
from nlreg.models.additive.engine.layout import Layout
from nlreg.numerics.aliasing import independent_columns
from nlreg.numerics.rows import CACHED_BYTES, CHUNK, Part, Rows, Sparse
from nlreg.numerics.threads import blocks
from nlreg.numerics.triangle import merged, triangle_of
from nlreg.records import Floats, Ints
from nlreg.terms.smooth.curve import Curve
from nlreg.terms.smooth.space import Space
from nlreg.terms.smooth.term import Smooth

# Below this many columns, a factor is quicker as part of one dense product. Beside smooths the
# number is smaller, as each of those is multiplied by each dense column.
_SPARSE_WIDTH, _SPARSE_WIDTH_BESIDE_SMOOTHS = 12, 3
# A smooth of matrix columns takes many times longer to evaluate than to use, so more of it is kept.
_ROOM_FOR_SUMS = 2**30

# The part of each smooth, by the start and stop of a chunk of rows.
Evaluated = dict[tuple[int, int], Mapping[Smooth, Part]]


def _zeros(n: int, size: int) -> Sparse:
    return Sparse.indicators(np.full(n, -1), size)


@dataclass(frozen=True)
class Columns:
    """The columns of a design and its smooths.

    For fitting, the dense ones are replaced by (x − centre)·whitening, which keeps their
    cross-products accurate; `restore` takes coefficients back to the user's columns. The
    terms that are `omitted` have columns of zeros, and are not evaluated.
    """

    design: Design
    smooths: Sequence[Smooth] = ()
    centre: Floats | None = None
    whitening: Floats | None = None
    omitted: frozenset[str] = frozenset()

    @cached_property
    def calls(self) -> list[SmoothCall]:
        return [self.design.smooths[smooth.position] for smooth in self.smooths]

    def _is_sparse(self, term: Term) -> bool:
        least = _SPARSE_WIDTH_BESIDE_SMOOTHS if self.design.smooths else _SPARSE_WIDTH
        return term.is_indicator and len(term.names) >= least

    @cached_property
    def _sparse(self) -> list[Term]:
        return list(filter(self._is_sparse, self.design.terms)) if self.whitening is None else []

    @cached_property
    def _order(self) -> Ints:
        """The design's column at each raw position."""
        is_sparse = np.zeros(len(self.design.names), bool)
        for term in self._sparse:
            is_sparse[term.span] = True
        return np.argsort(is_sparse, kind="stable")

    def layout(self, spaces: Sequence[Space] = ()) -> Layout:
        start, terms = len(self._order), []
        curves: list[Curve] = []
        for smooth in self.smooths:
            terms.append(range(len(curves), len(curves) + len(smooth.labels)))
            curves += smooth.curves(start, spaces[smooth.position] if spaces else None)
            start += smooth.raw_size
        return Layout(np.argsort(self._order), self.design.intercept, curves, terms)

    def _dense(self, scope: Scope) -> Floats:
        if self._sparse or self.omitted:
            others = [self.term_part(t, scope) for t in self.design.terms if t not in self._sparse]
            x = np.hstack([np.ones((scope.n, int(self.design.intercept))), *others])
        else:
            x = self.design.matrix(scope)
        if self.centre is not None:
            x -= self.centre
        return x if self.whitening is None else x @ self.whitening

    def parts(self, scope: Scope, known: Mapping[Smooth, Part] | None = None) -> list[Part]:
        """The smooths whose parts are `known` are not evaluated."""
        smooths = [
            known[smooth] if known and smooth in known else self.smooth_part(smooth, call, scope)
            for smooth, call in zip(self.smooths, self.calls, strict=True)
        ]
        return [self._dense(scope), *(self.term_part(t, scope) for t in self._sparse), *smooths]

    def evaluated(self, rows: Rows) -> Evaluated:
        """The smooths' parts that its `rows` have kept."""
        first = 1 + len(self._sparse)
        return {
            chunk: dict(zip(self.smooths, parts[first:], strict=True))
            for chunk, parts in rows.kept.items()
        }

    def term_part(self, term: Term, scope: Scope) -> Any:
        size = len(term.names)
        if term.label in self.omitted:
            return _zeros(scope.n, size) if self._is_sparse(term) else np.zeros((scope.n, size))
        if self._is_sparse(term):
            return Sparse.indicators(term.indicator(scope), size)
        return term.columns(scope)

    def smooth_part(self, smooth: Smooth, call: SmoothCall, scope: Scope) -> Part:
        if call.label in self.omitted:
            return _zeros(scope.n, smooth.raw_size)
        return smooth.evaluate(call.inputs(scope), call.by(scope))

    def rows(self, scope: Scope, room: int = CACHED_BYTES, known: Evaluated | None = None) -> Rows:
        """Each chunk takes its parts out of `known`, which is for the same scope."""
        size = len(self._order) + sum(smooth.raw_size for smooth in self.smooths)
        if scope.n <= CHUNK:
            return Rows(scope.n, size, lambda _: self.parts(scope))

        def read(rows: slice) -> list[Part]:
            return self.parts(scope.take(rows), (known or {}).pop((rows.start, rows.stop), None))

        is_summed = any(call.is_summed for call in self.calls)
        return Rows(scope.n, size, read, room=_ROOM_FOR_SUMS if is_summed else room)

    def centred(self, scope: Scope) -> "Columns":
        """With the dense columns near mean zero, where an intercept makes up for it."""
        x = self._dense(scope if scope.n <= 512 else scope.take(slice(0, 512)))
        centre = x[0] + (x - x[0]).mean(axis=0)
        centre[: 1 if self.design.intercept else None] = 0
        return replace(self, centre=centre)

    def whitened(self, scope: Scope, all_rows: AllRows | None = None) -> "Columns":
        """With all parametric columns dense and orthogonal, by QR; an aliased one becomes zero.

        That holds over `all_rows`, if the scope has only a sample of them.
        """
        p = len(self._order)
        dense = replace(self, centre=None, whitening=np.eye(p)).centred(scope)
        centre = dense.centre
        assert centre is not None

        def of_scope(scope: Scope) -> Floats:
            scopes = map(scope.take, blocks(scope.n, CHUNK))
            return triangle_of((self.design.matrix(each) - centre for each in scopes), p)

        if all_rows is None or p <= self.design.intercept:
            triangle = of_scope(scope) / np.sqrt(scope.n)
        else:
            triangle = all_rows.reduce(lambda batch: of_scope(batch.sample.scope), merge=merged)
            triangle = triangle / np.sqrt(all_rows.n)
        stored = np.zeros(p, bool)
        for term in self.design.terms:
            stored[term.span] = all(
                isinstance(each.expression, Name) or each.levels is not None for each in term.inputs
            )
        norms = np.hypot(np.linalg.norm(triangle, axis=0), centre)
        kept = independent_columns(triangle, norms, stored)
        triangle = qr(triangle[:, kept], mode="r")[0][: kept.sum()]
        whitening = np.zeros((p, p))
        unit = triangle / np.diag(triangle)[:, None]
        whitening[np.ix_(kept, kept)] = solve_triangular(unit, np.eye(len(unit)))
        return replace(dense, whitening=whitening)

    def restore(self, coefficients: Floats) -> Floats:
        """Rows that belong to the fitted columns, as rows that belong to the user's."""
        assert self.centre is not None
        restored, dense = coefficients.copy(), self._order[: len(self.centre)]
        if self.whitening is not None:
            restored[dense] = self.whitening @ restored[dense]
        if self.design.intercept:
            restored[0] -= self.centre @ restored[dense]
        return restored
