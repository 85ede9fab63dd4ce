"""This package makes `scipy.NAME` a distribution, under SciPy's param names.

A family that the tables give a formula is drawn, integrated and fitted without scipy.stats, which
takes most of a second to import. The others have a function in `special_densities`, or go through
SciPy's public methods.
"""

import math
import re
from collections.abc import Collection
from functools import lru_cache, partial

import numpy as np
from numpy import ndarray

from simstudy.core.model import Likelihood, Params, Population
from simstudy.core.params import POSITIVE, REAL, REQUIRED, Number, Param
from simstudy.core.streams import Stream
from simstudy.distributions._distribution import Distribution
from simstudy.distributions._shared import any_array, scale_of_loc, shifted, shifted_population
from simstudy.distributions.numerical.member import member_of, population_of
from simstudy.distributions.scipy_stats import continuous, discrete, poisson_binom, public
from simstudy.distributions.scipy_stats.counterpart import Counterpart
from simstudy.distributions.scipy_stats.family import End, EndIf, Family, Standard
from simstudy.distributions.scipy_stats.refusals import refusal
from simstudy.errors import Invalid, shown, unknown
from simstudy.formula import Formula

FAMILIES = continuous.FAMILIES | discrete.FAMILIES
NEUTRAL = {"loc": 0.0, "scale": 1.0}  # the values that leave a distribution as it is
LOST_PROBABILITY = 1e-7  # the most that quadrature may miss, for its draws and truths to be used


def find(written: str, given: Collection[str] | None) -> Distribution:
    """Return a SciPy family, whose params are its shapes, and `loc` and `scale` if `given`.

    If `given` is None, it has those of the two that can be estimated beside the shapes. Raises
    `Invalid`.
    """
    key = written.lower().removeprefix("scipy.").removeprefix("stats.")
    if key == "poisson_binom":
        return poisson_binom.DISTRIBUTION
    if key not in FAMILIES and key not in public.names():
        raise Invalid(unknown("SciPy distribution", key, {*FAMILIES, *public.names()}))
    return _distribution(key, None if given is None else frozenset(NEUTRAL.keys() & given))


def _family(name: str) -> Family:
    return FAMILIES.get(name) or public.described(name)


@lru_cache(maxsize=1024)
def _distribution(name: str, given: frozenset[str] | None) -> Distribution:
    family = _family(name)
    params = _params(name, given)
    example = {key: value for key, (_, value) in family.shapes.items()}
    required = [key for key, param in params.items() if param.default is REQUIRED]
    example |= {key: value for key, value in NEUTRAL.items() if key in required}
    placed = [key for key in NEUTRAL if key in example and not (family.circular and key == "scale")]
    likelihood, moments = _likelihood(name, tuple(placed)), None
    if family.same_as:
        counterpart = Counterpart(family.same_as, frozenset([*family.shapes, *placed]))
        likelihood, moments = counterpart.with_starts(likelihood), counterpart.moments
    return Distribution(
        name=f"scipy.{name}",
        about=f"independent draws from scipy.stats.{name}",
        params=params,
        example=example,
        likelihood=likelihood,
        distribution_function=None,
        sample=partial(_sample, name),
        population=lambda params: _population(name, tuple(params.items())),
        moments=moments,
        prepare=partial(_prepare, name),
        scales=scale_of_loc,
        name_hints={"n": "use n_, since n is the sample size"} if "n_" in params else {},
        own_cdf=partial(public.call_method, name, "cdf"),
        own_quantile=partial(public.call_method, name, "ppf"),
        omissible=tuple(NEUTRAL),
    )


def _params(name: str, given: frozenset[str] | None) -> dict[str, Param]:
    """Return the family's shapes, and whichever of loc and scale `find` is to add."""
    family = _family(name)
    domains = {key: domain for key, (domain, _) in family.shapes.items()}
    optional = {"loc": Number(whole=True)} if family.discrete else {"loc": REAL, "scale": POSITIVE}
    if family.circular:  # any other scale would leave the circle
        optional["scale"] = Number(1, 1, (True, True), whole=True)
    unused = family.redundant if given is None else ()
    if given is None:
        given = frozenset(() if family.discrete else optional.keys() - family.redundant)
    domains |= {key: domain for key, domain in optional.items() if key in given}
    params = {
        key: Param(f"{key.removesuffix('_')} in scipy.stats.{name}", domain)
        for key, domain in domains.items()
    }
    for key in unused:  # a fit may still hold it `fixed` at its neutral value
        only = Number(NEUTRAL[key], NEUTRAL[key], (True, True))
        params[key] = Param(f"{key} in scipy.stats.{name}, which is not fitted", only, None)
    return params


@lru_cache(maxsize=1024)
def _likelihood(name: str, placed: tuple[str, ...]) -> Likelihood:
    """Return the family's likelihood, with those of loc and scale that are `placed`."""
    family = _family(name)
    text, black_box = f"scipy.stats.{name}", partial(_log_density, name)
    if family.log_density:
        z = "(x - loc)" if "loc" in placed else "x"
        z = f"({z} / scale)" if "scale" in placed else z
        text = re.sub(r"\bz\b", z, family.log_density)
        text = f"{text} - log(scale)" if "scale" in placed else text
    low, high = family.support
    moving = () if family.circular else placed
    return Likelihood(
        text,
        (_end(low, -math.inf, moving), _end(high, math.inf, moving)),
        family.discrete,
        circular=family.circular,
        black_box=None if family.log_density else black_box,
        size_limits=family.size_limits,
        refusal=partial(refusal, name),
        cox_snell=bool(family.log_density),
    )


@np.errstate(all="ignore")
def _log_density(name: str, x: ndarray, params: Params) -> ndarray:
    """Return the log-density of a family that has no formula."""
    if not (own := _family(name).black_box):
        return public.log_density(name, x, params)
    scale = params.get("scale", 1.0)
    return own((x - params.get("loc", 0.0)) / scale, **_shapes(name, params)) - np.log(scale)


def _end(end: End, otherwise: float, placed: Collection[str]) -> float | str:
    """Return an end of the support, loc + scale · end. It is a number if no param moves it."""
    if isinstance(end, EndIf):
        return f"where({end.condition}, {_end(end.end, otherwise, placed)}, {otherwise})"
    if not isinstance(end, str) and math.isinf(end):
        return end
    if end == 0:
        return "loc" if "loc" in placed else 0
    if "scale" in placed:
        end = "scale" if end == 1 else f"scale * ({end})"
    return f"loc + ({end})" if "loc" in placed else end


def _prepare(name: str, params: Params, n: int) -> Params:
    """Return the params, or raise `Invalid` if the shapes do not go together."""
    family = _family(name)
    values = ", ".join(f"{key} = {shown(params[key])}" for key in family.shapes)
    if name not in FAMILIES and not public.allows(name, _shapes(name, params)):
        raise Invalid(f"SciPy's {name} does not allow {values}")
    if family.requires and not Formula(family.requires)(params):
        raise Invalid(f"SciPy's {name} does not allow {values}; it needs {family.requires}")
    return params


def _shapes(name: str, params: Params) -> dict[str, float]:
    return {key: params[key] for key in _family(name).shapes}


def _loc_and_scale(name: str, params: Params) -> tuple[float, float]:
    """Return the loc and the scale that move the family's standard member.

    An angle's loc turns it instead.
    """
    if _family(name).circular:
        return 0.0, 1.0
    return params.get("loc") or 0.0, params.get("scale") or 1.0


def _sample(name: str, rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    if any_array(*params.values()):
        return public.sample(name, rng, rows, n, params)
    source, own = _source(name, tuple(params.items()))
    if isinstance(source, Distribution | Standard):
        x = source.sample(rng, rows, n, own)
    elif source:
        x = member_of(source, own).inversion.draw(rng, rows, n)
    else:
        x = public.sample(name, rng, rows, n, own)
    return shifted(x, *_loc_and_scale(name, params))


@lru_cache(maxsize=4096)
def _population(name: str, params: tuple[tuple[str, float], ...]) -> Population:
    source, own = _source(name, params)
    if isinstance(source, Distribution | Standard):
        standard = source.population(own)
    elif source:
        standard = population_of(source, own)
    else:
        log_density = member_of(_likelihood(name, ()), own).log_density
        standard = public.population(name, own, _family(name).tail_index, log_density)
    return shifted_population(standard, *_loc_and_scale(name, dict(params)))


@lru_cache(maxsize=4096)
def _source(
    name: str, items: tuple[tuple[str, float], ...]
) -> tuple[Distribution | Standard | Likelihood | None, Params]:
    """Return what gives the standard member's draws and truths, and the params that it takes.

    That is the catalogue's distribution or the family's own functions, or else quadrature of a
    likelihood, or else SciPy.
    """
    family, params = _family(name), dict(items)
    if family.same_as and (found := Counterpart(family.same_as).member(params)):
        return found
    shapes, standard = _shapes(name, params), _likelihood(name, ())
    if family.standard:
        return family.standard, shapes
    if family.tail_index or abs(member_of(standard, shapes).panels.total - 1) > LOST_PROBABILITY:
        return None, shapes
    return standard, shapes
