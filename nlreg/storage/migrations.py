"""The format's version, and the steps that bring older files up to it.

The first change to any record after a release raises `VERSION`, and enters a step under the old
version. A step edits the nodes of a file in place. It has nothing to do for a new kind, or for a
new field with a default.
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
