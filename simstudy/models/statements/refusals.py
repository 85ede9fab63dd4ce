"""This module finds the statements whose likelihood cannot be maximised, and says why."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from simstudy import distributions
from simstudy.distributions import Distribution
from simstudy.errors import listed, shown
from simstudy.formula import Formula, Node
from simstudy.formula.rewriting import function_of_x
from simstudy.models.statements.program import POSITION, Program
from simstudy.models.statements.syntax import Definition, DrawStatement


def moving_support(program: Program) -> list[DrawStatement]:
    """Return the draws whose range depends on an estimated param, which the fitter enforces."""
    return [
        draw
        for draw in program.informative
        if program.params_in(_support_nodes(draw)) & program.estimated
        and not (_varies(program, draw) and _guards_itself(draw.call.distribution.name))
    ]


def _support_nodes(draw: DrawStatement) -> list[Node]:
    """Return the formulas of the arguments that the ends of the support depend on."""
    if draw.call.vectors:
        return []
    ends = [end for end in draw.call.distribution.likelihood.support if isinstance(end, str)]
    names = set().union(*(Formula(end).names for end in ends))
    return [node for name, node in draw.call.arguments.items() if name in names]


def _varies(program: Program, draw: DrawStatement) -> bool:
    """Return whether the draw's support differs between rows."""
    names = program.names_in(_support_nodes(draw), through_data=True)
    return bool(names & {POSITION, *program.inputs, *(each.name for each in program.draws)})


@cache
@np.errstate(all="ignore")
def _guards_itself(name: str) -> bool:
    """Return whether a distribution's log-density is NaN beyond the ends of its support."""
    if name not in distributions.names():
        return False
    distribution: Distribution = distributions.find(name)
    example, likelihood = distribution.example, distribution.likelihood
    ends = [float(Formula(str(end))(example)) for end in likelihood.support]
    moving = [at for at, end in enumerate(likelihood.support) if isinstance(end, str)]
    beyond = [ends[at] + (1 if at else -1) for at in moving if math.isfinite(ends[at])]
    values = function_of_x(likelihood.log_density, example)(np.array(beyond))
    return bool(moving) and bool(np.isnan(values).all())


def reason_for_no_fit(program: Program, free: set[str]) -> str | None:
    """Return why these params cannot be estimated, or None if they can."""
    return next(_reasons(program, free), None)


def _reasons(program: Program, free: set[str]) -> Iterator[str]:
    """Yield each reason why these params cannot be estimated."""
    for draw in program.informative:
        distribution, text = draw.call.distribution, shown(draw.source.text)
        has_limits = draw.is_censored or bool(draw.truncation.nodes)
        if distribution.likelihood.black_box:
            yield f"in {text}, {distribution.name} has no formula for its density"
        if has_limits and not distribution.distribution_function:
            yield f"in {text}, {distribution.name} has no formula for the probability of a tail"
        limits = draw.truncation.nodes + draw.censoring.nodes
        if both := program.params_in(limits) & free:
            yield f"in {text}, a limit must be known, and {listed(sorted(both))} is estimated"
    moving = moving_support(program)
    for draw in moving:
        text = shown(draw.source.text)
        if not (params := program.params_in(_support_nodes(draw)) & free):
            continue
        if _varies(program, draw) or draw.is_censored or draw.truncation.nodes or moving[1:]:
            yield (
                f"in {text}, the range of {draw.name} moves with {listed(sorted(params))}; that "
                "can be fitted for only one column, with the same range in every row and no limits"
            )


def added_noise(program: Program) -> Iterator[tuple[Definition, DrawStatement, list[str]]]:
    """Yield each column that adds a draw to params that are in no density.

    Such is y in y = a + b * x + e, where nothing else uses e. It comes with the draw and the
    params.
    """
    in_densities = program.names_in((n for d in program.draws for n in d.nodes), through_data=True)
    for step in program.steps:
        if isinstance(step, DrawStatement) or step.is_data or step.name in in_densities:
            continue
        known = sorted(program.params_in(step.nodes) - program.estimated)
        used = program.names_in(step.nodes) - in_densities
        noises = [draw for draw in program.informative if draw.name in used]
        if known and noises:
            yield step, noises[-1], known


def coarsened(program: Program) -> list[str]:
    """Return the informative draws from which a column is derived that no density uses."""
    in_densities = program.names_in((n for d in program.draws for n in d.nodes), through_data=True)
    unused = [
        step.value
        for step in program.steps
        if isinstance(step, Definition) and step.name not in in_densities
    ]
    sources = program.names_in(unused, through_data=True) - in_densities
    return [draw.name for draw in program.informative if draw.name in sources]
