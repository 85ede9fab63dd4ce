"""These kernels draw from a gamma distribution, and solve its likelihood equation."""

import math

import numpy as np
from numpy import ndarray

from simstudy.kernels.compiler import REORDERED, kernel
from simstudy.kernels.draws import BATCH, fill_bits, fill_exponential, fill_normal, unit
from simstudy.kernels.elementary import (
    bits_of,
    exp,
    from_bits,
    inlined,
    log,
    log_of_normal,
    polynomial,
)

BERNOULLI = (7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6)  # B14 down to B2
GAP_SERIES = tuple(each / (14 - 2 * at) for at, each in enumerate(BERNOULLI))
SHIFT = 10  # from here on, those series are exact to rounding
FRACTION, ONE = 2**52 - 1, 1023 << 52  # the bits of a float's fraction, and those of 1.0
FRACTIONS_AT_ONCE = 1000  # each is below 2, so the product of this many is still finite
CANCELLING_GAP = 1e-5  # a smaller gap has lost too many digits as a difference of logs
SERIES_LIMIT = 1e-3  # below it, d − log(1 + d) comes from its series
ROUNDING = 1e-15  # a gap below this share of its terms' total is 0


@kernel(fastmath={"contract"})
def fill(state: ndarray, out: ndarray, shape: float, scale: float) -> None:
    """Fill `out` with gamma draws by Marsaglia and Tsang's method.

    A batch of proposals d·(1 + y)³ is judged at once.

    The log of the chance of acceptance is −3d·∫₀ʸ t³/(1 + t) dt. A bound on that accepts all but a
    few in a hundred without a logarithm. The last proposal takes the place of a rejected one.
    Below shape 1, a draw of shape + 1 is multiplied by U^(1 / shape), which can underflow to 0.
    """
    d = (shape if shape >= 1 else shape + 1) - 1 / 3
    ys, words, filled = np.empty(BATCH), np.empty(BATCH, np.uint64), 0
    needs_exact_test, places = np.empty(BATCH, np.uint8), np.empty(BATCH, np.uint64)
    exponentials = np.empty(BATCH)
    eights = needs_exact_test.view(np.uint64)  # the few flags that are set are sought 8 at a time
    while filled < out.size:
        fill_normal(state, ys, 0.0, 1 / math.sqrt(9 * d))
        fill_bits(state, words)
        for i in range(BATCH):
            y = ys[i]
            most_loss = 0.75 * d * (y * y) * (y * y)
            needs_exact_test[i] = (1 - unit(words[i])) * min(1.0, 1 + y) <= most_loss
        found, count = np.uint64(0), BATCH
        for group in range(BATCH // 8):
            places[found] = group
            found += np.uint64(eights[group] != 0)
        for at in range(np.int64(found) - 1, -1, -1):
            flags = np.int64(eights[places[at]])
            while flags:
                highest = (bits_of(float(flags)) >> 52) - 1023
                flags -= 1 << highest
                i = 8 * np.int64(places[at]) + (highest >> 3)
                y = ys[i]
                chance = 3 * d * (log(1 + y) - y * (1 - y * (1 / 2 - y / 3)))
                if not log_of_normal(unit(words[i])) < chance:
                    count -= 1
                    ys[i] = ys[count]
        batch = out[filled : filled + count]
        for i in range(batch.size):
            batch[i] = scale * d * (1 + ys[i]) * (1 + ys[i]) * (1 + ys[i])
        if shape < 1:
            fill_exponential(state, exponentials, 1 / shape)
            for i in range(batch.size):
                batch[i] *= exp(-exponentials[i])
        filled += batch.size


@kernel
def fill_rows(state: ndarray, out: ndarray, shapes: ndarray) -> None:
    """Fill each row of `out` with gamma draws of its own shape, and of scale 1."""
    for row, shape in enumerate(shapes):
        if 0 < shape < math.inf:
            fill(state, out[row], shape, 1.0)
        else:  # `fill` would reject every proposal
            out[row].fill(shape if shape >= 0 else math.nan)


@kernel(fastmath=REORDERED)
def mean_and_gap(x: ndarray) -> tuple[ndarray, ndarray]:
    """Return each row's mean, and log(mean) − mean(log x); NaN unless every x is positive.

    The logs are summed by multiplying the x's fractions and adding their exponents. Where that
    would cancel or meet a subnormal number, the gap is summed term by term.
    """
    rows, n = x.shape
    means, gaps = np.zeros(rows), np.empty(rows)
    products, powers, least = np.ones(rows), np.zeros(rows), np.empty(rows, np.int64)
    for row in range(rows):
        total, product, power, low = 0.0, 1.0, 0, ONE
        for first in range(0, n, FRACTIONS_AT_ONCE):
            part = x[row, first : first + FRACTIONS_AT_ONCE]
            for i in range(part.size):
                bits = bits_of(part[i])
                total += part[i]
                product *= from_bits(bits & FRACTION | ONE)
                power += (bits >> 52) - 1023
                low = min(low, bits)
            power += (bits_of(product) >> 52) - 1023
            product = from_bits(bits_of(product) & FRACTION | ONE)
        means[row], products[row], powers[row], least[row] = total / n, product, power, low
    for row in range(rows):
        gaps[row] = log(means[row]) - (log_of_normal(products[row]) + math.log(2) * powers[row]) / n
    for row in range(rows):
        if least[row] <= 0:
            gaps[row] = np.nan
        elif least[row] <= FRACTION or gaps[row] < CANCELLING_GAP:
            gaps[row] = _gap_by_terms(x[row], means[row])
    return means, gaps


@kernel
def _gap_by_terms(x: ndarray, mean: float) -> float:
    """Return log(mean) − mean(log x) without cancellation.

    It is the mean of d − log(1 + d), for d = x / mean − 1, corrected for the rounding of the mean.
    """
    total, drift = 0.0, 0.0
    for value in x:
        d = (value - mean) / mean
        drift += d
        if abs(d) < SERIES_LIMIT:
            total += d * d * polynomial((1 / 6, -1 / 5, 1 / 4, -1 / 3, 1 / 2), d)
        else:
            total += d - (math.log1p(d) if d > -0.5 else math.log(value) - math.log(mean))
    gap = total / x.size - (drift / x.size) ** 2 / 2
    return gap if gap > ROUNDING * total else 0.0


@inlined
def _gap_and_excess(k: float) -> tuple[float, float]:
    """Return log k − ψ(k) and k·ψ′(k) − 1, without their cancellation at large k."""
    # The product k(k + 1)...(k + SHIFT − 1), whose log has ψ's first terms, and its derivatives.
    p, slope, second_derivative = 1.0, 0.0, 0.0
    for j in range(SHIFT):
        second_derivative = second_derivative * (k + j) + 2 * slope
        slope = slope * (k + j) + p
        p *= k + j
    r = 1 / (k + SHIFT if k < SHIFT else k)
    gap = r / 2 + r * r * polynomial(GAP_SERIES, r * r)
    excess = r / 2 + r * r * polynomial(BERNOULLI, r * r)
    inverse = 1 / p
    first = slope * inverse
    shifted_gap = gap + first + log_of_normal(k * r)
    shifted_excess = k * (r * (1 + excess) + first * first - second_derivative * inverse) - 1
    return (shifted_gap if k < SHIFT else gap), (shifted_excess if k < SHIFT else excess)


@kernel(fastmath={"contract"})
def shapes(gaps: ndarray) -> tuple[ndarray, ndarray]:
    """Return the k with log k − ψ(k) = gap, and k·ψ′(k) − 1 there.

    The start is within 2% and the gap is nearly linear in 1/k, so three of Newton's steps in 1/k
    reach rounding error.
    """
    k, excesses = np.empty(gaps.size), np.empty(gaps.size)
    for row in range(gaps.size):
        s = gaps[row]
        k[row] = (3 - s + math.sqrt((s - 3) * (s - 3) + 24 * s)) / (12 * s)
    for _ in range(3):
        for row in range(gaps.size):
            gap, excess = _gap_and_excess(k[row])
            k[row] *= excess / (excess + gaps[row] - gap)
            excesses[row] = excess
    return k, excesses
