"""A run stored in format 1, which must never be regenerated, opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import simstudy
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


def test_its_report_is_drawn_without_the_users_code(tmp_path):
    shutil.copytree(STORED, tmp_path / "copy")
    assert simstudy.redraw(tmp_path / "copy").remarks == []
    assert "every kind of field" in (tmp_path / "copy/report.html").read_text("utf-8")


def test_a_new_run_can_be_read_as_the_docs_describe(tmp_path):
    config = {"model": "normal", "params": {"mu": 0, "sigma": 1}, "sample_sizes": 3}
    results = simstudy.run(config, tmp_path, replications=300, figures=False)
    index = json.loads((tmp_path / "estimates/simstudy-index.json").read_bytes())
    (cell,), values = index["cells"], []
    wanted = next([s["source"], s["column"]] for s in cell["series"] if s["target"] == "sigma")
    for path in sorted((tmp_path / "estimates" / cell["key"]).iterdir()):
        table = pq.read_table(path)
        series = [each[:2] for each in json.loads(table.schema.metadata[b"simstudy"])["series"]]
        values.extend(table["value"].to_numpy().reshape(len(series), -1)[series.index(wanted)])
    assert values == list(results.estimates(target="sigma").value)


def test_a_later_format_is_refused_with_the_remedy(tmp_path):
    (tmp_path / "estimates").mkdir()
    (tmp_path / "estimates/simstudy-index.json").write_text('{"format": 99}')
    with pytest.raises(simstudy.InputError, match="upgrade simstudy"):
        simstudy.load(tmp_path)
