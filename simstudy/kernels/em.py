"""These kernels fit mixtures of normal distributions by EM, accelerated by SQUAREM.

A data set is d × n. A mixture is K lower triangles of side d + 1, one for each component:

    weight
    mean    L        where L·Lᵀ is the covariance.

All sums are taken over z = L⁻¹(x − mean), so a narrow component far from the rest keeps its digits.
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel
from simstudy.kernels.elementary import exp

CONVERGED, UNFINISHED, COLLAPSED = 0, 1, 2
# SQUAREM's path has a start, two EM steps, the extrapolation, and an EM step from it.
START, FIRST, SECOND, EXTRAPOLATED, STABILISED = range(5)
NARROWEST = 1e-11  # of the data's own sd: below it, a component's spread is rounding error
TILE = 512  # points whose E step is taken together, within the fastest cache
LARGEST_LOG2 = 1000  # of a product of a tile's densities, which must stay finite
MEAN_ROUNDING = 1e-15  # a change below this share of a mean is rounding
LARGEST_LOG_RATIO = 300.0  # a smaller responsibility is raised to e⁻³⁰⁰, which avoids subnormals
LEAST_COUNT = 1e-6  # a component that is expected to hold fewer points has collapsed
LEAST_VARIANCE_SHARE = 1e-13  # a conditional variance below this share of the whole is rounding
SHORTEST_EXTRAPOLATION = 1.01  # a shorter one gains nothing on the plain EM step
ROUNDING = 1e-13  # of the log-likelihood, for each observation


@kernel
def _scratch(components: int, d: int) -> ndarray:
    """Return a workspace for each component and a tile of points.

    Its rows are z, the responsibility, and two spare rows.
    """
    return np.empty((components, d + 3, TILE + 8))  # rows 4,096 bytes apart share cache sets


@kernel(fastmath=REORDERED)
def _log_joint(x: ndarray, first: int, size: int, mixture: ndarray, work: ndarray) -> None:
    """Fill in z and log(weight · density) of some points, but for the constant in 2π."""
    d, offset = x.shape[0], np.uint64(first)  # an index that may be negative stops vectorising
    for k in range(mixture.shape[0]):
        log_factor = math.log(mixture[k, 0, 0])
        for i in range(d):
            log_factor -= math.log(mixture[k, i + 1, i + 1])
        mean, scale = mixture[k, 1, 0], 1 / mixture[k, 1, 1]
        for t in range(size):
            z = (x[0, offset + np.uint64(t)] - mean) * scale
            work[k, 0, t], work[k, d, t] = z, log_factor - 0.5 * z * z
        for i in range(1, d):
            mean, scale = mixture[k, i + 1, 0], 1 / mixture[k, i + 1, i + 1]
            for t in range(size):
                work[k, i, t] = (x[i, offset + np.uint64(t)] - mean) * scale
            for j in range(i):
                slope = mixture[k, i + 1, j + 1] * scale
                for t in range(size):
                    work[k, i, t] -= slope * work[k, j, t]
            for t in range(size):
                work[k, d, t] -= 0.5 * work[k, i, t] * work[k, i, t]


@kernel(fastmath=REORDERED)
def _responsibilities(size: int, work: ndarray) -> float:
    """Turn the log joint densities into shares of their sum, and give Σ log of those sums.

    Each sum is at most K times its largest term, so one logarithm serves their whole product.
    """
    components, d = work.shape[0], work.shape[1] - 3
    tops, product = 0.0, 1.0
    if components == 2:  # the larger term is 1, which saves half of the exponentials
        for t in range(size):
            a, b = work[0, d, t], work[1, d, t]
            less = exp(max(-abs(a - b), -LARGEST_LOG_RATIO))
            more = 1 / (1 + less)
            tops += max(a, b)
            product *= 1 + less
            work[0, d, t] = more if a > b else less * more
            work[1, d, t] = less * more if a > b else more
        return tops + math.log(product)
    for t in range(size):
        work[0, d + 1, t], work[0, d + 2, t] = work[0, d, t], 0.0
    for k in range(1, components):
        for t in range(size):
            work[0, d + 1, t] = max(work[0, d + 1, t], work[k, d, t])
    for k in range(components):
        for t in range(size):
            term = exp(max(work[k, d, t] - work[0, d + 1, t], -LARGEST_LOG_RATIO))
            work[k, d, t] = term
            work[0, d + 2, t] += term
    for t in range(size):
        tops += work[0, d + 1, t]
        product *= work[0, d + 2, t]
        work[0, d + 2, t] = 1 / work[0, d + 2, t]
    for k in range(components):
        for t in range(size):
            work[k, d, t] *= work[0, d + 2, t]
    return tops + math.log(product)


@kernel(fastmath=REORDERED)
def _expect(x: ndarray, mixture: ndarray, work: ndarray, sums: ndarray) -> float:
    """Take the E step, and return the log-likelihood.

    `sums` gets each component's Σ r·(1, z)(1, z)ᵀ, as a lower triangle.
    """
    (d, n), components = x.shape, mixture.shape[0]
    tile = min(TILE, int(LARGEST_LOG2 / math.log2(components + 1)) // 32 * 32)
    sums.fill(0.0)
    total = -0.5 * n * d * math.log(2 * math.pi)
    for first in range(0, n, tile):
        size = min(tile, n - first)
        _log_joint(x, first, size, mixture, work)
        total += _responsibilities(size, work)
        for k in range(components):
            for i in range(d):
                count, linear, square = 0.0, 0.0, 0.0
                for t in range(size):
                    weighted = work[k, d, t] * work[k, i, t]
                    count += work[k, d, t]
                    linear += weighted
                    square += weighted * work[k, i, t]
                sums[k, 0, 0] += count if i == 0 else 0.0
                sums[k, i + 1, 0] += linear
                sums[k, i + 1, i + 1] += square
                for j in range(i):
                    cross = 0.0
                    for t in range(size):
                        cross += work[k, d, t] * work[k, i, t] * work[k, j, t]
                    sums[k, i + 1, j + 1] += cross
    return total


@kernel
def _maximize(mixture: ndarray, sums: ndarray, n: int, after: ndarray) -> float:
    """Take the M step, and put the new mixture in `after`.

    Returns the largest change, in each component's own units, or NaN if a component collapses.

    The Cholesky factor of sums / count holds the new mean and L in terms of the old z.
    """
    components, side, _ = mixture.shape
    change = 0.0
    for k in range(components):
        count = sums[k, 0, 0]
        after[k, 0, 0] = count / n
        change = max(change, abs(after[k, 0, 0] / mixture[k, 0, 0] - 1))
        for i in range(1, side):
            rounding = MEAN_ROUNDING * abs(mixture[k, i, 0]) / mixture[k, i, i]
            for j in range(i + 1):
                whole = rest = sums[k, i, j] / count
                for m in range(j):
                    rest -= sums[k, i, m] * sums[k, j, m]
                if j == i:  # what cancels to nothing here is measured afresh by the next step
                    rest = math.sqrt(max(rest, LEAST_VARIANCE_SHARE * whole))
                elif j:
                    rest /= sums[k, j, j]
                sums[k, i, j] = rest
                change = max(change, abs(rest - (i == j)) - rounding)
            for j in range(i + 1):
                entry = 0.0 if j else mixture[k, i, 0]
                for m in range(max(j, 1), i + 1):
                    entry += mixture[k, i, m] * sums[k, m, j]
                after[k, i, j] = entry
            if not (after[k, i, i] > NARROWEST and count > LEAST_COUNT):
                return np.nan
    return change


@kernel
def _extrapolate(path: ndarray, longest: float) -> float:
    """Put SQUAREM's extrapolation in the `path`, and return its step length.

    A length of 1 gives the second EM step itself. The step is shortened until no weight or sd is
    less than half of what it was there.
    """
    _, components, side, _ = path.shape
    flat = path.reshape(path.shape[0], -1)
    first_squared, second_squared = 0.0, 0.0
    for at in range(flat.shape[1]):
        first_squared += (flat[FIRST, at] - flat[START, at]) ** 2
        second_squared += (flat[SECOND, at] - 2 * flat[FIRST, at] + flat[START, at]) ** 2
    length = min(math.sqrt(first_squared / (second_squared + 1e-300)), longest)
    while length > SHORTEST_EXTRAPOLATION:
        for at in range(flat.shape[1]):
            step, next_step = flat[FIRST, at] - flat[START, at], flat[SECOND, at] - flat[FIRST, at]
            flat[EXTRAPOLATED, at] = flat[START, at] + length * (
                2 * step + length * (next_step - step)
            )
        inside, weight = True, 0.0
        for k in range(components):
            weight += path[EXTRAPOLATED, k, 0, 0]
            for i in range(side):
                inside &= path[EXTRAPOLATED, k, i, i] > 0.5 * path[SECOND, k, i, i]
        if inside:
            for k in range(components):
                path[EXTRAPOLATED, k, 0, 0] /= weight
            return length
        length = (length + 1) / 2
    return 1.0


@kernel
def _copy(source: ndarray, target: ndarray) -> None:
    for at in range(source.size):
        target.flat[at] = source.flat[at]


@kernel
def fit(x: ndarray, mixtures: ndarray, steps: int, tolerance: float) -> tuple[ndarray, ndarray]:
    """Run EM on each data set in place, and return the log-likelihoods and the statuses.

    The data should have an sd of about 1. An extrapolation is kept only if its likelihood is no
    lower than before it, to rounding. A component that ends with fewer than d + 1 points has
    collapsed, whatever its spread.
    """
    (rows, d, n), components = x.shape, mixtures.shape[1]
    work, path = _scratch(components, d), np.zeros((STABILISED + 1, components, d + 1, d + 1))
    sums = np.empty((components, d + 1, d + 1))
    log_likelihoods, status = np.empty(rows), np.full(rows, UNFINISHED)
    for row in range(rows):
        data, best = x[row], mixtures[row]
        _copy(best, path[START])
        at, longest, length, log_likelihood = START, 4.0, 1.0, -np.inf
        for _ in range(steps):
            reached = _expect(data, path[at], work, sums)
            change = _maximize(path[at], sums, n, path[at + 1])
            if at == EXTRAPOLATED and not (
                reached >= log_likelihood - ROUNDING * n and change >= 0
            ):
                _copy(path[SECOND], path[START])
                at, longest = START, max(length / 4, 2.0)
                continue
            log_likelihood = reached
            _copy(path[at], best)
            if not change > tolerance:
                status[row] = CONVERGED if change >= 0 else COLLAPSED
                break
            length = _extrapolate(path, longest) if at == FIRST else 1.0
            if at == START:
                at = FIRST
            elif length > 1:
                at, longest = EXTRAPOLATED, longest * (4 if length == longest else 1)
            else:
                _copy(path[at + 1], path[START])
                at = START
        for k in range(components):
            if status[row] == CONVERGED and best[k, 0, 0] * n < d + 1 - LEAST_COUNT:
                status[row] = COLLAPSED
        log_likelihoods[row] = log_likelihood
    return log_likelihoods, status


@kernel
def weighted_sums(x: ndarray, mixtures: ndarray) -> ndarray:
    """Return the sums of one E step for each data set, from which the score follows."""
    work, sums = _scratch(mixtures.shape[1], x.shape[1]), np.empty_like(mixtures)
    for row in range(x.shape[0]):
        _expect(x[row], mixtures[row], work, sums[row])
    return sums


@kernel
def likeliest(x: ndarray, mixtures: ndarray) -> ndarray:
    """Return each point's most probable component."""
    (rows, d, n), components = x.shape, mixtures.shape[1]
    work, labels = _scratch(components, d), np.zeros((rows, n), np.int32)
    for row in range(rows):
        for first in range(0, n, TILE):
            found = labels[row, first : first + TILE]
            _log_joint(x[row], first, found.size, mixtures[row], work)
            for k in range(1, components):
                for t in range(found.size):
                    found[t] = k if work[k, d, t] > work[0, d, t] else found[t]
                    work[0, d, t] = max(work[0, d, t], work[k, d, t])
    return labels
