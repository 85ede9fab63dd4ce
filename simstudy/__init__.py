"""Monte Carlo studies of estimators. Start with `simstudy.run`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simstudy.api.direct import estimate
    from simstudy.api.exporting import export
    from simstudy.api.fitting import fit
    from simstudy.api.replaying import replay
    from simstudy.api.results import Results
    from simstudy.api.solving import solve
    from simstudy.api.studies import dry_run, load, redraw, run
    from simstudy.api.summarizing import summarize
    from simstudy.core.model import Estimate
    from simstudy.errors import InputError, SimstudyError
    from simstudy.likelihood.maximize import maximize
    from simstudy.user.model import Draw

__all__ = [
    "Draw",
    "Estimate",
    "InputError",
    "Results",
    "SimstudyError",
    "dry_run",
    "estimate",
    "export",
    "fit",
    "load",
    "maximize",
    "redraw",
    "replay",
    "run",
    "solve",
    "summarize",
]

# Imported on first use, so that `simstudy --help` need not wait for NumPy.
_HOMES = {
    **dict.fromkeys(("run", "dry_run", "load", "redraw"), "api.studies"),
    **dict.fromkeys(("InputError", "SimstudyError"), "errors"),
    "Draw": "user.model",
    "Estimate": "core.model",
    "Results": "api.results",
    "estimate": "api.direct",
    "export": "api.exporting",
    "fit": "api.fitting",
    "maximize": "likelihood.maximize",
    "replay": "api.replaying",
    "solve": "api.solving",
    "summarize": "api.summarizing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simstudy' has no attribute '{name}'")
    found = getattr(import_module(f"simstudy.{_HOMES[name]}"), name)
    if not isinstance(found, type):
        found = import_module("simstudy.api.arguments").checked(found)
        found.__module__ = __name__  # where pickle is to look for it
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return __all__
