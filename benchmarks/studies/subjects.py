"""For random effects: the level of their tests, the coverage of intervals, and growth with size.

python -m benchmarks.studies.subjects [--sets 400]
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

import nlreg as nl
from benchmarks.cases.subjects import CURVES, subjects
from benchmarks.harness import peak_megabytes

NULL_TERMS = {
    "fs, 15 subjects (dense)": (15, 's(x, g, bs="fs", k=5)'),
    "fs, 100 subjects": (100, 's(x, g, bs="fs", k=5)'),
    "te with a random margin": (100, 'te(x, g, bs=c("cr", "re"))'),
    "a slope beside real intercepts": (150, "(1 | g) + (0 + x | g)"),
    "sz, 4 levels": (4, 's(x, g, bs="sz", k=6)'),
}


def rejections(count: int, terms: str, sets: int) -> float:
    """The share of data sets in which the last term, which is null, has p < 0.05."""
    rng, rejected = np.random.default_rng(0), 0
    g = np.repeat(np.arange(count), max(10, 200 // count))
    for _ in range(sets):
        x, levels = rng.random(len(g)), rng.normal(size=count)[g] * ("(1 | g)" in terms)
        y = np.sin(4 * x) + levels + rng.normal(size=len(g))
        fit = nl.gam(f"y ~ s(x) + {terms}", {"y": y, "x": x, "g": pd.Categorical(g)})
        rejected += fit.smooths["p_value"].iloc[-1] < 0.05
    return rejected / sets


def coverage(sets: int) -> float:
    """Of the mean curve's pointwise 95% intervals, with 50 subjects of 20 rows."""
    x, covered = np.linspace(0.02, 0.98, 25), 0.0
    for seed in range(sets):
        band = nl.gam(CURVES, subjects(50, 20, seed)).predict({"x": x}, exclude="random", se=True)
        truth = np.sin(2 * np.pi * x)
        covered += ((band["lower"] < truth) & (truth < band["upper"])).mean()
    return covered / sets


def with_schools(count: int) -> pd.DataFrame:
    """Subjects of 10 rows, in classes of 5, in schools of 20. Each meets 10 nearby teachers."""
    frame, rng = subjects(count, 10), np.random.default_rng(1)
    g = frame["g"].cat.codes.to_numpy(int)
    groups = {"room": g // 5, "school": g // 20, "teacher": g // 5 + rng.integers(10, size=len(g))}
    frame["y"] += sum(rng.normal(size=own.max() + 1)[own] / 2 for own in groups.values())
    return frame.assign(**groups)


def cost(formula: str, data: Callable[[int], pd.DataFrame], count: int) -> str:
    frame = data(count)
    megabytes, start = peak_megabytes(lambda: nl.gam(formula, frame)), time.process_time()
    nl.gam(formula, frame)
    return f"{count:,}: {time.process_time() - start:.2f} s, {megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=400)
    sets = parser.parse_args().sets
    for name, (count, terms) in NULL_TERMS.items():
        print(f"{name}: {rejections(count, terms, sets):.1%} rejected at 5%")
    print(f"The mean curve is covered {coverage(sets):.1%} of the time")
    for formula, data, counts in (
        (CURVES, lambda count: subjects(count, 100), (1000, 10_000)),
        ("y ~ s(x) + (1 | school/room/g)", with_schools, (10_000, 100_000)),
        ("y ~ s(x) + (1 | g) + (1 | teacher)", with_schools, (10_000, 100_000)),
    ):
        print(formula, *(cost(formula, data, count) for count in counts), sep="; ")


if __name__ == "__main__":
    main()
