import math

import numpy as np
import pytest

from simstudy import InputError, SimstudyError
from simstudy.likelihood.maximize import maximize


def test_the_parabola_peaks_at_minus_one():
    found = maximize("-x^2 - 2 * x + 2")
    assert (found.point["x"], found.value) == pytest.approx((-1, 3), abs=1e-12)


@pytest.mark.parametrize("start", [1, 5, -3])
def test_a_stationary_point_that_is_a_minimum_is_refused(start):
    with pytest.raises(SimstudyError, match=r"no maximum.*minimum"):
        maximize("x^2 - 2 * x + 2", start={"x": start})


def test_the_budget_problem_has_lagranges_solution():
    found = maximize("sqrt(x * y)", constraints=["20 * x + 10 * y == 200"])
    assert found.point == pytest.approx({"x": 5, "y": 10}, rel=1e-12)
    assert found.multipliers == pytest.approx([math.sqrt(50) / 200])


@pytest.mark.parametrize("counts", [[3, 5, 12], [3, 0, 12]])
def test_the_multinomial_gives_counts_over_n_with_multiplier_n(counts):
    found = maximize(f"sum({counts} * log(p))", {"p": [1, 1, 1]}, "sum(p) == 1", {"p": [0, 2]})
    np.testing.assert_allclose(found.point["p"], np.divide(counts, sum(counts)), atol=1e-10)
    assert found.multipliers == pytest.approx([sum(counts)])


@pytest.mark.parametrize(
    ("formula", "keys", "point"),
    [
        ("-100 * (y - x^2)^2 - (1 - x)^2", {"start": {"x": -1.2}}, [1, 1]),
        ("x + y", {"start": {"x": -1, "y": -1}, "constraints": "x^2 + y^2 == 2"}, [1, 1]),
        ("1e-30 * (3 * log(lambda) - lambda)", {}, [3]),
        ("-abs(x - 3) - (y - 2)^2", {}, [3, 2]),
        ("x", {"bounds": {"x": [0, 2]}}, [2]),
        ("-x^4", {}, [0]),
    ],
)
def test_awkward_maxima_are_where_algebra_puts_them(formula, keys, point):
    assert list(maximize(formula, **keys).point.values()) == pytest.approx(point, abs=1e-6)


@pytest.mark.parametrize(
    ("formula", "start", "why"),
    [
        ("x^3", {"x": -1}, "without limit"),
        ("log(x)", {}, "without limit"),
        ("x^2 - y^2", {"x": 0, "y": 0}, "saddle"),
        ("-exp(-x)", {}, "levels off"),
        ("-(x + y)^2", {}, "flat"),
    ],
)
def test_what_has_no_maximum_is_refused_with_the_reason(formula, start, why):
    with pytest.raises(SimstudyError, match=why):
        maximize(formula, start)


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"start": {"z": 1}}, "unknown variable 'z'"),
        ({"constraints": "x <= 1"}, "must be one equation"),
        ({"bounds": {"x": [1, 0]}}, "a lower and a higher end"),
    ],
)
def test_bad_input_names_its_cause(keys, why):
    with pytest.raises(InputError, match=why):
        maximize("-x^2", **keys)
