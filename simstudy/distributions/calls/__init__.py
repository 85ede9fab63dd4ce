"""This package reads a distribution as a formula names it, such as `chi2(n - 1)`.

The result gives its distribution function and quantiles, at params that may be arrays.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.core.params import REQUIRED, Number, Param, Scope
from simstudy.distributions import _catalogue, scipy_stats
from simstudy.distributions._distribution import Distribution
from simstudy.errors import Invalid, listed, unknown
from simstudy.formula import Call, Formula, Keyword, Name, Node, NumberLiteral, unparse, walk

ParamArrays = Mapping[str, ndarray]
"""This maps each param to its value. All but vectors broadcast together, and with `x` or `p`."""

# A step of a distribution function that rounding leaves this share short of p still reaches p.
STEP_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class DistributionCall:
    """A call holds a distribution, and the formula of each param that is given or has a default."""

    distribution: Distribution
    arguments: Mapping[str, Node]

    @cached_property
    def vectors(self) -> frozenset[str]:
        return frozenset(name for name in self.arguments if self.distribution.params[name].ndim)

    @cached_property
    def cdf_formula(self) -> str | None:
        """Return a formula for P(X ≤ x) at any finite x, within the support or not."""
        if not (text := self.distribution.distribution_function):
            return None
        likelihood = self.distribution.likelihood
        low, high = likelihood.support
        if likelihood.discrete:
            text = re.sub(r"\bx\b", "floor(x)", text)
        if low != -math.inf:
            text = f"where(x {'<' if likelihood.discrete else '<='} {low}, 0, {text})"
        return text if high == math.inf else f"where(x >= {high}, 1, {text})"

    @np.errstate(all="ignore")
    def cdf(self, x: ndarray, values: ParamArrays) -> ndarray:
        """Return P(X ≤ x). It is NaN where a param is outside its range."""
        if self.distribution.own_cdf:
            return self.distribution.own_cdf(x, values)
        if self.cdf_formula:
            found = Formula(self.cdf_formula)({**values, "x": x})
        else:
            found = self._for_each_member(x, values)
        found = np.where(np.isinf(x), x > 0, found)
        return np.where(self.allows(values) & ~np.isnan(x), found, np.nan)

    @np.errstate(all="ignore")
    def quantile(self, p: ndarray, values: ParamArrays) -> ndarray:
        """Return the least x with P(X ≤ x) ≥ p.

        It is NaN where p or a param is outside its range.
        """
        if self.distribution.own_quantile:
            return self.distribution.own_quantile(p, values)
        numbers = [name for name in values if name not in self.vectors]
        table = np.stack(np.broadcast_arrays(p, *[values[name] for name in numbers]), axis=-1)
        cases, places = np.unique(table.reshape(-1, table.shape[-1]), axis=0, return_inverse=True)
        vectors = tuple((name, tuple(values[name])) for name in self.vectors)
        solve = _remembered_quantiles if len(cases) == 1 else _quantiles
        return solve(self, tuple(numbers), cases.tobytes(), vectors)[places].reshape(
            table.shape[:-1]
        )

    def allows(self, values: ParamArrays) -> ndarray:
        """Return where every param is within its range, and the support is not empty."""
        low, high = self.support(values)
        allowed = np.asarray(low <= high)
        for name, value in values.items():
            if isinstance(domain := self.distribution.params[name].domain, Number):
                inside = domain.contains(value)
                allowed = allowed & (inside.all() if name in self.vectors else inside)
        return allowed

    def support(self, values: ParamArrays) -> tuple[ndarray, ndarray]:
        low, high = (Formula(str(end))(values) for end in self.distribution.likelihood.support)
        return low, high

    def _for_each_member(self, x: ndarray, values: ParamArrays) -> ndarray:
        """Return P(X ≤ x) by quadrature, which is done once for each distinct choice of params."""
        numbers = [name for name in values if name not in self.vectors]
        x, allowed, *columns = np.broadcast_arrays(
            x, self.allows(values), *[values[name] for name in numbers]
        )
        found, waiting = np.full(x.shape, np.nan), np.array(allowed & np.isfinite(x))
        while waiting.any():
            member = [float(column[waiting][0]) for column in columns]
            same = waiting.copy()
            for column, value in zip(columns, member, strict=True):
                same &= column == value
            params: dict[str, object] = {name: tuple(values[name]) for name in self.vectors}
            params |= dict(zip(numbers, member, strict=True))
            found[same] = self.distribution.cdf(x[same], params)
            waiting &= ~same
        return found


def _quantiles(
    call: DistributionCall,
    names: tuple[str, ...],
    cases: bytes,
    vectors: tuple[tuple[str, tuple[float, ...]], ...],
) -> ndarray:
    """Return the quantile for each row of `cases`, which holds p and then the params `names`."""
    p, *columns = np.frombuffer(cases).reshape(-1, len(names) + 1).T
    values = dict(zip(names, columns, strict=True)) | {k: np.array(v) for k, v in vectors}
    discrete = call.distribution.likelihood.discrete
    level = p * (1 - STEP_TOLERANCE) if discrete else p

    def reaches(x: ndarray) -> ndarray:
        below = call.cdf(x, values)
        return np.where(np.isnan(below), x > 0, below >= level)  # NaN is an overflow in a far tail

    found = _least_float(reaches, len(p))
    if not discrete:  # rounding leaves a plateau about a centre of symmetry, which is the answer
        for centre in (*columns, np.zeros(1)):
            found = np.where(call.cdf(centre, values) == p, centre, found)
    low, high = call.support(values)
    found = np.where(p == 0, low, np.where(p == 1, high, found))
    return np.where(call.allows(values) & (p >= 0) & (p <= 1), found, np.nan)


# A critical value is asked for again with every block.
_remembered_quantiles = lru_cache(maxsize=4096)(_quantiles)


def _least_float(holds: Callable[[ndarray], ndarray], count: int) -> ndarray:
    """Return the least float at which each of `count` rising conditions holds.

    Read as integers, the bits of positive floats are in order, so 64 bisections find it exactly.
    """

    def at(rank: ndarray) -> ndarray:
        return np.copysign(np.abs(rank).view(float), rank)

    high = np.full(count, np.inf).view(np.int64)
    low = -high
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        met = holds(at(middle))
        low, high = np.where(met, low, middle), np.where(met, middle, high)
    return at(high)


@lru_cache(maxsize=4096)
def read_call(call: Call) -> DistributionCall:
    """Match the arguments to the params. Raises `Invalid`.

    Arguments without names come in the catalogue's order; but if there are only enough for the
    params that have no default, they are those, so that `student_t(4)` has 4 degrees of freedom.
    """
    named = [arg for arg in call.args if isinstance(arg, Keyword)]
    in_order = [arg for arg in call.args if not isinstance(arg, Keyword)]
    declared = _family(call.function, ("loc", "scale", *(arg.name for arg in named)))
    usage = f"it is written {_usage(declared)}"
    given: dict[str, Node] = {}
    for arg in named:
        if arg.name not in declared.params:
            advice = declared.name_hints.get(arg.name, usage)
            raise Invalid(f"{declared.name} has no param {arg.name}; {advice}")
        if arg.name in given:
            raise Invalid(f"{declared.name} is given {arg.name} twice")
        given[arg.name] = arg.args[0]
    free = [name for name in declared.params if name not in given]
    needed = [name for name in free if _is_needed(declared, name)]
    if len(in_order) > len(free):
        raise Invalid(f"{unparse(call)} has too many arguments; {usage}")
    given |= zip(needed if len(in_order) == len(needed) else free, in_order, strict=False)
    if missing := [name for name in needed if name not in given]:
        raise Invalid(f"{unparse(call)} lacks {listed(missing)}; {usage}")
    distribution = _family(call.function, tuple(given))
    arguments = {}
    for name, param in distribution.params.items():
        if name in given:
            arguments[name] = _checked(distribution, name, param, given[name])
        elif param.default is not None:
            arguments[name] = NumberLiteral(float(param.default))
    return DistributionCall(distribution, arguments)


def _family(name: str, given: tuple[str, ...]) -> Distribution:
    if name.lower().startswith("scipy."):
        return scipy_stats.find(name, given)
    if (key := _catalogue.canonical(name)) not in _catalogue.names():
        raise Invalid(unknown("distribution", name, _catalogue.names()))
    return _catalogue.find(key, given)


def _is_needed(distribution: Distribution, name: str) -> bool:
    return distribution.params[name].default is REQUIRED and name not in distribution.omissible


def _usage(distribution: Distribution) -> str:
    return f"{distribution.name}({', '.join(distribution.params)})"


def _checked(distribution: Distribution, name: str, param: Param, node: Node) -> Node:
    """Return the argument, or raise `Invalid` if it is a constant outside the param's range."""
    if isinstance(param.domain, Number) and not any(isinstance(n, Name) for n in walk(node)):
        param.read(unparse(node), f"{distribution.name}'s {name}", Scope(), {})
    return node
