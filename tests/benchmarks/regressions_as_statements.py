"""The built-in regressions beside the same models written as statements, whole command.

python -m tests.benchmarks.regressions_as_statements [REPLICATIONS]
"""

import sys

from tests.benchmarks.timing import timed_study

COEFS = [0.5, -0.3, 0.2]
PREDICTOR = "intercept + sum(coefs * [x0, x1, x2])"
RESPONSES = {
    "linear_regression": (f"y ~ normal({PREDICTOR}, sigma)", {"sigma": 1}),
    "logistic_regression": (f"y ~ bernoulli(expit({PREDICTOR}))", {}),
    "poisson_regression": (f"y ~ poisson(exp({PREDICTOR}))", {}),
}


def main(replications=100_000):
    covariates = [f"x{j} ~ normal(0, 1)" for j in range(len(COEFS))]
    for name, (response, more) in RESPONSES.items():
        params = {"intercept": 0.2, "coefs": COEFS, **more}
        config = {"params": params, "sample_sizes": [100, 500], "estimators": ["mle"]}
        seconds = []
        for model in (name, [*covariates, response]):
            timed_study({**config, "model": model, "replications": 300}, 2)  # compiles
            full = {**config, "model": model, "replications": int(replications)}
            seconds.append(timed_study(full, 2)[0])
        built_in, written = seconds
        print(
            f"{name}: built in {built_in:.1f} s, statements {written:.1f} s;",
            f"{written / built_in:.2f} times",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
