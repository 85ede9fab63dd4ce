"""A real Dask scheduler and two workers on loopback."""

import json
import os
import subprocess
import sys
import time

import pytest

import simstudy
from tests.support import COMMAND, command, write

FILES = {
    "weights_txt": "0.25",
    "neighbour_py": """
        from pathlib import Path
        WEIGHT = float(Path(__file__).with_name("weights.txt").read_text())
    """,
    "mine_py": """
        import os, time
        import numpy as np
        from neighbour import WEIGHT

        def shrunk(x):
            if "ON_THE_CLUSTER" in os.environ:
                assert "project" not in __file__, "the worker read the client's disk"
                time.sleep(0.005)
            return WEIGHT * x.mean() + np.random.normal()

        def stuck(x):
            time.sleep(20 * ("ON_THE_CLUSTER" in os.environ and x[0] > 2.5))
            return 0
    """,
    "study_yaml": """
        model: normal
        params: {mu: 0, sigma: 1}
        sample_sizes: [5, 200]
        replications: 1000
        estimators: [mle, {use: "mine.py:shrunk", target: mean}]
    """,
}


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    write(folder, **FILES)
    return folder


@pytest.fixture
def cluster(tmp_path):
    def start(*words):
        common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *words, *common, "--scheduler-file", "scheduler.json"],
            cwd=tmp_path,
            env=os.environ | {"ON_THE_CLUSTER": "1"},
            stderr=subprocess.DEVNULL,
        )

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        while not (file := tmp_path / "scheduler.json").exists() or not file.read_text().endswith(
            "}"
        ):
            assert processes[0].poll() is None
            time.sleep(0.05)
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.parametrize("killed", [False, True])
def test_a_cluster_gives_the_local_bytes(project, cluster, killed):
    address, workers = cluster
    words = ["run", "study.yaml", "--no-figures", "--out", "remote", "--scheduler", address]
    process = subprocess.Popen([*COMMAND, *words], cwd=project, stdout=subprocess.DEVNULL)
    if killed:
        while process.poll() is None and len(list(project.glob("remote/*/*/*.parquet"))) < 12:
            time.sleep(0.01)
        assert process.poll() is None
        workers[0].kill()
    assert process.wait(120) == 0
    simstudy.run(project / "study.yaml", project / "local", figures=False)
    local = (project / "local/summary.csv").read_bytes()
    assert (project / "remote/summary.csv").read_bytes() == local
    again = simstudy.run(project / "study.yaml", project / "remote", figures=False)
    assert again.remarks == ["Reused 4,000 of 4,000 fits from earlier runs."]


def test_a_stall_exits_with_the_work_kept(project, cluster):
    write(project, study_yaml=FILES["study_yaml"].replace("shrunk", "stuck"))
    words = ["run", "study.yaml", "--no-figures"]
    stalled = command(*words, "--scheduler", cluster[0], "--patience", 8, cwd=project, status=1)
    assert "stalled" in stalled.stderr and "Traceback" not in stalled.stderr
    assert "Reused" in command(*words, cwd=project).stdout


def test_a_timeout_is_a_config_error_on_a_cluster(project):
    write(project, study_yaml=FILES["study_yaml"].replace("mean}", "mean, timeout: 5}"))
    with pytest.raises(simstudy.InputError, match=r"study\.yaml:5: a timeout cannot be enforced"):
        simstudy.run(project / "study.yaml", scheduler="tcp://127.0.0.1:1")
