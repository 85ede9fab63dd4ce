"""The tables of `scipy.NAME`, against scipy.stats itself."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy import models
from simstudy.core.params import Scope
from simstudy.core.streams import Stream
from simstudy.distributions import scipy_stats
from simstudy.distributions.numerical.member import Member
from simstudy.distributions.scipy_stats import FAMILIES, public
from simstudy.distributions.scipy_stats.refusals import REFUSALS
from simstudy.errors import InputError, Invalid
from simstudy.formula import Formula
from simstudy.likelihood.densities import log_density
from tests.support import assert_agrees, bound, fit, row, study

INSTALLED = sorted(FAMILIES.keys() & set(public.names()))
ANGLES = [0.1, 0.3, -0.4, 0.9, 6.1, 0.5, -0.2, 0.0, 0.7, 5.9]


def frozen(name, params):
    return getattr(stats, name)(**{"n" if key == "n_" else key: v for key, v in params.items()})


def several_params(name, count=5):
    """The example, and then others that the table allows, with shapes of either sign."""
    family, rng = FAMILIES[name], np.random.default_rng(0)
    distribution = scipy_stats.find(name, ("loc", "scale"))
    found = [{**distribution.example, "loc": 0}]
    for _ in range(200):
        params = {"loc": -3} if family.discrete else {"loc": rng.normal(), "scale": 1.7}
        for key, (domain, example) in family.shapes.items():
            value = example * np.exp(rng.uniform(-1.5, 1)) * rng.choice([-1, 1])
            params[key] = round(value) if domain.whole else value
        params |= {"scale": 1} if family.circular else {}
        try:
            read = {k: distribution.params[k].read(v, k, Scope(), {}) for k, v in params.items()}
            found.append(distribution.prepare(read, 10))
        except Invalid:
            continue
        if len(found) == count:
            break
    assert len(found) == count
    return found


def test_the_package_calls_no_private_method_of_a_scipy_distribution():
    private = {name for kind in (stats.norm, stats.binom) for name in dir(kind)}
    private = {name for name in private if re.match("_[a-z]", name)}
    for path in Path(simstudy.__file__).parent.rglob("*.py"):
        text = path.read_text("utf-8")
        assert not private & set(re.findall(r"(?<!self)\.(_\w+)", text)), path
        assert not re.search(r"\bscipy(\.\w+)*\._|from scipy\S* import _", text), path


@pytest.mark.parametrize("name", INSTALLED)
def test_the_shapes_and_the_support_are_scipys_and_so_is_any_formula(name):
    family = FAMILIES[name]
    shapes = (getattr(stats, name).shapes or "").replace(",", " ").split()
    assert [key.replace("n_", "n") for key in family.shapes] == shapes
    model = models.resolve(f"scipy.{name}", {"loc": 0, "scale": 1}, Scope())
    for params in several_params(name):
        theirs, member = frozen(name, params), Member(model.likelihood, params)
        if not family.circular and name != "pearson3":  # SciPy gives those the whole line
            np.testing.assert_allclose(member.support, theirs.support(), 1e-12, 1e-12)
        if not (family.log_density or family.black_box):
            continue
        low, high = member.support
        x = params["loc"] + np.array([-9, -2.5, -0.7, 0.2, 0.9, 1.9, 3, 6, 14])
        x = np.append(x, low + min(high - low, 5) * np.array([0.01, 0.3, 0.6, 0.98]))
        x = x[(low < x) & (x < high)] if not family.discrete else np.rint(x[np.isfinite(x)])
        with np.errstate(all="ignore"):
            expected = theirs.logpmf(x) if family.discrete else theirs.logpdf(x)
        # Many of SciPy's are logs of a density, which loses its digits and then underflows.
        is_sound = (expected > -25) | family.discrete & (expected == -np.inf)
        for found in member.log_density(x), log_density(model, params, x):
            np.testing.assert_allclose(
                found[is_sound], expected[is_sound], 1e-7, 1e-7, err_msg=str(params)
            )
            assert (found[~is_sound] < -20).all()


@pytest.mark.parametrize("name", INSTALLED)
def test_the_example_that_a_fit_starts_from_is_valid(name):
    distribution = scipy_stats.find(name, None)
    assert not np.isnan(frozen(name, distribution.example).support()).any()
    assert distribution.prepare(distribution.example, 10) == distribution.example


@pytest.mark.parametrize("name", [name for name in INSTALLED if FAMILIES[name].same_as])
def test_a_family_that_the_catalogue_draws_follows_scipys(name):
    params = several_params(name, 2)[1]
    cell, theirs = bound(f"scipy.{name}", params, 100, "median")[0], frozen(name, params)
    x = cell.draw(Stream("data"), 200).data.ravel()
    u = theirs.cdf(x) % 1 if FAMILIES[name].circular else theirs.cdf(x)
    if FAMILIES[name].discrete:
        u -= np.random.default_rng(0).random(x.size) * theirs.pmf(x)
    assert stats.kstest(u, "uniform", method="asymp").pvalue > 1e-6


@pytest.mark.parametrize(
    "name",
    [name for name in INSTALLED if FAMILIES[name].same_as and FAMILIES[name].same_as.scipy_params],
)
def test_a_fit_borrowed_from_the_catalogue_is_that_of_scipys_formula(name):
    family = FAMILIES[name]
    params = {key: example for key, (_, example) in family.shapes.items()}
    params |= {key: 1.5 for key in family.same_as.scipy_params if key not in params}
    cell, borrowed = bound(f"scipy.{name}", params, 301, "mle")
    block = cell.draw(Stream("data"), 1)
    found = np.ravel(borrowed.fit(block, Stream("fit")).value)

    def height(value):
        theirs = frozen(name, dict(zip(borrowed.targets, value, strict=True)))
        return (theirs.logpmf if family.discrete else theirs.logpdf)(block.data).sum()

    steps = 1e-4 * np.vstack([np.diag(found), -np.diag(found)])
    assert np.isfinite(height(found))
    assert max(height(found + step) for step in steps) <= height(found) + 1e-9


@pytest.mark.parametrize("name", sorted(REFUSALS.keys() & set(INSTALLED)))
def test_a_family_that_refuses_a_fit_says_why_and_still_serves_as_data(name):
    params = scipy_stats.find(name, ("loc", "scale")).example
    with pytest.raises(InputError, match=re.escape(REFUSALS[name][0].reason)):
        bound(f"scipy.{name}", params, 30, "mle")
    cell, _ = bound(f"scipy.{name}", params, 30, "median")
    assert np.isfinite(cell.draw(Stream("data"), 2).data).all()


@pytest.mark.parametrize(("k", "df"), [(2, 12), (4.5, 9), (30, 200)])
def test_the_studentized_range_has_scipys_distribution_and_the_moments_of_its_draws(k, df):
    cell, _ = bound("scipy.studentized_range", {"k": k, "df": df}, 100, "median")
    x, shares = cell.draw(Stream("data"), 1000).data.ravel(), np.array([0.01, 0.3, 0.7, 0.99])
    reached = stats.studentized_range.cdf(np.quantile(x, shares), k, df)
    assert (abs(reached - shares) < 4 * np.sqrt(shares * (1 - shares) / x.size)).all()
    for values, target in (x, "mean"), ((x - x.mean()) ** 2, "variance"):
        assert abs(values.mean() - cell.truths[target]) < 4 * stats.sem(values)
    if k == 2:  # the range is then √2 times the size of Student's t
        assert cell.truths["mean"] == pytest.approx(2**0.5 * stats.t(df).expect(abs))


def test_a_density_that_scipy_cannot_compute_everywhere_still_has_a_bound():
    cell, _ = bound("scipy.ncf", {"dfn": 7, "dfd": 15, "nc": 2}, 50, "median")
    assert cell.bounds["mean"] == pytest.approx(stats.ncf.var(7, 15, 2) / 50, rel=0.05)


def test_trials_with_their_own_chances_have_the_sum_of_their_moments_and_no_fit():
    params = {"p": [0.2, 0.9, 0.5, 0.05]}
    entries = ["mean", "var_unbiased", {"use": "mle", "assume": "poisson"}]
    results = study("scipy.poisson_binom", params, 20, entries)
    for name, truth in ("mean", 1.65), ("var_unbiased", 0.5475), ("mle", 1.65):
        assert row(results, "bias", estimator=name).truth == pytest.approx(truth)
        assert_agrees(row(results, "bias", estimator=name), 0)
    with pytest.raises(InputError, match="not identified"):
        bound("scipy.poisson_binom", params, 20, "mle")


def test_a_formula_takes_the_chances_of_all_the_trials_together():
    assert Formula("cdf(scipy.poisson_binom([0.2, 0.5]), 1)")({}) == pytest.approx(1 - 0.2 * 0.5)


def test_the_truths_of_an_angle_are_those_of_its_draws():
    results = study("scipy.vonmises", {"kappa": 1.5, "loc": 2.8}, 50, ["mean", "var_unbiased"])
    draws = stats.vonmises.rvs(1.5, 2.8, size=10**5, random_state=0)
    assert abs(row(results, "bias", estimator="mean").truth - draws.mean()) < 4 * stats.sem(draws)
    for name in ("mean", "var_unbiased"):
        assert_agrees(row(results, "bias", estimator=name), 0)


@pytest.mark.parametrize(
    ("name", "params", "present"),
    [
        ("invweibull", {"c": 0.7}, set()),
        ("invweibull", {"c": 0.3}, set()),
        ("invweibull", {"c": 1.5}, {"mean"}),
        ("fisk", {"c": 0.9}, set()),
        ("burr12", {"c": 1, "d": 1.8}, {"mean"}),
        ("mielke", {"k": 2, "s": 0.6}, set()),
        ("loglaplace", {"c": 1.2}, {"mean"}),
        ("kappa3", {"a": 1}, set()),
        ("nct", {"df": 2, "nc": 1}, {"mean"}),
        ("zipf", {"a": 2.5}, {"mean"}),
        ("levy", {}, set()),
    ],
)
def test_a_moment_beyond_the_tail_index_has_no_truth(name, params, present):
    truths = bound(f"scipy.{name}", params, 10, "median")[0].truths
    assert truths.keys() & {"mean", "variance", "sd"} == present
    if present:
        assert truths["mean"] == pytest.approx(frozen(name, params).mean(), rel=1e-6)


def test_angles_on_any_turn_are_fitted_without_a_scale():
    model = models.resolve("scipy.vonmises", None, Scope())
    assert list(model.example) == ["kappa", "loc"]
    kappa, loc, _ = stats.vonmises.fit(ANGLES, fscale=1)
    found = fit("scipy.vonmises", model.example, "mle", ANGLES)
    assert np.ravel(found.value) == pytest.approx([kappa, loc], rel=1e-6)
