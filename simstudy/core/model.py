"""These are the types that all else is built on. Read this first, then `models/exponential.py`.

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

from simstudy.core.batches import Batches
from simstudy.core.params import Number, Param, is_drawn
from simstudy.core.streams import Stream
from simstudy.core.table import Column, stacked_columns
from simstudy.formula.syntax import entry_names as target_names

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
        Each maps a message to where it holds: True or False, a mask of the shape of `value`, or
        for a batch a mask of rows. A failure drops the estimate and is counted, under the first
        message that holds; limits and a p-value stay only beside a `value` that is not finite or
        is left out. A warning is counted, and keeps the estimate.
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
    """A block is the data sets of some consecutive replications. No estimator may alter it.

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
        """Return what a formula reads: the data, as `x` or by field or column, and drawn params."""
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
    """This is what is known of an estimator without simulating.

    Each mapping gives, by measure, one number or one for each target.

    NaN means unknown. `bias` and `variance` imply `mean`, `mse` and the like. `bound` replaces the
    model's Cramér–Rao bound, for an estimator that is told some of the params.
    """

    exact: Mapping[str, Any] = field(default_factory=dict)
    asymptotic: Mapping[str, Any] = field(default_factory=dict)
    bound: Any = None
    covariance: ndarray | None = None
    """This is the bound as a matrix, from which that of any function of the targets follows."""


@dataclass(frozen=True)
class Audit:
    """An audit is what a check of the fitter in one cell has to tell the user.

    Either text may be empty.
    """

    remark: str = ""
    unreliable_reason: str = ""
    """This says why no verdict may rest on the estimates."""


@dataclass(frozen=True)
class Estimator:
    """An estimator is a method that has been bound to a cell.

    `fit` sees the data and its own random stream, never the truth.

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
    """These are the ranges of a block that a fit which is not `rowwise` is given in turn."""
    user_code: tuple[Any, ...] = ()
    truths: Mapping[str, float] = field(default_factory=dict)
    """These are the truths of targets that are not the model's, such as an assumed model's.

    They are for judging only.
    """
    audit: Callable[[], Audit] | None = None
    """This function tries the fit against the truth before a run.

    It raises `Invalid` if the fit would mislead.
    """
    ranges: Mapping[str, tuple[float, float]] | None = None
    """These are the least and the largest value of each target that is a bounded param.

    An estimate at or beyond either is kept, with a counted warning. A `Method` fills this in if it
    is None.
    """
    fits_true_model: bool = False
    """This is True if the estimator fits the very model that made the data."""
    statistics: tuple[str, ...] = ()
    """These targets estimate nothing, as a test's statistic does not, and so need no truth."""
    likelihood: Callable[[], Any] | None = None
    """If it maximises a likelihood, this gives its `estimators.likelihood_fits.LikelihoodFit`."""
    covariance: Callable[[Block], ndarray] | None = None
    """This gives the estimates' covariance, rows × targets × targets, if no `likelihood` does."""


@dataclass(frozen=True)
class Method:
    """A method is an estimator as the catalogue lists it.

    `bind(cell, **options)` gives the `Estimator`.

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
    """Return the ends of the domain of each target that is a bounded param, or an entry of one."""
    ranges = {}
    for target in targets:
        param = model.params.get(target.partition("[")[0])
        domain = param and param.domain
        if isinstance(domain, Number) and np.isfinite([domain.low, domain.high]).any():
            ranges[target] = domain.low, domain.high
    return ranges


def undefined(estimator: Estimator, reason: str) -> Estimator:
    """Return the estimator for a cell where it does not exist: every fit fails, for `reason`."""
    failed = Estimate(math.nan, failures={reason: True})
    return replace(estimator, fit=lambda block, rng: failed, theory=Theory)


def from_size(least: int, estimator: Estimator, cell: "Cell") -> Estimator:
    """Return the estimator, which is `undefined` at an n below `least`."""
    reason = f"undefined: it needs n of at least {least}"
    return estimator if cell.n >= least else undefined(estimator, reason)


@dataclass(frozen=True)
class Population:
    """A population is the distribution of a single number.

    NaN marks what does not exist or is not known.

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
"""A start gives a value of each param for each data set of a block, from the data alone."""


@dataclass(frozen=True)
class Likelihood:
    """This is the log-density of one observation `x`, as a formula in the model's params.

    It is all that the likelihood fitter needs. The params' bounds are their domains, and params
    that are whole numbers are known. The ends of `support` may be formulas in the params.
    """

    log_density: str
    support: tuple[float | str, float | str] = (-math.inf, math.inf)
    discrete: bool = False
    start: Start | None = None
    """The search begins here. Without it, the fitter looks for starts of its own."""
    _: KW_ONLY
    more_starts: tuple[Start, ...] = ()
    """These are further starts, for a likelihood that often has several peaks."""
    closed_form: Callable[[Block], Estimate] | None = None
    """This function gives the MLE of all the unknown params, with its standard errors and failures.

    It is a formula or a kernel that is faster than the fitter.
    """
    constraints: tuple[str, ...] = ()
    """The params always meet these equations."""
    columns: tuple[tuple[str, tuple[int, ...]], ...] = (("x", ()),)
    """This has the name and the shape of each variable of an observation.

    `support` is that of the last.
    """
    unimodal: bool = False
    """This says whether every likelihood has a single peak, so that no other need be looked for."""
    normalised: bool = True
    """This says whether it is known to integrate to 1 at all params within their bounds."""
    circular: bool = False
    """It says whether `x` is an angle. Draws lie within `support`, but data may be on any turn."""
    black_box: Callable[[ndarray, Mapping[str, Any]], ndarray] | None = None
    """This function maps (x, params) to a log-density that has no formula.

    `log_density` then only describes it. `x` is rows × observations, and each param is a number or
    rows × 1.
    """
    refusal: Callable[[Collection[str]], str | None] | None = None
    """This maps the params to be estimated to the reason why they cannot be, or else to None."""
    cox_snell: bool = True
    """This is False where the MLE has no bias to remove, or there are no third derivatives."""


class DataKind(Enum):
    """The kind of a model's data decides how they are resampled, and what theory holds."""

    OBSERVATIONS = auto()
    """The data are independent observations, along their second axis."""
    COUNTS = auto()
    """The data count how many of n independent observations were 0, 1, and so on."""
    TABLE = auto()
    """The data are a `DataTable` of n independent rows, which has the model's `columns`."""
    OTHER = auto()
    """The data are none of these, as a time series is not.

    The data cannot be resampled, and the theory for independent draws does not apply to them.
    """


@dataclass(frozen=True, kw_only=True)
class Execution:
    """This is what the engine needs in order to schedule and store a model's draws."""

    size: Callable[[Params, int], int] = lambda params, n: n
    """This function maps (params, n) to roughly how many numbers one replication holds.

    It sets the rows of a block.
    """
    identity: Any = None
    """This is what decides the data besides the model's name and params, such as a formula."""
    rowwise: bool = False
    """If True, each replication has its own stream, so that any range can be drawn alone."""
    user_code: tuple[Any, ...] = ()
    """These are the user's functions that draw the data. They run only in worker processes."""


@dataclass(frozen=True)
class Model:
    """A model is a way to generate data, with what is true of it and its own estimators."""

    name: str
    about: str
    params: Mapping[str, Param]
    sample: Callable[[Stream, int, int, Params], Any]
    """This maps (rng, rows, n, params) to the data of a `Block`, or to the block itself."""
    _: KW_ONLY
    data_kind: DataKind
    sample_each: Callable[[Stream, int, int, Params], Any] | None = None
    """This is like `sample`, but a param may have an axis in front, with its value in each row.

    Without it, params that are drawn for each replication take a call of `sample` each.
    """
    example: Params = field(default_factory=dict)
    """These are params as a config would give them, for the catalogue and the contract tests."""
    estimators: Mapping[str, Method] = field(default_factory=dict)
    usual: tuple[str, ...] = ("mle",)
    """These estimators run when a config names none."""
    population: Callable[[Params], Population | None] | None = None
    """This gives the distribution of a model of single numbers, whose data are rows × n."""
    truths: Callable[[Params], Mapping[str, float]] | None = None
    """This function gives the truth of each target beyond the population's.

    By default those are the entries of the numeric params.
    """
    formulas: Mapping[str, str] = field(default_factory=dict)
    """These are truths as formulas in the params, so that their estimates are quick to compute."""
    bound: Callable[[Params, int], Mapping[str, float]] | None = None
    """This function gives the Cramér–Rao bound of each target that has one, for n observations."""
    score: Callable[[Block, Params], ndarray] | None = None
    """This gives the score at the true params, rows × k, whose columns are the control variates."""
    likelihood: Likelihood | None = None
    density: Likelihood | None = None
    """This is the density of one observation, for a model with no `likelihood` to be fitted by.

    It says what the fit of another, assumed model tends to.
    """
    members: Callable[[Params], ndarray] | None = None
    """This function gives the equally likely values of an observation, in place of a `density`."""
    scales: Callable[[Params], Mapping[str, float]] | None = None
    """This gives the natural unit of targets, such as locations, whose own size says nothing."""
    prepare: Callable[[Params, int], Params] | None = None
    """This function maps (params, n) to the params with any derived values.

    Raises `Invalid` for params that clash.
    """
    name_hints: Mapping[str, str] = field(default_factory=dict)
    """This has advice for param names from other conventions: which to use, and how to convert."""
    columns: tuple[Column, ...] = ()
    """These are the columns of a model whose data are tables."""
    seen_columns: Callable[[Params], tuple[Column, ...]] | None = None
    """This gives the columns of the user's model, which are known once it has returned a table."""
    drawn_truths: Callable[[Params], tuple[str, ...]] | None = None
    """This gives the targets whose truth differs by replication, and comes with each block."""
    execution: Execution = Execution()

    def __post_init__(self) -> None:
        if self.data_kind is DataKind.OTHER and (self.likelihood or self.density or self.members):
            raise ValueError(
                f"{self.name}: `likelihood`, `density` and `members` describe independent "
                "observations, which data of the kind OTHER are not"
            )


@dataclass(frozen=True)
class Cell:
    """A cell is one choice of params at one sample size. `level` is that of intervals and tests."""

    model: Model
    params: Params
    n: int
    level: float = 0.95
    has_truth: bool = True
    """This is False where the params are stand-ins that give only their shapes.

    That is so for real data, and where the params are `drawn`.
    """
    own_params: Params = field(default_factory=dict)
    """These are the params that the config adds to the model's, for its formulas."""
    drawn: Callable[[Stream, int], Block] | None = None
    """This maps (rng, rows) to a block, where each replication draws its params before its data."""

    @property
    def variables(self) -> dict[str, Any]:
        """Return what a formula may name. The `variables` of a block take precedence over these."""
        return {**self.own_params, **self.params, "n": self.n}

    @property
    def columns(self) -> tuple[Column, ...]:
        """Return the columns of the data, of which there are none unless they are tables."""
        seen = self.model.seen_columns
        return seen(self.params) if seen else self.model.columns

    @property
    def population(self) -> Population | None:
        return self.model.population(self.params) if self.model.population else None

    @property
    def truths(self) -> dict[str, float]:
        """Return the truth of every target that exists."""
        if self.model.truths:
            own = dict(self.model.truths(self.params))
        else:
            given = {name: self.params.get(name) for name in self.model.params}
            own = flatten_params({k: v for k, v in given.items() if isinstance(v, float | ndarray)})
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


def flatten_params(values: Mapping[str, Any]) -> dict[str, float]:
    """Return one number for each target, with vectors and matrices flattened.

    So {"probs": [0.2, 0.8]} becomes {"probs[0]": 0.2, "probs[1]": 0.8}.
    """
    flat: dict[str, float] = {}
    for name, value in values.items():
        names = target_names(name, np.shape(value))
        if is_drawn(value):
            flat.update(zip(names, np.array(value, object).ravel(), strict=True))
        else:
            flat.update(zip(names, np.ravel(value).astype(float).tolist(), strict=True))
    return flat
