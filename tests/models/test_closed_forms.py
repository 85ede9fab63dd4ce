"""The models whose MLE is a formula."""

import math

import numpy as np
import pytest
from scipy import stats

from simstudy import models
from simstudy.errors import InputError
from tests.support import assert_agrees, bound, fit, row, study

X = [0.4, 2.2, 1.3, 0.9, 3.8, 1.1]


def test_each_mle_is_scipys_fit():
    def mle(model):
        return np.ravel(fit(model, models.find(model).example, "mle", X).value)

    sigma, _, scale = stats.lognorm.fit(X, floc=0)
    assert mle("normal") == pytest.approx(stats.norm.fit(X))
    assert mle("lognormal") == pytest.approx([math.log(scale), sigma])
    assert mle("exponential") == pytest.approx(1 / stats.expon.fit(X, floc=0)[1])
    assert mle("uniform") == pytest.approx(np.cumsum(stats.uniform.fit(X)))


def test_the_normal_mle_of_equal_observations_fails_on_its_bound():
    ((reason, where),) = fit(
        "normal", {"mu": 0, "sigma": 1}, "mle", [[0.1] * 6, X]
    ).failures.items()
    assert "sigma = 0" in reason and where.tolist() == [True, False]


def test_the_exponential_mle_has_bias_rate_over_n_less_one_and_no_variance_at_two():
    results = study("exponential", {"rate": 3}, [2, 10], replications=100_000)
    assert_agrees(row(results, "bias", n=10), 3 / 9)
    assert row(results, "bias", n=2).theory == 3
    assert row(results, "variance", n=2).theory == math.inf
    assert "tail" in row(results, "variance", n=2).note


def test_the_uniform_mle_has_its_bias_the_rate_minus_one_and_no_bound():
    claims = ["rate(mle.high) == -1"]
    results = study(
        "uniform", {"low": 2, "high": 7}, [5, 50, 500], replications=50_000, claims=claims
    )
    for n in (5, 50, 500):
        assert_agrees(row(results, "bias", n=n, target="high"), -5 / (n + 1))
    assert results.claims.verdict.item() == "supported"
    assert results.summary.query("measure == 'efficiency'").value.isna().all()


@pytest.mark.parametrize("n", [1, 2, 9])
def test_with_one_end_known_the_uniform_estimators_have_their_textbook_mse(n):
    expected = {"mle": 2 / ((n + 1) * (n + 2)), "umvue": 1 / (n * (n + 2)), "moments": 1 / (3 * n)}
    entries = [{"use": name, "fixed": {"low": 0}} for name in expected]
    results = study("uniform", {"low": 0, "high": 3}, n, entries, replications=50_000)
    for name, mse in expected.items():
        assert_agrees(row(results, "mse", estimator=name), 9 * mse)
        assert row(results, "mse", estimator=name).theory == pytest.approx(9 * mse)
    assert_agrees(row(results, "coverage", estimator="mle"), 0.95)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("uniform", {"low": 1e9, "high": 1e9 + 1}),
        ("uniform", {"low": -1e-60, "high": 1e-60}),
        ("exponential", {"rate": 1e60}),
        ("exponential", {"rate": 1e-60}),
        ("lognormal", {"mu": -130, "sigma": 1e-6}),
        ("multivariate_normal", {"mean": [1e9, 0], "cov": [[1, 5e59], [5e59, 1e120]]}),
    ],
)
def test_theory_holds_at_extreme_scales(model, params):
    rows = study(model, params, 20).summary.query("measure in ['bias', 'empirical_se']")
    assert len(rows) and (rows.mcse > 0).all()
    for _, found in rows.iterrows():
        assert_agrees(found, found.theory)


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        ("normal", {"mu": 0, "variance": 4}, "use sigma, the square root"),
        ("lognormal", {"mu": 50_000, "sigma": 2}, r"mean and sd of log\(x\)"),
        ("uniform", {"low": 1, "high": 1}, "must be above low"),
    ],
)
def test_bad_params_are_refused_with_advice(model, params, message):
    with pytest.raises(InputError, match=message):
        bound(model, params, 10, "mle")


@pytest.mark.parametrize("p", [0.1, 0.6])
def test_the_geometric_mle_of_one_count_has_its_textbook_mean(p):
    found, mean = row(study("geometric", {"p": p}, 1), "mean"), -p * math.log(p) / (1 - p)
    assert_agrees(found, mean)
    assert found.theory == pytest.approx(mean)


def test_the_pareto_mle_of_the_shape_has_mean_n_over_n_less_two_times_it():
    results = study("pareto", {"shape": 2.5, "scale": 3}, 12)
    found = row(results, "mean", target="shape")
    assert_agrees(found, 12 * 2.5 / 10)
    assert found.theory == pytest.approx(12 * 2.5 / 10)
    for target in ("shape", "scale"):
        assert_agrees(row(results, "coverage", target=target), 0.95)


def test_the_mle_of_an_exponentials_shift_has_bias_one_over_n_times_the_rate():
    results = study("exponential", {"rate": 0.5, "shift": -3}, 12)
    assert row(results, "bias", target="shift").theory == pytest.approx(1 / (12 * 0.5))
    for target in ("rate", "shift"):
        for measure in ("bias", "variance", "coverage"):
            found = row(results, measure, target=target)
            assert_agrees(found, found.theory)


def test_with_its_shift_known_an_exponentials_rate_has_the_unshifted_bias():
    entry = {"use": "mle", "fixed": {"shift": -3}}
    assert_agrees(
        row(study("exponential", {"rate": 0.5, "shift": -3}, 12, [entry]), "bias"), 0.5 / 11
    )
