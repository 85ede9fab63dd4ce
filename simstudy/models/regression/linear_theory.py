"""This module has the theory of least squares and ridge regression.

It is exact for a fixed design, and in part only asymptotic for a random one.
"""

import math
from dataclasses import replace

import numpy as np
from numpy import ndarray

from simstudy.core.model import Cell, Params, Theory
from simstudy.distributions.numerical.statistics import log_c4
from simstudy.models.regression.covariate_law import Law, law_of
from simstudy.models.regression.design import Terms
from simstudy.models.regression.linear import correction, leverages, ridge_weights
from simstudy.models.regression.specification import coefficients

LEAST_VARIANCE_RATIO = 1e-12  # an observation with a smaller share of the largest variance has none


def _mean_is_correct(params: Params, terms: Terms) -> bool:
    """Return whether the fitted mean is the true one."""
    truths = coefficients(params)
    return params["noise"].has_mean and all(truths[name] == value for name, value in terms.fixed)


def _noise_variances(params: Params, n: int) -> ndarray:
    """Return the variance of the noise of each observation in a fixed design."""
    noise, design = params["noise"], params["covariates"].fixed(len(params["coefs"]), n)
    return np.square(noise.scales(design.T) * noise.population.sd)


def bound(params: Params, n: int, terms: Terms) -> ndarray:
    return bound_matrix(params, n, terms).diagonal()


def bound_matrix(params: Params, n: int, terms: Terms) -> ndarray:
    """Return the Cramér–Rao bound (X'Σ⁻¹X)⁻¹ for normal noise.

    It is NaN for other noise, and if the noise's scale follows random covariates.
    """
    noise, law = params["noise"], law_of(params, n, terms)
    if law and noise.population.normal and noise.scale is None:
        return noise.sd * noise.sd * law.back @ np.linalg.inv(law.second_moments) @ law.back.T / n
    if law and noise.population.normal and law.fixed:
        variances = _noise_variances(params, n)
        if variances.min() > LEAST_VARIANCE_RATIO * variances.max():
            return law.back @ np.linalg.inv(law.centres.T / variances @ law.centres) @ law.back.T
    return np.full((len(terms.free),) * 2, math.nan)


def ols(cell: Cell, terms: Terms, se: str | None) -> Theory:
    """Return the theory of least squares.

    `se` is the kind of standard error of a t interval. With None, nothing is said of intervals.
    """
    params, n, p, noise = cell.params, cell.n, len(terms.free), cell.params["noise"]
    theory = Theory(bound=bound(params, n, terms))
    law = law_of(params, n, terms)
    fixed = params["covariates"].fixed(terms.covariates, n) is not None
    if not _mean_is_correct(params, terms) or (law is None if fixed else n <= p):
        return theory
    exact: dict[str, ndarray | float] = {"bias": 0.0}
    limits: dict[str, ndarray | float] = {}
    if not math.isfinite(noise.sd):
        return replace(theory, exact=exact | {"variance": noise.sd})
    if se and n > p and (se != "classical" or noise.scale is None):
        is_t = se == "classical" and noise.population.normal
        (exact if is_t else limits)["coverage"] = cell.level
    if law and law.fixed:
        exact |= _fixed_design(law, _noise_variances(params, n), se if n > p else None)
    elif law and noise.scale is None:
        variance = noise.sd * noise.sd * law.variances(np.linalg.inv(law.second_moments)) / n
        if params["covariates"].shares(n):
            limits["variance"] = variance
        else:
            exact["variance"] = variance * _inverse_wishart(n, p, terms.fits_intercept)
            exact |= {"model_se": np.sqrt(exact["variance"])} if se == "classical" else {}
    return replace(theory, exact=exact, asymptotic=limits)


def _inverse_wishart(n: int, p: int, intercept: bool) -> ndarray:
    """Return the factors by which E[(X'X)⁻¹] exceeds (E[X'X])⁻¹ for normal covariates."""
    factors = np.full(p, n / (n - p - 1) if n > p + 1 else math.inf)
    if intercept:
        factors[0] = factors[0] * (n - 2) / n if p > 1 else 1
    return factors


def _fixed_design(law: Law, variances: ndarray, se: str | None) -> dict[str, ndarray]:
    """Return the exact variance, and the root of the mean of its estimate, from E[e²]."""
    z = law.centres.T
    (p, n), influences = z.shape, np.square(law.back @ z)
    known = {"variance": influences @ variances}
    if se:
        leverage = leverages(z, np.eye(p))
        squares = variances * (1 - 2 * leverage) + leverages(z, z * variances @ z.T)
        if se == "classical":
            squares = np.full(n, squares.sum() / (n - p))
        else:
            squares = squares * correction(se, leverage, p)
        known["model_se"] = np.sqrt(influences @ squares)
    return known


def residual_variance(cell: Cell, terms: Terms, unbiased: bool) -> Theory:
    """Return the theory of the residual variance.

    The residual sum of squares has mean σ²(n − p), and is σ²χ² under normal noise.
    """
    noise, df = cell.params["noise"], cell.n - len(terms.free)
    if noise.scale or not _mean_is_correct(cell.params, terms):
        return Theory(bound=math.nan)
    square, divisor = noise.sd * noise.sd, df if unbiased else cell.n
    exact = {"bias": square * (df - divisor) / divisor}
    mean = square * df / divisor
    spread = {"variance": mean * mean * (2 / df + noise.population.kurtosis / cell.n)}
    return Theory(exact | spread) if noise.population.normal else Theory(exact, spread)


def mle(cell: Cell, terms: Terms, sigma: float | None, sandwich: bool) -> Theory:
    """Return the theory of the MLE, whose coefficients are least squares and whose σ̂ is σ·χ/√n."""
    noise, n, p = cell.params["noise"], cell.n, len(terms.free)
    slopes = ols(cell, terms, None)
    valid = _mean_is_correct(cell.params, terms) and math.isfinite(noise.sd)
    trusted = noise.scale is None and sigma in (None, noise.sd)
    limits = {
        **slopes.asymptotic,
        "coverage": cell.level if valid and (sandwich or trusted) else math.nan,
    }
    if sigma is not None:
        return replace(slopes, asymptotic=limits)
    own = dict.fromkeys(("bias", "variance", "coverage", "bound"), math.nan)
    if valid and trusted and noise.population.normal:
        square, log_ratio = noise.sd * noise.sd, log_c4(n - p + 1)
        own["bias"] = noise.sd * math.expm1(log_ratio + math.log1p(-p / n) / 2)
        own["variance"] = -square * (n - p) / n * math.expm1(2 * log_ratio)
        own |= {"coverage": cell.level, "bound": square / (2 * n)}

    def joined(stated: Params, measure: str) -> ndarray:
        return np.append(np.broadcast_to(stated.get(measure, math.nan), p), own[measure])

    return Theory(
        {measure: joined(slopes.exact, measure) for measure in ("bias", "variance")},
        {measure: joined(limits, measure) for measure in ("variance", "coverage")},
        np.append(slopes.bound, own["bound"]),
    )


def ridge(cell: Cell, terms: Terms, penalty: float) -> Theory:
    """Return the theory of ridge regression.

    With G = X'X and S = (G + Λ)⁻¹, the bias is b = −SΛβ and the variance S·X'ΣX·S.

    A random G is taken at its mean. For normal covariates its scatter adds S(b'Gb·G + Gbb'G)S / n.
    """
    params, n, noise = cell.params, cell.n, cell.params["noise"]
    if not penalty:
        return ols(cell, terms, None)
    law, limit = law_of(params, n, terms), bound(params, n, terms)
    if law is None or not noise.has_mean:
        return Theory(bound=limit)
    truths, weights = coefficients(params), ridge_weights(terms, penalty)
    gram = n * law.second_moments
    penalised_truths = weights * [truths[name] for name in terms.targets]
    # In the law's coordinates the penalty may be ill-conditioned, so its square root is factored.
    stacked = np.vstack([np.linalg.cholesky(gram).T, np.sqrt(weights)[:, None] * law.back])
    root = np.linalg.inv(np.linalg.qr(stacked, "r"))
    smoother = law.back @ root @ root.T
    known = {"bias": -smoother @ (penalised_truths @ law.back)}
    if law.fixed:
        known["variance"] = np.square(smoother @ law.centres.T) @ _noise_variances(params, n)
        return Theory(known, bound=limit)
    if noise.scale is None and not params["covariates"].shares(n):
        lost = gram @ known["bias"]
        meat = (noise.sd * noise.sd + known["bias"] @ lost / n) * gram + np.outer(lost, lost) / n
        known["variance"] = (smoother @ meat * smoother).sum(1)
    return Theory(asymptotic=known, bound=limit)
