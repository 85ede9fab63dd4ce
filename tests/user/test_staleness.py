"""A change in the user's code, or in what it loads, never yields stale numbers."""

import sqlite3
from contextlib import closing

import pytest

import simstudy
from tests.support import row, write

FILES = {
    "shared_py": "RARE = 0\n",
    "shift_txt": "0",
    "first_py": """
        from pathlib import Path
        import shared

        def first(x):
            # The edits below show only in the odd replication, which a recomputed one would miss.
            if x[0] > 2:
                return shared.RARE + float((Path(__file__).parent / "shift.txt").read_text())
            return 0
    """,
    "second_py": """
        def second(x):
            from shared import RARE
            return RARE if x[0] > 2 else 0
    """,
    "third_py": """
        import sqlite3
        from pathlib import Path

        with sqlite3.connect(Path(__file__).parent / "hidden.db") as db:
            (HIDDEN,) = db.execute("pragma user_version").fetchone()

        def third(x):
            return HIDDEN
    """,
    "study_yaml": """
        model: normal
        params: {mu: 0, sigma: 1}
        sample_sizes: 5
        replications: 500
        estimators:
          - mean
          - {use: "first.py:first", target: mean}
          - {use: "second.py:second", target: mean}
          - {use: "third.py:third", target: mean}
    """,
}


def change_the_database(folder):
    with closing(sqlite3.connect(folder / "hidden.db")) as db:
        db.execute("pragma user_version = 1")


@pytest.mark.parametrize(
    ("edit", "recomputed"),
    [
        (lambda folder: write(folder, shared_py="RARE = 0\n"), []),
        (lambda folder: write(folder, shared_py="RARE = 9\n"), ["first", "second"]),
        (lambda folder: write(folder, shift_txt="9"), ["first"]),
        (lambda folder: write(folder, second_py="def second(x): return x[0] > 2"), ["second"]),
        (change_the_database, ["third"]),
    ],
)
def test_an_edit_recomputes_just_what_depends_on_it(tmp_path, edit, recomputed):
    config = write(tmp_path, **FILES)
    simstudy.run(config, tmp_path / "out", figures=False)
    edit(tmp_path)
    results = simstudy.run(config, tmp_path / "out", figures=False)
    for name in ("first", "second", "third"):
        assert (row(results, "mean", estimator=name).value > 0) == (name in recomputed)
    assert results.remarks[-1].startswith(f"Reused {2000 - 500 * len(recomputed):,} of 2,000")
    said = [remark.partition(":")[0] for remark in results.remarks[:-1]]
    assert said == ([f"Recomputing {', '.join(recomputed)}"] if recomputed else [])


def test_functions_passed_as_objects_are_not_mistaken_for_each_other(tmp_path):
    for shift in (1, 2):
        entry = {"name": "f", "use": lambda x, by=shift: by * (x[0] > 2), "target": "mean"}
        config = {"model": "normal", "params": {"mu": 0, "sigma": 1}, "sample_sizes": 5}
        results = simstudy.run(config | {"estimators": [entry]}, tmp_path, figures=False)
        assert results.estimates().value.max() == shift


def test_a_changed_environment_variable_reaches_workers_that_had_started(tmp_path, monkeypatch):
    config = write(
        tmp_path,
        mine_py="import os\ndef f(x): return float(os.environ['SHIFT'])",
        study_yaml="model: exponential\nparams: {rate: 1}\nsample_sizes: 3\n"
        "estimators: [{use: 'mine.py:f', target: mean}]",
    )
    for shift in (1, 2):
        monkeypatch.setenv("SHIFT", str(shift))
        assert row(simstudy.run(config, tmp_path / "out", figures=False), "mean").value == shift
