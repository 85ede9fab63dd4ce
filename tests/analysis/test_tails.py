import numpy as np
import pytest
from scipy import stats

from simstudy.analysis.tails import pareto_shape, tails_of
from simstudy.report.terminal import overview
from tests.analysis.given import analysed
from tests.calibration import calibrate_limits
from tests.support import row, study


@pytest.mark.parametrize("shape", [-0.2, 0.3, 1.0])
def test_the_pareto_shape_agrees_with_scipys_maximum_likelihood(shape):
    excess = np.sort(stats.genpareto.rvs(shape, size=2000, random_state=0))
    standard_error = (1 + shape) / np.sqrt(2000)
    expected = stats.genpareto.fit(excess, floc=0)[0]
    assert pareto_shape(excess) == pytest.approx(expected, abs=standard_error / 4)


@pytest.mark.parametrize(
    ("law", "heavy"),
    [
        (stats.cauchy(), True),
        (stats.pareto(1.5), True),
        (stats.norm(), False),
        (stats.chi2(1), False),
        (stats.lognorm(0.7), False),
        (stats.poisson(0.1), False),
        (stats.bernoulli(0.001), False),
        (stats.geom(0.2), False),
    ],
)
def test_only_laws_without_a_variance_are_called_heavy(law, heavy):
    samples = np.sort(law.rvs((20, 10_000), random_state=0).astype(float))
    assert [bool(tails_of(each).for_means) for each in samples] == [heavy] * 20


def test_a_variance_without_a_fourth_moment_marks_the_spread_and_not_the_mean():
    x = stats.genpareto.ppf((np.arange(10**6) + 0.5) / 10**6, 1 / 3)
    found = analysed({"e": x}, ["bias(e) == 1.5", "variance(e) == 6.75"])
    assert list(found.claims.verdict) == ["supported", "inconclusive"]
    assert (row(found, "bias").note, row(found, "mse").note[:11]) == ("", "heavy tails")


def test_a_variance_that_is_infinite_in_theory_is_marked_whatever_the_sample_shows():
    results = study("exponential", {"rate": 1}, [2, 3], replications=20)
    assert row(results, "mse", n=2).note.startswith("heavy tails")
    assert "theory" not in row(results, "mse", n=3).note


def test_heavy_tails_mark_moments_and_leave_quantiles_and_rates_alone():
    x = stats.cauchy.rvs(size=20_000, random_state=0)
    claims = ["unbiased(e)", "mse(e) > 1", "median_abs_error(e) == 1", "miss_rate(e) > 0.6"]
    found = analysed({"e": x}, claims)
    assert list(found.claims.verdict) == ["inconclusive"] * 2 + ["supported"] * 2
    assert "heavy tails" in found.claims.finding[0]
    assert row(found, "variance").note.startswith("heavy tails")
    assert row(found, "median_bias").note == ""


@pytest.mark.parametrize(
    "x",
    [
        stats.zipf.ppf((np.arange(2000) + 0.5) / 2000, 2.6),
        2 ** stats.geom.ppf((np.arange(2000) + 0.5) / 2000, 0.5),
    ],
    ids=["zipf", "St Petersburg"],
)
def test_discrete_estimates_without_a_variance_are_flagged(x):
    found = analysed({"e": x}, ["variance(e) < 1e9"])
    assert row(found, "variance").flag == "heavy_tails"
    assert found.claims.verdict[0] == "inconclusive"


def test_a_few_unevenly_spaced_values_are_no_heavy_tail():
    x = np.repeat([-3.7, -2.8, -2, -1.8, -1, 0, 1, 1.8], [2, 35, 150, 40, 900, 1500, 1300, 550])
    assert not analysed({"e": x}).summary.flag.any()


def test_heavy_tails_in_the_standard_errors_mark_their_measures_alone():
    rng = np.random.default_rng(0)
    found = analysed({"e": {"value": rng.normal(size=9000), "se": abs(rng.standard_cauchy(9000))}})
    flagged = found.summary.query("flag == 'heavy_tails'")
    assert list(flagged.measure) == ["model_se", "mean_se", "se_error", "interval_width"]
    assert flagged.lower.isna().all()
    assert "model_se, mean_se, interval_width of e unreliable" in overview(found)


def test_standard_errors_in_step_with_estimates_that_have_no_variance_are_marked_too():
    results = study("exponential", {"rate": 3}, 2, replications=50)
    for name in ("model_se", "mean_se", "interval_width"):
        assert row(results, name).flag == "heavy_tails"


@pytest.mark.parametrize(
    ("name", "count"),
    [("exponential mle, n=3", 10_000), ("mean of 30 lognormals", 2000), ("normal", 5000)],
)
def test_limits_are_blank_or_cover(name, count):
    seeds = 100
    for key, (shown, covered) in calibrate_limits.moments(seeds, [name], [count]).items():
        missed = shown * (1 - covered) if shown else 0
        assert missed < 0.05 + 4 * np.sqrt(0.05 * 0.95 / seeds), key
        assert shown > 0.9 or name != "normal"


def test_the_rare_runs_that_show_limits_for_a_nearly_heavy_variance_cover():
    seeds, name = 600, "exponential mle, n=3"
    shown, covered = calibrate_limits.moments(seeds, [name], [200])[name, "variance"]
    assert covered > 0.9 - 3 * np.sqrt(0.9 * 0.1 / (shown * seeds))


def test_the_variance_of_two_estimates_has_no_mcse():
    found = row(analysed({"e": [1.0, 1.5]}), "variance")
    assert found.value == 0.125 and np.isnan(found.mcse)
