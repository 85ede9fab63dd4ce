"""How often the 95% limits that are shown cover, and whether own measures have the right mcse.

python -m tests.calibration.calibrate_limits [SEEDS [PART ...]]

The estimates are drawn here with NumPy and given to the analysis.
"""

import math
import sys
from collections import defaultdict

import numpy as np
from scipy import stats

from simstudy.analysis import summary
from simstudy.analysis.cells import samples_of
from simstudy.analysis.user_measures import measures_with
from tests.analysis.given import stored

COUNTS = (200, 2000, 10_000)


def mean_of(law, n):
    """How to draw the mean of n values from `law`, and its first four moments."""
    mean, variance, skewness, kurtosis = law.stats("mvsk")
    moments = mean, variance / n, skewness / math.sqrt(n), kurtosis / n
    return lambda rng, count: law.rvs((n, count), random_state=rng).mean(0), moments


LAWS = {
    "normal": mean_of(stats.norm(), 1),
    "gamma, shape 20": mean_of(stats.gamma(20), 1),
    "logistic": mean_of(stats.logistic(), 1),
    "exponential": mean_of(stats.expon(), 1),
    "chi-squared, 1 df": mean_of(stats.chi2(1), 1),
    "Student t, 5 df": mean_of(stats.t(5), 1),
    "lognormal": mean_of(stats.lognorm(1), 1),
    "mean of 30 lognormals": mean_of(stats.lognorm(1), 30),
    "exponential mle, n=3": mean_of(stats.invgamma(3, scale=3), 1),
    "exponential mle, n=4": mean_of(stats.invgamma(4, scale=4), 1),
    "exponential mle, n=5": mean_of(stats.invgamma(5, scale=5), 1),
    "exponential mle, n=10": mean_of(stats.invgamma(10, scale=10), 1),
    "Poisson, rate 0.5": mean_of(stats.poisson(0.5), 1),
    "Bernoulli, p=0.002": mean_of(stats.bernoulli(0.002), 1),
}


def moments(seeds, names=LAWS, counts=COUNTS):
    """The share of runs that show limits, and the share of those that cover, at each count."""
    found, measures = {}, measures_with({})
    for name in names:
        draw, (mean, variance, skewness, kurtosis) = LAWS[name]
        exact = {"bias": 0, "variance": variance, "rmse": math.sqrt(variance)}
        exact |= {"skewness": skewness, "kurtosis": kurtosis}
        wanted, covered = [measures[each] for each in exact], defaultdict(list)
        for seed in range(seeds):
            estimates = {"e": draw(np.random.default_rng(seed), counts[-1])}
            index, store = stored({None: estimates}, truth=float(mean))
            for count in counts:
                data = samples_of(index, store, index.cells[0], count)["e", "theta"]
                for row in summary.rows(wanted, data):
                    if not math.isnan(row.lower):
                        hit = row.lower <= exact[row.measure] <= row.upper
                        covered[row.measure, count].append(hit)
        for measure in exact:
            shown = [covered[measure, count] for count in counts]
            found[name, measure] = [
                share
                for hits in shown
                for share in (len(hits) / seeds, np.mean(hits) if hits else math.nan)
            ]
    return found


OWN = {
    "too_low": "mean(upper < truth)",
    "qlike": "mean(truth / value - log(truth / value) - 1)",
    "median_width": "median(upper - lower)",
    "worst": "quantile(abs(value - truth), 0.9)",
    "cv": "sqrt(mean(value^2) - mean(value)^2) / mean(value)",
    "lopsided": "mean(upper < truth) - mean(lower > truth)",
    "se_per_error": "mean(se) / median(abs(value - truth))",
}
CONTRASTS = ["bias", "variance", "mse", "median_bias", "coverage", "interval_width", *OWN]
Z = stats.norm.isf(0.025)


def rivals(rng, count):
    """The mean of 16 exponential draws, and that of the first 12, which sometimes fails."""
    part = rng.gamma(12, 1, count)
    whole = (part + rng.gamma(4, 1, count)) / 16
    part = np.where(rng.random(count) < 0.05, np.nan, part / 12)
    return {
        "whole": {"value": whole, "se": whole / 4},
        "part": {"value": part, "se": part / math.sqrt(12)},
    }


def by_numpy(value, se):
    """The measures in `CONTRASTS` from their definitions, for a truth of 1."""
    error, half = value - 1, Z * se
    return {
        "bias": error.mean(),
        "variance": value.var(ddof=1),
        "mse": np.mean(error**2),
        "median_bias": np.median(error),
        "coverage": np.mean(np.abs(error) <= half),
        "interval_width": 2 * half.mean(),
        "too_low": np.mean(error + half < 0),
        "qlike": np.mean(1 / value + np.log(value) - 1),
        "median_width": 2 * np.median(half),
        "worst": np.quantile(np.abs(error), 0.9),
        "cv": value.std() / value.mean(),
        "lopsided": np.mean(error + half < 0) - np.mean(error - half > 0),
        "se_per_error": se.mean() / np.median(np.abs(error)),
    }


def own_measures(seeds, replications=2000):
    """The mean mcse over the real spread; the share of runs with limits; how many of those cover.

    The reference is NumPy's, from 2,000 times the replications.
    """
    long = rivals(np.random.default_rng(2**40), 2000 * replications)
    kept = ~np.isnan(long["part"]["value"])
    whole, part = (by_numpy(**{f: v[kept] for f, v in long[e].items()}) for e in ("whole", "part"))
    measures, runs = measures_with(OWN), defaultdict(list)
    for seed in range(seeds):
        estimates = rivals(np.random.default_rng(seed), replications)
        index, store = stored({None: estimates}, truth=1.0, measures=OWN)
        data = samples_of(index, store, index.cells[0])["part", "theta"]
        for row in summary.rows([measures[name] for name in OWN], data):
            runs["measure", row.measure].append(row[1:5])
        for row in summary.contrast_rows([measures[name] for name in CONTRASTS], data):
            runs["contrast", row.measure].append(row[1:5])
    found = {}
    for (kind, name), rows in runs.items():
        values, errors, lower, upper = np.transpose(rows)
        exact = part[name] - whole[name] if kind == "contrast" else part[name]
        shown, covers = ~np.isnan(lower), (lower <= exact) & (exact <= upper)
        found[kind, name] = errors.mean() / values.std(ddof=1), shown.mean(), covers[shown].mean()
    return found


def main(seeds="1000", *names):
    for part in (moments, own_measures):
        if part.__name__ in names or not names:
            print(f"\n{part.__name__}, {seeds} seeds: {part.__doc__.splitlines()[0]}")
            for key, numbers in part(int(seeds)).items():
                print(*key, *(f"{each:.3f}" for each in numbers), sep=" | ")
            sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
