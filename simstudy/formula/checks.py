"""This module finds a formula's mistakes without evaluating it, and says what to write instead."""

from collections.abc import Sequence

from simstudy.errors import Invalid, UndefinedName, shown, unknown
from simstudy.formula import hints
from simstudy.formula.distributions import NAMES, distribution_in
from simstudy.formula.functions import FUNCTIONS
from simstudy.formula.syntax import (
    Call,
    Keyword,
    Name,
    Node,
    Operation,
    is_indicator,
    unparse,
    walk,
)


def takes_distribution(node: Node) -> bool:
    """Return whether the node is `cdf(d, x)` or `quantile(d, p)`, and not a vector's quantile."""
    match node:
        case Call("cdf"):
            return True
        case Call("quantile", (Call("gamma", args), *_)):  # with one argument, it is the function Γ
            return len(args) > 1
        case Call("quantile", (Call(name), *_)):
            return name not in FUNCTIONS and name != "cdf"
    return False


def check(tree: Node, known: Sequence[str]) -> None:
    """Raise `Invalid` for a name that is not `known`, or a call that cannot be made."""
    distributions = set()  # the ids of the calls that name a distribution, and so no function
    for node in walk(tree):
        if isinstance(node, Name) and (node.member or node.name not in known):
            raise UndefinedName(_unknown_name(node, known), "" if node.member else node.name)
        if not isinstance(node, Call) or id(node) in distributions:
            continue
        if takes_distribution(node):
            distribution_in(node)
            distributions.add(id(node.args[0]))
            _refuse_keywords(node)
        else:
            _check_call(node, known)


def _unknown_name(node: Name, known: Sequence[str]) -> str:
    if is_indicator(node):
        return f"{node.name} needs a censored column, as in time ~ censored(..., upper=5)"
    name = f"{node.name}.{node.member}" if node.member else node.name
    if advice := hints.for_name(name, known):
        return f"unknown name {shown(name)}; write {advice}"
    return unknown("name", name, known)


def _check_call(call: Call, known: Sequence[str]) -> None:
    name = call.function
    if name not in FUNCTIONS:
        raise Invalid(unknown_function(call, known))
    _refuse_keywords(call)
    if (counts := FUNCTIONS[name].counts) and len(call.args) not in counts:
        wanted = " or ".join(map(str, counts))
        raise Invalid(f"{name} takes {wanted} argument(s), not {len(call.args)}")


def unknown_function(call: Call, known: Sequence[str]) -> str:
    """Return the message for a call of something that is no function, given the variables."""
    name = call.function
    if name in known and len(call.args) == 1:
        product = unparse(Operation("*", (Name(name), call.args[0])))
        return f"{name} is not a function; write {product} for a product, or use [ ] for an entry"
    if advice := hints.for_function(name, FUNCTIONS):
        return f"unknown function {shown(name)}; write {advice}"
    if name in NAMES:
        as_function = "; the beta function is exp(lbeta(a, b))" if name == "beta" else ""
        return (
            f"{name} is a distribution; it belongs in cdf(d, x) or quantile(d, p), after the ~ of "
            f'a statement, or in a param that is drawn: {{draw: "{unparse(call)}"}}{as_function}'
        )
    return unknown("function", name, [*FUNCTIONS, "cdf"])


def _refuse_keywords(call: Call) -> None:
    if named := [arg for arg in call.args if isinstance(arg, Keyword)]:
        raise Invalid(
            f"{call.function} takes no arguments by name, such as {unparse(named[0])}; "
            "write == to compare"
        )
