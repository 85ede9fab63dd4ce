"""This module makes a model from one formula, the log-density of an observation `x`.

The sampler and the true moments are found numerically, by integrating that density.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import DataKind, Execution, Likelihood, Model, Params, Population
from simstudy.core.params import FLAG, FORMULA, Custom, Param, Scope, read_all, refuse
from simstudy.core.streams import Stream
from simstudy.distributions.numerical.inversion import Inversion
from simstudy.distributions.numerical.rounding import RoundingAtEnds
from simstudy.errors import Invalid, shown, unknown
from simstudy.estimators.likelihood import completed
from simstudy.formula import CONSTANTS, Call, Formula, Name, Node, Operation, Subscript, walk
from simstudy.likelihood.constraints import Constraints
from simstudy.likelihood.densities import Density, density_of
from simstudy.likelihood.expectations import TOTAL_TOLERANCE, Values, panels_of
from simstudy.likelihood.implied_bounds import implied_bounds
from simstudy.likelihood.space import read_range, space_of
from simstudy.models._written_params import BOUNDS, bounded_by, depth


def _support(value: Any, name: str, scope: Scope) -> tuple[Any, ...]:
    """Read the ends of the support. Each is a number, or a formula's text if it names a param."""
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise refuse(name, value, "the least and the largest possible x, such as [0, inf]")
    ends = [FORMULA.read(end, name, scope) for end in value]
    if not any(end.names - {*CONSTANTS} for end in ends):
        return read_range(value, "x")
    return tuple(end.text if end.names - {*CONSTANTS} else float(end({})) for end in ends)


BLOCK_FACTOR = 4  # the general fitter takes about a millisecond of Python for each block

KEYS = {
    "log_density": Param("the log-density of one observation x, as a formula", FORMULA),
    "support": Param(
        "the least and the largest possible x; either may be a formula in the params",
        Custom(_support, "a pair", {"type": "array", "minItems": 2, "maxItems": 2}),
        (-math.inf, math.inf),
    ),
    "discrete": Param("whether x takes whole numbers only", FLAG, False),
    "bounds": BOUNDS,
    "constraints": Param("equations that the params always meet", FORMULA, (), ndim=1),
}
NAME_HINTS = {
    **dict.fromkeys(("density", "pdf", "pmf"), "use log_density, and put log( ) around it"),
    **dict.fromkeys(("logpdf", "logpmf", "log_likelihood", "loglik"), "use log_density"),
    "params": "put `params` beside `model`, not inside it",
}


def model(written: Mapping[str, Any], given: Mapping[str, Any] | None, scope: Scope) -> Model:
    """Return the model that `written` states. `given` are the config's params. Raises `Invalid`."""
    keys = read_all(KEYS, written, Scope(), name_hints=NAME_HINTS)
    formula, bounds = keys["log_density"], keys["bounds"]
    ends = [Formula(end) for end in keys["support"] if isinstance(end, str)]
    if any("x" in each.names for each in (*ends, *keys["constraints"])):
        raise Invalid("only log_density can mention x")
    nodes = [node for each in (formula, *ends) for node in walk(each.tree)]
    names = _param_names(nodes, given or {}, bounds)
    if not names:
        raise Invalid(f"{shown(formula.text)} has no param to estimate", ("log_density",))
    if extra := sorted(bounds.keys() - names):
        raise Invalid(unknown("param", extra[0], names), ("bounds", extra[0]))
    bounds = {k: v for k, v in implied_bounds(nodes).items() if k in names} | bounds
    dimensions = _dimensions([*nodes, *(n for c in keys["constraints"] for n in walk(c.tree))])
    params = {
        name: Param(
            "a param of log_density",
            bounded_by(*bounds.get(name, (-math.inf, math.inf))),
            ndim=partial(depth, name, *dimensions.get(name, (0, 0))),
        )
        for name in names
    }
    likelihood = Likelihood(
        formula.text,
        keys["support"],
        keys["discrete"],
        constraints=tuple(each.text for each in keys["constraints"]),
        normalised=False,
    )
    # The sampler and the truths are derived from this model, which has only the likelihood.
    bare = Model(
        "log_density",
        "",
        params,
        lambda *_: None,
        likelihood=likelihood,
        data_kind=DataKind.OBSERVATIONS,
    )
    kind = "log-probability" if keys["discrete"] else "log-density"
    return completed(
        replace(
            bare,
            about=f"independent draws whose {kind} is {formula.text}",
            example={name: float(np.clip(1, *bounds.get(name, (1, 1)))) for name in names},
            sample=partial(_sample, bare),
            population=lambda params: _population(*_density_and_values(bare, params)),
            prepare=partial(_prepare, bare),
            execution=Execution(
                identity=(formula.text, keys["support"], keys["discrete"]),
                block_factor=BLOCK_FACTOR,
            ),
        )
    )


def _param_names(nodes: list[Node], given: Collection[str], bounded: Collection[str]) -> list[str]:
    """Return the params that the formulas name, with those that the config gives first.

    A constant such as `pi` is a param only if the config gives or bounds it. Raises `Invalid`.
    """
    mentioned = [node.name for node in nodes if isinstance(node, Name)]
    not_params = {"x", *CONSTANTS} - {*(given or bounded)}
    in_order = dict.fromkeys((*given, *mentioned))
    names = [name for name in in_order if name in mentioned and name not in not_params]
    if reserved := sorted({"n", "x"} & {*names}):
        meaning = "the sample size" if reserved[0] == "n" else "the observation"
        raise Invalid(f"{reserved[0]} is {meaning}; give this param another name", ("log_density",))
    bases = [node.args[0] for node in nodes if isinstance(node, Operation) and node.operator == "^"]
    if Name("e") in bases and "e" not in {*given, *bounded}:
        raise Invalid("e would be a param here; write exp(u) for e^u", ("log_density",))
    return names


def _dimensions(nodes: list[Node]) -> dict[str, tuple[int, int]]:
    """Return the least and the most dimensions that each param can have, by how it is used."""
    found: dict[str, tuple[int, int]] = {}
    for node in nodes:
        if isinstance(node, Call) and node.function in ("sum", "prod", "mean", "len"):
            found |= {n.name: (0, 1) for n in walk(node) if isinstance(n, Name)}
    for node in nodes:
        if isinstance(node, Subscript) and isinstance(node.args[0], Name):
            found[node.args[0].name] = (len(node.args) - 1,) * 2
    return found


def _density_and_values(model: Model, params: Params) -> tuple[Density, Values]:
    """Return the model's density, and the params as the flat tuple that it takes."""
    assert model.likelihood
    space = space_of(model, params)
    return density_of(model.likelihood, space), tuple(space.point(params)[0].tolist())


@np.errstate(all="ignore")
def _prepare(model: Model, params: Params, n: int) -> Params:
    """Return the params if the density integrates to 1 at them, and else raise `Invalid`."""
    density, values = _density_and_values(model, params)
    assert model.likelihood
    for text in model.likelihood.constraints:
        if not Constraints.read(density.space, [text]).are_met(np.array([values])).all():
            raise Invalid(f"the params do not meet the constraint {shown(text)}")
    low, high = density.support(np.array([values]))[0]
    if not low <= high:
        raise Invalid(f"at these params the support is [{low:g}, {high:g}], which is empty")
    total = panels_of(density, values).total
    if abs(total - 1) <= TOTAL_TOLERANCE:
        return params
    verb = "sums" if model.likelihood.discrete else "integrates"
    found = f"{total:.6g}" if total < 1e100 else "infinity"
    poles = np.isposinf(density.at(np.array([low, high]), np.array([values]))).any()
    advice = "check its constant terms, `support` and `discrete`"
    if poles and total < 1:
        advice += "; or the rest lies closer to an end of the support than a float can tell"
    raise Invalid(f"exp(log_density) {verb} to {found} over [{low:g}, {high:g}], not 1; {advice}")


@lru_cache(maxsize=4096)
@np.errstate(all="ignore")
def _population(density: Density, values: Values) -> Population:
    return panels_of(density, values).population


@lru_cache(maxsize=16)
@np.errstate(all="ignore")
def _sampler(density: Density, values: Values) -> tuple[Inversion, RoundingAtEnds]:
    """Return the inverse distribution function, and the ends onto which no draw may round."""
    theta = np.array([values])
    low, high = density.support(theta)[0]
    inversion = Inversion(panels_of(density, values))
    return inversion, RoundingAtEnds(partial(density.at, theta=theta), (low, high))


def _sample(model: Model, rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    density, values = _density_and_values(model, params)
    inversion, ends = _sampler(density, values)
    x = inversion.draw(rng, rows, n)
    return x if density.likelihood.discrete else ends.keep_inside(x)
