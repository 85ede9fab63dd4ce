"""This module makes a measure from a formula such as `mean(upper < truth)`."""

from dataclasses import replace
from typing import Any

from simstudy.analysis.measures.record import (
    Aggregate,
    Combination,
    Measure,
    Quantile,
    Rate,
    Smooth,
)
from simstudy.analysis.measures.standard import STANDARD
from simstudy.analysis.placeholders import SIMULATED, has_simulated_term
from simstudy.errors import Invalid, shown
from simstudy.formula import (
    CONSTANTS,
    FUNCTIONS,
    TESTS,
    Call,
    Formula,
    Name,
    Node,
    NumberLiteral,
    Operation,
    Subscript,
    parse,
    takes_distribution,
    unparse,
    walk,
)

FIELDS = {
    "value": "signed estimate",
    "truth": "truth",
    "se": "se",
    "lower": "interval",
    "upper": "interval",
    "p_value": "p_value",
}
"""Each replication has a value of these names, if its series meets the need beside them."""

AGGREGATES = ("mean", "median", "quantile")
OF_A_VECTOR = (
    "sum",
    "mean",
    "prod",
    "median",
    "sort",
    "len",
    "quantile",
    "min",
    "max",
    "var",
    "sd",
)
_WIDTH = Operation("-", (Name("upper"), Name("lower")))


def measure_from_formula(name: str, text: str, **fields: Any) -> Measure:
    """Return the measure that a formula defines. Raises `Invalid` if it defines none.

    `fields` are more of the `Measure`'s. The label is otherwise the name, and the definition is the
    formula.
    """
    tree, extractor = parse(text), _AggregateExtractor()
    formula = Formula(unparse(extractor.outside(tree)))
    if not extractor.aggregates:
        raise Invalid(
            f"{shown(text)} does not depend on the estimates; a measure is made of the mean, "
            "median or quantile of value, se, lower, upper or p_value, as in mean(upper < truth)"
        )
    names = dict.fromkeys(node.name for node in walk(tree) if isinstance(node, Name))
    params = tuple(each for each in names if each not in FIELDS and each not in CONSTANTS)
    needs = [FIELDS[each] for each in names if each in FIELDS]
    if "truth" in formula.names:
        needs.append("one truth")
    combination = Combination(
        formula, tuple(extractor.aggregates), tuple(extractor.divisors), params
    )
    return replace(Measure(name, name, text, combination, tuple(dict.fromkeys(needs))), **fields)


def _varies(node: Node) -> bool:
    """Return whether a part of a formula has a value for each replication."""
    return any(isinstance(each, Name) and each.name in FIELDS for each in walk(node))


def _is_aggregate(call: Call) -> bool:
    return call.function in AGGREGATES and _varies(call) and not takes_distribution(call)


class _AggregateExtractor:
    """This takes the aggregates out of a formula, and leaves `#0`, `#1`, ... in their place."""

    def __init__(self) -> None:
        self.aggregates: list[Aggregate] = []
        self.divisors: list[Formula] = []

    def outside(self, node: Node) -> Node:
        """Return a part of the formula, with a placeholder for each aggregate in it."""
        match node:
            case Name(name) if name in FIELDS and name != "truth":
                raise Invalid(
                    f"{name} differs by replication, so it must be inside mean(), median() or "
                    f"quantile(), as in mean({name})"
                )
            case Call(name) if _is_aggregate(node):
                aggregate = _aggregate(node)
                if aggregate not in self.aggregates:
                    self.aggregates.append(aggregate)
                return Name(f"{SIMULATED}{self.aggregates.index(aggregate)}")
            case Call(name, args):
                _check_call(node)
                return Call(name, tuple(map(self.outside, args)))
            case Operation(operator, args):
                if operator in TESTS and _varies(node):
                    raise Invalid(
                        "a condition belongs inside mean(), as in mean(value > truth); to compare "
                        "a measure with something, write a claim"
                    )
                lifted = Operation(operator, tuple(map(self.outside, args)))
                if operator == "/" and has_simulated_term(
                    divisor := Formula(unparse(lifted.args[1]))
                ):
                    self.divisors.append(divisor)
                return lifted
            case Subscript() if _varies(node):
                raise Invalid("a measure is taken for each target in turn, so it needs no index")
        return node


def _check_call(call: Call) -> None:
    """Raise `Invalid` for a call of a measure, or of a function that would mix replications."""
    name = call.function
    if name in STANDARD and name not in FUNCTIONS:
        raise Invalid(f"{name} is a measure; write it out with mean(), or use it in a claim")
    of_a_vector = name in OF_A_VECTOR and len(call.args) == 1
    if _varies(call) and (of_a_vector or name in ("cov", "corr")):
        raise Invalid(
            f"{name}() cannot run over the replications; only mean(), median() and quantile() do, "
            "as in mean(value^2) - mean(value)^2"
        )


def _aggregate(call: Call) -> Aggregate:
    wanted = 2 if call.function == "quantile" else 1
    if len(call.args) != wanted:
        example = "quantile(value, 0.9)" if wanted == 2 else f"{call.function}(value)"
        raise Invalid(f"{call.function} takes {wanted} argument(s), as in {example}")
    inner = call.args[0]
    statistic: Smooth | Rate | Quantile
    if call.function == "median":
        statistic = Quantile(0.5)
    elif call.function == "quantile":
        statistic = Quantile(_probability(call.args[1]))
    elif isinstance(inner, Operation) and inner.operator in TESTS:
        statistic = Rate("true")
    else:
        statistic = STANDARD["mean"].statistics[0]
    return Aggregate(statistic, Formula(unparse(_inside(inner))))


def _probability(node: Node) -> float:
    formula = Formula(unparse(node))
    if formula.names <= CONSTANTS.keys() and (value := formula({})).ndim == 0 and 0 < value < 1:
        return float(value)
    raise Invalid(
        f"the probability of a quantile is {formula.text}; it must be a number above 0 and below 1"
    )


def _inside(node: Node) -> Node:
    """Check and return a part of the formula that is inside an aggregate."""
    if node == _WIDTH:  # that of an empty interval is 0
        return Call("max", (node, NumberLiteral(0.0)))
    match node:
        case Call(name) if _is_aggregate(node):
            raise Invalid(
                f"{name}() cannot be inside another mean, median or quantile; multiply it out, as "
                "in mean(value^2) - mean(value)^2"
            )
        case Call(name, args):
            _check_call(node)
            return Call(name, tuple(map(_inside, args)))
        case Operation(operator, args):
            return Operation(operator, tuple(map(_inside, args)))
    return node
