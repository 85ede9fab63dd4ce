"""Fits of statements whose likelihood has jumps, or no maximum."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize, minimize_scalar

import simstudy
from simstudy.core.streams import Stream
from simstudy.likelihood.barrier import ON_BOUNDARY
from tests.support import bound


def fitted(model, params, n, count):
    cell, estimator = bound(model, params, n, "mle")
    block = cell.draw(Stream("data"), count)
    with np.errstate(all="ignore"):
        found = estimator.fit(block, Stream("fit"))
    failed = np.zeros(found.value.shape, bool)
    for mask in found.failures.values():
        failed |= np.reshape(mask, (count, -1))
    return block.variables["x"], block.variables["y"], found, failed


def test_a_change_point_is_the_best_of_all_splits():
    model = ["x ~ uniform(0, 1)", "y ~ normal(a + b * (x > c), 1)"]
    xs, ys, found, failed = fitted(model, {"a": 0, "b": 1.5, "c": 0.5}, 20, 60)
    assert not failed.any()
    for x, y, value, se in zip(xs, ys, found.value, found.se, strict=True):
        x, y = np.sort(x), y[x.argsort()]
        k = min(range(1, 20), key=lambda k: k * y[:k].var() + (20 - k) * y[k:].var())
        expected = [y[:k].mean(), y[k:].mean() - y[:k].mean(), x[k - 1 : k + 1].mean()]
        np.testing.assert_allclose(value, expected, atol=1e-6)
        np.testing.assert_allclose(se, np.sqrt([1 / k, 1 / k + 1 / (20 - k), np.nan]), rtol=1e-6)


@pytest.mark.parametrize("link", ["expit", "normal_cdf"])
def test_separated_classes_leave_no_estimate_of_the_intercept(link):
    model = ["x ~ normal(0, 1)", f"y ~ bernoulli({link}(a + b * x))"]
    x, y, _, failed = fitted(model, {"a": 0, "b": 3}, 12, 200)
    edges = [
        (np.where(y == k, x, np.inf).min(1), np.where(y == k, x, -np.inf).max(1)) for k in (0, 1)
    ]
    is_separated = (edges[0][1] < edges[1][0]) | (edges[1][1] < edges[0][0])
    np.testing.assert_array_equal(failed[:, 0], is_separated)


def test_an_arm_with_both_outcomes_keeps_its_log_odds_where_the_other_has_one():
    model = ["x = i >= 5", "y ~ bernoulli(expit(a + b * x))"]
    _, y, found, failed = fitted(model, {"a": 0, "b": 3}, 10, 100)
    controls = y[:, :5].sum(1)
    is_mixed = controls % 5 > 0
    np.testing.assert_array_equal(failed[:, 0], ~is_mixed)
    log_odds = np.log(controls[is_mixed] / (5 - controls[is_mixed]))
    np.testing.assert_allclose(found.value[is_mixed, 0], log_odds, atol=1e-5)


def test_a_change_point_in_real_counts():
    data = {"year": np.arange(1, 9), "y": [5, 7, 6, 1, 0, 2, 1, 1]}
    found = simstudy.estimate("mle", data, model=["y ~ poisson(a if year < c else b)"])
    assert [found[name].value for name in "abc"] == pytest.approx([6, 1, 3.5])


@pytest.mark.parametrize(
    ("name", "params", "largest"),
    [("poisson", {"a": 0.2, "b": 2}, np.inf), ("bernoulli", {"a": 0.1, "b": 0.8}, 1)],
)
def test_a_maximum_with_a_mean_at_the_end_of_its_range_is_found(name, params, largest):
    """The reference has the means at the least and the largest x as its params, within a box."""
    xs, ys, found, failed = fitted(["x ~ uniform(0, 1)", f"y ~ {name}(a + b * x)"], params, 20, 30)
    assert not failed.any()
    on_boundary = found.warnings[ON_BOUNDARY]
    assert on_boundary.any()

    def loss(ends, x, y):
        means = np.interp(x, [x.min(), x.max()], ends)
        return -getattr(stats, name).logpmf(y, means).sum()

    box = [(1e-9, largest - 1e-9)] * 2
    for x, y, (a, b), is_on in zip(xs, ys, found.value, on_boundary, strict=True):
        best = minimize(loss, [0.4, 0.6], (x, y), "SLSQP", bounds=box, tol=1e-12)
        ends = a + b * np.array([x.min(), x.max()])
        assert loss(ends, x, y) < best.fun + 1e-5
        assert is_on == (min(ends.min(), largest - ends.max()) < 1e-4)


def test_a_profile_interval_follows_the_boundary_where_a_rate_is_0():
    entry = {"use": "mle", "target": "b", "interval": "profile"}
    model = ["x ~ uniform(0, 1)", "y ~ poisson(a + b * x)"]
    cell, estimator = bound(model, {"a": 0.2, "b": 2}, 30, entry)
    block = cell.draw(Stream("data"), 8)
    with np.errstate(all="ignore"):
        found = estimator.fit(block, Stream("fit"))

    def profile(b, x, y):
        def loss(least_rate):
            return -stats.poisson.logpmf(y, least_rate + b * x - (b * x).min()).sum()

        return -minimize_scalar(loss, bounds=(0, 9), options={"xatol": 1e-9}).fun

    tables = zip(block.variables["x"], block.variables["y"], strict=True)
    for (x, y), *values in zip(tables, found.value, found.lower, found.upper, strict=True):
        top, *at_limits = (profile(b.item(), x, y) for b in values)
        np.testing.assert_allclose(2 * (top - np.array(at_limits)), stats.chi2.ppf(0.95, 1), 1e-4)
