"""This module matches the columns that were asked for to the names that a file has."""

from collections.abc import Sequence
from dataclasses import dataclass

from simstudy.errors import Invalid, shown, unknown


class MissingColumn(Invalid):
    """A file has no column of a name that was asked for."""


@dataclass(frozen=True)
class ColumnRequest:
    """A request says which columns are wanted. Its fields are the arguments of `read_table`."""

    columns: tuple[str, ...]
    as_text: frozenset[str] = frozenset()
    others: bool = False

    def count_in(self, header: Sequence[str]) -> int:
        """Return how many of the columns a header has."""
        return sum(bool(_matches(header, name)) for name in self.columns)

    def wants_text(self, name: str) -> bool:
        return name in self.as_text or name not in self.columns

    def positions(self, source: str, header: Sequence[str]) -> dict[str, int]:
        """Return where each column is in the header.

        Raises `Invalid` unless it is there just once.
        """
        names = [cell.strip() for cell in header]
        positions = {}
        for name in self.columns:
            if not (found := _matches(header, name)):
                raise MissingColumn(f"{source}: {unknown('column', name, filter(None, names))}")
            if len(found) > 1:
                raise Invalid(f"{source}: {len(found)} columns are named {shown(name)}; rename one")
            positions[name] = found[0]
        if self.others:
            taken = set(positions.values())
            positions |= {name: at for at, name in enumerate(names) if name and at not in taken}
            return dict(sorted(positions.items(), key=lambda item: item[1]))
        return positions


def _matches(header: Sequence[str], name: str) -> list[int]:
    """Return the positions of a name in a header. Case is ignored if there is no exact match."""
    exact = [at for at, cell in enumerate(header) if cell.strip() == name]
    return exact or [at for at, cell in enumerate(header) if cell.strip().lower() == name.lower()]
