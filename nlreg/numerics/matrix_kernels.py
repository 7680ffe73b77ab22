"""Loops of the additive solver whose length does not depend on the number of rows."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.numerics.shared import add_multiple, dot
from nlreg.records import Floats


@kernel
def mirror(blocks: Floats) -> None:
    """Fill in what lies above each block's diagonal, and the blocks above the diagonal."""
    for high in range(len(blocks)):
        for low in range(high + 1):
            block, opposite = blocks[high, low], blocks[low, high]
            for i in range(block.shape[1]):
                for j in range(i + 1):
                    block[j, i] = opposite[i, j] = opposite[j, i] = block[i, j]


@kernel
def rho_for_trace(factors: Floats, trace: float, low: float, high: float) -> float:
    """The log of the multiple of λ at which the shrinkage factors sum to `trace`."""
    rho = 0.0
    for _ in range(60):
        total, squares, multiple = 0.0, 0.0, np.exp(rho)
        for factor in factors:
            shrunk = 1 / (1 + (1 / min(max(factor, 1e-16), 1 - 1e-16) - 1) * multiple)
            total += shrunk
            squares += shrunk * shrunk
        if abs(total - trace) < 1e-11:
            break
        step = (total - trace) / max(total - squares, 1e-12)
        rho = min(max(rho + min(max(step, -2.0), 2.0), low), high)
    return rho


@kernel
def sweep(system: Floats, residual: Floats, beta: Floats, history: Floats, count: int) -> bool:
    """Add one Gauss-Seidel sweep to `history`, and move `beta` to the best mix of all so far.

    `system`'s diagonal is near 1. The history holds steps, and the orthonormal changes that they
    make to the `residual`; there are `count`. False if there is no new direction.
    """
    step, change = history[count, 0], history[count, 1]
    # The sweep is applied to the newest direction, which unlike the residual cannot stagnate.
    source = history[count - 1, 1] if count else residual
    for i in range(len(step)):
        step[i] = source[i] - dot(system[i, :i], step[:i])
    for i in range(len(step)):
        change[i] = source[i] - step[i] + dot(system[i, i:], step[i:])
    for _ in range(2):  # Gram-Schmidt needs a second round to stay orthogonal
        for earlier in range(count):
            overlap = dot(history[earlier, 1], change)
            add_multiple(step, -overlap, history[earlier, 0])
            add_multiple(change, -overlap, history[earlier, 1])
    length = np.sqrt(dot(change, change))
    if length == 0:
        return False
    for i in range(len(step)):
        step[i] /= length
        change[i] /= length
    gain = dot(change, residual)
    add_multiple(beta, gain, step)
    add_multiple(residual, -gain, change)
    return True
