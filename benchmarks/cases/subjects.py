"""Random effects and a curve for each subject."""

import shutil
import subprocess
from io import StringIO

import numpy as np
import pandas as pd

import nlreg as nl
from benchmarks.harness import Race, RPeer, Skip, case, within

CURVES = 'y ~ s(x) + s(x, g, bs="fs")'


def subjects(count: int, rows: int, seed: int = 0) -> pd.DataFrame:
    """Each subject departs from a sine by a random level, slope and two waves."""
    rng = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(count), rows), rng.random(count * rows)
    shapes = np.array([0.7 + 0 * x, x, 0.5 * np.sin(5 * x), 0.3 * np.cos(9 * x)])
    signal = np.sin(2 * np.pi * x) + (rng.normal(size=(4, count))[:, g] * shapes).sum(axis=0)
    return pd.DataFrame({"y": signal + rng.normal(0, 0.5, len(x)), "x": x, "g": pd.Categorical(g)})


def evaluations() -> pd.DataFrame:
    """lme4's InstEval: 73,421 ratings of 1,128 lecturers by 2,972 students at ETH Zurich."""
    if not shutil.which("Rscript"):
        raise Skip("R is not installed")
    code = "write.csv(lme4::InstEval[c('y', 'service', 's', 'd', 'dept')], row.names = FALSE)"
    done = subprocess.run(["Rscript", "-e", code], capture_output=True, text=True)
    if done.returncode:
        raise Skip("lme4 is not installed")
    groups = dict.fromkeys(["s", "d", "dept"], "category")
    return pd.read_csv(StringIO(done.stdout)).astype(groups)


@case("gam, a curve for each of 200 subjects of 100 rows", floor=20, goal=100)
def curves() -> Race:
    frame = subjects(200, 100)
    code = f"bam({CURVES}, data = d, discrete = TRUE, nthreads = 2)"
    return Race(
        run=lambda: nl.gam(CURVES, frame),
        answer=lambda fit: fit.fitted,
        check=within(0.02, rms=True),
        peers=[RPeer("mgcv bam", code, "fitted(fit)", {"d": frame}, ["mgcv"])],
    )


@case("gam, a curve for each of 1,000 subjects of 100 rows")
def more_curves() -> Race:
    frame = subjects(1000, 100)
    return Race(run=lambda: nl.gam(CURVES, frame), answer=lambda fit: fit.fitted)


@case("gam, a curve for each of 10,000 subjects of 100 rows")
def many_curves() -> Race:
    frame = subjects(10_000, 100)
    return Race(run=lambda: nl.gam(CURVES, frame), answer=lambda fit: fit.fitted)


@case("gam, InstEval's crossed students, lecturers and departments", floor=2, goal=5)
def crossed() -> Race:
    frame, formula = evaluations(), "y ~ service + (1 | s) + (1 | d) + (1 | dept)"
    code = f"lmer({formula}, d, control = lmerControl(calc.derivs = FALSE))"
    deviations = "sort(as.data.frame(VarCorr(fit))$sdcor)"
    return Race(
        run=lambda: nl.gam(formula, frame),
        answer=lambda fit: np.sort(fit.variance_components["sd"]),
        check=within(0.002),
        peers=[RPeer("lme4", code, deviations, {"d": frame}, ["lme4"])],
    )
