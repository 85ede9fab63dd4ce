"""Statements give a model as on a blackboard: `x ~ normal(0, 1)`, `y ~ poisson(exp(b * x))`.

`syntax` reads each statement, `program` finds what each name stands for, and `graph` turns the
formulas into terms. From those come the tables (`sampling`) and the joint `likelihood`. `given`
fits statements to columns that were made in some other way.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from simstudy.core.model import (
    Audit,
    Cell,
    DataKind,
    Estimator,
    Execution,
    Method,
    Model,
    Params,
    flatten_params,
)
from simstudy.core.params import ANY, Number, Param, Scope, read_all
from simstudy.core.table import Column
from simstudy.errors import Invalid, listed, shown, unknown
from simstudy.estimators.likelihood import completed
from simstudy.formula import CONSTANTS
from simstudy.formula.interpreter import interpret
from simstudy.formula.terms import param
from simstudy.models._written_params import BOUNDS
from simstudy.models.statements.arguments import check_arguments, check_lookup
from simstudy.models.statements.graph import graph_of, param_leaves, shapes_of
from simstudy.models.statements.likelihood import joint_likelihood
from simstudy.models.statements.params import declared_params
from simstudy.models.statements.program import POSITION, SIZE, Program, row_lookup
from simstudy.models.statements.refusals import added_noise, coarsened
from simstudy.models.statements.sampling import TableSampler
from simstudy.models.statements.syntax import statement_texts

NAME = "statements"
BLOCK_FACTOR = 4  # drawing and fitting a table takes some milliseconds of Python for each block
KEYS = {"statements": Param("a line for each column, as x ~ normal(mu, 1)", ANY), "bounds": BOUNDS}
NAME_HINTS = {"params": "put `params` beside `model`, not inside it"}


@dataclass(frozen=True)
class WrittenStatements:
    """These are the statements of a `model` or an `assume`, with the bounds of the long form."""

    program: Program
    bounds: Mapping[str, tuple[float, float]]

    @property
    def params(self) -> dict[str, Param]:
        return declared_params(self.program, self.bounds)


def read(
    written: Any, named: Mapping[str, Any] | None = None, given: tuple[Column, ...] | None = None
) -> WrittenStatements:
    """Read the short or the long form. Raises `Invalid`.

    `named` are the params as they were written, and `given` the columns of data to be described.
    """
    is_long = isinstance(written, Mapping)
    keys = read_all(
        KEYS, written if is_long else {"statements": written}, Scope(), name_hints=NAME_HINTS
    )
    try:
        constants = frozenset(CONSTANTS.keys() - {*(named or ()), *keys["bounds"]})
        program = Program(statement_texts(keys["statements"]), given, constants)
        params = program.params
    except Invalid as error:
        raise Invalid(
            str(error), ("statements", *error.place) if is_long else error.place
        ) from None
    if unknown_names := [name for name in keys["bounds"] if name not in params]:
        raise Invalid(unknown("param", unknown_names[0], params), ("bounds", unknown_names[0]))
    return WrittenStatements(program, keys["bounds"])


def model(written: Any, named: Mapping[str, Any] | None) -> Model:
    """Return the model that draws its tables by the statements.

    `named` are the params as written.
    """
    statements = read(written, named)
    program, params = statements.program, statements.params
    declared = []
    for name, each in params.items():
        assert isinstance(each.domain, Number)
        declared.append((name, each.dimensions(named or {}), (each.domain.low, each.domain.high)))
    sampler = TableSampler(program, tuple(declared))
    name_hints = {
        step.name: f"{shown(step.source.text)} defines it, so take it out of one or the other"
        for step in program.steps
    }
    found = completed(
        Model(
            name=NAME,
            about="; ".join(program.texts),
            params=params,
            sample=sampler,
            sample_each=sampler,
            usual=("mle",) if program.estimated else (),
            truths=partial(_truths, program),
            likelihood=joint_likelihood(program),
            prepare=partial(prepare, program),
            name_hints=name_hints | {POSITION: "i is the position of the row; choose another name"},
            execution=Execution(
                size=lambda params, n: n * max(len(program.draws), 1),
                block_factor=BLOCK_FACTOR,
                identity=(program.texts, sorted(statements.bounds.items())),
            ),
            data_kind=DataKind.TABLE,
            columns=program.columns,
        )
    )
    fits = {
        name: replace(method, bind=partial(_bind, program, method))
        for name, method in found.estimators.items()
    }
    return replace(found, estimators=fits)


def _lookups(program: Program) -> list[tuple[str, tuple[int, ...]]]:
    found = (row_lookup(node) for step in program.steps for node in step.nodes)
    return [each for each in found if each and each[0] in program.params]


def _truths(program: Program, params: Params) -> dict[str, float]:
    """Return every param as a target, but for those with an entry for each row."""
    per_row = {name for name, _ in _lookups(program)} - program.estimated
    return flatten_params({name: params[name] for name in program.params if name not in per_row})


def prepare(program: Program, params: Params, n: int) -> Params:
    """Check all that needs no draw. The params gain `n` if the statements depend on it."""
    for name, entries in _lookups(program):
        check_lookup(name, params[name], entries, n)
    shapes = shapes_of(program, params)
    try:
        graph = graph_of(program, shapes)
        leaves = param_leaves(graph, params, shapes) | {param(SIZE): np.float64(n)}
        for each in (each for each in graph.conditionals if each.is_drawn):
            shared = [term for term in each.terms if not term.varies]
            with np.errstate(all="ignore"):
                check_arguments(each, dict(zip(shared, interpret(shared, leaves), strict=True)))
    except Invalid as error:
        raise Invalid(str(error)) from None
    return {**params, SIZE: n} if program.mentioned & {POSITION, SIZE} else params


def _bind(program: Program, method: Method, cell: Cell, **options: Any) -> Estimator:
    """Bind a fit of the joint likelihood, which sees every drawn column.

    It says so where the statements suggest that some are meant to be hidden.
    """
    fixed = {name.partition("[")[0] for name in options.get("fixed") or ()}
    for column, noise, known in added_noise(program):
        if not fixed.issuperset(known):
            raise Invalid(
                f"{shown(column.source.text)} leaves {listed(known)} in no density, and the fit "
                f"would see {noise.name} itself; draw {column.name} directly, as in "
                f"{column.name} ~ normal(a + b * x, sigma), or make that known with `fixed`"
            )
    if not program.estimated:
        raise Invalid(
            "no param is in the arguments of a distribution, so there is no likelihood to fit; "
            "draw the column that depends on them, as in y ~ normal(a + b * x, 1)"
        )
    estimator = method.bind(cell, **options)
    if not (seen := coarsened(program)) or (audit := estimator.audit) is None:
        return estimator
    remark = f"the fit sees {listed(seen)}, and not only the columns that are derived from that"

    def audit_with_remark() -> Audit:
        found = audit()
        return replace(found, remark="; ".join(filter(None, [found.remark, remark])))

    return replace(estimator, audit=audit_with_remark)
