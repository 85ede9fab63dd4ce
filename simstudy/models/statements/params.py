"""This module finds the range and the dimensions of each param from its uses in statements."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from simstudy.core.params import NON_NEGATIVE, POSITIVE, REAL, Number, Param
from simstudy.formula import Call, Name, Node, NumberLiteral, Operation, Subscript
from simstudy.models._written_params import bounded_by, depth
from simstudy.models.statements.program import OVER_ENTRIES, Program, is_step

ABOUT = "no statement defines it, so give it a value in `params`, or draw it before it is used"
DOMAINS_OF_FUNCTIONS = {
    **dict.fromkeys(("log", "log2", "log10", "lgamma"), POSITIVE),
    **dict.fromkeys(("logit", "normal_quantile"), Number(0, 1)),
    "sqrt": NON_NEGATIVE,
}
NON_NEGATIVE_FUNCTIONS = ("exp", "expit", "sqrt", "abs", "normal_cdf")


def declared_params(
    program: Program, bounds: Mapping[str, tuple[float, float]]
) -> dict[str, Param]:
    """Declare the statements' params. The user's `bounds` take the place of the implied ones."""
    domains = _ImpliedDomains(program).found | {k: bounded_by(*v) for k, v in bounds.items()}
    dimensions = _dimensions(program)
    return {
        name: Param(
            ABOUT, domains.get(name, REAL), ndim=partial(depth, name, *dimensions.get(name, (0, 0)))
        )
        for name in program.params
    }


def _dimensions(program: Program) -> dict[str, tuple[int, int]]:
    """Return the least and the most dimensions that each name can have, by how it is used."""
    nodes = list(program.reachable([node for step in program.steps for node in step.nodes]))
    vectors = [draw.call.arguments[name] for draw in program.draws for name in draw.call.vectors]
    summed = [
        node.args[0]
        for node in nodes
        if isinstance(node, Call) and node.function in OVER_ENTRIES and len(node.args) == 1
    ]
    found: dict[str, tuple[int, int]] = {}
    for formula in (*vectors, *summed):
        found |= dict.fromkeys(_names_outside_lists(program, formula), (0, 1))
    found |= {node.name: (1, 1) for node in vectors if isinstance(node, Name)}
    for node in nodes:
        if isinstance(node, Subscript) and isinstance(node.args[0], Name):
            found[node.args[0].name] = (len(node.args) - 1,) * 2
    return found


def _names_outside_lists(program: Program, node: Node) -> set[str]:
    if isinstance(node, Name):
        definition = program.definition(node.name)
        return _names_outside_lists(program, definition.value) if definition else {node.name}
    if isinstance(node, Operation) or (isinstance(node, Call) and node.function != "list"):
        return set().union(*(_names_outside_lists(program, arg) for arg in node.args))
    return set()


class _ImpliedDomains:
    """This carries each range that a formula must lie in back to the params in it.

    The factors of what must be positive are each taken to be positive. That is what people mean,
    and `bounds` can say otherwise.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.found: dict[str, Number] = {}
        self.required: set[tuple[str, Number]] = set()
        for draw in program.draws:
            arguments = draw.call.arguments
            for name, node in arguments.items():
                if isinstance(domain := draw.call.distribution.params[name].domain, Number):
                    self.require(node, domain)
            low, high = (arguments.get(str(e)) for e in draw.call.distribution.likelihood.support)
            if low and high and not draw.call.distribution.likelihood.discrete:
                self.require(Operation("-", (high, low)), POSITIVE)
        for node in program.reachable([node for draw in program.draws for node in draw.nodes]):
            match node:
                case Call(name, (argument,)) if name in DOMAINS_OF_FUNCTIONS:
                    self.require(argument, DOMAINS_OF_FUNCTIONS[name])
                case Operation("^", (base, power)) if self.is_fractional(power):
                    self.require(base, POSITIVE)

    def is_fractional(self, power: Node) -> bool:
        if (value := _constant(power)) is not None:
            return value % 1 != 0
        return isinstance(power, Operation | Name) and bool(self.program.params_in([power]))

    def require(self, node: Node, domain: Number) -> None:
        """Narrow the domains of a formula's params, so that the formula lies within `domain`."""
        match node:
            case Name(name) if name in self.program.params:
                self.found[name] = _intersection(self.found.get(name, REAL), domain)
            case Name(name) if (definition := self.program.definition(name)) is not None:
                if (name, domain) not in self.required:
                    self.required.add((name, domain))
                    self.require(definition.value, domain)
            case Subscript((array, *subscripts)) if not any(
                isinstance(s, NumberLiteral) for s in subscripts
            ):
                self.require(array, domain)
            case Call("list", entries) | Call("where", (_, *entries)):
                for entry in entries:
                    self.require(entry, domain)
            case Operation(operator, args) if not domain.whole:
                self.require_of_operation(operator, args, domain)

    def require_of_operation(self, operator: str, args: tuple[Node, ...], domain: Number) -> None:
        """Do as `require` does, for arithmetic with a constant, a square or a product."""
        first, last = _constant(args[0]), _constant(args[-1])
        if operator == "neg":
            self.require(args[0], _preimage(domain, -1, 0))
        elif operator in "+-" and first is not None:
            self.require(args[1], _preimage(domain, 1 if operator == "+" else -1, first))
        elif operator in "+-" and last is not None:
            self.require(args[0], _preimage(domain, 1, last if operator == "+" else -last))
        elif operator == "*" and first:
            self.require(args[1], _preimage(domain, first, 0))
        elif operator in "*/" and last:
            self.require(args[0], _preimage(domain, last if operator == "*" else 1 / last, 0))
        elif operator == "^" and last == 2 and 0 < domain.high < math.inf and domain.low < 0:
            root = math.sqrt(domain.high)
            self.require(args[0], Number(-root, root, (domain.closed[1],) * 2))
        elif operator in "*/" and domain.low >= 0:
            known = [arg for arg in args if not self.program.params_in([arg])]
            if args[0] != args[1] and all(map(self.is_non_negative, known)):
                for at, arg in enumerate(args):
                    may_be_0 = domain.closed[0] and not (operator == "/" and at == 1)
                    self.require(arg, NON_NEGATIVE if may_be_0 else POSITIVE)

    def is_non_negative(self, node: Node) -> bool:
        """Return whether a formula without params is known never to be negative."""
        match node:
            case NumberLiteral():
                return True
            case Name(name) if (definition := self.program.definition(name)) is not None:
                return self.is_non_negative(definition.value)
            case Name(name):
                draws = [draw for draw in self.program.draws if draw.name == name]
                if not draws:
                    return name in ("i", "n", "pi")
                call = draws[0].call
                low = call.distribution.likelihood.support[0]
                least = _constant(call.arguments.get(low)) if isinstance(low, str) else low
                return least is not None and least >= 0
            case Operation("+" | "*" | "/", args):
                return all(map(self.is_non_negative, args))
            case Operation("^", (base, power)):
                return self.is_non_negative(base) or _constant(power) == 2
        return is_step(node) if isinstance(node, Operation) else _is_non_negative_call(node)


def _is_non_negative_call(node: Node) -> bool:
    return isinstance(node, Call) and node.function in NON_NEGATIVE_FUNCTIONS


def _constant(node: Node | None) -> float | None:
    """Return the value of a number, a negated one or a fraction."""
    match node:
        case NumberLiteral(value):
            return value
        case Operation("neg", (inner,)) if (negated := _constant(inner)) is not None:
            return -negated
        case Operation("/", (above, NumberLiteral(below))) if (
            below and _constant(above) is not None
        ):
            return (_constant(above) or 0.0) / below
    return None


def _preimage(domain: Number, slope: float, shift: float) -> Number:
    """Return the x for which slope · x + shift lies in the domain."""
    low, high = ((end - shift) / slope + 0.0 for end in (domain.low, domain.high))
    if slope > 0:
        return replace(domain, low=low, high=high)
    return Number(high, low, domain.closed[::-1])


def _intersection(one: Number, other: Number) -> Number:
    low, is_low_open = max((each.low, not each.closed[0]) for each in (one, other))
    high, is_high_closed = min((each.high, each.closed[1]) for each in (one, other))
    return Number(low, high, (not is_low_open, is_high_closed), one.whole or other.whole)
