"""Whether simstudy and the plain version agree: on the same data, and in their measures."""

import numpy as np
from scipy import stats

from simstudy.core.streams import Stream
from simstudy.estimators.pieces import full
from simstudy.estimators.refitting import outcome
from tests.benchmarks.catalogue import plain

RANDOMISED = ("bootstrap", "simulated_mle")
# With ten observations these have several peaks, or one on a bound, and the two searches differ in
# which they keep. They must agree on most data sets, and their measures are not compared.
IRREGULAR = (
    "gaussian_mixture.em",
    "student_t.mle",
    "f.mle",
    "gev.mle",
    "gpd.mle",
    "negative_binomial.mle",
)
CHANCE = 1e-6  # of a false alarm in each of some 3,000 comparisons


def is_irregular(case):
    entry = case.entries[0]
    return case.n == 10 and f"{case.model}.{entry.get('of', entry['use'])}" in IRREGULAR


@np.errstate(all="ignore")
def on_the_same_data(case, rows):
    """Complaints where estimates or intervals differ by 1% of the spread between data sets."""
    (entry,), estimator = case.entries, case.job.sources[0].estimator
    if entry["use"] in RANDOMISED:
        return []
    block, targets = case.job.cell.draw(Stream("same"), rows), len(estimator.targets)
    ours = estimator.fit(block, Stream("fit"))
    theirs = plain.estimator(case.model, entry)(plain.MODELS[case.model].adopt(block))
    value, complaints = outcome(ours, rows, targets)[0], []
    ours_failed, theirs_failed = np.isnan(value), ~np.isfinite(np.array(theirs.value).T)
    if is_irregular(case):  # the two differ in what they keep when one param has no estimate
        ours_failed, theirs_failed = (f.any(1, keepdims=True) for f in (ours_failed, theirs_failed))
    if ours.lower is not None and theirs.lower is theirs.se is None:
        complaints.append("the plain version has no interval")
    for name, field in theirs._asdict().items():
        if (own := getattr(ours, name)) is None or field is None:
            if name == "se" and own is not None:
                complaints.append("the plain version has no se")
            continue
        own = np.where(ours_failed, np.nan, full(own, rows, targets))
        field = np.where(theirs_failed, np.nan, np.array(field).T)
        spread = np.nan_to_num(stats.iqr(value, axis=0, nan_policy="omit"))
        same = np.isclose(own, field, 1e-6, 1e-2 * spread + 1e-7, equal_nan=True).all(1)
        if same.mean() < (0.5 if is_irregular(case) else 0.97):
            at = same.argmin()
            complaints.append(
                f"{name} differs in {(~same).sum()} of {rows}: {own[at]}, {field[at]}"
            )
    return complaints


def in_measures(case, summary, theirs):
    """Complaints from Welch's test of the bias, and Fisher's of the coverage."""
    if is_irregular(case):
        return []
    complaints = []
    targets = case.job.sources[0].estimator.targets
    for target, (used, bias, variance, _, coverage, intervals) in zip(targets, theirs, strict=True):
        ours = summary[summary.target == target].set_index("measure")
        if "bias" not in ours.index or min(used, count := ours.used["bias"]) < 10:
            continue
        gap, error = (
            abs(bias - ours.value["bias"]),
            np.hypot(ours.mcse["bias"], (variance / used) ** 0.5),
        )
        if gap > stats.t.isf(CHANCE / 2, min(used, count) - 1) * error + 1e-6:
            complaints.append(
                f"bias of {target}: {ours.value['bias']:.5g}, {bias:.5g} ± {error:.2g}"
            )
        if intervals and np.isfinite(own := ours.value.get("coverage", np.nan)):
            pairs = (own, ours.used["coverage"]), (coverage, intervals)
            table = [[round(share * size), round((1 - share) * size)] for share, size in pairs]
            if stats.fisher_exact(table).pvalue < CHANCE:
                complaints.append(f"coverage of {target}: {own:.4f}, {coverage:.4f}")
    return complaints
