"""Cox and Snell's correction, for models that have the bias of their MLE as a formula."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simstudy.model import Block, Cell, Estimate, Estimator, Method, Theory
from simstudy.streams import Stream

OUT_OF_RANGE = "the corrected estimate is outside the param's range"


def less_bias(mle: Method, bias: Callable[..., Any]) -> Method:
    """`bias` gives n times the first-order bias, rows × params, from a column for each param."""

    def bind(cell: Cell) -> Estimator:
        uncorrected = mle.bind(cell)
        domains: list[Any] = [cell.model.params[name].domain for name in uncorrected.targets]
        low, high = np.array([(domain.low, domain.high) for domain in domains]).T

        def fit(block: Block, rng: Stream) -> Estimate:
            found = uncorrected.fit(block, rng)
            value = np.reshape(found.value, (block.rows, -1))
            value = value - bias(*value.T) / cell.n
            outside = {OUT_OF_RANGE: (value <= low) | (value >= high)}
            return Estimate(value, failures=found.failures, warnings=outside)

        def theory() -> Theory:
            variance = uncorrected.theory().asymptotic.get("variance")
            if variance is None:
                bounds = cell.bounds
                variance = [bounds[target] for target in uncorrected.targets]
            return Theory({}, {"bias": 0, "variance": variance})

        return Estimator(uncorrected.targets, fit, (), theory)

    return Method("the MLE less its estimated first-order bias", bind, min_n=mle.min_n)
