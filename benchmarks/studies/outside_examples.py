"""Refit the models of published examples, as outside_examples.R recorded them, and compare.

python -m benchmarks.studies.outside_examples FOLDER [PATTERN]

The formula and the family are pasted as they are. A fit agrees if its linear predictor is within
half of R's standard error in root mean square; for MARS, if its GCV is at most a tenth above
earth's; for gamlss, if its AIC is at most 2 above; and for a question, within 1% and 3%. A call
that is refused is tried again as its error advises, and is counted apart.
"""

import argparse
import json
import re
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import nlreg as nl

FITTERS = {"bam": "gam", "scam": "gam", "earth": "mars", "gamlss": "gam"}
# These say how R is to compute or print, and not what.
UNNEEDED = {"trace", "control", "cluster", "chunk.size", "optimizer"}
UNNEEDED |= {"keepxy", "n.cyc", "multicore", "ncores", "x", "y", "model", "samfrac", "gc.level"}
UNNEEDED |= {"optim.method", "not.exp", "use.chol", "i.control", "start.from", "iter", "in.out"}
# gamlss's families: ours for one formula, and for several.
FAMILIES = {
    "NO": ("gaussian", "gaulss"),
    "PO": ("poisson", "poisson"),
    "NBI": ("nb", "nb"),
    "GA": ("Gamma(link=log)", "gammals"),
    "EXP": ("Gamma(link=log)", "gammals"),
}
TERMS = {
    r"\b(?:pb|ps|s?cs)\(([^(),]+), (?:df = )?(\d+)\)": lambda m: f"s({m[1]}, df={int(m[2]) + 1})",
    r"\bcs\(([^(),]+)\)": r"s(\1, df=4)",
    r"\b(?:pb|scs)\(": "s(",
    r"\b(?:fp|pp)\((\w+), (?:\d|c\(.*\))\)": r"s(\1)",
    r"\b(?:random|pcat)\((\w+)\)|re\(random = ~1 \| (\w+)\)": r"(1 | \1\2)",
    r"\blo\(~(\w+)": r"lo(\1, degree=2",
    r"\bt2\(": "te(",
}


def value_of(entry: dict) -> object:
    if "codes" in entry:
        codes = [-1 if code is None else code - 1 for code in entry["codes"]]
        return pd.Categorical.from_codes(codes, entry["levels"], entry["ordered"][0])
    if "code" in entry:
        return entry["code"][0]
    if "items" in entry:
        items = list(map(value_of, entry["items"]))
        return dict(zip(entry["names"], items, strict=True)) if entry["names"] else items
    values = entry["values"] or []
    values = pd.Series(values).to_numpy() if len(values) != 1 else values[0]
    if entry.get("dim") and len(entry["dim"]) == 2 and entry["dim"][1] > 1:
        return values.reshape(entry["dim"], order="F")
    return values


def values_of(entries: dict | list) -> dict:
    return {name: value_of(entry) for name, entry in dict(entries).items()}


def follow_advice(formula: list[str], given: dict) -> tuple[list[str], dict]:
    """The call as our errors say to write it."""
    for old, new in TERMS.items():
        formula = [re.sub(old, new, each) for each in formula]
    given = {k: v for k, v in given.items() if k not in ("nfold", "ncross", "varmod.method")}
    if given.get("family") in FAMILIES:
        given["family"] = FAMILIES[given["family"]][len(formula) > 1]
    if "AR1.rho" in given:
        given["rho"] = given.pop("AR1.rho")
    if given.pop("glm", None):
        given["family"] = "binomial"
    if given.pop("na.action", None):
        given["preprocess"] = ["impute_mean"]
    return formula, given


def refit(record: dict, advised: bool = False):
    name, formula = record["fitter"][0], record["formula"]
    given = {k: v for k, v in values_of(record["arguments"]).items() if k not in UNNEEDED}
    if "method" in record["answer"]:  # R's default is often GCV, where ours is REML
        by_gcv = record["answer"]["method"][0] in ("GCV", "UBRE", "GCV.Cp")
        given.setdefault("method", "GCV.Cp" if by_gcv else "REML")
    if name == "multinom":
        name, given = "glm", given | {"family": "multinomial"}
    if name == "gamlss":
        given.pop("method", None)  # its algorithm
        others = (given.pop(f"{each}.formula", None) for each in ("sigma", "nu", "tau"))
        formula = [*formula, *(each or "~ 1" for each in others)]
        while formula[-1] == "~ 1":
            formula.pop()
    if advised:
        formula, given = follow_advice(formula, given)
    given = {key.replace(".", "_"): value for key, value in given.items()}
    fitter = getattr(nl, FITTERS.get(name, name))
    formula = formula[0] if len(formula) == 1 else formula
    return fitter(formula, values_of(record["data"]), env=values_of(record["env"]), **given)


def ask(fit, question: dict, advised: bool) -> pd.DataFrame:
    """The answer to one of marginaleffects' calls. Those without avg_ have one for each row."""
    name, asked = question["name"][0], values_of(question["arguments"])
    asked = {k: as_lists(v) for k, v in asked.items()}
    if asked.get("by") is True:
        name, _ = "avg_" + name.removeprefix("avg_"), asked.pop("by")
    if advised:
        if asked.pop("type", None) == "link":
            asked["scale"] = "link"
        if asked.get("comparison") == "lnratioavg":
            asked = {k: v for k, v in asked.items() if k not in ("comparison", "transform")}
            asked["ratio"] = True
        if name.endswith("predictions") and isinstance(asked.get("variables"), dict):
            asked["at"] = asked.pop("variables")
        if asked.get("by") == "group":  # the classes, which always have a row each
            name, _ = "avg_predictions", asked.pop("by")
        asked.pop("newdata", None)
    if not name.startswith("avg_") and "by" not in asked:
        rows = pd.DataFrame({k: np.atleast_1d(x) for k, x in values_of(question["rows"]).items()})
        rows = rows.astype({k: float for k in rows if rows[k].astype(str).str.isdigit().all()})
        asked.pop("at", None)  # the recorded rows have those values
        asked |= {"data": rows.reset_index(), "by": "index"}
    return getattr(fit, "avg_" + name.removeprefix("avg_"))(**asked).table


def as_lists(value: object) -> object:
    if isinstance(value, dict):
        return {key: as_lists(each) for key, each in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def apart(ours: pd.Series, theirs: list[float]) -> float:
    """The largest gap between two sets of numbers, as a share of the largest number."""
    return np.abs(np.sort(ours) - np.sort(theirs)).max() / np.abs(theirs).max()


def gap(record: dict, advised: bool) -> float:
    """The distance from R's answer, as a share of what is allowed."""
    fit, answer = refit(record, advised), record["answer"]
    if "question" in record:
        table = ask(fit, record["question"], advised)
        if len(table) != len(answer["estimate"]):
            return np.inf
        # A transformed estimate has no standard error.
        errors = apart(table["std_error"], answer["se"]) if answer["se"] else 0
        return max(apart(table["estimate"], answer["estimate"]) / 0.01, errors / 0.03)
    if "glm_deviance" in answer:
        return (fit.deviance / answer["glm_deviance"][0] - 1) / 0.1
    if "gcv" in answer:
        return (fit.gcv / answer["gcv"][0] - 1) / 0.1
    if "deviance" in answer:
        return (fit.aic - answer["deviance"][0] - 2 * answer["edf"][0]) / 2
    theirs, error = (np.array(answer[key], float) for key in ("link", "se"))
    ours = np.asarray(fit.predict(type="link")).reshape(len(theirs), -1)
    return float(np.sqrt(np.nanmean(((ours - theirs) / error) ** 2, axis=0)).max() / 0.5)


def outcome(record: dict, advised: bool = False) -> tuple[str, str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            distance = gap(record, advised)
    except nl.NlregError as error:
        return "refused", str(error)
    except Exception as error:
        return "failed", repr(error)
    return ("agrees" if distance <= 1 else "differs"), f"{distance:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("pattern", nargs="?", default="*")
    given = parser.parse_args()
    counts: Counter = Counter()
    for path in sorted(given.folder.glob(f"{given.pattern}.json")):
        record = json.loads(path.read_text())
        kind, detail = outcome(record)
        if kind == "refused":
            kind, detail = outcome(record, advised=True)
            kind += "" if kind == "refused" else " as advised"
        counts[path.stem.rpartition("_")[0], kind] += 1
        if not kind.startswith("agrees"):
            print(path.stem, record["source"][0], record["call"][0], kind, detail, sep=" | ")
    print(pd.Series(counts).unstack(fill_value=0).to_string())
