"""A study of R replications does about R fits, and how they are divided changes no bit."""

import gc
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy import models
from simstudy.config.reader import read_study
from simstudy.core.batches import GROWING, Batches
from simstudy.core.model import Block
from simstudy.core.streams import Stream
from simstudy.engine import pacing, scheduler
from simstudy.engine.pacing import Queue
from simstudy.engine.plan import Task
from simstudy.engine.worker import compute
from simstudy.store.arrays import MESSAGES
from tests.support import write

PROFILED = {"use": "mle", "interval": "profile", "test": "lr", "null_value": 1}
SURVIVAL = ["arm ~ bernoulli(0.5)", "t ~ censored(weibull(k, exp(b * arm)), upper=2)"]
SLOW = {
    "em": ("gaussian_mixture", 40, ["em", "kmeans"]),
    "simulated": ("poisson_lognormal", 10, [{"use": "simulated_mle", "draws": 4000}]),
    "profile": ("loglogistic", 5, [PROFILED]),
    "profile of a closed form": ("gamma", 8, [PROFILED]),
    "profile of a regression": ("logistic_regression", 20, [PROFILED | {"use": "firth"}]),
    "assumed": ("normal", 6, [{"use": "mle", "assume": "logistic"}]),
    "bootstrap": (
        "gumbel",
        3,
        [{"use": "bootstrap", "of": "mle", "resamples": 9, "interval": "bca"}],
    ),
    "bootstrap of em": ("gaussian_mixture", 15, [{"use": "bootstrap", "of": "em", "resamples": 5}]),
    "jackknife": ("gumbel", 6, [{"use": "jackknife", "of": "mle"}]),
    "formula": ("gumbel", 6, ["mle", {"name": "f", "formula": "mle.loc / mle.scale"}]),
    "statements": (SURVIVAL, 20, [PROFILED]),
}


def config_of(model, n, entries, **keys):
    params = dict(models.find(model).example) if isinstance(model, str) else {"k": 1.5, "b": 0.5}
    return {"model": model, "params": params, "sample_sizes": n, "estimators": entries, **keys}


def job_of(*case):
    (job,) = read_study(config_of(*case)).jobs.values()
    return job


@pytest.mark.parametrize("name", SLOW)
def test_a_slow_fit_has_the_same_numbers_and_messages_in_any_ranges(name):
    job, ranges = job_of(*SLOW[name]), [(0, 1), (1, 2), (2, 9), (9, 70)]
    assert all(each.estimator.rowwise for each in job.sources)
    whole = compute(Task(job, 0, 70, step=70))[0].arrays
    for start, stop in ranges:
        part = compute(Task(job, start, stop, step=70))[0].arrays
        assert part.keys() <= whole.keys()
        for key, array in whole.items():
            blank = np.full(stop - start, None if key[1] in MESSAGES else np.nan)
            np.testing.assert_array_equal(part.get(key, blank), array[start:stop], str(key))


@pytest.mark.parametrize("replications", [2, 37, 300])
def test_a_built_in_search_fits_each_replication_once(monkeypatch, replications):
    fitted = []

    def counting(task):
        (source,) = task.job.sources

        def fit(block, rng):
            fitted.extend(range(rng.position, rng.position + block.rows))
            return source.estimator.fit(block, rng)

        counted = replace(source, estimator=replace(source.estimator, fit=fit))
        return compute(replace(task, job=replace(task.job, sources=(counted,))))

    monkeypatch.setattr(scheduler, "compute", counting)
    simstudy.run(config_of("gaussian_mixture", 40, ["em"], replications=replications), jobs=2)
    assert sorted(fitted) == list(range(replications))


def test_resampling_a_closed_form_stops_after_the_group_that_it_needs():
    job = job_of("normal", 100, [{"use": "bootstrap", "of": "median", "resamples": 200}])
    whole = job.sources[0].estimator.fit(
        job.cell.draw(Stream(job.key), 256), Stream(job.sources[0].stream)
    )
    part = compute(Task(job, 20, 30))[0]
    assert Task(job, 0, 256).end_after(0) == 2**18 // (100 * 200)
    (errors,) = (array for name, array in part.arrays.items() if name[1] == "se")
    np.testing.assert_array_equal(errors, whole.se[20:30, 0])


def test_growing_batches_tile_a_block_with_at_most_a_quarter_to_spare():
    batches = list(GROWING.within((0, 4096)))
    assert [start for start, _ in batches[1:]] == [stop for _, stop in batches[:-1]]
    assert all(stop <= max(1.25 * start, start + 2) for start, stop in batches)
    capped = list(Batches(grow=True, most=5).within((256, 512)))
    assert max(stop - start for start, stop in capped) == 5
    assert all(Batches(True, 5).at(stop - 1, (256, 512)) == (start, stop) for start, stop in capped)


def test_a_growing_batch_stays_near_the_square_root_of_its_position_unless_it_is_given_a_size():
    batches = list(GROWING.within((0, 2**14)))
    assert all(stop - start <= max(2 * start**0.5, 2) for start, stop in batches)
    assert len(batches) <= 2 * 2**7
    assert Batches(grow=True, most=1024).at(4096, (4096, 8192)) == (4096, 5120)


BATCHED = """
    def shifted(x, rng):
        "Its results show how the rows were divided."
        return {"mu": x.mean(1) + rng.random(len(x)), "sigma": 0 * x[:, 0] + len(x)}
"""


def batched_config(tmp_path, replications, batched=True, *others):
    file = write(tmp_path, mine_py=BATCHED)
    entry = {"name": "a", "use": f"{file}:shifted", "batched": batched}
    return config_of("normal", 5, [entry, *others], replications=replications)


def test_the_users_batches_start_small_and_survive_an_extension(tmp_path):
    first = simstudy.run(batched_config(tmp_path, 21), tmp_path / "out", figures=False)
    assert first.estimates(target="sigma").value.tolist() == [2] * 16 + [4] * 5
    longer = simstudy.run(batched_config(tmp_path, 600), tmp_path / "out", figures=False, jobs=1)
    at_once = simstudy.run(batched_config(tmp_path, 600), jobs=2)
    assert longer.estimates().equals(at_once.estimates())
    fields = simstudy.replay(tmp_path / "out", 599).fits["a"]["mu"]
    assert fields["value"] == fields["stored"]


def test_a_run_says_once_that_a_batch_takes_long(tmp_path, monkeypatch):
    monkeypatch.setattr(pacing, "LONG_BATCH_SECONDS", 0)
    results = simstudy.run(batched_config(tmp_path, 100), tmp_path / "out", figures=False)
    assert sum("With `batched: " in each for each in results.remarks) == 1


@pytest.mark.parametrize("batched", [False, True])
def test_replay_gives_the_users_function_one_data_set_beyond_its_trial(tmp_path, batched):
    code = f"""
        def logged(x):
            with open({str(tmp_path / "log")!r}, "a") as log:
                print(x.size // 5, file=log)
            return x.mean(-1)
    """
    entry = {"use": f"{write(tmp_path, mine_py=code)}:logged", "target": "mu", "batched": batched}
    simstudy.run(config_of("normal", 5, [entry], replications=300), tmp_path / "out", figures=False)
    assert 300 < np.loadtxt(tmp_path / "log").sum() <= 1.25 * 300
    (tmp_path / "log").write_text("")
    fields = simstudy.replay(tmp_path / "out", 299).fits["logged"]["mu"]
    assert fields["value"] == fields["stored"]
    assert np.loadtxt(tmp_path / "log").tolist() == [3 if batched else 1, 1]


def test_a_formula_sees_the_estimates_of_entries_with_different_batches(tmp_path):
    resampled = {"name": "b", "use": "bootstrap", "of": "sd", "resamples": 3000}
    formula = {"name": "f", "formula": "a.mu + se(b)"}
    results = simstudy.run(batched_config(tmp_path, 80, 6, resampled, formula))
    assert results.estimates("a", target="sigma").value.max() == 6
    a, b = results.estimates("a", target="mu"), results.estimates("b")
    np.testing.assert_array_equal(results.estimates("f").value, a.value.values + b.se.values)


def test_uniforms_by_position_are_uniform_and_the_same_in_any_range():
    whole = Stream("key").uniforms(2000, 3, "a")
    np.testing.assert_array_equal(Stream("key", 700).uniforms(5, 3, "a"), whole[700:705])
    assert stats.kstest(whole.ravel(), "uniform").pvalue > 1e-4
    other = Stream("key").uniforms(2000, 3, "b")
    assert abs(np.corrcoef(whole.ravel(), other.ravel())[0, 1]) < 4 / np.sqrt(6000)


def durations(job, replications, for_a_call, for_a_row):
    """The seconds of each task that a queue hands out, if a fit takes these times."""
    queue, found = Queue([Task(job, 0, replications)], 1), []
    while task := queue.take(False):
        start, seconds = task.start, 0.0
        while start < task.stop and seconds <= task.seconds:
            rows = min(task.step, task.stop - start)
            start, seconds = start + rows, seconds + for_a_call + for_a_row * rows
        queue.finished(task, start, seconds)
        found.append(seconds)
    return found


@pytest.mark.parametrize("for_a_row", [0.003, 0.2, 30])
def test_work_arrives_about_once_a_second_or_once_a_fit(for_a_row):
    found = durations(job_of(*SLOW["em"]), 3000, 0.002, for_a_row)
    assert np.median(found) <= max(1.01, 1.01 * for_a_row)
    assert max(found) <= 3 * max(1, for_a_row)


def test_a_search_that_costs_the_same_for_many_rows_is_not_paid_for_each():
    assert sum(durations(job_of(*SLOW["em"]), 3000, 3, 0.001)) < 100


def test_rows_that_are_given_back_are_taken_again_in_order():
    queue = Queue([Task(job_of(*SLOW["em"]), 0, 3000)], 2)
    for task in [queue.take(False) for _ in range(4)]:
        queue.finished(task, task.start + 1, 0.5)
    assert queue.take(False).start == 1


@pytest.mark.parametrize("entry", ["mle", PROFILED, {"use": "jackknife", "of": "mle"}])
def test_no_data_outlive_their_task_without_the_garbage_collector(entry):
    def blocks():
        return sum(isinstance(each, Block) for each in gc.get_objects())

    job = job_of("logistic_regression", 20, [entry])
    compute(Task(job, 0, 1))
    gc.collect()
    gc.disable()
    try:
        before = blocks()
        compute(Task(job, 250, 260))
        assert blocks() == before
    finally:
        gc.enable()
