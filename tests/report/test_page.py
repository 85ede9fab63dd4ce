import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from simstudy.report.grid import Grid
from simstudy.report.outputs import outputs
from simstudy.report.page import PageFigure, page
from tests.report.conftest import SCENARIO, TITLE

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
    assert [each for each in events if not each.startswith("data:")] == [path.as_uri()]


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
