"""The successful replications of one series, and the per-replication features of its measures."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
from numpy import ndarray

from simstudy.analysis.controls import Controls
from simstudy.analysis.tails import heavy_note, heavy_shape
from simstudy.store.index import Series

if TYPE_CHECKING:
    from simstudy.store.estimates import Replications

CHUNK = 2**13
"""Features are summed over chunks of this many replications, however the store was filled."""

CONTROLLED = "control variates on"


class Sample:
    """`keep` narrows it to the replications in which other estimators succeeded too.

    Where the truth differs by replication, `x` holds the errors and `truth` is 0. Features are in
    units of `scale`, a power of two, so that no size of estimate overflows or loses digits.
    """

    def __init__(
        self,
        series: Series,
        stored: "Replications",
        level: float,
        truths: ndarray | None = None,
        keep: ndarray | None = None,
        controls: Controls | None = None,
    ) -> None:
        self.series, self.stored, self.level, self.all_truths = series, stored, level, truths
        self.succeeded = ~np.isnan(stored.value if truths is None else stored.value - truths)
        if keep is not None:
            self.succeeded &= keep
        self.count = int(np.count_nonzero(self.succeeded))
        self.total = len(stored.value)
        self.truths, self.truth = self.kept(truths), series.truth if truths is None else 0.0
        self.value = self.kept(stored.value)
        self.x = self.value if truths is None else self.value - self.truths
        self.controls = controls
        self.memo: dict[Any, Any] = {}
        """What has been computed from it, and is dropped with it."""
        self.known_means: dict[str, float] = {}

    def beside(self, other: "Sample") -> "Sample":
        """The same series, in the replications in which the other succeeded too."""
        if other.count == other.total or not (self.succeeded & ~other.succeeded).any():
            return self
        keep = self.succeeded & other.succeeded
        if (key := np.packbits(keep).tobytes()) not in self.memo:
            self.memo[key] = Sample(self.series, self.stored, self.level, self.all_truths, keep)
        return self.memo[key]

    def kept(self, field: Any) -> Any:
        return field if self.count == self.total or np.ndim(field) == 0 else field[self.succeeded]

    @cached_property
    def fields(self) -> dict[str, Any]:
        names = ("se", "lower", "upper", "p_value", "df")
        return {name: self.kept(getattr(self.stored, name)) for name in names}

    @cached_property
    def ordered(self) -> ndarray:
        return np.sort(self.x)

    @cached_property
    def centre(self) -> float:
        return float(self.ordered[self.count // 2])

    @cached_property
    def constant(self) -> bool:
        return bool(self.ordered[0] == self.ordered[-1])

    @property
    def may_miss_events(self) -> bool:
        """Whether estimates that tie at the centre may only be waiting for a rare event."""
        return self.centre != self.truth and self.series.exact.get("variance") != 0

    @cached_property
    def heavy(self) -> str:
        """A note, if the tails are too heavy even for a mean."""
        if any(math.isinf(self.series.exact.get(name, 0)) for name in ("bias", "variance")):
            return "heavy tails: in theory the variance is infinite"
        return heavy_note(self._shape and heavy_shape(self.ordered))

    @cached_property
    def heavy_for_spread(self) -> str:
        if not self.heavy and math.isinf(self.series.exact.get("kurtosis", 0)):
            return "heavy tails: in theory the fourth moment is infinite"
        return self.heavy or heavy_note(self._shape)

    @cached_property
    def _shape(self) -> float | None:
        return heavy_shape(self.ordered, for_spread=True)

    @cached_property
    def scale(self) -> float:
        reach = max(self.ordered[-1] - self.centre, self.centre - self.ordered[0])
        return _power_of_two(reach or abs(self.centre - self.truth))

    @cached_property
    def offset(self) -> float:
        """The error of the centre, in units of `scale`."""
        return (self.centre - self.truth) / self.scale

    @cached_property
    def resolution(self) -> float:
        """What rounding may do to a mean, in units of `scale`."""
        return 1e-14 * (not self.constant) + 1e-15 * abs(self.centre) / self.scale

    @cached_property
    def mean(self) -> float:
        return self.centre + float(self.means(("z",))[0]) * self.scale

    @cached_property
    def control_note(self) -> str:
        """Whether control variates are on, if they were asked for."""
        if self.controls is None:
            return ""
        obstacle = "some fits failed" if self.count < self.total else self.controls.obstacle
        return f"control variates off: {obstacle}" if obstacle else CONTROLLED

    @cached_property
    def location(self) -> str:
        """The feature whose mean is that of the estimates."""
        return "sharpened" if self.control_note == CONTROLLED else "z"

    @cached_property
    def sharpened(self) -> ndarray:
        assert self.controls is not None
        return self.controls.sharpen((self.x - self.centre) * (1 / self.scale))

    def means(self, features: Sequence[str]) -> ndarray:
        if missing := [each for each in features if each not in self.known_means]:
            means, _ = moments([(self, each) for each in missing])
            self.known_means.update(zip(missing, means.tolist(), strict=True))
        return np.array([self.known_means[each] for each in features])

    def chunks(self) -> Iterator["Chunk"]:
        return (Chunk(self, slice(at, at + CHUNK)) for at in range(0, self.count, CHUNK))


def _power_of_two(size: float) -> float:
    return math.ldexp(0.5, math.frexp(size)[1]) if 0 < size < math.inf else 1.0


class Chunk(dict[str, Any]):
    """Some consecutive replications of a sample. `chunk[name]` computes a feature, once."""

    def __init__(self, sample: Sample, rows: slice) -> None:
        self.sample, self.rows = sample, rows

    def __missing__(self, name: str) -> Any:
        self[name] = FEATURES[name](self, self.sample)
        return self[name]

    def field(self, name: str) -> Any:
        field = self.sample.fields[name]
        return field[self.rows] if isinstance(field, ndarray) else field

    def covers(self, point: Any) -> ndarray:
        lower, upper = self["limits"]
        return (lower <= point) & (point <= upper)


@lru_cache(maxsize=1024)
def _critical(level: float, df: float | None) -> float:
    if df is None or math.isnan(df):
        return NormalDist().inv_cdf(0.5 + level / 2)
    return float(scipy.special.stdtrit(df, 0.5 + level / 2))


def limits(value: ndarray, se: Any, lower: Any, upper: Any, df: Any, level: float) -> Any:
    """The interval as it was given; where it was not, value ± a normal or t quantile × se."""
    if lower is not None or upper is not None:
        return (-np.inf if lower is None else lower), (np.inf if upper is None else upper)
    if se is None:
        return np.full((2, len(value)), np.nan)
    if isinstance(df, ndarray):
        distinct, at = np.unique(df, return_inverse=True)
        critical = scipy.special.stdtrit(distinct, 0.5 + level / 2)
        half = se * np.where(np.isnan(distinct), _critical(level, None), critical)[at]
    else:
        half = se * _critical(level, df)
    return value - half, value + half


def _limits(chunk: Chunk, sample: Sample) -> Any:
    se, lower, upper, df = map(chunk.field, ("se", "lower", "upper", "df"))
    return limits(sample.value[chunk.rows], se, lower, upper, df, sample.level)


def _se(chunk: Chunk, sample: Sample) -> ndarray:
    se = chunk.field("se")
    return np.full(len(chunk["z"]), np.nan) if se is None else se


def _where_known(known: ndarray, values: ndarray) -> ndarray:
    return values if known.all() else np.where(known, values, 0)


def _rejects(chunk: Chunk, sample: Sample) -> ndarray:
    if (p_value := chunk.field("p_value")) is not None:
        return p_value <= round(1 - sample.level, 15)
    return chunk["has_interval"] & ~chunk.covers(sample.series.null_value)


def _tested(chunk: Chunk, sample: Sample) -> ndarray:
    p_value = chunk.field("p_value")
    return chunk["has_interval"] if p_value is None else ~np.isnan(p_value)


FEATURES: dict[str, Callable[[Chunk, Sample], Any]] = {
    "z": lambda c, s: (s.x[c.rows] - s.centre) * (1 / s.scale),
    "sharpened": lambda c, s: s.sharpened[c.rows],
    "z2": lambda c, s: c["z"] * c["z"],
    "z3": lambda c, s: c["z2"] * c["z"],
    "z4": lambda c, s: c["z2"] * c["z2"],
    "abs_error": lambda c, s: np.abs(c["z"] + s.offset),
    "truth": lambda c, s: 0.0 if s.truths is None else s.truths[c.rows],
    "shift": lambda c, s: c["truth"] / s.scale,
    "raw_se": _se,
    "has_se": lambda c, s: c["raw_se"] < np.inf,
    "se": lambda c, s: _where_known(c["has_se"], c["raw_se"] * (1 / s.scale)),
    "se2": lambda c, s: c["se"] * c["se"],
    "limits": _limits,
    "raw_width": lambda c, s: c["limits"][1] - c["limits"][0],
    "has_interval": lambda c, s: ~np.isnan(c["raw_width"]),
    "width": lambda c, s: _where_known(c["has_interval"], c["raw_width"] * (1 / s.scale)),
    "covers": lambda c, s: c.covers(s.truth + c["truth"]),
    "covers_mean": lambda c, s: c.covers(s.mean + c["truth"]),
    "rejects": _rejects,
    "tested": _tested,
    "misses": lambda c, s: np.abs(s.x[c.rows] - s.truth) > s.series.epsilon * (1 + 1e-12),
}


def moments(features: Sequence[tuple[Sample, str]]) -> tuple[ndarray, ndarray]:
    """The means of some features, and the covariance of those means.

    The samples must hold the same replications. Each feature is shifted by its first chunk's
    mean, so that one which hardly varies keeps its digits.
    """
    samples = list(dict.fromkeys(sample for sample, _ in features))
    count = samples[0].count
    k = len(features)
    # The rows beyond the features are ones. BLAS is up to twice as fast on a multiple of 4 rows.
    table = np.ones((k + 4 - k % 4, min(count, CHUNK)))
    products, shift = np.zeros((len(table), len(table))), np.zeros(0)
    for chunks in zip(*(sample.chunks() for sample in samples), strict=True):
        by_sample = dict(zip(samples, chunks, strict=True))
        rows = table[:, : min(count - chunks[0].rows.start, CHUNK)]
        for at, (sample, name) in enumerate(features):
            rows[at] = by_sample[sample][name]
        if chunks[0].rows.start == 0:
            shift = rows[:k].sum(1, keepdims=True) / rows.shape[1]
        rows[:k] -= shift
        products += rows @ rows.T
    means = products[k, :k] / count
    covariance = products[:k, :k] / count - means[:, None] * means
    return means + shift[:, 0], covariance / (count - 1 if count > 1 else math.nan)
