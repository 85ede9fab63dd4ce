"""Statements fitted to given columns, against statsmodels, SciPy and the built-in regressions."""

import numpy as np
import pandas as pd
import pytest
import scipy
import statsmodels.api as sm
from typer.testing import CliRunner

import simstudy
from simstudy.cli import app
from tests.support import write

RNG = np.random.default_rng(3)
X = RNG.normal(size=(150, 2))
ETA, LINEAR = 0.4 + X @ [0.6, -0.3], "a + b * u + c * v"
DESIGN = sm.add_constant(X)
RESPONSES = {
    "normal": ETA + RNG.normal(size=150),
    "binary": 1.0 * (ETA + RNG.normal(size=150) > 0),
    "count": 1.0 * RNG.poisson(np.exp(ETA) * RNG.gamma(2, 0.5, 150)),
    "positive": RNG.gamma(3, np.exp(ETA) / 3),
}
TIMES = {"time": [2, 3, 3, 5, 8, 8, 9, 12, 12, 15], "status": [1, 1, 1, 0, 1, 1, 1, 0, 1, 0]}


def fitted(statement, y):
    found = simstudy.estimate("mle", {"u": X[:, 0], "v": X[:, 1], "y": y}, model=[statement])
    return found if isinstance(found, dict) else {"": found}


def values(estimates, field="value"):
    return [getattr(each, field) for each in estimates.values()]


@pytest.mark.parametrize(
    ("model", "statement", "response"),
    [
        ("linear_regression", f"y ~ normal({LINEAR}, sigma)", "normal"),
        ("logistic_regression", f"y ~ bernoulli(expit({LINEAR}))", "binary"),
        ("poisson_regression", f"y ~ poisson(exp({LINEAR}))", "count"),
    ],
)
def test_the_built_in_regressions_give_the_same_estimates(model, statement, response):
    params = {"intercept": 0, "coefs": [0, 0]} | ({"sigma": 1} if response == "normal" else {})
    built_in = simstudy.estimate("mle", (X, RESPONSES[response]), model=model, params=params)
    written = fitted(statement, RESPONSES[response])
    np.testing.assert_allclose(values(written), values(built_in)[: len(written)], rtol=1e-8)


def test_probit_negative_binomial_and_gamma_regression_agree_with_statsmodels():
    probit = sm.Probit(RESPONSES["binary"], DESIGN).fit(disp=0, tol=1e-12)
    found = fitted(f"y ~ bernoulli(normal_cdf({LINEAR}))", RESPONSES["binary"])
    np.testing.assert_allclose(values(found), probit.params, atol=1e-6)
    np.testing.assert_allclose(values(found, "se"), probit.bse, rtol=1e-4)

    counts = sm.NegativeBinomial(RESPONSES["count"], DESIGN)
    counts = counts.fit(counts.fit(disp=0).params, method="newton", disp=0, tol=1e-12)
    size, *coefs = values(
        fitted(f"y ~ negative_binomial(k, k / (k + exp({LINEAR})))", RESPONSES["count"])
    )
    np.testing.assert_allclose([*coefs, 1 / size], counts.params, atol=1e-6)

    family = sm.families.Gamma(sm.families.links.Log())
    gamma = sm.GLM(RESPONSES["positive"], DESIGN, family).fit(tol=1e-14)
    _, *coefs = values(fitted(f"y ~ gamma(k, exp({LINEAR}) / k)", RESPONSES["positive"]))
    np.testing.assert_allclose(coefs, gamma.params, atol=1e-6)


@pytest.mark.parametrize(
    ("written", "family", "response", "low", "high"),
    [
        ("normal(p, q)", lambda p, q: scipy.stats.norm(p, q), "normal", -0.5, 1.5),
        ("student_t(p, q, 4)", lambda p, q: scipy.stats.t(4, p, q), "normal", -1, 2),
        ("gamma(p, q)", lambda p, q: scipy.stats.gamma(p, scale=q), "positive", 0.5, 3),
        ("weibull(p, q)", lambda p, q: scipy.stats.weibull_min(p, scale=q), "positive", 0.5, 3),
        ("negative_binomial(p, q)", scipy.stats.nbinom, "count", 1, 5),
    ],
)
@pytest.mark.parametrize("wrapper", ["censored", "truncated"])
def test_limits_give_the_likelihood_that_scipy_does(wrapper, written, family, response, low, high):
    y, step = RESPONSES[response], 1 if response == "count" else 0
    y = y.clip(low, high) if wrapper == "censored" else y[(y >= low) & (y <= high)]

    def log_likelihood(params):
        member = family(*params)
        logs = member.logpmf(y) if step else member.logpdf(y)
        if wrapper == "truncated":
            return (logs - np.log(member.cdf(high) - member.cdf(low - step))).sum()
        tails = [member.logcdf(low), member.logsf(high - step)]
        return np.select([y == low, y == high], tails, logs).sum()

    statement = f"y ~ {wrapper}({written}, lower={low}, upper={high})"
    found = simstudy.estimate("mle", y, model=statement)
    assert found["p"].log_likelihood == pytest.approx(log_likelihood(values(found)), abs=1e-8)
    best = scipy.optimize.minimize(
        lambda p: -log_likelihood(p), values(found), method="Nelder-Mead"
    )
    assert -best.fun < found["p"].log_likelihood + 1e-6


@pytest.mark.parametrize(
    ("data", "limits"),
    [
        (TIMES, ", observed=status"),
        ({"time": ["2", "3", "3", "5+", "8", "8", "9", "12+", "12", "15+"]}, ""),
        (TIMES | {"end": [20, 20, 20, 5, 20, 20, 20, 12, 20, 15]}, ", upper=end"),
    ],
)
def test_a_censored_weibull_agrees_with_the_survival_package_of_r(data, limits):
    found = simstudy.estimate("mle", data, model=f"time ~ censored(weibull(shape, scale){limits})")
    np.testing.assert_allclose(values(found), [1.559669, 10.476294], atol=1e-6)


def test_fit_takes_statements_and_a_file_with_censored_times(tmp_path):
    pd.DataFrame(TIMES).to_csv(file := tmp_path / "times.csv", index=False)
    model = write(tmp_path, m_yaml="model: time ~ censored(exponential(rate), observed=status)")
    words = ["fit", file, "--model", model, "--out", tmp_path / "out", "--replications", 200]
    done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert pd.read_csv(tmp_path / "out" / "fit.csv").estimate[0] == pytest.approx(7 / 77)
    assert (tmp_path / "out" / "figures" / "likelihood.png").exists()


def test_a_column_called_n_is_not_the_sample_size():
    found = simstudy.estimate("mle", {"n": [5, 6, 7], "y": [1, 2, 3]}, model="y ~ binomial(n, p)")
    assert found.value == pytest.approx(6 / 18)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("time ~ bernoulli(p)", "row 1: time is 2; it lies outside the support of bernoulli"),
        ("time ~ normal(a + b * stauts, s)", "nothing identifies a, b, stauts.*time, status"),
        ("u ~ normal(0, 1); time ~ normal(u, s)", "hidden variable"),
        (
            "time ~ censored(exponential(r), upper=10)",
            "row 8: time is 12; it lies beyond the limit",
        ),
        ("time ~ censored(exponential(r))", "observed=status"),
        ("z = log(time); z ~ normal(m, s)", "another statement defines z.*lognormal"),
        ("time ~ binomial(m, p)", "m is not a column, and cannot be estimated"),
    ],
)
def test_data_that_do_not_suit_the_statements_are_refused(model, words):
    with pytest.raises(simstudy.InputError, match=words):
        simstudy.estimate("mle", TIMES, model=model)


@pytest.mark.parametrize(
    ("statement", "family", "response"),
    [
        ("bernoulli(normal_cdf(a + b * x))", sm.families.Binomial(sm.families.links.Probit()), 1),
        ("poisson((a + b * x)^2)", sm.families.Poisson(sm.families.links.Sqrt()), 9),
        ("exponential(exp(a + b * x))", sm.families.Gamma(sm.families.links.Log()), np.inf),
    ],
)
def test_the_score_test_uses_the_expected_information_given_the_covariates(
    statement, family, response
):
    rng = np.random.default_rng(3)
    x, y = rng.uniform(size=30), rng.exponential(2, 30)
    y = y if response == np.inf else y.round().clip(max=response)
    score = (x - x.mean()) @ (y - y.mean())
    statistic = score**2 / (30 * x.var() * family.variance(y.mean()))
    options = {"target": "b", "test": "score", "start": {"a": 1}}
    found = simstudy.estimate("mle", {"x": x, "y": y}, model=f"y ~ {statement}", **options)
    assert found.p_value == pytest.approx(scipy.stats.chi2.sf(statistic, 1), rel=1e-5)


def test_the_score_test_of_categories_is_pearsons():
    counts = [10, 3, 7]
    options = {"model": "y ~ categorical([p, q, 1 - p - q])", "test": "score"}
    options["hypothesis"] = ["p == 0.25", "q == 0.5"]
    found = simstudy.estimate("mle", {"y": np.repeat([0, 1, 2], counts)}, **options)
    expected = scipy.stats.chisquare(counts, [5, 10, 5]).pvalue
    assert found.p_value == pytest.approx(expected)
