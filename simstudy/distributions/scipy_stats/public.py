"""This module calls SciPy's own distributions, through their public methods alone.

Shapes have simstudy's names here, with `n_` for SciPy's `n`.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import scipy
from numpy import ndarray

from simstudy.core.model import Params, Population
from simstudy.core.params import REAL
from simstudy.core.streams import Stream
from simstudy.distributions._shared import with_tail_index
from simstudy.distributions.numerical.quadrature import LogDensity
from simstudy.distributions.scipy_stats.family import LINE, Family
from simstudy.errors import Invalid
from simstudy.formula import Formula

FARTHEST = 1e150  # in scales from loc; beyond it a square overflows, and SciPy's series run on
LIKELY_SHAPES = (2.0, 0.5, 5.0, -0.5)  # what is tried, to find an example of an unlisted family


def names() -> list[str]:
    """Return the names of all SciPy's families, but for the one whose param is a list."""
    kinds = scipy.stats.rv_continuous | scipy.stats.rv_discrete
    found = [name for name, each in vars(scipy.stats).items() if isinstance(each, kinds)]
    return [name for name in found if name != "poisson_binom"]


def _is_discrete(name: str) -> bool:
    return isinstance(getattr(scipy.stats, name), scipy.stats.rv_discrete)


def _keywords(params: Params) -> dict[str, Any]:
    given = {key: value for key, value in params.items() if value is not None}
    return {"n" if key == "n_" else key: value for key, value in given.items()}


@np.errstate(all="ignore")
def allows(name: str, shapes: Params) -> bool:
    return not np.isnan(getattr(scipy.stats, name).support(**_keywords(shapes))).any()


@cache
def described(name: str) -> Family:
    """Describe a family that is newer than this package's tables.

    Outside its domains and support SciPy gives NaN and −∞, which stand in for both.
    """
    theirs = getattr(scipy.stats, name)
    keys = ["n_" if key == "n" else key for key in (theirs.shapes or "").replace(",", " ").split()]
    for values in product(LIKELY_SHAPES, repeat=len(keys)):
        if allows(name, dict(zip(keys, values, strict=True))):
            shapes = {key: (REAL, value) for key, value in zip(keys, values, strict=True)}
            low, high = LINE if keys else map(float, theirs.support())
            return Family(shapes, (low, high), discrete=_is_discrete(name))
    raise Invalid(f"no valid params of SciPy's {name} are known; write its log_density instead")


@np.errstate(all="ignore")
def log_density(name: str, x: ndarray, params: Params) -> ndarray:
    """Return SciPy's log-density, or NaN where SciPy cannot compute it, which counts as −∞."""
    theirs, keywords = getattr(scipy.stats, name), _keywords(params)
    function = theirs.logpmf if _is_discrete(name) else theirs.logpdf
    z = (x - keywords.get("loc", 0)) / keywords.get("scale", 1)
    x = np.where(np.abs(z) < FARTHEST, x, np.nan)
    try:
        return function(x, **keywords)
    except OverflowError:
        x, *values = np.broadcast_arrays(x, *keywords.values())
        flat = {key: value.ravel() for key, value in zip(keywords, values, strict=True)}
        return _in_halves(function, x.ravel(), flat).reshape(x.shape)


def _in_halves(function: Callable[..., ndarray], x: ndarray, params: Params) -> ndarray:
    """Return the function at each entry of a vector, with NaN for the few where it overflows."""
    try:
        return function(x, **params)
    except OverflowError:
        if x.size == 1:
            return np.full(1, np.nan)
    parts = [
        _in_halves(function, x[half], {key: value[half] for key, value in params.items()})
        for half in (slice(x.size // 2), slice(x.size // 2, None))
    ]
    return np.concatenate(parts)


@np.errstate(all="ignore")
def call_method(name: str, method: str, point: ndarray, params: Params) -> ndarray:
    """Call a family's method, such as `cdf`, on arrays that broadcast together."""
    keywords = _keywords(params)
    point, *values = np.broadcast_arrays(point, *keywords.values())
    flat = {key: value.ravel() for key, value in zip(keywords, values, strict=True)}
    return getattr(getattr(scipy.stats, name), method)(point.ravel(), **flat).reshape(point.shape)


def sample(name: str, rng: Stream, rows: int, n: int, shapes: Params) -> ndarray:
    drawn = getattr(scipy.stats, name).rvs(**_keywords(shapes), size=(rows, n), random_state=rng)
    return np.array(drawn, float)


@np.errstate(all="ignore")
def population(
    name: str, shapes: Params, tail_index: str | None, log_density: LogDensity
) -> Population:
    """Return the population's moments and median, as SciPy computes them.

    SciPy can give a number for a moment that does not exist, so only those are asked for that the
    `tail_index` or a bounded support vouches for. `log_density` gives the density at the median.
    """
    frozen = getattr(scipy.stats, name)(**_keywords(shapes))
    index = math.inf if np.isfinite(frozen.support()).all() else 0.0
    if tail_index:
        index = float(Formula(tail_index)(shapes))
    mean, variance, kurtosis = (
        float(frozen.stats(moment)) if index > order else math.nan
        for moment, order in (("m", 1), ("v", 2), ("k", 4))
    )
    median = float(frozen.median())
    if _is_discrete(name):  # any number between two atoms is a median, so take their middle
        density, median = math.nan, (median + float(frozen.ppf(0.5 + 1e-12))) / 2
    else:
        density = float(np.exp(log_density(np.array([median])))[0])
    found = Population(mean, float(np.sqrt(variance)), median, kurtosis, density)
    return with_tail_index(found, index)
