"""The Python API: its examples, its answers to wrong arguments, and saving results."""

import doctest
import inspect
import pickle
import runpy
from pathlib import Path

import griffe
import pytest

import simstudy
from simstudy import InputError

CONFIG = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": [5, 9], "replications": 50}
FUNCTIONS = [name for name in simstudy.__all__ if name.islower()]
METHODS = [
    name
    for name, each in vars(simstudy.Results).items()
    if inspect.isfunction(each) and name[0] != "_"
]
PUBLIC = {name: getattr(simstudy, name) for name in simstudy.__all__}
PUBLIC |= {f"Results.{name}": getattr(simstudy.Results, name) for name in METHODS}


def test_the_reference_has_every_public_name_and_is_what_the_docstrings_give():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "make_api.py"))
    assert script["public_objects"]().keys() == PUBLIC.keys()
    assert script["PAGE"].read_text("utf-8") == script["markdown"](), "run: python docs/make_api.py"


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_names_every_parameter_and_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(PUBLIC[name])
    if not name.endswith("Error"):
        sections = griffe.Docstring(text).parse("numpy", warnings=False)
        tables = [each for each in sections if each.kind.value in ("parameters", "attributes")]
        listed = {item.name.lstrip("*") for each in tables for item in each.value}
        assert set(inspect.signature(PUBLIC[name]).parameters) - {"self"} <= listed
    names = {"simstudy": simstudy, "__name__": "__main__"}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.fixture(scope="module")
def results():
    return simstudy.run(CONFIG, jobs=1)


@pytest.fixture(scope="module")
def calls(results, tmp_path_factory):
    """Each function with arguments that are right."""
    folder = results.save(tmp_path_factory.mktemp("api"), figures=False).folder
    right = {
        "run": {"config": CONFIG},
        "dry_run": {"config": CONFIG},
        "solve": {"config": CONFIG, "condition": "mse(mle) < 2"},
        "load": {"folder": folder},
        "redraw": {"folder": folder},
        "replay": {"folder": folder},
        "export": {"results": folder, "file": folder / "all.csv"},
        "summarize": {"data": {"estimate": [1, 2, 4]}, "truth": 2},
        "fit": {"data": [1, 2, 4], "model": "exponential"},
        "estimate": {"estimator": "mean", "data": [1, 2, 4]},
        "maximize": {"formula": "-x^2"},
    }
    found = {name: (getattr(simstudy, name), right[name]) for name in FUNCTIONS}
    found |= {name: (getattr(results, name), {}) for name in METHODS}
    return found | {"save": (results.save, {"out": folder})}


@pytest.mark.parametrize("name", FUNCTIONS + METHODS)
def test_a_wrong_argument_is_an_input_error(calls, name):
    function, right = calls[name]
    for parameter in [*inspect.signature(function).parameters, "no_such_argument"]:
        for wrong in object(), [object()], {3: object()}:
            with pytest.raises(InputError):
                function(**right | {parameter: wrong})
    if right:
        with pytest.raises(InputError, match="missing a required argument"):
            function()


def test_a_word_is_not_taken_for_true(tmp_path):
    with pytest.raises(InputError, match="run: fresh is 'no'; it must be True or False"):
        simstudy.run(CONFIG, tmp_path, fresh="no")
    with pytest.raises(InputError, match="did you mean 'replications'"):
        simstudy.run(CONFIG, replicatons=10)


def test_a_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(simstudy.run)) is simstudy.run


def test_saved_results_load_and_replay(results, tmp_path):
    simstudy.run(CONFIG, seed=1, jobs=1).save(tmp_path / "a", figures=False)
    results.save(tmp_path / "a", figures=False)
    assert len(list((tmp_path / "a" / "estimates").glob("*/*.arrow"))) == 2
    loaded = simstudy.load(tmp_path / "a")
    for folder in "a", "b":
        loaded.save(tmp_path / folder, figures=False)
        assert simstudy.load(tmp_path / folder).summary.equals(results.summary)
    (fit,) = simstudy.replay(tmp_path / "b", 7, n=9).fits["mle"].values()
    assert fit["value"] == fit["stored"] == results.estimates(n=9).value[7]


def test_saving_spares_the_stored_work_of_a_run(results, tmp_path):
    simstudy.run(CONFIG, tmp_path, seed=1, jobs=1, figures=False)
    results.save(tmp_path, figures=False)
    again = simstudy.run(CONFIG, tmp_path, seed=1, jobs=1, figures=False)
    assert "Reused 100 of 100" in " ".join(again.remarks)
