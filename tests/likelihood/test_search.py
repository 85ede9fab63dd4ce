"""Likelihoods with several peaks, equal peaks or none, against independent searches."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import simstudy
from simstudy import InputError
from simstudy.core.streams import Stream
from tests.likelihood.test_fits import draws, failed, reason
from tests.support import assert_agrees, bound, fit, row, study

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

POSITIVE = [0, "inf"]
MIXTURE = {
    "log_density": "log(w * exp(-(x - a)^2 / 2) + (1 - w) * exp(-(x - b)^2 / 2)) - log(2 * pi) / 2",
    "bounds": {"w": [0, 1]},
}
GPD = {
    "log_density": "-log(s) - (1 + 1 / xi) * log(1 + xi * x / s)",
    "support": POSITIVE,
    "bounds": {"s": POSITIVE},
}
GEV = {
    "log_density": "-log(s) - (1 + 1 / xi) * log(1 + xi * (x - m) / s)"
    " - (1 + xi * (x - m) / s)^(-1 / xi)",
    "support": ["m - s / xi", "inf"],
    "bounds": {"s": POSITIVE},
}
CARDIOID = {
    "log_density": "log(1 + 2 * r * cos(x - m)) - log(2 * pi)",
    "support": ["-pi", "pi"],
    "bounds": {"r": [0, 0.5]},
}


def test_a_double_gamma_gets_the_best_gap_between_its_observations():
    """Its density is 0 at loc, so every gap has a peak of its own."""
    x = draws(stats.dgamma(5, 1, 2), 12, 40)
    found = fit("scipy.dgamma", {"a": 3, "loc": 1, "scale": 2}, "mle", x)
    assert not failed(found).any()
    for data, value in zip(np.sort(x), found.value, strict=True):
        places = (data[1:] + data[:-1]) / 2
        fits = [stats.gamma.fit(np.abs(data - place), floc=0) for place in places]
        rivals = [(a, loc, scale) for (a, _, scale), loc in zip(fits, places, strict=True) if a > 1]
        best = max(stats.dgamma.logpdf(data, *each).sum() for each in rivals)
        assert stats.dgamma.logpdf(data, *value).sum() > best - 1e-9
        assert value[0] >= 1  # below it the density has a pole at loc, which is no estimate


@pytest.mark.parametrize(
    ("model", "params", "family", "theirs", "held"),
    [
        (GPD, {"xi": 0.3, "s": 2}, stats.genpareto, lambda xi, s: (xi, 0, s), {"floc": 0}),
        (GEV, {"xi": 0.3, "m": 1, "s": 2}, stats.genextreme, lambda xi, m, s: (-xi, m, s), {}),
    ],
)
def test_extreme_value_densities_as_printed_fit_as_scipys_do(model, params, family, theirs, held):
    truth = theirs(*params.values())
    x = draws(family(*truth), 6, 1000)
    found = fit(model, params, "mle", x)
    assert not failed(found).any()
    for data, value in zip(x, found.value, strict=True):
        np.testing.assert_allclose(theirs(*value), family.fit(data, truth[0], **held), atol=2e-3)


@pytest.mark.parametrize(
    "model",
    [
        "scipy.pareto",
        {
            "log_density": "log(b) + b * log(scale) - (b + 1) * log(x - loc)",
            "support": ["loc + scale", "inf"],
        },
    ],
)
def test_a_maximum_along_the_edge_of_the_support_is_that_of_its_profile(model):
    x = 8 + 2 * draws(stats.pareto(0.8), 1, 200)[0]

    def depth(log_scale):
        scale = np.exp(log_scale)
        logs = np.log((x - x.min() + scale) / scale)
        return len(x) * np.log(scale * logs.mean()) + len(x) + logs.sum()

    scale = np.exp(optimize.minimize_scalar(depth, bounds=(-2, 4), options={"xatol": 1e-9}).x)
    found = fit(model, {"b": 1, "loc": 8, "scale": 2}, "mle", x)
    assert not failed(found).any()
    np.testing.assert_allclose(found.value[0, 1:], [x.min() - scale, scale], rtol=1e-5)


def test_data_skewed_to_the_left_send_a_weibull_to_its_gumbel_limit():
    x = -stats.lognorm(0.9).ppf((np.arange(25) + 0.5) / 25)
    limit = stats.gumbel_l.logpdf(x, *stats.gumbel_l.fit(x)).sum()
    with pytest.raises(simstudy.SimstudyError, match="the maximum is at infinity") as raised:
        simstudy.fit(pd.DataFrame({"x": x}), "scipy.weibull_min", "x", replications=2)
    height = float(str(raised.value).partition("rises to ")[2].split()[0].rstrip(".;,"))
    assert height == pytest.approx(limit, abs=1e-4)


def test_mirrored_labels_are_judged_at_the_peak_nearest_the_truth():
    results = study(MIXTURE, {"w": 0.3, "a": 0, "b": 4}, 1000, ["mle"], replications=400)
    for target in ("w", "a", "b"):
        found = row(results, "variance", target=target)
        assert_agrees(found, found.theory, found.theory / 20)
        assert "nearest the truth" in found.note


@pytest.mark.parametrize(
    ("model", "params", "angle"),
    [
        (CARDIOID, {"r": 0.3, "m": 3}, "m"),
        ("scipy.vonmises", {"kappa": 3, "loc": 3}, "loc"),
        ("scipy.vonmises", {"kappa": 3, "loc": 4.32}, "loc"),
    ],
)
def test_an_angle_beside_the_cut_is_unbiased_by_symmetry(model, params, angle):
    found = row(study(model, params, 50, ["mle"], replications=500), "bias", target=angle)
    assert found.failed == 0 and found.mcse < 0.03
    assert_agrees(found, 0)


def test_a_formula_that_stops_being_a_density_asks_for_bounds_and_keeps_to_them():
    model = {"log_density": "log((1 + alpha * x) / 2)", "support": [-1, 1]}
    with pytest.raises(InputError, match="give `bounds`"):
        study(model, {"alpha": 0.5}, 10, ["mle"], replications=10)
    bounded = model | {"bounds": {"alpha": [-1, 1]}}
    assert fit(bounded, {"alpha": 0.5}, "mle", [0.9, 0.8, -0.1]).value[0, 0] == 1


def test_a_skew_normal_has_the_errors_of_the_observed_information():
    x = draws(stats.skewnorm(-3), 12, 150)
    found = fit("scipy.skewnorm", {"a": -3, "loc": 0, "scale": 1}, "mle", x)
    kept = ~failed(found) & (np.abs(found.value[:, 0]) > 0.5)
    assert kept.any()
    for data, value, se in zip(x[kept], found.value[kept], found.se[kept], strict=True):

        def height(point, data=data):
            return stats.skewnorm.logpdf(data, *point).sum()

        steps = np.diag(1e-3 * se)
        hessian = [
            [
                height(value + a + b) - height(value + a - b) - height(value - a + b)
                + height(value - a - b)
                for b in steps
            ]
            for a in steps
        ]  # fmt: skip
        errors = 2e-3 * se * np.sqrt(np.linalg.inv(-np.array(hessian)).diagonal())
        np.testing.assert_allclose(se, errors, rtol=1e-2)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("gumbel", {"loc": 1, "scale": 2}),
        ("student_t", {"df": 4}),
        ("scipy.dgamma", {"a": 3, "loc": 1, "scale": 2}),
        (MIXTURE, {"w": 0.3, "a": 0, "b": 2}),
        ("negative_binomial", {"size": 3, "p": 0.4}),
    ],
)
def test_a_fit_has_the_same_bits_whatever_shares_its_block(model, params):
    cell, estimator = bound(model, params, 40, "mle")
    block, rng = cell.draw(Stream("test"), 24), Stream("test")
    with np.errstate(all="ignore"):
        whole = estimator.fit(block, rng)
        parts = [estimator.fit(block[a:b], rng) for a, b in [(0, 1), (1, 10), (10, 24)]]
    np.testing.assert_array_equal(whole.value, np.vstack([part.value for part in parts]))
    np.testing.assert_array_equal(whole.se, np.vstack([part.se for part in parts]))


def test_a_peak_that_no_search_finds_makes_the_claims_inconclusive():
    """The two components part only for m within 0.002 of 0.7, where no start but the truth lies."""
    mean = "(m + 5 * exp(-(1000 * (m - 0.7))^2))"
    density = f"log(exp(-(x - {mean})^2 / 2) + exp(-(x - m)^2 / 2)) - log(8 * pi) / 2"
    model = {"log_density": density}
    results = study(model, {"m": 0.7004}, 30, ["mle"], replications=50, claims=["unbiased(mle)"])
    assert "missed a higher peak" in row(results, "bias").note
    assert results.claims.verdict.tolist() == ["inconclusive"]


def test_students_df_is_infinite_rather_than_huge_where_its_profile_only_rises():
    x = draws(stats.t(5), 300, 40)
    found = fit("student_t", {"df": 5}, "mle", x)
    deviations = x - x.mean(1, keepdims=True)
    kurtosis = (deviations**4).mean(1) / x.var(1) ** 2
    # The slope of the profile in 1 / df at the normal has the sign of the excess kurtosis.
    assert not failed(found)[kurtosis > 3.01].any()
    assert (found.value[kurtosis < 2.99, 2][~failed(found)[kurtosis < 2.99]] < 30).all()
    assert "df → inf" in reason(found)


def test_a_start_with_equal_shapes_climbs_to_scipys_beta():
    x = draws(stats.beta(2, 5), 1, 50)[0]
    found = fit("beta", {"a": 2, "b": 5}, {"use": "mle", "start": {"a": 3, "b": 3}}, x)
    np.testing.assert_allclose(found.value[0], stats.beta.fit(x, floc=0, fscale=1)[:2], rtol=1e-6)


def test_a_density_with_a_cusp_at_its_end_peaks_with_that_end_on_the_least_observation():
    x = draws(stats.halfgennorm(0.7, 1, 2), 20, 200)
    found = fit("scipy.halfgennorm", {"beta": 0.7, "loc": 1, "scale": 2}, "mle", x)
    assert not failed(found).any()
    np.testing.assert_array_equal(found.value[:, 1], x.min(1))
    theirs = stats.halfgennorm.fit(x[0], floc=x[0].min())
    np.testing.assert_allclose(found.value[0], theirs, rtol=1e-3)


def test_a_pole_neither_hides_a_peak_nor_passes_for_a_stalled_climb():
    x = [9.319, 9.365, 9.412, 9.988, 10.26, 10.397, 10.574, 12.2, 12.499, 14.457]
    c, loc, scale = stats.genextreme.fit(x)
    found = fit("gev", {"loc": 10, "scale": 2, "shape": 0.1}, "mle", x)
    np.testing.assert_allclose(found.value[0], [loc, scale, -c], rtol=1e-3)
    piled_at_the_top = fit(GPD, {"xi": 0.1, "s": 2}, "mle", [0.5, 1.5, 1.8, 1.9, 1.95, 2])
    assert "has no maximum" in reason(piled_at_the_top)
