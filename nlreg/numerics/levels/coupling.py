"""The cross-products between different levels, where a row has several: as in (1 | g) + (1 | h)."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from scipy import sparse

from nlreg.numerics.levels.ordering import Ordering, find_ordering
from nlreg.numerics.rows import Part, last_columns
from nlreg.records import Floats, Ints, finite, record, require, shapes, within

# Each step of local scoring has new values in the last step's places, and shares its ordering.
_ORDERINGS: WeakValueDictionary[bytes, Ordering] = WeakValueDictionary()

# Sums over rows below the diagonal of a matrix; 0 if there are none.
LowerSums: TypeAlias = sparse.csr_array | float


@record("coupling")
class Coupling:
    """The entries below the diagonal of a symmetric matrix, as compressed sparse rows."""

    starts: Ints
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, lower: LowerSums) -> "Coupling | None":
        if not isinstance(lower, sparse.csr_array) or not lower.nnz:
            return None
        lower = lower.sorted_indices()
        return cls(lower.indptr, lower.indices, lower.data)

    def validate(self) -> None:
        count = shapes(self, starts="s", columns="e", values="e")["e"]
        within(self, "starts", 0, count)
        lengths = np.diff(self.starts)
        is_whole = len(lengths) and lengths.min() >= 0 and lengths.sum() == count
        require(is_whole, "its rows do not share out its entries")
        within(self, "columns", 0, self.size - 1)
        is_below = self.columns < np.repeat(np.arange(self.size), lengths)
        require(is_below.all() and self.lower.has_canonical_format, "an entry is out of place")
        finite(self, "values")

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lower(self) -> sparse.csr_array:
        return sparse.csr_array((self.values, self.columns, self.starts), (self.size, self.size))

    @cached_property
    def ordering(self) -> Ordering:
        key = hashlib.sha256(self.starts.tobytes() + self.columns.tobytes()).digest()
        if (ordering := _ORDERINGS.get(key)) is None:
            ordering = _ORDERINGS[key] = find_ordering(self.lower)
        return ordering

    def times(self, vector: Floats) -> Floats:
        return self.lower @ vector + vector @ self.lower


def level_products(parts: Sequence[Part], size: int, weights: Floats) -> tuple[Floats, LowerSums]:
    """The diagonal of Z'WZ and its entries below that, where Z is the last `size` columns."""
    if not size:
        return np.zeros(0), 0.0
    z = last_columns(parts, size)
    each = z.nnz // max(z.shape[0], 1)
    weighted = z.data * np.repeat(weights, each)
    if each == 1:
        return np.bincount(z.indices, weighted * z.data, size).astype(float), 0.0
    products = z.T.tocsr() @ sparse.csr_array((weighted, z.indices, z.indptr), z.shape)
    return products.diagonal(), sparse.tril(products, -1, format="csr")
