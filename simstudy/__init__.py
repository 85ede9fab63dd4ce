"""Monte Carlo studies of estimators. Start with `simstudy.run`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simstudy.api import load, run
    from simstudy.errors import InputError, SimstudyError
    from simstudy.model import Estimate
    from simstudy.results import Results

# Imported on first use, so that `simstudy --help` need not wait for NumPy.
_HOMES = {
    "Estimate": "model",
    "InputError": "errors",
    "Results": "results",
    "SimstudyError": "errors",
    "load": "api",
    "run": "api",
}

__all__ = ["Estimate", "InputError", "Results", "SimstudyError", "load", "run"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simstudy' has no attribute '{name}'")
    return getattr(import_module(f"simstudy.{_HOMES[name]}"), name)
