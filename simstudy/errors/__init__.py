"""This module defines the errors that the user sees, and words their messages."""

from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from typing import Any

Place = tuple[str | int, ...]
"""A place is the keys and list positions that lead to a value, as in ("params", "sigma")."""

MOST_LISTED = 24  # names in one message; more would hide the rest of it
LONGEST_QUOTE = 80  # characters of a value that a message repeats, which is about one line
LONGEST_COMPARED = 100  # characters of a name that are compared, so that huge input stays quick
# A name of up to SHORT_NAME letters is one edit away from too many others to guess which was meant.
# A name of LONG_NAME letters or more can still be recognised after two edits.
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
    """One value of the input is wrong.

    `place` leads to the value from whatever was being read. Each enclosing reader adds its own keys
    in front.
    """

    def __init__(self, message: str, place: Place = ()) -> None:
        super().__init__(message)
        self.place = place

    def under(self, *keys: str | int) -> "Invalid":
        """Return the same error, with `keys` in front of its place."""
        return Invalid(str(self), (*keys, *self.place))


class UndefinedName(Invalid):
    """A formula uses a `name` that is not defined."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


def undefined_name_behind(error: BaseException | None) -> str | None:
    """Return the undefined name that led to an error, however readers have since reworded it."""
    while error is not None and not isinstance(error, UndefinedName):
        error = error.__context__
    return error.name if error else None


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Return the message for a name that does not exist.

    It suggests the name that was probably meant, or else lists the choices. `kind` says what was
    looked for, such as "estimator".
    """
    names, typed = list(known), str(name)[:LONGEST_COMPARED]
    message = f"unknown {kind} {shown(name)}"
    if meant := misspelt(typed, names):
        return f"{message}; did you mean '{meant}'?"
    if len(names) > MOST_LISTED:
        names.sort(key=lambda each: -SequenceMatcher(None, typed.lower(), each.lower()).ratio())
    return f"{message}; choose from {listed(names)}" if names else f"{message}; there are none here"


def misspelt(name: str, known: Iterable[str]) -> str | None:
    """Return the known name of which `name` is a typing error, or None.

    Names that are merely alike often mean different things, so these are not typing errors:
    `binomial` for `multinomial`, a short name with one letter changed (`mle` for `mse`), and a name
    with other digits (`x1` for `x2`).
    """
    typed = name.lower()
    distances = {}
    for each in known:
        other = each.lower()
        if abs(len(typed) - len(other)) > 2 or _digits(typed) != _digits(other):
            continue
        if min(len(typed), len(other)) >= LONG_NAME and typed[0] == other[0]:
            allowed = 2
        elif max(len(typed), len(other)) > SHORT_NAME or sorted(typed) == sorted(other):
            allowed = 1
        else:
            allowed = 0
        if (count := _edit_distance(typed, other, allowed)) <= allowed:
            distances[each] = count
    return min(distances, key=distances.__getitem__, default=None)


def _digits(name: str) -> list[str]:
    return [character for character in name if character.isdigit()]


def _edit_distance(a: str, b: str, most: int) -> int:
    """Return the edit distance from a to b, or any number over `most` if it is larger.

    An edit adds, drops or changes a letter, or swaps two.
    """
    while a and b and a[0] == b[0]:
        a, b = a[1:], b[1:]
    if not (a and b) or most == 0:
        return max(len(a), len(b))
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[:2] == b[1::-1]:
        rests.append((a[2:], b[2:]))
    return 1 + min(_edit_distance(*rest, most - 1) for rest in rests)


def listed(names: Iterable[str], most: int = MOST_LISTED) -> str:
    """Join names with commas, and cut the list short when there are many."""
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")


def shown(value: object) -> str:
    """Return a value as a message quotes it: text in quotes, and anything long cut short."""
    if value is None:
        return "empty"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.15g}"
    text = repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= LONGEST_QUOTE else text[: LONGEST_QUOTE - 3] + "..."


def as_text(value: Any) -> str:
    """Return a value from a config as one line of YAML, without quotes."""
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
