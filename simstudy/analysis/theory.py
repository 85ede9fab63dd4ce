"""This module derives all the theory that follows from what an estimator states."""

import math
from collections.abc import Mapping

from simstudy.analysis.series_data import SeriesData
from simstudy.store.index import Series

_RELATIVE = {"relative_efficiency": "mse", "relative_precision": "variance"}


def theory_of(data: SeriesData) -> dict[str, tuple[float, str]]:
    """Return each measure's theoretical value, and whether it is "exact" or "asymptotic"."""
    if "theory" not in data.memo:
        reference = data.reference or data
        # Theory is about each estimator's own successes, and a ratio is over the common ones.
        alike = data.reference is None or (data.succeeded is None and reference.succeeded is None)
        data.memo["theory"] = _theory(data.series, reference.series if alike else None)
    return data.memo["theory"]


def _theory(series: Series, reference: Series | None) -> dict[str, tuple[float, str]]:
    """Return the theory by measure, in which an exact value replaces an asymptotic one."""
    found: dict[str, tuple[float, str]] = {}
    for kind in ("asymptotic", "exact"):
        known = _implied(series, kind)
        theirs = _implied(reference, kind) if reference and known else {}
        for ratio, spread in _RELATIVE.items():
            if known.get(spread, 0) > 0:
                known[ratio] = theirs.get(spread, math.nan) / known[spread]
        found |= {name: (value, kind) for name, value in known.items() if not math.isnan(value)}
    return found


def _implied(series: Series, kind: str) -> dict[str, float]:
    """Return the stated theory of one kind, with what follows from the bias and the variance."""
    stated: Mapping[str, float] = (
        series.exact if kind == "exact" else series.asymptotic | series.exact
    )
    if not stated or (kind == "asymptotic" and not series.asymptotic):
        return {}
    bias = stated.get("bias", stated.get("mean", math.nan) - series.truth)
    variance = stated.get("variance", math.nan)
    mse = stated.get("mse", bias * bias + variance)
    return {
        "mean": series.truth + bias,
        "bias": bias,
        "relative_bias": bias / (series.truth or math.nan),
        "empirical_se": math.sqrt(max(variance, 0)),
        "mse": mse,
        "rmse": math.sqrt(max(mse, 0)),
        "efficiency": series.bound / (variance or math.nan),
        **stated,
    }
