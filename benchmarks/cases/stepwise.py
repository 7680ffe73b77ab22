"""Stepwise selection beside R's step(), which must end at the same BIC."""

import numpy as np
import pandas as pd

import nlreg as nl
from benchmarks import data
from benchmarks.harness import Race, RPeer, case


def _same(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    gap = abs(ours.item() - theirs.item())
    return gap < 1e-4, f"BIC {gap:.0e} apart"


def _race(frame: pd.DataFrame, formula: str, direction: str, family: str | None = None) -> Race:
    fitter, fixed = (nl.glm, {"family": family}) if family else (nl.lm, {})
    first = f"{formula.split()[0]} ~ 1" if direction == "forward" else formula
    fit = f"glm({first}, {family}, d)" if family else f"lm({first}, d)"
    scope = f"formula(terms({formula}, data = d))"
    code = f"step({fit}, {scope}, direction = '{direction}', k = log(nrow(d)), trace = 0)"
    return Race(
        run=lambda: nl.stepwise(fitter, formula, frame, direction, "BIC", **fixed),
        answer=lambda found: found.bic,
        check=_same,
        peers=[RPeer("R step", code, "BIC(fit)", {"d": frame})],
    )


@case("stepwise lm, concrete with interactions, forward", floor=2, goal=10)
def forward() -> Race:
    return _race(nl.datasets.load("concrete"), "compressive_strength ~ .^2", "forward")


@case("stepwise lm, F(5,000, 40), backward", floor=10, goal=100)
def backward() -> Race:
    return _race(data.friedman(5000, 40), "y ~ .", "backward")


@case("stepwise glm, credit, both directions", floor=2, goal=5)
def logistic() -> Race:
    return _race(nl.datasets.load("credit").dropna(), "Status ~ .", "both", "binomial")
