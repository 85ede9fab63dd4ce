"""A `Distribution` is the record that each file here fills in. `rayleigh.py` is a short one."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Likelihood, Method, Params, Population
from simstudy.core.params import Param
from simstudy.core.streams import Stream
from simstudy.distributions._shared import any_array
from simstudy.distributions.numerical.member import ends_of, member_of
from simstudy.distributions.numerical.rounding import strictly_between
from simstudy.distributions.numerical.statistics import central_moments
from simstudy.formula import Formula


@dataclass(frozen=True)
class FinitePopulation(Population):
    """This population has `size` members, which are drawn without replacement.

    The draws are therefore not independent.
    """

    size: int = field(kw_only=True)

    def correction(self, n: int) -> float:
        """Return the finite-population correction (N − n) / (N − 1) to the variance of a mean."""
        return (self.size - n) / max(self.size - 1, 1)


@dataclass(frozen=True)
class MomentEquations:
    """These equations give the params of a distribution from its moments."""

    order: int
    solve: Callable[..., Mapping[str, ndarray]]
    """This function takes the mean, the central moments up to `order`, and by name any params that
    are whole numbers.

    Where no params have those moments, it gives NaN or values out of range.
    """

    def __call__(self, block: Block, **known: int) -> Mapping[str, ndarray]:
        """Return the params that have each data set's moments."""
        return self.solve(*central_moments(block, self.order), **known)


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """A distribution is a parametric family for one number.

    Fields that `Model` has too mean the same there.
    """

    name: str
    about: str
    params: Mapping[str, Param]
    example: Params
    likelihood: Likelihood
    """This has the log-density and the support, with the starts and any closed form of the MLE."""
    distribution_function: str | None
    """This is P(X ≤ x) as a formula, for an x that can occur, or None if it has no short one."""
    sample: Callable[[Stream, int, int, Params], ndarray]
    """This function maps (rng, rows, n, params) to rows × n draws.

    A param may be an array that broadcasts to that shape; one that is a vector then has its entries
    along one more axis, the last.
    """
    population: Callable[[Params], Population]
    formulas: Mapping[str, str] = field(default_factory=dict)
    """These give the `mean`, `median`, and `variance` or `sd`, where they have short formulas.

    A target that is one of them is then quick to estimate.
    """
    information: Mapping[str, str] = field(default_factory=dict)
    """These formulas give one observation's Fisher information on each param.

    They are given only where the scores are uncorrelated. For a vector, the formula is that of one
    entry, which the vector's name then stands for.
    """
    moments: MomentEquations | None = None
    bound: Callable[[Params, int], Mapping[str, float]] | None = None
    score: Callable[[Block, Params], ndarray] | None = None
    estimators: Mapping[str, Method] = field(default_factory=dict)
    """These add to the estimators that follow from the likelihood, or take their place."""
    prepare: Callable[[Params, int], Params] | None = None
    scales: Callable[[Params], Mapping[str, float]] | None = None
    name_hints: Mapping[str, str] = field(default_factory=dict)
    own_cdf: Callable[[ndarray, Params], ndarray] | None = None
    """Formulas call this, if it is given, for P(X ≤ x). The params broadcast with x."""
    own_quantile: Callable[[ndarray, Params], ndarray] | None = None
    """Formulas call this, if it is given, instead of inverting the distribution function."""
    omissible: tuple[str, ...] = ()
    """A formula may leave out these params, and then means the family without them."""

    def draw(self, rng: Stream, rows: int, n: int, params: Params) -> ndarray:
        """Return a `sample` in which no draw has rounded onto a pole at an end of the support."""
        x = self.sample(rng, rows, n, params)
        if self.likelihood.discrete or self.likelihood.black_box:
            return x
        if any_array(*params.values()):
            low, high = (math.nan if isinstance(e, str) else e for e in self.likelihood.support)
            return strictly_between(x, low, high)
        return ends_of(self.likelihood, params).keep_inside(x)

    def cdf(self, x: ndarray, params: Params) -> ndarray:
        """Return P(X ≤ x) at each entry of a vector."""
        member = member_of(self.likelihood, params)
        x = np.floor(x) if self.likelihood.discrete else x
        if self.distribution_function:
            found = Formula(self.distribution_function)({**params, "x": x})
        else:
            found = member.panels.probability_below(x + 0.5 if self.likelihood.discrete else x)
        low, high = member.support
        below = x < low if self.likelihood.discrete else x <= low
        return np.where(x >= high, 1.0, np.where(below, 0.0, found))
