"""Studies of the three regressions: their data, their known answers and their theory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from simstudy.core.streams import Stream
from tests.support import assert_agrees, bound, row, study

LINEAR, LOGISTIC, POISSON = "linear_regression", "logistic_regression", "poisson_regression"
TREATED = {"binary": {0: {"count": 3}}}


def draw(model, params, n, rows):
    return bound(model, params, n, "mle")[0].draw(Stream("test"), rows).data


def assert_exact_theory_holds(results, at_least):
    """Up to 400 comparisons at 4.5 mcse are together as strict as 40 at 4."""
    rows = results.summary.query("theory_kind == 'exact' and mcse > 0")
    rows = rows[rows.measure.isin(["bias", "variance", "model_se", "coverage"])]
    assert at_least <= len(rows) <= 400
    wrong = rows[(rows.value - rows.theory).abs() > 4.5 * rows.mcse]
    assert wrong.empty, wrong


@pytest.fixture
def design(tmp_path):
    x = np.random.default_rng(0).exponential(size=(12, 2)) + np.array([0, 2000])
    np.savetxt(tmp_path / "design.csv", x, delimiter=",", header="dose,year", comments="")
    return x, {"file": str(tmp_path / "design.csv"), "columns": ["dose", "year"]}


def test_the_residual_variance_mle_has_bias_minus_k_sigma_squared_over_n():
    params = {"intercept": 1, "coefs": [2, -1], "sigma": 3}
    results = study(LINEAR, params, 10, ["resid_var_mle", "resid_var_unbiased"], replications=1e5)
    found = row(results, "bias", estimator="resid_var_mle")
    assert_agrees(found, -3 * 9 / 10)
    assert found.theory == pytest.approx(-2.7)
    assert_agrees(row(results, "bias", estimator="resid_var_unbiased"), 0)


def test_the_logistic_mle_in_high_dimensions_inflates_as_sur_and_candes_found():
    """1.499 in the limit and 1.63 at n = 200, with k/n = 0.2 and var(x'β) = 5."""
    params = {"coefs": "repeat(sqrt(25 / n), n / 5)"}
    for n, replications, expected in (200, 1500, 1.63), (1000, 150, 1.50):
        estimates = study(LOGISTIC, params, n, replications=replications).estimates()
        ratios = estimates.groupby("replication").value.mean().dropna() / np.sqrt(25 / n)
        assert_agrees({"value": ratios.mean(), "mcse": ratios.sem()}, expected, 0.005)


@pytest.mark.parametrize("intercept", [None, 1])
def test_exact_theory_holds_for_correlated_normal_covariates(intercept):
    params = {"intercept": intercept, "coefs": [2, 0, 1], "covariates": {"correlation": 0.6}}
    entries = ["ols", "mle", "resid_var_mle", {"use": "ols", "fixed": {"coefs[1]": 0}}]
    results = study(LINEAR, params | {"sigma": 2}, 16, entries, replications=5e4)
    assert_exact_theory_holds(results, 30)


def test_exact_theory_holds_for_a_design_from_a_file_with_skewed_unequal_noise(design):
    noise = {"model": "exponential", "params": {"rate": 2}, "scale": "1 + x[0]"}
    params = {"intercept": 1, "coefs": [2, -1], "covariates": design[1], "noise": noise}
    entries = [
        {"use": "ols", "se": ["classical", "hc0", "hc1", "hc2", "hc3"]},
        {"use": "ridge", "penalty": [0, 3]},
    ]
    assert_exact_theory_holds(study(LINEAR, params, [12, 24], entries, replications=5e4), 114)


def test_ridge_with_a_penalty_that_grows_with_n_has_its_limiting_bias_and_variance():
    params = {"intercept": 1, "coefs": [2, -1], "sigma": 0.5, "covariates": {"correlation": 0.5}}
    results = study(LINEAR, params, 1000, [{"use": "ridge", "penalty": "n / 2"}])
    for target in "intercept", "coefs[0]", "coefs[1]":
        for measure in "bias", "variance":
            found = row(results, measure, target=target)
            assert_agrees(found, found.theory, abs(found.theory) * 3 / 1000)  # the next order, p/n


def test_three_treated_of_thirty_have_the_variance_of_a_difference_of_means():
    params = {"intercept": 0, "coefs": 1, "covariates": TREATED, "noise": {"scale": "1 + x[0]"}}
    results = study(LINEAR, params, 30, [{"use": "ols", "se": "hc2"}], replications=5e4)
    for measure, expected in ("variance", 4 / 3 + 1 / 27), ("model_se", (4 / 3 + 1 / 27) ** 0.5):
        assert_agrees(found := row(results, measure, target="coefs[0]"), expected)
        assert found.theory == pytest.approx(expected)


def test_omitting_a_correlated_covariate_adds_its_share_to_the_other_and_has_no_theory():
    params = {"coefs": [1, 2], "sigma": 1, "covariates": {"correlation": 0.3}}
    found = row(study(LINEAR, params, 20, [{"use": "ols", "fixed": {"coefs[1]": 0}}]), "bias")
    assert_agrees(found, 0.3 * 2)
    assert np.isnan(found.theory)


def test_a_rare_binary_covariate_is_singular_as_often_as_it_is_constant():
    params = {"intercept": 0, "coefs": 1, "sigma": 1, "covariates": {"binary": {0: 0.1}}}
    found = row(study(LINEAR, params, 10), "failure_rate", target="coefs[0]")
    assert_agrees(found, 0.9**10 + 0.1**10)


@pytest.mark.parametrize("model", [LOGISTIC, POISSON])
def test_a_two_group_study_is_separated_as_often_as_a_cell_is_empty(model):
    params = {"intercept": -1, "coefs": 0.5, "covariates": TREATED}
    eta, sizes = np.array([-1, -0.5]), np.array([7, 3])
    empty = np.exp(-sizes * np.exp(eta))
    if model == LOGISTIC:
        empty = expit(eta) ** sizes + expit(-eta) ** sizes
    found = row(study(model, params, 10), "failure_rate", target="coefs[0]")
    assert_agrees(found, 1 - np.prod(1 - empty))


@pytest.mark.parametrize("model", [LOGISTIC, POISSON])
@pytest.mark.parametrize(
    "covariates",
    [
        None,
        {"binary": {0: 0.3, 2: {"count": "n / 4"}}},
        {
            "correlation": [[1, 0.5, -0.2], [0.5, 1, 0.3], [-0.2, 0.3, 1]],
            "binary": {2: 0.3, 0: 0.6},
        },
    ],
)
def test_first_order_theory_is_cordeiro_and_mccullaghs_on_one_long_design(model, covariates):
    """Twenty designs of 20,000 observations give their own standard error."""
    params = {"intercept": -0.5, "coefs": [0.8, -0.5, 0.3], "covariates": covariates}
    theory = bound(model, params, 20_000, "mle")[1].theory().asymptotic
    found = []
    for x in draw(model, params, 20_000, 20).x:
        x = np.column_stack([np.ones(len(x)), x])
        eta = x @ [-0.5, 0.8, -0.5, 0.3]
        weight = np.exp(eta) if model == POISSON else expit(eta) * expit(-eta)
        slope = weight if model == POISSON else weight * (1 - 2 * expit(eta))
        cov = np.linalg.inv(x.T * weight @ x)
        found.append([-cov @ x.T @ (slope * (x @ cov * x).sum(1)) / 2, cov.diagonal()])
    gaps = np.mean(found, 0) - [theory["bias"], theory["variance"]]
    assert (np.abs(gaps) < stats.t.isf(stats.norm.sf(4), 19) * stats.sem(found)).all()


def test_the_bound_for_a_design_from_a_file_is_the_inverse_of_its_information(design):
    x, beta = np.column_stack([np.ones(12), design[0]]), [-1000, 0.3, 0.5]
    params = {"intercept": beta[0], "coefs": beta[1:], "covariates": design[1]}
    cell, _ = bound(POISSON, params, 12, "mle")
    root = np.linalg.pinv(x * np.exp(x @ beta / 2)[:, None])
    assert_allclose(list(cell.model.bound(cell.params, 12).values()), (root**2).sum(1), rtol=1e-7)


@pytest.mark.parametrize("model", [LOGISTIC, POISSON])
def test_firth_removes_the_first_order_bias_that_control_variates_show_in_the_mle(model):
    params = {"intercept": -0.5, "coefs": 0.5}
    results = study(model, params, 400, ["mle", "firth"], replications=2e4, control_variates=True)
    found = row(results, "bias", estimator="mle", target="intercept")
    assert abs(found.theory) > 10 * found.mcse
    next_order = abs(found.theory) * 20 / 400
    assert_agrees(found, found.theory, next_order)
    assert_agrees(row(results, "bias", estimator="firth", target="intercept"), 0, next_order)


def test_firth_converges_where_a_count_of_millions_stands_beside_zeros():
    results = study(POISSON, {"intercept": 0, "coefs": [3, 4]}, 10, ["firth"], replications=2e4)
    assert row(results, "failure_rate", target="intercept").value == 0


def test_covariates_have_the_correlation_chances_and_counts_that_were_asked_for():
    covariates = {"correlation": 0.5, "binary": {1: 0.1, 3: {"count": 3}}}
    x = draw(LOGISTIC, {"coefs": [0] * 4, "covariates": covariates}, 30, 3000).x
    assert (x[..., 3].sum(1) == 3).all() and set(np.unique(x[..., [1, 3]])) == {0, 1}
    tetrachoric = 0.5 * stats.norm.pdf(stats.norm.isf(0.1))
    for values, expected in (
        (x[..., 0] ** 2, 1),
        (x[..., 0] * x[..., 2], 0.5),
        (x[..., 1], 0.1),
        (x[..., 0] * x[..., 1], tetrachoric),
    ):
        assert_agrees({"value": values.mean(), "mcse": stats.sem(values, None)}, expected)


@pytest.mark.parametrize(
    ("noise", "reference"),
    [
        ({"model": "exponential", "params": {"rate": 2}}, stats.expon(-0.5, 0.5)),
        ({"model": "cauchy", "params": {"loc": 7, "scale": 2}, "scale": 3}, stats.cauchy(0, 6)),
    ],
)
def test_noise_is_centred_on_its_mean_or_else_its_median(noise, reference):
    x, y = draw(LINEAR, {"intercept": 1, "coefs": 2, "noise": noise}, 100, 200)
    assert stats.kstest((y - 1 - 2 * x[..., 0]).ravel(), reference.cdf).pvalue > 1e-4


@pytest.mark.parametrize("intercept", [-3, 0, 2.9, 12])
def test_counts_are_poisson_by_scipys_distribution_function(intercept):
    x, y = draw(POISSON, {"intercept": intercept, "coefs": 0.5}, 1000, 50)
    law, u = (
        stats.poisson(np.exp(intercept + 0.5 * x[..., 0])),
        np.random.default_rng(0).random(y.shape),
    )
    assert stats.kstest((law.cdf(y - 1) + u * law.pmf(y)).ravel(), "uniform").pvalue > 1e-4


def test_formulas_and_functions_see_x_without_a_column_of_ones(design):
    def by_numpy(data):
        assert_allclose(data.x, design[0])
        return np.linalg.lstsq(data.x[:, :1], data.y)[0][0]

    entries = [
        {"use": "ols", "fixed": {"coefs[1]": 0}},
        {"formula": "sum(x[:, 0] * y) / sum(x[:, 0]^2)", "target": "coefs[0]"},
        {"use": by_numpy, "target": "coefs[0]"},
    ]
    params = {"coefs": [1, 0], "sigma": 1, "covariates": design[1]}
    means = study(LINEAR, params, 12, entries, replications=20).summary.query("measure == 'mean'")
    assert_allclose(means.value, [means.value.iloc[0]] * 3)


def test_an_edit_to_the_design_file_is_seen(tmp_path):
    params = {"coefs": 1, "covariates": {"file": str(tmp_path / "x.csv"), "columns": "x"}}
    for values in [1, 2], [1, 30]:
        (tmp_path / "x.csv").write_text("x\n{}\n{}\n".format(*values))
        assert draw(LOGISTIC, params, 4, 1).x.ravel().tolist() == values * 2
