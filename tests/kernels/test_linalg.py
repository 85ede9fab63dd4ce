"""The small dense routines against LAPACK."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from simstudy.kernels import design, linalg


@pytest.mark.parametrize("p", [1, 2, 3, 4, 5, 17])
def test_products_factors_and_inverses_are_those_of_numpy(p):
    z = np.random.default_rng(p).standard_normal((2, p, 2500))
    grams = design.grams(z)
    assert_allclose(grams, z @ z.transpose(0, 2, 1), atol=1e-9)
    assert_allclose(linalg.inverses(grams), np.linalg.inv(grams), atol=1e-15)
    factor, b = grams[0].copy(), np.arange(p) + 1.0
    assert 0.9 < linalg.cholesky(factor) <= 1
    assert_allclose(np.tril(factor), np.linalg.cholesky(grams[0]), atol=1e-12)
    linalg.solve(factor, b)
    assert_allclose(b, np.linalg.solve(grams[0], np.arange(p) + 1))


def test_a_matrix_that_is_not_positive_definite_has_no_inverse():
    matrices = np.array([[[1, 2], [2, 1]], [[1, 1], [1, 1]], [[np.nan, 0], [0, 1]]])
    assert np.isnan(linalg.inverses(matrices)).all()
