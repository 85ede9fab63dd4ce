"""This module gives axes plain tick labels, and limits that an outlier cannot ruin."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator
from numpy import ndarray

LEAST_PLAIN, LARGEST_PLAIN = 1e-4, 1e6  # Numbers outside this range get a power of ten.
LEAST_PLAIN_TICK = 0.99e-4  # the same for a tick, which rounding may have left just below
LEAST_GROUPED = 1e4  # Numbers from here on get a comma between their thousands.
MARGIN = 0.06  # of an axis's range, which is added at each end
LEAST_DECADES = 0.6  # that a log axis spans, so that a flat line looks flat
LARGEST_POWER = 307  # of ten, at which an axis can still end without overflow
ROUNDING = 1e-13  # A range that is smaller than this share of its values is only rounding.
OVERSHOOT, LOG_OVERSHOOT = 20, 1e3  # see `drawable`: in lengths of the axis, and as a factor
LOG_X_RATIO = 5  # An x axis may be logarithmic if its values span this factor.
MOST_TICKED = 8  # With no more x values than this, each has its own tick.

# A value is an outlier if it is this many times noisier than the median value, further out than the
# next furthest, or further out than the median value.
NOISIER, BEYOND_THE_NEXT, BEYOND_THE_MEDIAN = 100, 100, 1e4
# An outlier is still shown within so many ranges of the other values, or decades on a log axis.
NEAR_RANGES, NEAR_DECADES = 3, 6

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: float, digits: int = 3, power: bool | None = None) -> str:
    """Return a number such as `0.25`, `10,000` or `2×10⁻⁶`, without mathtext, which is slow.

    It has `digits` significant digits. `power` says whether to use a power of ten; by default its
    size decides.
    """
    value = float(value)
    if power is None:
        power = not LEAST_PLAIN <= abs(value) < LARGEST_PLAIN
    if value == 0 or not math.isfinite(value):
        return f"{value + 0.0:g}"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if power:
        text = f"{float(mantissa):.15g}×10{str(int(exponent)).translate(_RAISED)}"
        text = text.replace("1×", "") if abs(float(mantissa)) == 1 else text
    else:
        separator = "," if abs(value) >= LEAST_GROUPED else ""
        text = f"{value:{separator}.{max(digits - 1 - int(exponent), 0)}f}"
        text = text.rstrip("0").rstrip(".") if "." in text else text
    return text.replace("-", "−")


class PlainFormatter(Formatter):
    """This formatter writes all the labels of an axis in one form, with no offset beside them."""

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
        # Ticks that are close together beside their size need more digits to tell them apart.
        close = sizes.max() / 1e3 > high - low
        power = bool(sizes.min() < LEAST_PLAIN_TICK or (sizes.max() >= LARGEST_PLAIN and not close))
        digits = min(math.ceil(math.log10(sizes.max() / (high - low))) + 4, 16) if close else 7
        labels = [number(tick, digits, power) for tick in ticks]
        if linear and not power:
            places = max(len(label.partition(".")[2]) for label in labels)
            pattern = f",.{places}f" if sizes.max() >= LEAST_GROUPED else f".{places}f"
            return [format(t, pattern).replace("-", "−") if t else "0" for t in ticks]
        return labels


class DecadeLocator(Locator):
    """This locator puts ticks at round numbers on a log axis."""

    def __init__(self, most: int) -> None:
        self.most = most

    def __call__(self) -> Sequence[float]:
        low, high = sorted(self.axis.get_view_interval())  # type: ignore[union-attr]
        powers = range(
            math.floor(math.log10(low)), min(math.ceil(math.log10(high)), LARGEST_POWER) + 1
        )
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
        pad = max(span * MARGIN, LEAST_DECADES / 2 - span / 2)
        limits = max(low / 10**pad, 10.0**-LARGEST_POWER), min(high * 10**pad, 10.0**LARGEST_POWER)
        axis.axes.set(**{f"{name}scale": "log"})
    else:
        span = high - low if high - low > ROUNDING * abs(high) else 0
        pad = span * MARGIN or abs(high) * 0.1 or 1.0
        limits = low - pad, high + pad
    getattr(axis.axes, f"set_{name}lim")(limits)
    ticks(axis, log, most)


def ticks(axis: Axis, log: bool, most: int = 6) -> None:
    """Give an axis about `most` ticks at round numbers, with plain labels."""
    axis.set_minor_locator(NullLocator())
    axis.set_major_locator(
        DecadeLocator(most + 1) if log else MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=3)
    )
    axis.set_major_formatter(PlainFormatter())


def drawable(low: float, high: float, log: bool = False) -> tuple[float, float]:
    """Return the limits to which values are clipped before a line through them is drawn.

    They lie far outside the axes, so the line leaves them in nearly the right direction. A renderer
    may fail on coordinates that are much larger.
    """
    if log:
        return low / LOG_OVERSHOOT, high * LOG_OVERSHOOT
    return low - OVERSHOOT * (high - low), high + OVERSHOOT * (high - low)


def wants_log(values: ndarray, ratio: float) -> bool:
    """Return whether the values are all positive, and span at least this `ratio`."""
    return bool(values.size and values.min() > 0 and values.max() / ratio >= values.min())


def x_axis(axes: Axes, values: ndarray, log: bool = False) -> None:
    """Set up the x axis for some values.

    It is logarithmic if that spreads them more evenly, and has ticks at them if they are few.
    """
    values = np.unique(values)
    log |= wants_log(values, LOG_X_RATIO) and bool(
        np.diff(np.log(values)).max() / np.log(values[-1] / values[0])
        <= np.diff(values).max() / np.ptp(values)
    )
    scale(axes.xaxis, values[0], values[-1], log)
    if len(values) <= MOST_TICKED and all(float(f"{value:.4g}") == value for value in values):
        axes.set_xticks(values)


def robust_range(
    values: ndarray,
    limits: ndarray,
    flagged: ndarray,
    ideal: float | None,
    log: bool,
    ordinary: float = 0.0,
) -> tuple[float, float]:
    """Return the range of an axis that shows some finite values, but not their far outliers.

    `limits` (2 × values) are the values' Monte Carlo limits. A value is an outlier if it is
    `flagged`. So is one that lies further than `ordinary` from the `ideal`, if it is mostly noise
    and far noisier than the rest, or far beyond the rest. An outlier is still shown if it lies near
    the others.
    """
    if log:
        values, limits = np.log10(values), np.log10(np.where(limits > values / 3, limits, np.nan))
    origin = np.median(values) if log or ideal is None else ideal
    distance, noise = np.abs(values - origin), np.nan_to_num(limits[1] - limits[0], posinf=0)
    is_outlier = (noise > distance) & (noise > NOISIER * np.median(noise)) & (np.median(noise) > 0)
    if len(values) > 3 and not log:
        extents = np.sort(distance + noise)
        is_outlier |= distance > (BEYOND_THE_NEXT * extents[-2] or np.inf)
        is_outlier |= distance > (
            BEYOND_THE_MEDIAN * max(extents[(len(values) - 1) // 2], ordinary) or np.inf
        )
    is_outlier = flagged | (is_outlier & (log | (distance > ordinary)))
    if is_outlier.all():
        is_outlier = distance > (np.inf if log else 10 * np.median(distance))
    anchors = [ideal] if ideal is not None and not log else []
    core = np.concatenate([values[~is_outlier], limits[:, ~is_outlier & ~flagged].ravel(), anchors])
    core = core[np.isfinite(core)]
    slack = NEAR_DECADES if log else NEAR_RANGES * np.ptp(core) or np.inf
    near = values[(core.min() - slack <= values) & (values <= core.max() + slack)]
    low, high = float(min(core.min(), near.min())), float(max(core.max(), near.max()))
    return (10**low, 10**high) if log else (low, high)
