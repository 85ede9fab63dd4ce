"""Draws, truths and theory that come from a density alone."""

import math

import numpy as np
import pytest
from scipy import special, stats

from simstudy import InputError
from simstudy.core.streams import Stream
from tests.support import assert_agrees, bound, fit, row, study

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy")

POSITIVE = [0, "inf"]
GAMMA = {"log_density": "(k - 1) * log(x) - x / s - k * log(s) - lgamma(k)", "support": POSITIVE}
GAMMA["bounds"] = {"k": POSITIVE}
NORMAL = {"log_density": "-log(s) - log(2 * pi) / 2 - ((x - m) / s)^2 / 2"}
PARETO = {"log_density": "log(a) - (a + 1) * log(x)", "support": [1, "inf"]}
COUNTS = {"support": POSITIVE, "discrete": True}
POISSON = {"log_density": "x * log(lambda) - lambda - lgamma(x + 1)", **COUNTS}
YULE = {"log_density": "log(r) + lbeta(x, r + 1)", **COUNTS, "support": [1, "inf"]}
WRITTEN = [
    (GAMMA, {"k": 0.05, "s": 2}, stats.gamma(0.05, scale=2)),
    (GAMMA, {"k": 1e5, "s": 1e-60}, stats.gamma(1e5, scale=1e-60)),
    (NORMAL, {"m": 1e9, "s": 2}, stats.norm(1e9, 2)),
    ({"log_density": "-log(pi * s) - log(1 + (x / s)^2)"}, {"s": 3}, stats.cauchy(0, 3)),
    (PARETO, {"a": 2.5}, stats.pareto(2.5)),
    ({"log_density": "where(0 < x < t, -log(t), -inf)"}, {"t": 3}, stats.uniform(0, 3)),
    (POISSON, {"lambda": 3.5}, stats.poisson(3.5)),
    (POISSON, {"lambda": 1e6}, stats.poisson(1e6)),
    (YULE, {"r": 1.8}, stats.yulesimon(1.8)),
]
BUILT_IN = [
    *[("gamma", {"shape": k, "scale": 2}, stats.gamma(k, scale=2)) for k in (0.05, 0.9, 1, 500)],
    *[("beta", {"a": a, "b": 3}, stats.beta(a, 3)) for a in (0.05, 500)],
    *[("weibull", {"shape": k, "scale": 2}, stats.weibull_min(k, scale=2)) for k in (0.5, 600)],
    *[("student_t", {"df": df}, stats.t(df)) for df in (0.5, 1.5, 3, 1e9)],
    ("scipy.binom", {"n_": 9, "p": 0.3}, stats.binom(9, 0.3)),
]


def cell_of(model, params):
    return bound(model, params, 1000, "median")[0]


@pytest.mark.parametrize(("model", "params", "theirs"), WRITTEN + BUILT_IN)
def test_draws_fall_below_scipys_quantiles_as_often_as_they_should(model, params, theirs):
    """Of these 200 or so counts, one is as far out as 1e-6 by chance in 1 seed of 2,500."""
    x = cell_of(model, params).draw(Stream("test"), 1000).data
    for cut in theirs.ppf([1e-5, 1e-3, 0.1, 0.3, 0.5, 0.8, 0.99, 1 - 1e-4, 1 - 1e-5]):
        count, law = (x <= cut).sum(), stats.binom(x.size, theirs.cdf(cut))
        assert min(law.cdf(count), law.sf(count - 1)) > 1e-6, cut


@pytest.mark.parametrize(("model", "params", "theirs"), WRITTEN + BUILT_IN)
def test_the_truths_that_exist_are_scipys(model, params, theirs):
    expected = {"mean": theirs.mean(), "variance": theirs.var(), "median": theirs.median()}
    truths = cell_of(model, params).truths
    rounding = 1e-15 * (theirs.support()[0] < 0)  # older SciPy misses a median of 0
    for target, value in expected.items():
        wanted = pytest.approx(value, rel=1e-6, abs=rounding) if math.isfinite(value) else None
        assert truths.get(target) == wanted, target


@pytest.mark.parametrize(
    ("model", "params", "entry", "why"),
    [
        ({"log_density": "-r * x", "support": POSITIVE}, {"r": 2}, {}, "integrates to 0.5"),
        ({"log_density": "-r * x", "support": POSITIVE}, {"r": 1}, {}, "not when r changes"),
        ({"log_density": "log(r) - r * x"}, {"r": 1}, {}, "integrates to infinity"),
        ({**POISSON, "support": [1, "inf"]}, {"lambda": 1}, {}, "sums to 0.632121"),
        ({"log_density": "log(r) - r * sum(x)"}, {"r": 1}, {}, "one observation"),
        ({"log_density": "log(n) - x"}, {"n": 1}, {}, "n is the sample size"),
        ({"pdf": "exp(-x)"}, {}, {}, "use log_density"),
        (NORMAL, {"m": 1}, {}, "'s' is missing"),
        (NORMAL, {"m": 1, "s": 1}, {"fixed": {"t": 1}}, "unknown .* 't'"),
        (NORMAL, {"m": 1, "s": 1}, {"start": {"m": "m"}}, "unknown name 'm'"),
        ("gamma", {"shape": 1, "rate": 1}, {}, "scale, which is 1 / rate"),
        ("gamma", {"shape": 1, "scale": 1}, {"fixed": {"scale": -1}}, "above 0"),
        ("laplace", {"loc": 1, "scale": 1}, {"se": "sandwich"}, "kink"),
        ("scipy.gama", {}, {}, "did you mean 'gamma'"),
        ("scipy.binom", {"n": 3, "p": 0.5}, {}, "use n_"),
    ],
)
def test_a_bad_model_or_option_is_refused_with_the_cause(model, params, entry, why):
    with pytest.raises(InputError, match=why):
        bound(model, params, 10, {"use": "mle", **entry})


@pytest.mark.parametrize("numerical", [False, True])
def test_first_order_biases_are_those_of_mazucheli_menezes_and_nadarajah(numerical):
    entry = {"use": "mle", "numerical": numerical}
    gamma = bound("gamma", {"shape": 4.0082, "scale": 2}, 254, entry)[1].theory()
    weibull = bound("weibull", {"shape": 3, "scale": 2}, 50, entry)[1].theory()
    assert gamma.asymptotic["bias"][0] == pytest.approx(0.0448278, abs=1e-7)
    assert weibull.asymptotic["bias"][0] == pytest.approx(1.379530692 * 3 / 50)


@pytest.mark.parametrize("model", ["gamma", "weibull"])
def test_closed_forms_agree_with_the_general_fitter(model):
    params, x = {"shape": 0.7, "scale": 2}, np.random.default_rng(0).gamma(3, size=(20, 15))
    for name in ("mle", "cox_snell"):
        entries = [{"use": name}, {"use": name, "start": {"shape": 1}}]
        own, general = (fit(model, params, entry, x) for entry in entries)
        np.testing.assert_allclose(own.value, general.value, rtol=1e-5)
        if name == "mle":
            np.testing.assert_allclose(own.se, general.se, rtol=1e-5)
        own, general = (bound(model, params, 15, each)[1].theory().asymptotic for each in entries)
        for measure in ("bias", "variance"):
            np.testing.assert_allclose(own[measure], general[measure], rtol=1e-8)


def test_cox_snell_by_quadrature_gives_the_textbooks_corrections():
    x = np.random.default_rng(0).gamma(3, size=(5, 12))
    found = fit(NORMAL, {"m": 0, "s": 1}, "cox_snell", x).value
    np.testing.assert_allclose(found.T, [x.mean(1), x.std(1) * (1 + 3 / 48)], rtol=1e-6)
    geometric = {"log_density": "log(p) + x * log(1 - p)", **COUNTS}
    p = 1 / (1 + x.round().mean(1))
    found = fit(geometric, {"p": 0.5}, "cox_snell", x.round()).value
    np.testing.assert_allclose(found[:, 0], p - p * (1 - p) / 12, rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("gamma", {"shape": 2, "scale": 3}),
        ("weibull", {"shape": 2, "scale": 3}),
        ("beta", {"a": 2, "b": 3}),
    ],
)
def test_the_correction_removes_the_bias_to_second_order(model, params):
    results = study(model, params, 100, ["mle", "cox_snell"], control_variates=True)
    for target in params:
        plain = row(results, "bias", estimator="mle", target=target)
        slack = 5 / 100 * abs(plain.theory) + params[target] / 100**2  # the terms in 1 / n²
        assert_agrees(plain, plain.theory, slack)
        assert_agrees(row(results, "bias", estimator="cox_snell", target=target), 0, slack)


@pytest.mark.parametrize(
    ("model", "params", "expected"),
    [
        (NORMAL, {"m": 0, "s": 1e-60}, {"m": 1e-120, "median": 1e-120, "variance": 2e-240}),
        (POISSON, {"lambda": 3}, {"lambda": 3, "mean": 3, "variance": 3}),
        ("scipy.logistic", {"loc": 0, "scale": 2}, {"loc": 12, "scale": 36 / (3 + math.pi**2)}),
        ("student_t", {"df": 3}, {"loc": 1.5, "mean": 1.5, "median": 1.5}),
        (
            "gamma",
            {"shape": 2, "scale": 3},
            {"shape": 2 / (2 * special.zeta(2, 2) - 1), "mean": 18},
        ),
    ],
)
def test_the_bound_is_the_textbooks(model, params, expected):
    cell = cell_of(model, params)
    found = cell.model.bound(cell.params, 1)
    assert {target: found[target] for target in expected} == pytest.approx(
        expected, rel=1e-5, abs=0
    )


@pytest.mark.parametrize(
    "model",
    [
        {"log_density": "-log(t)", "support": [0, "t"]},
        {"log_density": "where(0 < x < t, -log(t), -inf)"},
    ],
)
def test_a_param_that_moves_the_support_has_no_bound_and_no_score(model):
    cell = cell_of(model, {"t": 2})
    assert cell.model.bound(cell.params, 10) == {}
    assert cell.model.score(cell.draw(Stream("test"), 2), cell.params).size == 0


def test_the_moments_estimates_have_the_samples_mean_and_variance():
    x = np.random.default_rng(0).beta([[0.1], [2], [900]], 3, (3, 20))
    for model, params, law in [
        ("gamma", {"shape": 1, "scale": 1}, lambda k, s: stats.gamma(k, scale=s)),
        ("weibull", {"shape": 1, "scale": 1}, lambda k, s: stats.weibull_min(k, scale=s)),
        ("beta", {"a": 1, "b": 1}, stats.beta),
    ]:
        found = law(*fit(model, params, "moments", x).value.T).stats()
        np.testing.assert_allclose(found, [x.mean(1), x.var(1)], rtol=1e-7)
