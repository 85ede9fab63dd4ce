import numpy as np
import pytest
import statsmodels.api as sm

from tests.analysis.given import analysed
from tests.calibration import calibrate_errors
from tests.support import assert_agrees, row, study

RNG = np.random.default_rng(0)
SCORES = RNG.normal(size=(3, 4000)) * [[1], [1e-8], [1e8]]
X = 0.3 + SCORES[0] + 1e8 * SCORES[1] + 0.1 * SCORES[0] ** 2 + 0.05 * RNG.normal(size=4000)


@pytest.mark.parametrize("redundant", [False, True])
def test_the_controlled_bias_is_the_intercept_of_statsmodels_with_its_sandwich_error(redundant):
    fit = sm.OLS(X, sm.add_constant((SCORES / SCORES.std(1)[:, None]).T)).fit(cov_type="HC1")
    scores = np.vstack([SCORES, *[-SCORES[0], 0 * X] * redundant])
    found = analysed({"e": X}, ["bias(e) > 0"], scores=scores)
    bias = row(found, "bias")
    assert bias.value == pytest.approx(fit.params[0]) == found.claim_cells.left[0]
    assert bias.mcse == pytest.approx(fit.bse[0], rel=1e-3) == found.claim_cells.mcse[0]
    assert bias.note == "control variates on"
    assert row(found, "mse").value == pytest.approx(np.mean(X**2))


@pytest.mark.parametrize(
    ("x", "scores", "why"),
    [
        (X[:1999], SCORES[:, :1999], "they need 2,000 replications"),
        (X, RNG.normal(size=(50, 4000)), "they need 5,000 replications"),
        (np.where(X > 4, np.nan, X), SCORES, "some fits failed"),
        (X, np.where(X > 4, np.inf, SCORES), "the score is not finite in every replication"),
        (X, SCORES + 0.5, "the score's mean is not zero"),
        (X, 0 * SCORES, "the score does not vary"),
    ],
)
def test_control_variates_are_off_where_they_would_mislead(x, scores, why):
    bias = row(analysed({"e": x}, scores=scores), "bias")
    assert (bias.value, bias.note) == (pytest.approx(np.nanmean(x)), f"control variates off: {why}")


def test_a_model_whose_params_move_the_support_has_none():
    results = study("uniform", {"low": 0, "high": 1}, 5, ["mean"], control_variates=True)
    assert row(results, "bias").note == "control variates off: the model has no score"


def test_they_settle_a_bias_of_order_one_over_n_and_an_exactly_linear_estimate():
    claims = ["bias(var_mle) == -sigma^2 / n", "unbiased(var_unbiased)", "unbiased(mean)"]
    estimators, keys = ["mean", "var_mle", "var_unbiased"], {"control_variates": True}
    results = study("normal", {"mu": 7, "sigma": 2}, 1000, estimators, claims=claims, **keys)
    assert list(results.claims.verdict) == ["supported"] * 3
    assert_agrees(row(results, "bias", estimator="var_mle"), -0.004)
    assert_agrees(row(results, "bias", estimator="mean"), 0)


def test_they_save_500_100_and_50_fold_at_n_1000():
    savings = calibrate_errors.savings(0, replications=3000).values()
    assert all(np.greater(list(savings), [500, 100, 50]))


def test_controlled_intervals_cover_the_exact_bias():
    (covered,) = calibrate_errors.controlled(300, ["exponential mle, n=10"]).values()
    assert abs(covered - 0.95) < 4 * np.sqrt(0.95 * 0.05 / 300)
