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
    "gam, Poisson": "gam('age ~ s(wage) + education', wage, family='poisson')",
    **{
        f"gam, {family}": f"gam('wage ~ s(age) + education', wage, family='{family}')"
        for family in ("Gamma", "tw", "scat", "gaulss")
    },
    "gam, cox.ph": "gam('Surv(age, wage > 100) ~ s(year, k=5)', wage, family='cox.ph')",
    "gam, random effects": "gam('wage ~ s(age) + (1 | year:education:race) + (1 | age)', wage)",
    "gam, monotone": "gam('wage ~ s(age, shape=\"increasing\")', wage)",
    "gam, lo": "gam('wage ~ lo(age) + education', wage)",
    "qgam": "qgam('wage ~ s(age) + education', wage, qu=0.9)",
    "smooth_spline": "smooth_spline('wage ~ age', wage)",
    "loess": "loess('wage ~ age', wage)",
    **{
        name: f"{name}('{NUMBERS}', wage)"
        for name in ("lm", "rlm", "mars", "nnet", "svr", "knn", "som")
    },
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
