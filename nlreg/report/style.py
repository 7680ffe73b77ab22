"""The settings by which a report is printed, the same in every format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypedDict

from nlreg.errors import NlregError, check_count, check_flag, check_number, suggest
from nlreg.report.labels import Given, Labels

Codes = tuple[tuple[str, float], ...]

R_CODES: Codes = (("***", 0.001), ("**", 0.01), ("*", 0.05), (".", 0.1))
_JOURNAL = {"digits": 3, "smallest_p": 0.001}


class Settings(TypedDict, total=False):
    """The keyword arguments of `Report.styled` and of every format."""

    digits: int
    stars: bool | Mapping[str, float]
    smallest_p: float
    rows: int | Literal["all"]
    notes: bool
    caption: str
    label: str
    labels: Given | Labels


@dataclass(frozen=True)
class Style:
    """Checked settings. `stars` runs from the strictest level; `rows=None` leaves it to tables.

    A `journal` has its own way with p-values. Only `on_screen` are long tables cut short. `given`
    names the settings that the user chose.
    """

    digits: int = 4
    stars: Codes = R_CODES
    smallest_p: float = 2e-16
    rows: int | Literal["all"] | None = None
    notes: bool = True
    caption: str = ""
    label: str = ""
    labels: Labels = field(default_factory=Labels)
    journal: bool = False
    on_screen: bool = False
    given: frozenset[str] = frozenset()

    def updated(self, settings: Settings) -> "Style":
        """This style with the user's settings in place of its own."""
        if not settings:
            return self
        given = {k: _checked(k, value) for k, value in settings.items() if k != "labels"}
        labels = self.labels.updated(settings.get("labels"))
        return replace(self, labels=labels, given=self.given.union(given), **given)

    def for_journal(self) -> "Style":
        """With a journal's digits and p-values, where the user has chosen none."""
        own: dict[str, Any] = {k: v for k, v in _JOURNAL.items() if k not in self.given}
        return replace(self, journal=True, labels=replace(self.labels, for_readers=True), **own)

    def within(self, outer: "Style") -> "Style":
        """This style for one part of a document, whose own chosen settings come first."""
        chosen = outer.given - {"caption", "label"}
        return replace(
            self,
            labels=self.labels.updated(outer.labels),
            on_screen=outer.on_screen,
            given=self.given | chosen,
            **{name: getattr(outer, name) for name in chosen},
        )

    @property
    def p_value_codes(self) -> Codes:
        """Those beside a column of p-values. Journals print none there."""
        return self.stars if "stars" in self.given or not self.journal else ()


def check_digits(digits: object) -> int:
    """A number of significant digits that a float can hold."""
    return check_count("digits", digits, most=17)


def _checked(name: str, value: object) -> Any:
    match name:
        case "digits":
            return check_digits(value)
        case "stars" if isinstance(value, Mapping):
            levels = {
                str(code): check_number(f"stars[{code!r}]", level, above=0, most=1)
                for code, level in value.items()
            }
            return tuple(sorted(levels.items(), key=lambda pair: pair[1]))
        case "stars":
            return R_CODES if check_flag(name, value) else ()
        case "smallest_p":
            return check_number(name, value, least=0, below=1)
        case "rows":
            return value if value == "all" else check_count("rows, unless it is 'all',", value)
        case "notes":
            return check_flag(name, value)
        case "caption":
            return "" if value is None else str(value)
        case "label":
            # A label is a key that the user's document refers to, so it cannot be escaped.
            if value is None or (isinstance(value, str) and re.fullmatch(r"[\w:./-]*", value)):
                return value or ""
            raise NlregError(
                f"label may hold only letters, digits and : . / - _, as in 'tab:wage', "
                f"not {value!r}. Free text goes in caption."
            )
    known = Settings.__annotations__
    raise NlregError(
        f"{name!r} is not a setting of reports, which are {', '.join(known)}.{suggest(name, known)}"
    )
