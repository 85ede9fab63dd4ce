"""A `Member` of a family is its `Likelihood` at one choice of params, as a function of x."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy import ndarray

from simstudy.caching import cached_property
from simstudy.core.model import Likelihood, Params, Population
from simstudy.distributions.numerical.inversion import Inversion
from simstudy.distributions.numerical.quadrature import LogDensity, QuadraturePanels, panels
from simstudy.distributions.numerical.rounding import RoundingAtEnds
from simstudy.formula import Formula
from simstudy.formula.functions import CONSTANTS
from simstudy.formula.rewriting import function_of_x

Items = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Member:
    """A member is one distribution of a family.

    It evaluates formulas with NumPy, so it compiles nothing.
    """

    likelihood: Likelihood
    params: Params

    @cached_property
    def support(self) -> tuple[float, float]:
        low, high = (
            float(Formula(end)(self.params) if isinstance(end, str) else end)
            for end in self.likelihood.support
        )
        return low, high

    @np.errstate(all="ignore")
    def log_density(self, x: ndarray) -> ndarray:
        """Return the log-density at each entry of a vector, or −∞ outside the support."""
        low, high = self.support
        inside, found = (low <= x) & (x <= high), np.full(x.shape, -np.inf)
        if not inside.any():
            return found
        if self.likelihood.black_box:
            found[inside] = self.likelihood.black_box(x[inside][None], self.params)[0]
        else:
            found[inside] = self._formula(x[inside])
        return found

    @cached_property
    def _formula(self) -> LogDensity:
        given = {name: value for name, value in self.params.items() if value is not None}
        return function_of_x(self.likelihood.log_density, given)

    @cached_property
    def panels(self) -> QuadraturePanels:
        hints = [value for value in self.params.values() if isinstance(value, int | float)]
        discrete, circular = self.likelihood.discrete, self.likelihood.circular
        return panels(self.log_density, self.support, discrete, hints, circular)

    @cached_property
    def inversion(self) -> Inversion:
        return Inversion(self.panels)


def known_support(likelihood: Likelihood, known: Params) -> tuple[float, float]:
    """Return the support's ends, with NaN for one that depends on a param that is not `known`."""

    def value(end: float | str) -> float:
        if not isinstance(end, str):
            return end
        formula = Formula(end)
        is_known = (set(formula.names) - CONSTANTS.keys()) <= known.keys()
        return float(formula(known)) if is_known else np.nan

    return value(likelihood.support[0]), value(likelihood.support[1])


def member_of(likelihood: Likelihood, params: Params) -> Member:
    """Return the member, with its panels kept for later calls if each param is a single number."""
    if any(isinstance(value, ndarray) for value in params.values()):
        return Member(likelihood, params)
    return _member(likelihood, tuple(params.items()))


def population_of(likelihood: Likelihood, params: Params) -> Population:
    """Return the population's moments and median, by quadrature. Each param is a single number."""
    return _population(likelihood, tuple(params.items()))


def ends_of(likelihood: Likelihood, params: Params) -> RoundingAtEnds:
    """Return the ends of a continuous density's support. Each param is a single number."""
    return _ends(likelihood, tuple(params.items()))


@lru_cache(maxsize=16)  # each holds about a megabyte
def _member(likelihood: Likelihood, params: Items) -> Member:
    return Member(likelihood, dict(params))


@lru_cache(maxsize=4096)
def _population(likelihood: Likelihood, params: Items) -> Population:
    return _member(likelihood, params).panels.population


@lru_cache(maxsize=4096)
def _ends(likelihood: Likelihood, params: Items) -> RoundingAtEnds:
    member = Member(likelihood, dict(params))
    return RoundingAtEnds(member.log_density, member.support)
