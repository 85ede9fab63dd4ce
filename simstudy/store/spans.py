"""A span is the range of replications that a pass over a cell handles at one time."""

from typing import Any, NamedTuple, Protocol


class Span(NamedTuple):
    """A span covers the replications from `start` up to `stop`."""

    start: int
    stop: int


class Fields(Protocol):
    """This gives the fields of one series, which `Replications` lists, from memory or disk."""

    def field(self, name: str, span: Span) -> Any:
        """Return a field in a span of replications, or None if the series never has it."""

    def has(self, name: str) -> bool:
        """Return whether any replication has a field."""

    def surely_finite(self, name: str) -> bool:
        """Return whether a field is known, without a pass, to be finite in every replication."""
