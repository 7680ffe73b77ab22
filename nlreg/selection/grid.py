"""The candidates of a search, and the call of a fitting function that each one stands for."""

import inspect
import itertools
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.frames import snapshot
from nlreg.errors import NlregError, collected_warnings, suggest
from nlreg.formula.language.environment import check_env
from nlreg.formula.language.lists import as_text, formulas_in
from nlreg.formula.language.parser import parse_formula
from nlreg.formula.language.syntax import Call as FunctionCall
from nlreg.formula.language.syntax import Name, walk
from nlreg.models.base.call import Call, Source, row_arguments
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.model import FITTERS
from nlreg.models.base.not_offered import check_names
from nlreg.models.base.scoring.metrics import LABELS
from nlreg.records import record
from nlreg.report.rounding import format_number

MOST_CANDIDATES = 100_000
# These choose or weight the rows, on which all candidates must agree.
_NOT_TUNABLE = ("data", "weights", "subset", "na_action", "env")
_RESULT_COLUMNS = (*LABELS, *(f"{name}_se" for name in LABELS), "status", "message")


@record("grid")
class Grid:
    """Each candidate's values by name. The names `in_formula` reach the formula through `env`."""

    candidates: tuple[dict[str, Any], ...]
    in_formula: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return list(self.candidates[0])

    def call(self, base: Call, candidate: int) -> Call:
        """`base` with the values of one candidate."""
        values, known = self.candidates[candidate], base.argument_names
        changes = {name: value for name, value in values.items() if name in known}
        if self.in_formula:
            env = check_env(base.source and base.source.env)
            changes["env"] = {**env, **{name: values[name] for name in self.in_formula}}
        return base.changed(**changes)

    def design_key(self, candidate: int) -> str:
        """What is equal among candidates that share a design, and so differ in options alone."""
        values = self.candidates[candidate]
        return repr([values.get(name) for name in ("formula", "preprocess", *self.in_formula)])

    def describe(self, candidate: int) -> str:
        """A candidate as a person would write it: "degree = 2, nprune = 10"."""
        return ", ".join(f"{name} = {shown(v)}" for name, v in self.candidates[candidate].items())


def shown(value: Any) -> str:
    """One value of a grid as it is printed. A function or a class goes by its name."""
    if isinstance(value, float):
        return format_number(value, 6)
    is_named = inspect.isroutine(value) or isinstance(value, type | np.ufunc)
    return value.__name__ if is_named else str(value)


def read_call(
    fitter: Any, formula: Any, data: Any, fixed: dict[str, Any], own: Iterable[str]
) -> tuple[type[Fitted], Call, set[str]]:
    """The model that `fitter` fits, its call with nothing fitted yet, and the arguments given.

    `own` names the other arguments of the function that was called, for a misspelling's hint.
    """
    if isinstance(fitter, partial):
        fitter, fixed = fitter.func, fitter.keywords | fixed
    if not (inspect.isfunction(fitter) and fitter in FITTERS):
        raise NlregError(
            f"The first argument must be a fitting function such as nl.mars, not {fitter!r:.60}."
        )
    parameters = inspect.signature(fitter).parameters
    check_names(fixed, [*parameters, *own])
    given = {name: each.default for name, each in parameters.items()} | fixed
    options = options_of(fitter, fixed)
    of_rows = ("weights", "subset", "env", "cluster", *row_arguments(options))
    source = Source(snapshot(data), **{name: given[name] for name in of_rows})
    call = Call(
        formula=formula,
        options=options,
        na_action=given["na_action"],
        preprocess=given["preprocess"],
        source=source,
    )
    return FITTERS[fitter], call, set(fixed)


def options_of(fitter: Any, arguments: dict[str, Any]) -> Any:
    """The record of a fitting function's own arguments, which checks them."""
    parameters, options = inspect.signature(fitter).parameters, FITTERS[fitter].options_type
    given = {name: each.default for name, each in parameters.items()} | arguments
    return options(**{field.name: given[field.name] for field in fields(options)})


def default_grid(kind: type[Fitted], call: Call, fixed: set[str]) -> dict[str, Any]:
    """The model's own grid, less what is `fixed` or ruled out by what is (as df is by lam)."""
    with collected_warnings():  # the final fit repeats them
        whole, grid = kind.default_grid(*kind.prepare(call)), {}
    for name, values in whole.items():
        if name not in fixed:
            with suppress(NlregError):
                call.changed(**{name: values[0]})
                grid[name] = values
    return grid


def read_grid(grid: Any, call: Call, fixed: set[str]) -> Grid:
    """Every combination in a dict of lists; those of several such dicts; or a frame's rows."""
    if isinstance(grid, pd.DataFrame):
        rows = grid.astype(object).where(grid.notna(), None).to_dict("records")
        grid = [{name: [value] for name, value in row.items()} for row in rows]
    parts = grid if isinstance(grid, list | tuple) else [grid]
    if not parts or not all(isinstance(part, Mapping) for part in parts):
        raise NlregError(
            "grid must be a dict from names to the values to try, such as {'k': [3, 5, 9]}, a list "
            f"of such dicts, or a frame with a row for each candidate; not {grid!r:.60}."
        )
    axes = [{name: _axis(name, values) for name, values in part.items()} for part in parts]
    if sum(math.prod(map(len, part.values())) for part in axes) > MOST_CANDIDATES:
        raise NlregError(f"The grid has more than the limit of {MOST_CANDIDATES:,} candidates.")
    names = list(dict.fromkeys(name for part in axes for name in part))
    formulas = [each for part in axes for each in part.get("formula", [call.formula])]
    in_formula = _formula_names(names, call, formulas, fixed)
    env = check_env(call.source and call.source.env)
    otherwise = {
        "formula": call.formula,
        "preprocess": call.preprocess,
        **env,
        **vars(call.options),
    }
    unset = {name: _plain(otherwise.get(name)) for name in names}
    candidates = tuple(
        unset | dict(zip(part, values, strict=True))
        for part in axes
        for values in itertools.product(*part.values())
    )
    return Grid(candidates, in_formula)


def _axis(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        values = [values]
    elif isinstance(values, set | frozenset):
        values = sorted(values, key=lambda value: (isinstance(value, str), value))
    axis = [_plain(value) for value in itertools.islice(values, MOST_CANDIDATES + 1)]
    if not axis:
        raise NlregError(f"The grid has no values for {name!r}.")
    return axis


def _plain(value: Any) -> Any:
    """A value as Python's own immutable types, which print plainly and can be saved."""
    if isinstance(value, np.generic | np.ndarray | pd.Series):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    return tuple(map(_plain, value)) if isinstance(value, list | tuple | range) else value


def _formula_names(
    names: list[str], call: Call, formulas: list[str], fixed: set[str]
) -> tuple[str, ...]:
    """Which of the grid's names the formula uses. The others must be arguments."""
    texts = dict.fromkeys(text for each in formulas for text in formulas_in(as_text(each)))
    sides = [side for text in texts for side in parse_formula(text) if side]
    nodes = [node for side in sides for node in walk(side)]
    constants = {node.name for node in nodes if isinstance(node, Name)} - {"."}
    used = constants | {node.function for node in nodes if isinstance(node, FunctionCall)}
    assert call.source is not None
    unbound = constants - set(map(str, call.source.data.columns)) - set(check_env(call.source.env))
    arguments = [name for name in call.argument_names if name not in _NOT_TUNABLE]
    for name in names:
        if name in _NOT_TUNABLE:
            raise NlregError(f"{name} cannot be tuned. Give it to tune() as an argument.")
        if name in fixed:
            raise NlregError(f"{name} is both in the grid and fixed. Give it in one place.")
        if name in _RESULT_COLUMNS:
            raise NlregError(f"The results have a column {name!r}. Use another name in the grid.")
        if name not in arguments and name not in used:
            hint = suggest(name, [*arguments, *unbound]) or (
                " To tune a number in the formula, write a name in its place, as in ns(x, df=d)."
            )
            raise NlregError(
                f"The grid's {name!r} is neither an argument of the fitting function nor a name in "
                f"the formula.{hint}"
            )
    return tuple(name for name in names if name not in arguments or name in unbound)
