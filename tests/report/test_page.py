import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from simstudy.report.data_files import data_files
from simstudy.report.grid import Grid
from simstudy.report.methods import methods
from simstudy.report.outputs import html, outputs
from simstudy.report.page import PageFigure, page
from tests.report.conftest import SCENARIO, TITLE
from tests.support import study

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")


def report(findings, *kinds):
    index = replace(findings.index, figures={"kinds": kinds, "formats": ["png"]})
    return [*outputs(replace(findings, index=index), figures=True)][-1]["report.html"]


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("there is no Chromium or Chrome on the PATH")
    with sync_playwright() as driver:
        quiet = ["--disable-background-networking"]
        yield (started := driver.chromium.launch(executable_path=program, args=quiet))
        started.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. Any console message, script error or request fails the test."""
    events, path = [], tmp_path / "report.html"
    context = browser.new_context(offline=True)

    def opened(content, width=1280):
        path.write_bytes(content)
        tab = context.new_page()
        tab.set_viewport_size({"width": width, "height": 800})
        tab.on("console", lambda message: events.append(message.text))
        tab.on("pageerror", lambda error: events.append(str(error)))
        tab.on("request", lambda request: events.append(request.url))
        tab.goto(path.as_uri())
        return tab

    yield opened
    context.close()
    assert {each for each in events if not each.startswith("data:")} == {path.as_uri()}


def column(tab, name):
    at = tab.locator("#summary th").all_text_contents().index(name)
    return tab.locator(f"#summary td:nth-child({at + 1})").all_text_contents()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_opens_with_its_verdicts_and_fits_the_screen(visit, gauss, width):
    tab = visit(report(gauss, "bias"), width)
    assert tab.locator("section").first.get_attribute("id") == "verdicts"
    assert tab.locator(".verdict").all_text_contents() == [*gauss.claims.verdict]
    assert tab.locator(".surprise").all_text_contents() == []  # a refuted claim is a finding
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth)") == [2100]
    assert "95% Monte Carlo limits" in tab.inner_text("figcaption")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_the_table_filters_and_sorts_as_pandas_does(visit, gauss):
    tab = visit(report(gauss))
    tab.select_option("select[name=measure]", "mse")
    tab.select_option("select[name=target]", "variance")
    rows = gauss.summary.query("measure == 'mse' and target == 'variance'")
    for ascending in (True, False):
        tab.get_by_role("button", name="value").click()
        expected = rows.sort_values("value", ascending=ascending)
        assert column(tab, "estimator") == [*expected.estimator]
        shown = np.array(column(tab, "value"), float)
        assert (abs(shown - expected.value) <= expected.mcse / 20).all()
    tab.fill("input[name=search]", "UNBIASED")
    assert column(tab, "estimator") == ["var_unbiased"] * 3


def test_users_text_stays_text_and_failures_have_their_reasons(visit, hostile):
    tab = visit(report(hostile, "failures"), 360)
    assert tab.title() == tab.inner_text("h1") == TITLE
    assert SCENARIO in column(tab, "scenario")
    assert tab.evaluate("[window.hit, document.images.length]") == [None, 1]
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    _, _, reason, fits, share, *_ = (
        tab.locator("#failures tbody tr", has_text="var_unbiased")
        .locator("th, td")
        .all_text_contents()
    )
    assert (reason, fits, share) == (hostile.failures.message.iloc[0], "400", "50%")


def test_a_printed_page_has_no_controls_and_nothing_cut_off(visit, gauss):
    tab = visit(report(gauss, "coverage"), 670)
    tab.emulate_media(media="print")
    assert tab.is_hidden("#filters") and tab.is_hidden("nav") and tab.is_visible("#summary")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 670


def test_the_methods_section_is_written_from_the_config(many_cells, outside, partial):
    text = report(many_cells).decode()
    assert "40 scenarios in 200 cells, with 100 replications in each cell" in text
    assert "<dt>sigma</dt><dd>0.5, 1, 2, 3, 4, 5, 8, 10</dd>" in text
    assert f"<dt>numpy</dt><dd>{np.__version__}</dd>" in text
    assert "The estimates were made elsewhere" in report(outside).decode()
    assert partial.partial in report(partial).decode()


def test_the_page_stays_under_5_mb_even_with_images_of_pure_noise(many_cells):
    noise = np.random.default_rng(0).integers(0, 256, (1000, 1000, 3), np.uint8)
    Image.fromarray(noise).save(file := io.BytesIO(), "png")
    page_figures = [PageFigure("noise", "", file.getvalue(), 7, 7, {})] * 4
    assert len(page(Grid(many_cells), page_figures, [], set(), []).encode()) < 5e6


CUT_NUMBERS = """() => [...document.querySelectorAll("td")].filter((cell) => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    const box = range.getBoundingClientRect();
    const frame = cell.closest(".scroll").getBoundingClientRect();
    return box.width && (box.left < frame.left - 1 || box.right > frame.right + 1);
}).map((cell) => cell.textContent)"""


@pytest.fixture(scope="module")
def paper():
    """A page with all its parts: labels, a table of the user's, contrasts and failures."""
    entries = [{"use": "var_mle", "label": r"$\hat\sigma^2$"}, "var_unbiased", "mean"]
    keys = {
        "title": r"Is $\hat\sigma^2$ biased? $\href{javascript:hit=1}{x}$",
        "author": ["A. <b>Author</b>", "B. Other"],
        "notes": "First $n^{-1}$.\n\n<script>window.hit = 1</script>",
        "claims": ["unbiased(var_mle)"],
        "contrasts": ["mse"],
        "tables": [{"name": "main", "columns": ["n", "measure"], "measures": ["bias", "rmse"]}],
        "figures": {"kinds": ["coverage"], "dpi": 100},
    }
    params = {"mu": 0, "sigma": [2, 25]}
    findings = study("normal", params, [1, 5, 50, 200], entries, replications=300, **keys).findings
    files = {}
    for batch in outputs(findings, figures=True):
        files |= batch
    return findings, files | data_files(findings)


def test_at_390_px_every_number_is_whole_and_a_figure_opens_large(visit, paper):
    tab = visit(paper[1]["report.html"], 390)
    for measure in ("bias", ""):
        tab.select_option("select[name=measure]", measure)
        assert tab.locator("td.number").count() > 100 and tab.evaluate(CUT_NUMBERS) == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    tab.click("figure img")
    # The figure is 7 inches wide, and its smallest text is 7 points.
    assert tab.locator("dialog img").bounding_box()["width"] / 72 >= 12
    tab.get_by_role("button", name="Close").click()
    assert tab.is_hidden("dialog")


def test_after_back_the_filters_and_the_rows_agree(visit, paper):
    tab = visit(paper[1]["report.html"])
    assert tab.locator(".stacked #summary").count() == 0  # a desktop has room for a real table
    tab.select_option("select[name=measure]", "coverage")
    tab.fill("input[name=search]", "n=50")
    tab.goto("data:text/html,elsewhere")
    tab.go_back()
    tab.wait_for_timeout(200)
    assert tab.input_value("select[name=measure]") == "coverage"
    assert tab.input_value("input[name=search]") == "n=50"
    assert (column(tab, "measure"), column(tab, "n")) == (["coverage"] * 2, ["50"] * 2)


def test_the_search_finds_numbers_settings_measures_and_names_as_people_type_them(visit, paper):
    findings, files = paper
    tab = visit(files["report.html"])
    value = column(tab, "value")[0]  # dividing by n = 1 gives a bias of −4
    tab.fill("input[name=search]", value.replace("−", "-"))
    assert value in column(tab, "value")
    for typed, name, expected in [
        ("n=5", "n", {"5"}),
        ("n = 200", "n", {"200"}),
        ("sigma=2", "scenario", {"sigma=2"}),
        ("var_mle", "estimator", {"σ̂²"}),
        ("measure=coverage", "measure", {"coverage"}),
    ]:
        tab.fill("input[name=search]", typed)
        assert {*column(tab, name)} == expected
    tab.fill("input[name=search]", "coverage")
    assert (
        column(tab, "measure").count("coverage") == (findings.summary.measure == "coverage").sum()
    )
    assert value.startswith("−") and tab.input_value("select[name=measure]") == ""


def test_the_page_explains_itself_and_links_to_its_files(visit, paper):
    _, files = paper
    tab = visit(files["report.html"])
    text = tab.inner_text("body")
    assert text.index("cell") < text.index("A cell is") < text.index("±") < text.index("Verdicts")
    assert tab.locator("h1 math").count() == 2 and tab.locator("math [href]").count() == 0
    assert tab.title().startswith("Is σ̂² biased?") and tab.evaluate("window.hit") is None
    assert tab.inner_text("#author") == "A. <b>Author</b>, B. Other"
    assert tab.locator("#notes p").count() == 2 and tab.locator("#notes math").count() == 1
    assert "(var_mle)" in tab.inner_text("#estimators") and "with divisor n" in text
    links = tab.evaluate("[...document.links].map(link => link.getAttribute('href'))")
    paths = {link for link in links if not link.startswith("#")}
    assert {"figures/coverage.pdf", "tables/main.tex", "summary.csv"} <= paths <= files.keys()
    defined = tab.locator("#methods dl").last.locator("dt").all_text_contents()
    assert defined == [
        "Bias",
        "Mean squared error (mse)",
        "Root mean squared error (rmse)",
        "Coverage",
    ]


def test_the_methods_give_each_scenario_that_is_no_grid_and_nested_params_in_words():
    noise = {"model": "student_t", "params": {"loc": 0, "scale": 1, "df": 7}}
    scenarios = [
        {"name": "pilot", "params": {"coefs": [1], "sigma": 2}, "sample_sizes": 12},
        {"name": "trial", "params": {"coefs": [3], "noise": noise}, "sample_sizes": [40, 90]},
    ]
    results = study(
        "linear_regression", {"intercept": 0}, 9, ["ols"], scenarios=scenarios, replications=9
    )
    terms = {str(name): str(words) for name, words in methods(Grid(results.findings), [])[1].terms}
    assert terms["intercept"] == "0" and "Sample size n" not in terms
    assert {*terms["Scenario pilot"].split("; ")} == {"coefs = [1]", "sigma = 2", "n = 12"}
    assert "df: 7" in terms["Scenario trial"] and terms["Scenario trial"].endswith("n = 40, 90")
    assert not set("{}'…") & set("".join(terms.values()))


def test_a_notebook_gets_the_verdicts_and_the_table_with_users_text_as_text(gauss, hostile):
    assert html(gauss).index("refuted") < html(gauss).index("<table>")
    assert "<script" not in html(hostile) and "<img" not in html(hostile)
