"""This module reads the text of a statement into a `DrawStatement` or a `Definition`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from simstudy import distributions
from simstudy.distributions.calls import DistributionCall, read_call
from simstudy.errors import Invalid, shown
from simstudy.formula import Call, Keyword, Name, Node, parse, unparse, walk

EXAMPLE = "y ~ normal(a + b * x, sigma)"
WRAPPERS = ("censored", "truncated")
LIMIT_HINTS = {
    **dict.fromkeys(("low", "min", "left", "below", "a", "lb"), "lower"),
    **dict.fromkeys(("high", "max", "right", "above", "at", "b", "ub"), "upper"),
    **dict.fromkeys(("event", "status"), "observed"),
}
_STATEMENT = re.compile(
    r"\s*(?P<left>`[^`]+`|[^~∼=<:]*?)\s*(?P<sign>[~∼]|=(?!=)|<-|:=)(?P<right>.*)", re.DOTALL
)


@dataclass(frozen=True)
class StatementText:
    """This is a statement as it was written, and its position in the list."""

    position: int
    text: str

    def fault(self, problem: str) -> Invalid:
        return Invalid(f"in {shown(self.text)}: {problem}", (self.position,))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this statement as its place to any `Invalid` that is raised inside."""
        try:
            yield
        except Invalid as error:
            raise Invalid(str(error), (self.position,)) from None


@dataclass(frozen=True)
class Limits:
    """These are the formulas of a lower and an upper limit, either of which may be absent."""

    lower: Node | None = None
    upper: Node | None = None

    @property
    def nodes(self) -> list[Node]:
        return [each for each in (self.lower, self.upper) if each is not None]


@dataclass(frozen=True)
class DrawStatement:
    """A draw is `name ~ distribution(...)`, perhaps truncated, and then perhaps censored."""

    name: str
    source: StatementText
    call: DistributionCall
    truncation: Limits = Limits()
    censoring: Limits = Limits()
    censored_below: bool = False
    censored_above: bool = False
    indicator: Node | None = None
    """This is the formula after `observed=`, which marks the given rows that are not censored."""

    @property
    def is_censored(self) -> bool:
        return self.censored_below or self.censored_above

    @property
    def nodes(self) -> list[Node]:
        """Return the formulas of the draw's arguments and limits."""
        return [*self.call.arguments.values(), *self.truncation.nodes, *self.censoring.nodes]


@dataclass(frozen=True)
class Definition:
    """A definition is `name = formula`."""

    name: str
    source: StatementText
    value: Node
    is_data: bool = False
    """This says whether a fit takes its values as they are, and not as a function of the params."""

    @property
    def nodes(self) -> list[Node]:
        return [self.value]


def statement_texts(given: Any) -> tuple[str, ...]:
    """Split a list, or a text with line breaks or semicolons, into its statements."""
    if isinstance(given, str):
        lines = (line.partition("#")[0] for line in given.splitlines())
        given = [each for line in lines for each in line.split(";") if each.strip()]
    if not isinstance(given, list | tuple) or not given:
        raise Invalid(f"statements are a list, each like {EXAMPLE}; found {shown(given)}")
    for position, each in enumerate(given):
        if not isinstance(each, str):
            problem = f"{shown(each)} is not a statement; write name = formula, or {EXAMPLE}"
            raise Invalid(problem, (position,))
    return tuple(each.strip() for each in given)


def read_statement(source: StatementText) -> DrawStatement | Definition:
    """Read one statement. Raises `Invalid`, with the statement's position as the place."""
    if not (match := _STATEMENT.fullmatch(source.text)):
        problem = f"{shown(source.text)} is not a statement; write name = formula, or {EXAMPLE}"
        raise Invalid(problem, (source.position,))
    name = _column_name(match["left"], source)
    with source.blamed():
        right = parse(match["right"].strip())
    if match["sign"] in "~∼":
        return _draw(name, right, source)
    if names_distribution(right):
        raise source.fault(f"a column is drawn with ~; write {name} ~ {unparse(right)}")
    if inner := next(filter(names_distribution, _outside_cdf(right)), None):
        raise source.fault(f"draw it in a statement of its own, such as e ~ {unparse(inner)}")
    return Definition(name, source, right)


def names_distribution(node: Node) -> bool:
    """Return whether it is a call such as `normal(0, 1)`.

    `gamma` of one argument is the function.
    """
    if not isinstance(node, Call) or (node.function == "gamma" and len(node.args) == 1):
        return False
    name = distributions.canonical(node.function)
    return name in (*WRAPPERS, *distributions.names()) or name.startswith("scipy.")


def _outside_cdf(tree: Node) -> list[Node]:
    """Return a formula's calls, without the distributions that `cdf` and `quantile` are given."""
    calls = [node for node in walk(tree) if isinstance(node, Call)]
    allowed = [call.args[0] for call in calls if call.function in ("cdf", "quantile")]
    return [call for call in calls if call not in allowed]


def _column_name(text: str, source: StatementText) -> str:
    """Return the name on the left of a statement. Raises `Invalid` if it is anything else."""
    try:
        node = parse(text)
    except Invalid:
        node = None
    if isinstance(node, Name) and node.member is None and "(" not in node.name:
        return node.name
    problem = "the left side must be the name of a column, which stands for its value in each row"
    if plain := re.match(r"([^\W\d]\w*)\s*[\[|]", text):
        problem += f"; write just {plain[1]}"
    elif re.match(r"log\(\w+\)", text):
        problem += "; for a logarithm that is normal, draw the column from lognormal(mu, sigma)"
    elif re.match(r"logit\(\w+\)", text):
        problem += "; write p = expit(...)"
    raise source.fault(problem)


def _draw(name: str, node: Node, source: StatementText) -> DrawStatement:
    """Read the right side of a `~`: a distribution, perhaps truncated and then censored."""
    if not isinstance(node, Call) or node.function in ("list", "where"):
        raise source.fault(
            f"after ~ comes one distribution, with any arithmetic in its arguments, as in {EXAMPLE}"
        )
    wrapper = node.function.lower()
    if wrapper not in WRAPPERS:
        if node.function == "N":
            raise source.fault("write normal(mu, sigma), where sigma is the standard deviation")
        try:
            return DrawStatement(name, source, read_call(node))
        except Invalid as error:
            raise source.fault(str(error)) from None
    inner = _draw(name, node.args[0], source)
    if inner.is_censored or (wrapper == "truncated" and inner.truncation.nodes):
        raise source.fault("the two can be combined only as censored(truncated(d, ...), ...)")
    given = _limits(wrapper, node.args[1:], source)
    limits = Limits(given.get("lower"), given.get("upper"))
    if wrapper == "truncated":
        if not limits.nodes:
            raise source.fault("truncated needs lower= or upper=, or both")
        return replace(inner, truncation=limits)
    return replace(
        inner,
        censoring=limits,
        censored_below=limits.lower is not None,
        censored_above=limits.upper is not None or limits.lower is None,
        indicator=given.get("observed"),
    )


def _limits(wrapper: str, args: tuple[Node, ...], source: StatementText) -> dict[str, Node]:
    """Return the arguments of `censored` or `truncated` that follow the distribution, by name."""
    if len(args) == 2 and not any(isinstance(arg, Keyword) for arg in args):
        return {"lower": args[0], "upper": args[1]}
    allowed = ("lower", "upper", "observed") if wrapper == "censored" else ("lower", "upper")
    given = {}
    for arg in args:
        if not isinstance(arg, Keyword):
            raise source.fault(f"say which limit {unparse(arg)} is, with lower= or upper=")
        if arg.name not in allowed:
            meant = LIMIT_HINTS.get(arg.name)
            advice = f"{meant}=" if meant in allowed else "lower= or upper="
            raise source.fault(f"{wrapper} has no argument {arg.name}; write {advice}")
        if arg.name in given:
            raise source.fault(f"{wrapper} is given {arg.name} twice")
        given[arg.name] = arg.args[0]
    return given
