"""The Laplace distribution's theory."""

import math

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Cell, Params, Theory
from simstudy.distributions import laplace
from simstudy.models._of_distribution import closed_form_mle, model_of


def bound(params: Params, n: int) -> dict[str, float]:
    unit = params["scale"] * params["scale"] / n
    moments = {"sd": 2 * unit, "variance": 16 * n * unit * unit}
    return dict.fromkeys(("loc", "scale", "mean", "median"), unit) | moments


def score(block: Block, params: Params) -> ndarray:
    z = (block.data - params["loc"]) / params["scale"]
    return np.column_stack([np.sign(z).sum(1), np.abs(z).sum(1) - z.shape[1]]) / params["scale"]


def theory(cell: Cell) -> Theory:
    variance = bound(cell.params, cell.n)["loc"]
    return Theory({"bias": [0, math.nan]}, {"variance": variance, "coverage": cell.level})


MLE = closed_form_mle(laplace.DISTRIBUTION, theory, "the median and the mean distance from it")

MODEL = model_of(laplace.DISTRIBUTION, {"mle": MLE}, bound=bound, score=score)
