"""Single fits of linear regression."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from tests.models.regression import references as ref
from tests.models.regression.references import LINEAR, fit, verdicts, with_ones


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("se", ["classical", "hc0", "hc1", "hc2", "hc3"])
def test_ols_and_its_errors_are_those_of_statsmodels(se, intercept):
    x, y = ref.ordinary(LINEAR, 10, n=15)
    x[5:] += [0, 300, 400]  # these rows are fitted in other coordinates
    found = fit(LINEAR, {"use": "ols", "se": se}, x, y, intercept)
    assert found.df == 12 - intercept
    for row, design in enumerate(with_ones(x) if intercept else x):
        cov_type = "nonrobust" if se == "classical" else se.upper()
        expected = ref.by_statsmodels(LINEAR, design, y[row], cov_type)
        assert_allclose([found.value[row], found.se[row]], expected, rtol=1e-8)


def test_longleys_collinear_data_give_the_certified_values():
    """NIST's Statistical Reference Datasets: the intercept, and the slope of the year."""
    data = sm.datasets.longley.load()
    found = fit(LINEAR, "ols", data.exog, data.endog)
    assert_allclose(found.value[0, [0, 6]], [-3482258.63459582, 1829.15146461355], rtol=1e-10)
    assert_allclose(found.se[0, [0, 6]], [890420.383607373, 455.478499142212], rtol=1e-10)


def test_a_cubic_in_the_calendar_year_has_the_leading_term_of_the_centred_cubic():
    years, y = np.arange(1990.0, 2021), np.random.default_rng(0).standard_normal(31)
    found = fit(LINEAR, "ols", years[:, None] ** [1, 2, 3], y)
    assert found.value[0, 3] == pytest.approx(np.polyfit(years - 2005, y, 3)[0], rel=1e-7)


@pytest.mark.parametrize("unit", [1e-60, 1, 1e60])
@pytest.mark.parametrize("origin", [0, 1e6])
def test_a_design_is_singular_if_and_only_if_it_is_collinear_in_any_units(unit, origin):
    x, y = ref.ordinary(LINEAR, 5, n=20)
    x[1, :, 0] = 0.1 * x[1, :, 1] - 0.7 * x[1, :, 2] + 3
    x[2, :, 1] = 0.1
    x[3, :, 2] = 0
    x[4, :, 0] = x[4, :, 1] + 1e-4 * x[4, :, 0]
    found = fit(LINEAR, "ols", (x + np.array([origin, 0, 0])) * [unit, 1, 1], y)
    assert list(verdicts(found)) == ["finite", "singular", "singular", "singular", "finite"]


def test_too_few_observations_are_singular_and_just_enough_have_no_errors():
    assert verdicts(fit(LINEAR, "ols", *ref.ordinary(LINEAR, 1, n=3))) == ["singular"]
    found = fit(LINEAR, "ols", [0, 2], [1, 7])
    assert_allclose(found.value, [[1, 3]])
    assert np.isnan(found.se) and np.all(*found.warnings.values())


def test_one_treated_observation_keeps_its_estimate_and_has_no_hc3_error():
    found = fit(LINEAR, {"use": "ols", "se": "hc3"}, [0, 0, 0, 1], [1, 2, 3, 9])
    assert_allclose(found.value, [[2, 7]])
    assert np.isnan(found.se).all() and np.all(*found.warnings.values())


def test_a_response_near_a_billion_keeps_its_residual_variance():
    found = fit(LINEAR, "resid_var_unbiased", [0, 0, 1, 1], 1e9 + np.array([4, 7, 13, 16]))
    assert found.value == pytest.approx(4.5, rel=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "k"), [(30, 3), (8, 20)])
def test_ridge_is_that_of_scikit_learn(n, k, intercept):
    x, y = ref.ordinary(LINEAR, 4, n, k)
    x[2:] += 300
    found = fit(LINEAR, {"use": "ridge", "penalty": 2.5}, x, y, intercept)
    for row in range(4):
        theirs = Ridge(2.5, fit_intercept=intercept, solver="svd").fit(x[row], y[row])
        expected = [theirs.intercept_] * intercept + list(theirs.coef_)
        assert_allclose(found.value[row], expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("penalty", [0, 1e-30])
def test_ridge_without_a_real_penalty_fails_on_a_singular_design(penalty):
    found = fit(LINEAR, {"use": "ridge", "penalty": penalty}, *ref.ordinary(LINEAR, 9, n=3))
    assert (verdicts(found) == "singular").all()


@pytest.mark.parametrize("se", ["model", "sandwich"])
def test_the_mle_has_the_errors_of_numerical_derivatives_of_the_likelihood(se):
    (x,), (y,) = ref.ordinary(LINEAR, 1)

    def terms(theta):
        return -np.log(theta[4]) - ((y - with_ones(x) @ theta[:4]) / theta[4]) ** 2 / 2

    found = fit(LINEAR, {"use": "mle", "se": se}, x, y)
    scores = sm.tools.numdiff.approx_fprime_cs(found.value[0], terms)
    cov = -np.linalg.inv(sm.tools.numdiff.approx_hess_cs(found.value[0], lambda t: terms(t).sum()))
    cov = cov @ scores.T @ scores @ cov if se == "sandwich" else cov
    assert_allclose(scores.sum(0), 0, atol=1e-10)
    assert_allclose(found.se[0], np.sqrt(cov.diagonal()), rtol=1e-6)


def test_fixed_values_leave_the_fit_of_the_rest_in_statsmodels():
    (x,), (y,) = ref.ordinary(LINEAR, 1)
    found = fit(LINEAR, {"use": "mle", "fixed": {"coefs[0]": 2, "sigma": 3}}, x, y)
    theirs = sm.OLS(y - 2 * x[:, 0], with_ones(x[:, 1:])).fit()
    errors = 3 * np.sqrt(theirs.normalized_cov_params.diagonal())
    assert_allclose([found.value[0], found.se[0]], [theirs.params, errors])
