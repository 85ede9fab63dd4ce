"""What every distribution must do, against SciPy's. A new one needs a row in `TABLE`."""

import math
from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy import stats

from simstudy import distributions, models
from simstudy.catalogue.methods import methods_of
from simstudy.core.model import Block
from simstudy.core.streams import Stream
from simstudy.distributions import exponential
from simstudy.distributions.numerical.member import Member
from simstudy.likelihood.densities import log_density
from tests.support import assert_agrees, bound, row, study

CHANCE = 1e-6  # of a false alarm in each of some 200 comparisons with draws


class OnOneTurn(stats.rv_continuous):
    """SciPy's von Mises density between −π and π, wherever its mode is."""

    def _argcheck(self, mu, kappa):
        return kappa >= 0

    def _pdf(self, x, mu, kappa):
        return stats.vonmises.pdf(x, kappa, mu)

    def _cdf(self, x, mu, kappa):
        return stats.vonmises.cdf(x, kappa, mu) - stats.vonmises.cdf(-np.pi, kappa, mu)

    def _munp(self, order, mu, kappa):
        x, weights = np.polynomial.legendre.leggauss(100)
        return (np.pi * x) ** order * self._pdf(np.pi * x, mu, kappa) @ (np.pi * weights)


# SciPy's distribution from our params, and then params to try besides the example.
TABLE = {
    "bernoulli": (stats.bernoulli, {"p": 0.97}),
    "beta": (stats.beta, {"a": 0.5, "b": 0.7}, {"a": 0.05, "b": 3}, {"a": 300, "b": 40}),
    "binomial": (lambda trials, p: stats.binom(trials, p), {"trials": 5000, "p": 0.9}),
    "categorical": (
        lambda probs: stats.rv_discrete(values=(range(len(probs)), probs))(),
        {"probs": [0.1, 0.05, 0.2, 0.4, 0.25]},
    ),
    "cauchy": (stats.cauchy, {"loc": -1e4, "scale": 0.01}),
    "chi2": (stats.chi2, {"df": 0.6}, {"df": 250}),
    "discrete_uniform": (
        lambda low, high: stats.randint(low, high + 1),
        {"low": -3, "high": 3},
    ),
    "exponential": (
        lambda rate, shift=0: stats.expon(shift, 1 / rate),
        {"rate": 1e-3},
        {"rate": 4, "shift": -2},
    ),
    "f": (lambda df1, df2: stats.f(df1, df2), {"df1": 1, "df2": 3}, {"df1": 40, "df2": 1.5}),
    "gamma": (
        lambda shape, scale: stats.gamma(shape, scale=scale),
        {"shape": 0.2, "scale": 30},
        {"shape": 900, "scale": 0.01},
    ),
    "geometric": (stats.geom, {"p": 0.002}, {"p": 0.9}),
    "gev": (
        lambda loc, scale, shape: stats.genextreme(-shape, loc, scale),
        {"loc": 0, "scale": 1, "shape": 0},
        {"loc": -5, "scale": 3, "shape": -0.3},
        {"loc": 1, "scale": 0.5, "shape": 0.7},
    ),
    "gpd": (
        lambda shape, scale: stats.genpareto(shape, scale=scale),
        {"shape": 0, "scale": 1},
        {"shape": -0.3, "scale": 5},
        {"shape": 1.2, "scale": 0.1},
    ),
    "gumbel": (stats.gumbel_r, {"loc": -300, "scale": 0.1}),
    "hypergeometric": (
        lambda population, successes, draws: stats.hypergeom(population, successes, draws),
        {"population": 21, "successes": 15, "draws": 12},
    ),
    "inverse_gaussian": (
        lambda mu, shape: stats.invgauss(mu / shape, scale=shape),
        {"mu": 5, "shape": 0.5},
        {"mu": 0.1, "shape": 80},
    ),
    "laplace": (stats.laplace, {"loc": -40, "scale": 0.2}),
    "logistic": (stats.logistic, {"loc": 500, "scale": 0.3}),
    "loglogistic": (
        lambda shape, scale: stats.fisk(shape, scale=scale),
        {"shape": 0.8, "scale": 40},
        {"shape": 3, "scale": 0.1},
    ),
    "lognormal": (
        lambda mu, sigma: stats.lognorm(sigma, scale=math.exp(mu)),
        {"mu": -4, "sigma": 1.5},
    ),
    "negative_binomial": (
        lambda size, p: stats.nbinom(size, p),
        {"size": 0.3, "p": 0.05},
        {"size": 2, "p": 1e-4},
    ),
    "normal": (lambda mu, sigma: stats.norm(mu, sigma), {"mu": -1e3, "sigma": 0.01}),
    "pareto": (lambda shape, scale: stats.pareto(shape, scale=scale), {"shape": 1.5, "scale": 0.1}),
    "poisson": (lambda rate: stats.poisson(rate), {"rate": 0.05}, {"rate": 2500}),
    "rayleigh": (lambda scale: stats.rayleigh(scale=scale), {"scale": 1e-3}),
    "student_t": (
        lambda loc, scale, df: stats.t(df, loc, scale),
        {"loc": 0, "scale": 1, "df": 0.8},
        {"loc": -7, "scale": 3, "df": 12},
    ),
    "uniform": (lambda low, high: stats.uniform(low, high - low), {"low": -2, "high": -1.5}),
    "von_mises": (OnOneTurn(a=-np.pi, b=np.pi), {"mu": -3, "kappa": 0.5}),
    "weibull": (
        lambda shape, scale: stats.weibull_min(shape, scale=scale),
        {"shape": 0.4, "scale": 100},
        {"shape": 25, "scale": 1},
    ),
}


class Case(NamedTuple):
    name: str
    params: dict
    theirs: Any

    def __str__(self):
        return "-".join(map(str, [self.name, *self.params.values()]))

    @property
    def distribution(self):
        return exponential.SHIFTED if "shift" in self.params else distributions.find(self.name)

    @property
    def is_discrete(self):
        return isinstance(self.theirs.dist, stats.rv_discrete)

    def bound(self, entry="median", n=100):
        return bound(self.name, self.params, n, entry)

    def points(self):
        """Values from one far tail to the other, with some just outside any end of the support."""
        inside = self.theirs.ppf([1e-6, 0.001, 0.05, 0.3, 0.5, 0.8, 0.99, 1 - 1e-6])
        outside = np.array(self.theirs.support()) + np.array([-1, 1])
        is_kept = np.isfinite(outside) & (self.name != "von_mises")
        return np.append(inside, outside[is_kept])


CASES = [
    Case(name, params, theirs(**params))
    for name, (theirs, *others) in TABLE.items()
    for params in (dict(distributions.find(name).example), *others)
]
EXAMPLES = [
    case
    for case in CASES
    if case.params == distributions.find(case.name).example or "shift" in case.params
]


def cases(chosen, condition=lambda case: True):
    return pytest.mark.parametrize("case", list(filter(condition, chosen)), ids=str)


def test_the_table_has_every_distribution():
    assert sorted(TABLE) == distributions.names()


@cases(CASES)
def test_the_log_density_and_the_support_are_scipys(case):
    cell, x = case.bound()[0], case.points()
    expected = case.theirs.logpmf(x) if case.is_discrete else case.theirs.logpdf(x)
    member = Member(case.distribution.likelihood, cell.params)
    np.testing.assert_allclose(member.support, case.theirs.support())
    np.testing.assert_allclose(member.log_density(x), expected, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(log_density(cell.model, cell.params, x), expected, 1e-9, 1e-9)


@cases(CASES)
def test_the_distribution_function_is_scipys(case):
    x = np.append(case.points(), case.points()[3] + 0.5)
    found = case.distribution.cdf(x, case.bound()[0].params)
    expected = case.theirs.cdf(np.floor(x) if case.is_discrete else x)
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-11)


@cases(CASES)
def test_the_draws_are_independent_and_follow_scipys_distribution(case):
    x = case.bound()[0].draw(Stream("data"), 500).data.ravel()
    distinct, places = np.unique(x, return_inverse=True)
    u = case.theirs.cdf(distinct)[places]
    if case.is_discrete:
        u -= np.random.default_rng(0).random(x.size) * case.theirs.pmf(distinct)[places]
    assert stats.kstest(u, "uniform", method="asymp").pvalue > CHANCE
    assert stats.pearsonr(u[1:], u[:-1]).pvalue > CHANCE


@cases(CASES)
def test_the_truths_are_scipys_and_absent_where_a_moment_is(case):
    cell, theirs = case.bound()[0], case.theirs
    with np.errstate(all="ignore"):
        mean, variance, kurtosis = map(float, theirs.stats("mvk"))
    # SciPy's formulas give numbers for these moments, which do not exist.
    tail_index = {"loglogistic": case.params.get("shape")}.get(case.name, math.inf)
    mean, variance, kurtosis = np.where(
        tail_index > np.array([1, 2, 4]), [mean, variance, kurtosis], np.nan
    )
    expected = {"mean": mean, "variance": variance, "sd": math.sqrt(variance)}
    for target, value in expected.items():
        assert cell.truths.get(target) == (pytest.approx(value) if np.isfinite(value) else None)
    if np.isfinite(kurtosis):
        assert cell.population.kurtosis == pytest.approx(kurtosis, rel=1e-5)
    else:
        assert not np.isfinite(cell.population.kurtosis)
    assert cell.truths["median"] == pytest.approx(theirs.ppf([0.5 - 1e-12, 0.5 + 1e-12]).mean())
    if not case.is_discrete:
        assert cell.population.density_at_median == pytest.approx(theirs.pdf(theirs.median()))


@cases(EXAMPLES)
def test_it_has_an_mle_and_a_method_of_moments_if_it_has_a_mean(case):
    available = methods_of(models.find(case.name, case.params))
    assert "mle" in models.find(case.name, case.params).estimators
    assert ("moments" in available) == bool(np.isfinite(case.theirs.mean()))


@cases(CASES, lambda case: case.distribution.moments)
def test_the_moment_equations_give_back_the_params_from_scipys_moments(case):
    equations = case.distribution.moments
    with np.errstate(all="ignore"):
        mean, variance, skewness, kurtosis = case.theirs.stats("mvsk")
    moments = [mean, variance, skewness * variance**1.5, (kurtosis + 3) * variance**2]
    moments = np.array(moments[: equations.order])[:, None]
    if not np.isfinite(moments).all() or (case.name, mean < 0) == ("loglogistic", True):
        assert "variance" not in case.bound()[0].truths
        return
    known = {name: case.params[name] for name in case.params.keys() & {"trials"}}
    solved = {name: value.item() for name, value in equations.solve(*moments, **known).items()}
    assert solved | known == pytest.approx(case.params, rel=1e-6, abs=1e-6)


def has_real_params(case):
    return case.name not in ("discrete_uniform", "hypergeometric")


@cases(EXAMPLES, has_real_params)
def test_no_nearby_params_have_a_higher_likelihood_by_scipy_than_the_mle(case):
    cell, estimator = case.bound("mle", 200)
    block = cell.draw(Stream("data"), 1)
    value = np.ravel(estimator.fit(block, Stream("fit")).value)

    def height(value):
        params = dict(zip(estimator.targets, value, strict=True))
        if case.name == "categorical":
            params = {"probs": value / value.sum()}
        theirs = TABLE[case.name][0](**case.params | params)
        return (theirs.logpmf if case.is_discrete else theirs.logpdf)(block.data).sum()

    steps = 1e-4 * np.vstack([np.diag(value), -np.diag(value)])
    assert max(height(value + step) for step in steps) <= height(value) + 1e-9


@cases(EXAMPLES, lambda case: case.distribution.likelihood.closed_form)
def test_a_closed_form_agrees_with_the_general_fitter(case):
    cell, general = case.bound({"use": "mle", "numerical": True}, 41)
    block = cell.draw(Stream("data"), 20)
    with np.errstate(all="ignore"):
        theirs = general.fit(Block(block.data), Stream("fit"))
        ours = case.distribution.likelihood.closed_form(block)
    assert not any(np.any(mask) for mask in {**theirs.failures, **ours.failures}.values())
    np.testing.assert_allclose(np.reshape(ours.value, (20, -1)), theirs.value, 1e-5, 1e-6)
    if case.name not in ("laplace", "uniform", "pareto") and "shift" not in case.params:
        np.testing.assert_allclose(np.reshape(ours.se, (20, -1)), theirs.se, 1e-3)


# Their estimates have tails so long that n = 2,000 is far from the limit.
SLOW_TO_SETTLE = {"f", "student_t"}


@cases(EXAMPLES, lambda case: has_real_params(case) and case.name not in SLOW_TO_SETTLE)
def test_the_stated_variances_of_mle_and_moments_hold_in_large_samples(case):
    """A tenth is allowed for the terms that a limit leaves out."""
    # The GEV's moments rest on the sample's skewness, which settles as slowly as a sixth moment.
    names = ["mle"] if case.name in ("cauchy", "gev") else ["mle", "moments"]
    results = study(case.name, case.params, 2000, names, replications=600)
    rows = results.summary.query("measure == 'variance'")
    assert rows.theory[rows.estimator == "mle"].notna().all()
    assert rows.theory.notna().all() or "shift" in case.params
    for _, found in rows.dropna(subset="theory").iterrows():
        assert_agrees(found, found.theory, source_error=0.1 * found.theory)
        assert (
            row(results, "failure_rate", estimator=found.estimator, target=found.target).value == 0
        )


@pytest.mark.parametrize("shape", [-0.7, -0.2, 0.3])
def test_a_gpd_has_smiths_bound_where_its_density_fades_at_any_end_that_moves(shape):
    bounds = bound("gpd", {"shape": shape, "scale": 2}, 100, "median")[0].bounds
    expected = {"shape": (1 + shape) ** 2 / 100, "scale": 8 * (1 + shape) / 100}
    found = {name: bounds[name] for name in expected if name in bounds}
    assert found == (pytest.approx(expected, rel=1e-4) if shape > -0.5 else {})
