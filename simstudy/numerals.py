"""Numbers as data files spell them: with a decimal point or a decimal comma, grouped or not."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np
from numpy import ndarray

from simstudy.errors import Invalid, shown

BLANK = {"", ".", "NA"}
MISSING = {"", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
MINUS = str.maketrans("−–", "--")
NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.ASCII)
SPACED = re.compile(r"[-+]?[1-9]\d{0,2}([ \u00a0\u202f'’]\d{3})+([.,]\d*)?")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
OTHER = {".": ",", ",": "."}
NAMES = {".": "point", ",": "comma"}


def read(cells: Sequence[str], beside: Iterable[Sequence[str]], delimiter: str) -> ndarray:
    """A column's cells as floats, NaN where missing. `Invalid` has the row as its place.

    A column has one decimal mark. The other mark groups thousands only where some cell proves it,
    as 1,234.5 does. If every cell is like 1,234, the columns `beside` it or the delimiter decide.
    """
    joined, mark, proof = "".join(cells), ".", None
    if "." in joined or "," in joined:
        proof = next((cell for cell in cells if _mark(_plain(cell))), None)
        mark = _mark(_plain(proof)) if proof else _settle([*map(_plain, cells)], beside, delimiter)
    groups = OTHER[mark]
    if joined.isascii() and groups not in joined and "_" not in joined:
        with suppress(ValueError):  # then `float` accepts just what the loop below does, sooner
            return np.array(["nan" if c in BLANK else c.replace(",", ".") for c in cells], float)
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
    """The decimal mark that this cell proves, if it proves one."""
    if EITHER.fullmatch(cell):
        return ""
    if match := GROUPED.fullmatch(cell):
        return OTHER[match[1]]
    if not NUMBER.fullmatch(cell.replace(",", ".")):
        return ""
    return "," if "," in cell else "." if "." in cell else ""


def _settle(cells: Sequence[str], beside: Iterable[Sequence[str]], delimiter: str) -> str:
    """The decimal mark of a column in which no cell proves one."""
    row = next((at for at, cell in enumerate(cells) if EITHER.fullmatch(cell)), None)
    if row is None:
        return "."
    mark = cells[row][-4]
    proofs = (_mark(_plain(cell)) for cell in chain.from_iterable(beside))
    if mark == next(filter(None, proofs), "," if delimiter == ";" else "."):
        return mark
    whole, part = cells[row].split(mark)
    raise Invalid(
        f"that could be {whole}{part} or {whole} and {part} thousandths; leave out thousands "
        f"marks, or give one number a fourth decimal ({cells[row]}0)",
        (row,),
    )
