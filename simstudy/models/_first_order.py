"""Cox and Snell's correction, for models that have the bias of their MLE as a formula."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Theory
from simstudy.core.streams import Stream


def cox_snell_method(mle: Method, bias: Callable[..., Any]) -> Method:
    """Return the method that subtracts the estimated first-order bias from an `mle`.

    `bias` gives n times that bias, rows × params, from a column for each param.
    """

    def bind(cell: Cell) -> Estimator:
        uncorrected = mle.bind(cell)

        def fit(block: Block, rng: Stream) -> Estimate:
            found = uncorrected.fit(block, rng)
            value = np.reshape(found.value, (block.rows, -1))
            return Estimate(value - bias(*value.T) / cell.n, failures=found.failures)

        def theory() -> Theory:
            variance = uncorrected.theory().asymptotic.get("variance")
            if variance is None:
                bounds = cell.bounds
                variance = [bounds[target] for target in uncorrected.targets]
            return Theory({}, {"bias": 0, "variance": variance})

        return Estimator(uncorrected.targets, fit, (), theory)

    return Method("the MLE less its estimated first-order bias", bind, min_n=mle.min_n)
