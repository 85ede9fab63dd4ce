"""Fits against SciPy's on the same data, and against algebra."""

import numpy as np
import pytest
from scipy import integrate, optimize, signal, special, stats

from simstudy import InputError, models
from simstudy.core.model import Block
from simstudy.core.streams import Stream
from simstudy.likelihood.densities import log_density
from tests.support import assert_agrees, bound, fit, row, study

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

POSITIVE = [0, "inf"]
GAMMA = {
    "log_density": "(k - 1) * log(x) - x / theta - k * log(theta) - lgamma(k)",
    "support": POSITIVE,
    "bounds": {"k": POSITIVE, "theta": POSITIVE},
}
EIGHT = [0.1, 0.3, 0.5, 0.9, 1.4, 2.2, 3.5, 6.0]


def draws(distribution, rows, n):
    return distribution.rvs((rows, n), random_state=np.random.default_rng(0))


def failed(estimate):
    masks = [np.reshape(mask, (len(estimate.value), -1)) for mask in estimate.failures.values()]
    return np.any([mask.any(1) for mask in masks], axis=0)


def reason(estimate):
    return next(why for why, mask in estimate.failures.items() if np.any(mask))


def mle(**options):
    return {"use": "mle", **options}


@pytest.mark.parametrize("entry", ["mle", mle(numerical=True)])
def test_the_gamma_of_eight_numbers_is_the_known_answer(entry):
    found = fit("gamma", {"shape": 1, "scale": 1}, entry, EIGHT)
    np.testing.assert_allclose(found.value[0], [0.913395, 2.039097], atol=1e-6)


@pytest.mark.parametrize("n", [2, 10, 300])
@pytest.mark.parametrize(("shape", "scale"), [(0.05, 1), (2, 1e-60), (500, 1e9)])
def test_a_written_gamma_gives_the_built_ins_estimates_and_errors(shape, scale, n):
    x = draws(stats.gamma(shape, scale=scale), 50, n)
    ours, written = (
        fit("gamma", {"shape": 1, "scale": 1}, "mle", x),
        fit(GAMMA, {"k": 1, "theta": 1}, "mle", x),
    )
    assert not failed(ours).any() and failed(written).mean() <= 0.02
    kept = ~failed(written) & (ours.value[:, 0] < 1e6)
    np.testing.assert_allclose(written.value[kept], ours.value[kept], rtol=1e-6)
    np.testing.assert_allclose(written.se[kept], ours.se[kept], rtol=1e-2)


def zero_loc(v):
    return v[0], 0, v[1]


@pytest.mark.parametrize("n", [3, 40])
@pytest.mark.parametrize(
    ("model", "params", "family", "theirs", "held"),
    [
        ("gamma", {"shape": 0.05, "scale": 2}, stats.gamma, zero_loc, {"floc": 0}),
        ("gamma", {"shape": 500, "scale": 2}, stats.gamma, zero_loc, {"floc": 0}),
        ("weibull", {"shape": 0.05, "scale": 2}, stats.weibull_min, zero_loc, {"floc": 0}),
        ("weibull", {"shape": 500, "scale": 2}, stats.weibull_min, zero_loc, {"floc": 0}),
        ("beta", {"a": 0.5, "b": 500}, stats.beta, tuple, {"floc": 0, "fscale": 1}),
        ("cauchy", {"loc": 1e9, "scale": 2}, stats.cauchy, tuple, {}),
        ("laplace", {"loc": 1, "scale": 2}, stats.laplace, tuple, {}),
        ("scipy.gumbel_r", {"loc": 1e6, "scale": 2}, stats.gumbel_r, tuple, {}),
        ("scipy.fisk", {"c": 3, "scale": 2}, stats.fisk, zero_loc, {"floc": 0}),
        ("scipy.pareto", {"b": 3, "scale": 2}, stats.pareto, zero_loc, {"floc": 0}),
    ],
)
def test_no_fit_has_a_lower_likelihood_than_scipys(model, params, family, theirs, held, n):
    x = draws(family(*theirs(list(params.values()))), 5, n)
    found = fit(model, params, "mle", x)
    assert not failed(found).any()
    for data, value in zip(x, found.value, strict=True):
        try:
            other = family.fit(data, **held)
        except stats.FitError:  # then it has to beat the truth
            other = theirs(list(params.values()))
        assert family.logpdf(data, *theirs(value)).sum() > family.logpdf(data, *other).sum() - 1e-7


@pytest.mark.parametrize(("n", "scale"), [(3, 1), (8, 1), (8, 0.1), (60, 0.02)])
def test_a_cauchy_of_known_scale_gets_the_highest_hill_on_a_fine_grid(n, scale):
    x = draws(stats.cauchy(), 150, n)
    found = fit("cauchy", {"loc": 0, "scale": 1}, mle(fixed={"scale": scale}), x)
    places = (x[:, :, None] + scale * np.linspace(-1, 1, 21)).reshape(len(x), -1)
    places = np.hstack([found.value, places])
    heights = -np.log1p(((x[:, None] - places[..., None]) / scale) ** 2).sum(2)
    assert not failed(found).any() and (heights[:, 0] > heights.max(1) - 1e-9).all()


def test_a_cauchy_of_two_numbers_has_a_semicircle_of_maxima_and_no_estimate():
    assert failed(
        fit("cauchy", {"loc": 0, "scale": 1}, mle(numerical=True), draws(stats.cauchy(), 300, 2))
    ).all()


@pytest.mark.parametrize("n", [3, 4, 5, 50])
def test_the_cauchys_own_fit_and_theory_are_the_general_fitters(n):
    x, params = draws(stats.cauchy(), 500, n), {"loc": 0, "scale": 2}
    entries = ["mle", mle(numerical=True)]
    own, general = (fit("cauchy", params, entry, x) for entry in entries)
    assert not failed(own).any() and not failed(general).any()
    assert (np.abs(own.value - general.value) < 1e-6 * own.se).all()
    np.testing.assert_allclose(own.se, general.se, rtol=1e-2)
    own, general = (bound("cauchy", params, n, entry)[1].theory().asymptotic for entry in entries)
    for measure in own:
        np.testing.assert_allclose(own[measure], general[measure], atol=1e-9)


def test_students_df_goes_to_infinity_for_light_tails_and_the_rest_are_the_normals():
    x = np.linspace(3, 5, 30)
    found = fit("student_t", {"df": 3}, "mle", x)
    assert found.failures["the maximum is at infinity: df → inf"].tolist() == [[False, False, True]]
    np.testing.assert_allclose(found.value[0, :2], [x.mean(), x.std()], rtol=1e-5)


def test_students_fit_is_as_high_as_scipys():
    x = draws(stats.t(3, 1, 2), 6, 80)
    for data, (loc, scale, df) in zip(x, fit("student_t", {"df": 3}, "mle", x).value, strict=True):
        scipys = stats.t.logpdf(data, *stats.t.fit(data)).sum()
        assert stats.t.logpdf(data, df, loc, scale).sum() > scipys - 1e-7


def test_a_lomax_goes_to_infinity_just_when_the_data_vary_less_than_exponentials():
    model = {"log_density": "log(a) + log(b) - (a + 1) * log(1 + b * x)", "support": POSITIVE}
    x = draws(stats.lomax(10), 200, 100)
    found = fit(model, {"a": 3, "b": 1}, "mle", x)
    assert (failed(found) == (x.std(1) < x.mean(1))).all()
    assert reason(found) == "the maximum is at infinity: a → inf, b → 0"


@pytest.mark.parametrize(
    ("model", "params", "data", "why"),
    [
        ("gamma", {"shape": 1, "scale": 1}, [0.1] * 3, "all equal"),
        ("gamma", {"shape": 1, "scale": 1}, [0, 1, 2], "not above 0"),
        ("weibull", {"shape": 1, "scale": 1}, [0.1] * 3, "all equal"),
        ("beta", {"a": 1, "b": 1}, [0.2, 0.5, 1], "end of the support"),
        ("cauchy", {"loc": 1, "scale": 1}, [1, 1, 1, 2], "half the observations are equal"),
        (
            {"log_density": "-log(pi * s) - log(1 + (x / s)^2)"},
            {"s": 1},
            [0, 0, 1],
            "rising as s → 0",
        ),
        (
            {"log_density": "log(a + b) - (a + b) * x", "support": POSITIVE},
            {"a": 1, "b": 1},
            EIGHT,
            "not unique",
        ),
    ],
)
def test_a_fit_that_has_no_answer_says_why(model, params, data, why):
    assert why in reason(fit(model, params, "mle", data))


@pytest.mark.parametrize(
    ("written", "params", "answer"),
    [
        ({"log_density": "-log(t)", "support": [0, "t"]}, {"t": 1}, [6]),
        ({"log_density": "where(x < t, -log(t), -inf)", "support": POSITIVE}, {"t": 1}, [6]),
        (
            {"log_density": "log(a) + a * log(m) - (a + 1) * log(x)", "support": ["m", "inf"]},
            {"a": 3, "m": 1},
            [1 / np.log(np.divide(EIGHT[:7], 0.1)).mean(), 0.1],
        ),
        ({"log_density": "-log(2 * b) - abs(x - m) / b"}, {"m": 0, "b": 1}, [0.9, 6.2 / 7]),
    ],
)
def test_maxima_at_edges_and_kinks_are_the_textbooks(written, params, answer):
    found = fit(written, params, "mle", EIGHT[: 9 - len(answer)])
    assert not failed(found).any()
    np.testing.assert_allclose(found.value[0], answer, rtol=1e-6)


@pytest.mark.parametrize("n", [2, 7, 8, 301])
@pytest.mark.parametrize("centre", [0, 1e9])
def test_a_written_laplace_is_the_median_even_with_ties(n, centre):
    x = centre + draws(stats.laplace(1, 20), 200, n).round()
    x = x[np.ptp(x, axis=1) > 0]
    found = fit({"log_density": "-log(2 * b) - abs(x - m) / b"}, {"m": 0, "b": 1}, "mle", x)
    median = np.median(x, axis=1)
    assert not failed(found).any()
    np.testing.assert_array_equal(found.value[:, 0], median)
    np.testing.assert_allclose(found.value[:, 1], np.abs(x.T - median).mean(0), rtol=1e-9)


def test_a_lopsided_laplace_has_its_maximum_at_a_quantile():
    x = draws(stats.norm(), 100, 21)
    density = "log(0.21 / b) - (x - m) / b * where(x < m, -0.7, 0.3)"
    found = fit({"log_density": density}, {"m": 0, "b": 1}, "mle", x)
    expected = np.quantile(x, 0.3, axis=1, method="inverted_cdf")
    np.testing.assert_array_equal(found.value[:, 0], expected)


def test_a_laplace_of_free_skew_has_no_estimate_where_its_location_is_an_extreme():
    """There the likelihood rises towards an exponential's, as the skew goes to 0 or infinity."""
    x = draws(stats.laplace_asymmetric(2), 40, 12)
    density = "-log(s * (k + 1 / k)) - (x - m) / s * where(x < m, -1 / k, k)"
    model = {"log_density": density, "bounds": {"k": POSITIVE, "s": POSITIVE}}
    found = fit(model, {"k": 2, "m": 0, "s": 1}, "mle", x)
    nearest = np.abs(x - found.value[:, 1:2]).argmin(1)
    extreme = (nearest == x.argmin(1)) | (nearest == x.argmax(1))
    assert extreme.any() and failed(found)[extreme].all()


@pytest.mark.parametrize("n", [4, 9])
def test_a_laplace_under_a_normal_prior_is_as_high_as_scipys_profile(n):
    x = draws(stats.laplace(1, 2), 60, n)
    found = fit("laplace", {"loc": 0, "scale": 1}, {"use": "map", "log_prior": "-loc^2 / 8"}, x)
    assert not failed(found).any()
    for sample, (loc, scale) in zip(x, found.value, strict=True):

        def depth(loc, sample=sample):
            return n * np.log(np.abs(sample - loc).mean()) + loc**2 / 8

        nearby = optimize.minimize_scalar(depth, bounds=(loc - 0.02, loc + 0.02))
        assert depth(loc) <= nearby.fun + 1e-9
        assert scale == pytest.approx(np.abs(sample - loc).mean(), rel=1e-6)


def test_a_start_picks_the_hill_of_a_laplace_whose_prior_has_two():
    prior = "log(exp(-(loc - 5)^2) + exp(-(loc + 5)^2))"
    for side in (-5, 5):
        entry = {"use": "map", "log_prior": prior, "start": {"loc": side}, "fixed": {"scale": 1}}
        found = fit("laplace", {"loc": 0, "scale": 1}, entry, [-1, 0, 1])
        assert found.value[0, 0] == pytest.approx(side - 1.5 * np.sign(side))


def test_a_vector_param_under_its_constraint_is_the_shares_with_a_zero_on_its_bound():
    model = {"log_density": "log(theta[x])", "support": [0, 2], "discrete": True}
    entry = mle(constraints="sum(theta) == 1")
    found = fit(model, {"theta": [0.2, 0.3, 0.5]}, entry, [[0, 1, 1, 2, 2], [0, 2, 2, 2, 2]])
    shares = np.array([[0.2, 0.4, 0.4], [0.2, 0, 0.8]])
    np.testing.assert_allclose(found.value, shares, atol=1e-9)
    np.testing.assert_allclose(found.se, np.sqrt(shares * (1 - shares) / 5), atol=1e-5)
    assert not failed(found).any()
    assert found.warnings["the maximum is on a bound: theta[1] → 0"].tolist() == [False, True]


def test_fixed_constraints_start_and_log_prior_give_the_closed_forms():
    x, params = np.array(EIGHT), {"mu": 0, "sigma": 1}
    mean, square = x.mean(), (x * x).mean()
    for entry, answer in [
        (mle(fixed={"mu": "mu"}), [np.sqrt(square)]),
        (mle(start={"mu": "median(x)", "sigma": 100}), [mean, x.std()]),
        (mle(constraints="mu == sigma"), [(np.sqrt(mean**2 + 4 * square) - mean) / 2] * 2),
        ({"use": "map", "log_prior": "-mu^2 / 2", "fixed": {"sigma": 1}}, [x.sum() / 9]),
    ]:
        np.testing.assert_allclose(fit("normal", params, entry, x).value[0], answer, rtol=1e-9)


def test_the_sandwich_of_a_normal_fit_is_whites():
    x = np.array(EIGHT)
    found = fit("exponential", {"rate": 1}, mle(assume="normal", se="sandwich"), x)
    expected = [x.std(), ((x - x.mean()) ** 2).std() / (2 * x.std())]
    np.testing.assert_allclose(found.se[0], np.array(expected) / np.sqrt(8), rtol=1e-9)


@pytest.mark.parametrize(
    ("model", "params", "assume", "truths"),
    [
        (
            "lognormal",
            {"mu": 0, "sigma": 1},
            "normal",
            stats.lognorm(1).stats() ** np.array([1, 0.5]),
        ),
        ("uniform", {"low": 0, "high": 1}, "lognormal", [-1, 1]),
        (
            "gaussian_mixture",
            {"weights": [0.3, 0.7], "means": [0, 3], "sigmas": [1, 1]},
            "normal",
            [2.1, 1.7],
        ),
        ("scipy.poisson", {"mu": 4}, "exponential", [0.25]),
        ("normal", {"mu": 3, "sigma": 1}, "laplace", [3, np.sqrt(2 / np.pi)]),
    ],
)
def test_a_wrong_model_is_judged_against_its_limit(model, params, assume, truths):
    found = bound(model, params, 10, mle(assume=assume))[1].truths
    assert list(found.values()) == pytest.approx(truths, rel=1e-7)


def test_a_wrong_model_that_has_no_limit_asks_for_a_truth():
    with pytest.raises(InputError, match="no true value"):
        bound("cauchy", {"loc": 0, "scale": 1}, 10, mle(assume="normal"))


def test_the_users_function_can_be_fitted_with_an_assumed_model():
    entry = mle(assume="exponential", truth=2)
    results = study(lambda rng, n: rng.exponential(0.5, n), {}, 10, [entry], replications=2000)
    assert_agrees(row(results, "bias"), 2 / 9)


def test_trusting_the_wrong_model_covers_as_the_kurtosis_says():
    entries = [mle(assume="normal", se=se, name=se) for se in ("model", "sandwich")]
    results = study("uniform", {"low": 0, "high": 1}, 500, entries, replications=4000)
    trusting = 2 * stats.norm.cdf(stats.norm.isf(0.025) / np.sqrt(0.4)) - 1
    for name, expected in (("model", trusting), ("sandwich", 0.95)):
        found = row(results, "coverage", estimator=name, target="sigma")
        assert found.theory == pytest.approx(expected)
        assert_agrees(found, expected, 1 / 500)


@pytest.mark.parametrize(("mu", "sigma"), [(1, 0.8), (-2, 3), (6, 0.05), (0, 1e-3)])
def test_the_poisson_lognormals_probabilities_are_quads(mu, sigma):
    x, z = np.array([0, 1, 7, 400]), np.linspace(-60, 60, 240_001)
    logs = stats.poisson.logpmf(x[:, None], np.exp(mu + sigma * z)) + stats.norm.logpdf(z)
    top = logs.max(1)
    expected = top + np.log(integrate.simpson(np.exp(logs - top[:, None]), x=z))
    found = log_density(models.find("poisson_lognormal"), {"mu": mu, "sigma": sigma}, x)
    np.testing.assert_allclose(found, expected, rtol=1e-8)


def test_the_poisson_lognormals_mle_is_scipys_minimum_of_a_hermite_sum():
    x, (z, w) = np.array([0, 0, 1, 1, 2, 3, 5, 8, 9, 15]), special.roots_hermitenorm(200)

    def loss(p):
        return -np.log(stats.poisson.pmf(x[:, None], np.exp(p[0] + p[1] * z)) @ w).sum()

    theirs = optimize.minimize(loss, [1, 1])
    found = fit("poisson_lognormal", {"mu": 0, "sigma": 1}, "mle", x)
    np.testing.assert_allclose(found.value[0], theirs.x, atol=1e-4)
    many = fit(
        "poisson_lognormal",
        {"mu": 0, "sigma": 1},
        {"use": "simulated_mle", "draws": 200},
        [x] * 400,
    )
    assert (np.abs(many.value.mean(0) - theirs.x) < 4 * stats.sem(many.value) + 3 / 200).all()


def has_inner_peak(x):
    """Whether the gamma's likelihood, profiled along its threshold, has a local maximum."""
    y = x - x.min() + np.geomspace(1e-9, 100, 400)[:, None] * np.ptp(x)
    gap = np.log(y.mean(1)) - np.log(y).mean(1)
    shape = 0.5 / gap
    for _ in range(20):
        miss = np.log(shape) - special.digamma(shape) - gap
        shape -= miss / (1 / shape - special.polygamma(1, shape))
    heights = stats.gamma.logpdf(y.T, shape, scale=y.mean(1) / shape).sum(0)
    return signal.find_peaks(heights, prominence=1e-8)[0].size > 0  # less is a ripple of rounding


@pytest.mark.parametrize(("shape", "n"), [(1.5, 40), (3, 12)])
def test_a_three_param_gamma_has_an_estimate_only_where_its_profile_peaks(shape, n):
    """Its likelihood is infinite at the least observation, and tends to the normal's."""
    x = draws(stats.gamma(shape), 48, n)
    x = x[np.abs(stats.skew(x, axis=1)) > 0.05]  # else any peak lies beyond the profile's grid
    found = fit("scipy.gamma", {"a": 2, "loc": 0, "scale": 1}, "mle", x)
    expected = list(map(has_inner_peak, x))
    assert 0 < sum(expected) < len(x)
    assert (~failed(found)).tolist() == expected


def test_a_nearly_normal_three_param_gamma_has_the_errors_of_the_written_one():
    x, density = draws(stats.gamma(100), 6, 1000), GAMMA["log_density"].replace("x", "(x - m)")
    written = GAMMA | {"log_density": density, "support": ["m", "inf"]}
    exact = fit(written, {"k": 100, "m": 0, "theta": 1}, "mle", x)
    found = fit("scipy.gamma", {"a": 100, "loc": 0, "scale": 1}, "mle", x)
    assert not failed(found).any()
    np.testing.assert_allclose(found.value[:, 0], exact.value[:, 0], rtol=0.01)
    # Some are from the scores' outer product, which is the information only to first order.
    np.testing.assert_allclose(found.se[:, 0], exact.se[:, 0], rtol=0.25)


def test_scipys_t_runs_off_to_infinity_where_the_written_one_does():
    x, params = draws(stats.t(10), 100, 15), {"loc": 0, "scale": 1, "df": 10}
    theirs, ours = (fit(model, params, "mle", x) for model in ("scipy.t", "student_t"))
    # As the excess kurtosis falls to 0 the peak moves out to infinity, and at last into rounding.
    is_clear = np.abs(stats.kurtosis(x, axis=1)) > 0.01
    assert (failed(theirs) == failed(ours))[is_clear].all()
    assert failed(ours).any() and (stats.kurtosis(x[failed(ours)], axis=1) < 0.01).all()


@pytest.mark.parametrize("n", [50, 51])
def test_scipys_laplace_has_the_textbooks_errors_despite_its_kink(n):
    x = draws(stats.laplace(1, 2), 20, n)
    found = fit("scipy.laplace", {"loc": 0, "scale": 1}, "mle", x)
    scale = np.abs(x - np.median(x, 1, keepdims=True)).mean(1)
    np.testing.assert_allclose(found.value[:, 1], scale, rtol=1e-5)
    # The outer product of the scores is the information only to first order.
    np.testing.assert_allclose(found.se[:, 0], scale / np.sqrt(n), rtol=1 / np.sqrt(n))


@pytest.mark.parametrize("counts", [[3, 0, 3], [4, 0, 2], [0, 5, 1], [2, 1, 3]])
def test_two_chances_tied_together_have_half_the_binomial_se_even_if_one_is_unseen(counts):
    entry = mle(constraints="probs[0] == probs[1]")
    _, estimator = bound("multinomial", {"probs": [0.3, 0.3, 0.4]}, 6, entry)
    with np.errstate(all="ignore"):
        found = estimator.fit(Block(np.array([counts], float)), Stream("test"))
    se = np.sqrt(counts[2] * (6 - counts[2]) / 6**3)
    np.testing.assert_allclose(found.se[0], [se / 2, se / 2, se], rtol=1e-5)
