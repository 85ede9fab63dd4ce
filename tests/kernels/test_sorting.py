"""The sorting network and the statistics of sorted rows, against NumPy."""

import numpy as np

from simstudy import kernels


def rows_with_ties(n):
    x = np.random.default_rng(n).normal(size=(150, n)).round(1)
    x[::7, 0], x[::11, -1] = np.inf, -np.inf
    return x


def test_rows_of_every_length_are_sorted_as_numpy_sorts_them():
    for n in range(1, 50):
        x = rows_with_ties(n)
        expected = np.sort(x)
        x[140, n // 2] = expected[140] = np.nan
        np.testing.assert_array_equal(kernels.sorting.sorted_rows(x), expected)


def test_the_median_distance_from_the_median_is_numpys():
    for n in range(5, 30):
        x = np.sort(rows_with_ties(n))
        centres = np.median(x, 1)
        expected = np.median(np.abs(x - centres[:, None]), 1)
        np.testing.assert_allclose(kernels.sorting.median_distances(x, centres), expected)
