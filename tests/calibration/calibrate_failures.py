"""How often verdicts are wrong where fits fail, events are rare or tails are heavy.

python -m tests.calibration.calibrate_failures [SEEDS [STUDY ...]]

The estimates are drawn here with NumPy and given to the analysis. A claim is true or false of all
the replications: of the estimates before any was made to fail.
"""

import math
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from tests.analysis.given import stored
from tests.calibration.calibrate_claims import judged

COUNTS = (2000, 20_000)


class Study(NamedTuple):
    """`draw(rng, count)` gives the estimates by size, and the other keys of `stored`."""

    draw: Callable
    true: list
    false: list
    counts: tuple[int, ...] = COUNTS


def failing(law, share, where):
    """Estimates from `law`, judged against its mean, of which the most extreme `share` fail.

    `where` is "top", "both" for both tails, or "mostly top" for a chance that rises with the rank.
    The rival has the same estimates and never fails.
    """
    mean, variance, median = law.mean(), law.var(), law.median()
    half = (law.ppf(0.975) - law.ppf(0.025)) / 2
    covered = law.cdf(mean + half) - law.cdf(mean - half)
    low, high = (law.ppf(share / 2), law.isf(share / 2))
    low, high = (low, high) if where == "both" else (-math.inf, law.isf(share))

    def draw(rng, count):
        x = law.rvs(count, random_state=rng)
        fails = (x < low) | (x > high)
        if where == "mostly top":
            fails = rng.random(count) < law.cdf(x) ** (1 / share - 1)
        kept = np.where(fails, np.nan, x)
        own = {"value": kept, "lower": kept - half, "upper": kept + half}
        keys = {"truth": mean, "measures": {"too_high": "mean(lower > truth)"}}
        return {10: {"rival": x, "e": own}}, keys

    equalities = {
        "bias(e)": 0,
        "variance(e)": variance,
        "median_bias(e)": median - mean,
        "coverage(e)": covered,
        "too_high(e)": law.sf(mean + half),
        "mse(e)": "mse(rival)",
    }
    true = [f"{left} == {right}" for left, right in equalities.items()]
    false = [
        f"{left} {'>' if left == 'coverage(e)' else '<'} {right}"
        for left, right in equalities.items()
    ]
    return Study(draw, true, false)


def infinite(share, counts=COUNTS):
    """n/k estimates 1/p from k successes in n = 20 trials, and `share` is the chance that k = 0."""
    p = 1 - share ** (1 / 20)
    law = stats.binom(20, p)

    def draw(rng, count):
        with np.errstate(divide="ignore"):
            return {20: {"e": 20 / rng.binomial(20, p, count)}}, {"truth": 1 / p}

    k = np.arange(1, 21)
    missed = 1 - law.pmf(k)[np.abs(20 / k - 1 / p) <= 0.5].sum()
    false = ["bias(e) < 100", "mse(e) < 1e4", "variance(e) < 1e4", f"miss_rate(e) < {missed}"]
    return Study(draw, ["bias(e) > 0", f"miss_rate(e) == {missed}"], false, counts)


def rare(law, n, score):
    """The unbiased variance of n draws that are nearly all 0, with control variates.

    The analysis is given no exact theory.
    """

    def draw(rng, count):
        x = law.rvs((count, n), random_state=rng)
        keys = {"truth": law.var(), "scores": score(x.sum(1))[None]}
        return {n: {"e": x.var(1, ddof=1)}}, keys

    return Study(draw, ["unbiased(e)"], ["bias(e) < 0", "bias(e) > 0"])


def rare_successes(p, n=10):
    return rare(stats.bernoulli(p), n, lambda total: (total - n * p) / (p * (1 - p)))


def rare_counts(rate, n=10):
    return rare(stats.poisson(rate), n, lambda total: total / rate - n)


def without_variance(draws, has_mean=True):
    """Discrete estimates whose variance, and perhaps whose mean, is infinite."""
    false = ["variance(e) < 1e6", "mse(e) < 1e6", *([] if has_mean else ["bias(e) < 1e6"])]
    return Study(lambda rng, count: ({3: {"e": draws(rng, count)}}, {"truth": 1.0}), [], false)


def zipf_means(a, rng, count):
    return rng.zipf(a, (3, count)).mean(0)


def heavy_errors(estimates_and_errors, false):
    """Standard errors, and so widths, with heavy tails."""

    def draw(rng, count):
        value, se = estimates_and_errors(rng, count)
        return {2: {"e": {"value": value, "se": se}}}, {"truth": 1.0}

    return Study(draw, [], false)


def cauchy_errors(rng, count):
    return rng.normal(1, 1, count), np.abs(rng.standard_cauchy(count))


def exponential_rates(rng, count):
    value = 2 / rng.gamma(2, 1, count)
    return value, value / math.sqrt(2)


def converging(errors, is_consistent, counts=COUNTS):
    """`errors(rng, count, n)` draws the errors at n = 10, 100 and 1,000."""

    def draw(rng, count):
        return {n: {"e": errors(rng, count, n)} for n in (10, 100, 1000)}, {}

    claims = ["consistent(e)"]
    return Study(draw, claims, [], counts) if is_consistent else Study(draw, [], claims, counts)


def stuck(share, wrong=100.0):
    """The mean of n normals, but `wrong` in a share of the data sets that may depend on n."""
    return lambda rng, count, n: np.where(
        rng.random(count) < share(n), wrong, rng.normal(0, n**-0.5, count)
    )


def strong_prior(rng, count, n):
    """The posterior mean under a prior that is 3 off, and worth 10,000 observations."""
    return (3e4 + rng.normal(0, n**0.5, count)) / (1e4 + n)


def one_failure(law, failed):
    """10,000 estimates, of which the `failed` greatest fail."""

    def draw(rng, count):
        x = law.rvs(count, random_state=rng)
        x[np.argsort(x)[count - failed :]] = np.nan
        return {5: {"e": x}}, {"truth": law.mean()}

    return Study(draw, ["unbiased(e)"], [], (10_000,))


NORMAL, SKEWED = stats.norm(), stats.lognorm(0.7)
STUDIES = {
    **{
        f"{name}, {100 * share:g}% fail at {where}": failing(law, share, where)
        for name, law, where, shares in (
            ("normal", NORMAL, "top", (0.001, 0.009, 0.05, 0.6)),
            ("normal", NORMAL, "both", (0.009,)),
            ("lognormal", SKEWED, "top", (0.001, 0.009)),
            ("lognormal", SKEWED, "mostly top", (0.005, 0.2)),
        )
        for share in shares
    },
    "0.1% infinite": infinite(0.001, (10_000, 20_000)),
    "0.9% infinite": infinite(0.009),
    "60% infinite": infinite(0.6),
    **{f"rare successes, p={p:g}": rare_successes(p) for p in (1e-4, 1e-3, 0.005)},
    "rare counts, rate=0.002": rare_counts(0.002),
    "zipf, a=2.9": without_variance(partial(zipf_means, 2.9)),
    "zipf, a=2.5": without_variance(partial(zipf_means, 2.5)),
    "zipf, a=1.9": without_variance(partial(zipf_means, 1.9), has_mean=False),
    "St Petersburg": without_variance(
        lambda rng, count: 2.0 ** rng.geometric(0.5, count), has_mean=False
    ),
    "Cauchy standard errors": heavy_errors(
        cauchy_errors, [f"{name}(e) < 1e6" for name in ("mean_se", "model_se", "interval_width")]
    ),
    "standard errors with no variance": heavy_errors(exponential_rates, ["model_se(e) < 1e6"]),
    "5% stuck": converging(stuck(lambda n: 0.05), False),
    "0.2% stuck": converging(stuck(lambda n: 0.002), False, (20_000,)),
    "5% always fail": converging(stuck(lambda n: 0.05, math.nan), False),
    "1 in n stuck": converging(stuck(lambda n: 1 / n), True),
    "1 in n infinite": converging(stuck(lambda n: 1 / n, math.inf), True),
    "strong prior": converging(strong_prior, True),
    **{
        f"{name}, {failed} failed in 10,000": one_failure(law, failed)
        for name, law in (("normal", NORMAL), ("gamma", stats.gamma(2)))
        for failed in (0, 1)
    },
}


def verdicts(name, seeds, counts=None):
    """How often each (claim's position, replications, verdict) came up."""
    study, found = STUDIES[name], Counter()
    counts = counts or study.counts
    for seed in range(seeds):
        by_size, keys = study.draw(np.random.default_rng(seed), counts[-1])
        index, store = stored(by_size, study.true + study.false, **keys)
        found.update(judged(index, store, counts))
    return found


def is_wrong(name, at, verdict):
    return verdict == ("refuted" if at < len(STUDIES[name].true) else "supported")


def main(seeds="1000", *names):
    for name in names or STUDIES:
        _, true, false, counts = STUDIES[name]
        found = verdicts(name, int(seeds))
        worst = max(
            (k for (at, _, said), k in found.items() if is_wrong(name, at, said)), default=0
        )
        print(f"\n{name}: at most {worst} wrong of {seeds}; supported / refuted at", *counts)
        for at, claim in enumerate(true + false):
            cells = [f"{found[at, c, 'supported']} / {found[at, c, 'refuted']}" for c in counts]
            print(f"`{claim}`", "true" if at < len(true) else "false", *cells, sep=" | ")
        sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
