"""A fitted sum of terms, evaluated whole or term by term, with variances."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from nlreg.formula.design.design import Design, Scope, SmoothCall
from nlreg.models.additive.columns import Columns, smooth_part, term_part
from nlreg.models.additive.fitting import AdditiveFit
from nlreg.numerics.rows import Part, Sparse, times, transposed_times
from nlreg.records import Floats
from nlreg.terms.smooth.random_effect import LevelBasis


@dataclass(frozen=True, eq=False)
class Addend:
    """One term of the formula: its coefficients, and where its columns lie among the raw ones.

    `transform` maps the coefficients of each of a smooth's functions to its raw columns.
    """

    label: str
    variables: tuple[str, ...]
    span: slice
    raw: slice
    part: Callable[[Scope], Part]
    call: SmoothCall | None = None
    transform: Floats | None = None

    @property
    def is_random(self) -> bool:
        return self.call is not None and self.call.is_random


class Sum:
    """Arrays have a column for each output: one, or one for each class but the first."""

    def __init__(self, design: Design, fit: AdditiveFit) -> None:
        self.design, self.fit = design, fit
        self.columns = Columns(design, fit.smooths)
        self.layout = self.columns.layout()
        self.outputs = len(fit.estimate.coefficients) // self.layout.size
        self.has_classes = fit.family.is_multivariate
        self.coefficients = fit.estimate.coefficients.reshape(self.outputs, -1).T
        self.raw_coefficients = self.layout.expand(self.coefficients)

    @cached_property
    def terms(self) -> list[Addend]:
        terms = []
        for term in self.design.terms:
            first = int(self.layout.parametric[term.span.start])
            raw = slice(first, first + len(term.names))
            terms.append(
                Addend(term.label, term.variables, term.span, raw, partial(term_part, term))
            )
        curves = iter(zip(self.layout.curves, self.layout.spans, strict=True))
        for smooth, call in zip(self.fit.smooths, self.columns.calls, strict=True):
            own = [next(curves) for _ in smooth.labels]
            span, raw = (
                slice(own[0][1].start, own[-1][1].stop),
                slice(own[0][0].raw.start, own[-1][0].raw.stop),
            )
            part = partial(smooth_part, smooth, call)
            terms.append(
                Addend(call.label, call.variables, span, raw, part, call, smooth.transform)
            )
        return terms

    @cached_property
    def terms_of(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, term in enumerate(self.terms):
            for name in term.variables:
                positions[name].append(position)
        return positions

    def by_output(self, names: Sequence[str]) -> list[str]:
        """The names, once for each class of a multinomial model."""
        if not self.has_classes:
            return list(names)
        return [f"{label}:{name}" for label in self.fit.family.classes[1:] for name in names]

    @cached_property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        return self.by_output(self.column_names)

    @cached_property
    def column_names(self) -> list[str]:
        names = list(self.design.names)
        for smooth in self.fit.smooths:
            suffixes = [str(i + 1) for i in range(smooth.penalties.shape[1])]
            if isinstance(smooth.basis, LevelBasis) and smooth.basis.levels:
                suffixes = [":".join(cell) for cell in product(*smooth.basis.levels)]
            names += [f"{label}.{suffix}" for label in smooth.labels for suffix in suffixes]
        return names

    @cached_property
    def _roots(self) -> list[Floats]:
        return [self.layout.expand(root) for root in np.split(self.fit.estimate.root, self.outputs)]

    def link(self, scope: Scope) -> Floats:
        link, offset = (
            self.columns.rows(scope).times(self.raw_coefficients),
            self.design.offset(scope),
        )
        link = link if offset is None else link + offset[:, None]
        return link if self.has_classes else link[:, 0]

    def _own_variance(self, last: Part) -> Floats | float:
        """What the levels of an eliminated random effect add, if `last` is its part."""
        extra = self.fit.estimate.extra
        if not (isinstance(last, Sparse) and extra[-1] > 0):
            return 0.0
        return extra[-last.size :][last.start[0]] * last.values.ravel() ** 2

    def variance(self, scope: Scope) -> Floats:
        """The variance of the linear predictor, at dispersion 1."""

        def of_chunk(_: slice, parts: Sequence[Part]) -> Floats:
            spreads = (times(parts, root) for root in self._roots)
            own = self._own_variance(parts[-1])
            return np.column_stack([np.einsum("ij,ij->i", s, s) + own for s in spreads])

        return np.concatenate(self.columns.rows(scope).map(of_chunk))

    def self_influence(self, scope: Scope) -> Floats:
        """How much each row's working response moves its own fit, for a unit of weight."""
        if self.fit.estimate.response is None:
            return self.variance(scope)[:, 0]
        response = self.layout.expand(self.layout.expand(self.fit.estimate.response).T)
        identity = np.eye(len(response))

        def of_chunk(_: slice, parts: Sequence[Part]) -> Floats:
            return np.einsum("ij,ij->i", times(parts, response), times(parts, identity))

        return np.concatenate(self.columns.rows(scope).map(of_chunk))

    def column_means(self, scope: Scope, weights: Floats | None = None) -> Floats:
        """The mean over the rows of the column of each coefficient."""
        counts = np.ones(scope.n) if weights is None else weights
        sums = self.columns.rows(scope).map(
            lambda rows, parts: transposed_times(parts, counts[rows, None])
        )
        return self.layout.reduce(np.sum(sums, axis=0))[:, 0] / counts.sum()

    def products(self, scope: Scope, vectors: Floats) -> tuple[Floats, Floats]:
        """XV for the rows' model matrix X, and the sums of the sizes of its terms, |X||V|."""
        raw = self.layout.expand(vectors)
        parts = self.columns.parts(scope)
        sizes = [
            replace(part, values=np.abs(part.values)) if isinstance(part, Sparse) else np.abs(part)
            for part in parts
        ]
        return times(parts, raw), times(sizes, np.abs(raw))

    def partial(
        self, terms: Sequence[Addend], scope: Scope, means: Floats | None = None, se: bool = False
    ) -> tuple[Floats, Floats | None]:
        """The sum of some terms, less its mean given the columns' `means`; and its variance."""
        parts = [term.part(scope) for term in terms]
        fit = self._apply(terms, parts, self.raw_coefficients, self.coefficients, means)
        if not se:
            return fit, None
        variances = np.square(self._spreads(terms, parts, means)).sum(axis=2).T
        if terms[-1] is self.terms[-1]:
            variances += np.reshape(self._own_variance(parts[-1]), (-1, 1))
        return fit, variances

    def _spreads(
        self, terms: Sequence[Addend], parts: Sequence[Part], means: Floats | None
    ) -> Floats:
        """For each output, a root of the covariance of the sum of some terms."""
        roots = zip(self._roots, np.split(self.fit.estimate.root, self.outputs), strict=True)
        return np.array([self._apply(terms, parts, raw, root, means) for raw, root in roots])

    @staticmethod
    def _apply(
        terms: Sequence[Addend],
        parts: Sequence[Part],
        raw: Floats,
        own: Floats,
        means: Floats | None,
    ) -> Floats:
        values = times(parts, np.concatenate([raw[term.raw] for term in terms]))
        return values if means is None else values - sum(means[t.span] @ own[t.span] for t in terms)
