"""The distributions of single numbers. Each file here holds one `DISTRIBUTION`, named as it is.

`numerical/` works on any log-density, and `scipy_stats/` makes a `Distribution` of each of SciPy's.
"""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from simstudy.distributions._distribution import Distribution, FinitePopulation, MomentEquations

__all__ = ["Distribution", "FinitePopulation", "MomentEquations", "find", "names"]


@cache
def names() -> list[str]:
    files = (each.name for each in iter_modules(__path__) if not each.ispkg)
    return sorted(name for name in files if not name.startswith("_"))


def find(name: str) -> Distribution:
    """The distribution of one of the `names`."""
    return import_module(f"{__name__}.{name}").DISTRIBUTION
