"""This module declares the values that a config may give, and checks what the user wrote.

A `Param` declares one value, and its `Domain` says what that value may be. The same declarations
serve a model's params, an estimator's options and the config's own keys. The catalogue and the
JSON Schema for editors are written from them.
"""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from simstudy.errors import Invalid, misspelt, shown, unknown
from simstudy.formula import Formula

REQUIRED: Any = ...
"""A `Param` with this as its default must be given."""


@dataclass(frozen=True)
class Scope:
    """A scope is what a value may refer to: `n` and params by name, and files beside the config.

    `estimator` reads a nested estimator entry, such as a bootstrap's `of`, and returns a function
    from a `Cell` to an `Estimator`. `code` holds the user's functions.
    """

    variables: Mapping[str, Any] = field(default_factory=dict)
    folder: Path = Path()
    estimator: Callable[[Any], Any] | None = None
    code: Any = None

    def data_file(self, written: str) -> Path:
        """Return the path of a data file, and note it so that a later change to it is noticed."""
        path = self.folder / Path(written).expanduser()
        if self.code:
            self.code.note_data_file(path)
        return path


class Drawn(float):
    """A drawn number stands for a param that differs by replication.

    Its value as a float is NaN, and `formula` is the formula that gives it in each replication.
    """

    formula: str

    def __new__(cls, formula: str) -> "Drawn":
        number = super().__new__(cls, math.nan)
        number.formula = formula
        return number

    def __reduce__(self) -> tuple[Any, ...]:
        return Drawn, (self.formula,)


def drawn_entries(formula: str, shape: tuple[int, ...]) -> Any:
    """Return a `Drawn` for a formula of one number, or nested lists of them for an array."""
    if not shape:
        return Drawn(formula)
    return [drawn_entries(f"({formula})[{at}]", shape[1:]) for at in range(shape[0])]


def is_drawn(value: Any) -> bool:
    """Return whether a value is a `Drawn`, or a list that holds one."""
    return any(map(is_drawn, value)) if isinstance(value, list) else isinstance(value, Drawn)


class Domain(Protocol):
    """A domain is the set of values that a param may take."""

    def read(self, value: Any, name: str, scope: Scope) -> Any:
        """Return the value in the form that code uses. Raises `Invalid`."""

    def describe(self) -> str:
        """Return the rule in words that can follow "it must be"."""

    def schema(self) -> dict[str, Any]:
        """Return the JSON Schema of one value."""


def refuse(name: str, value: Any, rule: str) -> Invalid:
    """Return the error "NAME is VALUE; it must be RULE", for the caller to raise."""
    return Invalid(f"{name} is {shown(value)}; it must be {rule}")


@dataclass(frozen=True)
class Number:
    """This domain holds the numbers from `low` to `high`, which may be written as formulas.

    `closed` says whether `low` and `high` are themselves allowed. Whole numbers are read as ints,
    and all others as floats.
    """

    low: float = -math.inf
    high: float = math.inf
    closed: tuple[bool, bool] = (False, False)
    whole: bool = False

    def read(self, value: Any, name: str, scope: Scope) -> Any:
        number = evaluated(value, name, scope) if isinstance(value, str) else value
        if isinstance(number, bool) or not isinstance(number, int | float | np.number):
            raise refuse(name, number, self.describe())
        if not self.contains(number):
            raise refuse(name, number, self.describe())
        return int(number) if self.whole else float(number)

    def contains(self, number: Any) -> Any:
        """Return whether a number is allowed; or, for an array, whether each of its entries is."""
        above = number >= self.low if self.closed[0] else number > self.low
        below = number <= self.high if self.closed[1] else number < self.high
        return above & below & (number % 1 == 0 if self.whole else True)

    def describe(self) -> str:
        low, high = (f"{end:,.0f}" if self.whole else f"{end:g}" for end in (self.low, self.high))
        rules = []
        if self.low > -math.inf:
            rules.append(f"at least {low}" if self.closed[0] else f"above {low}")
        if self.high < math.inf:
            rules.append(f"at most {high}" if self.closed[1] else f"below {high}")
        rule = " and ".join(rules)
        if self.whole:
            return f"a whole number, {rule}" if rule else "a whole number"
        return rule or ("a number" if any(self.closed) else "a finite number")

    def schema(self) -> dict[str, Any]:
        return {"type": ["number", "string"]}


def whole(low: int, high: float = math.inf) -> Number:
    """Return the domain of the whole numbers from `low` to `high`, with both included."""
    return Number(low, high, (True, high < math.inf), whole=True)


REAL = Number()
POSITIVE = Number(0)
NON_NEGATIVE = Number(0, closed=(True, False))
PROBABILITY = Number(0, 1, (True, True))


def evaluated(text: str, name: str, scope: Scope) -> Any:
    """Return the value of a formula, as a float or as nested lists.

    Raises `Invalid` if it is not a formula, or if it names a param that differs by replication.
    """
    if re.fullmatch(r"\s*[-−+]?[\d.]+(,[\d.]+)+\s*", text):
        raise Invalid(
            f"{name} is {shown(text)}; a comma cannot be part of a number: write 1000 or 0.5, "
            "and put a list in [ ]"
        )
    try:
        formula = Formula(text)
        if drawn := sorted(each for each in formula.names if is_drawn(scope.variables.get(each))):
            raise Invalid(f"{drawn[0]} differs by replication, and this must be the same in all")
        return formula(scope.variables).tolist()
    except Invalid as error:
        raise Invalid(f"{name}: {error}") from None


@dataclass(frozen=True)
class Choice:
    """This domain holds a few words. Capitals are ignored, and a hyphen counts as an underscore."""

    words: tuple[str, ...]

    def read(self, value: Any, name: str, scope: Scope) -> str:
        word = str(value).strip().lower().replace("-", "_")
        if word not in self.words:
            raise Invalid(unknown(name, value, self.words))
        return word

    def describe(self) -> str:
        return "one of " + ", ".join(self.words)

    def schema(self) -> dict[str, Any]:
        return {"enum": list(self.words)}


@dataclass(frozen=True)
class Custom:
    """This domain holds whatever `reader(value, name, scope)` accepts.

    `rule` says what that is, in words that can follow "it must be".
    """

    reader: Callable[[Any, str, Scope], Any]
    rule: str
    json_schema: Mapping[str, Any] = field(default_factory=dict)

    def read(self, value: Any, name: str, scope: Scope) -> Any:
        return self.reader(value, name, scope)

    def describe(self) -> str:
        return self.rule

    def schema(self) -> dict[str, Any]:
        return dict(self.json_schema)


def _flag(value: Any, name: str, scope: Scope) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "on", "false", "no", "off"):
        raise refuse(name, value, "true or false")
    return word in ("true", "yes", "on")


def _text(value: Any, name: str, scope: Scope) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | Path) or value == "":
        raise refuse(name, value, "text; put it in quotes")
    return str(value)


def _formula(value: Any, name: str, scope: Scope) -> Formula:
    return Formula(_text(value, name, scope))


FLAG = Custom(_flag, "true or false", {"type": "boolean"})
TEXT = Custom(_text, "text", {"type": ["string", "number"]})
COLUMN = Custom(_text, "the name of a column", {"type": ["string", "number"]})
FORMULA = Custom(_formula, "a formula", {"type": ["string", "number"]})
ANY = Custom(lambda value, name, scope: value, "anything")


@dataclass(frozen=True)
class Param:
    """A param declares one value in `domain`, or a vector (`ndim` 1) or a matrix (2) of them.

    Vectors and matrices of numbers are read as arrays, and those of other values as tuples. `ndim`
    may be a function of the values written beside this one. A default of None makes the value
    optional.
    """

    about: str
    domain: Domain = REAL
    default: Any = REQUIRED
    ndim: int | Callable[[Mapping[str, Any]], int] = 0

    def dimensions(self, beside: Mapping[str, Any]) -> int:
        """Return the number of dimensions, given the values that are written beside this one."""
        return self.ndim(beside) if callable(self.ndim) else self.ndim

    def read(self, value: Any, name: str, scope: Scope, beside: Mapping[str, Any]) -> Any:
        """Return the written value in the form that code uses. Raises `Invalid`."""
        ndim = self.dimensions(beside)
        entries = self._entries(value, name, scope, ndim)
        if ndim == 0 or not isinstance(self.domain, Number):
            return entries
        if ndim > 1 and len({len(row) for row in entries}) > 1:
            raise refuse(name, value, "a matrix, with rows of one length")
        try:
            array = np.array(entries)
        except ValueError:
            raise refuse(name, value, "a list of matrices of one size") from None
        array.flags.writeable = False
        return array

    def _entries(self, value: Any, name: str, scope: Scope, ndim: int) -> Any:
        """Return the value as tuples nested `ndim` deep. A lone value is a vector of one entry."""
        if ndim == 0:
            return self.domain.read(value, name, scope)
        if isinstance(value, str) and isinstance(self.domain, Number):
            value = evaluated(value, name, scope)
        if isinstance(value, np.ndarray):
            value = value.tolist()
        if not isinstance(value, list | tuple):
            if ndim > 1:
                raise refuse(name, value, "a matrix, such as [[1, 0], [0, 1]]")
            value = [value]
        if not value:
            raise refuse(name, value, "a list with at least one entry")
        entries = []
        for position, entry in enumerate(value):
            try:
                entries.append(self._entries(entry, f"{name}[{position}]", scope, ndim - 1))
            except Invalid as error:
                raise error.under(position) from None
        return tuple(entries)


def _raise(error: Invalid) -> None:
    raise error


def _perhaps_meant(name: str, declared: Collection[str], hint: str | None) -> set[str]:
    """Return the declared names for which an unknown name may have been written.

    They are those that its hint mentions, or else the one that it misspells, or else any of them.
    """
    if hint:
        return {*re.findall(r"\w+", hint)} & {*declared}
    correct = misspelt(name, declared)
    return {correct} if correct else {*declared}


def read_all(
    declared: Mapping[str, Param],
    given: Any,
    scope: Scope,
    kind: str = "key",
    report: Callable[[Invalid], None] = _raise,
    name_hints: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Return every declared value from the mapping `given`, with defaults filled in.

    Each error goes to `report`, which by default raises it, and the faulty value is left out.
    `kind` is what messages call the names, such as "param". `name_hints` has advice for names that
    people use in place of the declared ones.
    """
    if not isinstance(given, Mapping):
        report(Invalid(f"expected lines of `{kind}: value` here, and found {shown(given)}"))
        return {}
    values: dict[str, Any] = {}
    meant: set[str] = set()  # a name that was given wrongly is not also reported as missing
    for name in given:
        if name not in declared:
            if hint := (name_hints or {}).get(name):
                message = f"there is no {kind} '{name}' here; {hint}"
            else:
                message = unknown(kind, name, declared)
            meant |= _perhaps_meant(str(name), declared, hint)
            report(Invalid(message, (name,)))
    for name, param in declared.items():
        try:
            value = given.get(name)
            blank = value is None or (isinstance(value, list) and not value and param.ndim == 1)
            if name in given and not (blank and param.default is None):
                values[name] = param.read(value, name, scope, given)
            elif param.default is not REQUIRED:
                values[name] = param.default
            elif name not in meant:
                raise Invalid(f"the {kind} '{name}' is missing: {param.about}")
        except Invalid as error:
            report(error.under(name))
    return values
