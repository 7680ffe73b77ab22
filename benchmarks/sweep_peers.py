"""What other packages offer for each call of the sweep, and their seconds for it."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import pandas as pd

from benchmarks.harness import Peer, RPeer, Skip, best_time
from benchmarks.sweep_features import CURVES

NEW_ROWS, INTERVAL_ROWS = 20_000, 1000


def first_time(fit: Callable, call: Callable) -> float:
    """The time of a call on a new model, which has cached nothing; the best of up to 20."""
    times: list[float] = []
    end = time.perf_counter() + 1
    while sum(times) < 1 and (len(times) < 2 or (len(times) < 20 and time.perf_counter() < end)):
        model = fit()
        start = time.perf_counter()
        call(model)
        times.append(time.perf_counter() - start)
    return min(times)


# The same rule in R, which first runs the code once so as to load it.
_SETUP = f"""one <- head(d, 1); many <- head(d, {NEW_ROWS}); some <- head(d, {INTERVAL_ROWS})
drawn <- function(code) {{
  png("plot.png", 780, 480); par(mfrow = c(2, 3), ask = FALSE); code; dev.off()
}}
took <- function(code, before = function() NULL) {{
  code <- substitute(code); eval(code, globalenv()); times <- c(); begun <- Sys.time()
  since <- function(start) as.numeric(Sys.time() - start, units = "secs")
  while (sum(times) < 1 && (length(times) < 2 || (length(times) < 20 && since(begun) < 1))) {{
    before(); start <- Sys.time(); eval(code, globalenv()); times <- c(times, since(start))
  }}
  min(times)
}}
"""


@dataclass(frozen=True)
class InR:
    """R code, in which {} is the formula or the new rows. An empty string is a call not offered."""

    package: str
    fit: str
    predict: str = "predict(fit, {})"
    interval: str = ""
    summary: str = ""
    plot: str = ""

    def seconds(self, formula: str, frame: pd.DataFrame) -> dict[str, float]:
        fit = self.fit.format(formula)
        codes = {
            "one row": f"took({self.predict.format('one')})",
            "all rows": f"took({self.predict.format('many')})",
            "interval": self.interval and f"took({self.interval}, refit)",
            "summary": self.summary and f"took(capture.output({self.summary}), refit)",
            "plot": self.plot and f"took(drawn({self.plot}))",
            "save": "took(saveRDS(fit, 'fit.rds', compress = FALSE))",
        }
        codes = {call: code for call, code in codes.items() if code}
        setup, answer = f"{_SETUP}refit <- function() fit <<- {fit}", ", ".join(codes.values())
        peer = RPeer("R", fit, f"c({answer})", {"d": frame}, [self.package], setup)
        try:
            seconds, others = peer.measure()
        except Skip:
            return {}
        return {"fit": seconds, **dict(zip(codes, others, strict=True))}


@dataclass(frozen=True)
class InPython:
    """`fit` takes a frame whose first column is the response. The others take its result too."""

    fit: Callable[[pd.DataFrame], Any]
    predict: Callable[[Any, pd.DataFrame], Any] | None = None
    others: Mapping[str, Callable[[Any, pd.DataFrame], Any]] = field(default_factory=dict)

    def seconds(self, _: str, frame: pd.DataFrame) -> dict[str, float]:
        try:
            seconds, model = Peer("", lambda: self.fit(frame), lambda model: model).measure()
        except Skip:
            return {}
        times, some = {"fit": seconds}, frame.head(INTERVAL_ROWS)
        for call, count in (("one row", 1), ("all rows", NEW_ROWS)) if self.predict else ():
            new = frame.head(count)
            times[call] = best_time(lambda new=new: self.predict(model, new), long=1)[0]
        for call, run in self.others.items():
            times[call] = first_time(lambda: self.fit(frame), lambda fit, run=run: run(fit, some))
        return times


def _scikit(module: str, name: str, **arguments: Any) -> tuple[InPython, ...]:
    """An estimator of scikit-learn and of scikit-learn-intelex, on standardised columns."""

    def from_package(package: str) -> InPython:
        def fit(frame: pd.DataFrame) -> Any:
            values = frame.to_numpy()
            mean, deviation = values.mean(axis=0), values.std(axis=0)
            values = (values - mean) / deviation
            estimator = getattr(import_module(f"{package}.{module}"), name)(**arguments)
            return estimator.fit(values[:, 1:], values[:, 0]), mean, deviation

        def predict(fitted: Any, frame: pd.DataFrame) -> Any:
            model, mean, deviation = fitted
            x = (frame.to_numpy()[:, 1:] - mean[1:]) / deviation[1:]
            return mean[0] + deviation[0] * model.predict(x)

        return InPython(fit, predict)

    return from_package("sklearn"), from_package("sklearnex")


def _gamrs(frame: pd.DataFrame) -> Any:
    import gamrs

    x = frame.iloc[:, 1:]
    return gamrs.Gam(terms=[gamrs.CrTerm(name, k=10) for name in x]).fit(x, frame["y"])


def _fastloess(parallel: bool) -> InPython:
    def fit(frame: pd.DataFrame) -> Any:
        from fastloess import Loess

        plain = {"boundary_policy": "noboundary", "boundary_degree_fallback": False}
        model = Loess(0.75, iterations=0, degree="quadratic", parallel=parallel, **plain)
        return model.fit(frame["x3"].to_numpy(copy=True), frame["y"].to_numpy(copy=True))

    return InPython(fit)


_WALD = {"interval": "predict(fit, some, se.fit = TRUE)", "summary": "summary(fit)"}
_LINEAR = _WALD | {"plot": "termplot(fit, se = TRUE, rug = TRUE, ask = FALSE)"}
_MGCV = _WALD | {"plot": "plot(fit, pages = 1, all.terms = TRUE)"}
_BAM = "bam({}, data = d, discrete = TRUE, nthreads = 2)"
_LOESS = "loess({}, d, trace.hat = 'approximate')"

LM = (InR("splines", "lm({}, d)", **_LINEAR),)
WIDE_LM = (InR("stats", "lm({}, d)", **_WALD), *_scikit("linear_model", "LinearRegression"))
GLM = (InR("splines", "glm({}, binomial, d)", **_LINEAR),)
RLM = (InR("MASS", "rlm({}, d)", **_LINEAR),)
GAM = (InR("gam", "gam({}, data = d)", summary="summary(fit)", plot="plot(fit, se = TRUE)"),)
MGCV = (InR("mgcv", "gam({}, data = d, method = 'REML')", **_MGCV),)
BAM = (InR("mgcv", _BAM, **_MGCV),)
WIDE_BAM = (InR("mgcv", _BAM, **_WALD),)
BAM_BINARY = (InR("mgcv", "bam({}, binomial, d, discrete = TRUE, nthreads = 2)", **_MGCV),)
_RESPONSES = {"predict": "predict(fit, {}, type = 'response')"} | _WALD
_UNDISCRETISED = {
    "predict": "predict(fit, {}, type = 'response', discrete = FALSE)",
    "interval": "predict(fit, some, se.fit = TRUE, discrete = FALSE)",
}


def _bam(family: str, response: str = "y") -> tuple[InR]:
    fit = f"bam({response} ~ {CURVES}, {family}, d, discrete = TRUE, nthreads = 2)"
    return (InR("mgcv", fit, **_RESPONSES),)


def _efs(family: str, others: str) -> tuple[InR]:
    fit = f"gam(list(y ~ {CURVES}, {others}), {family}, d, optimizer = 'efs')"
    return (InR("mgcv", fit, **_RESPONSES),)


# For some of those of sweep_features.py.
OF_FEATURES = {
    "poisson": _bam("poisson"),
    "tw": _bam("tw"),
    "betar": _bam("betar"),
    "scat": _bam("scat"),
    # Its discrete predictions fail.
    "ocat": (replace(_bam("ocat(R = 4)", "as.integer(y)")[0], **_UNDISCRETISED),),
    "ziP": _bam("ziP"),
    "gaulss": _efs("gaulss", "~ s(x) + s(u)"),
    "shash": _efs("shash", "~ s(x) + s(u), ~ 1, ~ 1"),
    "cox.ph": (InR("mgcv", f"gam(y ~ {CURVES}, cox.ph, d, status)", **_WALD),),
    "qgam": (InR("qgam", f"qgam(y ~ {CURVES}, d, 0.9, discrete = TRUE)", **_WALD),),
    "crossed": (
        InR(
            "lme4",
            "lmer(y ~ splines::ns(x, 9) + f + (1 | g) + (1 | teacher), d)",
            summary="summary(fit)",
        ),
    ),
}
GAMRS = (
    InPython(
        _gamrs,
        lambda model, frame: model.predict(frame.iloc[:, 1:]),
        {"interval": lambda model, frame: model.predict_ci(frame.iloc[:, 1:])},
    ),
)
SPLINE = (InR("stats", "smooth.spline(d$x3, d$y)", "predict(fit, {}$x3)"),)
LOESS = (InR("stats", _LOESS, interval="predict(fit, some, se = TRUE)"),)
LARGE_LOESS = (InR("stats", _LOESS),)
FASTLOESS = _fastloess(True), _fastloess(False)
EARTH = (InR("earth", "earth({}, d)", summary="summary(fit)", plot="plotmo::plotmo(fit)"),)
WIDE_EARTH = (InR("earth", "earth({}, d)", summary="summary(fit)"),)
SVR = (InR("kernlab", "ksvm({}, d)"), *_scikit("svm", "SVR", cache_size=2000))
SCIKIT_KNN = _scikit("neighbors", "KNeighborsRegressor", n_neighbors=10)
KNN = (InR("caret", "knnreg({}, d, k = 10)"), *SCIKIT_KNN)
NNET = (
    InR("nnet", "nnet({}, d, size = 5, decay = 0.1, maxit = 1000, linout = TRUE, trace = FALSE)"),
)
