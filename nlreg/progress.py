"""Progress bars, and stopping, for long computations."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any


@dataclass
class Cancellation:
    """Passes Ctrl-C, which only the main thread receives, to the work of other threads."""

    requested: bool = False


class _Cancelled(BaseException):
    """Like KeyboardInterrupt, it is not caught as a failure of the fit."""


_cancellation: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


@contextmanager
def cancellable(cancellation: Cancellation) -> Iterator[None]:
    """Leave the block at its first `check_cancelled` after the cancellation is requested."""
    token = _cancellation.set(cancellation)
    try:
        with suppress(_Cancelled):
            yield
    finally:
        _cancellation.reset(token)


def check_cancelled() -> None:
    """Stop if this thread's work is no longer wanted. Bars and `map_threads` ask at every step."""
    cancellation = _cancellation.get()
    if cancellation is not None and cancellation.requested:
        raise _Cancelled


@cache
def _bar_class() -> type:
    from tqdm import tqdm

    class Bar(tqdm):
        def update(self, n: float | None = 1) -> bool | None:
            check_cancelled()
            return super().update(n)

    return Bar


class _NoBar:
    def update(self) -> None:
        check_cancelled()


def progress(total: int | None, label: str, *, is_brief: bool = False) -> Any:
    """A tqdm bar that shows after a second, and only in a terminal or a notebook.

    Work that `is_brief` gets none, as making one would be much of its time.
    """
    if is_brief:
        return nullcontext(_NoBar())
    # None leaves it to tqdm, which draws on terminals only; a notebook's stream is not one.
    disable = False if "ipykernel" in sys.modules else None
    return _bar_class()(total=total, desc=label, delay=1.0, leave=False, disable=disable)
