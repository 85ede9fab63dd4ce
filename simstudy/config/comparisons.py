"""This module sets each series' reference estimator, and the epsilon of its `miss_rate`."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from simstudy.store.index import Series


def default_epsilon(*scales: float) -> float:
    """Return a tenth of the first positive, finite scale, to two digits; 0.1 if there is none."""
    return float(f"{next((each for each in scales if 0 < each < math.inf), 1) / 10:.2g}")


def set_comparisons(
    series: list[Series], scales: Mapping[str, float], keys: Mapping[str, Any]
) -> None:
    """Set the reference and the epsilon of each series in one cell.

    They come from the config's `keys`, and from the natural `scales` of the targets.
    """
    epsilon, wanted = keys.get("epsilon"), keys.get("reference")
    estimator_counts = Counter(each.target for each in series)
    references = {s.target: s.estimator for s in reversed(series) if wanted in (None, s.estimator)}
    for each in series:
        each.reference = references.get(each.target) if estimator_counts[each.target] > 1 else None
        given = epsilon
        if isinstance(epsilon, Mapping):
            given = epsilon.get(each.target, epsilon.get(each.target.partition("[")[0]))
        if given or math.isnan(each.epsilon):
            each.epsilon = given or default_epsilon(scales.get(each.target, 0), abs(each.truth))
