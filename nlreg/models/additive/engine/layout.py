"""How an additive model's coefficients map to the raw columns of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from nlreg.records import Floats, Ints
from nlreg.terms.smooth.curve import Curve

# The relative error of a sum of cross-products, with room to spare.
ROUNDING = 1e-14


@dataclass(frozen=True)
class Layout:
    """Coefficients are those of the `parametric` raw columns, in that order, then each curve's.

    `terms` are the curves of each smooth: one, or one for each level of a factor `by`.
    """

    parametric: Ints
    intercept: bool
    curves: Sequence[Curve] = ()
    terms: Sequence[range] = ()

    @cached_property
    def spans(self) -> list[slice]:
        edges = list(
            accumulate((curve.size for curve in self.curves), initial=len(self.parametric))
        )
        return list(map(slice, edges, edges[1:]))

    @cached_property
    def size(self) -> int:
        return self.spans[-1].stop if self.curves else len(self.parametric)

    def reduce(self, raw: Floats) -> Floats:
        """T'·raw, where T maps coefficients to raw columns; as far as `raw` has rows."""
        pieces = [
            raw[curve.raw] if curve.transform is None else curve.transform.T @ raw[curve.raw]
            for curve in self.curves
        ]
        parametric = raw.take(self.parametric, axis=0)
        return np.concatenate([parametric, *pieces]) if pieces else parametric

    def expand(self, beta: Floats) -> Floats:
        """T·beta."""
        size = self.curves[-1].raw.stop if self.curves else len(self.parametric)
        raw = np.zeros((size, *beta.shape[1:]))
        raw[self.parametric] = beta[: len(self.parametric)]
        for curve, span in zip(self.curves, self.spans, strict=True):
            raw[curve.raw] = beta[span] if curve.transform is None else curve.transform @ beta[span]
        return raw

    def rounding(self, raw_gram: Floats, parametric: bool) -> Floats:
        """The rounding error in the diagonal of T'·raw_gram·T; zero if not `parametric`, there."""
        lengths = np.sqrt(np.abs(raw_gram.diagonal()))
        sizes = [lengths[self.parametric] * parametric]
        for curve in self.curves:
            own = lengths[curve.raw]
            sizes.append(own if curve.transform is None else own @ np.abs(curve.transform))
        return ROUNDING * np.concatenate(sizes) ** 2
