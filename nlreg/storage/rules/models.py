"""Rules for fitted models and their parts."""

import math
from typing import Any

from nlreg.models.base.response import read_response
from nlreg.numerics.local.regression import neighbour_count
from nlreg.numerics.penalised import Factorisation
from nlreg.records import KINDS
from nlreg.storage.archive import require
from nlreg.storage.rules.base import finite, positive, rule, shapes, squarable, within
from nlreg.storage.rules.formula import holds
from nlreg.terms.smooth.random_effect import LevelBasis
from nlreg.terms.smooth.surface import ThinPlateBasis

_MOST_DF = 2**53
# The cost is cubic, and larger cross-products would hold up every load.
_MOST_FACTORISED = 1000


def _sizes(model: Any) -> dict[str, int]:
    """p columns in the design and, if the model has its rows, n of those."""
    return {"p": len(model.design.names)} | ({"n": model.training.n} if model.training else {})


# ---- Every model ----


@rule("family")
def _family(family: Any) -> None:
    require(family.is_multivariate or len(family.classes) in (0, 2), "there are too many classes")


@rule("importance")
def _importance(importance: Any) -> None:
    shapes(importance, {"v": len(importance.variables)}, measure="v", scores="v")


@rule("report_table")
def _report_table(table: Any) -> None:
    require(len({len(column.values) for column in table.columns}) == 1, "its columns are uneven")


@rule("digest")
def _digest(digest: Any) -> None:
    within(digest, "nobs", 1, _MOST_DF)
    within(digest, "edf", -_MOST_DF, _MOST_DF)
    shapes(digest, column_means="p", conformal_scores="m", fold_scores="f")


@rule("null_space")
def _null_space(space: Any) -> None:
    shapes(space, vectors="pa", slack="a", shortest="ak")
    finite(space, "vectors", "slack", "shortest")


@rule("model")
def _model(model: Any) -> None:
    options, sample = model.call.options, model.training
    wanted = KINDS.get(f"{model._name}_options", type(options))
    require(type(options) is wanted, "the options are another model's")
    require((sample is None) != (model.digest is None), "it needs its rows or their digest")
    if model.given_folds is not None:
        require(model.given_folds.n == sample.n, "the folds are of other rows")
    rows = model.call.source.data
    if sample is not None:
        holds(sample.table, model.design.variables)
        require(len(rows) == sample.n, "the columns are not those of the rows")
        require(sample.design.steps == model.design.steps, "it has two kinds of preprocessing")
        if sample.y is not None:
            classes = read_response(sample, model._family).family.classes
            require(classes == model._family.classes, "the classes are not the response's")
            require(model.nobs, "no row has any trials")


@rule("stored_model")
def _stored_model(stored: Any) -> None:
    model = stored.model
    if stored.fitted is not None:
        sizes, many = {"n": model.training.n}, model._family.is_multivariate
        shapes(stored, sizes | {"c": len(model._family.classes)}, fitted="nc" if many else "n")
    if model.digest is not None:
        str(model.summary())  # which reads every part of the digest, and no rows


@rule("scaling")
def _scaling(scaling: Any) -> None:
    shapes(scaling, center="p", scale="p", limits="2p")
    if scaling.limits is not None:
        low, high = scaling.limits
        require(((low <= scaling.center) & (scaling.center <= high)).all(), "a limit is misplaced")
    finite(scaling, "center")
    positive(scaling, "scale")


# ---- Additive models ----


@rule("cubic_basis")
def _cubic_basis(basis: Any) -> None:
    require(shapes(basis, knots="k")["k"] >= 8, "there are too few knots")
    finite(basis, "knots")


@rule("thin_plate_basis")
def _thin_plate_basis(basis: Any) -> None:
    sizes = shapes(basis, shift="d", scale="d", centres="md", weights="mk")
    require(2 <= sizes["d"] <= 4 and sizes["m"], "it has the wrong number of inputs or centres")


@rule("smooth")
def _smooth(smooth: Any) -> None:
    size = smooth.basis.size
    require(0 < smooth.raw_size < 2**31, "it has too few or too many functions")
    sizes = {"b": size} | ({"k": size} if smooth.transform is None else {})
    shapes(smooth, sizes, transform="bk", penalties="mk", nonlinear="k")
    within(smooth, "first_level", 0, 1)
    within(smooth, "penalties", 0, math.inf)
    finite(smooth, "transform")


@rule("estimate")
def _estimate(estimate: Any) -> None:
    axes = {"kept": "k", "root": "pr", "extra": "p", "edf": "p", "ref_df": "p", "response": "pp"}
    within(estimate, "kept", 0, shapes(estimate, coefficients="p", **axes)["p"] - 1)
    for name in ("edf", "ref_df"):
        within(estimate, name, -_MOST_DF, _MOST_DF)


@rule("additive_fit")
def _additive_fit(fit: Any) -> None:
    estimate, levels = fit.estimate, 0
    require(not fit.pearson < 0, "a sum of squares is negative")
    if fit.smooths:
        smoothness, products = fit.smoothness, fit.smoothness.products
        sizes = {"k": len(estimate.kept), "p": len(estimate.edf)}
        sizes = shapes(smoothness, sizes, penalty="p", rho="m", hessian="mm")
        sizes = shapes(products, sizes, gram="kd", diagonal="e", score="k", constraints="kc")
        require(sizes["d"] + sizes["e"] == sizes["k"], "the cross-products have the wrong shape")
        finite(products, "gram", "diagonal", "score", "constraints")
        finite(smoothness, "rho", "hessian")
        within(smoothness, "penalty", 0, math.inf)
        if sizes["d"] <= _MOST_FACTORISED:
            Factorisation(products, smoothness.penalty[estimate.kept])  # it is positive definite
        last = fit.smooths[-1]
        levels = last.raw_size if isinstance(last.basis, LevelBasis) else 0
    others = estimate.extra[: len(estimate.extra) - levels]
    require(not others.any(), "only the levels of a random effect have a variance of their own")


def _takes(smooth: Any, call: Any) -> bool:
    """Whether the inputs of `call` lead only to functions that the smooth has."""
    basis, by = smooth.basis, call.by_argument
    copies = len(by.levels.levels) - smooth.first_level if by and by.levels else 1
    levels = tuple(each.levels.levels for each in call.arguments if each.levels)
    if isinstance(basis, LevelBasis):
        return copies == len(smooth.labels) and levels == basis.levels
    count = len(
        basis.shift if isinstance(basis, ThinPlateBasis) else getattr(basis, "margins", "x")
    )
    return copies == len(smooth.labels) and not levels and count == len(call.arguments)


@rule("additive_model")
def _additive_model(model: Any) -> None:
    fit, calls = model.fit, model.design.smooths
    positions = sorted(smooth.position for smooth in fit.smooths)
    require(positions == list(range(len(calls))), "the smooths are not the formula's")
    for smooth in fit.smooths:
        require(_takes(smooth, calls[smooth.position]), "a smooth does not fit its inputs")
    size = len(model.design.names) + sum(len(s.labels) * len(s.nonlinear) for s in fit.smooths)
    outputs = fit.family.predictors
    shapes(fit.estimate, {"p": outputs * size}, coefficients="p")
    if model.digest is not None:
        require(model.digest.column_means.shape == (size,), "the terms have the wrong means")
        if model.digest.null_space is not None:
            shapes(model.digest.null_space, {"p": size, "k": outputs}, vectors="pa", shortest="ak")


# ---- Models of the design matrix ----


@rule("given_folds")
def _given_folds(folds: Any) -> None:
    require(folds.training is None or len(folds.training) == len(folds.held), "a fold is missing")
    for rows in (*folds.held, *(folds.training or ())):
        require(rows.ndim == 1 and ((rows >= 0) & (rows < folds.n)).all(), "a row is unknown")


@rule("mars_basis")
def _mars_basis(basis: Any) -> None:
    require(all(shapes(basis, columns="mk", knots="mk", signs="mk").values()), "it is empty")
    within(basis, "signs", -1, 1)
    finite(basis, "knots")
    if basis.limits is not None:
        require(basis.limits.shape == (len(basis), 2), "its limits have the wrong shape")
        require(bool((basis.limits[:, 0] <= basis.limits[:, 1]).all()), "its limits are crossed")


@rule("mars_fit")
def _mars_fit(fit: Any) -> None:
    sizes = {"f": len(fit.forward.basis), "m": len(fit.basis)}
    require(sizes["m"] <= sizes["f"], "it keeps more terms than it built")
    shapes(fit, sizes, coefficients="m")
    shapes(fit.forward, sizes, steps="f", triangle="ff", effects="f")
    within(fit.forward, "steps", 0, sizes["f"])
    shapes(fit.pruning, sizes, subsets="ff", rss="f", gcv="f")


@rule("mars")
def _mars(model: Any) -> None:
    for basis in (model.solution.basis, model.solution.forward.basis):
        within(basis, "columns", -1, len(model.design.names) - 1)
    shapes(model.solution.forward, constant="c")
    within(model.solution.forward, "constant", 0, len(model.design.names) - 1)
    model._coefficients(), model._ending()  # the forward pass names the knots, and why it stopped


@rule("nnet")
def _nnet(model: Any) -> None:
    sizes, options, count = _sizes(model), model.call.options, len(model.networks)
    require(0 < count == len(model.iterations), "it has the wrong number of networks")
    shapes(model, sizes | {"r": count}, input_decay="p", objectives="r")
    shapes(model.input_scaling, sizes, center="p")
    shapes(model.output_scaling, center="1")
    positive(model, "weight_unit")
    below = [sizes["p"], *options.size]
    layers = [(units, inputs + 1) for units, inputs in zip(options.size, below, strict=False)]
    for network in model.networks:
        require([layer.shape for layer in network.hidden] == layers, "a layer has the wrong shape")
        shapes(network, {"h": below[-1] + 1, "s": below[0] * options.skip}, output="h", skip="s")


@rule("svr")
def _svr(model: Any) -> None:
    sizes = shapes(model, _sizes(model), support_vectors="mp", support_rows="m", dual="m")
    shapes(model.x_scaling, sizes, center="p")
    shapes(model.y_scaling, center="1")
    within(model, "edf", 0, model.nobs)
    within(model, "support_rows", 0, model.nobs - 1)
    require(model.kernel.name == model.call.options.kernel, "the kernel is not that of the call")
    within(model.kernel, "degree", 1, model.call.options.degree)


@rule("knn")
def _knn(model: Any) -> None:
    axes = {"x": "np", "y": "n", "case_weights": "n", "candidates": "c", "candidate_rmse": "c"}
    sizes = shapes(model, _sizes(model), **axes)
    require(sizes.get("c", 1), "no k was tried")
    shapes(model.scaling, sizes, center="p")
    within(model, "k", 1, sizes["n"])
    squarable(model, "x", "y")
    positive(model, "case_weights")


@rule("loess")
def _loess(model: Any) -> None:
    sizes = shapes(model, _sizes(model), columns="d", x="nd", y="n", weights="n", robustness="n")
    shapes(model.scaling, sizes, center="d")
    require(sizes["d"] <= 4, "it has more than four predictors")
    within(model, "columns", 0, sizes["p"] - 1)
    within(model, "metric", 1, sizes["d"])
    within(model, "robustness", 0, 1)
    squarable(model, "x", "y")
    positive(model, "weights", "span")
    degree = model.call.options.degree
    require(neighbour_count(sizes["n"], model.span) > degree + 1, "the span is too small")


@rule("som")
def _som(model: Any) -> None:
    require(min(model.grid) > 0 and math.prod(model.grid) > 1, "the grid has too few units")
    sizes = shapes(model, _sizes(model) | {"u": math.prod(model.grid)}, codebook="up", values="u")
    shapes(model.scaling, sizes, center="p")
    finite(model, "codebook")
    within(model, "edf", 0, _MOST_DF)
    supervised = type(model) is KINDS["som"]
    require(supervised == (model.design.outcome is not None), "the response is not the formula's")
