"""This module evaluates the two sides of a comparison in the cases of one cell."""

from collections.abc import Mapping, Sequence
from functools import partial

from simstudy.analysis.cases import Case, evaluated
from simstudy.analysis.cells import CellSamples
from simstudy.analysis.evaluation import rows_for
from simstudy.analysis.failures import Criteria, measure_for_claim
from simstudy.analysis.passes import Rows, intersection
from simstudy.analysis.placeholders import is_first_term
from simstudy.analysis.propagation import Difference, propagate
from simstudy.analysis.quantities import Quantity, weighted_sum
from simstudy.analysis.statements import Arithmetic, MeasureTerm


def simulated_differences(
    arithmetic: Arithmetic, cases: Sequence[Case], samples: CellSamples, criteria: Criteria
) -> list[Difference]:
    """Return left minus right, with its error, in each of some cases of one cell."""
    terms = zip(arithmetic.terms, cases[0].bound, strict=True)
    sums = {term: bound for term, bound in terms if isinstance(term, Arithmetic)}
    summed_rows: dict[str, Rows] = {}
    for term, inner in ((term, each) for term, bound in sums.items() for each in bound):
        own = _given_rows(term, inner, samples, criteria)
        summed_rows[inner.target] = intersection([summed_rows.get(inner.target), own])
    totals = {t: _total(t, bound, samples, criteria, summed_rows) for t, bound in sums.items()}
    quantities = []
    for case in cases:
        among = _given_rows(arithmetic, case, samples, criteria)
        quantities.append(_quantities(arithmetic, case, samples, criteria, among, totals))
    return differences(arithmetic, cases, quantities, criteria.z)


def _given_rows(
    arithmetic: Arithmetic, case: Case, samples: CellSamples, criteria: Criteria
) -> Rows:
    """Return the replications that `given: success` keeps for the terms outside any sum."""
    if not criteria.given_success:
        return None
    masks = []
    for term, series in zip(arithmetic.terms, case.bound, strict=True):
        if (
            isinstance(term, MeasureTerm)
            and not case.claim_cell.measures[term.measure].counts_failures
        ):
            data = samples[series.estimator, series.target]
            masks += [data.succeeded, rows_for(case.claim_cell.measures[term.measure], data)]
    return intersection(masks)


def _quantities(
    arithmetic: Arithmetic,
    case: Case,
    samples: CellSamples,
    criteria: Criteria,
    among: Rows,
    totals: Mapping[Arithmetic, Quantity],
) -> list[Quantity]:
    """Return the value and error of each term in one case. `totals` has those of the sums."""
    found = []
    for term, series in zip(arithmetic.terms, case.bound, strict=True):
        if isinstance(term, Arithmetic):
            found.append(totals[term])
        else:
            data = samples[series.estimator, series.target]
            found.append(
                measure_for_claim(case.claim_cell.measures[term.measure], data, criteria, among)
            )
    return found


def _total(
    arithmetic: Arithmetic,
    cases: Sequence[Case],
    samples: CellSamples,
    criteria: Criteria,
    rows: Mapping[str, Rows],
) -> Quantity:
    """Return a sum over targets, taking a few at a time so that memory does not grow."""
    weight = 1 / len(cases) if arithmetic.average else 1.0
    step = len(cases) if samples.passes.is_long else samples.together  # long series are not held
    total: list[Quantity] = []
    for at in range(0, len(cases), step):
        some = cases[at : at + step]
        terms = [_quantities(arithmetic, c, samples, criteria, rows[c.target], {}) for c in some]
        added = [each.error for each in differences(arithmetic, some, terms, criteria.z)]
        total = [weighted_sum([*total, *added], [1.0] * len(total) + [weight] * len(added))]
    return total[0]


def differences(
    arithmetic: Arithmetic, cases: Sequence[Case], quantities: list[list[Quantity]], z: float
) -> list[Difference]:
    """Return left minus right in each case, from the values of the terms.

    `quantities` has a row for each case, and in it an entry for each term.
    """
    formulas = partial(evaluated, arithmetic.sides + arithmetic.divisors, cases)
    return propagate(formulas, quantities, z, has_tolerance=len(arithmetic.sides) > 2)


def single_measure(arithmetic: Arithmetic) -> MeasureTerm | None:
    """Return the measure that the left side consists of, or None if it is anything more."""
    first = arithmetic.terms[0]
    return first if is_first_term(arithmetic.sides[0]) and isinstance(first, MeasureTerm) else None
