"""Arrays that are stored as one statistic and its rescalings come back as the same bits."""

import json

import numpy as np
import pandas as pd
import pyarrow.feather
import pytest

import simstudy
from simstudy.analysis import passes
from simstudy.config.jobs import Source
from simstudy.core.model import Estimate, Estimator
from simstudy.core.rescaled import Unscaled
from simstudy.engine import plan
from simstudy.engine.buffer import EstimateBuffer
from simstudy.formula.rescaling import Rescaling
from simstudy.store.arrays import Messages
from simstudy.store.parts import Part

ESTIMATORS = ["mean", "var_mle", "var_unbiased", "sd", "sd_unbiased"]
MODELS = {
    "ordinary": ("normal", {"mu": 1, "sigma": 2}),
    "intervals of width 0": ("bernoulli", {"p": 0.3}),
}


def run(kind, out=None, estimators=ESTIMATORS, **keys):
    model, params = MODELS[kind]
    config = {"model": model, "params": params, "sample_sizes": 3, "estimators": estimators}
    return simstudy.run(config, out, replications=20_000, figures=False, **keys)


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.arrow"))


@pytest.mark.parametrize(
    ("kind", "is_long"), [("ordinary", False), *((kind, True) for kind in MODELS)]
)
def test_results_are_those_of_a_run_that_stores_every_field(kind, is_long, tmp_path, monkeypatch):
    if is_long:
        monkeypatch.setattr(passes, "IN_MEMORY", 1000)
        monkeypatch.setattr(passes, "SPAN", 2**13)
    plain = run(kind, tmp_path / "plain")
    monkeypatch.setattr(plan, "PLAINLY_STORED", 1000)
    in_memory, on_disk = run(kind), run(kind, tmp_path / "rescaled")
    saved = on_disk.save(tmp_path / "saved", figures=False)
    for results in (in_memory, on_disk, simstudy.load(on_disk.folder), simstudy.load(saved.folder)):
        for name in ("summary", "failures"):
            assert getattr(results, name).equals(getattr(plain, name))
        assert results.estimates().equals(plain.estimates())
    assert plain.failures.empty == (kind == "ordinary")
    if kind == "ordinary":
        assert max(size(on_disk.folder), size(saved.folder)) < 0.4 * size(plain.folder)


def test_they_are_read_as_the_docs_describe_and_outlive_a_prune(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "PLAINLY_STORED", 0)
    expected = run("ordinary", tmp_path).estimates("sd_unbiased").value
    results = run("ordinary", tmp_path, ["sd_unbiased"], prune=True)
    assert "Reused 20,000 of 20,000" in " ".join(results.remarks)
    pd.testing.assert_series_equal(simstudy.load(tmp_path).estimates().value, expected)
    values = []
    for path in sorted(tmp_path.rglob("*.arrow")):
        table = pyarrow.feather.read_table(path)
        metadata = json.loads(table.schema.metadata[b"simstudy"])
        ((_, field, column, rescaling),) = metadata["rescalings"]
        assert (field, column, rescaling["root"]) == ("value", "sd", True)
        assert table.column_names == [f"/value/{rescaling['statistic']}"]
        squares = table[0].to_numpy()
        values.extend(np.sqrt(squares / rescaling["divisor"]) * rescaling["factor"])
    assert values == list(expected)


def test_a_failure_blanks_its_own_fields_and_not_the_statistic_that_others_share():
    squares, statistics, parts = np.array([4.0, 8.0, 12.0]), {}, []
    for name, failed in (("failing", [False, True, False]), ("other", False)):
        source = Source(name, name, name, Estimator(("v",), None))
        buffer = EstimateBuffer(source, 3, statistics)
        estimate = Estimate(squares, failures={"stuck": np.array(failed)})
        buffer.enter(Unscaled(estimate, {"value": Rescaling("squares", 4)}), slice(0, 3))
        parts.append(buffer.part(0, 3))
    part = Part.joined(parts)
    found = part.read(part.names)
    np.testing.assert_array_equal(found["failing", "value", "v"], [1, np.nan, 3])
    np.testing.assert_array_equal(found["other", "value", "v"], [1, 2, 3])


def test_a_late_replication_is_replayed_with_every_field(tmp_path):
    config = {"model": "normal", "params": {"mu": 0, "sigma": 1}, "sample_sizes": 3}
    simstudy.run(config | {"estimators": ESTIMATORS}, tmp_path, replications=100_002, figures=False)
    replayed = simstudy.replay(tmp_path, 100_001)
    assert replayed.fits["var_mle"]["variance"]["value"] == pytest.approx(replayed.data.var())
    assert replayed.fits["mean"]["mean"]["se"] == pytest.approx(replayed.data.std() / 2**0.5)


def test_messages_behave_as_an_array_of_texts_does():
    texts = np.array([None, "b", "a", None, "b", None], object)
    messages = Messages.from_texts(texts)
    messages[3:] = Messages.from_texts(["c", "", "a"])
    messages[:2].mark("d", np.array([True, True]))
    assert list(np.asarray(messages)) == ["d", "b", "a", "c", None, "a"]
    assert (messages[1], messages[4]) == ("b", None)
    found = [(text, list(positions)) for text, positions in messages[1:].by_text()]
    assert found == [("b", [0]), ("a", [1, 4]), ("c", [2])]


def test_a_rescaling_takes_one_number_as_it_takes_an_array():
    rescaling = Rescaling("squares", 4, root=True, factor=2)
    assert rescaling(9.0) == 3
    assert rescaling(np.array([9.0, 16.0])).tolist() == [3, 4]
