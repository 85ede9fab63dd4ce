"""In this model the population is a column of a data file, and a data set is n of its rows."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import DataKind, Model, Params, Population
from simstudy.core.params import FLAG, TEXT, Custom, Param, Scope
from simstudy.core.streams import Stream
from simstudy.datafiles import read_sample, version
from simstudy.distributions import discrete_uniform
from simstudy.errors import Invalid


@dataclass(frozen=True)
class File:
    """A data file is known by its name as written, so that moving a config changes no number."""

    text: str
    path: Path

    @property
    def identity(self) -> str:
        return self.text


def _file(value: Any, name: str, scope: Scope) -> File:
    text = TEXT.read(value, name, scope)
    return File(text, scope.data_file(text))


def prepare(params: Params, n: int) -> Params:
    """Read the file, and add the column's `values` and their `population` to the params."""
    path = params["file"].path
    try:
        values, population = _read(path, version(path), params["column"], params["drop_missing"])
    except Invalid as error:
        raise Invalid(str(error), ("file",)) from None
    discrete_uniform.check_enough(values.size, params, n)
    drawn_from = discrete_uniform.as_drawn(population, values.size, params)
    return {**params, "values": values, "population": drawn_from}


@lru_cache(maxsize=8)
def _read(path: Path, stamp: Any, column: str, drop_missing: bool) -> tuple[ndarray, Population]:
    """Return the column's values and their population.

    The values are sorted, so that the order of the rows changes no number. `stamp` is there only so
    that a file is read again once it has changed.
    """
    values = np.sort(read_sample(path, column, drop_missing, "`drop_missing: true`")[0])
    values.flags.writeable = False
    if not (width := float(np.ptp(values))):
        return values, Population(values[0], 0.0, values[0], symmetric=True)
    mean = float(values.mean())
    squares = ((values - mean) / width) ** 2  # in units of the range, so that none overflows
    kurtosis = float((squares**2).mean() / squares.mean() ** 2 - 3)
    sd = width * math.sqrt(squares.mean())
    return values, Population(mean, sd, float(np.median(values)), kurtosis)


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    values = params["values"]
    places = discrete_uniform.places(rng, rows, n, values.size, params)
    return values.take(places.astype(np.intp), mode="clip", out=places)


MODEL = Model(
    name="empirical",
    about="draws from a column of a data file, whose rows are the population",
    params={
        "file": Param(
            "a data file, such as a CSV file or a workbook, relative to the config",
            Custom(_file, "the path of a file", {"type": "string"}),
        ),
        "column": Param("the name of the column", TEXT),
        "drop_missing": Param("whether to leave out empty and NA cells", FLAG, False),
        "replace": discrete_uniform.REPLACE,
    },
    example={"file": "clinic_waits.csv", "column": "minutes"},
    prepare=prepare,
    sample=sample,
    data_kind=DataKind.OBSERVATIONS,
    population=lambda params: params["population"],
    members=lambda params: params["values"],
    truths=lambda params: {},
    usual=("mean", "median", "sd"),
    name_hints={
        **dict.fromkeys(("path", "data", "csv", "filename"), "use file, with the same value"),
        **dict.fromkeys(("columns", "col", "variable"), "use column, with one name"),
    },
)
