"""This module defines models, estimators and estimates, on which all else is built.

A `Model` draws a `Block` of data sets. A `Cell` is a model at one choice of params and one sample
size. Binding a `Method` to a cell gives an `Estimator`, which turns each block into an `Estimate`.
Every array has the replications, called rows, along its first axis.

`models/neyman_scott.py` is a short example that uses all of these.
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

    `data` is an array, a named tuple of arrays or a `DataTable`, with the observations along the
    second axis; or it is a list of any objects, one for each row.

    `hidden` holds what the model knows and a fit must not use, such as a mixture's true labels.
    Truths that differ by replication are under "truths", and params that do are under "params".
    Its arrays also have the rows first.

    `cache` keeps the results of functions that are marked `shared`.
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
        """Return the number of data sets."""
        return len(self.data[0] if isinstance(self.data, tuple) else self.data)

    @property
    def variables(self) -> dict[str, Any]:
        """Return what a formula reads: the data, as `x` or by field or column, and drawn params."""
        data = self.data._asdict() if hasattr(self.data, "_asdict") else {"x": self.data}
        if isinstance(self.data, list):
            data |= _columns_of_frames(self)
        return {**self.hidden.get("params", {}), **data}

    def __getitem__(self, rows: slice) -> "Block":
        """Return the block of some consecutive rows, with an empty cache."""

        def cut(part: Any) -> Any:
            if isinstance(part, Mapping):
                return {name: cut(each) for name, each in part.items()}
            if isinstance(part, tuple):
                return getattr(part, "_make", tuple)(map(cut, part))
            return part[rows]

        return Block(cut(self.data), cut(self.hidden))


def shared(compute: Callable[..., T]) -> Callable[..., T]:
    """Decorate a statistic so that it is computed once per block, however many estimators use it.

    The statistic takes the block first. Its other arguments must be positional and hashable.
    """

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
    """An estimator's theory is what is known of it without simulating.

    `exact` holds at the cell's own n, and `asymptotic` is the large-sample approximation. Each maps
    a measure to one number, or to one for each target. NaN means unknown. `bias` and `variance`
    imply `mean`, `mse` and the like.
    """

    exact: Mapping[str, Any] = field(default_factory=dict)
    asymptotic: Mapping[str, Any] = field(default_factory=dict)
    bound: Any = None
    """This replaces the model's Cramér–Rao bound, for an estimator that is told some params."""
    covariance: ndarray | None = None
    """The bound as a matrix gives the bound of any function of the targets, by the delta method."""


@dataclass(frozen=True)
class Audit:
    """An audit reports how a numerical fit did in one cell, when checked against the truth.

    Either text may be empty.
    """

    remark: str = ""
    """The user is told this, and it changes no verdict."""
    unreliable_reason: str = ""
    """This says why no verdict may rest on the estimates."""


@dataclass(frozen=True)
class Estimator:
    """An estimator is a method that has been bound to a cell.

    Most estimators set only the first four fields. By default a fit is given whole blocks, which
    suits one that makes a few passes over the data. A fit that may be slow sets `rowwise` or
    `batches`, so that it is given few more replications than the study asks for.
    """

    targets: tuple[str, ...]
    """These name what is estimated, in the order of the estimate's columns."""
    fit: Callable[[Block, Stream], Estimate]
    """The fit sees the data and its own random stream, never the truth."""
    gives: tuple[str, ...] = ()
    """This lists which of "se", "interval" and "p_value" the estimates carry."""
    theory: Callable[[], Theory] = Theory
    """The theory is computed once, and only for a study that runs, so it may be slow."""
    rowwise: bool = False
    """If True, a row's estimate is the same to the last bit, whichever rows are fitted with it.

    Any random numbers must then come from that row's own position in the stream.
    """
    batches: Batches | None = None
    """A fit that is not `rowwise` is given these ranges of a block, one at a time."""
    user_code: tuple[Any, ...] = ()
    """These are the user's functions that the fit calls. They run only in worker processes."""
    truths: Mapping[str, float] = field(default_factory=dict)
    """Targets that the model does not have, such as an assumed model's, are judged by these."""
    audit: Callable[[], Audit] | None = None
    """The audit checks the fit against the truth before a run.

    It raises `Invalid` if the fit would mislead.
    """
    ranges: Mapping[str, tuple[float, float]] | None = None
    """Each target that is a bounded param has its least and its largest value here.

    An estimate at or beyond either is kept, with a counted warning. If this is None, `Method` fills
    it in from the domains of the model's params.
    """
    fits_true_model: bool = False
    """If True, the estimator fits the same model that made the data."""
    statistics: tuple[str, ...] = ()
    """These targets need no truth because they estimate nothing. A test statistic is one."""
    likelihood: Callable[[], Any] | None = None
    """An estimator that maximises a likelihood returns its `LikelihoodFit` here.

    Tests and profile intervals come from it. The class is in `estimators/likelihood_fits.py`.
    """
    covariance: Callable[[Block], ndarray] | None = None
    """Without a `likelihood`, this returns the estimates' covariance: rows × targets × targets."""


@dataclass(frozen=True)
class Method:
    """A method is an estimator as the catalogue lists it.

    `bind(cell, **options)` returns the `Estimator` for one cell. Binding happens while a config is
    checked, so it must be quick and import nothing heavy. For an option that does not suit the
    cell, it raises `Invalid` with the option's name as the place.

    `about` completes the line "NAME: ..." in the catalogue. At a sample size below `min_n`, every
    fit is a counted failure.
    """

    about: str
    bind: Callable[..., Estimator]
    options: Mapping[str, Param] = field(default_factory=dict)
    min_n: int = 1

    def __call__(self, cell: "Cell", **options: Any) -> Estimator:
        """Bind the method to a cell, with the default of each option that is not given."""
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
    """Return the estimator as it is if the cell's n is at least `least`, and else `undefined`."""
    reason = f"undefined: it needs n of at least {least}"
    return estimator if cell.n >= least else undefined(estimator, reason)


@dataclass(frozen=True)
class Population:
    """A population is the distribution of a single number.

    A model that has one gains the targets `mean`, `variance`, `sd` and `median`, and the estimators
    of single numbers. If its draws are independent, it gains their theory too.

    NaN marks what does not exist or is not known. `kurtosis` is the excess kurtosis, which is 0 for
    a normal. `density_at_median` gives the sample median's asymptotic variance.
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
    """A likelihood is stated by the log-density of one observation `x`, a formula in the params.

    The fitter needs no more than that and the `support`, whose ends may also be formulas in the
    params. It keeps each param within its domain, and takes those that are whole numbers as known.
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
    """A closed form returns the MLE of all the unknown params, with standard errors and failures.

    It is a formula, or a kernel that is faster than the fitter, and takes the place of the search.
    """
    constraints: tuple[str, ...] = ()
    """The params always meet these equations."""
    size_limits: tuple[tuple[str, str], ...] = ()
    """In each pair, the first param is at most the second in size, and a maximum may lie there."""
    columns: tuple[tuple[str, tuple[int, ...]], ...] = (("x", ()),)
    """Each variable of an observation has its name and shape here. `support` is the last one's."""
    unimodal: bool = False
    """If True, every data set's likelihood has one local maximum, so no other is looked for."""
    normalised: bool = True
    """If True, the density is known to integrate to 1 at all params within their bounds."""
    circular: bool = False
    """If True, `x` is an angle. Draws lie within `support`, but data may differ by whole turns."""
    black_box: Callable[[ndarray, Mapping[str, Any]], ndarray] | None = None
    """A log-density that has no formula is given here, as a function of (x, params).

    `log_density` then only describes it. `x` is rows × observations, and each param is a number or
    rows × 1.
    """
    refusal: Callable[[Collection[str]], str | None] | None = None
    """Given the names of the free params, this returns why they cannot be estimated, or None."""
    cox_snell: bool = True
    """If False, there is no `cox_snell`: the MLE is unbiased, or third derivatives are lacking."""


class DataKind(Enum):
    """The kind of a model's data decides how they are resampled, and what theory holds."""

    OBSERVATIONS = auto()
    """The data are independent observations, along their second axis."""
    COUNTS = auto()
    """The data count how many of n independent observations were 0, 1, and so on."""
    TABLE = auto()
    """The data are a `DataTable` of n independent rows, which has the model's `columns`."""
    OTHER = auto()
    """The data are of some other kind, such as a time series.

    They cannot be resampled, and the theory for independent draws does not apply to them.
    """


@dataclass(frozen=True, kw_only=True)
class Execution:
    """A model's execution settings tell the engine how to schedule and store its draws."""

    size: Callable[[Params, int], int] = lambda params, n: n
    """Given (params, n), this returns roughly how many numbers one data set holds.

    The larger that is, the fewer rows a block has.
    """
    block_factor: int = 1
    """Blocks hold so many times the usual numbers, where Python's cost for each block is high."""
    identity: Any = None
    """Whatever decides the data besides the model's name and params goes here, like a formula."""
    rowwise: bool = False
    """If True, each replication has its own stream, so that any range can be drawn alone."""
    user_code: tuple[Any, ...] = ()
    """These are the user's functions that draw the data. They run only in worker processes."""


@dataclass(frozen=True)
class Model:
    """A model is a way to generate data, with its true values and its own estimators.

    A built-in model is the `MODEL` of a file in `models/`, and is named as the file is. The fields
    after `data_kind` are all optional. Those that are functions take the true params.
    """

    name: str
    about: str
    """This describes the data in the catalogue."""
    params: Mapping[str, Param]
    sample: Callable[[Stream, int, int, Params], Any]
    """Given (rng, rows, n, params), the sampler returns the data of a `Block`, or the block."""
    _: KW_ONLY
    data_kind: DataKind
    sample_each: Callable[[Stream, int, int, Params], Any] | None = None
    """This sampler lets a param have an extra first axis, which holds its value in each row.

    Without it, params that are drawn afresh for each replication cost a call of `sample` each.
    """
    example: Params = field(default_factory=dict)
    """The catalogue shows these params, and the tests use them. They are written as in a config."""
    estimators: Mapping[str, Method] = field(default_factory=dict)
    usual: tuple[str, ...] = ("mle",)
    """These estimators run when a config names none."""
    population: Callable[[Params], Population | None] | None = None
    """A model of single numbers, whose data are rows × n, returns their distribution here."""
    truths: Callable[[Params], Mapping[str, float]] | None = None
    """This returns the true value of each target, apart from those of the population.

    By default the targets are the entries of the params that are real numbers.
    """
    formulas: Mapping[str, str] = field(default_factory=dict)
    """A truth given here, as a formula in the params, is quick to estimate by plugging in."""
    bound: Callable[[Params, int], Mapping[str, float]] | None = None
    """Given (params, n), this returns the Cramér–Rao bound of each target that has one."""
    score: Callable[[Block, Params], ndarray] | None = None
    """This returns the score at the true params, rows × k. Its columns are the control variates."""
    likelihood: Likelihood | None = None
    density: Likelihood | None = None
    """A model that has no `likelihood` to fit may give the density of one observation here.

    The pseudo-true params, to which the fit of an assumed model converges, are found from it.
    """
    members: Callable[[Params], ndarray] | None = None
    """In place of a `density`, this returns the equally likely values of an observation."""
    scales: Callable[[Params], Mapping[str, float]] | None = None
    """This returns a natural unit for each target, such as a location, whose size is no guide."""
    prepare: Callable[[Params, int], Params] | None = None
    """Given (params, n), this returns the params together with any values derived from them.

    It raises `Invalid` for params that do not go together.
    """
    name_hints: Mapping[str, str] = field(default_factory=dict)
    """For a param's name in another convention, this says which to use and how to convert."""
    columns: tuple[Column, ...] = ()
    """A model whose data are tables lists their columns here."""
    seen_columns: Callable[[Params], tuple[Column, ...]] | None = None
    """This returns the columns of the user's model, which are known once it has been called."""
    drawn_truths: Callable[[Params], tuple[str, ...]] | None = None
    """This returns the targets whose truth differs by replication, and so comes with each block."""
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
    """If False, the params are placeholders, of which only the shapes mean anything.

    That is so for real data, and where the params are `drawn`.
    """
    own_params: Params = field(default_factory=dict)
    """These are the params that the config adds to the model's, for its formulas."""
    drawn: Callable[[Stream, int], Block] | None = None
    """Where each replication draws its own params, this returns a block for (rng, rows)."""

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
        if population := self.population:
            mean, sd, median = population.mean, population.sd, population.median
            own = {"mean": mean, "variance": sd * sd, "sd": sd, "median": median, **own}
        return {target: truth for target, truth in own.items() if math.isfinite(truth)}

    @property
    def bounds(self) -> Mapping[str, float]:
        """Return the Cramér–Rao bound of each target that has one."""
        return self.model.bound(self.params, self.n) if self.model.bound and self.has_truth else {}

    @property
    def drawn_truths(self) -> tuple[str, ...]:
        return self.model.drawn_truths(self.params) if self.model.drawn_truths else ()

    def draw(self, rng: Stream, rows: int) -> Block:
        """Return a block of `rows` new data sets."""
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
