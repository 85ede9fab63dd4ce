"""This module has the exact theory of exponential waiting times that start at a threshold.

The shifted exponential is such a model, and so are the logs of Pareto data.
With λ̂ = 1 / (x̄ − min x), n·λ/λ̂ is Gamma(n − 1) and is independent of the least observation.
"""

import math
from dataclasses import replace

import numpy as np
import scipy

from simstudy.core.model import Estimate
from simstudy.models._intervals import tails


def rate_theory(rate: float, n: int, shape: int) -> dict[str, float]:
    """Return the bias and variance of the MLE n·λ / G, where G is Gamma(`shape`, 1).

    The shape is n if the threshold is known, and n − 1 if it is estimated.
    """
    if shape <= 1:
        return {"bias": math.inf, "variance": math.inf}
    mean = n * rate / (shape - 1)
    variance = mean * mean / (shape - 2) if shape > 2 else math.inf
    return {"bias": rate * (n - shape + 1) / (shape - 1), "variance": variance}


def with_exact_intervals(found: Estimate, n: int, level: float) -> Estimate:
    """Return the MLE of the rate and the threshold, with exact intervals.

    The rate's interval has equal tails. The threshold's ends at the least observation, which
    exceeds the threshold by more than t / λ̂ with probability (1 + t)^(1 − n). The threshold's
    standard error is 1 / (n·λ̂).
    """
    rate, least = found.value.T
    low, high = scipy.special.gammaincinv(n - 1, tails(level)) / n
    t = math.expm1(-math.log1p(-level) / (n - 1))
    return replace(
        found,
        se=np.column_stack([found.se[:, 0], 1 / (n * rate)]),
        lower=np.column_stack([low * rate, least - t / rate]),
        upper=np.column_stack([high * rate, least]),
    )
