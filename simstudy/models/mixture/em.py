"""Maximum likelihood for a mixture: EM from several starts, each made from the data alone."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Theory, undefined
from simstudy.core.params import FLAG, Param, whole
from simstudy.core.streams import Stream
from simstudy.models.mixture import components, information, kmeans
from simstudy.models.mixture.components import Mixture

TOLERANCE = 1e-8
# Two components whose means and spreads differ by less than this share of their spread are one.
# EM creeps towards such a point, so it stops with them further apart than its tolerance.
COINCIDENT = 0.01
SE_UP_TO = 30  # params; the standard errors cost one pass over the data for each
# A little less than all the variance between clusters is removed, so that the rest is positive
# definite.
BETWEEN_SHARE = 0.999
UNFINISHED_PENALTY = 1e-6  # in log-likelihood


def starting_mixtures(x: ndarray, size: int, rng: Stream) -> Iterator[ndarray]:
    """Yield starts without end, for standardised data and `size` components.

    Most are partitions, with the pooled covariance so that none begins collapsed: k-means from the
    principal axis, then k-means++ centres with and without k-means in turn. The third is nested
    components of different widths, which no partition suggests.
    """
    rows, d, n = x.shape
    total = kmeans.covariance(x) + 1e-12 * np.eye(d)
    for start in count():
        if start == 2:
            shares = 0.25 ** np.arange(size) + 0.01
            widths = np.geomspace(0.7, 2, size)[:, None, None]
            factors = widths * np.linalg.cholesky(total)[:, None]
            yield Mixture(shares / shares.sum(), np.zeros((rows, size, d)), factors).pack()
            continue
        if start == 0:
            centres = kmeans.along_the_axis(total, size)
        else:
            centres = kmeans.at_random(x, size, rng, start)
        sizes = kernels.clusters.lloyd(x, centres, 5 if start == 0 or start % 2 else 1)[1]
        between = (centres.mT * sizes[:, None]) @ centres / n
        factors = np.linalg.cholesky(total - BETWEEN_SHARE * between)[:, None]
        yield Mixture((sizes + 1) / (n + size), centres, factors).pack()


def best_of(x: ndarray, starts: Iterator[ndarray], steps: int) -> tuple[ndarray, ndarray]:
    """Return the mixture and the status that the best of the starts leads to.

    A collapsed one is kept only if all are.
    """
    kept: list[ndarray] = []
    for triangles in starts:
        log_likelihoods, status = kernels.em.fit(x, triangles, steps, TOLERANCE)
        # One that is still creeping up to the same maximum does not displace one that is there.
        log_likelihoods[status == kernels.em.UNFINISHED] -= UNFINISHED_PENALTY
        log_likelihoods[status == kernels.em.COLLAPSED] = -np.inf
        kept = kept or [log_likelihoods, triangles, status]
        better = log_likelihoods > kept[0]
        for best, new in zip(kept, (log_likelihoods, triangles, status), strict=True):
            best[better] = new[better]
    return kept[1], kept[2]


def has_coincident_components(triangles: ndarray) -> ndarray:
    """Return, for each mixture, whether two of its components are the same.

    Their weights are then arbitrary, and it is really a mixture of fewer.
    """
    shapes = triangles[:, :, 1:]
    spreads = np.linalg.norm(shapes[..., 1:], axis=-1, keepdims=True)
    found = np.zeros(len(triangles), bool)
    for k in range(1, shapes.shape[1]):
        is_near = np.abs(shapes[:, :k] - shapes[:, k, None]) < COINCIDENT * spreads[:, k, None]
        found |= is_near.all((2, 3)).any(1)
    return found


def em(cell: Cell, starts: int | None, steps: int, se: bool | None) -> Estimator:
    truth, flatten = Mixture.of(cell.params), components.flattener(cell.params)
    size, d = truth.means.shape
    names = (*components.targets(cell.params), "misassigned")
    starts = starts or 3 * size - 1  # local maxima multiply with the components
    with_se = size * (d + 1) * (d + 2) // 2 - 1 <= SE_UP_TO if se is None else se

    def fit(block: Block, rng: Stream) -> Estimate:
        x, centre, scale = components.standardised(block)
        triangles, status = best_of(x, islice(starting_mixtures(x, size, rng), starts), steps)

        def restored(unit: Mixture, shift: ndarray | float = 0.0) -> Mixture:
            means = unit.means * scale[:, None] + shift
            return Mixture(unit.weights, means, unit.factors * scale[:, None, :, None])

        order = components.matching(restored(Mixture.unpack(triangles), centre[:, None]), truth)
        triangles = triangles[np.arange(len(x))[:, None], order]
        values = flatten(restored(Mixture.unpack(triangles), centre[:, None]))
        wrong = components.misassigned(kernels.em.likeliest(x, triangles), block)
        errors, stopped_early = None, status == kernels.em.UNFINISHED
        if with_se:
            curvature = information.observed(x, triangles)
            squares = information.variances(curvature, triangles, lambda m: flatten(restored(m)))
            errors = np.column_stack([np.sqrt(squares), np.full(len(x), np.nan)])
            errors[stopped_early] = np.nan  # the curvature says nothing away from a maximum
        failures = {
            "a component collapsed onto too few points": status == kernels.em.COLLAPSED,
            "two components coincide, so the fit has fewer than the model": (
                has_coincident_components(triangles)
            ),
        }
        warnings = {f"EM stopped after {steps:,} steps, before it converged": stopped_early}
        estimates = np.column_stack([values, wrong])
        return Estimate(estimates, errors, failures=failures, warnings=warnings)

    def theory() -> Theory:
        bounds = cell.bounds
        limits = {"variance": [bounds.get(name, np.nan) for name in names]}
        if with_se:
            limits["coverage"] = [cell.level if bounds.get(name) else np.nan for name in names]
        return Theory(asymptotic=limits)

    estimator = Estimator(names, fit, ("se",) * with_se, theory, rowwise=True)
    reach = np.ptp(truth.means, axis=0) + abs(truth.factors).max((0, 2))
    if (np.einsum("kii->ki", truth.factors) < 1e-10 * reach).any():
        reason = "undefined: a component under 1e-10 of the data's width would pass for collapsed"
        return undefined(estimator, reason)
    return kmeans.where_defined(estimator, cell, least=size * (d + 1))


METHOD = Method(
    "maximum likelihood by accelerated EM, from the start that reaches the highest maximum",
    em,
    {
        "starts": Param(
            "how many starts to try; by default 3K − 1, for K components", whole(1, 1000), None
        ),
        "steps": Param("the most passes over the data from each start", whole(1, 1e9), 10_000),
        "se": Param(
            "whether to give standard errors from the observed information; by default, with up "
            f"to {SE_UP_TO} free params",
            FLAG,
            None,
        ),
    },
)
