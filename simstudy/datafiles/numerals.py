"""This module reads numbers as data files spell them, with a decimal point or a decimal comma.

A cell proves which is the decimal mark if it can be read in only one way, as 1,5 and 1,234.5 can. A
cell such as 1,234 proves nothing.
"""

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
# Thousands are set apart by spaces or apostrophes, as in 1 234,5.
SPACED = re.compile(r"[-+]?[1-9]\d{0,2}([ \u00a0\u202f'’]\d{3})+([.,]\d*)?")
# Thousands are set apart by points or commas, as in 1,234.5.
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
# The one mark could be of either kind, as in 1,234.
AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
OTHER_MARK = {".": ",", ",": "."}
MARK_NAMES = {".": "point", ",": "comma"}


class ColumnNumbers(NamedTuple):
    """This holds a column's numbers, with NaN in `values` where a cell is missing.

    `mark` is the decimal mark that they were read with, or empty if it made no difference, and
    `is_proved` says whether some cell proves it.
    """

    values: ndarray
    mark: str
    is_proved: bool


def read(cells: Sequence[str], usual_mark: str) -> ColumnNumbers:
    """Read a column's cells as floats. An `Invalid` has the position of its cell as its place.

    A column has one decimal mark. The other mark groups thousands only where some cell proves it,
    as 1,234.5 does. Cells that are all like 1,234 are read only if theirs is the `usual_mark`.
    """
    joined, mark, proof = "".join(cells), "", None
    if "." in joined or "," in joined:
        proof = next((cell for cell in cells if _mark_proved_by(_normalized(cell))), None)
        mark = _mark_proved_by(_normalized(proof)) if proof else _assumed_mark(cells, usual_mark)
    return ColumnNumbers(_values(cells, joined, mark or ".", proof), mark, proof is not None)


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(_normalized(cell).replace(",", ".")))


def proved_mark(cells: Iterable[str]) -> str:
    """Return the decimal mark of the first cell that proves one, or ""."""
    return next(filter(None, (_mark_proved_by(_normalized(cell)) for cell in cells)), "")


def _values(cells: Sequence[str], joined: str, mark: str, proof: str | None) -> ndarray:
    """Return the cells as floats with this decimal mark.

    `joined` is all the cells as one text, and `proof` is the cell that proved the mark, if any did.
    """
    thousands_mark = OTHER_MARK[mark]
    if joined.isascii() and thousands_mark not in joined and "_" not in joined:
        pointed = cells if mark == "." else [cell.replace(",", ".") for cell in cells]
        with suppress(ValueError):  # then `float` accepts just what the loop below does, sooner
            return np.fromiter(map(float, map(AS_NAN.get, cells, pointed)), float, len(cells))
    plain = [_normalized(cell) for cell in cells]
    grouped = thousands_mark in joined and any(
        GROUPED.fullmatch(cell) and not AMBIGUOUS.fullmatch(cell) for cell in plain
    )
    values = np.full(len(cells), math.nan)
    for row, cell in enumerate(plain):
        if cell in MISSING:
            continue
        if grouped and (match := GROUPED.fullmatch(cell)) and match[1] == thousands_mark:
            cell = cell.replace(thousands_mark, "")
        if thousands_mark not in cell and NUMBER.fullmatch(number := cell.replace(mark, ".")):
            values[row] = float(number)
        elif GROUPED.fullmatch(cell) or NUMBER.fullmatch(cell.replace(thousands_mark, ".")):
            example = f", as in {shown(proof)}" if proof else ""
            rule = f"this column has a decimal {MARK_NAMES[mark]}{example}"
            raise Invalid(f"{rule}; write every number that way, with no thousands marks", (row,))
        else:
            raise Invalid("it must be a number, or empty or NA where it is missing", (row,))
    return values


def _normalized(cell: str) -> str:
    """Return a cell in lower case, with an ASCII minus, and without spaces between thousands."""
    cell = cell.lower() if cell.isascii() else cell.lower().translate(MINUS)
    return re.sub(r"[^-+\d.,]", "", cell) if SPACED.fullmatch(cell) else cell


def _mark_proved_by(cell: str) -> str:
    """Return the decimal mark that this cell proves, if it proves one."""
    if AMBIGUOUS.fullmatch(cell):
        return ""
    if match := GROUPED.fullmatch(cell):
        return OTHER_MARK[match[1]]
    if not NUMBER.fullmatch(cell.replace(",", ".")):
        return ""
    return "," if "," in cell else "." if "." in cell else ""


def _assumed_mark(written: Sequence[str], usual_mark: str) -> str:
    """Return the decimal mark of a column in which no cell proves one.

    Raises `Invalid` for a cell such as 1,234 whose mark is not the usual one.
    """
    cells = list(map(_normalized, written))
    row = next((at for at, cell in enumerate(cells) if AMBIGUOUS.fullmatch(cell)), None)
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
