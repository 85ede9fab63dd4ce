import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import typer
from typer.testing import CliRunner

import simstudy
from simstudy.catalogue import examples
from simstudy.cli import app
from simstudy.config.document import read_document
from tests.support import COMMAND, command, write

STUDY = "model: normal\nparams: {mu: 0, sigma: 1}\nsample_sizes: 5\n"


def test_init_then_run_answers_the_question_and_says_where_the_files_are(tmp_path):
    command("init", "gauss", cwd=tmp_path)
    done = command("run", "gauss.yaml", "--check", cwd=tmp_path)
    assert re.search(r"1/N +5 +-0\.[78]\d{3} ± 0\.007\d +-0\.8000", done.stdout)
    assert str(Path("results/gauss")) in done.stdout and done.stderr == ""
    folder = tmp_path / "results/gauss"
    for name in ("summary.csv", "claims.csv", "claim_cells.csv", "report.html", "figures/bias.pdf"):
        assert (folder / name).stat().st_size
    run = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    assert (run["format"], run["config"]["level"]) == (2, 0.95) and run["versions"]["numpy"]
    before = {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}
    command("report", folder, "--quiet")
    assert {path: path.read_bytes() for path in before} == before


def test_init_overwrites_nothing(tmp_path):
    write(tmp_path, autocorrelation_py="mine")
    assert (
        "autocorrelation.py already exists"
        in command("init", "autocorrelation", cwd=tmp_path, status=2).stderr
    )
    assert [path.name for path in tmp_path.iterdir()] == ["autocorrelation.py"]


@pytest.mark.parametrize(
    ("config", "words", "status", "message"),
    [
        (STUDY.replace("1}", "-1}"), [], 2, "study.yaml:2: sigma is -1; it must be above 0\n"),
        (STUDY, ["--jobs", 0], 2, "jobs is 0"),
        (STUDY, ["--replications", 2.5], 2, "replications is 2.5"),
        (STUDY.replace("5", "1") + "estimators: [sd, mean]", [], 1, "sd failed in every"),
        (STUDY + "claims: unbiased(mle.sigma)", [], 0, ""),
        (STUDY, ["--check"], 3, "--check has nothing to check"),
        (STUDY + "claims: unbiased(mle.sigma)", ["--check"], 3, "unbiased(mle.sigma) is refuted"),
    ],
)
def test_exit_status(tmp_path, config, words, status, message):
    write(tmp_path, study_yaml=config)
    done = command("run", "study.yaml", "--no-figures", "-q", *words, cwd=tmp_path, status=status)
    assert done.stderr.startswith(message) and done.stdout == ""
    assert (tmp_path / "results").exists() == (status != 2)


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_each_commands_help_has_an_example(name):
    assert (
        f"simstudy {name}" in CliRunner().invoke(app, [name, "--help"]).output.split("Example")[1]
    )


def test_version_and_completion():
    assert re.fullmatch(r"simstudy \d+\.\d+\.\d+\n", command("--version").stdout)
    asking = {"_SIMSTUDY_COMPLETE": "complete_bash", "COMP_WORDS": "simstudy re", "COMP_CWORD": "1"}
    assert command(env=os.environ | asking).stdout.split() == ["report", "replay"]


def test_a_config_error_loads_nothing_heavy(tmp_path):
    config = write(tmp_path, study_yaml=STUDY + "estimators: [var_mel]")
    words = [sys.executable, "-X", "importtime", *COMMAND[1:], "run", config]
    loaded = set(
        re.findall(
            r"\| +([\w.]+)$", subprocess.run(words, capture_output=True, text=True).stderr, re.M
        )
    )
    assert "numpy" in loaded and not loaded & {
        "numba",
        "pandas",
        "pyarrow",
        "scipy.special",
        "joblib",
    }


def test_the_schema_accepts_every_example_and_refuses_misspelt_keys():
    validator = jsonschema.Draft7Validator(json.loads(command("schema").stdout))
    validator.check_schema(validator.schema)
    for path in examples.FOLDER.glob("*.yaml"):
        validator.validate(read_document(path).values)
    good = {"model": "bernoulli", "params": {"p": 0.5}, "sample_sizes": 5}
    assert validator.is_valid(good)
    for bad in (
        {"replicatons": 5},
        {"model": {"statement": ["x ~ normal(0, 1)"]}},
        {"estimators": [{"use": "mle", "interval": "walt"}]},
        {"claims": [{"claim": "unbiased(mle)", "expect": "true"}]},
    ):
        assert not validator.is_valid(good | bad)


@pytest.mark.parametrize("writable", [True, False])
def test_a_first_run_compiles_on_two_workers_even_with_nowhere_to_write(tmp_path, writable):
    package = tmp_path / "site/simstudy"
    shutil.copytree(
        Path(simstudy.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    if not writable:
        # A file where each folder should be stops root too, which permissions do not.
        for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
            (folder / "__pycache__").touch()
        (home := tmp_path / "home").touch()
        homes = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "USERPROFILE", "LOCALAPPDATA")
        environment |= dict.fromkeys(homes, str(home))
    entry = "{use: 'statistics:fmean', target: mean}" if writable else "median"
    write(tmp_path, study_yaml=STUDY + f"estimators: [mean, {entry}]")
    done = command("run", "study.yaml", "--jobs", 2, cwd=tmp_path, env=environment)
    assert (tmp_path / "results/study/figures/bias.png").exists() and "Traceback" not in done.stderr
    assert bool(list(package.rglob("*.nbi"))) == writable
