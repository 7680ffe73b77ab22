"""MARS beside earth. Our search is the wider, so the check is that our GCV is no worse."""

import pandas as pd

import nlreg as nl
from benchmarks import data
from benchmarks.harness import Race, RPeer, case, no_worse


def _race(frame: pd.DataFrame, response: str, degree: int) -> Race:
    # earth is faster from a matrix than from a formula, and without its leverages.
    setup = f"y <- d${response}; x <- as.matrix(d[names(d) != '{response}'])"
    code = f"earth(x, y, degree = {degree}, Get.leverages = FALSE)"
    return Race(
        run=lambda: nl.mars(f"{response} ~ .", frame, degree=degree),
        answer=lambda fit: fit.gcv,
        check=no_worse(0.01),
        peers=[RPeer("earth", code, "fit$gcv", {"d": frame}, ["earth"], setup)],
    )


@case("mars, solubility", floor=5, goal=15)
def solubility() -> Race:
    return _race(data.solubility(), "solubility", 1)


@case("mars, F(100,000, 20), degree 1", floor=4, goal=8)
def additive() -> Race:
    return _race(data.friedman(100_000, 20), "y", 1)


@case("mars, F(100,000, 20), degree 2", floor=10, goal=20)
def interactions() -> Race:
    return _race(data.friedman(100_000, 20), "y", 2)


@case("mars, solubility, with its summary")
def summary() -> Race:
    frame = data.solubility()
    return Race(run=lambda: str(nl.mars("solubility ~ .", frame).summary()), answer=len)


def _classes(frame: pd.DataFrame, response: str) -> Race:
    """earth fits a binomial GLM for each class. The answer is the log loss on every other row."""
    train, test = frame[::2], frame[1::2]
    code = f"suppressWarnings(earth({response} ~ ., d, glm = list(family = binomial)))"
    answer = (
        "{p <- predict(fit, test, type = 'response'); "
        "p <- if (ncol(p) == 1) cbind(1 - p, p) else p / rowSums(p); "
        f"-mean(log(p[cbind(seq_len(nrow(p)), as.integer(test${response}))]))}}"
    )
    return Race(
        run=lambda: nl.mars(f"{response} ~ .", train),
        answer=lambda fit: fit.score(test).values["log_loss"],
        check=no_worse(0.01),
        peers=[RPeer("earth", code, answer, {"d": train, "test": test}, ["earth"])],
    )


@case("mars, two classes, credit")
def two_classes() -> Race:
    return _classes(nl.datasets.load("credit").dropna(), "Status")


@case("mars, four classes, F(20,000, 10)", floor=2, goal=4)
def four_classes() -> Race:
    frame = data.friedman(40_000, 10)
    return _classes(frame.assign(y=pd.qcut(frame["y"], 4, labels=list("abcd"))), "y")


@case("mars, a bag of 50, concrete", floor=2, goal=5)
def bagged() -> Race:
    frame = nl.datasets.load("concrete").rename(columns={"compressive_strength": "y"})
    train, test = frame[::2], frame[1::2]
    code = "bagEarth(d[names(d) != 'y'], d$y, B = 50, keepX = FALSE)"
    answer = "sqrt(mean((test$y - predict(fit, test))^2))"
    frames = {"d": train, "test": test}
    return Race(
        run=lambda: nl.mars("y ~ .", train, bag=50),
        answer=lambda fit: fit.score(test).values["rmse"],
        check=no_worse(0.02),
        peers=[RPeer("caret bagEarth", code, answer, frames, ["earth", "caret"], "set.seed(1)")],
    )
