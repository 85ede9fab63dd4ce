"""In the multinomial model a die with k faces is rolled n times, and the data are the k counts."""

import math
from dataclasses import replace
from functools import partial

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
from simstudy.core.params import POSITIVE, Param
from simstudy.core.streams import Stream
from simstudy.distributions import categorical
from simstudy.distributions.numerical.counts import binomial
from simstudy.errors import Invalid
from simstudy.models._categories import category_score
from simstudy.models._conjugate import dirichlet_weights, posterior_methods

DIE = categorical.DISTRIBUTION
FAIR_DIE = 1e-24  # a smaller variance of −log p is only rounding, and the die is fair
ROUNDING = 1e-13  # a bias below this share of the prior's weight is 0


def sample(rng: Stream, rows: int, n: int, params: Params) -> ndarray:
    probs = params["probs"]
    if probs.ndim == 1 and n <= categorical.MOST_ROLLS_PER_CATEGORY * len(probs):
        return kernels.discrete.tally(categorical.sample(rng, rows, n, params), len(probs))
    return rng.multinomial(n, probs, rows).astype(float)


def entropy_terms(shares: ndarray) -> ndarray:
    """Return −p·log p, which is 0 at p = 0."""
    return 0 - shares * np.log(np.maximum(shares, 1e-300))


def truths(params: Params) -> dict[str, float]:
    """Return each probability, and the entropy −Σ p·log p."""
    return flatten_params(
        {"probs": params["probs"], "entropy": entropy_terms(params["probs"]).sum()}
    )


def log_probability_variance(probs: ndarray) -> float:
    """Return the variance of −log p of one roll.

    It is NaN for a fair die, where first-order theory fails.
    """
    probs = probs[probs > 0]
    variance = float(probs @ (np.log(probs) + entropy_terms(probs).sum()) ** 2)
    return variance if variance > FAIR_DIE else math.nan


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds: p(1 − p)/n for each p, and Var(log p) / n for the entropy."""
    probs = params["probs"]
    bounds = flatten_params(
        {"probs": probs * (1 - probs) / n, "entropy": log_probability_variance(probs) / n}
    )
    return {target: each for target, each in bounds.items() if each > 0}


def start(block: Block) -> dict[str, ndarray]:
    """Return the shares with 1/2 added to each count, so that a search starts with none at 0."""
    counts = block.data + 0.5
    return {"probs": counts / counts.sum(1, keepdims=True)}


def mle(cell: Cell) -> Estimator:
    """Bind the MLE, counts / n, which is unbiased and attains the bound."""
    n, probs = cell.n, cell.params["probs"]

    def fit(block: Block, rng: Stream) -> Estimate:
        return categorical.mle_from_counts(block.data, n)

    def theory() -> Theory:
        coverage = np.where((probs > 0) & (probs < 1), cell.level, 1)
        return Theory({"bias": 0, "variance": probs * (1 - probs) / n}, {"coverage": coverage})

    return Estimator(target_names("probs", probs.shape), fit, ("se",), theory)


def posterior(cell: Cell, mode: bool, prior: ndarray) -> Estimator:
    """Bind the posterior mean (counts + α)/(n + Σα), or the mode, which has α − 1 for α."""
    n, probs = cell.n, cell.params["probs"]
    if len(prior) not in (1, len(probs)):
        message = f"prior has {len(prior)} numbers; give one, or one for each of the "
        raise Invalid(f"{message}{len(probs)} categories (a grid is [[1], [2]])", ("prior",))

    def fit(block: Block, rng: Stream) -> Estimate:
        weights = dirichlet_weights(block.data, prior, mode)
        return Estimate(weights / weights.sum(1, keepdims=True))

    def theory() -> Theory:
        added = np.broadcast_to(prior - 1 if mode else prior, probs.shape)
        if added.min() < 0:  # the mode is then not linear in the counts
            return Theory()
        total = n + added.sum()
        bias_numerator = added - added.sum() * probs
        bias = np.where(np.abs(bias_numerator) > ROUNDING * added, bias_numerator, 0) / total
        return Theory({"bias": bias, "variance": n * probs * (1 - probs) / (total * total)})

    return Estimator(target_names("probs", probs.shape), fit, (), theory)


@shared
def plugin_entropy(block: Block) -> ndarray:
    """Return the entropy of each data set's observed shares."""
    return entropy_terms(block.data / block.data[0].sum()).sum(1)


def entropy(cell: Cell, corrected: bool = False) -> Estimator:
    """Bind the entropy −Σ p̂·log p̂ of the observed shares.

    If `corrected`, it adds Miller and Madow's (m − 1)/(2n), where m categories were seen.
    """
    n = cell.n

    def fit(block: Block, rng: Stream) -> Estimate:
        correction = (np.count_nonzero(block.data, axis=1) - 1) / (2 * n) if corrected else 0
        return Estimate(plugin_entropy(block) + correction)

    def theory() -> Theory:
        probs = cell.params["probs"]
        # The estimate is a sum of one term for each category, and each count is binomial.
        bias = -1 / (2 * n) if corrected else 0.0
        for p, times in zip(*np.unique(probs, return_counts=True), strict=True):
            k, chances = binomial(n, p)
            errors = entropy_terms(k / n) - entropy_terms(p)
            if corrected:
                errors += (k > 0) / (2 * n)
            bias += times * (chances @ errors)
        return Theory({"bias": bias}, {"variance": log_probability_variance(probs) / n})

    return Estimator(("entropy",), fit, (), theory)


PRIOR = Param(
    "α for each category, or one α for all, for a density in proportion to Π probs^(α − 1); "
    "1 is flat",
    POSITIVE,
    ndim=1,
)

MODEL = Model(
    name="multinomial",
    about="the counts, in each category, of n independent rolls of a die",
    params=DIE.params,
    example={"probs": [0.5, 0.3, 0.2]},
    prepare=DIE.prepare,
    sample=sample,
    truths=truths,
    formulas={"entropy": "-sum(probs * log(probs))"},
    bound=bound,
    score=lambda block, params: category_score(block.data, params["probs"]),
    likelihood=replace(DIE.likelihood, start=start),
    execution=Execution(size=lambda params, n: len(params["probs"])),
    data_kind=DataKind.COUNTS,
    estimators={
        "mle": Method("each category's share of the rolls, with Wald intervals", mle),
        **posterior_methods(posterior, {"prior": PRIOR}, "a Dirichlet prior"),
        "entropy_plugin": Method("the entropy of the observed shares, in nats", entropy),
        "entropy_miller_madow": Method(
            "entropy_plugin + (m − 1) / 2n, where m categories were seen",
            partial(entropy, corrected=True),
        ),
    },
    name_hints=DIE.name_hints,
)
