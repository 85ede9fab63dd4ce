"""Monte Carlo studies of estimators. Start with `simstudy.run`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simstudy.api import dry_run, load, redraw, run
    from simstudy.direct import estimate
    from simstudy.errors import InputError, SimstudyError
    from simstudy.model import Estimate
    from simstudy.replaying import replay
    from simstudy.results import Results
    from simstudy.user.model import Draw

# Imported on first use, so that `simstudy --help` need not wait for NumPy.
_HOMES = {
    "Draw": "user.model",
    "Estimate": "model",
    "InputError": "errors",
    "Results": "results",
    "SimstudyError": "errors",
    "dry_run": "api",
    "estimate": "direct",
    "load": "api",
    "redraw": "api",
    "replay": "replaying",
    "run": "api",
}

__all__ = [
    "Draw",
    "Estimate",
    "InputError",
    "Results",
    "SimstudyError",
    "dry_run",
    "estimate",
    "load",
    "redraw",
    "replay",
    "run",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simstudy' has no attribute '{name}'")
    return getattr(import_module(f"simstudy.{_HOMES[name]}"), name)
