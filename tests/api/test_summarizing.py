"""Estimates made elsewhere, against the textbook formulas in pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import simstudy
from simstudy.cli import app
from simstudy.errors import InputError
from tests.support import row, study

COLUMNS = {"estimate": "b", "truth": 0.5, "estimator": "method", "by": ["n", "noise"]}
PAIRED = COLUMNS | {"replication": "rep"}
CELL = {"n": 20, "noise": "wide"}


@pytest.fixture(scope="module")
def fits():
    rng, frames = np.random.default_rng(0), []
    for n, (noise, sd) in [(n, each) for n in (80, 20) for each in (("wide", 2), ("narrow", 1))]:
        x = rng.normal(0.5, sd, (400, n))
        for method, b in ("mean", x.mean(1)), ("shifted", x.mean(1) + 0.01):
            columns = {"rep": range(400), "n": n, "noise": noise, "method": method, "b": b}
            frames.append(pd.DataFrame(columns | {"se": x.std(1, ddof=1) / np.sqrt(n)}))
    return pd.concat(frames, ignore_index=True)


def part(fits, method="mean"):
    return fits[(fits.n == 20) & (fits.noise == "wide") & (fits.method == method)]


def test_measures_equal_the_textbook_formulas(fits):
    results, own = simstudy.summarize(fits, se="se", **PAIRED), part(fits)
    error = own.b - 0.5
    covered = (error.abs() <= stats.norm.ppf(0.975) * own.se).mean()
    for measure, value, mcse in [
        ("bias", error.mean(), error.sem()),
        ("mse", (error**2).mean(), (error**2).sem()),
        ("coverage", covered, np.sqrt(covered * (1 - covered) / 400)),
        ("empirical_se", own.b.std(), None),
        ("model_se", np.sqrt((own.se**2).mean()), None),
    ]:
        found = row(results, measure, estimator="mean", **CELL)
        assert found.value == pytest.approx(value)
        assert mcse is None or found.mcse == pytest.approx(mcse)
    assert [cell.n for cell in results.findings.index.cells] == [20, 80, 20, 80]


def test_a_runs_own_estimates_give_its_own_summary():
    ran = study("normal", {"mu": 1, "sigma": 2}, [5, 20], ["mle"], replications=500)
    again = simstudy.summarize(
        ran.estimates(),
        estimate="value",
        se="se",
        truth="truth",
        estimator="estimator",
        target="target",
        by="n",
        replication="replication",
    )
    both = again.summary.merge(ran.summary, on=["n", "target", "measure"])
    both = both[both.measure != "miss_rate"]
    assert len(both) > 60
    np.testing.assert_allclose(both[["value_x", "mcse_x"]], both[["value_y", "mcse_y"]], 1e-9)


def test_estimators_are_paired_by_replication_whatever_the_order_of_rows(fits):
    keys = PAIRED | {"reference": "mean", "claims": "mean(shifted) > mean(mean)"}
    results = [
        simstudy.summarize(each, **keys) for each in (fits, fits.sample(frac=1, random_state=1))
    ]
    rows = [row(each, "relative_efficiency", estimator="shifted", **CELL) for each in results]
    assert rows[0].mcse == rows[1].mcse < 0.01
    assert results[1].claims.verdict[0] == "supported"


def test_without_a_replication_column_nothing_is_paired(fits):
    results = simstudy.summarize(fits.drop(part(fits).index[:100]), **COLUMNS)
    assert "relative_efficiency" not in set(results.summary.measure)
    assert row(results, "bias", estimator="mean", **CELL)[["used", "failed"]].tolist() == [300, 0]
    for claim in "mse(mean) < mse(shifted)", "same(mean, shifted)":
        with pytest.raises(InputError, match="name the `replication` column"):
            simstudy.summarize(fits, claims=[claim], **COLUMNS)


def test_missing_infinite_and_absent_estimates_are_counted_failures(fits):
    at, damaged = part(fits).index, fits.copy()
    damaged.loc[at[:3], "b"], damaged.loc[at[3:5], "b"] = np.nan, np.inf
    damaged.loc[at[10], "se"] = np.nan
    results = simstudy.summarize(damaged.drop(at[5]), se="se", **PAIRED)
    assert dict(zip(results.failures.message, results.failures["count"], strict=True)) == {
        "the estimate is missing": 3,
        "the estimate is infinite": 2,
        "the replication has no row": 1,
    }
    assert row(results, "mean", estimator="mean", **CELL).value == pytest.approx(
        fits.b[at[6:]].mean()
    )
    assert row(results, "coverage", estimator="mean", **CELL).used == 393


def test_limits_work_without_a_standard_error_and_df_gives_t_intervals(fits):
    half = stats.t.ppf(0.95, fits.n - 1) * fits.se
    fits = fits.assign(low=fits.b - half, high=fits.b + half, dof=fits.n - 1)
    expected = ((part(fits).low <= 0.5) & (part(fits).high >= 0.5)).mean()
    for keys in {"lower": "low", "upper": "high"}, {"se": "se", "df": "dof", "level": 0.9}:
        results = simstudy.summarize(fits, **keys, **PAIRED)
        assert row(results, "coverage", estimator="mean", **CELL).value == expected
        assert ("model_se" in set(results.summary.measure)) == ("se" in keys)


def test_a_truth_that_differs_by_replication_gives_the_measures_of_the_errors(fits):
    moved = fits.assign(b=fits.b + fits.rep, theta=0.5 + fits.rep)
    results = simstudy.summarize(moved, se="se", **PAIRED | {"truth": "theta"})
    plain = simstudy.summarize(fits, se="se", **PAIRED)
    for measure in "bias", "mse", "coverage":
        ours, theirs = (row(each, measure, estimator="mean", **CELL) for each in (results, plain))
        assert ours.value == pytest.approx(theirs.value)


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({}, {"by": "n"}, "rep is 0; that repeats the DataFrame, row"),
        ({"rep": lambda f: f.index}, {}, "cannot pair them"),
        ({"se": -1.0}, {"se": "se"}, "row 1: se is -1; a standard error cannot be negative"),
        ({"top": -99}, {"lower": "se", "upper": "top"}, "above top in most rows"),
        ({"n": lambda f: f.n + 0.5}, {}, "the sample size, a whole number"),
        ({"theta": np.nan}, {"truth": "theta"}, "every estimate needs a finite truth"),
        ({}, {"truth": "0,5"}, "a comma cannot be part of a number"),
        ({}, {"by": "se"}, "cells of 3,200 rows"),
        ({}, {"se": "b"}, "both `estimate` and `se`"),
        ({}, {"level": 95}, "level is 95"),
        ({}, {"reference": "meen"}, "did you mean 'mean'"),
        ({}, {"claims": "unbiased(meen)"}, "did you mean 'mean'"),
    ],
)
def test_bad_input_is_refused_with_the_cause(fits, change, keys, message):
    with pytest.raises(InputError, match=message):
        simstudy.summarize(fits.assign(**change), **PAIRED | keys)


def test_a_single_row_is_no_study():
    with pytest.raises(InputError, match="each estimator has one row"):
        simstudy.summarize(pd.DataFrame({"estimate": [1.0]}), truth=0)


def test_the_command_writes_a_folder_that_loads_and_replaces_what_was_there(fits, tmp_path):
    options = "--estimate b --truth 0.5 --estimator method --by n --by noise --replication rep"
    claim = ["--claim", "{claim: mean(shifted) < mean(mean), expect: refuted}", "--check"]
    for table in fits.assign(b=fits.b * 9), fits[fits.rep < 300]:
        table.to_csv(tmp_path / "fits.csv", sep=";", decimal=",", index=False)
        words = [str(tmp_path / "fits.csv"), "--out", str(tmp_path / "out"), *options.split()]
        done = CliRunner().invoke(app, ["summarize", *words, *claim, "--no-figures"])
        assert done.exit_code == 0, done.output
    loaded = simstudy.load(tmp_path / "out")
    assert loaded.summary.equals(simstudy.summarize(table, **PAIRED).summary)
    assert loaded.claims.verdict[0] == "refuted"
