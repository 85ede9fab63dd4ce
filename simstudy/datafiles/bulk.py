"""This module reads a long text file quickly, with Arrow to split the cells and read numbers.

It takes only plain text, with a full row on each line, and leaves any other to the `csv` module.
"""

from collections.abc import Mapping
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from simstudy.datafiles import numerals
from simstudy.datafiles.builders import NumberBuilder, TextBuilder

BLOCK_CHARACTERS = 2**19  # how much text is in memory at once
PROOF_CELLS = 64  # how many cells of a block are searched for one that proves its decimal mark


def fill(
    stream: TextIO,
    delimiter: str,
    width: int,
    builders: Mapping[int, NumberBuilder | TextBuilder],
) -> list[str] | None:
    """Pass every row to the builders, which are given by the position of their column.

    Returns the last row. If the text is not plain it returns None, and the builders must be
    discarded.
    """
    names, last = list(map(str, range(width))), None
    options = (
        csv.ReadOptions(column_names=names, use_threads=False),
        csv.ParseOptions(delimiter=delimiter),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    while text := stream.read(BLOCK_CHARACTERS) + stream.readline():
        if not (text := text.strip("\n")):
            continue
        try:
            block = csv.read_csv(pa.BufferReader(text.encode()), *options).combine_chunks()
        except pa.ArrowInvalid:
            return None
        if not _is_plain(text, block, delimiter):
            return None
        for position, builder in builders.items():
            cells = block[position].chunk(0)
            if isinstance(builder, TextBuilder):
                coded = cells.dictionary_encode()
                builder.add_coded(coded.dictionary.to_pylist(), np.from_dlpack(coded.indices))
            elif numbers := _numbers(cells):
                builder.add_numbers(numbers)
            else:
                builder.add(cells.to_pylist())
        last = [column[-1].as_py() for column in block.columns]
    return last


def _is_plain(text: str, block: Any, delimiter: str) -> bool:
    """Return whether each line is a row that is not blank, and each quoted cell is well formed."""
    if block.num_rows != text.count("\n") + 1 or text.count('"') % 2:
        return False
    # The `csv` module skips the spaces at the start of a cell, and Arrow does not.
    if any(each in text for each in (("  ", " \n") if delimiter == " " else (' "',))):
        return False
    return pc.min(pc.binary_length(pc.utf8_trim_whitespace(block[0]))).as_py() > 0


def _numbers(cells: Any) -> numerals.ColumnNumbers | None:
    """Return the cells as numbers, or None if they need the careful reader in `numerals`.

    They do if they hold both a point and a comma, or anything but numbers and missing values.
    """
    sample = cells[:PROOF_CELLS].to_pylist()
    if pc.min(pc.binary_length(cells)).as_py() <= len("NA"):
        cells = pc.replace_substring_regex(cells, r"^(|NA|\.)$", "nan")
    marks = [mark for mark in ".," if pc.any(pc.match_substring(cells, mark)).as_py()]
    if len(marks) > 1:
        return None
    mark = "".join(marks)
    try:
        pointed = pc.replace_substring(cells, ",", ".") if mark == "," else cells
        values = np.from_dlpack(pointed.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    return numerals.ColumnNumbers(values, mark, bool(mark) and numerals.proved_mark(sample) == mark)
