"""Single fits of logistic and Poisson regression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq, minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from tests.models.regression import references as ref
from tests.models.regression.references import LOGISTIC, POISSON, fit, verdicts, with_ones

both = pytest.mark.parametrize("model", [LOGISTIC, POISSON])
GROUPS = [0, 0, 0, 0, 1, 1, 1, 1]


def mean_and_weight(model, eta):
    return (np.exp(eta),) * 2 if model == POISSON else (expit(eta), expit(eta) * expit(-eta))


def test_a_two_by_two_table_gives_its_log_odds():
    found = fit(LOGISTIC, "mle", GROUPS, [1, 0, 0, 0, 1, 1, 1, 0])
    assert_allclose(found.value, [[-np.log(3), np.log(9)]], rtol=1e-10)


def test_an_empty_cell_separates_the_mle_and_firth_adds_a_half_to_each_cell():
    y = [0, 0, 1, 1, 1, 1, 1, 1]
    assert verdicts(fit(LOGISTIC, "mle", GROUPS, y)) == ["separated"]
    assert verdicts(fit(LOGISTIC, "gradient_ascent", GROUPS, y)) == ["separated"]
    assert_allclose(fit(LOGISTIC, "firth", GROUPS, y).value, [[0, np.log(9)]], atol=1e-8)


def test_a_group_of_zero_counts_separates_the_mle_and_firth_adds_a_half_to_each_total():
    y = [1, 0, 3, 0, 0, 0, 0, 0]
    assert verdicts(fit(POISSON, "mle", GROUPS, y)) == ["separated"]
    expected = [[np.log(4.5 / 4), np.log(0.5 / 4.5)]]
    assert_allclose(fit(POISSON, "firth", GROUPS, y).value, expected, atol=1e-8)


@both
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("se", "cov_type"), [("model", "nonrobust"), ("sandwich", "HC0")])
def test_the_mle_and_its_errors_are_those_of_statsmodels(model, intercept, se, cov_type):
    x, y = ref.ordinary(model, 10)
    x[5:] += [0, 300 * intercept, 0]  # these rows are fitted in other coordinates
    found = fit(model, {"use": "mle", "se": se}, x, y, intercept)
    for row, design in enumerate(with_ones(x) if intercept else x):
        expected = ref.by_statsmodels(model, design, y[row], cov_type)
        assert_allclose([found.value[row], found.se[row]], expected, rtol=1e-6)


@both
def test_small_data_sets_agree_with_statsmodels(model):
    blocks = ref.small(model, 300)
    errors, gaps = np.hstack([ref.gaps_to_statsmodels(model, *each) for each in blocks])
    assert len(gaps) > 100
    assert gaps[errors < 1000].max() < 1e-6


@both
def test_a_hundred_covariates_agree_with_statsmodels(model):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1, 1500, 100)) / 10
    assert ref.gaps_to_statsmodels(model, x, ref.respond(model, rng, x))[1] < 1e-6


@both
def test_separation_in_10000_data_sets_is_what_a_linear_program_finds(model):
    seen = []
    for x, y in ref.small(model, 10_000):
        found = verdicts(fit(model, "mle", x, y))
        assert (found == ref.verdicts_by_linear_program(model, x, y)).all()
        seen += list(found)
    assert min(seen.count("finite"), seen.count("separated")) > 1000
    assert "singular" in seen


@both
@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (1e80, 0), (-1, 1), (0.1, 1e5)])
def test_verdicts_and_slopes_do_not_depend_on_units(model, unit, origin):
    for x, y in ref.small(model, 5000):
        units = np.resize([unit, 3], x.shape[2])
        plain, changed = fit(model, "mle", x, y), fit(model, "mle", x * units + origin, y)
        assert (verdicts(plain) == verdicts(changed)).all()
        gaps = (changed.value[:, 1:] * units - plain.value[:, 1:]) / plain.se[:, 1:]
        assert np.abs(gaps[verdicts(plain) == "finite"]).max() < 1e-6


@pytest.mark.parametrize("overlap", [1e-3, 1e-6, 1e-9])
def test_classes_that_barely_overlap_keep_the_large_root_of_their_score(overlap):
    root = brentq(lambda b: expit(-b) - overlap * expit(b * overlap), 0, 100, xtol=1e-12)
    found = fit(LOGISTIC, "mle", [-1, -overlap, overlap, 1], [0, 1, 0, 1])
    assert verdicts(found) == ["finite"]
    assert found.value[0, 1] == pytest.approx(root, rel=1e-6)


@pytest.mark.parametrize("codes", [(0, 1), (1, 0), (2019, 2020)])
def test_a_maximum_flatter_than_rounding_is_found_where_symmetry_puts_it(codes):
    """The second group has fitted chances near 1e-25, and its two points balance about x = 1."""
    dose = [-0.1, -1e-3, 1e-3, 0.1, 0, 2]
    found = fit(LOGISTIC, "mle", np.c_[np.repeat(codes, [4, 2]), dose], [0, 1, 0, 1, 0, 1])
    slope = brentq(lambda b: 0.1 * expit(-0.1 * b) - 1e-3 * expit(b * 1e-3), 0, 1000)
    assert verdicts(found) == ["finite"]
    assert_allclose(found.value[0, 1:], [-slope * (codes[1] - codes[0]), slope], rtol=1e-5)


@both
def test_fixed_coefficients_are_an_offset_in_statsmodels(model):
    x, y = ref.ordinary(model, 1)
    found = fit(model, {"use": "mle", "fixed": {"intercept": -1, "coefs[1]": -0.5}}, x, y)
    expected = ref.by_statsmodels(model, x[0][:, [0, 2]], y[0], offset=-1 - 0.5 * x[0, :, 1])
    assert_allclose([found.value[0], found.se[0]], expected, rtol=1e-6)


@both
@pytest.mark.parametrize("start", [{"intercept": 900}, {"coefs": [0.5, -0.75, 0.5]}])
def test_the_start_does_not_change_the_mle(model, start):
    x, y = ref.ordinary(model, 20)
    found = fit(model, {"use": "mle", "start": start}, x, y)
    assert_allclose(found.value, fit(model, "mle", x, y).value, atol=1e-10)


def test_counts_in_the_billions_agree_with_statsmodels():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 1))
    y = rng.poisson(np.exp(18 + 2 * x[:, 0]))
    found = fit(POISSON, "mle", x, y)
    expected = ref.sm.GLM(y, with_ones(x), ref.sm.families.Poisson()).fit()
    assert_allclose([found.value[0], found.se[0]], [expected.params, expected.bse], rtol=1e-6)


@both
def test_firth_is_finite_and_solves_the_adjusted_score_whenever_the_design_has_full_rank(model):
    for x, y in ref.small(model, 5000):
        found, design = fit(model, "firth", x, y), with_ones(x)
        full = np.linalg.matrix_rank(design) == design.shape[2]
        assert (verdicts(found) == np.where(full, "finite", "singular")).all()
        design, y = design[full], y[full]
        mean, weight = mean_and_weight(model, np.einsum("rij,rj->ri", design, found.value[full]))
        cov = np.linalg.inv(np.einsum("rij,ri,rim->rjm", design, weight, design))
        leverage = weight * np.einsum("rij,rjm,rim->ri", design, cov, design)
        adjusted = y - mean + leverage * (0.5 if model == POISSON else 0.5 - mean)
        assert np.abs(np.einsum("rij,ri->rj", design, adjusted)).max() < 1e-7
        assert_allclose(found.se[full], np.sqrt(cov.diagonal(0, 1, 2)), rtol=1e-6)


def test_map_with_more_covariates_than_observations_is_that_of_scikit_learn():
    x, y = ref.ordinary(LOGISTIC, 5, n=12, k=20)
    found = fit(LOGISTIC, {"use": "map", "prior": [0, 2]}, x, y)
    for row in range(5):
        theirs = LogisticRegression(C=4, solver="newton-cholesky", tol=1e-12).fit(x[row], y[row])
        assert_allclose(found.value[row], [*theirs.intercept_, *theirs.coef_[0]], atol=1e-6)


@both
@pytest.mark.parametrize("origin", [0, 200])
def test_map_is_where_scipy_finds_the_posterior_highest(model, origin):
    (x,), (y,) = ref.ordinary(model, 1)
    design, means, sds = (
        with_ones(x + origin),
        np.array([1, 0.2, 0.2, 0.2]),
        np.array([3, *[0.5] * 3]),
    )

    def loss(beta):
        eta = design @ beta
        total = np.exp(eta) if model == POISSON else np.logaddexp(0, eta)
        slope = design.T @ (mean_and_weight(model, eta)[0] - y) + (beta - means) / sds**2
        return total.sum() - y @ eta + np.sum(((beta - means) / sds) ** 2) / 2, slope

    def curvature(beta):
        return design.T * mean_and_weight(model, design @ beta)[1] @ design + np.diag(sds**-2.0)

    best = minimize(loss, np.zeros(4), jac=True, hess=curvature, method="trust-exact", tol=1e-9).x
    found = fit(
        model, {"use": "map", "prior": [0.2, 0.5], "intercept_prior": [1, 3]}, x + origin, y
    )
    assert_allclose(found.value[0], best, atol=1e-6)
    assert_allclose(found.se[0], np.sqrt(np.linalg.inv(curvature(best)).diagonal()), rtol=1e-5)


@both
def test_map_of_nothing_but_zeros_needs_a_prior_on_the_intercept(model):
    entry = {"use": "map", "prior": [0, 1]}
    assert verdicts(fit(model, entry, GROUPS, [0] * 8)) == ["separated"]
    assert verdicts(fit(model, entry | {"intercept_prior": [0, 9]}, GROUPS, [0] * 8)) == ["finite"]


@both
@pytest.mark.parametrize("options", [{}, {"step_size": 0.3, "steps": 20_000}])
def test_gradient_ascent_reaches_newtons_answer(model, options):
    x, y = ref.ordinary(model, 20)
    found = fit(model, {"use": "gradient_ascent", **options}, x, y)
    assert_allclose(found.value, fit(model, "mle", x, y).value, atol=1e-8)
    assert not np.any([*found.warnings.values(), *found.failures.values()])


@both
def test_three_gradient_steps_are_those_of_a_plain_loop_and_are_warned_of(model):
    (x,), (y,) = ref.ordinary(model, 1)
    beta, design = np.array([0.5, 0, 0, 0]), with_ones(x)
    for _ in range(3):
        beta += 0.2 * design.T @ (y - mean_and_weight(model, design @ beta)[0]) / len(y)
    entry = {"use": "gradient_ascent", "steps": 3, "step_size": 0.2, "start": {"intercept": 0.5}}
    found = fit(model, entry, x, y)
    assert_allclose(found.value[0], beta, rtol=1e-12)
    assert np.all(*found.warnings.values())


@both
def test_gradient_steps_that_are_far_too_long_fail_as_diverged(model):
    found = fit(model, {"use": "gradient_ascent", "step_size": 1e4}, *ref.ordinary(model, 10))
    assert all(reason.startswith("diverged") for reason in verdicts(found))
