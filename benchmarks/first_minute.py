"""The seconds from `import nlreg` to a printed summary on Wage: python -m benchmarks.first_minute

Each model runs in a new process with an empty cache of compiled code, and then three times more.
"""

import os
import subprocess
import sys
import tempfile

NUMBERS, CLASSES = "wage ~ age + year + education", "health_ins ~ age + year + education"
CALLS = {
    "gam": "gam('wage ~ s(year, df=4) + s(age, df=5) + education', wage)",
    "gam, REML": "gam('wage ~ s(year, k=5) + s(age) + education', wage)",
    "gam, binomial": "gam('I(wage > 150) ~ s(age) + education', wage, family='binomial')",
    "loess": "loess('wage ~ age', wage)",
    **{name: f"{name}('{NUMBERS}', wage)" for name in ("lm", "mars", "nnet", "svr", "knn", "som")},
    **{f"{name}, classes": f"{name}('{CLASSES}', wage)" for name in ("mars", "nnet", "svm", "knn")},
}
SCRIPT = """
import time
start = time.perf_counter()
import nlreg as nl
wage = nl.datasets.load("wage")
str(nl.{}.summary())
print(time.perf_counter() - start)
"""


def seconds(call: str, cache: str) -> float:
    command = [sys.executable, "-c", SCRIPT.format(call)]
    return float(subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}))


if __name__ == "__main__":
    print("| Model | The first time | In each later process |\n|---|---|---|")
    for name in sys.argv[1:] or CALLS:
        with tempfile.TemporaryDirectory() as cache:
            first, *later = (seconds(CALLS[name], cache) for _ in range(4))
        print(f"| {name} | {first:.1f} | {min(later):.2f} |", flush=True)
