import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import simstudy.distributions  # noqa: F401  (it hands formulas their distributions)
from simstudy.errors import Invalid
from simstudy.formula import FUNCTIONS, Formula
from simstudy.formula.rewriting import function_of_x

X = np.random.default_rng(0).normal(size=(7, 6))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2 ** -1", 0.5),
        ("1 - 2 - 3", -4),
        ("12 / 2 / 3", 2),
        ("2 + 3 * 4^2", 50),
        ("100_000 + 1e2 + .5", 100100.5),
        ("1 < 2 < 2", 0),
        ("5 <= n <= 30 and not n == 7", 1),
        ("not 1 or 1", 1),
        ("lambda * σ²", 12),
        ("−1 × 2 ≤ 0", 1),
        ("lgamma(5)", math.log(24)),
        ("choose(n, 3) + factorial(4) + choose(2, 3) + mod(-1, 3)", 146),
        ("1 + 1 if n < 5 or n > 9 else 3", 2),
        ("concat(repeat(0.2, n / 5), [1, 2])", [0.2, 0.2, 1, 2]),
        ("diag([1, 2])[1, 1] + max(1, 3, 2) + min([4, 5])", 9),
        ("[[1, 2], [3, 4]][:, 0]", [1, 3]),
    ],
)
def test_values_match_hand_arithmetic(text, expected):
    np.testing.assert_allclose(Formula(text)({"n": 10, "lambda": 3, "σ": 2}), expected)


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("sum((x - mean(x))^2) / (n + 1)", lambda x: x.var() * 6 / 7),
        ("sort(x)[n - 2] - x[-1]", lambda x: np.sort(x)[4] - x[-1]),
        ("mean(x[0:n/2]) + median(x[::2])", lambda x: x[:3].mean() + np.median(x[::2])),
        ("quantile(x, 0.3) * max(x) / min(x)", lambda x: np.quantile(x, 0.3) * x.max() / x.min()),
        ("sum(where(x > 0, x, 0))", lambda x: x[x > 0].sum()),
        ("var(x) + sd(x)", lambda x: x.var(ddof=1) + x.std(ddof=1)),
        ("cov(x, x^3)", lambda x: np.cov(x, x**3)[0, 1]),
        ("corr(x, exp(x))", lambda x: np.corrcoef(x, np.exp(x))[0, 1]),
        (
            "sum(x if x > 0 else 1 if x > -1 else 2)",
            lambda x: np.select([x > 0, x > -1], [x, 1], 2).sum(),
        ),
        ("mean(x[x > min(x)]) - len(x[x > 0])", lambda x: np.sort(x)[1:].mean() - (x > 0).sum()),
        ("sum(w[where(x > 0, 1, 0)] * x)", lambda x: np.where(x > 0, 5, 2) @ x),
        ("sum(x[1:] * x[:-1])", lambda x: x[1:] @ x[:-1]),
        ("[mean(x), 1] * w", lambda x: [2 * x.mean(), 5]),
    ],
)
def test_a_block_gives_what_numpy_gives_for_each_data_set(text, reference):
    found = Formula(text).batch({"n": 6, "w": [2, 5]}, {"x": X})
    np.testing.assert_allclose(found, [reference(x) for x in X])


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("sum(y[g == 1]) + prod(y[g == 1])", lambda y: y.sum() + y.prod()),
        ("var(y[g == 1])", lambda y: y.var(ddof=1)),
        ("max(y[g == 1]) - min(y[g == 1])", np.ptp),
        (
            "median(y[g == 1]) + quantile(y[g == 1], 0.3)",
            lambda y: np.quantile(y, [0.5, 0.3]).sum(),
        ),
        ("y[g == 1][-1] + 2 * sort(y[g == 1])[1]", lambda y: y[-1] + 2 * np.sort(y)[1]),
        ("mean(sort(y[g == 1])[1:-1])", lambda y: np.sort(y)[1:-1].mean()),
        ("sum(y[g == 1][-4::2])", lambda y: y[-4::2].sum()),
        ("corr(y[g == 1], (y^3)[g == 1])", lambda y: np.corrcoef(y, y**3)[0, 1]),
        ("sum(y[g == 1][y[g == 1] > 0])", lambda y: y[y > 0].sum()),
        ("len(y[observed(y)])", len),
    ],
)
def test_selected_rows_give_what_numpy_gives_for_each_data_set(text, reference):
    rng = np.random.default_rng(1)
    y, g = rng.normal(size=(9, 30)), rng.random((9, 30)) < 0.6
    found = Formula(text).batch({}, {"y": y, "g": g, "observed(y)": g})
    np.testing.assert_allclose(found, [reference(a[b]) for a, b in zip(y, g, strict=True)])


@pytest.mark.parametrize("function", ["mean", "var", "median", "min", "max"])
def test_a_summary_of_no_rows_is_undefined(function):
    found = Formula(f"{function}(x[x > 0])").batch({}, {"x": np.array([[-1, -2], [1, 3]])})
    assert np.isnan(found).tolist() == [True, False]


def test_a_column_is_no_index():
    with pytest.raises(Invalid, match=r"y\[g == 1\]"):
        Formula("mean(y[g])").batch({}, {"y": X, "g": X > 0})


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("normal(1, sigma=2)", stats.norm(1, 2)),
        ("t(4)", stats.t(4)),
        ("student_t(1, 2, 3)", stats.t(3, 1, 2)),
        ("chi2(n - 1)", stats.chi2(9)),
        ("F(3, 7)", stats.f(3, 7)),
        ("gamma(2, 3)", stats.gamma(2, scale=3)),
        ("beta(0.5, 3)", stats.beta(0.5, 3)),
        ("exponential(2, shift=1)", stats.expon(1, 0.5)),
        ("gpd(shape=-0.5, scale=2)", stats.genpareto(-0.5, scale=2)),
        ("binomial(n, 0.5)", stats.binom(10, 0.5)),
        ("poisson(3)", stats.poisson(3)),
        ("geometric(0.3)", stats.geom(0.3)),
        ("hypergeometric(20, 7, 12)", stats.hypergeom(20, 7, 12)),
        (
            "categorical([0.25, 0.25, 0.5])",
            stats.rv_discrete(values=([0, 1, 2], [0.25, 0.25, 0.5])),
        ),
        ("scipy.skewnorm(3, scale=2)", stats.skewnorm(3, scale=2)),
    ],
)
def test_cdf_and_quantile_match_scipy(text, reference):
    x, p = np.array([-np.inf, -1.5, 0, 0.4, 1, 2, 5, 40, np.inf]), np.array([1e-6, 0.3, 0.5, 0.975])
    known = {"n": 10, "x": x, "p": p}
    below = reference.cdf(np.floor(x) if hasattr(reference, "pmf") else x)
    np.testing.assert_allclose(Formula(f"cdf({text}, x)")(known), below, atol=1e-11)
    np.testing.assert_allclose(
        Formula(f"quantile({text}, p)")(known), reference.ppf(p), 1e-8, 1e-15
    )


def test_the_params_of_a_distribution_may_depend_on_the_data():
    k = np.array([0.0, 3, 7, 3])
    found = Formula("quantile(beta(k, 11 - k), 0.025)").batch({}, {"k": k})
    np.testing.assert_allclose(found, stats.beta(k, 11 - k).ppf(0.025))
    assert np.isnan(found[0])


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        (
            "log(choose(900, x) * a^x * (1 - a)^(900 - x))",
            lambda x: stats.binom.logpmf(x, 900, 0.4),
        ),
        ("log(a^x * exp(-a) / factorial(x))", lambda x: stats.poisson.logpmf(x, 0.4)),
        ("cdf(weibull(a, 3), x - 1)", lambda x: stats.weibull_min.cdf(x - 1, 0.4, scale=3)),
        (
            "x * quantile(chi2(2), 0.5) if x > 1 else var([a, 1])",
            lambda x: np.where(x > 1, x * np.log(4), 0.18),
        ),
    ],
)
def test_a_density_has_the_same_functions(text, reference):
    x = np.array([0.0, 2, 400])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(function_of_x(text, {"a": 0.4})(x), reference(x), 1e-10)


def test_a_comparison_of_an_undefined_number_is_undefined():
    assert np.isnan(Formula("where(log(-1) > 0, 1, 2)")({}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sigam + 1", "did you mean 'sigma'"),
        ("meen(sigma)", "did you mean 'mean'"),
        ("2 sigma", "a product needs its \\*"),
        ("sigma(1-sigma)", "write sigma \\* \\(1 - sigma\\)"),
        ("mean(sigma = 0)", "write == to compare"),
        ("sigmabar", "write mean\\(sigma\\)"),
        ("np.sqrt(2)", "write sqrt\\(x\\)"),
        ("sigma.mean()", "write mean\\(sigma\\)"),
        ("3!", "factorial"),
        ("1 if sigma > 0", "`else`"),
        ("[1, 2][sigma > 0]", "one for each of the 2"),
        ("cdf(normal(0), 1)", "lacks sigma; it is written normal\\(mu, sigma\\)"),
        ("cdf(normal(0, -1), 1)", "sigma is -1"),
        ("cdf(gamma(2, rate=3), 1)", "use scale, which is 1 / rate"),
        ("cdf(1, normal(0, 1))", "a distribution and then one value"),
        ("sigma = 2", "write == to compare"),
        ("(1 + 2", "expected '\\)'"),
        ("[1, 2][2]", "beyond 2 entries"),
        ("[1, 2] + [1, 2, 3]", "different sizes"),
        ("repeat(1, 1e12)", "limit"),
        ("diag(repeat(1, 1000))[:, 0:1] * repeat(1, 1e6)", "limit"),
        ("(" * 100 + "1" + ")" * 100, "nested"),
        ("1" + "+1" * 1000, "too long"),
        ("__import__(os)", "unknown function"),
        ("sigma.__class__", "unknown name"),
        ("open('x')", "cannot read"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(Invalid, match=message):
        Formula(text)({"sigma": 1})


LEAVES = st.sampled_from(["0", "1", "-1", "0.5", "3", "1e308", "inf", "n", "x", "m", "word"])
TREES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds(
            "({} {} {})".format, inner, st.sampled_from(["+", "*", "/", "^", "<", "or"]), inner
        ),
        st.builds("{}({})".format, st.sampled_from(sorted(FUNCTIONS)), inner),
        st.builds("{}({}, {})".format, st.sampled_from(sorted(FUNCTIONS)), inner, inner),
        st.builds("{}[{}]".format, inner, inner),
        st.builds("{0}[{0} < {1}]".format, inner, inner),
        st.builds("cdf(normal({}, {}), {})".format, inner, inner, inner),
        st.builds("{}[{}:{}]".format, inner, inner, inner),
        st.builds("{}[{}, {}]".format, inner, inner, inner),
    ),
    max_leaves=8,
)


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(TREES | st.text("xn01.e_ +-*/^()[],:<=`'σ", max_size=20) | st.text(max_size=10))
def test_any_text_gives_numbers_or_a_message(text):
    try:
        value = Formula(text).batch({"n": 6, "m": np.eye(2), "word": "text"}, {"x": X})
    except Invalid as error:
        assert str(error)
    else:
        assert value.dtype == float and len(value) in (1, len(X))
