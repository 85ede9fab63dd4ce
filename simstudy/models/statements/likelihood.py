"""A table's likelihood is the product of each drawn column's density, given the earlier ones."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.core.model import Block, Likelihood
from simstudy.core.params import Number
from simstudy.core.table import indicator_name
from simstudy.formula import Name, unparse
from simstudy.formula.ranges import Range
from simstudy.formula.terms import Term, added, apply, number, substituted
from simstudy.likelihood.densities import Density, SymbolicDensity
from simstudy.likelihood.observations import Observations
from simstudy.likelihood.space import Space
from simstudy.likelihood.tables import TableLikelihood
from simstudy.models.statements.graph import Conditional, Graph, graph_of
from simstudy.models.statements.information import conditional_information
from simstudy.models.statements.log_densities import AsWritten, log_density
from simstudy.models.statements.program import POSITION, SIZE, Program
from simstudy.models.statements.quadrature import rule_for
from simstudy.models.statements.refusals import moving_support, reason_for_no_fit
from simstudy.models.statements.starts import MarginalStart
from simstudy.models.statements.syntax import DrawStatement

MOST_FOR_BIAS = 4  # params, beyond which third derivatives at every node take too long


@dataclass(frozen=True)
class JointDensity(SymbolicDensity):
    """This is the log-density of one row of a table.

    It leaves out the columns whose densities have no params.
    """

    graph: Graph = field(kw_only=True)

    @property
    def order(self) -> int:  # type: ignore[override]
        return 3 if len(self.space.free) <= MOST_FOR_BIAS else 2

    @cached_property
    def term(self) -> Term:
        if self.stable_term is not None:
            return self.stable_term
        return _joint_term(self.graph, tuple(self.space.ranges.items()))

    @cached_property
    def formula(self) -> Term:
        plain = _joint_term(self.graph, (), as_written=True)
        return substituted(plain, dict(self.substitution))

    @cached_property
    def ends(self) -> list[Term]:
        outcome = _outcome(self.graph)
        if outcome.draw.name not in {draw.name for draw in moving_support(self.graph.program)}:
            return [number(float(end)) for end in self.likelihood.support]
        return [substituted(end, dict(self.substitution)) for end in outcome.support]

    @cached_property
    def inequalities(self) -> list[Term]:
        """Return what keeps each count's arguments in range, where the params' bounds do not.

        A continuous density has no maximum at the end of an argument's range.
        """
        ranges, found = self.graph.ranges(self.space.ranges), []
        for each in self.graph.informative:
            if not each.distribution.likelihood.discrete:
                continue
            for name, terms in each.arguments.items():
                domain = each.distribution.params[name].domain
                assert isinstance(domain, Number)
                for written in terms.flat:
                    term = substituted(written, dict(self.substitution))
                    if not term.varies or term.params.isdisjoint(self.space.free):
                        continue
                    if ranges[term][0] < domain.low:
                        found.append(apply("-", term, number(domain.low)))
                    if ranges[term][1] > domain.high:
                        found.append(apply("-", number(domain.high), term))
        return found

    def reparametrized(self, space: Space, substitution: dict[Term, Term]) -> Density:
        term = substituted(self.term, substitution)
        return replace(self, space=space, substitution=(*substitution.items(),), stable_term=term)

    def nodes(self, theta: ndarray) -> Observations | None:
        return rule_for(self, self.graph, theta)

    def expected_information(self, observations: Observations, theta: ndarray) -> ndarray | None:
        return conditional_information(self, self.graph, observations, theta)


@lru_cache(maxsize=256)
def _joint_term(
    graph: Graph, of_params: tuple[tuple[Term, Range], ...], as_written: bool = False
) -> Term:
    ranges = graph.ranges(dict(of_params))
    ranges = AsWritten(ranges.known) if as_written else ranges
    return added(log_density(each, ranges) for each in graph.informative)


def _last_draw(program: Program) -> DrawStatement:
    """Return the column that the fitter takes for the outcome, whose support may move."""
    return (moving_support(program) or program.informative or program.draws)[-1]


def _outcome(graph: Graph) -> Conditional:
    name = _last_draw(graph.program).name
    return next(each for each in graph.conditionals if each.draw.name == name)


@dataclass(frozen=True)
class _Hooks:
    """These are the functions that a `Likelihood` needs of the statements."""

    program: Program

    def density(self, likelihood: Likelihood, space: Space) -> Density:
        assert isinstance(likelihood, TableLikelihood)
        graph = graph_of(self.program, tuple(each for each in space.shapes if each[0] != SIZE))
        start = MarginalStart(graph, space, likelihood.table)
        return JointDensity(replace(likelihood, start=start), space, graph=graph)

    def table(self, block: Block) -> dict[str, ndarray]:
        """Return the likelihood's columns, from a table that these statements have drawn."""
        return columns_read(joint_likelihood(self.program), block.variables)

    def refusal(self, free: Collection[str]) -> str | None:
        return reason_for_no_fit(self.program, {name.partition("[")[0] for name in free})


@lru_cache(maxsize=256)
def joint_likelihood(program: Program) -> TableLikelihood:
    """Return the likelihood of the statements, in the columns that their densities read."""
    outcome, hooks = _last_draw(program), _Hooks(program)
    read = program.names_in(node for draw in program.informative for node in draw.nodes)
    names = [name for name in sorted(read) if _is_data(program, name)]
    for draw in program.informative:
        names += [draw.name, indicator_name(draw.name)] if draw.is_censored else [draw.name]
    names = [*(name for name in (POSITION, *names) if name != outcome.name), outcome.name]
    known = set(program.params) - program.estimated
    return TableLikelihood(
        "; ".join(program.texts),
        discrete=outcome.call.distribution.likelihood.discrete,
        constraints=tuple(_constraints(program)),
        columns=tuple((name, ()) for name in dict.fromkeys(names)),
        known=frozenset(known | {SIZE} if program.mentioned & {POSITION, SIZE} else known),
        refusal=hooks.refusal,
        cox_snell=False,
        density=hooks.density,
        table=hooks.table,
    )


def columns_read(likelihood: Likelihood, table: Mapping[str, ndarray]) -> dict[str, ndarray]:
    """Return the columns of a table that the likelihood reads, with the position of each row."""
    shape = table[likelihood.columns[-1][0]].shape
    every = {POSITION: np.broadcast_to(np.arange(float(shape[1])), shape), **table}
    return {name: every[name] for name, _ in likelihood.columns}


def _is_data(program: Program, name: str) -> bool:
    if definition := program.definition(name):
        return definition.is_data
    columns = [draw.name for draw in program.draws] + program.inputs
    return name in columns or name not in (SIZE, *program.params, *program.constants)


def _constraints(program: Program) -> list[str]:
    """Return an equation for each vector of probabilities that are params: it must sum to 1."""
    found = []
    for draw in program.informative:
        for name in draw.call.vectors:
            node = draw.call.arguments[name]
            while isinstance(node, Name) and (definition := program.definition(node.name)):
                node = definition.value
            entries = [node] if isinstance(node, Name) else getattr(node, "args", ())
            is_list = isinstance(node, Name) or getattr(node, "function", "") == "list"
            if is_list and all(isinstance(e, Name) and e.name in program.params for e in entries):
                found.append(f"sum({unparse(node)}) == 1")
    return list(dict.fromkeys(found))
