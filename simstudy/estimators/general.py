"""The estimators that serve every model with some kind of data, gathered from the files here.

A file offers those of single numbers in a dict named `FOR_SINGLE_NUMBERS`.
"""

from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from simstudy.core.model import Cell, DataKind, Estimator, Method, Theory
from simstudy.errors import Invalid
from simstudy.estimators import bootstrap, jackknife


def _of_single_numbers(name: str, method: Method, cell: Cell, **options: Any) -> Estimator:
    """Bind the method. Its theory is that of independent draws, so other data get none."""
    if not cell.population:
        raise Invalid(f"{name} needs single numbers, and these data are vectors")
    estimator = method.bind(cell, **options)
    if cell.model.data_kind is DataKind.OTHER:
        return replace(estimator, theory=Theory)
    return estimator


def _for_single_numbers() -> dict[str, Method]:
    found: dict[str, Method] = {}
    for file in iter_modules([str(Path(__file__).parent)]):
        module = import_module(f"{__package__}.{file.name}")
        for name, method in getattr(module, "FOR_SINGLE_NUMBERS", {}).items():
            if name in found:
                raise ValueError(f"{module.__name__} defines a second estimator named {name}")
            found[name] = replace(method, bind=partial(_of_single_numbers, name, method))
    return found


FOR_SINGLE_NUMBERS = _for_single_numbers()
RESAMPLING = {"bootstrap": bootstrap.METHOD, "jackknife": jackknife.METHOD}
