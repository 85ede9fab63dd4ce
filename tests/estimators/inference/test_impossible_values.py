"""What has no standard error, test or simulation says so, and gets no number in its place."""

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy.errors import InputError
from tests.support import assert_agrees, row, study

NORMAL = ("normal", {"mu": 0, "sigma": 2})
DIE = ("categorical", {"probs": [1 / 6] * 6})


def test_a_function_of_both_ends_of_a_uniform_has_no_standard_error():
    found = simstudy.estimate("mle", [1.0, 2.5, 4.0], model="uniform", target="high - low")
    assert found.value == 3 and (found.se is None or np.isnan(found.se))


def test_an_end_counts_as_known_beside_a_param_that_has_a_standard_error():
    x = np.array([2.0, 2.5, 3.0, 7.0])
    found = simstudy.estimate("mle", x, model="pareto", target="shape * scale")
    assert found.se == pytest.approx(2 / np.log(x / 2).mean() / np.sqrt(4))


@pytest.mark.parametrize(
    ("model", "hypothesis"),
    [
        (NORMAL, ["mu == 0", "mu == 1"]),
        (NORMAL, ["mu == sigma", "mu == 1", "sigma == 2"]),
        (DIE, "probs == 0.167"),
    ],
)
def test_equations_that_contradict_each_other_are_refused(model, hypothesis):
    with pytest.raises(InputError, match="contradict each other"):
        study(*model, 30, [{"use": "mle", "hypothesis": hypothesis}], replications=2)


def test_equations_that_repeat_each_other_are_not():
    entry = {"use": "mle", "hypothesis": "probs == 1/6", "test": "score"}
    found = study(*DIE, 60, [entry], replications=20).estimates()
    np.testing.assert_allclose(found.p_value, stats.chi2.sf(found.value, 5))


def test_a_function_at_the_end_of_its_range_is_not_called_impossible():
    with pytest.raises(InputError, match="at an end of its range"):
        study(*NORMAL, 5, [{"use": "mle", "hypothesis": "mu^2 == 0"}], replications=2)


def test_a_formula_that_gives_an_impossible_field_is_warned_of():
    mean = {"formula": "mean(x)", "target": "mu"}
    entries = [
        {"name": "a", **mean, "se": "sign(x[0] - x[1]) * sigma / sqrt(n)"},
        {"name": "b", **mean, "p_value": "2 * normal_cdf(value * sqrt(n) / sigma)"},
        {"name": "c", **mean, "lower": "value + 1", "upper": "value - 1"},
    ]
    results = study(*NORMAL, 5, entries, replications=2000)
    assert_agrees(row(results, "coverage", estimator="a"), 0.95)
    assert_agrees(row(results, "rejection", estimator="b"), 0.025)
    assert set(results.failures.estimator[results.failures.kind == "warning"]) == {"a", "b", "c"}


def test_a_theory_of_zero_has_no_sign():
    entries = ["mle", {"name": "f", "use": "mle", "target": ["-mu", "2 * mu"]}]
    theory = study(*NORMAL, 5, entries, replications=10).summary.theory
    assert (theory == 0).any() and not np.signbit(theory[theory == 0]).any()


def test_counts_that_are_all_zero_have_a_profile_interval_and_no_simulation(tmp_path):
    found = simstudy.fit(np.zeros(20), "poisson", out=tmp_path / "zeros", figures=False)
    (rate,) = found.table.itertuples()
    assert (rate.estimate, rate.lower, found.log_likelihood) == (0, 0, 0)
    assert rate.upper == pytest.approx(stats.chi2.ppf(0.95, 1) / 40)
    assert found.simulation is None and np.isnan(rate.coverage)
    assert "no bias or coverage" in repr(found) and "fit" in found.figures


def test_a_wide_fit_keeps_the_simulations_columns_together():
    x = stats.gamma.rvs(2, scale=1e-3, size=100, random_state=1)
    lines = repr(simstudy.fit(x, "gamma", replications=200, jobs=1)).splitlines()
    assert ["param", "bias", "corrected", "coverage"] in [line.split() for line in lines]
