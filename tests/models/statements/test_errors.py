"""Mistakes in statements are found before the run, with their line and what to write."""

import pytest

import simstudy
from tests.support import study, write

X = "x ~ normal(0, 1)"


@pytest.mark.parametrize(
    ("model", "params", "words"),
    [
        (["y ~ normal(b * x, 1)", X], {"b": 1}, "x is used before it is defined"),
        ([X, "x ~ normal(b, 1)"], {"b": 1}, "an earlier statement defines x"),
        (["y = normal(b, 1)"], {"b": 1}, r"write y ~ normal\(b, 1\)"),
        ([X, "y = b * x + normal(0, 1)"], {"b": 1}, "a statement of its own"),
        ([X, "y ~ normal(b * mean(x), 1)"], {"b": 1}, "x is its value in one row"),
        (["y ~ normal(0, s)"], {"s": -1}, "s is -1; it must be above 0"),
        (["y ~ normal(0, a - b)"], {"a": 1, "b": 2}, "normal's sigma, a - b, is -1"),
        ([X, "y ~ bernoulli(a + b * x)"], {"a": 0.5, "b": 0.2}, r"% of the rows.*expit"),
        ([X, "y ~ normal(b * log(x), 1)"], {"b": 1}, "is not a number in"),
        (["y ~ categorical([p, p])"], {"p": 0.3}, "sums to 0.6"),
        (["y ~ censored(normal(m, 1), 2)"], {"m": 0}, "lower= or upper="),
        (["y ~ truncated(normal(m, 1), lower=40)"], {"m": 0}, "too little"),
        (["y ~ normal(m, s[i])"], {"m": 0, "s": [1, 2]}, "one for each of 20 rows"),
        ([X, "y ~ normal(a + c + x, 1)"], {"a": 0, "c": 1}, "nothing identifies a, c"),
        ([X, "y ~ normal(a * b * x, s)"], {"a": 1, "b": 2, "s": 1}, "nothing identifies a, b:"),
        ([X, "e ~ normal(0, s)", "y = b * x + e"], {"b": 1, "s": 1}, "draw y directly"),
        (["x ~ uniform(1, 2)", "y ~ uniform(0, b * x)"], {"b": 1}, "range of y moves with b"),
    ],
)
def test_a_mistake_in_the_model(model, params, words):
    with pytest.raises(simstudy.InputError, match=words):
        study(model, params, 20, replications=10)


@pytest.mark.parametrize(
    ("assume", "words"),
    [
        (["u ~ normal(0, 1)", "y ~ normal(b * u, 1)"], "u is not a column.*integrated out"),
        (["y ~ normal(a + b * z, 1)"], "nothing identifies a, b, z"),
        ("normal", "takes statements"),
    ],
)
def test_a_mistake_in_what_is_assumed(assume, words):
    with pytest.raises(simstudy.InputError, match=words):
        study([X, "y ~ normal(b * x, 1)"], {"b": 1}, 20, [{"use": "mle", "assume": assume}])


def test_an_error_names_the_line_of_its_statement(tmp_path):
    text = """
        model:
          - x ~ normal(0, 1)
          - y ~ poisson(b * x)
        params: {b: 1}
        sample_sizes: 10
    """
    with pytest.raises(simstudy.InputError, match=r"study.yaml:3: in 'y ~ poisson"):
        simstudy.run(write(tmp_path, study_yaml=text))


def test_a_covariate_far_from_zero_is_not_taken_for_a_constant():
    model = ["x ~ normal(2000, 10)", "y ~ normal(a + b * x, s)"]
    results = study(model, {"a": 1, "b": 2, "s": 0.001}, 20, replications=50)
    assert results.failures.empty


def test_a_fit_that_sees_a_column_which_looks_hidden_says_so():
    results = study(["z ~ normal(m, 1)", "y = z > 0"], {"m": 0}, 10, replications=50)
    assert results.summary.note.str.contains("the fit sees z").any()


def test_an_estimator_of_single_numbers_is_shown_as_a_formula():
    with pytest.raises(simstudy.InputError, match=r"formula: median\(y\)"):
        study(["y ~ normal(m, 1)"], {"m": 0}, 20, ["median"])


@pytest.mark.parametrize("stray", [-1, 0.5])
def test_a_group_that_picks_no_entry_is_named(stray):
    data = {"g": [0, 0, 1, stray, 1], "y": [1, 2, 4, 3, 6]}
    with pytest.raises(simstudy.InputError, match=r"row 4: g is .*whole number from 0 to 1"):
        simstudy.estimate("mle", data, model="y ~ normal(mu[g], s)")
