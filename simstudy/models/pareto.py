"""This file has the MLE of Pareto's params, with exact intervals and theory.

Those come from log x, which is exponential with the rate `shape` beyond the threshold log(scale).
"""

import math
from dataclasses import replace

import numpy as np

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Theory
from simstudy.core.streams import Stream
from simstudy.distributions import pareto
from simstudy.models import _thresholds
from simstudy.models._of_distribution import model_of


def mle(cell: Cell) -> Estimator:
    """Bind the MLE. The least observation is Pareto too, with n times the shape."""
    n = cell.n

    def fit(block: Block, rng: Stream) -> Estimate:
        found = pareto.closed_form(block)
        shape, scale = found.value.T
        # The limits are found for log(x / min x), whose least value is 0, and then mapped back.
        of_logs = replace(found, value=np.column_stack([shape, np.zeros(block.rows)]))
        exact = _thresholds.with_exact_intervals(of_logs, n, cell.level)
        exact.se[:, 1] *= scale
        for limit in (exact.lower, exact.upper):
            limit[:, 1] = scale * np.exp(limit[:, 1])
        return replace(exact, value=found.value)

    def theory() -> Theory:
        of_shape = _thresholds.rate_theory(cell.params["shape"], n, n - 1)
        index, scale = n * cell.params["shape"], cell.params["scale"]
        excess = scale / (index - 1) if index > 1 else math.inf
        variance = excess * excess * index / (index - 2) if index > 2 else math.inf
        exact = {"bias": [of_shape["bias"], excess], "variance": [of_shape["variance"], variance]}
        return Theory({**exact, "coverage": cell.level})

    return Estimator(("shape", "scale"), fit, ("se", "interval"), theory)


MODEL = model_of(
    pareto.DISTRIBUTION, {"mle": Method("maximum likelihood, with exact intervals", mle, min_n=2)}
)
