"""Posterior modes, means and intervals, against SciPy's prior times its likelihood on a grid."""

import numpy as np
import pytest
from scipy import integrate, stats

from simstudy import models
from simstudy.errors import InputError
from tests.support import assert_agrees, bound, fit, row, study

RATES = np.linspace(1e-9, 12, 120_001)

# model: (data, options, grid, prior, the distribution of an observation)
CASES = {
    "bernoulli": (
        [1, 0, 0, 1, 1],
        {"prior": [2, 5]},
        RATES / 12,
        stats.beta(2, 5),
        stats.bernoulli,
    ),
    "poisson": ([3, 0, 2], {"prior": [2, 4]}, RATES, stats.gamma(2, scale=1 / 4), stats.poisson),
    "exponential": (
        [0.3, 1.1, 0.2],
        {"prior": [2, 4]},
        RATES,
        stats.gamma(2, scale=1 / 4),
        lambda rate: stats.expon(scale=1 / rate),
    ),
    "normal": (
        [7.3, 5.1, 8.2],
        {"prior": [5, 0.7], "fixed": {"sigma": 1.5}},
        RATES,
        stats.norm(5, 0.7),
        lambda mu: stats.norm(mu, 1.5),
    ),
}


def both(model, options, data):
    example = models.find(model).example
    return (fit(model, example, {"use": use, **options}, data) for use in ("map", "posterior_mean"))


def mean_and_interval(grid, density):
    cdf = integrate.cumulative_trapezoid(density, grid, initial=0)
    mean = integrate.trapezoid(grid * density, grid) / cdf[-1]
    return [mean, *np.interp([0.025, 0.975], cdf / cdf[-1], grid)]


@pytest.mark.parametrize("model", CASES)
def test_a_posterior_in_one_param_is_the_prior_times_the_likelihood(model):
    data, options, grid, prior, family = CASES[model]
    each = family(grid[:, None])
    density = prior.pdf(grid) * (each.pmf if hasattr(each.dist, "pmf") else each.pdf)(data).prod(1)
    mode, mean = both(model, options, data)
    ends = (
        (mean.lower, mean.upper)
        if mean.se is None
        else stats.norm.interval(0.95, mean.value, mean.se)
    )
    assert mode.value == pytest.approx(grid[density.argmax()], abs=1e-4)
    assert np.ravel([mean.value, *ends]) == pytest.approx(
        mean_and_interval(grid, density), abs=1e-5
    )


def test_the_normal_posterior_in_both_params_is_the_prior_times_the_likelihood():
    data, (m, k, a, b) = [2.3, 0.1, 3.2, 1.4, 2.0, 0.7], (1, 2, 4, 3)
    mu, variance = np.linspace(-3, 6, 901), np.geomspace(0.1, 30, 1200)
    grid = mu[:, None], np.sqrt(variance)
    density = stats.normal_inverse_gamma(m, k, a, b).pdf(mu[:, None], variance)
    density *= np.prod([stats.norm.pdf(x, *grid) for x in data], axis=0)
    mode, mean = both("normal", {"prior": [m, k, a, b]}, data)
    i, j = np.unravel_index(density.argmax(), density.shape)
    assert mode.value[0] == pytest.approx([mu[i], variance[j]], abs=0.01)
    expected = [
        mean_and_interval(mu, integrate.trapezoid(density, variance, axis=1)),
        mean_and_interval(variance, integrate.trapezoid(density, mu, axis=0)),
    ]
    np.testing.assert_allclose(np.vstack([mean.value, mean.lower, mean.upper]).T, expected, 1e-3)


@pytest.mark.parametrize(
    ("model", "params"), [("bernoulli", {"p": 0.1}), ("poisson", {"rate": 0.1})]
)
def test_a_mode_on_the_edge_is_zero_and_theory_allows_for_it(model, params):
    entry = {"use": "map", "prior": [0.5, 0.5]}
    assert fit(model, params, entry, [0, 0, 0]).value == 0
    results = study(model, params, 6, [entry])
    for measure in ("bias", "variance"):
        assert_agrees(row(results, measure), row(results, measure).theory)


@pytest.mark.parametrize(("n", "b"), [(1, 1e-3), (3, 2), (10**6, 2)])
def test_the_exponential_posteriors_bias_is_scipys_integral(n, b):
    _, estimator = bound("exponential", {"rate": 4}, n, {"use": "posterior_mean", "prior": [2, b]})
    total = stats.gamma(n, scale=1 / 4)
    ends = {"lb": total.ppf(1e-16), "ub": total.isf(1e-16), "limit": 200}
    expected = total.expect(lambda t: (2 + n) / (b + t) - 4, **ends)
    assert estimator.theory().exact["bias"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("bernoulli", {}, "prior"),
        ("bernoulli", {"prior": 3}, r"it must be \[a, b\]"),
        ("poisson", {"prior": [0, 1]}, r"prior\[0\] is 0; it must be above 0"),
        ("normal", {"prior": [0, 1]}, "beside `fixed"),
        ("normal", {"prior": [0, -1], "fixed": {"sigma": 1}}, r"prior\[1\] is -1"),
    ],
)
def test_a_bad_prior_is_refused_with_its_meaning(model, options, message):
    with pytest.raises(InputError, match=message):
        bound(model, models.find(model).example, 10, {"use": "map", **options})
