"""The files of several distributions share these messages, hints and changes of scale."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy import ndarray

from simstudy.core.model import Params, Population

PerDraw = float | ndarray
"""This is one number for all the draws, or an array that broadcasts to rows × n."""

ALL_EQUAL = "the observations are all equal, so the maximum is at infinity"
NOT_POSITIVE = "an observation is not above 0"


def on_a_bound(param: str, bound: float) -> str:
    """Return the warning for an MLE at an end of its range, in the words of the general fitter."""
    return f"the maximum is on a bound: {param} → {bound:g}"


def same_value(param: str, *others: str) -> dict[str, str]:
    """Return the hints for `others`, which are names that other conventions give a param."""
    return dict.fromkeys(others, f"use {param}, with the same value")


LOC_AND_SCALE_HINTS = same_value("loc", "mu", "location", "μ") | same_value("scale", "sigma", "σ")


def scale_of_loc(params: Params) -> Mapping[str, float]:
    """Return the natural unit of `loc`, which is the scale."""
    return {"loc": params.get("scale") or 1.0}


def any_array(*values: PerDraw) -> bool:
    """Return whether some of a sampler's params differ between its draws."""
    return any(isinstance(value, ndarray) for value in values)


def shifted(x: ndarray, loc: PerDraw, scale: PerDraw) -> ndarray:
    """Overwrite x with loc + scale · x, and return it."""
    if any_array(scale) or scale != 1:
        x *= scale
    if any_array(loc) or loc != 0:
        x += loc
    return x


def shifted_population(standard: Population, loc: float, scale: float) -> Population:
    """Return the population of loc + scale · X, given that of X."""
    return replace(
        standard,
        mean=loc + scale * standard.mean,
        sd=scale * standard.sd,
        median=loc + scale * standard.median,
        density_at_median=standard.density_at_median / scale,
    )


def with_tail_index(population: Population, index: float) -> Population:
    """Return the population without its moments of order `index` and above.

    They become infinite or NaN, whatever a formula gave for them.
    """

    def moment(value: float, order: int) -> float:
        if index > order:
            return float(value)
        return math.inf if order > 1 and index > order / 2 else math.nan

    return replace(
        population,
        mean=moment(population.mean, 1),
        sd=moment(population.sd, 2),
        kurtosis=moment(population.kurtosis, 4),
    )


def invert_rising(rising: Callable[[ndarray], ndarray], values: ndarray, grid: ndarray) -> ndarray:
    """Return where a smooth rising function takes each value, or NaN beyond a fine `grid`."""
    table = rising(grid)
    at = np.searchsorted(table, values).clip(1, grid.size - 1)
    root = np.interp(values, table, grid, left=np.nan, right=np.nan)
    slope = (table[at] - table[at - 1]) / (grid[at] - grid[at - 1])
    for _ in range(4):  # each step with the chord's slope gains two digits or more
        root -= (rising(root) - values) / slope
    return root
