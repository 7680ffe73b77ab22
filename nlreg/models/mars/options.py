"""The arguments of mars(), and their checks."""

import numpy as np

from nlreg.errors import DataError, NlregError, check_count, check_flag, check_number, suggest, warn
from nlreg.families import Family, Response, resolve_family
from nlreg.formula.design.design import Design
from nlreg.formula.language.algebra import expand
from nlreg.formula.language.parser import parse_formula
from nlreg.models.mars.from_design import column_terms
from nlreg.models.mars.penalty import earth_penalty
from nlreg.records import Bools, record

MOST_TERMS, MOST_MODELS = 1001, 10_000
# The information of the coefficients grows as the square of the number of classes.
MOST_CLASSES = 50


@record("mars_options")
class MarsOptions:
    """The arguments of `mars`."""

    degree: int
    nk: int | None
    nprune: int | None
    penalty: float | None
    thresh: float
    minspan: int
    endspan: int
    linpreds: bool | tuple[str, ...]
    family: Family | None
    link: str | None
    limit_terms: bool = False
    shrink: bool | None = None
    bag: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        nk, nprune, penalty, linpreds = self.nk, self.nprune, self.penalty, self.linpreds
        family = None
        if self.family is not None or self.link is not None:
            family = resolve_family("gaussian" if self.family is None else self.family, self.link)
            is_for_classes = family.is_multivariate and family.has_class_columns
            is_plain = family.mean_is_expected and not (family.is_multivariate or family.is_robust)
            if not (is_plain or is_for_classes):
                raise NlregError(f"mars() does not fit the {family.name} family. Use gam().")
        if penalty is not None:
            if np.array_equal(penalty, -1):  # earth's code for no penalty at all
                penalty = -1.0
            else:
                penalty = check_number("penalty", penalty, least=0)
        if not isinstance(linpreds, bool):
            linpreds = tuple(map(str, np.atleast_1d(() if linpreds is None else linpreds)))
        self.__dict__.update(
            degree=check_count("degree", self.degree),
            nk=None if nk is None else check_count("nk", nk, most=MOST_TERMS),
            nprune=None if nprune is None else check_count("nprune", nprune),
            penalty=penalty,
            thresh=check_number("thresh", self.thresh, least=0, below=1),
            minspan=check_count("minspan", self.minspan or 0, least=-(10**9), most=10**9),
            endspan=check_count("endspan", self.endspan or 0, least=0, most=10**9),
            linpreds=linpreds,
            family=family,
            limit_terms=check_flag("limit_terms", self.limit_terms),
            link=None if self.link is None or family is None else family.link,
            shrink=None if self.shrink is None else check_flag("shrink", self.shrink),
            bag=None
            if self.bag is None
            else check_count("bag", self.bag, least=0, most=MOST_MODELS) or None,
            seed=check_count("seed", self.seed, least=0),
        )

    def shrinks(self, family: Family) -> bool:
        """Whether the coefficients get a ridge penalty. A binomial family by name is earth's."""
        can_shrink = family.is_categorical and not family.can_overstep
        if self.shrink and not can_shrink:
            raise NlregError(
                f"shrink=True is for the probabilities of classes, not for {family.phrase}."
            )
        if self.shrink is not None:
            return self.shrink
        return can_shrink and (self.family is None or family.is_multivariate or bool(self.bag))

    @property
    def least_penalty(self) -> float:
        """`penalty`, or its default where rows are many."""
        return earth_penalty(self.degree) if self.penalty is None else self.penalty


def linear_columns(design: Design, linpreds: bool | tuple[str, ...]) -> Bools:
    """The columns that `linpreds` names, by their variable or by their term."""
    terms = column_terms(design)
    if isinstance(linpreds, bool):
        return np.full(len(terms), linpreds)
    known = [name for term in design.terms for name in (*term.variables, term.label)]
    for name in linpreds:
        if name not in known:
            raise NlregError(
                f"linpreds names {name!r}, which is not a predictor.{suggest(name, known)}"
            )
    named = set(linpreds)
    return np.array([not named.isdisjoint((*term.variables, term.label)) for term in terms], bool)


def check_classes(response: Response, design: Design) -> None:
    """Refuse one class, too many, or an offset that belongs to no one of them."""
    family, y, label = response.family, response.y, design.response_label
    if not family.is_categorical:
        return
    if not family.classes and (y.max() == 0 or y.min() == 1):
        raise DataError(
            f"The response {label} has the one class {y.max():.0f} in the rows used; it needs two. "
            "Check subset= and missing values."
        )
    if len(family.classes) > MOST_CLASSES:
        raise DataError(
            f"The response {label} has {len(family.classes):,} classes, and the limit is "
            f"{MOST_CLASSES}. Merge rare classes. If it holds numbers as text, convert it with "
            "pd.to_numeric."
        )
    if family.is_multivariate and design.offsets:
        raise NlregError(
            f"An offset is ambiguous when {label} has more than two classes. Make its variable an "
            "ordinary predictor."
        )


def check_used(options: MarsOptions, design: Design) -> None:
    """Refuse a span that can have no effect, and warn that `- 1` in the formula is ignored."""
    unused = {"minspan": options.minspan, "endspan": options.endspan if options.degree == 1 else 0}
    for name, value in unused.items():
        if value and options.linpreds is True:
            raise NlregError(f"{name} places knots, and linpreds=True allows none. Give only one.")
    if not expand(design.formula, *parse_formula(design.formula), None).intercept:
        warn("A MARS model always has an intercept, so it was kept. Remove the - 1 or + 0.")
