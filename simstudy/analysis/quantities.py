"""One measure of one series, with all that a comparison needs to know of its error."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import islice
from operator import iadd
from statistics import NormalDist
from typing import Any

import numpy as np
import scipy
from numpy import ndarray

from simstudy.analysis import measures
from simstudy.analysis.measures import MEDIANS, RATES, SMOOTH, STEP, stepped
from simstudy.analysis.sample import CHUNK, Chunk, Sample
from simstudy.analysis.tails import heavy_note, heavy_shape

OF_SPREAD = {"variance", "empirical_se", "mse", "rmse", "efficiency", "relative_efficiency"}
OF_SPREAD |= {"se_error"}
FEWEST = 100
FEWEST_FOR = dict.fromkeys(OF_SPREAD, 2000) | {"skewness": 10_000, "kurtosis": 10_000}
"""The replications below which a measure's error is not trusted."""
# The power of the variance in each, through which it has the divisor R − 1.
_POWERS = {"variance": 1, "empirical_se": 0.5, "efficiency": -1, "se_error": -0.5}


@dataclass(slots=True)
class Quantity:
    """A simulated number. At the normal quantile z, it may be z·mcse + `below` too large."""

    value: float = math.nan
    mcse: float = 0.0
    influence: Any = None
    """Each replication's share of the error, with squares that add up to 1."""
    lean: float = 0.0
    """The skewness of the influence over √R."""
    below: float = 0.0
    above: float = 0.0
    rounding: float = 0.0
    drift: float = 0.0
    """What the divisor R, in place of R − 1, would add."""
    used: int = 0
    doubt: str = ""
    """Why the error cannot be trusted, if so."""
    fewest: int = 0
    """How many replications would remove the doubt, if any would."""
    gain: float = 1.0
    """The factor by which control variates cut the mcse."""


def spread(pieces: Iterable[ndarray], count: int) -> tuple[ndarray, float, float]:
    """From consecutive pieces of centred values: the influence, their norm, and their lean."""
    influence, at, squares, cubes = np.empty(count, np.float32), 0, 0.0, 0.0
    for piece in pieces:
        squares, cubes = squares + float(piece @ piece), cubes + float(piece * piece @ piece)
        influence[at : at + len(piece)] = piece
        at += len(piece)
    if not 1e-70 < squares < 1e70:
        return np.zeros(count, np.float32), math.sqrt(squares), 0.0
    influence *= squares**-0.5
    return influence, math.sqrt(squares), cubes / squares**1.5


def pooled(quantities: Sequence[Quantity], slopes: Sequence[float]) -> Quantity:
    """The error of a weighted sum of quantities, which share their replications."""
    if len(quantities) == 1:
        return _scaled(quantities[0], slopes[0])
    total = Quantity(used=min(q.used for q in quantities), gain=min(q.gain for q in quantities))
    varying = []
    for slope, each in zip(slopes, quantities, strict=True):
        if abs(slope * each.mcse) > 0:
            varying.append((slope * each.mcse, each.influence))
        below, above = (each.below, each.above) if slope > 0 else (each.above, each.below)
        total.below += abs(slope) * max(below, 0)
        total.above += abs(slope) * max(above, 0)
        total.rounding += abs(slope) * each.rounding
        total.drift += slope * each.drift
        if each.doubt and (not total.doubt or total.fewest):
            total.doubt, total.fewest = each.doubt, each.fewest
    if varying:
        size, count = max(abs(weight) for weight, _ in varying), len(varying[0][1])
        pieces = (
            reduce(iadd, (weight / size * each[at : at + 4 * CHUNK] for weight, each in varying))
            for at in range(0, count, 4 * CHUNK)
        )
        total.influence, norm, total.lean = spread(pieces, count)
        total.mcse = norm * size
        total.rounding += 1e-6 * size  # influences have single precision
    return total


def _scaled(q: Quantity, slope: float) -> Quantity:
    size, influence, lean, below, above = abs(slope), q.influence, q.lean, q.below, q.above
    if slope < 0 and influence is not None:
        influence = -influence
    if slope < 0:
        lean, below, above = -lean, above, below
    return Quantity(
        *(slope * q.value, size * q.mcse, influence, lean, size * below, size * above),
        *(size * q.rounding, slope * q.drift, q.used, q.doubt, q.fewest, q.gain),
    )


def quantity(measure: str, sample: Sample, z: float, reference: Sample | None = None) -> Quantity:
    """`reference` is for `relative_efficiency`, and holds the same replications as the sample."""
    key = measure if measure in SMOOTH else (measure, z)
    if key not in sample.memo:
        if measure == "failure_rate" and sample.total:
            found = _share(~sample.succeeded, np.ones(sample.total, bool), z)
        elif sample.count == 0:
            found = Quantity(doubt=f"{sample.series.estimator} has no estimates")
        elif measure in RATES:
            found = _rate(measure, sample, z)
        elif measure in MEDIANS:
            found = _median(measure, sample, z)
        elif reference:
            found = _relative_efficiency(sample, reference, z)
        else:
            found = _smooth(measure, sample)
        if found.influence is not None and len(found.influence) < sample.total:
            everywhere = np.zeros(sample.total, np.float32)
            everywhere[sample.succeeded] = found.influence
            found.influence = everywhere
        sample.memo[key] = found
    return sample.memo[key]


def _smooth(measure: str, sample: Sample) -> Quantity:
    smooth, count = SMOOTH[measure], sample.count
    features = smooth.features_of(sample)
    means = sample.means(features)
    result = smooth.function(dict(zip(features, stepped(means), strict=True)), sample)
    value, gradient = float(result[0].real), result.imag[1:] / STEP
    size = float(np.abs(gradient).max()) or 1.0
    weights = [(name, g / size) for name, g in zip(features, gradient.tolist(), strict=True) if g]
    centre = float(gradient @ means) / size

    def piece(chunk: Chunk) -> ndarray:
        terms = (chunk[name] if w == 1 else w * chunk[name] for name, w in weights)
        return reduce(iadd, terms, np.full(len(chunk["z"]), -centre))

    pieces = map(piece, sample.chunks())
    influence, norm, lean = spread(pieces, count)
    mcse = norm * size / math.sqrt(count * max(count - 1, 1))
    rounding = (1 if sample.constant else size) * sample.resolution + 1e-15 * abs(value)
    if "sharpened" in features:  # as in the summary
        mcse = max(mcse, size * sample.resolution)
    for _ in range(smooth.power):
        value, mcse, rounding = value * sample.scale, mcse * sample.scale, rounding * sample.scale
    drift = -_POWERS.get(measure, 0) * (value + (measure == "se_error")) / count
    found = Quantity(value, mcse, influence, lean, 0.0, 0.0, rounding, drift, count)
    if "sharpened" in features and norm:
        first, second = sample.means(("z", "z2"))
        found.gain = max(math.sqrt(max(second - first * first, 0) * count) / norm, 1)
    found.doubt, found.fewest = _doubt(measure, sample, found)
    return found


def _doubt(measure: str, sample: Sample, found: Quantity) -> tuple[str, int]:
    name, of_estimates = sample.series.estimator, measure in measures.MOMENTS
    if of_estimates and sample.constant and sample.may_miss_events:
        return f"the estimates of {name} did not vary, so their error is unknown", 0
    heavy = sample.heavy_for_spread if measure in measures.HIGHER_MOMENTS else sample.heavy
    if of_estimates and heavy:
        return f"{name} has {heavy}", 0
    if sample.count < (fewest := FEWEST_FOR.get(measure, FEWEST)):
        return f"{sample.count:,} replications are too few to judge the {measure}", fewest
    if not math.isfinite(found.value + found.mcse):
        return f"the {measure} of {name} is not a finite number", 0
    if reported := {"se", "se2", "width"}.intersection(SMOOTH[measure].features):
        feature = "width" if "width" in reported else "se"
        values = np.concatenate([chunk[feature] for chunk in sample.chunks()])
        if shape := heavy_shape(np.sort(values)):
            return f"the standard errors or intervals of {name} have {heavy_note(shape)}", 0
    return "", 0


def _relative_efficiency(sample: Sample, reference: Sample, z: float) -> Quantity:
    own, theirs = quantity("mse", sample, z), quantity("mse", reference, z)
    if not own.value > 0:
        return Quantity(used=own.used, doubt=f"{sample.series.estimator} made no error")
    ratio = theirs.value / own.value
    return replace(pooled([own, theirs], [-ratio / own.value, 1 / own.value]), value=ratio)


def _rate(measure: str, sample: Sample, z: float) -> Quantity:
    rate, chunks = RATES[measure], sample.chunks()
    pairs = [(c[rate.hit], c[rate.among] if rate.among else c[rate.hit] | True) for c in chunks]
    hits, among = (np.concatenate(each) for each in zip(*pairs, strict=True))
    if not among.any():
        return Quantity(doubt=f"no estimate of {sample.series.estimator} has an interval")
    found = _share(hits, among, z)
    if measure == "bias_eliminated_coverage":
        if sample.heavy:
            found.doubt = f"{sample.series.estimator} has {sample.heavy}"
        elif found.mcse:
            factor = measures.moving_mean(sample, found.value, list(islice(sample.chunks(), 8)))
            extra = z * found.mcse * max(factor - 1, 0)
            found.below, found.above = found.below + extra, found.above + extra
    return found


def _share(hits: ndarray, among: ndarray, z: float) -> Quantity:
    """A rate, with Clopper and Pearson's limits."""
    k, count = int(np.count_nonzero(hits)), int(np.count_nonzero(among))
    rate, tail = k / count, NormalDist().cdf(-z)
    mcse = math.sqrt(rate * (1 - rate) / count)
    lower = float(scipy.special.betaincinv(k, count - k + 1, tail)) if k else 0.0
    upper = 1 - float(scipy.special.betaincinv(count - k, k + 1, tail)) if k < count else 1.0
    influence = (hits - np.float32(rate) * among) * np.float32(1 / (mcse * count or 1))
    below, above = rate - lower - z * mcse, upper - rate - z * mcse
    return Quantity(rate, mcse, influence, 0.0, below, above, used=count)


def _median(measure: str, sample: Sample, z: float) -> Quantity:
    """Its limits are order statistics. Its influence is the side on which an estimate falls."""
    ranked, count = partial(MEDIANS[measure], sample), sample.count
    value, lower, upper = measures.quantile(ranked, count, 0.5, z)
    if math.isinf(upper - lower):
        doubt = f"{count} replications are too few to judge the {measure}"
        return Quantity(value, used=count, doubt=doubt, fewest=FEWEST)
    errors = (sample.x[chunk.rows] - sample.truth for chunk in sample.chunks())
    sides = (np.sign((e if measure == "median_bias" else np.abs(e)) - value) for e in errors)
    influence, norm, _ = spread(sides, count)
    # Where estimates tie at the median, it moves in jumps that no influence describes.
    mcse = (upper - lower) / (2 * z) if norm * norm > count - 1.5 else 0.0
    below, above = value - lower - z * mcse, upper - value - z * mcse
    rounding = sample.resolution * sample.scale
    return Quantity(value, mcse, influence, 0.0, below, above, rounding, used=count)
