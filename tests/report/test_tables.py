import io
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.report import markup
from simstudy.report.maths import is_portable
from simstudy.report.outputs import outputs
from tests.support import study


def tables(findings):
    (batch,) = outputs(findings, figures=False)
    return {name.removeprefix("tables/"): content.decode() for name, content in batch.items()}


def cells(markdown):
    lines = [line for line in markdown.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def compiled(folder, body, size=10):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    source = rf"\documentclass[{size}pt]{{article}}\usepackage{{booktabs}}\begin{{document}}{body}"
    (folder / "paper.tex").write_text(source + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


@pytest.mark.parametrize("measure", ["bias", "variance", "mse", "coverage"])
def test_each_entry_is_the_summarys_value_and_mcse_to_two_digits_of_the_mcse(gauss, measure):
    head, _, *rows = cells(tables(gauss)[f"{measure}.md"])
    printed = {(row[0], n): cell for row in rows for n, cell in zip(head, row, strict=True)}
    for row in gauss.summary[gauss.summary.measure == measure].itertuples():
        value, mcse = printed[row.estimator, f"n = {row.n}"].rstrip(")").split(" (")
        assert float(mcse) == float(f"{row.mcse:.1e}")
        assert float(value) == round(row.value, len(mcse.partition(".")[2]))


def test_a_param_takes_the_columns_where_there_is_one_sample_size():
    results = study("normal", {"mu": 0, "sigma": [2, 1]}, 7, ["var_mle"], replications=50)
    text = tables(results.findings)["bias.md"]
    assert cells(text)[0] == ["Estimator", "sigma = 1", "sigma = 2"]
    assert "at n = 7" in text


def test_a_long_table_leaves_nothing_out(many_cells):
    files, count = tables(many_cells), (many_cells.summary.measure == "bias").sum()
    assert len(re.findall(r"\d \(\d", files["bias.md"])) == count == 400
    assert len(re.findall(r"\d\\ \(\d", files["bias.tex"])) == count
    assert pd.read_csv(io.StringIO(files["bias.csv"])).filter(like="mcse").size == count


def test_partial_results_say_so_in_every_table(partial):
    captioned = [text for name, text in tables(partial).items() if not name.endswith(".csv")]
    assert all("Partial results: 20,000 of 40,000" in text for text in captioned)


def test_estimates_without_a_truth_get_a_table_of_means_and_none_of_bias(outside):
    assert {"mean.md", "variance.md"} <= tables(outside).keys()
    assert "bias.md" not in tables(outside)


def test_heavy_tails_and_failures_are_marked_where_they_occur():
    entries = [{"use": "mean", "target": "median"}, "median"]
    entries += [{"name": "root", "formula": "sqrt(median(x))", "target": "median"}]
    results = study("cauchy", {"loc": 0, "scale": 1}, 101, entries)
    rows = dict(cells(tables(results.findings)["variance.md"])[2:])
    assert [rows[name][-1] for name in ("mean", "median", "root")] == ["†", ")", "‡"]


def test_users_text_stays_text_in_markdown(hostile):
    text = tables(hostile)["bias.md"]
    assert {len(row) for row in cells(text)} == {3}
    assert "<" not in text and r"\input" not in text
    assert r"$\hat\sigma^2_{\mathrm{ML}}$ &amp; 100%" in text


def test_pdflatex_compiles_every_table_and_the_usual_ones_fit_the_page(
    tmp_path, gauss, many_cells, hostile, partial, outside
):
    def body(*studies):
        files = [item for each in studies for item in tables(each).items()]
        return r"\clearpage".join(text for name, text in files if name.endswith(".tex"))

    log = compiled(tmp_path, body(gauss, many_cells, partial, outside))
    assert "Overfull" not in log and "too large" not in log
    compiled(tmp_path, body(hostile))


def test_pdflatex_accepts_any_character_and_any_maths_that_is_called_portable(tmp_path):
    tokens = [*"x2{}^_+( %&#'", r"\hat", r"\sigma", r"\frac", r"\mathrm", r"\sqrt", r"\log", r"\,"]
    accepted = set()

    @given(st.lists(st.sampled_from([*tokens, "{x}", "{x}", "["]), min_size=1, max_size=6))
    @settings(max_examples=1500, derandomize=True, database=None, deadline=None)
    def collect(parts):
        if is_portable(maths := " ".join(parts)):
            accepted.add(maths)

    collect()
    assert len(accepted) > 100
    text = markup.latex(" ".join(map(chr, range(1, 0x500))) + "−≤😀")
    compiled(tmp_path, "\n\n".join([text, *(f"a ${each}$" for each in sorted(accepted))]))


def test_a_command_is_portable_as_a_script_but_as_an_argument_only_in_braces():
    assert all(map(is_portable, [r"\sigma_\mathrm{ML}", r"n^\frac12", r"\frac 1{\frac 2 3}"]))
    assert not any(map(is_portable, [r"\frac 1 \frac 2 3", r"\frac 1 \mathrm{x}"]))


def test_tables_alone_do_not_import_matplotlib(tmp_path):
    code = (
        "import sys, simstudy; from simstudy.report.outputs import outputs;"
        "config = {'model': 'uniform', 'params': {'low': 0, 'high': 1}, 'sample_sizes': 5};"
        "list(outputs(simstudy.run(config, jobs=1).findings, False));"
        "sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0
