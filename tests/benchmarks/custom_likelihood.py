"""A gamma written as a `log_density`, against a joblib loop over `scipy.optimize.minimize`.

    python tests/benchmarks/custom_likelihood.py [REPLICATIONS [JOBS]]

simstudy is timed as a whole command. The loop is timed on a fiftieth of the replications, with
its workers already started, and scaled up. It is given the exact gradient and a moment start.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import optimize, special

SIZES, SHAPE, SCALE = [10, 50, 200], 2, 1.5
CONFIG = f"""
model:
  log_density: (k - 1) * log(x) - x / theta - k * log(theta) - lgamma(k)
  support: [0, inf]
  bounds: {{k: [0, inf], theta: [0, inf]}}
params: {{k: {SHAPE}, theta: {SCALE}}}
sample_sizes: {SIZES}
estimators: [mle]
"""


def loss(logs, mean, mean_log):
    k, theta = np.exp(logs)
    value = mean / theta + k * logs[1] + special.gammaln(k) - (k - 1) * mean_log
    return value, np.array([k * (logs[1] + special.digamma(k) - mean_log), k - mean / theta])


def fits(n, first, count):
    began, rng, found = time.process_time(), np.random.default_rng([n, first]), []
    for _ in range(count):
        x = rng.gamma(SHAPE, SCALE, n)
        start = np.log([x.mean() ** 2 / x.var(), x.var() / x.mean()])
        found.append(optimize.minimize(loss, start, (x.mean(), np.log(x).mean()), jac=True).x)
    return np.exp(found), time.process_time() - began


def loop(replications, jobs):
    """Seconds on the clock, and of CPU."""
    share = max(replications // 50 // 8, 1)
    with Parallel(n_jobs=jobs) as pool:
        pool(delayed(fits)(10, at, 2) for at in range(8))
        began = time.perf_counter()
        done = pool(delayed(fits)(n, at, share) for n in SIZES for at in range(8))
        seconds = np.array([time.perf_counter() - began, sum(cpu for _, cpu in done)])
    return seconds * replications / (8 * share)


def command(replications, jobs):
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder) / "written.yaml").write_text(CONFIG)
        words = [sys.executable, "-m", "simstudy", "run", config, "--out", Path(folder) / "out"]
        words += ["--no-figures", "--quiet", "--fresh"] + ["--jobs", str(jobs)] * (jobs > 0)
        subprocess.run([*words, "--replications", "100"], check=True)  # compiles the kernels
        began = np.array([time.perf_counter(), sum(os.times()[2:4])])
        subprocess.run([*words, "--replications", str(replications)], check=True)
        return [time.perf_counter(), sum(os.times()[2:4])] - began


def main(replications=200_000, jobs=-1):
    ours, theirs = command(replications, jobs), loop(replications, jobs)
    for at, clock in enumerate(["wall", "CPU"]):
        ratio = theirs[at] / ours[at]
        print(f"{clock}: simstudy {ours[at]:.1f} s, loop {theirs[at]:.0f} s, {ratio:.0f}x")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
