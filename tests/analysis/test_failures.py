"""A verdict is about all the replications, and what a failed fit did give is kept."""

import numpy as np
import pytest
from scipy import special, stats

import simstudy
from simstudy.report.terminal import overview
from tests.analysis.given import analysed
from tests.calibration import calibrate_failures
from tests.support import assert_agrees, row, study, write

X, NOISE = np.random.default_rng(0).normal(size=(2, 20_000))


def given_success(claim):
    return {"claim": claim, "given": "success"}


def test_a_ranking_from_the_fits_that_exist_is_inconclusive_unless_given_success():
    design = {"binary": {0: {"count": 4}}}
    claim = "bias(mle.coefs[0]) < 0"
    found = study(
        "logistic_regression",
        {"intercept": 0, "coefs": [2.5], "covariates": design},
        8,
        ["mle"],
        claims=[claim, given_success(claim)],
        replications=2000,
    ).claims
    assert list(found.verdict) == ["inconclusive", "supported"]
    assert "among the successes it is supported" in found.finding[0]
    assert "`given: success`" in found.finding[0]
    assert "left out" in found.finding[1]


def test_one_infinite_estimate_leaves_a_moment_undecided_and_one_missing_does_not():
    claims = ["bias(e) < 1", "median_bias(e) < 1"]
    infinite, missing = (analysed({"e": [each, *X]}, claims) for each in (np.inf, np.nan))
    assert list(infinite.claims.verdict) == ["inconclusive", "supported"]
    assert list(missing.claims.verdict) == ["supported", "supported"]


@pytest.mark.parametrize(("failed", "verdict"), [(200, "supported"), (201, "inconclusive")])
def test_no_moment_is_judged_with_over_one_percent_failed(failed, verdict):
    x = np.where(np.arange(len(X)) < failed, np.nan, X)
    assert analysed({"e": x}, ["bias(e) < 100"]).claims.verdict[0] == verdict


def test_the_interval_of_a_mean_holds_the_means_with_the_failures_at_either_extreme():
    x = np.where(np.arange(len(X)) < 150, np.nan, X)
    evidence = analysed({"e": x}, ["bias(e) < 1"]).claim_cells
    lowest, highest = (np.nan_to_num(x, nan=f(x)).mean() for f in (np.nanmin, np.nanmax))
    half = stats.norm.isf(0.0005) * stats.sem(X[150:])
    assert evidence.lower[0] + 1 < lowest - half and evidence.upper[0] + 1 > highest + half


def test_the_interval_of_a_rate_counts_the_failures_as_misses_and_as_hits():
    p_values = np.concatenate([np.zeros(300), np.ones(2500), np.full(200, np.nan)])
    found = analysed({"e": {"value": X[:3000], "p_value": p_values}}, ["rejection(e) > 0"])
    level = 1 - 2 * stats.norm.sf(stats.t.isf(0.0005, 2999))
    fewest, most = (stats.binomtest(k, 3000).proportion_ci(level) for k in (300, 500))
    limits = found.claim_cells.lower[0], found.claim_cells.upper[0]
    assert limits == pytest.approx((fewest.low, most.high), rel=1e-4)


def test_an_infinite_estimate_is_a_failure_that_keeps_its_sign_in_a_median():
    inverse = {"name": "inverse", "formula": "1 / mean(x)", "truth": "1 / p"}
    results = study("bernoulli", {"p": 0.3}, 3, [inverse], claims=["bias(inverse) < 0"])
    assert_agrees(row(results, "failure_rate"), 0.7**3)
    assert row(results, "median_bias").value == pytest.approx(3 - 1 / 0.3)
    assert row(results, "median_bias").used == 10_000
    assert_agrees(row(results, "miss_rate"), 1)
    assert results.claims.verdict[0] == "inconclusive"


OWN = """
    import numpy as np
    from simstudy import Estimate

    def log_odds(x):
        value = np.log(x.mean()) - np.log(1 - x.mean())
        return Estimate(value, p_value=sign_test(x).p_value)

    def sign_test(x):
        return Estimate(p_value=2 * 0.5 ** len(x) if x.std() == 0 else 1)

    def crossed(x):
        return Estimate(x.mean(), None, *((-9, 9) if x[0] else (1, -1)))

    def missing(x):
        return Estimate(x.mean(), None, *((-9, 9) if x[0] else (np.nan, np.nan)))
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Six tosses of a coin with p = 0.75, and the functions in `OWN`."""
    own = write(tmp_path_factory.mktemp("own"), own_py=OWN)
    names = ("log_odds", "sign_test", "crossed", "missing")
    entries = [{"use": f"{own}:{name}", "truth": "logit(p)"} for name in names]
    claims = ["rejection(log_odds) > 0.1", "coverage(missing) > 0.9"]
    return study("bernoulli", {"p": 0.75}, 6, entries, claims=claims, replications=1000)


def test_the_p_value_of_an_infinite_estimate_counts_and_one_alone_is_a_test(results):
    for name in ("log_odds", "sign_test"):
        assert_agrees(row(results, "rejection", estimator=name), 0.75**6 + 0.25**6)
    assert_agrees(row(results, "failure_rate", estimator="log_odds"), 0.75**6 + 0.25**6)
    of_the_test = results.summary.query("estimator == 'sign_test'")
    assert dict(zip(of_the_test.measure, of_the_test.failed, strict=True)) == {
        "rejection": 0,
        "failure_rate": 0,
    }
    assert results.claims.verdict[0] == "supported"


def test_crossed_limits_are_a_miss_of_no_width_and_missing_ones_are_counted(results):
    assert_agrees(row(results, "coverage", estimator="crossed"), 0.75)
    assert_agrees(row(results, "interval_width", estimator="crossed"), 18 * 0.75)
    missing = row(results, "coverage", estimator="missing").failed
    assert f"gave no interval in {missing / 10:.3g}%" in overview(results.findings)
    assert results.claims.verdict[1] == "inconclusive"


@pytest.mark.parametrize(
    "entry",
    [
        {"use": "bootstrap", "resamples": 60, "interval": "percentile"},
        {"use": "bootstrap", "resamples": 60, "interval": "bca", "correct": True},
        {"use": "jackknife"},
    ],
)
def test_resampling_gives_no_interval_where_the_estimator_fails_on_the_data(entry):
    of = {"formula": "log(mean(x))"}
    results = study("normal", {"mu": 0.3, "sigma": 1}, 5, [entry | {"of": of, "truth": "log(mu)"}])
    failed = results.estimates().query("value != value")
    assert len(failed) > 1000 and failed[["se", "lower", "upper"]].isna().all(axis=None)


def test_a_bootstrap_keeps_the_sign_of_an_infinite_estimate():
    entry = {"use": "bootstrap", "resamples": 20, "of": {"formula": "logit(mean(x))"}}
    estimates = study("bernoulli", {"p": 0.5}, 4, [entry | {"truth": "logit(p)"}]).estimates()
    for infinity in special.logit([0, 1]):
        assert stats.binomtest(sum(estimates.value == infinity), 10_000, 1 / 16).pvalue > 1e-5


def test_a_singular_regression_gives_no_interval():
    params = {"intercept": 0, "coefs": [1], "sigma": 1, "covariates": {"binary": {0: 0.2}}}
    estimates = study("linear_regression", params, 5, ["ols"], replications=500).estimates()
    failed = estimates[estimates.reason.notna()]
    assert len(failed) > 100 and failed[["value", "lower", "upper"]].isna().all(axis=None)


def test_failures_common_restricts_every_measure_but_the_failure_rate():
    a, b = np.where(X > 1, np.nan, X), np.where(X < -2, np.inf, NOISE)
    found, both = analysed({"a": a, "b": b}, failures="common"), (X <= 1) & (X >= -2)
    assert row(found, "bias", estimator="a").value == pytest.approx(X[both].mean())
    assert row(found, "median_bias", estimator="b").value == pytest.approx(np.median(NOISE[both]))
    assert row(found, "failure_rate", estimator="b").value == np.mean(X < -2)


def test_estimators_that_fail_in_different_data_sets_are_not_the_same():
    estimates = {"a": X, "b": np.where(X > 2, np.nan, X)}
    found = analysed(estimates, ["same(a, b)", given_success("same(a, b)")])
    assert list(found.claims.verdict) == ["inconclusive", "supported"]


def test_a_value_that_exact_theory_rules_out_is_flagged_and_decides_nothing():
    claims = ["bias(e) < 0", "variance(e) < 2", "median_abs_error(e) < 2"]
    found = analysed({"e": X - 0.5}, claims, exact={"bias": 0, "variance": 5000})
    assert list(found.claims.verdict) == ["inconclusive", "inconclusive", "supported"]
    bias = row(found, "bias")
    assert bias.flag == "against_theory" and np.isnan(bias.lower)


def test_theory_alone_gives_no_verdict():
    found = analysed({"e": X[:200]}, ["unbiased(e)", "bias(e) > 1e-6"], exact={"bias": 0})
    assert set(found.claims.verdict) == {"inconclusive"}


def test_solve_passes_the_sizes_at_which_the_failures_matter():
    root = {"name": "e", "formula": "sqrt(mean(x))", "truth": "sqrt(mu)"}
    config = {"model": "normal", "params": {"mu": 1, "sigma": 3}, "estimators": [root]}
    config |= {"sample_sizes": [5, 100], "replications": 4000}
    found = simstudy.solve(config, "mse(e) < 5", jobs=1)
    # The mean is negative in Φ(−√n / 3) of the data sets, which is 1% at n = 49.
    failing = stats.norm.cdf(-np.sqrt(found.n[0]) / 3)
    assert failing < 0.01 + 4 * np.sqrt(0.01 / 4000)
    assert "of the replications failed" in found.finding[0]
    assert simstudy.solve(config, "mse(e) < 5", jobs=1, given="success").n[0] == 5


def test_solve_does_not_take_intervals_of_no_width_for_narrow_ones():
    config = {"model": "bernoulli", "params": {"p": 0.01}, "sample_sizes": [2, 500]}
    found = simstudy.solve(config, "interval_width(mle) <= 0.04", jobs=1, replications=2000)
    assert found.n.isna()[0] and "not monotone" in found.finding[0]


@pytest.mark.parametrize(
    "name",
    [
        *("normal, 0.9% fail at top", "normal, 60% fail at top", "lognormal, 0.1% fail at top"),
        *("0.9% infinite", "rare successes, p=0.001", "zipf, a=2.9", "St Petersburg"),
    ],
)
def test_wrong_verdicts_are_rare_over_seeds(name):
    """At a risk of 0.5%, a claim is wrong in 4 of 40 runs with a chance of 0.005%."""
    found = calibrate_failures.verdicts(name, 40, (10_000,))
    wrong = [k for (at, _, said), k in found.items() if calibrate_failures.is_wrong(name, at, said)]
    assert found.total() >= 80 and max(wrong, default=0) < 4


def test_one_failure_in_10000_leaves_a_true_bias_claim_supported():
    found = calibrate_failures.verdicts("gamma, 1 failed in 10,000", 50)
    assert found[0, 10_000, "supported"] >= 47


def test_an_infinite_estimate_stays_infinite_when_it_is_marked_as_not_converged():
    x = np.where(X > 3.3, np.inf, X)
    claims = ["bias(estimate) < 1", given_success("bias(estimate) < 1")]
    fits = {"estimate": x, "ok": np.isfinite(x)}
    results = simstudy.summarize(fits, truth=0, converged="ok", claims=claims)
    assert list(results.claims.verdict) == ["inconclusive", "supported"]
    assert row(results, "median_bias").value == pytest.approx(np.median(x))


@pytest.mark.parametrize("column", ["ok", "se"])
def test_a_cell_that_has_no_intervals_left_is_not_passed_over(column):
    n = np.repeat([5, 50], 10_000)
    fits = {"estimate": X, "n": n, "se": np.ones(len(n)), "ok": np.ones(len(n))}
    fits[column] = np.where(n == 5, np.nan, 1)
    claim = "coverage(estimate) > 0.9"
    claims = [claim, {"claim": claim, "when": "n > 5"}]
    results = simstudy.summarize(fits, truth=0, se="se", converged="ok", by="n", claims=claims)
    assert list(results.claims.verdict) == ["inconclusive", "supported"]


def test_a_cell_in_which_the_users_function_always_raises_is_not_passed_over():
    def fussy(x):
        if len(x[0]) < 10:
            raise ValueError("too few")
        return simstudy.Estimate(x.mean(1), se=np.full(len(x), len(x[0]) ** -0.5))

    estimators = [{"use": fussy, "batched": True, "target": "mean"}]
    keys = {"estimators": estimators, "claims": ["coverage(fussy) > 0.8"], "replications": 300}
    results = study("normal", {"mu": 0, "sigma": 1}, [5, 20], **keys)
    assert list(results.claim_cells.verdict) == ["inconclusive", "supported"]


def test_a_file_in_which_no_fit_converged_leaves_a_claim_on_coverage_open():
    fits = {"estimate": X[:50], "se": np.ones(50), "ok": np.zeros(50)}
    claims = ["coverage(estimate) > 0.9"]
    results = simstudy.summarize(fits, truth=0, se="se", converged="ok", claims=claims)
    assert results.claims.verdict[0] == "inconclusive"
