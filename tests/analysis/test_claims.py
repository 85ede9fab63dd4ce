import re

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy.analysis import cells
from simstudy.errors import InputError
from simstudy.formula import parse, unparse
from tests.analysis.given import analysed
from tests.calibration import calibrate_claims
from tests.support import row, study

NORMAL = ("normal", {"mu": 0, "sigma": [1, 2]})
ESTIMATORS = ["mean", "median", "mle", "var_mle", "var_unbiased"]
Z = stats.norm.isf(0.0005)
RNG = np.random.default_rng(0)
A, NOISE = RNG.normal(size=(2, 20_000))

THEOREMS = [
    ("unbiased(var_unbiased)", "supported"),
    ("unbiased(var_mle)", "refuted"),
    ("unbiased(mle)", "refuted"),
    ("unbiased(mle.mu) and unbiased(mean)", "supported"),
    ("−sigma²/n == bias(var_mle)", "supported"),
    ("bias(var_mle) == -truth(var_mle) / (n - 1)", "refuted"),
    ("mean(var_mle) == (n - 1) / n * sigma^2", "supported"),
    ("0 > bias(var_mle)", "supported"),
    ("bias(var_mle) >= 0", "refuted"),
    ("mse(var_mle) < mse(var_unbiased)", "supported"),
    ("mse(var_unbiased) <= mse(var_mle)", "refuted"),
    ("relative_efficiency(var_unbiased) < 1", "supported"),
    ("mse(mle) == bias(mle)^2 + variance(mle)", "supported"),
    ("variance(var_mle) == (1 - 1 / n)^2 * variance(var_unbiased)", "supported"),
    ("mse(median) > mse(mean)", "supported"),
    ("sum(mse(mle)) == 2 * mean(mse(mle))", "supported"),
    ("0.94 < coverage(mean) < 0.96", "supported"),
    ("coverage(mle) == 0.95", "refuted"),
    ("failure_rate(mle) == 0", "supported"),
    ("median_bias(var_unbiased) < 0", "supported"),
    ("same(mean, mle.mu)", "supported"),
    ("same(var_mle, var_unbiased)", "refuted"),
    ("bias(mean) / bias(median) < 20", "inconclusive"),
    ("consistent(mean)", "inconclusive"),
    ({"claim": "unbiased(mean)", "when": "n > 1000"}, "inconclusive"),
    ({"claim": "unbiased(var_mle)", "when": "sigma == 1", "within": 0.3}, "supported"),
    ({"claim": "unbiased(var_mle)", "within": "sigma^2 / (2 * n)"}, "refuted"),
    ({"claim": "mean(var_mle) == sigma^2", "when": "n == 20", "within": "10%"}, "supported"),
    ({"claim": "mean(var_mle) == sigma^2", "when": "n == 20", "within": "2%"}, "refuted"),
]


@pytest.fixture(scope="module")
def normal():
    claims = [claim for claim, _ in THEOREMS]
    return study(*NORMAL, [5, 20], ESTIMATORS, claims=claims, replications=50_000)


@pytest.mark.parametrize("at", range(len(THEOREMS)), ids=[str(each[0]) for each in THEOREMS])
def test_verdicts_agree_with_normal_theory(normal, at):
    claim = normal.claims.iloc[at]
    assert claim.verdict == THEOREMS[at][1], claim.finding
    assert claim.finding.startswith(f"{claim.verdict}: ")


def test_a_finding_names_the_deciding_cell_and_its_numbers_are_the_summarys(normal):
    pattern = r"refuted: at n=5, sigma=\d the bias is −0\.\d+ ± 0\.\d+, not 0"
    assert re.match(pattern, normal.claims.finding[1])
    evidence = normal.claim_cells.query("number == 2")
    summary = normal.summary.query("estimator == 'var_mle' and measure == 'bias'")
    assert evidence[["left", "mcse"]].to_numpy() == pytest.approx(summary[["value", "mcse"]].values)
    assert normal.claims.bound[1] == -evidence.lower.min()


def test_a_supported_equality_gives_the_predicted_value(normal):
    assert normal.claims.finding[4].endswith(", against a predicted −0.8")


def test_the_tables_have_their_columns_without_claims():
    results = study(*NORMAL, 5, replications=10)
    assert {"claim", "verdict", "expected", "bound", "finding"} <= set(results.claims)
    assert results.claims.empty and "difference" in results.claim_cells


@pytest.mark.parametrize(
    ("claim", "terms"),
    [
        ("bias(b) > bias(a)", lambda a, b: b - a),
        ("mse(b) > mse(a)", lambda a, b: b * b - a * a),
        ("mae(b) - mse(a) > 0", lambda a, b: abs(b) - a * a),
    ],
)
def test_a_comparison_has_the_error_of_a_paired_t_test_on_the_common_replications(claim, terms):
    a, b = A.copy(), A + 0.1 * NOISE + 0.01
    a[:1000], b[500:2000] = np.nan, np.nan
    found = analysed({"a": a, "b": b}, [{"claim": claim, "given": "success"}])
    paired = terms(a, b)[2000:]
    (evidence,) = found.claim_cells.itertuples()
    assert (evidence.difference, evidence.mcse) == pytest.approx(
        (paired.mean(), stats.sem(paired)), rel=1e-4
    )
    assert evidence.lower <= paired.mean() - Z * stats.sem(paired)
    assert "10% of the replications failed" in found.claims.finding[0]


def test_a_sum_over_targets_has_the_error_of_the_summed_squares_however_it_is_read(monkeypatch):
    values = A + NOISE * np.arange(6)[:, None] / 5
    estimates, totals = {f"e.b[{j}]": x for j, x in enumerate(values)}, (values**2).sum(0)
    for together, kept in ((2**21, 2**24), (2 * len(A), 3 * len(A))):
        monkeypatch.setattr(cells, "READ_TOGETHER", together)
        monkeypatch.setattr(cells, "KEPT", kept)
        found = analysed(estimates, ["sum(mse(e.b)) > 1", "unbiased(e)"]).claim_cells
        expected = (totals.mean(), stats.sem(totals))
        assert (found.left[0], found.mcse[0]) == pytest.approx(expected, rel=1e-5)
        assert list(found.left[1:]) == pytest.approx(values.mean(1))


def test_a_rate_has_clopper_and_pearsons_limits_simultaneously_over_cases():
    x = np.where(np.arange(3000) < 7, 1.0, 0.0)
    found = analysed({"e.a": x, "e.b": x}, ["miss_rate(e) > 0"]).claim_cells
    z = stats.t.isf(0.001 / 2 / 2, 2999)
    expected = stats.binomtest(7, 3000).proportion_ci(1 - 2 * stats.norm.sf(z))
    assert (found.lower[0], found.upper[0]) == pytest.approx(tuple(expected), rel=1e-4)


def test_an_absolute_value_near_zero_does_not_borrow_the_precision_of_the_pairing():
    a = A - A.mean() - 0.002  # its true bias may well be +0.004, and that of b then -0.094
    (evidence,) = analysed(
        {"a": a, "b": a - 0.098}, ["abs(bias(b)) - abs(bias(a)) == 0.09"]
    ).claim_cells.itertuples()
    assert evidence.verdict != "refuted"


@pytest.mark.parametrize("shift", [0, 0.3, 1, 2, 6])
def test_an_absolute_value_reports_at_least_the_spread_of_the_folded_normal(shift):
    sigma = A.std(ddof=1) / np.sqrt(A.size)
    found = analysed(
        {"e": A - A.mean() + shift * sigma},
        ["abs(bias(e)) < 1", "size(e) < 1"],
        measures={"size": "abs(mean(value - truth))"},
    )
    in_summary = found.summary.query("measure == 'size'").mcse
    for mcse in (*found.claim_cells.mcse, *in_summary):
        assert 0.999 * stats.foldnorm(shift).std() < mcse / sigma < 1.001


def test_estimates_that_never_varied_settle_nothing_unless_they_are_the_truth():
    claims = ["unbiased(e)", "bias(e) < 0", "variance(e) == 1e-6"]
    assert set(analysed({"e": np.zeros(5000)}, claims, truth=1e-6).claims.verdict) == {
        "inconclusive"
    }
    assert analysed({"e": np.zeros(5000)}, claims).claims.verdict[0] == "supported"


@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_a_run_with_hardly_any_replications_is_inconclusive(count):
    claims = ["unbiased(a)", "mse(a) < mse(b)", "median_bias(a) == 0", "coverage(a) == 0.95"]
    claims += ["sum(bias(a)) == 0", "relative_efficiency(b) < 1", "failure_rate(a) == 0"]
    estimates = {"a": {"value": A[:count], "se": np.ones(count)}, "b": NOISE[:count]}
    assert set(analysed(estimates, claims, wanted=1000).claims.verdict) == {"inconclusive"}


def test_partial_runs_outside_estimates_and_varying_truths_get_verdicts():
    claims = ["mae(e) < 1", "mse(e) == 1", {"claim": "bias(e) < 1", "when": "scenario == given"}]
    found = analysed({"e": A + 5 * NOISE}, claims, truth=5 * NOISE, wanted=10**5).claims
    assert list(found.verdict) == ["supported", "supported", "supported"]
    assert "the run is partial" in found.finding[0]


def test_the_replications_that_a_finding_asks_for_settle_it():
    keys = {"claims": ["unbiased(var_unbiased)"]}
    finding = study(*NORMAL, 100, ["var_unbiased"], replications=1000, **keys).claims.finding[0]
    count = int(re.search(r"about ([\d,]+) replications", finding)[1].replace(",", ""))
    settled = study(*NORMAL, 100, ["var_unbiased"], replications=count, **keys)
    assert settled.claims.verdict[0] == "supported"
    assert count < 4 * Z**2 * 16 * 100 * 1.5  # 16·n·z² would make the interval just short enough


def test_a_vector_param_stands_for_the_entry_that_is_the_target():
    claims = ["variance(mle) == probs * (1 - probs) / n", "mean(mle.probs[1]) == probs[1]"]
    claims += ["sum(mean(mle)) == sum(probs)", "unbiased(mle)"]
    params = {"probs": [0.2, 0.8, 0]}
    results = study("multinomial", params, 10, ["mle"], claims=claims, replications=30_000)
    assert list(results.claims.verdict) == ["supported"] * 4
    assert list(results.claim_cells.right[:3]) == pytest.approx([0.016, 0.016, 0])


@pytest.mark.parametrize(
    ("when", "covered"),
    [
        ("scenario == waiting", ["waiting, rate=1", "waiting, rate=2"]),
        ("scenario == 'bell curve'", ["bell curve"]),
        ("model != exponential", ["bell curve"]),
        ("rate > 1", ["waiting, rate=2"]),
        ("rate < 2 or sigma == 1", ["bell curve", "waiting, rate=1"]),
    ],
)
def test_when_picks_among_scenarios_of_different_models(when, covered):
    scenarios = [
        {"name": "bell curve", "model": "normal", "params": {"mu": 0, "sigma": 1}},
        {"name": "waiting", "model": "exponential", "params": {"rate": [1, 2]}},
    ]
    claims = [{"claim": "unbiased(mle)", "when": when}, "bias(mle.rate) == rate / (n - 1)"]
    config = {"scenarios": scenarios, "sample_sizes": 6, "claims": claims, "replications": 30_000}
    results = simstudy.run(config, jobs=1)
    assert list(results.claim_cells.query("number == 1").scenario.unique()) == covered
    assert results.claims.verdict[1] == "supported"
    assert "1 case is not covered" in results.claims.finding[1]


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("unbiased(var_mel)", "unknown estimator 'var_mel'; did you mean 'var_mle'"),
        ("unbaised(mean)", "did you mean 'unbiased'"),
        ("bais(mean) == 0", "did you mean 'bias'"),
        ("E(mean^2) == 1", "E takes an estimator alone"),
        ("bias(mle.sigm) == 0", "did you mean 'sigma'"),
        ("bias(mean) == sigm", "did you mean 'sigma'"),
        ("coverage(median) > 0.9", r"coverage\(median\) needs an interval"),
        ("relative_bias(mean) == 0", "needs one truth that is not 0"),
        ("mse(mean) < mse(var_mle)", "whose truths differ"),
        ("mse(mle) < mse(mean)", "share no target"),
        ("var_mle < 1", "compares a measure"),
        ("bias(mean) < var_mle", "var_mle is an estimator"),
        ("bias(mean)", "states nothing"),
        ("bias(mean) = 0", "write == to compare"),
        ("bias(mean) != 0", "expect: refuted"),
        ("max(bias(mle)) < 1", r"leave out max\(\)"),
        ("rate(mean) == bias(mean)", "spans the sample sizes"),
        ("same(mean)", "two estimators"),
        ({"claim": "unbiased(mean)", "when": "n + 1"}, "must be a condition"),
        ({"claim": "unbiased(mean)", "when": "sigm > 1"}, "did you mean 'sigma'"),
        ({"claim": "unbiased(mean)", "when": "model == norml"}, "did you mean 'normal'"),
        ({"claim": "unbiased(mean)", "within": "5%"}, "give a number"),
        ({"claim": "unbiased(mean)", "within": -1}, "cannot be below 0"),
        ({"claim": "unbiased(mean)", "expect": "refute"}, "did you mean 'refuted'"),
        ({"claim": "consistent(mean)", "within": 1}, "takes no `within`"),
    ],
)
def test_a_mistaken_claim_is_a_config_error_that_names_the_cause(claim, message):
    with pytest.raises(InputError, match=rf"\['claims'\]\[1\].*{message}"):
        study(*NORMAL, 5, ESTIMATORS, claims=["unbiased(mean)", claim])


@pytest.mark.parametrize(
    "text",
    [
        *("a - (b - c) / (d * e)", "(-a)^2 - -a^-b^c", "(a^b)^c * -(a + b)", "(a < b) == (c < d)"),
        *("not (a or b) and not c < d", "x[1:, ::2][-1] + [1e-7, 1e300][0]", "f(`a b`.c[0], 2)"),
    ],
)
def test_a_written_tree_parses_to_itself(text):
    assert parse(unparse(parse(text))) == parse(text)


@pytest.mark.parametrize("name", ["normal", "skewed", "rare"])
def test_wrong_verdicts_are_rare_over_seeds(name):
    """About 1,000 verdicts each, at a risk of 0.1%: more than 5 wrong has a chance under 0.1%."""
    _, true, false, _ = calibrate_claims.STUDIES[name]
    found = calibrate_claims.verdicts(name, 500 // len(true + false), (200, 2000))
    wrong = {(at, "refuted" if at < len(true) else "supported") for at in range(len(true + false))}
    assert found.total() > 900
    assert sum(count for (at, _, said), count in found.items() if (at, said) in wrong) <= 5


def test_a_bias_of_order_one_over_n_is_not_supported_for_want_of_precision():
    found = calibrate_claims.verdicts("n=1000", 10, (5000,))
    assert not [key for key in found if key[2] == "supported"]
    results = study("normal", {"mu": 0, "sigma": 1}, 1000, ["var_mle"], replications=5000)
    assert row(results, "bias").mcse * Z < row(results, "empirical_se").value / 10
