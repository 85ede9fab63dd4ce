"""Whole commands, timed from outside."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd

HERE = Path(__file__).parent
ENVIRONMENT = {
    **{k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")},
    "OPENBLAS_NUM_THREADS": "1",
}


class Timing(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def timed(*words, status=0):
    """The wall time and, as Linux counts it, the peak memory."""
    began = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, words)),
        env=ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    output = process.stdout.read()
    _, code, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(code) != status:
        sys.exit(output)
    return Timing(time.perf_counter() - began, usage.ru_maxrss / 2**20, output)


def timed_run(config, *options):
    """`simstudy run` into an empty folder. `config` is a path, or the text of one."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(config, str):
            (path := Path(folder, "study.yaml")).write_text(config)
        else:
            path = config
        return timed(
            sys.executable, "-m", "simstudy", "run", path, "--out", Path(folder, "out"), *options
        )


def timed_study(config, jobs):
    """The seconds and the summary of a config that is given as a dict, without figures."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "study.yaml")).write_text(json.dumps(config))
        options = "--out", Path(folder, "out"), "--no-figures", "--jobs", jobs
        seconds = timed(sys.executable, "-m", "simstudy", "run", path, *options).seconds
        return seconds, pd.read_csv(Path(folder, "out", "summary.csv"))


def median(measure, repeats=3):
    return sorted(measure() for _ in range(repeats))[repeats // 2]
