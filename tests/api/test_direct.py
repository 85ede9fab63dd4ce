import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import simstudy

X = [0.1, 0.3, 0.5, 0.9, 1.4, 2.2, 3.5, 6.0]


def test_estimators_on_ones_own_array_equal_scipys():
    mean = simstudy.estimate("mean", X, level=0.9)
    expected = stats.ttest_1samp(X, 0).confidence_interval(0.9)
    assert (mean.lower, mean.upper) == pytest.approx(expected)
    assert simstudy.estimate("trimmed_mean", X, cut=0.25).value == pytest.approx(
        stats.trim_mean(X, 0.25)
    )
    assert simstudy.estimate("var_unbiased", 1e9 + np.array([4, 7, 13, 16])).value == 30
    fitted = simstudy.estimate("mle", X, model="gamma")
    assert [each.value for each in fitted.values()] == pytest.approx([0.913395, 2.039097], rel=1e-6)


def test_counts_and_regression_data_are_taken_as_their_models_draw_them():
    shares = simstudy.estimate("mle", [1, 3], model="multinomial", params={"probs": [0.5, 0.5]})
    assert [each.value for each in shares.values()] == [0.25, 0.75]
    x, params = np.arange(8.0)[:, None], {"intercept": 0, "coefs": [0], "sigma": 1}
    ols = simstudy.estimate("ols", (x, X), model="linear_regression", params=params)
    reference = sm.OLS(X, sm.add_constant(x)).fit()
    assert [each.se for each in ols.values()] == pytest.approx(reference.bse)


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (("meen", X), {}, "did you mean 'mean'"),
        (("mean", [1, np.nan]), {}, "missing values"),
        (("mean", ["a"]), {}, "arrays of numbers"),
        (("mean", [X, X]), {}, "takes data of shape"),
        (("mle", [1, -2]), {"model": "exponential"}, "cannot give the value -2"),
        (("sd", [1]), {}, "needs n of at least 2"),
    ],
)
def test_unsuitable_input_is_named(arguments, options, words):
    with pytest.raises(simstudy.SimstudyError, match=words):
        simstudy.estimate(*arguments, **options)
