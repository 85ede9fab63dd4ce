"""This module makes estimators from an MLE that has a closed form, and from its known bias."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Theory
from simstudy.core.streams import Stream
from simstudy.distributions.numerical.statistics import row_moments


def closed_form_of_total(
    mle_from_total: Callable[[ndarray, int], Estimate],
) -> Callable[[Block], Estimate]:
    """Return the closed form for counts whose MLE depends only on their total and on n."""

    def closed_form(block: Block) -> Estimate:
        n = block.data.shape[1]
        return mle_from_total(np.rint(n * row_moments(block)[0]), n)

    return closed_form


def closed_form_mle(
    closed_form: Callable[[Block], Estimate],
    theory: Callable[[Cell], Theory],
    about: str = "maximum likelihood, with Wald intervals",
    min_n: int = 2,
) -> Method:
    """Return the `mle` that applies a closed form, and whose `theory` is known as formulas.

    The closed form must estimate all the params, in the order in which they are declared.
    """

    def bind(cell: Cell) -> Estimator:
        targets = tuple(cell.model.params)
        return Estimator(
            targets, lambda block, rng: closed_form(block), ("se",), partial(theory, cell)
        )

    return Method(about, bind, min_n=min_n)


def cox_snell_method(mle: Method, first_order_bias: Callable[..., Any]) -> Method:
    """Return the method θ̂ − b(θ̂) / n, where b(θ) / n is the first-order bias of the `mle`.

    `first_order_bias` is b. It takes a vector of estimates for each param, and returns rows ×
    params. The corrected estimate has the MLE's asymptotic variance, and no bias of order 1 / n.
    """

    def bind(cell: Cell) -> Estimator:
        uncorrected = mle.bind(cell)

        def fit(block: Block, rng: Stream) -> Estimate:
            found = uncorrected.fit(block, rng)
            value = np.reshape(found.value, (block.rows, -1))
            return Estimate(value - first_order_bias(*value.T) / cell.n, failures=found.failures)

        def theory() -> Theory:
            variance = uncorrected.theory().asymptotic.get("variance")
            if variance is None:
                bounds = cell.bounds
                variance = [bounds[target] for target in uncorrected.targets]
            return Theory(asymptotic={"bias": 0, "variance": variance})

        return Estimator(uncorrected.targets, fit, theory=theory)

    return Method("the MLE less its estimated first-order bias", bind, min_n=mle.min_n)
