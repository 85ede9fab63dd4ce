"""Configs as people type and save them."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from simstudy import InputError
from simstudy.config.reader import read_study

CLEAN = """\
title: "σ and μ"
model: normal
params:
  mu: -0.5
  sigma: [0.001, 2]
sample_sizes: [5, 30]
replications: 100000
estimators:
  - var_mle
  - {name: v, formula: "sum(x^2) / n - mu^2", target: variance}
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "é tude.yaml"
        path.write_bytes(text.encode(encoding))
        return read_study(path)

    return read


@pytest.fixture
def errors(read):
    def errors(text, encoding="utf-8"):
        with pytest.raises(InputError) as caught:
            read(text, encoding)
        return [line.partition("é tude.yaml")[2] for line in str(caught.value).splitlines()]

    return errors


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("100000", "1e5"),
        ("100000", "100_000"),
        ("100000", "10^5"),
        ("0.001", "1e-3"),
        ("0.001", "1/1000"),
        ("-0.5", "-.5"),
        ("-0.5", "−0.5"),
        ("normal", "Normal"),
        ("normal", "gaussian"),
        ("[5, 30]", "[30,5]"),
        ("[5, 30]", "\n  - 5\n  - 30"),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", " \t\n"),
        ("title", "\ufefftitle"),
        ("title", "---\ntitle"),
        (": ", ":\t"),
        (": ", ":\u00a0"),
        ('"σ and μ"', "“σ and μ”"),
        ('"sum(x^2) / n - mu^2"', "“sum(x^2) / n - mu^2”"),
    ],
)
def test_other_spellings_give_the_clean_study(read, clean, typed):
    expected, found = read(CLEAN).index, read(CLEAN.replace(clean, typed)).index
    assert found.title == "σ and μ"
    for cell, clean_cell in zip(found.cells, expected.cells, strict=True):
        assert (cell.key, cell.replications) == (clean_cell.key, clean_cell.replications)
        assert repr(cell.series) == repr(clean_cell.series)


@pytest.mark.parametrize(
    ("clean", "typed", "line", "words"),
    [
        ("[5, 30]", "[100, 1,000]", 6, "the comma in 1,000"),
        ("[5, 30]", "[100, 2,500]", 6, "write 2500"),
        ("[0.001, 2]", "[0,5, 1,5]", 5, "write 0.5"),
        ("-0.5", "0,5", 4, "a comma cannot be part of a number"),
        ("100000", "100,000", 7, "a comma cannot be part of a number"),
        ("100000", "2.5", 7, "replications is 2.5; it must be a whole number"),
        ("[0.001, 2]", "-1", 5, "sigma is -1; it must be above 0"),
        ("[0.001, 2]", "\n    - 1\n    - -1", 7, "sigma is -1"),
        ("[0.001, 2]", "1\n  sigma: 2", 6, "'sigma' is given twice, here and on line 5"),
        ("replications", "replicatons", 7, "did you mean 'replications'"),
        ("normal", "normall", 2, "did you mean 'normal'"),
        ("sigma:", "sigam:", 5, "did you mean 'sigma'"),
        ("sigma:", "variance:", 5, "use sigma, the square root of the variance"),
        ("sigma:", "σ:", 5, "use sigma"),
        ("var_mle", "var_mel", 9, "did you mean 'var_mle'"),
        ("var_mle", "{use: trimmed_mean, cut: 0.5}", 9, "cut is 0.5; it must be at least 0 and"),
        ("var_mle", "{use: trimmed_mean, cutt: 0.1}", 9, "did you mean 'cut'"),
        ("var_mle", "v", 9, "unknown normal estimator"),
        ("target: variance", "target: varience", 10, "did you mean 'variance'"),
        ("sum(x^2) / n", "x^2", 10, "gives 30 numbers for a data set"),
        ("sum(x^2)", "x[40]", 10, "index 40 is beyond"),
        ("  mu", "\tmu", 4, "indent with spaces"),
        ("[5, 30]", "[5, 30", 6, "close every bracket"),
        ("model: normal\n", "", 1, "'model' is missing"),
        ("-0.5", "1e20", 3, "lost in rounding"),
        ("title", "skip: n > 1\ntitle", 1, "skip leaves out every cell"),
        ("title", "truth: {varience: 2}\ntitle", 1, "did you mean 'variance'"),
        ("title", "reference: var_ml\ntitle", 1, "did you mean 'var_mle'"),
    ],
)
def test_a_mistake_gets_its_line_and_its_remedy(errors, clean, typed, line, words):
    first, *others = errors(CLEAN.replace(clean, typed))
    assert first.startswith(f":{line}: ") and words in first
    assert all(other.startswith(f":{line}: ") for other in others)


def test_all_of_a_configs_errors_come_together_in_order(errors):
    text = CLEAN.replace("[0.001, 2]", "-1").replace("100000", "2.5").replace("[5,", "[0,")
    text = text.replace("var_mle", "var_mel").replace("sum(", "summ(") + "sed: 1\n"
    assert [each.split(":")[1] for each in errors(text)] == ["5", "6", "7", "9", "10", "11"]


def test_another_encoding_is_named(errors):
    assert "not UTF-8" in errors(CLEAN, "utf-16")[0]


def test_vectors_take_fractions_and_one_more_level_for_a_grid(read):
    text = "model: multinomial\nsample_sizes: 30\nparams:\n  probs: "
    (cell,) = read(text + "[1/3, 1/3, 1/3]").index.cells
    np.testing.assert_allclose(cell.params["probs"], [1 / 3] * 3, rtol=1e-15)
    cells = read(text + '[[0.5, 0.5], "repeat(1/4, 4)"]').index.cells
    assert [len(each.params["probs"]) for each in cells] == [2, 4]


def test_ranges_are_decimal_exact_or_log_spaced(read):
    cells = read(
        "model: exponential\nparams: {rate: {from: 0.01, to: 0.99, step: 0.01}}\n"
        "sample_sizes: {from: 10, to: 10000, count: 7}"
    ).index.cells
    assert sorted({each.params["rate"] for each in cells}) == [k / 100 for k in range(1, 100)]
    assert sorted({each.n for each in cells}) == [10, 32, 100, 316, 1000, 3162, 10000]


def test_scenarios_truths_skip_and_formulas_in_n(read):
    cells = read("""
model: normal
params: {mu: sigma / sqrt(n), sigma: [1, 2]}
sample_sizes: [4, 16]
truth: {mean: 2 * mu}
skip: n == 16 and sigma == 2
estimators: [mean]
scenarios:
  - name: near
  - {name: wide, params: {sigma: 8}, sample_sizes: 64, truth: {mean: 7}}
""").index.cells
    assert [(c.scenario, c.n, c.params["mu"], c.series[0].truth) for c in cells] == [
        ("near, sigma=1", 4, 0.5, 1),
        ("near, sigma=1", 16, 0.25, 0.5),
        ("near, sigma=2", 4, 1, 2),
        ("wide", 64, 1, 7),
    ]


def test_names_are_extended_by_what_tells_entries_apart(read):
    index = read("""
model: normal
params: {mu: 0, sigma: 1}
sample_sizes: 9
estimators:
  - {use: trimmed_mean, cut: [0.1, 0.25]}
  - median
  - {use: median, target: mean}
  - {name: v, formula: sum(x^2) / (n + c), c: [-1, 1], target: variance}
""").index
    expected = "trimmed_mean_0.1 trimmed_mean_0.25 median median_mean v_minus1 v_1"
    assert list(index.estimators) == expected.split()


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(9))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * 300_000, "up to 256 KB"),
        ("a: " + "[" * 5000, "nested"),
        ("a: " + "[1, " * 5000, "nested"),
        ("a: &a [*a]", "nested"),
        (BOMB, "aliases expand"),
        (CLEAN.replace("-0.5", "{from: 0, to: 1, step: 1e-12}"), "the limit is 100,000"),
        (CLEAN.replace("-0.5", "{from: 1, to: 2, count: 40000}"), "160,000 cells"),
        (CLEAN.replace("30]", "1e10]"), "at most 1,000,000,000"),
        (CLEAN.replace("100000", "1e10"), "at most 1,000,000,000"),
        (CLEAN.replace("-0.5", "'sum(repeat(1, 1e9))'"), "the limit is 1,000,000"),
    ],
    ids=lambda value: value[:20],
)
def test_what_lies_beyond_the_limits_is_refused(errors, text, words):
    assert words in errors(text)[0]


JUNK = [*"[]{},:-#&*!|>'\"%@`? \t\n", "null", "true", "1e999", "-1", "0", ".nan", "x", "{}", "[]"]
JUNK += ["scenarios:", "truth:", "skip:", "epsilon:", "use:", "of:", "value:", "from:", "<<:"]
EDITS = st.lists(
    st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 12), st.sampled_from(JUNK)), max_size=3
)


@settings(
    max_examples=300,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(EDITS)
def test_any_edit_gives_a_study_or_a_message_with_a_line(read, edits):
    text = CLEAN
    for at, length, junk in edits:
        text = text[:at] + junk + text[at + length :]
    try:
        assert read(text).jobs
    except InputError as error:
        assert all(".yaml:" in line for line in str(error).splitlines())
