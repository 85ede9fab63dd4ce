"""A data file that a built-in model reads is watched as the user's own inputs are."""

import pytest

import simstudy
from tests.support import write

EMPIRICAL = "model: empirical\nparams: {file: rows.csv, column: a}\nestimators: [mean]"
REGRESSION = """model: linear_regression
params: {coefs: [1], sigma: 1, intercept: 0, covariates: {file: rows.csv, columns: [a]}}
estimators: [ols]"""


@pytest.mark.parametrize("model", [EMPIRICAL, REGRESSION], ids=["population", "design"])
def test_stored_results_say_that_the_file_has_changed_since(tmp_path, model):
    config = write(
        tmp_path,
        rows_csv="a\n1\n2\n3\n7\n",
        study_yaml=f"{model}\nsample_sizes: 4\nreplications: 20",
    )
    simstudy.run(config, tmp_path / "out", jobs=1, figures=False)
    assert simstudy.load(tmp_path / "out").remarks == []
    write(tmp_path, rows_csv="a\n1\n2\n4\n16\n")
    assert "before rows.csv changed" in simstudy.load(tmp_path / "out").remarks[0]
    again = simstudy.run(config, tmp_path / "out", jobs=1, figures=False)
    assert "the data in rows.csv" in again.remarks[0]
    assert simstudy.load(tmp_path / "out").remarks == []


def test_a_dry_run_refuses_the_folder_that_the_run_would_refuse(tmp_path):
    write(tmp_path, summary_csv="someone's own")
    config = {"model": "exponential", "params": {"rate": 2}, "sample_sizes": 5}
    with pytest.raises(simstudy.InputError, match="was not written by simstudy"):
        simstudy.dry_run(config, tmp_path)
