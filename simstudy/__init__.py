"""Monte Carlo studies of estimators. Start with `simstudy.run`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simstudy.api import dry_run, load, redraw, run
    from simstudy.errors import InputError, SimstudyError
    from simstudy.likelihood.maximize import maximize
    from simstudy.model import Estimate
    from simstudy.results import Results
    from simstudy.user.model import Draw
    from simstudy.workflows.direct import estimate
    from simstudy.workflows.exporting import export
    from simstudy.workflows.fitting import fit
    from simstudy.workflows.replaying import replay
    from simstudy.workflows.solving import solve
    from simstudy.workflows.summarizing import summarize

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
    **dict.fromkeys(("run", "dry_run", "load", "redraw"), "api"),
    **dict.fromkeys(("InputError", "SimstudyError"), "errors"),
    "Draw": "user.model",
    "Estimate": "model",
    "Results": "results",
    "estimate": "workflows.direct",
    "export": "workflows.exporting",
    "fit": "workflows.fitting",
    "maximize": "likelihood.maximize",
    "replay": "workflows.replaying",
    "solve": "workflows.solving",
    "summarize": "workflows.summarizing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simstudy' has no attribute '{name}'")
    found = getattr(import_module(f"simstudy.{_HOMES[name]}"), name)
    if not isinstance(found, type):
        found = import_module("simstudy.arguments").checked(found)
        found.__module__ = __name__  # where pickle is to look for it
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return __all__
