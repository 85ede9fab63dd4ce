"""Options for single figures, the kinds that they open up, and what each figure must not hide."""

import io
from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import numpy as np
import pytest
from PIL import Image
from scipy import stats

from simstudy import InputError
from simstudy.report import outputs
from tests.report.layout import faults
from tests.report.test_figures import NORMAL, line, words, written
from tests.support import study


@pytest.fixture(scope="module")
def ridge():
    params = {"intercept": 1, "coefs": [1, -1], "sigma": 2}
    entries = ["ols", {"use": "ridge", "penalty": [1, 10, 3, 300], "target": "coefs"}]
    labels = {"penalty": r"$\lambda$", "coefs": r"$\beta$", "n": "Patients"}
    return study("linear_regression", params, [20, 200], entries, replications=300, labels=labels)


def test_each_figure_has_its_own_options_and_files_over_the_shared_ones():
    kinds = [{"kind": "bias", "estimators": "var_mle", "width": 4, "title": r"On $\sigma$"}, "bias"]
    kinds += [{"kind": "mse", "name": "talk", "width": "slide", "formats": ["png"]}]
    figures = {"kinds": kinds, "formats": ["svg"], "width": 3}
    results = study(
        "normal", NORMAL, [2, 9], ["var_mle", "var_unbiased"], figures=figures, replications=50
    )
    first, second, talk = results.figures().values()
    assert (first.get_figwidth(), second.get_figwidth()) == (4, 3)
    assert "var_unbiased" not in words(first) and "var_unbiased" in words(second)
    assert r"On $\sigma$" in words(first) and faults(first) == faults(talk) == []
    files, remarks = written(results.findings)
    assert [name for name in files if "figures/" in name] == [
        "figures/bias.svg",
        "figures/bias_2.svg",
        "figures/talk.png",
    ]
    assert Image.open(io.BytesIO(files["figures/talk.png"])).size == (1920, 1080) and not remarks


def test_a_slide_is_16_to_9_whatever_is_on_it(many_cells, ridge):
    drawn = outputs.figures(many_cells, ["heatmap", "lollipop"], width="slide")
    drawn |= ridge.figures(["consistency", "distributions"], width="slide")
    for kind, figure in drawn.items():
        assert figure.get_figwidth() / figure.get_figheight() == pytest.approx(16 / 9), kind
        assert faults(figure) == [], kind


def test_labels_name_the_axes_and_panels_and_one_scenario_states_its_model_and_truth(ridge, gauss):
    said = words(ridge.figures("bias", targets="coefs")["bias"])
    assert "Patients" in said and r"$\beta$[1]" in said and "Sample size" not in said
    figure = outputs.figures(gauss, "bias")["bias"]
    for text in (words(figure), figure.caption):
        assert "normal with mu = 0, sigma = 2" in text and "variance = 4" in text


def test_a_measure_against_an_option_is_the_mean_over_the_targets_that_all_share(ridge):
    figure = ridge.figures("mse", x="penalty", average="targets")["mse"]
    rows = ridge.summary.query("measure == 'mse' and n == 20 and target != 'intercept'")
    means = rows.groupby("estimator").value.mean()
    x, y = line(figure.axes[0], "ridge").get_data()
    assert [*x] == [1, 3, 10, 300] and figure.axes[0].get_xlabel() == r"$\lambda$"
    np.testing.assert_allclose(y, [means[f"ridge_{penalty:g}"] for penalty in x])
    np.testing.assert_allclose(line(figure.axes[0], "ols").get_ydata(), [means["ols"]] * 4)
    assert "β[0], β[1]" in figure.caption and faults(figure) == []


def test_the_split_averages_squared_biases_and_shows_its_largest_bar_whole(ridge):
    axes = ridge.figures("mse_split", x="penalty", average="targets")["mse_split"].axes[0]
    biases = ridge.summary.query("measure == 'bias' and n == 20 and estimator == 'ridge_300'").value
    assert biases.prod() < 0  # so the square of their mean would be far smaller
    dark = axes.collections[3].get_paths()[-1].vertices[:, 1].max()
    assert dark == pytest.approx((biases**2).mean())
    (axes,) = ridge.figures("mse_split", targets="coefs[0]")["mse_split"].axes
    heights = np.concatenate([each.get_ydata() for each in axes.lines])
    assert 6 * np.median(heights) < heights.max() < axes.get_ylim()[1]


def test_estimators_that_differ_in_another_option_too_have_lines_of_their_own():
    entry = {"name": "e", "formula": "a * mean(x) + b", "a": [1, 2], "b": [0, 5], "target": "mean"}
    results = study("normal", {"mu": 1, "sigma": 1}, 5, [entry], replications=20)
    m = results.estimates("e_1_0").value.mean()
    (axes,) = results.figures("mean", x="a")["mean"].axes
    np.testing.assert_allclose(line(axes, "e (b = 5)").get_xydata(), [[1, m + 5], [2, 2 * m + 5]])
    np.testing.assert_allclose(line(axes, "e (b = 0)").get_xydata(), [[1, m], [2, 2 * m]])


def test_standardised_means_of_exponentials_have_the_gamma_shape_under_the_normal_curve():
    results = study("exponential", {"rate": 3}, [2, 50], ["mean"])
    figure = results.figures("distributions", standardize=True)["distributions"]
    for axes, n in zip(figure.axes, (2, 50), strict=True):
        x, y = axes.lines[0].get_data()
        np.testing.assert_allclose(y, stats.norm.pdf(x))
        corners = axes.patches[0].get_xy()[1:-2]
        edges, heights = corners[1::2, 0], corners[::2, 1]
        shares = np.cumsum(heights * (edges - corners[::2, 0]))
        # The Kolmogorov distance of 10,000 draws exceeds 0.025 less than once in 100,000 times.
        assert np.abs(shares - stats.gamma.cdf(n + edges * np.sqrt(n), n)).max() < 0.025
    assert faults(figure) == []


@pytest.mark.parametrize("formula", ["max(x)", "floor(40 * max(x)) / 40"])
def test_no_bar_lies_beyond_the_estimates(formula):
    entry = {"name": "largest", "formula": formula, "target": "high"}
    results = study("uniform", {"low": 0, "high": 3}, 3, [entry], replications=3000)
    (axes,) = results.figures("distributions")["distributions"].axes
    x, estimates = axes.patches[0].get_xy()[:, 0], results.estimates().value
    assert estimates.min() <= x.min() and x.max() == estimates.max()


def test_the_truths_line_does_not_hide_the_commonest_estimate():
    results = study("bernoulli", {"p": 0.5}, 4, ["mle"], replications=2000)
    figure = results.figures("distributions", dpi=200)["distributions"]
    figure.savefig(file := io.BytesIO(), format="png")
    image, (axes,) = Image.open(file).convert("RGB"), figure.axes
    x, y = figure.transFigure.inverted().transform(axes.transData.transform((0.5, 0.6)))
    red, _, blue = image.getpixel((round(x * image.width), round((1 - y) * image.height)))
    assert blue > red + 100  # the spike's blue, and not the line's black


@pytest.mark.parametrize("facets", [["mu", "sigma"], []])
def test_a_grid_with_a_missing_cell_keeps_its_rows_and_columns(facets):
    params, skip = {"mu": [0, 1, 2], "sigma": [1, 2, 3]}, "mu == 1 and sigma == 1"
    results = study("normal", params, [5, 9], ["mean"], skip=skip, replications=30)
    figure = results.figures("bias", facets=facets or None)["bias"]
    lefts, bottoms = ({}, {})
    for axes in figure.axes:
        mu, sigma = axes.get_title().split(", ")
        lefts.setdefault(sigma, set()).add(axes.get_position().x0)
        bottoms.setdefault(mu, set()).add(axes.get_position().y0)
    assert [*map(len, [*lefts.values(), *bottoms.values()])] == [1] * 6
    assert faults(figure) == []


def test_estimators_with_the_same_truth_share_a_panel():
    formulas = {"plug_in": "exp(-mean(x))", "share": "mean(x == 0)"}
    entries = [{"name": k, "formula": v, "truth": "exp(-rate)"} for k, v in formulas.items()]
    results = study("poisson", {"rate": 1}, [4, 9], entries, replications=50)
    assert len(results.figures("mse")["mse"].axes) == 1


def test_threads_that_draw_at_once_leave_the_users_settings_as_they_were(ridge):
    with mpl.rc_context({"font.size": 23}), ThreadPoolExecutor(3) as pool:
        before = dict.copy(mpl.rcParams)
        sizes = [*pool.map(lambda size: ridge.figures("mse", font_size=size), [6, 8, 10])]
        assert dict.copy(mpl.rcParams) == before
    assert [each["mse"].axes[0].title.get_fontsize() for each in sizes] == [6, 8, 10]


@pytest.mark.parametrize(
    ("figures", "message"),
    [
        ([{"x": "n"}], "'kind' is missing"),
        ([{"kind": "bias", "standardize": True}], "an option of distributions, and not of bias"),
        ([{"kind": "qq", "average": "targets"}], "qq cannot be averaged"),
        ([{"kind": "bias", "average": "scenarios"}], "unknown average"),
        (
            ["mse", {"kind": "bias", "estimators": "maen"}],
            "[1]['estimators'][0]: unknown estimator",
        ),
        ([{"kind": "bias", "name": "a"}, {"kind": "mse", "name": "a"}], "two figures are named"),
        ([{"kind": "bias", "name": "/tmp/a"}], "a file's name"),
        ([{"kind": "default", "name": "a"}], "several figures"),
        ([{"kind": "likelihood", "params": "sigam"}], "did you mean 'sigma'"),
    ],
)
def test_a_bad_option_of_one_figure_is_a_config_error_that_names_it(figures, message):
    with pytest.raises(InputError) as error:
        study("normal", NORMAL, 5, ["mean"], figures=figures)
    assert message in str(error.value)
