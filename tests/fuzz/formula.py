"""Fuzz the formula parser and evaluator: python -m tests.fuzz.formula -max_total_time=120

It needs atheris. Any outcome but a result or an NlregError is a fault, and so is a design that
gives other columns for the training rows when they come back as new data.
"""

import sys
import warnings

import atheris
import numpy as np
import pandas as pd

from tests.fuzz.compiled import COMPILED

with atheris.instrument_imports(include=["nlreg"], exclude=COMPILED):
    from nlreg.errors import NlregError, NlregWarning
    from nlreg.formula.language.lists import updated
    from nlreg.formula.language.members import with_members
    from nlreg.formula.language.registry import known_names
    from nlreg.formula.preprocess import STEPS
    from nlreg.formula.sample import prepare

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RANDOM.normal(size=24),
        "x": RANDOM.uniform(1, 50, 24),
        "z": np.where(np.arange(24) % 7, RANDOM.normal(size=24), np.nan),
        "k": RANDOM.integers(0, 4, 24),
        "one": 1.0,
        "b": RANDOM.random(24) < 0.5,
        "g": RANDOM.choice(np.array(["a", "B", "c d", None]), 24),
        "t": RANDOM.choice(["1", "2.5", "?"], 24),
        "o": pd.Categorical(RANDOM.choice(["lo", "hi"], 24), ["lo", "mid", "hi"], ordered=True),
        "d": pd.date_range("2020-01-01", periods=24),
        "X": list(RANDOM.uniform(size=(24, 3))),
    }
)
ENV = {"a": 3, "v": [10.0, 20.0], "f": np.tanh, "words": ["a", "B"]}
ENV |= {"dat": DATA.assign(w=DATA.x, k=0), "nb": {"a": ["B"], "B": ["a"]}}
ATOMS = [
    *DATA.columns,
    *["x", "x", "z", "g", ".", "a", "v", "words", "0", "1", "2", "3", "12", "0.5", "-1", "1e308"],
    *["T", "F", "NA", "NULL", "Inf", "'a'", "'lo'", "'re'", "'2020-01-09'", "c()", "c(9, 30)"],
    *["v[2]", "v[a]", "words[c(2, 1)]", "v[NA]", "x[1]", "v[g]", "nb[1]", "a[NULL]", "v['a']"],
    *["dat$x", "dat$w", "dat$k", "dat$X", "dat$no", "nb$a", "v$x", "f$x", "nb"],
    *["(1 | g)", "(x || k)", "(0 + z | g/k)", "s(.)", "Surv(x, b)", "strata(g)"],
]
FUNCTIONS = [
    *known_names(),
    "f",
    "list",
    "list",
    "s",
    "Surv",
    *["bs", "ns", "poly", "cut", "step", "pw", "factor", "I"] * 4,
]
KEYS = ["df", "knots", "degree", "breaks", "labels", "levels", "by", "bs", "raw", "Boundary", "x"]
KEYS += ["period", "continuity", "right", "include", "na.rm", "center", "base", "ordered", "int"]
KEYS += ["xt", "m", "d", "shape", "nb", "event"]
SIGNS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "%/%", "&", "|", "||", "==", "<", ">="]


def expression(source: atheris.FuzzedDataProvider, depth: int) -> str:
    """Text that parses, since random bytes seldom reach the evaluator."""
    choice = source.ConsumeIntInRange(0, 7) if depth else 0
    if choice < 2:
        return source.PickValueInList(ATOMS)
    if choice < 4:
        sign = source.PickValueInList(SIGNS)
        text = f"{expression(source, depth - 1)} {sign} {expression(source, depth - 1)}"
        return text if choice == 2 else f"({text})"
    arguments = [expression(source, depth - 1) for _ in range(source.ConsumeIntInRange(1, 3))]
    for _ in range(source.ConsumeIntInRange(0, 2) if choice > 5 else 0):
        arguments[1:] = [*arguments[2:], f"{source.PickValueInList(KEYS)}={expression(source, 1)}"]
    return f"{source.PickValueInList(FUNCTIONS)}({', '.join(arguments)})"


def run(formula: str, **arguments: object) -> None:
    formula, data = with_members(formula, DATA, ENV)
    sample = prepare(formula, data, env=ENV, smooths=True, response="optional", **arguments)
    design = sample.design
    x = design.matrix(sample.scope)
    assert x.shape == (sample.n, len(design.names))
    assert not np.isnan(x).any()
    try:
        again = design.matrix(design.scope(design.read(data.iloc[sample.rows])[0]))
    except NlregError as error:
        raise AssertionError("The training rows were refused as new data.") from error
    np.testing.assert_allclose(again, x, rtol=1e-6, atol=1e-9)
    design.matrix(design.scope(sample.table.take(slice(0))))
    fold = sample.relearn(np.arange(sample.n)[::2]).design
    fold.matrix(fold.scope(sample.held_out(np.arange(sample.n))))


def try_input(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    mode, arguments = source.ConsumeIntInRange(0, 11), {}
    if mode == 0:
        formula = "y ~ " * source.ConsumeBool() + source.ConsumeUnicode(200)
    else:
        formula = f"{expression(source, 2) if mode == 1 else 'y'} ~ {expression(source, 3)}"
    if mode in (2, 3):
        arguments[("subset", "weights")[mode - 2]] = expression(source, 2)
    elif mode == 4:
        arguments["preprocess"] = [source.PickValueInList(list(STEPS)) for _ in range(2)]
    elif mode == 5:
        arguments["coding"] = "indicators"
    elif mode == 7:
        formula = f"list({formula}, ~ {expression(source, 2)})"
    elif mode == 8:
        times = ", ".join(expression(source, 1) for _ in range(source.ConsumeIntInRange(1, 3)))
        formula, arguments["survival"] = f"Surv({times}) ~ {expression(source, 2)}", True
    try:
        run(updated("list(y ~ x * g, ~ z)", formula) if mode == 6 else formula, **arguments)
    except NlregError:
        pass
    except Exception as error:
        error.add_note(f"{formula!r} with {arguments}")
        raise


if __name__ == "__main__":
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", NlregWarning)
    atheris.Setup(sys.argv, try_input)
    atheris.Fuzz()
