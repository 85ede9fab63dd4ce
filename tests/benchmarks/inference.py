"""The cost of tests and profile intervals on a written density, beside a loop over SciPy.

python -m tests.benchmarks.inference [N ...]

Times are CPU time for each replication, with the data drawn and every entry fitted, but without
start-up or the report.
"""

import sys
import time

import numpy as np
from scipy import optimize, stats

from simstudy.config.reader import read_study
from simstudy.core.streams import Stream

MODEL = {
    "log_density": "log(k / s) + (k - 1) * log(x / s) - 2 * log(1 + (x / s)^k)",
    "support": [0, "inf"],
}
PARAMS = {"k": 3, "s": 2}
TESTED = {"target": "k", "null_value": 3}
ENTRIES = {
    "the fit alone": {},
    "all three tests": {**TESTED, "test": ["wald", "lr", "score"]},
    "a profile interval": {"target": "k", "interval": "profile"},
    "those of both params": {"interval": "profile"},
    "that of a quantile": {"target": "s * 9^(1 / k)", "interval": "profile"},
}


def simstudy_seconds(options, n):
    """With the draws, and without them."""
    config = {"model": MODEL, "params": PARAMS, "sample_sizes": n}
    (job,) = read_study(config | {"estimators": [{"use": "mle", **options}]}).jobs.values()
    rows, times = 2**17 // n, []
    for repeat in range(12):
        began = time.process_time()
        block = job.cell.draw(Stream("timing", repeat), rows)
        drawn = time.process_time()
        with np.errstate(all="ignore"):
            for source in job.sources:
                source.estimator.fit(block, Stream(""))
        times.append((time.process_time() - began, time.process_time() - drawn))
    return np.median(times, 0) / rows


def with_scipy(x, wanted):
    """What one would write by hand. The score test has the log-logistic's known information."""

    def depth(log_k, log_s):
        z = np.exp(log_k) * (np.log(x) - log_s)
        return -(log_k + z - 2 * np.logaddexp(0, z)).sum()

    def restricted(log_k):
        return optimize.minimize_scalar(
            lambda log_s: depth(log_k, log_s), (fit.x[1], fit.x[1] + 0.1)
        )

    start = [np.log(1.8 / np.log(x).std()), np.log(x).mean()]
    fit = optimize.minimize(lambda point: depth(*point), start)
    if "test" in wanted:
        null = restricted(np.log(3))
        z = 3 * (np.log(x) - null.x)
        score = (1 - z * np.tanh(z / 2)).sum()
        wald = (1 - 3 / np.exp(fit.x[0])) ** 2 / fit.hess_inv[0, 0]
        return stats.chi2.sf([wald, 2 * (null.fun - fit.fun), score**2 / (1.43 * len(x))], 1)
    if "interval" in wanted:
        ends = [(fit.x[0], fit.x[0] + side) for side in (-2, 2)]
        return [optimize.brentq(lambda u: restricted(u).fun - fit.fun - 1.92073, *e) for e in ends]
    return fit.x


def main(*sizes):
    for n in map(int, sizes or (20, 100, 1000)):
        print(f"n = {n}: µs, times the fit alone (and without the draws), SciPy's µs")
        alone = simstudy_seconds({}, n)
        samples = stats.fisk(3, scale=2).rvs((20, n), random_state=0)
        for at, (name, options) in enumerate(ENTRIES.items()):
            own, theirs = simstudy_seconds(options, n) if options else alone, ""
            if at < 3:
                began = time.process_time()
                for x in samples:
                    with_scipy(x, options)
                theirs = f"{1e6 * (time.process_time() - began) / len(samples):,.0f}"
            whole, bare = own / alone
            print(
                f"| {name} | {1e6 * own[0]:.3g} | {whole:.1f} ({bare:.1f}) | {theirs} |", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
