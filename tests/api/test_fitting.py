"""Fits to real data, against SciPy and exact sampling theory."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from typer.testing import CliRunner

import simstudy
from simstudy.cli import app

WAITS = [0.1, 0.3, 0.5, 0.9, 1.4, 2.2, 3.5, 6.0]


def fit(values, model, **keys):
    return simstudy.fit(pd.DataFrame({"x": values}), model, "x", jobs=1, **keys)


def test_gamma_equals_scipys_fit_with_the_location_at_zero():
    found = fit(WAITS, "gamma", replications=100)
    shape, _, scale = stats.gamma.fit(WAITS, floc=0)
    assert found.table.estimate.tolist() == pytest.approx([shape, scale], rel=1e-6)
    assert found.log_likelihood == pytest.approx(stats.gamma.logpdf(WAITS, shape, 0, scale).sum())


def test_exponential_has_the_exact_bias_and_coverage_at_this_n():
    (found,) = fit(WAITS, "exponential").table.itertuples()
    rate, cut = 1 / np.mean(WAITS), stats.chi2.ppf(0.95, 1) / 16
    assert (found.estimate, found.se) == pytest.approx((rate, rate / np.sqrt(8)))
    assert abs(found.bias - rate / 7) < 4 * found.bias_mcse
    assert found.corrected == pytest.approx(rate - found.bias)
    # It covers when the true rate over the estimate, a gamma variable, is between two roots.
    roots = [optimize.brentq(lambda t: t - 1 - np.log(t) - cut, 1, end) for end in (0.01, 9)]
    coverage = np.diff(stats.gamma(8, scale=1 / 8).cdf(roots))[0]
    assert abs(found.coverage - coverage) < 4 * found.coverage_mcse


def test_a_fixed_param_is_held_in_the_fit_and_in_the_simulation():
    (found,) = fit(WAITS, "gamma", fixed={"shape": 2}, replications=2000).table.itertuples()
    assert (found.param, found.estimate) == ("scale", pytest.approx(np.mean(WAITS) / 2))
    assert abs(found.empirical_se - found.estimate / 4) < 4 * found.empirical_se_mcse


def test_a_scipy_model_equals_scipys_own_fit():
    x = stats.gumbel_r.rvs(3, 2, 50, random_state=0)
    found = fit(x, "scipy.gumbel_r", replications=20).table
    assert dict(zip(found.param, found.estimate, strict=True)) == pytest.approx(
        dict(zip(("loc", "scale"), stats.gumbel_r.fit(x), strict=True)), rel=1e-5
    )


def test_uniform_has_the_extremes_and_their_exact_bias():
    found = fit(WAITS, "uniform")
    high = found.table.set_index("param").loc["high"]
    assert high.estimate == 6
    assert abs(high.bias + 5.9 / 9) < 4 * high.bias_mcse
    values, drops = found.figures["likelihood"].axes[1].lines[0].get_data()
    assert drops == pytest.approx(-8 * np.log((values - 0.1) / 5.9), abs=1e-6)


def test_the_profile_of_a_normal_mean_is_its_closed_form():
    found = fit(WAITS, "normal", replications=10)
    values, drops = found.figures["likelihood"].axes[0].lines[0].get_data()
    assert drops[0] < -5 > drops[-1]
    expected = -4 * np.log1p((values - np.mean(WAITS)) ** 2 / np.var(WAITS))
    assert drops == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("values", "model", "keys", "message"),
    [
        ([1, 0, 2], "gamma", {}, "row 2: x is 0; gamma is a model of numbers above 0"),
        ([1, 2.5], "poisson", {}, "row 2: x is 2.5; poisson is a model of whole numbers from 0"),
        ([1, None], "normal", {}, "row 2: .* missing.*--drop-missing"),
        (WAITS, "multivariate_normal", {}, "a model of single numbers"),
        (WAITS, "gamma", {"fixed": {"rate": 2}}, "use scale"),
        (WAITS, "exponential", {"fixed": {"rate": 2}}, "nothing to fit"),
        (WAITS, "normal", {"level": 95}, "level is 95"),
    ],
)
def test_bad_input_is_refused_with_the_cause(values, model, keys, message):
    with pytest.raises(simstudy.InputError, match=message):
        fit(values, model, **keys)


def test_a_fit_on_the_boundary_is_an_error_or_says_so():
    with pytest.raises(simstudy.SimstudyError, match="sigma = 0"):
        fit([2, 2, 2], "normal")
    assert "edge of its range" in repr(fit([1, 1, 1], "bernoulli", replications=10))


def test_the_command_writes_the_table_and_both_figures(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("id;$k_\n1;2\n2;NA\n3;0\n4;7\n")
    words = ["fit", str(path), "--model", "poisson", "--column", "$k_", "--drop-missing", "-j", "1"]
    done = CliRunner().invoke(app, [*words, "--out", str(tmp_path / "out")])
    assert done.exit_code == 0, done.output
    assert "Rows left out for a missing value: 1." in done.output
    assert pd.read_csv(tmp_path / "out" / "fit.csv").estimate.tolist() == [3]
    drawn = {each.name for each in (tmp_path / "out" / "figures").iterdir()}
    assert drawn == {"fit.png", "fit.pdf", "likelihood.png", "likelihood.pdf"}
    assert simstudy.load(tmp_path / "out" / "simulation").summary.truth[0] == 3
