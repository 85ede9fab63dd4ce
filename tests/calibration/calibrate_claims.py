"""How often true claims are refuted and false ones supported, over many seeds.

python -m tests.calibration.calibrate_claims [SEEDS [STUDY ...]]

Each seed is simulated once, and judged on its first 200, 2,000 and 20,000 replications.
"""

import sys
from collections import Counter

from simstudy.analysis.cells import samples_of
from simstudy.analysis.claims import ClaimChecker
from simstudy.api.running import Run
from simstudy.config.reader import read_study

COUNTS = (200, 2000, 20_000)
NORMAL = {"model": "normal", "params": {"mu": 1, "sigma": 2}}
EXPONENTIAL = {"model": "exponential", "params": {"rate": 1}}
VARIANCES = {"estimators": ["mean", "var_mle", "var_unbiased"]}
MSE = "(2 * n - 1) * sigma^4 / n^2"


def formula(name, text, target="mean"):
    return {"name": name, "formula": text, "target": target}


def convergence(sizes, counts):
    """The studies of consistency and rates at some sizes."""
    third = formula("third", "mean(x[:round(n^(2/3))])")
    others = [formula("first", "x[0]"), formula("shifted", "mean(x) + 0.1")]
    studies = {
        "normal": (
            {"model": "normal", "params": {"mu": 0, "sigma": 1}}
            | {"estimators": ["var_mle", third, *others]},
            [
                *("consistent(var_mle)", "rate(var_mle) == -1/2", "unbiased(third)"),
                *("consistent(third)", "rate(third) == -1/3", "asymptotically_normal(third)"),
            ],
            ["consistent(first)", "consistent(shifted)", "rate(third) == -1/2"],
        ),
        "uniform": (
            {"model": "uniform", "params": {"low": 0, "high": 1}},
            ["consistent(mle.high)", "rate(mle.high) == -1"],
            ["asymptotically_normal(mle.high)"],
        ),
        "cauchy": (
            {"model": "cauchy", "params": {"loc": 0, "scale": 1}, "truth": {"mean": "loc"}}
            | {"estimators": ["mean", "median"]},
            ["consistent(median)"],
            ["consistent(mean)", "asymptotically_normal(mean)", "variance(mean) < 1e6"],
        ),
        "neyman_scott": (
            {"model": "neyman_scott", "params": {"sigma": 1}},
            ["consistent(corrected)"],
            ["consistent(mle)"],
        ),
        "exponential": (
            EXPONENTIAL | {"estimators": ["mean", {"use": "trimmed_mean", "cut": 0.1}]},
            ["asymptotically_normal(mean)"],
            ["consistent(trimmed_mean)"],
        ),
    }
    return {
        f"{name} to n={sizes[-1]}": (config | {"sample_sizes": sizes}, true, false, counts)
        for name, (config, true, false) in studies.items()
    }


# name: (config, true claims, false claims, counts of replications)
STUDIES = {
    "distributions": (
        NORMAL
        | {"sample_sizes": [2, 5, 30]}
        | {
            "estimators": [
                "mean",
                {"name": "Q", "formula": "(n - 1) * var(x) / sigma^2"},
                {"name": "T", "formula": "sqrt(n) * (mean(x) - mu) / sd(x)"},
                {"name": "signs", "formula": "sum(x > mu)"},
            ]
        },
        [
            *("Q ~ chi2(n - 1)", "T ~ scipy.t(n - 1)", "signs ~ binomial(n, 0.5)"),
            "mean ~ normal(mu, sigma / sqrt(n))",
        ],
        [
            *("Q ~ chi2(n)", "T ~ normal(0, 1)", "signs ~ binomial(n, 0.48)"),
            "mean ~ normal(mu, 1.25 * sigma / sqrt(n))",
        ],
        COUNTS,
    ),
    "normal": (
        NORMAL | VARIANCES | {"sample_sizes": [2, 5, 30]},
        [
            *("unbiased(mean)", "unbiased(var_unbiased)", "bias(var_mle) == -sigma^2 / n"),
            *(f"mse(var_mle) == {MSE}", "mse(var_mle) < mse(var_unbiased)"),
            *("coverage(mean) == 0.95", "median_bias(mean) == 0", "kurtosis(mean) == 0"),
            *("mse(mean) == bias(mean)^2 + variance(mean)", "abs(bias(mean)) <= 0"),
        ],
        [
            *("unbiased(var_mle)", "bias(var_mle) == -1.2 * sigma^2 / n"),
            *("bias(var_mle) == -0.8 * sigma^2 / n", f"mse(var_mle) == 1.2 * {MSE}"),
            *(f"mse(var_mle) == 0.8 * {MSE}", "mse(var_unbiased) < mse(var_mle)"),
        ],
        COUNTS,
    ),
    "n=1000": (
        NORMAL | VARIANCES | {"sample_sizes": 1000},
        ["unbiased(var_unbiased)"],
        [
            *("unbiased(var_mle)", "mean(var_mle) == sigma^2", f"mse(var_mle) == 1.2 * {MSE}"),
            *("bias(var_mle) == -1.2 * sigma^2 / n", "mse(var_unbiased) < mse(var_mle)"),
            "mse(var_unbiased) <= mse(var_mle)",
        ],
        (20, 200, 2000, 5000, 20_000),
    ),
    "n=1000, controlled": (
        NORMAL | VARIANCES | {"sample_sizes": 1000, "control_variates": True},
        ["unbiased(mean)", "unbiased(var_unbiased)", "bias(var_mle) == -sigma^2 / n"],
        ["unbiased(var_mle)", "bias(var_mle) == -1.2 * sigma^2 / n"],
        (2000, 5000),
    ),
    "skewed": (
        EXPONENTIAL | {"sample_sizes": [2, 5, 10], "estimators": ["mean", "var_unbiased", "mle"]},
        [
            *("unbiased(mean)", "unbiased(var_unbiased)", "skewness(mean) == 2 / sqrt(n)"),
            *("variance(var_unbiased) == (9 - (n - 3) / (n - 1)) / n", "kurtosis(mean) == 6 / n"),
            "bias(mle) == rate / (n - 1)",
        ],
        [{"claim": f"bias(var_unbiased) {sign} 0", "when": "n == 2"} for sign in "<>"],
        (100, 200, 2000, 10_000, 20_000),
    ),
    "nearly heavy": (
        EXPONENTIAL | {"sample_sizes": [3, 4, 5], "estimators": ["mle"]},
        ["bias(mle) == rate / (n - 1)", "variance(mle) == n^2 / (n - 1)^2 / (n - 2)"],
        [{"claim": "variance(mle) < 9 / 4", "when": "n == 3"}],
        COUNTS,
    ),
    "no fourth moment": (
        {"model": "student_t", "params": {"loc": 0, "scale": 1, "df": 5}, "sample_sizes": 12}
        | {"estimators": ["var_unbiased"]},
        ["unbiased(var_unbiased)", "variance(var_unbiased) == (5 / 3)^2 * (9 - 9 / 11) / n"],
        [],
        COUNTS,
    ),
    "lognormal": (
        {"model": "lognormal", "params": {"mu": 0, "sigma": 1}, "sample_sizes": [2, 5, 10]}
        | VARIANCES,
        [
            *("unbiased(mean)", "unbiased(var_unbiased)"),
            "variance(mean) == (exp(2) - exp(1)) / n",
        ],
        [],
        COUNTS,
    ),
    "rare": (
        {"model": "bernoulli", "params": {"p": [1e-4, 0.003, 0.5]}, "sample_sizes": [1, 5]},
        ["unbiased(mle)", "variance(mle) == p * (1 - p) / n"],
        [{"claim": "bias(mle) < 0", "when": "p < 0.001 and n == 5"}],
        COUNTS,
    ),
    "grid": (
        {"model": "exponential", "params": {"rate": list(range(1, 26))}}
        | {"sample_sizes": [2, 3, 4, 5], "estimators": ["var_unbiased"]},
        [
            "unbiased(var_unbiased)",
            "variance(var_unbiased) == (9 - (n - 3) / (n - 1)) / n / rate^4",
        ],
        [],
        COUNTS,
    ),
    **convergence([10, 100, 1000], (200, 2000)),
    **convergence([2, 20, 200], (20_000,)),
}


def simulated(config, **overrides):
    """The index and the store of a study, run in memory."""
    study = read_study(config, **overrides)
    run = Run(study, None, 1)
    run.complete()
    return study.index, run.store


def judged(index, store, counts):
    """Each claim's (position, replications, verdict), on the first so many replications."""
    for count in counts:
        trial = ClaimChecker(index, index.claims)
        for at, cell in enumerate(index.cells):
            samples = samples_of(index, store, cell, count)
            for due in trial.claim_schedule(at, samples):
                trial.examine(due, samples)
        yield from ((at, count, row[1]) for at, row in enumerate(trial.tables()[0]))


def verdicts(name, seeds, counts=None):
    """How often each (claim's position, replications, verdict) came up."""
    config, true, false, usual = STUDIES[name]
    counts, found = counts or usual, Counter()
    for seed in range(seeds):
        index, store = simulated(
            config | {"claims": true + false}, seed=seed, replications=counts[-1]
        )
        found.update(judged(index, store, counts))
    return found


def main(seeds="1000", *names):
    for name in names or STUDIES:
        _, true, false, counts = STUDIES[name]
        found = verdicts(name, int(seeds))
        print(f"\n{name}: supported / refuted, of {seeds} seeds, at", *counts, "replications")
        for at, claim in enumerate(true + false):
            cells = [f"{found[at, c, 'supported']} / {found[at, c, 'refuted']}" for c in counts]
            text = claim if isinstance(claim, str) else f"{claim['claim']} when {claim['when']}"
            print(
                f"| `{text}` | {'true' if at < len(true) else 'false'} |",
                *(f"{c} |" for c in cells),
            )
        sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
