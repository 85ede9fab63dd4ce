"""This module counts the hits of the rates, such as coverage, during the scan of a long sample.

In the usual cases compiled loops count them, several times as fast as the `FEATURES`
that define them. Any other case falls back on those.
"""

import math
from collections import Counter
from collections.abc import Collection

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.analysis.features import Chunk, FeatureSource
from simstudy.analysis.intervals import critical_value


def count_hits(chunk: Chunk, hits: Collection[str]) -> Counter[str]:
    """Return in how many of a chunk's replications each of some features is true.

    It may leave the widths of the intervals in the chunk, since they cost little more.
    """
    sample, known = chunk.sample, dict[str, int]()
    if "misses" in hits:
        x = kernels.scans.frozen(chunk["x"])
        known["misses"] = kernels.scans.count_further(x, sample.truth, sample.miss_distance)
    of_intervals = {"covers", "covers_mean"} | (
        set() if sample.stored.has("p_value") else {"rejects"}
    )
    if sample.truths is None and (wanted := of_intervals.intersection(hits)):
        counts = _of_intervals(chunk, sample, "covers_mean" in hits)
        known |= {name: counts[name] for name in wanted & counts.keys()}
    return Counter(
        {name: known[name] if name in known else np.count_nonzero(chunk[name]) for name in hits}
    )


def _of_intervals(chunk: Chunk, sample: FeatureSource, needs_mean: bool) -> dict[str, int]:
    """Return the hits of intervals about one truth, or nothing if the kernel cannot count them."""
    has, frozen = sample.stored.has, kernels.scans.frozen
    if has("lower") and has("upper"):
        first, second, critical = chunk.field("lower"), chunk.field("upper"), math.nan
    else:
        df = chunk.field("df")
        if has("lower") or has("upper") or not has("se") or isinstance(df, ndarray):
            return {}
        # Degrees of freedom that give no quantile leave no replication with an interval to count.
        first, second, critical = chunk["x"], chunk["raw_se"], critical_value(sample.level, df)
    mean = sample.mean if needs_mean else math.nan
    points = float(sample.truth), mean, float(sample.series.null_value)
    chunk["raw_width"], (truths, means, nulls) = kernels.scans.widths_and_coverage(
        frozen(first), frozen(second), critical, points
    )
    return {"covers": truths, "covers_mean": means, "rejects": len(first) - nulls}
