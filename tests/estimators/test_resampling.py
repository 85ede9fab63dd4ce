"""The bootstrap and the jackknife."""

import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from simstudy import kernels, models
from simstudy.core.model import Block, Cell, DataKind, Estimate, Estimator
from simstudy.core.streams import Stream
from simstudy.distributions.numerical.statistics import row_moments
from simstudy.errors import InputError, Invalid
from simstudy.estimators.general import RESAMPLING
from simstudy.estimators.resamples import gathered
from tests.support import assert_agrees, bound, fit, row, study

STANDARD = {"mu": 0, "sigma": 1}
X = np.random.default_rng(0).lognormal(size=23)
STATISTICS = {"mean": np.mean, "median": np.median, "var_mle": np.var}


def around(name, function, n, cell=None, inner=None, **options):
    """The wrapper around function(block, rng), which gives values or an `Estimate`."""

    def inner_fit(block, rng):
        found = function(block, rng)
        return found if isinstance(found, Estimate) else Estimate(found)

    estimator = Estimator(("value",), inner_fit, **inner or {})
    cell = cell or Cell(models.find("normal"), STANDARD, n)
    return RESAMPLING[name](cell, of=lambda cell: estimator, **options)


def resamples_of(x, count):
    """Those that the bootstrap draws from one data set under the stream "test"."""
    seen = []

    def record(block, rng):
        seen.append(block.data)
        return block.data[:, 0]

    around("bootstrap", record, len(x), resamples=count).fit(Block(x[None]), Stream("test"))
    return np.vstack(seen[1:])


def scipys(x, statistic, distribution, method, level=0.95):
    earlier = stats.bootstrap((x,), statistic, n_resamples=2, method="percentile", rng=0)
    earlier.bootstrap_distribution = distribution
    options = {"method": method, "confidence_level": level, "bootstrap_result": earlier}
    return stats.bootstrap((x,), statistic, n_resamples=0, **options)


@pytest.mark.parametrize("of", STATISTICS)
@pytest.mark.parametrize("interval", ["percentile", "basic", "bca"])
@pytest.mark.parametrize(("count", "level"), [(999, 0.95), (250, 0.8)])
def test_intervals_equal_scipys_on_the_same_resamples(of, interval, count, level):
    distribution = STATISTICS[of](resamples_of(X, count), axis=1)
    theirs = scipys(X, STATISTICS[of], distribution, interval, level)
    entry = {"use": "bootstrap", "of": of, "interval": interval, "resamples": count}
    ours = fit("normal", STANDARD, entry, X, level=level)
    expected = [STATISTICS[of](X), theirs.standard_error, *theirs.confidence_interval]
    assert np.ravel([ours.value, ours.se, ours.lower, ours.upper]) == pytest.approx(expected, 1e-12)


def test_bca_counts_ties_as_scipy_does():
    x = np.array([0, 1, 1, 0, 3, 0, 2, 0, 0, 1, 5.0])
    theirs = scipys(x, np.mean, resamples_of(x, 999).mean(1), "bca")
    ours = fit("normal", STANDARD, {"use": "bootstrap", "of": "mean", "interval": "bca"}, x)
    assert (ours.lower.item(), ours.upper.item()) == pytest.approx(theirs.confidence_interval)


@pytest.mark.parametrize("n", [2, 7, 100, 5000, 3 * 2**29])
def test_every_position_is_equally_likely(n):
    """At the last n, three in eight positions would be a third less likely without rejection."""
    drawn, words = np.empty(2**18, np.uint32), np.empty(2**17, np.uint64)
    kernels.resamples.fill_positions(kernels.draws.lanes(Stream("test")), words, n, drawn)
    cells = n if n <= 5000 else 3
    assert drawn.max() < n
    assert stats.chisquare(np.bincount(drawn % cells, minlength=cells)).pvalue > 6e-5
    assert abs(np.corrcoef(drawn[1:], drawn[:-1])[0, 1]) < 4 / 2**9


@pytest.mark.parametrize("of", ["mean", {"formula": "mean(x)", "target": "mean"}])
def test_each_replication_has_resamples_of_its_own_with_the_plug_in_variance(of):
    entry = {"use": "bootstrap", "of": of, "resamples": 200}
    data = X + 100 * np.arange(300)[:, None]
    found = fit("normal", STANDARD, entry, data)
    squares = found.se.ravel() ** 2
    assert len(np.unique(squares.round(9))) == 300
    assert abs(squares.mean() - X.var() / len(X)) < 4 * stats.sem(squares)
    assert ((found.lower < found.value) & (found.value < found.upper)).all()


def test_the_percentile_interval_of_a_lognormal_mean_covers_as_rousselet_found():
    results = study("lognormal", STANDARD, 30, [{"use": "bootstrap", "of": "mean"}])
    assert_agrees(row(results, "coverage"), 0.884, 0.005)


def test_the_corrected_variance_has_bias_minus_sigma_squared_over_n_squared():
    entry = {"use": "bootstrap", "of": "var_mle", "correct": True, "resamples": 50}
    found = row(study("normal", STANDARD, 4, [entry], replications=100_000), "bias")
    assert_agrees(found, -1 / 16)
    assert math.isnan(found.theory)


def test_an_undefined_bca_interval_is_counted_and_the_estimate_stands():
    entry = {"use": "bootstrap", "of": "median", "interval": "bca"}
    found = fit("normal", STANDARD, entry, [[1, 2, 3, 3, 3, 3, 4, 5], X[:8]])
    assert found.value[0] == 3 and not found.failures
    ((warning, where),) = found.warnings.items()
    assert "BCa" in warning
    assert where.ravel().tolist() == np.isnan(found.lower).ravel().tolist() == [True, False]


@np.errstate(all="ignore")
def test_failed_resamples_are_left_out_with_a_warning_and_too_many_leave_no_interval():
    def mean_of_varied(least):
        def estimate(block, rng):
            varied = np.array([len(set(each)) >= least for each in block.data])
            return Estimate(block.data.mean(1), failures={"too few values": ~varied})

        return estimate

    def run(least, **options):
        estimator = around("bootstrap", mean_of_varied(least), len(X), **options)
        return estimator.fit(Block(X[None]), Stream("test"))

    kept = [each.mean() for each in resamples_of(X, 999) if len(set(each)) >= 14]
    some, most = run(14), run(18)
    assert 500 < len(kept) < 900
    assert (some.lower.item(), some.upper.item()) == pytest.approx(
        np.quantile(kept, [0.025, 0.975])
    )
    assert some.se == pytest.approx(np.std(kept, ddof=1))
    assert list(some.warnings) == ["some resamples failed and were left out: too few values"]
    assert most.value == X.mean() and np.isnan([most.se, most.lower]).all() and not most.failures
    assert list(most.warnings) == ["most resamples failed: too few values"]
    assert list(run(18, correct=True).failures) == list(most.warnings)
    assert next(iter(run(99, correct=True).failures)) == "too few values"


def test_a_resample_of_equal_values_has_no_variance_at_all():
    found = fit("normal", STANDARD, {"use": "bootstrap", "of": "mle"}, [0.1, 0.7, 1 / 3])
    assert "sigma = 0" in next(iter(found.warnings))
    assert found.lower[0, 1] >= np.std([0.1, 0.1, 1 / 3]) * (1 - 1e-12)


@pytest.mark.parametrize("of", ["var_mle", {"formula": "sum((x - mean(x))^2) / n"}])
@pytest.mark.parametrize("n", [2, 7, 700])
def test_the_jackknife_of_var_mle_is_var_unbiased_in_every_replication(of, n):
    entries = ["var_unbiased", {"use": "jackknife", "of": of, "target": "variance"}]
    results = study("lognormal", STANDARD, n, entries, replications=40)
    ours, theirs = (results.estimates(name).value for name in ("jackknife", "var_unbiased"))
    np.testing.assert_allclose(ours, theirs, rtol=1e-10)


def test_the_jackknife_of_the_mean_gives_scipys_t_interval():
    found = fit("normal", STANDARD, {"use": "jackknife", "of": "mean"}, X)
    expected = [X.mean(), stats.sem(X), *stats.ttest_1samp(X, 0).confidence_interval()]
    assert np.ravel([found.value, found.se, found.lower, found.upper]) == pytest.approx(expected)


@pytest.mark.parametrize("at", [0, 1, 5])
def test_leaving_out_a_huge_outlier_leaves_the_others_variance_intact(at):
    x = np.insert(X[:5], at, 1e12)
    _, squares = kernels.resamples.jackknife_moments(x[None], *row_moments(Block(x[None])))
    assert squares == pytest.approx([5 * np.delete(x, i).var() for i in range(6)], 1e-12)


def test_the_jackknife_fails_where_a_fit_without_one_observation_does():
    results = study("normal", STANDARD, [2, 3], [{"use": "jackknife", "of": "sd"}], replications=10)
    assert [row(results, "failure_rate", n=n).value for n in (2, 3)] == [1, 0]
    assert results.failures.message.item().startswith("with one observation left out: undefined")


@pytest.mark.parametrize("entry", [{"use": "jackknife"}, {"use": "bootstrap", "interval": "bca"}])
def test_counts_are_resampled_as_the_rolls_that_they_count(entry):
    counts, copies = np.array([9, 0, 4, 1, 6]), 200
    _, estimator = bound("multinomial", {"probs": [0.2] * 5}, 20, entry | {"of": "entropy_plugin"})
    ours = estimator.fit(Block(np.tile(counts, (copies, 1)).astype(float)), Stream("test"))

    def entropy(block, rng):
        return stats.entropy((block.data[..., None] == np.arange(5)).sum(1), axis=1)

    options = {key: entry[key] for key in entry if key != "use"}
    rolls = Block(np.tile(np.repeat(np.arange(5), counts), (copies, 1)))
    theirs = around(entry["use"], entropy, 20, **options).fit(rolls, Stream("test"))
    for name in ("value", "se", "lower", "upper"):
        differences = np.ravel(getattr(ours, name) - getattr(theirs, name))
        assert abs(differences.mean()) < 4 * differences.std() / math.sqrt(copies) + 1e-12


def test_the_jackknife_of_a_regression_is_that_of_least_squares_on_the_other_rows():
    params = {"intercept": 1, "coefs": [2, -1], "sigma": 1}
    cell, estimator = bound("linear_regression", params, 12, {"use": "jackknife", "of": "ols"})
    block = cell.draw(Stream("test"), 3)
    x, y = np.column_stack([np.ones(12), block.data.x[2]]), block.data.y[2]
    others = [np.linalg.lstsq(np.delete(x, i, 0), np.delete(y, i))[0] for i in range(12)]
    found = estimator.fit(block, Stream("test"))
    assert found.value[2, :3] == pytest.approx(
        12 * np.linalg.lstsq(x, y)[0] - 11 * np.mean(others, 0)
    )
    assert found.se[2, :3] == pytest.approx(np.sqrt(11 * np.var(others, 0)))


@pytest.mark.parametrize("name", RESAMPLING)
@pytest.mark.parametrize(
    ("n", "inner"), [(9, {"rowwise": True}), (9, {"user_code": ("theirs",)}), (600, {})]
)
def test_a_rowwise_wrapper_gives_the_same_bits_on_any_range_of_rows(name, n, inner):
    def noisy(block, rng):
        return block.data.mean(1) + rng.uniforms(block.rows, 1, "noise")[:, 0]

    estimator = around(name, noisy, n, inner=inner)
    block = Block(np.random.default_rng(0).normal(size=(5, n)))
    whole, part = estimator.fit(block, Stream("a", 10)), estimator.fit(block[3:4], Stream("a", 13))
    assert estimator.rowwise and estimator.user_code == inner.get("user_code", ())
    for field in ("value", "se", "lower", "upper"):
        assert getattr(whole, field)[3] == getattr(part, field)[0]


def test_the_users_function_is_resampled_on_the_users_own_data():
    def simulate(rng, n):
        x = rng.normal(size=n)
        return {"table": pd.DataFrame({"x": x}), "twice": list(2 * x), "label": "paired"}

    def ratio(data):
        return float(data["table"].x.to_numpy() @ data["twice"] / (data["table"].x ** 2).sum())

    entries = [{"use": "bootstrap", "resamples": 10}, {"use": "jackknife"}]
    entries = [each | {"of": {"use": ratio}, "truth": 2} for each in entries]
    found = study(simulate, {}, 6, entries, replications=4).estimates()
    assert len(found) == 8
    np.testing.assert_allclose(found[["value", "lower", "upper"]], 2)


@pytest.mark.parametrize(
    "data", [[3.0], [np.ones(3)], [(np.ones(4), np.ones(2))], np.ones((1, 2, 4)), [object()]]
)
def test_data_without_a_row_for_each_observation_are_refused(data):
    with pytest.raises(InputError, match="a row for each of the 4 observations"):
        gathered(Block(data), np.zeros((2, 4), int), 4)


def test_a_model_of_dependent_observations_is_refused():
    cell = Cell(
        replace(models.find("normal"), data_kind=DataKind.OTHER, likelihood=None), STANDARD, 10
    )
    with pytest.raises(Invalid, match="not independent observations"):
        around("bootstrap", None, 10, cell)


@pytest.mark.parametrize(
    ("params", "n", "entry", "message"),
    [
        (STANDARD, 9, {"use": "bootstrap"}, "'of' is missing"),
        (STANDARD, 9, {"use": "bootstrap", "of": "meen"}, "did you mean 'mean'"),
        (
            STANDARD,
            9,
            {"use": "jackknife", "of": {"use": "map", "prior": 1}},
            r"\['of'\]\['prior'\]",
        ),
        ({"mu": 1e9, "sigma": 1}, 10**5, {"use": "jackknife", "of": "mean"}, "rounding errors"),
    ],
)
def test_bad_entries_are_refused_with_the_place(params, n, entry, message):
    with pytest.raises(InputError, match=message):
        bound("normal", params, n, entry)


@pytest.mark.parametrize(("use", "n"), [("bootstrap", 20_000), ("jackknife", 4000)])
def test_memory_stays_bounded_when_the_resamples_would_take_over_100_mb(use, n):
    cell, estimator = bound("normal", STANDARD, n, {"use": use, "of": "median"})
    block = cell.draw(Stream("test"), 1)
    resamples_of(X, 2)  # loads the kernels
    tracemalloc.start()
    estimator.fit(block, Stream("test"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
