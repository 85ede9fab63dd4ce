"""Estimators of single numbers that rest on their order."""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.model import Block, Cell, Estimate, Estimator, Method, Population, Theory, shared
from simstudy.params import Number, Param
from simstudy.streams import Stream

MAD_TO_SD = 1.4826


@shared
def ordered(block: Block) -> ndarray:
    """Each data set in rising order. NumPy's vectorised sort beats its selection of a median."""
    rows = np.sort(np.asarray(block.data, float), axis=1)
    rows[np.isnan(rows[:, -1])] = np.nan
    return rows


def middle(rows: ndarray) -> ndarray:
    """The median of each of some sorted rows."""
    n = rows.shape[1]
    return rows[:, (n - 1) // 2] / 2 + rows[:, n // 2] / 2


def _by_symmetry(population: Population) -> dict[str, float]:
    return {"bias": 0} if population.symmetric and math.isfinite(population.mean) else {}


def median(cell: Cell) -> Estimator:
    def theory() -> Theory:
        population = cell.population or Population()
        spread = (
            1 / (2 * population.density_at_median) if population.density_at_median else math.nan
        )
        return Theory(_by_symmetry(population), {"variance": spread * spread / cell.n})

    return Estimator(("median",), lambda block, rng: Estimate(middle(ordered(block))), (), theory)


def trimmed_mean(cell: Cell, cut: float) -> Estimator:
    dropped = min(math.floor(cut * cell.n + 1e-9), (cell.n - 1) // 2)

    def fit(block: Block, rng: Stream) -> Estimate:
        return Estimate(ordered(block)[:, dropped : cell.n - dropped].mean(1))

    return Estimator(
        ("mean",), fit, (), lambda: Theory(_by_symmetry(cell.population or Population()))
    )


def hodges_lehmann(cell: Cell) -> Estimator:
    def fit(block: Block, rng: Stream) -> Estimate:
        return Estimate(kernels.pairs.median_of_averages(ordered(block)))

    def theory() -> Theory:
        population = cell.population or Population()
        limit = math.pi / 3 * population.sd * population.sd if population.normal else math.nan
        return Theory(_by_symmetry(population), {"variance": limit / cell.n})

    return Estimator(("median",), fit, (), theory)


def mad(cell: Cell) -> Estimator:
    def fit(block: Block, rng: Stream) -> Estimate:
        distances = np.abs(ordered(block) - middle(ordered(block))[:, None])
        distances.sort(axis=1)
        return Estimate(MAD_TO_SD * middle(distances))

    return Estimator(("sd",), fit)


CUT = Param("the share dropped from each tail, rounded down", Number(0, 0.5, (True, False)), 0.1)

METHODS = {
    "median": Method("the sample median", median),
    "trimmed_mean": Method("the mean without the two tails", trimmed_mean, {"cut": CUT}),
    "hodges_lehmann": Method("the median of the averages of all pairs i ≤ j", hodges_lehmann),
    "mad": Method("the median absolute deviation from the median, times 1.4826", mad),
}
