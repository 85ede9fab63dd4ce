"""The forecast of a study, and the default length of the study behind `fit`."""

import numpy as np
import pytest

import simstudy
from simstudy.api import fit_simulation
from simstudy.engine import machine, scheduler, worker
from tests.support import write

NORMAL = {"model": "normal", "params": {"mu": 0, "sigma": 1}, "estimators": ["mean"]}


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/jobs/7", {"jobs/7/memory.max": "max", "jobs/memory.max": "100000000"}),
        ("0::/", {"memory.max": "100000000\n"}),
        ("3:cpu:/\n2:memory:/docker/a", {"memory/memory.limit_in_bytes": "100000000"}),
    ],
)
def test_a_study_beyond_a_containers_memory_is_refused(tmp_path, monkeypatch, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "GROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    with pytest.raises(simstudy.InputError, match=r"container has 100\.0 MB"):
        simstudy.run(NORMAL | {"sample_sizes": 5})


@pytest.fixture
def pretend(monkeypatch):
    """Makes tasks report that a replication took some seconds for each observation."""

    def set_pace(seconds, warming_up=0.0):
        calls = []

        def compute(task):
            part, _ = worker.compute(task)
            calls.append(task)
            return part, seconds * task.job.cell.n * part.rows + warming_up * (len(calls) == 1)

        monkeypatch.setattr(scheduler, "compute", compute)

    return set_pace


def test_the_time_follows_the_size_of_the_data_and_leaves_out_warming_up(pretend):
    pretend(1e-7, warming_up=3)
    sizes = list(range(100, 4100, 100))
    config = NORMAL | {"sample_sizes": sizes, "replications": 100_000}
    expected = 1e-7 * sum(sizes) * 100_000
    assert simstudy.dry_run(config, jobs=1).seconds == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("timeout", [None, 60])
def test_what_a_worker_process_does_only_once_is_not_charged_to_each_fit(tmp_path, timeout):
    code = """
        import functools, time

        @functools.cache
        def prepare():
            time.sleep(0.3)

        def f(x):
            prepare()
            return x[0]
    """
    entry = {"use": f"{write(tmp_path, mine_py=code)}:f", "target": "mean", "timeout": timeout}
    config = NORMAL | {"sample_sizes": 5, "estimators": [entry], "replications": 15}
    forecast = simstudy.dry_run(config, jobs=1)
    assert forecast.seconds - forecast.fixed_seconds < 15 * 0.3 / 2


def test_fit_simulates_as_many_data_sets_as_there_is_time_for_and_says_so(pretend):
    x = np.random.default_rng(1).gumbel(size=10)
    pretend(0.01)
    fitted = simstudy.fit(x, "gumbel", jobs=1, figures=False)
    assert fitted.simulation.findings.done == [fit_simulation.SECONDS * 10]
    assert "so 300 were simulated" in repr(fitted)
    given = simstudy.fit(x, "gumbel", jobs=1, replications=400, figures=False)
    assert given.simulation.findings.done == [400] and "were simulated" not in repr(given)
