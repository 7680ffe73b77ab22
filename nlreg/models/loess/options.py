"""The arguments of loess()."""

from nlreg.errors import NlregError, check_choice, check_count, check_flag, check_number
from nlreg.records import record

DEGREE_NAMES = ("constant", "linear", "quadratic")


@record("loess_options")
class LoessOptions:
    """`span` is a number or "GCV"."""

    span: float | str
    degree: int
    family: str
    parametric: tuple[str, ...]
    normalize: bool
    surface: str

    def __post_init__(self) -> None:
        span, names = self.span, self.parametric or ()
        if not isinstance(names, str | list | tuple) or not all(isinstance(n, str) for n in names):
            raise NlregError(f"parametric must be the names of predictors, not {names!r}.")
        if isinstance(span, str) and span.upper() != "GCV":
            raise NlregError(f"span must be a number above 0 or 'GCV', not {span!r}.")
        checked = {
            "span": "GCV" if isinstance(span, str) else check_number("span", span, above=0),
            "degree": check_count("degree", self.degree, least=0, most=2),
            "family": check_choice("family", self.family, ("gaussian", "symmetric")),
            "parametric": (names,) if isinstance(names, str) else tuple(names),
            "normalize": check_flag("normalize", self.normalize),
            "surface": check_choice("surface", self.surface, ("interpolate", "direct")),
        }
        self.__dict__.update(checked)
        if names and self.degree == 0:
            raise NlregError("With degree=0 a parametric predictor has no effect. Use 1 or 2.")
