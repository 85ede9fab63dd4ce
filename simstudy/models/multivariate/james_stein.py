"""This file has the James–Stein estimator of a normal mean in three or more dimensions."""

import numpy as np

from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Theory, target_names
from simstudy.core.params import FLAG, POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions.numerical.counts import LARGEST_VARIANCE, poisson
from simstudy.errors import Invalid


def james_stein(cell: Cell, sigma: float | None, positive_part: bool) -> Estimator:
    """Bind the estimator (1 − (d − 2)σ²/(n‖x̄‖²))·x̄ to a cell."""
    n, d = cell.n, len(cell.params["mean"])
    if d < 3:
        raise Invalid(f"james_stein needs at least 3 dimensions, and mean has {d}")
    if sigma is None and not np.array_equal(cell.params["cov"], np.eye(d)):
        raise Invalid(
            "james_stein takes the sd of each coordinate as known, and cov is not the identity; "
            "give it as the option `sigma`"
        )
    shrinkage = (d - 2) * (sigma or 1) * (sigma or 1) / n

    def fit(block: Block, rng: Stream) -> Estimate:
        means = np.ones(n) @ block.data / n
        factor = 1 - shrinkage / np.einsum("rd,rd->r", means, means)
        return Estimate(means * (np.maximum(factor, 0) if positive_part else factor)[:, None])

    def theory() -> Theory:
        return Theory() if positive_part else exact_theory(cell, shrinkage)

    return Estimator(target_names("mean", (d,)), fit, theory=theory)


def exact_theory(cell: Cell, shrinkage: float) -> Theory:
    """Return the exact bias and variance, which are known if cov is a multiple of the identity.

    In units of the sd of x̄, the estimator is (1 − c/‖x‖²)·x for a normal x with mean θ. Then ‖x‖²
    is χ² with d + 2K degrees of freedom, where K is Poisson with mean ‖θ‖²/2. Each expectation
    follows from E xᵢ·g(‖x‖²) = θᵢ·E g(a χ² with 2 more degrees of freedom).
    """
    mean, cov = cell.params["mean"], cell.params["cov"]
    d, unit = len(mean), cov[0, 0] / cell.n
    squares, c = mean * mean / unit, shrinkage / unit
    if not np.array_equal(cov, cov[0, 0] * np.eye(d)) or squares.sum() > LARGEST_VARIANCE:
        return Theory()
    k, chances = poisson(squares.sum() / 2)
    df = d + 2 * k
    inverse = chances @ (1 / df)  # E xᵢ/‖x‖², over θᵢ
    cross = inverse - 2 * squares * (chances @ (1 / (df * (df + 2))))  # E (xᵢ − θᵢ)xᵢ/‖x‖²
    # This is E xᵢ²/‖x‖⁴.
    square = chances @ (1 / (df * (df - 2))) + squares * (chances @ (1 / (df * (df + 2))))
    bias, mse = -c * inverse * mean, unit * (1 - 2 * c * cross + c * c * square)
    return Theory({"bias": bias, "variance": mse - bias * bias})


METHOD = Method(
    "the sample mean, shrunk towards 0 by the factor 1 − (d − 2)·sigma² / (n·‖mean‖²)",
    james_stein,
    {
        "sigma": Param(
            "the sd of each coordinate, taken as known; needed unless cov is the identity",
            POSITIVE,
            None,
        ),
        "positive_part": Param("whether a factor below 0 is replaced by 0", FLAG, False),
    },
)
