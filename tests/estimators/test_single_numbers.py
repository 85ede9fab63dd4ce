"""The estimators that serve every model of single numbers."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from simstudy.estimators.moments import log_c4
from tests.support import assert_agrees, fit, row, study

STANDARD = {"mu": 0, "sigma": 1}


def all_pairs(x):
    i, j = np.triu_indices(len(x))
    return np.median((x[i] + x[j]) / 2)


def c4(n):
    return stats.chi(n - 1).mean() / math.sqrt(n - 1)


REFERENCES = {
    "mean": np.mean,
    "var_mle": np.var,
    "var_unbiased": lambda x: np.var(x, ddof=1),
    "sd_mle": np.std,
    "sd": lambda x: np.std(x, ddof=1),
    "sd_unbiased": lambda x: np.std(x, ddof=1) / c4(len(x)),
    "median": np.median,
    "trimmed_mean": lambda x: stats.trim_mean(x, 0.1),
    "hodges_lehmann": all_pairs,
    "mad": lambda x: stats.median_abs_deviation(x, scale=1 / 1.4826),
}


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("n", [2, 3, 10, 29, 150])
def test_each_equals_numpys_or_scipys(name, n):
    rng = np.random.default_rng(n)
    data = np.vstack([rng.standard_cauchy((20, n)), rng.poisson(2, (20, n)), np.full((1, n), 0.1)])
    expected = [REFERENCES[name](x) for x in data[:-1]]
    found = fit("normal", STANDARD, name, data).value
    np.testing.assert_allclose(found[:-1], expected, rtol=1e-11, atol=1e-13)
    assert found[-1] == pytest.approx(0 if name[:2] in ("va", "sd", "ma") else 0.1, abs=1e-16)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e150, 1e150) | st.integers(-2, 2), min_size=1, max_size=25))
def test_hodges_lehmann_is_the_median_of_all_pairs_for_any_numbers(x):
    (found,) = fit("normal", STANDARD, "hodges_lehmann", x).value
    assert found == pytest.approx(all_pairs(np.array(x, float)), rel=1e-15, abs=1e-300)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_missing_observation_leaves_the_estimate_undefined(name):
    data = [[*range(11), math.nan], range(12)]
    assert np.isnan(fit("normal", STANDARD, name, data).value).tolist() == [True, False]


def test_the_interval_of_the_mean_is_scipys_t_interval():
    x = [1.0, 4, 2, 8, 5]
    found = fit("normal", STANDARD, "mean", x)
    ends = stats.t(found.df, found.value[0], found.se[0]).interval(0.95)
    assert ends == pytest.approx(tuple(stats.ttest_1samp(x, 0).confidence_interval()))


def test_the_variance_of_numbers_near_a_billion_is_30():
    assert fit("normal", STANDARD, "var_unbiased", 1e9 + np.array([4, 7, 13, 16])).value == 30


@pytest.mark.parametrize("n", [2, 5, 200, 201, 5000])
def test_c4_is_the_ratio_of_gamma_functions(n):
    expected = math.log(special.poch((n - 1) / 2, 0.5) / math.sqrt((n - 1) / 2))
    assert log_c4(n) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("n", [2, 5, 30])
def test_the_normal_variances_have_their_textbook_bias_variance_and_mse(n):
    known_mu = "sum((x - mu)^2)"
    formulas = {"plus": "sum((x - mean(x))^2) / (n + 1)", "known": f"{known_mu} / n"}
    formulas["known_less"] = f"{known_mu} / (n - 1)"
    entries = [{"name": k, "formula": v, "target": "variance"} for k, v in formulas.items()]
    entries += ["var_mle", "var_unbiased"]
    results = study("normal", {"mu": 3, "sigma": 2}, n, entries, replications=50_000)
    for estimator, measure, expected in [
        ("var_mle", "bias", -4 / n),
        ("var_mle", "variance", 2 * (n - 1) * 16 / n**2),
        ("var_mle", "mse", (2 * n - 1) * 16 / n**2),
        ("var_unbiased", "bias", 0),
        ("var_unbiased", "variance", 2 * 16 / (n - 1)),
        ("plus", "mse", 2 * 16 / (n + 1)),
        ("known", "bias", 0),
        ("known_less", "bias", 4 / (n - 1)),
    ]:
        found = row(results, measure, estimator=estimator)
        assert_agrees(found, expected)
        assert estimator in formulas or found.theory == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "params", "theirs"),
    [
        ("exponential", {"rate": 2}, stats.expon(scale=0.5)),
        ("uniform", {"low": 0, "high": 3}, stats.uniform(0, 3)),
        ("poisson", {"rate": 0.7}, stats.poisson(0.7)),
    ],
)
def test_the_variance_of_the_unbiased_variance_follows_from_the_fourth_moment(
    model, params, theirs
):
    n, fourth = 10, theirs.expect(lambda x: (x - theirs.mean()) ** 4)
    expected = (fourth - theirs.var() ** 2 * (n - 3) / (n - 1)) / n
    results = study(model, params, n, ["var_unbiased"], replications=100_000)
    assert_agrees(row(results, "bias"), 0)
    assert_agrees(row(results, "variance"), expected)
    assert row(results, "variance").theory == pytest.approx(expected)


def test_the_mean_of_sd_is_c4_sigma():
    results = study("normal", STANDARD, [2, 5, 10], ["sd"], replications=100_000)
    for n, expected in {2: 0.797885, 5: 0.939986, 10: 0.972659}.items():
        assert_agrees(row(results, "mean", n=n), expected)
        assert row(results, "mean", n=n).theory == pytest.approx(expected, abs=1e-6)


def test_median_and_mad_agree_with_park_kim_and_wang():
    results = study("normal", STANDARD, [5, 10], ["median", "mad"], replications=200_000)
    for n, expected in {5: 1.434, 10: 1.383}.items():
        found = row(results, "variance", estimator="median", n=n)
        assert_agrees(found, expected / n, 0.0005 / n)
        assert (found.theory, found.theory_kind) == (pytest.approx(math.pi / 2 / n), "asymptotic")
    assert_agrees(row(results, "bias", estimator="mad", n=10), -0.0874503)


def test_the_unbiased_variance_is_undefined_for_one_observation_and_other_cells_run():
    results = study("normal", STANDARD, [1, 4], ["var_unbiased"], replications=100)
    assert [row(results, "failure_rate", n=n).value for n in (1, 4)] == [1, 0]
    assert "n of at least 2" in results.failures.message.item()


@pytest.mark.parametrize(("mu", "sigma"), [(1e9, 1), (0, 1e-60), (0, 1e60)])
def test_results_hold_at_extreme_locations_and_scales(mu, sigma):
    """In units of sigma they are those of the standard normal, within the two studies' errors."""
    entries = [*REFERENCES, "mle", {"use": "jackknife", "of": "sd"}]
    entries += [{"use": "bootstrap", "of": ["mean", "var_mle"], "interval": "bca", "resamples": 99}]
    plain, extreme = (
        study("normal", params, 10, entries, replications=8000)
        .summary.query("measure in ['bias', 'empirical_se', 'rmse', 'model_se', 'coverage']")
        .set_index(["estimator", "target", "measure"])
        for params in (STANDARD, {"mu": mu, "sigma": sigma})
    )
    assert extreme.index.equals(plain.index) and not extreme.failed.any()
    for (_, target, measure), ours, theirs in zip(
        plain.index, extreme.itertuples(), plain.itertuples(), strict=True
    ):
        unit = 1 if measure == "coverage" else sigma ** (2 if target == "variance" else 1)
        error = math.hypot(ours.mcse / unit, theirs.mcse)
        assert abs(ours.value / unit - theirs.value) < 4.5 * error, ours  # 180 comparisons in all
        assert ours.mcse / unit == pytest.approx(theirs.mcse, rel=0.3)
        if ours.theory_kind == "exact":
            assert ours.theory / unit == pytest.approx(theirs.theory)
