"""Tests, intervals and derived targets give a data set the same bits whatever is fitted with it.

The clock decides how many rows a slow fit gets, so otherwise a run could not be repeated exactly.
"""

from dataclasses import fields

import numpy as np
import pytest

from simstudy.config.reader import read_study
from simstudy.core.streams import Stream

ROWS = 24
LOMAX = {
    "log_density": "log(a) + log(b) - (a + 1) * log(1 + b * x)",
    "support": [0, "inf"],
    "bounds": {"a": [0, "inf"], "b": [0, "inf"]},
}
CENSORED = ["g ~ bernoulli(0.5)", "t ~ censored(weibull(k, exp(b * g)), upper=2)"]
EVERY_WAY = {"test": ["wald", "lr", "score"], "interval": "profile"}
STUDIES = {
    "normal": ("normal", {"mu": 0, "sigma": 1}, {"target": "mu", "null_value": 0, **EVERY_WAY}),
    "every param": (
        "cauchy",
        {"loc": 0, "scale": 1},
        {"hypothesis": ["loc == 0", "scale == 1"], "test": "score"},
    ),
    "counts": (
        "negative_binomial",
        {"size": 2, "p": 0.3},
        {"target": "size", "null_value": 2, **EVERY_WAY},
    ),
    "bounded": ("beta", {"a": 2, "b": 3}, {"target": "a", "null_value": 2, **EVERY_WAY}),
    "quadrature": (LOMAX, {"a": 6, "b": 2}, {"fixed": {"a": 6}, "target": ["mean", "median"]}),
    "kink": ("laplace", {"loc": 0, "scale": 1}, {"target": "loc", "null_value": 0, "test": "lr"}),
    "statements": (CENSORED, {"k": 1.5, "b": 0.3}, {"target": "b", "null_value": 0, **EVERY_WAY}),
    "regression": (
        "logistic_regression",
        {"intercept": 0, "coefs": [1]},
        {"null_value": 0, **EVERY_WAY},
    ),
    "sandwich": ("lognormal", {"mu": 0, "sigma": 0.5}, {"assume": "loglogistic", "se": "sandwich"}),
}


def numbers(estimate):
    every = (getattr(estimate, each.name) for each in fields(estimate))
    return np.column_stack([each for each in every if np.ndim(each) in (1, 2)])


@pytest.mark.parametrize("name", STUDIES)
def test_a_rowwise_entry_gives_the_same_bits_in_pieces_as_whole(name):
    model, params, entry = STUDIES[name]
    config = {"model": model, "params": params, "sample_sizes": 13}
    (job,) = read_study(config | {"estimators": [{"use": "mle", **entry}]}).jobs.values()
    block = job.cell.draw(Stream("data"), ROWS)
    rowwise = [source.estimator for source in job.sources if source.estimator.rowwise]
    assert rowwise
    for estimator in rowwise:
        with np.errstate(all="ignore"):
            whole, *pieces = (
                numbers(estimator.fit(block[start:stop], Stream("fit")))
                for start, stop in [(0, ROWS), (0, 1), (1, 4), (4, ROWS)]
            )
        np.testing.assert_array_equal(np.vstack(pieces), whole)
