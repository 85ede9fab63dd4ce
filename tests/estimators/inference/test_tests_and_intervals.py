"""The three classical tests, and profile intervals, against exact and published values."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

import simstudy
from simstudy import models
from simstudy.core.model import Block
from simstudy.core.streams import Stream
from simstudy.errors import InputError
from tests.support import assert_agrees, bound, fit, row, study

CUT = stats.chi2.ppf(0.95, 1) / 2
TESTS = ["wald", "lr", "score"]
SKEWED = [0.1, 0.3, 0.5, 0.9, 1.4, 2.2, 3.5, 6.0]


def test_sizes_and_coverage_for_five_exponentials_are_exact():
    entries = [
        {"name": "t", "use": "mle", "null_value": "rate", "test": TESTS},
        {"name": "log", "use": "mle", "interval": "transformed"},
    ]
    results = study("exponential", {"rate": 2}, 5, entries, replications=100_000)
    for test, size in zip(TESTS, (0.043797, 0.053811, 0.043797), strict=True):
        assert_agrees(row(results, "rejection", estimator=f"t_{test}"), size)
    assert_agrees(row(results, "coverage", estimator="log"), 0.932196)
    assert "rejection" in repr(results).lower()


def test_a_coin_has_the_exact_profile_coverage_and_the_score_test_inverts_to_wilson():
    heads = np.arange(21)
    x, chances = np.arange(20) < heads[:, None], stats.binom.pmf(heads, 20, 0.1)
    entry = {"use": "mle", "interval": "profile", "test": "score", "null_value": 0.1}
    found = fit("bernoulli", {"p": 0.1}, entry, x)
    covers = (found.lower[:, 0] <= 0.1) & (found.upper[:, 0] >= 0.1)
    assert chances @ covers == pytest.approx(0.867170, abs=1e-6)
    assert chances @ (found.p_value[:, 0] <= 0.05) == pytest.approx(0.043174, abs=1e-6)
    assert (found.lower[0, 0], found.upper[0, 0]) == pytest.approx((0, 0.091569), abs=1e-6)
    assert found.upper[20, 0] == 1
    wilson = stats.binomtest(3, 20).proportion_ci(method="wilson").high
    at_limit = fit("bernoulli", {"p": 0.1}, {**entry, "null_value": wilson}, x[3])
    assert at_limit.p_value[0, 0] == pytest.approx(0.05)


def test_the_likelihood_ratio_of_two_arms_exists_under_separation():
    counts = np.array(list(np.ndindex(16, 16)))
    y = (np.arange(15) < counts[..., None]).reshape(-1, 30).astype(float)
    x = np.broadcast_to(np.repeat([0.0, 1.0], 15)[:, None], (len(y), 30, 1))
    entry = {"use": "mle", "target": "coefs", "test": "lr", "interval": "profile"}
    cell, estimator = bound("logistic_regression", {"intercept": 0, "coefs": [0]}, 30, entry)
    data = type(cell.draw(Stream(""), 1).data)(x, y)
    with np.errstate(all="ignore"):
        found = estimator.fit(Block(data), Stream(""))
    rejects = found.p_value[:, 0] <= 0.05
    assert not np.isnan([found.p_value, found.lower, found.upper]).any()
    for second, rate in ((0.05, 0.033582), (0.4, 0.724694)):
        chances = stats.binom.pmf(counts, 15, [0.05, second]).prod(1)
        assert chances @ rejects == pytest.approx(rate, abs=1e-6)
    np.testing.assert_array_equal(rejects, (found.lower[:, 0] > 0) | (found.upper[:, 0] < 0))
    rises = (counts[:, 0] == 0) | (counts[:, 1] == 15)
    np.testing.assert_array_equal(np.isposinf(found.upper[:, 0]), rises)
    is_signed = rises & (counts[:, 1] > counts[:, 0])
    assert np.isposinf(found.value[is_signed, 0]).all()


def test_the_profile_interval_of_a_gamma_shape_is_the_published_one():
    found = simstudy.estimate("mle", SKEWED, model="gamma", interval="profile")
    shape = found["shape"]
    assert (shape.lower, shape.upper) == pytest.approx((0.349548, 1.958287), abs=1e-6)


def test_firth_profiles_its_penalised_likelihood_as_logistf_does():
    x, y = np.repeat([0.0, 1.0], 4)[:, None], [0, 0, 1, 1, 1, 1, 1, 1]
    keys = {"model": "logistic_regression", "params": {"intercept": 0, "coefs": [0]}}
    found = simstudy.estimate("firth", (x, y), interval="profile", test="lr", **keys)["coefs[0]"]
    assert (found.lower, found.upper) == pytest.approx((-0.75493, 7.28337), abs=2e-5)
    assert found.p_value == pytest.approx(0.15372, abs=1e-5)


def test_the_profile_of_a_weibull_quantile_is_that_of_an_independent_search():
    entry = {"use": "mle", "target": "scale * log(10)^(1 / shape)", "interval": "profile"}
    found = fit("weibull", {"shape": 1, "scale": 1}, entry, SKEWED)

    def height(quantile):
        def depth(shape):
            scale = quantile / math.log(10) ** (1 / shape)
            return -stats.weibull_min.logpdf(SKEWED, shape, scale=scale).sum()

        return -optimize.minimize_scalar(depth, bounds=(0.1, 5)).fun

    for limit in (found.lower, found.upper):
        assert height(found.value[0, 0]) - height(limit[0, 0]) == pytest.approx(CUT, abs=1e-6)


def test_the_three_tests_of_a_normal_mean_are_functions_of_the_t_statistic():
    x = np.random.default_rng(5).normal(0.5, 1, (30, 9))
    t = stats.ttest_1samp(x, 0.2, axis=1).statistic
    ratio = t * t / 8
    statistics = {"wald": 9 * ratio, "lr": 9 * np.log1p(ratio), "score": 9 * ratio / (1 + ratio)}
    for test, statistic in statistics.items():
        root = np.sign(t) * np.sqrt(statistic)
        sides = {"two_sided": 2 * stats.norm.sf(abs(root)), "greater": stats.norm.sf(root)}
        for alternative, expected in (sides | {"less": stats.norm.cdf(root)}).items():
            entry = {"test": test, "null_value": {"mu": 0.2}, "alternative": alternative}
            found = fit("normal", {"mu": 0, "sigma": 1}, {"use": "mle", **entry}, x)
            np.testing.assert_allclose(found.p_value[:, 0], expected, rtol=1e-5)


def test_a_joint_hypothesis_in_a_linear_model_gives_the_textbook_statistics():
    rng = np.random.default_rng(6)
    x, y = rng.normal(size=(20, 3)), rng.normal(size=20)

    def squares(*columns):
        return np.linalg.lstsq(np.column_stack([np.ones(20), *columns]), y)[1][0]

    full, restricted = squares(x), squares(x[:, 0] + x[:, 1])
    expected = [restricted / full - 1, math.log(restricted / full), 1 - full / restricted]
    params = {"intercept": 0, "coefs": [0, 0, 0], "sigma": 1}
    keys = {"model": "linear_regression", "params": params}
    for test, statistic in zip(TESTS, expected, strict=True):
        equations = ["coefs[0] == coefs[1]", "coefs[2] == 0"]
        found = simstudy.estimate("mle", (x, y), hypothesis=equations, test=test, **keys)
        assert found.value == pytest.approx(20 * statistic, rel=1e-6)
        assert found.p_value == pytest.approx(stats.chi2.sf(20 * statistic, 2), rel=1e-6)


@pytest.mark.parametrize("counts", [[9, 4, 7, 10], [9, 0, 7, 14]])
def test_a_fair_die_is_tested_by_the_g_and_pearson_statistics(counts):
    keys = {"model": "multinomial", "params": {"probs": [0.25] * 4}, "hypothesis": "probs == 1/4"}
    for test, power in (("lr", 0), ("score", 1)):
        found = simstudy.estimate("mle", counts, test=test, **keys)
        expected = stats.power_divergence(counts, lambda_=power)
        assert (found.value, found.p_value) == pytest.approx(tuple(expected), rel=1e-6)


def test_a_target_beside_a_hypothesis_is_tested_against_its_null_value():
    entry = {"use": "mle", "hypothesis": "sigma == 1", "target": "mu", "null_value": 0.5}
    found = fit("normal", {"mu": 0, "sigma": 1}, entry, SKEWED)
    t = stats.ttest_1samp(SKEWED, 0.5).statistic
    assert found.p_value[0, 0] == pytest.approx(stats.chi2.sf(8 * np.log1p(t * t / 7), 1))


def test_the_profile_of_a_uniform_end_starts_at_the_largest_observation():
    entry = {"use": "mle", "fixed": {"low": 0}, "interval": "profile", "test": "lr"}
    found = fit("uniform", {"low": 0, "high": 1}, {**entry, "null_value": 5}, SKEWED)
    assert (found.lower[0, 0], found.upper[0, 0]) == pytest.approx((6, 6 * math.exp(CUT / 8)))
    assert found.p_value[0, 0] == 0


def test_the_interval_of_an_entropy_ends_at_that_of_a_fair_die():
    keys = {"model": "multinomial", "target": "entropy", "interval": "profile"}
    shares = np.stack(np.meshgrid(*[np.linspace(0.001, 0.999, 500)] * 2)).reshape(2, -1)
    shares = np.vstack([shares, 1 - shares.sum(0)])[:, shares.sum(0) < 0.9995]
    for counts in ([5, 5, 5], [7, 5, 3]):
        found = simstudy.estimate("mle", counts, **keys)
        is_plausible = counts @ np.log(shares) >= counts @ np.log(np.divide(counts, 15)) - CUT
        assert found.upper == pytest.approx(math.log(3))
        assert found.lower == pytest.approx(stats.entropy(shares[:, is_plausible]).min(), abs=2e-3)


def test_the_likelihood_ratio_with_continuous_covariates_is_that_of_an_independent_search():
    entry = {"use": "mle", "target": "coefs[0]", "test": "lr", "null_value": 2}
    cell, estimator = bound("logistic_regression", {"intercept": 0, "coefs": [2, 1]}, 12, entry)
    block = cell.draw(Stream("small"), 12)
    with np.errstate(all="ignore"):
        found = estimator.fit(block, Stream(""))
    for x, y, p_value in zip(*block.data, found.p_value[:, 0], strict=True):
        signed = np.column_stack([x, np.ones(12)]) * (2 * y[:, None] - 1)

        def depth(coefs, signed=signed):
            return np.logaddexp(0, -signed @ coefs).sum()

        separating = optimize.linprog(np.zeros(3), -signed, -np.ones(12), bounds=(None, None))
        full = 0 if separating.success else optimize.minimize(depth, np.zeros(3)).fun
        null = optimize.minimize(lambda rest: depth(np.append(2, rest)), np.zeros(2)).fun
        assert stats.chi2.isf(p_value, 1) == pytest.approx(2 * (null - full), abs=1e-3)
    assert not np.isfinite(found.value).all()


def with_profiles():
    for name in models.names():
        model = models.find(name)
        if "mle" in model.estimators and "numerical" in model.estimators["mle"].options:
            yield name
    yield from ("logistic_regression", "poisson_regression", "linear_regression", "scipy.skewnorm")


@pytest.mark.parametrize("name", list(with_profiles()))
def test_the_profile_interval_holds_just_what_the_likelihood_ratio_test_accepts(name):
    """The null values are the truths, and the level is low, so that both outcomes are common."""
    params = {"a": 3, "scale": 2} if name.startswith("scipy.") else models.find(name).example
    cell, plain = bound(name, params, 25, "mle")
    nulls = {target: cell.truths[target] for target in plain.targets}
    entry = {"use": "mle", "interval": "profile", "test": "lr", "null_value": nulls}
    cell, estimator = bound(name, params, 25, entry, level=0.7)
    with np.errstate(all="ignore"):
        found = estimator.fit(cell.draw(Stream("agreement"), 30), Stream(""))
    truth = np.array([nulls[target] for target in estimator.targets])
    has_limits = ~np.isnan(found.lower + found.p_value) & ~np.isnan(found.upper)
    assert has_limits.mean() > 0.8
    if not estimator.likelihood().problem.density.has_moving_support:  # which can bring a pole
        assert has_limits[np.isfinite(found.value)].all()
    covers = (found.lower <= truth) & (truth <= found.upper)
    np.testing.assert_array_equal(covers[has_limits], found.p_value[has_limits] > 0.3)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"test": "lr"}, "the null value of shape is 0"),
        ({"test": "lr", "null_value": {"shap": 1}}, "did you mean 'shape'"),
        ({"alternative": "less"}, "goes with a `test`"),
        ({"hypothesis": "shape == 1", "null_value": 2}, "`null_value` is for a `target`"),
        ({"hypothesis": "shape > 1"}, "must be an equation"),
        ({"hypothesis": "shape == -1"}, "no possible value of shape"),
        ({"hypothesis": "shape == 1", "fixed": {"shape": 1}}, "says nothing of scale"),
        ({"hypothesis": "shape == 1 and scale == 1", "alternative": "less"}, "one equation, not 2"),
    ],
)
def test_a_test_that_cannot_be_made_is_refused(entry, message):
    with pytest.raises(InputError, match=message):
        study("gamma", {"shape": 2, "scale": 1}, 10, [{"use": "mle", **entry}])
