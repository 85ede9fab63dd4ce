"""Neyman and Scott's problem has n groups of m normal observations, each with a mean of its own.

The number of params grows with n, and the MLE of the variance converges to the wrong value.
"""

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import (
    Block,
    Cell,
    DataKind,
    Estimate,
    Estimator,
    Execution,
    Method,
    Model,
    Params,
    Theory,
    shared,
)
from simstudy.core.params import POSITIVE, Param, whole
from simstudy.core.streams import Stream


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    """Draw rows × n × m observations. The mean of group i is i·σ."""
    m, sigma = params["per_group"], params["sigma"]
    x = kernels.draws.normal(rng, rows, n * m, 0.0, sigma)
    x += np.repeat(sigma * np.arange(n), m)
    return x.reshape(rows, n, m)


@shared
def within_squares(block: Block) -> ndarray:
    """Return Σᵢⱼ (xᵢⱼ − x̄ᵢ)², which is σ² times a χ² with n(m − 1) degrees of freedom."""
    return kernels.groups.within_squares(block.data)


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bound 2σ⁴ / nm, which no unbiased estimator attains here."""
    square = params["sigma"] * params["sigma"]
    return {"variance": 2 * square * square / (n * params["per_group"])}


def score(block: Block, params: Params) -> ndarray:
    """Return the score for σ alone, since the estimators do not depend on the means."""
    (rows, n, m), sigma = block.data.shape, params["sigma"]
    z = block.data.reshape(rows, -1) / sigma - np.repeat(np.arange(n), m)
    return (np.einsum("ri,ri->r", z, z)[:, None] - n * m) / sigma


def pooled(cell: Cell, ddof: int) -> Estimator:
    """Bind the within-group sum of squares over n(m − `ddof`). It is unbiased if `ddof` is 1."""
    m, square = cell.params["per_group"], cell.params["sigma"] * cell.params["sigma"]
    divisor, df = cell.n * (m - ddof), cell.n * (m - 1)

    def fit(block: Block, rng: Stream) -> Estimate:
        return Estimate(within_squares(block) / divisor)

    def theory() -> Theory:
        unit = square / divisor
        return Theory({"bias": unit * (df - divisor), "variance": 2 * df * unit * unit})

    return Estimator(("variance",), fit, theory=theory)


MODEL = Model(
    name="neyman_scott",
    about="n groups of normal observations with one variance; group i has the mean i * sigma",
    params={
        "sigma": Param("the standard deviation within a group", POSITIVE),
        "per_group": Param("the observations in each group", whole(2), 2),
    },
    example={"sigma": 2, "per_group": 2},
    sample=sample,
    data_kind=DataKind.OBSERVATIONS,
    truths=lambda params: {"variance": params["sigma"] * params["sigma"]},
    bound=bound,
    score=score,
    execution=Execution(size=lambda params, n: n * params["per_group"]),
    estimators={
        "mle": Method(
            "maximum likelihood: the squares within groups over n * per_group",
            lambda cell: pooled(cell, ddof=0),
        ),
        "corrected": Method(
            "the squares within groups over n * (per_group - 1)", lambda cell: pooled(cell, ddof=1)
        ),
    },
    usual=("mle", "corrected"),
    name_hints={
        **dict.fromkeys(("variance", "sigma2"), "use sigma, the square root of the variance"),
        "sd": "use sigma, with the same value",
        "groups": "use sample_sizes, which counts groups",
        **dict.fromkeys(("m", "group_size"), "use per_group, with the same value"),
    },
)
