"""Compiled formulas against the plain evaluator, and their derivatives against differences."""

import math

import numpy as np
import pytest
from scipy import special

from simstudy import kernels
from simstudy.formula import Formula
from simstudy.formula.derivatives import totals
from simstudy.formula.ranges import Ranges
from simstudy.formula.rewriting import rewritten
from simstudy.formula.terms import column, param
from simstudy.formula.translation import single_term
from simstudy.kernels import machine_code
from simstudy.likelihood.compiled_objective import CompiledObjective
from simstudy.likelihood.observations import Observations
from tests.support import command, write

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FORMULAS = [
    "sqrt(a + x) * exp(-b * x) + log1p(a * x) - expm1(b * x) + log2(a + x) * log10(b + x)",
    "sin(a * x) * cos(x - b) + tan(a * x / 2) + asin(a * x) * acos(b * x) + atan(a + b * x)",
    "sinh(a * x) + log(cosh(b * x - a)) + tanh(a - x) + asinh(b * x) * acosh(1 + a + x)",
    "lgamma(a + x) + gamma(b + x) + digamma(a * x + 1) + lbeta(a + x, b) + atanh(a * x)",
    "erf(a * x) + log(erfc(b - x)) + log(normal_cdf(a - 9 * x)) + normal_quantile(a * x)",
    "expit(a - b * x) + logit(a * x) + log(1 + exp(a - b * x)) + log(1 - x^a) + (a + x)^b",
    "log(a * exp(-(x - b)^2) + (1 - a) * exp(-x)) + log(bessel_i(0, a * x) / bessel_k(1, b + x))",
    "abs(x - a) * b + max(a, x)^2 + where(x < b, a * x, a^2 / b) + floor(9 * x) * a",
]


def objective_of(text, x, weights=None):
    leaves = {"a": param("a"), "b": param("b"), "x": column("x")}
    term = rewritten(single_term(text, leaves), Ranges(dict.fromkeys(leaves.values(), (0, 1))))
    return CompiledObjective(totals(term), ("a", "b"), {}, Observations.of(x, weights))


@pytest.mark.parametrize("text", FORMULAS)
def test_a_compiled_sum_has_the_evaluators_value_and_its_differences(text):
    rng = np.random.default_rng(0)
    x, theta = rng.uniform(0.05, 0.95, (11, 13)), rng.uniform(0.2, 0.8, (11, 2))
    x = np.round(x, 2) + 0.002  # so that no difference reaches across a kink
    theta = np.round(theta, 2) + 0.007

    def summed(points):
        pairs = zip(points, x, strict=True)
        return np.array(
            [Formula(text)({"a": a, "b": b, "x": each}).sum() for (a, b), each in pairs]
        )

    objective, rows, steps = objective_of(text, x), np.arange(11), 1e-4 * np.eye(2)
    found = objective(theta, rows, 2)
    np.testing.assert_allclose(found.value, summed(theta), rtol=1e-11)
    for j, step in enumerate(steps):
        slope = (summed(theta + step) - summed(theta - step)) / 2e-4
        np.testing.assert_allclose(found.gradient[:, j], slope, rtol=1e-5, atol=1e-5)
        for k, other in enumerate(steps):
            rise = summed(theta + step + other) - summed(theta + step - other)
            rise -= summed(theta - step + other) - summed(theta - step - other)
            np.testing.assert_allclose(found.hessian[:, j, k], rise / 4e-8, rtol=1e-4, atol=1e-4)
    if quick := objective.quick_derivatives(holds_params=True):
        expected = np.hstack([theta, found.packed[:, 2:]])
        np.testing.assert_allclose(quick(theta, rows), expected, rtol=1e-4, atol=1e-3)


def test_a_weight_counts_an_observation_that_often_and_0_hides_even_a_nan():
    theta, row = np.array([[0.3, 0.6]]), np.zeros(1, int)
    weighted = objective_of(FORMULAS[0], np.array([[0.2, np.nan, 0.7]]), np.array([[2.0, 0, 1]]))
    repeated = objective_of(FORMULAS[0], np.array([[0.2, 0.2, 0.7]]))
    np.testing.assert_allclose(weighted(theta, row, 2).packed, repeated(theta, row, 2).packed)


@pytest.mark.parametrize("n", [1, 7, 8, 9, 16, 21])
def test_a_sum_has_every_observation_once_however_many_fill_its_last_vector(n):
    x = np.random.default_rng(n).uniform(0.05, 0.95, (3, n))
    found = objective_of("exp(a * x) + b", x)(np.full((3, 2), 0.5), np.arange(3), 0)
    np.testing.assert_allclose(found.value, (np.exp(x / 2) + 0.5).sum(1), rtol=1e-13)


def test_exp_and_log_are_within_two_units_of_the_last_place_of_the_c_librarys():
    rng = np.random.default_rng(0)
    special_values = [0, -0.0, np.inf, -np.inf, np.nan, 5e-324, -1, 1, 709.78, 709.79, -745.1]
    powers = np.concatenate([rng.uniform(-750, 715, 20_000), rng.normal(size=20_000)])
    for name, x in [("exp", powers), ("log", np.exp(powers))]:
        x = np.append(x, special_values)
        ours, theirs = getattr(kernels.in_place, name)(x.copy()), getattr(np, name)(x)
        finite = np.isfinite(theirs)
        np.testing.assert_array_equal(ours[~finite], theirs[~finite])
        assert (np.abs(ours - theirs) <= 2 * np.spacing(np.abs(theirs)))[finite].all()


@pytest.mark.parametrize(
    ("text", "reference", "arguments"),
    [
        ("lgamma(a * x)", special.gammaln, [1e-300, 1e-3, 0.5, 11.9, 12.1, 1e15]),
        ("log(normal_cdf(a * x))", special.log_ndtr, [-1e5, -38, -1, 0, 1, 8, 30]),
        ("log(1 - exp(-a * x))", lambda x: special.log_expit(np.log(np.expm1(x))), [1e-200, 1, 40]),
        ("log(1 + exp(a * x))", special.softplus, [-700, -30, 0, 30, 1e9]),
    ],
)
def test_functions_keep_their_precision_far_into_the_tails(text, reference, arguments):
    x = np.array(arguments, float)
    found = objective_of(text, x[:, None])(np.ones((len(x), 2)), np.arange(len(x)), 0)
    np.testing.assert_allclose(found.value, reference(x), rtol=1e-12)


def test_no_name_of_the_users_reaches_the_compiler(monkeypatch):
    seen, load = [], machine_code.load
    monkeypatch.setattr(machine_code, "load", lambda code: seen.append(str(code)) or load(code))
    term = single_term("exp(secret * x) / 7.125", {"secret": param("secret"), "x": column("x")})
    objective = CompiledObjective(totals(term), ("secret",), {}, Observations.of(np.ones((1, 2))))
    found = objective(np.ones((1, 1)), np.zeros(1, int), 0)
    assert found.value[0] == pytest.approx(2 * math.e / 7.125)
    assert seen and not any("secret" in each for each in seen)


def test_a_damaged_cache_of_formulas_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    data = write(tmp_path, x_csv="x\n1\n2\n6\n")
    words = (
        "fit",
        data,
        "--column",
        "x",
        "--model",
        "gumbel",
        "--replications",
        2,
        "--no-figures",
        "--out",
    )
    command(*words, tmp_path / "first")
    if not (files := [each for each in (tmp_path / "cache").rglob("*") if each.is_file()]):
        pytest.skip("this system keeps its caches elsewhere")
    for path in files:
        path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    command(*words, tmp_path / "second")
    first, second = ((tmp_path / name / "fit.csv").read_text() for name in ("first", "second"))
    assert first == second
