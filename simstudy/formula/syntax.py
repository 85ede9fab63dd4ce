"""This module parses a formula's text into a tree, and writes a tree as text.

Python's own parser will not do, since it reads `^` as exclusive or and `lambda` as a keyword.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NoReturn

from simstudy.errors import Invalid, limits, shown
from simstudy.formula import hints


@dataclass(frozen=True)
class NumberLiteral:
    """A number literal is a number as it is written, without any sign."""

    value: float


@dataclass(frozen=True)
class Name:
    """A name is a variable such as `sigma`.

    In a claim it can have a member: that of `mle.coefs[0]` is `coefs[0]`.
    """

    name: str
    member: str | None = None


@dataclass(frozen=True)
class Operation:
    """An operation is `neg` or `not` of one argument, or an infix operator on two.

    Those are `+ - * / ^ == != < <= > >= and or`.
    """

    operator: str
    args: tuple["Node", ...]


@dataclass(frozen=True)
class Call:
    """A call is `f(a, b)`.

    A list `[a, b]` is a call of `list`, and `a if c else b` one of `where`.
    """

    function: str
    args: tuple["Node", ...]


@dataclass(frozen=True)
class Keyword:
    """A keyword is an argument given by name, as in `normal(0, sigma=2)`.

    `args` holds its one value.
    """

    name: str
    args: tuple["Node", ...]


@dataclass(frozen=True)
class Slice:
    """A slice is `start:stop` or `start:stop:step`. A part that is left out is None."""

    parts: tuple["Node | None", ...]


@dataclass(frozen=True)
class Subscript:
    """A subscript is `x[i, j]`. Its `args` are x, and then each index."""

    args: tuple["Node", ...]


Node = NumberLiteral | Name | Operation | Call | Keyword | Slice | Subscript

# A word processor or a paper puts these in place of the keyboard's signs.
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
_COMMENT = re.compile(r"(?m)(?:^|(?<=\s))#[^`\n]*$")  # a YAML block leaves these in the text
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# An operator binds more tightly than those with a lower precedence.
_PRECEDENCE = {"or": 1, "and": 2, **dict.fromkeys(_COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6}
_NOT, _SIGN, _POWER = 3, 7, 8
_RESERVED = ("and", "or", "not", "if", "else")


@lru_cache(maxsize=4096)
def parse(text: str) -> Node:
    """Return the tree of a formula. Raises `Invalid`, saying where the text stops making sense."""
    parser = _Parser(text)
    tree = parser.expression()
    if parser.next != "":
        parser.fail("an operator such as + or *")
    return tree


def unparse(node: Node | None, floor: int = 0) -> str:
    """Return text that parses to the tree. It is in brackets if its precedence is below `floor`."""
    match node:
        case NumberLiteral(value):
            return repr(value).removesuffix(".0")
        case Name(name, member):
            plain = name.replace(".", "_").isidentifier() or is_indicator(node)
            quoted = name if plain and name not in _RESERVED else f"`{name}`"
            return f"{quoted}.{member}" if member else quoted
        case Call(name, args):
            return f"{name}({', '.join(map(unparse, args))})"
        case Keyword(name, (value,)):
            return f"{name}={unparse(value)}"
        case Subscript((array, *subscripts)):
            return f"{unparse(array, _POWER + 1)}[{', '.join(map(unparse, subscripts))}]"
        case Slice(parts):
            return ":".join(map(unparse, parts))
        case Operation(operator, args):
            level = (_PRECEDENCE | {"not": _NOT, "neg": _SIGN, "^": _POWER})[operator]
            floors = (level + 1 if operator in _COMPARISONS else level, level + 1)
            if operator == "^":
                floors = (_POWER + 1, _SIGN)
            texts = [unparse(each, least) for each, least in zip(args, floors, strict=False)]
            sign = "^" if operator == "^" else f" {operator} "
            text = {"neg": "-", "not": "not "}.get(operator, "") + sign.join(texts)
            return f"({text})" if level < floor else text
    return ""


def is_indicator(node: Node) -> bool:
    """Return whether the node is like `observed(time)`, which names a column of 0s and 1s."""
    return isinstance(node, Name) and node.name.startswith("observed(")


def walk(node: Node) -> Iterator[Node]:
    """Yield the node and everything below it."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Slice):
            waiting.extend(part for part in node.parts if part is not None)
        elif not isinstance(node, NumberLiteral | Name):
            waiting.extend(reversed(node.args))


def entry_names(name: str, shape: Sequence[int]) -> tuple[str, ...]:
    """Return the entries' names, such as `cov[0,1]`, in the order of `ravel`.

    An empty shape gives just `name`.
    """
    if not shape:
        return (name,)
    return tuple(f"{name}[{','.join(map(str, at))}]" for at in product(*map(range, shape)))


def _token(match: re.Match[str]) -> NumberLiteral | Name | str:
    """Return a token. A sign or a reserved word is given as its text."""
    if match["number"]:
        return NumberLiteral(float(match["number"]))
    if match["sign"]:
        return "^" if match["sign"] == "**" else match["sign"]
    if match["name"] in _RESERVED and not match["member"]:
        return match["name"]
    member = match["member"] and match["member"].replace("`", "")
    return Name(match["name"].strip("`"), member)


class _Parser:
    """This is a precedence-climbing parser. Each method reads one kind of phrase, and returns it.

    The last token is "", which stands for the end of the text.
    """

    def __init__(self, text: str) -> None:
        self.text, self.position, self.depth = text, 0, 0
        self.matches = list(_TOKEN.finditer(_COMMENT.sub("", text).translate(TYPESET).rstrip()))
        if len(self.matches) > limits.FORMULA_TOKENS:
            raise Invalid(f"{shown(text)} is too long: the limit is {limits.FORMULA_TOKENS} tokens")
        self.tokens = [*map(_token, self.matches), ""]

    @property
    def next(self) -> NumberLiteral | Name | str:
        return self.tokens[self.position]

    def accept(self, sign: str) -> bool:
        """Step over the next token if it is this sign, and return whether it was."""
        if self.next != sign:
            return False
        self.position += 1
        return True

    def fail(self, wanted: str) -> NoReturn:
        """Raise `Invalid`, saying what was `wanted` in place of the next token."""
        found = "the end" if self.next == "" else shown(self.matches[self.position][0].strip())
        problem = f"cannot read {shown(self.text)}: expected {wanted}, found {found}"
        if self.next == "(" or not isinstance(self.next, str):
            raise Invalid(f"{problem}; a product needs its *, as in 2 * p * (1 - p)")
        if self.next in hints.SIGNS:
            raise Invalid(f"{problem}; {hints.SIGNS[self.next]}")
        raise Invalid(problem)

    def expression(self, floor: int = 0) -> Node:
        """Read operands that are joined by operators with a precedence above `floor`."""
        self.depth += 1
        if self.depth > limits.FORMULA_DEPTH:
            raise Invalid(f"{shown(self.text)} is nested more than {limits.FORMULA_DEPTH} deep")
        left, compared = self.operand(), None
        while isinstance(operator := self.next, str) and _PRECEDENCE.get(operator, 0) > floor:
            self.position += 1
            right = self.expression(_PRECEDENCE[operator])
            if operator in _COMPARISONS and compared is not None:  # 5 <= n <= 30
                left = Operation("and", (left, Operation(operator, (compared, right))))
            else:
                left = Operation(operator, (left, right))
            compared = right if operator in _COMPARISONS else None
        if floor == 0 and self.accept("if"):
            condition = self.expression()
            if not self.accept("else"):
                self.fail("`else`, as in a if condition else b")
            left = Call("where", (condition, left, self.expression()))
        self.depth -= 1
        return left

    def operand(self) -> Node:
        """Read one operand, with any sign or `not` before it and any subscript or power after."""
        if self.accept("not"):
            return Operation("not", (self.expression(_NOT),))
        if self.accept("-"):
            return Operation("neg", (self.expression(_SIGN),))
        if self.accept("+"):
            return self.expression(_SIGN)
        node = self.atom()
        while self.accept("["):
            node = Subscript((node, *self.items("]", self.subscript)))
        return Operation("^", (node, self.expression(_SIGN))) if self.accept("^") else node

    def atom(self) -> Node:
        """Read a number, a name, a call, a list or an expression in brackets."""
        if self.accept("("):
            inner = self.expression()
            if not self.accept(")"):
                self.fail("')'")
            return inner
        if self.accept("["):
            return Call("list", self.items("]", self.expression))
        if isinstance(token := self.next, str):
            self.fail("a number, a name or '('")
        self.position += 1
        return self.call(token) if isinstance(token, Name) and self.accept("(") else token

    def call(self, callee: Name) -> Node:
        """Read a call, from after its opening bracket. `observed(time)` is a column's name."""
        function = f"{callee.name}.{callee.member}" if callee.member else callee.name
        if callee.member and self.accept(")"):  # x.mean(), which is refused with advice later
            return Call(function, (Name(callee.name),))
        args = self.items(")", self.argument)
        if function != "observed":
            return Call(function, args)
        if len(args) > 1 or not isinstance(args[0], Name):
            raise Invalid(f"in {shown(self.text)}: observed takes one column, as in observed(time)")
        return Name(f"observed({args[0].name})")

    def argument(self) -> Node:
        if isinstance(name := self.next, Name) and self.tokens[self.position + 1] == "=":
            self.position += 2
            return Keyword(name.name, (self.expression(),))
        return self.expression()

    def items(self, closing: str, item: Callable[[], Node]) -> tuple[Node, ...]:
        """Read one or more items with commas between them, and then the `closing` bracket."""
        found = [item()]
        while self.accept(","):
            found.append(item())
        if not self.accept(closing):
            self.fail(f"'{closing}'")
        return tuple(found)

    def subscript(self) -> Node:
        first = None if self.next == ":" else self.expression()
        parts = [first]
        while len(parts) < 3 and self.accept(":"):
            parts.append(None if self.next in (":", ",", "]") else self.expression())
        return first if first is not None and len(parts) == 1 else Slice(tuple(parts))


def conjuncts(node: Node) -> list[Node]:
    """Return the parts of a condition that are joined by `and`."""
    if isinstance(node, Operation) and node.operator == "and":
        return [each for arg in node.args for each in conjuncts(arg)]
    return [node]
