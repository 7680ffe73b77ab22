"""`preprocess=`: steps that are learned with the design, and replayed on new rows."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nlreg.errors import NlregError, check_choice, suggest
from nlreg.formula.design.design import Step
from nlreg.formula.preprocess.filters import corr, nzv
from nlreg.formula.preprocess.impute import impute_knn, impute_mean
from nlreg.formula.preprocess.pca import pca
from nlreg.formula.preprocess.screen import screen
from nlreg.formula.preprocess.stage import Stage
from nlreg.formula.preprocess.yeo_johnson import yeo_johnson

STEPS: dict[str, Callable[..., Step]] = {
    step.__name__: step for step in (nzv, corr, pca, screen, impute_mean, impute_knn, yeo_johnson)
}

# The name and options of each step, in the order of running.
Recipe = tuple[tuple[str, dict[str, Any]], ...]


def read_recipe(preprocess: object) -> Recipe:
    """A name, a list of names, or a dict of name -> options. Imputation is moved to the front."""
    if preprocess is None:
        return ()
    steps: list[tuple[str, dict[str, Any]]] = []
    for item in preprocess if isinstance(preprocess, list | tuple) else [preprocess]:
        for name, options in item.items() if isinstance(item, Mapping) else [(item, None)]:
            name = check_choice("A step of preprocess", name, STEPS)
            if options is not False:
                steps.append((name, _options(name, options)))
    if sum(_imputes(name) for name, _ in steps) > 1:
        raise NlregError("preprocess can hold only one of 'impute_mean' and 'impute_knn'.")
    return tuple(sorted(steps, key=lambda step: not _imputes(step[0])))


def _options(name: str, options: object) -> dict[str, Any]:
    if options is None or options is True:
        return {}
    known = list(inspect.signature(STEPS[name]).parameters)[1:]
    if not isinstance(options, Mapping):
        raise NlregError(
            f"The options of a step must be a dict, as in preprocess={{{name!r}: "
            f"{{{known[0]!r}: ...}}}}, not {options!r:.60}."
        )
    for key in options:
        if key not in known:
            advice = suggest(key, known) or f" Its options are {', '.join(known)}."
            raise NlregError(f"The step {name!r} has no option {key!r}.{advice}")
    return {k: v.item() if isinstance(v, np.generic) else v for k, v in options.items()}


def _imputes(name: str) -> bool:
    return name.startswith("impute_")


def imputes(recipe: Recipe) -> bool:
    """Whether rows with missing predictors can be kept."""
    return any(_imputes(name) for name, _ in recipe)


def run_recipe(recipe: Recipe, stage: Stage) -> None:
    """Learn each step on the result of those before it."""
    for name, options in recipe:
        step = STEPS[name](stage, **options)
        stage.steps.append(step)
        stage.table = step(stage.table)
