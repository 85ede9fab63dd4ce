"""An edit recomputes all that it could change, and nothing else."""

import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import simstudy
from tests.support import row, write

# Each input shows only in the odd data set, which recomputing a few replications would miss.
FILES = {
    "shared_py": "RARE = 0\nUNUSED = 1\n",
    "shift_txt": "0",
    "script_py": "print(0)\n",
    "mine_py": '''
        import subprocess
        import sys
        from pathlib import Path

        import shared

        HERE = Path(__file__).parent
        TABLE = {"shift": 0}

        def scaled(by):
            return by * 2

        def helper(x):
            """A docstring."""
            return scaled(0) + TABLE["shift"] + shared.RARE if x[0] > 2.5 else 0

        def text(x):
            return float((HERE / ("shift" + ".txt")).read_text()) if x[0] > 2.5 else 0

        def late(x):
            from shared import RARE
            return RARE if x[0] > 2.5 else 0

        def table(x):
            if x[0] <= 2.5:
                return 0
            import pyarrow.parquet
            return pyarrow.parquet.ParquetFile(HERE / f"rows.{'parquet'}").read()["y"][1].as_py()

        def program(x):
            if x[0] <= 2.5:
                return 0
            return float(subprocess.check_output([sys.executable, "-S", HERE / "script.py"]))

        def listing(x):
            return len(list(HERE.glob("extra*.csv"))) if x[0] > 2.5 else 0
    ''',
    "study_yaml": """
        model: normal
        params: {mu: 0, sigma: 1}
        sample_sizes: 5
        replications: 1500
        estimators:
          - {name: zero, formula: "0 * x[0]", target: mean}
          - {use: "mine.py:helper", target: mean}
          - {use: "mine.py:text", target: mean}
          - {use: "mine.py:late", target: mean}
          - {use: "mine.py:table", target: mean}
          - {use: "mine.py:program", target: mean}
          - {use: "mine.py:listing", target: mean}
    """,
}
NORMAL = {"model": "normal", "params": {"mu": 0, "sigma": 1}, "sample_sizes": 5}
STUDY = "model: normal\nparams: {mu: 0, sigma: 1}\nsample_sizes: 5\nreplications: 1000\n"
OF_F = STUDY + "estimators: [{use: 'mine.py:f', target: mean}]"
ALL_REUSED = ["Reused 1,000 of 1,000 fits from earlier runs."]


def run(folder, **options):
    return simstudy.run(folder / "study.yaml", folder / "out", figures=False, **options)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    write(folder, **FILES)
    pq.write_table(pa.table({"y": [0, 0]}), folder / "rows.parquet")
    run(folder)
    return folder


@pytest.fixture
def project(first_run, tmp_path):
    """A copy in another place, which must itself change nothing."""
    return shutil.copytree(first_run, tmp_path / "copy")


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_edits_that_decide_no_number_recompute_nothing(project):
    replace(project / "mine.py", "def text(x):", "def unused(): pass\n\n\ndef text(x):  # a remark")
    replace(project / "mine.py", "A docstring.", "Another.")
    replace(project / "mine.py", "by * 2", "(\n        by*2\n    )")
    replace(project / "shared.py", "UNUSED = 1", "UNUSED = 2")
    replace(project / "script.py", "print(0)", "# a remark\nprint(0)")
    replace(project / "study.yaml", "mine.py", "renamed.py")
    code = (project / "mine.py").read_bytes()
    (project / "mine.py").unlink()
    (project / "renamed.py").write_bytes(code.replace(b"\n", b"\r\n"))
    assert simstudy.dry_run(project / "study.yaml", project / "out").missing_fits == 0
    assert run(project).remarks == ["Reused 10,500 of 10,500 fits from earlier runs."]


EDITS = {
    "a helper": (("mine.py", "by * 2", "by + 2"), ["helper"], "the code of helper"),
    "a constant": (("mine.py", '"shift": 0', '"shift": 1'), ["helper"], "the code of helper"),
    "a module": (
        ("shared.py", "RARE = 0", "RARE = 9"),
        ["helper", "late"],
        "the code in shared.py",
    ),
    "a text file": (("shift.txt", "0", "9"), ["text"], "the file shift.txt"),
    "a script": (("script.py", "0", "9"), ["program"], "the file script.py"),
    "a file read in C": (
        lambda folder: pq.write_table(pa.table({"y": [0, 9]}), folder / "rows.parquet"),
        ["table"],
        "the file rows.parquet",
    ),
    "a new file": (
        lambda folder: write(folder, extra_csv=""),
        ["listing"],
        "the list of files extra*.csv",
    ),
}


@pytest.mark.parametrize(("edit", "names", "cause"), EDITS.values(), ids=EDITS)
def test_an_edit_recomputes_just_what_depends_on_it_and_says_why(project, edit, names, cause):
    if callable(edit):
        edit(project)
    else:
        replace(project / edit[0], *edit[1:])
    results = run(project)
    means = results.summary.query("measure == 'mean'")
    assert list(means.estimator[means.value > 0]) == names
    assert results.remarks == [
        f"Recomputing {', '.join(names)}: {cause} has changed.",
        f"Reused {10_500 - 1500 * len(names):,} of 10,500 fits from earlier runs.",
    ]


def test_the_dry_run_and_the_report_know_what_the_run_will_recompute(project):
    assert simstudy.load(project / "out").remarks == []
    replace(project / "shift.txt", "0", "9")
    forecast = simstudy.dry_run(project / "study.yaml", project / "out")
    assert forecast.missing_fits == 1500
    assert "Recomputing text: the file shift.txt has changed." in str(forecast)
    assert "before shift.txt changed" in simstudy.load(project / "out").remarks[0]


def test_an_environment_variable_that_clips_few_data_sets_is_seen(tmp_path, monkeypatch):
    code = "import os\nCUT = float(os.environ['CUT'])\ndef f(x): return min(x[0], CUT)"
    write(tmp_path, mine_py=code, study_yaml=OF_F)
    for cut in (3, 2):
        monkeypatch.setenv("CUT", str(cut))
        results = run(tmp_path)
    assert results.estimates().value.max() == 2
    assert results.remarks == ["Recomputing f: the environment variable CUT has changed."]


def install(site, version, value):
    """A package as an installer leaves it."""
    (site / "rarely.py").write_text(f"VALUE = {value}\n")
    about = site / "rarely.dist-info"
    about.mkdir(exist_ok=True)
    (about / "METADATA").write_text(f"Name: rarely\nVersion: {version}\n")


def test_a_package_that_is_installed_and_then_upgraded_in_a_live_python(tmp_path, monkeypatch):
    (site := tmp_path / "site-packages").mkdir()
    monkeypatch.setattr(sys, "path", [*sys.path, str(site)])
    code = """
        def f(x):
            if x[0] < 2:
                return 0
            import rarely
            return rarely.VALUE
    """
    write(tmp_path, mine_py=code, study_yaml=OF_F)
    failed = run(tmp_path).estimates().value.isna()
    install(site, "1.0", 1)
    results = run(tmp_path)
    assert failed.any() and list(results.estimates().value) == list(1 * failed)
    assert results.remarks[0].startswith(f"Trying {failed.sum()} failed fit(s) of f again")
    assert run(tmp_path).remarks == ALL_REUSED
    install(site, "2.0", 22)
    results = run(tmp_path)
    assert list(results.estimates().value) == list(22 * failed)
    assert results.remarks == ["Recomputing f: the package rarely has changed."]


def test_what_no_digest_sees_is_caught_by_recomputing_a_sample(tmp_path):
    code = """
        import sqlite3

        def f(x):
            db = sqlite3.connect(":memory:")
            db.execute("attach '" + __file__[:-2] + "db' as other")
            return db.execute("pragma other.user_version").fetchone()[0]
    """
    write(tmp_path, mine_py=code, study_yaml=OF_F)
    for version in (1, 2):
        with closing(sqlite3.connect(tmp_path / "mine.db")) as db:
            db.execute(f"pragma user_version = {version}")
        results = run(tmp_path)
        assert row(results, "mean").value == version
    assert "came out differently" in results.remarks[0]


def interrupt(share, seconds):
    raise KeyboardInterrupt


def test_code_that_times_itself_and_has_a_scratch_file_resumes_and_is_told_once(tmp_path):
    code = """
        import os, time
        from pathlib import Path
        import numpy as np

        def f(x):
            began, file = time.perf_counter(), Path(__file__).with_name(f"{os.getpid()}.npy")
            np.save(file, x)
            return {"mean": np.load(file).mean(), "seconds": time.perf_counter() - began}
    """
    write(tmp_path, mine_py=code, study_yaml=STUDY + "estimators: [{use: 'mine.py:f'}]")
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, progress=interrupt, jobs=1)
    results = run(tmp_path)
    assert results.remarks[-1].startswith("Reused")
    expected = simstudy.run(NORMAL | {"estimators": ["mean"], "replications": 1000}).estimates()
    np.testing.assert_allclose(results.estimates(target="mean").value, expected.value, atol=1e-14)
    remarks = results.remarks + run(tmp_path).remarks + run(tmp_path).remarks
    (told,) = [each for each in remarks if not each.startswith("Reused")]
    assert "other results for seconds" in told and remarks[-1:] == ALL_REUSED


def test_a_timeout_that_is_raised_repeats_only_the_fits_that_reached_it(tmp_path):
    code = "import time\ndef f(x):\n    time.sleep(0.8 * (x[0] == x.max() > 2.9))\n    return x[0]"
    first = simstudy.run(NORMAL | {"estimators": [{"formula": "x[0]", "target": "mean"}]})
    count = int((first.estimates().value > 2.9).idxmax()) + 1  # up to the first slow one

    def run_with(timeout):
        write(tmp_path, mine_py=code, study_yaml=OF_F.replace("}]", f", timeout: {timeout}}}]"))
        return run(tmp_path, replications=count, jobs=1)

    assert run_with(0.4).estimates().value.isna().sum() == 1
    results = run_with(30)
    assert results.estimates().value.notna().all()
    assert results.remarks[-1].startswith(f"Reused {count - 1:,} of")
    assert run_with(60).remarks == [f"Reused {count:,} of {count:,} fits from earlier runs."]


CELL = """
import numpy as np
SHIFTS = np.array([0.0, {shift}])

def rare(x):
    return x[0] > 2.5

def f(x):
    {comment}
    return SHIFTS[int(rare(x))]
"""


def test_functions_from_a_notebook_are_reused_until_what_they_reach_changes(tmp_path):
    def run_cell(shift, comment=""):
        namespace = {"__name__": "__main__"}
        exec(CELL.format(shift=shift, comment=comment), namespace)
        config = NORMAL | {"estimators": [{"use": namespace["f"], "target": "mean"}]}
        results = simstudy.run(config, tmp_path, replications=1000, figures=False)
        assert results.estimates().value.max() == shift
        return results.remarks

    assert run_cell(1) == []
    assert run_cell(1, "# a remark\n\n") == ALL_REUSED
    assert run_cell(2) == ["Recomputing f: the code of f has changed."]
    assert run_cell(1) == ALL_REUSED


def test_a_built_in_estimator_follows_the_function_inside_it_and_the_model_under_it(tmp_path):
    code = """
        def draw(rng, n):
            return rng.random(n) + 0

        def f(x):
            return x.mean() + 0.0
    """
    config = """
        model: mine.py:draw
        truth: {mean: 0.5}
        sample_sizes: 4
        replications: 100
        estimators: [mean, {name: j, use: jackknife, of: {use: "mine.py:f", target: mean}}]
    """
    write(tmp_path, mine_py=code, study_yaml=config)
    before = run(tmp_path).estimates().value
    replace(tmp_path / "mine.py", "def draw", "# a remark\n\ndef draw")
    (tmp_path / "mine.py").rename(tmp_path / "other.py")
    replace(tmp_path / "study.yaml", "mine.py", "other.py")
    assert run(tmp_path).remarks == ["Reused 200 of 200 fits from earlier runs."]
    replace(tmp_path / "other.py", "+ 0.0", "+ 1.0")
    assert run(tmp_path).remarks[0] == "Recomputing j: the code of f has changed."
    replace(tmp_path / "other.py", "(n) + 0", "(n) + 2")
    results = run(tmp_path)
    assert results.remarks == ["Recomputing mean, j: the code of draw has changed."]
    np.testing.assert_allclose(results.estimates().value - before, np.repeat([2, 3], 100))
