"""Params of the user's own, and params that are drawn for each replication."""

import math

import numpy as np
import pytest

import simstudy
from simstudy import InputError
from tests.support import assert_agrees, row, study, write

BETA = {"p": {"draw": "beta(2, 2)"}}


def test_fishers_z_has_a_variance_near_1_over_n_minus_3_for_any_correlation():
    results = study(
        "multivariate_normal",
        {"rho": [0, 0.8], "mean": [0, 0], "cov": [[1, "rho"], ["rho", 1]]},
        50,
        [
            {"name": "z", "formula": "atanh(corr(x[:, 0], x[:, 1]))", "truth": "atanh(rho)"},
            {"name": "r", "formula": "corr(x[:, 0], x[:, 1])", "target": "rho"},
        ],
    )
    for rho in (0, 0.8):
        found = row(results, "variance", estimator="z", rho=rho)
        assert_agrees(found, 1 / 47, source_error=rho**2 / 2 / 49**2)  # Hotelling's next term
        found = row(results, "bias", estimator="r", rho=rho)
        assert_agrees(found, -rho * (1 - rho**2) / 100, source_error=2e-4)


def test_an_own_param_reaches_estimators_and_the_scenarios_of_other_models():
    results = study(
        "normal",
        {"centre": 3, "mu": "centre", "sigma": 1, "shrink": 0.5},
        4,
        [{"name": "half", "formula": "shrink * mean(x)", "target": "mean"}],
        scenarios=[{"name": "a"}, {"name": "b", "model": "poisson", "params": {"rate": "centre"}}],
        replications=2000,
    )
    for scenario in "ab":
        assert_agrees(row(results, "bias", scenario=scenario), -1.5)


@pytest.mark.parametrize(
    ("params", "keys", "message"),
    [
        ({"df": 5, "scal": 2}, {}, "did you mean 'scale'"),
        ({"df": 5, "mean": 2}, {"claims": ["unbiased(mean)", "mean(mean) == mean"]}, "use loc"),
        ({"df": 5, "spare": 2}, {"estimators": [{"use": "mean", "name": "spare"}]}, "'spare'"),
    ],
)
def test_a_param_that_no_formula_needs_is_refused(params, keys, message):
    with pytest.raises(InputError, match=message):
        study("student_t", params, 5, **keys)


def test_an_own_param_has_a_targets_name_only_if_it_is_that_target():
    entry = {"use": "mle", "target": "mean"}
    assert_agrees(
        row(study("exponential", {"mean": 2, "rate": "1 / mean"}, 5, [entry]), "mse"), 0.8
    )
    with pytest.raises(InputError, match="also a target of lognormal"):
        study("lognormal", {"mu": 0, "sd": 1, "sigma": "sd"}, 5)


def test_the_mse_under_a_beta_prior_is_the_bayes_risk():
    estimators = [
        "mle",
        {"name": "bayes", "formula": "(sum(x) + 2) / (n + 4)", "target": "p"},
        {"name": "spread", "formula": "var(x)", "target": "variance"},
        {"name": "square", "formula": "mean(x)^2", "truth": "p^2"},
        {"name": "stated", "formula": "1 - mean(x)", "target": "q"},
        {"name": "pivot", "formula": "(mean(x) - p)^2 / p / (1 - p)", "truth": "1 / n"},
    ]
    results = study("bernoulli", BETA, 10, estimators, truth={"q": "1 - p"}, control_variates=True)
    assert_agrees(row(results, "mse", estimator="mle"), 0.2 / 10)
    assert_agrees(row(results, "mse", estimator="stated"), 0.2 / 10)
    assert_agrees(row(results, "mse", estimator="bayes"), 0.2 / 14)
    assert_agrees(row(results, "bias", estimator="square"), 0.2 / 10)
    for unbiased in ("spread", "pivot"):
        assert_agrees(row(results, "bias", estimator=unbiased), 0)
    assert results.summary.theory.isna().all()


@pytest.mark.parametrize("edit", [{"mu": {"draw": "laplace(m, 1)"}}, {"m": {"draw": "chi2(9)"}}])
def test_an_edited_draw_does_not_reuse_stored_estimates(tmp_path, edit):
    params = {"m": {"draw": "chi2(1)"}, "mu": {"draw": "normal(m, 1)"}, "sigma": 1}
    config = {"model": "normal", "sample_sizes": 5, "replications": 50, "estimators": ["mean"]}
    simstudy.run(config | {"params": params}, tmp_path, jobs=1, figures=False)
    edited = config | {"params": params | edit}
    again = simstudy.run(edited, tmp_path, jobs=1, figures=False)
    assert again.estimates().equals(simstudy.run(edited, jobs=1).estimates())


def test_a_draw_may_depend_on_another():
    params = {
        "tau": {"draw": "uniform(1, 3)"},
        "mu": {"draw": "normal(0, tau)"},
        "sigma": "2 * tau",
    }
    nothing = {"name": "nothing", "formula": "0 * mean(x)", "target": "mu"}
    results = study("normal", params, 8, ["mean", "var_mle", "sd", nothing])
    assert_agrees(row(results, "bias", estimator="var_mle"), -4 * 13 / 3 / 8)
    assert_agrees(row(results, "mse", estimator="nothing"), 13 / 3)
    assert_agrees(row(results, "mse", estimator="mean"), 4 * 13 / 3 / 8)


def test_a_vector_of_coefficients_is_drawn_entry_by_entry():
    params = {"coefs": {"draw": "normal(0, 1)", "size": 2}, "sigma": {"draw": "uniform(1, 3)"}}
    results = study("linear_regression", params, 12, ["ols", {"use": "ridge", "penalty": 1e9}])
    assert_agrees(row(results, "mse", estimator="ols", target="coefs[1]"), 13 / 3 / (12 - 3))
    assert_agrees(row(results, "coverage", estimator="ols", target="coefs[0]"), 0.95)
    assert_agrees(row(results, "mse", estimator="ridge", target="coefs[0]"), 1)


def test_a_model_that_draws_one_data_set_at_a_time_takes_drawn_params():
    params = {"rho": {"draw": "uniform(0, 0.9)"}, "mean": [0, 0], "cov": [[1, "rho"], ["rho", 1]]}
    entry = {"name": "c", "formula": "mean(x[:, 0] * x[:, 1])", "target": "cov[0,1]"}
    results = study("multivariate_normal", params, 20, [entry], replications=1000)
    assert_agrees(row(results, "mse"), (1 + 0.27) / 20)


def test_a_python_model_takes_drawn_params(tmp_path):
    write(tmp_path, mine_py="def simulate(rng, n, k):\n    return rng.binomial(k, 0.5, n)\n")
    config = """
        model: mine.py:simulate
        params: {k: {draw: "discrete_uniform(1, 9)"}}
        sample_sizes: 5
        replications: 1000
        estimators: [{name: twice, formula: 2 * mean(x), target: k}]
    """
    assert_agrees(row(simstudy.run(write(tmp_path, s_yaml=config), jobs=1), "mse"), 1)


def test_drawn_params_give_the_same_numbers_for_any_number_of_workers():
    config = {"model": "poisson", "params": {"rate": {"draw": "gamma(2, 2)"}}, "sample_sizes": 50}
    one, two = (simstudy.run(config, jobs=jobs).summary.value for jobs in (1, 2))
    assert math.isfinite(one[0])
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize(
    ("model", "params", "entry", "message"),
    [
        ("bernoulli", {"p": {"draw": "normal(0.5, 0.2)"}}, "mle", "in some draws p is -0.6"),
        ("bernoulli", {"p": {"draw": "beta(2)"}}, "mle", "lacks b"),
        ("bernoulli", {"p": {"draw": 0.5}}, "mle", "must be a distribution"),
        ("bernoulli", {"p": {"draw": "beta(p, 1)"}}, "mle", "p depends on itself"),
        ("bernoulli", BETA, {"use": "mle", "null_value": "p"}, "drawn|differs by replication"),
        ("binomial", {"trials": {"draw": "geometric(0.1)"}, "p": 0.3}, "mle", "is told trials"),
        (
            "normal",
            {"mu": 0, "sigma": {"draw": "uniform(1, 2)"}},
            {"use": "mle", "fixed": {"sigma": "sigma"}},
            "sigma differs by replication",
        ),
    ],
)
def test_a_draw_that_cannot_be_used_is_refused(model, params, entry, message):
    with pytest.raises(InputError, match=message):
        study(model, params, 10, [entry])
