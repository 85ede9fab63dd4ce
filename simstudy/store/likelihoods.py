"""The likelihoods of a few data sets, as the index keeps them for the `likelihood` figure."""

from collections.abc import Mapping
from typing import Any, TypedDict


class LikelihoodGrid(TypedDict):
    """One data set's log-likelihood on a grid of one or two params."""

    axes: list[list[float]]
    """The values of each param."""
    heights: list[Any]
    """The log-likelihood less its maximum, with a level of list for each axis; NaN if unknown."""
    maximum: list[float] | None
    """The maximum likelihood estimate, if there is one."""


class Likelihoods(TypedDict):
    """The grids of a cell's first data sets."""

    asked: list[str]
    """The figure's `params` option, which is empty where it leaves the choice to simstudy."""
    params: list[str]
    truth: list[float]
    profiled: list[str]
    """The other params, over which the likelihood is maximised at each point."""
    grids: list[LikelihoodGrid]


def data_sets_shown(options: Mapping[str, Any], params: int) -> int:
    """Return how many data sets a figure shows. Contours crowd a panel sooner than curves do."""
    return int(options.get("data_sets") or (5 if params == 1 else 3))
