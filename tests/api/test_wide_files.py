"""A wide file gives what the same estimates give in a long one."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import simstudy
from simstudy import InputError
from simstudy.cli import app
from tests.support import row


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    b = rng.normal(0.5, 0.1, 60)
    columns = {"b_ols": b, "se_ols": 0.1, "b_ridge": 0.9 * b, "se_ridge": 0.02}
    frame = pd.DataFrame({"rep": np.tile(range(30), 2), "n": np.repeat([50, 10], 30), **columns})
    frame.loc[3, "b_ridge"] = np.nan
    return frame


def as_long(wide):
    return pd.wide_to_long(wide, ["b", "se"], ["rep", "n"], "name", "_", r"\w+").reset_index()


def command(wide, folder, options):
    wide.to_csv(folder / "wide.csv", index=False)
    words = [str(folder / "wide.csv"), "--out", str(folder / "out"), "--no-figures", "--by", "n"]
    CliRunner().invoke(app, ["summarize", *words, *options.split()], catch_exceptions=False)
    return simstudy.load(folder / "out")


def test_methods_in_columns_are_paired_by_their_row(wide, tmp_path):
    options = "--truth 0.5 --estimate ols=b_ols --se se_ols --estimate ridge=b_ridge --se se_ridge"
    keys = {"estimate": "b", "se": "se", "truth": 0.5, "by": "n", "replication": "rep"}
    long = simstudy.summarize(as_long(wide), estimator="name", **keys).summary
    found = command(wide, tmp_path, options).summary
    assert "relative_efficiency" in set(found.measure)
    pd.testing.assert_frame_equal(found.drop(columns="target"), long.drop(columns="target"))


def test_one_method_may_have_standard_errors_alone(wide):
    keys = {"estimate": ["b_ols", "b_ridge"], "se": {"b_ridge": "se_ridge"}}
    found = simstudy.summarize(wide, truth=0.5, **keys)
    assert row(found, "model_se").estimator == "b_ridge"
    assert row(found, "model_se").value == pytest.approx(0.02)


def test_each_target_has_its_own_truth(wide, tmp_path):
    truths = "--truth ols=0.5 --truth ridge=se "
    results = [
        command(as_long(wide), tmp_path, truths + "--estimate b --target name"),
        command(
            wide.assign(se=0.02),
            tmp_path,
            truths + "--estimate m.ols=b_ols --estimate m.ridge=b_ridge",
        ),
    ]
    means = wide[wide.n == 10].mean()
    for each in results:
        assert row(each, "bias", n=10, target="ols").value == pytest.approx(means.b_ols - 0.5)
        assert row(each, "bias", n=10, target="ridge").value == pytest.approx(means.b_ridge - 0.02)


def test_a_reason_makes_a_failure(wide):
    why = ["NA", "singular", *[""] * 58]
    found = simstudy.summarize(wide.assign(why=why), estimate="b_ols", truth=0.5, reason="why")
    assert found.failures[["message", "count"]].values.tolist() == [["singular", 1]]
    assert row(found, "mean").value == pytest.approx(wide.b_ols.drop(1).mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--estimate b_ridge --truth 1 --se se_ridge", "`se` has 1; give one for each"),
        ("--estimate b_ridge --truth 1 --se se_ridge --se se_ols", "in the same order"),
        ("--estimate b_ridge --truth 1 --se lasso=se_ols", "the estimates are named"),
        ("--estimate b_ols --truth 1", "names the column 'b_ols' twice"),
        ("--truth 1 --se se_ols --se se_ridge", "`se` has 2"),
        ("--truth 1 --truth 2", "TARGET=NUMBER"),
        ("--truth mu=1", "nothing says which of them 'b_ols' estimates"),
        ("--truth b_ols=1 --truth b_rige=1", "unknown target 'b_rige'"),
        ("--truth 0.02=1 --target se_ols", "unknown target '0.02'"),
        ("--truth 1 --replication rep --replication n", "--replication is given 2 times"),
        ("", "give the `truth`"),
    ],
)
def test_options_that_do_not_match_are_refused(wide, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        command(wide, tmp_path, f"--estimate b_ols {options}")


def test_tables_and_labels_are_those_of_a_config(wide):
    table = {"name": "main", "rows": "n", "columns": "estimator", "measures": ["bias"]}
    keys = {"by": "n", "labels": {"n": "Patients"}, "tables": [table]}
    found = simstudy.summarize(wide, estimate=["b_ols", "b_ridge"], truth=0.5, **keys)
    assert "Patients" in found.table("main").markdown
