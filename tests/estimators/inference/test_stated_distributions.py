"""Claims with `~`, and what the figures show of a claim."""

import numpy as np
import pytest
from scipy import stats

from simstudy.errors import InputError
from tests.analysis.given import analysed
from tests.support import study

PIVOT = {"name": "Q", "formula": "(n - 1) * var(x) / sigma^2"}
NORMAL = ("normal", {"mu": 1, "sigma": 2})
EVEN = stats.norm.ppf((np.arange(10_000) + 0.5) / 10_000)


def verdicts(values, *claims):
    return analysed({"z": values}, claims).claims.verdict.tolist()


def test_the_normal_variance_has_n_minus_1_degrees_of_freedom_and_its_figures_say_so():
    signs = {"name": "signs", "formula": "sum(x > mu)"}
    claims = ["Q ~ chi2(n - 1)", "Q ~ chi2(n)", "signs ~ binomial(n, 0.5)"]
    results = study(*NORMAL, 5, [PIVOT, signs], claims=claims)
    assert results.claims.verdict.tolist() == ["supported", "refuted", "supported"]
    values = results.estimates(estimator="Q").value
    distance = stats.kstest(values, stats.chi2(5).cdf).statistic
    assert results.findings.claim_cells.left[1] == pytest.approx(distance, rel=1e-8)
    figures = results.figures(["stated_density", "stated_qq"])
    x, density = figures["stated_density"].axes[0].lines[0].get_data()
    np.testing.assert_allclose(density, stats.chi2(4).pdf(x), atol=1e-4)
    stated, simulated = figures["stated_qq"].axes[0].lines[0].get_data()
    assert stated[-1] == pytest.approx(stats.chi2(4).ppf(0.995))
    assert np.mean(values <= simulated[-1]) == pytest.approx(0.995, abs=2e-4)


def test_the_band_and_within_decide_the_verdict():
    claim = "z ~ normal(0, 1)"
    assert verdicts(EVEN[25::50], claim) == ["inconclusive"]
    near, far = ({"claim": claim, "within": each} for each in ("0.01", "8%"))
    shifted = EVEN + 0.1  # at a distance of 0.04
    assert verdicts(shifted, claim, near, far) == ["refuted", "refuted", "supported"]


def test_failed_fits_might_have_had_any_value():
    claim = "z ~ normal(0, 1)"
    without_a_tail = np.where(EVEN > 1, np.nan, EVEN)
    among_successes = {"claim": claim, "given": "success"}
    assert verdicts(without_a_tail, claim, among_successes) == ["inconclusive", "refuted"]
    assert verdicts(np.where(EVEN > 1, np.inf, EVEN), claim) == ["refuted"]


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("Q ~ chi(4)", "chi2"),
        ("2 * Q ~ chi2(4)", "has an estimator and then a distribution"),
        ("Q ~ normal(mean(Q), 1)", "not in measures"),
        ("Q ~ chi2(m)", "unknown name 'm'"),
        ("R ~ chi2(4)", "unknown estimator 'R'"),
    ],
)
def test_a_mistake_in_a_stated_distribution_is_named(claim, message):
    with pytest.raises(InputError, match=message):
        study(*NORMAL, 5, [PIVOT], claims=[claim])


@pytest.mark.parametrize(("sizes", "axis"), [([4, 8, 16], 1), ([4], 0)])
def test_the_right_side_of_an_equality_is_drawn_in_its_measures_figure(sizes, axis):
    claims = ["bias(var_mle) == -1.1 * sigma^2 / n"]
    results = study(*NORMAL, sizes, ["var_mle"], claims=claims, replications=200)
    (axes, *_) = results.figures(["bias"])["bias"].axes
    (line,) = (each for each in axes.lines if each.get_marker() == "x")
    np.testing.assert_allclose(line.get_data()[axis], -4.4 / np.array(sizes))
