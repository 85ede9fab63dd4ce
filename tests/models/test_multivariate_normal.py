import numpy as np
import pytest
from scipy import stats

from simstudy.core.model import Block
from simstudy.core.streams import Stream
from simstudy.errors import InputError
from simstudy.models.multivariate.multivariate_normal import MODEL
from tests.support import assert_agrees, bound, row, study


def fit(entry, x):
    return bound(MODEL.name, MODEL.example, len(x), entry)[1].fit(Block(x[None]), Stream("test"))


def test_estimates_are_numpys_and_the_correlations_interval_is_scipys():
    x = np.random.default_rng(0).normal(size=(15, 3)) @ np.tri(3) + 1e6
    upper = np.triu_indices(3)
    assert fit("mle", x).value[0] == pytest.approx([*x.mean(0), *np.cov(x.T, ddof=0)[upper]], 1e-9)
    assert fit("cov_unbiased", x).value[0] == pytest.approx(np.cov(x.T)[upper])
    assert fit("mean", x).se[0] == pytest.approx(stats.sem(x))
    ours, theirs = fit("correlation", x), stats.pearsonr(x[:, 0], x[:, 2])
    found = [each[0, 1] for each in (ours.value, ours.lower, ours.upper)]
    assert found == pytest.approx([theirs.statistic, *theirs.confidence_interval()])


def test_the_mle_of_cov_has_bias_minus_cov_over_n_and_warns_when_singular():
    results = study(MODEL.name, MODEL.example, [3, 8], replications=50_000)
    for n in (3, 8):
        for i, j in zip(*np.triu_indices(3), strict=True):
            found = row(results, "bias", n=n, target=f"cov[{i},{j}]")
            assert_agrees(found, -MODEL.example["cov"][i][j] / n)
            assert found.warned == (50_000 if n == 3 else 0)
        assert row(results, "bias", n=n, target="mean[0]").warned == 0


def test_james_stein_has_a_total_mse_of_2_against_10():
    params = {"mean": "repeat(0, 10)", "cov": "diag(repeat(1, 10))"}
    results = study(MODEL.name, params, 1, ["james_stein", {"use": "mle", "target": "mean"}])
    for name, expected in {"james_stein": 2, "mle": 10}.items():
        losses = (results.estimates(name).value.to_numpy().reshape(10, -1) ** 2).sum(0)
        assert abs(losses.mean() - expected) < 4 * stats.sem(losses)
        rows = results.summary.query("measure == 'mse' and estimator == @name")
        assert rows.theory.sum() == pytest.approx(expected)


@pytest.mark.parametrize("sigma", [2, 1.5])
def test_james_steins_theory_holds_away_from_zero_and_with_a_wrong_sigma(sigma):
    params = {"mean": [2, -1, 0, 0, 0, 0.5, 0, 1], "cov": "diag(repeat(4, 8))"}
    results = study(
        MODEL.name, params, 3, [{"use": "james_stein", "sigma": sigma}], replications=5e4
    )
    for _, found in results.summary.query("measure in ['bias', 'mse']").iterrows():
        assert_agrees(found, found.theory)


@pytest.mark.parametrize(
    ("mean", "cov", "entry", "message"),
    [
        ([0, 0], [[1, 2], [2, 1]], "mle", "positive definite, and its least eigenvalue is -1"),
        ([0, 0], [[1, 1], [1, 1]], "mle", "positive definite"),
        ([0, 0], [[1, 0.5], [0.2, 1]], "mle", "must be symmetric"),
        ([0, 0], [[1, 0], [0, -1]], "mle", r"cov\[1,1\] is -1; a variance must be above 0"),
        ([1e20, 0], [[1, 0], [0, 1]], "mle", "rounding"),
        ([0, 0, 0], [[1, 0], [0, 1]], "mle", "it must be 3 × 3"),
        ([0, 0], [[1, 0], [0, 1]], "james_stein", "at least 3 dimensions"),
        ([0, 0, 0], "diag([4, 4, 4])", "james_stein", "option `sigma`"),
        ([0], [[1]], "correlation", "at least two dimensions"),
    ],
)
def test_bad_input_is_refused_with_the_rule(mean, cov, entry, message):
    with pytest.raises(InputError, match=message):
        bound(MODEL.name, {"mean": mean, "cov": cov}, 10, entry)
