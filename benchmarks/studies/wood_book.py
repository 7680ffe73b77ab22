"""Which models of Wood's (2017) chapters 4 and 7, and of chapter 7's exercises, run as written.

python -m benchmarks.studies.wood_book

Each distinct call of gam, bam, gamm or lm with a formula of variables is listed, as the help pages
of the R package gamair give it. Its formula and arguments are passed to `nl.gam` with only R's
values put in Python's terms, on simulated data with the same columns. A model counts if it fits,
converges, prints its summary and predicts. One that does not is tried again, changed as its error
advises.
"""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd

import nlreg as nl

N = 500
GAMMA_LOG = {"family": "Gamma(link=log)"}
TWEEDIE = {"family": "tw", "method": "REML"}
LARKS = {"family": "binomial", "method": "REML"}
COX = {"family": "cox.ph", "weights": "status1"}
MONTHS = {"knots": {"month": np.linspace(1, 13, 10)}}
FIRST_HEAVY = {"weights": np.repeat([400, 1], [20, 113])}
BY_PLOT = {**GAMMA_LOG, "random": "list(Plot=~Time)"}

SOLE = 'eggs ~ te(lo,la,t,bs=c("tp","tp"),k=c(25,5),d=c(2,1)) + s(t,k=5,by=a) + offset(off)'
CAIRO = 'temp ~ s(day.of.year,bs="cc",k=20) + s(time,bs="cr")'
CARS = 'fuel + style + drive + s(weight) + s(hp) + s(make,bs="re")'
OFFERS = 's(log(reg.t)) + s(dp1) + s(dp2) + s(dp3) + s(dp4) + s(month,bs="cc") + s(t,k=20)'
MACKEREL = (
    "count ~ s(lo,la,k=100) + s(T.surf) + s(T.20) + s(I(b.depth^.5)) + s(Sal20) + "
    's(ship,bs="re") + offset(log(vol))'
)

# The section, the data, the formula and the other arguments.
MODELS: list[tuple[str, str, Any, dict[str, Any]]] = [
    ("4.6", "trees", "Volume ~ s(Height) + s(Girth)", GAMMA_LOG),
    ("4.6.1", "trees", 'Volume ~ s(Height,bs="cr") + s(Girth,bs="cr")', GAMMA_LOG),
    ("4.6.1", "trees", 'Volume ~ s(Height) + s(Girth,bs="cr",k=20)', GAMMA_LOG),
    ("4.6.1", "trees", "Volume ~ s(Height) + s(Girth)", {**GAMMA_LOG, "gamma": 1.4}),
    ("4.6.2", "trees", "Volume ~ s(Height,Girth,k=25)", GAMMA_LOG),
    ("4.6.2", "trees", "Volume ~ te(Height,Girth,k=5)", GAMMA_LOG),
    ("4.6.3", "trees", "Volume ~ Height + s(Girth)", GAMMA_LOG),
    ("4.6.3", "trees", "Volume ~ Hclass + s(Girth)", GAMMA_LOG),
    ("7.2.1", "brain", "medFPQ ~ s(Y,X,k=100)", {}),
    ("7.2.1", "brain", "medFPQ^.25 ~ s(Y,X,k=100)", {}),
    ("7.2.1", "brain", "medFPQ ~ s(Y,X,k=100)", GAMMA_LOG),
    ("7.2.2", "brain", "medFPQ ~ s(Y,k=30) + s(X,k=30)", GAMMA_LOG),
    ("7.2.3", "brain", "medFPQ ~ te(Y,X,k=10)", GAMMA_LOG),
    ("7.2.3", "brain", 'medFPQ ~ s(Y,k=10,bs="cr") + s(X,bs="cr",k=10) + ti(X,Y,k=10)', GAMMA_LOG),
    ("7.2.4", "brain", "medFPQ ~ s(Y,Xc,k=100)", GAMMA_LOG),
    ("7.2.4", "brain", "medFPQ ~ s(Y,Xc,k=100) + s(Y,Xc,k=100,by=right)", GAMMA_LOG),
    ("7.2.5", "brain", "medFPQ ~ s(Y,X,k=100) + s(Y,X,by=sample1,k=100)", GAMMA_LOG),
    ("7.3", "wesdr", "ret ~ s(dur,k=k) + s(gly,k=k) + s(bmi,k=k) + ti(dur,gly,k=k) + "
     "ti(dur,bmi,k=k) + ti(gly,bmi,k=k)",
     {"select": True, "family": "binomial()", "method": "ML", "env": {"k": 7}}),
    ("7.4", "chicago", 'death ~ s(time,bs="cr",k=200) + pm10median + so2median + o3median + tmpd',
     {"family": "poisson"}),
    ("7.4", "chicago", 'death ~ s(time,bs="cr",k=200) + s(pm10median,bs="cr") + '
     's(so2median,bs="cr") + s(o3median,bs="cr") + s(tmpd,bs="cr")', {"family": "poisson"}),
    ("7.4.1", "index", 'dat$death ~ s(dat$time,k=200,bs="cr") + s(pm10,bs="cr") + te(o3,tmp,k=8)',
     {"family": "poisson"}),
    ("7.4.2", "lags", 'death ~ s(time,bs="cr",k=200) + te(pm10,lag,k=c(10,5)) + '
     "te(o3,tmp,lag,k=c(8,8,5))", {"family": "poisson"}),
    ("7.5.1", "mack", "egg.count ~ s(lon,lat,k=100) + s(I(b.depth^.5)) + s(c.dist) + s(salinity) + "
     "s(temp.surf) + s(temp.20m) + offset(log.net.area)", {**TWEEDIE, "select": True}),
    ("7.5.1", "mack", "egg.count ~ s(lon,lat,k=100) + s(I(b.depth^.5)) + s(c.dist) + s(temp.20m) + "
     "offset(log.net.area)", TWEEDIE),
    ("7.5.3", "mack", "egg.count ~ s(lon,lat,k=100) + s(lon,lat,by=temp.20m) + "
     "s(lon,lat,by=I(b.depth^.5)) + offset(log.net.area)", TWEEDIE),
    ("7.6", "bird", "crestlark ~ s(e,n,k=100)", LARKS),
    ("7.6", "bird", 'crestlark ~ s(e,n,bs="ds",m=c(1,.5),k=100)', LARKS),
    ("7.6", "bird", 'crestlark ~ s(e,n,bs="gp",m=c(3,r[i]),k=100)',
     {**LARKS, "env": {"r": np.arange(10, 101, 10), "i": 3}}),
    ("7.6", "bird", "cbind(crestlark,N-crestlark) ~ s(e,n,k=100)", LARKS),
    ("7.7.1", "sole", SOLE, {"family": "quasipoisson", "random": "list(station=~1)"}),
    ("7.7.1", "sole", SOLE + ' + s(station,bs="re")', {"family": "quasipoisson"}),
    ("7.7.1", "sole", 'eggs ~ te(lo,la,t,bs=c("sw","cr"),k=c(40,5),d=c(2,1),'
     'xt=list(list(bnd=bnd),NULL)) + s(t,k=5,by=a) + offset(off) + s(station,bs="re")',
     {"family": "quasipoisson", "env": {"bnd": [0, 1]}}),
    ("7.7.2", "cairo", CAIRO, {"correlation": "corAR1(form=~1|year)"}),
    ("7.7.2", "cairo", CAIRO, {"rho": 0.69}),
    ("7.7.4", "sitka", 'log.size ~ s(days) + ozone + ozone:days + s(days,id.num,bs="fs",k=5)', {}),
    ("7.8", "pbc", "time ~ trt + sex + stage + s(sqrt(protime)) + s(platelet) + s(age) + s(bili) + "
     "s(albumin) + s(sqrt(ast)) + s(alk.phos)", COX),
    ("7.8", "pbc", "time ~ trt + sex + s(sqrt(protime)) + s(platelet) + s(age) + s(bili) + "
     "s(albumin)", COX),
    ("7.8.1", "pbc", "z ~ tf - 1 + trt + s(sqrt(protime)) + s(platelet) + s(age) + s(bili) + "
     "s(albumin) + s(sqrt(ast))", {"family": "poisson", "discrete": True, "nthreads": 2}),
    ("7.9", "mcycle", 'list(accel ~ s(times,bs="ad"), ~ s(times,bs="ad"))', {"family": "gaulss"}),
    ("7.9.1", "swer", "list(exra ~ s(nao) + s(elevation) + climate.region + "
     "te(N,E,year,d=c(2,1),k=c(20,5)), ~ s(year) + s(nao) + s(elevation) + climate.region + "
     "s(N,E), ~ s(elevation) + climate.region)", {"family": "gevlss"}),
    ("7.9.1", "swer", "list(exra ~ s(nao) + s(elevation) + climate.region + s(N,E), ~ s(year) + "
     "s(elevation) + climate.region + s(N,E), ~ climate.region)", {"family": "gevlss"}),
    ("7.10", "mpg", f"list(city.mpg ~ {CARS}, hw.mpg ~ {CARS})", {"family": "mvn(d=2)"}),
    ("7.10", "mpg", f'list(city.mpg ~ {CARS}, hw.mpg ~ fuel + style + drive + s(make,bs="re"), '
     "1 + 2 ~ s(weight) + s(hp) - 1)", {"family": "mvn(d=2)"}),
    ("7.11.1", "gas", "octane ~ s(nm,by=NIR,k=50)", {}),
    ("7.11.1", "prostate", "type ~ s(MZ,by=intensity,k=100)",
     {"family": "ocat(R=3)", "method": "ML"}),
    ("7.11.1", "prostate", "list(type1 ~ s(MZ,by=intensity,k=100), ~ s(MZ,by=intensity,k=100))",
     {"family": "multinom(K=2)"}),
    ("7.11.2", "weather", 'T ~ region + s(time,k=20,bs="cr",by=region) + '
     's(time,k=40,bs="cr",by=latitude)', {"AR_start": "time==1", "rho": 0.9}),
    ("Q1", "hubble", "y ~ s(x)", {}),
    ("Q1", "hubble", "y ~ x", {}),
    ("Q1", "hubble", "y ~ s(x)", {"family": "quasi(var=mu)"}),
    ("Q2", "mcycle", "accel ~ s(times,k=40)", {}),
    ("Q2", "mcycle", "accel ~ poly(times,11)", {}),
    ("Q2", "mcycle", "accel ~ s(times,k=11,fx=TRUE)", {}),
    ("Q2", "mcycle", 'accel ~ s(times,k=11,fx=TRUE,bs="cr")', {}),
    ("Q2", "mcycle", "accel ~ s(times,k=40)", FIRST_HEAVY),
    ("Q2", "mcycle", "accel ~ s(times,k=40,m=3)", FIRST_HEAVY),
    ("Q3", "mcycle", "accel ~ s(times,k=40)", {"sp": 0.001}),
    ("Q4", "mcycle", "accel ~ s(times,k=40)", {**FIRST_HEAVY, "sp": 0.001}),
    ("Q5", "co2s", 'co2 ~ s(c.month,k=300,bs="cr")', {}),
    ("Q5", "co2s", 'co2 ~ s(month,bs="cc") + s(c.month,bs="cr",k=300)', MONTHS),
    ("Q6", "ipo", f"n.ipo ~ s(ir1) + s(ir2) + s(ir3) + s(ir4) + {OFFERS}",
     {**MONTHS, "family": "poisson", "gamma": 1.4}),
    ("Q6", "ipo", f"n.ipo ~ s(ir1) + s(ir2) + s(ir3) + {OFFERS}",
     {**MONTHS, "family": "poisson", "gamma": 1.4}),
    ("Q7", "wine", "price ~ s(h.rain) + s(s.temp) + s(h.temp) + s(year)",
     {"family": "Gamma(link=identity)", "gamma": 1.4}),
    ("Q8", "blowfly", "dn ~ n.lag + pop + s(log(n.lag),by=n.lag) + s(log(pop),by=-pop) - 1", {}),
    ("Q9", "chl", 'chl ~ s(I(chl.sw^.4),bs="cr",k=20) + s(I(bath^.25),bs="cr",k=60) + '
     's(jul.day,bs="cr",k=20)', {"family": "quasi(link=log,var=mu^2)", "gamma": 1.4}),
    ("Q10", "soybean", "weight ~ Variety + s(Time) + s(Time,by=ordered(Variety))", BY_PLOT),
    ("Q10", "soybean", "weight ~ s(Time)", BY_PLOT),
    ("Q10", "soybean", "weight ~ Variety + s(Time)", BY_PLOT),
    ("Q11", "med", MACKEREL, {"select": True, "family": "tw"}),
    ("Q11", "med", MACKEREL, {"select": True, "family": "nb"}),
]  # fmt: skip


def simulated() -> dict[str, Any]:
    """Each data set: predictors from 1 to 100, and responses that follow the first two of them."""
    rng = np.random.default_rng(0)
    responses = {
        "normal": lambda eta: rng.normal(eta),
        "positive": lambda eta: rng.gamma(8, np.exp(eta) / 8),
        "count": lambda eta: rng.negative_binomial(5, 5 / (5 + np.exp(eta + 1))),
        "binary": lambda eta: rng.binomial(1, 1 / (1 + np.exp(-eta))),
        "extreme": lambda eta: rng.gumbel(10 + eta),
        "class": lambda eta: np.digitize(rng.logistic(eta), [0, 1.5]) + 1,
    }

    def data(response: str, kind: str, numbers: str, n: int = N, **others: Any) -> dict[str, Any]:
        columns = {name: rng.uniform(1, 100, n) for name in numbers.split()}
        first, second, *_ = [*columns.values(), np.zeros(n)]
        return {response: responses[kind](np.sin(first / 20) + second / 100), **columns, **others}

    def factor(levels: int, n: int = N) -> pd.Categorical:
        return pd.Categorical(rng.permutation(n) % levels).rename_categories("level {}".format)

    def spectra(response: str, kind: str, at: str, by: str, n: int) -> dict[str, Any]:
        grid, values = np.linspace(900, 1700, 200), rng.normal(size=(n, 200)).cumsum(axis=1) / 10
        eta = values @ np.sin(grid / 100) / 20
        return {response: responses[kind](eta), at: np.tile(grid, (n, 1)), by: values}

    days, flags, zeros = np.arange(N), rng.integers(2, size=N), np.zeros(N)
    months = {"month": days % 12 + 1}
    sets = {
        "trees": data("Volume", "positive", "Girth Height", 31, Hclass=factor(3, 31)),
        "brain": data("medFPQ", "positive", "Y X Xc", right=flags, sample1=flags),
        "wesdr": data("ret", "binary", "dur gly bmi"),
        "chicago": data("death", "count", "tmpd pm10median so2median o3median", time=days),
        "index": data("death", "count", "tmp pm10 o3", time=days),
        "lags": data("death", "count", "time", lag=np.tile(np.arange(6), (N, 1)))
        | {name: rng.normal(size=(N, 6)) for name in ("pm10", "o3", "tmp")},
        "mack": data("egg.count", "count", "lon lat b.depth c.dist salinity temp.surf temp.20m")
        | {"log.net.area": zeros},
        "bird": data("crestlark", "binary", "e n", N=zeros + 3),
        "sole": data("eggs", "count", "lo la t a", off=zeros, station=factor(125)),
        "cairo": data("temp", "normal", "day.of.year", time=days, year=days // 100),
        "sitka": data("log.size", "normal", "days", ozone=flags) | {"id.num": factor(50)},
        "pbc": data("time", "positive", "age bili protime platelet albumin ast alk.phos")
        | {"trt": factor(2), "sex": factor(2), "stage": factor(4), "tf": factor(20)}
        | {"status1": flags, "z": flags},
        "mcycle": nl.datasets.load("mcycle"),
        "swer": data("exra", "extreme", "nao elevation N E year") | {"climate.region": factor(4)},
        "mpg": data("city.mpg", "normal", "weight hp hw.mpg", make=factor(20))
        | {name: factor(3) for name in ("fuel", "style", "drive")},
        "gas": spectra("octane", "normal", "nm", "NIR", 60),
        "prostate": spectra("type", "class", "MZ", "intensity", N),
        "weather": data("T", "normal", "latitude", time=days % 50 + 1, region=factor(4)),
        "hubble": data("y", "positive", "x", 24),
        "co2s": data("co2", "normal", "c.month") | months,
        "ipo": data("n.ipo", "count", "ir1 ir2 ir3 ir4 reg.t dp1 dp2 dp3 dp4 t") | months,
        "wine": data("price", "positive", "h.rain s.temp h.temp year", 47),
        "blowfly": data("dn", "normal", "n.lag pop", 180),
        "chl": data("chl", "positive", "chl.sw bath jul.day"),
        "soybean": data("weight", "positive", "Time", Variety=factor(2), Plot=factor(48)),
        "med": data("count", "count", "lo la T.surf T.20 b.depth Sal20", ship=factor(4))
        | {"vol": zeros + 1},
    }
    sets["prostate"]["type1"] = sets["prostate"]["type"] - 1
    return sets


def outcome(data: Any, formula: str, arguments: dict[str, Any]) -> str:
    """Why a model does not run, or "" if it does."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", nl.ConvergenceWarning)
            fit = nl.gam(formula, data, **arguments)
        str(fit.summary())
        return "" if np.isfinite(np.asarray(fit.predict(data))).all() else "missing predictions"
    except (nl.NlregError, nl.ConvergenceWarning) as error:
        return str(error).splitlines()[0]


def as_advised(formula: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    arguments = dict(arguments)
    if random := arguments.pop("random", None):
        formula += " + (1 | station)" if "station" in random else " + (Time || Plot)"
    if arguments.pop("correlation", None):
        arguments |= {"rho": "REML", "series": "year"}
    return formula, arguments


def main() -> None:
    sets, count, changed = simulated(), 0, 0
    for section, name, formula, arguments in MODELS:
        start = time.process_time()
        if "dat$" in formula:  # R finds dat among the caller's variables
            arguments = {**arguments, "env": {"dat": sets[name]}}
        reason = outcome(sets[name], formula, arguments)
        count += not reason
        if reason and not outcome(sets[name], *as_advised(formula, arguments)):
            changed, reason = changed + 1, f"runs as advised: {reason}"
        print(f"{section:7}{name:9}{time.process_time() - start:5.1f} s  {reason or 'runs'}")
    print(f"{count} of {len(MODELS)} run as written, and {changed} more as advised.")


if __name__ == "__main__":
    main()
