"""Only `fresh` and `prune` delete estimates, and a command that is refused changes nothing."""

import errno
import multiprocessing
import os
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import simstudy
from simstudy import InputError, SimstudyError
from simstudy.api import studies, tidying
from simstudy.config.entries import Recipe
from simstudy.core.model import Audit
from simstudy.errors import Invalid
from tests.support import write

CONFIG = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": [4, 9]}
STUDY = "model: normal\nparams: {mu: 0, sigma: 1}\nsample_sizes: 5\nreplications: 400\n"
OF_F = STUDY + "estimators: [{use: 'mine.py:f', target: mean}]"

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and flock")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in files}


def test_a_refused_command_changes_nothing_even_with_fresh_and_prune(tmp_path):
    simstudy.run(CONFIG, tmp_path, figures=False)
    before = contents(tmp_path)
    huge = CONFIG | {"replications": 1e9, "sample_sizes": list(range(4, 500))}
    with pytest.raises(InputError, match="of disk"):
        simstudy.run(huge, tmp_path, fresh=True, prune=True)
    with pytest.raises(InputError, match="rate"):
        simstudy.run(CONFIG | {"params": {"rate": -1}}, tmp_path, fresh=True, prune=True)
    assert contents(tmp_path) == before


def test_an_unreachable_scheduler_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("simstudy.engine.cluster.CONNECTING_SECONDS", 0.2)
    simstudy.run(CONFIG, tmp_path, figures=False)
    before = contents(tmp_path)
    with socket.socket() as deaf, pytest.raises(SimstudyError, match="cannot reach"):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        simstudy.run(CONFIG, tmp_path, fresh=True, scheduler=address)
    assert contents(tmp_path) == before


def test_a_second_config_of_the_same_name_is_refused_the_default_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        Path(name).mkdir()
        write(Path(name), study_yaml=STUDY)
    first, second = Path("a/study.yaml"), Path("b/study.yaml")
    simstudy.run(first, studies.default_folder(first), figures=False)
    assert studies.default_folder(first.absolute()) == Path("results/study")
    with pytest.raises(InputError, match=r"results of a.study\.yaml; .* --out"):
        studies.default_folder(second)
    first.unlink()  # as when the config has been moved
    assert studies.default_folder(second) == Path("results/study")


def test_much_unused_work_is_mentioned_and_prune_says_what_went(tmp_path, monkeypatch):
    simstudy.run(CONFIG, tmp_path, figures=False)
    monkeypatch.setattr(tidying, "MUCH_UNUSED", 100_000)
    assert len(simstudy.run(CONFIG, tmp_path, figures=False).remarks) == 1
    smaller = CONFIG | {"sample_sizes": 4}
    size = sum(path.stat().st_size for path in tmp_path.glob("estimates/n9-*/*")) / 1000
    remark = simstudy.run(smaller, tmp_path, figures=False).remarks[-1]
    assert remark.startswith(f"{size:.1f} kB") and "--prune" in remark
    remark = simstudy.run(smaller, tmp_path, figures=False, prune=True).remarks[-1]
    assert remark.endswith(f"{size:.1f} kB in 1 cell(s).")
    assert not list(tmp_path.glob("estimates/n9-*"))


def test_a_new_run_in_a_format_1_folder_keeps_every_file_of_estimates(tmp_path):
    out = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "out")
    before = {k: v for k, v in contents(out).items() if k.suffix == ".parquet"}
    plain = {"name": "plain", "model": "normal", "params": {"mu": 0, "sigma": 1}}
    config = {"scenarios": [plain], "sample_sizes": 4, "estimators": ["mean"]}
    results = simstudy.run(config, out, figures=False)
    assert before and before.items() <= contents(out).items()
    assert "an earlier release" in results.remarks[0]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"seed": 5}, "the seed has changed"),
        ({"params": {"rate": 3}}, "the model or its params have changed"),
        ({"level": 0.9}, "its entry in the config, or `level`, has changed"),
    ],
)
def test_a_change_of_the_config_is_named_and_can_be_undone(tmp_path, keys, cause):
    simstudy.run(CONFIG, tmp_path, figures=False)
    changed = simstudy.run(CONFIG | keys, tmp_path, figures=False)
    assert changed.remarks == [f"Recomputing mle: {cause}."]
    undone = simstudy.run(CONFIG, tmp_path, figures=False)
    assert undone.remarks == ["Reused 20,000 of 20,000 fits from earlier runs."]


def test_code_that_is_edited_during_a_run_is_not_blended_with_the_old(tmp_path):
    code = "import time\ndef f(x):\n    time.sleep(0.005)\n    return {}\n"
    config = write(tmp_path, mine_py=code.format(1), study_yaml=OF_F)
    edits = [code.format(2)]

    def edit_and_lose_the_workers(share, seconds):
        if edits:
            write(tmp_path, mine_py=edits.pop())
            for child in psutil.Process().children():
                if "LokyProcess" in " ".join(child.cmdline()):
                    child.kill()

    with pytest.raises(SimstudyError, match="the code of f changed during the run"):
        simstudy.run(config, tmp_path / "out", figures=False, progress=edit_and_lose_the_workers)
    stored = simstudy.load(tmp_path / "out")
    assert stored.findings.partial and set(stored.estimates().value) <= {1}
    assert "before mine.py changed" in stored.remarks[0]


def mean_in_a_pool(config):
    return simstudy.run(config, config.parent / "out", figures=False).estimates().value.mean()


@posix
def test_the_users_code_runs_inside_a_multiprocessing_pool(tmp_path):
    config = write(tmp_path, mine_py="def f(x): return 7", study_yaml=OF_F)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(mean_in_a_pool, [config]).get(120) == 7


@posix
def test_a_file_system_without_flock_still_has_one_run_at_a_time(tmp_path, monkeypatch):
    def no_flock(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    def second_run(share, seconds):
        with pytest.raises(SimstudyError, match="another run is using"):
            simstudy.run(CONFIG, tmp_path, figures=False)

    monkeypatch.setattr("fcntl.flock", no_flock)
    simstudy.run(CONFIG, tmp_path, figures=False, progress=second_run)
    assert simstudy.run(CONFIG, tmp_path, figures=False).remarks[0].startswith("Reused 20,000")


@pytest.fixture
def audit_with(monkeypatch):
    """Gives every estimator an audit."""
    bind = Recipe.__call__

    def audit_with(audit):
        monkeypatch.setattr(Recipe, "__call__", lambda *given: replace(bind(*given), audit=audit))

    return audit_with


def test_an_audit_is_shown_with_its_series_and_is_not_made_twice(tmp_path, audit_with):
    calls = []
    audit_with(lambda: calls.append(1) or Audit("mirrored", "missed a peak"))
    for _ in range(2):
        cells = simstudy.run(CONFIG, tmp_path, figures=False).findings.index.cells
        found = {(each.remark, each.unreliable_reason) for cell in cells for each in cell.series}
        assert found == {("mirrored", "missed a peak")} and len(calls) == len(cells)


def test_an_audit_that_refuses_names_the_place_and_leaves_no_folder(tmp_path, audit_with):
    def refuse():
        raise Invalid("not identified")

    audit_with(refuse)
    config = write(tmp_path, study_yaml=STUDY.replace(": 5", ": [5, 50]") + "estimators: [mean]")
    for command in (simstudy.run, simstudy.dry_run):
        with pytest.raises(InputError, match=r"study\.yaml: mean in normal, n=5: not identified"):
            command(config, tmp_path / "out")
    with pytest.raises(InputError, match=r"study\.yaml: mean in normal, n=\d+: not identified"):
        simstudy.solve(config, "mse(mean) < 0.1", tmp_path / "solved")
    assert not (tmp_path / "out").exists()
