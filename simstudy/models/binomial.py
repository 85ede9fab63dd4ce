"""Binomial counts add up to the successes in n · trials tosses of a coin, and share its theory."""

import math

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Params
from simstudy.distributions import binomial
from simstudy.distributions.numerical.statistics import row_moments
from simstudy.models._of_distribution import model_of
from simstudy.models.bernoulli import ESTIMATORS


def bound(params: Params, n: int) -> dict[str, float]:
    trials, p = params["trials"], params["p"]
    if not 0 < p < 1:
        return {}
    sd = math.sqrt(trials * p * (1 - p))
    slopes = {"p": 1, "mean": trials, "variance": trials * (1 - 2 * p)}
    slopes["sd"] = slopes["variance"] / (2 * sd)
    variance = p * (1 - p) / (n * trials)
    return {target: slope * slope * variance for target, slope in slopes.items() if slope}


def score(block: Block, params: Params) -> ndarray:
    p, n = params["p"], block.data.shape[1]
    if p in (0, 1):
        return np.empty((block.rows, 0))
    return n * (row_moments(block)[0][:, None] - params["trials"] * p) / (p * (1 - p))


MODEL = model_of(binomial.DISTRIBUTION, ESTIMATORS, bound=bound, score=score)
