"""The R of a QR factorisation, for a matrix that is read a block of rows at a time."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from nlreg.records import Floats


def merged(parts: Sequence[Floats]) -> Floats:
    """That of these rows, for any of which their own R may stand."""
    return np.asarray(np.linalg.qr(np.vstack(parts), mode="r"))


def triangle_of(pieces: Iterable[Floats], width: int) -> Floats:
    """That of all the pieces, which have `width` columns. Only one is held at a time."""
    return reduce(lambda triangle, rows: merged([triangle, rows]), pieces, np.zeros((0, width)))
