"""The protocol of a family. Fitting, tests, residuals and scores are written against it alone."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform

import numpy as np

from nlreg.data.chunks import Chunks
from nlreg.data.columns import Column, Factor
from nlreg.errors import DataError, check_choice, first_few
from nlreg.families import links
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import blocks
from nlreg.records import (
    Bools,
    Floats,
    Ints,
    record,
    require,
)

EPSILON = float(np.finfo(float).eps)
# The linear predictor at which a mean of EPSILON is reached, by the log or the logit link.
CLIPPED = -math.log(EPSILON)
# A probability or a mean count this near its limit may be on its way there.
EDGE = 1e-6


@dataclass(frozen=True)
class Response:
    """What is fitted. A binomial `y` is a proportion, whose `trials` are among its `weights`."""

    family: "Family"
    y: Floats
    weights: Floats
    trials: Floats | None = None

    def take(self, rows: Ints) -> Self:
        trials = None if self.trials is None else self.trials[rows]
        return replace(self, y=self.y[rows], weights=self.weights[rows], trials=trials)


class Totals(NamedTuple):
    """Sums over all the rows, for methods that see only a chunk of them."""

    rows: int
    observations: int  # the rows whose weight is not zero
    weight: float
    inverse_weight: float
    positive_rows: int
    positive_y: float


class ExactFit(NamedTuple):
    """Coefficients that a family found by a method of its own, and the steps that it took."""

    coefficients: Floats
    family: "Family"
    steps: int


class FittedRows(NamedTuple):
    """A chunk's responses and weights, and their fit.

    `variance` is the linear predictor's, and `shift` how far it would move for a unit rise in the
    slope of the log-determinant. Both are None unless the marginal likelihood is wanted.
    """

    y: Floats
    mean: Floats
    weights: Floats
    variance: Floats | None = None
    shift: Floats | None = None


class Fit(NamedTuple):
    """The present fit, from which a family estimates its own parameters."""

    chunks: Chunks
    rows: Callable[[Any], FittedRows]  # of a chunk


@record("family")
class Family:
    """A distribution for the response, and the link from its mean to the linear predictor.

    A family of one linear predictor supplies `name`, `links`, `mean_range`, `check`, `variance`
    and `distribution`. The rest follows from those, and may be replaced.

    `mean` is the inverse link of the linear predictors, and is what the other methods take. Where
    that is not the mean of the response, `expected` gives what users see.

    `classes` are the labels of a categorical response, the baseline first. `estimated` says that
    the family's own parameters come from the data.
    """

    link: str = ""
    classes: tuple[str, ...] = field(default=(), kw_only=True)
    estimated: bool = field(default=False, kw_only=True)

    name: ClassVar[str]  # as a summary prints it
    in_full: ClassVar[str] = ""  # as a paper's Methods name and cite it, if `title` will not do
    links: ClassVar[tuple[str, ...]]  # the default first
    arguments: ClassVar[tuple[str, ...]] = ("link",)  # of R's call, in their order
    mean_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    canonical_link: ClassVar[str | None] = None  # under which Fisher's step is Newton's

    known_dispersion: ClassVar[bool] = True
    has_likelihood: ClassVar[bool] = True
    is_discrete: ClassVar[bool] = False
    is_categorical: ClassVar[bool] = False  # the mean is the probability of a class
    is_multivariate: ClassVar[bool] = False  # `mean` and the linear predictor have columns
    shares_formula: ClassVar[bool] = False  # one formula serves all the linear predictors
    mean_is_expected: ClassVar[bool] = True  # `expected` is `mean` itself
    # If not, the deviance is −2 times the log-likelihood, and only its changes mean anything.
    has_saturated_fit: ClassVar[bool] = True
    # If not, errors and tests allow for the estimate of its own parameters: see `Entangled`.
    has_orthogonal_parameters: ClassVar[bool] = True
    has_additive_error: ClassVar[bool] = False  # the response is its mean plus noise
    is_least_squares: ClassVar[bool] = False  # the deviance is the sum of squared residuals
    is_survival: ClassVar[bool] = False  # the response is a time that may be censored
    is_robust: ClassVar[bool] = False  # far rows are down-weighted
    overdispersed: ClassVar[str] = "'quasi'"  # what to use if the counts vary more than it allows
    # A deviance below this share of the null deviance is rounding error.
    exact_share: ClassVar[float] = 1e-24

    def __post_init__(self) -> None:
        link = links.usual_name(self.link or self.links[0])
        # A family that can take the square root of its mean can take any positive power.
        if not ("sqrt" in self.links and (links.exponent(link) or 0) > 0):
            link = check_choice(f"The link of the {self.name} family", link, self.links)
        object.__setattr__(self, "link", link)

    def validate(self) -> None:
        require(self.is_multivariate or len(self.classes) in (0, 2), "there are too many classes")

    @classmethod
    def from_arguments(cls, **arguments: Any) -> "Family":
        """The family that R's call with these `arguments` means."""
        return cls(**arguments)

    # ---- Names ----

    @property
    def phrase(self) -> str:
        """The family and the link, for a sentence."""
        return f"{self.in_full or self.title} and the {self.link} link"

    @property
    def title(self) -> str:
        """The family, for a sentence."""
        name = re.sub(r"\b(gaussian|poisson)\b", lambda found: found[0].title(), self.name)
        return f"the {name} family"

    @property
    def parameters(self) -> dict[str, float]:
        """The family's own parameters by name, such as the negative binomial's theta."""
        return {}

    @property
    def estimated_count(self) -> int:
        """How many of them, with any dispersion, come from the data."""
        own = len(self.parameters) if self.estimated else 0
        return own + (0 if self.known_dispersion else 1)

    # ---- The response ----

    def read(self, y: Column, weights: Floats, label: str) -> Response:
        """The response, which is called `label`, as the numbers that are fitted."""
        if isinstance(y, Factor):
            suited = "binomial" if len(y.levels) <= 2 else "multinomial"
            raise DataError(
                f"The response {label} holds classes ({first_few(y.levels, 3)}), but this model "
                f"needs numbers. Use gam() or glm() with family={suited!r}."
            )
        if y.ndim > 1:
            raise DataError(
                f"The response {label} has {y.shape[1]} columns. Fit one at a time, or use "
                "cbind(successes, failures) with family='binomial'."
            )
        self.check(y, label)
        return Response(self, y, weights)

    def check(self, y: Floats, label: str) -> None:
        """Refuse a numeric response that is outside the family's range."""

    def require(
        self, valid: Bools, y: Floats, label: str, wanted: str, cure: str = "use another family"
    ) -> None:
        """Refuse the response unless every value is `valid`, which is to say `wanted`."""
        if not valid.all():
            raise DataError(
                f"The {self.name} family needs {wanted}, but the response {label} has "
                f"{np.count_nonzero(~valid):,} that are not, such as {y[~valid][0]:g}. Leave those "
                f"rows out, or {cure}."
            )

    def observed(self, y: Floats) -> Floats:
        """The response in the shape of its mean."""
        return y

    # ---- The link ----

    @property
    def predictor_names(self) -> tuple[str | None, ...]:
        """A name for each linear predictor; None where there is only one."""
        return (None,)

    @property
    def predictors(self) -> int:
        return len(self.predictor_names)

    @property
    def link_names(self) -> tuple[str, ...]:
        """The link of each linear predictor."""
        return (self.link,)

    @property
    def has_class_columns(self) -> bool:
        """Whether `expected` has a column for each of the `classes`."""
        return False

    def columns(self, scale: str) -> tuple[str, ...]:
        """The names of the columns on the "link" or "response" scale; none if there is just one."""
        if scale == "response":
            return self.classes if self.has_class_columns else ()
        return tuple(filter(None, self.predictor_names))

    @property
    def column_kind(self) -> str:
        """What each of the `columns` is, as a table's heading or a legend's title."""
        return "class" if self.classes else "parameter"

    def predictor_label(self, position: int, response: str) -> str:
        """What a linear predictor is, for an axis or a sentence."""
        if self.link == "identity":
            return response
        return "log odds" if self.link == "logit" else links.applied(self.link, response)

    def ratio_name(self, position: int) -> str:
        """What the exponential of a coefficient of this linear predictor is; "" if no ratio."""
        link = self.link if self.classes else self.link_names[position]
        if self.is_survival or (link == "cloglog" and self.is_categorical):
            return "hazard ratio"
        if link == "logit":
            return "odds ratio"
        if link != "log":
            return ""
        if self.is_discrete:
            return "risk ratio" if self.is_categorical else "rate ratio"
        return "ratio of means" if self.mean_is_expected else "ratio"

    @property
    def legend(self) -> str:
        """What the linear predictors stand for, if the link does not say; without a full stop."""
        return ""

    @property
    def is_identity(self) -> bool:
        """Whether the scales of the link and of the response are the same."""
        return self.link == "identity" and self.mean_is_expected

    @property
    def is_linear(self) -> bool:
        """Whether one least-squares solve is the whole fit."""
        return self.is_least_squares and self.link == "identity"

    def linear_predictor(self, mean: Floats) -> Floats:
        return links.linear_predictor(self.link, mean)

    def mean(self, eta: Floats) -> Floats:
        """The inverse link. A mean that cannot be zero is not rounded to it."""
        mean = links.inverse(self.link, eta)
        return np.maximum(mean, 1e-100) if self.link == "log" else mean

    def slope(self, mean: Floats) -> Floats:
        """The derivative of the mean by the linear predictor."""
        return links.slope(self.link, mean)

    def expected(self, mean: Floats) -> Floats:
        """The prediction on the response's scale: its mean, or the probability of each class."""
        return mean

    def expected_at(self, eta: Floats) -> Floats:
        """The same, with a column or more, from a column for each linear predictor."""
        expected = self.expected(self.mean(eta if self.is_multivariate else eta[:, 0]))
        return expected[:, None] if expected.ndim == 1 else expected

    def expected_jacobian(self, eta: Floats) -> Floats:
        """The derivatives of `expected_at`: rows × columns × linear predictors."""
        if self.mean_is_expected:
            return self.slope(self.mean(eta))[:, :, None]
        moves = np.diag(self.steps)
        changes = [self.expected_at(eta + move) - self.expected_at(eta - move) for move in moves]
        return np.stack(changes, axis=2) / (2 * self.steps)

    def parameter_jacobian(self, eta: Floats) -> Floats:
        """Those by its own parameters, unless they are orthogonal: rows × columns × parameters."""
        raise NotImplementedError

    def expected_after(self, move: Floats, eta: Floats) -> Floats:
        """`expected_at`, once those parameters have moved."""
        raise NotImplementedError

    @property
    def steps(self) -> Floats:
        """For each linear predictor, a change that is small enough to take differences over."""
        return np.full(self.predictors, 1e-5)

    def parameter_values(self, mean: Floats, dispersion: float) -> dict[str, Floats | float]:
        """The parameters of each row's distribution, by name."""
        own = {} if self.known_dispersion else {"dispersion": dispersion}
        return {"mu": mean, **self.parameters, **own}

    def mean_limits(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest mean over an interval of the linear predictor."""
        ends = [self.mean(end) for end in links.one_branch(self.link, low, high)]
        return np.minimum(*ends), np.maximum(*ends)

    def allows(self, eta: Floats, mean: Floats) -> bool:
        """Whether every mean is one that the distribution and the link can have."""
        if links.is_root(self.link) and eta.min() < 0:
            return False
        return bool(self.mean_range[0] < mean.min() and mean.max() < self.mean_range[1])

    def possible(self, mean: Floats) -> Bools:
        """The rows whose mean the distribution can have."""
        return (self.mean_range[0] < mean) & (mean < self.mean_range[1])

    @property
    def safe_link(self) -> str:
        """The link that keeps every mean within the distribution's range."""
        return "logit" if self.mean_range[1] == 1 else "log"

    @property
    def can_overstep(self) -> bool:
        """Whether some linear predictors give no mean that the distribution can have."""
        unbounded = {"identity", "inverse", "1/mu^2", "log"} - {self.safe_link}
        is_unbounded = self.link in unbounded or links.is_root(self.link)
        return is_unbounded and math.isfinite(self.mean_range[0])

    def count_impossible(self, eta: Floats) -> int:
        """How many of these linear predictors do so."""
        if not self.can_overstep:
            return 0
        if self.link == "log":
            return int(np.sum(eta > 0))
        return int(np.sum((eta < 0) | (eta > self.mean_range[1])))

    # ---- The distribution ----

    def variance(self, mean: Floats) -> Floats:
        """The variance of a response of weight one, at dispersion one."""
        raise NotImplementedError

    def response_variance(self, mean: Floats) -> Floats:
        """What Pearson's residuals are scaled by."""
        return self.variance(mean)

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        """The distribution of `outcome`, as a frozen one of scipy.stats; None if there is none.

        It gives the distribution function, quantiles and draws.
        """
        return None

    @property
    def centiles(self) -> tuple[float, ...]:
        """The quantiles that a plot of centiles draws by default."""
        return 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97

    def outcome(self, y: Floats, weights: Floats) -> Floats:
        """What `distribution` describes: the response, or for a proportion its successes."""
        return y

    def from_outcome(self, outcome: Floats, weights: Floats) -> Floats:
        """The inverse of `outcome`."""
        return outcome

    def tails(
        self, y: Floats, mean: Floats, weights: Floats
    ) -> tuple[Floats, Floats, Floats] | None:
        """P(Y < y), P(Y = y) and P(Y > y); None if the family does not fix them.

        Each tail is computed alone, so that both keep their precision. `weights` have been divided
        by any dispersion.
        """
        if (found := self.distribution(mean, 1.0, weights)) is None:
            return None
        if not self.is_discrete:
            return found.cdf(y), np.zeros(len(y)), found.sf(y)
        whole = np.rint(counts := self.outcome(y, weights))
        if np.abs(counts - whole).max() > 1e-6:
            return None
        return found.cdf(whole - 1), found.pmf(whole), found.sf(whole)

    def chance_of_zero(self, mean: Floats, weights: Floats) -> Floats:
        """That of each row's `outcome`, if it is a count."""
        return self.distribution(mean, 1.0, weights).pmf(0)

    def kurtosis(self, mean: Floats, weights: Floats) -> Floats:
        """The excess kurtosis of such a count."""
        return self.distribution(mean, 1.0, weights).stats(moments="k")

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        """The log-likelihood of each row, were its weight one."""
        distribution = self.distribution(mean, dispersion, np.ones_like(mean))
        return distribution.logpmf(y) if self.is_discrete else distribution.logpdf(y)

    def loglik(self, response: Response, mean: Floats, deviance: float) -> float:
        """The log-likelihood, with any dispersion estimated as R's logLik estimates it."""
        if not self.has_likelihood:
            return math.nan
        dispersion = 1.0 if self.known_dispersion else deviance / response.weights.sum()
        if dispersion == 0:
            return math.inf
        return float(response.weights @ self.log_density(response.y, mean, dispersion))

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The score and the information of each row, at dispersion one.

        They are the log-likelihood's first derivative by the linear predictor, and minus the
        expected second. With several predictors a row has a vector and a matrix.
        """
        slope = self.slope(mean)
        gain = weights * slope / self.variance(mean)
        return gain * (y - mean), gain * slope

    def working(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The working weights and the working residuals of Fisher scoring."""
        score, information = self.derivatives(y, mean, weights)
        if self.is_multivariate:
            return information, np.asarray(np.linalg.solve(information, score[:, :, None])[:, :, 0])
        return information, np.divide(score, information, out=0 * score, where=information != 0)

    # ---- Measures of fit ----

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        """Each row's share of the deviance."""
        low, high = self.mean_range
        saturated = np.clip(y, low + EPSILON, high - EPSILON)
        return 2 * weights * (self.log_density(y, saturated) - self.log_density(y, mean))

    def loss(self, y: Floats, mean: Floats) -> Floats:
        """The unit deviance, less any costly part that does not depend on the mean."""
        return self.unit_deviance(y, mean)

    def deviance(self, y: Floats, mean: Floats, weights: Floats) -> float:
        # By chunks, so that the temporary arrays stay in the processor's cache.
        sums = (
            self.unit_deviance(y[at], mean[at], weights[at]).sum() for at in blocks(len(y), CHUNK)
        )
        return float(sum(sums))

    def deviance_residuals(self, y: Floats, mean: Floats, weights: Floats) -> Floats:
        """The roots of the rows' deviances, with the residuals' signs if a row has just one."""
        sizes = np.sqrt(np.abs(self.unit_deviance(y, mean, weights)))
        return sizes if mean.ndim > 1 else np.sign(y - mean) * sizes

    def deviance_size(self, deviance: float, totals: Totals) -> float:
        """What a change in the deviance is judged against."""
        return abs(deviance) if self.has_saturated_fit else totals.weight

    def clipped_deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        """What `deviance` misses where `mean` is held off the edge of its range.

        Without it, giving up on a row would cost no more however wrong its fit became.
        """
        return 0.0

    def pearson(self, y: Floats, mean: Floats, weights: Floats, edf: float) -> float:
        """The sum of squares which, over the residual df, estimates the dispersion."""
        return float(weights @ ((y - mean) ** 2 / self.variance(mean)))

    def test_inflation(self, edf: float, observations: int) -> float:
        """Where the dispersion is known, what the chi-squared of a smooth's test is divided by."""
        return 1.0

    def sigma(self, dispersion: float) -> float:
        """The residual standard deviation."""
        return math.sqrt(dispersion)

    @property
    def threshold(self) -> float:
        """The residual, in standard deviations, beyond which a row is down-weighted."""
        return math.inf

    def robustness_weights(self, residuals: Floats, weights: Floats | float) -> Floats:
        """The share of each row's weight that the fit leaves it."""
        return np.ones_like(residuals)

    @property
    def note(self) -> str:
        """What a summary should say of the family's own parameters, or ""."""
        return ""

    def noted_rows(self, y: Floats) -> int:
        """How many of these responses the `note` counts."""
        return 0

    def with_noted_rows(self, count: int) -> Self:
        """The family with that count for all the rows, where it has read only a sample."""
        return self

    # ---- Judging predictions ----

    @property
    def scoring_family(self) -> "Family":
        """The family whose deviance judges predictions, the same for every fit of this one."""
        return self

    @property
    def own_metrics(self) -> tuple[str, ...]:
        """The names of `held_out_scores`, the default first; none if that deviance will serve."""
        has_own_parameters = bool(self.parameters) and self.scoring_family is self
        if has_own_parameters or not (self.mean_is_expected and self.has_saturated_fit):
            return ("log_score",)
        return ()

    @property
    def target(self) -> str:
        """What is predicted. Scores of different targets cannot be compared."""
        return "the response"

    def atoms(self, y: Floats) -> Bools:
        """The rows whose `log_density` is that of a probability, and not of a density."""
        return np.full(len(y), self.is_discrete)

    def held_out_scores(
        self, response: Response, mean: Floats, dispersion: float
    ) -> dict[str, float]:
        """Proper scores of rows that the fit did not see (Gneiting and Raftery 2007)."""
        losses = self.held_out_losses(response, mean, dispersion)
        return {name: float(np.average(v, weights=response.weights)) for name, v in losses.items()}

    def held_out_losses(
        self, response: Response, mean: Floats, dispersion: float
    ) -> dict[str, Floats]:
        """Each row's own score, for those of them that are means over the rows."""
        each: Any = dispersion if self.known_dispersion else dispersion / response.weights
        return {"log_score": -self.log_density(response.y, mean, each)}

    # ---- Fitting ----

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        """Means to begin local scoring from: the response, moved inside the link's range."""
        needs_positive = self.link != "identity" or self.mean_range[0] == 0
        if needs_positive and 0 < totals.positive_rows < totals.rows:
            return np.maximum(y, totals.positive_y / totals.positive_rows / 10)
        return y

    def constant_mean(self, y: Floats, weights: Floats) -> float | None:
        """The fit of a constant, if that is a weighted mean."""
        return None

    def null_mean(self, y: Floats, weights: Floats) -> float | None:
        """The fit of a constant, if there is a quicker way to it than scoring."""
        return self.constant_mean(y, weights)

    def at_edge(self, mean: Floats) -> Bools:
        """The rows whose mean is so near the edge of its range that the fit may have no maximum."""
        return np.zeros(len(mean), bool)

    @property
    def has_edge(self) -> bool:
        """Whether any row can be `at_edge`."""
        return type(self).at_edge is not Family.at_edge

    @property
    def selection_dispersion(self) -> float | None:
        """The dispersion by which smoothness is judged, or None if the deviance must give it."""
        return 1.0 if self.known_dispersion else None

    def deviance_df(self, deviance: float, totals: Totals) -> float:
        """The deviance's expected value at the true means, in units of the dispersion."""
        return totals.observations

    @property
    def covariance_family(self) -> "Family":
        """The family whose working weights give the covariance of the coefficients."""
        return self

    def held(self) -> Self:
        """The family with its own parameters fixed where they are."""
        return replace(self, estimated=False)

    def for_smaller_model(self) -> Self:
        """The family with which to refit fewer terms, for a likelihood ratio."""
        return self.held() if self.has_orthogonal_parameters else self

    def has_moved(self, before: Self) -> bool:
        """Whether the family's own parameters differ from those `before` by more than rounding."""
        pairs = zip(self.parameters.values(), before.parameters.values(), strict=True)
        return not all(math.isclose(now, then, rel_tol=1e-7) for now, then in pairs)

    def reestimate(self, fit: Fit) -> Self:
        """The family with its own parameters estimated at this fit. Called if `estimated`."""
        raise NotImplementedError

    def extrapolate(self, earlier: Sequence[Self]) -> Self:
        """The family with its parameters where the `earlier` estimates and these are heading."""
        return self

    def exact_fit(self, chunks: Chunks, start: Floats, free: Ints) -> ExactFit | None:
        """The unpenalised fit by a quicker method than scoring, if there is one and it succeeds.

        It begins at the coefficients `start`, and moves those at `free`.
        """
        return None


F = TypeVar("F", bound=Family)

# What makes each family from the arguments of R's call, and the order of those, by its spellings.
FAMILIES: dict[str, tuple[Callable[..., Family], tuple[str, ...]]] = {}


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def family(*spellings: str) -> Callable[[type[F]], type[F]]:
    """Make a subclass of `Family` a record, and let `family=` name it by these spellings."""

    def register(cls: type[F]) -> type[F]:
        record(f"{spellings[0]}_family")(cls)
        FAMILIES.update(dict.fromkeys(spellings, (cls.from_arguments, cls.arguments)))
        return cls

    return register
