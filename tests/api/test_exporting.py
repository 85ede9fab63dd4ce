"""An export has every estimate, and `summarize` makes the run's own summary of it."""

import csv

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import simstudy
from simstudy import Estimate, InputError
from simstudy.api import estimate_rows
from simstudy.cli import app

# Theory is no part of an export, and these estimators have none.
THEORY = ["efficiency"]


def awkward(x):
    if x[0] > 1.5:
        raise ValueError("=no fit, really")
    if x[0] < -1:
        return Estimate(np.sign(x[1]) * np.inf, lower=-np.inf, upper=x[1], p_value=0.5)
    return Estimate(x.mean(), lower=x.min(), upper=x.max(), p_value=abs(np.tanh(x[1])))


def student(x):
    if len(x) < 4:
        raise ValueError("too few")
    return Estimate(x.mean(), se=x.std(ddof=1) / len(x) ** 0.5, df=len(x) - 1)


def only_a_test(x):
    return Estimate(p_value=abs(np.tanh(x[0])))


@pytest.fixture(scope="module", params=["own", "common"])
def ran(request):
    estimators = [
        {"name": "t", "use": awkward, "truth": 0},
        {"name": "T", "use": student, "truth": 0, "null_value": 0.7},
        {"name": "test", "use": only_a_test, "truth": 0},
    ]
    config = {"model": "student_t", "params": {"df": [5.5, 9]}, "sample_sizes": [3, 6]}
    config |= {"estimators": estimators, "level": 0.9, "reference": "T", "epsilon": 0.3}
    return simstudy.run(config | {"failures": request.param}, replications=150, jobs=1)


def assert_same_summary(again, ran):
    own = ran.summary[~ran.summary.measure.isin(THEORY)].reset_index(drop=True)
    pd.testing.assert_frame_equal(again.summary, own, check_dtype=False, rtol=1e-9)
    pd.testing.assert_frame_equal(again.failures, ran.failures)


@pytest.mark.parametrize("kind", ["csv", "csv.gz", "parquet", "dta"])
def test_an_export_gives_the_same_summary(ran, tmp_path, kind, monkeypatch):
    monkeypatch.setattr(estimate_rows, "BATCH_ROWS", 400)
    assert {np.inf, -np.inf} <= set(ran.estimates().value)
    assert "1,800 rows" in simstudy.export(ran, tmp_path / f"all.{kind}")
    assert_same_summary(simstudy.summarize(tmp_path / f"all.{kind}"), ran)


def test_a_csv_is_plain_and_has_the_estimates_bit_for_bit(ran, tmp_path):
    simstudy.export(ran, tmp_path / "all.csv")
    with (tmp_path / "all.csv").open(encoding="ascii") as file:
        header, *rows = csv.reader(file)
    assert header[:6] == ["scenario", "param_df", "n", "estimator", "target", "replication"]
    values = [float(row[header.index("value")] or "nan") for row in rows]
    np.testing.assert_array_equal(values, ran.estimates().value)


def test_estimates_have_the_params_and_the_degrees_of_freedom(ran):
    rows = ran.estimates("T", n=6)
    assert rows.param_df.tolist() == [5.5] * 150 + [9] * 150
    assert set(rows.df) == {5}


def test_estimates_that_were_not_paired_stay_so(tmp_path):
    fits = {"method": list("aaabb"), "estimate": [1.0, 2, 4, 3, 7]}
    results = simstudy.summarize(fits, truth=2, estimator="method")
    simstudy.export(results, tmp_path / "all.csv")
    assert_same_summary(simstudy.summarize(tmp_path / "all.csv"), results)


def test_the_command_replaces_an_export_and_nothing_else(ran, tmp_path):
    folder = ran.save(tmp_path / "out", figures=False).folder
    for name in "all.csv", "all.csv", "all.dta", "all.dta", "all.parquet", "all.parquet":
        done = CliRunner().invoke(app, ["export", str(folder), str(tmp_path / name)])
        assert done.exit_code == 0, done.output
    (tmp_path / "mine.csv").write_text("x\n1\n")
    for name, message in ("mine.csv", "is no export"), ("all.xlsx", "must end in .csv"):
        with pytest.raises(InputError, match=message):
            simstudy.export(folder, tmp_path / name)
    assert (tmp_path / "mine.csv").read_text() == "x\n1\n"
    with pytest.raises(InputError, match="give the `truth`"):
        simstudy.summarize(tmp_path / "mine.csv")
