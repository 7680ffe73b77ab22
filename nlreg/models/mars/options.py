"""The arguments of mars(), and their checks."""

import numpy as np

from nlreg.errors import NlregError, check_count, check_flag, check_number, suggest, warn
from nlreg.families import Family, resolve_family
from nlreg.formula.design.design import Design
from nlreg.formula.language.algebra import expand
from nlreg.formula.language.parser import parse_formula
from nlreg.models.mars.from_design import column_terms
from nlreg.models.mars.penalty import earth_penalty
from nlreg.records import Bools, record

MOST_TERMS = 1001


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
    family: Family
    link: str | None
    limit_terms: bool = False

    def __post_init__(self) -> None:
        nk, nprune, penalty, linpreds = self.nk, self.nprune, self.penalty, self.linpreds
        family = resolve_family(self.family, self.link)
        if family.is_multivariate or family.is_robust or not family.mean_is_expected:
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
            link=None if self.link is None else family.link,
        )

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


def check_used(options: MarsOptions, design: Design) -> None:
    """Refuse a span that can have no effect, and warn that `- 1` in the formula is ignored."""
    unused = {"minspan": options.minspan, "endspan": options.endspan if options.degree == 1 else 0}
    for name, value in unused.items():
        if value and options.linpreds is True:
            raise NlregError(f"{name} places knots, and linpreds=True allows none. Give only one.")
    if not expand(design.formula, *parse_formula(design.formula), None).intercept:
        warn("A MARS model always has an intercept, so it was kept. Remove the - 1 or + 0.")
