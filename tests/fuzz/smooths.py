"""Fuzz whole fits of smooths, random effects, lists of formulas and Surv().

python -m tests.fuzz.smooths -max_total_time=120 -timeout=30 -rss_limit_mb=2048

It needs atheris. Any outcome but a result or an NlregError is a fault, and so is a model that
predicts its own rows otherwise when they come back as new data, or after it is saved.
"""

import io
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np
import pandas as pd

from tests.fuzz.compiled import COMPILED

with atheris.instrument_imports(include=["nlreg"], exclude=COMPILED):
    from nlreg import NlregError, NlregWarning, gam
    from nlreg.storage import read
    from nlreg.terms.smooth.registry import BASIS_TYPES

N, RANDOM = 60, np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RANDOM.gamma(3, size=N),
        "x": RANDOM.uniform(1, 50, N),
        "u": RANDOM.uniform(size=N),
        "z": np.where(np.arange(N) % 17, RANDOM.normal(size=N), np.nan),
        "k": RANDOM.integers(0, 4, N),
        "b": RANDOM.random(N) < 0.6,
        "g": RANDOM.choice(["a", "B", "c d"], N),
        "o": pd.Categorical(RANDOM.choice(["lo", "hi"], N), ["lo", "mid", "hi"], ordered=True),
        "d": pd.date_range("2020-01-01", periods=N),
        "X": list(RANDOM.uniform(size=(N, 3))),
        "L": list(np.tile([0.0, 1.0, 2.0], (N, 1))),
    }
)
SQUARE = np.array([[0, 0], [0, 1], [1, 1], [1, 0.0]])
ENV = {
    "nb": {0: [1], 1: [0, 2], 2: [1, 3], 3: [2]},
    "polys": {name: np.add(SQUARE, [at, 0]) for at, name in enumerate(["a", "B", "c d"])},
    "S": np.eye(3),
}
NUMBERS = ["x", "x", "u", "u", "z", "log(x)"]
GROUPS = ["g", "g", "k", "b", "o", "factor(k)", "g/k", "g:b", "g + k"]
VARIABLES = [*NUMBERS * 3, "g", "g", "k", "b", "o", "d", "X", "L", ".", "y", "1", "I(0 * x)"]
ODD = ["0", "-1", "0.5", "1e9", "1e308", "Inf", "NA", "NULL", "TRUE", "'a'", "c()", "list()", "x"]
ODD += ["g", "c(1, NA)", "c(0, 0)", "c('a', 'b')", "list(1, 2)", "list(list())", "S", "nb"]
LISTS = ["nb=nb", "polys=polys", "penalty=S", "S=list(S)", "S=S", "bs='ps'", "max.knots=9"]
BASES = [repr(name) for name in (*BASIS_TYPES, "mpi", "mdcx", "cv", "micxBy")]
OPTIONS = {
    "bs": [*BASES, "c('cc', 'ps')", "c('re', 'cr')", "c('mrf', 'tp')", "c('ds', 'gp')"],
    "k": ["1", "2", "3", "4", "5", "7", "12", "c(3, 4)", "c(6, 3)"],
    "m": ["1", "2", "3", "6", "c(2, 0)", "c(1, 0.5)", "c(3, 2, 1)", "c(-2, 9)", "list(1, c(2, 1))"],
    "xt": ["'cr'", "'cc'", "list(list(nb=nb), NULL)", *(f"list({each})" for each in LISTS)],
    "d": ["1", "2", "c(2, 1)", "c(1, 1)"],
    "by": ["g", "o", "b", "z", "L", "X", "k"],
    "shape": ["'increasing'", "'concave'", "c('decreasing', 'convex')", "c('convex', 'concave')"],
    "pc": ["0.5", "c(9, 0.5)", "list(x=9)"],
    "id": ["1", "'a'"],
    "fx": ["TRUE", "c(TRUE, FALSE)"],
    "df": ["1", "2.5", "4"],
    "knots": ["c(0, 60)", "c(0, 0.3, 0.6, 1)", "list(x=c(0, 60))"],
    "mc": ["c(0, 1)"],
    "drop": ["TRUE"],
}
KEYS = [*OPTIONS, *["bs"] * 6, "k", "k", "m", "xt", "by"]
SLOPES = ["1", "1", "0 + x", "x", "x + u", "0 + g", "x:u - 1", "0", "s(x)", "X", "(1 | g)", "."]
EVENTS = ["y, b", "y, b", "y", "u, u + y, b", "y, k", "y, g", "d, b", "X, b", "time=y, event=!b"]
SIGNS = [*[" + "] * 12, ":", " * ", " - ", " / "]


def term(source) -> str:
    pick, between = source.PickValueInList, source.ConsumeIntInRange
    choice = between(0, 11)
    if choice < 2:
        bar = pick(["|", "|", "||"])
        return f"({pick(SLOPES)} {bar} {pick(GROUPS if between(0, 5) else VARIABLES)})"
    if choice == 2:
        return pick([*VARIABLES, "strata(g)", "offset(u)", "Surv(y, b)"])
    function = pick(["s", "s", "s", "s", "te", "ti"])
    arguments = [pick(VARIABLES) for _ in range(pick([1, 1, 1, 2, 2, 3]))]
    for key in dict.fromkeys(pick(KEYS) for _ in range(between(0, 3))):
        value = pick(OPTIONS[key] if between(0, 5) else ODD)
        if key == "xt" and not between(0, 3):
            value = f"list({pick(LISTS).partition('=')[0]}={pick(ODD)})"
        arguments.append(f"{key}={value}")
    return f"{function}({', '.join(arguments)})"


def right_side(source) -> str:
    text = term(source)
    for _ in range(source.PickValueInList([0, 0, 0, 1, 2])):
        text += source.PickValueInList(SIGNS) + term(source)
    return text


def call(source) -> tuple[str, dict]:
    """A formula, and the other arguments."""
    pick, mode, right = source.PickValueInList, source.ConsumeIntInRange(0, 11), right_side(source)
    if mode == 0:
        second = pick(["", "", "", "y ", "1 + 2 "]) + "~ " + right_side(source)
        return f"list(y ~ {right}, {second}{pick(['', '', '', ', ~ 1', ','])})", {
            "family": "gaulss"
        }
    if mode == 1:
        return f"Surv({pick(EVENTS)}) ~ {right}", {"family": "cox.ph"}
    others = [{"method": "ML"}, {"method": "GCV"}, {"select": True}, {"family": "Gamma(log)"}]
    return f"y ~ {right}", pick([*others, {"rho": 0.3}]) if mode < 5 else {}


def run(formula: str, arguments: dict) -> None:
    fit = gam(formula, DATA, env=ENV, **arguments)
    try:
        own = fit.predict(type="link")
        str(fit.summary())
        with tempfile.TemporaryDirectory() as folder:
            fit.save(path := Path(folder, "fit.nlreg"))
            loaded = read(io.BytesIO(path.read_bytes()), ENV, "the file")
        again = loaded.predict(DATA.loc[own.index], type="link")
    except NlregError as error:
        raise AssertionError("A fitted model refused its own rows.") from error
    assert np.isfinite(own.to_numpy()).all()
    np.testing.assert_allclose(again, own, rtol=1e-5, atol=1e-6)


def try_input(data: bytes) -> None:
    formula, arguments = call(atheris.FuzzedDataProvider(data))
    try:
        run(formula, arguments)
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
