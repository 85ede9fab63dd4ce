"""EM and k-means, against scikit-learn, SciPy and known answers."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from statsmodels.tools.numdiff import approx_hess

from simstudy import kernels
from simstudy.core.model import Block
from simstudy.core.streams import Stream
from simstudy.models.mixture import components, em
from simstudy.models.mixture.components import Mixture
from tests.support import assert_agrees, bound, fit, row, study

LINE = {"weights": [0.4, 0.6], "means": [0, 3], "sigmas": [1, 1]}
PLANE = {
    "weights": [0.3, 0.7],
    "means": [[0, 0], [3, 2]],
    "covs": [[[1, 0.6], [0.6, 1]], [[2, -0.5], [-0.5, 0.5]]],
}
SPACE = {
    "weights": [0.2, 0.3, 0.5],
    "means": [[0, 0, 0], [3, 3, 0], [0, 3, -3]],
    "covs": [np.eye(3).tolist(), (np.eye(3) / 2 + 0.5).tolist(), (2 * np.eye(3)).tolist()],
}


def fitted(params, n, entry, rows):
    cell, estimator = bound("gaussian_mixture", params, n, entry)
    block = cell.draw(Stream("data"), rows)
    return block, estimator.fit(block, Stream("starts"))


def started(params, n, rows):
    """Standardised data sets, and the first start for each."""
    cell, _ = bound("gaussian_mixture", params, n, "em")
    x = components.standardised(cell.draw(Stream("data"), rows))[0]
    return x, next(em.starting_mixtures(x, len(params["weights"]), Stream("starts")))


def log_likelihood(x, weights, means, covs):
    parts = zip(weights, means, covs, strict=True)
    terms = [np.log(w) + stats.multivariate_normal(m, c).logpdf(x) for w, m, c in parts]
    return special.logsumexp(terms, 0).sum()


@pytest.mark.parametrize("params", [LINE, SPACE])
def test_likelihood_is_no_lower_than_scikit_learns_from_the_same_start(params):
    x, triangles = started(params, 600, 10)
    starts = Mixture.unpack(triangles.copy())
    heights, status = kernels.em.fit(x, triangles, 10_000, em.TOLERANCE)
    assert (status == kernels.em.CONVERGED).all()
    ours = Mixture.unpack(triangles)
    for at, data in enumerate(x):
        theirs = GaussianMixture(
            len(params["weights"]),
            tol=1e-13,
            reg_covar=0,
            max_iter=10_000,
            init_params="random",
            random_state=0,
            weights_init=starts.weights[at],
            means_init=starts.means[at],
            precisions_init=np.linalg.inv(starts.covs[at]),
        ).fit(data.T)
        reached = log_likelihood(data.T, ours.weights[at], ours.means[at], ours.covs[at])
        assert heights[at] == pytest.approx(reached, abs=1e-9)
        assert reached >= theirs.score(data.T) * 600 - 1e-9
        assert ours.means[at] == pytest.approx(theirs.means_, abs=1e-4)


@pytest.mark.parametrize("params", [LINE, SPACE])
def test_no_step_lowers_the_likelihood(params):
    x, start = started(params, 150, 100)
    heights = [kernels.em.fit(x, start.copy(), steps, 0.0)[0] for steps in range(1, 50)]
    assert np.diff(heights, axis=0).min() > -1e-10


def test_standard_errors_equal_those_from_statsmodels_numerical_hessian():
    block, estimate = fitted(PLANE, 300, "em", 1)
    free = [0, 2, 3, 4, 5, 6, 7, 9, 10, 11, 13]

    def height(t):
        covs = t[5:].reshape(2, 3)[:, [[0, 1], [1, 2]]]
        return log_likelihood(block.data[0], [t[0], 1 - t[0]], t[1:5].reshape(2, 2), covs)

    expected = np.sqrt(np.diag(np.linalg.inv(-approx_hess(estimate.value[0, free], height))))
    assert estimate.se[0, free] == pytest.approx(expected, rel=1e-3)


def test_one_component_gives_the_sample_mean_and_sd():
    x = np.array([1.0, 2, 4, 8, 16])
    estimate = fit("gaussian_mixture", {"weights": 1, "means": 0, "sigmas": 1}, "em", x)
    assert estimate.value[0, :3] == pytest.approx([1, x.mean(), x.std()])


@pytest.mark.parametrize("entry", ["em", "kmeans"])
def test_components_are_matched_to_a_truth_that_is_listed_in_falling_order(entry):
    params = {"weights": [0.25, 0.75], "means": [3, -3], "sigmas": [0.5, 0.8]}
    _, estimate = fitted(params, 2000, entry, 20)
    assert abs(estimate.value - [0.25, 0.75, 3, -3, 0.5, 0.8, 0]).max() < 0.1


def test_components_with_one_mean_are_matched_by_their_weights_and_widths():
    params = {"weights": [0.3, 0.7], "means": [0, 0], "sigmas": [5, 1]}
    _, estimate = fitted(params, 1000, "em", 50)
    assert (estimate.value[:, 4] > 3 * estimate.value[:, 5]).all()
    assert (estimate.value[:, 0] < 0.5).all()


def test_pairing_costs_as_little_as_scipys():
    rng = np.random.default_rng(0)
    for size in range(1, 9):
        costs = rng.normal(size=(50, size, size)).round(1)
        for table, ours in zip(costs, kernels.clusters.cheapest_pairing(costs), strict=True):
            assert sorted(ours) == list(range(size))
            least = table[optimize.linear_sum_assignment(table)].sum()
            assert table[ours, range(size)].sum() == pytest.approx(least)


@pytest.mark.parametrize("starts", [1, 5, 50])
@pytest.mark.parametrize("data", [[-1, -0.5, 0, 0.5, 1, 50], [2.0] * 6, [0, 0, 0, 1, 1, 1]])
def test_a_component_on_a_single_value_fails_as_collapsed(data, starts):
    estimate = fit("gaussian_mixture", LINE, {"use": "em", "starts": starts}, data)
    (reason,) = (reason for reason, where in estimate.failures.items() if where.any())
    assert "collapsed" in reason


def test_status_is_that_of_the_start_that_was_kept():
    one, five = (fitted(LINE, 12, {"use": "em", "starts": starts}, 500)[1] for starts in (1, 5))
    collapsed = [each.failures["a component collapsed onto too few points"] for each in (one, five)]
    assert (collapsed[0] & ~collapsed[1]).any()
    assert not (collapsed[1] & ~collapsed[0]).any()
    assert (five.value[~collapsed[1], 4:6] > 1e-6).all()


def test_the_default_starts_find_five_clear_clusters_of_unequal_size():
    params = {"weights": [k / 15 for k in range(1, 6)], "means": [0, 6, 12, 18, 24]}
    _, estimate = fitted(params | {"sigmas": [1] * 5}, 600, "em", 20)
    assert abs(estimate.value[:, 5:10] - params["means"]).max() < 1


def test_a_fit_that_is_cut_short_keeps_its_estimate_and_each_step_raises_the_likelihood():
    heights = []
    for steps in (1, 2, 3):
        block, estimate = fitted(LINE, 200, {"use": "em", "starts": 1, "steps": steps}, 20)
        assert estimate.warnings[f"EM stopped after {steps} steps, before it converged"].all()
        assert not any(mask.any() for mask in estimate.failures.values())
        assert np.isnan(estimate.se).all()
        weights, means, sigmas = estimate.value[:, :6].reshape(-1, 3, 2, 1).swapaxes(0, 1)
        densities = weights * stats.norm.pdf(block.data[:, None], means, sigmas)
        heights.append(np.log(densities.sum(1)).sum(1))
    assert (np.diff(heights, axis=0) > 0).all()


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_far_apart_components_get_their_own_points_mean_and_sd(unit):
    params = {"weights": [0.5, 0.5], "means": [0, 1e9 * unit], "sigmas": [unit, 2 * unit]}
    block, estimate = fitted(params, 100, "em", 10)
    assert not any(where.any() for where in estimate.failures.values())
    for x, labels, value in zip(block.data, block.hidden["labels"], estimate.value, strict=True):
        expected = [x[labels == 0].mean(), x[labels == 0].std(), x[labels == 1].std()]
        assert value[[2, 4, 5]] / unit == pytest.approx(np.array(expected) / unit, abs=1e-5)


def test_kmeans_finds_scikit_learns_clusters_with_their_covariances():
    block, estimate = fitted(SPACE, 300, {"use": "kmeans", "starts": 100}, 3)
    for x, truth, value in zip(block.data, block.hidden["labels"], estimate.value, strict=True):
        centres = value[3:12].reshape(3, 3)
        theirs = KMeans(3, init=centres, n_init=1, tol=0).fit(x)
        assert theirs.cluster_centers_ == pytest.approx(centres)
        assert theirs.inertia_ <= KMeans(3, n_init=10, random_state=0).fit(x).inertia_ + 1e-9
        covs = [np.cov(x[theirs.labels_ == k].T, bias=True) for k in range(3)]
        assert value[12:-1] == pytest.approx(np.ravel(covs))
        assert value[-1] == pytest.approx(np.mean(theirs.labels_ != truth))


def test_misassigned_counts_the_points_whose_likeliest_component_is_not_their_own():
    block, estimate = fitted(LINE, 700, "em", 5)
    for x, truth, value in zip(block.data, block.hidden["labels"], estimate.value, strict=True):
        labels = (value[:2] * stats.norm.pdf(x[:, None], value[2:4], value[4:6])).argmax(1)
        assert value[-1] == pytest.approx(np.mean(labels != truth))
    _, estimator = bound("gaussian_mixture", LINE, 700, "em")
    assert np.isnan(estimator.fit(Block(block.data), Stream("")).value[:, -1]).all()


def test_em_reaches_the_bound_and_kmeans_the_mean_of_a_folded_normal():
    params = {"weights": [0.5, 0.5], "means": [-1.5, 1.5], "sigmas": [1, 1]}
    entries = [{"use": "em", "starts": 1}, {"use": "kmeans", "starts": 1}]
    results = study("gaussian_mixture", params, 5000, entries, replications=1000)
    assert_agrees(row(results, "efficiency", estimator="em", target="means[1]"), 1)
    assert_agrees(row(results, "coverage", estimator="em", target="means[1]"), 0.95)
    assert_agrees(
        row(results, "mean", estimator="kmeans", target="means[1]"), stats.foldnorm(1.5).mean()
    )


def test_too_few_points_or_an_absent_component_leave_em_undefined_with_the_reason():
    results = study(
        "gaussian_mixture", LINE | {"weights": [[1, 0], [0.5, 0.5]]}, 3, replications=10
    )
    assert set(results.failures.message) == {
        "undefined: it needs n of at least 4",
        "undefined: a component has weight 0, so no point is from it",
    }
