"""The format's version, and the steps that bring older files up to it.

To rename, drop or reinterpret a field of a released kind, or to add one with no default: raise
`VERSION`, and enter a step under the old version. A step edits the nodes of a file in place.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nlreg.storage import format1
from nlreg.storage.graph import Node, flattened, linked

VERSION = 2

STEPS: dict[int, Callable[[list[Node]], None]] = {1: format1.upgrade}


def upgrade(
    version: int, records: list[Any], arrays: list[np.ndarray]
) -> tuple[list[Any], list[np.ndarray]]:
    """The contents of a file of this `version`, as the present version has them."""
    for old in range(version, VERSION):
        nodes = linked(records, arrays)
        STEPS[old](nodes)
        records, arrays = flattened(nodes[-1])
    return records, arrays
