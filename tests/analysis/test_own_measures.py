"""The user's measures, and contrasts, in `run` and in `summarize`."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import simstudy
from simstudy.errors import InputError
from tests.analysis.given import analysed
from tests.calibration import calibrate_limits
from tests.calibration.calibrate_limits import CONTRASTS, OWN, by_numpy, rivals
from tests.support import assert_agrees, row, study

RIVALS = rivals(np.random.default_rng(0), 3000)
KEPT = ~np.isnan(RIVALS["part"]["value"])
NORMAL = ("normal", {"mu": 0, "sigma": 2})


def expected(name):
    return by_numpy(**{field: values[KEPT] for field, values in RIVALS[name].items()})


@pytest.fixture(scope="module")
def found():
    return analysed(RIVALS, truth=1.0, measures=OWN, contrasts=CONTRASTS)


def test_own_measures_and_contrasts_equal_their_definitions(found):
    whole, part = expected("whole"), expected("part")
    values = {name: row(found, name, estimator="part").value for name in OWN}
    assert values == pytest.approx({name: part[name] for name in OWN})
    contrasts = found.contrasts.set_index("measure").value.to_dict()
    assert contrasts == pytest.approx({name: part[name] - whole[name] for name in CONTRASTS})


def test_a_contrast_has_the_summarys_columns_and_the_error_of_a_paired_t_test(found):
    assert list(found.contrasts.columns.drop("reference")) == list(found.summary.columns)
    bias = found.contrasts.set_index("measure").loc["bias"]
    differences = (RIVALS["part"]["value"] - RIVALS["whole"]["value"])[KEPT]
    assert bias.mcse == pytest.approx(stats.sem(differences), rel=1e-5)
    assert (bias.reference, bias.used, bias.failed) == ("whole", KEPT.sum(), (~KEPT).sum())


def test_estimators_that_differ_only_by_rounding_have_a_contrast_of_zero():
    x = RIVALS["whole"]["value"]
    found = analysed({"a": x, "b": x * 3 / 3}, contrasts=["bias", "mse"]).contrasts
    assert (found.value == 0).all() and (found.lower <= 0).all() and (found.upper >= 0).all()


@pytest.mark.parametrize(
    ("formula", "built_in"),
    [
        ("mean(value - truth)", "bias"),
        ("sqrt(mean((value - truth)^2))", "rmse"),
        ("median(abs(value - truth))", "median_abs_error"),
        ("mean(lower <= truth and truth <= upper)", "coverage"),
        ("mean(upper - lower)", "interval_width"),
    ],
)
def test_a_built_in_measure_written_out_has_its_value_and_mcse(formula, built_in):
    found = analysed({"e": RIVALS["part"]}, truth=1.0, measures={"own": formula})
    own, theirs = (list(row(found, name)[["value", "mcse", "used"]]) for name in ("own", built_in))
    assert own == pytest.approx(theirs, rel=1e-3)


def test_own_measures_work_in_claims_precision_and_solve_and_may_name_params():
    measures = {
        "qlike": "mean(truth / value - log(truth / value) - 1)",
        "scaled": "n * mean((value - truth)^2) / sigma^4",
    }
    keys = {"measures": measures, "claims": ["scaled(var_unbiased) == 2 * n / (n - 1)"]}
    keys |= {"precision": {"scaled": 0.02}, "replications": 10**6}
    results = study(*NORMAL, 21, ["var_unbiased"], **keys)
    # The estimate over its truth is a gamma variable with a shape of 10 and a mean of 1.
    assert_agrees(row(results, "qlike"), 10 / 9 + special.digamma(10) - np.log(10) - 1)
    assert row(results, "scaled").mcse <= 0.02 and row(results, "scaled").used < 10**5
    assert results.claims.verdict[0] == "supported"
    config = {"model": NORMAL[0], "params": NORMAL[1], "sample_sizes": [2, 50]}
    config |= {"estimators": ["mean"], "measures": {"far": "mean(abs(value - truth) > 1)"}}
    # 2Φ(−√n / 2) is 0.1138 at n = 10, and 0.0973 at n = 11.
    assert abs(simstudy.solve(config, "far(mean) < 0.105", jobs=1).n[0] - 11) <= 1


def test_adding_a_measure_recomputes_no_fit_and_writes_its_files(tmp_path):
    config = {"model": NORMAL[0], "params": NORMAL[1], "sample_sizes": 5, "replications": 300}
    config |= {"estimators": ["var_unbiased", "var_mle"]}
    simstudy.run(config, tmp_path, jobs=1, figures=False)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("estimates/*/*")}
    config |= {"measures": {"too_low": "mean(value < truth)"}, "contrasts": ["too_low"]}
    simstudy.run(config, tmp_path, jobs=1, figures=False)
    assert before and before == {p: p.stat().st_mtime_ns for p in tmp_path.glob("estimates/*/*")}
    (contrast,) = pd.read_csv(tmp_path / "contrasts.csv").to_dict("records")
    assert_agrees(contrast, stats.chi2.cdf(5, 4) - stats.chi2.cdf(4, 4))


def test_summarize_takes_measures_contrasts_common_failures_and_a_convergence_flag():
    frames = [
        pd.DataFrame(fields).assign(method=name, data_set=range(3000), ok=KEPT | (name == "whole"))
        for name, fields in RIVALS.items()
    ]
    results = simstudy.summarize(
        pd.concat(frames).fillna(1e6),
        estimate="value",
        se="se",
        truth=1,
        converged="ok",
        estimator="method",
        replication="data_set",
        failures="common",
        measures={"qlike": OWN["qlike"]},
        contrasts=["qlike"],
        claims=[{"claim": "qlike(part) > qlike(whole)", "given": "success"}],
    )
    whole, part = expected("whole")["qlike"], expected("part")["qlike"]
    assert row(results, "qlike", estimator="whole").value == pytest.approx(whole)
    assert results.contrasts.value[0] == pytest.approx(part - whole)
    assert row(results, "failure_rate", estimator="part").value == np.mean(~KEPT)
    assert results.claims.verdict[0] == "supported"


def test_heavy_tails_in_what_an_own_measure_averages_are_flagged_and_reach_its_contrast():
    a, b = np.random.default_rng(0).normal(size=(2, 10_000))
    keys = {"measures": {"inverse": "mean(1 / value)"}, "contrasts": ["inverse"]}
    found = analysed({"a": a, "b": b}, ["inverse(a) < 1000"], **keys)
    for each in (row(found, "inverse", estimator="a"), found.contrasts.iloc[0]):
        assert each.flag == "heavy_tails" and np.isnan(each.lower)
    assert found.claims.verdict[0] == "inconclusive"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"measures": {"a": "value"}}, "must be inside mean"),
        ({"measures": {"a": "mean(estimate)"}}, "does not depend on the estimates"),
        ({"measures": {"a": "mean(value / sigm)"}}, "did you mean 'sigma'"),
        ({"measures": {"a": "mean(value - mean(value))"}}, "multiply it out"),
        ({"measures": {"a": "mean(value) > 0"}}, "a condition belongs inside mean"),
        ({"measures": {"a": "sd(value)"}}, "cannot run over the replications"),
        ({"measures": {"a": "quantile(value, 90)"}}, "above 0 and below 1"),
        ({"measures": {"a": "mean(p_value < 0.1)"}}, "needs a p-value"),
        ({"measures": {"bias": "mean(value)"}}, "is a built-in measure"),
        ({"measures": {"a/b": "mean(value)"}}, "cannot name a measure"),
        ({"contrasts": ["bais"]}, "did you mean 'bias'"),
        ({"contrasts": ["bias"]}, "the same target as its reference"),
        ({"failures": "all"}, "choose from own, common"),
    ],
)
def test_a_mistake_is_a_config_error_that_names_the_cause(keys, message):
    with pytest.raises(InputError, match=message):
        study(*NORMAL, 5, ["median"], **keys)


def test_their_errors_match_the_spread_over_seeds_and_their_limits_cover():
    seeds = 150
    for key, (ratio, shown, covered) in calibrate_limits.own_measures(seeds, 1000).items():
        assert abs(ratio - 1) < 4 / np.sqrt(2 * seeds), key
        assert covered > 0.95 - 4 * np.sqrt(0.95 * 0.05 / (seeds * shown)), key


def test_means_that_cancel_to_within_rounding_give_no_value_and_no_verdict():
    x = np.random.default_rng(0).normal(size=5000) + 1e8
    measures = {"raw": "mean(value^2) - mean(value)^2"}
    measures["centred"] = "mean((value - truth)^2) - mean(value - truth)^2"
    found = analysed({"e": x}, ["raw(e) == 5"], truth=1e8, measures=measures)
    assert np.isnan(row(found, "raw").value) and "rounding" in row(found, "raw").note
    assert found.claims.verdict[0] == "inconclusive"
    assert row(found, "centred").value == pytest.approx(x.var())
