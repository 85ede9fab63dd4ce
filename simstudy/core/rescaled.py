"""This module lets a fit declare that some of its fields are rescalings of a shared statistic.

Both variances, the standard deviations and the standard error of the mean all follow from the sum
of squares. A long run then computes and stores that sum alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from simstudy.core.model import Block, Estimate
from simstudy.core.streams import Stream
from simstudy.formula.rescaling import Rescaling


@dataclass(frozen=True)
class Unscaled:
    """In this `estimate` of one target, each field of `rescalings` holds its statistic."""

    estimate: Estimate
    rescalings: Mapping[str, Rescaling]

    def rescaled(self) -> Estimate:
        """Return the estimate that this stands for."""
        fields: dict[str, Any] = {
            name: rescaling(getattr(self.estimate, name))
            for name, rescaling in self.rescalings.items()
        }
        return replace(self.estimate, **fields) if fields else self.estimate


class RescalingFit(ABC):
    """This fit draws no random numbers, and can leave its `rescalings`, by field, to the store.

    The declaration belongs to the fit and not to its estimator, so whatever wraps the fit drops it.
    """

    rescalings: Mapping[str, Rescaling]

    @abstractmethod
    def unscaled(self, block: Block) -> Unscaled:
        """Fit a block, but for the rescalings."""

    def __call__(self, block: Block, rng: Stream) -> Estimate:
        return self.unscaled(block).rescaled()
