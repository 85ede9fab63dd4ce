"""Whether Monte Carlo errors are honest, and what control variates save, over many seeds.

python -m tests.calibration.calibrate_errors [SEEDS [PART ...]]
"""

import math
import sys
from collections import defaultdict

import numpy as np
from scipy import stats

from simstudy.analysis import summary
from simstudy.analysis.cells import samples_of
from simstudy.analysis.measures import MEASURES
from simstudy.analysis.precision import first_look
from simstudy.analysis.tails import tails_of
from simstudy.api.solving import solve
from simstudy.config.reader import read_study
from tests.calibration.calibrate_claims import EXPONENTIAL, NORMAL, formula, simulated


def measured(index, store, count=None):
    """(value, mcse, lower, upper) by (estimator, target, measure), for a study of one cell."""
    (cell,) = index.cells
    samples, found = samples_of(index, store, cell, count), {}
    for each in cell.series:
        for row in summary.rows(MEASURES.values(), samples[each.estimator, each.target]):
            found[each.estimator, each.target, row[0]] = row[1:5]
    return found


def honesty(seeds, replications=5000):
    """The mean reported mcse over the real spread of the value, for 10 exponential draws."""
    estimators = ["var_unbiased", "var_mle", {"use": "mean", "null_value": 0.7}, "mle"]
    estimators.append(formula("half", "mean(x[:5])"))
    config = EXPONENTIAL | {"sample_sizes": 10, "estimators": estimators}
    runs = defaultdict(list)
    for seed in range(seeds):
        for key, row in measured(*simulated(config, seed=seed, replications=replications)).items():
            runs[key].append(row[:2])
    return {
        key: np.mean(errors) / np.std(values, ddof=1)
        for key, (values, errors) in ((key, np.transpose(rows)) for key, rows in runs.items())
        if np.std(values) > 1e-12  # the ratio of the two variances varies only by rounding
    }


# name: (config, the series, its exact bias)
CONTROLLED = {
    "normal var_mle, n=5": (NORMAL | {"sample_sizes": 5}, ("var_mle", "variance"), -0.8),
    "normal var_mle, n=100": (NORMAL | {"sample_sizes": 100}, ("var_mle", "variance"), -0.04),
    "normal median, n=5": (NORMAL | {"sample_sizes": 5}, ("median", "median"), 0),
    "exponential mle, n=10": (EXPONENTIAL | {"sample_sizes": 10}, ("mle", "rate"), 1 / 9),
    "exponential var_mle, n=10": (
        EXPONENTIAL | {"sample_sizes": 10},
        ("var_mle", "variance"),
        -0.1,
    ),
    "multinomial entropy, 20 scores": (
        {"model": "multinomial", "params": {"probs": [0.05] * 20}, "sample_sizes": 40},
        ("entropy_plugin", "entropy"),
        -20 * sum(stats.binom.pmf(k, 40, 0.05) * k / 40 * math.log(k / 40) for k in range(1, 41))
        - math.log(20),
    ),
}


def controlled(seeds, names=CONTROLLED):
    """How often the 95% interval covers the exact bias, at the fewest replications allowed."""
    found = {}
    for name in names:
        config, series, bias = CONTROLLED[name]
        config = config | {"estimators": [series[0]], "control_variates": True}
        runs = (simulated(config, seed=seed, replications=2000) for seed in range(seeds))
        rows = [measured(*run)[*series, "bias"] for run in runs]
        found[name] = np.mean([lower <= bias <= upper for _, _, lower, upper in rows])
    return found


def adaptive(config, seed):
    """The measures of one cell at the replication where `precision` stops it, and that count."""
    index, store = simulated(config, seed=seed, replications=10**6)
    count = index.cells[0].replications
    return measured(index, store, count), count


def stopped(seeds):
    """Coverage after adaptive stops, for 10 exponential draws, by measure and target mcse.

    The reference is a run of 2e7 replications. One target is met at the minimum, and the other
    is that of three times the minimum, so that the stop depends on the estimates.
    """
    tested = {"use": "mean", "null_value": 0.7}
    base = EXPONENTIAL | {"sample_sizes": 10, "estimators": [tested]}
    skewed = base | {"estimators": ["var_unbiased", "var_mle"]}
    found, done = {}, set()
    for config, series in ((skewed, ("var_mle", "variance")), (base, ("mean", "mean"))):
        count = 2 * 10**7
        for (*own, name), row in measured(
            *simulated(config, seed=2**40, replications=count)
        ).items():
            if tuple(own) != series or name in (*done, "skewness", "kurtosis", "failure_rate"):
                continue
            if not row[1]:
                continue
            done.add(name)
            alone = (
                config
                if "reference" in MEASURES[name].needs
                else config | {"estimators": config["estimators"][-1:]}
            )
            study = read_study(alone | {"precision": {name: 1}}, replications=10**6)
            fewest = first_look(study.index, study.index.cells[0])
            for times in (0.5, 3):
                target = row[1] * math.sqrt(count / (times * fewest))
                runs = [adaptive(alone | {"precision": {name: target}}, s) for s in range(seeds)]
                rows = [each[*series, name] for each, _ in runs]
                covered = np.mean([lower <= row[0] <= upper for _, _, lower, upper in rows])
                found[series[0], name, times] = covered, np.median([count for _, count in runs])
                if min(count for _, count in runs) > 3 * fewest:  # the other would stop alike
                    break
    return found


def stopped_bias(seeds):
    """Coverage of the exact bias of `var_mle` for 5 normal draws, plain and controlled."""
    config = NORMAL | {"sample_sizes": 5, "estimators": ["var_mle"]}
    found = {}
    for target, controlled in ((0.1, False), (0.03, False), (0.03, True), (0.01, True)):
        keys = {"precision": {"bias": target}, "control_variates": controlled}
        runs = [adaptive(config | keys, seed) for seed in range(seeds)]
        rows = [each["var_mle", "variance", "bias"] for each, _ in runs]
        covered = np.mean([lower <= -0.8 <= upper for _, _, lower, upper in rows])
        found[target, controlled] = covered, np.median([count for _, count in runs])
    return found


def savings(seeds, replications=20_000):
    """The squared ratio of the mcse of the bias, plain over controlled, at n = 1000."""
    logistic = {"model": "logistic_regression", "params": {"intercept": -0.5, "coefs": [1]}}
    studies = [
        (NORMAL, ("var_mle", "variance")),
        ({"model": "gamma", "params": {"shape": 2, "scale": 3}}, ("mle", "shape")),
        (logistic, ("mle", "coefs[0]")),
    ]
    found = {}
    for config, series in studies:
        config = config | {"sample_sizes": 1000, "estimators": [series[0]]}
        runs = (config | {"control_variates": flag} for flag in (False, True))
        plain, sharp = (measured(*simulated(run, replications=replications)) for run in runs)
        found[config["model"], *series] = (
            plain[*series, "bias"][1] / sharp[*series, "bias"][1]
        ) ** 2
    return found


def tails(seeds):
    """How often the tails are called heavy, at 200, 2,000 and 20,000 replications."""
    lognormal = {"model": "lognormal", "params": {"mu": 0, "sigma": 1}}
    studies = {
        "normal var_mle, n=2": (NORMAL, 2, "var_mle"),
        "exponential var_mle, n=2": (EXPONENTIAL, 2, "var_mle"),
        "exponential var_mle, n=10": (EXPONENTIAL, 10, "var_mle"),
        "exponential mle, n=10": (EXPONENTIAL, 10, "mle"),
        "lognormal mean, n=10": (lognormal, 10, "mean"),
        "bernoulli var_mle, p=0.02, n=20": (
            {"model": "bernoulli", "params": {"p": 0.02}},
            20,
            "var_mle",
        ),
        "poisson var_mle, rate 0.5, n=10": (
            {"model": "poisson", "params": {"rate": 0.5}},
            10,
            "var_mle",
        ),
        "exponential mle, n=2 (no variance)": (EXPONENTIAL, 2, "mle"),
        "normal ratio (no mean)": (NORMAL, 2, formula("ratio", "x[0] / x[1]")),
    }
    found = {}
    for name, (config, n, estimator) in studies.items():
        config, heavy = config | {"sample_sizes": n, "estimators": [estimator]}, []
        for seed in range(seeds):
            index, store = simulated(config, seed=seed, replications=20_000)
            (cell,), counts = index.cells, (200, 2000, 20_000)
            key = cell.series[0].estimator, cell.series[0].target
            samples = (samples_of(index, store, cell, count)[key].successes for count in counts)
            heavy.append([bool(tails_of(each.ordered).for_spreads) for each in samples])
        found[name] = tuple(np.mean(heavy, 0))
    return found


def solving(seeds):
    """For the t test at power 0.8: how often n is within 1 of the exact one, and is covered."""
    found = {}
    for effect, exact in ((0.5, 34), (0.2, 199)):
        config = NORMAL | {"params": {"mu": effect, "sigma": 1}, "estimators": ["mean"]}
        config |= {"sample_sizes": [10, 2 * exact]}
        runs = (solve(config, "rejection(mean) >= 0.8", jobs=1, seed=s) for s in range(seeds))
        n, lower, upper = np.array([r.iloc[0, 1:4].astype("Int64").fillna(0) for r in runs]).T
        found[exact] = np.mean(abs(n - exact) <= 1), np.mean((lower <= exact) & (exact <= upper))
    return found


PARTS = (honesty, controlled, stopped_bias, stopped, savings, tails, solving)


def main(seeds="1000", *names):
    for part in PARTS:
        if part.__name__ in names or not names:
            print(f"\n{part.__name__}, {seeds} seeds: {part.__doc__.splitlines()[0]}")
            for key, numbers in part(int(seeds)).items():
                print(key, *(f"{each:.5g}" for each in np.atleast_1d(numbers)), sep=" | ")
            sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
