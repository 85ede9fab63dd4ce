"""The log-densities that have no formula, against SciPy and against their limits."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

import simstudy
from simstudy.distributions.scipy_stats import FAMILIES
from tests.support import fit

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def log_density(name, z, *shapes):
    family = FAMILIES[name]
    return family.black_box(np.asarray(z, float), **dict(zip(family.shapes, shapes, strict=True)))


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("genhyperbolic", (-30, 0.01, 0.004)),
        ("genhyperbolic", (0.5, 90, -70)),
        ("genhyperbolic", (0, 0.001, 0)),
        ("irwinhall", (1,)),
        ("irwinhall", (40,)),
        ("ncf", (0.3, 4, 0.01)),
        ("ncf", (40, 7, 5000)),
        ("ncf", (900, 600, 300)),
        ("nct", (0.2, -3)),
        ("nct", (150, 9)),
        ("ncx2", (0.2, 150)),
        ("ncx2", (3, 220)),
        ("ncx2", (800, 90_000)),
        ("skellam", (0.02, 0.3)),
        ("skellam", (3000, 400)),
        *(("tukeylambda", (lam,)) for lam in (-2, 0, 0.6, 1, 1.5, 5)),
    ],
)
def test_the_density_is_scipys_far_from_the_example(name, shapes):
    theirs = getattr(stats, name)(*shapes)
    z = theirs.rvs(40, random_state=0)
    expected = theirs.logpmf(z) if FAMILIES[name].discrete else theirs.logpdf(z)
    np.testing.assert_allclose(log_density(name, z, *shapes), expected, 1e-8, 1e-8)


@pytest.mark.parametrize(
    ("name", "shapes", "limit"),
    [
        ("nct", (1e20, 1.5), stats.norm(1.5)),
        ("nct", (3, 0), stats.t(3)),
        ("ncx2", (3, 0), stats.chi2(3)),
        ("ncx2", (1e18, 1e18), stats.norm(2e18, 6**0.5 * 1e9)),
        ("ncf", (3, 1e18, 4), stats.ncx2(3, 4, scale=1 / 3)),
        ("ncf", (1e16, 6, 4), stats.invgamma(3, scale=3)),
        ("genhyperbolic", (-2, 0, 0), stats.t(4, scale=0.5)),
        ("genhyperbolic", (1, 1e16, 0), stats.norm(0, 1e-8)),
        ("geninvgauss", (200, 1e-9), stats.gamma(200, scale=2e9)),
    ],
)
def test_the_density_reaches_its_limit_at_extreme_params(name, shapes, limit):
    z = limit.ppf([0.001, 0.2, 0.6, 0.999])
    np.testing.assert_allclose(log_density(name, z, *shapes), limit.logpdf(z), 0, 1e-5)


@pytest.mark.parametrize("shapes", [(90, 2, 95, 300), (3, 70, -80, -0.99), (40, 60, 110, 4)])
def test_the_gauss_hypergeometric_density_integrates_to_one_at_large_shapes(shapes):
    total, _ = quad(
        lambda x: np.exp(log_density("gausshyper", x, *shapes)), 0, 1, points=[0.01, 0.5, 0.99]
    )
    assert total == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("name", ["genhyperbolic", "ncf", "nct", "ncx2", "skellam", "tukeylambda"])
def test_any_params_give_an_answer_that_does_not_depend_on_the_other_rows(name):
    rng, count = np.random.default_rng(0), len(FAMILIES[name].shapes) + 1
    powers = rng.uniform(-1, 1, (count, 3000)) * rng.choice([2, 20, 300], 3000)
    table = 10**powers * rng.choice([1, 1, 1, 1, 1, -1, 0, np.inf, np.nan], powers.shape)
    np.testing.assert_array_equal(
        log_density(name, *table)[::-3], log_density(name, *table[:, ::-3].copy())
    )


def test_a_noncentral_t_fit_of_light_tails_goes_to_the_normal():
    found = fit("scipy.nct", {"df": 5, "nc": 1}, "mle", np.linspace(0, 2, 30))
    assert found.value[0] == pytest.approx([np.inf, 1], abs=1e-4)


def test_a_hyperbolic_maximum_may_lie_where_b_is_as_large_as_a():
    x = stats.invgamma(3).ppf(np.linspace(0.01, 0.9999, 40)) * 4
    params = {"p": -3, "a": 2, "b": 1}
    found = simstudy.estimate("mle", x, model="scipy.genhyperbolic", params=params, fixed={"p": -3})
    a, b = found["a"].value, found["b"].value
    assert a == b
    estimate = fit("scipy.genhyperbolic", params, {"use": "mle", "fixed": {"p": -3}}, x)
    assert estimate.warnings["the maximum is on a bound: abs(b) → a"].all()
    rivals = [(a, b * 0.9999), (a * 1.01, b * 1.00999), (a * 0.99, b * 0.98999)]
    heights = [stats.genhyperbolic.logpdf(x, -3, *each).sum() for each in rivals]
    assert 0 < found.log_likelihood - max(heights) < 0.01
