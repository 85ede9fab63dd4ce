"""What a new user types by mistake is either understood or answered with what to write."""

import pytest

import simstudy
from simstudy import InputError
from simstudy.catalogue.listing import listing
from simstudy.errors import misspelt
from tests.support import study, write

NORMAL = {"model": "normal", "params": {"mu": 1, "sigma": 2}, "sample_sizes": 4}


@pytest.mark.parametrize(
    ("typed", "known", "meant"),
    [
        ("bernouli", "bernoulli", True),
        ("replicatoins", "replications", True),
        ("exponnental", "exponential", True),
        ("Sigma", "sigma", True),
        ("mel", "mle", True),
        ("binomial", "multinomial", False),
        ("test", "target", False),
        ("mse", "mle", False),
        ("mean", "median", False),
        ("sigma2", "sigma", False),
        ("lognormal", "normal", False),
        ("unbiased", "biased", False),
    ],
)
def test_only_a_slip_of_the_fingers_gets_a_suggestion(typed, known, meant):
    assert misspelt(typed, [known]) == (known if meant else None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": "survival"}, r"statements.*scipy\.NAME.*log_density"),
        ({"model": "regression"}, "such as linear_regression"),
        ({"model": "skewnorm"}, r"scipy\.skewnorm"),
        ({"model": "normal(0, 1)"}, "`model: normal` with its values under `params`"),
        ({"truth": {"v": "mu(1-mu)"}}, r"write mu \* \(1 - mu\)"),
        ({"truth": {"v": "e^mu"}}, r"exp\(x\)"),
        ({"estimators": [{"formula": "1 / xbar", "target": "mu"}]}, r"write mean\(x\)"),
        ({"estimators": [{"formula": "std(x)", "target": "sd"}]}, r"write sd\(x\)"),
        ({"claims": ["var(mle) == mu(1-mu) / n"]}, r"write mu \* \(1 - mu\)"),
        ({"params": {"mu": "beta(2, 2)", "sigma": 1}}, r'draw: "beta\(2, 2\)"'),
        ({"params": {"mu": 0, "sigma": 1, "n": 5}}, "goes in sample_sizes"),
        ({"claims": ["bias(mle) = 0"]}, "write == to compare"),
        ({"claims": ["E((mle - mu)^2) < 1"]}, "E takes an estimator alone"),
    ],
)
def test_a_mistake_is_answered_with_what_to_write(changes, message):
    with pytest.raises(InputError, match=message):
        simstudy.dry_run(NORMAL | changes)


def test_a_claim_may_be_written_as_on_the_blackboard():
    claims = [
        {"claim": "E(mean) == mu", "within": 0.1},
        {"claim": "E[mean] > quantile(normal(mu, sigma=sigma), 0.4)"},
        {"claim": "var(mean) == sigma^2 / n", "within": 0.1},
        {"claim": "sd(mean) > sigma"},
    ]
    verdicts = study(**NORMAL, estimators=["mean"], claims=claims).claims.verdict
    assert list(verdicts) == ["supported"] * 3 + ["refuted"]


@pytest.mark.parametrize("parameters", ["n, mu", "mu, n", "n"])
def test_a_model_function_without_rng_is_shown_its_signature(tmp_path, parameters):
    config = "{model: 'm.py:draw', params: {mu: 0}, sample_sizes: 3, estimators: [mean]}"
    path = write(tmp_path, m_py=f"def draw({parameters}):\n    return [0] * n\n", s_yaml=config)
    with pytest.raises(InputError, match=r"write def draw\(rng, n(, mu)?\), and draw from"):
        simstudy.dry_run(path)


def test_a_scipy_distribution_is_listed():
    assert "p in scipy.stats.geom" in listing("scipy.geom")
