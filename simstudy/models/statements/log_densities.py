"""This module writes a drawn column's log-density in one row, with truncation and censoring."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from simstudy.formula.derivatives import COMPARISONS, summands
from simstudy.formula.primitives import expanded, is_logarithm
from simstudy.formula.ranges import Ranges
from simstudy.formula.rewriting import rewritten
from simstudy.formula.terms import (
    MINUS_ONE,
    ONE,
    ZERO,
    Term,
    added,
    apply,
    number,
    ordered,
    other_argument,
    rebuilt,
    substituted,
)
from simstudy.formula.translation import single_term
from simstudy.models.statements.graph import INFINITY, MINUS_INFINITY, Conditional, without_zeros

# 1 − f(u), or 1 − f(u, v, w), in a form that keeps its precision where f is close to 1.
COMPLEMENTS = {
    "expit": "expit(-u)",
    "normal_cdf": "normal_cdf(-u)",
    "exp": "-expm1(u)",
    "gamma_cdf": "gamma_survival(u, v)",
    "beta_cdf": "beta_cdf(v, u, 1 - w)",
}
SYMMETRIC = ("expit", "normal_cdf")


class AsWritten(Ranges):
    """With these ranges, a log-density is not rewritten.

    Its stable form joins smooth pieces by conditions, which the fitter must not take for kinks.
    """


def log_density(conditional: Conditional, ranges: Ranges) -> Term:
    """Return the log-density where the value was observed, and else its tail's log-probability."""
    draw, x, (lower, upper) = conditional.draw, conditional.value, conditional.truncation
    found = plain_log_density(conditional, ranges)
    if draw.is_censored:
        observed, censored = conditional.indicator, apply("-", ONE, conditional.indicator)
        at_lower, at_upper = (
            _where_censored(conditional, limit) for limit in conditional.censoring
        )
        below = _log_chance(conditional, lower, at_lower, ranges)
        above = _log_chance(conditional, at_upper, upper, ranges)
        if draw.censored_below and draw.censored_above:
            is_low = apply("<", apply("+", x, x), apply("+", *conditional.censoring))
            tails = [(apply("*", censored, is_low), below)]
            tails.append((apply("*", censored, apply("not", is_low)), above))
        else:
            tails = [(censored, below if draw.censored_below else above)]
        found = _piecewise([(observed, found), *tails])
    found = apply("-", found, _log_chance(conditional, lower, upper, ranges))
    for low, high in _may_be_censored_for_certain(conditional, ranges):
        found = apply("where", apply("<", low, high), ZERO, found)
    return found


def _may_be_censored_for_certain(
    conditional: Conditional, ranges: Ranges
) -> Iterator[tuple[Term, Term]]:
    """Yield pairs of limits, with low < high in any row that is censored whatever its value.

    Such is a row whose follow-up ends before its entry. Its likelihood is 1.
    """
    (lower, upper), (below, above) = conditional.truncation, conditional.censoring
    for low, high in ((above, lower), (upper, below)):
        if low is not INFINITY and high is not MINUS_INFINITY and ranges[low][0] < ranges[high][1]:
            yield low, high


def _where_censored(conditional: Conditional, limit: Term) -> Term:
    """Return the value of a censored row.

    Where all such rows have one tail, it is the limit, so that the tail's probability is computed
    only once.
    """
    arguments = [term for each in conditional.arguments.values() for term in each.flat]
    is_shared = not any(term.varies for term in (limit, *arguments, *conditional.truncation))
    if is_shared and conditional.is_drawn and limit not in (MINUS_INFINITY, INFINITY):
        return limit
    return conditional.value


def plain_log_density(conditional: Conditional, ranges: Ranges) -> Term:
    """Return the log-density of the distribution itself, at a value within its support."""
    likelihood, x = conditional.distribution.likelihood, conditional.value
    if conditional.draw.call.vectors:
        (chances,) = conditional.arguments.values()
        return _of_categories(x, chances.tolist(), ranges)
    written = single_term(likelihood.log_density, {**conditional.arguments, "x": x})
    if likelihood.discrete and likelihood.support == (0, 1) and written.op == "log":
        (chance,) = rebuilt(written.args, without_zeros, {x: ONE})
        if chance.op in SYMMETRIC:
            sign = expanded("2 * u - 1", u=x)
            return _stable(apply("log", apply(chance.op, apply("*", sign, *chance.args))), ranges)
        return _of_categories(x, [complement(chance), chance], ranges)
    return added(apply("*", *pair) for pair in _summands(_stable(written, ranges)))


def _of_categories(x: Term, chances: Sequence[Term], ranges: Ranges) -> Term:
    """Return the log-probability of the category x.

    It is not a number where any probability is negative, even that of a category not observed.
    """
    cases = [
        (apply("==", x, number(at)), _stable(apply("log", chance), ranges))
        for at, chance in enumerate(chances)
    ]
    may_be_negative = [chance for chance in chances if not ranges.is_non_negative(chance)]
    may_be_negative = [
        chance for chance in may_be_negative if not _is_complement_of_exp(chance, ranges)
    ]
    return added(
        [_piecewise(cases), *(expanded("0 * sqrt(u)", u=each) for each in may_be_negative)]
    )


def _is_complement_of_exp(chance: Term, ranges: Ranges) -> bool:
    inner = complement(chance)
    return inner.op == "exp" and ranges[inner][1] <= 1


def complement(chance: Term) -> Term:
    """Return 1 − chance, in a form that keeps its precision."""
    if chance.op == "-" and chance.args[0] is ONE:
        return chance.args[1]
    if chance.op == "*" and MINUS_ONE in chance.args:
        if (inner := other_argument(chance, MINUS_ONE)).op == "expm1":
            return apply("exp", *inner.args)
    elif chance.op in COMPLEMENTS:
        return expanded(COMPLEMENTS[chance.op], **dict(zip("uvw", chance.args, strict=False)))
    return apply("-", ONE, chance)


def _stable(term: Term, ranges: Ranges) -> Term:
    """Rewrite a term, with 1 − p found without cancellation where p is a link function."""

    def build(op: str, *args: Term) -> Term:
        if op == "-" and args[0] is ONE and args[1].op in SYMMETRIC:
            return complement(args[1])
        if op == "log1p" and (negated := apply("neg", args[0])).op in SYMMETRIC:
            return apply("log", complement(negated))
        return apply(op, *args)

    if isinstance(ranges, AsWritten):
        return term
    return rewritten(rebuilt([term], build)[0], ranges)


def distribution_function(conditional: Conditional, x: Term) -> Term:
    """Return P(X ≤ x) before any truncation, for an x within the support."""
    text = conditional.distribution.distribution_function
    assert text
    return expanded(text, x=x, **{k: terms.item() for k, terms in conditional.arguments.items()})


def _log_chance(conditional: Conditional, lower: Term, upper: Term, ranges: Ranges) -> Term:
    """Return log P(lower ≤ X ≤ upper), before any truncation.

    A limit beyond the support is as good as none. A censored value is taken to be within it.
    """
    if (lower, upper) == (MINUS_INFINITY, INFINITY):
        return ZERO
    least, most = conditional.support
    is_discrete = conditional.distribution.likelihood.discrete
    before = expanded("ceil(u) - 1", u=lower) if is_discrete else lower
    last = apply("floor", upper) if is_discrete else upper

    def log_of(chance: Term) -> Term:
        if isinstance(ranges, AsWritten):  # a distribution function's pieces join smoothly
            pieces = set(ordered([chance])) - set(ordered(conditional.terms))
            joins = {each: ONE for each in pieces if each.op in COMPARISONS}
            chance = substituted(chance, joins)
        return _stable(apply("log", chance), ranges)

    beyond_lower, beyond_upper = (
        log_of(complement(distribution_function(conditional, end))) for end in (before, last)
    )
    between = expanded("u + log1mexp(v - u)", u=beyond_lower, v=beyond_upper)
    up_to_upper = log_of(distribution_function(conditional, last))

    def if_cuts(limit: Term, low: Term, high: Term, then: Term, otherwise: Term) -> Term:
        """Return `then` where low < high, which says that the limit cuts the support."""
        if limit in (MINUS_INFINITY, INFINITY) or ranges[low][0] >= ranges[high][1]:
            return otherwise
        is_continuous_value = limit is conditional.value and not is_discrete
        if is_continuous_value or ranges[low][1] < ranges[high][0] or least.params | most.params:
            return then
        return apply("where", apply("<", low, high), then, otherwise)

    return if_cuts(
        lower,
        least,
        lower,
        if_cuts(upper, upper, most, between, beyond_lower),
        if_cuts(upper, upper, most, up_to_upper, ZERO),
    )


def _summands(term: Term) -> list[tuple[Term, Term]]:
    """Return `derivatives.summands`, with data times a sum of logarithms multiplied out.

    0 · log 0 is 0 only for the two together.
    """
    found = []
    for factor, each in summands(term):
        data = [arg for arg in each.args if each.op == "*" and not arg.params]
        parts = summands(other_argument(each, data[0])) if data else []
        if len(parts) > 1 and any(is_logarithm(part) for pair in parts for part in pair):
            found += [(apply("*", factor, c), apply("*", data[0], t)) for c, t in parts]
        else:
            found.append((factor, each))
    return found


def _piecewise(cases: Sequence[tuple[Term, Term]]) -> Term:
    """Return the term of whichever case's condition holds.

    What the cases have in common is taken out, and the rest is masked summand by summand. That
    leaves the sufficient statistics, such as the number of events, in plain sight.
    """
    by_case = []
    for _, term in cases:
        factors: dict[Term, list[Term]] = defaultdict(list)
        for factor, each in summands(term):
            factors[each].append(factor)
        by_case.append([(added(own), each) for each, own in factors.items()])
    common = [pair for pair in by_case[0] if all(pair in others for others in by_case)]
    parts = [apply("*", *pair) for pair in common]
    for (condition, _), pairs in zip(cases, by_case, strict=True):
        for factor, each in (pair for pair in pairs if pair not in common):
            parts.append(apply("*", factor, apply("where", condition, each, ZERO)))
    return added(parts)
