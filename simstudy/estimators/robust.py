"""These estimators of single numbers rest on the order of the data, and so resist outliers."""

import math
from functools import cache

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Population, Theory
from simstudy.core.params import Number, Param
from simstudy.core.streams import Stream
from simstudy.distributions.numerical.statistics import middle, ordered, sorted_rows

MAD_TO_SD = 1.4826  # 1 / Φ⁻¹(3/4), which makes the MAD consistent for the sd of normal data
FEW_FOR_PAIRS = 16  # observations, up to which sorting the pairs is quicker than searching them
ROUNDING = 1e-9  # so that a product such as 0.29 · 100 is not rounded down to 28


def _by_symmetry(population: Population) -> dict[str, float]:
    """Return the exact theory of an estimator of the centre: no bias, under symmetry."""
    return {"bias": 0} if population.symmetric and math.isfinite(population.mean) else {}


def median(cell: Cell) -> Estimator:
    """Bind the sample median, whose variance tends to 1 / (4n·f(median)²)."""

    def theory() -> Theory:
        population = cell.population or Population()
        spread = (
            1 / (2 * population.density_at_median) if population.density_at_median else math.nan
        )
        return Theory(_by_symmetry(population), {"variance": spread * spread / cell.n})

    return Estimator(("median",), lambda block, rng: Estimate(middle(ordered(block))), (), theory)


def trimmed_mean(cell: Cell, cut: float) -> Estimator:
    """Bind the mean without the ⌊cut·n⌋ least and the ⌊cut·n⌋ largest observations."""
    dropped = min(math.floor(cut * cell.n + ROUNDING), (cell.n - 1) // 2)

    def fit(block: Block, rng: Stream) -> Estimate:
        kept = ordered(block)[:, dropped : cell.n - dropped]
        return Estimate(np.einsum("ij->i", kept) / kept.shape[1])  # `mean` is slow on short rows

    return Estimator(
        ("mean",), fit, (), lambda: Theory(_by_symmetry(cell.population or Population()))
    )


@cache
def central_pairs(n: int) -> tuple[ndarray, ndarray]:
    """Return the matrix that averages those pairs of n sorted numbers that can be the middle two.

    With it come the ranks of the middle two among those pairs. Every other pair i ≤ j has too many
    that are surely below it, or surely above.
    """
    i, j = np.triu_indices(n)
    ranks = np.array([len(i) - 1, len(i)]) // 2
    beneath = (i[:, None] >= i) & (j[:, None] >= j)
    low, high = len(i) - beneath.sum(0) < ranks[0], beneath.sum(1) - 1 > ranks[1]
    halves, is_central = np.eye(n) / 2, ~(low | high)
    return halves[:, i[is_central]] + halves[:, j[is_central]], ranks - low.sum()


def hodges_lehmann(cell: Cell) -> Estimator:
    """Bind the median of the averages of all pairs. It fails where an observation is infinite."""

    def fit(block: Block, rng: Stream) -> Estimate:
        x = ordered(block)
        if x.shape[1] > FEW_FOR_PAIRS:
            return Estimate(kernels.pairs.median_of_averages(x))
        averaging, ranks = central_pairs(x.shape[1])
        averages = sorted_rows(x @ averaging)
        return Estimate(averages[:, ranks[0]] / 2 + averages[:, ranks[1]] / 2)

    def theory() -> Theory:
        population = cell.population or Population()
        limit = math.pi / 3 * population.sd * population.sd if population.normal else math.nan
        return Theory(_by_symmetry(population), {"variance": limit / cell.n})

    return Estimator(("median",), fit, (), theory)


def mad(cell: Cell) -> Estimator:
    """Bind the median absolute deviation from the median, scaled to estimate the sd."""

    def fit(block: Block, rng: Stream) -> Estimate:
        x = ordered(block)
        return Estimate(MAD_TO_SD * kernels.sorting.median_distances(x, middle(x)))

    return Estimator(("sd",), fit)


CUT = Param("the share dropped from each tail, rounded down", Number(0, 0.5, (True, False)), 0.1)

FOR_SINGLE_NUMBERS = {
    "median": Method("the sample median", median),
    "trimmed_mean": Method("the mean without the two tails", trimmed_mean, {"cut": CUT}),
    "hodges_lehmann": Method("the median of the averages of all pairs i ≤ j", hodges_lehmann),
    "mad": Method("the median absolute deviation from the median, times 1.4826", mad),
}
