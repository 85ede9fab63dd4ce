"""This module serves estimators that depend on the data only through the total of some counts.

Such an estimator need be computed only once for each total. Its exact theory is a sum over the
totals, each weighted by its probability.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from simstudy.core.model import Estimate
from simstudy.estimators.moments import OfMean


def of_total(estimate: Callable[[ndarray], Estimate], n: int) -> OfMean:
    """Return the fit that applies `estimate` to the total of n whole numbers.

    Where a block has more data sets than possible totals, the estimates come from a table.
    """

    def fit(means: ndarray, squares: ndarray) -> Estimate:
        totals = np.rint(means * n)
        least, most = totals.min(), totals.max()
        if not most - least < len(totals):
            return estimate(totals)
        table, at = estimate(np.arange(least, most + 1)), (totals - least).astype(np.intp)

        def looked_up(column: ndarray) -> ndarray:
            return column.take(at, mode="clip")

        if squares.ndim == 0:  # these are resamples, of which only the values are used
            return Estimate(looked_up(table.value))
        fields = table.value, table.se, table.lower, table.upper
        warnings = {text: looked_up(mask) for text, mask in table.warnings.items() if mask.any()}
        return Estimate(*[None if f is None else looked_up(f) for f in fields], warnings=warnings)

    return OfMean(fit)


def moment_theory(values: ndarray, chances: ndarray, truth: float) -> dict[str, float]:
    """Return the bias and variance of an estimator that takes these values with these chances."""
    bias = float(chances @ (values - truth))
    return {"bias": bias, "variance": float(chances @ (values - truth - bias) ** 2)}


def summed_theory(estimates: Estimate, chances: ndarray, truth: float) -> dict[str, float]:
    """Return the bias, variance, coverage and width of estimates that occur with these chances."""
    covered = (estimates.lower <= truth) & (truth <= estimates.upper)
    return moment_theory(estimates.value, chances, truth) | {
        "coverage": min(float(chances @ covered), 1.0),
        "interval_width": float(chances @ (estimates.upper - estimates.lower)),
    }
