"""Profiles with several peaks, or with a supremum at infinity, against searches on dense grids."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import simstudy
from simstudy.core.streams import Stream
from tests.support import bound

CUT = stats.chi2.ppf(0.95, 1) / 2
PROFILE = {"use": "mle", "interval": "profile"}
LOGISTIC = "logistic_regression", {"intercept": 0, "coefs": [2.5]}, 10
GRID = np.sinh(np.linspace(-9, 9, 4001))


def fitted(model, params, n, entry, count):
    cell, estimator = bound(model, params, n, entry)
    block = cell.draw(Stream("hard profiles"), count)
    with np.errstate(all="ignore"):
        return block.data, estimator.fit(block, Stream(""))


def highest(height, grid=GRID):
    """The highest value of a function of one number: on a grid, and then beside its best point."""
    best = np.nanargmax(height(grid)).clip(1, len(grid) - 2)
    return np.nanmax(height(np.linspace(grid[best - 1], grid[best + 1], 401)))


def logistic_height(x, y, a, b, firth=False):
    eta = np.asarray(a)[..., None] + np.asarray(b)[..., None] * x
    height = -np.logaddexp(0, (1 - 2 * y) * eta).sum(-1)
    if not firth:
        return height
    w = special.expit(eta) * special.expit(-eta) + 1e-150
    centred = x - (w @ x / w.sum(-1))[..., None]
    return height + np.log(w.sum(-1) * (w * centred**2).sum(-1)) / 2


def logistic_supremum(x, y):
    low, high = sorted((x[y == 0], x[y == 1]), key=lambda each: each.max(initial=-np.inf))
    if low.max(initial=-np.inf) < high.min():
        return 0.0
    return -optimize.minimize(lambda c: -logistic_height(x, y, *c), [0, 0]).fun


def test_firths_limits_and_test_are_those_of_the_highest_restricted_peak():
    """About 3% of these limits lie beyond where the peak that holds the estimate meets the cut."""
    entry = PROFILE | {"use": "firth", "test": "lr", "null_value": 4}
    data, found = fitted(*LOGISTIC, entry, 60)
    for row, (x, y) in enumerate(zip(data[0][..., 0], data[1], strict=True)):
        top = logistic_height(x, y, *found.value[row], firth=True)
        for j in (0, 1):

            def fall(value, x=x, y=y, j=j, top=top):
                order = 1 - 2 * j
                return top - highest(lambda t: logistic_height(x, y, *(value, t)[::order], True))

            assert [fall(found.lower[row, j]), fall(found.upper[row, j])] == pytest.approx(
                [CUT, CUT], abs=1e-4
            )
            assert stats.chi2.isf(found.p_value[row, j], 1) == pytest.approx(2 * fall(4), abs=1e-4)


def test_firths_estimate_is_the_higher_of_two_peaks():
    """The peak that is uphill of least squares has a slope of 1.4, and the higher one of 7.2."""
    x = np.array([-0.65, -0.37, -0.47, -0.38, 0.02, -1.24, 2.28, -0.15, 0.23, -0.1])
    y = 1.0 * (x > 0)
    a, b = np.meshgrid(np.linspace(-15, 15, 301), np.linspace(-5, 35, 401))
    heights = logistic_height(x, y, a, b, firth=True)
    found = simstudy.estimate("firth", {"x": x, "y": y}, response="y", covariates="x")
    coefs = [each.value for each in found.values()]
    assert logistic_height(x, y, *coefs, firth=True) >= heights.max()


def test_a_fitted_probability_has_limits_under_separation():
    target = "exp(intercept + coefs[0]) / (1 + exp(intercept + coefs[0]))"
    data, found = fitted(*LOGISTIC, PROFILE | {"target": target}, 40)
    assert np.isnan(found.value).sum() > 4
    for row, (x, y) in enumerate(zip(data[0][..., 0], data[1], strict=True)):
        for limit, far in ((found.lower[row, 0], -12), (found.upper[row, 0], 12)):
            eta = special.logit(limit).clip(-12, 12)
            height = highest(lambda b, x=x, y=y, eta=eta: logistic_height(x, y, eta - b, b))
            fall = logistic_supremum(x, y) - height
            assert fall < CUT if eta == far else fall == pytest.approx(CUT, abs=1e-3)


def test_a_risk_difference_has_limits_under_separation():
    target = "1 / (1 + exp(-intercept - coefs[0])) - 1 / (1 + exp(-intercept))"
    x, keys = np.repeat([0.0, 1.0], 6), {"model": LOGISTIC[0], "params": LOGISTIC[1]}
    for counts in ([0, 6], [0, 3], [6, 6], [2, 6]):
        y = 1.0 * (np.arange(6) < np.array(counts)[:, None]).ravel()
        found = simstudy.estimate("mle", (x[:, None], y), target=target, interval="profile", **keys)
        top = stats.binom.logpmf(counts, 6, np.divide(counts, 6)).sum()
        risks = np.linspace(0, 1, 1001)
        first, second = (stats.binom.logpmf(each, 6, risks) for each in counts)
        accepted = (risks - risks[:, None])[first[:, None] + second > top - CUT]
        expected = accepted.min(), accepted.max()
        assert (found.lower, found.upper) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("target", ["median", "scale * (2^(1 / c) - 1)"])
def test_a_lomax_median_has_limits_where_the_fit_tends_to_an_exponential(target):
    data, found = fitted("scipy.lomax", {"c": 6, "scale": 2}, 15, PROFILE | {"target": target}, 10)
    shapes = np.geomspace(0.05, 1e9, 2000)
    for x, *limits in zip(data, found.lower[:, 0], found.upper[:, 0], strict=True):

        def profile(median, x=x):
            def height(c):
                scale = median / np.expm1(np.log(2) / c)
                return len(x) * np.log(c / scale) - (c + 1) * np.log1p(x / scale[:, None]).sum(1)

            return highest(height, shapes)

        top = -optimize.minimize_scalar(lambda m: -profile(m), bounds=limits).fun
        assert [top - profile(each) for each in limits] == pytest.approx([CUT, CUT], abs=1e-3)


def test_the_interval_of_a_reciprocal_is_the_piece_that_holds_the_estimate():
    x = np.array([-1.0, -0.5, 0.2, 0.9, 1.4, 2.0])
    keys = {"model": "normal", "fixed": {"sigma": 1}, "interval": "profile"}
    found = simstudy.estimate("mle", x, target="1 / mu", **keys)
    assert found.lower == pytest.approx(1 / (x.mean() + np.sqrt(2 * CUT / 6)))
    assert found.upper == np.inf
