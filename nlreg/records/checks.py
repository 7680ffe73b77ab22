"""The tests with which a record's `validate` method checks what was read from a file.

Kernels check no bounds, so shapes and indices that disagree must be refused before any is called.
A record is validated after its parts, and any exception there counts as damage.
"""

from typing import Any

import numpy as np

from nlreg.errors import NlregError


def require(condition: object, fault: str) -> None:
    """Raise `NlregError` with the `fault` unless the condition holds."""
    if not condition:
        raise NlregError(fault)


def shapes(record: Any, sizes: dict[str, int] | None = None, /, **axes: str) -> dict[str, int]:
    """Check arrays against letters for their axes, as in x="np", y="n". Gives their sizes."""
    sizes = {"1": 1, "2": 2, **(sizes or {})}
    for name, letters in axes.items():
        if (array := getattr(record, name)) is not None:
            wanted = tuple(map(sizes.setdefault, letters, array.shape))
            require(
                array.ndim == len(letters) and array.shape == wanted, f"{name} has the wrong shape"
            )
    return sizes


def within(record: Any, name: str, least: float, most: float) -> None:
    """Check that a number, or each number in an array, is in a closed range; NaN is not."""
    if (values := getattr(record, name)) is not None and np.size(values):
        require(least <= np.min(values) and np.max(values) <= most, f"{name} is out of range")


def finite(record: Any, *names: str) -> None:
    """Check that these fields hold no NaN or infinity."""
    for name in names:
        within(record, name, -np.finfo(float).max, np.finfo(float).max)


def squarable(record: Any, *names: str) -> None:
    """Sums of squares, and searches for neighbours by squared distance, must stay finite."""
    for name in names:
        within(record, name, -1e150, 1e150)


def positive(record: Any, *names: str) -> None:
    """Check that these fields hold finite numbers above zero."""
    for name in names:
        within(record, name, np.finfo(float).smallest_subnormal, np.finfo(float).max)
