"""This module reads the columns of real data that some statements describe."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.api.fit_input import DROP_MISSING
from simstudy.core.model import Block, Model, Params
from simstudy.core.table import Column, DataTable, indicator_name
from simstudy.datafiles import MissingColumn, Table, is_path, numerals, read_table
from simstudy.datafiles.table import FLAGS, TextColumn
from simstudy.errors import InputError, Invalid, listed, unknown
from simstudy.estimators.likelihood import completed
from simstudy.formula import Name, Subscript
from simstudy.likelihood.fitter import observations_of, problem_of
from simstudy.likelihood.identification import require_identified
from simstudy.models import statements
from simstudy.models.statements.given import GivenColumns, model_for, stand_ins
from simstudy.models.statements.program import POSITION, SIZE, Program
from simstudy.models.statements.syntax import (
    Definition,
    DrawStatement,
    StatementText,
    read_statement,
    statement_texts,
)

MOST_GROUPS = 1000  # a column with larger values is not the index of a param


@dataclass(frozen=True)
class DescribedTable:
    """These are real data with their `model`, whose unknown `params` are stand-ins."""

    written: statements.WrittenStatements
    model: Model
    params: Params
    data: DataTable
    source: Table

    @property
    def n(self) -> int:
        return len(self.source)

    @property
    def written_params(self) -> dict[str, Any]:
        """Return the params as a config would have them."""
        return {name: np.asarray(self.params[name]).tolist() for name in self.model.params}


def read_described(
    data: Any, written: Any, values: Mapping[str, Any], drop_missing: bool = False
) -> DescribedTable:
    """Read the columns that some statements describe.

    `values` has the known params, and may give the sizes of others. Raises `Invalid`.
    """
    texts = statement_texts(written["statements"] if isinstance(written, Mapping) else written)
    draws = [read_statement(StatementText(*each)) for each in enumerate(texts)]
    _refuse_transformed_outcomes(draws)
    source = _with_all_columns(data, [each for each in draws if isinstance(each, DrawStatement)])
    source, texts = _without_reserved_names(source, texts)
    censored = [each.name for each in draws if isinstance(each, DrawStatement) and each.is_censored]
    source = with_indicators(source, censored)
    columns = tuple(
        Column(name, censored_above=indicator_name(name) in source.columns)
        for name in source.columns
        if not name.startswith("observed(")
    )
    long_form = {**(written if isinstance(written, Mapping) else {}), "statements": texts}
    described = statements.read(long_form, values, columns)
    program = described.program
    if unknown_names := [name for name in values if name.partition("[")[0] not in program.params]:
        raise Invalid(unknown("param", unknown_names[0], program.params))
    source, arrays = complete_rows(source, program.inputs, drop_missing)
    table = DataTable({name: each[None].copy() for name, each in arrays.items()})
    params = stand_ins(described, _sizes_in_data(program, arrays) | dict(values))
    model, prepared = model_for(described, params, len(source))
    if faults := GivenColumns(program, prepared).faults(Block(table)):
        fault = faults[0]
        row = int(fault.rows.argmax())
        if fault.column in source.columns:
            raise source.fault(fault.column, row, f"it {fault.reason}")
        raise Invalid(f"{source.place(row)}: {fault.column} {fault.reason}")
    read = tuple(each for each in columns if each.name in arrays)
    model = completed(replace(model, sample=lambda *_: table, columns=read))
    return DescribedTable(described, model, prepared, table, source)


def require_params_identified(described: DescribedTable, fixed: Mapping[str, Any] | None) -> None:
    """Raise `InputError` unless the data identify the params.

    A misspelt column becomes a param, so the error also says which names are columns.
    """
    problem = problem_of(described.model, described.params, fixed)
    block, theta = Block(described.data), problem.density.space.point(described.params)
    start = problem.density.likelihood.start
    assert start
    for name, value in start(block).items():
        theta[0, problem.names.index(name)] = np.nan_to_num(value[0], nan=1.0, posinf=1, neginf=-1)
    try:
        with np.errstate(all="ignore"):
            require_identified(problem, theta, observations_of(described.model, block))
    except Invalid as error:
        columns = listed(described.source.columns)
        raise InputError(f"{error}. Every name is a param but the columns: {columns}") from None


def _refuse_transformed_outcomes(statements: list[DrawStatement | Definition]) -> None:
    """Refuse `y = log(x)` beside `y ~ ...`, whose likelihood would lack the Jacobian."""
    derived = {each.name for each in statements if isinstance(each, Definition)}
    for each in statements:
        if isinstance(each, DrawStatement) and each.name in derived:
            raise each.source.fault(
                f"another statement defines {each.name}, and only a column of the data can have a "
                f"distribution; add {each.name} to the data, or give the distribution of the "
                "column itself, as lognormal does for one whose logarithm is normal"
            )


def _with_all_columns(data: Any, draws: list[DrawStatement]) -> Table:
    """Read every column of the data. An array stands for the one column that is drawn."""
    if not draws:
        raise Invalid("no statement gives a column its distribution, as y ~ normal(mu, 1) does")
    if not (is_path(data) or isinstance(data, Mapping) or hasattr(data, "columns")):
        return read_table(data, [draws[-1].name])
    try:
        return read_table(data, [each.name for each in draws], others=True)
    except MissingColumn as error:
        raise Invalid(
            f"{error}. Every name before a ~ must be a column: a hidden variable would have to be "
            "integrated out of the likelihood, which simstudy does not do"
        ) from None


def _without_reserved_names(source: Table, texts: tuple[str, ...]) -> tuple[Table, tuple[str, ...]]:
    """Rename a column called n or i to n_ or i_, in both the table and the statements."""
    for name in (SIZE, POSITION):
        if name in source.columns:
            columns = {f"{name}_" if k == name else k: v for k, v in source.columns.items()}
            source = replace(source, columns=columns, file=None)
            texts = tuple(re.sub(rf"(?<![\w.`]){name}(?![\w`])", f"{name}_", t) for t in texts)
    return source, texts


def with_indicators(source: Table, censored: list[str]) -> Table:
    """Split each censored time such as 5+ into a number and an indicator."""
    for name in censored:
        column = source.columns[name]
        if isinstance(column, TextColumn) and any(text.endswith("+") for text in column.texts):
            is_observed = np.array([not text.endswith("+") for text in column.texts], float)
            times = TextColumn(
                column.codes, [text.removesuffix("+").strip() for text in column.texts]
            )
            added = {name: times, indicator_name(name): is_observed[column.codes]}
            source = replace(source, columns={**source.columns, **added})
    return source


def _numbers(source: Table, name: str) -> ndarray:
    """Return a column as numbers.

    Yes and no, or true and false, are 1 and 0. A missing value is NaN.
    """
    column = source.columns[name]
    if isinstance(column, TextColumn) and all(text.lower() in FLAGS for text in column.texts):
        words = [text.lower() for text in column.texts]
        values = [np.nan if word in numerals.MISSING else FLAGS[word] for word in words]
        return np.array(values, float)[column.codes]
    return source.numbers(name)


def complete_rows(
    source: Table, names: list[str], drop_missing: bool
) -> tuple[Table, dict[str, ndarray]]:
    """Return the rows with a value in each named column, and those columns as numbers.

    Without `drop_missing`, a missing value raises `Invalid`.
    """
    arrays = {name: _numbers(source, name) for name in names}
    is_complete = np.asarray(~np.isnan(list(arrays.values())).any(0))
    if is_complete.all():
        return source, arrays
    row = int(is_complete.argmin())
    if not drop_missing:
        name = next(name for name, values in arrays.items() if np.isnan(values[row]))
        raise source.fault(name, row, f"a value is missing: {DROP_MISSING}")
    if not is_complete.any():
        raise Invalid(f"{source.source}: no row has a value in each of {listed(names)}")
    return source.only(is_complete), {name: each[is_complete] for name, each in arrays.items()}


def _sizes_in_data(program: Program, arrays: Mapping[str, ndarray]) -> dict[str, ndarray]:
    """Return a stand-in for each param with an entry for each value of a column, as mu[group]."""
    indexed = [
        (draw.call.arguments[name], draw.name)
        for draw in program.draws
        for name in draw.call.vectors
    ]
    for node in program.reachable([node for step in program.steps for node in step.nodes]):
        match node:
            case Subscript((vector, Name(column))):
                indexed.append((vector, column))
    return {
        vector.name: np.zeros(int(arrays[column].max()) + 1)
        for vector, column in indexed
        if isinstance(vector, Name) and vector.name in program.estimated and column in arrays
        if 0 <= arrays[column].max() < MOST_GROUPS
    }
