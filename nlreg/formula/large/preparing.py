"""From a formula and data that are larger than memory to a sample that knows all the rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.frames import Frame, no_such_column
from nlreg.data.large.kinds import stacked
from nlreg.data.large.source import LargeData
from nlreg.data.large.survey import Kept, Survey, survey
from nlreg.data.reading import numeric_names, read_columns
from nlreg.data.table import Table
from nlreg.errors import DataError, FormulaError, check_choice, collected_warnings, warn
from nlreg.formula.design.arguments import with_offset
from nlreg.formula.design.learning import warn_of_undefined
from nlreg.formula.design.merging import draft_all
from nlreg.formula.language.environment import check_env
from nlreg.formula.language.lists import formulas_in
from nlreg.formula.language.parser import parse_formula
from nlreg.formula.language.smooth_dot import has_smooth_dot
from nlreg.formula.large.all_rows import AllRows
from nlreg.formula.large.census import take_census
from nlreg.formula.large.choice import Choice, check_text
from nlreg.formula.large.learning import Learning
from nlreg.formula.large.reader import Columns, Reader, inputs_of
from nlreg.formula.sample import Sample, prepare


def prepare_large(
    formula: str,
    data: Any,
    source: LargeData,
    *,
    weights: Any,
    subset: Any,
    cluster: Any,
    offset: Any,
    na_action: str,
    env: Mapping[str, Any] | None,
    has_classes: bool,
    smooths: bool | str = False,
) -> tuple[pd.DataFrame, Sample]:
    """A sample of the rows as a frame, and as `prepare` reads it, with the design of all the rows.

    A response that `has_classes` may name them by numbers.
    """
    omit = check_choice("na_action", na_action, ("omit", "fail")) == "omit"
    env = check_env(env)
    numeric: tuple[str, ...] = ()
    if any(has_smooth_dot(parse_formula(each)[1]) for each in formulas_in(formula)):
        numeric = numeric_names(Frame(source.first_rows(source.names)))
    with collected_warnings() as drafting:
        blueprint, _ = draft_all(formula, source.names, source.index_columns, env, smooths, numeric)
    if (outcome := blueprint.outcome) is None:
        raise FormulaError(f"The formula {formula} has no response. Name one on the left of ~.")
    check_text("offset", offset)
    if offset is not None:
        blueprint, _ = with_offset(blueprint, offset, source.names, env)
    check_text("cluster", cluster)
    if cluster is not None and cluster not in source.names:
        raise DataError(no_such_column(cluster, source.names))
    choice = _choice(source, Choice.of(source.names, env, subset=subset, weights=weights))
    others = [name for each in (outcome, *blueprint.removed) for name in each.variables]
    modelled = {*blueprint.predictors, *others}
    named = {*modelled, *choice.names, cluster}
    names = [name for name in source.names if name in named]
    grouping = {*blueprint.grouping, *(outcome.variables if has_classes else ())}
    found = survey(source, names, sorted(modelled), grouping, choice.rows)
    if not found.chosen:
        given = " and ".join(f"{name}={text!r:.80}" for name, text in choice.texts.items())
        raise DataError(f"No rows are left by {given}.")
    known: dict[str, Any] = {}
    while True:
        frame, table, columns = _read(found, choice)
        with collected_warnings() as learning:
            sample = prepare(
                blueprint.expanded,
                frame,
                weights=choice.rows_and_weights(table, columns.variables)[1],
                env=env,
                smooths=smooths,
                offset=offset,
                new_scope=Learning(source, columns, found.chosen, known).scope,
            )
        if summed := [call.label for call in sample.design.smooths if call.is_summed]:
            raise DataError(f"{summed[0]} sums over matrices, which needs the rows in memory.")
        reader = Reader(columns, replace(sample.design, formula=formula), sample.plan)
        census = take_census(source, reader, names, sample, table.take(sample.rows), omit)
        is_new = ~np.isin(Kept.of(census.novel).keys, Kept.of(found.table).keys)
        if not is_new.any():
            break
        found = replace(found, table=stacked([found.table, census.novel.take(is_new)]))
    for message in dict.fromkeys(map(str, [*drafting, *learning])):
        warn(message)
    for each in inputs_of(reader.design):
        warn_of_undefined(each, census.undefined.get(each.label, 0), found.chosen)
    all_rows = AllRows(
        data=data,
        source=source,
        reader=replace(reader, is_incomplete=census.used < found.chosen),
        n=census.used,
        n_missing=found.chosen - census.used,
        n_excluded=found.n - found.chosen,
        distributions=census.distributions,
    )
    drawn = max(int(np.count_nonzero(sample.rows < found.drawn)), 1)
    return frame, replace(sample, design=reader.design, drawn=drawn, all_rows=all_rows)


def _read(found: Survey, choice: Choice) -> tuple[pd.DataFrame, Table, Columns]:
    frame = found.frame()
    pairs = read_columns(Frame(frame), list(frame.columns))
    table = Table({variable.name: column for variable, column in pairs}, len(frame))
    return frame, table, Columns({variable.name: variable for variable, _ in pairs}, choice)


def _choice(source: LargeData, choice: Choice) -> Choice:
    """With any means, quantiles or levels in it learned from all the rows."""
    if not choice.learns or not (names := choice.names):
        return choice
    found = survey(source, names, names, grouping=(), choose=Choice().rows)
    _, table, columns = _read(found, Choice())
    scope = Learning(source, columns, found.n).scope(table, columns.variables, choice.functions)
    return choice.learned(scope)
