"""Which values can have given ranks, found without sorting."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Floats, Ints


@kernel(allocates=True)
def candidates(keys: Floats, low: float, high: float, ranks: Ints, out: Ints) -> int:
    """Put in `out` the positions of some keys, among them those of the rising `ranks`.

    Returns their count, and turns `ranks` into ranks among them. The keys lie from `low` to `high`,
    which is cut into equal bins; a bin that holds none of the ranks is passed over.
    """
    counts = np.zeros(min(len(keys), 32 * len(ranks)) + 1, np.int32)
    scale = (len(counts) - 1) / (high - low)
    for key in keys:
        counts[np.uint64((key - low) * scale)] += 1
    wanted, seen, passed, next_rank = np.zeros(len(counts), np.uint8), 0, 0, 0
    for at in range(len(counts)):
        seen += counts[at]
        while next_rank < len(ranks) and ranks[next_rank] < seen:
            ranks[next_rank] -= passed
            wanted[at] = 1
            next_rank += 1
        if not wanted[at]:
            passed += counts[at]
    found = 0
    for i in range(len(keys)):  # without a branch, which would be mispredicted
        out[np.uint64(found)] = i
        found += wanted[np.uint64((keys[i] - low) * scale)]
    return found
