"""This module makes the streams of random numbers.

A stream is seeded by its purpose and its replication's number, never by when or where it is used.
That is why results are the same for any number of workers, and after any interruption.
"""

from hashlib import blake2b

import numpy as np


class Stream(np.random.Generator):
    """A stream is the NumPy generator for one purpose (`key`) at one replication (`position`).

    Code that works on a whole block draws from it as from any generator. Code that works on one
    data set at a time asks for each row's own stream, so that any range of rows gives the same
    draws.
    """

    def __init__(self, key: str, position: int = 0) -> None:
        super().__init__(np.random.SFC64(0))
        self.key = key
        self.seek(position)

    def seek(self, position: int) -> "Stream":
        """Start afresh at a replication. Setting the state takes a tenth of the time of seeding."""
        self.position = position
        set_state(self.bit_generator, self.entropy(0, "block"))
        return self

    def entropy(self, row: int, purpose: str) -> bytes:
        """Return 32 bytes that belong to the replication `row` places after this position."""
        label = f"{self.key} {purpose} {self.position + row}"
        return blake2b(label.encode(), digest_size=32).digest()

    def generator(self, row: int = 0) -> np.random.Generator:
        """Return a plain NumPy generator that belongs to one row, for the user's code."""
        words = np.frombuffer(self.entropy(row, "row"), "<u4")
        return np.random.Generator(np.random.SFC64(np.random.SeedSequence(words)))

    def at(self, row: int) -> "Stream":
        """Return this stream, placed `row` replications further on."""
        return Stream(self.key, self.position + row)

    def uniforms(self, rows: int, count: int, purpose: str) -> np.ndarray:
        """Return rows × `count` uniform numbers in [0, 1).

        A replication gets the same numbers, whichever range of rows it is drawn in.
        """
        seed = blake2b(f"{self.key} uniforms {purpose}".encode(), digest_size=16).digest()
        bits = np.random.PCG64DXSM(int.from_bytes(seed, "little"))
        return np.random.Generator(bits.advance(self.position * count)).random((rows, count))

    def subdivided(self, count: int, first: int, purpose: int) -> "Stream":
        """Return a stream with `count` positions for each replication, such as one per resample.

        It starts at this replication's position number `first`.
        """
        return Stream(f"{self.key} part {purpose}", self.position * count + first)

    def child(self, row: int = 0, number: int = 0) -> "Stream":
        """Return an independent stream, for fits that are made inside a fit."""
        return Stream(self.entropy(row, f"child {number}").hex())

    def sibling(self, name: str) -> "Stream":
        """Return the stream of another estimator at this position.

        An estimator's key is that of its cell, a space, and its own name.
        """
        return Stream(f"{self.key.partition(' ')[0]} {name}", self.position)


def set_state(bits: np.random.BitGenerator, entropy: bytes) -> None:
    """Set the state of an SFC64 generator to 32 bytes, which must already be well mixed."""
    state = {"state": np.frombuffer(entropy, "<u8")}
    bits.state = {"bit_generator": "SFC64", "state": state, "has_uint32": 0, "uinteger": 0}
