"""A Laplace column with a linear location, against a linear program and textbook answers."""

import numpy as np
import pytest
import scipy

import simstudy
from simstudy.likelihood.median_regression import least_absolute_deviations
from tests.support import assert_agrees, row, study

LINE = ["y ~ laplace(a + b * x, s)"]


def linear_program(x, y):
    n, k = x.shape
    sides = np.hstack([x, np.eye(n), -np.eye(n)])
    bounds = [(None, None)] * k + [(0, None)] * (2 * n)
    found = scipy.optimize.linprog([0] * k + [1] * (2 * n), A_eq=sides, b_eq=y, bounds=bounds)
    return found.x[:k], found.fun


@pytest.mark.parametrize("is_tied", [False, True])
@pytest.mark.parametrize(("n", "k"), [(7, 1), (12, 2), (40, 5)])
def test_the_sum_of_absolute_residuals_is_that_of_a_linear_program(n, k, is_tied):
    rng = np.random.default_rng(n)
    x, y = rng.normal(size=(25, n, k)), rng.standard_t(2, (25, n))
    if is_tied:
        x, y = x.round(), y.round()
    x[..., 0] = 1
    coefs, status = least_absolute_deviations(x, y)
    assert not status.any()
    for design, response, found in zip(x, y, coefs, strict=True):
        least = linear_program(design, response)[1]
        assert np.abs(response - design @ found).sum() == pytest.approx(least, rel=1e-8)


def test_real_data_have_the_exact_fit_and_the_expected_information():
    rng = np.random.default_rng(1)
    x = rng.uniform(1990, 2020, 41)
    y = 1e5 + 30 * x + 50 * rng.laplace(size=41)
    design = np.column_stack([np.ones(41), x])
    coefs, least = linear_program(design, y)
    found = simstudy.estimate("mle", {"x": x, "y": y}, model=LINE)
    np.testing.assert_allclose([each.value for each in found.values()], [*coefs, least / 41])
    expected = scipy.linalg.block_diag(np.linalg.inv(design.T @ design), 1 / 41) * (least / 41) ** 2
    np.testing.assert_allclose(found.covariance, expected, rtol=1e-4)
    known = simstudy.estimate("mle", {"x": x, "y": y}, model=LINE, fixed={"s": 1})
    assert known["b"].value == pytest.approx(coefs[1])


def test_two_groups_of_even_size_get_the_difference_of_their_medians():
    medians = "median(y[x == 1]) - median(y[x == 0])"
    entries = [{"use": "mle", "target": "b"}, {"name": "m", "formula": medians, "target": "b"}]
    params = {"a": 1, "b": 2, "s": 1}
    results = study(["x = i >= 4", *LINE], params, 10, entries, replications=500)
    own, by_hand = (results.estimates(estimator=name).value for name in ("mle", "m"))
    np.testing.assert_allclose(own, by_hand, atol=1e-9)


def test_a_study_is_unbiased_and_fits_the_params_of_other_columns_too():
    params = {"m": 1, "a": 1, "b": 2, "s": 1}
    results = study(["x ~ normal(m, 1)", *LINE], params, 30, replications=2000)
    assert results.failures.empty
    for target in ("m", "a", "b"):
        assert_agrees(row(results, "bias", target=target), 0)
    assert_agrees(row(results, "coverage", target="m"), 0.95)


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        ([0.3, 0.5, 0.9, 1.1], {}, "no maximum"),
        ([1, 5, 2, 7], {"se": "sandwich"}, "a sandwich needs second derivatives"),
    ],
)
def test_what_has_no_answer_is_refused(y, options, words):
    with pytest.raises(simstudy.SimstudyError, match=words):
        simstudy.estimate("mle", {"x": [1, 2, 4, 5], "y": y}, model=LINE, **options)
