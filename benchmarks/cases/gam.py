"""gam and smooth_spline."""

import numpy as np

import nlreg as nl
from benchmarks import data
from benchmarks.harness import Peer, Race, RPeer, case, no_worse, within
from benchmarks.sweep_features import CURVES, skewed

NAMES = [f"x{j}" for j in range(1, 9)]


def formula(arguments: str) -> str:
    return "y ~ " + " + ".join(f"s({name}, {arguments})" for name in NAMES)


def fitted(fit):
    return fit.fitted


@case("gam on Wage, with its summary", floor=1, goal=2)
def wage() -> Race:
    frame, text = nl.datasets.load("wage"), "wage ~ s(year, df=4) + s(age, df=5) + education"

    def run():
        fit = nl.gam(text, frame)
        str(fit.summary())
        return fit

    # R's side computes its summary but does not print it; ours does both.
    code = f"{{m <- gam({text}, data = d); summary(m); m}}"
    return Race(run, fitted, peers=[RPeer("R gam", code, "fitted(fit)", {"d": frame}, ["gam"])])


@case("gam, A(10⁶), 8 × s(df=6)", floor=15, goal=40)
def fixed() -> Race:
    frame, text = data.additive(10**6), formula("df=6")
    peer = RPeer("R gam", f"gam({text}, data = d)", "fitted(fit)", {"d": frame}, ["gam"])
    return Race(lambda: nl.gam(text, frame), fitted, within(0.01, rms=True), [peer])


def gamrs(frame, family="gaussian") -> Peer:
    def run():
        import gamrs

        terms = [gamrs.CrTerm(name, k=20) for name in NAMES]
        return gamrs.Gam(terms=terms, family=family).fit(frame[NAMES], frame["y"])

    return Peer("gamrs", run, lambda fit: np.asarray(fit.predict(frame[NAMES])))


def bam(frame, family="gaussian") -> RPeer:
    text = formula("k=20, bs='cr'")
    code = f"bam({text}, data = d, family = {family}, discrete = TRUE, nthreads = 2)"
    return RPeer("mgcv bam", code, "fitted(fit)", {"d": frame}, ["mgcv"])


def chosen(frame, peers, family="gaussian") -> Race:
    text = formula("k=20")
    return Race(lambda: nl.gam(text, frame, family=family), fitted, within(0.02, rms=True), peers)


@case("gam, A(3,000), 8 × s(k=20), REML", floor=1, goal=2)
def reml_small() -> Race:
    frame = data.additive(3000)
    return chosen(frame, [gamrs(frame), bam(frame)])


@case("gam, A(10⁶), 8 × s(k=20), REML", floor=5, goal=10)
def reml_large() -> Race:
    frame = data.additive(10**6)
    return chosen(frame, [bam(frame)])


@case("gam, A(10⁶), 8 × s(k=20), REML, binomial", floor=4, goal=8)
def reml_binomial() -> Race:
    frame = data.additive(10**6, binomial=True)
    return chosen(frame, [bam(frame, "binomial")], "binomial")


@case("gam, 400,000 rows, skewed predictors and a factor, REML, Poisson", floor=4, goal=8)
def reml_poisson() -> Race:
    frame, text = skewed(400_000, "count")[["y", "x", "u", "z", "f"]], f"y ~ {CURVES}"
    code = f"bam({text}, data = d, family = poisson, discrete = TRUE, nthreads = 2)"
    peer = RPeer("mgcv bam", code, "deviance(fit)", {"d": frame}, ["mgcv"])
    return Race(
        run=lambda: nl.gam(text, frame, family="poisson"),
        answer=lambda fit: fit.deviance,
        check=no_worse(0),  # our bases grow to follow the long tails, and those of bam do not
        peers=[peer],
    )


@case("smooth_spline, 10⁶ rows, GCV", floor=10, goal=20)
def smoothing_spline() -> Race:
    frame = data.additive(10**6)[["y", "x8"]]
    code, answer = "smooth.spline(d$x8, d$y)", "predict(fit, d$x8)$y"
    peer = RPeer("R smooth.spline", code, answer, {"d": frame})
    return Race(lambda: nl.smooth_spline("y ~ x8", frame), fitted, within(0.01, rms=True), [peer])
