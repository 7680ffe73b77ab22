"""From a formula and the user's data to the rows that a model fits, with their design."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nlreg.errors import FormulaError, check_choice
from nlreg.formula.algebra import update_formula as update_formula
from nlreg.formula.blueprint import draft
from nlreg.formula.design import Design
from nlreg.formula.environment import check_env
from nlreg.formula.evaluate import Scope
from nlreg.formula.frames import Frame
from nlreg.formula.frames import snapshot as snapshot
from nlreg.formula.learning import Learner
from nlreg.formula.parser import parse_formula
from nlreg.formula.preprocess import read_recipe
from nlreg.formula.reading import read_columns
from nlreg.formula.row_labels import RowLabels, row_labels
from nlreg.formula.rows import chosen_rows
from nlreg.formula.table import Table, missing_rows
from nlreg.formula.training import Plan, Training, find_gaps
from nlreg.records import Floats, Ints, record
from nlreg.terms.columns import Column


@record("sample")
class Sample:
    """The rows used in a fit. `table` has their source predictors, before any preprocessing."""

    design: Design
    table: Table
    y: Column | None
    weights: Floats
    weighted: bool
    rows: Ints  # positions in the user's data
    labels: RowLabels  # of all the rows of the user's data
    n_missing: int
    n_excluded: int
    plan: Plan

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.table.n

    @cached_property
    def scope(self) -> Scope:
        """The rows used, ready for the design to evaluate."""
        return self.design.scope(self.table)

    @cached_property
    def offset(self) -> Floats | None:
        """The sum of the formula's offsets, or None if it has none."""
        return self.design.offset(self.scope)

    @cached_property
    def index(self) -> pd.Index:
        """The labels of the rows used."""
        index = self.labels.index
        if len(index) == self.n and (self.rows[1:] > self.rows[:-1]).all():
            return index
        return index.take(self.rows)

    def relearn(self, rows: Ints) -> "Sample":
        """The sample of these positions, with all that concerns the predictors learned again.

        The response keeps its units and levels, so that folds can be compared.
        """
        old = self.design
        variables = {each.name: each for each in old.variables}
        training = Training(self.table, self.y, self.weights, self.rows, variables, old.functions)
        training.keep(np.asarray(rows))
        design, scope = training.learn(self.plan)
        fold = Sample(
            replace(design, outcome=old.outcome, outcome_variables=old.outcome_variables),
            training.table,
            training.y,
            training.weights,
            self.weighted,
            training.rows,
            self.labels,
            training.n_missing,
            0,
            self.plan,
        )
        vars(fold)["scope"] = scope
        return fold

    def held_out(self, rows: Ints, kept: "Sample | None" = None) -> Table:
        """These positions as a table for the design of any fold.

        A level that the fold lacks counts as its commonest level; `Design.unseen` says where.
        """
        taken = self.table.take(rows)
        return Table(taken.columns, taken.n, held_out=True)


def prepare(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    coding: str = "contrasts",
    smooths: bool | str = False,
    response: str = "required",
) -> Sample:
    """Read the columns that `formula` names, choose the rows, and learn the design from them.

    Rows outside `subset` or of weight zero go first. Terms then learn from all the values of their
    variables, as in R, and only after that do incomplete rows go. With `coding="indicators"` there
    is no intercept, and every level has a column. `smooths` is as for `blueprint.draft`.
    """
    check_choice("na_action", na_action, ("omit", "fail"))
    env, recipe = check_env(env), read_recipe(preprocess)
    parse_formula(formula)
    frame = Frame(data)
    blueprint, functions = draft(formula, frame.names, env, smooths)
    outcome = blueprint.outcome
    if outcome is None and response == "required":
        raise FormulaError(f"The formula {formula} has no response. Name one on the left of ~.")
    rows, case_weights = chosen_rows(frame, subset, weights, env)
    on_left = outcome.variables if outcome else ()
    found = read_columns(frame, tuple(dict.fromkeys((*blueprint.predictors, *on_left))))
    variables = {variable.name: variable for variable, _ in found}
    whole = Table({variable.name: column for variable, column in found}, frame.n)
    del found
    if rows is None:
        rows = np.arange(frame.n, dtype=np.int32 if frame.n < 2**31 else np.int64)
    else:
        whole = whole.take(rows)
    predictors = Table({name: whole.columns[name] for name in blueprint.predictors}, whole.n)
    training = Training(
        predictors,
        None,
        np.ones(whole.n) if case_weights is None else case_weights,
        rows,
        variables,
        functions,
        first=True,
        omit=na_action == "omit",
    )
    if case_weights is not None and (gaps := missing_rows(case_weights)) is not None:
        training.missing["the weights"] = gaps
    if outcome:
        gaps_on_left = find_gaps({name: whole.columns[name] for name in on_left})
        learner = Learner(Scope(whole, variables, functions), gaps_on_left, first=True)
        y = learner.evaluate(outcome, logical=False)
        training.y = y.column
        training.missing.update(learner.missing)
    n_excluded = frame.n - (whole.n if whole.n == frame.n and subset is None else _distinct(rows))
    plan = Plan(blueprint, recipe, coding == "indicators")
    design, scope = training.learn(plan)
    if outcome:
        assert training.y is not None
        y.column = training.y
        learner.settle(None, learner.scope)
        training.y = y.column
        sources = tuple(variables[name] for name in on_left)
        design = replace(design, outcome=y.input, outcome_variables=sources)
    sample = Sample(
        design,
        training.table,
        training.y,
        training.weights,
        weights is not None,
        training.rows,
        row_labels(frame.index),
        training.n_missing,
        n_excluded,
        plan,
    )
    vars(sample)["scope"] = scope
    return sample


def _distinct(rows: Ints) -> int:
    return int(np.count_nonzero(np.bincount(rows)))
