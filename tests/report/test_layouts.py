"""The `tables` key and `Results.table`: any layout has each number of the summary, once."""

import io
import re
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy import InputError
from simstudy.catalogue import examples
from tests.report.test_tables import cells, compiled, tables
from tests.support import study

MEASURES = ["bias", "empirical_se"]
LABELS = {"n": "Patients", "sigma": r"$\sigma$", "variance": r"$\sigma^2$", "empirical_se": "EmpSE"}


@pytest.fixture(scope="module")
def results():
    estimators = ["var_mle", {"use": "var_unbiased", "label": "$s^2$"}, "mean"]
    params = {"mu": [0, 5], "sigma": [2, 1]}
    return study("normal", params, [5, 20], estimators, replications=200, labels=LABELS)


def arrangements():
    for order in [*permutations(["estimator", "target", "measure", "n", "mu", "sigma"])][::97]:
        yield {"rows": order[:2], "columns": order[2:4]}
    yield from ({}, {"rows": "scenario"}, {"columns": ["scenario", "n"]}, {"rows": "measure"})
    yield {"rows": ["estimator", "target", "measure", "n", "scenario"]}


@pytest.mark.parametrize("layout", [*arrangements()], ids=str)
def test_any_layout_has_every_value_of_the_summary_once(results, layout):
    frame = results.table(measures=MEASURES, **layout).frame
    errors = [name for name in frame if name.endswith(", mcse")]
    values = frame[[name.removesuffix(", mcse") for name in errors]].to_numpy(float)
    wanted = results.summary.query("measure in @MEASURES")
    assert sorted(values[np.isfinite(values)]) == sorted(wanted.value)


def test_a_table_is_the_pivot_that_pandas_makes(results):
    options = {"rows": ["sigma", "measure"], "columns": ["n", "estimator"], "measures": MEASURES}
    table = results.table(**options, digits=3, targets="variance")
    found = pd.read_csv(io.StringIO(table.csv)).set_index(["mu", "σ", "Measure"])
    names = {"bias": "Bias", "empirical_se": "EmpSE", "var_mle": "var_mle", "var_unbiased": "s²"}
    for row in results.summary.query("measure in @MEASURES and target == 'variance'").itertuples():
        line = found.loc[row.mu, row.sigma, names[row.measure]]
        column = f"Patients = {row.n}, {names[row.estimator]}"
        assert (line[column], line[f"{column}, mcse"]) == (round(row.value, 3), round(row.mcse, 3))
    head, _, section, first, second, *_ = cells(table.markdown)
    assert head[:4] == [r"$\sigma$", "Measure", "Patients = 5, var_mle", "Patients = 5, $s^2$"]
    assert (section[0], first[:2], second[:2]) == ("**mu = 0**", ["1", "Bias"], ["", "EmpSE"])
    assert r"for the target “$\sigma^2$”" in table.latex


def test_lists_choose_and_order_what_is_shown_and_the_caption_names_the_rest(results):
    options = {"estimators": ["var_unbiased", "var_mle"], "sample_sizes": 20, "mcse": False}
    table = results.table("mse", scenarios="mu=5, sigma=1", caption="Mine", **options)
    assert [row[0] for row in cells(table.markdown)[2:]] == ["$s^2$", "var_mle"]
    assert "(" not in cells(table.markdown)[2][1]
    assert re.match(
        r"Mine\. Mean squared error .* with mu = 5, σ = 1,", " ".join(str(table).split())
    )


def test_an_mcse_below_the_last_digit_is_not_printed_as_zero(results):
    assert re.search(r"\d \(<0\.1\)", str(results.table("bias", digits=1, targets="mean")))
    assert "(0.0)" not in results.table("bias", digits=1).markdown


def test_the_config_names_the_files_and_default_keeps_the_usual_ones():
    wanted = [{"name": "main", "rows": "measure"}, "rmse", {"measures": ["bias", "mse"]}, "default"]
    found = study("normal", {"mu": 0, "sigma": 1}, 5, ["var_mle"], tables=wanted, replications=50)
    names = ["main", "rmse", "table", "bias", "variance", "mse"]
    assert [*tables(found.findings)] == [f"{n}.{e}" for n in names for e in ("md", "tex", "csv")]
    assert found.table("main").latex == tables(found.findings)["main.tex"]


def test_eleven_scenarios_of_six_estimators_and_two_targets_are_all_there_and_compile(tmp_path):
    entries = [
        {"name": f"shrunk{k}", "formula": f"[mean(x), median(x)] * 0.{k + 4}"} for k in range(6)
    ]
    entries = [entry | {"target": ["mean", "median"]} for entry in entries]
    params = {"mu": [*range(11)], "sigma": 1}
    found = study("normal", params, [5, 10], entries, replications=30)
    long, wide = found.table("bias"), found.table(rows="target", columns=["mu", "n", "estimator"])
    assert len(re.findall(r"\d\\ \(", long.latex)) == 11 * 6 * 2 * 2
    assert long.latex.count(r"\caption") == 1 < long.latex.count(r"\begin{table}")
    assert max(map(len, str(wide).splitlines())) <= 80
    log = compiled(tmp_path, long.latex + wide.latex, size=12)
    assert "Overfull" not in log and "too large" not in log


def test_a_small_table_is_set_at_full_size_and_a_wider_one_smaller(results):
    small = results.table("bias", scenarios="mu=0, sigma=1")
    wider = results.table("bias", columns=["sigma", "n"], digits=3)
    assert not re.search(r"\\small\b|\\footnotesize|\\scriptsize", small.latex)
    assert re.search(r"\\small\b|\\footnotesize|\\scriptsize", wider.latex)


def test_a_label_holds_its_options():
    entries = [
        {"use": "trimmed_mean", "cut": [0.1, 0.25], "label": r"$\bar x_{cut}$, {cut} off {other}"},
        {"name": "plain", "use": "trimmed_mean", "cut": [0.05, 0.2], "label": r"$\mathrm{cut}$"},
    ]
    found = study("normal", {"mu": 0, "sigma": 1}, 20, entries, replications=20)
    assert [row[0] for row in cells(found.table("bias").markdown)[2:]] == [
        r"$\bar x_{0.1}$, 0.1 off {other}",
        r"$\bar x_{0.25}$, 0.25 off {other}",
        r"$\mathrm{cut}$ (0.05)",
        r"$\mathrm{cut}$ (0.2)",
    ]


def test_a_spreadsheet_runs_no_label_and_reads_greek(results):
    entry = {"use": "mean", "label": "=1+1"}
    found = study("normal", {"mu": 0, "sigma": 1}, 5, [entry], replications=20)
    assert "\n'=1+1," in found.table("bias").csv
    assert results.table("bias").files()["tables/bias.csv"].startswith("\ufeff".encode())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"tables": {"rows": "sigam"}}, "['rows'][0]: unknown row 'sigam'; did you mean 'sigma'"),
        ({"tables": [{"rows": "n", "columns": "n"}]}, "n is already among the rows or columns"),
        ({"tables": ["bais"]}, "did you mean 'bias'"),
        ({"tables": [{"measures": "relative_efficiency"}]}, "no estimator here has"),
        ({"tables": [{"name": "../up"}]}, "a file's name without an ending"),
        ({"tables": [{"name": "a"}, {"name": "A"}]}, "two tables are named"),
        ({"tables": [{"digits": -1}]}, "digits is -1"),
        ({"tables": [{"decimals": 2}]}, "use digits"),
        ({"tables": False}, "the table is false"),
        ({"labels": {"sigam": "s"}}, "did you mean 'sigma'"),
        ({"labels": {"var_mle": "s"}}, "write its `label` in its own entry"),
        ({"labels": {"n": ["a"]}}, "the label of n is"),
        ({"notes": {"a": "b"}}, "put it in quotes"),
    ],
)
def test_a_bad_table_or_label_is_a_config_error_that_names_it(keys, message):
    with pytest.raises(InputError) as error:
        study("normal", {"mu": 0, "sigma": [1, 2]}, 5, ["var_mle"], **keys)
    assert message in str(error.value)


def test_python_gets_an_input_error_for_a_table_that_cannot_be_made(results):
    with pytest.raises(InputError, match="did you mean 'bias'"):
        results.table("bais")
    with pytest.raises(InputError, match="the table is empty"):
        results.table("coverage", estimators="var_mle")


def test_the_survival_example_has_its_papers_table_from_the_config_alone(tmp_path):
    config = examples.FOLDER / "survival.yaml"
    found = simstudy.run(config, replications=30, jobs=1)
    latex = tables(found.findings)["main.tex"]
    head, _, *rows = cells(found.table("main").markdown)
    assert len(head) == 2 + found.summary.estimator.nunique()
    assert {"Bias", "Empirical SE", "Coverage"} <= {row[1] for row in rows}
    assert "Overfull" not in compiled(tmp_path, latex)
