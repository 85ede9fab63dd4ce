from fractions import Fraction

import numpy as np
import pytest

from simstudy.kernels import moments


@pytest.mark.parametrize("n", [5, 40])
def test_a_row_has_its_exact_moments_and_the_same_bits_by_any_loop(n, monkeypatch):
    x = 1e8 + np.random.default_rng(n).normal(size=(37, n))
    x.flags.writeable = False
    monkeypatch.setattr(moments, "MANY_ROWS", np.inf)
    means, squares = moments.mean_and_squares(x)
    exact = np.vectorize(Fraction)(x)
    centres = exact.sum(1) / n
    np.testing.assert_allclose(means, centres.astype(float), rtol=1e-15)
    deviations = exact - centres[:, None]
    np.testing.assert_allclose(squares, (deviations**2).sum(1).astype(float), rtol=1e-14)
    monkeypatch.setattr(moments, "MANY_ROWS", 0)
    for rows in (slice(None), slice(3, 4), slice(1, 30)):
        assert np.array_equal(moments.mean_and_squares(x[rows]), [means[rows], squares[rows]])
