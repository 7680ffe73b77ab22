"""The arguments `family` and `link`, and the response that they make of a sample."""

from typing import Any

from nlreg.errors import NlregError
from nlreg.families import Family, Response, resolve_family
from nlreg.families.spelling import link_name
from nlreg.formula.sample import Sample
from nlreg.records import record
from nlreg.report import document as doc
from nlreg.report.rounding import format_number


@record("family_options")
class FamilyOptions:
    """The arguments `family` and `link`, checked and kept as plain values."""

    family: Any = "gaussian"
    link: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "link", self.link and link_name(self.link))
        if not isinstance(self.family, str):
            object.__setattr__(self, "family", resolve_family(self.family))
        resolve_family(self.family, self.link)

    @property
    def resolved(self) -> Family:
        return resolve_family(self.family, self.link)


def read_response(sample: Sample, family: Family) -> Response:
    """The sample's response, checked against the family's range."""
    if sample.y is None:
        raise NlregError("This model has no response: its formula has nothing left of the ~.")
    return family.read(sample.y, sample.weights, sample.design.response_label or "")


def family_field(family: Family) -> doc.Field:
    """The summary's line that names the family, its own parameters and the link."""
    values = ", ".join(f"{name} = {format_number(at)}" for name, at in family.parameters.items())
    name = f"{family.name} ({values})" if values else family.name
    return doc.Field("Family", f"{name}, {family.link} link")
