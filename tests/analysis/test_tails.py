import numpy as np
import pytest
from scipy import stats

from simstudy.analysis.tails import pareto_shape, tails_of
from tests.analysis.given import analysed
from tests.support import row, study


@pytest.mark.parametrize("shape", [-0.2, 0.3, 1.0])
def test_the_pareto_shape_agrees_with_scipys_maximum_likelihood(shape):
    excess = np.sort(stats.genpareto.rvs(shape, size=2000, random_state=0))
    standard_error = (1 + shape) / np.sqrt(2000)
    expected = stats.genpareto.fit(excess, floc=0)[0]
    assert pareto_shape(excess) == pytest.approx(expected, abs=standard_error / 4)


@pytest.mark.parametrize(
    ("law", "heavy"),
    [
        (stats.cauchy(), True),
        (stats.pareto(1.5), True),
        (stats.norm(), False),
        (stats.chi2(1), False),
        (stats.lognorm(0.7), False),
        (stats.poisson(0.1), False),
        (stats.bernoulli(0.001), False),
        (stats.geom(0.2), False),
    ],
)
def test_only_laws_without_a_variance_are_called_heavy(law, heavy):
    samples = np.sort(law.rvs((20, 10_000), random_state=0).astype(float))
    assert [bool(tails_of(each).for_means) for each in samples] == [heavy] * 20


def test_a_variance_without_a_fourth_moment_marks_the_spread_and_not_the_mean():
    x = stats.genpareto.ppf((np.arange(10**6) + 0.5) / 10**6, 1 / 3)
    found = analysed({"e": x}, ["bias(e) == 1.5", "variance(e) == 6.75"])
    assert list(found.claims.verdict) == ["supported", "inconclusive"]
    assert (row(found, "bias").note, row(found, "mse").note[:11]) == ("", "heavy tails")


def test_a_variance_that_is_infinite_in_theory_is_marked_whatever_the_sample_shows():
    results = study("exponential", {"rate": 1}, [2, 3], replications=20)
    assert row(results, "mse", n=2).note.startswith("heavy tails")
    assert "theory" not in row(results, "mse", n=3).note


def test_heavy_tails_mark_moments_and_leave_quantiles_and_rates_alone():
    x = stats.cauchy.rvs(size=20_000, random_state=0)
    claims = ["unbiased(e)", "mse(e) > 1", "median_abs_error(e) == 1", "miss_rate(e) > 0.6"]
    found = analysed({"e": x}, claims)
    assert list(found.claims.verdict) == ["inconclusive"] * 2 + ["supported"] * 2
    assert "heavy tails" in found.claims.finding[0]
    assert row(found, "variance").note.startswith("heavy tails")
    assert row(found, "median_bias").note == ""
