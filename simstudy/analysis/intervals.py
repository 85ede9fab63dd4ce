"""This module gives the confidence interval of each replication."""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np
import scipy
from numpy import ndarray


@lru_cache(maxsize=1024)
def critical_value(level: float, df: float | None) -> float:
    """Return the t quantile of a two-sided interval, or the normal one if `df` is unknown."""
    if df is None or math.isnan(df):
        return NormalDist().inv_cdf(0.5 + level / 2)
    return float(scipy.special.stdtrit(df, 0.5 + level / 2))


def limits(value: ndarray, se: Any, lower: Any, upper: Any, df: Any, level: float) -> Any:
    """Return the interval as it was given, or else value ± se × a normal or t quantile."""
    if lower is not None or upper is not None:
        return (-np.inf if lower is None else lower), (np.inf if upper is None else upper)
    if se is None:
        return np.full((2, len(value)), np.nan)
    if isinstance(df, ndarray):
        distinct, at = np.unique(df, return_inverse=True)
        critical = scipy.special.stdtrit(distinct, 0.5 + level / 2)
        half = se * np.where(np.isnan(distinct), critical_value(level, None), critical)[at]
    else:
        half = se * critical_value(level, df)
    return value - half, value + half
