"""This module fits statements to columns that were made in some other way.

Those are real data, or the data of another model under `assume`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, DataKind, Execution, Model, Params, shared
from simstudy.core.params import Number, Param, Scope
from simstudy.core.table import indicator_name
from simstudy.distributions.numerical.member import Member
from simstudy.errors import InputError, Invalid, listed
from simstudy.formula import Call, Formula, Name, NumberLiteral, Subscript
from simstudy.formula.interpreter import interpret
from simstudy.formula.terms import column, ordered, param
from simstudy.formula.translation import Shapes
from simstudy.models.statements import NAME, WrittenStatements, prepare
from simstudy.models.statements.graph import (
    Conditional,
    Derived,
    Graph,
    Leaves,
    graph_of,
    param_leaves,
    shapes_of,
)
from simstudy.models.statements.likelihood import columns_read, joint_likelihood
from simstudy.models.statements.program import POSITION, SIZE, Program

LIMIT_TOLERANCE = 1e-9  # relative, for a value that was recorded at a limit which is computed


@dataclass(frozen=True)
class Fault:
    """A fault marks the rows in which a column has an impossible value, and says why."""

    column: str
    reason: str
    rows: ndarray


@dataclass(frozen=True, eq=False)
class GivenColumns:
    """This reads a block's columns for the likelihood.

    Of the `params`, only the known ones are looked at.
    """

    program: Program
    params: Params

    @property
    def shapes(self) -> Shapes:
        return shapes_of(self.program, self.params)

    @property
    def graph(self) -> Graph:
        return graph_of(self.program, self.shapes)

    def table(self, block: Block) -> dict[str, ndarray]:
        leaves = _leaves(block, self)
        shape = leaves[column(POSITION)].shape
        columns = {
            leaf.label: np.broadcast_to(values, shape)
            for leaf, values in leaves.items()
            if leaf.op == "column"
        }
        return columns_read(joint_likelihood(self.program), columns)

    def impossible(self, block: Block) -> dict[str, ndarray]:
        faults = self.faults(block)
        return {f"{each.column} {each.reason}": np.asarray(each.rows.any(1)) for each in faults}

    @np.errstate(all="ignore")
    def faults(self, block: Block) -> list[Fault]:
        """Return all that is wrong with the data, whatever the estimated params."""
        leaves, found = _leaves(block, self), []
        for name, values in self.table(block).items():
            if name != POSITION and not np.isfinite(values.sum()):
                found.append(Fault(name, "is not a finite number", ~np.isfinite(values)))
        for each in self.graph.informative:
            found += _faults(each, leaves, self.program.estimated)
        return [each for each in found if each.rows.any()]


@shared
def _leaves(block: Block, given: GivenColumns) -> Leaves:
    """Return the given columns, those derived from them as data, and the params."""
    variables, program = block.variables, given.program
    try:
        arrays = {name: np.asarray(variables[name], float) for name in program.inputs}
        (shape,) = {each.shape for each in arrays.values()}
        _, n = shape
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"the statements need {listed(program.inputs)} as columns of numbers, with the same "
            "number of rows in every data set"
        ) from None
    leaves = param_leaves(given.graph, given.params, given.shapes)
    leaves[param(SIZE)] = np.float64(given.params.get(SIZE, n))
    leaves[column(POSITION)] = np.broadcast_to(variables.get(POSITION, np.arange(float(n))), shape)
    leaves |= {column(name): values for name, values in arrays.items()}
    for step in given.graph.steps:
        if isinstance(step, Derived) and step.definition.is_data:
            leaves[step.value] = step.computed(leaves, given.params)
    return leaves


def _faults(conditional: Conditional, leaves: Leaves, estimated: frozenset[str]) -> Iterator[Fault]:
    """Yield each way in which a column can be impossible under its statement, with the rows."""
    distribution, name = conditional.distribution, conditional.draw.name
    likelihood, x = distribution.likelihood, leaves[conditional.value]
    observed = leaves[conditional.indicator] if conditional.draw.is_censored else np.ones((1, 1))
    if conditional.draw.is_censored:
        neither = np.broadcast_to((observed != 0) & (observed != 1), x.shape)
        yield Fault(indicator_name(name), "is neither 0 nor 1", neither)
    for term in ordered(conditional.terms):
        if term.op == "pick" and term.args[0].op == "column":
            position, count = term.args[0], len(term.args) - 1
            reason = (
                f"picks an entry of a vector, so it must be a whole number from 0 to {count - 1}"
            )
            yield Fault(position.label, reason, ~np.isin(leaves[position], np.arange(count)))
    if likelihood.discrete:
        reason = f"is not a whole number, as {distribution.name} needs"
        yield Fault(name, reason, (x != np.floor(x)) & (observed == 1))
    ranges = {
        f"lies outside the support of {distribution.name}": conditional.support,
        "lies outside the range that it is truncated to": conditional.truncation,
        "lies beyond the limit at which it is censored": conditional.censoring,
    }
    for reason, ends in ranges.items():
        for end, outward in zip(ends, (-1, 1), strict=True):
            is_estimated = any(each.partition("[")[0] in estimated for each in end.params)
            if not (is_estimated or likelihood.circular or end.label == outward * np.inf):
                (limit,) = interpret([end], leaves)
                slack = 0 if end.op == "number" else LIMIT_TOLERANCE * np.abs(limit)
                yield Fault(name, reason, x < limit - slack if outward < 0 else x > limit + slack)
    if likelihood.discrete:
        return
    for edge in likelihood.support:
        if not isinstance(edge, str) and np.isfinite(edge) and (at_end := x == edge).any():
            density = Member(likelihood, distribution.example).log_density(np.array([float(edge)]))
            if not np.isfinite(density[0]):
                reason = f"is exactly {edge:g}, where {distribution.name} has no density"
                yield Fault(name, reason, at_end)


def written_shapes(start: Mapping[str, Formula] | None) -> dict[str, ndarray]:
    """Return a stand-in for each param whose `start` is a list."""
    trees = {name: formula.tree for name, formula in (start or {}).items()}
    lists = {k: v for k, v in trees.items() if isinstance(v, Call) and v.function == "list"}
    return {name: np.zeros(len(tree.args)) for name, tree in lists.items()}


def stand_ins(statements: WrittenStatements, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a value of each param. Raises `Invalid` if `values` lacks one that is known.

    Those of the estimated params give only their shapes.
    """
    program, found = statements.program, {}
    for name, declared in statements.params.items():
        if name in program.estimated:
            found[name] = _stand_in(program, name, declared, values.get(name))
        elif name not in values:
            raise Invalid(
                f"{name} is not a column, and cannot be estimated since it is a limit, a whole "
                "number or a part of the design; give its value in `fixed`"
            )
        else:
            value = values[name]
            value = value.tolist() if isinstance(value, ndarray) else value
            found[name] = declared.read(value, name, Scope(), {name: value})
    return found


def _stand_in(program: Program, name: str, declared: Param, like: Any) -> Any:
    """Return a value within a param's range, with the shape of `like` or that its uses imply."""
    domain = declared.domain
    assert isinstance(domain, Number)
    ends = [end for end in (domain.low, domain.high) if np.isfinite(end)]
    value = float(np.mean(ends) if len(ends) == 2 else np.clip(1, domain.low + 1, domain.high - 1))
    if not (ndim := declared.dimensions({name: like})):
        return value
    if np.ndim(like) == ndim:
        return np.full(np.shape(like), value)
    nodes = list(program.reachable([node for step in program.steps for node in step.nodes]))
    uses = [n.args[1:] for n in nodes if isinstance(n, Subscript) and n.args[0] == Name(name)]
    entries = [[s.value for s in each if isinstance(s, NumberLiteral)] for each in uses]
    if not entries or any(len(each) < ndim for each in entries):
        raise Invalid(
            f"it is not known how many entries {name} has; give it a `start` with that many, as "
            f"in start: {{{name}: [{value:g}, {value:g}]}}"
        )
    return np.full(np.max(entries, 0).astype(int) + 1, value)


def model_for(statements: WrittenStatements, params: Params, n: int) -> tuple[Model, Params]:
    """Return a model of the given columns, which has no sampler, and its prepared params."""
    program = statements.program
    prepared = prepare(program, params, n)
    given = GivenColumns(program, prepared)
    likelihood = replace(joint_likelihood(program), table=given.table, impossible=given.impossible)
    model = Model(
        name=NAME,
        about="; ".join(program.texts),
        params=statements.params,
        sample=lambda *_: None,
        likelihood=likelihood,
        prepare=partial(prepare, program),
        execution=Execution(
            size=lambda params, n: n * len(likelihood.columns),
            identity=(program.texts, sorted(statements.bounds.items())),
        ),
        data_kind=DataKind.TABLE,
        columns=program.given or (),
    )
    return model, prepared
