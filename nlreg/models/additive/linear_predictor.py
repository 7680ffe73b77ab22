"""One linear predictor of a fit, evaluated whole or term by term, with variances."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from nlreg.formula.design.design import Design, SmoothCall, Term
from nlreg.formula.language.evaluate import Scope
from nlreg.inference.covariance import Covariance
from nlreg.models.additive.columns import Columns
from nlreg.models.additive.solution import Predictor, Solution
from nlreg.numerics.rows import Part, Sparse, last_columns, times, transposed_times
from nlreg.records import Floats
from nlreg.terms.base import check_size
from nlreg.terms.smooth.term import Smooth

# The terms that are at zero, by label: wholly (None), or these curves of a smooth with by=.
Omitted = Mapping[str, tuple[int, ...] | None]


@dataclass(frozen=True, eq=False)
class Addend:
    """One term of the formula: its coefficients, and where its columns lie among the raw ones.

    A smooth term has its `call` and its `smooth`.
    """

    label: str
    variables: tuple[str, ...]
    span: slice
    raw: slice
    part: Callable[[Scope], Part]
    call: SmoothCall | None = None
    smooth: Smooth | None = None

    @property
    def is_random(self) -> bool:
        return self.call is not None and self.call.is_random


class LinearPredictor:
    """A sum of terms. Its coefficients are those at `span` among the fit's, from `start` on.

    A covariance is always that of all the fit's coefficients. Those of the `omitted` terms are not
    `included`, and count as zero.
    """

    def __init__(
        self,
        predictor: Predictor,
        design: Design,
        beta: Floats,
        start: int,
        omitted: Omitted,
    ) -> None:
        self.name, self.smooths = predictor.name, predictor.smooths
        self.design = predictor.own_design(design)
        whole = frozenset(label for label, curves in omitted.items() if curves is None)
        self.columns = Columns(self.design, predictor.smooths, omitted=whole)
        self.layout = self.columns.layout()
        self.span = slice(start, start + self.layout.size)
        self.included = np.ones(self.layout.size, bool)
        for term in self.terms if omitted else ():
            if (curves := omitted.get(term.label, ())) is None:
                self.included[term.span] = False
            elif term.smooth is not None:
                self.included[term.span].reshape(len(term.smooth.labels), -1)[list(curves)] = False
        self.coefficients = beta[self.span] * self.included
        self.raw_coefficients = self.layout.expand(self.coefficients[:, None])
        self._raw_roots: dict[Covariance, Floats] = {}

    @cached_property
    def terms(self) -> list[Addend]:
        terms = []
        for term in self.design.terms:
            first = int(self.layout.parametric[term.span.start])
            raw = slice(first, first + len(term.names))
            terms.append(
                Addend(
                    term.label,
                    self._variables(term),
                    term.span,
                    raw,
                    partial(self.columns.term_part, term),
                )
            )
        spans, curves = self.layout.spans, self.layout.curves
        for smooth, call, own in zip(
            self.smooths, self.columns.calls, self.layout.terms, strict=True
        ):
            addend = Addend(
                label=call.label,
                variables=self._variables(call),
                span=slice(spans[own[0]].start, spans[own[-1]].stop),
                raw=slice(curves[own[0]].raw.start, curves[own[-1]].raw.stop),
                part=partial(self.columns.smooth_part, smooth, call),
                call=call,
                smooth=smooth,
            )
            terms.append(addend)
        return terms

    def _variables(self, term: Term | SmoothCall) -> tuple[str, ...]:
        return () if term.label in self.columns.omitted else term.variables

    @cached_property
    def terms_of(self) -> dict[str, list[Addend]]:
        """The terms that use each variable."""
        terms = defaultdict(list)
        for term in self.terms:
            for name in term.variables:
                terms[name].append(term)
        return terms

    def qualified(self, label: str) -> str:
        """A term's or a column's name among those of all the linear predictors."""
        return label if self.name is None else f"{self.name}:{label}"

    @cached_property
    def column_names(self) -> list[str]:
        names = list(self.design.names)
        for smooth in self.smooths:
            suffixes = [str(i + 1) for i in range(smooth.penalties.shape[1])]
            if smooth.transform is None:
                suffixes = smooth.basis.function_names
            names += [f"{label}.{suffix}" for label in smooth.labels for suffix in suffixes]
        return names

    @property
    def intercept(self) -> float:
        return float(self.coefficients[0]) if self.design.intercept else 0.0

    def offset(self, scope: Scope) -> Floats:
        offset = self.design.offset(scope)
        return np.zeros(scope.n) if offset is None else offset

    def link(self, scope: Scope) -> Floats:
        link = self.columns.rows(scope).times(self.raw_coefficients)[:, 0]
        return link + self.offset(scope) if self.design.offsets else link

    def times(self, scope: Scope, matrix: Floats) -> Floats:
        """The model matrix times `matrix`."""
        return self.columns.rows(scope).times(self.layout.expand(matrix * self.included[:, None]))

    def matrix(self, scope: Scope) -> Floats:
        check_size(scope.n, self.layout.size, "The model matrix")
        raw = [
            part.dense() if isinstance(part, Sparse) else part for part in self.columns.parts(scope)
        ]
        return self.layout.reduce(np.hstack(raw).T).T * self.included

    def variance(self, scope: Scope, covariance: Covariance) -> Floats:
        rows = self.columns.rows(scope)
        return np.concatenate(rows.map(lambda _, parts: self.variance_of_parts(parts, covariance)))

    def variance_of_parts(self, parts: Sequence[Part], covariance: Covariance) -> Floats:
        rows, levels = (
            times(parts, self._raw_root(covariance)),
            np.count_nonzero(covariance.extra[self.span]),
        )
        span = slice(self.layout.size - levels, self.layout.size)
        of_levels = self._variance_of_levels(parts, span, covariance)
        return covariance.scale * (np.vecdot(rows, rows) + of_levels)

    def quadratic_form(self, scope: Scope, matrix: Floats) -> Floats:
        """x'Mx for each row x of the model matrix."""
        raw = self.layout.expand(self.layout.expand(matrix).T)
        identity = np.eye(len(raw))

        def of_chunk(_: slice, parts: Sequence[Part]) -> Floats:
            return np.vecdot(times(parts, raw), times(parts, identity))

        return np.concatenate(self.columns.rows(scope).map(of_chunk))

    def column_means(self, scope: Scope, weights: Floats | None = None) -> Floats:
        """The mean over the rows of the column of each coefficient."""
        counts = np.ones(scope.n) if weights is None else weights
        sums = self.columns.rows(scope).sum(
            lambda rows, parts: transposed_times(parts, counts[rows, None])
        )
        return self.layout.reduce(sums)[:, 0] / counts.sum()

    def centres(self, scope: Scope) -> Floats:
        """The `column_means`, but for a smooth with pc=, which stays zero at its point."""
        means = self.column_means(scope)
        for term in self.terms if self.smooths else ():
            if term.call is not None and term.call.options.get("pc") is not None:
                means[term.span] = 0
        return means

    def products(self, scope: Scope, vectors: Floats) -> tuple[Floats, Floats]:
        """XV for the rows' model matrix X, and the sums of the sizes of its terms, |X||V|."""
        raw = self.layout.expand(vectors)
        parts = self.columns.parts(scope)
        sizes = [
            replace(part, values=np.abs(part.values)) if isinstance(part, Sparse) else np.abs(part)
            for part in parts
        ]
        return times(parts, raw), times(sizes, np.abs(raw))

    def partial(self, terms: Sequence[Addend], scope: Scope, means: Floats | None = None) -> Floats:
        """The sum of some terms; given the columns' `means`, less its own mean."""
        values = np.zeros(scope.n)
        for term in terms:
            values += times([term.part(scope)], self.raw_coefficients[term.raw])[:, 0]
            if means is not None:
                values -= means[term.span] @ self.coefficients[term.span]
        return values

    def term_variance(
        self, term: Addend, scope: Scope, means: Floats, covariance: Covariance
    ) -> Floats:
        """The variance of one term less its mean."""
        part = term.part(scope)
        rows = times([part], self._raw_root(covariance)[term.raw])
        rows -= means[term.span] @ covariance.root[self.span][term.span]
        of_levels = self._variance_of_levels([part], term.span, covariance)
        return covariance.scale * (np.vecdot(rows, rows) + of_levels)

    def _variance_of_levels(
        self, parts: Sequence[Part], span: slice, covariance: Covariance
    ) -> Floats | float:
        """What eliminated levels add, where the coefficients at `span` are the last of `parts`."""
        if not covariance.extra[self.span][span].any():
            return 0.0
        rows = last_columns(parts, span.stop - span.start)
        rows.data *= self.included[span][rows.indices]
        return covariance.extra_variances(rows, self.span.start + span.start)

    def _raw_root(self, covariance: Covariance) -> Floats:
        if covariance not in self._raw_roots:
            self._raw_roots[covariance] = self.layout.expand(
                covariance.root[self.span] * self.included[:, None]
            )
        return self._raw_roots[covariance]


def linear_predictors(
    solution: Solution, design: Design, omitted: Omitted
) -> list[LinearPredictor]:
    predictors, start = [], 0
    for each in solution.predictors:
        predictors.append(
            LinearPredictor(each, design, solution.estimate.coefficients, start, omitted)
        )
        start += each.size
    return predictors
