"""Time a piece of work in nlreg and in its peers, and check that the answers agree.

A file in cases/ declares a row of the table like this::

    @case("loess, 100,000 rows", floor=1.5, goal=4)
    def curve() -> Race:
        frame = data.additive(100_000)
        return Race(
            run=lambda: nl.loess("y ~ x1", frame),
            answer=lambda fit: fit.fitted,
            check=within(0.01),
            peers=[RPeer("R loess", "loess(y ~ x1, d)", "fitted(fit)", {"d": frame})],
        )

Only `run` is timed. A Python peer imports its package inside `run`; the first call is a warm-up.
"""

import json
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# After its first call, work is repeated for this many seconds, and the best time counts. A peer
# whose first call is longer than LONG is timed by that call, as warming up is a small part of it.
BUDGET = 0.5
LONG = 5.0

# Takes our answer and a peer's; gives whether they agree, and the measure in words.
Check = Callable[[np.ndarray, np.ndarray], tuple[bool, str]]


class Skip(Exception):
    """A peer or a data set that is not here."""


def within(share: float, *, rms: bool = False) -> Check:
    """The largest (or root mean square) gap is at most this share of the peer's deviation."""

    def check(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
        gaps = np.abs(ours - theirs) / theirs.std()
        gap = np.sqrt(np.mean(gaps**2)) if rms else gaps.max()
        return bool(gap <= share), f"{gap:.1g} sd apart"

    return check


def no_worse(share: float) -> Check:
    """The answer is a loss, and ours is at most this share above the peer's."""

    def check(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
        ratio = ours.item() / theirs.item()
        return ratio <= 1 + share, f"our loss {ratio:.3f} of theirs"

    return check


def best_time(run: Callable[[], Any], *, long: float = np.inf) -> tuple[float, Any]:
    """The least seconds that `run` takes when warm, and its result."""
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < BUDGET:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
        if times[0] > long:
            break
    return min(times), result


def peak_megabytes(run: Callable[[], Any]) -> float:
    """The most memory that `run` holds at once, in Python objects and numpy and numba arrays."""
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@dataclass(frozen=True)
class Peer:
    """A Python peer. `answer` turns the result into numbers; `check` replaces the race's."""

    name: str
    run: Callable[[], Any]
    answer: Callable[[Any], Any] = np.asarray
    check: Check | None = None

    def measure(self) -> tuple[float, Any]:
        try:
            seconds, result = best_time(self.run, long=LONG)
        except ModuleNotFoundError as error:
            raise Skip(f"{error.name} is not installed") from error
        return seconds, self.answer(result)


@dataclass(frozen=True)
class RPeer:
    """R code, timed inside R after `setup`. `answer`, R code too, sees the result as `fit`."""

    name: str
    run: str
    answer: str
    frames: Mapping[str, pd.DataFrame]
    packages: Sequence[str] = ()
    setup: str = ""
    check: Check | None = None

    def measure(self) -> tuple[float, Any]:
        if not shutil.which("Rscript"):
            raise Skip("R is not installed")
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            job = {
                "frames": {key: _write(frame, folder / key) for key, frame in self.frames.items()},
                "budget": BUDGET,
                "long": LONG,
            } | {key: getattr(self, key) for key in ("run", "answer", "packages", "setup")}
            (folder / "job.json").write_text(json.dumps(job))
            script = Path(__file__).with_name("peer.R").resolve()
            done = subprocess.run(["Rscript", script], cwd=folder, capture_output=True, text=True)
            if done.returncode == 3:
                raise Skip(f"{done.stdout} is not installed")
            if done.returncode:
                raise RuntimeError(f"{self.name} failed:\n{done.stderr}")
            result = np.fromfile(folder / "result")
        return result[0], result[1:]


def _write(frame: pd.DataFrame, path: Path) -> dict[str, list[str]]:
    """Write the columns as doubles, so that R sees every bit. Gives each column's levels."""
    levels = {}
    with path.open("wb") as file:
        for name, column in frame.items():
            is_factor = isinstance(column.dtype, pd.CategoricalDtype)
            levels[str(name)] = list(map(str, column.cat.categories)) if is_factor else []
            (column.cat.codes if is_factor else column).to_numpy(float).tofile(file)
    return levels


@dataclass(frozen=True)
class Race:
    """Our side of a case, and its peers. `answer` turns the result of `run` into numbers."""

    run: Callable[[], Any]
    answer: Callable[[Any], Any] = np.asarray
    check: Check = within(0.01)  # noqa: RUF009  (a function, so nothing mutable is shared)
    peers: Sequence[Peer | RPeer] = ()


@dataclass(frozen=True)
class Case:
    """A row of the table. `floor` and `goal` are ratios of the fastest peer's time to ours."""

    title: str
    floor: float | None
    goal: float | None
    build: Callable[[], Race]


def case(
    title: str, *, floor: float | None = None, goal: float | None = None
) -> Callable[[Callable[[], Race]], Case]:
    """Mark a function that prepares a race."""
    return lambda build: Case(title, floor, goal, build)
