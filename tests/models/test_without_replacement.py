"""Finite populations, against the enumeration of every sample."""

import itertools

import numpy as np
import pytest
from scipy import stats

from simstudy import models
from simstudy.core.model import Block
from simstudy.core.streams import Stream
from simstudy.errors import InputError
from simstudy.estimators.general import FOR_SINGLE_NUMBERS
from tests.support import assert_agrees, bound, row, study

VALUES = [1.0, 2.0, 2.0, 5.0, 7.0, 8.0, 20.0]
SERIALS = {"low": 3, "high": 9}
LOW_KNOWN = [{"use": use, "fixed": {"low": 3}} for use in ("mle", "umvue", "moments")]


@pytest.fixture
def rows_of_a_file(tmp_path):
    def params(values):
        (tmp_path / "data.csv").write_text("\n".join(["x", *map(str, values)]))
        return {"file": str(tmp_path / "data.csv"), "column": "x", "replace": False}

    return params


def assert_exact_theory_holds(cell, estimator, samples):
    """Every sample is as likely as any other, and each estimator ignores their order."""
    with np.errstate(all="ignore"):
        found = estimator.fit(Block(np.array(list(samples), float)), Stream("fit"))
    values = np.reshape(found.value, (-1, len(estimator.targets)))
    truths = [cell.truths[target] for target in estimator.targets]
    enumerated = {"bias": values.mean(0) - truths, "variance": values.var(0)}
    enumerated["kurtosis"] = stats.kurtosis(values) if values.var(0).all() else np.nan
    exact = estimator.theory().exact
    for measure, stated in exact.items():
        stated = np.where(np.isnan(stated), enumerated[measure], stated)
        np.testing.assert_allclose(stated, enumerated[measure], atol=1e-10, err_msg=measure)
    return exact


@pytest.mark.parametrize("n", [2, 3, 7])
@pytest.mark.parametrize("replace", [False, True])
def test_the_exact_theory_of_serial_numbers_is_that_of_all_samples(n, replace):
    serials, n = range(3, 10), min(n, 4) if replace else n
    own = [*models.find("discrete_uniform").estimators, *LOW_KNOWN]
    for entry in [*own, *FOR_SINGLE_NUMBERS]:
        samples = (
            itertools.product(serials, repeat=n) if replace else itertools.combinations(serials, n)
        )
        cell, estimator = bound("discrete_uniform", SERIALS | {"replace": replace}, n, entry)
        exact = assert_exact_theory_holds(cell, estimator, samples)
        assert "bias" in exact or entry not in [*LOW_KNOWN, "mle", "umvue", "mean"]


@pytest.mark.parametrize("n", [2, 4, 7])
def test_the_exact_theory_of_a_files_rows_is_that_of_all_samples(n, rows_of_a_file):
    for entry in FOR_SINGLE_NUMBERS:
        cell, estimator = bound("empirical", rows_of_a_file(VALUES), n, entry)
        assert_exact_theory_holds(cell, estimator, itertools.combinations(VALUES, n))
        assert np.isnan(list(estimator.theory().asymptotic.values())).all()


def test_every_ordered_sample_of_distinct_members_is_equally_likely():
    cell, _ = bound("discrete_uniform", {"low": 0, "high": 5, "replace": False}, 3, "mean")
    samples, counts = np.unique(cell.draw(Stream("data"), 60_000).data, axis=0, return_counts=True)
    assert samples.tolist() == list(map(list, itertools.permutations(range(6), 3)))
    assert stats.chisquare(counts).pvalue > 1e-5


def test_the_tank_estimator_is_unbiased_with_its_textbook_variance():
    size, n = 250, 6
    entries = [
        {"name": "tanks", "formula": "max(x) * (1 + 1 / n) - 1", "target": "high"},
        {"use": "umvue", "fixed": {"low": 1}},
    ]
    results = study("discrete_uniform", {"low": 1, "high": size, "replace": False}, n, entries)
    variance = (size - n) * (size + 1) / (n * (n + 2))
    for name in ("tanks", "umvue"):
        assert_agrees(row(results, "bias", estimator=name), 0)
        assert_agrees(row(results, "variance", estimator=name), variance)
    assert row(results, "variance", estimator="umvue").theory == pytest.approx(variance)


def test_a_mean_and_an_assumed_models_fit_have_the_finite_population_correction(rows_of_a_file):
    values, n = np.random.default_rng(1).gamma(3, size=80).round(3), 50
    entries = ["mean", {"name": "fit", "use": "mle", "assume": "normal", "target": "mu"}]
    results = study("empirical", rows_of_a_file(values), n, entries)
    for name in ("mean", "fit"):
        found = row(results, "variance", estimator=name)
        assert found.theory == pytest.approx(values.var() / n * (80 - n) / 79)
        assert_agrees(found, found.theory)


def test_a_sample_larger_than_the_population_is_refused(rows_of_a_file):
    for model, params in ("empirical", rows_of_a_file(VALUES)), ("discrete_uniform", SERIALS):
        with pytest.raises(InputError, match="8 cannot be drawn without replacement from 7"):
            bound(model, params | {"replace": False}, 8, "mean")
