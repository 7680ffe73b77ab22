"""From a formula and the user's data to the rows that a model fits, with their design."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.data.frames import OFFSET_COLUMN, Frame
from nlreg.data.reading import numeric_names, read_columns
from nlreg.data.row_labels import RowLabels, row_labels
from nlreg.data.table import Table, Variable, missing_rows
from nlreg.errors import FormulaError, NlregError, check_choice
from nlreg.formula.design.arguments import requiring, with_offset
from nlreg.formula.design.design import Design
from nlreg.formula.design.learning import Learner, with_levels
from nlreg.formula.design.merging import draft_all
from nlreg.formula.design.regions import with_regions
from nlreg.formula.design.survival import for_survival
from nlreg.formula.language.environment import check_env
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.language.lists import formulas_in
from nlreg.formula.language.parser import parse_formula
from nlreg.formula.language.smooth_dot import has_smooth_dot
from nlreg.formula.preprocess import read_recipe
from nlreg.formula.rows import chosen_rows
from nlreg.formula.training import Plan, Training, missing_by_column
from nlreg.records import Floats, Ints, positive, record, require, shapes, squarable, within


@record("sample")
class Sample:
    """The rows used in a fit. `table` has their source predictors, before any preprocessing.

    Of data that are larger than memory it has only some: so many that were `drawn` at random, and
    then those that add a level or an extreme value. `all_rows` reads the others, and is not saved.
    """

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
    drawn: int = 0
    all_rows: Any = None

    def validate(self) -> None:
        n, y = self.n, self.y
        self.table.validate_against(self.design.variables)
        planned = set(self.plan.blueprint.predictors)
        require(planned == self.table.columns.keys(), "the plan has other columns than the rows")
        shapes(self, {"n": n}, weights="n", rows="n")
        positive(self, "n", "weights")
        within(self, "rows", 0, n - 1)
        within(self, "drawn", 0, n)
        require(self.all_rows is None, "it has rows that no file can hold")
        require(len(self.labels.index) == n, "the labels are not those of the rows")
        require((y is None) == (self.design.outcome is None), "the response is not the formula's")
        if isinstance(y, Factor):
            require(len(y) == n and y.codes.min() >= 0, "the response has the wrong classes")
        else:
            sizes = shapes(self, {"n": n}, y="n" if y is None or y.ndim == 1 else "nc")
            require(sizes.get("c", 2) in (2, 3), "y has the wrong shape")
            squarable(self, "y")

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.table.n

    @property
    def whole(self) -> Any:
        """The `AllRows` of which these rows are a sample, or None if there are no others."""
        if self.drawn and self.all_rows is None:
            raise NlregError(
                "This needs all the training rows, but they were not in memory, and the saved "
                "model has only a sample of them. Pass the data to predict(), or to update()."
            )
        return self.all_rows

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
        if self.drawn:
            raise NlregError(
                "Refitting to resampled rows needs them in memory, and this model's are not. Fit "
                "it to a frame, such as a sample of the data."
            )
        old = self.design
        variables = {each.name: each for each in old.variables}
        training = Training(
            table=self.table,
            y=self.y,
            weights=self.weights,
            rows=self.rows,
            variables=variables,
            functions=old.functions,
            in_fold=True,
        )
        training.keep(np.asarray(rows))
        design, scope = training.learn(self.plan)
        design = replace(design, outcome=old.outcome, outcome_variables=old.outcome_variables)
        return _sample(
            training=training,
            plan=self.plan,
            design=design,
            scope=scope,
            weighted=self.weighted,
            labels=self.labels,
            n_excluded=0,
        )

    def take(self, rows: Ints) -> "Sample":
        """The sample of these positions, with the same design."""
        y = None if self.y is None else self.y[rows]
        table, weights = self.table.take(rows), self.weights[rows]
        return replace(self, table=table, y=y, weights=weights, rows=self.rows[rows])

    def held_out(self, rows: Ints) -> Table:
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
    survival: bool = False,
    offset: str | None = None,
    required: Sequence[str] = (),
    new_scope: Callable[..., Scope] = Scope,
) -> Sample:
    """Read the columns that `formula` names, choose the rows, and learn the design from them.

    Rows outside `subset` or of weight zero go first. Terms then learn from all the values of their
    variables, as in R, and only after that do incomplete rows go. With `coding="indicators"` there
    is no intercept, and every level has a column. `smooths` is as for `blueprint.draft`.
    With `survival`, the formula may hold Surv() and strata(). `offset` is an expression to add to
    its offsets, and rows that lack a `required` column are incomplete.
    Terms learn in a `new_scope`.
    """
    check_choice("na_action", na_action, ("omit", "fail"))
    env, recipe = check_env(env), read_recipe(preprocess)
    # A mistake in the formula is reported before one in the data.
    sides = [parse_formula(each)[1] for each in formulas_in(formula)]
    frame = Frame(data)
    numeric = numeric_names(frame) if any(map(has_smooth_dot, sides)) else ()
    blueprint, functions = draft_all(
        formula,
        frame.names,
        (*frame.index_columns, OFFSET_COLUMN),
        env=env,
        smooths=smooths,
        numeric=numeric,
    )
    if survival:
        blueprint = for_survival(blueprint)
    if offset is not None:
        blueprint, more = with_offset(blueprint, offset, frame.names, env)
        functions |= more
    if blueprint.outcome is None and response == "required":
        raise FormulaError(f"The formula {formula} has no response. Name one on the left of ~.")
    rows, case_weights = chosen_rows(frame, subset, weights, env)
    n_excluded = 0 if rows is None else frame.n - int(np.count_nonzero(np.bincount(rows)))
    # The response, and terms that were subtracted, whose missing values also remove rows.
    others = [*filter(None, [blueprint.outcome]), *blueprint.removed]
    other_names = [name for each in others for name in each.variables] + list(required)
    variables, whole = _read(frame, [*blueprint.predictors, *other_names], rows)
    training = Training(
        table=Table({name: whole.columns[name] for name in blueprint.predictors}, whole.n),
        y=None,
        weights=np.ones(whole.n) if case_weights is None else case_weights,
        rows=np.arange(whole.n) if rows is None else rows,
        variables=variables,
        functions=functions,
        omit=na_action == "omit",
        new_scope=new_scope,
    )
    if case_weights is not None and (missing := missing_rows(case_weights)) is not None:
        training.missing["the weights"] = missing
    missing_in_others = missing_by_column({name: whole.columns[name] for name in other_names})
    learner = Learner(new_scope(whole, variables, functions), missing_in_others)
    evaluated = [learner.evaluate(each, logical=False) for each in others]
    training.missing.update(learner.missing)
    training.y = evaluated[0].column if blueprint.outcome else None
    training.missing |= {
        name: missing_in_others[name] for name in required if name in missing_in_others
    }
    blueprint = with_regions(blueprint, learner.scope)
    plan = Plan(requiring(blueprint, required), recipe, coding == "indicators")
    design, scope = training.learn(plan)
    if training.y is not None:
        outcome, training.y = with_levels(evaluated[0], training.y)
        sources = tuple(variables[name] for name in outcome.variables)
        design = replace(design, outcome=outcome, outcome_variables=sources)
    labels = row_labels(frame.index)
    return _sample(
        training=training,
        plan=plan,
        design=design,
        scope=scope,
        weighted=weights is not None,
        labels=labels,
        n_excluded=n_excluded,
    )


def _read(frame: Frame, names: list[str], rows: Ints | None) -> tuple[dict[str, Variable], Table]:
    found = read_columns(frame, tuple(dict.fromkeys(names)))
    table = Table({variable.name: column for variable, column in found}, frame.n)
    return {each.name: each for each, _ in found}, table if rows is None else table.take(rows)


def _sample(
    training: Training,
    plan: Plan,
    design: Design,
    scope: Scope,
    weighted: bool,
    labels: RowLabels,
    n_excluded: int,
) -> Sample:
    sample = Sample(
        design=design,
        table=training.table,
        y=training.y,
        weights=training.weights,
        weighted=weighted,
        rows=training.rows,
        labels=labels,
        n_missing=training.n_missing,
        n_excluded=n_excluded,
        plan=plan,
    )
    vars(sample)["scope"] = scope  # it holds the expressions as they were evaluated for learning
    return sample
