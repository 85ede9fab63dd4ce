"""Scheduling, neighbours and reuse never change a number."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy.core.streams import Stream
from simstudy.engine import pacing, plan
from tests.support import assert_agrees, bound, row, study

CONFIG = {
    "model": "normal",
    "params": {"mu": 1, "sigma": [1, 2]},
    "sample_sizes": [3, 300],
    "replications": 9000,
    "estimators": ["mean", "mle", {"name": "f", "formula": "mean(x^2)", "target": "variance"}],
}


def summary(folder, config=CONFIG, **options):
    results = simstudy.run(config, folder, figures=False, **options)
    return (folder / "summary.csv").read_bytes(), " ".join(results.remarks)


def test_the_bytes_are_the_same_for_any_workers_and_task_sizes(tmp_path, monkeypatch):
    config = CONFIG | {"replications": 60_000}
    expected, _ = summary(tmp_path / "one", config, jobs=1)
    assert summary(tmp_path / "two", config, jobs=2)[0] == expected
    monkeypatch.setattr(pacing, "TASK_BYTES", 100_000)
    assert summary(tmp_path / "small", config, jobs=3)[0] == expected


def test_other_cells_estimators_and_replications_leave_estimates_as_they_were():
    alone = study("normal", {"sigma": 2.0, "mu": 1}, 300, ["mle"], replications=700).estimates()
    among = simstudy.run(CONFIG).estimates("mle", n=300, scenario="sigma=2")
    np.testing.assert_array_equal(among[among.replication < 700].value, alone.value)


def test_seeds_and_cells_get_unrelated_data():
    means = [
        study("normal", {"mu": mu, "sigma": 1}, 4, ["mean"], seed=seed).estimates().value
        for mu, seed in [(0, 0), (0, 1), (0, 2**32), (1, 0)]
    ]
    correlations = np.corrcoef(means)[np.triu_indices(4, 1)]
    assert np.abs(correlations).max() < 4 / np.sqrt(10_000)
    assert means[0].is_unique


def test_neighbouring_positions_start_unrelated_streams():
    firsts = np.array([Stream("key", position).random(2) for position in range(4000)])
    assert stats.kstest(firsts.ravel(), "uniform").pvalue > 1e-4
    assert abs(np.corrcoef(firsts[1:, 0], firsts[:-1, 0])[0, 1]) < 4 / np.sqrt(4000)


@pytest.mark.parametrize(
    ("before", "reused"),
    [
        ({"replications": 1000}, "12,000"),
        ({"sample_sizes": 3}, "54,000"),
        ({"estimators": ["mle"]}, "36,000"),
        (
            {"estimators": [{"name": "f", "formula": "x[0]", "target": "variance"}, "mean"]},
            "36,000",
        ),
        ({"replications": 20_000, "title": "another"}, "108,000"),
        ({"level": 0.9}, None),
    ],
)
def test_only_the_new_part_is_computed_and_the_bytes_are_those_of_one_run(tmp_path, before, reused):
    summary(tmp_path / "grown", CONFIG | before)
    found, remarks = summary(tmp_path / "grown")
    assert found == summary(tmp_path / "whole")[0]
    said = remarks.partition("Reused ")[2]
    assert said == (f"{reused} of 108,000 fits from earlier runs." if reused else "")


def test_work_that_is_no_longer_named_is_kept_until_it_is_pruned(tmp_path):
    smaller = CONFIG | {"sample_sizes": 3, "estimators": ["mean"]}
    expected, _ = summary(tmp_path)
    summary(tmp_path, smaller)
    assert "Reused 108,000 of" in summary(tmp_path)[1]
    summary(tmp_path, smaller, prune=True)
    assert summary(tmp_path) == (expected, "Reused 18,000 of 108,000 fits from earlier runs.")
    found, remarks = summary(tmp_path, fresh=True)
    assert found == expected and remarks.startswith("--fresh removed") and "Reused" not in remarks


def test_loading_gives_what_the_run_gave(tmp_path):
    ran = simstudy.run(CONFIG, tmp_path, figures=False)
    pd.testing.assert_frame_equal(simstudy.load(tmp_path).summary, ran.summary, check_exact=True)
    written = pd.read_csv(tmp_path / "summary.csv", dtype=str)
    np.testing.assert_array_equal([float(each) for each in written.value], ran.summary.value)


def test_an_undefined_cell_has_its_reason_and_the_others_run():
    results = study("normal", {"mu": 0, "sigma": 1}, [1, 2], ["var_unbiased", "mean"])
    assert "n of at least 2" in row(results, "bias", estimator="var_unbiased", n=1).note
    assert row(results, "failure_rate", estimator="var_unbiased", n=1).value == 1
    assert row(results, "bias", estimator="var_unbiased", n=2).used == 10_000
    assert row(results, "bias", estimator="mean", n=1).used == 10_000


def test_a_precision_stops_each_cell_at_the_same_place_whatever_was_stored(tmp_path):
    config = CONFIG | {"estimators": ["mean"], "precision": {"bias": 0.005}, "replications": 20_000}
    expected, _ = summary(tmp_path / "whole", config, jobs=1)
    summary(tmp_path / "begun", CONFIG | {"replications": 7777})
    assert summary(tmp_path / "begun", config, jobs=2)[0] == expected
    results = simstudy.load(tmp_path / "begun")
    # σ²/(n · 0.005²) replications are needed: 13,333 for σ = 1 and 53,333 for σ = 2.
    assert 13_000 < row(results, "bias", n=3, sigma=1).used < 16_000
    assert row(results, "bias", n=3, sigma=2).used == 20_000
    assert "At the cap before reaching the precision: sigma=2, n=3." in repr(results)


def test_a_variance_beyond_floating_point_is_blank_and_not_called_heavy():
    results = study("normal", {"mu": 0, "sigma": 1e100}, 5, ["var_mle"])
    assert np.isnan(row(results, "mse").value) and "too large" in row(results, "mse").note
    assert_agrees(row(results, "bias"), -1e200 / 5)
    assert row(results, "bias").note == ""


@pytest.mark.parametrize("n", [1, 1000, 70_000, 10**6])
def test_blocks_tile_the_replications_wherever_one_is_looked_up(n):
    cell, position = bound("normal", {"mu": 0, "sigma": 1}, n, "mean")[0], 0
    for _ in range(1200):
        start, stop = plan.block_at(cell, position)
        assert start == position and plan.block_at(cell, stop - 1) == (start, stop)
        assert (stop - start) * n <= max(2 * plan.BLOCK_VALUES, n)
        position = stop


def test_a_shorter_run_ignores_a_field_that_only_later_replications_have(tmp_path):
    def seldom_sure(x):
        return simstudy.Estimate(x[0], se=1.0) if x[0] > 3 else x[0]

    config = {"model": "normal", "params": {"mu": 0, "sigma": 1}, "sample_sizes": 1}
    config["estimators"] = [{"use": seldom_sure, "target": "mu"}]

    def run(replications):
        return simstudy.run(config, tmp_path, replications=replications, jobs=1, figures=False)

    short = run(2).summary
    assert "coverage" not in set(short.measure)
    assert "coverage" in set(run(8000).summary.measure)
    pd.testing.assert_frame_equal(run(2).summary, short)
