"""Real processes, really stopped."""

import os
import shlex
import signal
import subprocess
import time

import psutil
import pytest

import simstudy
from tests.support import COMMAND, command, write

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

SLOW = """
    import os, time

    def slow(x):
        time.sleep(float(os.environ.get("PAUSE", 0)))
        return x.mean()
"""
USERS = """
    model: normal
    params: {mu: 0, sigma: 1}
    sample_sizes: [5, 9]
    replications: 400
    estimators: [mean, {use: "slow.py:slow", target: mean}]
"""
BUILT_IN = "model: normal\nparams: {mu: 0, sigma: 1}\nsample_sizes: 10000\nreplications: 2e5"
RUN = ("run", "study.yaml", "--no-figures", "--jobs", "2", "--out")


def started(folder, files=3):
    """A run that is under way, and has stored some files."""
    process = subprocess.Popen(
        [*COMMAND, *RUN, "out"],
        cwd=folder,
        env=os.environ | {"PAUSE": "0.01"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job ignores SIGINT, and its children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(list(folder.glob("out/estimates/*/*.arrow"))) < files:
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    return process


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    summaries = {}

    def unbroken(config):
        if config not in summaries:
            folder = tmp_path_factory.mktemp("unbroken")
            simstudy.run(
                write(folder, slow_py=SLOW, study_yaml=config), folder / "out", figures=False
            )
            summaries[config] = (folder / "out/summary.csv").read_bytes()
        return summaries[config]

    return unbroken


@posix
@pytest.mark.parametrize("config", [USERS, BUILT_IN], ids=["processes", "threads"])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_after_a_signal_the_same_command_ends_with_the_same_bytes(tmp_path, unbroken, config, name):
    write(tmp_path, slow_py=SLOW, study_yaml=config)
    process = started(tmp_path)
    workers = psutil.Process(process.pid).children(recursive=True)
    (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))
    _, errors = process.communicate(timeout=60)  # the pipes close only when the workers are gone
    if name != "SIGKILL":
        assert (
            process.returncode == 130
            and errors.startswith("Interrupted")
            and "Traceback" not in errors
        )
    psutil.wait_procs(workers, timeout=2)
    assert not [each for each in workers if each.is_running() and each.status() != "zombie"]
    assert "Reused" in command(*RUN, "out", cwd=tmp_path).stdout
    assert (tmp_path / "out/summary.csv").read_bytes() == unbroken(config)


def test_a_second_run_is_refused_and_partial_results_say_so(tmp_path):
    write(tmp_path, study_yaml=BUILT_IN.replace("2e5", "2e6"))
    process = started(tmp_path, files=4)
    try:
        assert "another run is using" in command(*RUN, "out", cwd=tmp_path, status=1).stderr
    finally:
        process.kill()
        process.communicate()
    assert "Partial results" in command("report", "out", "--no-figures", cwd=tmp_path).stdout
    assert simstudy.load(tmp_path / "out").summary.note.str.contains("partial").all()


def test_a_worker_killed_from_outside_costs_nothing(tmp_path, unbroken):
    write(tmp_path, slow_py=SLOW, study_yaml=USERS)
    process = started(tmp_path)
    for child in psutil.Process(process.pid).children():
        if "LokyProcess" in " ".join(child.cmdline()):
            child.kill()
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    assert (tmp_path / "out/summary.csv").read_bytes() == unbroken(USERS)


@posix
def test_when_writing_fails_the_work_is_kept(tmp_path, unbroken):
    import resource

    config = BUILT_IN.replace("10000", "5")
    write(tmp_path, study_yaml=config)
    command(*RUN, "out", "--replications", 500, cwd=tmp_path)
    earlier = (tmp_path / "out/summary.csv").read_bytes()

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    errors = command(*RUN, "out", cwd=tmp_path, status=1, preexec_fn=no_room).stderr
    assert errors.startswith("cannot write") and "Traceback" not in errors
    assert (tmp_path / "out/summary.csv").read_bytes() == earlier
    reused = command(*RUN, "out", cwd=tmp_path).stdout.partition("Reused ")[2].partition(" ")[0]
    assert int(reused.replace(",", "")) >= 500
    assert (tmp_path / "out/summary.csv").read_bytes() == unbroken(config)


WILD = """
    import os, time

    def hangs(x):
        if x[0] > 2.3:
            time.sleep(1000)
        return x.mean()

    def crashes(x):
        if x[0] < -2.3:
            os._exit(3)
        return x.mean()

    def raises(x):
        return 1 / int(x[0] < 1)
"""


def test_hangs_and_crashes_are_failures_of_their_replications_and_can_be_replayed(tmp_path):
    write(
        tmp_path,
        wild_py=WILD,
        study_yaml="""
            model: normal
            params: {mu: 0, sigma: 1}
            sample_sizes: 4
            replications: 250
            estimators:
              - {name: first, formula: "x[0]", target: mean}
              - {use: "wild.py:hangs", target: mean, timeout: 1}
              - {use: "wild.py:crashes", target: mean}
              - {use: "wild.py:raises", target: mean}
        """,
    )
    output = command(*RUN, "out", cwd=tmp_path).stdout
    results = simstudy.load(tmp_path / "out")
    first = results.estimates("first").value
    for name, where, reason in [
        ("hangs", first > 2.3, "timed out after 1 s"),
        ("crashes", first < -2.3, "killed its worker process"),
    ]:
        estimates = results.estimates(name)
        assert where.any() and (estimates.value.isna() == where).all()
        assert set(estimates.reason.dropna()) == {reason}
    at = int((first < -2.3).idxmax())
    again = simstudy.replay(tmp_path / "out", at)
    assert again.data[0] == first[at] == again.fits["first"]["mean"]["stored"]
    assert again.fits["crashes"]["mean"]["reason"] == "killed its worker process"
    printed = output.partition("To see the first: ")[2].splitlines()[0]
    replayed = command(*shlex.split(printed)[1:], cwd=tmp_path).stdout
    assert 'wild.py", line 14, in raises' in replayed and "ZeroDivisionError" in replayed
