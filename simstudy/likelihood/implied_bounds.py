"""This module finds the bounds on params beyond which a formula is undefined."""

import math
from collections.abc import Iterator, Sequence

from simstudy.formula import Call, Name, Node, NumberLiteral, Operation, Subscript, parse, walk
from simstudy.formula.ranges import Range


def implied_bounds(nodes: Sequence[Node]) -> dict[str, Range]:
    """Return, by name, the range that a formula's `nodes` leave to each variable.

    `log(p)` puts p above 0, and `log(1 - p)` below 1. So do `sqrt`, `gamma` and `lgamma`, and a
    power such as `p^x` that is a factor inside `log`. A formula that chooses with `where` may use
    each of those for some values only, and implies nothing.
    """
    found: dict[str, Range] = {}
    calls = [node for node in nodes if isinstance(node, Call)]
    if any(call.function == "where" for call in calls):
        return found
    for call in calls:
        positive = []
        if call.function in ("log", "sqrt", "gamma", "lgamma"):
            positive.append(call.args[0])
        if call.function == "log":
            positive += _bases_of_varying_powers(call.args[0])
        for name, (low, high) in filter(None, map(_range_where_positive, positive)):
            known = found.get(name, (low, high))
            found[name] = max(low, known[0]), min(high, known[1])
    return found


def _bases_of_varying_powers(product: Node) -> Iterator[Node]:
    """Yield the base of each factor of the product that is a power with x in its exponent.

    A negative base would change the product's sign, or leave it undefined, as x varies.
    """
    match product:
        case Operation("*" | "/", factors):
            for factor in factors:
                yield from _bases_of_varying_powers(factor)
        case Operation("^", (_, Operation("*", (NumberLiteral(multiple), _)))) if multiple % 2 == 0:
            return  # an even power hides the sign
        case Operation("^", (base, exponent)) if Name("x") in walk(exponent):
            yield base


def _range_where_positive(node: Node) -> tuple[str, Range] | None:
    """Return the variable of `p`, `2 * p`, `p / 2`, `1 - p` or `p[x]`, with its range.

    The range is where that expression is positive. Any other expression gives None.
    """
    ends = (0.0, math.inf)
    if isinstance(node, Operation) and node.operator == "*":
        has_constant = isinstance(node.args[0], NumberLiteral) or node.args[0] == Name("pi")
        node = node.args[1] if has_constant else node
    if (
        isinstance(node, Operation)
        and node.operator == "/"
        and isinstance(node.args[1], NumberLiteral)
    ):
        node = node.args[0]
    if isinstance(node, Operation) and node.operator == "-" and node.args[0] == parse("1"):
        node, ends = node.args[1], (-math.inf, 1.0)
    if isinstance(node, Subscript) and node.args[1:] == (Name("x"),):
        node = node.args[0]
    return (node.name, ends) if isinstance(node, Name) else None
