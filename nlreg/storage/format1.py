"""The migration from format 1 to format 2."""

import re
from typing import Any

import numpy as np
from scipy.special import chdtrc

from nlreg.storage.graph import Node

_ADDITIVE = ("lm", "glm", "rlm", "gam", "smooth_spline")
_ROWS_USED = re.compile(
    r"\d+ used(?P<weighted>, weighted)?"
    r"(?: \((?:(?P<incomplete>\d+) incomplete)?(?:, )?(?:(?P<left_out>\d+) left out)?\))?"
)


def upgrade(nodes: list[Node]) -> None:
    """Convert each record, its parts first."""
    theta_given = any(map(_gives_theta, nodes))
    for node in nodes:
        if node.kind in ("family", "multinomial"):
            _family(node, theta_given)
        elif node.kind == "estimate":
            node.fields["covariance"] = Node("covariance", node.pop("root", "extra"))
        elif node.kind in _ADDITIVE:
            _additive_model(node)
        elif node.kind == "svr_options":
            _svr_options(node)
        elif node.kind == "mars_options":
            _mars_options(node)
        if node.kind in ("additive_fit", "mars_fit") and "notes" in node.fields:
            node.fields["notes"] = [Node("remark", {"text": text}) for text in node["notes"]]
        if node.fields.get("digest") is not None:
            node.fields["digest"] = {"dict": _digest(node["digest"], node)}


def _gives_theta(node: Node) -> bool:
    """Whether these are the options of a call that fixed the negative binomial's theta."""
    family = node.fields.get("family") if node.kind.endswith("_options") else None
    if isinstance(family, Node):
        return family["theta"] is not None
    return isinstance(family, str) and re.search(r"\(.*\d", family) is not None


def _family(node: Node, theta_given: bool) -> None:
    """One kind held every family, and `theta` was also Huber's threshold."""
    name, quasi, theta, k = node.pop("distribution", "quasi", "theta", "k").values()
    node.kind = f"quasi{name}_family" if quasi else f"{name}_family"
    if name == "negative_binomial":
        node.fields |= {"theta": 1.0 if theta is None else theta, "estimated": not theta_given}
    elif name == "huber":
        node.fields |= {"k": k, "scale": None if theta is None else theta / k, "estimated": True}


def _svr_options(node: Node) -> None:
    """A call could hold arguments that its kernel ignored, which a refit would now refuse."""
    defaults = {"sigma": None, "degree": 2, "scale": None, "offset": 1.0}
    used = {"rbf": ["sigma"], "poly": ["degree", "scale", "offset"], "tanh": ["scale", "offset"]}
    node.fields |= {k: v for k, v in defaults.items() if k not in used.get(node["kernel"], [])}


def _mars_options(node: Node) -> None:
    """A call with no knots could space them, which a refit would now refuse."""
    if node["linpreds"] is True:
        node.fields["minspan"] = 0
        if node["degree"] == 1:
            node.fields["endspan"] = 0


def _additive_model(node: Node) -> None:
    """All the linear predictors shared the design's terms and one list of smooths."""
    solution = node.fields["solution"] = node.fields.pop("fit")
    design, family = node["design"], solution["family"]
    terms = {name: design[name] for name in ("intercept", "terms", "offsets")}
    terms |= {"calls": design["smooths"], **solution.pop("smooths")}
    names = family["classes"][1:] if family.kind == "multinomial_family" else [None]
    solution.fields["predictors"] = [Node("predictor", {"name": name, **terms}) for name in names]
    smoothness = solution.pop("products", "penalty")
    has_smooths = smoothness["products"] is not None
    solution.fields["smoothness"] = Node("smoothness", smoothness) if has_smooths else None


def _digest(old: Node, model: Node) -> dict[str, Any]:
    """It held the summary's tables and sentences. The numbers are read out of them."""
    counts = _ROWS_USED.fullmatch(old["rows_used"]).groupdict()  # type: ignore[union-attr]
    row_counts = {name: int(counts[name] or 0) for name in ("incomplete", "left_out")}
    digest: dict[str, Any] = old.pop("nobs", "deviance", "null_deviance") | {
        "row_counts": Node("row_counts", row_counts | {"weighted": bool(counts["weighted"])}),
        "permutation_rises": old["permutation_importance"]["measure"],
        "fold_scores": None,
        "has_trials": model["design"]["outcome"] is not None and _has_trials(model),
        "checks": [],
    }
    for name in ("rmse", "loocv", "quantization_error", "topographic_error"):
        if name in old["statistics"]["dict"]:
            digest[name] = old["statistics"]["dict"][name]["value"]
    if model.kind in _ADDITIVE:
        return (
            digest
            | _additive_digest(old, model)
            | {"checks": _overdispersion(digest, model["solution"])}
        )
    digest["pearson"] = digest["deviance"]
    tables = {part["name"]: part for part in old["tables"] if part.kind == "report_table"}
    digest["slopes"] = _slopes(tables["slopes"]) if "slopes" in tables else None
    if old["conformal_scores"] is not None:
        digest["conformal_scores"] = old["conformal_scores"]
    if model.kind == "nnet":
        digest["edf"] = old["edf"]
    elif model.kind == "svr":
        digest["support_count"] = old["statistics"]["dict"]["n_support"]["value"]
    elif model.kind in ("som", "unsupervised_som"):
        units = _columns(tables["coefficients"])
        order = np.argsort([int(name.removeprefix("unit ")) for name in units["term"]])
        digest["unit_counts"] = np.array(units["count"], np.int64)[order]
    return digest


def _additive_digest(old: Node, model: Node) -> dict[str, Any]:
    predictors = model["solution"]["predictors"]
    digest = {
        "loglik": old["loglik"],
        "column_means": np.tile(old["column_means"], len(predictors)),
        "has_constant": model["design"]["intercept"],
        "null_spaces": [None] * len(predictors),
        "outlier_scores": None,
    }
    for part in old["tables"]:
        if part.kind == "report_note":  # "Down-weighted rows: 1,234 of ..."
            digest["down_weighted_count"] = int(part["text"].split()[2].replace(",", ""))
    return digest


def _has_trials(model: Node) -> bool:
    return model["design"]["outcome"]["label"].startswith("cbind(")


def _overdispersion(digest: dict[str, Any], solution: Node) -> list[Node]:
    """The one check that a summary made, of a Poisson fit."""
    df = digest["nobs"] - solution["estimate"]["edf"].sum()
    if solution["family"].kind != "poisson_family" or df < 1:
        return []
    misfit = min(solution["pearson"], digest["deviance"])
    fields = {"name": "overdispersion", "along": "", "size": float(solution["pearson"] / df)}
    p_value = float(chdtrc(df, misfit))
    return [
        Node(
            "check",
            fields | {"p_value": p_value, "failed": bool(misfit >= 2 * df and p_value <= 0.001)},
        )
    ]


def _columns(table: Node) -> dict[str, list[Any]]:
    return {column["name"]: column["values"] for column in table["columns"]}


def _slopes(table: Node) -> Node:
    columns = _columns(table)
    per_unit, per_deviation = (
        np.array([float(v["float"] if isinstance(v, dict) else v) for v in columns[name]])
        for name in ("slope", "slope_per_sd")
    )
    fields = {"per_unit": per_unit, "per_deviation": per_deviation}
    return Node("slopes", {"variables": columns["variable"], **fields})
