"""CPU seconds of a run's analysis, and what 20 claims add, on studies of several shapes.

python -m tests.benchmarks.analysis_speed [NAME ...]
"""

import sys
import time

from simstudy.analysis.findings import analyse
from simstudy.isolation import one_blas_thread
from simstudy.study.reader import read_study
from simstudy.workflows.running import Run

OF_VARIANCES = [
    *("unbiased(mean)", "unbiased(var_mle)", "unbiased(var_unbiased)", "efficient(mean)"),
    *("bias(var_mle) == -sigma^2 / n", "variance(mean) == sigma^2 / n", "coverage(mean) == 0.95"),
    *("variance(var_unbiased) == 2 * sigma^4 / (n - 1)", "mean(var_unbiased) > mean(var_mle)"),
    *("mse(var_mle) == (2 * n - 1) * sigma^4 / n^2", "mse(var_mle) < mse(var_unbiased)"),
    *("variance(var_mle) < variance(var_unbiased)", "consistent(mean)", "consistent(var_mle)"),
    *("consistent(var_unbiased)", "rate(mean) == -1/2", "rate(var_mle) == -1/2"),
    *("asymptotically_normal(mean)", "asymptotically_normal(var_mle)", "median_bias(var_mle) < 0"),
]
OF_SHARES = [
    *("unbiased(mle)", "consistent(mle)", "rate(mle) == -1/2", "asymptotically_normal(mle)"),
    *("mean(mle) == probs", "sum(bias(mle)) == 0", "failure_rate(mle) == 0", "mae(mle) < 1"),
    *(f"bias(mle) < {k} / n" for k in range(1, 7)),
    *(f"median_abs_error(mle) < {k} / sqrt(n)" for k in range(1, 7)),
]
NORMAL = {"model": "normal", "estimators": ["mean", "var_mle", "var_unbiased"]}
NORMAL |= {"params": {"mu": 1, "sigma": 2}, "sample_sizes": [5, 20, 100, 1000]}
GRID = {"params": {"mu": 1, "sigma": list(range(1, 26))}}
SHARES = {"model": "multinomial", "params": {"probs": "repeat(0.001, 1000)"}, "replications": 1000}
SHARES |= {"sample_sizes": {"from": 100, "to": 100_000, "count": 15}}
STUDIES = {
    "usual": (NORMAL | {"replications": 100_000}, OF_VARIANCES),
    "long": (NORMAL | {"replications": 3_000_000}, OF_VARIANCES),
    "grid": (NORMAL | GRID, OF_VARIANCES),
    "wide": (SHARES, OF_SHARES),
}


def timed(function, *args):
    began = time.process_time()
    return function(*args), time.process_time() - began


def main(names):
    for name in names or STUDIES:
        config, claims = STUDIES[name]
        plain, reading = timed(read_study, config)
        claimed, checking = timed(read_study, config | {"claims": claims})
        run = Run(plain, None, 1)
        with one_blas_thread():
            _, simulating = timed(run.complete)
            without, full = (
                min(timed(analyse, each.index, run.store, 1)[1] for _ in range(2))
                for each in (plain, claimed)
            )
        extra = full - without + max(checking - reading, 0)
        print(
            f"{name}: simulation {simulating:.2f} s, summary {without:.2f} s, claims {extra:.2f} s"
            f" ({extra / (reading + simulating + without):.0%} more, start-up and files aside)"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
