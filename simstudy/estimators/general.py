"""This module gathers the estimators that serve every model with some kind of data.

Any file here may offer them in a dict from names to methods. `FOR_SINGLE_NUMBERS` serves the models
that have a `population`, and `FOR_TABLES` those whose data have columns.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from numpy import ndarray

from simstudy.core.model import Block, Cell, DataKind, Estimate, Estimator, Method, Theory
from simstudy.core.params import COLUMN
from simstudy.core.streams import Stream
from simstudy.core.table import DataTable, stored_names
from simstudy.errors import Invalid, SimstudyError, unknown
from simstudy.estimators import bootstrap, jackknife


def _of_single_numbers(name: str, method: Method, cell: Cell, **options: Any) -> Estimator:
    """Bind the method. Its theory is that of independent draws, so other data get none."""
    if not cell.population:
        raise Invalid(f"{name} needs single numbers, and these data are vectors")
    estimator = method.bind(cell, **options)
    if cell.model.data_kind is DataKind.OTHER:
        return replace(estimator, theory=Theory)
    return estimator


def _of_tables(name: str, method: Method, cell: Cell, **options: Any) -> Estimator:
    """Bind the method, once each of its options in the domain `COLUMN` is seen to name a column.

    Its fit is always given a `DataTable`, even where the user's model returns DataFrames.
    """
    columns = stored_names(cell.columns)
    if not columns:
        raise Invalid(f"{name} needs a table, which {cell.model.name} does not return")
    for option, value in options.items():
        if method.options[option].domain is COLUMN and value is not None:
            named = [value] if isinstance(value, str) else value
            if missing := [column for column in named if column not in columns]:
                raise Invalid(unknown("column", missing[0], columns), (option,))
    estimator = method.bind(cell, **options)

    def fit(block: Block, rng: Stream) -> Estimate:
        if not isinstance(block.data, DataTable):
            found = block.variables
            if not all(isinstance(found.get(column), ndarray) for column in columns):
                raise SimstudyError(f"{name} needs tables that all have the same shape")
            block = Block(DataTable({column: found[column] for column in columns}))
        return estimator.fit(block, rng)

    return replace(estimator, fit=fit)


def _gathered(dict_name: str, bind: Callable[..., Estimator]) -> dict[str, Method]:
    """Return the methods in every file's dict of that name, each to be bound through `bind`."""
    found: dict[str, Method] = {}
    for file in iter_modules([str(Path(__file__).parent)]):
        module = import_module(f"{__package__}.{file.name}")
        for name, method in getattr(module, dict_name, {}).items():
            if name in found:
                raise ValueError(f"{module.__name__} defines a second estimator named {name}")
            found[name] = replace(method, bind=partial(bind, name, method))
    return found


FOR_SINGLE_NUMBERS = _gathered("FOR_SINGLE_NUMBERS", _of_single_numbers)
FOR_TABLES = _gathered("FOR_TABLES", _of_tables)
RESAMPLING = {"bootstrap": bootstrap.METHOD, "jackknife": jackknife.METHOD}
