"""The distributions of single numbers. Each file here holds one `DISTRIBUTION`, named as it is.

`numerical/` works on any log-density, and `scipy_stats/` makes a `Distribution` of each of SciPy's.
"""

from collections.abc import Collection
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from simstudy.distributions._distribution import Distribution, FinitePopulation, MomentEquations
from simstudy.formula import Call
from simstudy.formula.distributions import NamedDistribution, provide

__all__ = ["Distribution", "FinitePopulation", "MomentEquations", "canonical", "find", "names"]

ALIASES = {"gaussian": "normal", "gauss": "normal", "coin": "bernoulli", "t": "student_t"}
ALIASES |= {"log_logistic": "loglogistic", "chi_squared": "chi2", "vonmises": "von_mises"}
ALIASES |= {"chisq": "chi2", "log_normal": "lognormal"}


def canonical(name: str) -> str:
    """Return a name as the catalogue spells it, however it was capitalised or hyphenated."""
    key = name.strip().lower().replace("-", "_").replace(" ", "_")
    return ALIASES.get(key, key)


@cache
def names() -> list[str]:
    files = (each.name for each in iter_modules(__path__) if not each.ispkg)
    return sorted(name for name in files if not name.startswith("_"))


def find(name: str, given: Collection[str] = ()) -> Distribution:
    """Return the distribution of this name, or the one of its `VARIANTS` whose param is `given`."""
    module = import_module(f"{__name__}.{name}")
    variants = getattr(module, "VARIANTS", {})
    return next((variants[param] for param in given if param in variants), module.DISTRIBUTION)


def _read(call: Call) -> NamedDistribution:
    return import_module(f"{__name__}.calls").read_call(call)


provide(_read, names())
