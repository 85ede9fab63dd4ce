"""Cells too long for memory, against NumPy on the same estimates and against the short path."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy.distributions  # noqa: F401 - it lets claims name distributions
from simstudy.analysis import long_sample, order_statistics, passes
from simstudy.analysis.cells import samples_of
from simstudy.analysis.findings import analyse
from simstudy.analysis.long_sample import LongSample
from simstudy.analysis.sample import Sample
from simstudy.analysis.tails import tails_of
from simstudy.store.arrays import Messages
from simstudy.store.estimates import Store
from simstudy.store.parts import Part
from tests.analysis.given import stored

R = 20_011
RNG = np.random.default_rng(20)
NORMAL, OTHER = RNG.normal(size=(2, R))
VALUES = {
    "normal": 3 + NORMAL,
    "far from 0": 1e9 + NORMAL,
    "tiny": 1e-200 * NORMAL,
    "skewed": NORMAL**2,
    "cauchy": NORMAL / OTHER,
    "discrete": RNG.poisson(2, R) / 3,
    "rare event": 1.0 * (NORMAL > 3),
    "constant": np.full(R, 0.1),
    "rising": np.sort(NORMAL),
    "falling": np.sort(OTHER**3)[::-1],
    "failing": np.where(OTHER > 1, np.nan, np.where(OTHER < -3, np.inf, NORMAL)),
    "failing at first": np.where(np.arange(R) < 12_000, np.nan, NORMAL),
}


@pytest.fixture
def lengthen(monkeypatch):
    """A function after which cells of `R` replications count as long."""

    def apply():
        for name, size in {"IN_MEMORY": 1000, "SPAN": 1024, "SEGMENT": 4096}.items():
            monkeypatch.setattr(passes, name, size)
        for module in (passes, order_statistics, long_sample):
            monkeypatch.setattr(module, "FIRST_PIECE", 128)
        for name, size in {"BATCH": 4096, "COLLECTED": 2000, "SPLITS": 256}.items():
            monkeypatch.setattr(order_statistics, name, size)

    return apply


def in_parts(index, store, cuts, root=None):
    """The same estimates, stored in parts that end at `cuts`."""
    other = Store(root)
    for cell in index.cells:
        (whole,) = store.parts(cell.key)
        for start, stop in zip([0, *cuts], [*cuts, whole.stop], strict=True):
            arrays = {name: array[start:stop] for name, array in whole.arrays.items()}
            other.add(cell.key, Part(start, stop, whole.sources, arrays))
    return Store(root) if root else other


@pytest.mark.parametrize("kind", VALUES)
def test_order_statistics_and_tails_are_those_of_the_sorted_estimates(kind, lengthen):
    lengthen()
    index, store = stored({None: {"e": VALUES[kind]}}, truth=0.25)
    data = samples_of(index, store, index.cells[0])["e", "theta"]
    sample = data.sample(data.having("signed estimate"))
    x = np.sort(VALUES[kind][~np.isnan(VALUES[kind])])
    ranks = np.append(RNG.integers(len(x), size=40), [0, len(x) - 1])
    with np.errstate(all="ignore"):
        assert sample.ordered[len(x) // 3] == x[len(x) // 3]
        assert np.array_equal(sample.ordered[ranks], x[ranks])
        assert np.array_equal(sample.distances[ranks], np.sort(np.abs(x - 0.25))[ranks])
        points = [0.3, x[len(x) // 2], x[-1]]
        assert np.array_equal(sample.ordered.searchsorted(points), x.searchsorted(points))
        long, short = tails_of(sample.ordered), tails_of(x)
        for name in ("for_means", "for_spreads", "may_lack_variance", "outer_shape", "weight"):
            np.testing.assert_equal(getattr(long, name), getattr(short, name))


def test_the_measures_are_numpys(lengthen):
    lengthen()
    x, y, se = 1 + NORMAL**2, 1.1 + OTHER + NORMAL**2, 1 + OTHER**2 / 10
    own = {"q": "quantile(value, 0.8)", "above": "mean(value > truth)"}
    estimates = {"a": y, "b": {"value": x, "se": se}}
    index, store = stored({10: estimates}, ["b ~ normal(2, 1)"], truth=2.0, measures=own)
    found = analyse(index, store, 1)
    rows = found.summary.query("estimator == 'b'").set_index("measure")
    half = stats.norm.ppf(0.975) * se
    expected = {
        "bias": x.mean() - 2,
        "variance": x.var(ddof=1),
        "mse": ((x - 2) ** 2).mean(),
        "mae": np.abs(x - 2).mean(),
        "skewness": stats.skew(x),
        "kurtosis": stats.kurtosis(x),
        "median_bias": np.median(x - 2),
        "median_abs_error": np.median(np.abs(x - 2)),
        "relative_precision": y.var() / x.var(),
        "model_se": np.sqrt((se**2).mean()),
        "coverage": (np.abs(x - 2) <= half).mean(),
        "bias_eliminated_coverage": (np.abs(x - x.mean()) <= half).mean(),
        "interval_width": 2 * half.mean(),
        "q": np.quantile(x, 0.8),
        "above": (x > 2).mean(),
    }
    assert rows.value[list(expected)].to_dict() == pytest.approx(expected, rel=1e-11)
    errors = [stats.sem(x), stats.sem((x - 2) ** 2), stats.sem(2 * half)]
    assert list(rows.mcse[["bias", "mse", "interval_width"]]) == pytest.approx(errors, rel=1e-10)
    assert found.convergence.q[1] == pytest.approx(np.quantile(np.abs(x - 2), 0.9), rel=1e-14)
    distance = stats.kstest(x, stats.norm(2, 1).cdf).statistic
    assert found.claim_cells.left[0] == pytest.approx(distance, rel=1e-9)


@pytest.mark.parametrize("p_value", [None, stats.norm.cdf(OTHER)])
def test_the_rates_of_given_limits_are_numpys_even_where_an_interval_is_empty(p_value, lengthen):
    lengthen()
    lower, upper = NORMAL - 2 - OTHER, NORMAL + 1
    fields = {"value": NORMAL, "lower": lower, "upper": upper}
    fields |= {} if p_value is None else {"p_value": p_value}
    found = analyse(*stored({10: {"e": fields}}, truth=0.25, null_value=1.0), 1)

    def covers(point):
        return ((lower <= point) & (point <= upper)).mean()

    expected = {
        "coverage": covers(0.25),
        "bias_eliminated_coverage": covers(NORMAL.mean()),
        "rejection": 1 - covers(1) if p_value is None else (p_value <= 0.05).mean(),
        "interval_width": np.maximum(upper - lower, 0).mean(),
        "miss_rate": (np.abs(NORMAL - 0.25) > 0.5).mean(),
    }
    values = found.summary.set_index("measure").value
    assert (upper < lower).any() and values[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["normal", "discrete", "rare event", "constant"])
def test_one_pass_finds_the_median_and_the_tails_of_values_in_random_order(kind, lengthen):
    lengthen()
    index, store = stored({None: {"e": VALUES[kind]}}, truth=0.25)
    ordered, x = (
        samples_of(index, store, index.cells[0])["e", "theta"].successes.ordered,
        VALUES[kind],
    )
    ordered.split = None  # which would make another pass
    ranks = np.r_[:400, R // 2 - 300 : R // 2 + 300, R - 400 : R]
    assert np.array_equal(ordered[ranks], np.sort(x)[ranks])
    assert len(ordered.knots.values) < R / 4


CLAIMS = [
    "mse(a) < mse(b)",
    "median_bias(a) == median_bias(b)",
    "coverage(b) - coverage(a) > -0.5",
    {"claim": "bias(b) == bias(a)", "given": "success"},
    "same(a, b)",
    "b ~ normal(0, 1)",
    "consistent(b)",
    "asymptotically_normal(b)",
]
OPTIONS = {
    "measures": {"spread": "mean(value^2) - median(value)^2", "low": "mean(upper < truth)"},
    "contrasts": ["bias", "mse", "coverage", "median_abs_error", "failure_rate"],
}


def study(kind, **keys):
    se = 1 + np.abs(OTHER)
    estimates = {
        "a": {"value": NORMAL + OTHER / 3, "se": se, "df": 5.0 + (OTHER > 0)},
        "b": {"value": VALUES[kind], "se": np.where(OTHER > 3.5, np.nan, se)},
    }
    return stored({1: estimates, 100: estimates}, CLAIMS, **OPTIONS, **keys)


def assert_alike(long, short):
    """Limits rest on a skewness that the two paths take from different replications."""
    for name in ("summary", "contrasts", "claim_cells", "convergence"):
        ours, theirs = getattr(long, name), getattr(short, name)
        rough = [each for each in ("lower", "upper", "mcse", "tolerance") if each in ours]
        pd.testing.assert_frame_equal(
            ours.drop(columns=rough), theirs.drop(columns=rough), rtol=1e-6, atol=1e-13
        )
        width = (theirs.upper - theirs.lower).to_numpy(float)
        for column in rough:
            a, b = ours[column].to_numpy(float), theirs[column].to_numpy(float)
            share = 1e-4 if column == "mcse" else 0.1
            near = np.abs(a - b) <= share * np.fmax(width, np.abs(b) * (column == "mcse")) + 1e-13
            assert (near | (a == b) | (np.isnan(a) & np.isnan(b))).all(), (name, column)
    assert list(long.claims.verdict) == list(short.claims.verdict)
    pd.testing.assert_frame_equal(long.failures, short.failures)
    pd.testing.assert_frame_equal(long.failed_fits, short.failed_fits)


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        *((kind, {}) for kind in ("tiny", "cauchy", "discrete", "constant", "rising", "failing")),
        ("failing at first", {"failures": "common"}),
        ("normal", {"truth": OTHER / 5}),
        ("normal", {"scores": np.array([NORMAL + OTHER, OTHER**2 - 1])}),
    ],
)
def test_every_table_is_that_of_the_cell_held_in_memory(kind, keys, lengthen):
    index, store = study(kind, **keys)
    short = analyse(index, store, 1)
    lengthen()
    with np.errstate(all="ignore"):
        assert_alike(analyse(index, store, 1), short)


def test_the_tables_are_the_same_bytes_for_any_parts_and_threads(lengthen, tmp_path):
    lengthen()
    index, store = study("failing")
    first = analyse(index, store, 1)
    second = analyse(index, in_parts(index, store, [7, 1024, 1500, 18_001], tmp_path), 3)
    for name in ("summary", "contrasts", "claim_cells", "convergence", "failures"):
        assert getattr(first, name).to_csv() == getattr(second, name).to_csv()


def test_the_last_attempt_counts_and_messages_are_counted_once_for_each_fit(lengthen):
    lengthen()
    index, store = stored({None: {"e.a": NORMAL, "e.b": OTHER}})
    arrays = {}
    for target, every in (("a", 2), ("b", 3)):
        failed = np.arange(500, 3500) % every == 0
        arrays["e", "value", target] = np.where(failed, np.nan, 1.0)
        arrays["e", "reason", target] = Messages.from_texts(np.where(failed, "stuck", None))
    store.add(index.cells[0].key, Part(500, 3500, {"e": {"attempt": 2}}, arrays))
    found = analyse(index, store, 1)
    assert found.failures[["count", "first"]].to_numpy().tolist() == [[1500, 500], [1000, 501]]
    assert found.failed_fits[["count", "targets"]].to_numpy().tolist() == [[2000, ("a", "b")]]
    kept = np.concatenate([NORMAL[:500], np.ones(1500), NORMAL[3500:]])
    assert found.summary.value[0] == pytest.approx(kept.mean(), rel=1e-12)


def test_a_few_late_successes_have_the_limits_that_they_have_in_memory(lengthen):
    values = np.full(R, np.nan)
    values[np.arange(60) * 300 + 700] = -((OTHER[:60] ** 2) ** 0.7)
    index, store = stored({None: {"e": values}})
    short = analyse(index, store, 1).summary
    lengthen()
    pd.testing.assert_frame_equal(analyse(index, store, 1).summary, short, rtol=1e-9)


@pytest.mark.parametrize("is_long", [False, True])
def test_a_cell_leaves_memory_without_the_collector_of_cycles(is_long, lengthen):
    def samples():
        return sum(type(each) in (Sample, LongSample) for each in gc.get_objects())

    if is_long:
        lengthen()
    index, store = study("failing")
    analyse(index, store, 1)  # which loads the kernels
    gc.collect()
    gc.disable()
    try:
        before = samples()
        analyse(index, store, 1)
        assert samples() == before
    finally:
        gc.enable()


def test_memory_is_a_small_part_of_the_estimates():
    x = np.random.default_rng(1).normal(size=2**24)
    index, store = stored({5: {"e": x}}, ["mse(e) > 2 * variance(e)"])
    analyse(*stored({5: {"e": x[: 2**20]}}), 1)  # which loads the kernels
    tracemalloc.start()
    found = analyse(index, store, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4
    assert found.summary.set_index("measure").value["median_bias"] == np.median(x)
