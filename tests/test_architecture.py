"""The files that docs/architecture.md adds, put into a copy of the package with no other edit."""

import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from scipy import stats

import simstudy
from tests.support import assert_agrees, command

PAGE = Path(__file__).parents[1] / "docs" / "architecture.md"

USE_OF_TABLES = """
import pandas as pd
import pytest

import simstudy

ENTRY = {"use": "ratio", "top": "y", "bottom": "x", "truth": 2}


def doubled(rng, n):
    x = rng.uniform(1, 2, n)
    return pd.DataFrame({"x": x, "y": 2 * x})


if __name__ == "__main__":
    simstudy.run("ratio.yaml", "out", figures=False)
    assert simstudy.estimate("ratio", {"x": [1, 3], "y": [4, 6]}, top="y", bottom="x").value == 2.5
    config = {"model": doubled, "sample_sizes": 4, "replications": 5}
    assert (simstudy.run(config | {"estimators": [ENTRY]}, jobs=1).estimates().value == 2).all()
    with pytest.raises(simstudy.InputError, match="unknown column 'z'; choose from x, y"):
        simstudy.run(config | {"estimators": [ENTRY | {"top": "z"}]})
"""


def test_a_distribution_an_estimator_and_a_measure_take_one_file_each(tmp_path):
    shutil.copytree(Path(simstudy.__file__).parent, tmp_path / "simstudy")
    files = re.findall(r"^```\w+\n# (\S+)\n(.*?)^```", PAGE.read_text("utf-8"), re.S | re.M)
    assert len(files) == 6
    for name, text in files:
        assert not (tmp_path / name).exists()
        (tmp_path / name).write_text(text, "utf-8")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command("run", "added.yaml", "--no-figures", cwd=tmp_path, env=environment)

    out = tmp_path / "results" / "added"
    rows = pd.read_csv(out / "summary.csv").set_index(["scenario", "estimator", "measure"])
    # The MLE of a half-normal's scale is scale · √(χ²(n) / n).
    assert_agrees(rows.loc["folded", "mle", "overshoot"], stats.chi2.sf(10, 10))
    assert_agrees(rows.loc["folded", "mle", "mean"], 2 * stats.chi.mean(10) / math.sqrt(10))
    # E|X − Y| of two half-normals is scale · (4 − 2√2) / √π.
    assert_agrees(rows.loc["folded", "gini_sd", "mean"], 2 * (2 - math.sqrt(2)))
    assert_agrees(rows.loc["normal", "gini_sd", "mean"], 2)
    assert rows.loc["normal", "gini_sd", "bias"].theory_kind == "exact"
    assert pd.read_csv(out / "claims.csv").verdict.tolist() == ["supported"]

    # One more process tries the estimator of tables on statements, a Python model and real data.
    (tmp_path / "tables.py").write_text(USE_OF_TABLES, "utf-8")
    subprocess.run([sys.executable, "tables.py"], cwd=tmp_path, env=environment, check=True)
    rows = pd.read_csv(tmp_path / "out" / "summary.csv").set_index("measure")
    # Given the total time T, which is Gamma(20), the ratio is Poisson(3T) / T. And E 1/T = 1/19.
    assert_agrees(rows.loc["mean"], 3)
    assert_agrees(rows.loc["variance"], 3 / 19)
