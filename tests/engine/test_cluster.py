"""Real Dask schedulers and workers on loopback."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from distributed import LocalCluster

import simstudy
from simstudy import SimstudyError
from simstudy.engine import cluster
from tests.support import write

FILES = {
    "weights_txt": "0.25",
    "neighbour_py": """
        from pathlib import Path
        WEIGHT = float(Path(__file__).with_name("weights.txt").read_text())
    """,
    "mine_py": """
        import os, threading, time
        import numpy as np
        from neighbour import WEIGHT

        def shrunk(x):
            if "Dask" in threading.current_thread().name:
                assert "project" not in __file__, "the worker read the client's disk"
                time.sleep(0.005)
            return WEIGHT * x.mean() + np.random.normal()

        def clipped(x):
            return min(x[0], float(os.environ["CUT"]))
    """,
    "study_yaml": """
        model: normal
        params: {mu: 0, sigma: 1}
        sample_sizes: [5, 200]
        replications: 300
        estimators: [mle, {use: "mine.py:shrunk", target: mean}]
    """,
}
MANY_CELLS = {
    "model": "exponential",
    "params": {"rate": 1},
    "sample_sizes": list(range(2, 50)),
    "replications": 100,
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    write(folder, **FILES)
    return folder


class Processes:
    """A scheduler with one worker of one thread, to which more can be added."""

    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.scheduler = self.start("scheduler", "--port", "0")
        self.add_worker()

    def start(self, *words):
        common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *words, *common, "--scheduler-file", "scheduler.json"],
            cwd=self.folder,
            env=os.environ | {"CUT": "3"},
            stderr=subprocess.DEVNULL,
        )
        self.started.append(process)
        return process

    def add_worker(self):
        return self.start("worker", "--nthreads", "1", "--no-nanny")

    @property
    def address(self):
        file = self.folder / "scheduler.json"
        while not (file.exists() and file.read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        return json.loads(file.read_text())["address"]

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with closing(Processes(tmp_path_factory.mktemp("cluster"))) as started:
        yield started


@pytest.fixture
def threads():
    """Two workers in this process, whose tasks a test can watch."""
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as started:
        yield started


def run(project, out, **options):
    return simstudy.run(project / "study.yaml", project / out, figures=False, **options)


def test_one_worker_that_is_lost_and_replaced_gives_the_local_bytes(project, processes):
    before, lost = Path.cwd(), [processes.started[-1]]

    def replace_the_worker(share, seconds):
        if lost:
            lost.pop().kill()
            processes.add_worker()

    run(project, "remote", scheduler=processes.address, progress=replace_the_worker)
    run(project, "local")
    assert Path.cwd() == before and not lost
    local = (project / "local/summary.csv").read_bytes()
    assert (project / "remote/summary.csv").read_bytes() == local
    assert run(project, "remote").remarks == ["Reused 1,200 of 1,200 fits from earlier runs."]


def test_a_worker_with_another_value_of_a_variable_is_refused(project, processes, monkeypatch):
    monkeypatch.setenv("CUT", "2")
    write(project, study_yaml=FILES["study_yaml"].replace("shrunk", "clipped"))
    with pytest.raises(SimstudyError, match=r"a worker differs .* environment variable CUT"):
        run(project, "out", scheduler=processes.address)
    assert run(project, "out").estimates("clipped").value.max() <= 2


def test_a_worker_with_another_python_is_refused(tmp_path, processes, monkeypatch):
    software = cluster._software() | {"Python": "3.99"}
    monkeypatch.setattr(cluster, "_software", lambda: software)
    with pytest.raises(SimstudyError, match=r"a worker has Python 3\.\d+, and this .* 3\.99"):
        simstudy.run(MANY_CELLS, tmp_path, figures=False, scheduler=processes.address)


def test_when_the_scheduler_dies_the_work_is_kept(tmp_path):
    with closing(Processes(tmp_path)) as own, pytest.raises(SimstudyError, match="was lost"):
        options = {"scheduler": own.address, "progress": lambda *_: own.scheduler.kill()}
        simstudy.run(MANY_CELLS, tmp_path / "out", figures=False, **options)
    assert simstudy.run(MANY_CELLS, tmp_path / "out", figures=False).remarks[0].startswith("Reused")


def test_workers_that_join_later_are_all_used(threads, monkeypatch):
    compute, busy, all_busy = cluster.compute, set(), threading.Event()

    def held_until_all_are_busy(task):
        busy.add(threading.get_ident())
        if len(busy) == 16:
            all_busy.set()
        all_busy.wait(30)
        return compute(task)

    def grow_once_two_are_busy():
        while len(busy) < 2 and not all_busy.is_set():
            time.sleep(0.01)
        threads.scale(16)

    monkeypatch.setattr(cluster, "compute", held_until_all_are_busy)
    threading.Thread(target=grow_once_two_are_busy, daemon=True).start()
    simstudy.run(MANY_CELLS, scheduler=threads.scheduler_address, patience=25)
    assert all_busy.is_set()


def test_a_stall_ends_the_run_with_the_work_kept(tmp_path, threads, monkeypatch):
    compute, released = cluster.compute, threading.Event()

    def stuck_in_one_cell(task):
        released.wait(60 if task.job.cell.n == 30 else 0)
        return compute(task)

    simstudy.run(MANY_CELLS | {"sample_sizes": 2})  # loads what the workers will need
    monkeypatch.setattr(cluster, "compute", stuck_in_one_cell)
    with pytest.raises(SimstudyError, match="stalled"):
        address = threads.scheduler_address
        simstudy.run(MANY_CELLS, tmp_path, figures=False, scheduler=address, patience=2)
    released.set()
    assert simstudy.run(MANY_CELLS, tmp_path, figures=False).remarks[0].startswith("Reused")


def test_a_timeout_is_a_config_error_on_a_cluster(project):
    write(project, study_yaml=FILES["study_yaml"].replace("mean}", "mean, timeout: 5}"))
    with pytest.raises(simstudy.InputError, match=r"study\.yaml:5: a timeout cannot be enforced"):
        simstudy.run(project / "study.yaml", scheduler="tcp://127.0.0.1:1")
