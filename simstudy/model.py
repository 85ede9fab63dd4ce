"""The types that everything else hangs on. Read this first, then `models/exponential.py`.

A `Model` draws a `Block` of data sets. A `Method` is bound to a `Cell`, which makes it an
`Estimator`, and that turns each block into an `Estimate`. Arrays have replications ("rows") along
their first axis. A model is the `MODEL` of a file in `models/`, named as the file is.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import Enum, auto
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from numpy import ndarray

from simstudy.batches import Batches
from simstudy.formula.syntax import entry_names as target_names
from simstudy.params import Number, Param, is_drawn
from simstudy.streams import Stream
from simstudy.table import Column, stacked_columns

Params = Mapping[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class Estimate:
    """An estimate, with whatever is known of its uncertainty.

    An estimator of your own returns one, and so does `estimate`. For one data set, each field is a
    number, or a vector with an entry for each target. For a batch of data sets, each field is
    rows × targets, or just rows when there is one target, or one number for all. A NaN in any
    field but `value` keeps the estimate.

    Parameters
    ----------
    value : float or array, optional
        The estimate. One that is not finite is a counted failure. A test may leave it out.
    se : float or array, optional
        Its standard error. Without limits it gives a normal interval, or a t interval with `df`.
    lower, upper : float or array, optional
        The limits of its interval. One alone gives a one-sided interval.
    p_value : float or array, optional
        The p-value, which the measure `rejection` then uses in place of the interval.
    df : float or array, optional
        The degrees of freedom of `se`.
    failures, warnings : dict, optional
        These are for built-in estimators; a function of your own raises or warns instead. Each
        maps a reason to where it holds: a mask of rows, or of rows × targets. A failure drops the
        estimate and is counted, under the first reason that holds.
    log_likelihood : float, optional
        The log-likelihood at the estimate. `estimate` sets it for a fit that maximises one.
    covariance : array, optional
        The covariance of all the fit's targets, in order. `estimate` sets it where it is known.

    Examples
    --------
    >>> def sample_mean(x):
    ...     return simstudy.Estimate(x.mean(), se=x.std(ddof=1) / len(x) ** 0.5, df=len(x) - 1)
    >>> config = {"model": "normal", "params": {"mu": 0, "sigma": 1}, "sample_sizes": 5}
    >>> config["estimators"] = [{"use": sample_mean, "target": "mean"}]
    >>> "coverage" in simstudy.run(config, replications=100).summary.measure.tolist()
    True
    """

    value: Any = None
    se: Any = None
    lower: Any = None
    upper: Any = None
    p_value: Any = None
    df: Any = None
    failures: Mapping[str, Any] = field(default_factory=dict, kw_only=True, repr=False)
    warnings: Mapping[str, Any] = field(default_factory=dict, kw_only=True, repr=False)
    log_likelihood: Any = field(default=None, kw_only=True, repr=False)
    covariance: Any = field(default=None, kw_only=True, repr=False, compare=False)


@dataclass(frozen=True)
class Block:
    """The data sets of some consecutive replications, which every estimator sees and none alters.

    `data` is an array, a named tuple of arrays or a `DataTable`, with observations along the second
    axis; or a list of any objects. `hidden` is what the model knows and a fit must not use, such as
    true labels; under "truths" any truths that differ by replication; and under "params" any params
    that do. Both have rows first.
    """

    data: Any
    hidden: Mapping[str, Any] = field(default_factory=dict)
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        for part in self.data if isinstance(self.data, tuple) else [self.data]:
            if isinstance(part, ndarray):
                part.flags.writeable = False

    @property
    def rows(self) -> int:
        return len(self.data[0] if isinstance(self.data, tuple) else self.data)

    @property
    def variables(self) -> dict[str, Any]:
        """What a formula reads: the data, as `x` or by field or column, and any drawn params."""
        data = self.data._asdict() if hasattr(self.data, "_asdict") else {"x": self.data}
        if isinstance(self.data, list):
            data |= _columns_of_frames(self)
        return {**self.hidden.get("params", {}), **data}

    def __getitem__(self, rows: slice) -> "Block":
        def cut(part: Any) -> Any:
            if isinstance(part, Mapping):
                return {name: cut(each) for name, each in part.items()}
            if isinstance(part, tuple):
                return getattr(part, "_make", tuple)(map(cut, part))
            return part[rows]

        return Block(cut(self.data), cut(self.hidden))


def shared(compute: Callable[..., T]) -> Callable[..., T]:
    """Make a statistic of a block be computed once, however many estimators ask for it."""

    @wraps(compute)
    def remembered(block: Block, *arguments: Any) -> T:
        if (key := (compute, *arguments)) not in block.cache:
            block.cache[key] = compute(block, *arguments)
        return block.cache[key]

    return remembered


@shared
def _columns_of_frames(block: Block) -> dict[str, Any]:
    return stacked_columns(block.data)


@dataclass(frozen=True)
class Theory:
    """What is known of an estimator without simulating: measure → one number, or one per target.

    NaN means unknown. `bias` and `variance` imply `mean`, `mse` and the like. `bound` replaces the
    model's Cramér–Rao bound, for an estimator that is told some of the params.
    """

    exact: Mapping[str, Any] = field(default_factory=dict)
    asymptotic: Mapping[str, Any] = field(default_factory=dict)
    bound: Any = None
    covariance: ndarray | None = None
    """The bound as a matrix, from which that of any function of the targets follows."""


@dataclass(frozen=True)
class Audit:
    """What a check of the fitter in one cell has to tell the user. Either text may be empty."""

    remark: str = ""
    unreliable_reason: str = ""
    """Why no verdict may rest on the estimates."""


@dataclass(frozen=True)
class Estimator:
    """A method bound to a cell. `fit` sees the data and its own random stream, never the truth.

    `gives` lists which of "se", "interval" and "p_value" its estimates carry. `theory` is called
    once, and only for a study that runs. `user_code` makes it run in worker processes.

    A fit is given whole blocks, which suits one that makes a few passes over the data. One that may
    be slow is `rowwise` or has `batches`, so that it fits little more than is asked for. A
    `rowwise` fit gives the same bits on any range of rows, so it draws by position if at all.
    """

    targets: tuple[str, ...]
    fit: Callable[[Block, Stream], Estimate]
    gives: tuple[str, ...] = ()
    theory: Callable[[], Theory] = Theory
    rowwise: bool = False
    batches: Batches | None = None
    """The ranges of a block that a fit which is not `rowwise` is given, one at a time."""
    user_code: tuple[Any, ...] = ()
    truths: Mapping[str, float] = field(default_factory=dict)
    """For judging only: those of targets that are not the model's, such as an assumed model's."""
    audit: Callable[[], Audit] | None = None
    """Tries the fit against the truth before a run. Raises `Invalid` if it would mislead."""
    ranges: Mapping[str, tuple[float, float]] | None = None
    """The least and the largest value of those targets that are bounded params. An estimate at or
    beyond either is kept, with a counted warning. A `Method` fills this in if it is None."""
    fits_true_model: bool = False
    """Whether it estimates the params of the very model that made the data, or their functions."""
    statistics: tuple[str, ...] = ()
    """The targets that estimate nothing, such as a test's statistic, and so need no truth."""
    likelihood: Callable[[], Any] | None = None
    """If it maximises a likelihood, this gives its `estimators.likelihood_fits.LikelihoodFit`."""
    covariance: Callable[[Block], ndarray] | None = None
    """The estimates' covariance, rows × targets × targets, if no `likelihood` gives it."""


@dataclass(frozen=True)
class Method:
    """An estimator as the catalogue lists it. `bind(cell, **options)` gives the `Estimator`.

    Binding happens while a config is checked, so it is quick and imports nothing heavy. It raises
    `Invalid`, with the option's name as the place, for options that do not suit the cell.
    """

    about: str
    bind: Callable[..., Estimator]
    options: Mapping[str, Param] = field(default_factory=dict)
    min_n: int = 1

    def __call__(self, cell: "Cell", **options: Any) -> Estimator:
        defaults = {name: option.default for name, option in self.options.items()}
        estimator = self.bind(cell, **defaults | options)
        if estimator.ranges is None:
            estimator = replace(estimator, ranges=_ranges(cell.model, estimator.targets))
        return from_size(self.min_n, estimator, cell)


def _ranges(model: "Model", targets: Collection[str]) -> dict[str, tuple[float, float]]:
    """The ends of the domain of each target that is a bounded param, or an entry of one."""
    ranges = {}
    for target in targets:
        param = model.params.get(target.partition("[")[0])
        domain = param and param.domain
        if isinstance(domain, Number) and np.isfinite([domain.low, domain.high]).any():
            ranges[target] = domain.low, domain.high
    return ranges


def undefined(estimator: Estimator, reason: str) -> Estimator:
    """The estimator in a cell where it does not exist: every replication fails, for `reason`."""
    failed = Estimate(math.nan, failures={reason: True})
    return replace(estimator, fit=lambda block, rng: failed, theory=Theory)


def from_size(least: int, estimator: Estimator, cell: "Cell") -> Estimator:
    """The estimator, which is `undefined` at an n below `least`."""
    reason = f"undefined: it needs n of at least {least}"
    return estimator if cell.n >= least else undefined(estimator, reason)


@dataclass(frozen=True)
class Population:
    """The distribution of a single number. NaN marks what does not exist or is not known.

    It gives a model the targets `mean`, `variance`, `sd` and `median`, and the estimators that
    serve any such model, with their theory if the draws are independent. `kurtosis` is the excess.
    """

    mean: float = math.nan
    sd: float = math.nan
    median: float = math.nan
    kurtosis: float = math.nan
    density_at_median: float = math.nan
    symmetric: bool = False
    normal: bool = False


Start = Callable[[Block], Mapping[str, ndarray]]
"""A rule that gives a value of each param for each data set of a block, from the data alone."""


@dataclass(frozen=True)
class Likelihood:
    """The log-density of one observation `x`, as a formula in the model's params.

    It is all that the likelihood fitter needs. The params' bounds are their domains, and params
    that are whole numbers are known. The ends of `support` may be formulas in the params.
    """

    log_density: str
    support: tuple[float | str, float | str] = (-math.inf, math.inf)
    discrete: bool = False
    start: Start | None = None
    """Where the search begins. Without it, the fitter looks for starts of its own."""
    _: KW_ONLY
    more_starts: tuple[Start, ...] = ()
    """Further starts, for a likelihood that often has several peaks."""
    closed_form: Callable[[Block], Estimate] | None = None
    """The MLE of all the params that are not known, with its standard errors and failures, by a
    formula or a kernel that is faster than the fitter."""
    constraints: tuple[str, ...] = ()
    """Equations that the params always meet."""
    columns: tuple[tuple[str, tuple[int, ...]], ...] = (("x", ()),)
    """The name and the shape of each variable of an observation. `support` is that of the last."""
    unimodal: bool = False
    """Whether every likelihood has a single peak, so that no other need be looked for."""
    normalised: bool = True
    """Whether it is known to integrate to 1 at all params within their bounds."""
    circular: bool = False
    """Whether `x` is an angle. Draws lie within `support`, but data may be on any turn."""
    black_box: Callable[[ndarray, Mapping[str, Any]], ndarray] | None = None
    """(x, params) → the log-density where it has no formula, and `log_density` only describes it.
    `x` is rows × observations, and each param is a number or rows × 1."""
    refusal: Callable[[Collection[str]], str | None] | None = None
    """Given the params to be estimated, the reason why they cannot be, or None if they can."""
    cox_snell: bool = True
    """False where the MLE has no bias to remove, or there are no third derivatives."""


class DataKind(Enum):
    """What a model's data sets are, which decides how they are resampled and what theory holds."""

    OBSERVATIONS = auto()
    """Independent observations, along the data's second axis."""
    COUNTS = auto()
    """How many of n independent observations were 0, 1, ..."""
    TABLE = auto()
    """A `DataTable` of n independent rows, which has the model's `columns`."""
    OTHER = auto()
    """None of these, as a time series is not. The data cannot be resampled, and the theory for
    independent draws does not apply to them."""


@dataclass(frozen=True, kw_only=True)
class Execution:
    """What the engine needs in order to schedule and store the drawing of a model's data."""

    size: Callable[[Params, int], int] = lambda params, n: n
    """(params, n) → roughly how many numbers one replication holds. It sets the rows of a block."""
    identity: Any = None
    """What decides the data besides the model's name and params, such as a written formula."""
    rowwise: bool = False
    """Whether each replication has a stream of its own, so that any range can be drawn alone."""
    user_code: tuple[Any, ...] = ()
    """The user's functions that draw the data. They run only in worker processes."""


@dataclass(frozen=True)
class Model:
    """A way to generate data, with what is true of it and the estimators that are its own."""

    name: str
    about: str
    params: Mapping[str, Param]
    sample: Callable[[Stream, int, int, Params], Any]
    """(rng, rows, n, params) → the data of a `Block`, or the block itself."""
    _: KW_ONLY
    data_kind: DataKind
    sample_each: Callable[[Stream, int, int, Params], Any] | None = None
    """As `sample`, but a param may have one more axis in front, with its value in each row. Without
    it, params that are drawn for each replication take a call of `sample` each."""
    example: Params = field(default_factory=dict)
    """Params as a config would give them, for the catalogue and the contract tests."""
    estimators: Mapping[str, Method] = field(default_factory=dict)
    usual: tuple[str, ...] = ("mle",)
    """The estimators that run when a config names none."""
    population: Callable[[Params], Population | None] | None = None
    """For a model of single numbers, whose data are rows × n."""
    truths: Callable[[Params], Mapping[str, float]] | None = None
    """Truth by target, beyond the population's. By default the numeric params, `spelled` out."""
    formulas: Mapping[str, str] = field(default_factory=dict)
    """Truths as formulas in the params, so that estimates of them are quick to plug in."""
    bound: Callable[[Params, int], Mapping[str, float]] | None = None
    """The Cramér–Rao bound by target, for n observations, where there is one."""
    score: Callable[[Block, Params], ndarray] | None = None
    """The gradient of the log-likelihood at the true params, rows × k: the control variates."""
    likelihood: Likelihood | None = None
    density: Likelihood | None = None
    """The density of one observation, for a model that has no `likelihood` to be fitted by. It
    says what the fit of another, assumed model tends to."""
    members: Callable[[Params], ndarray] | None = None
    """The equally likely values of an observation, which serve in place of a `density`."""
    scales: Callable[[Params], Mapping[str, float]] | None = None
    """The natural unit of those targets, such as locations, whose own size says nothing of it."""
    prepare: Callable[[Params, int], Params] | None = None
    """(params, n) → params with any derived values. Raises `Invalid` for params that clash."""
    mistaken: Mapping[str, str] = field(default_factory=dict)
    """Advice for param names from other conventions: which to use, and how to convert."""
    columns: tuple[Column, ...] = ()
    """The columns of a model whose data are tables."""
    seen_columns: Callable[[Params], tuple[Column, ...]] | None = None
    """Those of the user's model, which are known only once it has returned a DataFrame."""
    drawn_truths: Callable[[Params], tuple[str, ...]] | None = None
    """The targets whose truth differs by replication, and comes with each block."""
    execution: Execution = Execution()

    def __post_init__(self) -> None:
        if self.data_kind is DataKind.OTHER and (self.likelihood or self.density or self.members):
            raise ValueError(
                f"{self.name}: `likelihood`, `density` and `members` describe independent "
                "observations, which data of the kind OTHER are not"
            )


@dataclass(frozen=True)
class Cell:
    """One choice of params at one sample size. `level` is that of intervals and tests."""

    model: Model
    params: Params
    n: int
    level: float = 0.95
    has_truth: bool = True
    """False where the params are stand-ins that give only their shapes: for real data, and where
    they are `drawn`."""
    own_params: Params = field(default_factory=dict)
    """Those that the config adds to the model's, for its formulas."""
    drawn: Callable[[Stream, int], Block] | None = None
    """(rng, rows) → a block, where params are drawn for each replication before its data."""

    @property
    def variables(self) -> dict[str, Any]:
        """What a formula may name, beside the `variables` of a block, which take precedence."""
        return {**self.own_params, **self.params, "n": self.n}

    @property
    def columns(self) -> tuple[Column, ...]:
        """Empty unless the data are tables."""
        seen = self.model.seen_columns
        return seen(self.params) if seen else self.model.columns

    @property
    def population(self) -> Population | None:
        return self.model.population(self.params) if self.model.population else None

    @property
    def truths(self) -> dict[str, float]:
        """The truth of every target that exists."""
        if self.model.truths:
            own = dict(self.model.truths(self.params))
        else:
            given = {name: self.params.get(name) for name in self.model.params}
            own = spelled({k: v for k, v in given.items() if isinstance(v, float | ndarray)})
        if each := self.population:
            moments = {"mean": each.mean, "variance": each.sd * each.sd, "sd": each.sd}
            own = {**moments, "median": each.median, **own}
        return {target: truth for target, truth in own.items() if math.isfinite(truth)}

    @property
    def bounds(self) -> Mapping[str, float]:
        return self.model.bound(self.params, self.n) if self.model.bound and self.has_truth else {}

    @property
    def drawn_truths(self) -> tuple[str, ...]:
        return self.model.drawn_truths(self.params) if self.model.drawn_truths else ()

    def draw(self, rng: Stream, rows: int) -> Block:
        if self.drawn:
            return self.drawn(rng, rows)
        drawn = self.model.sample(rng, rows, self.n, self.params)
        return drawn if isinstance(drawn, Block) else Block(drawn)


def spelled(values: Mapping[str, Any]) -> dict[str, float]:
    """One number per target: {"probs": [0.2, 0.8]} → {"probs[0]": 0.2, "probs[1]": 0.8}."""
    flat: dict[str, float] = {}
    for name, value in values.items():
        names = target_names(name, np.shape(value))
        if is_drawn(value):
            flat.update(zip(names, np.array(value, object).ravel(), strict=True))
        else:
            flat.update(zip(names, np.ravel(value).astype(float).tolist(), strict=True))
    return flat
