"""REML fits beside mgcv's, on its usual examples: ``python -m benchmarks.studies.gam [RUNS]``.

Prints the root mean square gap between the linear predictors, in standard deviations of mgcv's,
and our mean squared error against the true function over mgcv's. Needs R with mgcv.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import nlreg as nl
from benchmarks.harness import RPeer

ROWS = 400
FOUR = "y ~ s(x0) + s(x1) + s(x2) + s(x3)"


def bump(x):
    return 0.2 * x**11 * (10 * (1 - x)) ** 6 + 10 * (10 * x) ** 3 * (1 - x) ** 10


def gu_wahba(d):
    return 2 * np.sin(np.pi * d.x0) + np.exp(2 * d.x1) + bump(d.x2)


def hills(d):
    def hill(x, z):
        return np.exp(-((d.x0 - x) ** 2) / 0.09 - (d.x1 - z) ** 2 / 0.16)

    return 1.2 * hill(0.2, 0.3) + 0.8 * hill(0.7, 0.8)


def by_level(d):
    return np.choose(d.g.cat.codes, [2 * np.sin(np.pi * d.x2), np.exp(2 * d.x2), bump(d.x2)])


def normal(deviation):
    return lambda rng, eta: rng.normal(eta, deviation)


# Formula, family, the true linear predictor, and how the response is drawn.
EXAMPLES = [
    (FOUR, "gaussian", gu_wahba, normal(2)),
    (FOUR, "binomial", lambda d: (gu_wahba(d) - 5) / 3, lambda r, eta: r.binomial(1, expit(eta))),
    (FOUR, "poisson", lambda d: gu_wahba(d) / 10, lambda r, eta: r.poisson(np.exp(eta))),
    (
        FOUR,
        "Gamma(link=log)",
        lambda d: gu_wahba(d) / 7,
        lambda r, eta: r.gamma(4, np.exp(eta) / 4),
    ),
    (FOUR, "nb", lambda d: gu_wahba(d) / 5, lambda r, eta: r.poisson(r.gamma(3, np.exp(eta) / 3))),
    ("y ~ s(x0, x1)", "gaussian", hills, normal(0.3)),
    ("y ~ te(x0, x1)", "gaussian", hills, normal(0.3)),
    ("y ~ s(x2, by=x1)", "gaussian", lambda d: bump(d.x2) * d.x1, normal(2)),
    ("y ~ g + s(x2, by=g) + s(x0)", "gaussian", by_level, normal(2)),
]


def draw(truth, response, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((ROWS, 4))).add_prefix("x")
    frame["g"] = pd.Categorical(rng.choice(["a", "b", "c"], ROWS))
    return frame.assign(truth=truth, y=lambda d: response(rng, d.truth), run=seed)


def main(runs: int) -> None:
    print("| Formula | Family | Mean gap | Largest gap | Error ratio |\n" + "|---" * 5 + "|")
    for formula, family, truth, response in EXAMPLES:
        frames = [draw(truth, response, seed) for seed in range(runs)]
        ours = np.array([nl.gam(formula, d, family=family).predict(type="link") for d in frames])
        code = f"""sapply(split(d, d$run), function(one)
            predict(gam({formula}, data = one, family = {family}, method = "REML")))"""
        peer = RPeer("mgcv", "0", code, {"d": pd.concat(frames)}, ["mgcv"])
        theirs, true = peer.measure()[1].reshape(runs, ROWS), np.array([d.truth for d in frames])
        gaps = np.sqrt(np.mean((ours - theirs) ** 2, axis=1)) / theirs.std(axis=1)
        ratio = np.mean((ours - true) ** 2) / np.mean((theirs - true) ** 2)
        print(
            f"| `{formula}` | {family} | {gaps.mean():.2%} | {gaps.max():.2%} | {ratio:.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
