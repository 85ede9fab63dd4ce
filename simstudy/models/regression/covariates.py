"""This module reads and draws a regression's covariates: normal, binary, or from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.params import TEXT, Custom, Number, Param, Scope, read_all, refuse, whole
from simstudy.core.streams import Stream
from simstudy.datafiles import read_columns, version
from simstudy.errors import Invalid, as_text, shown

EXAMPLE = "{correlation: 0.5}, {binary: {0: 0.1}} or {file: design.csv, columns: [dose, age]}"
SYMMETRY_TOLERANCE = 1e-12  # of the entries of a correlation matrix


@dataclass(frozen=True)
class Covariates:
    """Covariates are standard normals with a `correlation`, of which some are cut into 0 and 1.

    By position, `chances` has the probability of a 1, and `counts` the exact number of them.
    `table`, k × n, replaces all that with a fixed design. `root` is the correlation's factor.
    """

    correlation: Any = 0.0
    chances: Mapping[int, float] = field(default_factory=dict)
    counts: Mapping[int, int] = field(default_factory=dict)
    table: ndarray | None = None
    root: ndarray | None = None
    text: str = ""

    @property
    def identity(self) -> Any:
        binary = sorted(self.chances.items()), sorted(self.counts.items())
        return self.correlation, binary, self.table

    def shares(self, n: int) -> dict[int, float]:
        """Return the mean of each binary covariate."""
        return {**self.chances, **{at: count / n for at, count in self.counts.items()}}

    def fixed(self, k: int, n: int) -> ndarray | None:
        """Return the k × n design, where every data set has the same one but for its order."""
        if self.table is not None:
            return np.tile(self.table, n // self.table.shape[1])
        return (np.arange(n) < self.counts[0])[None] * 1.0 if k == 1 and self.counts else None

    def draw(self, rng: Stream, rows: int, k: int, n: int) -> ndarray:
        """Draw the covariates, rows × k × n. A fixed design has one row."""
        if self.table is not None:
            return np.tile(self.table, (1, 1, n // self.table.shape[1]))
        x = kernels.draws.normal(rng, rows, k * n, 0.0, 1.0).reshape(rows, k, n)
        x = x if self.root is None else self.root @ x
        for at, chance in self.chances.items():
            x[:, at] = x[:, at] > cut(chance)
        for at, count in self.counts.items():
            x[:, at] = x[:, at] >= np.sort(x[:, at])[:, [n - count]]
        return x

    def checked(self, k: int, n: int) -> "Covariates":
        """Return the covariates, ready to draw k of them for n observations. Raises `Invalid`."""
        if self.table is not None:
            columns, length = self.table.shape
            if columns != k:
                raise Invalid(f"there are {columns} columns and {k} coefs; give one for each")
            if n % length:
                raise Invalid(
                    f"the file has {length} rows and n is {n}; a sample size must be {length}, "
                    "or a multiple of it, which repeats the design"
                )
        for at in self.shares(n):
            if at >= k:
                message = f"there is no covariate {at}: coefs has {k}, counted from 0"
                raise Invalid(message, ("binary", at))
        for at, count in self.counts.items():
            if count >= n:
                raise Invalid(f"count is {count}; it must be below n, here {n}", ("binary", at))
        return replace(self, root=_root(self.correlation, k))


def cut(chance: float) -> float:
    """Return the value that a standard normal exceeds with this probability."""
    return -NormalDist().inv_cdf(chance)


def _root(correlation: Any, k: int) -> ndarray | None:
    """Return the Cholesky factor of k covariates' correlation, or None if they have none."""
    place = ("correlation",)
    if np.ndim(correlation) == 0:
        if correlation == 0 or k == 1:
            return None
        if correlation * (k - 1) <= -1:
            rule = f"between every pair of {k} covariates it must be above {-1 / (k - 1):.4g}"
            raise Invalid(f"correlation is {shown(correlation)}; {rule}", place)
        correlation = np.where(np.eye(k), 1, correlation)
    if correlation.shape != (k, k):
        size = " × ".join(map(str, correlation.shape))
        raise Invalid(f"correlation is {size}; with {k} coefs it must be {k} × {k}", place)
    if not np.allclose(correlation, np.where(np.eye(k), 1, correlation.T), 0, SYMMETRY_TOLERANCE):
        raise Invalid("correlation must be symmetric, with 1 all along its diagonal", place)
    try:
        return np.linalg.cholesky(correlation)
    except np.linalg.LinAlgError:
        message = "correlation is not positive definite: no covariates have these correlations"
        raise Invalid(message, place) from None


def no_grid(value: Any, name: str, example: str) -> None:
    """Raise `Invalid` for a flat list, which would be a grid anywhere but inside a map."""
    if isinstance(value, list) and not any(isinstance(each, list) for each in value):
        raise Invalid(f"{name} is {shown(value)}; for a grid, list whole maps: {example}")


def _correlation(value: Any, name: str, scope: Scope) -> Any:
    no_grid(value, name, "covariates: [{correlation: 0}, {correlation: 0.5}]")
    if isinstance(value, list | tuple | ndarray):
        return Param(name, Number(-1, 1, (True, True)), ndim=2).read(value, name, scope, {})
    return Number(-1, 1).read(value, name, scope)


def _share(value: Any, name: str, scope: Scope) -> float | int:
    """Read a binary covariate's probability as a float, or its exact count as an int."""
    no_grid(value, name, "covariates: [{binary: {0: 0.1}}, {binary: {0: 0.5}}]")
    if isinstance(value, Mapping):
        return read_all({"count": Param("how many are 1", whole(1))}, value, scope)["count"]
    if not 0 < (chance := Number().read(value, name, scope)) < 1:
        rule = "a chance above 0 and below 1, or an exact number of ones, as {count: 3}"
        raise refuse(name, chance, rule)
    return chance


def _binary(value: Any, name: str, scope: Scope) -> dict[int, float | int]:
    """Read the option `binary`, as the chance or the count of 1s by a covariate's position."""
    if not isinstance(value, Mapping) or not all(str(key).isdecimal() for key in value):
        rule = "a map from a covariate's position, counted from 0, to its chance of being 1"
        raise refuse(name, value, f"{rule}, such as {{0: 0.1}}")
    shares = {}
    for key, each in value.items():
        try:
            shares[int(key)] = _share(each, f"binary[{key}]", scope)
        except Invalid as error:
            raise Invalid(str(error), (key, *error.place)) from None
    return shares


RANDOM = {
    "correlation": Param("one for every pair, or a matrix", Custom(_correlation, ""), 0.0),
    "binary": Param("the covariates that are 0 or 1", Custom(_binary, ""), None),
}
FROM_FILE = {
    "file": Param("a table with one row for each observation", TEXT),
    "columns": Param("the names of its columns, in the order of coefs", TEXT, ndim=1),
}


@lru_cache(maxsize=8)
def _table(path: Path, columns: tuple[str, ...], stamp: Any) -> ndarray:
    found = read_columns(path, columns)
    return np.array([found[name] for name in columns])


def _read(value: Any, name: str, scope: Scope) -> Covariates:
    """Read the param `covariates`, with any file that it names."""
    if not isinstance(value, Mapping):
        raise refuse(name, value, f"a map such as {EXAMPLE}")
    text = as_text(value)
    if not FROM_FILE.keys() & value.keys():
        advice = dict.fromkeys(("path", "csv", "data"), "use file")
        advice |= dict.fromkeys(("rho", "corr", "cov"), "use correlation")
        correlation, binary = read_all(RANDOM, value, scope, name_hints=advice).values()
        counts = {at: each for at, each in (binary or {}).items() if isinstance(each, int)}
        chances = {at: each for at, each in (binary or {}).items() if at not in counts}
        return Covariates(correlation, chances, counts, text=text)
    advice = dict.fromkeys(RANDOM, "a design from a file is used as it stands")
    file, columns = read_all(FROM_FILE, value, scope, name_hints=advice).values()
    if len(set(columns)) < len(columns):
        raise Invalid("a column is listed twice", ("columns",))
    path = scope.data_file(file)
    try:
        return Covariates(table=_table(path, columns, version(path)), text=text)
    except Invalid as error:
        raise Invalid(str(error), ("file",)) from None


COVARIATES = Param(
    "independent standard normals, unless this gives their correlation, makes some binary "
    "({0: 0.1} by chance, {0: {count: 3}} exactly), or fixes them from a file",
    Custom(_read, f"a map such as {EXAMPLE}", {"type": "object"}),
    None,
)
