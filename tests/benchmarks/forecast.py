"""The forecast against the real run. python -m tests.benchmarks.forecast [NAME ...]

Each ratio is the forecast over what the whole command then took. Run it on an idle machine.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.benchmarks.timing import ENVIRONMENT, timed

CODE = """
import numpy as np
from scipy import optimize

def huber(x):
    return optimize.brentq(lambda m: np.clip(x - m, -1, 1).sum(), x.min(), x.max())

def walk(rng, n):
    return rng.standard_normal(n).cumsum()

def midhinge(x):
    return np.quantile(x, [0.25, 0.75], axis=1).mean(0)
"""
NORMAL = {"model": "normal", "params": {"mu": 0, "sigma": 1}}
STUDIES = {
    "small": NORMAL | {"sample_sizes": [5, 20], "replications": 1000},
    "long": NORMAL
    | {
        "sample_sizes": [3, 8],
        "replications": 2e7,
        "estimators": ["mean", "var_mle", "var_unbiased", "sd"],
    },
    "large_n": NORMAL | {"sample_sizes": 10**7, "replications": 40, "estimators": ["median"]},
    "many_cells": {
        "model": "exponential",
        "params": {"rate": {"from": 1, "to": 400, "step": 1}},
        "sample_sizes": [5, 20, 80],
        "replications": 500,
    },
    "many_estimators": NORMAL
    | {
        "sample_sizes": [10, 40],
        "replications": 200_000,
        "estimators": [{"use": "trimmed_mean", "cut": {"from": 0.01, "to": 0.4, "step": 0.005}}],
    },
    "slow_fit": {
        "model": "gaussian_mixture",
        "params": {"weights": [0.3, 0.3, 0.4], "means": [0, 1.5, 3], "sigmas": [1, 1, 1]},
        "sample_sizes": [200, 600],
        "replications": 30,
        "estimators": ["em"],
    },
    "statements": {
        "model": ["x ~ normal(0, 1)", "y ~ negative_binomial(k, 1 / (1 + exp(a + b * x)))"],
        "params": {"k": 3, "a": 0.2, "b": 0.5},
        "sample_sizes": [100, 400],
        "replications": 10_000,
    },
    "own": NORMAL
    | {
        "sample_sizes": [10, 100],
        "replications": 50_000,
        "estimators": [{"use": "mine.py:huber", "target": "mean"}],
    },
    "own_timeout": NORMAL
    | {
        "sample_sizes": [10, 1000],
        "replications": 30_000,
        "estimators": [{"use": "mine.py:huber", "target": "mean", "timeout": 10}],
    },
    "own_model": {
        "model": "mine.py:walk",
        "truth": {"mean": 0, "median": 0},
        "sample_sizes": [10, 1000],
        "replications": 100_000,
        "estimators": ["mean", "median"],
    },
    "own_batched": NORMAL
    | {
        "sample_sizes": [10, 100],
        "replications": 2e6,
        "estimators": [{"use": "mine.py:midhinge", "target": "mean", "batched": True}],
    },
}
UNITS = {"s": 1, "minutes": 60, "hours": 3600, "kB": 1e3, "MB": 1e6, "GB": 1e9}


def watched(words):
    """The seconds of a command, and the most memory that it held together with its workers."""
    began, most = time.perf_counter(), 0
    process = psutil.Popen(words, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            workers = [each.memory_info() for each in process.children(recursive=True)]
            most = max(most, process.memory_info().rss + sum(w.rss - w.shared for w in workers))
        time.sleep(0.05)
    assert process.returncode == 0
    return time.perf_counter() - began, most


def compare(name, folder):
    (config := folder / f"{name}.yaml").write_text(json.dumps(STUDIES[name]))
    words = [sys.executable, "-m", "simstudy", "run", config, "--out", folder / "out"]
    dry = timed(*words, "--dry-run")
    said = re.findall(r"^(?:time|disk|memory) +(?:about )?([\d.,]+) (\w+)", dry.output, re.M)
    forecast = [float(number.replace(",", "")) * UNITS[unit] for number, unit in said]
    seconds, memory = watched([*words, "--no-figures"])
    disk = sum(each.stat().st_size for each in (folder / "out").rglob("*") if each.is_file())
    ratios = [f"{a / b:.2f}" for a, b in zip(forecast, (seconds, disk, memory), strict=True)]
    print(
        f"{name:16} time {ratios[0]} of {seconds:4.1f} s,",
        f"disk {ratios[1]} of {disk / 1e6:6.1f} MB,",
        f"memory {ratios[2]} of {memory / 1e6:3.0f} MB; forecast in {dry.seconds:.1f} s",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or STUDIES:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "mine.py").write_text(CODE)
            compare(name, Path(scratch))
