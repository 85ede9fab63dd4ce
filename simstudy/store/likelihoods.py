"""The index keeps the likelihoods of a few data sets in this form, for the `likelihood` figure."""

from collections.abc import Mapping
from typing import Any, TypedDict


class LikelihoodGrid(TypedDict):
    """This holds one data set's log-likelihood on a grid of one or two params."""

    axes: list[list[float]]
    """Each axis lists the values of one param."""
    heights: list[Any]
    """This is the log-likelihood less its maximum, nested by axis, and NaN if unknown."""
    maximum: list[float] | None
    """This is the maximum likelihood estimate, if there is one."""


class Likelihoods(TypedDict):
    """This holds the likelihood grids of a cell's first data sets."""

    asked: list[str]
    """This is the figure's `params` option, which is empty if simstudy is to choose."""
    params: list[str]
    truth: list[float]
    profiled: list[str]
    """The likelihood is maximised over these other params at each point."""
    grids: list[LikelihoodGrid]


def data_sets_shown(options: Mapping[str, Any], params: int) -> int:
    """Return how many data sets a figure shows. Contours crowd a panel sooner than curves do."""
    return int(options.get("data_sets") or (5 if params == 1 else 3))
