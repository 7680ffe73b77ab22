"""The arguments that the additive models share."""

from dataclasses import field
from typing import Any

from nlreg.errors import check_choice
from nlreg.families import Family, resolve_family
from nlreg.families.spelling import link_name
from nlreg.models.additive.engine.sandwich import SANDWICHES
from nlreg.records import record


@record("covariance_options")
class CovarianceOptions:
    """`vcov` names a covariance other than the model's."""

    vcov: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.vcov is not None:
            check_choice("vcov", self.vcov, (*SANDWICHES, "conditional", "unconditional"))


@record("family_options")
class FamilyOptions(CovarianceOptions):
    """The arguments `family` and `link`, checked and kept as plain values."""

    family: Any = "gaussian"
    link: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "link", self.link and link_name(self.link))
        if not isinstance(self.family, str):
            object.__setattr__(self, "family", resolve_family(self.family))
        resolve_family(self.family, self.link)

    @property
    def resolved(self) -> Family:
        return resolve_family(self.family, self.link)
