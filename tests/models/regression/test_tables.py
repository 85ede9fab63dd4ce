"""Regressions on the columns of a table, against statsmodels and R's survival package."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import linprog, minimize_scalar
from scipy.stats import chi2

import simstudy
from simstudy import InputError, SimstudyError, estimate
from simstudy.core.model import Block
from simstudy.models.regression.cox import MONOTONE, NO_EVENTS, SINGULAR, survival_data
from tests.support import assert_agrees, row, study, write

TEN = pd.DataFrame(
    {
        "time": [2, 3, 3, 5, 8, 8, 9, 12, 12, 15],
        "died": [1, 1, 1, 0, 1, 1, 1, 0, 1, 0],
        "group": [0, 0, 1, 0, 0, 1, 1, 0, 1, 1],
    }
)


def table(n=60):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, n))
    y = 1 + a + a * b + rng.normal(size=n)
    return pd.DataFrame({"a": a, "my b": b, "y": y, "note": "text"})


def numbers(found, field="value"):
    return [getattr(each, field) for each in found.values()]


def survival(x, times, observed, *entries):
    return survival_data(Block((x.mT, observed * 1.0, times, *entries)))


def test_cox_on_ten_tied_times_matches_r():
    found = estimate("cox", TEN, response="time", covariates="group", event="died")
    assert (found.value, found.se) == pytest.approx((-0.2468507, 0.7760386), abs=1e-7)


@pytest.mark.parametrize(
    ("n", "p", "times"),
    [
        (40, 1, lambda t: t),
        (40, 3, lambda t: np.round(3 * t)),
        (40, 2, lambda t: -1 - np.round(8 * t) * 2.0**-52),
        (1100, 2, lambda t: np.round(t, 2)),
    ],
)
def test_cox_matches_statsmodels_with_efrons_ties(n, p, times):
    rng = np.random.default_rng(n + p)
    x = rng.normal(size=(4, p, n)) + 1000
    t, observed = times(rng.exponential(np.exp(1000 - x[:, 0]))), rng.random((4, n)) < 0.7
    data = survival(x, t, observed)
    found = data.maximum.estimate
    fit = data.maximise(np.arange(4), found.value, steps=0)
    for at in range(4):
        ranks = np.unique(t[at], return_inverse=True)[1] + 1.0
        theirs = sm.PHReg(ranks, x[at].T - 1000, observed[at], ties="efron").fit()
        np.testing.assert_allclose(
            [found.value[at], found.se[at]], [theirs.params, theirs.bse], 1e-6
        )
        assert fit.log_likelihood[at] == pytest.approx(theirs.llf)


@pytest.mark.parametrize("covariates", [["arm"], ["arm", "age"]])
@pytest.mark.parametrize("is_tied", [False, True])
def test_cox_with_late_entry_matches_statsmodels(covariates, is_tied):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"arm": rng.integers(2, size=70), "age": rng.normal(size=70)})
    entry, stay = rng.uniform(0, 6, 70), rng.exponential(3 * np.exp(-data.arm))
    data["start"] = np.floor(entry) if is_tied else entry
    data["stop"] = data.start + (np.ceil(stay) if is_tied else stay)
    data["died"] = rng.random(70) < 0.8
    options = {"response": "stop", "covariates": covariates, "event": "died", "entry": "start"}
    found = estimate("cox", data, **options)
    found = found if len(covariates) > 1 else {"arm": found}
    # statsmodels takes a row to be at risk at its entry too, where R and simstudy do not.
    theirs = sm.PHReg(data.stop, data[covariates], data.died, data.start + 1e-9, ties="efron").fit()
    np.testing.assert_allclose(
        [numbers(found), numbers(found, "se")], [theirs.params, theirs.bse], 1e-6
    )


def test_a_huge_hazard_that_enters_late_leaves_the_earlier_risk_sets_exact():
    """A row that dies first in its risk set, with a hazard e⁶⁰ times the others', adds nothing."""
    late = pd.DataFrame({"time": [10], "died": [1], "group": [-250], "start": [9.5]})
    data = pd.concat([TEN.assign(start=0), late])
    found = estimate("cox", data, response="time", covariates="group", event="died", entry="start")
    assert (found.value, found.se) == pytest.approx((-0.2468507, 0.7760386), abs=1e-7)


LATE_ENTRY = [
    "arm ~ bernoulli(0.5)",
    "start ~ uniform(0, 0.2 + 2 * arm)",
    "end ~ exponential(0.3)",
    "t ~ censored(truncated(exponential(exp(b * arm)), lower=start), upper=end)",
]
COX = {"use": "cox", "response": "t", "covariates": "arm", "target": "b"}


def test_cox_and_mle_allow_for_the_late_entry_of_truncated_times():
    """A quarter of one arm is censored before its entry, and says nothing of the hazard."""
    naive = COX | {"name": "naive", "entry": 0}
    results = study(LATE_ENTRY, {"b": 0.5}, 1000, [COX, "mle", naive], replications=200)
    for name in ("cox", "mle"):
        assert_agrees(row(results, "bias", estimator=name), 0, source_error=0.005)  # of order 1/n
    assert row(results, "bias", estimator="naive").value < -0.5


@pytest.mark.parametrize("response", ["log(t)", "years"])
def test_cox_asks_for_the_entry_of_times_that_are_computed_from_truncated_ones(response):
    entry = COX | {"response": response, "event": "observed(t)"}
    with pytest.raises(InputError, match="cox needs `entry`"):
        study([*LATE_ENTRY, "years = t / 12"], {"b": 0.5}, 20, [entry])


@pytest.mark.parametrize("test", ["lr", "score"])
def test_the_tests_of_two_groups_follow_from_statsmodels_likelihood(test):
    theirs, origin = sm.PHReg(TEN.time, TEN[["group"]], TEN.died, ties="efron"), np.zeros(1)
    statistics = {
        "lr": 2 * (theirs.fit().llf - theirs.loglike(origin)),
        "score": (theirs.score(origin) ** 2 / -theirs.hessian(origin)).item(),
    }
    found = estimate("cox", TEN, response="time", covariates="group", event="died", test=test)
    assert found.p_value == pytest.approx(chi2.sf(statistics[test], 1))


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("p", [1, 2])
def test_a_monotone_partial_likelihood_is_found_as_a_linear_program_finds_it(p, is_late):
    rng = np.random.default_rng(p)
    x = np.stack([rng.random((80, 6)) < 0.5, rng.normal(size=(80, 6))][:p], 1) * 1.0
    t, observed = np.ceil(rng.exponential(3, (80, 6))), rng.random((80, 6)) < 0.6
    entries = np.floor(t * rng.random((80, 6))) if is_late else np.zeros((80, 6))
    found = survival(x, t, observed, *([entries] if is_late else [])).maximum.estimate
    for at in range(80):
        at_risk = (entries[at] < t[at, :, None]) & (t[at, :, None] <= t[at])
        gaps = [x[at, :, at_risk[i]] - x[at, :, i] for i in np.flatnonzero(observed[at])]
        reason = next((why for why, where in found.failures.items() if where[at]), None)
        if not gaps or np.linalg.matrix_rank(gaps := np.vstack(gaps)) < p:
            assert reason == (SINGULAR if len(gaps) else NO_EVENTS)
            continue
        rise = linprog(gaps.sum(0), gaps, np.zeros(len(gaps)), bounds=(-1, 1))
        assert reason == (MONOTONE if rise.fun < -1e-9 else None)
        if reason and p == 1:
            assert found.value[at, 0] == rise.x[0] * np.inf
    assert found.failures[MONOTONE].sum() > 5


def test_ols_on_formulas_of_columns_matches_statsmodels():
    data = table()
    found = estimate("ols", data, response="y", covariates=["a", "my b", "a * `my b`"], se="hc3")
    x = np.column_stack([np.ones(60), data.a, data["my b"], data.a * data["my b"]])
    theirs = sm.OLS(data.y, x).fit(cov_type="HC3")
    assert list(found) == ["intercept", "a", "my b", "a * `my b`"]
    np.testing.assert_allclose([numbers(found), numbers(found, "se")], [theirs.params, theirs.bse])


def test_a_polynomials_predictions_match_statsmodels():
    data, at = table(), np.array([-1, 0.5])
    found = estimate("ols", data, response="y", covariates="a", degree=3, at=at)
    theirs = sm.OLS(data.y, np.vander(data.a, 4)).fit().get_prediction(np.vander(at, 4))
    np.testing.assert_allclose(numbers(found), theirs.predicted_mean)
    np.testing.assert_allclose(numbers(found, "lower"), theirs.conf_int()[:, 0])


def test_ridge_solves_its_normal_equations():
    data = table()
    found = estimate("ridge", data, response="y", covariates="a", penalty=9, intercept=False)
    assert found.value == pytest.approx(data.a @ data.y / (data.a @ data.a + 9))


def test_firth_adds_a_half_to_each_cell_of_a_two_by_two_table():
    data = {"x": [0, 0, 0, 0, 1, 1, 1, 1], "y": [0, 0, 1, 1, 1, 1, 1, 1]}
    found = estimate("firth", data, response="y", covariates="x")
    assert numbers(found) == pytest.approx([0, np.log(4.5 / 0.5)], abs=1e-8)


def test_firths_profile_interval_and_test_match_logistf():
    data = {"x": [0, 0, 0, 0, 1, 1, 1, 1], "y": [0, 0, 1, 1, 1, 1, 1, 1]}
    found = estimate("firth", data, response="y", covariates="x", interval="profile", test="lr")[
        "x"
    ]
    expected = -0.75493, 7.28337, 0.15372
    assert (found.lower, found.upper, found.p_value) == pytest.approx(expected, abs=2e-5)


def test_cox_tests_and_profile_interval_follow_from_statsmodels_likelihood():
    data = TEN.assign(age=[3, 1, 4, 1, 5, 9, 2, 6, 5, 3])
    theirs = sm.PHReg(data.time, data[["group", "age"]], data.died, ties="efron")
    top, origin = theirs.fit().llf, np.zeros(2)

    def deviance(group):
        best = minimize_scalar(lambda age: -theirs.loglike(np.array([group, age])), (-1, 0))
        return 2 * (top + best.fun)

    entry = {"response": "time", "covariates": ["group", "age"], "event": "died"}
    found = estimate("cox", data, **entry, interval="profile", test="lr")["group"]
    assert [deviance(found.lower), deviance(found.upper)] == pytest.approx([chi2.ppf(0.95, 1)] * 2)
    assert found.p_value == pytest.approx(chi2.sf(deviance(0), 1))
    joint = estimate("cox", data, **entry, test="score", hypothesis=["group == 0", "age == 0"])
    score = theirs.score(origin)
    statistic = score @ np.linalg.solve(-theirs.hessian(origin), score)
    assert joint.p_value == pytest.approx(chi2.sf(statistic, 2))


def test_a_monotone_likelihood_keeps_its_likelihood_ratio_test():
    """With two subjects the likelihood rises from 1/2 to 1 in every data set."""
    entry = {"use": "cox", "response": "t", "covariates": "arm", "target": "b", "test": "lr"}
    model = ["arm = i", "t ~ exponential(exp(b * arm))"]
    found = study(model, {"b": 0}, 2, [entry], replications=20).estimates()
    assert np.isinf(found.value).all()
    np.testing.assert_allclose(found.p_value, chi2.sf(2 * np.log(2), 1), 1e-5)


def test_fit_reads_censored_times_from_a_file_and_resamples_its_rows(tmp_path):
    rows = [f"{t}{'' if died else '+'},{group},x" for t, died, group in TEN.to_numpy()]
    path = write(tmp_path, trial_csv="\n".join(["time,group,note", *rows]))
    entry = {"use": "cox", "response": "time", "covariates": "group"}
    fitted = simstudy.fit(path, entry, replications=100, jobs=1)
    assert fitted.table.estimate[0] == pytest.approx(-0.2468507, abs=1e-7)
    assert "drawn from the rows" in " ".join(repr(fitted).split())


def test_the_jackknife_leaves_out_whole_rows():
    data = table(20)
    found = estimate("jackknife", data, of={"use": "ols", "response": "y", "covariates": "a"})
    slopes = [np.polyfit(data.a.drop(i), data.y.drop(i), 1)[0] for i in range(20)]
    assert found["a"].se == pytest.approx(np.sqrt(19 * np.var(slopes)))


@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("cox", TEN, {}, "cox needs `event`"),
        ("cox", TEN, {"event": "died + 1"}, "must be 1 for an event"),
        ("cox", TEN, {"event": "group"}, "monotone"),
        ("cox", TEN, {"event": "died", "entry": "2 + group"}, "not after its `entry`"),
        ("ols", TEN, {"covariates": "gruop"}, "did you mean 'group'"),
        ("ols", TEN, {"covariates": "mean(group)"}, "one number for each row"),
        ("ols", TEN.where(TEN != 15), {}, "missing or infinite"),
        ("firth", TEN, {}, "not 0 or 1"),
    ],
)
def test_data_that_cannot_be_fitted_are_refused(name, data, options, message):
    with pytest.raises(SimstudyError, match=message):
        estimate(name, data, **{"response": "time", "covariates": "group", **options})


def test_a_python_model_that_returns_a_data_frame_has_regressions_and_formulas(tmp_path):
    model = """
        import numpy as np
        import pandas as pd

        def simulate(rng, n, effect):
            arm = np.arange(n) % 2 == 1
            return pd.DataFrame({"arm": arm, "y": effect * arm + rng.normal(size=n), "site": "a"})
    """
    config = """
        model: mine.py:simulate
        params: {effect: 2}
        sample_sizes: 10
        replications: 400
        truth: {arm: effect}
        estimators:
          - {use: ols, response: y, covariates: arm, target: arm}
          - {name: gap, formula: "mean(y[arm == 1]) - mean(y[arm == 0])", target: arm}
        claims: ["same(ols, gap)"]
    """
    results = simstudy.run(write(tmp_path, mine_py=model, s_yaml=config), jobs=1)
    assert_agrees(row(results, "mse", estimator="ols"), 2 / 5)
    assert list(results.claims.verdict) == ["supported"]


def test_a_model_of_single_numbers_has_no_regressions(tmp_path):
    with pytest.raises(InputError, match="unknown normal estimator 'cox'"):
        estimate("cox", [1, 2, 3])
