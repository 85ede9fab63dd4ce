"""Logistic regression on 100 covariates: simstudy's whole command against a statsmodels loop.

    python -m tests.benchmarks.logistic_100 [REPLICATIONS] [JOBS]

Both compute standard errors. The loop's start-up is left out. The last line compares the answers.
"""

import os
import sys
import time

import numpy as np
from joblib import Parallel, delayed
from statsmodels.discrete.discrete_model import Logit

from tests.benchmarks.timing import timed_study

N, INTERCEPT, COEFS = 1000, -0.5, np.resize([0.2, -0.2, 0.1, 0], 100)


def loop(seed, count):
    """The first coefficient and its standard error, in each replication."""
    rng, found = np.random.default_rng(seed), []
    for _ in range(count):
        x = np.column_stack([np.ones(N), rng.standard_normal((N, len(COEFS)))])
        y = rng.random(N) < 1 / (1 + np.exp(-x @ [INTERCEPT, *COEFS]))
        fit = Logit(y.astype(float), x, check_rank=False).fit(disp=0)
        found.append((fit.params[1], fit.bse[1]))
    return found


def command(replications, jobs):
    config = {
        "model": "logistic_regression",
        "params": {"intercept": INTERCEPT, "coefs": COEFS.tolist()},
        "sample_sizes": N,
        "replications": replications,
    }
    return timed_study(config, jobs)


def main(replications=10_000, jobs=0):
    jobs = jobs or os.cpu_count()
    command(2, jobs)  # compiles the kernels, if this is their first use
    ours, summary = command(replications, jobs)
    with Parallel(jobs) as parallel:
        parallel(delayed(loop)(seed, 1) for seed in range(jobs))
        began = time.perf_counter()
        found = np.vstack(parallel(delayed(loop)(s, replications // jobs) for s in range(jobs)))
        theirs = time.perf_counter() - began
    print(f"simstudy {ours:.2f} s, statsmodels {theirs:.2f} s: {theirs / ours:.1f} times as fast")
    first = summary[summary.target == "coefs[0]"].set_index("measure").value
    print(
        f"coefs[0]: mean {first['mean']:.4f} against {found[:, 0].mean():.4f}, "
        f"mean se {first['mean_se']:.4f} against {found[:, 1].mean():.4f}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
