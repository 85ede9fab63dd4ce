"""A file's rows as the population, against enumeration."""

import itertools

import numpy as np
import pytest

import simstudy
from simstudy.errors import InputError
from tests.support import assert_agrees, row, study

VALUES = [1.0, 2.0, 2.0, 5.0, 20.0]


def params(folder, values, **more):
    folder.mkdir(exist_ok=True)
    (folder / "data.csv").write_text("\n".join(["x", *map(str, values)]))
    return {"file": str(folder / "data.csv"), "column": "x", **more}


def test_measures_agree_with_all_samples_of_three(tmp_path):
    samples = np.array(list(itertools.product(VALUES, repeat=3)))
    results = study("empirical", params(tmp_path, VALUES), 3, ["median", "var_unbiased"])
    assert_agrees(row(results, "bias", estimator="median"), np.median(samples, 1).mean() - 2)
    spread = row(results, "variance", estimator="var_unbiased")
    assert spread.truth == pytest.approx(np.var(VALUES))
    assert spread.theory == pytest.approx(samples.var(1, ddof=1).var())
    assert_agrees(spread, spread.theory)


def test_neither_the_folder_nor_the_order_of_rows_changes_a_number(tmp_path):
    found = []
    for name, values in ("here", VALUES), ("there", VALUES[::-1]):
        params(tmp_path / name, values)
        config = tmp_path / name / "study.yaml"
        config.write_text("model: empirical\nparams: {file: data.csv, column: x}\nsample_sizes: 4")
        found.append(simstudy.run(config, jobs=1, replications=50).estimates("mean").value)
    assert found[0].equals(found[1])


def test_estimates_are_not_reused_once_the_data_change(tmp_path):
    means = []
    for values in VALUES, [each + 100 for each in VALUES]:
        config = {"model": "empirical", "params": params(tmp_path, values), "sample_sizes": 4}
        results = simstudy.run(config, tmp_path / "out", jobs=1, replications=50, figures=False)
        means.append(row(results, "mean", estimator="mean").value)
    assert means[1] == pytest.approx(means[0] + 100)


def test_a_missing_value_is_an_error_unless_the_config_drops_it(tmp_path):
    with pytest.raises(InputError, match=r"data.csv:3: x is 'NA'.*drop_missing: true"):
        study("empirical", params(tmp_path, [1, "NA", 5]), 2)
    results = study("empirical", params(tmp_path, [1, "NA", 5], drop_missing=True), 2)
    assert row(results, "bias", estimator="mean").truth == 3
