"""Small data sets, our fits of them, and what a linear program and statsmodels say of them."""

import warnings

import numpy as np
import statsmodels.api as sm
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit

from simstudy.core.model import Block
from simstudy.core.streams import Stream
from simstudy.models.regression.specification import Data
from tests.support import bound

LINEAR, LOGISTIC, POISSON = "linear_regression", "logistic_regression", "poisson_regression"

# n, k, and what becomes of normal covariates. Ties are what make quasi-separation.
SHAPES = [
    (6, 1, lambda x: x),
    (12, 3, lambda x: x),
    (12, 2, lambda x: np.where([True, False], x > 0.5, x)),
    (12, 3, np.round),
    (20, 4, lambda x: (x > 0) * 1.0),
]


def fit(model, entry, x, y, intercept=True):
    """One entry's `Estimate` for x (rows × n × k) and y (rows × n), or for one data set."""
    y = np.atleast_2d(np.array(y, float))
    x = np.array(x, float).reshape(*y.shape, -1)
    params = {"coefs": [0] * x.shape[2], "intercept": 0 if intercept else None}
    params |= {"sigma": 1} if model == LINEAR else {}
    _, estimator = bound(model, params, y.shape[1], entry)
    with np.errstate(all="ignore"):
        return estimator.fit(Block(Data(x, y)), Stream("test"))


def verdicts(estimate):
    """For each row: singular, separated, another reason in full, or finite."""
    found = np.full(len(estimate.value), "finite", object)
    for reason, where in reversed(estimate.failures.items()):
        found[where] = next((word for word in ("singular", "separated") if word in reason), reason)
    return found


def respond(model, rng, x):
    eta = x @ np.resize([1, -1.5], x.shape[-1])
    if model == LINEAR:
        return eta + rng.standard_normal(eta.shape) * np.exp(x[..., 0] / 2)
    return 1.0 * (
        rng.poisson(np.exp(eta / 2 - 1)) if model == POISSON else rng.binomial(1, expit(eta))
    )


def ordinary(model, rows, n=80, k=3):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, n, k))
    return x, respond(model, rng, x)


def small(model, count):
    """`count` data sets in all, as a block of each shape."""
    rng = np.random.default_rng(0)
    for n, k, change in SHAPES:
        x = change(rng.standard_normal((count // len(SHAPES), n, k)))
        yield x, respond(model, rng, x)


def with_ones(x):
    return np.concatenate([np.ones((*x.shape[:-1], 1)), x], -1)


def verdicts_by_linear_program(model, x, y):
    """Konis's program, by HiGHS: the most that Σ ±xᵢ·d can be with no term negative."""
    designs, gains = with_ones(x), []
    signed = designs * np.where(y > 0, 1, -1)[..., None]
    if model == POISSON:  # where the count is positive, x·d must be 0
        signed = np.concatenate([signed, -designs], 1)
    for part in np.array_split(signed, len(signed) // 100 + 1):
        table = sparse.block_diag(list(part))
        best = linprog(-part.sum(1).ravel(), -table, np.zeros(table.shape[0]), bounds=(-1, 1))
        gains += list((part.sum(1) * best.x.reshape(len(part), -1)).sum(1))
    singular = np.linalg.matrix_rank(designs) < designs.shape[2]
    return np.where(singular, "singular", np.where(np.array(gains) > 1e-6, "separated", "finite"))


def by_statsmodels(model, design, y, cov_type="nonrobust", **keywords):
    """The estimates and their standard errors; NaN if it does not converge."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if model == LINEAR:
            found = sm.OLS(y, design).fit(cov_type=cov_type)
            return found.params, found.bse
        family = (sm.Poisson if model == POISSON else sm.Logit)(y, design, **keywords)
        try:
            found = family.fit(disp=0, tol=1e-9, maxiter=200, cov_type=cov_type)
        except np.linalg.LinAlgError:
            return np.full((2, design.shape[1]), np.nan)
        return np.where(found.mle_retvals["converged"], [found.params, found.bse], np.nan)


def gaps_to_statsmodels(model, x, y):
    """For each data set with a finite estimate: its largest standard error, and the largest
    difference from statsmodels in an estimate or a standard error, relative where it is above 1."""
    ours = fit(model, "ols" if model == LINEAR else "mle", x, y)
    rows = np.flatnonzero(verdicts(ours) == "finite")
    theirs = np.array([by_statsmodels(model, with_ones(x[row]), y[row]) for row in rows])
    gaps = np.abs(np.stack([ours.value, ours.se], 1)[rows] - theirs) / np.maximum(abs(theirs), 1)
    return ours.se[rows].max(1), gaps.max((1, 2))
