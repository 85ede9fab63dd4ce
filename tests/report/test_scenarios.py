"""How the outputs name scenarios, and describe their models."""

import pytest

import simstudy
from simstudy.report.grid import Grid
from simstudy.report.methods import methods
from simstudy.report.page_rows import result_rows
from tests.support import study


@pytest.fixture(scope="module")
def labelled():
    keys = {"labels": {"sigma": r"$\sigma$", "mu": "Centre", "n": "$N$"}, "replications": 500}
    claims = ["bias(mle.sigma) > 0"]
    return study("normal", {"mu": 0, "sigma": [1, 2]}, [3, 5], ["mle"], claims=claims, **keys)


def test_the_terminal_labels_scenarios_targets_and_the_cell_of_a_finding(labelled):
    text = str(labelled)
    assert "\nσ=1:\n" in text and "\nσ=2:\n" in text and "mle: Centre" in text
    assert "at N=" in text and "sigma=" not in text
    assert "σ is sigma" in text and "bias(mle.sigma) > 0" in text
    assert set(labelled.summary.scenario) == {"sigma=1", "sigma=2"}


def test_tables_label_whole_scenarios_and_select_them_by_name(labelled):
    table = labelled.table("bias", rows="scenario", scenarios=["sigma=2", "sigma=1"])
    assert table.latex.index(r"$\sigma$=2") < table.latex.index(r"$\sigma$=1")
    assert "sigma=" not in labelled._repr_html_()


def test_the_page_labels_scenarios_and_keeps_their_names_for_its_search(labelled):
    results = result_rows(Grid(labelled.findings))
    at = results["columns"].index("scenario")
    assert {row[at] for row in results["rows"]} == {"σ=1", "σ=2"}
    assert ["σ=1", "sigma=1"] in results["names"]


def test_each_scenario_is_described_by_its_own_statements(tmp_path):
    scenarios = [
        {"name": "light", "model": ["x ~ normal(mu, 1)"]},
        {"name": "heavy", "model": ["x ~ laplace(mu, 1)"]},
    ]
    estimators = [{"name": "average", "formula": "mean(x)", "target": "mu"}]
    config = {"scenarios": scenarios, "params": {"mu": 0}, "sample_sizes": [5, 10]}
    config |= {"estimators": estimators, "replications": 50}
    simstudy.run(config, tmp_path, jobs=1, figures=False)
    results = simstudy.load(tmp_path)
    data = methods(Grid(results.findings), [])[1]
    terms = {each.name.plain: each.description.plain for each in data.terms}
    for scenario, own, other in [("light", "normal", "laplace"), ("heavy", "laplace", "normal")]:
        model = terms[terms[f"Scenario {scenario}"].partition(";")[0].capitalize()]
        caption = results.figures("bias", scenarios=scenario)["bias"].caption
        assert all(own in text and other not in text for text in (model, caption))


def test_estimates_made_elsewhere_keep_their_factors_and_have_no_model():
    fits = {"estimate": [0.9, 1.2, 1.8, 2.1], "dose": [1, 1, 2, 2]}
    results = simstudy.summarize(fits, truth=1, by="dose", claims=["bias(estimate) == dose - 1"])
    cells = results.findings.index.cells
    assert [cell.params for cell in cells] == [{"dose": 1}, {"dose": 2}]
    assert not any(cell.model_about for cell in cells)
