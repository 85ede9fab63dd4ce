"""This model draws each point from the normal component k with probability weights[k].

Its targets are the components' params and `misassigned`, the share of points that are given the
wrong component. The truth of that share is the Bayes error.
"""

import math
from functools import lru_cache

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import (
    Block,
    DataKind,
    Execution,
    Likelihood,
    Model,
    Params,
    Population,
    flatten_params,
)
from simstudy.core.params import POSITIVE, PROBABILITY, Param
from simstudy.core.streams import Stream
from simstudy.errors import Invalid, shown
from simstudy.models.mixture import components, em, information, kmeans, true_values
from simstudy.models.mixture.components import Mixture

SUM_TOLERANCE = 1e-9  # of the weights
LEAST_RELATIVE_SD = 1e-13  # a smaller share of its mean is lost in rounding
LEAST_SD, LARGEST_SD = 1e-150, 1e150  # beyond these, a float has little room for the variance
ROUNDING = 1e-12  # of an entry or an eigenvalue of a correlation matrix
LARGEST_CONDITION = 1e12  # of the information; beyond it the components cannot be told apart


def prepare(params: Params, n: int) -> Params:
    """Return the params if they state a mixture that can be drawn, and else raise `Invalid`."""
    weights, means, sigmas, covs = (params[name] for name in MODEL.params)
    if (sigmas is None) == (covs is None):
        raise Invalid(
            "give either sigmas, for one dimension, or covs, for any number",
            () if covs is None else ("covs",),
        )
    if abs(weights.sum() - 1) > SUM_TOLERANCE:
        raise Invalid(
            f"weights sum to {weights.sum():.12g}; they must sum to 1 (1/3 may be written so)",
            ("weights",),
        )
    for name in ("means", "sigmas" if covs is None else "covs"):
        if len(params[name]) != len(weights):
            raise Invalid(
                f"{name} has {len(params[name])} and weights has {len(weights)} entries; each "
                "needs one for every component",
                (name,),
            )
    for k, cov in enumerate(() if covs is None else covs):
        _check_cov(cov, means.shape[1], k)
    truth = Mixture.of(params)
    spreads = np.einsum("kii->ki", truth.factors)
    if (
        spreads.min() < LEAST_SD
        or spreads.max() > LARGEST_SD
        or (spreads < LEAST_RELATIVE_SD * abs(truth.means)).any()
    ):
        raise Invalid(
            "a component's spread is lost in rounding; bring the means nearer to 0, and every "
            "sd to between 1e-150 and 1e150",
            ("means",),
        )
    return params


def _check_cov(cov: ndarray, d: int, k: int) -> None:
    rule, sds = "", np.sqrt(abs(np.diag(cov)))
    if cov.shape != (d, d):
        rule = f"{d} × {d}, as each mean has {d} entries"
    elif (abs(cov - cov.T) > ROUNDING * np.outer(sds, sds)).any():
        rule = "symmetric"
    elif not sds.all() or np.linalg.eigvalsh(cov / sds / sds[:, None])[0] < ROUNDING:
        rule = "positive definite"
    if rule:
        raise Invalid(f"covs[{k}] is {shown(cov.tolist())}; it must be {rule}", ("covs", k))


def sample(rng: Stream, rows: int, n: int, params: Params) -> Block:
    """Draw the points. Their true components are hidden in the block, as "labels"."""
    weights, means, factors = (np.array(each, float) for each in Mixture.of(params))
    u = kernels.draws.uniform(rng, rows, n).reshape(-1)
    x = kernels.draws.normal(rng, rows * n, means.shape[1], 0.0, 1.0)
    edges = weights.cumsum()
    labels = kernels.clusters.place(x, u, edges[:-1] / edges[-1], means, factors)
    shape = (rows, n, *params["means"].shape[1:])
    return Block(x.reshape(shape), {"labels": labels.reshape(rows, n)})


def population(params: Params) -> Population | None:
    """Return the population if the points are single numbers, as they are with `sigmas`."""
    if params["covs"] is not None:
        return None
    return true_values.population(params["weights"], params["means"], params["sigmas"])


def truths(params: Params) -> dict[str, float]:
    triangles = Mixture.of(params).pack()
    given = {name: params[name] for name in MODEL.params if params[name] is not None}
    return flatten_params(given) | {
        "misassigned": _bayes_error(triangles.tobytes(), triangles.shape)
    }


@lru_cache(maxsize=64)
def _bayes_error(triangles: bytes, shape: tuple[int, ...]) -> float:
    """Return the Bayes error of a packed mixture, given as bytes so that it can be cached."""
    return true_values.bayes_error(Mixture.unpack(np.frombuffer(triangles).reshape(shape)))


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds, in one dimension and for components that can be told apart."""
    overall = population(params)
    if overall is None or not params["weights"].all():
        return {}
    weights, means, sigmas = Mixture.of(params)
    truth, median = Mixture(weights, means - overall.mean, sigmas), overall.median - overall.mean
    flatten = components.flattener(params)

    def estimands(mixture: Mixture) -> ndarray:
        """Return the params, then the mean, variance and sd, and the median's shift."""
        w, mu, sigma = (each.ravel() for each in mixture)
        variance = w @ ((mu - w @ mu) ** 2 + sigma**2)
        # To first order, the median moves by minus the change in the share below it, over the
        # density there.
        below = w @ true_values.normal_cdf((median - mu) / sigma)
        shift = below / (overall.density_at_median or math.nan)
        return np.append(flatten(mixture), [[w @ mu, variance, np.sqrt(variance), shift]], axis=1)

    with np.errstate(all="ignore"):
        fisher = n * information.expected(truth)
        if not np.isfinite(fisher).all() or np.linalg.cond(fisher) > LARGEST_CONDITION:
            return {}
        (least,) = information.variances(fisher[None], truth.pack()[None], estimands)
    names = (*components.targets(params), "mean", "variance", "sd", "median")
    return {
        name: float(each) for name, each in zip(names, least, strict=True) if 0 < each < math.inf
    }


def score(block: Block, params: Params) -> ndarray:
    """Return the score, in each component's own units.

    The first weight's is left out, since the others imply it.
    """
    triangles = Mixture.of(params).pack()[params["weights"] > 0]
    x = np.array(components.points(block), float, order="C")
    return information.score(x, np.tile(triangles, (len(x), 1, 1, 1)))[:, 1:]


def scales(params: Params) -> dict[str, float]:
    sds = np.sqrt(np.einsum("kii->ki", Mixture.of(params).covs))
    units = {"means": sds.reshape(params["means"].shape)}
    if params["covs"] is not None:
        units["covs"] = sds[..., None] * sds[:, None]
    return flatten_params(units) | {"misassigned": 0.1}


def size(params: Params, n: int) -> int:
    """Return roughly how many numbers a replication needs, for its points and its information."""
    count, d = Mixture.of(params).means.shape
    return n * d + (count * d) ** 2


MODEL = Model(
    name="gaussian_mixture",
    about="independent draws from a mixture of normal distributions, in one or more dimensions",
    params={
        "weights": Param("each component's probability; they sum to 1", PROBABILITY, ndim=1),
        "means": Param(
            "each component's mean: a number beside sigmas, a vector beside covs",
            ndim=lambda beside: 1 if beside.get("covs") is None else 2,
        ),
        "sigmas": Param("each component's standard deviation, in one dimension", POSITIVE, None, 1),
        "covs": Param("each component's covariance matrix", default=None, ndim=3),
    },
    example={"weights": [0.4, 0.6], "means": [0, 6], "sigmas": [1, 1.5]},
    prepare=prepare,
    sample=sample,
    data_kind=DataKind.OBSERVATIONS,
    population=population,
    density=Likelihood(
        "log(sum(weights / sigmas * exp(-((x - means) / sigmas)^2 / 2))) - log(2 * pi) / 2"
    ),
    truths=truths,
    bound=bound,
    score=score,
    scales=scales,
    execution=Execution(size=size),
    estimators={"em": em.METHOD, "kmeans": kmeans.METHOD},
    usual=("em",),
    name_hints={
        **dict.fromkeys(("variances", "vars"), "use sigmas, the square roots of the variances"),
        **dict.fromkeys(("sigma", "sd", "sds", "stds", "scales"), "use sigmas, one per component"),
        **dict.fromkeys(("mu", "mus", "mean", "locs"), "use means, one per component"),
        **dict.fromkeys(("probs", "pi", "p", "proportions"), "use weights, one per component"),
        **dict.fromkeys(("cov", "covariances"), "use covs, one matrix per component"),
    },
)
