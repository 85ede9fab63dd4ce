"""Peaks at a spike of the prior, at both ends of a support, and beside a bound or a limit."""

import numpy as np
import pytest
from scipy import optimize, stats

import simstudy
from simstudy.distributions.scipy_stats import FAMILIES
from tests.support import fit

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def values(found):
    return {name: each.value for name, each in found.items()}


def failing(found):
    """Whether each param of each data set counts as a failure."""
    masks = [np.reshape(each, (len(found.value), -1)) for each in found.failures.values()]
    return sum(masks, np.zeros(found.value.shape)) > 0


@pytest.mark.parametrize(("centre", "written"), [(1.3, "1.3"), (0, "0"), (-0.75, "(-3 / n)")])
def test_a_posterior_mode_is_found_in_a_narrow_spike_of_the_prior(centre, written):
    x, width = np.array([-0.9, 0.1, 0.6, 1.8]), 1e-5
    prior = f"log(exp(-mu^2 / 18) / 3 + exp(-((mu - {written}) / {width})^2 / 2) / {width})"
    found = simstudy.estimate("map", x, fixed={"sigma": 1}, log_prior=prior)
    assert found.value == pytest.approx(centre, abs=1e-8)


def test_a_posterior_mode_is_found_in_a_sharp_component_of_a_beta_mixture():
    prior = "log(1 + exp(8999 * log(p) + 999 * log(1 - p) - lbeta(9000, 1000)))"
    found = simstudy.estimate("map", [1, 0, 0, 1], model="bernoulli", log_prior=prior)
    assert found.value == pytest.approx(9001 / 10002, abs=1e-5)


def test_a_uniform_written_by_its_centre_and_half_width_is_fitted_to_the_extremes():
    model = {"log_density": "-log(2 * h)", "support": ["m - h", "m + h"]}
    model["bounds"] = {"h": [0, "inf"]}
    x = np.random.default_rng(0).uniform(3, 8, (20, 9))
    found = fit(model, {"m": 5.5, "h": 2.5}, "mle", x)
    expected = np.column_stack([(x.max(1) + x.min(1)) / 2, np.ptp(x, axis=1) / 2])
    assert not failing(found).any()
    np.testing.assert_allclose(found.value, expected, 1e-12)


@pytest.mark.parametrize("lam", [1.5, 3])
def test_tukeys_lambda_may_be_as_large_as_the_data_allow(lam):
    x = stats.tukeylambda.ppf(np.linspace(0.02, 0.99, 30), lam)
    assert simstudy.estimate("mle", x, model="scipy.tukeylambda").value == pytest.approx(1 / x[-1])


def test_a_known_shape_decides_whether_a_support_has_ends():
    x, params = stats.tukeylambda.ppf(np.linspace(0.02, 0.98, 30), 3), {"loc": 0, "scale": 1}
    options = {"params": params | {"lam": 3}, "fixed": {"lam": 3}}
    found = simstudy.estimate("mle", x + 5, model="scipy.tukeylambda", **options)
    assert values(found) == pytest.approx({"loc": 5, "scale": 3 * x[-1]})


def test_a_component_without_weight_has_no_estimate_of_its_rate():
    model = {
        "log_density": "log(w * a * exp(-a * x) + (1 - w) * exp(-x))",
        "support": [0, "inf"],
        "bounds": {"w": [0, 1], "a": [5, 50]},
    }
    found = fit(model, {"w": 0.3, "a": 10}, "mle", np.linspace(1, 2, 8))
    assert failing(found)[0, 1]


@pytest.mark.parametrize("n", [5, 12, 20])
def test_a_skellam_fit_of_one_negative_count_is_a_poisson_on_the_bound(n):
    found = simstudy.estimate("mle", [-1] + [0] * (n - 1), model="scipy.skellam")
    assert found["mu1"].value == 0
    assert found["mu2"].value == pytest.approx(1 / n, 1e-5)


@pytest.mark.parametrize("spread", [0.975, 0.99])
def test_a_very_flat_noncentral_chi2_peak_is_not_taken_for_a_limit(spread):
    x = 4000 + spread * (stats.ncx2.ppf((np.arange(60) + 0.5) / 60, 3, 3997) - 4000)
    found = simstudy.estimate("mle", x, model="scipy.ncx2")
    best = optimize.minimize_scalar(
        lambda df: -stats.ncx2.logpdf(x, df, x.mean() - df).sum(), bounds=(1, 1500)
    )
    assert found["df"].value == pytest.approx(best.x, 0.02)


def test_a_hyperbolic_fit_of_light_tails_goes_to_the_normal():
    found = simstudy.estimate("mle", np.linspace(-1.9, 2.1, 12), model="scipy.genhyperbolic")
    assert found["p"].value == found["a"].value == np.inf


def test_the_hyperbolic_density_keeps_its_digits_near_the_normal():
    z, p = np.array([-2, 0.3, 1]), 1e12
    found = FAMILIES["genhyperbolic"].black_box(z, p=p, a=(2 * p) ** 0.5, b=0.0)
    np.testing.assert_allclose(found, stats.norm.logpdf(z), 0, 1e-9)
