"""A run stored in format 1, which must never be regenerated, opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xxhash

import simstudy
from simstudy.analysis import passes
from simstudy.store.arrays import Messages
from simstudy.store.estimates import Store
from simstudy.store.parts import Part
from tests.support import row

STORED = Path(__file__).parent / "format_1"


def test_every_stored_estimate_comes_back_and_is_summed_up_as_numpy_would():
    results, expected = simstudy.load(STORED), pd.read_csv(STORED / "expected_estimates.csv")
    found = results.estimates()
    assert not results.findings.partial and len(results.claims) == 1
    for name in ("truth", "value", "se", "lower", "upper", "p_value"):
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-12)
    for name in ("reason", "warning"):
        assert list(found[name].fillna("")) == list(expected[name].fillna(""))
        assert expected[name].notna().any()
    for (scenario, estimator), own in expected.groupby(["scenario", "estimator"]):
        mse = row(results, "mse", scenario=scenario, estimator=estimator)
        assert mse.value == pytest.approx(((own.value - own.truth) ** 2).mean())


def test_it_gives_the_same_when_it_is_read_a_span_at_a_time(monkeypatch):
    whole = simstudy.load(STORED)
    expected = whole.estimates()
    monkeypatch.setattr(passes, "IN_MEMORY", 8)
    monkeypatch.setattr(passes, "SPAN", 16)
    found = simstudy.load(STORED)
    assert found.estimates().equals(expected) and found.failures.equals(whole.failures)


def test_its_report_is_drawn_without_the_users_code(tmp_path):
    shutil.copytree(STORED, tmp_path / "copy")
    assert simstudy.redraw(tmp_path / "copy").remarks == []
    assert "every kind of field" in (tmp_path / "copy/report.html").read_text("utf-8")


def test_a_new_run_can_be_read_as_the_docs_describe(tmp_path):
    config = {"model": "normal", "params": {"mu": 0, "sigma": 1}, "sample_sizes": 3}
    results = simstudy.run(config, tmp_path, replications=300, figures=False)
    index = json.loads((tmp_path / "estimates/simstudy-index.json").read_bytes())
    (cell,), values = index["cells"], []
    (series,) = (each for each in cell["series"] if each["target"] == "sigma")
    for path in sorted((tmp_path / "estimates" / cell["key"]).iterdir()):
        assert path.stem.endswith(xxhash.xxh3_64_hexdigest(path.read_bytes()))
        values.extend(pd.read_feather(path)[f"{series['source']}/value/{series['column']}"])
    assert values == list(results.estimates(target="sigma").value)


@pytest.mark.parametrize("distinct", [2, 300])
def test_numbers_and_messages_come_back_as_they_were_and_as_pandas_reads_them(distinct, tmp_path):
    numbers = np.random.default_rng(0).normal(size=(601, 2))
    numbers[3] = np.nan, -np.inf
    texts = np.array([f"é {row % distinct}" if row % 7 else None for row in range(601)], object)
    arrays = {("e", "value", "a/b"): numbers[:, 0], ("e", "se", "a/b"): numbers[:, 1]}
    arrays["e", "reason", "a/b"] = Messages.from_texts(texts)
    Store(tmp_path).add("cell", Part(0, 601, {"e": {}}, arrays))
    (found,) = Store(tmp_path).read("cell", [("e", "a/b")], 601)
    np.testing.assert_array_equal([found.value, found.se], numbers.T)
    assert list(np.asarray(found.reason)) == list(texts)
    frame = pd.read_feather(next(tmp_path.glob("cell/*")))
    assert list(frame["e/reason/a/b"]) == [text or "" for text in texts]


def test_a_later_format_is_refused_with_the_remedy(tmp_path):
    (tmp_path / "estimates").mkdir()
    (tmp_path / "estimates/simstudy-index.json").write_text('{"format": 99}')
    with pytest.raises(simstudy.InputError, match="upgrade simstudy"):
        simstudy.load(tmp_path)
