"""Studies from textbooks whose estimators are formulas, each from YAML alone."""

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy.catalogue import examples
from tests.support import assert_agrees, row, write


@pytest.fixture
def run(tmp_path):
    return lambda text, **files: simstudy.run(write(tmp_path, **files, study_yaml=text), jobs=1)


def test_the_largest_serial_number_plus_a_gap_is_unbiased_with_a_known_variance(run):
    results = run("""
        model: discrete_uniform
        params: {N: [12, 250], low: 1, high: N, replace: false}
        sample_sizes: 6
        estimators: [{name: gap, formula: max(x) * (1 + 1 / n) - 1, target: N}]
    """)
    for size in (12, 250):
        assert_agrees(row(results, "bias", N=size), 0)
        assert_agrees(row(results, "variance", N=size), (size - 6) * (size + 1) / (6 * 8))


def test_a_sample_without_replacement_has_the_finite_population_correction(run):
    values = np.array([1, 2, 2, 3, 5, 8, 13, 21])
    config = """
        model: empirical
        params: {file: rows.csv, column: v, replace: false}
        sample_sizes: 5
        estimators: [mean]
    """
    results = run(config, rows_csv="\n".join(["v", *map(str, values)]))
    assert_agrees(row(results, "variance"), values.var() / 5 * (8 - 5) / (8 - 1))


def test_chapmans_estimator_is_unbiased_with_large_catches_and_petersens_can_be_infinite(run):
    results = run("""
        model: hypergeometric
        params: {population: 40, successes: [8, 25], draws: 15}
        sample_sizes: 1
        estimators:
          - name: chapman
            formula: (successes + 1) * (draws + 1) / (x + 1) - 1
            target: population
          - {name: petersen, formula: successes * draws / x, target: population}
    """)
    assert_agrees(row(results, "bias", estimator="chapman", successes=25), 0)
    no_recapture = stats.hypergeom.pmf(0, 40, 8, 15)
    assert_agrees(row(results, "failure_rate", estimator="petersen", successes=8), no_recapture)
    assert np.isposinf(results.estimates().query("estimator == 'petersen'").value).any()


@pytest.mark.parametrize("group", ["= i < 4", "~ bernoulli(0.5)"])
def test_the_pooled_variance_of_two_groups_is_unbiased_with_a_known_variance(run, group):
    results = run(f"""
        model:
          - group {group}
          - y ~ normal(gap * group, sigma)
        params: {{gap: 3, sigma: 2}}
        sample_sizes: 40
        estimators:
          - name: pooled
            formula: ((sum(group) - 1) * var(y[group == 1])
              + (n - sum(group) - 1) * var(y[group == 0])) / (n - 2)
            truth: sigma^2
    """)
    assert_agrees(row(results, "bias"), 0)
    assert_agrees(row(results, "variance"), 2 * 2**4 / 38)


def test_hodges_estimator_pays_for_its_gain_at_zero_with_a_peak_that_grows(run):
    results = run("""
        model: normal
        params: {c: [0, 1], mu: c * n^(-1/4), sigma: 1}
        sample_sizes: [16, 256]
        estimators:
          - {name: hodges, formula: mean(x) if abs(mean(x)) > n^(-1/4) else 0, target: mu}
    """)
    risks = {}
    for c, n in np.ndindex(2, 2):
        n = (16, 256)[n]
        cut, centre = n**0.25, c * n**0.25
        inside = {"lb": -cut - centre, "ub": cut - centre}
        risks[c, n] = 1 + stats.norm.expect(lambda z, centre=centre: centre**2 - z**2, **inside)
        found = row(results, "mse", c=c, n=n)
        # At c = 0 and n = 256 the whole risk comes from 6 data sets in 100,000.
        assert_agrees(found, risks[c, n] / n, source_error=0.002 / n)
    assert risks[0, 256] < risks[0, 16] / 100 and risks[1, 256] > 3 * risks[1, 16]


def test_the_mean_variance_of_a_polynomials_fitted_values_grows_with_its_degree():
    results = simstudy.run(examples.FOLDER / "polynomial.yaml", replications=4000, jobs=1)
    variances = results.summary.query("measure == 'variance'").groupby("estimator")
    for degree in range(10):  # the mean of the mcses is at least the mcse of the mean
        found = variances[["value", "mcse"]].mean().loc[f"degree_{degree}"]
        assert_agrees(found, (degree + 1) * 0.5**2 / 12)


def test_welchs_test_written_as_formulas_has_scipys_p_value(run):
    code = """
        from scipy.stats import ttest_ind

        def welch(table):
            return ttest_ind(table.y[table.g == 1], table.y[table.g == 0], equal_var=False).pvalue
    """
    config = """
        model: ["g = i < 5", "y ~ normal(0, s if g == 1 else 1)"]
        params: {s: 3}
        sample_sizes: 12
        replications: 50
        truth: {p: 0.5}
        estimators:
          - {use: "mine.py:welch", target: p}
          - {name: a, formula: "var(y[g == 1]) / 5", target: p}
          - {name: b, formula: "var(y[g == 0]) / 7", target: p}
          - {name: t, formula: "(mean(y[g == 1]) - mean(y[g == 0])) / sqrt(a + b)", target: p}
          - {name: ours, formula: "2 * cdf(t((a + b)^2 / (a^2 / 4 + b^2 / 6)), -abs(t))", target: p}
    """
    values = run(config, mine_py=code).estimates().groupby("estimator").value
    np.testing.assert_allclose(values.get_group("ours"), values.get_group("welch"))


def test_the_bootstrap_resamples_whole_rows_of_a_table(run):
    results = run("""
        model: ["x ~ normal(0, 1)", "y ~ normal(x, s)"]
        params: {s: 0.1}
        sample_sizes: 20
        replications: 300
        estimators:
          - {use: bootstrap, resamples: 50, of: {formula: mean(y - x), truth: 0}}
    """)
    assert_agrees(row(results, "model_se"), 0.1 * np.sqrt(19 / 20 / 20))
