"""A range of replications, as a pass over a cell meets it."""

from typing import Any, NamedTuple, Protocol


class Span(NamedTuple):
    """The replications from `start` up to `stop`.

    Consecutive spans share `decoded`, in which readers keep the part of a file that they last read.
    """

    start: int
    stop: int
    decoded: dict[Any, Any]


class Fields(Protocol):
    """The fields of one series, which `Replications` describes, in memory or not."""

    def field(self, name: str, span: Span) -> Any:
        """A field in some replications. It is None if the series never has it."""

    def has(self, name: str) -> bool:
        """Whether any replication has a field."""

    def surely_finite(self, name: str) -> bool:
        """Whether a field is known, without a pass, to be finite in every replication."""
