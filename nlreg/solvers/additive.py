"""The weighted additive fit inside local scoring: smoothness first, then the coefficients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nlreg.records import Floats, Ints, record
from nlreg.solvers.aliasing import ALIASED, unexplained_shares
from nlreg.solvers.backfitting import backfit
from nlreg.solvers.families import GAUSSIAN, Family
from nlreg.solvers.penalised import CrossProducts, Factorisation
from nlreg.solvers.rows import Part, Rows, times, transposed_times
from nlreg.solvers.scoring import Problem, Working, local_scoring, weigh
from nlreg.solvers.smoothness import Criterion, choose_rho, lambda_for_trace, starting_rho

# The Laplace term is of relative order 1/n, so beyond this many rows it is not worth its pass.
_LAPLACE_ROWS = 10_000
# Smoothness chosen anew at each iteration can cycle; after this many choices it is held.
_LAST_CHOICE = 40
# It is chosen again only when the next step would gain less than this share of the deviance.
_NEAR = 0.01
# The relative error of a sum of cross-products, with room to spare.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Curve:
    """One smooth function, on the raw columns `raw` of the rows.

    `transform` (None for the identity) maps its coefficients to those columns, and `constant` is
    the raw coefficients of 1. `penalties` has a diagonal in each row. A `df` or `lam` fixes the
    one λ. A local regression has a `smoother`: from weights to the matrix that maps a function's
    penalised coefficients to those of its smooth; its penalty then only stands in for it, at equal
    df, where smoothness is chosen and in tests.
    """

    raw: slice
    transform: Floats | None
    penalties: Floats
    constant: Floats | None = None
    df: float | None = None
    lam: float | None = None
    smoother: Callable[[Floats], Floats] | None = None

    @property
    def size(self) -> int:
        return self.penalties.shape[1]

    @property
    def is_fixed(self) -> bool:
        return (self.df, self.lam, self.smoother) != (None,) * 3

    def own_gram(self, gram: Floats) -> Floats:
        """The penalised columns' cross-products, given the constant and the term's linear part."""
        assert self.transform is not None
        free = ~self.penalties.any(axis=0)
        null = np.column_stack([self.constant, self.transform[:, free]])  # type: ignore[list-item]
        block, wiggly = gram[self.raw, self.raw], self.transform[:, ~free]
        explained = np.linalg.lstsq(null.T @ block @ null, null.T @ block @ wiggly, rcond=1e-13)[0]
        wiggly = wiggly - null @ explained
        rounding = _ROUNDING * (np.sqrt(np.diag(block)) @ np.abs(wiggly)) ** 2
        return wiggly.T @ block @ wiggly + np.diag(rounding)


@dataclass(frozen=True)
class Layout:
    """Coefficients are those of the `parametric` raw columns, in that order, then each curve's."""

    parametric: Ints
    intercept: bool
    curves: Sequence[Curve] = ()

    @cached_property
    def spans(self) -> list[slice]:
        edges = np.cumsum([len(self.parametric), *(curve.size for curve in self.curves)]).tolist()
        return list(map(slice, edges, edges[1:]))

    @property
    def size(self) -> int:
        return self.spans[-1].stop if self.curves else len(self.parametric)

    def reduce(self, raw: Floats) -> Floats:
        """T'·raw, where T maps coefficients to raw columns; as far as `raw` has rows."""
        pieces = [
            raw[curve.raw] if curve.transform is None else curve.transform.T @ raw[curve.raw]
            for curve in self.curves
        ]
        return np.concatenate([raw[self.parametric], *pieces])

    def expand(self, beta: Floats) -> Floats:
        """T·beta."""
        size = self.curves[-1].raw.stop if self.curves else len(self.parametric)
        raw = np.zeros((size, *beta.shape[1:]))
        raw[self.parametric] = beta[: len(self.parametric)]
        for curve, span in zip(self.curves, self.spans, strict=True):
            raw[curve.raw] = beta[span] if curve.transform is None else curve.transform @ beta[span]
        return raw


@record("estimate")
class Estimate:
    """Coefficients, output by output, with the covariance root·root' + diag(extra) at dispersion 1.

    Only those at `kept` were estimated; the others are aliased, and are zero. `edf` and `ref_df`
    are the diagonals of F and 2F − F², F being the influence matrix of the coefficients. `response`
    maps X'Wz to the coefficients, where local regression makes that differ from their covariance.
    """

    coefficients: Floats
    kept: Ints
    root: Floats
    extra: Floats
    edf: Floats
    ref_df: Floats
    response: Floats | None = None


class IllConditioned(Exception):
    """The parametric columns are too nearly dependent to be solved from cross-products."""


class AdditiveSolver:
    """The inner solver of local scoring. It carries the smoothness from one call to the next.

    `centre` is what was subtracted from the first raw columns. If it is given, the solver raises
    IllConditioned when one of those is nearly aliased.
    """

    def __init__(
        self, problem: Problem, layout: Layout, method: str, centre: Floats | None = None
    ) -> None:
        self.problem, self.layout, self.method, self.centre = problem, layout, method, centre
        self.size = layout.size * problem.outputs
        # Every output has its own copy of each curve: (curve, its coefficients, the output).
        self.terms = [
            (curve, np.arange(span.start, span.stop) + output * layout.size, output)
            for output in range(problem.outputs)
            for curve, span in zip(layout.curves, layout.spans, strict=True)
        ]
        chosen = [
            (at, s) for curve, at, _ in self.terms if not curve.is_fixed for s in curve.penalties
        ]
        self.penalties = np.zeros((len(chosen), self.size))
        for row, (at, penalty) in zip(self.penalties, chosen, strict=True):
            row[at] = penalty
        self.tolerance = 1e-7 if chosen else 1e-13
        self.kept = np.arange(self.size)
        self.penalty = np.zeros(self.size)
        self.rho: Floats | None = None
        self.calls = self.choices = self.sweeps = 0
        self.smoothness_found = True
        self._local: list[tuple[Ints, Floats, Floats]] = []

    def constant(self, level: Floats) -> Floats:
        beta = np.zeros(self.size)
        if self.layout.intercept:
            beta[:: self.layout.size] = level
        return beta

    def expand(self, beta: Floats) -> Floats:
        return self.layout.expand(beta.reshape(self.problem.outputs, -1).T)

    def roughness(self, beta: Floats) -> float:
        return np.nan if self._local else float(self.penalty @ beta**2)

    def solve(self, working: Working, beta: Floats) -> tuple[Floats, float]:
        self.calls += 1
        raw = _symmetric(working.gram)
        fixed = self._fixed_penalty(raw, working)
        gram = self._reduced_gram(raw)
        if self.calls == 1:
            self._find_aliases(gram, (fixed == 0) & ~self.penalties.any(axis=0))
        self._outweigh_rounding(gram, raw, working.family)
        kept, penalties = self.kept, self.penalties[:, self.kept]
        # The unpenalised coefficients are solved for as changes, which keeps a large constant in
        # the response from swamping the sums of squares.
        slope = self.layout.reduce(working.score).T.ravel()[kept]
        now = np.where((fixed[kept] > 0) | penalties.any(axis=0), beta[kept], 0)
        products = CrossProducts(self._kept_gram(gram), working.diagonal, slope, working.deviance)
        pull = products.times(now)
        squares = working.deviance + float(now @ (2 * slope + pull))
        self.products = products = replace(products, score=slope + pull, squares=squares)
        self._origin = beta[kept] - now
        if len(penalties):
            rho = self._choose(working, penalties, fixed[kept], now)
            fixed = fixed + np.exp(rho) @ self.penalties
        self.penalty = fixed
        if len(penalties) and not self._local:
            solution = Factorisation(products, self.penalty[kept]).beta
        else:
            edges = [0, *(at[0] for _, at, _ in self.terms), self.size]
            edges = np.unique(np.searchsorted(kept, edges)).tolist()
            solution, sweeps = backfit(*self._equations(), list(map(slice, edges, edges[1:])))
            self.sweeps += sweeps
        step, proposal = solution - now, beta.copy()
        proposal[kept] += step
        return proposal, float(step @ products.times(step))

    def _kept_gram(self, gram: Floats) -> Floats:
        kept = self.kept
        return gram if len(kept) == self.size else gram[np.ix_(kept, kept[kept < gram.shape[1]])]

    def _reduced_gram(self, raw: Floats) -> Floats:
        """X'WX for the coefficients, the outputs one after another."""
        reduce = self.layout.reduce
        blocks = [[reduce(reduce(block).T).T for block in row] for row in raw]
        return blocks[0][0] if len(blocks) == 1 else np.block(blocks)

    def _outweigh_rounding(self, gram: Floats, raw: Floats, family: Family) -> None:
        """Raise the diagonal by its rounding error, so that the matrix stays positive definite.

        Least squares without smooths needs none, as its columns are checked for aliasing. Weights
        that vanish as the fit goes on, and functions that no row reaches, escape that check.
        """
        sizes = []
        for output in range(len(raw)):
            lengths = np.sqrt(np.abs(np.diag(raw[output, output])))
            sizes.append(lengths[self.layout.parametric] * (not family.is_linear))
            for curve in self.layout.curves:
                own = lengths[curve.raw]
                sizes.append(own if curve.transform is None else own @ np.abs(curve.transform))
        gram[np.diag_indices(gram.shape[1])] += _ROUNDING * np.concatenate(sizes) ** 2

    def _find_aliases(self, gram: Floats, unpenalised: Floats) -> None:
        at = np.flatnonzero(unpenalised)
        shares = unexplained_shares(gram[np.ix_(at, at)])
        if self.centre is not None:
            dense = np.flatnonzero(self.layout.parametric < len(self.centre))
            rounding = (ALIASED * self.centre) ** 2 * gram[:1, :1].sum()
            if (shares[dense] < 1e-6).any() or (np.diag(gram)[dense] < rounding).any():
                raise IllConditioned
        self.kept = np.delete(self.kept, at[shares <= ALIASED])

    def _fixed_penalty(self, raw: Floats, working: Working) -> Floats:
        """The penalty that gives each fixed term its df under the current weights."""
        fixed, self._local = np.zeros(self.size), []
        for curve, at, output in self.terms:
            if not (curve.is_fixed and curve.penalties.any()):
                continue
            if curve.lam is not None:
                fixed[at] = max(curve.lam, 1e-300) * curve.penalties[0]
                continue
            wiggly = curve.penalties[0] > 0
            own, penalty = curve.own_gram(raw[output, output]), curve.penalties[0, wiggly]
            if curve.smoother:
                smoother = curve.smoother(self._weights(working.family, working.eta))
                trace = max(np.trace(smoother), 1e-6)
            else:
                trace = (curve.df or 0) - np.sum(~wiggly)
            fixed[at[wiggly]] = lambda_for_trace(own, penalty, trace) * penalty
            if curve.smoother:
                # A trace of the penalty settles the columns that no row reaches.
                gain = np.linalg.solve(own + np.diag(1e-9 * fixed[at[wiggly]]), smoother.T).T
                self._local.append((at[wiggly], gain, gain @ own))
        return fixed

    def _weights(self, family: Family, eta: Floats, rows: slice = slice(None)) -> Floats:
        problem = self.problem
        return family.working(problem.y[rows], family.mean(eta[rows]), problem.weights[rows])[0]

    def _choose(self, working: Working, penalties: Floats, fixed: Floats, now: Floats) -> Floats:
        # A binomial row of no trials has weight zero, and is no observation.
        family, n, tilt = working.family, float(np.count_nonzero(self.problem.weights)), None
        if self.rho is None:
            self._start = starting_rho(self.products, penalties)
            # The first working response is too crude to choose by: a term would go flat for good.
            if self.calls == 1 and not family.is_linear:
                return self._start
        else:
            # Far from its fit, the working model would chase a few rows that it has left behind.
            step = Factorisation(self.products, fixed + np.exp(self.rho) @ penalties).beta - now
            far = step @ self.products.times(step) > _NEAR * working.deviance
            if far or self.choices >= _LAST_CHOICE:
                return self.rho
        self.choices += 1
        if self.calls > 1 and self.method == "REML" and n <= _LAPLACE_ROWS:
            tilt = self._laplace_tilt(working)
        if family.distribution == "gamma" and self.method == "REML" and not family.quasi:
            # A gamma row's deviance averages φ(1 + φ/6w), so the rows count for a little more.
            n += min(working.deviance / n * np.mean(1 / self.problem.weights), 3) * n / 6
        self._criterion = Criterion(
            self.method, self.products, penalties, fixed, n, family.dispersion, tilt
        )
        self.rho, self.smoothness_found = choose_rho(self._criterion, self._start, self.rho)
        return self.rho

    def for_tests(self) -> tuple[CrossProducts, Floats]:
        """The cross-products and penalty of REML's fit: tests at GCV's choice have less power."""
        if self.method == "REML" or self.rho is None:
            return self._final_products(), self.penalty
        if self.problem.family.distribution != "huber" and not self.problem.family.is_linear:
            refit = AdditiveSolver(self.problem, self.layout, "REML")  # the weights change too
            local_scoring(self.problem, refit)
            return refit.for_tests()
        criterion, penalty = replace(self._criterion, method="REML"), self.penalty.copy()
        rho = choose_rho(criterion, self._start, None)[0]
        penalty[self.kept] = criterion.fixed + np.exp(rho) @ criterion.penalties
        return self._final_products(), penalty

    def _laplace_tilt(self, working: Working) -> Floats | None:
        """The derivative of log|X'WX + S| by the coefficients: X'(x'Vx · dw/dη)."""
        family, eta = working.family, working.eta
        if family.link not in ("logit", "log", "probit", "cloglog") or eta.ndim > 1:
            return None
        root = np.zeros((self.size, self.products.dense))
        root[self.kept] = Factorisation(self.products, self.penalty[self.kept]).root
        root = self.layout.expand(root)

        def tilt(rows: slice, parts: Sequence[Part]) -> Floats:
            above, below = (self._weights(family, eta + move, rows) for move in (1e-4, -1e-4))
            spread = np.square(times(parts, root)).sum(axis=1)
            if self.problem.levels:
                spread += extra[parts[-1].start[0]] * parts[-1].values.ravel() ** 2  # type: ignore[union-attr]
            return transposed_times(parts, (spread * (above - below) / 2e-4)[:, None])

        extra = 1 / (working.diagonal + self.penalty[self.size - self.problem.levels :])
        return self.layout.reduce(np.sum(self.problem.rows.map(tilt), axis=0))[self.kept, 0]

    def _equations(self) -> tuple[Floats, Floats]:
        """The estimating equations; a local regression's rows are those of its smoother."""
        gram, score = self.products.gram, self.products.score
        system, right = gram + np.diag(self.penalty[self.kept]), score.copy()
        for at, gain, smoother in self._local:
            at = np.searchsorted(self.kept, at)
            system[at], right[at] = gain @ gram[at], gain @ score[at]
            system[np.ix_(at, at)] += np.eye(len(at)) - smoother
        return system, right

    def _final_products(self) -> CrossProducts:
        """The last cross-products, made to solve for the smooths' whole coefficients."""
        origin = np.where(
            self.kept % self.layout.size < len(self.layout.parametric), 0, self._origin
        )
        return replace(self.products, score=self.products.score + self.products.times(origin))

    def unweigh(self, beta: Floats, trust: float) -> None:
        """Go over from Huber's weights, whose mean is `trust`, to the prior weights.

        An M-estimate's covariance is a multiple of that of least squares on the same rows.
        """
        working = weigh(replace(self.problem, family=GAUSSIAN), self.expand(beta))
        raw, chosen = _symmetric(working.gram), self.penalties.any(axis=0)
        self.penalty = np.where(chosen, self.penalty / trust, self._fixed_penalty(raw, working))
        kept, self._origin = self.kept, 0 * self._origin
        self._outweigh_rounding(gram := self._reduced_gram(raw), raw, GAUSSIAN)
        products = CrossProducts(self._kept_gram(gram), working.diagonal, beta, 0)
        own = np.where(kept < len(self.layout.parametric), 0, beta[kept])
        self.products = replace(products, score=products.times(own) + self.penalty[kept] * own)

    def estimate(self, beta: Floats) -> Estimate:
        """The coefficients with their joint covariance, Bayesian in the penalised terms."""
        kept, penalty = self.kept, self.penalty[self.kept]
        if self._local:
            gram, inverse = self.products.gram, np.linalg.inv(self._equations()[0])
            prior, response = penalty.copy(), inverse.copy()
            for at, gain, _ in self._local:
                at = np.searchsorted(kept, at)
                prior[at], response[:, at] = 0, inverse[:, at] @ gain
            influence = response @ gram
            sampling = influence @ response.T
            root, extra = _square_root(sampling + (inverse * prior) @ inverse.T), 0 * penalty
            edf = np.diag(influence)
            ref_df = 2 * edf - np.einsum("ij,ij->i", sampling, gram)
        else:
            solution = Factorisation(self.products, penalty)
            root, extra, edf = solution.root, solution.extra, 1 - penalty * solution.diagonal
            ref_df = (
                1 - penalty * solution.squared_times(penalty[None])[0] if penalty.any() else edf
            )

        def spread(values: np.ndarray) -> Floats:
            out = np.zeros((self.size, *values.shape[1:]))
            out[kept] = values
            return out

        moves = spread(spread(response).T).T if self._local else None
        return Estimate(beta, kept, spread(root), spread(extra), spread(edf), spread(ref_df), moves)


def _symmetric(lower: Floats) -> Floats:
    """Fill in what lies above each block's diagonal, and the blocks above the diagonal."""
    p = lower.shape[3]
    upper = np.triu(np.ones((p, p), bool), 1)
    for high, row in enumerate(lower):
        for low, block in enumerate(row[: high + 1]):
            np.copyto(block[:p], block[:p].T.copy(), where=upper)
            lower[low, high] = block
    return lower


def _square_root(covariance: Floats) -> Floats:
    deviations = np.sqrt(np.abs(np.diag(covariance)).clip(1e-300))
    values, vectors = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    return deviations[:, None] * vectors * np.sqrt(values.clip(0))


def null_means(family: Family, y: Floats, weights: Floats, offset: Floats | None) -> Floats:
    """The fitted means of the model that has only a constant and the offset."""
    if offset is None and family.distribution not in ("huber", "multinomial"):
        mean = y[0] + weights @ (y - y[0]) / weights.sum()
        return np.full(len(y), mean if family.distribution == "gaussian" else max(mean, 1e-300))
    problem = Problem(Rows.of(np.ones((len(y), 1))), y, weights, offset, family)
    solver = AdditiveSolver(problem, Layout(np.arange(1), True), "REML")
    return family.mean(local_scoring(problem, solver).eta)
