"""What a solver noticed that the user should know. A fit keeps the facts, and words them here."""

from nlreg.errors import first_few
from nlreg.records import record


@record("notice")
class Notice:
    @property
    def sentence(self) -> str:
        raise NotImplementedError


@record("remark")
class Remark(Notice):
    """A notice that a file of format 1 holds only in words."""

    text: str

    @property
    def sentence(self) -> str:
        return self.text


@record("separation")
class Separation(Notice):
    """The linear predictor runs away in so many `rows`: at these `levels`, or along `variables`."""

    response: str
    several_classes: bool
    levels: tuple[str, ...]
    variables: tuple[str, ...]
    rows: int

    @property
    def sentence(self) -> str:
        what = "never takes one of its classes" if self.several_classes else "is predicted exactly"
        if self.levels:
            cause, cure = f"where {first_few(self.levels)}", "Merge or leave out these levels"
        else:
            by = first_few(self.variables, 8) or "the constant"
            cause, cure = f"in {self.rows:,} rows by {by}", "Use fewer or smoother terms"
        return (
            f"Separation: {self.response} {what} {cause}, so some coefficients are infinite in "
            f"theory and their standard errors mean nothing. Predictions are still valid. {cure}."
        )


@record("unstable_fit")
class Unstable(Notice):
    response: str

    @property
    def sentence(self) -> str:
        return (
            f"The fit of {self.response} is unstable: its lo() terms are nearly collinear with "
            "other terms in these rows. Raise the spans, drop a term, or use s()."
        )


@record("no_scale")
class NoScale(Notice):
    @property
    def sentence(self) -> str:
        return (
            "In comparison with the largest residual, the robust scale is zero. If most rows lie "
            "exactly on the fit, the other rows get no weight and the standard errors mean "
            "nothing."
        )


@record("held_by_prior")
class HeldByPrior(Notice):
    """A distribution's `parameter` is extreme in so many `rows`. A spread may have `vanished`."""

    parameter: str
    rows: int
    vanished: bool

    @property
    def sentence(self) -> str:
        if self.vanished:
            return (
                f"The fit passes through {self.rows:,} rows, where {self.parameter} has fallen to "
                "its lower limit, so the standard errors there mean nothing. Give it a simpler "
                "formula, or leave out the rows whose response is constant."
            )
        return (
            f"In {self.rows:,} rows {self.parameter} is so extreme that the likelihood may have no "
            "maximum, so a weak prior keeps it finite. Its own estimate and standard errors are "
            "only approximate."
        )


@record("long_tail")
class LongTail(Notice):
    """The smooth `term` has its `knots` at quantiles, as its variable is long-tailed."""

    term: str
    variable: str
    knots: int
    positive: bool

    @property
    def sentence(self) -> str:
        cure = f"a smooth of log({self.variable})" if self.positive else "a transformation"
        return (
            f"Most values of {self.variable} lie in a small part of its range, so {self.term} has "
            f"{self.knots} knots at quantiles. Check the extreme values, or try {cure}."
        )
