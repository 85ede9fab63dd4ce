"""This module reads the text of a claim as parts, each a comparison or a named claim.

The measures in a comparison are lifted out, which leaves ordinary formulas in the names `#0`,
`#1`, ... for what is simulated and `$0`, `$1`, ... for what is known.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from simstudy.analysis.measures import MEASURES
from simstudy.analysis.measures.from_formula import OF_A_VECTOR
from simstudy.analysis.placeholders import KNOWN, SIMULATED, has_simulated_term
from simstudy.errors import Invalid, shown, unknown
from simstudy.formula import (
    CONSTANTS,
    FUNCTIONS,
    Call,
    Formula,
    Keyword,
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
from simstudy.formula.checks import unknown_function
from simstudy.formula.distributions import distribution_in
from simstudy.formula.syntax import conjuncts

COMPARISONS = ("==", "<", "<=", ">", ">=")
NAMED = ("unbiased", "same", "consistent", "asymptotically_normal", "efficient")
DISTRIBUTION = "distribution"
ACROSS_SIZES = ("rate", "consistent", "asymptotically_normal", "efficient")
# As on the blackboard. Each is the measure where its argument is an estimator.
_NOTATIONS = {"E": "mean", "var": "variance", "Var": "variance", "sd": "empirical_se"}
_NOTATIONS |= {"SD": "empirical_se", "MSE": "mse", "Bias": "bias"}
_SYNONYMS = {"se": "empirical_se", "power": "rejection"}
# Without `within`, an efficiency must come this near to 1, and a rate's exponent to the one stated.
EFFICIENCY_TOLERANCE = RATE_TOLERANCE = "0.05"
_ZERO = NumberLiteral(0.0)


class MeasureTerm(NamedTuple):
    """A term is a measure of a subject: in `bias(mle.shape)`, "bias" of `mle.shape`."""

    measure: str
    subject: Name


@dataclass(eq=False)
class Arithmetic:
    """The arithmetic of a claim is the formulas of its `sides`, over the terms that they share.

    `terms` are simulated. One that is itself an `Arithmetic` is added over targets, or averaged if
    it has `average`. `knowns` are truths, and params by name. `divisors` are the denominators that
    hold a simulated term.
    """

    sides: list[Formula] = field(default_factory=list)
    terms: list["MeasureTerm | Arithmetic"] = field(default_factory=list)
    knowns: list[MeasureTerm | str] = field(default_factory=list)
    divisors: list[Formula] = field(default_factory=list)
    average: bool = False

    @property
    def own(self) -> list[MeasureTerm]:
        """Return the measures and truths outside any sum."""
        return [each for each in (*self.terms, *self.knowns) if isinstance(each, MeasureTerm)]

    def nested(self) -> Iterator["Arithmetic"]:
        """Yield this arithmetic, and then that of each sum in it."""
        yield self
        yield from (each for each in self.terms if isinstance(each, Arithmetic))


@dataclass(eq=False)
class ClaimPart:
    """A part of a claim is one comparison, or one named claim such as `consistent(mle)`.

    `kind` is "comparison", "same", `DISTRIBUTION`, or one of `ACROSS_SIZES`. The sides are left,
    right and, if there is one, the tolerance; `texts` has the first two as they read. A side
    without a measure is always the right one.
    """

    kind: str
    operator: str
    arithmetic: Arithmetic
    texts: tuple[str, str]

    @property
    def right_is_simulated(self) -> bool:
        """Return whether the right side has a measure, and is not just a known number."""
        return has_simulated_term(self.arithmetic.sides[1])


def read_statement(
    text: str, within: str | None, estimators: Collection[str], own_measures: Collection[str] = ()
) -> list[ClaimPart]:
    """Return the parts that `and`, or a chain such as `a < b < c`, joins. Raises `Invalid`."""
    names = (*MEASURES, *own_measures)
    if "~" in text:
        return [_distribution_part(text, within, _TermExtractor(estimators, names))]
    tree = _in_measures(parse(text), estimators)
    return [_part(node, within, _TermExtractor(estimators, names)) for node in conjuncts(tree)]


def _distribution_part(text: str, within: str | None, extractor: "_TermExtractor") -> ClaimPart:
    """Read a claim such as `Q ~ chi2(n - 1)`.

    The part's sides are the distribution function and the quantile function, at the term `#0`.
    """
    left, _, right = text.partition("~")
    subject, stated = (parse(each) if each.strip() else None for each in (left, right))
    if not (isinstance(subject, Name) and isinstance(stated, Call)):
        raise Invalid(
            "a claim with ~ has an estimator and then a distribution, as in Q ~ chi2(n - 1); "
            "to state that of a formula, give the formula an entry under `estimators`"
        )
    point = extractor.term(MeasureTerm(DISTRIBUTION, subject))
    if extractor.simulated(_in_measures(stated, extractor.estimators)):
        raise Invalid(f"{unparse(stated)} must be stated in n and the params, not in measures")
    with_placeholders = Call(stated.function, tuple(map(extractor.with_placeholders, stated.args)))
    extractor.arithmetic.sides = [
        Formula(unparse(Call(f, (with_placeholders, point)))) for f in ("cdf", "quantile")
    ]
    distribution_in(Call("cdf", (stated, point)))
    if within:
        extractor.arithmetic.sides.append(extractor.side(_tolerance(within, NumberLiteral(1.0))))
    return ClaimPart(DISTRIBUTION, "==", extractor.arithmetic, (unparse(subject), unparse(stated)))


def _in_measures(node: Node, estimators: Collection[str]) -> Node:
    """Return a formula with `E(mle)`, `var(mle)` and the like written as measures."""
    match node:
        case Call(name, (Name() as subject,)) | Subscript((Name(name), Name() as subject)):
            is_estimator = subject.name in estimators or bool(subject.member)
            if name in _NOTATIONS and (is_estimator or name not in FUNCTIONS):
                return Call(_NOTATIONS[name], (subject,))
        case Call("E") | Subscript((Name("E"), *_)):
            raise Invalid(
                f"in {unparse(node)}, E takes an estimator alone, as in E(mle); for the mean of a "
                "function of it, write a measure such as `measures: {second: mean(value^2)}`"
            )
        case Call(_, args) | Operation(_, args):
            return replace(node, args=tuple(_in_measures(each, estimators) for each in args))
    return node


def _part(node: Node, within: str | None, extractor: "_TermExtractor") -> ClaimPart:
    """Read one comparison or named claim. Raises `Invalid`."""
    sides: list[Node]
    match node:
        case Call("unbiased", args):
            kind, operator, sides = "comparison", "==", [Call("bias", args), _ZERO]
            _subjects(node, 1)
        case Call("efficient", args):
            kind, operator, sides = (
                "efficient",
                "==",
                [Call("efficiency", args), NumberLiteral(1.0)],
            )
            _subjects(node, 1)
            within = within or EFFICIENCY_TOLERANCE
        case Call(kind) if kind in NAMED:
            if within and kind != "same":
                raise Invalid(f"{kind} takes no `within`", ("within",))
            subjects = _subjects(node, 2 if kind == "same" else 1)
            extractor.arithmetic.terms += [MeasureTerm(kind, each) for each in subjects]
            operator, sides = "==", [_ZERO, _ZERO]
        case Operation(operator, (left, right)) if operator in COMPARISONS:
            kind, sides = "comparison", [left, right]
            if not extractor.simulated(left):
                operator, sides = operator.translate(str.maketrans("<>", "><")), [right, left]
            if not extractor.simulated(sides[0]):
                extractor.side(node)
                raise Invalid("a claim compares a measure of an estimator, as in bias(mle) < 0.1")
        case Operation("!=" | "not"):
            raise Invalid("state the opposite claim, with `expect: refuted`")
        case Operation("or"):
            raise Invalid("a claim cannot hold `or`; write two claims, each with its `when`")
        case Call(name) if name not in (
            *extractor.measures,
            *FUNCTIONS,
            *_SYNONYMS,
            "rate",
            "truth",
        ):
            raise Invalid(unknown("claim", name, NAMED))
        case _:
            raise Invalid(
                f"{shown(unparse(node))} states nothing; compare it, as in bias(mle) == 0, "
                f"or use one of {', '.join(NAMED)}"
            )
    arithmetic = extractor.arithmetic
    arithmetic.sides = [extractor.side(each) for each in sides]
    measures = {term.measure for each in arithmetic.nested() for term in each.own} - {"truth"}
    if "rate" in measures:
        if len(measures) > 1 or len(list(arithmetic.nested())) > 1 or "n" in arithmetic.knowns:
            raise Invalid("a rate spans the sample sizes; compare it with a number or a rate")
        kind, within = "rate", within or (RATE_TOLERANCE if operator == "==" else None)
    if within:
        arithmetic.sides.append(extractor.side(_tolerance(within, sides[1])))
    return ClaimPart(kind, operator, arithmetic, (unparse(sides[0]), unparse(sides[1])))


def _subjects(call: Call, count: int) -> list[Name]:
    """Return the `count` estimators that a call names. Raises `Invalid` for other arguments."""
    names = [each for each in call.args if isinstance(each, Name)]
    if not len(names) == len(call.args) == count:
        example = "mle, moments" if count == 2 else "mle) or " + call.function + "(mle.coefs[0]"
        wanted = "two estimators" if count == 2 else "one estimator"
        raise Invalid(f"{call.function} takes {wanted}, as in {call.function}({example})")
    return names


def _tolerance(within: str, right: Node) -> Node:
    """Return the formula of `within`, in which a percentage is one of the right side."""
    try:
        if not within.rstrip().endswith("%"):
            return parse(within)
        share = Operation("/", (parse(within.rstrip()[:-1]), NumberLiteral(100.0)))
    except Invalid as error:
        raise Invalid(str(error), ("within",)) from None
    if right == _ZERO:
        raise Invalid(f"{within} of a right side of 0 is 0; give a number", ("within",))
    return Operation("*", (share, Call("abs", (right,))))


class _TermExtractor:
    """This takes the measures and known values out of a claim, into its `arithmetic`."""

    def __init__(
        self, estimators: Collection[str], measures: Collection[str], summing: bool = False
    ) -> None:
        self.estimators, self.measures, self.summing = estimators, measures, summing
        self.arithmetic = Arithmetic()

    def is_term(self, node: Node) -> bool:
        """Return whether a node is a measure of an estimator, or a truth.

        `mean(mle)` is a measure, whereas `mean(probs)` calls the function.
        """
        if not isinstance(node, Call) or node.function not in (*self.measures, "rate", "truth"):
            return False
        first = node.args[0]
        return node.function != "mean" or (
            isinstance(first, Name) and (first.name in self.estimators or bool(first.member))
        )

    def simulated(self, node: Node) -> bool:
        """Return whether a formula holds a measure."""
        calls = (each for each in walk(node) if isinstance(each, Call))
        return any(self.is_term(each) and each.function != "truth" for each in calls)

    def side(self, node: Node) -> Formula:
        return Formula(unparse(self.with_placeholders(node)))

    def with_placeholders(self, node: Node, whole: bool = False) -> Node:
        """Return a formula with `#i` in place of each measure and `$i` of each known value.

        Under an index or a sum, a vector param stands for the `whole` of it.
        """
        arithmetic = self.arithmetic
        match node:
            case Call(measure) if self.is_term(node):
                term = MeasureTerm(measure, *_subjects(node, 1))
                return (
                    _slot(arithmetic.knowns, term, KNOWN) if measure == "truth" else self.term(term)
                )
            case Call(name, (Call(family, args), point)) if takes_distribution(node):
                distribution = Call(
                    family, tuple(self.with_placeholders(each, whole) for each in args)
                )
                return Call(name, (distribution, self.with_placeholders(point, whole)))
            case Keyword(name, (value,)):
                return Keyword(name, (self.with_placeholders(value, whole),))
            case Call(name, args) if name in ("cov", "corr"):
                if any(isinstance(each, Name) and each.name in self.estimators for each in args):
                    raise Invalid(f"{name}() of two estimators is not a measure")
                return Call(name, tuple(self.with_placeholders(each, whole=True) for each in args))
            case Call(name, args) if name in OF_A_VECTOR and not args[1:]:
                if not any(map(self.is_term, walk(node))):
                    return Call(name, (self.with_placeholders(args[0], whole=True),))
                if name not in ("sum", "mean") or self.summing:
                    problem = "a claim covers every target already; only one sum() or mean() "
                    raise Invalid(problem + f"may run over them, so leave out {name}()")
                inner = _TermExtractor(self.estimators, self.measures, summing=True)
                inner.arithmetic.sides = [inner.side(args[0]), inner.side(_ZERO)]
                inner.arithmetic.average = name == "mean"
                return self.term(inner.arithmetic)
            case Call(name) if name in NAMED:
                raise Invalid(f"{name}() is a whole claim; it cannot be part of a formula")
            case Call(name, args):
                if name in _SYNONYMS:
                    raise Invalid(f"unknown measure '{name}'; did you mean '{_SYNONYMS[name]}'?")
                if name not in FUNCTIONS and name != "cdf":
                    if not isinstance(args[0], Name):  # which a measure's estimator would be
                        inside = [each.name for each in walk(node) if isinstance(each, Name)]
                        raise Invalid(unknown_function(node, [*inside, "n"]))
                    raise Invalid(
                        unknown("measure", name, [*self.measures, "rate", "truth", *FUNCTIONS])
                    )
                return Call(name, tuple(self.with_placeholders(each, whole) for each in args))
            case Subscript(args):
                if any(map(self.is_term, walk(node))):
                    raise Invalid("name the target with its estimator, as in bias(mle.coefs[0])")
                return Subscript(tuple(self.with_placeholders(each, whole=True) for each in args))
            case Operation(operator, args):
                with_placeholders = Operation(
                    operator, tuple(self.with_placeholders(each, whole) for each in args)
                )
                if operator == "/" and self.simulated(args[1]):
                    arithmetic.divisors.append(Formula(unparse(with_placeholders.args[1])))
                return with_placeholders
            case Name(name, None) if not whole and name not in CONSTANTS:
                return _slot(arithmetic.knowns, name, KNOWN)
        return node

    def term(self, term: "MeasureTerm | Arithmetic") -> Name:
        return _slot(self.arithmetic.terms, term, SIMULATED)


def _slot(slots: list, item: object, sign: str) -> Name:
    """Return the placeholder of an item, which joins the `slots` if it is new."""
    if item not in slots:
        slots.append(item)
    return Name(f"{sign}{slots.index(item)}")
