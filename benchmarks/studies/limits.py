"""Try inputs at and past the limits of docs/limits.md, each in a process of at most 2 GB.

python -m benchmarks.studies.limits [PATTERN]

It needs Linux. Input past a limit should be refused at once. Input at one should be fitted,
summarised and predicted; a case that is still at work after SECONDS of CPU time is stopped.
"""

import fnmatch
import os
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import nlreg as nl
from nlreg.report.report import Report

BYTES, SECONDS = 2 << 30, 30
RANDOM = np.random.default_rng(0)


def rows(n: int, **levels: int) -> pd.DataFrame:
    """y, x and t, and a factor with each of these numbers of levels."""
    x = RANDOM.uniform(size=n)
    groups = {name: RANDOM.permutation(n) % count for name, count in levels.items()}
    frame = pd.DataFrame({"y": np.sin(6 * x) + RANDOM.normal(size=n), "x": x, "t": np.arange(n)})
    return frame.assign(**{name: pd.Categorical(codes) for name, codes in groups.items()})


def wide(n: int, columns: int) -> pd.DataFrame:
    frame = pd.DataFrame(RANDOM.normal(size=(n, columns))).add_prefix("x")
    return frame.assign(y=frame["x0"] + RANDOM.normal(size=n))


def use(fitter: Callable, formula: object, data: pd.DataFrame, **arguments: object) -> None:
    fit = fitter(formula, data, **arguments)
    str(fit.summary())
    fit.predict(data[:100])


def nested(depth: int) -> None:
    names = [f"g{level}" for level in range(depth)]
    use(nl.gam, f"y ~ (1 | {'/'.join(names)})", rows(500, **dict.fromkeys(names, 2)))


def random_terms(count: int) -> None:
    names = [f"g{at}" for at in range(count)]
    formula = "y ~ " + " + ".join(f"(1 | {name})" for name in names)
    use(nl.gam, formula, rows(2000, **dict.fromkeys(names, 3)))


def curves(subjects: int, k: int) -> None:
    use(nl.gam, f"y ~ s(x, g, bs='fs', k={k})", rows(3 * subjects, g=subjects))


def matrix(width: int) -> None:
    at = np.tile(np.arange(width, dtype=float), (50, 1))
    data = rows(50).assign(at=list(at), value=list(RANDOM.normal(size=at.shape)))
    use(nl.gam, "y ~ s(at, by=value)", data)


def regions(count: int, k: int) -> None:
    chain = {at: [near for near in (at - 1, at + 1) if 0 <= near < count] for at in range(count)}
    formula = f"y ~ s(g, bs='mrf', k={k}, xt=list(nb=nb))"
    use(nl.gam, formula, rows(2 * count, g=count), env={"nb": chain})


def classes(fitter: Callable, count: int, **arguments: object) -> None:
    use(fitter, "g ~ x + y", rows(10 * count, g=count), **arguments)


def series(gap: float, **arguments: object) -> None:
    data = rows(500).assign(t=np.arange(500) + gap * (np.arange(500) >= 250))
    use(nl.gam, "y ~ s(x)", data, rho="REML", time="t", **arguments)


def forecast(steps: float) -> None:
    nl.gam("y ~ s(x)", rows(500), rho=0.5, time="t").forecast({"x": [0.5], "t": [steps]})


def parquet(formula: str, files: int, n: int, **levels: int) -> None:
    data = rows(n, **levels).astype(dict.fromkeys(levels, int))
    with tempfile.TemporaryDirectory() as folder:
        for at in range(files):
            data[at::files].to_parquet(Path(folder, f"{at}.parquet"), index=False)
        str(nl.gam(formula, folder).summary())


def written(report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("md", "html", "tex", "docx"):
            report.save(Path(folder, f"report.{suffix}"))


def labelled(characters: int, count: int = 0) -> None:
    labels = {"x": "word " * (characters // 5)} | {f"x{at}": "unused" for at in range(count)}
    fit = nl.gam("y ~ s(x)", rows(100)).with_labels(labels)
    str(fit.summary())
    written(nl.document([fit]))


CASES: dict[str, Callable[[], object]] = {
    "nesting 12": lambda: nested(12),
    "nesting 32": lambda: nested(32),
    "nesting 33, past": lambda: nested(33),
    "random terms 200": lambda: random_terms(200),
    "random terms 2,000": lambda: random_terms(2000),
    "levels 200,000": lambda: use(nl.gam, "y ~ s(x) + (1 | g)", rows(400_000, g=200_000)),
    "levels 200,001, past": lambda: use(nl.gam, "y ~ (1 | g)", rows(400_000, g=200_001)),
    "crossed 12,000": lambda: use(nl.gam, "y ~ (1|g) + (1|h)", rows(400_000, g=20_000, h=11_990)),
    "crossed 13,000, past": lambda: use(
        nl.gam, "y ~ (1|g) + (1|h)", rows(400_000, g=20_000, h=13_000)
    ),
    "curves 50,000 of k=10": lambda: curves(50_000, 10),
    "curves 200,000 of k=15": lambda: curves(200_000, 15),
    "curves 1,000 of k=500, past": lambda: curves(1000, 500),
    "curves 200,000 of k=26, past": lambda: curves(200_000, 26),
    "sz 2,000": lambda: use(nl.gam, "y ~ s(x, g, bs='sz')", rows(4000, g=200)),
    "sz 2,010, past": lambda: use(nl.gam, "y ~ s(x, g, bs='sz')", rows(4000, g=202)),
    "matrix 100,000": lambda: matrix(100_000),
    "matrix 100,001, past": lambda: matrix(100_001),
    "regions 5,000": lambda: regions(5000, 50),
    "regions 5,001, past": lambda: regions(5001, 50),
    "s(.) of 2,000, past": lambda: use(nl.gam, "y ~ s(.)", wide(500, 2000)),
    "formulas 101, past": lambda: use(nl.gam, ["y ~ x"] + ["~ x"] * 100, rows(99)),
    "classes knn 200": lambda: classes(nl.knn, 200),
    "classes nnet 200": lambda: classes(nl.nnet, 200),
    "classes svm 200": lambda: classes(nl.svm, 200),
    "classes svm 201, past": lambda: classes(nl.svm, 201),
    "classes mars 50": lambda: classes(nl.mars, 50),
    "classes mars 51, past": lambda: classes(nl.mars, 51),
    "classes ocat 50": lambda: use(nl.glm, "I(as.numeric(g)) ~ x", rows(500, g=50), family="ocat"),
    "classes multinomial 200": lambda: classes(nl.glm, 200, family="multinomial"),
    "classes multinomial 2,000, past": lambda: classes(nl.glm, 2000, family="multinomial"),
    "bag 10,000": lambda: use(nl.mars, "y ~ x", rows(100), bag=10_000),
    "bag 10,001, past": lambda: use(nl.mars, "y ~ x", rows(100), bag=10_001),
    "stepwise 500": lambda: str(nl.stepwise(nl.lm, "y ~ .", wide(2000, 500)).summary()),
    "stepwise 10,000": lambda: str(nl.stepwise(nl.lm, "y ~ .", wide(200, 9999)).summary()),
    "stepwise glm 300": lambda: nl.stepwise(nl.glm, "y > 0 ~ .", wide(500, 300), family="binomial"),
    "series gap 1e15": lambda: series(1e15),
    "series step 1e-12": lambda: series(0, time_step=1e-12),
    "series step 1e-300, past": lambda: series(1e15, time_step=1e-300),
    "series 100,000": lambda: use(
        nl.gam, "y ~ s(x)", rows(300_000, g=100_000), rho="REML", series="g"
    ),
    "forecast 1e15": lambda: forecast(1e15),
    "parquet files 2,000": lambda: parquet("y ~ s(x)", 2000, 20_000),
    "parquet levels 200,000": lambda: parquet("y ~ x + (1 | g)", 4, 400_000, g=200_000),
    "parquet levels 200,001, past": lambda: parquet("y ~ x + (1 | g)", 4, 400_002, g=200_001),
    "label 10,000": lambda: labelled(10_000),
    "label 1,000,000, past": lambda: labelled(1_000_000),
    "labels 100,000": lambda: labelled(10, 100_000),
    "document items 2,000": lambda: written(nl.document(["Some text.", rows(2)] * 1000)),
    "document items 2,002, past": lambda: nl.document(["Some text.", rows(2)] * 1001),
    "document cells 100,000": lambda: written(nl.document([rows(33_333)])),
    "document cells 300,000, past": lambda: nl.document([rows(100_000)]),
    "document columns 2,000": lambda: written(nl.document([wide(5, 2000)])),
}


def attempt(case: Callable[[], object]) -> str:
    # The libraries reserve addresses that they never fill, so those come on top.
    reserved, resident = map(int, Path("/proc/self/statm").read_text().split()[:2])
    most = BYTES + (reserved - resident) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (most, most))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    try:
        case()
    except nl.NlregError as error:
        return f"refused: {error}"
    except Exception as error:
        return f"FAILED: {error!r}"
    return "done"


def main(pattern: str = "*") -> None:
    warnings.simplefilter("ignore", nl.NlregWarning)
    use(nl.gam, "y ~ s(x) + (1 | g)", rows(100, g=5))  # so that no case pays for the imports
    for name in fnmatch.filter(CASES, pattern):
        print(f"{name:30}", end="", flush=True)
        if not (child := os.fork()):
            outcome = attempt(CASES[name])
            print(f"{time.process_time():5.1f} s  {outcome:.130}", end="", flush=True)
            os._exit(0)
        _, status, usage = os.wait4(child, 0)
        stopped = f"{usage.ru_utime:5.1f} s  stopped by signal {status & 127}" if status else ""
        print(f"{stopped}  ({usage.ru_maxrss >> 10} MB)")


if __name__ == "__main__":
    main(*sys.argv[1:])
