"""This module finds and seeds the random generators that the user's code keeps between calls.

Each worker has a copy of such a generator in the same state. Left alone, all of them would draw
the same numbers, and so would a run that is resumed.
"""

import pickle
import random
from contextlib import suppress
from typing import Any

import numpy as np

from simstudy.provenance.values import ValueDigests

Generator = np.random.Generator | np.random.RandomState | random.Random

LARGEST_SEARCHED = 1000  # items; a larger collection is data


def generators_in(value: Any) -> list[Generator]:
    """Return the generators that an object holds at any depth, other than the two global ones."""
    search = _GeneratorSearch()
    for function in (np.random.random, random.random):
        search.leave_out(getattr(function, "__self__", None))
    with suppress(RecursionError):
        search(value)
    return search.found


class _GeneratorSearch(ValueDigests):
    """This walks through an object as a digest does, to find generators, but passes over data."""

    def __init__(self) -> None:
        super().__init__()
        self.found: list[Generator] = []

    def _parts(self, value: Any) -> list[str]:
        if isinstance(value, Generator) and not isinstance(value, random.SystemRandom):
            self.found.append(value)
            return []
        if type(value) is np.ndarray and value.size > LARGEST_SEARCHED:
            return []
        if type(value) in (list, tuple, dict, set, bytes) and len(value) > LARGEST_SEARCHED:
            return []
        return super()._parts(value)


def state_of(generator: Generator) -> bytes:
    """Return a generator's state as bytes, which change whenever it is drawn from."""
    if isinstance(generator, np.random.Generator):
        return pickle.dumps(generator.bit_generator.state)
    return pickle.dumps(generator.__getstate__())


def seed(generator: Generator, entropy: bytes) -> None:
    """Put a generator of any of the three kinds in a state that depends on `entropy` alone."""
    words = np.frombuffer(entropy, "<u4")
    if isinstance(generator, random.Random):
        generator.seed(entropy)
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(words).state
    else:
        bits = generator._bit_generator
        generator.set_state(np.random.RandomState(type(bits)(words)).get_state(legacy=False))
