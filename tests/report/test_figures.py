import io
from dataclasses import replace

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

import simstudy
from simstudy import InputError
from simstudy.config.figures import KINDS
from simstudy.report.figures import kinds
from simstudy.report.figures.view import DRAWN
from simstudy.report.outputs import figures, outputs
from tests.report.layout import faults, texts
from tests.support import study

NORMAL = {"mu": 0, "sigma": 2}


def with_options(findings, **options):
    return replace(findings, index=replace(findings.index, figures=options))


def written(findings):
    files, remarks = {}, []
    for each in outputs(findings, figures=True):
        remarks.append(each) if isinstance(each, str) else files.update(each)
    return files, remarks


def line(axes, label):
    (found,) = (each for each in axes.lines if each.get_label() == label)
    return found


def words(figure):
    return " ".join(text.get_text() for text in texts(figure)).replace("\n", " ")


@pytest.fixture(scope="module")
def drawn(gauss):
    return figures(gauss, "all")


@pytest.mark.parametrize("measure", ["bias", "variance", "mse"])
def test_lines_and_bands_are_the_summarys_values_and_limits(gauss, drawn, measure):
    rows = gauss.summary.query("measure == @measure and estimator == 'var_mle'")
    axes = drawn[measure].axes[1]
    np.testing.assert_array_equal(line(axes, "var_mle").get_xydata(), rows[["n", "value"]])
    rows = rows.dropna(subset=["lower", "upper"])
    corners = {*map(tuple, axes.collections[0].get_paths()[0].vertices)}
    assert corners == {*zip([*rows.n] * 2, [*rows.lower, *rows.upper], strict=True)}


def test_the_dashed_line_is_the_textbook_bias_of_dividing_by_n(drawn):
    dashed = next(each for each in drawn["bias"].axes[1].lines if each.get_linestyle() == "--")
    np.testing.assert_allclose(dashed.get_ydata(), -4 / np.array([2, 10, 200]))


def test_the_split_of_the_mse_has_the_textbook_share_of_squared_bias(drawn):
    """At n = 2 with σ² = 4, dividing by n has bias² 4 and MSE 12; dividing by n − 1, MSE 32."""
    (axes,) = drawn["mse_split"].axes
    dark = axes.collections[1].get_paths()[0].vertices[:, 1].max()
    heights = [each.get_ydata()[0] for each in axes.lines]
    np.testing.assert_allclose([dark, *heights], [4 / 12, 1, 32 / 12], rtol=0.1)


def test_the_rate_shown_is_the_one_that_claims_use(gauss, drawn):
    rate = gauss.convergence.query("estimator == 'mean'").rate.iloc[0]
    (shown,) = drawn["consistency"].axes[0].get_legend().get_texts()
    assert float(shown.get_text().replace("−", "-")) == round(rate, 2)


def test_the_qq_plot_of_a_normal_mean_follows_the_diagonal(drawn):
    x, y = drawn["qq"].axes[0].lines[-1].get_data()
    # The standard error of a standardised quantile at ±2 is about 0.035 from 10,000 draws.
    assert np.abs(y - x)[np.abs(x) <= 2].max() < 4 * 0.035


def test_the_zip_plot_has_the_intervals_that_miss_on_top(drawn):
    covering, missing = (np.array(c.get_segments()) for c in drawn["zip"].axes[-1].collections)
    assert (covering[:, 0, 0] < 0).all() and (covering[:, 1, 0] > 0).all()
    assert missing[:, 0, 1].min() > covering[:, 0, 1].max()
    assert abs(len(missing) - 25) < 4 * np.sqrt(500 * 0.05 * 0.95)


def test_paired_variances_of_two_observations_differ_by_a_factor_of_two(drawn):
    x, y = drawn["paired"].axes[0].collections[0].get_offsets().T
    np.testing.assert_allclose(y, 2 * x)


def test_the_heat_map_has_each_cells_value_in_its_own_place(many_cells):
    axes = figures(many_cells, "heatmap")["heatmap"].axes[0]
    rows = many_cells.summary.query("measure == 'bias' and estimator == 'var_mle'")
    values = {(f"mu = {r.mu:g}, sigma = {r.sigma:g}", str(r.n)): r.value for r in rows.itertuples()}
    places = [
        [(y.get_text(), x.get_text()) for x in axes.get_xticklabels()]
        for y in axes.get_yticklabels()
    ]
    expected = [[values[place] for place in row] for row in places]
    np.testing.assert_array_equal(axes.collections[0].get_array(), expected)


def test_an_estimator_keeps_its_colour_and_marker_even_when_others_are_left_out(gauss, drawn):
    alone = figures(with_options(gauss, estimators=["var_unbiased"]), "bias")["bias"]
    panels = [alone.axes[0], *(drawn[kind].axes[1] for kind in ("mse", "consistency", "lollipop"))]
    lines = [line(axes, "var_unbiased") for axes in panels]
    assert len({(each.get_color(), each.get_marker()) for each in lines}) == 1


def test_the_default_is_at_most_six_kinds_that_follow_the_claims_and_the_design(gauss, many_cells):
    def default(findings):
        return kinds.default_kinds(kinds.StudyView(findings))

    assert default(gauss)[:5] == ["bias", "variance", "mse", "consistency", "distributions"]
    assert {"heatmap", "nested_loop"} <= {*default(many_cells)}
    assert len(default(gauss)) == len(default(many_cells)) == 6


def test_every_kind_that_a_config_may_name_is_drawn_without_a_fault(drawn):
    assert {*KINDS} == {*kinds.DRAW}
    assert {*KINDS} - {*drawn} == {"failures", "likelihood", "stated_density", "stated_qq"}
    assert {kind: found for kind, figure in drawn.items() if (found := faults(figure))} == {}


def thirteen_estimators():
    entry = {"use": "trimmed_mean", "cut": {"from": 0.02, "to": 0.26, "step": 0.02}}
    return study("normal", NORMAL, [10, 100], [entry], replications=200).findings


def thousand_targets():
    params = {"probs": "repeat(0.001, 1000)"}
    return study("multinomial", params, 2000, ["mle"], replications=50).findings


def degenerate():
    formulas = {"oracle": "mu + 0 * x[0]", "never": "log(-x[0]^2)", "vast": "1e300 * mean(x)"}
    entries = [{"name": name, "formula": f, "target": "mean"} for name, f in formulas.items()]
    return study("normal", NORMAL, [2, 200], ["mean", *entries], replications=200).findings


def one_series():
    return study("normal", {"mu": 1e9, "sigma": 1}, 5, ["mean"], replications=2).findings


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize(
    ("case", "wanted", "said"),
    [
        (one_series, "all", ""),
        (degenerate, "all", ""),
        (thirteen_estimators, ["bias", "mse_split", "lollipop"], "12 of 13 estimators"),
        (thousand_targets, ["bias", "heatmap"], "of 1,000 targets"),
        ("many_cells", ["bias", "qq", "lollipop"], "values of sigma"),
        ("hostile", ["mse", "failures", "distributions", "lollipop"], "$a"),
        ("partial", "default", "Partial results"),
        ("outside", "all", ""),
    ],
)
def test_extreme_studies_have_no_overlap_clipping_or_empty_panel(request, case, wanted, said):
    findings = request.getfixturevalue(case) if isinstance(case, str) else case()
    found = figures(findings, wanted)
    assert len(found) >= 2
    for kind, figure in found.items():
        assert faults(figure) == [], kind
        assert said in words(figure).replace("\\$", "$"), kind


def test_a_wild_mean_does_not_take_over_the_axis_and_the_figure_says_so():
    wild = {"name": "wild", "formula": "1 / x[0]^2", "target": "mean"}
    results = study("normal", NORMAL, [10, 100], ["mean", wild])
    figure = figures(results.findings, "bias")["bias"]
    assert results.summary.query("measure == 'bias'").value.max() > 100
    assert figure.axes[0].get_ylim()[1] < 1
    assert "beyond the axis" in words(figure) and "Heavy tails" in figure.caption


def test_options_pick_the_x_axis_the_facets_the_size_and_the_formats(many_cells):
    options = {"kinds": ["bias"], "x": "sigma", "facets": ["mu", "n"], "sample_sizes": [5, 50]}
    findings = with_options(many_cells, **options, width=5, dpi=100, formats=["png", "svg"])
    figure = figures(findings)["bias"]
    assert [axes.get_title() for axes in figure.axes[:2]] == ["mu = 0, n = 5", "mu = 0, n = 50"]
    assert len({axes.get_position().x0 for axes in figure.axes}) == 2
    assert [*line(figure.axes[0], "var_mle").get_xdata()] == [0.5, 1, 2, 3, 4, 5, 8, 10]
    files, _ = written(findings)
    assert [name for name in files if "figures/" in name] == [
        "figures/bias.png",
        "figures/bias.svg",
    ]
    assert Image.open(io.BytesIO(files["figures/bias.png"])).width == 500


def test_named_scenarios_lie_along_a_param_that_is_asked_for():
    scenarios = [{"name": name, "params": {"sigma": s}} for name, s in (("wide", 3), ("slim", 1))]
    keys = {"scenarios": scenarios, "figures": {"x": "sigma"}, "replications": 50}
    (axes,) = figures(study("normal", {"mu": 0}, 5, ["mean"], **keys).findings, "mse")["mse"].axes
    assert [*line(axes, "mean").get_xdata()] == [1, 3]


def test_a_fault_in_one_figure_costs_nothing_else(gauss, monkeypatch):
    monkeypatch.setitem(kinds.DRAW, "qq", lambda view: 1 / 0)
    files, remarks = written(with_options(gauss, kinds=["qq", "failures", "coverage"]))
    assert [*files][-3:] == ["figures/coverage.png", "figures/coverage.pdf", "report.html"]
    assert "tables/bias.tex" in files
    assert "ZeroDivisionError" in remarks[0] and "no fit failed" in remarks[1]
    assert b"The qq figure could not be drawn" in files["report.html"]


@pytest.mark.parametrize(
    ("label", "is_missing"),
    # Of the two fonts, only STIX has the script small g.
    [("σ² Ж é", False), ("ℊ", False), ("平均", True), (r"平均 $\mu$", True)],
)
def test_characters_that_no_font_has_get_a_remark(label, is_missing, caplog, recwarn):
    entries = [{"use": "mean", "label": label}]
    findings = study("normal", {"mu": 0, "sigma": 1}, 5, entries, replications=20).findings
    _, remarks = written(with_options(findings, kinds=["bias"], formats=["png"], dpi=50))
    assert any("fonts lack some characters" in each for each in remarks) == is_missing
    assert not caplog.records
    assert not [each for each in recwarn if each.category is UserWarning]


def test_a_fit_to_a_column_whose_name_no_font_has_gets_the_same_remark(tmp_path, recwarn):
    data = {"待ち": [1.0, 2.0, 3.0, 4.5, 2.2, 1.1]}
    fitted = simstudy.fit(data, "exponential", "待ち", tmp_path, replications=20, jobs=1)
    assert sum("fonts lack some characters" in each for each in fitted.remarks) == 1
    assert not [each for each in recwarn if each.category is UserWarning]


def test_invalid_maths_is_shown_as_typed_with_a_remark(hostile):
    files, remarks = written(with_options(hostile, kinds=["failures"], formats=["pdf"]))
    assert "figures/failures.pdf" in files
    assert any("label of var_unbiased" in each for each in remarks)


def test_the_same_findings_give_the_same_bytes_whatever_the_users_settings(gauss):
    findings = with_options(gauss, kinds=["coverage"], formats=["png", "pdf", "svg"])
    first, _ = written(findings)
    with mpl.rc_context({"font.size": 30, "axes.facecolor": "red", "savefig.bbox": "tight"}):
        assert written(findings)[0] == first
    pdf = first["figures/coverage.pdf"]
    assert not any(each in pdf for each in (b"CreationDate", b"/Type3", b"/Subtype /Image"))


def test_python_gets_figures_and_keeps_its_own_matplotlib_state(gauss):
    before = dict.copy(mpl.rcParams), plt.get_fignums()
    (figure,) = figures(gauss, "coverage").values()
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    assert isinstance(figure, mpl.figure.Figure) and figure.caption.startswith("Coverage")
    assert (dict.copy(mpl.rcParams), plt.get_fignums()) == before
    with pytest.raises(InputError, match="did you mean 'bias'"):
        figures(gauss, "bais")
    with pytest.raises(InputError, match="no fit failed"):
        figures(gauss, "failures")


def test_figures_read_a_bounded_number_of_replications(monkeypatch):
    findings = study("normal", NORMAL, 3, ["mean"], replications=5 * DRAWN).findings
    counts, read = [], findings.store.read
    monkeypatch.setattr(findings.store, "read", lambda *args: counts.append(args[2]) or read(*args))
    assert "first 10,000" in figures(findings, "all")["distributions"].caption
    assert counts == [DRAWN]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["bais"], "unknown kind 'bais'; did you mean 'bias'"),
        ({"formats": ["jpg"]}, "unknown format 'jpg'"),
        (
            {"x": "mu"},
            "it must be n, or a number that differs between scenarios or estimators: n, sigma",
        ),
        ({"facets": "sigam"}, "did you mean 'sigma'"),
        ({"x": "sigma", "facets": "sigma"}, "cannot be a facet too"),
        ({"targets": ["variance"]}, "unknown target 'variance'"),
        ({"sample_sizes": [7]}, "unknown sample size 7"),
        ({"width": "wide"}, "column, page, slide, or inches"),
        ({"size": [3, 2]}, "use width"),
        (False, "--no-figures"),
    ],
)
def test_a_bad_figure_option_is_a_config_error_that_names_it(options, message):
    with pytest.raises(InputError, match="figures") as error:
        study("normal", {"mu": 0, "sigma": [1, 2]}, 5, ["mean"], figures=options)
    assert message in str(error.value)


def test_exact_values_do_not_make_ordinary_noise_look_wild():
    """Control variates leave the normal mean's bias with no error but rounding."""
    entries = ["mean", {"use": "median", "target": "mean"}]
    entries += [{"name": "again", "formula": "sum(x) / n", "target": "mean"}]
    results = study("normal", NORMAL, [5, 50], entries, control_variates=True)
    low, high = figures(results.findings, "bias")["bias"].axes[0].get_ylim()
    assert results.summary.query("measure == 'bias'").value.between(low, high).all()
