"""`scipy.NAME`: any of SciPy's distributions of single numbers, with its own draws and truths."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import stats

from simstudy.errors import Invalid, shown, unknown
from simstudy.estimators.likelihood import completed
from simstudy.likelihood.densities import Extended
from simstudy.likelihood.differences import Differenced
from simstudy.likelihood.objective import Sample
from simstudy.likelihood.space import Box
from simstudy.model import Model, Params, Population
from simstudy.params import POSITIVE, REAL, Number, Param
from simstudy.streams import Stream

MOST_ATOMS = 200_000


@cache
def _catalogue() -> dict[str, Any]:
    kinds = stats.rv_continuous | stats.rv_discrete
    # The one that is left out has a list of params.
    found = {name: getattr(stats, name) for name in stats.__all__ if name != "poisson_binom"}
    return {name: each for name, each in found.items() if isinstance(each, kinds)}


def _domains(name: str) -> dict[str, Number]:
    """By our name for each param. SciPy states its domains only in the record that `fit` reads."""
    distribution, domains = _catalogue()[name], {}
    for shape in distribution._shape_info():
        low, high = map(float, shape.endpoints)
        closed = (shape.inclusive[0] and low > -math.inf, shape.inclusive[1] and high < math.inf)
        domains["n_" if shape.name == "n" else shape.name] = Number(
            low, high, closed, shape.integrality
        )
    if isinstance(distribution, stats.rv_discrete):
        return domains | {"loc": Number(whole=True)}
    return domains | {"loc": REAL, "scale": POSITIVE}


def _theirs(params: Mapping[str, Any]) -> dict[str, Any]:
    return {"n" if name == "n_" else name: value for name, value in params.items()}


@dataclass(frozen=True)
class SciPy(Differenced):
    """The likelihood's `log_density` is the distribution's name."""

    @property
    def distribution(self) -> Any:
        return _catalogue()[self.likelihood.log_density]

    @property
    def locations(self) -> list[int]:
        return [at for at, name in enumerate(self.space.free) if name == "loc"]

    def units(self, theta: ndarray) -> ndarray:
        units = super().units(theta)
        units[:, self.locations] = self.space.values(theta).get("scale", 1.0)
        return units

    def values(self, x: ndarray, theta: ndarray) -> ndarray:
        """`logpdf` spends most of its time picking out the valid points, which all usually are."""
        theirs, params = self.distribution, _theirs(self.space.values(theta))
        if self.likelihood.discrete:
            return theirs.logpmf(x, **params)
        shapes, loc, scale = theirs._parse_args(**params)
        z = (x - loc) / scale
        if np.all(theirs._argcheck(*shapes) & (scale > 0)):
            z, *shapes = np.broadcast_arrays(z, *shapes)
            if z.size and theirs._support_mask(z, *shapes).all():
                order: Any = "F" if z.flags.f_contiguous else "C"  # which spares a copy
                found = theirs._logpdf(*(each.ravel(order) for each in (z, *shapes)))
                return np.broadcast_to(found, z.size).reshape(z.shape, order=order) - np.log(scale)
        return theirs.logpdf(x, **params)

    def support(self, theta: ndarray) -> ndarray:
        ends = self.distribution.support(**_theirs(self.space.values(theta)))
        return np.hstack([np.broadcast_to(end, (len(theta), 1)) for end in ends]).astype(float)

    def nodes(self, theta: ndarray) -> Sample:
        """The atoms themselves; or a double-exponential rule in the probability of each half."""
        params = {name: value.item() for name, value in self.space.values(theta).items()}
        frozen = self.distribution(**_theirs(params))
        if self.likelihood.discrete:
            low = max(frozen.support()[0], frozen.median() - MOST_ATOMS // 2)
            x = np.arange(low, min(frozen.support()[1], low + MOST_ATOMS) + 1.0)
            weights = frozen.pmf(x)
        else:
            t, step = np.linspace(-4, 3, 113, retstep=True)
            u = 0.5 / (1 + np.exp(-math.pi * np.sinh(t)))
            weights = np.tile(u * (1 - 2 * u) * math.pi * np.cosh(t) * step, 2)
            x = np.append(frozen.ppf(u), frozen.isf(u))
        kept = np.isfinite(self.values(x[None], theta)[0]) & (weights > 1e-100)
        kept &= abs(weights[kept].sum() - 1) < 1e-9
        order = np.argsort(x[kept])
        return Sample(x[kept][order][None], weights[kept][order][None])


def _sample(name: str, rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    drawn = _catalogue()[name].rvs(**_theirs(params), size=(rows, n), random_state=rng)
    return np.asarray(drawn, float)


@lru_cache(maxsize=4096)
@np.errstate(all="ignore")
def _population(name: str, params: tuple[tuple[str, float], ...]) -> Population:
    frozen = _catalogue()[name](**_theirs(dict(params)))
    mean, variance, kurtosis = map(float, frozen.stats("mvk"))
    median = float(frozen.median())
    if hasattr(frozen.dist, "pdf"):
        peak = float(frozen.pdf(median))
    else:  # any number between two atoms is a median, and the sample's tends to their middle
        peak, median = math.nan, (median + float(frozen.ppf(0.5 + 1e-12))) / 2
    mean = mean if math.isfinite(mean) else math.nan
    sd = math.sqrt(variance) if variance >= 0 and math.isfinite(mean) else math.nan
    return Population(mean, sd, median, kurtosis, peak, normal=name == "norm")


def _prepare(name: str, params: Params, n: int) -> Params:
    with np.errstate(all="ignore"):
        if np.isnan(_catalogue()[name].support(**_theirs(params))).any():
            values = ", ".join(f"{key} = {shown(value)}" for key, value in params.items())
            raise Invalid(f"SciPy's {name} does not allow {values}")
    return params


def model(written: str, given: Mapping[str, Any] | None) -> Model:
    """Its params are the shapes, and `loc` and `scale` if they are `given`."""
    name = written.lower().removeprefix("scipy.").removeprefix("stats.")
    name = next((each for each in _catalogue() if each.lower() == name), name)
    if name not in _catalogue():
        raise Invalid(unknown("SciPy distribution", name, _catalogue()))
    domains, discrete = _domains(name), isinstance(_catalogue()[name], stats.rv_discrete)
    optional = {"loc", "scale"} - set(given if given is not None else [] if discrete else domains)
    params = {
        key: Param(f"{key.rstrip('_')} in scipy.stats.{name}", domain)
        for key, domain in domains.items()
        if key not in optional
    }
    box = Box(*np.array([(each.low, each.high) for each in domains.values()], float).T)
    example = dict(zip(domains, box.inside(np.full(len(domains), 2.0), 1.0).tolist(), strict=True))
    bare = Model(
        name=f"scipy.{name}",
        about=f"independent draws from scipy.stats.{name}",
        params=params,
        sample=partial(_sample, name),
        example={key: example[key] for key in params},
        population=lambda params: _population(name, tuple(params.items())),
        likelihood=Extended(name, discrete=discrete, density=SciPy, cox_snell=False),
        scales=lambda params: {"loc": params.get("scale", 1.0)},
        prepare=partial(_prepare, name),
        mistaken={"n": "use n_, since n is the sample size"} if "n_" in params else {},
        identity=name,
    )
    estimable = any(not domains[key].whole for key in params)
    return replace(completed(bare), score=None, usual=("mle",) if estimable else ("mean",))
