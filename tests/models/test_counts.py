"""Coins, dice and Poisson counts."""

import math

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from simstudy.core.model import Block
from simstudy.core.streams import Stream
from simstudy.distributions.numerical import counts
from simstudy.errors import InputError
from tests.support import assert_agrees, bound, fit, row, study

INTERVALS = {"wald": "normal", "wilson": "wilson", "agresti_coull": "agresti_coull"}
INTERVALS |= {"jeffreys": "jeffreys", "clopper_pearson": "beta"}


def fit_counts(entry, counts):
    params = {"probs": [1 / len(counts)] * len(counts)}
    _, estimator = bound("multinomial", params, sum(counts), entry)
    return estimator.fit(Block(np.array([counts], float)), Stream("test"))


@pytest.mark.parametrize(("n", "p"), [(1, 0.5), (17, 0.01), (40, 1), (10**4, 0.999), (10**9, 0.3)])
def test_binomial_chances_are_scipys(n, p):
    k, chances = counts.binomial(n, p)
    np.testing.assert_allclose(chances, stats.binom(n, p).pmf(k), rtol=1e-8)


@pytest.mark.parametrize("interval", INTERVALS)
@pytest.mark.parametrize(("n", "level"), [(1, 0.95), (25, 0.95), (200, 0.8)])
def test_coin_intervals_are_those_of_statsmodels(interval, n, level):
    entry = {"use": "mle", "interval": interval}
    found = fit("bernoulli", {"p": 0.5}, entry, np.tri(n + 1, n, -1), level=level)
    lower, upper = proportion_confint(np.arange(n + 1), n, 1 - level, INTERVALS[interval])
    lower[0], upper[-1] = 0, 1  # Brown, Cai and DasGupta's rule for Jeffreys; the others have it
    np.testing.assert_allclose(
        np.clip([found.lower, found.upper], 0, 1), [lower, upper], atol=1e-12
    )


def test_wald_coverage_is_that_of_brown_cai_and_dasgupta():
    results = study("bernoulli", {"p": 0.5}, [17, 18, 40], replications=50_000)
    for n, expected in {17: 0.951, 18: 0.904, 40: 0.919}.items():
        assert_agrees(row(results, "coverage", n=n), expected, 0.0005)
        assert row(results, "coverage", n=n).theory == pytest.approx(expected, abs=0.0005)


def test_the_coins_mle_and_map_have_their_textbook_bias():
    entries = ["mle", {"use": "map", "prior": [3, 3]}]
    results = study("bernoulli", {"p": 0.2}, 10, entries, replications=50_000)
    for estimator, measure, expected in [
        ("mle", "bias", 0),
        ("mle", "variance", 0.2 * 0.8 / 10),
        ("map", "bias", 2 * (1 - 2 * 0.2) / (10 + 4)),
    ]:
        assert_agrees(row(results, measure, estimator=estimator), expected)
        assert row(results, measure, estimator=estimator).theory == pytest.approx(expected)


@pytest.mark.parametrize("p", [0, 1])
def test_a_coin_that_never_varies_is_estimated_exactly_and_always_covered(p):
    entries = [{"use": "mle", "interval": list(INTERVALS)}]
    summary = study("bernoulli", {"p": p}, 9, entries, control_variates=True).summary
    for measure, expected in {"mse": 0, "coverage": 1, "failure_rate": 0}.items():
        assert summary[summary.measure == measure].value.tolist() == [expected] * 5


def test_dice_shares_are_unbiased_and_empty_categories_are_no_failure():
    probs = [0.6, 0, 0.39, 0.01]
    results = study("multinomial", {"probs": probs}, 8, replications=50_000)
    assert not results.summary.failed.any()
    for at, p in enumerate(probs):
        assert_agrees(row(results, "bias", target=f"probs[{at}]"), 0)
        assert_agrees(row(results, "variance", target=f"probs[{at}]"), p * (1 - p) / 8)


def test_the_plugin_entropy_of_four_equal_cells_has_its_exact_bias():
    results = study("multinomial", {"probs": "repeat(1/4, 4)"}, [20, 50], ["entropy_plugin"])
    for n, expected in {20: -0.07903, 50: -0.03054}.items():
        assert_agrees(row(results, "bias", n=n), expected)
        assert row(results, "bias", n=n).theory == pytest.approx(expected, abs=5e-6)


def test_entropies_are_scipys_and_miller_madow_counts_the_categories_seen():
    counts = [5, 0, 2, 3]
    assert fit_counts("entropy_plugin", counts).value == pytest.approx(stats.entropy(counts))
    expected = stats.entropy(counts) + (3 - 1) / 20
    assert fit_counts("entropy_miller_madow", counts).value == pytest.approx(expected)


def test_the_dirichlet_posterior_has_scipys_mean_and_a_mode_above_all_its_draws():
    counts, prior = [5, 0, 2], [1, 2.5, 4]
    theirs = stats.dirichlet(np.add(counts, prior))
    (mean,) = fit_counts({"use": "posterior_mean", "prior": prior}, counts).value
    (mode,) = fit_counts({"use": "map", "prior": prior}, counts).value
    assert mean == pytest.approx(theirs.mean())
    assert theirs.logpdf(mode) >= theirs.logpdf(theirs.rvs(20_000, 0).T).max()
    assert fit_counts({"use": "map", "prior": 0.5}, counts).value.tolist() == [[0.75, 0, 0.25]]


@pytest.mark.parametrize(
    ("params", "entry", "message"),
    [
        ({"probs": [0.4, 0.5]}, "mle", "probs sums to 0.9; it must sum to 1"),
        ({"probs": [0.33, 0.33, 0.33]}, "mle", "may be written as 1/3"),
        ({"probs": [1.2, -0.2]}, "mle", r"probs\[0\] is 1.2"),
        ({"probs": 1}, "mle", "one entry"),
        ({"p": [0.5, 0.5]}, "mle", "use probs"),
        ({"probs": ["1/3"] * 3}, {"use": "map", "prior": [1, 2]}, "each of the 3 categories"),
    ],
)
def test_bad_dice_are_refused_with_the_rule(params, entry, message):
    with pytest.raises(InputError, match=message):
        bound("multinomial", params, 10, entry)


@pytest.mark.parametrize("rate", [1e-3, 0.69, 0.7, 1.67, 1.68, 40.66, 3e5, 2e6])
def test_poisson_draws_and_medians_are_scipys_at_any_rate(rate):
    cell, _ = bound("poisson", {"rate": rate}, 1000, "mle")
    x, theirs = cell.draw(Stream("test"), 100).data.ravel(), stats.poisson(rate)
    u = theirs.cdf(x) - np.random.default_rng(0).random(x.size) * theirs.pmf(x)
    assert stats.kstest(u, "uniform").pvalue > 6e-5
    assert cell.truths["median"] == theirs.median()


def test_poisson_counts_that_are_all_zero_estimate_zero_and_their_interval_misses():
    results = study("poisson", {"rate": 0.1}, 5)
    assert row(results, "failure_rate").value == 0
    assert_agrees(row(results, "coverage"), 1 - math.exp(-0.5))
