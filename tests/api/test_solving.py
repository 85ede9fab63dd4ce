import math

import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy.api.solving import solve
from simstudy.errors import InputError

T_TEST = {"model": "normal", "params": {"mu": 0.5, "sigma": 1}, "estimators": ["mean"]}
T_TEST |= {"sample_sizes": [2, 200]}
POWER = "rejection(mean) >= 0.8"


def solved(config, condition, **keys):
    return solve(config, condition, jobs=1, **keys)


def exact_size(effect):
    def power(n):
        critical, law = stats.t.isf(0.025, n - 1), stats.nct(n - 1, effect * math.sqrt(n))
        return law.sf(critical) + law.cdf(-critical)

    return next(n for n in range(2, 200) if power(n) >= 0.8)


def test_the_t_tests_size_is_that_of_the_noncentral_t_in_each_scenario():
    found = solved(T_TEST | {"params": {"mu": [0.5, 1, 0.01], "sigma": 1}}, POWER)
    assert list(found.scenario) == ["mu=0.5", "mu=1", "mu=0.01"]
    assert exact_size(0.5) == 34
    for at, effect in enumerate([0.5, 1]):
        assert abs(found.n[at] - exact_size(effect)) <= 1
        assert found.lower[at] <= found.n[at] <= found.upper[at] <= found.lower[at] + 5
    assert found.n.isna()[2] and "none of the" in found.finding[2]


def test_each_scenario_is_searched_in_its_own_range_and_all_targets_must_hold():
    scenarios = [
        {"name": "short", "params": {"sigma": 1}, "sample_sizes": [2, 12]},
        {"name": "long", "params": {"sigma": 1}, "sample_sizes": [2, 100]},
        {"name": "late", "params": {"sigma": 1}, "sample_sizes": [50, 100]},
    ]
    config = {"model": "normal", "params": {"mu": 0}, "scenarios": scenarios}
    found = solved(config, "mse(mle) < 0.049", replications=40_000)
    assert found.n.isna()[0] and abs(found.n[1] - 21) <= 1 and found.n[2] == 50
    assert "already at the smallest size" in found.finding[2]


def test_sizes_that_the_config_skips_are_never_the_answer():
    config = T_TEST | {"sample_sizes": [10, 200], "skip": "floor(n / 10) != n / 10"}
    assert solved(config, POWER).n[0] == 40


@pytest.mark.parametrize(("p", "least"), [(0.5, 0.93), (0.1, 0.9)])
def test_the_saw_teeth_of_the_wald_interval_are_reported_as_not_monotone(p, least):
    config = {"model": "bernoulli", "params": {"p": p}, "sample_sizes": [5, 200]}
    found = solved(config, f"coverage(mle) >= {least}")
    assert found.n.isna()[0] and "not monotone in n" in found.finding[0]


def test_a_measure_that_sits_on_the_limit_has_no_answer():
    found = solved(T_TEST, "coverage(mean) > 0.9501")
    assert found.n.isna()[0] and "is sure to do" in found.finding[0]


def test_the_solution_is_written_beside_a_runs_results_and_changes_none(tmp_path):
    simstudy.run(T_TEST | {"replications": 100}, tmp_path, jobs=1, figures=False)
    kept = [*tmp_path.glob("*.*"), *tmp_path.glob("estimates/*/*")]
    before = [each.read_bytes() for each in kept]
    found = solved(T_TEST, POWER, out=tmp_path)
    assert pd.read_csv(tmp_path / "solution.csv").n[0] == found.n[0]
    assert [each.read_bytes() for each in kept] == before
    assert len(simstudy.load(tmp_path).estimates()) == 200


@pytest.mark.parametrize(
    ("keys", "condition", "message"),
    [
        ({}, "rejection(mean) == 0.8", "must be an inequality"),
        ({}, "consistent(mean)", "must be an inequality"),
        ({}, "power(mean) > 0.8", "did you mean 'rejection'"),
        ({}, "rejection(men) > 0.8", "did you mean 'mean'"),
        ({"sample_sizes": 30}, POWER, "give two or more"),
    ],
)
def test_bad_input_names_its_cause(keys, condition, message):
    with pytest.raises(InputError, match=message):
        solved(T_TEST | keys, condition)
