"""This module reads the observations of `fit`: numbers, a coin's tosses or a die's rolls."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import Model
from simstudy.datafiles import Table, is_path, numerals, read_table
from simstudy.errors import InputError, Invalid, listed, shown

SIDES = (
    ("h", "t"),
    ("heads", "tails"),
    ("head", "tail"),
    ("yes", "no"),
    ("y", "n"),
    ("true", "false"),
    ("t", "f"),
    ("success", "failure"),
)
"""These are the words for the two sides of a coin, with the one that counts as 1 first."""
MOST_FACES = 100  # a column with more distinct values than this is not the rolls of a die
FULL_TURN = 6.3  # 2π, as a file with one decimal has it
NOT_RADIANS = (
    "that is more than a full turn; angles are in radians, so multiply degrees by π/180, or hours "
    "by π/12"
)
DROP_MISSING = "fill it in, or leave such rows out with --drop-missing (`drop_missing` in Python)"


@dataclass(frozen=True)
class RealSample:
    """These are the real observations that a model is fitted to.

    `x` has them as the model would draw them, and `table` says where each is from.

    For a die, `faces` has the name of category 0, 1, ..., and `shapes` a stand-in for the vector of
    their chances.
    """

    x: ndarray
    table: Table
    column: str
    description: str
    remarks: list[str]
    faces: list[str] = field(default_factory=list)
    shapes: dict[str, Any] = field(default_factory=dict)


def read_observations(
    data: Any, column: str | None, family: Model, drop_missing: bool
) -> RealSample:
    """Read one column of a file or a DataFrame, or an array. Raises `InputError`."""
    name = _only_column(data) if column is None else column
    table = read_table(data, [name])
    description = f"{name} in {Path(table.source).name}"
    likelihood = family.likelihood
    assert likelihood
    chances = [key for key, param in family.params.items() if param.ndim == 1]
    is_die = likelihood.discrete and bool(chances)
    is_coin = likelihood.discrete and tuple(likelihood.support) == (0, 1)
    missing = _missing(table, name) if is_die or is_coin else np.isnan(table.numbers(name))
    remarks = []
    if missing.any():
        if not drop_missing:
            raise table.fault(name, int(missing.argmax()), f"a value is missing: {DROP_MISSING}")
        if missing.all():
            raise Invalid(f"{table.source}: every value of {name} is missing")
        table = table.only(~missing)
        remarks.append(f"Rows left out for a missing value: {table.dropped:,}.")
    if is_die:
        codes, faces = _rolls(table, name)
        remarks.append(f"The faces are the {len(faces)} that came up; any other has a share of 0.")
        shapes = {chances[0]: [1 / len(faces)] * len(faces)}
        return RealSample(codes, table, name, description, remarks, faces, shapes)
    if is_coin and (tosses := _tosses(table, name)):
        return RealSample(tosses[0], table, name, description, [*remarks, tosses[1]])
    x = np.array(table.finite(name))
    if likelihood.circular and (beyond := np.abs(x) > FULL_TURN).any():
        raise table.fault(name, int(beyond.argmax()), NOT_RADIANS)
    return RealSample(x, table, name, description, remarks)


def _only_column(data: Any) -> str:
    """Return the name of the data's one column.

    A file's column must be named, or a first value could pass for its header.
    """
    names = list(data) if isinstance(data, dict) else list(getattr(data, "columns", ()))
    if is_path(data) or len(names) > 1:
        choices = f": one of {listed(map(str, names))}" if names else ""
        raise InputError(f"name the `column` that has the observations{choices}")
    return str(names[0] if names else getattr(data, "name", None) or "x")


def _missing(table: Table, name: str) -> ndarray:
    """Return where a column that may hold words has no value. "None" may well be a category."""
    if isinstance(table.columns[name], ndarray):
        return np.isnan(table.numbers(name))
    codes, texts = table.text(name)
    return np.array([text.lower() in numerals.MISSING - {"none"} for text in texts])[codes]


def _rolls(table: Table, name: str) -> tuple[ndarray, list[str]]:
    """Return each roll's category and the faces, in numerical or else alphabetical order."""
    codes, labels = table.labels(name)
    if not 2 <= len(labels) <= MOST_FACES:
        raise Invalid(
            f"{table.source}: a die needs from 2 to {MOST_FACES} faces, and {name} has "
            f"{len(labels):,}: {listed(map(str, labels), 5)}"
        )
    faces = sorted(labels)
    return np.array([faces.index(each) for each in labels], float)[codes], list(map(str, faces))


def _tosses(table: Table, name: str) -> tuple[ndarray, str] | None:
    """Return the tosses as 1 and 0, with a remark on which is which, or None for numbers."""
    if isinstance(table.columns[name], ndarray):
        return None
    column = table.text(name)
    words = [text.lower() for text in column.texts]
    if numerals.is_number(words[0]):
        return None
    nearest = max(SIDES, key=lambda sides: (words[0] in sides, len(set(words) & set(sides))))
    for code, word in enumerate(words):
        if word not in nearest:
            cause = "a coin's sides are 1 and 0, H and T, yes and no, or true and false, unmixed"
            raise table.fault(name, column.first_row(code), cause)
    if table.file and nearest == ("h", "t") and name.lower() in nearest:
        raise Invalid(
            f"{table.source}: there is no header: {shown(name)} looks like the first toss; add a "
            "first line that names the column"
        )
    if set(words) == {"t"}:
        raise table.fault(name, 0, "that could be tails or true; write it out, or as 0 or 1")
    counts = [float(word == nearest[0]) for word in words]
    words_by_count = dict(zip(counts, map(shown, column.texts), strict=True))
    meaning = " and ".join(
        f"{text} as {count:g}" for count, text in sorted(words_by_count.items())[::-1]
    )
    return np.array(counts)[column.codes], f"The fit counts {meaning}."
