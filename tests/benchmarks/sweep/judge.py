"""simstudy's `mle` against the reference. Heights come from the sweep's own density."""

import time
from dataclasses import dataclass

import numpy as np

from simstudy.core.model import Block
from simstudy.core.streams import Stream
from tests.benchmarks.sweep.classify import LEVEL, Candidates, classify
from tests.benchmarks.sweep.search import TOLERANCE, Reference
from tests.support import bound

EDGE_ROUNDING = 1e-9  # an observation may be this far outside the estimated support, relatively
BOUND_ROUNDING = 2e-5  # an estimate on an open bound is judged up to this far inside it


@dataclass(frozen=True)
class Fits:
    """What simstudy gave for the data sets of one case and sample size."""

    params: dict
    """Each estimate, as data sets × 1."""
    failures: dict
    """Reason → the data sets in which it holds for any param."""
    warnings: dict
    is_limit: np.ndarray
    """Whether some estimate is infinite."""
    remark: str
    unreliable_reason: str
    seconds_per_fit: float
    audit_seconds: float

    @property
    def failed(self):
        not_finite = ~np.isfinite(np.hstack(list(self.params.values()))).all(1)
        return np.any([not_finite, *self.failures.values()], axis=0)

    @property
    def plain(self):
        """The successes of which nothing is said."""
        said = np.any([self.failed, *self.warnings.values()], axis=0)
        return ~said & (not self.unreliable_reason)


@dataclass(frozen=True)
class Judgement:
    """The fits and what is wrong with them. Each array has an entry for each data set."""

    fits: Fits
    heights: np.ndarray
    reference: Reference
    faults: dict
    """Masks under "lower", "fails" and "spurious"."""
    above: np.ndarray
    """Where the fit led to a higher point than the reference had. That is the sweep's fault."""


def audited_estimator(case, n):
    """simstudy's `mle`, its `Audit` or None, and the audit's seconds. May raise `InputError`."""
    entry = {"use": "mle", "fixed": case.fixed} if case.fixed else "mle"
    _, estimator = bound(case.model, case.params, n, entry)
    began = time.process_time()
    audit = estimator.audit() if estimator.audit else None
    return estimator, audit, time.process_time() - began


def fit_all(case, data, estimator, audit, audit_seconds):
    if set(estimator.targets) != set(case.estimated):
        raise ValueError(f"mle estimates {estimator.targets}, not {case.estimated}")
    if case.share == 1:  # compiling is not to be timed, though it is little beside slow fits
        estimator.fit(Block(data[:1].copy()), Stream("sweep"))
    began = time.process_time()
    estimate = estimator.fit(Block(data.copy()), Stream("sweep"))
    seconds = time.process_time() - began

    def table(field):
        field = np.asarray(field)
        columns = field[:, None] if field.ndim == 1 else field
        return np.broadcast_to(columns, (len(data), len(estimator.targets)))

    # Where an estimate is infinite, the point at which the climb stopped shows how high it got.
    values = table(estimate.value)
    if np.isinf(values).any() and hasattr(estimator.fit, "result"):
        rows, values = np.isinf(values).any(1), values.copy()
        values[rows] = estimator.fit.result(Block(data[rows])).params
    return Fits(
        params=dict(zip(estimator.targets, values.T[:, :, None], strict=True)),
        failures={reason: table(mask).any(1) for reason, mask in estimate.failures.items()},
        warnings={reason: table(mask).any(1) for reason, mask in estimate.warnings.items()},
        is_limit=np.isinf(table(estimate.value)).any(1),
        remark=audit.remark if audit else "",
        unreliable_reason=audit.unreliable_reason if audit else "",
        seconds_per_fit=seconds / len(data),
        audit_seconds=audit_seconds,
    )


def heights_of(surface, params):
    """The log-likelihood of each data set at an estimate, which may be on an edge or a bound."""
    params, x = {**surface.known, **params}, surface.data
    shift = 0 if surface.case.discrete else EDGE_ROUNDING * (surface.spread + abs(x))
    terms = [surface.log_densities(x + sign * shift, params) for sign in (-1, 0, 1)]
    heights = np.max(terms, axis=0).sum(1)

    points = surface.points(params, surface.all_rows)
    inside = surface.params(points, surface.all_rows)
    close = [
        np.isclose(inside[name], params[name], BOUND_ROUNDING, BOUND_ROUNDING)[:, 0]
        for name in surface.case.estimated
    ]
    on_bound = np.isneginf(heights) & np.all(close, axis=0)
    return np.where(on_bound, surface.heights(points, surface.all_rows), heights)


def judge(surface, stored, fits):
    rows, heights = surface.all_rows, heights_of(surface, fits.params)
    points = surface.points(fits.params, rows)
    succeeded = ~fits.failed & np.isfinite(heights)
    pole = succeeded & surface.at_pole(surface.params(points, rows), rows)

    # A fit that the reference does not explain, even a failed one, may be on its way to a maximum
    # or a limit that the search missed. So it is followed and classified like any other start.
    unexplained = (heights > stored.standard + TOLERANCE) | (fits.plain & _has_no_mle(stored))
    unexplained |= fits.failed & (stored.classes == "proper")
    starts = Candidates(rows, points, surface.heights(points, rows))
    starts = starts.only(~pole & unexplained & np.isfinite(starts.heights))
    reference = stored.including(*classify(surface, starts, np.random.default_rng(0)))

    above_limit = (reference.classes == "limit") & (heights > reference.standard + LEVEL)
    # A fit that went on to infinity without falling below a "maximum" shows that to be a ridge.
    went_on = fits.is_limit & (heights > reference.standard - TOLERANCE / 10)
    faults = {
        "lower": fits.plain & (heights < reference.standard - TOLERANCE),
        "fails": fits.failed & (reference.classes == "proper") & ~went_on,
        "spurious": fits.plain & (pole | (_has_no_mle(reference) & ~above_limit)),
    }
    above = succeeded & ~pole & (heights > stored.standard + TOLERANCE) & ~faults["spurious"]
    return Judgement(fits, heights, reference, faults, above)


def _has_no_mle(reference):
    return np.isin(reference.classes, ["limit", "pole"])
