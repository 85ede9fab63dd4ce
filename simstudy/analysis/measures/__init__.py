"""The built-in measures are the standard ones, and the `MEASURE` of each other file here."""

from importlib import import_module
from pkgutil import iter_modules

from simstudy.analysis.measures.from_formula import measure_from_formula
from simstudy.analysis.measures.record import (
    Aggregate,
    Combination,
    Means,
    Measure,
    Quantile,
    Rate,
    Smooth,
)
from simstudy.analysis.measures.standard import STANDARD

__all__ = [
    "MEASURES",
    "Aggregate",
    "Combination",
    "Means",
    "Measure",
    "Quantile",
    "Rate",
    "Smooth",
    "measure_from_formula",
]


def _built_in() -> dict[str, Measure]:
    found = dict(STANDARD)
    for file in iter_modules(__path__):
        module = import_module(f"{__name__}.{file.name}")
        if measure := getattr(module, "MEASURE", None):
            if measure.name in found:
                raise ValueError(f"{module.__name__} defines a second measure named {measure.name}")
            found[measure.name] = measure
    found["failure_rate"] = found.pop("failure_rate")
    return found


MEASURES = _built_in()
"""The measures are in the order of the summary, in which the failure rate is the last."""
