"""From the user's `family=` and response column to the numbers that a solver fits."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nlreg.errors import DataError, NlregError, check_choice, check_number
from nlreg.formula.sample import Sample
from nlreg.records import Floats, record
from nlreg.solvers.families import DISTRIBUTIONS, LINKS, Family
from nlreg.solvers.multinomial import Multinomial
from nlreg.terms.columns import Factor

_ALIASES = {
    "normal": "gaussian",
    "nb": "negative_binomial",
    "negbin": "negative_binomial",
    "multinom": "multinomial",
    "quasi": "quasigaussian",
}
_QUASI = ("gaussian", "binomial", "poisson", "gamma", "inverse_gaussian")
# R's quasi(variance=), as the distribution that has that variance.
_VARIANCES = dict(zip(("constant", "mu(1-mu)", "mu", "mu^2", "mu^3"), _QUASI, strict=True))
_R_CALL = re.compile(r"([\w.]+)\s*\((.*)\)")


def resolve_family(family: Any, link: Any = None) -> Family:
    """The family named by a string, by R's call (`"Gamma(link=log)"`) or by statsmodels' object."""
    if isinstance(family, Family):
        name, arguments = "quasi" * family.quasi + family.distribution, {"link": family.link}
        arguments |= {"theta": family.theta} if family.theta else {}  # type: ignore[dict-item]
    elif isinstance(family, str):
        name, arguments = _read_call(family)
        if link and arguments.get("link", _link_name(link)) != _link_name(link):
            raise NlregError(f"family={family!r} and link={link!r} disagree. Give the link once.")
    else:
        name, arguments = _read_statsmodels(family)
    name = name.lower().replace(".", "_").replace(" ", "_")
    if name == "quasi":
        variance = arguments.pop("variance", "constant")
        name += _VARIANCES[check_choice("variance", variance, _VARIANCES)]
        arguments.setdefault("link", "identity")
    name = _ALIASES.get(name, name)
    check_choice("family", name, [*DISTRIBUTIONS, *(f"quasi{base}" for base in _QUASI)])
    distribution = name.removeprefix("quasi")
    links = DISTRIBUTIONS[distribution][1]
    stated = arguments.pop("link", links[0])
    link = check_choice(f"The link of the {name} family", _link_name(link or stated), links)
    theta = None
    if distribution == "negative_binomial" and "theta" in arguments:
        theta = check_number("theta", _number(arguments.pop("theta")), above=0)
    if arguments:
        raise NlregError(f"The {name} family has no argument {next(iter(arguments))!r}.")
    kind = Multinomial if distribution == "multinomial" else Family
    return kind(distribution, link, name.startswith("quasi"), theta)


def _number(value: Any) -> Any:
    try:
        return float(value)
    except ValueError:
        return value


def _read_call(text: str) -> tuple[str, dict[str, Any]]:
    call = _R_CALL.fullmatch(text.strip())
    if not call:
        return text, {}
    arguments = {}
    for argument in filter(None, re.sub(r"[\s\"']", "", call[2]).split(",")):
        key, _, value = argument.rpartition("=")
        arguments[key or ("link" if value in LINKS else "theta")] = value
    return call[1], arguments


def _read_statsmodels(family: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(family, type):
        family = family()
    for name, (class_name, _) in DISTRIBUTIONS.items():
        if type(family).__name__ == class_name:
            shape = {"theta": 1 / family.alpha} if name == "negative_binomial" else {}
            return name, {"link": family.link, **shape}
    raise NlregError(
        f"family must be a name such as 'binomial', or statsmodels' object for one of "
        f"{', '.join(DISTRIBUTIONS)}; not {family!r}."
    )


def _link_name(link: Any) -> Any:
    names = {class_name: name for name, class_name in LINKS.items()}
    return names.get(type(link).__name__, link)


@record("family_options")
class FamilyOptions:
    """The arguments `family` and `link`, checked and kept as plain values."""

    family: Any = "gaussian"
    link: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "link", self.link and _link_name(self.link))
        if not isinstance(self.family, str):
            object.__setattr__(self, "family", resolve_family(self.family))
        resolve_family(self.family, self.link)

    @property
    def resolved(self) -> Family:
        return resolve_family(self.family, self.link)


@dataclass(frozen=True)
class Response:
    """What is fitted. A binomial `y` is a proportion, whose `trials` are among its `weights`."""

    family: Family
    y: Floats
    weights: Floats
    trials: Floats | None = None


def read_response(sample: Sample, family: Family) -> Response:
    """The sample's response, checked against the family's range."""
    y, weights = sample.y, sample.weights
    label, distribution = sample.design.response_label, family.distribution
    if y is None:
        raise NlregError("This model has no response: its formula has nothing left of the ~.")
    if distribution == "multinomial" and not isinstance(y, Factor):
        values, codes = np.unique(y, return_inverse=True)
        if y.ndim > 1 or (values % 1).any():
            raise DataError(
                f"The multinomial family needs classes, but {label} holds measurements. Group "
                f"them with cut({label}, 3), or use another family."
            )
        y = Factor(codes, tuple(f"{value:.0f}" for value in values))
    if isinstance(y, Factor):
        return _read_classes(y, weights, family, label)
    if y.ndim > 1:
        if distribution != "binomial" or y.shape[1] != 2:
            raise DataError(
                f"The response {label} has {y.shape[1]} columns. Fit one at a time, or use "
                "cbind(successes, failures) with family='binomial'."
            )
        _require(y >= 0, y, label, family, "counts of 0 or more")
        trials = y.sum(axis=1)
        share = np.divide(y[:, 0], trials, out=np.zeros(len(y)), where=trials > 0)
        return Response(family, share, weights * trials, trials)
    if distribution == "binomial":
        wanted = "values from 0 to 1 (or two classes, or cbind(successes, failures))"
        _require((y >= 0) & (y <= 1), y, label, family, wanted)
    elif distribution in ("poisson", "negative_binomial"):
        _require(y >= 0, y, label, family, "values of 0 or more")
    elif distribution in ("gamma", "inverse_gaussian"):
        _require(y > 0, y, label, family, "values above 0")
    elif family.link in ("log", "sqrt") and y.max() <= 0:
        raise DataError(
            f"The {family.link} link needs a positive mean, but no {label} is above 0. "
            "Use link='identity'."
        )
    return Response(family, y, weights)


def _read_classes(y: Factor, weights: Floats, family: Family, label: str | None) -> Response:
    count = len(y.levels)
    if family.distribution not in ("binomial", "multinomial"):
        fitting = "binomial" if count <= 2 else "multinomial"
        raise DataError(
            f"The response {label} holds classes "
            f"({', '.join(y.levels[:3])}{', ...' * (count > 3)}), "
            f"but this model needs numbers. Use gam() or glm() with family={fitting!r}."
        )
    if count < 2:
        raise DataError(
            f"The response {label} has the one class {y.levels[0]!r} in the rows used; "
            "it needs two. Check subset= and missing values."
        )
    if family.distribution == "binomial" and count > 2:
        raise DataError(
            f"The response {label} has {count} classes, but the binomial family takes two. "
            f"Use family='multinomial', or a response such as I({label} == {y.levels[0]!r})."
        )
    return Response(replace(family, classes=y.levels), y.codes.astype(float), weights)


def _require(valid: Any, y: Floats, label: str | None, family: Family, wanted: str) -> None:
    if not valid.all():
        raise DataError(
            f"The {family.name} family needs {wanted}, but the response {label} has "
            f"{np.count_nonzero(~valid):,} that are not, such as {y[~valid][0]:g}. Leave those "
            "rows out, or use another family."
        )
