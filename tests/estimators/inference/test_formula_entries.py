"""Formula entries with their own uncertainty, on earlier estimators, and with no target."""

import numpy as np
import pytest

from simstudy.errors import InputError
from tests.support import assert_agrees, row, study

NORMAL = ("normal", {"mu": 1, "sigma": 2})


def test_a_written_t_interval_and_test_equal_the_built_in_one():
    half = "quantile(student_t(df=n - 1, loc=0, scale=1), (1 + level) / 2) * se"
    entry = {
        "name": "written",
        "formula": "mean(x)",
        "se": "sd(x) / sqrt(n)",
        "lower": f"value - {half}",
        "upper": f"value + {half}",
        "p_value": "2 * cdf(student_t(df=n - 1, loc=0, scale=1), -abs(value / se))",
        "target": "mean",
    }
    results = study(*NORMAL, 6, ["mean", entry], replications=2000)
    for measure in ("mean_se", "coverage", "interval_width", "rejection"):
        own, built_in = (row(results, measure, estimator=name) for name in ("written", "mean"))
        assert own.value == pytest.approx(built_in.value)
    assert_agrees(row(results, "coverage", estimator="written"), 0.95)


def test_a_formula_sees_the_very_estimates_of_earlier_entries():
    entries = [
        "mle",
        {"name": "boot", "use": "bootstrap", "of": "median", "resamples": 30},
        {"name": "pivot", "formula": "(mle.mu - mu) / se(mle.mu)"},
        {"name": "width", "formula": "upper(boot) - lower(boot)"},
        {"name": "twice", "formula": "2 * pivot"},
    ]
    results = study(*NORMAL, 8, entries, replications=300)
    mu, boot = results.estimates(target="mu"), results.estimates(estimator="boot")
    found = {e["name"]: results.estimates(estimator=e["name"]).value for e in entries[2:]}
    np.testing.assert_allclose(found["twice"], 2 * (mu.value - 1) / mu.se)
    np.testing.assert_allclose(found["width"], boot.upper - boot.lower)
    measures = set(results.summary.measure[results.summary.estimator == "pivot"])
    assert {"mean", "variance"} <= measures and not {"bias", "mse"} & measures


def test_a_formula_fails_where_its_estimator_does():
    entries = ["mle", {"name": "odds", "formula": "exp(mle)", "target": "exp(coefs[0])"}]
    results = study("logistic_regression", {"coefs": [2]}, 6, entries, replications=300)
    rates = [row(results, "failure_rate", estimator=name).value for name in ("mle", "odds")]
    assert rates[0] == rates[1] > 0
    assert results.failures.message.str.startswith("mle failed: the data are separated").any()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"formula": "2 * mle"}, "name one, as in mle.mu"),
        ({"formula": "mle.sigm"}, "did you mean 'sigma'"),
        ({"formula": "p_value(mle.mu)"}, "mle gives no p_value"),
        ({"formula": "mean(x)", "se": "sd(z)"}, "unknown name 'z'"),
        ({"formula": "mean(x)", "se": "x"}, "gives 8 numbers"),
    ],
)
def test_a_mistake_in_a_formula_entry_is_named(entry, message):
    with pytest.raises(InputError, match=message):
        study(*NORMAL, 8, ["mle", entry])
