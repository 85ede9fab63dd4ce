"""Estimates that exist but would mislead are counted, and those that rounding spoils refused."""

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy import models
from simstudy.core.streams import Stream
from simstudy.errors import InputError, SimstudyError
from tests.support import assert_agrees, bound, row, study

REPLICATIONS = 4000


def warned(results, words):
    """The share of replications with a warning that has these words."""
    found = results.failures.query("kind == 'warning'")
    return found["count"][found.message.str.contains(words, regex=False)].sum() / REPLICATIONS


@pytest.mark.parametrize(
    ("model", "params", "entry", "words", "chance"),
    [
        ("bernoulli", {"p": 0.1}, "mle", "on a bound: p → 0", 0.9**8),
        ("bernoulli", {"p": 0.9}, "moments", "on a bound: p = 1", 0.9**8),
        ("bernoulli", {"p": 0.1}, {"use": "map", "prior": [1, 3]}, "on a bound: p = 0", 0.9**8),
        ("bernoulli", {"p": 0.1}, "mean", "the interval has width 0", 0.9**8 + 0.1**8),
        ("binomial", {"trials": 3, "p": 0.05}, "mle", "on a bound: p → 0", 0.95**24),
        ("geometric", {"p": 0.9}, "mle", "on a bound: p → 1", 0.9**8),
        ("poisson", {"rate": 0.2}, "mle", "on a bound: rate → 0", np.exp(-1.6)),
        ("poisson", {"rate": 0.2}, {"use": "map", "prior": [1, 1]}, "rate = 0", np.exp(-1.6)),
        ("scipy.poisson", {"mu": 0.2}, "mle", "on a bound: mu → 0", np.exp(-1.6)),
        ("hypergeometric", {"population": 20, "successes": 1, "draws": 2}, "mle", "= 0", 0.9**8),
    ],
)
def test_an_estimate_on_a_bound_is_kept_and_counted(model, params, entry, words, chance):
    results = study(model, params, 8, [entry], replications=REPLICATIONS)
    assert abs(warned(results, words) - chance) < 4 * np.sqrt(chance * (1 - chance) / REPLICATIONS)
    assert row(results, "failure_rate").value == 0


@pytest.mark.parametrize("entry", ["cox_snell", {"use": "jackknife", "of": "mle"}])
def test_a_correction_that_makes_a_shape_negative_is_counted(entry):
    n = 2 if entry == "cox_snell" else 4
    results = study("gamma", {"shape": 3, "scale": 2}, n, [entry], replications=REPLICATIONS)
    shapes = results.estimates(results.summary.estimator[0]).query("target == 'shape'").value
    assert warned(results, "outside its range: shape < 0") == (shapes < 0).mean() > 0.1


def test_an_assumed_models_params_are_not_held_to_the_ranges_of_the_true_models():
    entry = {"use": "mle", "assume": "gev", "truth": 0}
    results = study("weibull", {"shape": 4, "scale": 1}, 200, [entry], replications=20)
    assert row(results, "mean", target="shape").value < 0
    assert warned(results, "outside") == 0


@pytest.mark.parametrize("values", [[2] * 10 + [5] * 10, [0] * 7 + [1] * 8])
def test_em_fails_on_two_distinct_values_rather_than_give_one_component_twice(values):
    with pytest.raises(SimstudyError, match=r"coincide|collapsed"):
        simstudy.estimate("em", values, model="gaussian_mixture")


@pytest.mark.parametrize(
    ("model", "params", "words"),
    [
        ("beta", {"a": 3, "b": 0.08}, "so close to 1"),
        ("scipy.beta", {"a": 3, "b": 0.08}, "so close to 1"),
        ("gamma", {"shape": 0.004, "scale": 1}, "so close to 0"),
        ("chi2", {"df": 0.005}, "so close to 0"),
        ("scipy.gamma", {"a": 0.1, "loc": 5}, "so close to 5"),
        ("pareto", {"shape": 0.004, "scale": 1}, "too large for a float"),
    ],
)
def test_a_fit_that_the_rounding_of_the_draws_would_bias_is_refused(model, params, words):
    with pytest.raises(InputError, match=words):
        bound(model, params, 100, "mle")


def test_the_refusal_gives_the_share_that_rounds_and_other_estimators_still_run():
    share = stats.beta.cdf(2.0**-53, 0.08, 3)
    with pytest.raises(InputError, match=f"about {100 * share:.2g}% of the draws"):
        bound("beta", {"a": 3, "b": 0.08}, 100, "mle")
    assert_agrees(row(study("beta", {"a": 3, "b": 0.08}, 100, ["mean"]), "bias"), 0)


def test_the_mirror_image_of_a_refused_beta_is_fitted_without_a_failure():
    results = study("beta", {"a": 0.08, "b": 3}, 200, ["mle"], replications=2000)
    found = row(results, "bias", target="a")
    assert row(results, "failure_rate", target="a").value == 0
    assert_agrees(found, found.theory, source_error=0.1 * found.theory)


def test_draws_that_seldom_round_to_a_pole_are_kept_inside_the_support():
    model = models.find("beta")
    x = model.sample(Stream("data"), 100, 1000, {"a": 2.0, "b": 0.2})
    assert x.max() == np.nextafter(1, 0)
