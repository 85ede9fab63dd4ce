"""Drawing a block of data sets, and fitting a range of its replications."""

from collections.abc import Iterator

import numpy as np

from simstudy.engine.plan import block_at
from simstudy.model import Block, Estimate
from simstudy.streams import Stream
from simstudy.study.jobs import Job, Source

Piece = tuple[Estimate, int, int, int]
"""An estimate, the replication of its first row, and the range of replications to take from it."""


class BlockRunner:
    """Fits replications of one job in this process, keeping the block that it drew last."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.stream = Stream("")
        self.range = (0, 0)
        self.block: Block

    def draw(self, source: Source, start: int, stop: int) -> None:
        cell = self.job.cell
        if not (cell.model.rowwise and source.estimator.rowwise):
            start, stop = block_at(cell, start)
        if not self.range[0] <= start < stop <= self.range[1]:
            self.block = Block(())  # frees the last one first
            self.block = cell.draw(self.seek(self.job.key, start), stop - start)
            self.range = (start, stop)

    def seek(self, key: str, position: int) -> Stream:
        self.stream.key = key
        return self.stream.seek(position)

    def fit(self, source: Source, start: int, stop: int) -> Iterator[Piece]:
        with np.errstate(all="ignore"):
            self.draw(source, start, stop)
            first, block = self.range[0], self.block
            if source.estimator.rowwise and self.range != (start, stop):
                first, block = start, block[start - first : stop - first]
            elif (stride := source.estimator.stride) and stop + stride <= self.range[1]:
                block = block[: -(-(stop - first) // stride) * stride]
            estimate = source.estimator.fit(block, self.seek(source.stream, first))
        yield estimate, first, start, stop
