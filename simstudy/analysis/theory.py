"""All the theory that follows from what an estimator states."""

import math
from collections.abc import Mapping

from simstudy.store.index import Series


def theory(series: Series, reference: Series | None) -> dict[str, tuple[float, str]]:
    """By measure: the value, and whether it is "exact" or "asymptotic"."""
    found: dict[str, tuple[float, str]] = {}
    for kind in ("asymptotic", "exact"):
        known = _implied(series, kind)
        if reference and known.get("mse", 0) > 0:
            known["relative_efficiency"] = (
                _implied(reference, kind).get("mse", math.nan) / known["mse"]
            )
        found |= {name: (value, kind) for name, value in known.items() if not math.isnan(value)}
    return found


def _implied(series: Series, kind: str) -> dict[str, float]:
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
