import numpy as np
import pytest

import simstudy
from simstudy.errors import InputError
from tests.calibration import calibrate_errors
from tests.support import row, study

NORMAL = ("normal", {"mu": 0, "sigma": 1})
CAP = {"replications": 10**6}


def test_each_cell_stops_near_the_replications_that_theory_asks_for():
    results = study(*NORMAL, [1, 4, 1000], ["mean"], precision={"bias": 0.005}, **CAP)
    found = results.summary.query("measure == 'bias'")
    assert (found.mcse <= 0.005).all()
    # The mean's variance is 1/n; the last cell stops at the minimum.
    assert list(found.used) == pytest.approx([40_000, 10_000, 1000], rel=0.25)


def test_a_cell_stops_at_the_same_replication_whatever_is_stored_and_for_any_jobs(tmp_path):
    config = {"model": NORMAL[0], "params": NORMAL[1], "sample_sizes": 5, "estimators": ["mean"]}
    adaptive = config | CAP | {"precision": {"coverage": 0.002, "mse": 0.003}}
    simstudy.run(config | {"replications": 100_000}, tmp_path, jobs=1, figures=False)
    resumed = simstudy.run(adaptive, tmp_path, jobs=2, figures=False)
    assert resumed.summary.equals(simstudy.run(adaptive, jobs=1).summary)
    assert row(resumed, "coverage").used < 20_000


def test_a_cell_that_hits_the_cap_says_so():
    results = study(*NORMAL, [1, 1000], ["mean"], precision={"bias": 0.005}, replications=3000)
    assert row(results, "bias", n=1).note == "the cell reached the cap of 3000 replications"
    assert row(results, "bias", n=1000).note == ""


@pytest.mark.parametrize(
    ("model", "params", "entry"),
    [
        ("bernoulli", {"p": 1e-7}, "mle"),
        ("cauchy", {"loc": 0, "scale": 1e-9}, {"use": "mean", "target": "median"}),
    ],
)
def test_a_small_mcse_from_a_rare_event_or_heavy_tails_stops_nothing(model, params, entry):
    results = study(model, params, 2, [entry], precision={"bias": 0.01}, replications=20_000)
    assert row(results, "bias").used == 20_000


def test_an_estimator_that_always_fails_holds_nothing_up():
    results = study(*NORMAL, 1, ["mean", "var_unbiased"], precision={"bias": 0.1}, **CAP)
    assert row(results, "bias", estimator="mean").used == 1000


def test_stopped_intervals_cover_the_exact_bias():
    covered = [share for share, _ in calibrate_errors.stopped_bias(100).values()]
    assert min(covered) > 0.95 - 4 * np.sqrt(0.95 * 0.05 / 100)


@pytest.mark.parametrize(
    ("name", "message"),
    [("bais", "did you mean 'bias'"), ("kurtosis", "lower bound"), ("coverage", "an interval")],
)
def test_a_measure_that_cannot_stop_a_run_is_a_config_error(name, message):
    with pytest.raises(InputError, match=message):
        study(*NORMAL, 5, ["median"], precision={name: 0.01})
