"""Each feature of the manual, timed once on a small input and once on a large one.

python -m tests.benchmarks.features [PATTERN]

A small input is 300 replications at n = 12, and a large one has n = 700. Times are by the clock,
with one worker. Studies go through the API, in a process that has run the small input once
and so has nothing to import or compile. Commands are whole processes. The output is Markdown.
"""

import json
import re
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import simstudy
from tests.benchmarks.timing import timed

SMALL_N, SMALL_REPLICATIONS, LARGE_N = 12, 300, 700
SMALL_ROWS, LARGE_ROWS = 40, 100_000  # of real data
LARGE_FOLDER = 100_000  # replications behind the commands


def winsorised(x):
    return np.clip(x, *np.sort(x)[[len(x) // 10, -1 - len(x) // 10]]).mean()


def contaminated(rng, n, share):
    return rng.normal(size=n) * np.where(rng.random(n) < share, 10, 1)


def entries(model, *estimators, **keys):
    return {**model, "estimators": list(estimators), **keys}


def mle(model, **options):
    return entries(model, {"use": "mle", **options})


GAMMA = {"model": "gamma", "params": {"shape": 2.5, "scale": 3}}
LOGISTIC = {"model": "logistic", "params": {"loc": 1, "scale": 2}}
THREE = entries(GAMMA, "mean", "var_mle", "var_unbiased")
LOMAX = {"log_density": "log(a / b) - (a + 1) * log(1 + x / b)", "support": [0, "inf"]}
COUNTS = {
    "model": ["x ~ normal(0, 1)", "z ~ bernoulli(0.4)", "y ~ poisson(exp(a + b * x + c * z))"],
    "params": {"a": 1, "b": 0.4, "c": -0.3},
}
ON_COUNTS = {"response": "y", "covariates": ["x", "z"], "target": {"x": "b"}}
TIMES = ["x ~ normal(0, 1)", "start ~ uniform(0, 1)", "end ~ uniform(1, 5)"]
TIME = "lognormal(a + b * x, s)"
CENSORED = {
    "model": [*TIMES, f"t ~ censored({TIME}, upper=end)"],
    "params": {"a": 0.5, "b": 0.4, "s": 0.8},
}
LATE = CENSORED | {"model": [*TIMES, f"t ~ censored(truncated({TIME}, lower=start), upper=end)"]}
COX = {"use": "cox", "response": "t", "covariates": "x", "truth": -0.5}
GLM = {"model": "logistic_regression", "params": {"intercept": 0.3, "coefs": [0.5, -0.5, 0]}}
MIXTURE = {"weights": [0.3, 0.7], "means": [0, 4], "sigmas": [1, 1.5]}
CLAIMS = ["unbiased(mean)", "mse(var_mle) < mse(var_unbiased)", "coverage(mean) > 0.8"]
MEASURES = {"high": "mean(value > truth)", "reach": "quantile(abs(value - truth), 0.9)"}

# Each feature has its config, and its replications on the large input.
STUDIES = {
    "three plain estimators": (THREE, 50_000),
    "the same with three claims": (THREE | {"claims": CLAIMS}, 50_000),
    "the same with a `~` claim": (THREE | {"claims": ["mean ~ gamma(2.5 * n, 3 / n)"]}, 50_000),
    "the same with two own measures": (THREE | {"measures": MEASURES}, 50_000),
    "the same with contrasts": (THREE | {"contrasts": ["bias", "mse"]}, 50_000),
    "the same with control variates": (THREE | {"control_variates": True}, 50_000),
    "the same with `precision`": (THREE | {"precision": {"bias": 1e-4}}, 50_000),
    "the same with a drawn param": (
        THREE | {"params": {"shape": {"draw": "uniform(2, 3)"}, "scale": 3}},
        50_000,
    ),
    "a formula": (entries(GAMMA, {"formula": "exp(mean(log(x)))", "target": "median"}), 50_000),
    "robust estimators": (entries(GAMMA, "median", "mad", "hodges_lehmann"), 10_000),
    "your own estimator": (entries(GAMMA, {"use": winsorised, "target": "mean"}), 10_000),
    "your own model": (
        entries({"model": contaminated, "params": {"share": 0.1}}, "mean", truth={"mean": 0}),
        10_000,
    ),
    "`mle`": (mle(LOGISTIC), 10_000),
    "`mle` of a function of the params": (mle(LOGISTIC, target="loc / scale"), 10_000),
    "`mle` with a sandwich": (mle(LOGISTIC, se="sandwich"), 10_000),
    "`mle` with a constraint": (mle(LOGISTIC, constraints="scale == 2 * loc"), 10_000),
    "`mle` with three tests": (mle(LOGISTIC, target="loc", test=["wald", "lr", "score"]), 10_000),
    "`mle` with profile intervals": (mle(LOGISTIC, interval="profile"), 10_000),
    "`map`": (entries(LOGISTIC, {"use": "map", "log_prior": "-loc^2 - log(scale)"}), 10_000),
    "`cox_snell`": (entries(LOGISTIC, "cox_snell"), 10_000),
    "`assume`": (mle(GAMMA, assume="loglogistic"), 10_000),
    "a `log_density`": (mle({"model": LOMAX, "params": {"a": 3, "b": 2}}), 10_000),
    "a SciPy family": (mle({"model": "scipy.nakagami", "params": {"nu": 2}}), 1000),
    "`bootstrap` of a median": (entries(GAMMA, {"use": "bootstrap", "of": "median"}), 200),
    "`jackknife` of `mle`": (entries(GAMMA, {"use": "jackknife", "of": "mle"}), 200),
    "statements": (mle(COUNTS), 10_000),
    "statements with `assume`": (mle(COUNTS, assume=["y ~ poisson(exp(a + b * x))"]), 10_000),
    "statements with a `hypothesis`": (mle(COUNTS, hypothesis=["b == 0", "c == 0"]), 10_000),
    "censoring": (mle(CENSORED), 10_000),
    "censoring and truncation": (mle(LATE), 10_000),
    "`ols` on a table": (entries(COUNTS, {"use": "ols", **ON_COUNTS}), 10_000),
    "`cox`": (entries(CENSORED, COX), 10_000),
    "`cox` with late entry": (entries(LATE, COX), 10_000),
    "`cox` with a profile interval": (entries(CENSORED, COX | {"interval": "profile"}), 10_000),
    "logistic regression": (mle(GLM), 10_000),
    "`firth`": (entries(GLM, "firth"), 10_000),
    "`firth` with profile intervals": (entries(GLM, {"use": "firth", "interval": "profile"}), 1000),
    "a mixture by `em`": (entries({"model": "gaussian_mixture", "params": MIXTURE}, "em"), 1000),
}


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def run_study(config, n, replications):
    return simstudy.run(config | {"sample_sizes": n}, replications=replications, jobs=1).summary


def real_data(rows):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=rows)
    t = rng.weibull(1.5, rows) * np.exp(0.5 * x)
    return pd.DataFrame({"x": x, "t": t.clip(0, 2), "died": t < 2, "wait": t})


def calls(rows):
    data = real_data(rows)
    described = ["t ~ censored(weibull(k, exp(a + b * x)), observed=died)"]
    cox = {"response": "t", "covariates": "x", "event": "died", "interval": "profile"}
    return {
        "`estimate` of a Weibull": partial(simstudy.estimate, "mle", data.wait, model="weibull"),
        "`estimate` of statements": partial(simstudy.estimate, "mle", data, model=described),
        "`estimate` of `cox`, profiled": partial(simstudy.estimate, "cox", data, **cox),
    }


def commands(folder, n, replications, rows):
    """The commands in an order in which each finds what it needs."""
    folder.mkdir()
    config, data, out = folder / "study.yaml", folder / "data.csv", folder / "out"
    sizes = {"sample_sizes": [n // 2, n], "replications": replications}
    config.write_text(json.dumps(THREE | sizes | {"claims": CLAIMS}))
    real_data(rows).to_csv(data, index=False)
    quiet, estimates = ("--no-figures", "--jobs", 1), folder / "estimates.csv"
    condition = f"mse(mean) < {30 / n}"
    fitted = ("--model", "weibull", "--column", "wait", "--replications", SMALL_REPLICATIONS)
    words = {
        "run --dry-run": ("run", config, "--out", out, "--dry-run"),
        "run --no-figures": ("run", config, "--out", out, *quiet),
        "run --no-figures, again": ("run", config, "--out", out, *quiet),
        "report": ("report", out),
        "replay": ("replay", out, "--n", n, "--replication", replications - 1),
        "export": ("export", out, estimates),
        "summarize --no-figures": ("summarize", estimates, "--out", folder / "again", quiet[0]),
        "solve": ("solve", config, condition, "--out", folder / "solved", "--jobs", 1),
        "fit --no-figures": ("fit", data, *fitted, "--out", folder / "fitted", *quiet),
    }
    return {
        f"simstudy {name}": partial(timed, sys.executable, "-m", "simstudy", *each)
        for name, each in words.items()
    }


def main(pattern=""):
    def show(name, small, large, size):
        print(f"| {name} | {seconds(small):.2f} | {seconds(large):.2f} | {size} |", flush=True)

    print("| feature | small, s | large, s | large input |\n|---|---|---|---|")
    for name, (config, replications) in STUDIES.items():
        if re.search(pattern, name):
            small = partial(run_study, config, SMALL_N, SMALL_REPLICATIONS)
            small()
            large = partial(run_study, config, LARGE_N, replications)
            show(name, small, large, f"{replications:,} replications")
    for (name, small), large in zip(
        calls(SMALL_ROWS).items(), calls(LARGE_ROWS).values(), strict=True
    ):
        if re.search(pattern, name):
            small()
            show(name, small, large, f"{LARGE_ROWS:,} rows")
    with tempfile.TemporaryDirectory() as folder:
        smalls = commands(Path(folder, "small"), SMALL_N, SMALL_REPLICATIONS, SMALL_ROWS)
        larges = commands(Path(folder, "large"), LARGE_N, LARGE_FOLDER, LARGE_ROWS)
        for name in smalls if re.search(pattern, "commands") else ():
            size = f"{LARGE_ROWS:,} rows" if "fit" in name else f"2 × {LARGE_FOLDER:,} replications"
            show(name, smalls[name], larges[name], size)


if __name__ == "__main__":
    main(*sys.argv[1:])
