"""Refit the models of published examples, as outside_examples.R recorded them, and compare.

python -m benchmarks.studies.outside_examples FOLDER [PATTERN]

The formula and the family are pasted as they are. A fit agrees if its linear predictor is within
half of R's standard error in root mean square; for MARS, if its GCV is at most a tenth above
earth's; for gamlss, if its AIC is at most 2 above; and for a question, within 1% and 3%.
"""

import argparse
import json
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import nlreg as nl

FITTERS = {"bam": "gam", "scam": "gam", "earth": "mars", "gamlss": "gam"}
# These say how R is to compute or print, and not what.
UNNEEDED = {"trace", "control", "nthreads", "cluster", "discrete", "chunk.size", "optimizer"}
UNNEEDED |= {"keepxy", "n.cyc", "multicore", "ncores", "x", "y", "model", "samfrac", "gc.level"}
UNNEEDED |= {"optim.method", "not.exp", "use.chol"}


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


def refit(record: dict):
    name, formula = record["fitter"][0], record["formula"]
    given = {k: v for k, v in values_of(record["arguments"]).items() if k not in UNNEEDED}
    if "method" in record["answer"]:  # R's default is often GCV, where ours is REML
        by_gcv = record["answer"]["method"][0] in ("GCV", "UBRE", "GCV.Cp")
        given.setdefault("method", "GCV.Cp" if by_gcv else "REML")
    if name == "gamlss":
        others = (given.pop(f"{each}.formula", None) for each in ("sigma", "nu", "tau"))
        formula = [*formula, *(each or "~ 1" for each in others)]
        while formula[-1] == "~ 1":
            formula.pop()
    given = {key.replace(".", "_"): value for key, value in given.items()}
    fitter = getattr(nl, FITTERS.get(name, name))
    formula = formula[0] if len(formula) == 1 else formula
    return fitter(formula, values_of(record["data"]), env=values_of(record["env"]), **given)


def gap(record: dict) -> float:
    """The distance from R's answer, as a share of what is allowed."""
    fit, answer = refit(record), record["answer"]
    if "question" in record:
        question = record["question"]
        asked = values_of(question["arguments"])
        asked = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in asked.items()}
        table = getattr(fit, question["name"][0])(**asked).table.sort_values("estimate")
        if len(table) != len(answer["estimate"]):
            return np.inf
        order = np.argsort(answer["estimate"])
        estimates = table["estimate"] / np.take(answer["estimate"], order) - 1
        errors = table["std_error"] / np.take(answer["se"], order) - 1
        return max(estimates.abs().max() / 0.01, errors.abs().max() / 0.03)
    if "gcv" in answer:
        return (fit.gcv / answer["gcv"][0] - 1) / 0.1
    if "deviance" in answer:
        return (fit.aic - answer["deviance"][0] - 2 * answer["edf"][0]) / 2
    theirs, error = (np.array(answer[key], float) for key in ("link", "se"))
    ours = np.asarray(fit.predict(type="link")).reshape(len(theirs), -1)
    return float(np.sqrt(np.nanmean(((ours - theirs) / error) ** 2, axis=0)).max() / 0.5)


def outcome(record: dict) -> tuple[str, str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            distance = gap(record)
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
        counts[path.stem.rpartition("_")[0], kind] += 1
        if kind != "agrees":
            print(path.stem, record["source"][0], record["call"][0], kind, detail, sep=" | ")
    print(pd.Series(counts).unstack(fill_value=0))
