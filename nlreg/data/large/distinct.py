"""How many distinct values lie in each part of a column's range, where many rows are tied.

Each part has some bits, of which a value sets the one that its hash picks. The share that stay
unset gives the count (linear counting: Whang, Vander-Zanden and Taylor 1990). A quantile of the
distinct values is then out by about 1 / √(8 × bits) in rank.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nlreg.data.large.distribution import Distribution
from nlreg.data.large.sieve import row_keys
from nlreg.numerics.sketches import pick_bits, set_bits
from nlreg.numerics.splines import locate
from nlreg.records import Floats

_WORDS = 2**20  # of 64 bits
_LEAST_UNSET = 0.01  # a part that is fuller keeps its rough count


class DistinctCounter:
    """It refines the `distinct_counts` of a `rough` distribution, which share out its bits."""

    def __init__(self, rough: Distribution) -> None:
        shares = np.where(rough.is_value, 0, rough.distinct_counts)
        words = 1 + np.floor(shares * (_WORDS / shares.sum())).astype(np.int64)
        self._rough, self._starts = rough, np.append(0, words.cumsum())

    def of(self, x: Floats) -> np.ndarray:
        """The position of each value's bit."""
        x, places = np.ascontiguousarray(x), np.empty(len(x), np.int32)
        locate(self._rough.bounds, x, places)
        pick_bits(self._starts, row_keys([x], len(x)), places)
        return places

    def merge(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """The words of bits, from positions and from other such words."""
        words = np.zeros(self._starts[-1], np.uint64)
        for part in parts:
            if part.dtype == np.uint64:
                words |= part
            else:
                set_bits(words, part)
        return words

    def distribution(self, words: np.ndarray) -> Distribution:
        rough, sizes = self._rough, 64 * np.diff(self._starts)
        unset = 1 - np.add.reduceat(np.bitwise_count(words), self._starts[:-1], dtype=int) / sizes
        counts = np.minimum(-sizes * np.log(unset.clip(_LEAST_UNSET)), rough.counts)
        counts = np.where(rough.is_value | (unset < _LEAST_UNSET), rough.distinct_counts, counts)
        return replace(rough, distinct_counts=counts, is_rough=False)
