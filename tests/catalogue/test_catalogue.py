import runpy
from pathlib import Path

import pytest

from simstudy import models
from simstudy.catalogue import examples
from simstudy.catalogue.listing import listing
from simstudy.catalogue.methods import methods_of
from simstudy.config.reader import read_study
from simstudy.errors import InputError

PAGE = Path(__file__).parents[2] / "docs" / "catalogue.md"


def test_the_page_is_what_the_declarations_give():
    markdown = runpy.run_path(str(PAGE.with_name("make_catalogue.py")))["markdown"]
    assert PAGE.read_text(encoding="utf-8") == markdown(), "run: python docs/make_catalogue.py"


def test_the_overview_names_every_model_estimator_and_example_within_its_width():
    text = listing()
    words = set(text.translate(str.maketrans(",:", "  ")).split())
    for model in map(models.find, models.names()):
        assert {model.name, *model.params, *methods_of(model)} <= words
    assert set(examples.titles()) <= words
    assert "mean[i], cov[i,j], correlation[i,j]" in text
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize("name", models.names())
def test_a_model_in_full_explains_each_of_its_options(name):
    text = " ".join(listing(name.upper()).split())
    for method in models.find(name).estimators.values():
        assert method.about in text
        assert all(option.about in text for option in method.options.values())


@pytest.mark.parametrize("name", models.names())
def test_the_example_on_the_page_is_a_valid_config(name, tmp_path):
    page = PAGE.read_text(encoding="utf-8")
    example = page.split(f"\n## {name}\n")[1].split("```")[1].removeprefix("yaml")
    for data in examples.FOLDER.glob("*.csv"):
        (tmp_path / data.name).write_bytes(data.read_bytes())
    (path := tmp_path / "example.yaml").write_text(f"{example}sample_sizes: 50\n", encoding="utf-8")
    assert read_study(path).index.cells[0].model == name


def test_an_estimator_or_an_example_can_be_looked_up_and_a_typo_gets_the_nearest_name():
    assert "default 999" in listing("bootstrap")
    assert "james_stein of multivariate_normal" in listing("james_stein")
    assert "simstudy init dice" in listing("dice.yaml")
    with pytest.raises(InputError, match="did you mean 'normal'"):
        listing("nromal")
