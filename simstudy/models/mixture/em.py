"""This file finds a mixture's MLE by EM, from several starts that are made from the data alone."""

from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Block, Cell, Estimate, Estimator, Method, Theory, undefined
from simstudy.core.params import FLAG, Param, whole
from simstudy.core.streams import Stream
from simstudy.models.mixture import components, information, kmeans
from simstudy.models.mixture.components import Mixture

TOLERANCE = 1e-8  # EM has converged when a step changes the mixture by no more than this
# Two components whose means and spreads differ by less than this share of their spread are one.
# EM creeps towards such a point, so it stops with them further apart than its tolerance.
COINCIDENT = 0.01
SE_UP_TO = 30  # params; the standard errors cost one pass over the data for each
# A little less than all the variance between clusters is removed, so that the rest is positive
# definite.
BETWEEN_SHARE = 0.999
UNFINISHED_PENALTY = 1e-6  # in log-likelihood
NESTED_START = 2  # the number of the start whose components share one centre
LLOYD_STEPS = 5  # enough to move a start's centres into clusters; EM does the rest
# EM takes a component under 1e-11 of the data's sd for collapsed. A true one must be well above it.
LEAST_RELATIVE_SD = 1e-10


def starting_mixtures(x: ndarray, size: int, rng: Stream) -> Iterator[ndarray]:
    """Yield starts without end, for standardised data and `size` components.

    Most starts are partitions of the data, whose components all get the pooled covariance so that
    none begins collapsed. The first is k-means from centres along the principal axis. The later
    ones take centres from k-means++, with and without k-means in turn. The third start is instead
    components of different widths about one centre, which no partition would suggest.
    """
    rows, d, n = x.shape
    total = kmeans.covariance(x) + 1e-12 * np.eye(d)
    for start in count():
        if start == NESTED_START:
            shares = 0.25 ** np.arange(size) + 0.01
            widths = np.geomspace(0.7, 2, size)[:, None, None]
            factors = widths * np.linalg.cholesky(total)[:, None]
            yield Mixture(shares / shares.sum(), np.zeros((rows, size, d)), factors).pack()
            continue
        if start == 0:
            centres = kmeans.principal_axis_centres(total, size)
        else:
            centres = kmeans.random_centres(x, size, rng, start)
        steps = LLOYD_STEPS if start == 0 or start % 2 else 1
        _, sizes, _, _ = kernels.clusters.lloyd(x, centres, steps)
        between = (centres.mT * sizes[:, None]) @ centres / n
        factors = np.linalg.cholesky(total - BETWEEN_SHARE * between)[:, None]
        yield Mixture((sizes + 1) / (n + size), centres, factors).pack()


class EmRun(NamedTuple):
    """A run is where EM ended from one start, for each data set."""

    loss: ndarray
    """This is minus the log-likelihood, and is infinite where a component collapsed."""
    triangles: ndarray
    status: ndarray


def run_em(x: ndarray, triangles: ndarray, steps: int) -> EmRun:
    """Run EM from a start, which it overwrites."""
    log_likelihoods, status = kernels.em.fit(x, triangles, steps, TOLERANCE)
    # A run that is still creeping up to a maximum must not displace one that has reached it.
    log_likelihoods[status == kernels.em.UNFINISHED] -= UNFINISHED_PENALTY
    log_likelihoods[status == kernels.em.COLLAPSED] = -np.inf
    return EmRun(-log_likelihoods, triangles, status)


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
    """Bind the MLE. The true mixture only orders the fitted components, after the fit is done."""
    truth, flatten = Mixture.of(cell.params), components.flattener(cell.params)
    size, d = truth.means.shape
    names = (*components.targets(cell.params), "misassigned")
    starts = starts or 3 * size - 1  # local maxima multiply with the components
    free_params = size * (d + 1) * (d + 2) // 2 - 1
    with_se = free_params <= SE_UP_TO if se is None else se

    def fit(block: Block, rng: Stream) -> Estimate:
        x, centre, scale = components.standardised(block)
        runs = (run_em(x, each, steps) for each in islice(starting_mixtures(x, size, rng), starts))
        _, triangles, status = components.best_runs(runs)

        def restored(unit: Mixture, shift: ndarray | float = 0.0) -> Mixture:
            """Return a mixture of the standardised data in the data's own units."""
            means = unit.means * scale[:, None] + shift
            return Mixture(unit.weights, means, unit.factors * scale[:, None, :, None])

        order = components.matching(restored(Mixture.unpack(triangles), centre[:, None]), truth)
        triangles = triangles[np.arange(len(x))[:, None], order]
        values = flatten(restored(Mixture.unpack(triangles), centre[:, None]))
        misassigned_share = components.misassigned(kernels.em.likeliest(x, triangles), block)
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
        estimates = np.column_stack([values, misassigned_share])
        return Estimate(estimates, errors, failures=failures, warnings=warnings)

    def theory() -> Theory:
        bounds = cell.bounds
        asymptotic = {"variance": [bounds.get(name, np.nan) for name in names]}
        if with_se:
            asymptotic["coverage"] = [cell.level if bounds.get(name) else np.nan for name in names]
        return Theory(asymptotic=asymptotic)

    estimator = Estimator(names, fit, ("se",) if with_se else (), theory, rowwise=True)
    width = np.ptp(truth.means, axis=0) + abs(truth.factors).max((0, 2))
    if (np.einsum("kii->ki", truth.factors) < LEAST_RELATIVE_SD * width).any():
        reason = (
            f"undefined: a component under {LEAST_RELATIVE_SD:g} of the data's width would pass "
            "for collapsed"
        )
        return undefined(estimator, reason)
    return components.where_defined(estimator, cell, least=size * (d + 1))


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
