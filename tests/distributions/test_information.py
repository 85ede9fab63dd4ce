"""The formulas for the Fisher information, against the variance of a numerical score."""

import numpy as np
import pytest

from simstudy import distributions
from simstudy.core.streams import Stream
from simstudy.formula import Formula

EVERY = [distributions.find(name) for name in distributions.names()]
CASES = [
    pytest.param(each, name, id=f"{each.name}-{name}")
    for each in EVERY
    for name in each.information
    if np.ndim(each.example[name]) == 0
]


@pytest.mark.parametrize(("distribution", "name"), CASES)
def test_the_information_is_the_mean_square_of_the_score(distribution, name):
    params, log_density = distribution.example, Formula(distribution.likelihood.log_density)
    x = distribution.draw(Stream("information"), 1, 20_000, params)[0].astype(float)
    up, down = (log_density({**params, name: params[name] + h, "x": x}) for h in (1e-5, -1e-5))
    squares = ((up - down) / 2e-5) ** 2
    stated = Formula(distribution.information[name])(params)
    assert abs(squares.mean() - stated) < 4 * squares.std() / np.sqrt(x.size)
