"""This module chooses the bins of a histogram of estimates."""

import math

import numpy as np
from numpy import ndarray

FEW_VALUES = 25
"""Estimates with no more distinct values than this, most of them repeated, are not binned."""
WIDTH_FACTOR = 2.4  # The Freedman–Diaconis rule has 2; slightly wider bars look smoother.
MOST_BARS = 400  # across an axis, beyond which they are too thin to see
LATTICE_REPEATS = 4  # Values that occur more often than this on average are taken for a lattice.


def distinct_values(inside: ndarray, span: float) -> tuple[ndarray, ndarray]:
    """Return the distinct ones of some ordered values, and their counts.

    Values closer than a billionth of `span` differ only by rounding.
    """
    firsts = np.flatnonzero(np.diff(inside, prepend=-math.inf) > 1e-9 * span)
    return inside[firsts], np.diff(firsts, append=len(inside))


def takes_few_values(inside: ndarray, span: float) -> bool:
    """Return whether ordered estimates are better drawn as spikes than as a histogram."""
    count = len(distinct_values(inside, span)[0])
    return count == 1 or (count <= FEW_VALUES and 2 * (count - 1) < len(inside))


def histogram(inside: ndarray, span: float) -> tuple[ndarray, ndarray]:
    """Return edges and counts per unit of width, for ordered values on an axis of this `span`.

    The edges run from the least value to the greatest, so that no bar stands where no estimate can
    be. Values on a lattice each stand for one step of it, and so reach half a step further. Their
    bins hold whole steps, or the bars would alternate in height.
    """
    values, _ = distinct_values(inside, span)
    least, greatest = inside[0], inside[-1]
    quartiles = np.quantile(inside, [0.25, 0.75])
    width = max(WIDTH_FACTOR * np.ptp(quartiles) / len(inside) ** (1 / 3), span / MOST_BARS)
    if len(values) > 1 and (
        LATTICE_REPEATS * len(values) < len(inside) or takes_few_values(inside, span)
    ):
        step = np.median(np.diff(values))
        width, end = math.ceil(width / step) * step, greatest + step / 2
        edges = np.append(np.arange(least - step / 2, end - step / 2, width), end)
    else:
        edges = np.linspace(least, greatest, max(round((greatest - least) / width), 1) + 1)
    return edges, np.histogram(inside, edges)[0] / np.diff(edges)
