"""The format's version, and the steps that bring older files up to it.

To rename, add, drop or reinterpret a field of a released kind: raise `VERSION`, and enter a step
under the old version. A step edits the JSON records and the list of arrays in place.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

VERSION = 1

STEPS: dict[int, Callable[[list[Any], list[np.ndarray]], None]] = {}


def upgrade(version: int, records: list[Any], arrays: list[np.ndarray]) -> None:
    """Bring the contents of a file of this `version` up to the present one."""
    for old in range(version, VERSION):
        STEPS[old](records, arrays)
