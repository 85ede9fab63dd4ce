"""Three components in five dimensions: simstudy's whole command against a scikit-learn loop.

    python -m tests.benchmarks.mixture_5d [REPLICATIONS] [JOBS]

Both make one start from k-means. scikit-learn stops when the mean log-likelihood gains under 1e-10,
and its start-up is left out. The last lines compare the answers.
"""

import os
import sys
import time

import numpy as np
from joblib import Parallel, delayed
from sklearn.mixture import GaussianMixture

from tests.benchmarks.timing import timed_study

SIZES = [200, 1000]
WEIGHTS = np.array([0.2, 0.3, 0.5])
MEANS = np.array([[0, 0, 0, 0, 0], [3, 3, 0, 0, 2], [0, 3, 3, -3, 0]])
COVS = np.array([np.eye(5), (np.eye(5) + 1) / 2, 2 * np.eye(5)])


def loop(seed, n, count):
    """The error of the first component's weight, in each replication."""
    rng, factors, errors = np.random.default_rng([seed, n]), np.linalg.cholesky(COVS), []
    for at in range(count):
        labels = rng.choice(3, n, p=WEIGHTS)
        x = MEANS[labels] + np.einsum("nij,nj->ni", factors[labels], rng.standard_normal((n, 5)))
        found = GaussianMixture(3, tol=1e-10, max_iter=10_000, random_state=at).fit(x)
        errors.append(found.weights_[((found.means_ - MEANS[0]) ** 2).sum(1).argmin()] - WEIGHTS[0])
    return errors


def command(replications, jobs):
    config = {
        "model": "gaussian_mixture",
        "params": {"weights": WEIGHTS.tolist(), "means": MEANS.tolist(), "covs": COVS.tolist()},
        "sample_sizes": SIZES,
        "replications": replications,
        "estimators": [{"use": "em", "starts": 1}],
    }
    return timed_study(config, jobs)


def main(replications=2000, jobs=0):
    jobs = jobs or os.cpu_count()
    command(2, jobs)  # compiles the kernels, if this is their first use
    ours, summary = command(replications, jobs)
    with Parallel(jobs) as parallel:
        parallel(delayed(loop)(seed, 200, 1) for seed in range(jobs))
        began = time.perf_counter()
        errors = {
            n: np.ravel(parallel(delayed(loop)(s, n, replications // jobs) for s in range(jobs)))
            for n in SIZES
        }
        theirs = time.perf_counter() - began
    print(f"simstudy {ours:.2f} s, scikit-learn {theirs:.2f} s: {theirs / ours:.1f} times as fast")
    rows = summary[(summary.target == "weights[0]") & (summary.measure == "mae")]
    for row in rows.itertuples():
        print(
            f"n={row.n}: mae of weights[0] {row.value:.4f} against {abs(errors[row.n]).mean():.4f}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
