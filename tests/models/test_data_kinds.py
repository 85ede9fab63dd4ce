"""A model's kind of data decides whether the theory for independent draws applies to it."""

import math
from dataclasses import replace

import numpy as np
import pytest

from simstudy import InputError, models
from simstudy.core.model import DataKind, Model, Population
from simstudy.core.params import Number, Param
from simstudy.estimators.general import FOR_SINGLE_NUMBERS
from tests.support import assert_agrees, row, study

PHI, N = 0.8, 50


def sample(rng, rows, n, params):
    """A stationary AR(1) series, each of whose terms is standard normal."""
    x, phi = rng.standard_normal((rows, n)), params["phi"]
    for t in range(1, n):
        x[:, t] = phi * x[:, t - 1] + math.sqrt(1 - phi * phi) * x[:, t]
    return x


STANDARD_NORMAL = Population(0, 1, 0, 0, 1 / math.sqrt(2 * math.pi), symmetric=True, normal=True)
AR1 = Model(
    "ar1",
    "a stationary autoregression",
    {"phi": Param("the autocorrelation", Number(-1, 1))},
    sample,
    data_kind=DataKind.OTHER,
    population=lambda params: STANDARD_NORMAL,
)


def test_a_time_series_has_its_populations_truths_and_no_theory_for_independent_draws():
    entries = [*FOR_SINGLE_NUMBERS, {"use": "mle", "assume": "normal", "truth": 0, "target": "mu"}]
    found = study(AR1, {"phi": PHI}, N, entries, replications=4000)
    assert found.summary.theory.isna().all()
    lags = np.abs(np.subtract.outer(np.arange(N), np.arange(N)))
    assert_agrees(row(found, "variance", estimator="mean"), (PHI**lags).mean())
    assert_agrees(row(found, "bias", estimator="mean"), 0)


def test_the_same_population_has_that_theory_where_the_draws_are_declared_independent():
    independent = replace(AR1, data_kind=DataKind.OBSERVATIONS)
    variance = row(study(independent, {"phi": 0}, N, ["mean"], replications=100), "variance")
    assert (variance.theory, variance.theory_kind) == (pytest.approx(1 / N), "exact")


def test_a_time_series_is_not_resampled():
    with pytest.raises(InputError, match="not independent observations"):
        study(AR1, {"phi": PHI}, N, [{"use": "bootstrap", "of": "mean"}])


def test_a_time_series_cannot_have_the_likelihood_of_independent_observations():
    with pytest.raises(ValueError, match="describe independent observations"):
        replace(AR1, likelihood=models.find("normal").likelihood)
