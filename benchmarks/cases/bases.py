"""Adaptive smooths, Gaussian processes, maps and matrix columns."""

import numpy as np
import pandas as pd

import nlreg as nl
from benchmarks.harness import Race, RPeer, case, within

N = 20_000


def places(ridge: float = 2) -> pd.DataFrame:
    """A basis too small for the ridge fits it by chance, and even bam's two fits then differ."""
    rng = np.random.default_rng(0)
    x, z, t = rng.random((3, N))
    mean = np.sin(6 * x) * np.cos(4 * z + t) + ridge * np.exp(-400 * (x - 0.7) ** 2)
    return pd.DataFrame({"x": x, "z": z, "t": t, "y": rng.normal(mean, 0.5)})


def race(formula, data, frame, setup="", env=None, family="gaussian") -> Race:
    """`frame` is `data` as R is sent it. bam is timed with and without discretising."""
    peers = [
        RPeer(
            name,
            f"bam({formula}, data = d, family = {family}{more})",
            "fitted(fit)",
            {"d": frame},
            ["mgcv"],
            setup,
        )
        for name, more in (("mgcv bam", ""), ("mgcv bam, discrete", ", discrete = TRUE"))
    ]
    return Race(
        lambda: nl.gam(formula, data, env=env, family=family),
        lambda fit: fit.fitted,
        within(0.05, rms=True),  # discretising, and mgcv's sample of points, move the fit so much
        peers,
    )


@case("gam, an adaptive curve, 20,000 rows", floor=2, goal=5)
def adaptive_curve() -> Race:
    return race('y ~ s(x, bs="ad")', frame := places(), frame)


@case("gam, an adaptive surface, 20,000 rows", floor=2, goal=5)
def adaptive_surface() -> Race:
    return race('y ~ s(x, z, bs="ad")', frame := places(), frame)


@case("gam, a Gaussian process in two variables, 20,000 rows", floor=2, goal=5)
def kriging() -> Race:
    return race('y ~ s(x, z, bs="gp", k=100)', frame := places(ridge=0), frame)


@case("gam, te(x, z, t, d=c(2, 1)), 20,000 rows", floor=2, goal=5)
def space_and_time() -> Race:
    return race("y ~ te(x, z, t, d=c(2, 1), k=c(30, 5))", frame := places(ridge=0), frame)


@case("gam, a map of 400 regions, 20,000 rows", floor=2, goal=5)
def regions() -> Race:
    frame, side = places(), 20
    cell = (frame.x * side).astype(int) * side + (frame.z * side).astype(int)
    frame["cell"] = pd.Categorical(cell)
    apart = np.abs(
        np.indices((side, side)).reshape(2, -1, 1) - np.indices((side, side)).reshape(2, 1, -1)
    )
    nb = {at: np.flatnonzero(row == 1).tolist() for at, row in enumerate(apart.sum(axis=0))}
    setup = (
        'apart <- as.matrix(dist(expand.grid(1:20, 1:20), "manhattan")); '
        "nb <- setNames(lapply(1:400, function(i) unname(which(apart[i, ] == 1))), 0:399)"
    )
    return race('y ~ s(cell, bs="mrf", xt=list(nb=nb))', frame, frame, setup, {"nb": nb})


@case("gam, a distributed lag of 14 days, 20,000 rows", floor=2, goal=5)
def lags() -> Race:
    rng = np.random.default_rng(0)
    heat = np.lib.stride_tricks.sliding_window_view(rng.normal(size=N + 13), 14)
    lag = np.tile(np.arange(14.0), (N, 1))
    y = rng.poisson(np.exp(3 + (0.03 * heat**2 * np.exp(-lag / 3)).sum(axis=1)))
    setup = f"d <- list(y = d$y, heat = as.matrix(d[1:14]), lag = matrix(0:13, {N}, 14, TRUE))"
    data, frame = {"y": y, "heat": heat, "lag": lag}, pd.DataFrame(heat).assign(y=y)
    return race("y ~ te(heat, lag, k=c(10, 5))", data, frame, setup, family="poisson")
