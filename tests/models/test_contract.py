"""What every model in the registry, and every estimator of each, must do.

A new model is picked up by itself. Unless it is a distribution, which tests/distributions/ checks
against SciPy, it needs a line in `PIVOTS`. A required option of its estimators needs an example in
`OPTIONS`.
"""

import contextlib
import math
from dataclasses import replace
from functools import cache
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from scipy import stats

from simstudy import models
from simstudy.catalogue.methods import methods_of
from simstudy.core.model import Block, Cell, DataKind
from simstudy.core.params import REQUIRED, Scope, read_all
from simstudy.core.streams import Stream
from simstudy.estimators.general import FOR_SINGLE_NUMBERS
from simstudy.formula import Formula
from tests.support import bound, study

CONFIGS = Path(__file__).parents[2] / "configs"  # where the files in examples are
N, ROWS = 60, 12
FIELDS = ("value", "se", "lower", "upper", "p_value")


def _predictor(data, params):
    return params["intercept"] + data.x @ params["coefs"]


def _whitened(x, params):
    root = np.linalg.cholesky(params["cov"])
    return stats.norm(), np.linalg.solve(root, (x - params["mean"]).swapaxes(1, 2))


def _mixture(x, params):
    parts = zip(params["means"], params["sigmas"], strict=True)
    parts = [stats.Normal(mu=mu, sigma=sigma) for mu, sigma in parts]
    return stats.uniform(), stats.Mixture(parts, weights=params["weights"]).cdf(x)


def _poisson_lognormal(x, params):
    z, k = np.linspace(-7, 7, 701)[:, None], np.arange(1000)
    chances = (
        stats.norm.pdf(z) * stats.poisson.pmf(k, np.exp(params["mu"] + params["sigma"] * z))
    ).sum(0)
    chances, x = chances / chances.sum(), x.astype(int)
    return stats.uniform(), chances.cumsum()[x] - np.random.default_rng(0).random(
        x.shape
    ) * chances[x]


def _wet_given_rain(x, params):
    return stats.bernoulli(params["nodes"]["wet"]["table"][x[..., 0], 1]), x[..., 1]


# (data, params) → a SciPy distribution, and independent numbers that must follow it.
PIVOTS = {
    "bayes_net": _wet_given_rain,
    "gaussian_mixture": _mixture,
    "linear_regression": lambda d, p: (stats.norm(_predictor(d, p), p["sigma"]), d.y),
    "logistic_regression": lambda d, p: (stats.bernoulli(1 / (1 + np.exp(-_predictor(d, p)))), d.y),
    "multinomial": lambda x, p: (stats.binom(N, p["probs"][1]), x[:, 1]),
    "multivariate_normal": _whitened,
    "neyman_scott": lambda x, p: (stats.norm(0, p["sigma"] * 2**0.5), x[..., 0] - x[..., 1]),
    "poisson_lognormal": _poisson_lognormal,
    "poisson_regression": lambda d, p: (stats.poisson(np.exp(_predictor(d, p))), d.y),
}

# By "model.estimator", or else by estimator.
OPTIONS = {
    "bayes_net.map": {"prior": 2},
    "bayes_net.posterior_mean": {"prior": 0.5},
    "categorical.map": {"prior": [3, 2, 1]},
    "categorical.posterior_mean": {"prior": 0.5},
    "james_stein": {"sigma": 1},
    "map": {"prior": [3, 2]},
    "multinomial.map": {"prior": [3, 2, 1]},
    "multinomial.posterior_mean": {"prior": 0.5},
    "normal.map": {"prior": [0, 1, 2, 3]},
    "normal.posterior_mean": {"prior": [0, 1], "fixed": {"sigma": 2}},
    "posterior_mean": {"prior": [0.5, 2]},
    "ridge": {"penalty": 2},
}


def entry_of(model, name):
    options = OPTIONS.get(f"{model.name}.{name}", OPTIONS.get(name, {}))
    declared = methods_of(model)[name].options
    if "log_prior" in declared and "prior" not in declared:
        options = {"log_prior": f"-{next(iter(model.params))}^2 / 10"}
    if "assume" in declared and declared["assume"].default is REQUIRED:
        options = {"assume": "normal"}
    if name in ("bootstrap", "jackknife"):
        options = {"of": model.usual[0] if model.usual else "mean"}
        options |= {"resamples": 30} if name == "bootstrap" else {}
    return {"use": name, **options}


MODELS = [models.find(name) for name in models.names()]
# The estimators of any single numbers run the same code on every model, so a few stand for all.
STAND_FOR_ALL = ("normal", "bernoulli", "cauchy", "empirical", "gaussian_mixture")
PAIRS = [
    (model.name, name)
    for model in MODELS
    for name in methods_of(model)
    if name not in FOR_SINGLE_NUMBERS or model.name in STAND_FOR_ALL
]


def models_where(condition):
    chosen = [model for model in MODELS if condition(model)]
    return pytest.mark.parametrize("model", chosen, ids=lambda model: model.name)


every_model = models_where(lambda model: True)
every_estimator = pytest.mark.parametrize(("model", "name"), PAIRS)


def cell_of(model, n=N, nudge=lambda name, value: value):
    given = read_all(model.params, model.example, Scope({"n": n}, CONFIGS))
    given = {name: nudge(name, value) for name, value in given.items()}
    return Cell(model, model.prepare(given, n) if model.prepare else given, n)


def nudged(value, size, rng):
    """Its real numbers moved at random. Chances still sum to 1, and matrices stay symmetric."""
    if isinstance(value, dict):
        return {key: nudged(each, size, rng) for key, each in value.items()}
    if isinstance(value, float):
        return value + size * rng.uniform(-1, 1) * (abs(value) or 1)
    if not isinstance(value, np.ndarray) or value.dtype != float:
        return value
    moved = value + size * rng.uniform(-1, 1, value.shape) * np.where(value, abs(value), 1)
    if (value >= 0).all() and np.allclose(value.sum(-1), 1):
        return moved / moved.sum(-1, keepdims=True)
    if value.ndim > 1 and np.array_equal(value, value.swapaxes(-1, -2)):
        return (moved + moved.swapaxes(-1, -2)) / 2
    return moved


def arrays(block):
    return list(block.data) if isinstance(block.data, tuple) else [block.data]


def mapped(function, *blocks):
    """A block with `function` applied to each of its arrays, the hidden ones too."""

    def apply(*parts):
        if isinstance(parts[0], dict):
            return {key: apply(*[part[key] for part in parts]) for key in parts[0]}
        if isinstance(parts[0], tuple):
            return type(parts[0])(*map(apply, *parts))
        return function(*parts)

    hidden = apply(*[dict(each.hidden) for each in blocks])
    return Block(apply(*[each.data for each in blocks]), hidden)


class Case:
    """One estimator of one model, with a block of data and its estimates."""

    def __init__(self, model, name):
        self.model = models.find(model)
        self.entry = entry_of(self.model, name)
        with contextlib.chdir(CONFIGS):
            judged = self.entry | {"truth": 0} if name in FOR_SINGLE_NUMBERS else self.entry
            self.cell, self.estimator = bound(model, self.model.example, N, judged)
        self.block = self.cell.draw(Stream("data"), ROWS)
        self.fields = self.fit(self.block)

    def fit(self, block, estimator=None, stream="fit", position=0):
        """The fields of its estimate, each rows × targets, and NaN where it failed."""
        estimator = estimator or self.estimator
        shape = (block.rows, len(estimator.targets))

        def full(numbers):
            return np.broadcast_to(np.transpose(numbers), shape[::-1]).T

        with np.errstate(all="ignore"):
            estimate = estimator.fit(block, Stream(stream, position))
        failed = np.any([np.zeros(shape), *map(full, estimate.failures.values())], axis=0)
        given = {name: getattr(estimate, name) for name in FIELDS}
        return {k: np.where(failed, np.nan, full(v)) for k, v in given.items() if v is not None}

    def assert_close(self, fields, rows=slice(None), slack=0):
        """To the solver's tolerance, taken as a thousandth of the spread between replications."""
        value = self.fields["value"]
        tolerance = 1e-3 * np.nanstd(value, axis=0) + 1e-9 * np.nanmax(abs(value), axis=0) + slack
        for name, expected in self.fields.items():
            found, expected = fields[name][rows], expected[rows]
            same = (found == expected) | (np.isnan(found) & np.isnan(expected))
            assert (same | (abs(found - expected) <= tolerance)).all(), name


case = cache(Case)


@every_model
def test_the_declaration_is_complete(model):
    assert models.find(model.name) is model
    assert model.about and all(param.about for param in model.params.values())
    assert set(model.usual) <= set(methods_of(model))
    assert not set(model.name_hints) & set(model.params)
    for name, method in methods_of(model).items():
        required = {key for key, option in method.options.items() if option.default is REQUIRED}
        assert method.about and required <= set(entry_of(model, name))
    cell = cell_of(model)
    assert cell.truths and model.execution.size(cell.params, N) >= 1
    assert not any(
        each <= 0 for each in (model.bound(cell.params, N) if model.bound else {}).values()
    )


@every_model
def test_data_have_rows_first_and_depend_on_the_stream_alone(model):
    cell = cell_of(model)
    first, again, later = (arrays(cell.draw(Stream("data", at), 5)) for at in (0, 0, 5))
    for part in first:
        assert len(part) == 5 and np.isfinite(part).all() and not part.flags.writeable
        assert (
            (part.sum(1) == N).all() if model.data_kind is DataKind.COUNTS else part.shape[1] == N
        )
    assert all(map(np.array_equal, first, again))
    assert not all(map(np.array_equal, first, later))


@models_where(lambda model: model.name in PIVOTS)
def test_the_sampler_follows_scipys_distribution(model):
    cell = cell_of(model)
    data = cell.draw(Stream("data"), 2000).data
    distribution, x = PIVOTS[model.name](data, cell.params)
    u = distribution.cdf(x)
    if hasattr(distribution.dist, "pmf"):
        u -= np.random.default_rng(0).random(x.shape) * distribution.pmf(x)
    u = u.ravel()
    assert stats.kstest(u, "uniform").pvalue > 6e-5  # 4 standard errors
    assert abs(np.corrcoef(u[1:], u[:-1])[0, 1]) < 4 / math.sqrt(u.size)


@models_where(lambda model: model.population)
def test_the_population_is_that_of_the_draws(model):
    cell = cell_of(model)
    x, population = cell.draw(Stream("data"), 4000).data.ravel(), cell.population
    half = 4 * 0.5 / math.sqrt(x.size)
    assert (x < population.median).mean() - half < 0.5 < (x <= population.median).mean() + half
    if math.isfinite(population.sd):
        squares = (x - population.mean) ** 2
        assert abs(x.mean() - population.mean) < 4 * stats.sem(x)
        assert abs(squares.mean() - population.sd**2) < 4 * stats.sem(squares)


def test_the_multinomials_likelihood_is_scipys_log_density():
    cell = cell_of(models.find("multinomial"))
    x = np.arange(len(cell.params["probs"]))
    found = Formula(cell.model.likelihood.log_density)({**cell.params, "x": x})
    np.testing.assert_allclose(found, stats.multinomial(1, cell.params["probs"]).logpmf(np.eye(3)))


@models_where(lambda model: model.score)
def test_the_score_has_mean_zero(model):
    cell = cell_of(model, 10)
    scores = model.score(cell.draw(Stream("data"), 20_000), cell.params)
    assert scores.ndim == 2 and len(scores) == 20_000
    assert (abs(scores.mean(0)) < 4 * stats.sem(scores)).all()
    assert np.linalg.matrix_rank(np.corrcoef(scores.T), 1e-8) == scores.shape[1]


@models_where(lambda model: model.score and model.bound)
def test_the_bound_is_the_variance_that_the_score_implies(model):
    """Moving the params by δ moves the mean score by −Iδ and a truth by g·δ, in any coordinates.

    So w = I⁻¹g solves a linear system, and the bound g·I⁻¹g is the variance of w·score. Estimating
    w adds an error, at most that of the variance and twice over, hence 3 times its mcse.
    """
    cell = cell_of(model)
    block, bounds = cell.draw(Stream("data"), 8000), model.bound(cell.params, N)
    targets = [target for target in cell.truths if bounds.get(target, math.nan) > 0]
    free = {target.partition("[")[0] for target in targets} & set(model.params) or model.params
    scores = model.score(block, cell.params)

    def moved(seed, size):
        rng = np.random.default_rng(seed)
        other = cell_of(model, N, lambda k, v: nudged(v, size, rng) if k in free else v)
        truths = other.truths
        return np.append(model.score(block, other.params).mean(0), [truths[k] for k in targets])

    step = 0.03 if model.name == "laplace" else 1e-5  # its score jumps, so many must be crossed
    slopes = [moved(seed, step) - moved(seed, -step) for seed in range(scores.shape[1] + 2)]
    shifts, changes = np.hsplit(np.array(slopes), [scores.shape[1]])
    squares = (scores @ np.linalg.lstsq(shifts, -changes)[0]) ** 2
    for target, found, mcse in zip(targets, squares.mean(0), stats.sem(squares), strict=True):
        assert abs(found - bounds[target]) < 4 * math.sqrt(3) * mcse, target


@every_estimator
def test_an_estimate_has_what_the_estimator_says_it_gives(model, name):
    each = case(model, name)
    fields, gives = each.fields, set(each.estimator.gives)
    assert len(set(each.estimator.targets)) == len(each.estimator.targets) > 0
    assert gives <= {"se", "interval", "p_value"}
    assert ("se" in fields) == ("se" in gives)
    assert ("p_value" in fields) == ("p_value" in gives)
    assert ("lower" in fields) == ("upper" in fields)
    assert ("lower" in fields) <= ("interval" in gives) <= ("lower" in fields or "se" in fields)
    assert all(np.isfinite(numbers).mean() > 0.5 for numbers in fields.values() if not gives)
    assert all(np.isfinite(numbers).any() for numbers in fields.values())
    assert not (fields.get("se", np.zeros(1)) < 0).any()
    assert not (fields.get("lower", np.zeros(1)) > fields.get("upper", 0)).any()


@every_estimator
def test_a_fit_leaves_its_inputs_untouched_and_repeats_itself_after_pickling(model, name):
    each = case(model, name)
    cell, estimator = cloudpickle.loads(cloudpickle.dumps((each.cell, each.estimator)))
    fresh = cell.draw(Stream("data"), ROWS)
    np.testing.assert_equal(arrays(each.block), arrays(fresh))
    np.testing.assert_equal(dict(each.block.hidden), dict(fresh.hidden))
    np.testing.assert_equal(each.fit(fresh, estimator), each.fields)
    np.testing.assert_equal(each.fit(each.block), each.fields)  # with what the first fit cached


@every_estimator
def test_an_estimate_does_not_depend_on_its_neighbours(model, name):
    each = case(model, name)
    others = each.cell.draw(Stream("others"), ROWS)

    def mixed(ours, theirs):
        return np.stack([ours[row] if row % 2 else theirs[row] for row in range(ROWS)])

    each.assert_close(each.fit(mapped(mixed, each.block, others)), slice(1, None, 2))


@every_estimator
def test_a_rowwise_fit_gives_the_same_bits_on_any_range_of_rows(model, name):
    each = case(model, name)
    for start, stop in [(0, 1), (5, ROWS)] if each.estimator.rowwise else []:
        found = each.fit(each.block[start:stop], position=start)
        np.testing.assert_equal(found, {k: v[start:stop] for k, v in each.fields.items()})


@every_estimator
def test_an_estimate_does_not_depend_on_the_true_params(model, name):
    each, rng = case(model, name), np.random.default_rng(0)
    other = cell_of(each.model, N, lambda _, value: nudged(value, 0.1, rng))
    method = methods_of(each.model)[name]

    def inner(written):
        return methods_of(each.model)[written]

    options = {key: value for key, value in each.entry.items() if key != "use"}
    options = read_all(method.options, options, Scope({"n": N}, estimator=inner))
    ours, theirs = (method(cell, **options) for cell in (each.cell, other))
    np.testing.assert_equal(each.fit(each.block, theirs), each.fit(each.block, ours))


@every_estimator
def test_an_estimate_follows_the_observations_in_its_block_in_any_order(model, name):
    """Resampling rests on this. A fit that draws random numbers may move as far as they move it."""
    each = case(model, name)
    order = np.random.default_rng(0).permutation(N)
    shuffled = mapped(lambda x: x[:, order] if x.shape[1:2] == (N,) else x, each.block)
    again = each.fit(each.block, stream="another")
    noise = np.nanmax([abs(again[key] - each.fields[key]) for key in again], axis=(0, 1))
    found = each.fit(shuffled)
    if np.nanmax(noise) > 0:  # those numbers also decide whether enough resamples have an estimate
        found = {
            key: np.where(np.isnan(found[key] + own), own, found[key])
            for key, own in each.fields.items()
        }
        # A resampled limit of a param that may be infinite has no variance, but its logarithm has.
        for key, own in each.fields.items():
            spread = np.nanmax(abs(np.arcsinh(again[key]) - np.arcsinh(own)), axis=0)
            is_near = abs(np.arcsinh(found[key]) - np.arcsinh(own)) <= 5 * spread
            found[key] = np.where(is_near, own, found[key])
    each.assert_close(found, slack=5 * noise)


@models_where(lambda model: model.data_kind is DataKind.OBSERVATIONS)
def test_estimators_can_be_bound_to_one_observation_less(model):
    cell = cell_of(model)
    block = mapped(lambda x: x[:, 1:] if x.shape[1:2] == (N,) else x, cell.draw(Stream("data"), 3))
    for name in model.usual:
        each = case(model.name, name)
        smaller = methods_of(model)[name](replace(cell, n=N - 1))
        assert smaller.targets == each.estimator.targets
        assert np.isfinite(each.fit(block, smaller)["value"]).any()


@every_model
def test_exact_theory_agrees_with_simulation(model):
    """Of the registry's 1,500 or so comparisons, one passes 5 mcse by chance in 1 seed of 1,000."""
    names = [name for name in methods_of(model) if name not in ("bootstrap", "jackknife")]
    cases = [case(model.name, name) for name in names]
    entries = [
        each.entry
        for each in cases
        if not all(np.isnan(value).all() for value in each.estimator.theory().exact.values())
        and set(each.estimator.targets) & set(each.cell.truths)
    ]
    with contextlib.chdir(CONFIGS):
        entries = entries or [{"use": "median"} if model.population else model.usual[0]]
        summary = study(model.name, model.example, [12, 31], entries, replications=20_000).summary
    assert summary.used.max() > 0
    stated = ("bias", "variance", "mse", "coverage", "interval_width", "rejection", "failure_rate")
    rows = summary[(summary.theory_kind == "exact") & summary.measure.isin(stated)]
    rows = rows[np.isfinite(rows.theory) & ~rows.note.fillna("").str.contains("tail")]
    if model.name == "student_t":  # the mcse of a variance's variance needs an eighth moment
        rows = rows[(rows.target != "variance") | (rows.measure == "bias")]
    rates = rows.theory.where(rows.measure.isin(["coverage", "rejection", "failure_rate"]), 0)
    # A rare event's observed mcse may be 0; it takes one event to move a rate.
    mcse = np.maximum(rows.mcse, np.sqrt(abs(rates * (1 - rates)) / 20_000) + (rates > 0) / 20_000)
    wrong = rows[~(abs(rows.value - rows.theory) <= 5 * mcse + 1e-12)]
    assert wrong.empty, wrong[["n", "estimator", "target", "measure", "value", "mcse", "theory"]]
