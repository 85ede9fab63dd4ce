"""What can go wrong, as the user is told it."""

from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from typing import Any

Place = tuple[str | int, ...]
"""Keys and list positions that lead to a value in a config, such as ("params", "sigma")."""

MOST_LISTED = 24
# A name of up to 3 letters is one slip from too many others. One of 7 or more can bear two.
SHORT_NAME, LONG_NAME = 3, 7


class SimstudyError(Exception):
    """Work could not be finished. The message is complete without a traceback.

    Examples
    --------
    >>> try:
    ...     simstudy.maximize("x^2")
    ... except simstudy.SimstudyError as error:
    ...     print("has no maximum" in str(error))
    True
    """


class InputError(SimstudyError):
    """The input is wrong. Each line of the message names a place and a cause.

    It is a kind of `SimstudyError`, and covers a config, a data file and any wrong argument.

    Examples
    --------
    >>> try:
    ...     simstudy.run({"model": "exponential", "params": {"rate": -1}, "sample_sizes": 5})
    ... except simstudy.InputError as error:
    ...     print(error)
    config['params']['rate']: rate is -1; it must be above 0
    """


class Invalid(InputError):
    """One bad value. `place` leads to it from whatever was being read; the reader adds the rest."""

    def __init__(self, message: str, place: Place = ()) -> None:
        super().__init__(message)
        self.place = place


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that does not exist: what it misspells, or else the choices."""
    names, typed = list(known), str(name)[:100]
    message = f"unknown {kind} {shown(name)}"
    if meant := misspelt(typed, names):
        return f"{message}; did you mean '{meant}'?"
    if len(names) > MOST_LISTED:
        names.sort(key=lambda each: -SequenceMatcher(None, typed.lower(), each.lower()).ratio())
    return f"{message}; choose from {listed(names)}" if names else f"{message}; there are none here"


def misspelt(name: str, known: Iterable[str]) -> str | None:
    """The known name that this is a slip of the fingers for, if there is one.

    A name that is only alike means something else, as `binomial` and `multinomial` do. So do short
    ones that differ in a letter, as `mle` and `mse`, and any that differ in a digit.
    """
    typed = name.lower()
    slips = {}
    for each in known:
        other = each.lower()
        if abs(len(typed) - len(other)) > 2 or _digits(typed) != _digits(other):
            continue
        if min(len(typed), len(other)) >= LONG_NAME and typed[0] == other[0]:
            allowed = 2
        else:
            is_scrambled = sorted(typed) == sorted(other)
            allowed = int(max(len(typed), len(other)) > SHORT_NAME or is_scrambled)
        if (count := _slips(typed, other, allowed)) <= allowed:
            slips[each] = count
    return min(slips, key=slips.__getitem__, default=None)


def _digits(name: str) -> list[str]:
    return [character for character in name if character.isdigit()]


def _slips(a: str, b: str, most: int) -> int:
    """The fewest letters added, dropped, changed or swapped that turn a into b; or over `most`."""
    while a and b and a[0] == b[0]:
        a, b = a[1:], b[1:]
    if not (a and b) or most == 0:
        return max(len(a), len(b))
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[:2] == b[1::-1]:
        rests.append((a[2:], b[2:]))
    return 1 + min(_slips(*rest, most - 1) for rest in rests)


def listed(names: Iterable[str], most: int = MOST_LISTED) -> str:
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
