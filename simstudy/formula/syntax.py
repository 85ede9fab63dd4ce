"""Text to a tree. Python's own parser will not do: it has `^` as xor and `lambda` as a keyword."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NoReturn

from simstudy import limits
from simstudy.errors import Invalid, shown


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Name:
    """`sigma`; or, in a claim, `mle.coefs[0]`, whose member is `coefs[0]`."""

    name: str
    member: str | None = None


@dataclass(frozen=True)
class Operation:
    """`+ - * / ^ == != < <= > >= and or` on two arguments; `neg` and `not` on one."""

    operator: str
    args: tuple["Node", ...]


@dataclass(frozen=True)
class Call:
    """`f(a, b)`. A list `[a, b]` is a call of `list`."""

    function: str
    args: tuple["Node", ...]


@dataclass(frozen=True)
class Slice:
    parts: tuple["Node | None", ...]


@dataclass(frozen=True)
class Index:
    """`args[0][args[1], args[2], ...]`."""

    args: tuple["Node", ...]


Node = Number | Name | Operation | Call | Slice | Index

# What a word processor or a paper puts in place of the keyboard's signs.
TYPESET = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "·": "*", "÷": "/", "≤": "<=", "≥": ">=", "≠": "!="}
    | {"²": "^2", "³": "^3", "⁴": "^4", "∞": "inf", "π": "pi"}
)
# A dot before a digit belongs to the name, for the sake of estimators such as `ridge_0.1`.
_WORD = r"(?:`[^`]+`|[^\W\d]\w*(?:\.[0-9]\w*)*)"
_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:[0-9](?:_?[0-9])*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<name>{_WORD})(?:\.(?P<member>{_WORD}(?:\[[^\]]*\])?))?"
    r"|(?P<sign>\*\*|[=!<>]=|\S))"
)
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_BINDING = {"or": 1, "and": 2, **dict.fromkeys(_COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6}
_NOT, _SIGN = 3, 7


@lru_cache(maxsize=4096)
def parse(text: str) -> Node:
    """The tree of a formula. Raises `Invalid`, saying where the text stops making sense."""
    parser = _Parser(text)
    tree = parser.expression()
    if parser.next != "":
        parser.fail("an operator such as + or *")
    return tree


def walk(node: Node) -> Iterator[Node]:
    """The node and everything below it."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Slice):
            waiting.extend(part for part in node.parts if part is not None)
        elif not isinstance(node, Number | Name):
            waiting.extend(reversed(node.args))


def entry_names(name: str, shape: Sequence[int]) -> tuple[str, ...]:
    """`cov[0,0]`, `cov[0,1]`, ... in the order of `ravel`; just `name` for an empty shape."""
    if not shape:
        return (name,)
    return tuple(f"{name}[{','.join(map(str, at))}]" for at in product(*map(range, shape)))


def _token(match: re.Match[str]) -> Number | Name | str:
    if match["number"]:
        return Number(float(match["number"]))
    if match["sign"]:
        return "^" if match["sign"] == "**" else match["sign"]
    if match["name"] in ("and", "or", "not") and not match["member"]:
        return match["name"]
    member = match["member"] and match["member"].replace("`", "")
    return Name(match["name"].strip("`"), member)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.position, self.depth = text, 0, 0
        self.matches = list(_TOKEN.finditer(text.translate(TYPESET).rstrip()))
        if len(self.matches) > limits.FORMULA_TOKENS:
            raise Invalid(f"{shown(text)} is too long: the limit is {limits.FORMULA_TOKENS} tokens")
        self.tokens = [*map(_token, self.matches), ""]

    @property
    def next(self) -> Number | Name | str:
        return self.tokens[self.position]

    def accept(self, sign: str) -> bool:
        found = self.next == sign
        self.position += found
        return found

    def fail(self, wanted: str) -> NoReturn:
        found = "the end" if self.next == "" else shown(self.matches[self.position][0].strip())
        hint = "; write == to compare" if self.next == "=" else ""
        raise Invalid(f"cannot read {shown(self.text)}: expected {wanted}, found {found}{hint}")

    def expression(self, floor: int = 0) -> Node:
        self.depth += 1
        if self.depth > limits.FORMULA_DEPTH:
            raise Invalid(f"{shown(self.text)} is nested more than {limits.FORMULA_DEPTH} deep")
        left, compared = self.prefixed(), None
        while isinstance(operator := self.next, str) and _BINDING.get(operator, 0) > floor:
            self.position += 1
            right = self.expression(_BINDING[operator])
            if operator in _COMPARISONS and compared is not None:  # 5 <= n <= 30
                left = Operation("and", (left, Operation(operator, (compared, right))))
            else:
                left = Operation(operator, (left, right))
            compared = right if operator in _COMPARISONS else None
        self.depth -= 1
        return left

    def prefixed(self) -> Node:
        if self.accept("not"):
            return Operation("not", (self.expression(_NOT),))
        if self.accept("-"):
            return Operation("neg", (self.expression(_SIGN),))
        if self.accept("+"):
            return self.expression(_SIGN)
        node = self.atom()
        while self.accept("["):
            node = Index((node, *self.items("]", slices=True)))
        return Operation("^", (node, self.expression(_SIGN))) if self.accept("^") else node

    def atom(self) -> Node:
        if self.accept("("):
            inner = self.expression()
            if not self.accept(")"):
                self.fail("')'")
            return inner
        if self.accept("["):
            return Call("list", self.items("]"))
        if isinstance(token := self.next, str):
            self.fail("a number, a name or '('")
        self.position += 1
        if isinstance(token, Name) and token.member is None and self.accept("("):
            return Call(token.name, self.items(")"))
        return token

    def items(self, closing: str, slices: bool = False) -> tuple[Node, ...]:
        found = [self.subscript() if slices else self.expression()]
        while self.accept(","):
            found.append(self.subscript() if slices else self.expression())
        if not self.accept(closing):
            self.fail(f"'{closing}'")
        return tuple(found)

    def subscript(self) -> Node:
        first = None if self.next == ":" else self.expression()
        parts = [first]
        while len(parts) < 3 and self.accept(":"):
            parts.append(None if self.next in (":", ",", "]") else self.expression())
        return first if first is not None and len(parts) == 1 else Slice(tuple(parts))
