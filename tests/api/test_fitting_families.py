"""`fit` with whole-number params, and with SciPy families whose params constrain each other."""

import numpy as np
import pytest
from scipy import optimize, stats

import simstudy

SERIALS = [419, 340, 442, 360, 497]
COUNTS = [0, 0, 0, 1, 1, 2, 4, 7, 13, 30, 0, 3]


def fitted(values, model, replications=4, **fixed):
    return simstudy.fit(values, model, fixed=fixed, replications=replications, jobs=1)


def estimates(found):
    return dict(zip(found.table.param, found.table.estimate, strict=True))


def test_serial_numbers_have_their_extremes_and_the_exact_bias():
    assert estimates(fitted(SERIALS, "discrete_uniform")) == {"low": 340, "high": 497}
    found = fitted(SERIALS, "discrete_uniform", 4000, low=301)
    (high,) = found.table.itertuples()
    bias = -((np.arange(197) / 197) ** 5).sum()
    assert high.estimate == 497 and abs(high.bias - bias) < 4 * high.bias_mcse
    assert high.corrected == pytest.approx(497 - high.bias)
    assert found.log_likelihood == pytest.approx(-5 * np.log(197))
    assert list(found.figures) == ["fit"]


def test_a_binomial_with_known_trials_has_the_share_of_successes():
    found = fitted(COUNTS, "binomial", trials=30)
    assert estimates(found) == pytest.approx({"p": np.mean(COUNTS) / 30})
    assert found.log_likelihood == pytest.approx(stats.binom.logpmf(COUNTS, 30, 61 / 360).sum())


@pytest.mark.parametrize("known", [{"population": 20}, {"successes": 400}])
def test_either_unknown_of_an_urn_is_the_likeliest_whole_number(known):
    x, candidates = np.array([[2], [3], [1]]), np.arange(5000)
    urn = {"population": candidates, "successes": candidates} | known
    heights = stats.hypergeom.logpmf(x, urn["population"], urn["successes"], 7).sum(0)
    found = fitted(x.ravel(), "hypergeometric", draws=7, **known)
    assert found.table.estimate.item() == np.nanargmax(heights)


def test_a_fixed_value_need_not_suit_the_examples_other_params():
    assert estimates(fitted([6.5, 9.0, 7.0], "uniform", low=6)) == {"high": 9}
    assert estimates(fitted([-1.5, 1.0], "exponential", shift=-2)) == pytest.approx({"rate": 4 / 7})


@pytest.mark.parametrize(
    ("model", "fixed", "message"),
    [
        ("binomial", {}, "give --fixed trials=VALUE"),
        ("binomial", {"trials": 20}, "x is 30; binomial is a model of whole numbers .* up to 20"),
        ("discrete_uniform", {"low": 1}, "x is 0; .* whole numbers from 1"),
        ("hypergeometric", {"draws": 30}, "only one of population.* successes can be fitted"),
        ("hypergeometric", {"draws": 30, "population": 9}, "draws is 30; it must be at most"),
    ],
)
def test_whole_numbers_that_are_missing_or_impossible_are_named(model, fixed, message):
    with pytest.raises(simstudy.InputError, match=message):
        fitted(COUNTS, model, **fixed)


@pytest.mark.parametrize(("model", "size"), [("scipy.nbinom", "n_"), ("negative_binomial", "size")])
def test_a_negative_binomials_size_is_a_real_number(model, size):
    def depth(k):
        return -stats.nbinom.logpmf(COUNTS, k, k / (k + np.mean(COUNTS))).sum()

    k = optimize.minimize_scalar(depth, bounds=(0.01, 5), options={"xatol": 1e-9}).x
    expected = {size: k, "p": k / (k + np.mean(COUNTS))}
    assert estimates(fitted(COUNTS, model)) == pytest.approx(expected, rel=1e-5)


def test_the_ends_of_a_log_uniform_are_the_extremes():
    assert estimates(fitted([7.0, 5.5, 90, 31], "scipy.loguniform")) == {"a": 5.5, "b": 90}


@pytest.mark.parametrize(
    ("name", "shapes", "fixed"),
    [
        ("truncnorm", (-1.5, 2), {}),
        ("norminvgauss", (1, 0.4), {}),
        ("genhyperbolic", (-0.5, 1, 0.4), {"p": -0.5, "loc": 0, "scale": 1}),
    ],
)
def test_shapes_that_constrain_each_other_are_fitted_at_least_as_well_as_by_scipy(
    name, shapes, fixed
):
    family = getattr(stats, name)
    x = family.rvs(*shapes, size=200, random_state=0)
    stand_ins = dict(zip(family.shapes.split(", "), shapes, strict=True)) | {"loc": 0, "scale": 1}
    # `fit` would add a profile of every param, which takes several times as long as the maximum.
    options = {"fixed": fixed} if fixed else {}
    found = simstudy.estimate("mle", x, model=f"scipy.{name}", params=stand_ins, **options)
    theirs = family.fit(x, *shapes, **{f"f{key}": value for key, value in fixed.items()})
    values = {key: each.value for key, each in found.items()}
    assert found.log_likelihood > family.logpdf(x, *theirs).sum() - 1e-6
    inside = np.sort(x)[1:-1]  # an end of the support is at an extreme, to within rounding
    assert np.isfinite(family.logpdf(inside, **values, **fixed)).all()


def test_fit_takes_shapes_that_constrain_each_other():
    x = stats.truncnorm.rvs(-1, 1, size=30, random_state=0)
    found = fitted(x, "scipy.truncnorm", 2, loc=0, scale=1)
    assert estimates(found) == pytest.approx({"a": x.min(), "b": x.max()})
    mass = np.ptp(stats.norm.cdf(x)) * np.exp(stats.chi2.ppf(0.95, 1) / 60)
    assert found.table.lower[0] == pytest.approx(stats.norm.ppf(stats.norm.cdf(x.max()) - mass))


def test_estimate_refuses_more_successes_than_trials():
    with pytest.raises(simstudy.InputError, match="cannot give the value 30"):
        simstudy.estimate("mle", COUNTS, model="binomial", params={"trials": 20, "p": 0.5})
