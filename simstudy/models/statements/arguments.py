"""This module checks that a distribution's arguments and limits are possible in every row."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.core.params import Number
from simstudy.errors import Invalid, shown
from simstudy.formula import unparse
from simstudy.formula.terms import Term
from simstudy.models.statements.graph import Conditional

SUM_TOLERANCE = 1e-6  # of chances that must add up to 1


def check_arguments(conditional: Conditional, values: Mapping[Term, Any]) -> None:
    """Check those of the conditional's `terms` that have `values`. Raises `Invalid`."""
    draw, distribution = conditional.draw, conditional.distribution
    for name, terms in conditional.arguments.items():
        domain = distribution.params[name].domain
        assert isinstance(domain, Number)
        subject = f"{distribution.name}'s {name}, {unparse(draw.call.arguments[name])},"
        for term in terms.flat:
            if term in values:
                _check_within(conditional, subject, values[term], domain)
        if terms.ndim and all(term in values for term in terms.flat):
            total = np.asarray(sum(values[term] for term in terms.flat))
            worst = total.flat[np.abs(total - 1).argmax()]
            if abs(worst - 1) > SUM_TOLERANCE:
                raise draw.source.fault(f"{subject} sums to {worst:.7g}; it must sum to 1")
    pairs = {
        "the support": conditional.support,
        "the range that it is truncated to": conditional.truncation,
        "the range in which it is not censored": conditional.censoring,
    }
    for what, ends in pairs.items():
        if all(end in values for end in ends):
            _check_ordered(conditional, what, *(values[end] for end in ends))


def _check_within(conditional: Conditional, subject: str, value: Any, domain: Number) -> None:
    """Raise `Invalid` if an argument is outside its domain, saying in what share of the rows."""
    if np.ndim(value) and conditional.distribution.likelihood.discrete:
        domain = _with_empty_count(conditional, domain)
    extremes = np.array([np.min(value), np.max(value)])
    with np.errstate(invalid="ignore"):
        if domain.contains(value if domain.whole else extremes).all():
            return
        is_outside = ~np.asarray(domain.contains(value))
    found = np.asarray(value)[is_outside][0]
    where = f" in {_share(is_outside)} of the rows" if np.ndim(value) else ""
    state = "is not a number" if np.isnan(found) else f"is {found:.6g}"
    if np.ndim(value) and not np.isnan(found):
        state = f"has values such as {found:.3g}"
    advice = ""
    if np.ndim(value) and domain.low == 0 and not domain.whole and not np.isnan(found):
        advice = f", which {'expit' if domain.high == 1 else 'exp'}( ) around it would ensure"
    problem = f"{subject} {state}{where}; it must be {domain.describe()}{advice}"
    raise conditional.draw.source.fault(problem)


def _with_empty_count(conditional: Conditional, domain: Number) -> Number:
    """Return the domain with 0 allowed, if it is that of a count's trials or exposure.

    A row that has none has a count of 0.
    """
    is_size = domain.low == 1 if domain.whole else domain.low == 0 and domain.high > 1
    if is_size and conditional.distribution.likelihood.support[0] == 0:
        return replace(domain, low=0, closed=(True, domain.closed[1]))
    return domain


def _check_ordered(conditional: Conditional, what: str, low: Any, high: Any) -> None:
    may_meet = conditional.distribution.likelihood.discrete
    is_empty = ~np.asarray(low <= high if may_meet else low < high)
    if is_empty.any():
        first, last = (np.broadcast_to(end, is_empty.shape)[is_empty][0] for end in (low, high))
        where = f" in {_share(is_empty)} of the rows" if is_empty.ndim else ""
        problem = f"{what} is empty{where}: it runs from {first:.6g} to {last:.6g}"
        raise conditional.draw.source.fault(problem)


def _share(mask: np.ndarray) -> str:
    return f"{100 * mask.mean():.2g}%" if mask.mean() < 0.995 else "all"


def check_lookup(name: str, values: Any, entries: tuple[int, ...], n: int) -> None:
    """Check a param that is read as `name[i]`, or with further `entries` after `i`."""
    if len(values) < n:
        problem = (
            f"{name} has {len(values):,} entries, and {name}[i] needs one for each of {n:,} rows"
        )
        raise Invalid(problem, (name,))
    if any(at >= size for at, size in zip(entries, np.shape(values)[1:], strict=True)):
        raise Invalid(
            f"the rows of {name} have no entry {shown(entries[0])}, counted from 0", (name,)
        )
