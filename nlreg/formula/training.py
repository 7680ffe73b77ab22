"""The order of work on the training rows: preprocessing, terms, incomplete rows, levels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.data.levels import drop_unused
from nlreg.data.reading import check_finite
from nlreg.data.table import Table, Variable, all_finite, missing_rows
from nlreg.errors import DataError
from nlreg.formula.design.blueprint import Blueprint, modelled_inputs, with_groups
from nlreg.formula.design.design import Design
from nlreg.formula.design.groups import numeric_groups
from nlreg.formula.design.learning import (
    Learner,
    code_terms,
    refuse_partial_contrasts,
    warn_if_identifier,
)
from nlreg.formula.design.merging import right_sides
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.language.syntax import names_in, untested_names
from nlreg.formula.preprocess import Recipe, imputes, read_recipe, run_recipe
from nlreg.formula.preprocess.stage import Stage, complete_predictors
from nlreg.records import Bools, Floats, Ints, record, require


@record("plan")
class Plan:
    """What is to be learned, kept so that each fold can learn it again."""

    blueprint: Blueprint
    recipe: Recipe
    indicators: bool

    def validate(self) -> None:
        blueprint = self.blueprint
        read_recipe([{name: options} for name, options in self.recipe])
        require(all(blueprint.terms), "a term is empty")
        for each in (*modelled_inputs(blueprint), *blueprint.offsets):
            used = {*names_in(each.expression), *each.variables}
            require(used.issubset(blueprint.predictors), f"{each.label} uses an unknown variable")


def missing_by_column(columns: Mapping[str, Column]) -> dict[str, Bools]:
    """The missing rows of each column that has any. Infinite values are refused."""
    found = {}
    for name, column in columns.items():
        if not isinstance(column, Factor):
            if all_finite(column):
                continue
            check_finite(f"Column {name!r}", column)
        if (missing := missing_rows(column)) is not None:
            found[name] = missing
    return found


@dataclass
class Training:
    """The rows not yet dropped. `missing` holds, by cause, those of them known to be incomplete."""

    table: Table
    y: Column | None
    weights: Floats
    rows: Ints
    variables: Mapping[str, Variable]
    functions: dict[str, Callable[..., Any]]
    in_fold: bool = False
    omit: bool = True
    new_scope: Callable[..., Scope] = Scope
    missing: dict[str, Bools] = field(default_factory=dict)
    n_missing: int = 0

    def keep(self, rows: Ints) -> None:
        """Go on with these positions only."""
        self.table = self.table.take(rows)
        self.weights, self.rows = self.weights[rows], self.rows[rows]
        self.y = None if self.y is None else self.y[rows]

    def drop_incomplete(self) -> Ints | None:
        """Drop the rows in `missing`, and return the positions kept, or None if all were."""
        if not self.missing:
            return None
        kept = np.flatnonzero(~reduce(np.logical_or, self.missing.values()))
        if not self.omit or not len(kept):
            counts = sorted(
                ((int(m.sum()), name) for name, m in self.missing.items()), reverse=True
            )
            where = ", ".join(f"{name} ({count:,})" for count, name in counts[:6])
            where = f"Of {self.table.n:,} rows, values are missing in {where}"
            if self.omit:
                raise DataError(
                    f"No rows are complete. {where}. Leave out what is mostly missing, or fill "
                    "the predictors' missing values with preprocess='impute_mean'."
                )
            raise DataError(f"{where}. To leave those rows out, pass na_action='omit'.")
        self.n_missing += self.table.n - len(kept)
        self.missing = {}
        self.keep(kept)
        return kept

    def learn(self, plan: Plan) -> tuple[Design, Scope]:
        """The design, as yet without a response, and the scope of the rows that remain."""
        missing_in_columns = missing_by_column(self.table.columns)
        raw_scope = Scope(self.table, self.variables, self.functions, in_fold=self.in_fold)
        groups = numeric_groups(plan.blueprint, raw_scope)
        blueprint, working, stage = with_groups(plan.blueprint, groups), self.table, None
        if plan.recipe:
            stage = self._preprocess(blueprint, plan.recipe, missing_in_columns)
            blueprint, working = stage.blueprint, stage.table
            missing_in_columns = missing_by_column(working.columns)
        learner = Learner(
            self.new_scope(
                working, self.variables, self.functions, raw=self.table, in_fold=self.in_fold
            ),
            missing_in_columns,
        )
        for inputs in blueprint.terms:
            for each in inputs:
                learner.evaluate(each)
        offsets = [learner.evaluate(each) for each in blueprint.offsets]
        smooths = [learner.smooth(call, groups) for call in blueprint.smooths]
        self.missing.update(learner.missing)
        kept = self.drop_incomplete()
        if stage is not None and kept is not None:
            working = working.take(kept)
        variables = self._final_variables(blueprint)
        by_name = {each.name: each for each in variables}
        scope = Scope(
            self.table if stage is None else working, by_name, self.functions, raw=self.table
        )
        learner.learn_levels(kept, scope)
        if not self.in_fold:
            _check_factors(blueprint, learner, scope.n, plan.indicators)
        design = Design(
            formula=blueprint.formula,
            expanded=blueprint.expanded,
            variables=variables,
            intercept=blueprint.intercept and not plan.indicators,
            terms=code_terms(blueprint, learner.evaluated, plan.indicators),
            smooths=tuple(finish() for finish in smooths),
            offsets=tuple(each.input for each in offsets),
            steps=tuple(stage.steps) if stage else (),
            outcome=None,
            outcome_variables=(),
            offset_only=blueprint.offset_only,
            open_text=self._open_text(blueprint),
            constants=blueprint.constants,
            functions=self.functions,
        )
        if blueprint.members:
            design = replace(design, sides=right_sides(blueprint, design, learner.evaluated))
        return design, scope

    def _preprocess(
        self, blueprint: Blueprint, recipe: Recipe, missing_in_columns: Mapping[str, Bools]
    ) -> Stage:
        """Drop the incomplete rows that the steps cannot fill, and learn the steps on the rest."""
        for name in self.table.columns:
            if self.variables[name].width:
                raise DataError(
                    f"preprocess= does not take a matrix column such as {name!r}. Prepare the "
                    "data beforehand."
                )
        needed = {name for each in blueprint.offsets for name in untested_names(each.expression)}
        if not imputes(recipe):
            needed.update(complete_predictors(blueprint))
        self.missing |= {name: rows for name, rows in missing_in_columns.items() if name in needed}
        self.drop_incomplete()
        stage = Stage(
            blueprint=blueprint,
            table=self.table,
            variables=self.variables,
            y=self.y,
            weights=self.weights,
        )
        run_recipe(recipe, stage)
        return stage

    def _final_variables(self, blueprint: Blueprint) -> tuple[Variable, ...]:
        """Drop the levels that the remaining rows lack, from the table and its variables."""
        variables, columns = [], dict(self.table.columns)
        for name, column in columns.items():
            variable = self.variables[name]
            if isinstance(column, Factor):
                columns[name] = column = drop_unused(column)
                if column.levels != variable.levels:
                    variable = replace(variable, levels=column.levels)
            elif name in blueprint.grouping:
                if np.nanmax(np.abs(column), initial=0) >= 2**53:
                    raise DataError(
                        f"Column {name!r} names groups by numbers with too many digits to be told "
                        "apart. Convert it to text."
                    )
                variable = replace(variable, grouping=True)
            variables.append(variable)
        self.table = Table(columns, self.table.n)
        return tuple(variables)

    def _open_text(self, blueprint: Blueprint) -> tuple[str, ...]:
        """The text columns that are turned into numbers, dates or regions, which may be new."""
        known = [self.variables[name] for name in blueprint.converted if name in self.variables]
        names = [each.name for each in known if each.kind == "factor" and not each.categories]
        return (*names, *blueprint.regions)


def _check_factors(blueprint: Blueprint, learner: Learner, n: int, indicators: bool) -> None:
    for inputs in blueprint.terms:
        if len(inputs) == 1:
            warn_if_identifier(learner.evaluated[inputs[0]].input, n)
    if indicators:
        for found in learner.evaluated.values():
            refuse_partial_contrasts(found.input)
