import random
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy import Draw, Estimate, InputError
from tests.support import assert_agrees, row, write

NORMAL = {"model": "normal", "params": {"mu": 1, "sigma": 2}, "sample_sizes": 8}


def run(*estimators, replications=600, jobs=2, **keys):
    config = {**NORMAL, "estimators": list(estimators), "replications": replications, **keys}
    return simstudy.run(config, jobs=jobs)


def entry(name, function, **keys):
    return {"name": name, "use": function, "target": "mean", **keys}


def test_every_form_of_function_gives_the_built_in_means_results(tmp_path, monkeypatch, capfd):
    def with_se(x):
        return {"mean": Estimate(x.mean(), stats.sem(x), df=len(x) - 1)}

    def with_limits(x, level):
        lower, upper = stats.t.interval(level, len(x) - 1, x.mean(), stats.sem(x))
        return Estimate(x.mean(), lower=lower, upper=upper)

    def batched(x):
        return Estimate(x.mean(1), stats.sem(x, axis=1), df=x.shape[1] - 1)

    monkeypatch.chdir(tmp_path)
    results = run(
        "mean",
        with_se,
        entry("limits", with_limits),
        entry("block", batched, batched=True),
        entry("installed", "statistics:fmean"),
        entry("numpy", np.mean),
        level=0.9,
        replications=200,
    )
    expected = results.estimates("mean")
    for name in ("with_se", "limits", "block"):
        columns = ["value", "lower", "upper"]
        np.testing.assert_allclose(results.estimates(name)[columns], expected[columns], atol=1e-12)
    for name in ("installed", "numpy"):
        np.testing.assert_allclose(results.estimates(name).value, expected.value, atol=1e-12)
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())


def test_two_lambdas_and_a_grid_of_options_are_kept_apart():
    results = run(
        entry("low", lambda x: x.min()),
        entry("high", lambda x: x.max()),
        entry(
            "shift",
            lambda x, by, how: getattr(x, how)() + sum(by),
            by={"value": [1, 2]},
            how=["min", "max"],
        ),
        entry("nth", lambda x, k: np.sort(x)[k], k={"formula": "n - 1"}),
    )
    values = results.estimates().pivot(index="replication", columns="estimator", values="value")
    assert (values.low < values.high).all() and (values.nth == values.high).all()
    assert (values.shift_min == values.low + 3).all() and (
        values.shift_max == values.high + 3
    ).all()


def test_altered_data_and_global_generators_disturb_nothing():
    def vandal(x):
        x[:] = 0
        np.random.seed(0)
        return 0

    def noisy(x):
        return x.mean() + (np.random.normal() + random.gauss(0, 1) if x[0] > 2 else 0)

    def own_stream(x, rng):
        return rng.spawn(1)[0].normal()

    quiet = [entry("noisy", noisy), entry("own", own_stream), "mean"]
    alone, among = run(*quiet, jobs=1), run(entry("vandal", vandal), *quiet, replications=900)
    for name in ("noisy", "own", "mean"):
        np.testing.assert_array_equal(
            among.estimates(name).value[:600], alone.estimates(name).value
        )
    noise = alone.estimates("noisy").value - alone.estimates("mean").value
    noise = noise[noise.abs() > 1e-9]
    assert noise.is_unique and stats.kstest(noise, stats.norm(0, 2**0.5).cdf).pvalue > 1e-4


@pytest.mark.parametrize("batched", [False, True])
def test_exceptions_are_counted_for_their_own_replications_only(batched):
    def picky(x):
        if (x[..., 0] > 4).any():
            raise ValueError("too big")
        return x.mean(-1)

    results = run(
        entry("picky", picky, batched=batched), {"name": "x0", "formula": "x[0]", "target": "mean"}
    )
    big = results.estimates("x0").value > 4
    assert (results.estimates("picky").value.isna() == big).all() and big.any()
    (failure,) = results.failures.itertuples()
    assert failure.message.startswith("ValueError: too big (test_estimators.py:")
    assert row(results, "relative_efficiency", estimator="x0").used == (~big).sum()


def test_warnings_and_missing_ses_keep_their_estimates(capfd):
    def uneasy(x):
        if x[0] > 1:
            warnings.warn("positive", stacklevel=1)
            return x.mean()
        return Estimate(x.mean(), 1.0)

    results = run(entry("uneasy", uneasy), {"name": "x0", "formula": "x[0]", "target": "mean"})
    count = (results.estimates("x0").value > 1).sum()
    bias = row(results, "bias", estimator="uneasy")
    assert (bias.used, bias.warned) == (600, count)
    assert row(results, "coverage", estimator="uneasy").used == 600 - count
    assert results.failures[["message", "count"]].to_numpy().tolist() == [
        ["UserWarning: positive", count]
    ]
    assert capfd.readouterr().err == ""


def test_a_truth_that_differs_by_replication_gives_the_bayes_risk():
    def simulate(rng, n, prior_sd):
        theta = rng.normal(0, prior_sd)
        return Draw(rng.normal(theta, 1, n), {"theta": theta})

    results = run(
        {"use": "mean", "target": "theta"},
        {"name": "posterior", "formula": "sum(x) / (n + 1 / prior_sd^2)", "target": "theta"},
        model=simulate,
        params={"prior_sd": 0.5},
        replications=4000,
    )
    assert_agrees(row(results, "mse", estimator="mean"), 1 / 8)
    assert_agrees(row(results, "coverage", estimator="mean"), 0.95)
    assert_agrees(row(results, "mse", estimator="posterior"), 1 / 12)


def test_a_batched_model_works_with_built_in_estimators():
    results = run(
        "var_unbiased",
        model={"use": lambda rng, rows, n, a: rng.gamma(a, size=(rows, n)), "batched": True},
        params={"a": 3},
        truth={"variance": "a"},
        replications=5000,
    )
    assert_agrees(row(results, "bias"), 0)


def test_welch_keeps_its_level_where_the_pooled_t_test_does_not():
    def groups(rng, n, small_group):
        sd = {"noisy": 3, "alike": 1}[small_group]
        return rng.normal(0, sd, n), rng.normal(0, 1, 4 * n)

    def t_test(data, pooled):
        test = stats.ttest_ind_from_stats(
            *(s for x in data for s in (x.mean(), x.std(ddof=1), len(x))), equal_var=pooled
        )
        return Estimate(data[0].mean() - data[1].mean(), p_value=test.pvalue)

    results = run(
        {"use": t_test, "pooled": [True, False]},
        model=groups,
        params={"small_group": ["noisy", "alike"]},
        truth={"difference": 0},
        sample_sizes=10,
        replications=3000,
    )
    a, b = np.random.default_rng(0).normal(size=(2, 100_000, 40))
    reference = (stats.ttest_ind(3 * a[:, :10], b, axis=1).pvalue < 0.05).mean()
    pooled = row(results, "rejection", estimator="t_test_pooled", small_group="noisy")
    assert_agrees(pooled, reference, source_error=0.005)
    assert pooled.value > 0.2
    assert_agrees(row(results, "rejection", estimator="t_test_pooled", small_group="alike"), 0.05)
    assert_agrees(
        row(results, "rejection", estimator="t_test_no_pooled", small_group="noisy"), 0.05
    )


def test_the_bias_of_an_ar1_coefficient_is_kendalls():
    def ar1(rng, n, rho):
        x = rng.normal(size=n + 1)
        x[0] /= np.sqrt(1 - rho**2)
        for t in range(n):
            x[t + 1] += rho * x[t]
        return pd.DataFrame({"before": x[:-1], "after": x[1:]})

    def ols(frame):
        return {"rho": np.polyfit(frame.before, frame.after, 1)[0]}

    results = run(ols, model=ar1, params={"rho": 0.5}, sample_sizes=100, replications=3000)
    # −(1 + 3ρ)/n leaves out a term of order 1/n².
    assert_agrees(row(results, "bias"), -2.5 / 100, source_error=10 / 100**2)


MINE = """
    import numpy as np

    def huber(x, k=1.3):
        return np.median(x)

    def pair(x):
        return x.mean(), x.std()

    def forgetful(x):
        x.mean()

    def wordy(x):
        return "high"

    def simulate(rng, n):
        return rng.normal(size=m)
"""


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("{use: 'mine.py:hubber', target: mean}", "did you mean 'huber'"),
        ("{use: 'mien.py:huber', target: mean}", "did you mean 'mine.py'"),
        ("{use: mine.py, target: mean}", "write it as file.py:function"),
        ("{use: 'mine.py:huber', target: mean, kk: 1}", "timeout, batched, k"),
        ("'mine.py:huber'", "mine.py:3: huber returns unnamed numbers"),
        ("{use: 'mine.py:pair', target: mean}", "mine.py:6: pair returned 2 numbers for mean"),
        ("{use: 'mine.py:forgetful', target: mean}", "returned None (mine.py:9)"),
        ("{use: 'mine.py:wordy', target: mean}", "mine.py:12: wordy returned 'high'"),
        ("{use: 'mine.py:huber', target: mean, batched: true}", "it needs a row for each"),
        ("{use: 'broken.py:f', target: mean}", "No module named 'nonesuch' (broken.py:2)"),
        (
            "{use: 'unclosed.py:f', target: mean}",
            "SyntaxError: '(' was never closed (unclosed.py:1)",
        ),
    ],
)
def test_a_mistake_points_at_the_users_line_before_anything_is_written(tmp_path, line, words):
    config = write(
        tmp_path,
        mine_py=MINE,
        broken_py="import math\nimport nonesuch",
        unclosed_py="f = (",
        study_yaml="model: normal\nparams: {mu: 0, sigma: 1}\nsample_sizes: 9\n"
        f"estimators: [{line}]",
    )
    with pytest.raises(InputError) as caught:
        simstudy.run(config, tmp_path / "out")
    assert words in str(caught.value) and "study.yaml:4: " in str(caught.value)
    assert "\n" not in str(caught.value) and not (tmp_path / "out").exists()


def test_a_broken_model_points_at_the_users_line(tmp_path):
    config = write(
        tmp_path,
        mine_py=MINE,
        study_yaml="model: mine.py:simulate\nsample_sizes: 9\nestimators: [mean]",
    )
    with pytest.raises(InputError, match=r"name 'm' is not defined \(mine.py:16\)"):
        simstudy.run(config)


def test_returned_failures_and_warnings_are_counted():
    def one(x):
        failures = {"high": x[0] > 3, "positive": x[0] > 2}
        return Estimate(x[0], 1.0, failures=failures, warnings={"low": x[0] < 0})

    def many(x):
        first = x[:, 0]
        failures = {"high": first > 3, "positive": first > 2}
        return Estimate(first, 1.0, failures=failures, warnings={"low": first < 0})

    def pair(x):
        failures = {"high": x[:, 0] > 3, "own": x[:, :2] > 2}
        return Estimate(x[:, :2], failures=failures)

    results = run(
        entry("plain", lambda x: x[0]),
        entry("one", one),
        entry("many", many, batched=True),
        entry("pair", pair, batched=True, target=["mu", "sigma"]),
        entry("second", lambda x: x[1]),
        replications=200,
        jobs=1,
    )
    first, second = (results.estimates(name).value.to_numpy() for name in ("plain", "second"))

    def messages(column):
        return [each if isinstance(each, str) else "" for each in column]

    for name in ("one", "many"):
        found = results.estimates(name)
        np.testing.assert_array_equal(found.value, np.where(first > 2, np.nan, first))
        reasons = np.select([first > 3, first > 2], ["high", "positive"], "")
        assert messages(found.reason) == list(reasons)
        assert messages(found.warning) == list(np.where(first < 0, "low", ""))
    reasons = np.select([first > 3, second > 2], ["high", "own"], "")
    assert messages(results.estimates("pair").query("target == 'sigma'").reason) == list(reasons)


@pytest.mark.parametrize(
    ("failures", "message"),
    [
        ("diverged", "not a dict from each message"),
        ({"diverged": "yes"}, "is not True or False"),
        ({"diverged": [True, False]}, r"with failures of shape \(2,\)"),
    ],
)
def test_malformed_failures_are_refused(failures, message):
    with pytest.raises(InputError, match=message):
        run(entry("bad", lambda x: Estimate(x[0], failures=failures)), jobs=1)
