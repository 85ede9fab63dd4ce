"""This module defines the names of the arrays that the store holds, and its arrays of text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy import ndarray

NUMBERS = ("value", "se", "lower", "upper", "p_value", "df")
MESSAGES = ("reason", "warning")

ArrayName = tuple[str, str, str]
"""An array is named by its source, its field and the source's name for the target."""


def name_of_statistic(statistic: str) -> ArrayName:
    """Return the name of the array of a statistic, which belongs to no source."""
    return "", "value", statistic


@dataclass(eq=False)
class Messages:
    """This is an array of reasons or warnings, held as small integers.

    The code 0 means no message. It is indexed like a NumPy array: one position gives a text or
    None, and a slice gives a view. `np.asarray` turns it into an array of objects.
    """

    codes: ndarray
    numbering: dict[str | None, int] = field(default_factory=lambda: {None: 0})
    """This has the code of each text, in rising order. It may have texts that do not occur."""

    @classmethod
    def blank(cls, shape: int | tuple[int, ...]) -> "Messages":
        """Return an array that has no messages."""
        return cls(np.zeros(shape, np.int32))

    @classmethod
    def from_texts(cls, texts: Iterable[str | None], positions: Any = slice(None)) -> "Messages":
        """Return the texts at some positions, or all of them. An empty text is no message."""
        found = cls.blank(0)
        found.codes = found._codes_of(texts)[positions]
        return found

    def _codes_of(self, texts: Iterable[str | None]) -> ndarray:
        known = self.numbering
        return np.array([known.setdefault(text or None, len(known)) for text in texts], np.int32)

    @property
    def given(self) -> ndarray:
        """Return a mask of the positions that have a message."""
        return self.codes != 0

    def mark(self, text: str, where: ndarray) -> None:
        """Put a message wherever a mask holds and there is none yet."""
        (code,) = self._codes_of([text])
        self.codes += np.logical_and(where, self.codes == 0) * code

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes

    def copy(self) -> "Messages":
        return Messages(self.codes.astype(np.int32), dict(self.numbering))

    def occurring(self) -> list[str]:
        """Return the distinct messages that occur."""
        texts = list[Any](self.numbering)
        return [texts[code] for code in np.unique(self.codes[self.given])]

    def by_text(self) -> Iterator[tuple[str, ndarray]]:
        """Yield each message that occurs, with its positions, in the order of their first."""
        if not len(positions := np.flatnonzero(self.given)):
            return
        codes, texts = self.codes[positions], list[Any](self.numbering)
        order = codes.argsort(kind="stable")
        groups = np.split(positions[order], np.flatnonzero(np.diff(codes[order])) + 1)
        for group in sorted(groups, key=lambda group: group[0]):
            yield texts[self.codes[group[0]]], group

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, key: Any) -> Any:
        codes = self.codes[key]
        return Messages(codes, self.numbering) if codes.ndim else list(self.numbering)[codes]

    def __setitem__(self, key: Any, other: "Messages | None") -> None:
        self.codes[key] = 0 if other is None else self._codes_of(other.numbering).take(other.codes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> ndarray:
        return np.array(list(self.numbering), object)[self.codes]


Array = ndarray | Messages
"""An array holds floats if its field is one of `NUMBERS`, and `Messages` otherwise."""
