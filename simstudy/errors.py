"""What can go wrong, as the user is told it."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

Place = tuple[str | int, ...]
"""Keys and list positions that lead to a value in a config, such as ("params", "sigma")."""


class SimstudyError(Exception):
    """A run that could not finish. The message is complete without a traceback."""


class InputError(SimstudyError):
    """Bad input. Each line of the message names a place and a cause."""


class Invalid(InputError):
    """One bad value. `place` leads to it from whatever was being read; the reader adds the rest."""

    def __init__(self, message: str, place: Place = ()) -> None:
        super().__init__(message)
        self.place = place


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    names = list(known)
    by_case = {each.lower(): each for each in names}
    message = f"unknown {kind} {shown(name)}"
    if close := get_close_matches(str(name).lower()[:100], by_case, n=1):
        return f"{message}; did you mean '{by_case[close[0]]}'?"
    return f"{message}; choose from {listed(names)}" if names else f"{message}; there are none here"


def listed(names: Iterable[str], most: int = 24) -> str:
    """Names with commas between them, cut short when there are many."""
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")


def shown(value: object) -> str:
    """A value as a message quotes it."""
    if value is None:
        return "empty"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    text = repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= 80 else text[:77] + "..."


def as_text(value: Any) -> str:
    """A written value, much as it was written."""
    if isinstance(value, Mapping):
        if list(value) == ["formula"]:
            return as_text(value["formula"])
        return "{" + ", ".join(f"{key}: {as_text(each)}" for key, each in value.items()) + "}"
    if hasattr(value, "tolist"):
        return as_text(value.tolist())
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_text, value)) + "]"
    if isinstance(value, bool | float):
        return shown(value)
    return getattr(value, "__name__", None) or str(value)
