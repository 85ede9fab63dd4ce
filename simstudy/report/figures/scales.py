"""This module gives axes plain tick labels, and limits that an outlier cannot ruin."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator
from numpy import ndarray

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: float, digits: int = 3, power: bool | None = None) -> str:
    """Return a number such as `0.25`, `10,000` or `2×10⁻⁶`, without mathtext, which is slow."""
    value = float(value)
    if power is None:
        power = not 1e-4 <= abs(value) < 1e6
    if value == 0 or not math.isfinite(value):
        return f"{value + 0.0:g}"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if power:
        text = f"{float(mantissa):.15g}×10{str(int(exponent)).translate(_RAISED)}"
        text = text.replace("1×", "") if abs(float(mantissa)) == 1 else text
    else:
        separator = "," if abs(value) >= 1e4 else ""
        text = f"{value:{separator}.{max(digits - 1 - int(exponent), 0)}f}"
        text = text.rstrip("0").rstrip(".") if "." in text else text
    return text.replace("-", "−")


class PlainFormatter(Formatter):
    """This formatter gives an axis labels of one kind, each with the digits that it needs."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return number(x, 6)

    def format_ticks(self, values: Any) -> list[str]:
        ticks = np.asarray(values, float)
        low, high = sorted(self.axis.get_view_interval())  # type: ignore[union-attr]
        linear = self.axis.get_scale() == "linear"  # type: ignore[union-attr]
        if linear:
            ticks = np.where(np.abs(ticks) < 1e-9 * (high - low), 0, ticks)
        sizes = np.abs(ticks[(ticks != 0) & (low <= ticks) & (ticks <= high)])
        if not sizes.size:
            return [number(tick) for tick in ticks]
        close = sizes.max() / 1e3 > high - low
        power = bool(sizes.min() < 0.99e-4 or (sizes.max() >= 1e6 and not close))
        digits = min(math.ceil(math.log10(sizes.max() / (high - low))) + 4, 16) if close else 7
        labels = [number(tick, digits, power) for tick in ticks]
        if linear and not power:
            places = max(len(label.partition(".")[2]) for label in labels)
            pattern = f",.{places}f" if sizes.max() >= 1e4 else f".{places}f"
            return [format(t, pattern).replace("-", "−") if t else "0" for t in ticks]
        return labels


class DecadeLocator(Locator):
    """This locator puts ticks at round numbers on a log axis."""

    def __init__(self, most: int) -> None:
        self.most = most

    def __call__(self) -> Sequence[float]:
        low, high = sorted(self.axis.get_view_interval())  # type: ignore[union-attr]
        powers = range(math.floor(math.log10(low)), min(math.ceil(math.log10(high)), 307) + 1)
        for steps in ((1, 2, 5), (1, 3), (1,)):
            ticks = [t for p in powers for s in steps if low <= (t := float(f"{s}e{p}")) <= high]
            if len(ticks) < 2:
                return [*MaxNLocator(3).tick_values(low, high)]
            if len(ticks) <= self.most:
                return ticks
        stride = math.ceil(len(ticks) / self.most)
        return [tick for tick in ticks if round(math.log10(tick)) % stride == 0]


def scale(axis: Axis, low: float, high: float, log: bool = False, most: int = 6) -> None:
    """Set an axis's limits, with a margin, and at most so many ticks."""
    name = axis.axis_name  # type: ignore[attr-defined]
    if log:
        span = math.log10(high) - math.log10(low)
        pad = max(span * 0.06, 0.3 - span / 2)  # a flat line should look flat
        limits = max(low / 10**pad, 1e-307), min(high * 10**pad, 1e307)
        axis.axes.set(**{f"{name}scale": "log"})
    else:
        span = high - low if high - low > 1e-13 * abs(high) else 0
        pad = span * 0.06 or abs(high) * 0.1 or 1.0
        limits = low - pad, high + pad
    getattr(axis.axes, f"set_{name}lim")(limits)
    ticks(axis, log, most)


def ticks(axis: Axis, log: bool, most: int = 6) -> None:
    axis.set_minor_locator(NullLocator())
    axis.set_major_locator(
        DecadeLocator(most + 1) if log else MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=3)
    )
    axis.set_major_formatter(PlainFormatter())


def wants_log(values: ndarray, ratio: float) -> bool:
    return bool(values.size and values.min() > 0 and values.max() / ratio >= values.min())


def x_axis(axes: Axes, values: ndarray, log: bool = False) -> None:
    """Set up the x axis for some values.

    It is logarithmic if that spreads them more evenly, and has ticks at them if they are few.
    """
    values = np.unique(values)
    log |= wants_log(values, 5) and bool(
        np.diff(np.log(values)).max() / np.log(values[-1] / values[0])
        <= np.diff(values).max() / np.ptp(values)
    )
    scale(axes.xaxis, values[0], values[-1], log)
    if len(values) <= 8 and all(float(f"{value:.4g}") == value for value in values):
        axes.set_xticks(values)


def robust_range(
    values: ndarray,
    limits: ndarray,
    flagged: ndarray,
    ideal: float | None,
    log: bool,
    ordinary: float = 0.0,
) -> tuple[float, float]:
    """Return the range to show of some finite values, given their `limits` (2 × values).

    An outlier is shown only if it lies near the others. A value is an outlier if it is `flagged`.
    So is one that is further than `ordinary` from the ideal, if it is mostly noise and far noisier
    than the rest, or a hundred times further out than all the rest, or ten thousand times further
    than most.
    """
    if log:
        values, limits = np.log10(values), np.log10(np.where(limits > values / 3, limits, np.nan))
    origin = np.median(values) if log or ideal is None else ideal
    distance, noise = np.abs(values - origin), np.nan_to_num(limits[1] - limits[0], posinf=0)
    is_outlier = (noise > distance) & (noise > 100 * np.median(noise)) & (np.median(noise) > 0)
    if len(values) > 3 and not log:
        extents = np.sort(distance + noise)
        is_outlier |= distance > (100 * extents[-2] or np.inf)
        is_outlier |= distance > (1e4 * max(extents[(len(values) - 1) // 2], ordinary) or np.inf)
    is_outlier = flagged | (is_outlier & (log | (distance > ordinary)))
    if is_outlier.all():
        is_outlier = distance > (np.inf if log else 10 * np.median(distance))
    anchors = [ideal] if ideal is not None and not log else []
    core = np.concatenate([values[~is_outlier], limits[:, ~is_outlier & ~flagged].ravel(), anchors])
    core = core[np.isfinite(core)]
    slack = 6 if log else 3 * np.ptp(core) or np.inf
    near = values[(core.min() - slack <= values) & (values <= core.max() + slack)]
    low, high = float(min(core.min(), near.min())), float(max(core.max(), near.max()))
    return (10**low, 10**high) if log else (low, high)
