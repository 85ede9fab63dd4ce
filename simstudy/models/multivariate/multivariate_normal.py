"""This model draws vectors from the normal distribution in d dimensions. A data set is n × d.

Estimators of a symmetric matrix give its upper triangle, so that no entry is counted twice.
"""

import math

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import (
    Block,
    Cell,
    DataKind,
    Estimate,
    Estimator,
    Execution,
    Method,
    Model,
    Params,
    Theory,
    flatten_params,
    shared,
    target_names,
)
from simstudy.core.params import Param
from simstudy.core.streams import Stream
from simstudy.errors import Invalid, shown
from simstudy.models._intervals import z_value
from simstudy.models.multivariate import james_stein

SYMMETRY_TOLERANCE = 1e-12  # of the entries of the correlation matrix
SINGULAR = 1e-14  # an eigenvalue of the correlation matrix below this times d is only rounding
LEAST_RELATIVE_SD = 1e-13  # a smaller share of its mean is lost in rounding
LEAST_VARIANCE, LARGEST_VARIANCE = 1e-300, 1e300  # a float has little room beyond these


def prepare(params: Params, n: int) -> Params:
    """Check cov, and add the `sds`, the `correlation` and `root`, its Cholesky factor."""
    mean, cov = params["mean"], params["cov"]
    if cov.shape != (len(mean), len(mean)):
        rule = f"it must be {len(mean)} × {len(mean)}, as mean has {len(mean)} entries"
        raise Invalid(f"cov is {len(cov)} × {cov.shape[1]}; {rule}", ("cov",))
    for i, variance in enumerate(np.diag(cov).tolist()):
        _check_variance(variance, mean[i], i)
    sds = np.sqrt(np.diag(cov))
    correlation = cov / np.outer(sds, sds)
    if asymmetric := np.argwhere(np.abs(correlation - correlation.T) > SYMMETRY_TOLERANCE).tolist():
        i, j = asymmetric[0]
        entries = f"cov[{i},{j}] is {shown(cov[i, j])} and cov[{j},{i}] is {shown(cov[j, i])}"
        raise Invalid(f"{entries}; cov must be symmetric", ("cov", i))
    np.fill_diagonal(correlation, 1)
    if np.linalg.eigvalsh(correlation)[0] < SINGULAR * len(cov):
        least = f"its least eigenvalue is {np.linalg.eigvalsh(cov)[0]:.3g}"
        message = f"cov is {shown(cov.tolist())}; it must be positive definite, and {least}"
        raise Invalid(message, ("cov",))
    root = sds[:, None] * np.linalg.cholesky(correlation)
    return {**params, "sds": sds, "correlation": correlation, "root": root}


def _check_variance(variance: float, mean: float, i: int) -> None:
    """Raise `Invalid` if coordinate i's variance is not positive, or would be lost in rounding."""
    least_sd = min(abs(mean) * LEAST_RELATIVE_SD, 1e149)  # whose square is below the largest
    least = max(LEAST_VARIANCE, least_sd**2)
    if least < variance < LARGEST_VARIANCE:
        return
    rule = f"between {least:.0e} and {LARGEST_VARIANCE:.0e}, to survive rounding"
    if variance <= 0:
        rule = "above 0"
    raise Invalid(f"cov[{i},{i}] is {shown(variance)}; a variance must be {rule}", ("cov", i))


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    d = len(params["mean"])
    x = kernels.draws.normal(rng, rows * n, d, 0.0, 1.0) @ params["root"].T
    x = x.reshape(rows, n * d)
    x += np.tile(params["mean"], n)  # an inner loop over d alone is several times as slow
    return x.reshape(rows, n, d)


def truths(params: Params) -> dict[str, float]:
    return flatten_params({name: params[name] for name in ("mean", "cov", "correlation")})


def product_variances(cov: ndarray) -> ndarray:
    """Return the variance of each product xᵢ·xⱼ of centred coordinates, σᵢⱼ² + σᵢᵢ·σⱼⱼ."""
    return cov * cov + np.outer(np.diag(cov), np.diag(cov))


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds. That of a correlation ρ is (1 − ρ²)² / n."""
    cov, rho = params["cov"], params["correlation"]
    for_one = {
        "mean": np.diag(cov),
        "cov": product_variances(cov),
        "correlation": (1 - rho**2) ** 2,
    }
    return {target: each / n for target, each in flatten_params(for_one).items() if each > 0}


def scales(params: Params) -> dict[str, float]:
    sds = params["sds"]
    return flatten_params(
        {"mean": sds, "cov": np.outer(sds, sds), "correlation": np.ones((len(sds),) * 2)}
    )


@shared
def centred(block: Block) -> tuple[ndarray, ndarray]:
    """Return the means, rows × d, and the deviations from them, rows × d × n."""
    return kernels.vectors.centre(np.ascontiguousarray(block.data, float))


@shared
def scatter(block: Block) -> ndarray:
    """Return the scatter matrix Σ(x − x̄)(x − x̄)ᵀ, rows × d × d."""
    return kernels.design.grams(centred(block)[1])


def score(block: Block, params: Params) -> ndarray:
    """Return the score for the mean, and then for the upper triangle of cov."""
    (_, n, d), precision = block.data.shape, np.linalg.inv(params["cov"])
    by_mean = (centred(block)[0] - params["mean"]) @ precision
    by_cov = precision @ scatter(block) @ precision
    by_cov += n * (by_mean[:, :, None] * by_mean[:, None] - precision)
    i, j = np.triu_indices(d)
    return np.hstack([n * by_mean, by_cov[:, i, j] / np.where(i == j, 2, 1)])


def upper_triangle(name: str, d: int, above: int) -> tuple[ndarray, ndarray, tuple[str, ...]]:
    """Return the rows, columns and names of an upper triangle, `above` the diagonal by 0 or 1."""
    i, j = np.triu_indices(d, above)
    return i, j, tuple(f"{name}[{a},{b}]" for a, b in zip(i.tolist(), j.tolist(), strict=True))


def mean(cell: Cell) -> Estimator:
    """Bind the sample mean, with a t interval for each coordinate."""
    n, variances = cell.n, np.diag(cell.params["cov"])

    def fit(block: Block, rng: Stream) -> Estimate:
        means, deviations = centred(block)
        squares = np.einsum("rdn,rdn->rd", deviations, deviations)
        return Estimate(means, np.sqrt(squares / (n * (n - 1))) if n > 1 else math.nan, df=n - 1)

    exact = {"bias": 0, "variance": variances / n, "coverage": cell.level if n > 1 else math.nan}
    return Estimator(target_names("mean", variances.shape), fit, ("se",), lambda: Theory(exact))


def covariance(cell: Cell, ddof: int = 1) -> Estimator:
    """Bind the scatter matrix over n − `ddof`.

    That matrix is Wishart with n − 1 degrees of freedom, which gives the exact theory.
    """
    n, cov = cell.n, cell.params["cov"]
    i, j, targets = upper_triangle("cov", len(cov), 0)

    def fit(block: Block, rng: Stream) -> Estimate:
        return Estimate(scatter(block)[:, i, j] / (n - ddof))

    def theory() -> Theory:
        variance = product_variances(cov)[i, j] * (n - 1) / (n - ddof) ** 2
        return Theory({"bias": cov[i, j] * (ddof - 1) / (n - ddof), "variance": variance})

    return Estimator(targets, fit, (), theory)


def mle(cell: Cell) -> Estimator:
    """Bind x̄ and the scatter matrix over n.

    With n ≤ d that matrix is singular, which is a warning.
    """
    n, d = cell.n, len(cell.params["mean"])
    parts = mean(cell), covariance(cell, ddof=0)
    targets = parts[0].targets + parts[1].targets
    singular = np.arange(len(targets))[None] >= d
    warnings = {"cov is singular, as n is not above the dimension": singular} if n <= d else {}

    def fit(block: Block, rng: Stream) -> Estimate:
        values = [centred(block)[0], parts[1].fit(block, rng).value]
        return Estimate(np.hstack(values), warnings=warnings)

    def theory() -> Theory:
        first, second = (part.theory().exact for part in parts)
        bias = np.concatenate([np.zeros(d), second["bias"]])
        return Theory(
            {"bias": bias, "variance": np.hstack([first["variance"], second["variance"]])}
        )

    return Estimator(targets, fit, (), theory)


def correlation(cell: Cell) -> Estimator:
    """Bind Pearson's r. From n = 4 it has Fisher's interval, tanh(atanh(r) ± z/√(n − 3))."""
    n, d = cell.n, len(cell.params["mean"])
    if d < 2:
        raise Invalid("a correlation needs at least two dimensions")
    i, j, targets = upper_triangle("correlation", d, 1)
    half = math.tanh(z_value(cell.level) / math.sqrt(n - 3)) if n > 3 else math.nan

    def fit(block: Block, rng: Stream) -> Estimate:
        norms = np.sqrt(scatter(block).diagonal(0, 1, 2))
        r = np.clip(scatter(block)[:, i, j] / (norms[:, i] * norms[:, j]), -1, 1)
        # These are Fisher's limits, by the addition formula of tanh.
        return Estimate(r, lower=(r - half) / (1 - r * half), upper=(r + half) / (1 + r * half))

    def theory() -> Theory:
        rho = cell.params["correlation"][i, j]
        if_independent = {"bias": 0, "variance": 1 / (n - 1)}
        exact = {name: np.where(rho == 0, value, np.nan) for name, value in if_independent.items()}
        unexplained = 1 - rho * rho
        bias, variance = -rho * unexplained / (2 * n), unexplained * unexplained / n
        return Theory(exact, {"bias": bias, "variance": variance, "coverage": cell.level})

    return Estimator(targets, fit, ("interval",), theory)


MODEL = Model(
    name="multivariate_normal",
    about="independent vectors from the normal distribution in several dimensions",
    params={
        "mean": Param("the mean of each coordinate", ndim=1),
        "cov": Param("the covariance matrix; the identity is diag(repeat(1, d))", ndim=2),
    },
    example={"mean": [1, 0, -1], "cov": [[2, 0.6, 0], [0.6, 1, -0.3], [0, -0.3, 1]]},
    prepare=prepare,
    sample=sample,
    data_kind=DataKind.OBSERVATIONS,
    truths=truths,
    bound=bound,
    score=score,
    scales=scales,
    execution=Execution(size=lambda params, n: len(params["mean"]) * max(n, len(params["mean"]))),
    estimators={
        "mle": Method("the sample mean, and the covariance with divisor n", mle),
        "mean": Method("the sample mean, with t intervals", mean),
        "cov_unbiased": Method("the covariance with divisor n − 1", covariance, min_n=2),
        "correlation": Method(
            "Pearson's correlations, with Fisher's intervals", correlation, min_n=2
        ),
        "james_stein": james_stein.METHOD,
    },
    name_hints={
        **dict.fromkeys(("mu", "μ", "means", "loc"), "use mean, with the same value"),
        **dict.fromkeys(("covariance", "Sigma", "Σ"), "use cov, with the same value"),
        "sigma": "use cov, the covariance matrix, whose diagonal has the squares of the sds",
        "precision": "use cov, which is its inverse",
    },
)
