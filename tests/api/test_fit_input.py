"""What `fit` takes as data, and what stands for a model in Python."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from simstudy import InputError
from tests.support import assert_agrees, row, study


def fit(data, model, column=None, **keys):
    return simstudy.fit(data, model, column, replications=200, jobs=1, **keys)


@pytest.mark.parametrize("form", [list, np.array, pd.Series, lambda x: pd.DataFrame({"wait": x})])
def test_an_array_needs_no_column(form):
    assert fit(form([1, 2, 5]), "exponential").table.estimate.tolist() == pytest.approx([3 / 8])


@pytest.mark.parametrize(
    "tosses", ["H T h H", "tails Heads heads heads", "no yes yes yes", "F T T T", "0 1 1 1"]
)
def test_a_coin_may_be_written_in_words(tmp_path, tosses):
    (tmp_path / "a.csv").write_text("\n".join(["toss", *tosses.split(), "NA"]))
    found = fit(tmp_path / "a.csv", "coin", "toss", drop_missing=True)
    assert found.table.estimate.tolist() == [0.75]


@pytest.mark.parametrize("faces", [(1, 2, 6), (0, 1, 2), ("blue", "green", "red")])
def test_a_dies_faces_get_their_shares(faces):
    found = fit([faces[at] for at in (2, 0, 2, 1, 2, 2, 0, 2)], "die")
    assert found.table.param.tolist() == [f"P({face})" for face in faces]
    shares = np.array([2, 1, 5]) / 8
    assert found.table.estimate.tolist() == pytest.approx(shares)
    assert found.table.se.tolist() == pytest.approx(np.sqrt(shares * (1 - shares) / 8))
    assert found.log_likelihood == pytest.approx(8 * shares @ np.log(shares))


@pytest.mark.parametrize(
    ("data", "model", "message"),
    [
        (["H", "T", "edge"], "coin", "row 3: x is 'edge'; a coin's sides are"),
        (["H", "T", "F"], "coin", "row 3: x is 'F'"),
        (["T", "T"], "coin", "tails or true"),
        (["H", None], "coin", "row 2: x is empty; a value is missing"),
        ([0, 1, 2], "coin", "row 3: x is 2"),
        ([3, 3], "die", "a die needs from 2 to 100 faces"),
        (np.ones((3, 2)), "normal", r"the shape \(3, 2\)"),
        ([], "normal", "no rows"),
        ({"a": [1, 2], "b": [3, 4]}, "normal", "name the `column`.*a, b"),
    ],
)
def test_data_that_the_model_cannot_give_are_refused(data, model, message):
    with pytest.raises(InputError, match=message):
        fit(data, model)


@pytest.mark.parametrize(
    "frozen", [stats.gamma(2, scale=3), stats.norm(1, 2), stats.binom(7, 0.3), stats.expon()]
)
def test_a_frozen_scipy_distribution_is_a_model(frozen):
    found = row(study(frozen, {}, 4, ["mean"], replications=2000), "variance")
    assert found.truth == pytest.approx(frozen.mean())
    assert_agrees(found, frozen.var() / 4)


def test_params_override_a_frozen_distributions_own():
    results = study(stats.norm(1, 2), {"loc": [3, 4]}, 4, ["mean"], replications=2)
    assert set(results.summary.truth) == {3, 4}


def test_a_scenarios_own_distribution_inherits_nothing_from_a_frozen_one():
    scenarios = [{"name": "a"}, {"name": "b", "model": stats.expon()}]
    results = study(stats.expon(5, 2), {}, 4, ["mean"], replications=2, scenarios=scenarios)
    assert results.summary.groupby("scenario").truth.first().tolist() == pytest.approx([7, 1])


def test_a_first_toss_is_not_taken_for_a_header(tmp_path):
    (tmp_path / "a.csv").write_text("T\nH\nH\n")
    with pytest.raises(InputError, match="no header"):
        fit(tmp_path / "a.csv", "coin", "T")


def test_fit_takes_the_family_of_a_scipy_distribution():
    x = [0.3, 1.1, 2.6, 4.0]
    for model in stats.norm, stats.norm(5, 5):
        assert fit(x, model).table.estimate.tolist() == pytest.approx(stats.norm.fit(x))


def test_a_distribution_of_ones_own_is_not_taken_for_scipys():
    own = stats.rv_discrete(name="poisson", values=([0, 1], [0.5, 0.5]))
    with pytest.raises(InputError, match="none of SciPy's named distributions"):
        study(own(), {}, 4)


@pytest.mark.parametrize("model", ["von_mises", "scipy.vonmises"])
def test_angles_in_degrees_are_refused(model):
    degrees = np.array([2, 350, 10, 25, 340, 5])
    with pytest.raises(InputError, match=r"row 2.*radians"):
        fit(degrees, model)
    with pytest.raises(InputError, match=r"350.*radians"):
        simstudy.estimate("mle", degrees, model=model)
    direction = np.angle(np.exp(1j * np.radians(degrees)).sum())
    assert pytest.approx(direction) in fit(np.radians(degrees), model).table.estimate.tolist()


@pytest.mark.parametrize("first", [0, -np.pi])
def test_angles_are_compared_with_their_fit_on_one_turn(first):
    angles = stats.vonmises(8).ppf((np.arange(60) + 0.5) / 60) + np.pi
    found = fit((angles - first) % (2 * np.pi) + first, "von_mises")
    expected, observed = found.figures["fit"].axes[1].lines[-1].get_data()
    np.testing.assert_allclose(observed, expected, atol=0.1)
