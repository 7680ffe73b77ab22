"""Equal rows of a matrix, found by hashing."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.numerics.lanes import keep_rolled, recast
from nlreg.records import Floats, Ints

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel(inner=True)
def _scrambled(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(32))) * _GOLDEN
    return bits ^ (bits >> np.uint64(29))


@kernel
def first_equals(x: Floats, table: Ints, salts: Ints, firsts: Ints) -> None:
    """Write, for each row, the number of the first row that equals it.

    `table` arrives as zeros, and its length is a power of two above the number of rows. A slot
    holds a row's number, plus one, under the high bits of its hash. `salts` is scratch, an
    unsigned number for each column.
    """
    mask = len(table) - 1
    for j in range(len(salts)):
        keep_rolled()
        salts[j] = _scrambled(np.uint64(j + 1)) | np.uint64(1)
    for i in range(len(x)):  # a pass of its own, so that the next can fetch slots ahead
        total = np.uint64(0)
        for j in range(len(salts)):
            total += salts[j] * _scrambled(np.uint64(recast(x[i, j] + 0.0)))
        firsts[i] = _scrambled(total)
    for i in range(len(x)):
        slot, high, first = firsts[i] & mask, firsts[i] & ~mask, i
        while table[slot]:
            other = (table[slot] & mask) - 1
            same = table[slot] & ~mask == high
            for j in range(len(salts) if same else 0):
                keep_rolled()
                same &= x[i, j] == x[other, j]
            if same:
                first = other
                break
            slot = (slot + 1) & mask
        table[slot], firsts[i] = high | (first + 1), first
