"""From the user's `family=` and `link=` to a family."""

import re
from dataclasses import replace
from typing import Any

from nlreg.errors import NlregError, suggest
from nlreg.families.base import FAMILIES, Family
from nlreg.families.links import LINKS, exponent, of_power
from nlreg.families.not_offered import GAMLSS, refusal

_R_CALL = re.compile(r"([\w.]+)\s*\((.*)\)")
# Its name, if it has one, and its value, within whose brackets a comma does not end it.
_ARGUMENT = re.compile(r"(?:([\w.]+)=)?((?:\([^()]*\)|[^,])+)")
_R_VECTOR = re.compile(r"(?:c|list)\((.*)\)")
_R_CONSTANTS = {"TRUE": True, "T": True, "FALSE": False, "F": False}
_STATSMODELS = {
    "Gaussian": "gaussian",
    "Binomial": "binomial",
    "Poisson": "poisson",
    "Gamma": "gamma",
    "InverseGaussian": "inverse_gaussian",
    "NegativeBinomial": "negative_binomial",
    "Tweedie": "tweedie",
}


def resolve_family(family: Any, link: Any = None) -> Family:
    """The family that is meant by a name, by R's call as a string (`"Gamma(link=log)"`), by
    statsmodels' object, or by a `Family` of the user's own."""
    link = link and link_name(link)
    if isinstance(family, type):
        family = family.from_arguments() if issubclass(family, Family) else family()
    if isinstance(family, Family):
        return replace(family, link=link) if link else family
    if isinstance(family, str):
        name, arguments = _read_call(family)
        if link and arguments.get("link", link) != link:
            raise NlregError(f"family={family!r} and link={link!r} disagree. Give the link once.")
    else:
        name, arguments = _read_statsmodels(family)
    return FAMILIES[name][0](**arguments | ({"link": link} if link else {}))


def link_name(link: Any) -> Any:
    """R's name for one of statsmodels' links. Anything else is left to be refused."""
    if type(link).__module__.startswith("statsmodels."):
        names = {class_name: name for name, class_name in LINKS.items()}
        if type(link).__name__ == "Power":
            return of_power(link.power)
        return names.get(type(link).__name__, link)
    return link


def _read_call(text: str) -> tuple[str, dict[str, Any]]:
    call = _R_CALL.fullmatch(text.strip())
    written = call[1] if call else text
    name = written.lower().replace(".", "_").replace(" ", "_")
    if written in GAMLSS or name not in FAMILIES:
        raise NlregError(refusal(written, name, FAMILIES))
    given = _ARGUMENT.findall(re.sub(r"[\s\"']", "", call[2])) if call else []
    return name, _match_arguments(name, given)


def _match_arguments(name: str, given: list[tuple[str, str]]) -> dict[str, Any]:
    """As in R: by a name or the start of one, and then by position."""
    formals, arguments, unnamed = FAMILIES[name][1], {}, []
    for key, value in given:
        key = key.replace(".", "_") or (
            "link" if value in LINKS or exponent(value) is not None else ""
        )
        matches = [key] if key in formals else [each for each in formals if each.startswith(key)]
        if not key:
            unnamed.append(value)
        elif len(matches) != 1:
            raise NlregError(f"The {name} family has no argument {key!r}.{suggest(key, formals)}")
        elif matches[0] in arguments:
            raise NlregError(f"The {name} family's {matches[0]} is given twice.")
        else:
            arguments[matches[0]] = value
    left = [formal for formal in formals if formal not in arguments]
    if len(unnamed) > len(left):
        raise NlregError(f"The {name} family has no argument for {unnamed[len(left)]!r}.")
    arguments |= zip(left, unnamed, strict=False)
    return {key: _value(text) for key, text in arguments.items() if text != "NULL"}


def _value(text: str) -> Any:
    """A number, a flag or a word; or a tuple of them, for R's c() and list()."""
    if vector := _R_VECTOR.fullmatch(text):
        return tuple(_value(each) for _, each in _ARGUMENT.findall(vector[1]))
    try:
        return float(text.removesuffix("L"))
    except ValueError:
        return _R_CONSTANTS.get(text, text)


def _read_statsmodels(family: Any) -> tuple[str, dict[str, Any]]:
    kind = type(family)
    own = kind.__module__.startswith("statsmodels.") and kind.__name__ in _STATSMODELS
    # A Tweedie's variance function is made anew for its power.
    if not own or (kind.__name__ != "Tweedie" and type(family.variance) is not type(kind.variance)):
        raise NlregError(
            "family must be a name such as 'binomial', a subclass of nlreg.families.Family, or "
            f"statsmodels' own {', '.join(_STATSMODELS)}; not {family!r}."
        )
    name, arguments = _STATSMODELS[kind.__name__], {"link": link_name(family.link)}
    if "theta" in FAMILIES[name][1]:
        arguments["theta"] = 1 / family.alpha
    if "var_power" in FAMILIES[name][1]:
        arguments["var_power"] = family.var_power
    return name, arguments
