import numpy as np
import pytest

from simstudy.core.streams import Stream
from tests.support import assert_agrees, bound, row, study


@pytest.mark.parametrize("per_group", [2, 5])
def test_the_mle_keeps_its_bias_at_every_n_and_the_corrected_one_has_none(per_group):
    results = study("neyman_scott", {"sigma": 2, "per_group": per_group}, [1, 100])
    for n in (1, 100):
        mle = row(results, "mean", estimator="mle", n=n)
        assert mle.theory == pytest.approx(4 * (1 - 1 / per_group))
        assert_agrees(mle, 4 * (1 - 1 / per_group))
        assert_agrees(row(results, "bias", estimator="corrected", n=n), 0)
        spread = row(results, "variance", estimator="corrected", n=n)
        assert_agrees(spread, 2 * 16 / (n * (per_group - 1)))


def test_the_mle_is_the_mean_of_numpys_variances_of_groups_with_different_means():
    cell, estimator = bound("neyman_scott", {"sigma": 0.5, "per_group": 3}, 2000, "mle")
    block = cell.draw(Stream("test"), 4)
    assert np.ptp(block.data.mean(2)) > 100
    expected = block.data.var(2).mean(1)
    assert estimator.fit(block, Stream("test")).value == pytest.approx(expected, rel=1e-10)
