import numpy as np
import pytest
from scipy import stats

from simstudy.analysis.convergence import compared_sizes, distance_from_normal
from simstudy.analysis.findings import analyse
from tests.analysis.given import stored
from tests.calibration import calibrate_claims, calibrate_failures
from tests.support import study


@pytest.mark.parametrize("model", ["normal", "uniform", "cauchy", "neyman_scott", "exponential"])
def test_textbook_examples_and_counter_examples_get_their_verdicts(model):
    config, true, false, _ = calibrate_claims.STUDIES[f"{model} to n=200"]
    false = [each for each in false if "variance(" not in each]
    keys = {"claims": true + false, "replications": 40_000}
    verdicts = study(**config | keys).claims.verdict
    assert list(verdicts) == ["supported"] * len(true) + ["refuted"] * len(false)


def test_the_mean_of_normal_data_is_efficient_and_the_median_is_not():
    claims, params = ["efficient(mean)", "efficient(median)"], {"mu": 0, "sigma": 1}
    found = study("normal", params, [1, 100], ["mean", "median"], claims=claims, replications=10**5)
    assert list(found.claims.verdict) == ["supported", "refuted"]
    assert list(found.claim_cells.n) == [100, 100]


def test_the_rate_is_the_slope_of_numpys_quantiles_and_rate_is_also_a_param():
    claims = ["rate(mle) == -rate / 4", "bias(mle) == rate / (n - 1)"]
    results = study("exponential", {"rate": 2}, [5, 40, 500], claims=claims, replications=50_000)
    early, late = (np.quantile(abs(results.estimates(n=n).value - 2), 0.9) for n in (40, 500))
    expected = np.log(late / early) / np.log(500 / 40)
    assert results.claim_cells.left[0] == pytest.approx(expected)
    assert list(results.findings.convergence.rate) == pytest.approx([expected] * 3)
    assert list(results.claims.verdict) == ["supported"] * 2


def test_an_offset_that_noise_could_hide_is_not_called_consistent():
    shifted = {"name": "shifted", "formula": "mean(x) + 0.1", "target": "mean"}
    keys = {"claims": ["consistent(shifted)"], "replications": 200}
    for seed in range(10):
        results = study("normal", {"mu": 0, "sigma": 4}, [3, 30, 300], [shifted], seed=seed, **keys)
        assert results.claims.verdict[0] != "supported"


def test_an_event_too_rare_for_these_sizes_does_not_refute_consistency():
    results = study("bernoulli", {"p": [1e-4, 1e-3]}, [10, 100, 1000], claims=["consistent(mle)"])
    assert list(results.claim_cells.verdict) == ["inconclusive"] * 2


def test_the_distance_from_normal_is_scipys_kolmogorov_statistic():
    x = np.sort(stats.gamma.rvs(3, size=4001, random_state=0))
    expected = stats.kstest((x - np.median(x)) / (stats.iqr(x) / 1.349), "norm").statistic
    assert distance_from_normal(x) == pytest.approx(expected)


def test_the_sizes_compared_are_the_largest_and_one_well_below_it():
    assert compared_sizes([10, 50, 120, 1000]) == (120, 1000)
    assert compared_sizes([10, 900, 1000]) == (10, 1000)
    assert compared_sizes([11, 100, 1000]) == ()


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("5% stuck", "refuted"),
        ("5% always fail", "inconclusive"),
        ("1 in n stuck", "supported"),
        ("1 in n infinite", "supported"),
        ("strong prior", "inconclusive"),
    ],
)
def test_consistency_is_judged_by_the_far_tail_and_the_trend_too(name, verdict):
    assert calibrate_failures.verdicts(name, 3, (20_000,)) == {(0, 20_000, verdict): 3}


@pytest.mark.parametrize(
    ("errors", "verdict"),
    [
        (lambda z, u, n: z * np.sqrt(1 / n + 0.0004), "inconclusive"),
        (lambda z, u, n: z * np.sqrt(1 / n + 1000 / n**2), "supported"),
        (lambda z, u, n: z * n**-0.25, "supported"),
        (lambda z, u, n: np.where(u < 0.3, np.inf, z / np.sqrt(n)), "refuted"),
        (lambda z, u, n: np.where(u < 2 * n**-0.25, np.inf, z / np.sqrt(n)), "inconclusive"),
    ],
    ids=["a floor", "a fast start", "a slow rate", "30% infinite", "ever fewer infinite"],
)
def test_errors_that_level_off_or_stay_infinite_are_not_called_consistent(errors, verdict):
    rng, count = np.random.default_rng(0), 20_000
    sizes = (100, 1000, 10_000)
    by_size = {n: {"e": errors(rng.normal(size=count), rng.random(count), n)} for n in sizes}
    assert analyse(*stored(by_size, ["consistent(e)"]), 1).claims.verdict[0] == verdict
