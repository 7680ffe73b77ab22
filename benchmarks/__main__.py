"""Run the cases beside their peers and print a Markdown table.

The exit status is 1 if answers disagree or a ratio is below its floor.
"""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import cases, data
from benchmarks.harness import Case, Skip, best_time, peak_megabytes

HEADINGS = ("Work", "Seconds", "Peak MB", "Peers' seconds", "Ratio", "Floor", "Goal", "Verdict")


def find(names: list[str]) -> Iterator[Case]:
    """The cases named "file" or "file.function", or all of them."""
    files = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    for name in names or files:
        file, _, function = name.partition(".")
        members = vars(importlib.import_module(f"benchmarks.cases.{file}")) if file in files else {}
        found = [v for k, v in members.items() if isinstance(v, Case) and function in ("", k)]
        if not found:
            sys.exit(f"No case is named {name!r}. The files are: {', '.join(files)}.")
        yield from found


def measure(case: Case, with_peers: bool) -> tuple[list[str], bool]:
    """The cells of a case's row, and whether it passed."""
    targets = [f"{target:g}×" if target else "" for target in (case.floor, case.goal)]
    try:
        race = case.build()
    except Skip as reason:
        return [case.title, "", "", "", "", *targets, f"skipped: {reason}"], True
    seconds, result = best_time(race.run)
    ours = np.asarray(race.answer(result), float).ravel()
    memory = peak_megabytes(race.run)

    notes, ratios, agreed = [], [], True
    for peer in race.peers if with_peers else ():
        try:
            peer_seconds, answer = peer.measure()
        except Skip as reason:
            notes.append(f"{peer.name} skipped: {reason}")
            continue
        agrees, gap = (peer.check or race.check)(ours, np.asarray(answer, float).ravel())
        agreed &= agrees
        ratios.append(peer_seconds / seconds)
        notes.append(f"{peer.name} {peer_seconds:.3g} ({gap})")

    ratio, verdict = "", ""
    fast = not ratios or min(ratios) >= (case.floor or 0)
    if ratios:
        ratio = f"{min(ratios):.1f}×"
        verdict = "goal met" if case.goal and min(ratios) >= case.goal else "holds"
        verdict = "ANSWERS DIFFER" if not agreed else verdict if fast else "BELOW FLOOR"
    cells = [case.title, f"{seconds:.3g}", f"{memory:.1f}", "; ".join(notes), ratio]
    return [*cells, *targets, verdict], agreed and fast


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help='"file" or "file.function" in benchmarks/cases')
    parser.add_argument("--data", type=Path, help="the folder of the solubility files")
    parser.add_argument("--no-peers", action="store_true", help="time nlreg alone")
    arguments = parser.parse_args()
    data.folder = arguments.data
    chosen = list(find(arguments.names))

    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    status = 0
    for case in chosen:
        cells, passed = measure(case, not arguments.no_peers)
        print("|", " | ".join(cells), "|", flush=True)
        status |= not passed
    return status


if __name__ == "__main__":
    sys.exit(main())
