"""A Laplace column with a location in covariates, against linear programs and textbook answers."""

import numpy as np
import pytest
import scipy

import simstudy
from simstudy.core.streams import Stream
from simstudy.likelihood.median_regression import least_absolute_deviations
from tests.support import assert_agrees, bound, row, study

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


def test_a_curve_has_the_least_absolute_deviations_of_a_search_over_weighted_medians():
    """Given b, the best a is a weighted median, and so passes through an observation."""
    model = ["x ~ uniform(0, 3)", "y ~ laplace(a * exp(-b * x), s)"]
    cell, estimator = bound(model, {"a": 3, "b": 0.7, "s": 0.3}, 20, "mle")
    block = cell.draw(Stream("curve"), 40)
    with np.errstate(all="ignore"):
        found = estimator.fit(block, Stream("")).value
    excesses = []
    for x, y, (a, b, s) in zip(block.variables["x"], block.variables["y"], found, strict=True):
        assert s == pytest.approx(np.abs(y - a * np.exp(-b * x)).mean(), rel=1e-5)
        curves = np.exp(-np.linspace(0, 2, 1001)[:, None] * x)
        least = np.abs(y - (y / curves)[..., None] * curves[:, None]).mean(2).min()
        excesses.append(s / least - 1)
    # A few data sets in a thousand have a second minimum that is a shade lower.
    assert np.quantile(excesses, 0.9) < 1e-6 and max(excesses) < 0.01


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
