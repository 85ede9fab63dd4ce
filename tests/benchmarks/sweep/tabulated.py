"""A distribution that is known only by its density, as a table."""

import numpy as np
from scipy.integrate import cumulative_trapezoid

from simstudy.caching import cached_property

GRID = 400_001
ATOMS = 400


class Tabulated:
    """`support`, `cdf` and `ppf` are those of a frozen distribution of SciPy's."""

    def __init__(self, log_density, support, discrete):
        self.log_density, self.ends, self.discrete = log_density, support, discrete

    @cached_property
    def table(self):
        """Points, and the distribution function at them."""
        low, high = self.ends
        if self.discrete:
            x = np.arange(low, min(high, ATOMS) + 1.0)
        elif np.isfinite(high):
            x = np.linspace(low, high, GRID)
        elif np.isfinite(low):
            x = low + np.exp(np.linspace(-25, 15, GRID))
        else:
            x = np.sinh(np.linspace(-15, 15, GRID))
        density = np.nan_to_num(np.exp(self.log_density(x)))
        below = density.cumsum() if self.discrete else cumulative_trapezoid(density, x, initial=0)
        if abs(below[-1] - 1) > 1e-6:
            raise ValueError(f"the density integrates to {below[-1]}")
        return x, below / below[-1]

    def support(self):
        return self.ends

    def cdf(self, points):
        return np.interp(np.floor(points) if self.discrete else points, *self.table, left=0)

    def ppf(self, probabilities):
        x, below = self.table
        if self.discrete:
            return x[np.searchsorted(below, probabilities)]
        return np.interp(probabilities, below, x)

    def draw(self, size, rng):
        return self.ppf(rng.random(size))
