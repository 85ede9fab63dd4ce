"""Estimators that depend on the data through one count, and so have exact theory by summation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy import ndarray

from simstudy.core.model import Estimate
from simstudy.estimators.moments import OfMean
from simstudy.models._conjugate import z_value


def of_total(estimate: Callable[[ndarray], Estimate], n: int) -> OfMean:
    """Return the fit that applies `estimate` to the sum of n whole numbers, once for each distinct
    sum.
    """

    def fit(means: ndarray, squares: ndarray) -> Estimate:
        totals = np.rint(means * n)
        least, most = totals.min(), totals.max()
        if not most - least < len(totals):
            return estimate(totals)
        table, at = estimate(np.arange(least, most + 1)), (totals - least).astype(np.intp)
        fields = table.value, table.se, table.lower, table.upper
        warnings = {text: mask[at] for text, mask in table.warnings.items() if mask.any()}
        return Estimate(*[None if each is None else each[at] for each in fields], warnings=warnings)

    return OfMean(fit)


def with_wald_interval(estimate: Estimate, level: float) -> Estimate:
    half = z_value(level) * estimate.se
    return replace(estimate, lower=estimate.value - half, upper=estimate.value + half)


def moment_theory(values: ndarray, chances: ndarray, truth: float) -> dict[str, float]:
    """Return the bias and variance of estimates that occur with these chances."""
    bias = float(chances @ (values - truth))
    return {"bias": bias, "variance": float(chances @ (values - truth - bias) ** 2)}


def interval_theory(estimate: Estimate, chances: ndarray, truth: float) -> dict[str, float]:
    """Return the exact coverage and width of intervals that occur with these chances."""
    covered = (estimate.lower <= truth) & (truth <= estimate.upper)
    return {
        "coverage": min(float(chances @ covered), 1.0),
        "interval_width": float(chances @ (estimate.upper - estimate.lower)),
    }
