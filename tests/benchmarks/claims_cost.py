"""What 20 claims add to the whole command, on studies of several shapes.

python -m tests.benchmarks.claims_cost [NAME ...]
"""

import sys
from statistics import median

from tests.benchmarks.timing import timed_study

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


def main(names):
    for name in names or STUDIES:
        config, claims = STUDIES[name]
        both = config, config | {"claims": claims}
        times = [[timed_study(each, jobs=2)[0] for each in both] for _ in range(3)]
        without, full = map(median, zip(*times, strict=True))
        print(f"{name}: {without:.2f} s, with claims {full:.2f} s: {full / without - 1:+.0%}")


if __name__ == "__main__":
    main(sys.argv[1:])
