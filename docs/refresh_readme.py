"""Rewrite the README's printed summary and figure from its example."""

import contextlib
import io
import re
from pathlib import Path

import matplotlib.pyplot as plt

README = Path(__file__).parents[1] / "README.md"


def refreshed(readme: str) -> str:
    """The README, with what its example prints now in the block that follows the example."""
    match = re.search(r"```python\n(.*?)```\n\n```text\n(.*?)```", readme, re.DOTALL)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(match[1], {})
    return readme[: match.start(2)] + printed.getvalue() + readme[match.end(2) :]


if __name__ == "__main__":
    README.write_text(refreshed(README.read_text(encoding="utf-8")), encoding="utf-8")
    plt.savefig(Path(__file__).with_name("wage.png"), dpi=130)
