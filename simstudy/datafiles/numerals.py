"""Numbers as data files spell them: with a decimal point or a decimal comma, grouped or not."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, shown

AS_NAN = dict.fromkeys(("", ".", "NA"), "nan")
MISSING = {"", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
MINUS = str.maketrans("−–", "--")
NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.ASCII)
SPACED = re.compile(r"[-+]?[1-9]\d{0,2}([ \u00a0\u202f'’]\d{3})+([.,]\d*)?")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
OTHER = {".": ",", ",": "."}
NAMES = {".": "point", ",": "comma"}


class Numbers(NamedTuple):
    """These are a column's numbers, with NaN in `values` where a cell is missing.

    `mark` is the decimal mark that they were read with, or empty if it made no difference, and
    `is_proved` says whether some cell proves it.
    """

    values: ndarray
    mark: str
    is_proved: bool


def read(cells: Sequence[str], usual_mark: str) -> Numbers:
    """Read a column's cells as floats. `Invalid` has the position of the cell as its place.

    A column has one decimal mark. The other mark groups thousands only where some cell proves it,
    as 1,234.5 does. Cells that are all like 1,234 are read only if theirs is the `usual_mark`.
    """
    joined, mark, proof = "".join(cells), "", None
    if "." in joined or "," in joined:
        proof = next((cell for cell in cells if _mark(_plain(cell))), None)
        mark = _mark(_plain(proof)) if proof else _assumed_mark(cells, usual_mark)
    return Numbers(_values(cells, joined, mark or ".", proof), mark, proof is not None)


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(_plain(cell).replace(",", ".")))


def proved_mark(cells: Iterable[str]) -> str:
    """Return the decimal mark of the first cell that proves one, or ""."""
    return next(filter(None, (_mark(_plain(cell)) for cell in cells)), "")


def _values(cells: Sequence[str], joined: str, mark: str, proof: str | None) -> ndarray:
    groups = OTHER[mark]
    if joined.isascii() and groups not in joined and "_" not in joined:
        pointed = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
        with suppress(ValueError):  # then `float` accepts just what the loop below does, sooner
            return np.fromiter(map(float, map(AS_NAN.get, cells, pointed)), float, len(cells))
    plain = [_plain(cell) for cell in cells]
    grouped = groups in joined and any(
        GROUPED.fullmatch(cell) and not EITHER.fullmatch(cell) for cell in plain
    )
    values = np.full(len(cells), math.nan)
    for row, cell in enumerate(plain):
        if cell in MISSING:
            continue
        if grouped and (match := GROUPED.fullmatch(cell)) and match[1] == groups:
            cell = cell.replace(groups, "")
        if groups not in cell and NUMBER.fullmatch(number := cell.replace(mark, ".")):
            values[row] = float(number)
        elif GROUPED.fullmatch(cell) or NUMBER.fullmatch(cell.replace(groups, ".")):
            example = f", as in {shown(proof)}" if proof else ""
            rule = f"this column has a decimal {NAMES[mark]}{example}"
            raise Invalid(f"{rule}; write every number that way, with no thousands marks", (row,))
        else:
            raise Invalid("it must be a number, or empty or NA where it is missing", (row,))
    return values


def _plain(cell: str) -> str:
    cell = cell.lower() if cell.isascii() else cell.lower().translate(MINUS)
    return re.sub(r"[^-+\d.,]", "", cell) if SPACED.fullmatch(cell) else cell


def _mark(cell: str) -> str:
    """Return the decimal mark that this cell proves, if it proves one."""
    if EITHER.fullmatch(cell):
        return ""
    if match := GROUPED.fullmatch(cell):
        return OTHER[match[1]]
    if not NUMBER.fullmatch(cell.replace(",", ".")):
        return ""
    return "," if "," in cell else "." if "." in cell else ""


def _assumed_mark(written: Sequence[str], usual_mark: str) -> str:
    """Return the decimal mark of a column in which no cell proves one."""
    cells = list(map(_plain, written))
    row = next((at for at, cell in enumerate(cells) if EITHER.fullmatch(cell)), None)
    if row is None:
        return ""
    mark = cells[row][-4]
    if mark == usual_mark:
        return mark
    whole, part = cells[row].split(mark)
    raise Invalid(
        f"that could be {whole}{part} or {whole} and {part} thousandths; leave out thousands "
        f"marks, or give one number a fourth decimal ({cells[row]}0)",
        (row,),
    )
