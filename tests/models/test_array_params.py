"""Samplers whose params differ from draw to draw."""

import numpy as np
import pytest
import scipy

from simstudy import distributions
from simstudy.core.params import Scope, read_all
from simstudy.core.streams import Stream

DRAWS = 4000


def members(distribution):
    """The example, and another member in which every param differs."""
    first = read_all(distribution.params, distribution.example, Scope())
    first = {name: value for name, value in first.items() if value is not None}
    second = {}
    for name, value in first.items():
        if np.ndim(value):
            second[name] = value[::-1]
        else:
            second[name] = value + 2 if isinstance(value, int) else 0.6 * value
    return first, second


@pytest.mark.parametrize("name", distributions.names())
def test_each_draw_follows_its_own_params(name):
    distribution = distributions.find(name)
    pair = members(distribution)
    arrays = {key: np.array([[each[key] for each in pair]], float) for key in pair[0]}
    x = distribution.draw(Stream(name), DRAWS, 2, arrays)
    for column, params in zip(x.T, pair, strict=True):
        alone = distribution.draw(Stream("alone"), DRAWS, 1, params)[:, 0]
        assert scipy.stats.ks_2samp(column, alone, method="asymp").pvalue > 1e-5
