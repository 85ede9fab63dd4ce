"""This module checks that data are n numbers each, where the model does not promise it."""

import numpy as np
from numpy import ndarray

from simstudy.core.model import Block


def is_single_numbers(block: Block, n: int) -> bool:
    return isinstance(block.data, ndarray) and block.data.shape[1:] == (n,)


def as_single_numbers(block: Block, n: int) -> tuple[Block, dict[str, ndarray]]:
    """Return the block as rows × n, and a failure for each data set of another shape.

    Zeros stand in for those.
    """
    if is_single_numbers(block, n):
        return block, {}
    sets = block.data if isinstance(block.data, list | ndarray) else [None] * block.rows
    fits = np.array([isinstance(each, ndarray) and each.shape == (n,) for each in sets])
    data = [each if ok else np.zeros(n) for each, ok in zip(sets, fits, strict=True)]
    return Block(np.array(data, float)), {"the data are not n numbers": ~fits}
