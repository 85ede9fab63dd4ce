import numba
import numpy as np
import pytest
from scipy import stats

from simstudy.core.streams import Stream
from simstudy.distributions.gamma import draw as gamma_draws
from simstudy.kernels import draws, elementary, ziggurat


@numba.njit(fastmath={"reassoc", "contract", "nsz"})
def exp_and_log(x):
    out = np.empty((2, x.size))
    for i in range(x.size):
        out[0, i], out[1, i] = elementary.exp(x[i]), elementary.log(x[i])
    return out


def test_exp_and_log_are_within_two_ulps_of_numpys_even_in_a_reordering_loop():
    rng = np.random.default_rng(0)
    edges = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 709.78, 709.79, -745.1, -746]
    wide = np.exp(rng.uniform(-740, 709, 10**5))
    x = np.concatenate([edges, rng.uniform(-750, 720, 10**5), wide, 1 + rng.normal(0, 1e-6, 999)])
    with np.errstate(all="ignore"):
        expected = np.array([np.exp(x), np.log(x)])
    np.testing.assert_allclose(exp_and_log(x), expected, rtol=4.5e-16, atol=5e-324)


def test_each_lane_is_numpys_sfc64():
    state = draws.lanes(Stream("lanes"))
    before, words = state.reshape(4, -1).copy(), np.empty(100 * draws.LANES, np.uint64)
    draws.fill_bits(state, words)
    for lane, found in enumerate(words.reshape(100, -1).T):
        reference = np.random.SFC64()
        reference.state = reference.state | {"state": {"state": before[:, lane].copy()}}
        np.testing.assert_array_equal(found, reference.random_raw(100))


@pytest.mark.parametrize(
    ("sampler", "arguments", "reference"),
    [
        (draws.normal, (1, 2), stats.norm(1, 2)),
        (draws.exponential, (3,), stats.expon(scale=3)),
        (draws.uniform, (-1, 4), stats.uniform(-1, 5)),
    ],
)
def test_draws_follow_scipys_distribution_into_both_tails(sampler, arguments, reference):
    x = sampler(Stream("draws"), 4001, 999, *arguments).ravel()
    tail = np.logspace(-5, -2, 7)[:-1]
    edges = np.concatenate([[0], tail, np.linspace(0.01, 0.99, 99), 1 - tail[::-1], [1]])
    counts = np.histogram(x, reference.ppf(edges))[0]
    assert stats.chisquare(counts, np.diff(edges) * x.size).pvalue > 1e-4


def test_the_ziggurats_rectangles_lie_beneath_the_normal_density_and_reach_it():
    widths = draws.WIDTHS[draws.WIDTHS > 0][::-1]
    heights = 0.5 / ziggurat.LAYERS / widths
    tops = stats.norm.pdf(draws.TAIL_START) + heights.cumsum()
    np.testing.assert_allclose(tops, stats.norm.pdf(widths), rtol=1e-12)


def test_draws_outside_the_rectangles_have_the_normal_density_less_the_rectangles():
    words = Stream("words").bit_generator.random_raw(10**6) | draws.LAYER_BITS
    x, state = np.empty(len(words)), draws.lanes(Stream("remainder"))
    draws._from_layers(state, words, np.empty(1, np.uint64), x, 0.0, 1.0)
    widths = draws.WIDTHS[draws.WIDTHS > 0]
    # The edges are close enough at both ends to cut wedges, and go on far into the tail.
    sizes = np.concatenate([np.linspace(0, 5.2, 261), [5.4, np.inf]])
    in_rectangles = np.minimum(sizes[:, None] / widths, 1).sum(1) * 0.5 / ziggurat.LAYERS
    half = np.diff(stats.norm.cdf(sizes) - in_rectangles)
    expected = np.concatenate([half[::-1], half]) / half.sum() / 2 * len(x)
    counts = np.histogram(x, np.concatenate([-sizes[:0:-1], sizes]))[0]
    assert expected.min() > 5 and stats.chisquare(counts, expected).pvalue > 1e-4


def test_normal_draws_never_tie_and_their_last_digits_are_uniform():
    x = draws.normal(Stream("digits"), 1, 2**20, 0, 1).ravel()
    assert len(np.unique(x)) == len(x)
    digits = (x * 2.0**36 % 1 * 256).astype(int)
    assert stats.chisquare(np.bincount(digits)).pvalue > 1e-4


@pytest.mark.parametrize("lag", [1, draws.LANES, 2 * draws.LANES, draws.BATCH])
def test_normal_draws_are_independent_at_the_lags_that_share_a_lane(lag):
    bins = (stats.norm.cdf(draws.normal(Stream("lags"), 1, 2**20, 0, 1)) * 16).astype(int)
    first, second = bins.reshape(-1, 2, lag).transpose(1, 0, 2)
    assert stats.chisquare(np.bincount((16 * first + second).ravel())).pvalue > 1e-4


def test_each_row_of_gamma_draws_has_its_own_shape():
    shapes = np.array([[0.3], [1.0], [40.0]])
    x = gamma_draws(Stream("test"), 3, 5000, shapes, 2.0)
    assert stats.kstest(stats.gamma.cdf(x, shapes, scale=2).ravel(), "uniform").pvalue > 1e-6
