import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy.errors import Invalid
from simstudy.formula import FUNCTIONS, Formula

X = np.random.default_rng(0).normal(size=(7, 6))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2 ** -1", 0.5),
        ("1 - 2 - 3", -4),
        ("12 / 2 / 3", 2),
        ("2 + 3 * 4^2", 50),
        ("100_000 + 1e2 + .5", 100100.5),
        ("1 < 2 < 2", 0),
        ("5 <= n <= 30 and not n == 7", 1),
        ("not 1 or 1", 1),
        ("lambda * σ²", 12),
        ("−1 × 2 ≤ 0", 1),
        ("lgamma(5)", math.log(24)),
        ("concat(repeat(0.2, n / 5), [1, 2])", [0.2, 0.2, 1, 2]),
        ("diag([1, 2])[1, 1] + max(1, 3, 2) + min([4, 5])", 9),
        ("[[1, 2], [3, 4]][:, 0]", [1, 3]),
    ],
)
def test_values_match_hand_arithmetic(text, expected):
    np.testing.assert_allclose(Formula(text)({"n": 10, "lambda": 3, "σ": 2}), expected)


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("sum((x - mean(x))^2) / (n + 1)", lambda x: x.var() * 6 / 7),
        ("sort(x)[n - 2] - x[-1]", lambda x: np.sort(x)[4] - x[-1]),
        ("mean(x[0:n/2]) + median(x[::2])", lambda x: x[:3].mean() + np.median(x[::2])),
        ("quantile(x, 0.3) * max(x) / min(x)", lambda x: np.quantile(x, 0.3) * x.max() / x.min()),
        ("sum(where(x > 0, x, 0))", lambda x: x[x > 0].sum()),
        ("sum(w[x > 0] * x)", None),
        ("sum(w[where(x > 0, 1, 0)] * x)", lambda x: np.where(x > 0, 5, 2) @ x),
        ("sum(x[1:] * x[:-1])", lambda x: x[1:] @ x[:-1]),
        ("[mean(x), 1] * w", lambda x: [2 * x.mean(), 5]),
    ],
)
def test_a_block_gives_what_numpy_gives_for_each_data_set(text, reference):
    def evaluate():
        return Formula(text).batch({"n": 6, "w": [2, 5]}, {"x": X})

    if reference is None:
        with pytest.raises(Invalid, match="condition cannot be an index"):
            evaluate()
    else:
        np.testing.assert_allclose(evaluate(), [reference(x) for x in X])


def test_a_comparison_of_an_undefined_number_is_undefined():
    assert np.isnan(Formula("where(log(-1) > 0, 1, 2)")({}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sigam + 1", "did you mean 'sigma'"),
        ("meen(sigma)", "did you mean 'mean'"),
        ("2 sigma", "expected an operator"),
        ("sigma = 2", "write == to compare"),
        ("(1 + 2", "expected '\\)'"),
        ("[1, 2][2]", "beyond 2 entries"),
        ("[1, 2] + [1, 2, 3]", "different sizes"),
        ("repeat(1, 1e12)", "limit"),
        ("diag(repeat(1, 1000))[:, 0:1] * repeat(1, 1e6)", "limit"),
        ("(" * 100 + "1" + ")" * 100, "nested"),
        ("1" + "+1" * 1000, "too long"),
        ("__import__(os)", "unknown function"),
        ("sigma.__class__", "unknown name"),
        ("open('x')", "cannot read"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(Invalid, match=message):
        Formula(text)({"sigma": 1})


LEAVES = st.sampled_from(["0", "1", "-1", "0.5", "3", "1e308", "inf", "n", "x", "m", "word"])
TREES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds(
            "({} {} {})".format, inner, st.sampled_from(["+", "*", "/", "^", "<", "or"]), inner
        ),
        st.builds("{}({})".format, st.sampled_from(sorted(FUNCTIONS)), inner),
        st.builds("{}({}, {})".format, st.sampled_from(sorted(FUNCTIONS)), inner, inner),
        st.builds("{}[{}]".format, inner, inner),
        st.builds("{}[{}:{}]".format, inner, inner, inner),
        st.builds("{}[{}, {}]".format, inner, inner, inner),
    ),
    max_leaves=8,
)


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(TREES | st.text("xn01.e_ +-*/^()[],:<=`'σ", max_size=20) | st.text(max_size=10))
def test_any_text_gives_numbers_or_a_message(text):
    try:
        value = Formula(text).batch({"n": 6, "m": np.eye(2), "word": "text"}, {"x": X})
    except Invalid as error:
        assert str(error)
    else:
        assert value.dtype == float and len(value) in (1, len(X))
