"""This module lays out the ziggurat from which `draws` takes normal numbers.

The area under the curve exp(−x²/2), for x ≥ 0, is divided into `LAYERS` equal shares. Nearly all
of them are rectangles, stacked wholly beneath the curve (McFarland's variant of Marsaglia and
Tsang's method). A uniform point in a rectangle needs no test, so such draws run in vector lanes.

The few other shares make up the remainder: the cap, a wedge beside each rectangle, a strip at the
bottom, and the tail. It is sampled by rejection, from a box around each of those pieces and an
exponential curve over the tail.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

LAYERS = 2**11
"""With this many, one draw in 700 falls in the remainder, and the widths fit the first cache."""
NO_RECTANGLE = -1.0
"""This stands for the width of a layer that belongs to the remainder."""


class Ziggurat(NamedTuple):
    """A ziggurat has the width of each layer, and the boxes that cover its remainder."""

    widths: ndarray
    boxes: ndarray
    """Each row has the left, right, bottom and top of a box."""
    cumulative_areas: ndarray
    """These are the running sums of the boxes' areas, and last that of the curve over the tail."""
    tail_start: float


def lay_out() -> Ziggurat:
    """Stack rectangles of equal area from the top down, for as long as there is room for one."""
    area = math.sqrt(math.pi / 2) / LAYERS
    # Any first width gives exact draws. This one leaves a cap of a third of a layer's area.
    first = area ** (1 / 3)
    corners, heights = [0.0, first], [1.0, math.exp(-first * first / 2)]
    while (height := heights[-1] - area / corners[-1]) > 0:
        heights.append(height)
        corners.append(math.sqrt(-2 * math.log(height)))
    widths = np.full(LAYERS, NO_RECTANGLE)
    widths[: len(corners) - 2] = corners[1:-1]
    wedges = np.column_stack([corners[:-1], corners[1:], heights[1:], heights[:-1]])
    boxes = np.vstack([wedges, [0, corners[-1], 0, heights[-1]]])
    left, right, bottom, top = boxes.T
    areas = np.append((right - left) * (top - bottom), heights[-1] / corners[-1])
    return Ziggurat(widths, boxes, areas.cumsum(), corners[-1])
