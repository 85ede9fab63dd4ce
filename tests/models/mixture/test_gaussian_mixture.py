"""The mixture's data, truths and bound, against SciPy."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from simstudy.core.streams import Stream
from simstudy.errors import InputError
from tests.support import assert_agrees, bound, row, study

SKEWED = {"weights": [0.2, 0.5, 0.3], "means": [-2, 0, 4], "sigmas": [0.3, 1, 2]}
PLANE = {
    "weights": [0.2, 0.3, 0.5],
    "means": [[0, 0], [2, 1], [0, 3]],
    "covs": [[[1, 0.8], [0.8, 1]], [[0.5, 0], [0, 2]], [[2, -1], [-1, 1]]],
}


def cell_of(params, n=100):
    return bound("gaussian_mixture", params, n, "kmeans")[0]


def joint(x, weights, means, sigmas):
    return np.array(weights) * stats.norm.pdf(np.asarray(x)[..., None], means, sigmas)


def test_population_equals_scipys_mixture():
    parts = zip(SKEWED["means"], SKEWED["sigmas"], strict=True)
    theirs = stats.Mixture(
        [stats.Normal(mu=m, sigma=s) for m, s in parts], weights=SKEWED["weights"]
    )
    ours = cell_of(SKEWED).population
    assert ours.mean == pytest.approx(theirs.mean())
    assert ours.sd == pytest.approx(theirs.standard_deviation())
    assert ours.median == pytest.approx(theirs.median())
    assert ours.kurtosis == pytest.approx(theirs.kurtosis() - 3)
    assert ours.density_at_median == pytest.approx(theirs.pdf(ours.median))
    assert not ours.symmetric


def test_median_in_a_wide_gap_is_where_the_two_tails_are_equal():
    params = {"weights": [0.5, 0.5], "means": [0, 60], "sigmas": [1, 2]}
    assert cell_of(params).truths["median"] == pytest.approx(20)


def test_points_have_their_components_share_mean_and_covariance():
    block = cell_of(PLANE, 1000).draw(Stream("points"), 100)
    x, labels = block.data.reshape(-1, 2), block.hidden["labels"].ravel()
    for k, (weight, mean, cov) in enumerate(zip(*PLANE.values(), strict=True)):
        own, cov = x[labels == k], np.array(cov)
        assert abs(len(own) / len(x) - weight) < 4 * np.sqrt(weight * (1 - weight) / len(x))
        assert (abs(own.mean(0) - mean) < 4 * np.sqrt(np.diag(cov) / len(own))).all()
        spread = np.sqrt((cov**2 + np.outer(np.diag(cov), np.diag(cov))) / len(own))
        assert (abs(np.cov(own.T) - cov) < 4 * spread).all()


def test_truth_of_misassigned_is_the_bayes_error_by_quadrature():
    x = np.linspace(-15, 25, 400_001)
    expected = 1 - np.trapezoid(joint(x, **SKEWED).max(1), x)
    assert cell_of(SKEWED).truths["misassigned"] == pytest.approx(expected, abs=1e-8)
    axis = np.linspace(-9, 11, 1001)
    grid = np.stack(np.meshgrid(axis, axis), -1)
    parts = zip(*PLANE.values(), strict=True)
    best = np.max([w * stats.multivariate_normal(m, c).pdf(grid) for w, m, c in parts], 0)
    expected = 1 - best.sum() * 0.02**2
    assert cell_of(PLANE).truths["misassigned"] == pytest.approx(expected, abs=1e-4)


def test_bayes_error_of_nested_spheres_is_a_chi_square_tail():
    params = {"weights": [0.5, 0.5], "means": np.zeros((2, 5)).tolist()}
    params["covs"] = [np.eye(5).tolist(), (4 * np.eye(5)).tolist()]
    edge = 5 * np.log(4) / (1 - 1 / 4)
    expected = (stats.chi2.sf(edge, 5) + stats.chi2.cdf(edge / 4, 5)) / 2
    assert cell_of(params).truths["misassigned"] == pytest.approx(expected, abs=2e-4)


def test_bound_is_the_inverse_of_the_information_by_scipys_quadrature():
    theta = np.array([0.3, 0, 2.5, 0.5, 1.5])

    def density(x, t):
        return joint(x, [t[0], 1 - t[0]], t[1:3], t[3:]).sum(-1)

    def median(t):
        return optimize.brentq(
            lambda x: np.dot([t[0], 1 - t[0]], stats.norm.cdf(x, t[1:3], t[3:])) - 0.5, -5, 5
        )

    def slope(function):
        return (
            np.array([function(theta + h) - function(theta - h) for h in 1e-5 * np.eye(5)]) / 2e-5
        )

    x = np.linspace(-12, 16, 5601)
    slopes = slope(lambda t: density(x, t))
    inverse = np.linalg.inv(
        100 * integrate.simpson(slopes[:, None] * slopes / density(x, theta), x=x)
    )
    cell = cell_of({"weights": [0.3, 0.7], "means": [0, 2.5], "sigmas": [0.5, 1.5]})
    ours = cell.model.bound(cell.params, 100)
    names = "weights[0]", "means[0]", "means[1]", "sigmas[0]", "sigmas[1]"
    assert [ours[name] for name in names] == pytest.approx(np.diag(inverse), rel=1e-4)
    assert ours["median"] == pytest.approx(slope(median) @ inverse @ slope(median), rel=1e-4)
    assert ours["mean"] == pytest.approx(cell.truths["variance"] / 100, rel=1e-4)


def test_identical_components_have_no_bound():
    cell = cell_of({"weights": [0.3, 0.7], "means": [1, 1], "sigmas": [2, 2]})
    assert cell.model.bound(cell.params, 100) == {}
    assert cell.truths["misassigned"] == pytest.approx(0.3)


def test_score_has_mean_zero_and_full_rank_in_two_dimensions():
    cell = cell_of(PLANE, 20)
    scores = cell.model.score(cell.draw(Stream("score"), 4000), cell.params)
    assert np.linalg.matrix_rank(scores) == scores.shape[1] == 17
    assert (abs(scores.mean(0)) < 4 * scores.std(0) / np.sqrt(4000)).all()


def test_variance_of_the_mean_under_contamination_is_tukeys():
    params = {"weights": [[1, 0], [0.9, 0.1]], "means": [0, 0], "sigmas": [1, 3]}
    results = study("gaussian_mixture", params, 20, ["mean"])
    assert_agrees(row(results, "variance", scenario="weights=[1, 0]"), 1 / 20)
    assert_agrees(row(results, "variance", scenario="weights=[0.9, 0.1]"), 1.8 / 20)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        (SKEWED | {"weights": [0.2, 0.5, 0.2]}, "weights sum to 0.9"),
        (SKEWED | {"means": [0, 1]}, "means has 2 and weights has 3 entries"),
        (SKEWED | {"sigmas": None}, "either sigmas"),
        (SKEWED | {"sigmas": [1, 1, -1]}, r"sigmas\[2\] is -1"),
        (SKEWED | {"variances": [1, 1, 1]}, "use sigmas, the square roots"),
        (PLANE | {"covs": [[[1, 2], [2, 1]]] * 3}, r"covs\[0\] .* positive definite"),
        (PLANE | {"covs": [[[1, 0.5], [0, 1]]] * 3}, "symmetric"),
        (PLANE | {"covs": [[[1]]] * 3}, "2 × 2"),
    ],
)
def test_params_that_clash_are_refused_with_the_cause(params, message):
    with pytest.raises(InputError, match=message):
        cell_of(params)
