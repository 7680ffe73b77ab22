"""The decorator that every kernel shares.

Kernels take writable, C-contiguous arrays of one dtype, so that each compiles once.
"""

import gc
import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

# numba's cache notices changes only to a kernel's own file. Kernels also depend on these files,
# so a digest of them is part of every cache entry's name.
_WATCHED = ("jit.py", "lanes.py", "shared.py")
_SOURCES = b"".join(Path(__file__).with_name(name).read_bytes() for name in _WATCHED)
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]


class _OptionalCache(FunctionCache):
    """numba's cache, in which a damaged file or a full disk costs a compile and not the fit."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # numba would first import all that it needs to compile, which takes 0.2 seconds.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can fail in any way
            self._discard_index()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:  # saving reads the index too
            # numba writes the index first, so it may now name code from an older source.
            self._discard_index()

    def _discard_index(self) -> None:
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()


class _CompileNotice(event.Listener):
    """Tells a user at a terminal, once, why a fit is taking seconds."""

    given = False

    def on_start(self, started: Any) -> None:
        is_ours = started.data["dispatcher"].py_func.__module__.startswith("nlreg.")
        if is_ours and not self.given and sys.stderr is not None and sys.stderr.isatty():
            self.given = True
            print(
                "nlreg is compiling this model, which takes a few seconds the first time.",
                file=sys.stderr,
            )

    def on_end(self, ended: Any) -> None:
        pass


class _PausedCollector(event.Listener):
    """Holds off garbage collection during our compiles, of which it took a seventh."""

    paused_by: Any = None

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if gc.isenabled() and dispatcher.py_func.__module__.startswith("nlreg."):
            self.paused_by = dispatcher
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] is self.paused_by:
            self.paused_by = None
            gc.enable()


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)
event.register("numba:compile", _PausedCollector())


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(
    *, reorder: bool = False, inline: bool = False, inner: bool = False, allocates: bool = False
) -> Callable[[F], F]: ...
def kernel(
    function: Any = None,
    /,
    *,
    reorder: bool = False,
    inline: bool = False,
    inner: bool = False,
    allocates: bool = False,
) -> Any:
    """Compile a function on its first call, cache it on disk, and run it without the GIL.

    `reorder` lets sums be regrouped and fused, which vectorises them; NaN keeps its meaning.
    `inline` pastes a small function into its callers. An `inner` function compiles faster, as it
    has no entry from Python: only kernels may call it. A kernel may make or return an array only if
    it `allocates`. It then counts references, and is slower to compile.
    """

    def compile_lazily(function: Any) -> Any:
        function.__qualname__ += f"_{_DIGEST}"
        options: dict[str, Any] = {
            "nogil": True,
            "error_model": "numpy",
            "fastmath": {"reassoc", "contract", "nsz"} if reorder else False,
            "inline": "always" if inline else "never",
            "no_cpython_wrapper": inner,
            "no_cfunc_wrapper": True,
            "_nrt": allocates,
        }
        compiled: Any = numba.njit(**options)(function)
        with suppress(RuntimeError):  # no cache folder is writable
            compiled._cache = _OptionalCache(function)
        return compiled

    return compile_lazily(function) if function else compile_lazily
