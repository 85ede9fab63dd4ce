"""What the terminal, a redirected file and a spreadsheet show."""

import io
import re
import sys

import pytest
from rich.cells import cell_len

import simstudy
from simstudy.analysis.rounding import plus_minus
from simstudy.cli.output import say
from simstudy.report.data_files import data_files
from simstudy.report.markup import Text
from simstudy.report.outputs import figures, html
from simstudy.report.terminal import cautions, overview
from tests.support import study

NORMAL = {"mu": 0, "sigma": 2}


@pytest.fixture(scope="module")
def labelled():
    entries = [
        {"use": "var_mle", "label": "1/N"},
        {"use": "var_unbiased", "label": r"$\hat\sigma^2$"},
    ]
    claims = ["unbiased(var_mle)", "mean(var_unbiased) > mean(var_mle)"]
    title = r"Is $\sigma^2$ underestimated?"
    return study("normal", NORMAL, [2, 5], entries, claims=claims, title=title, replications=2000)


def test_the_verdicts_come_before_the_numbers_and_use_the_labels(labelled):
    text = overview(labelled.findings)
    assert text.startswith("Is σ² underestimated?\n")
    assert text.index("unbiased(1/N)\n  refuted") < text.index("\nestimator ")
    assert "mean(σ̂²) > mean(1/N)" in text and "1/N is var_mle" in text
    assert [*labelled.claims.claim] == ["unbiased(var_mle)", "mean(var_unbiased) > mean(var_mle)"]


def test_cautions_and_failures_use_the_labels_and_the_command_uses_the_name(tmp_path):
    def sometimes(x):
        return simstudy.Estimate(x.mean(), se=1 / x[0] ** 4 if x[0] > 0 else float("nan"))

    entries = [
        {"use": "var_unbiased", "label": "$s^2$"},
        {"use": sometimes, "target": "mean", "label": "Patchy"},
    ]
    findings = study("normal", NORMAL, [1, 5], entries, replications=2000).findings
    cell = findings.index.cells[0]
    cell.series[-1].remark = "it is only a test"
    said = " ".join(cautions(findings))
    assert "Patchy (in normal, n=1): it is only a test" in said and "sometimes" not in said
    assert "Patchy gave no interval" in said and "of Patchy unreliable" in said
    text = overview(findings, folder=tmp_path)
    assert "s² failed 2,000 times" in text and "s² failed 2,000 times" in html(findings)
    assert "--estimator=var_unbiased" in text


def test_a_caption_gives_epsilon_by_the_label_of_its_target():
    keys = {"labels": {"mean": r"$\mu$"}, "epsilon": 0.5, "replications": 20}
    findings = study("normal", NORMAL, [2, 5], ["mean"], **keys).findings
    assert "ε is 0.5 for μ." in figures(findings, "miss_rate")["miss_rate"].caption


@pytest.mark.parametrize("width", [80, 50])
def test_no_line_is_too_wide_and_no_name_or_number_is_cut(gauss, hostile, width):
    name = "a_name_that_goes_on_and_on_for_longer_than_is_wise"
    entries = ["mean", {"name": name, "use": "median", "target": "mean"}]
    entries += [{"name": "平均値の推定量", "formula": "mean(x) * 1.1", "target": "mean"}]
    keys = {"measures": {"too_low": "mean(value < truth)"}, "contrasts": ["bias", "mse", "mae"]}
    crowded = study("normal", NORMAL, [5, 1000], entries, replications=300, **keys).findings
    for findings in (gauss, hostile, crowded):
        assert max(map(cell_len, overview(findings, width).splitlines())) <= width
    text = overview(crowded, width)
    assert name in text
    for row in crowded.summary.query(
        "measure in ('bias', 'mse', 'coverage', 'too_low')"
    ).itertuples():
        assert plus_minus(row.value, row.mcse) in text


def test_a_fit_that_fails_for_some_of_its_targets_is_counted_once_and_they_are_named():
    nodes = {"rain": {"states": ["wet", "dry"], "table": [0.4, 0.6]}}
    nodes["bus"] = {
        "states": ["late", "ok"],
        "parents": ["rain"],
        "table": [[0.5, 0.5], [0.1, 0.9]],
    }
    results = study("bayes_net", {"nodes": nodes}, [1, 3], ["mle"], replications=500)
    estimates = results.estimates()
    fits = len(estimates[estimates.reason.notna()].groupby(["n", "replication"]))
    assert fits > 500 >= results.failures["count"].max()  # with one case, every fit fails
    text = " ".join(overview(results.findings).split())
    assert f"mle failed {fits:,} times" in text
    assert "bus[late|rain=wet]" in text.partition("failed")[2].partition(" times")[2]


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_output_in_a_narrow_encoding_stays_readable(labelled, monkeypatch, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    print(labelled, labelled.table("bias"))
    say("λ → −∞")
    stream.flush()
    text = stream.buffer.getvalue().decode(encoding)
    assert re.search(r"the bias is -[12]\.\d", text) and "Is sigma" in text
    assert "lambda -> -inf" in text and "\\u" not in text


def test_a_spreadsheet_reads_each_csv_file_as_it_was_meant(labelled, hostile):
    files = data_files(labelled.findings)
    assert all(files[name].isascii() for name in ("claims.csv", "claim_cells.csv", "summary.csv"))
    assert re.search(rb"the bias is -[12]\.\d+ \+/- ", files["claims.csv"])
    assert data_files(hostile)["summary.csv"].decode().startswith('\ufeff"scenario"')


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        (r"$\frac{1}{N-1}$", "1/(N−1)"),
        (r"$\hat\theta_{\mathrm{ML}}$", "θ̂_ML"),
        (r"$\lambda_{10} = 2^{-3}$", "λ₁₀ = 2⁻³"),
        (r"$\sqrt{n}\bar x$", "√nx̄"),
        ("$5 or $6", "$5 or $6"),
        (r"$\nonsense{x}$", r"$\nonsense{x}$"),
        (r"$x^$", r"$x^$"),
    ],
)
def test_maths_reads_as_plain_text(typed, plain):
    assert Text.with_maths(typed).plain == plain
