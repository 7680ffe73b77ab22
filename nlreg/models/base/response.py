"""The response as a family reads it, and the scale that it is modelled on."""

import re
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.columns import Factor
from nlreg.errors import DataError, NlregError, first_few
from nlreg.families import Family, Response
from nlreg.formula.design.design import Design
from nlreg.formula.sample import Sample
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.report.rounding import format_number

_SCORING_STEPS = 200
_MOST_CLASSES = 200


def read_response(sample: Sample, family: Family) -> Response:
    """The sample's response, checked against the family's range."""
    if sample.y is None:
        raise NlregError("This model has no response: its formula has nothing left of the ~.")
    return family.read(sample.y, sample.weights, sample.design.response_label or "")


def check_class_count(family: Family, label: str) -> None:
    """The work for each row grows as the square of the number of classes."""
    if (count := len(family.classes)) > _MOST_CLASSES:
        raise DataError(
            f"The response {label} has {count:,} classes, and the limit is {_MOST_CLASSES}. Merge "
            "rare classes. If it holds numbers as text, convert it with pd.to_numeric."
        )


def constant_fit(response: Response, offset: Floats | None) -> Floats:
    """The means of the model that has only a constant and the offset, by Fisher scoring."""
    family, y, weights = response.family, response.y, response.weights
    overall = np.average(family.observed(y), axis=0, weights=weights)
    means = np.repeat([overall], len(y), axis=0)
    if offset is None or not family.possible(means).all():
        return means
    # From the largest offset, no mean starts so high that it overflows.
    link = (family.linear_predictor(means).T + offset - offset.max()).T
    for _ in range(_SCORING_STEPS):
        score, information = family.derivatives(y, family.mean(link), weights)
        step = np.linalg.solve(np.atleast_2d(information.sum(axis=0)), np.ravel(score.sum(axis=0)))
        link += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-10:
            break
    return family.mean(link)


def new_response(design: Design, family: Family, newdata: Any) -> Floats:
    """The response of new rows, as the numbers that were fitted; NaN where it is missing."""
    y = design.response(newdata)
    if isinstance(y, Factor):
        return np.where(y.codes < 0, np.nan, y.codes)
    if family.has_class_columns:  # numbered classes
        codes = pd.Index(np.array(family.classes, float)).get_indexer(pd.Index(y))
        return np.where(codes < 0, np.nan, codes)
    if y.ndim == 1:
        return y
    with np.errstate(invalid="ignore"):
        return y[:, 0] / y.sum(axis=1)


def check_exponentiable(design: Design, family: Family) -> None:
    """Refuse a scale on which the exponential of a difference is no ratio of anything."""
    label = design.response_label or ""
    is_log = family.link == "identity" and re.fullmatch(r"log\((?:[^(),]|\([^()]*\))*\)", label)
    if not (is_log or {*family.link_names} <= {"log", "logit", "cloglog"}):
        raise NlregError(
            "exponentiate=True gives ratios for a log, logit or cloglog link, or a response such "
            f"as log(y). This model has the {family.link_names[0]} link and the response {label}."
        )


def classes_field(family: Family, label: str) -> doc.Field:
    """The summary's line that names a categorical response's event, or all its classes."""
    if family.has_class_columns:
        return doc.Field("Classes", f"{len(family.classes)}: {first_few(family.classes, 12)}")
    other, event = family.classes or ("0", "1")
    return doc.Field("Event", f"{label} = {event}, against {other}")


def family_field(family: Family) -> doc.Field:
    """The summary's line that names the family, its own parameters and the link."""
    values = ", ".join(f"{name} = {format_number(at)}" for name, at in family.parameters.items())
    name = f"{family.name} ({values})" if values else family.name
    links = f"{family.link} link"
    if len(family.link_names) > 1:
        links = f"links {', '.join(family.link_names)}"
    return doc.Field("Family", f"{name}, {links}")
