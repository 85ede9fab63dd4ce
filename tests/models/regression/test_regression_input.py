"""What a regression's config is told when it is wrong."""

import pytest

from simstudy.config.reader import read_study
from simstudy.errors import InputError
from tests.support import write

LINEAR, LOGISTIC, POISSON = "linear_regression", "logistic_regression", "poisson_regression"


def refusal(folder, model, params, entry="mle"):
    config = f"""
        model: {model}
        sample_sizes: 30
        params: {{coefs: [1, 2, 3], {params}}}
        estimators: [{entry}]
    """
    path = write(folder, x_csv="a,b,c\n" + "1,2,3\n" * 4, study_yaml=config)
    with pytest.raises(InputError) as caught:
        read_study(path)
    return str(caught.value)


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        ("binary", "it must be a map such as"),
        ("{rho: 0.5}", "use correlation"),
        ("{correlation: 1}", "below 1"),
        ("{correlation: -0.5}", "it must be above -0.5"),
        ("{correlation: [0, 0.5]}", "for a grid, list whole maps"),
        ("{correlation: [[1, 0], [0, 1]]}", "it must be 3 × 3"),
        ("{correlation: [[1, 0, 0], [0.5, 1, 0], [0, 0, 1]]}", "symmetric"),
        ("{correlation: [[1, 1, 0], [1, 1, 1], [0, 1, 1]]}", "not positive definite"),
        ("{binary: 0.1}", "a map from a covariate's position"),
        ("{binary: {3: 0.1}}", "there is no covariate 3"),
        ("{binary: {0: 3}}", "as {count: 3}"),
        ("{binary: {0: {count: 30}}}", "it must be below n"),
        ("{binary: {0: {count: n / 7}}}", "a whole number"),
        ("{file: x.csv}", "'columns' is missing"),
        ("{file: y.csv, columns: [a, b, c]}", "cannot be read"),
        ("{file: x.csv, columns: [a, b, d]}", "unknown column 'd'"),
        ("{file: x.csv, columns: [a, b, b]}", "listed twice"),
        ("{file: x.csv, columns: [a, b]}", "2 columns and 3 coefs"),
        ("{file: x.csv, columns: [a, b, c]}", "the file has 4 rows and n is 30"),
        ("{file: x.csv, columns: [a, b, c], correlation: 0.5}", "used as it stands"),
    ],
)
def test_bad_covariates_are_refused_with_their_line(tmp_path, covariates, message):
    text = refusal(tmp_path, LOGISTIC, f"covariates: {covariates}")
    assert message in text and "study.yaml:3" in text


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ("intercept: 0", "'sigma' is missing"),
        ("variance: 4", "use sigma"),
        ("sigma: 1, noise: {scale: 2}", "not both"),
        ("sigma: 1, intercept: 1e15", "lost in rounding"),
        ("sigma: 1, intercept: 1e200", "passes 1e150"),
        ("noise: 2", "use sigma"),
        ("noise: {model: student_t, df: 3}", "it belongs under params"),
        ("noise: {model: exponental}", "did you mean 'exponential'"),
        ("noise: {model: multinomial}", "a model of single numbers"),
        ("noise: {model: exponential, params: {scale: 2}}", "use rate"),
        ("noise: {model: exponential, params: {rate: [1, 2]}}", "for a grid"),
        ("noise: {model: uniform, params: {low: 2, high: 1}}", "low"),
        ("noise: {scale: '1 + x[0]'}", "at least 0 for every x"),
        ("noise: {scale: 'abs(x[3])'}", "index 3 is beyond 3 entries"),
        ("noise: {scale: 'abs(x)'}", "gives 3 numbers"),
        ("noise: {scale: 'abs(z)'}", "unknown name 'z'"),
        ("noise: {scale: 0}", "spread"),
    ],
)
def test_bad_noise_is_refused_with_its_line(tmp_path, params, message):
    text = refusal(tmp_path, LINEAR, params)
    assert message in text and "study.yaml:3" in text


def test_counts_too_large_to_draw_are_refused(tmp_path):
    assert "on the log scale" in refusal(tmp_path, POISSON, "intercept: 50")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("map", "'prior' is missing"),
        ("{use: map, prior: 2}", "[mean, sd]"),
        ("{use: map, prior: [0, 0]}", "it must be above 0"),
        ("{use: map, prior: [0, 1], intercept_prior: [0, 1]}", "no intercept"),
        ("{use: mle, fixed: {intercept: 0}}", "unknown coefficient 'intercept'"),
        ("{use: mle, fixed: {coefs: 0}}", "coefs has 1 entries here and 3 in the model"),
        ("{use: mle, fixed: {coefs: [0, 0, 0]}}", "no coefficient to estimate"),
        ("{use: mle, start: 0}", "it must be a map"),
        ("{use: gradient_ascent, step_size: 0}", "above 0"),
    ],
)
def test_bad_options_are_refused_with_their_line(tmp_path, entry, message):
    text = refusal(tmp_path, LOGISTIC, "", entry)
    assert message in text and "study.yaml:4" in text
