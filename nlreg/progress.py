"""Progress bars, for work that keeps a person waiting."""

import sys
from typing import Any


def progress(total: int | None, label: str) -> Any:
    """A tqdm bar that shows after a second, and only in a terminal or a notebook."""
    from tqdm import tqdm

    # None leaves it to tqdm, which draws on terminals only; a notebook's stream is not one.
    disable = False if "ipykernel" in sys.modules else None
    return tqdm(total=total, desc=label, delay=1.0, leave=False, disable=disable)
