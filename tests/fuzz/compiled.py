"""The modules that the fuzzers leave alone, as numba cannot compile instrumented code."""

from pathlib import Path

import nlreg

_ROOT = Path(nlreg.__file__).parent
COMPILED = [
    ".".join(path.relative_to(_ROOT.parent).with_suffix("").parts)
    for path in _ROOT.rglob("*.py")
    if any(word in path.read_text(encoding="utf-8") for word in ("numerics.jit", "numba"))
]
