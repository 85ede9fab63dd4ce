"""These kernels give log E[Poisson(x | exp(μ + σZ))] for a standard normal Z, with derivatives.

Each derivative is a moment of Z's posterior. With λ = exp(μ + σZ) and r = x − λ, the gradient is
E[r·(1, Z)], and the Hessian is the covariance of r·(1, Z) less E[λ·(1, Z)(1, Z)ᵀ].
"""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel
from simstudy.kernels.elementary import exp
from simstudy.kernels.steps import highest

DROP = 30.0  # in the log of the integrand, from its peak to where it is cut off
MOST_NODES = 4096
NODES_IN_A_VECTOR = 8  # the number of nodes is a multiple of this, so that no loop has a remainder
LARGEST_LOG_RATE = 300.0  # the square of such a rate is still finite
PEAK_TOLERANCE = 1e-4  # the square of a last step towards the peak, in its sds
MOST_PEAK_STEPS = 1000  # of Newton's method, which comes down by about 1 in log λ at each
STEP_IN_SDS = 0.65  # the longest step that resolves the peak
STEP_IN_LOG_RATE = 0.33  # the longest step that resolves the edge of exp(−λ)
LOOK_BACK = 32  # observations that are searched for an equal count, whose integral is then copied


@kernel(fastmath=REORDERED)
def _average(x: float, mu: float, sigma: float, z: ndarray, prior: float, work: ndarray) -> None:
    """Average the likelihood of x over the nodes z, each weighted by exp(−prior·z² / 2).

    The first two rows of `work` are for scratch. The last gets the log of the sum, its gradient,
    and the three entries of its Hessian.
    """
    rates, logs = work[0], work[1]
    for s in range(z.size):
        rates[s] = exp(min(mu + sigma * z[s], LARGEST_LOG_RATE))
        logs[s] = x * (mu + sigma * z[s]) - rates[s] - prior * z[s] * z[s] / 2
    top = highest(logs[: z.size])
    total = by_mu = by_sigma = mu_mu = mu_sigma = sigma_sigma = 0.0
    for s in range(z.size):
        weight, residual = exp(logs[s] - top), x - rates[s]
        second_derivative = weight * (residual * residual - rates[s])
        total += weight
        by_mu += weight * residual
        by_sigma += weight * residual * z[s]
        mu_mu += second_derivative
        mu_sigma += second_derivative * z[s]
        sigma_sigma += second_derivative * z[s] * z[s]
    out, by_mu, by_sigma = work[2], by_mu / total, by_sigma / total
    out[0], out[1], out[2] = top + math.log(total) - math.lgamma(x + 1), by_mu, by_sigma
    out[3], out[4] = mu_mu / total - by_mu * by_mu, mu_sigma / total - by_mu * by_sigma
    out[5] = sigma_sigma / total - by_sigma * by_sigma


@kernel
def _reach(x: float, mu: float, sigma: float) -> tuple[float, float, float]:
    """Return the ends of the range of z that counts, and the sd of the peak between them.

    The log of the integrand is concave, so Newton's method closes in on each from outside.
    """
    peak = max(min(sigma * x, (math.log(x + 1) - mu) / sigma), 0.0) if sigma > 0 else 0.0
    rate = math.exp(mu + sigma * peak)
    for _ in range(MOST_PEAK_STEPS):
        step = (sigma * (x - rate) - peak) / (1 + sigma * sigma * rate)
        peak += step
        rate = math.exp(mu + sigma * peak)
        if not step * step * (1 + sigma * sigma * rate) > PEAK_TOLERANCE:
            break
    sd = 1 / math.sqrt(1 + sigma * sigma * rate)
    left, right = -math.sqrt(2 * DROP), math.sqrt(2 * DROP) * sd
    right = min(right, max(math.log(2 * (DROP + 1) / rate), 2.0) / sigma)
    for _ in range(3):
        grown = rate * math.expm1(sigma * left)
        fall = grown - sigma * x * left + left * (peak + left / 2)
        left -= (fall - DROP) / (sigma * (grown + rate - x) + peak + left)
    return peak + left, peak + right, sd


@kernel
def by_quadrature(x: ndarray, mu: ndarray, sigma: ndarray) -> ndarray:
    """Return the value, the gradient and the Hessian's three entries, 6 × rows × observations.

    The trapezoid rule, with a step that resolves both the peak and the edge of exp(−λ), is exact
    to about 1e-10. Where it would need too many nodes the answer is NaN.
    """
    found = np.full((6, *x.shape), np.nan)
    z, work = np.empty(MOST_NODES), np.empty((3, MOST_NODES))
    for row in range(x.shape[0]):
        for i in range(x.shape[1]):
            same = max(i - LOOK_BACK, 0)
            while same < i and x[row, same] != x[row, i]:
                same += 1
            if same < i:
                for j in range(6):
                    found[j, row, i] = found[j, row, same]
                continue
            low, high, sd = _reach(x[row, i], mu[row], sigma[row])
            needed = (high - low) / min(STEP_IN_SDS * sd, STEP_IN_LOG_RATE / sigma[row])
            if not 0 < needed < MOST_NODES - NODES_IN_A_VECTOR:
                continue
            count = ((int(needed) + 1) // NODES_IN_A_VECTOR + 1) * NODES_IN_A_VECTOR
            step = (high - low) / (count - 1)
            for s in range(count):
                z[s] = low + s * step
            _average(x[row, i], mu[row], sigma[row], z[:count], 1.0, work)
            work[2, 0] += math.log(step / math.sqrt(2 * math.pi))
            for j in range(6):
                found[j, row, i] = work[2, j]
    return found


@kernel
def by_draws(x: ndarray, mu: ndarray, sigma: ndarray, z: ndarray, rows: ndarray) -> ndarray:
    """Return what `by_quadrature` does, by averaging each observation's draws, `z[rows]`."""
    found, work = np.empty((6, rows.size, x.shape[1])), np.empty((3, max(z.shape[2], 6)))
    for at in range(rows.size):
        for i in range(x.shape[1]):
            _average(x[rows[at], i], mu[at], sigma[at], z[rows[at], i], 0.0, work)
            work[2, 0] -= math.log(z.shape[2])
            for j in range(6):
                found[j, at, i] = work[2, j]
    return found
