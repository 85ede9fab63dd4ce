"""`estimate` and `fit` on one data set; and the regressions' constraints and corrections."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import simstudy
from simstudy.core.streams import Stream
from tests.support import bound

SKEWED = np.array([0.1, 0.3, 0.5, 0.9, 1.4, 2.2, 3.5, 6.0])
RNG = np.random.default_rng(7)
X = RNG.normal(size=(60, 2))
RESPONSES = {
    "logistic_regression": RNG.random(60) < special.expit(X @ [1, 0.5]),
    "poisson_regression": RNG.poisson(np.exp(X @ [0.4, 0.2])),
    "linear_regression": X @ [1, 0.5] + RNG.normal(size=60),
}


def test_estimate_gives_the_log_likelihood_and_the_covariance():
    found = simstudy.estimate("mle", SKEWED, model="gamma")
    shape, scale = found["shape"].value, found["scale"].value
    assert found.log_likelihood == pytest.approx(stats.gamma(shape, 0, scale).logpdf(SKEWED).sum())
    information = [[special.polygamma(1, shape), 1 / scale], [1 / scale, shape / scale**2]]
    np.testing.assert_allclose(found.covariance, np.linalg.inv(information) / 8, rtol=1e-8)
    mean = simstudy.estimate("mle", SKEWED, model="gamma", target="mean")
    assert mean.covariance[0, 0] == pytest.approx(shape * scale**2 / 8)
    assert simstudy.estimate("median", SKEWED).log_likelihood is None


def test_separated_data_still_give_a_profile_interval():
    keys = {"model": "logistic_regression", "params": {"coefs": [0]}, "interval": "profile"}
    found = simstudy.estimate("mle", (np.ones((20, 1)), np.zeros(20)), **keys)
    assert found.value == found.lower == -np.inf
    assert special.expit(found.upper) == pytest.approx(0.091569, abs=1e-6)


def test_fit_reports_and_draws_the_profile():
    fitted = simstudy.fit(SKEWED, "gamma", replications=100, jobs=1)
    shape = fitted.table.iloc[0]
    assert (shape.lower, shape.upper) == pytest.approx((0.349548, 1.958287), abs=1e-6)
    values, drops = fitted.figures["likelihood"].axes[0].lines[0].get_data()
    exact = stats.gamma.logpdf(SKEWED[:, None], values, 0, SKEWED.mean() / values).sum(0)
    np.testing.assert_allclose(drops, exact - fitted.log_likelihood, atol=1e-7)


@pytest.mark.parametrize("estimator", ["mle", "cox_snell"])
@pytest.mark.parametrize("model", RESPONSES)
def test_equal_coefficients_are_the_fit_of_the_covariates_sum(model, estimator):
    y, noise = RESPONSES[model], {"sigma": 1} if model == "linear_regression" else {}

    def fitted(x, **options):
        params = {"intercept": 0, "coefs": [0] * x.shape[1], **noise}
        return simstudy.estimate(estimator, (x, y), model=model, params=params, **options)

    tied = fitted(X, constraints="coefs[0] == coefs[1]")
    for target, summed in fitted(X.sum(1, keepdims=True)).items():
        assert tied[target].value == pytest.approx(summed.value, rel=1e-7)
        if estimator == "mle":
            assert tied[target].se == pytest.approx(summed.se, rel=1e-5)
    assert tied["coefs[1]"].value == pytest.approx(tied["coefs[0]"].value)


def test_cox_snell_of_two_groups_removes_the_known_bias_of_each_ones_link():
    """The bias of a log count is −1 / 2μ, and that of a log odds (2p − 1) / 2npq."""
    x, params = np.repeat([0.0, 1.0], 10)[:, None], {"intercept": 0, "coefs": [0]}
    y, shares = np.r_[np.arange(10) < 3, np.arange(10) < 8], np.array([0.3, 0.8])
    links = {
        "poisson_regression": np.log(shares) + 1 / (20 * shares),
        "logistic_regression": special.logit(shares)
        - (shares - 0.5) / (10 * shares * (1 - shares)),
    }
    for model, (first, second) in links.items():
        found = simstudy.estimate("cox_snell", (x, y), model=model, params=params)
        assert [each.value for each in found.values()] == pytest.approx([first, second - first])


def test_the_signs_of_infinite_coefficients_are_those_of_a_linear_program():
    cell, estimator = bound("logistic_regression", {"intercept": 0, "coefs": [3, 0.5]}, 7, "mle")
    block = cell.draw(Stream("signs"), 25)
    with np.errstate(all="ignore"):
        found = estimator.fit(block, Stream("")).value
    rows = np.flatnonzero(~np.isfinite(found).all(1))
    for row in rows:
        signed = np.column_stack([np.ones(7), block.data.x[row]]) * (
            2 * block.data.y[row, :, None] - 1
        )
        for j, axis in enumerate(np.eye(3)):
            # The range of the coefficient over the directions that separate the data completely.
            least, most = (
                optimize.linprog(s * axis, -signed, -np.ones(7), bounds=(None, None))
                for s in (1, -1)
            )
            rises, falls = (each.success and each.fun > 0 for each in (least, most))
            expected = np.inf if rises else -np.inf if falls else np.nan
            np.testing.assert_equal(found[row, j], expected)
    assert np.isinf(found).any()
