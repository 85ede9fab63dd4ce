import numpy as np
import pytest
from scipy import stats

from simstudy.analysis.measures import MEASURES
from tests.analysis.given import analysed
from tests.calibration import calibrate_errors
from tests.support import row, study

TRUTH, BOUND, NULL = 2.0, 0.3, 1.0


def draws(count):
    rng = np.random.default_rng(0)
    value, se = rng.gamma(6, 0.35, count), rng.gamma(20, 0.04, count)
    return value, se, value + rng.normal(0, 0.5, count)


def definitions(x, se, rival):
    """Every measure from its definition, along the last axis."""
    mean, error, half = x.mean(-1), x - TRUTH, stats.norm.ppf(0.975) * se
    variance, mse, model_se = x.var(-1, ddof=1), (error**2).mean(-1), np.sqrt((se**2).mean(-1))
    return {
        "mean": mean,
        "bias": mean - TRUTH,
        "relative_bias": mean / TRUTH - 1,
        "median_bias": np.median(error, -1),
        "variance": variance,
        "empirical_se": np.sqrt(variance),
        "mse": mse,
        "rmse": np.sqrt(mse),
        "mae": abs(error).mean(-1),
        "median_abs_error": np.median(abs(error), -1),
        "miss_rate": (abs(error) > 0.5).mean(-1),
        "skewness": stats.skew(x, -1),
        "kurtosis": stats.kurtosis(x, -1),
        "relative_efficiency": ((rival - TRUTH) ** 2).mean(-1) / mse,
        "relative_precision": rival.var(-1, ddof=1) / variance,
        "efficiency": BOUND / variance,
        "model_se": model_se,
        "mean_se": se.mean(-1),
        "se_error": model_se / np.sqrt(variance) - 1,
        "coverage": (abs(error) <= half).mean(-1),
        "bias_eliminated_coverage": (abs(x - mean[..., None]) <= half).mean(-1),
        "interval_width": 2 * half.mean(-1),
        "rejection": (abs(x - NULL) > half).mean(-1),
        "failure_rate": 0 * mean,
    }


def measured(x, se, rival, truth=TRUTH):
    estimates = {"rival": rival, "own": {"value": x, "se": se}}
    summary = analysed(estimates, truth=truth, bound=BOUND, null_value=NULL).summary
    return summary[summary.estimator == "own"].set_index("measure")


@pytest.mark.parametrize("count", [7, 500, 20_001])
def test_every_measure_equals_its_definition(count):
    found, expected = measured(*draws(count)), definitions(*draws(count))
    assert list(found.index) == list(MEASURES) == list(expected)
    assert found.value.to_dict() == pytest.approx(expected, rel=1e-10)


def test_the_mcse_of_smooth_measures_and_rates_is_the_jackknifes():
    count = 1500
    data, others = draws(count), ~np.eye(count, dtype=bool)
    left_out = definitions(*(np.tile(a, (count, 1))[others].reshape(count, -1) for a in data))
    found = measured(*data)
    for name in set(MEASURES) - {"median_bias", "median_abs_error", "bias_eliminated_coverage"}:
        jackknife = left_out[name].std() * np.sqrt(count - 1)
        # The two differ by O(1/R), times the largest leverage of one replication.
        tolerance = 0.1 if name in ("skewness", "kurtosis") else 0.01
        assert found.mcse[name] == pytest.approx(jackknife, rel=tolerance), name


def test_a_rates_limits_are_wilsons():
    found = measured(*draws(500)).loc["coverage"]
    expected = stats.binomtest(round(found.value * 500), 500).proportion_ci(method="wilson")
    assert (found.lower, found.upper) == pytest.approx(tuple(expected))


def test_a_medians_limits_are_the_binomial_order_statistics():
    x, se, rival = draws(1000)
    found, rank = measured(x, se, rival).loc["median_bias"], int(stats.binom.ppf(0.025, 1000, 0.5))
    assert (found.lower, found.upper) == pytest.approx(np.sort(x - TRUTH)[[rank - 1, -rank]])


def test_failures_are_left_out_and_comparisons_use_the_common_replications():
    x, se, rival = draws(600)
    x[:50], rival[40:100], se[-30:] = np.nan, np.nan, np.nan
    found = measured(x, se, rival)
    assert found.value["bias"] == pytest.approx(x[50:].mean() - TRUTH)
    assert found.value["failure_rate"] == pytest.approx(50 / 600)
    common = definitions(x[100:], se[100:], rival[100:])["relative_efficiency"]
    assert found.value["relative_efficiency"] == pytest.approx(common)
    with_se = definitions(x[50:-30], se[50:-30], rival[50:-30])
    for name in ("coverage", "model_se", "interval_width"):
        assert (found.value[name], found.used[name]) == (pytest.approx(with_se[name]), 520)


def test_a_truth_for_each_replication_gives_the_measures_of_the_errors():
    x, se, rival = draws(600)
    shifts = np.linspace(-5, 9, 600)
    found = measured(x + shifts, se, rival + shifts, TRUTH + shifts).value
    expected = definitions(x, se, rival) | {"mean": (x + shifts).mean()}
    names = found.index.drop("rejection")
    assert found[names].to_dict() == pytest.approx({name: expected[name] for name in names})


def test_p_values_decide_rejection_and_a_t_interval_uses_its_df():
    x, se, _ = draws(800)
    p_values, df = np.linspace(0, 1, 800), np.resize([3, 9], 800)
    found = analysed({"e": {"value": x, "se": se, "df": df, "p_value": p_values}}, truth=TRUTH)
    assert row(found, "rejection").value == np.mean(p_values <= 0.05)
    assert row(found, "coverage").value == np.mean(abs(x - TRUTH) <= stats.t.ppf(0.975, df) * se)


@pytest.mark.parametrize(("shift", "unit"), [(1e9, 1), (0, 1e-120), (0, 1e120)])
def test_measures_follow_a_change_of_origin_and_unit(shift, unit):
    x = draws(500)[0]
    plain = analysed({"e": x}, truth=TRUTH)
    moved = analysed({"e": x * unit + shift}, truth=TRUTH * unit + shift)
    for name, power in {"bias": 1, "variance": 2, "mse": 2, "kurtosis": 0}.items():
        expected = row(plain, name)[["value", "mcse"]] * unit**power
        assert list(row(moved, name)[["value", "mcse"]]) == pytest.approx(list(expected), 1e-5, 0)


def test_estimates_that_never_vary_have_exactly_no_spread():
    found = analysed({"e": np.full(50, 3.0)}, truth=3.0)
    assert [row(found, name).value for name in ("variance", "empirical_se", "rmse")] == [0, 0, 0]


def test_one_estimate_has_no_mcse():
    bias = row(analysed({"e": [1.0, np.nan]}), "bias")
    assert bias.value == 1 and np.isnan(bias.mcse)


def test_reported_errors_match_the_spread_over_500_seeds_within_15_percent():
    ratios = calibrate_errors.honesty(500)
    assert {name for _, _, name in ratios} == set(MEASURES) - {"failure_rate"}
    for key, ratio in ratios.items():
        assert key[2] in ("skewness", "kurtosis") or 0.85 < ratio < 1.15, key


def test_theory_that_follows_from_bias_and_variance_is_the_textbooks():
    results = study("normal", {"mu": 0, "sigma": 2}, 5, ["var_unbiased", "var_mle"])
    mse = (2 * 5 - 1) * 16 / 25
    expected = {"mean": 3.2, "mse": mse, "relative_bias": -0.2, "relative_efficiency": 8 / mse}
    found = {name: row(results, name, estimator="var_mle").theory for name in expected}
    assert found == pytest.approx(expected)
