"""Targets that are functions of the params."""

import math

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy import distributions
from simstudy.errors import InputError
from simstudy.formula import Formula
from tests.support import assert_agrees, bound, fit, row, study

GAMMA = {
    "log_density": "(a - 1) * log(x) - x / s - a * log(s) - lgamma(a)",
    "support": [0, "inf"],
}


def values(results, **where):
    return results.estimates(**where)["value"].to_numpy()


def test_the_mle_of_an_exponential_mean_is_the_sample_mean():
    entries = [{"use": "mle", "target": "mean"}, "mean"]
    results = study("exponential", {"rate": 2}, 10, entries, replications=500)
    found = results.estimates(estimator="mle")
    np.testing.assert_allclose(found.value, values(results, estimator="mean"), rtol=1e-12)
    np.testing.assert_allclose(found.se, found.value / math.sqrt(10), rtol=1e-6)
    assert row(results, "variance", estimator="mle").theory == pytest.approx(0.25 / 10, rel=1e-6)


def test_rao_blackwell_removes_the_bias_of_a_poisson_zero_and_stays_above_the_bound():
    entries = [
        {"use": "mle", "target": "exp(-rate)"},
        {"name": "umvue", "formula": "(1 - 1/n)^sum(x)", "target": "exp(- rate)"},
    ]
    results = study("poisson", {"rate": 2}, 5, entries, replications=40_000)
    assert set(results.summary.target) == {"exp(-rate)"}
    assert_agrees(row(results, "bias", estimator="mle"), 0.0278788)
    assert row(results, "bias", estimator="mle").theory == pytest.approx(math.exp(-2) / 5)
    assert_agrees(row(results, "bias", estimator="umvue"), 0)
    assert_agrees(row(results, "variance", estimator="umvue"), 0.0090081)
    bounds = [series.bound for series in results.findings.index.cells[0].series]
    assert bounds == pytest.approx([0.0073263] * 2, rel=1e-5)


def test_the_mle_of_a_bernoulli_variance_has_the_textbook_bias():
    entry = {"use": "mle", "target": "p * (1 - p)"}
    bias = row(study("bernoulli", {"p": 0.3}, 8, [entry], replications=20_000), "bias")
    assert_agrees(bias, -0.21 / 8)
    assert bias.theory == pytest.approx(-0.21 / 8)


@pytest.mark.parametrize(
    ("model", "params", "n", "target", "mean"),
    [
        ("geometric", {"p": 0.3}, 1, "p", -0.3 * math.log(0.3) / 0.7),
        ("pareto", {"shape": 3, "scale": 2}, 12, "shape", 12 * 3 / 10),
        ("exponential", {"rate": 2, "shift": 1}, 5, "shift", 1 + 1 / 10),
    ],
)
def test_the_mean_of_an_mle_is_the_textbook_one(model, params, n, target, mean):
    results = study(model, params, n, [{"use": "mle", "target": target}], replications=20_000)
    assert_agrees(row(results, "mean"), mean)


@pytest.mark.parametrize("name", distributions.names())
def test_a_distributions_formulas_give_its_population(name):
    distribution = distributions.find(name)
    cell, _ = bound(name, distribution.example, 5, "median")
    known = {**cell.params, **cell.truths}
    for truth, text in cell.model.formulas.items():
        if truth in cell.truths:
            assert Formula(text)(known) == pytest.approx(cell.truths[truth], rel=1e-10)


def test_a_lognormal_mean_has_the_delta_method_error_and_bound():
    x = np.random.default_rng(1).lognormal(1, 0.7, (3, 30))
    found = fit("lognormal", {"mu": 1, "sigma": 0.7}, {"use": "mle", "target": "mean"}, x)
    mu, square = np.log(x).mean(1), np.log(x).var(1)
    mean = np.exp(mu + square / 2)
    np.testing.assert_allclose(found.value[:, 0], mean, rtol=1e-8)
    np.testing.assert_allclose(found.se[:, 0], mean * np.sqrt((square + square**2 / 2) / 30), 1e-5)


def test_a_named_truth_has_its_first_order_bias_and_variance():
    truth = {"q90": "scale * log(10)^(1 / shape)"}
    entry = {"use": "mle", "target": "q90"}
    keys = {"truth": truth, "replications": 20_000, "control_variates": True}
    results = study("weibull", {"shape": 1.5, "scale": 2}, 100, [entry], **keys)
    for measure in ("bias", "variance"):
        found = row(results, measure)
        assert_agrees(found, found.theory, 0.03 * abs(found.theory))  # the next order in 1/n


def test_the_population_of_a_written_density_is_plugged_in():
    x = np.random.default_rng(2).gamma(3, 2, (20, 25))
    entry = {"use": "mle", "target": ["a", "s", "mean", "sd / mean", "median"]}
    found = fit(GAMMA, {"a": 3, "s": 2}, entry, x)
    a, s, mean, variation, median = found.value.T
    np.testing.assert_allclose(mean, x.mean(1), rtol=1e-7)
    np.testing.assert_allclose(variation, a**-0.5, rtol=1e-7)
    np.testing.assert_allclose(median, stats.gamma(a, scale=s).median(), rtol=1e-6)
    np.testing.assert_allclose(found.se[:, 2], s * np.sqrt(a / 25), rtol=1e-4)


def test_a_known_param_enters_at_its_fixed_value():
    entry = {"use": "mle", "fixed": {"shape": 1}, "target": "median"}
    found = fit("weibull", {"shape": 2, "scale": 1}, entry, [1.0, 2.0, 6.0])
    assert found.value[0, 0] == pytest.approx(3 * math.log(2))


def test_other_estimators_of_the_params_plug_in_too():
    x = np.random.default_rng(3).gamma(3, 2, (4, 25))
    found = fit("gamma", {"shape": 3, "scale": 2}, {"use": "moments", "target": "variance"}, x)
    np.testing.assert_allclose(found.value[:, 0], x.var(1), rtol=1e-7)
    inner = {"use": "jackknife", "of": "mle", "target": "mean"}
    np.testing.assert_allclose(fit("exponential", {"rate": 1}, inner, x).value[:, 0], x.mean(1))


def test_whole_number_params_are_plugged_in():
    entry = {"use": "mle", "target": "high - low + 1"}
    assert fit("discrete_uniform", {"low": 1, "high": 9}, entry, [2, 7, 4]).value[0, 0] == 6


def test_an_assumed_model_estimates_its_own_version_of_the_target():
    entry = {"use": "mle", "assume": "lognormal", "target": ["median", "exp(mu)"]}
    results = study("gamma", {"shape": 2, "scale": 1}, 20, [entry], replications=50)
    np.testing.assert_allclose(values(results, target="median"), values(results, target="exp(mu)"))
    assert row(results, "bias", target="median").truth == pytest.approx(stats.gamma(2).median())
    limit = math.exp(stats.gamma(2).expect(np.log))
    assert row(results, "bias", target="exp(mu)").truth == pytest.approx(limit, rel=1e-6)


@pytest.mark.parametrize("se", ["classical", "hc1"])
def test_a_contrast_of_least_squares_has_the_error_of_the_reparametrised_fit(se):
    rng = np.random.default_rng(4)
    x, y = rng.normal(size=(15, 2)), rng.normal(size=15)
    keys = {"model": "linear_regression", "se": se}
    contrast = simstudy.estimate("ols", (x, y), target="coefs[0] - coefs[1]", **keys)
    other = np.column_stack([x[:, 0], x.sum(1)])
    direct = simstudy.estimate("ols", (other, y), **keys)["coefs[0]"]
    for field in ("value", "se", "lower", "upper"):
        assert getattr(contrast, field) == pytest.approx(getattr(direct, field))


def test_a_function_of_one_param_gets_the_image_of_its_exact_interval():
    x, params = [1] * 6 + [0] * 4, {"p": 0.5}
    entry = {"use": "mle", "interval": "wilson", "target": ["p / (1 - p)", "p * (1 - p)"]}
    found = fit("bernoulli", params, entry, x)
    low, high = stats.binomtest(6, 10).proportion_ci(method="wilson")
    np.testing.assert_allclose(found.lower[0], [low / (1 - low), high * (1 - high)])
    np.testing.assert_allclose(found.upper[0], [high / (1 - high), 0.25])


def test_a_map_renames_and_a_vector_formula_has_a_target_for_each_entry():
    params, keys = {"coefs": [0.5, -1]}, {"truth": {"beta": 0.7}, "replications": 20}
    entries = [
        {"name": "renamed", "use": "mle", "target": {"coefs[0]": "beta"}},
        {"name": "odds", "use": "mle", "target": "exp(coefs)"},
    ]
    results = study("logistic_regression", params, 200, entries, **keys)
    assert row(results, "bias", estimator="renamed").truth == 0.7
    assert row(results, "bias", target="exp(coefs)[1]").truth == pytest.approx(math.exp(-1))
    odds = values(results, target="exp(coefs)[0]")
    np.testing.assert_allclose(odds, np.exp(values(results, target="beta")))


def test_entries_with_one_truth_formula_share_a_target():
    entries = [
        {"name": "zeros", "formula": "mean(x == 0)", "truth": "exp(-rate)"},
        {"name": "plug_in", "formula": "exp(-mean(x))", "truth": "exp( -rate )"},
    ]
    results = study("poisson", {"rate": 2}, 5, entries, replications=20)
    assert set(results.summary.target) == {"exp(-rate)"}
    assert row(results, "relative_efficiency", estimator="plug_in").value > 0


@pytest.mark.parametrize(
    ("model", "params", "entry", "message"),
    [
        ("poisson", {"rate": 2}, {"use": "mle", "truth": "exp(-rate)"}, 'target: "exp(-rate)"'),
        ("exponential", {"rate": 1}, {"use": "mle", "truth": "1 / rate"}, 'target: "1 / rate"'),
        ("poisson", {"rate": 2}, {"use": "mle", "target": "c"}, 'target: {"rate": c}'),
        ("poisson", {"rate": 2}, {"use": "mle", "target": "exp(-rat)"}, "did you mean 'rate'"),
        ("poisson", {"rate": 2}, {"use": "mle", "target": "meen"}, "did you mean 'mean'"),
        ("poisson", {"rate": 2}, {"formula": "sqrt(rate)", "target": "sd"}, "reads no data"),
        (
            "linear_regression",
            {"coefs": [1], "sigma": 1},
            {"use": "ols", "target": "coefs[0] / sigma"},
            "depends on sigma",
        ),
    ],
)
def test_an_estimate_is_never_judged_against_another_function(model, params, entry, message):
    with pytest.raises(InputError) as caught:
        study(model, params, 10, [entry], truth={"c": 3})
    assert message in str(caught.value)
