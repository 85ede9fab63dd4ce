"""The cheap Newton steps that move a start onto its peak, against roots that SciPy finds."""

import numpy as np
from scipy.optimize import brentq

from simstudy.likelihood.refinement import refined_starts
from simstudy.likelihood.space import Bounds
from tests.likelihood.test_compiler import objective_of

GOMPERTZ = "log(a) + b * x - a / b * (exp(b * x) - 1)"
ROWS = np.arange(20)
POSITIVE = Bounds(np.zeros((20, 2)), np.full((20, 2), np.inf))
NONE_HELD = np.zeros((20, 2), bool)


def gompertz_data():
    return 2 * np.log1p(50 * np.random.default_rng(0).standard_exponential((20, 200)))


def gompertz_score_of_b(b, x, a=None):
    a = a or b / np.expm1(b * x).mean()
    return np.mean(x + a / b**2 * np.expm1(b * x) - a / b * x * np.exp(b * x))


def test_a_rate_with_a_closed_form_reaches_its_peak_from_any_start():
    x = gompertz_data()
    start = np.tile([1e6, 0.45], (20, 1))
    found = refined_starts(objective_of(GOMPERTZ, x), start, ROWS, POSITIVE, NONE_HELD)
    b = np.array([brentq(gompertz_score_of_b, 0.1, 2, (each,)) for each in x])
    a = b / np.expm1(b[:, None] * x).mean(1)
    np.testing.assert_allclose(found, np.column_stack([a, b]), rtol=1e-4)


def test_a_held_param_keeps_its_value_although_it_has_a_closed_form():
    x = gompertz_data()
    start, held = np.tile([0.01, 0.55], (20, 1)), np.tile([True, False], (20, 1))
    found = refined_starts(objective_of(GOMPERTZ, x), start, ROWS, POSITIVE, held)
    assert (found[:, 0] == 0.01).all()
    b = [brentq(gompertz_score_of_b, 0.1, 2, (each, 0.01)) for each in x]
    np.testing.assert_allclose(found[:, 1], b, rtol=1e-4)


def test_a_start_where_the_objective_is_not_concave_stays_where_it_is():
    x = np.random.default_rng(0).random((20, 9))
    start = np.tile([30.0, 1.0], (20, 1))  # in the Cauchy's convex tail, beyond all the data
    unbounded = Bounds(np.full((20, 2), -np.inf), np.full((20, 2), np.inf))
    objective = objective_of("-log1p((x - a)^2) - b^2", x)
    assert (refined_starts(objective, start, ROWS, unbounded, NONE_HELD) == start).all()
