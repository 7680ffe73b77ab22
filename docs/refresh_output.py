"""Rewrite the output that the manual shows: python docs/refresh_output.py [PAGE ...]

A `text` block that directly follows a `python` block holds what that block prints. The blocks of
one page run in order, and share their names.
"""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

_EXAMPLE = re.compile(
    r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE
)


def refreshed(page: str) -> str:
    """The page, with what its examples print now."""
    names = {"__name__": "manual"}  # not "__main__", under which a page may start a cluster

    def run(example: re.Match[str]) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(example[1], names)
        if example[2] is None:
            return example[0]
        lines = "".join(line.rstrip() + "\n" for line in printed.getvalue().splitlines())
        return f"```python\n{example[1]}```\n\n```text\n{lines}```\n"

    return _EXAMPLE.sub(run, page)


if __name__ == "__main__":
    for path in list(map(Path, sys.argv[1:])) or sorted(Path(__file__).parent.rglob("*.md")):
        text = path.read_text(encoding="utf-8")
        if "```text" in text:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                text = refreshed(text)
            path.write_text(text, encoding="utf-8")
