"""gamlss's families for centiles: BCCG, which is the LMS method, and BCT, with heavier tails."""

import math
from functools import cache
from typing import Any, ClassVar

import numpy as np

from nlreg.errors import NlregError
from nlreg.families.base import FAMILIES, Family, family
from nlreg.families.box_cox_distribution import (
    BoxCox,
    Normal,
    Student,
    standard_scores,
    uncut_log_density,
)
from nlreg.families.distributional import Distributional
from nlreg.families.information_table import InformationTable, rescaled
from nlreg.families.parameter_links import Link
from nlreg.records import Bools, Floats


@cache
def _table(has_tau: bool) -> InformationTable:
    """By asinh(5λ), which is finest where the cut-off begins to matter, and by log(tau)."""
    axes: tuple[Floats, ...] = (np.linspace(-3.2, 3.2, 65),)
    power, base = np.sinh(axes[0])[:, None] / 5, Normal()
    if has_tau:
        axes = (*axes, np.linspace(-0.5, 9, 64))
        power, base = power[:, None], Student(np.exp(axes[1])[:, None])
    angles = np.linspace(-5, 5, 101)
    w = np.sinh(angles)
    scores = standard_scores(w, power, base)
    if has_tau:
        scores[3] *= 1 + np.exp(axes[1])[:, None]  # which makes it nearly flat, to interpolate
    masses = np.cosh(angles) * np.exp(uncut_log_density(w, power, base))
    return InformationTable.of(axes, scores, masses)


@family("bccg")
class BoxCoxNormal(Distributional):
    """Cole and Green's (1992) L, M and S are nu, mu and sigma."""

    name = "BCCG"
    in_full = "the Box–Cox normal family (Cole and Green 1992)"
    inflation_rate = 4.0
    arguments: ClassVar[tuple[str, ...]] = ("mu_link", "sigma_link", "nu_link", "link")
    links = ("identity", "log")
    mean_range = (0.0, math.inf)
    parameter_names: ClassVar[tuple[str, ...]] = ("mu", "sigma", "nu")
    meanings: ClassVar[tuple[str, ...]] = (
        "about the median",
        "about the coefficient of variation",
        "the Box–Cox power, below 1 for a long upper tail",
    )

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        for name, link in (("sigma_link", "log"), ("nu_link", "identity"), ("tau_link", "log")):
            if arguments.get(name, link) != link:
                raise NlregError(f"The only link of {cls.name}'s {name[:-5]} is {link!r}.")
        link = arguments.get("link", arguments.get("mu_link", ""))
        if link != arguments.get("mu_link", link):
            raise NlregError(f"The {cls.name} family's link and mu.link disagree. Give it once.")
        return cls(link)

    @property
    def parameter_links(self) -> tuple[Link, ...]:
        # Once the cut-off is near the mode, the likelihood can rise without limit along a ridge.
        sigma = Link("log", usual=(math.log(1e-8), 1))
        return Link(self.link), sigma, Link("identity", usual=(-20, 20))

    def constants(self, y: Floats, weights: Floats) -> tuple[float, ...]:
        """A log-normal distribution."""
        centre = np.average(logs := np.log(y), weights=weights)
        return math.exp(centre), math.sqrt(np.average((logs - centre) ** 2, weights=weights)), 0.0

    def possible(self, mean: Floats) -> Bools:
        return super().possible(mean) & (mean[:, 0] > 0)

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        return self._box_cox(mean)

    def _box_cox(self, mean: Floats) -> BoxCox:
        mu, sigma, nu, *tau = mean.T
        if tau and (tau[0] == tau[0][:1]).all():  # as is usual, and then its functions cost nothing
            tau = [tau[0][:1]]
        return BoxCox(np.where(mu > 0, mu, np.nan), sigma, nu, Student(*tau) if tau else Normal())

    def expected(self, mean: Floats) -> Floats:
        """It is mu times an integral in the other parameters, which many rows often share."""
        order = np.lexsort(mean.T[1:])
        others = mean[order, 1:]
        is_new = (np.diff(others, axis=0, prepend=np.nan) != 0).any(axis=1)
        ratios = self._box_cox(np.insert(others[is_new], 0, 1, axis=1)).mean()
        expected = np.where(mean[:, 0] > 0, mean[:, 0], np.nan)
        expected[order] *= ratios[is_new.cumsum() - 1]
        return expected

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        return self._box_cox(mean).logpdf(y)

    def _standard_slopes(self, mean: Floats) -> list[Floats | float]:
        mu, sigma = mean.T[:2]
        return [self.parameter_links[0].slope(mu) / (mu * sigma), 1.0, sigma]

    def scores(self, y: Floats, mean: Floats) -> Floats:
        each = self._box_cox(mean)
        scores = standard_scores(each.standard(y), each.power, each.base)
        scores[1] += each.power * scores[2]  # λ moves with sigma
        scores[:3] *= np.broadcast_arrays(*self._standard_slopes(mean))
        return scores.T

    def information(self, mean: Floats) -> Floats:
        _, sigma, nu, *tau = mean.T
        power = sigma * nu
        standard = _table(bool(tau)).at(np.arcsinh(5 * power), *map(np.log, tau))
        power = power[: standard.shape[2]]
        standard[1] += power * standard[2]
        standard[:, 1] += power * standard[:, 2]
        return rescaled(standard, [*self._standard_slopes(mean), *(1 / (1 + t) for t in tau)])


@family("bct")
class BoxCoxT(BoxCoxNormal):
    """Rigby and Stasinopoulos (2006)."""

    name = "BCT"
    in_full = "the Box–Cox t family (Rigby and Stasinopoulos 2006)"
    inflation_rate = 7.0
    arguments = ("mu_link", "sigma_link", "nu_link", "tau_link", "link")
    parameter_names = (*BoxCoxNormal.parameter_names, "tau")
    meanings = (*BoxCoxNormal.meanings, "the df of the t distribution")

    @property
    def parameter_links(self) -> tuple[Link, ...]:
        # Tails no heavier than the normal's would send tau to infinity.
        return *super().parameter_links, Link("log", usual=(0, math.log(100)))

    def constants(self, y: Floats, weights: Floats) -> tuple[float, ...]:
        return *super().constants(y, weights), 10.0


def _with_log_link(name: str) -> None:
    """gamlss's BCCGo and BCTo differ only in that log is the default link of mu."""
    make, formals = FAMILIES[name]

    def logged(**arguments: Any) -> Family:
        given = arguments.keys() & {"link", "mu_link"}
        return make(**arguments) if given else make(link="log", **arguments)

    FAMILIES[f"{name}o"] = logged, formals


_with_log_link("bccg")
_with_log_link("bct")
