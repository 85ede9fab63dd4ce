"""The `likelihood` figure, against likelihoods that are known in closed form."""

import numpy as np
import pytest

import simstudy
from simstudy import InputError
from tests.report.layout import faults
from tests.support import study

SIZES = [5, 20, 200]


def curves(axes):
    """Each data set's curve, with the position of its maximum."""
    *drawn, truth = axes.lines
    pairs = zip(drawn[::2], drawn[1::2], strict=True)
    return [(*curve.get_data(), dot.get_xdata()[0]) for curve, dot in pairs], truth.get_xdata()[0]


def test_the_curves_are_those_of_the_studys_own_data_and_can_be_redrawn(tmp_path):
    config = {"model": "bernoulli", "params": {"p": 0.3}, "sample_sizes": SIZES, "replications": 20}
    config["figures"] = [{"kind": "likelihood", "data_sets": 8}]
    simstudy.run(config, tmp_path, jobs=1, figures=False)
    results = simstudy.load(tmp_path)
    figure = results.figures()["likelihood"]
    for axes, n in zip(figure.axes, SIZES, strict=True):
        drawn, truth = curves(axes)
        assert truth == 0.3 and len(drawn) == 8
        for (p, height, peak), share in zip(drawn, results.estimates(n=n).value, strict=False):
            heads = round(share * n)
            expected = (
                p**heads * (1 - p) ** (n - heads) / (share**heads * (1 - share) ** (n - heads))
            )
            assert peak == pytest.approx(share)
            np.testing.assert_allclose(height, expected, atol=1e-3)
    assert len({axes.get_xlim() for axes in figure.axes}) == 1 and faults(figure) == []


def test_two_params_get_contours_and_one_of_them_a_profile():
    figures = ["likelihood", {"kind": "likelihood", "params": "mu", "log": True, "name": "mu"}]
    results = study(
        "normal", {"mu": 1, "sigma": 2}, [10, 100], ["mle"], figures=figures, replications=9
    )
    contours, profile = results.figures().values()
    mean, sd = (results.estimates(n=100, target=name).value[0] for name in ("mu", "sigma"))
    mu, sigma = contours.axes[1].collections[0].get_paths()[0].vertices.T
    fall = 100 * (np.log(sigma / sd) + (sd**2 + (mean - mu) ** 2) / (2 * sigma**2) - 0.5)
    np.testing.assert_allclose(2 * fall, 5.9915, rtol=0.03)  # the 0.95 quantile of χ²(2)
    mu, height, _ = curves(profile.axes[1])[0][0]
    np.testing.assert_allclose(height, -50 * np.log1p((mean - mu) ** 2 / sd**2), atol=1e-3)
    assert "maximised over sigma" in profile.caption and faults(contours) == faults(profile) == []


def test_a_likelihood_is_zero_where_the_data_rule_the_param_out():
    figure = {"kind": "likelihood", "params": "high"}
    results = study("uniform", {"low": 0, "high": 4}, 10, ["mle"], figures=figure, replications=9)
    low, high = (results.estimates(target=name).value[0] for name in ("low", "high"))
    x, height, _ = curves(results.figures()["likelihood"].axes[0])[0][0]
    expected = np.where(x >= high, ((high - low) / (x - low)) ** 10, 0)
    np.testing.assert_allclose(height, expected, atol=1e-3)


def test_a_regression_has_a_profile_and_a_model_without_a_likelihood_a_remark():
    figure, params = {"kind": "likelihood", "params": "coefs[0]"}, {"intercept": 0, "coefs": [1]}
    results = study("poisson_regression", params, 60, ["mle"], figures=figure, replications=9)
    peaks = [peak for *_, peak in curves(results.figures()["likelihood"].axes[0])[0]]
    np.testing.assert_allclose(peaks, results.estimates(target="coefs[0]").value[:5])
    params = {"nodes": {"rain": {"states": ["wet", "dry"], "table": [0.4, 0.6]}}}
    results = study("bayes_net", params, 5, figures="likelihood", replications=9)
    assert "likelihood of bayes_net cannot be drawn" in results.remarks[0]


def test_a_figure_that_the_run_did_not_ask_for_says_how_to_get_it():
    results = study("poisson", {"rate": 2}, 5, replications=9)
    with pytest.raises(InputError, match="add it to `figures`, and run the config again"):
        results.figures("likelihood")
