"""Studies written as statements, in YAML alone, against textbook answers."""

import math

import numpy as np
import pytest
import scipy

import simstudy
from tests.support import assert_agrees, row, write


@pytest.fixture
def run(tmp_path):
    return lambda text: simstudy.run(write(tmp_path, study_yaml=text), jobs=1)


def bound(results, **where):
    """The Cramér–Rao bound, which is the efficiency times the variance."""
    return row(results, "efficiency", **where).value * row(results, "variance", **where).value


@pytest.mark.parametrize(
    "statement",
    ["categorical([(1 - theta)^2, 2 * theta * (1 - theta), theta^2])", "binomial(2, theta)"],
)
def test_hardy_weinberg_mle_is_unbiased_and_reaches_its_bound(run, statement):
    results = run(f"""
        model:
          - copies ~ {statement}
        params: {{theta: 0.15}}
        sample_sizes: 12
    """)
    assert row(results, "failure_rate").value == 0
    assert_agrees(row(results, "bias"), 0)
    assert_agrees(row(results, "variance"), 0.15 * 0.85 / 24)
    assert bound(results) == pytest.approx(0.15 * 0.85 / 24, rel=1e-6)


def test_censored_exponential_mle_is_events_over_total_time(run):
    results = run("""
        model:
          - time ~ censored(exponential(rate), upper=c)
        params: {rate: 2, c: 0.4}
        sample_sizes: 40
        replications: 2000
        estimators:
          - mle
          - {name: ratio, formula: sum(observed(time)) / sum(time), target: rate}
    """)
    values = results.estimates().groupby("estimator", observed=True).value
    np.testing.assert_allclose(values.get_group("mle"), values.get_group("ratio"), rtol=1e-8)
    assert bound(results, estimator="mle") == pytest.approx(4 / 40 / -math.expm1(-0.8), rel=1e-5)


def test_a_noisy_covariate_shrinks_the_slope_at_every_size(run):
    results = run("""
        model:
          - x ~ normal(0, 2)
          - w ~ normal(x, 1)
          - y ~ normal(1 + beta * x, sigma)
        params: {beta: 1.5, sigma: 1}
        sample_sizes: [10, 200]
        replications: 4000
        estimators:
          - {use: mle, assume: ["y ~ normal(a + beta * w, sigma)"], target: beta}
    """)
    for n in (10, 200):
        assert_agrees(row(results, "bias", n=n), 1.5 * 4 / 5 - 1.5)


def test_the_survival_study_of_morris_white_and_crowther(run):
    """Their results come from 1,600 replications, and their standard errors from 300 patients."""
    results = run("""
        model:
          - treated ~ bernoulli(0.5)
          - hazard = base * exp(log_hr * treated)
          - time ~ censored(weibull(shape, hazard^(-1 / shape)), upper=5)
        params: {base: 0.1, shape: 1.5, log_hr: -0.5}
        sample_sizes: 300
        replications: 4000
        estimators:
          - {name: exponential, use: mle, fixed: {shape: 1}, target: log_hr}
          - {name: weibull, use: mle, target: log_hr}
          - {use: cox, response: time, covariates: [treated], target: log_hr}
    """)
    published = {"exponential": (0.049, 0.138), "weibull": (0.005, 0.152), "cox": (0.006, 0.151)}
    for name, (bias, spread) in published.items():
        assert_agrees(row(results, "bias", estimator=name), bias, 2 * 0.004)
        assert_agrees(row(results, "empirical_se", estimator=name), spread, 2 * 0.003)


def test_the_bound_of_a_fixed_design_and_control_variates(run):
    results = run("""
        model:
          - x = i / n
          - y ~ poisson(exposure[i] * exp(a + b * x))
        params: {a: 1, b: 0.5, exposure: [1, 2, 3, 4, 5, 6]}
        sample_sizes: 6
        replications: 4000
        control_variates: true
    """)
    design = np.column_stack([np.ones(6), np.arange(6) / 6])
    means = np.arange(1, 7) * np.exp(design @ [1, 0.5])
    expected = np.linalg.inv(design.T * means @ design)
    assert set(results.summary.target) == {"a", "b"}
    assert bound(results, target="b") == pytest.approx(expected[1, 1], rel=1e-6)
    plain = row(results, "empirical_se", target="b").value / math.sqrt(4000)
    assert row(results, "bias", target="b").mcse < plain / 3


def test_the_bound_with_many_covariates_is_within_a_few_parts_in_a_thousand(run):
    covariates = "; ".join(f"x{j} ~ normal(0, 1)" for j in range(6))
    results = run(f"""
        model: {covariates}; y ~ poisson(exp(b * (x0 + x1 + x2 + x3 + x4 + x5)))
        params: {{b: 0.1}}
        sample_sizes: 20
        replications: 100
    """)
    information = (6 + (6 * 0.1) ** 2) * math.exp(6 * 0.1**2 / 2)
    assert bound(results) == pytest.approx(1 / 20 / information, rel=5e-3)


@pytest.mark.parametrize(
    ("statement", "mean"),
    [
        ("truncated(normal(m, 1), lower=3.5)", scipy.stats.truncnorm(2.5, np.inf, 1).mean()),
        ("truncated(poisson(m), lower=1)", 1 / -math.expm1(-1)),
        ("censored(poisson(m), upper=2)", 2 - 3 / math.e),
        ("censored(truncated(exponential(m), lower=1), upper=2)", 2 - 1 / math.e),
    ],
)
def test_truncated_and_censored_draws_have_their_means(run, statement, mean):
    results = run(f"""
        model:
          - y ~ {statement}
        params: {{m: 1}}
        sample_sizes: 20
        replications: 500
        estimators: [{{name: average, formula: mean(y), truth: 0}}]
    """)
    assert_agrees(row(results, "mean"), mean)


def test_a_drawn_param_gives_the_bayes_risk(run):
    results = run("""
        model:
          - y ~ bernoulli(p)
        params: {p: {draw: "beta(2, 2)"}}
        sample_sizes: 10
        replications: 3000
    """)
    assert_agrees(row(results, "mse"), 0.2 / 10)


def test_a_sign_is_not_taken_for_a_symmetry_where_the_first_rows_lack_the_covariate(run):
    results = run("""
        model:
          - late = i >= before
          - y ~ normal(mu + shift * late, 1)
        params: {mu: 0, shift: 0.05, before: 36}
        sample_sizes: 40
        replications: 2000
    """)
    assert_agrees(row(results, "bias", target="shift"), 0)
    assert_agrees(row(results, "variance", target="shift"), 1 / 36 + 1 / 4)


def test_tests_intervals_and_resampling_work_on_statements(run):
    """The likelihood-ratio test of an exponential's rate has size 0.053811 at n = 5."""
    results = run("""
        model:
          - x ~ normal(0, 1)
          - t ~ exponential(rate)
        params: {rate: 1}
        sample_sizes: 5
        replications: 4000
        estimators:
          - {name: own, use: mle, test: lr, null_value: 1, interval: profile}
          - {name: assumed, use: mle, assume: ["t ~ exponential(rate)"], test: lr, null_value: 1}
          - {use: jackknife, of: mle}
    """)
    assert_agrees(row(results, "coverage", estimator="own"), 1 - 0.053811)
    for name in ("own", "assumed"):
        assert_agrees(row(results, "rejection", estimator=name), 0.053811)
    assert_agrees(row(results, "mean", estimator="jackknife"), 5 * 5 / 4 - 4 * 4 / 3)


@pytest.mark.parametrize("model", ["bernoulli", "x ~ bernoulli(p)"])
def test_a_rare_coins_profile_interval_and_score_test(run, model):
    results = run(f"""
        model: {model}
        params: {{p: 0.1}}
        sample_sizes: 20
        replications: 8000
        estimators: [{{use: mle, target: p, interval: profile, test: score, null_value: p}}]
    """)
    assert_agrees(row(results, "coverage"), 0.867170)
    assert_agrees(row(results, "rejection"), 0.043174)


def test_the_likelihood_ratio_of_two_small_arms_counts_the_separated_data_sets(run):
    results = run("""
        model:
          - treated = i >= 15
          - y ~ bernoulli(expit(a + b * treated))
        params: {a: logit(0.05), chance: [0.05, 0.4], b: logit(chance) - a}
        sample_sizes: 30
        replications: 2000
        estimators: [{use: mle, target: b, test: lr}]
    """)
    for chance, rate in ((0.05, 0.033582), (0.4, 0.724694)):
        found = row(results, "rejection", chance=chance)
        assert found.used == 2000
        assert_agrees(found, rate)
