"""Textbook problems, written as they are printed and without the bounds that go without saying."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import simstudy
from simstudy import InputError, SimstudyError
from tests.support import fit, study


def estimates(model, params, x):
    return fit(model, params, "mle", x)


@pytest.mark.parametrize("n", [2, 30])
@pytest.mark.parametrize(
    ("density", "support", "truth", "ends", "mle"),
    [
        ("log(1 / t)", ["t", "2 * t"], 3, (3, 6), lambda x: x.max(1) / 2),
        ("log(1 / (2 * t))", ["-t", "t"], 3, (-3, 3), lambda x: np.abs(x).max(1)),
        ("log(t) - log(2)", ["-1 / t", "1 / t"], 4, (-0.25, 0.25), lambda x: 1 / np.abs(x).max(1)),
        (
            "-log(3 * t)",
            ["-2 * t", "t"],
            1e-6,
            (-2e-6, 1e-6),
            lambda x: np.maximum(x, -x / 2).max(1),
        ),
    ],
)
def test_one_param_may_move_both_ends_of_the_support(density, support, truth, ends, mle, n):
    model = {"log_density": density, "support": support}
    x = np.random.default_rng(0).uniform(*ends, (100, n))
    np.testing.assert_allclose(estimates(model, {"t": truth}, x).value.ravel(), mle(x), rtol=1e-9)


@pytest.mark.parametrize(
    ("density", "param", "reference", "unit"),
    [
        ("log(choose(2000, x) * p^x * (1 - p)^(2000 - x))", 0.4, stats.binom(2000, 0.4), 2000),
        ("log(p^x * exp(-p) / factorial(x))", 800, stats.poisson(800), 1),
    ],
)
def test_a_power_of_a_param_does_not_overflow(density, param, reference, unit):
    model = {"log_density": density, "support": list(reference.support()), "discrete": True}
    x = reference.rvs((20, 10), random_state=0)
    np.testing.assert_allclose(estimates(model, {"p": param}, x).value.ravel(), x.mean(1) / unit)


def test_a_uniform_of_known_width_has_no_single_maximum():
    model = {"log_density": "0", "support": ["t - 1 / 2", "t + 1 / 2"]}
    failures = study(model, {"t": 3}, 30, ["mle"], replications=100).failures
    assert failures["count"].tolist() == [100]
    assert "not unique" in failures.message[0]


def test_data_that_are_wider_than_the_support_have_no_fit():
    with pytest.raises(SimstudyError, match="finite likelihood"):
        simstudy.fit([1, 2, 3, 9], "scipy.uniform", fixed={"scale": 5}, replications=20, jobs=1)


def test_an_even_power_leaves_its_base_any_sign():
    density = "log(t^(2 * x) * exp(-t^2) / factorial(x))"
    model = {"log_density": density, "support": [0, "inf"], "discrete": True}
    assert study(model, {"t": -2}, 5, ["mean"], replications=20).summary.truth[0] == pytest.approx(
        4
    )


def test_bounds_are_asked_for_if_fits_run_off_where_there_is_no_density():
    density = "log(t * (x == 1) + (1 - t) * (x == 2))"
    model = {"log_density": density, "support": [1, 2], "discrete": True}
    with pytest.raises(InputError, match=r"give `bounds`.*up to t = 0"):
        study(model, {"t": 0.1}, 10, ["mle"], replications=20)


def test_a_param_within_a_binomial_coefficient_is_fitted():
    density = "log(choose(k, x) * choose(200 - k, 10 - x) / choose(200, 10))"
    model = {"log_density": density, "support": [0, 10], "discrete": True}
    x = np.array([3, 5, 4, 2, 6])

    def loss(k):
        return -np.log(special.binom(k, x) * special.binom(200 - k, 10 - x)).sum()

    best = optimize.minimize_scalar(loss, bounds=(10, 190)).x
    assert estimates(model, {"k": 80}, x).value.ravel() == pytest.approx([best], rel=1e-5)


def test_hardy_weinberg_proportions_are_identified():
    entry = {"use": "mle", "constraints": "probs[1]^2 == 4 * probs[0] * probs[2]"}
    estimators = [entry, {"name": "genes", "formula": "(mean(x) / 2)^2", "target": "probs[2]"}]
    found = study("categorical", {"probs": [0.25, 0.5, 0.25]}, 30, estimators, replications=100)
    ours, theirs = (found.estimates(estimator=e, target="probs[2]").value for e in ("mle", "genes"))
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_the_die_of_greatest_entropy_with_a_given_mean():
    faces = np.arange(1, 7)
    tilt = optimize.brentq(lambda t: special.softmax(t * faces) @ faces - 4.5, 0, 1)
    constraints = ["sum(p) == 1", "sum(p * [1, 2, 3, 4, 5, 6]) == 4.5"]
    found = simstudy.maximize(
        "-sum(p * log(p))", {"p": [0.1, 0.2, 0.3, 0.2, 0.1, 0.1]}, constraints
    )
    np.testing.assert_allclose(found.point["p"], special.softmax(tilt * faces), rtol=1e-8)
    assert found.multipliers[1] == pytest.approx(-tilt)


def test_e_is_not_taken_for_a_param():
    written = {"log_density": "log(t * e^(-t * x))", "support": [0, "inf"]}
    with pytest.raises(InputError, match=r"write exp\(u\) for e\^u"):
        study("exponential", {"rate": 2}, 10, [{"use": "mle", "assume": written}])
