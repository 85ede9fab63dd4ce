"""This module finds a distribution by its name, which is the name of its file."""

from collections.abc import Collection
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from simstudy.distributions._distribution import Distribution

ALIASES = {
    "gaussian": "normal",
    "gauss": "normal",
    "coin": "bernoulli",
    "t": "student_t",
    "log_logistic": "loglogistic",
    "chi_squared": "chi2",
    "vonmises": "von_mises",
    "chisq": "chi2",
    "log_normal": "lognormal",
}


def canonical(name: str) -> str:
    """Return a name as the catalogue spells it, however it was capitalised or hyphenated."""
    key = name.strip().lower().replace("-", "_").replace(" ", "_")
    return ALIASES.get(key, key)


@cache
def names() -> list[str]:
    """Return the names of the built-in distributions, without importing any of them."""
    files = (each.name for each in iter_modules([str(Path(__file__).parent)]) if not each.ispkg)
    return sorted(name for name in files if not name.startswith("_"))


def find(name: str, given: Collection[str] = ()) -> Distribution:
    """Return the distribution of this name, or the one of its `VARIANTS` whose param is `given`."""
    module = import_module(f"{__package__}.{name}")
    variants = getattr(module, "VARIANTS", {})
    return next((variants[param] for param in given if param in variants), module.DISTRIBUTION)
