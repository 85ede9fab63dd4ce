"""The lognormal's estimators and theory, which are the normal's on log x."""

import math
from dataclasses import replace

from simstudy.core.model import Params
from simstudy.distributions import lognormal
from simstudy.distributions.numerical.statistics import logs
from simstudy.models import normal as on_logs
from simstudy.models._first_order import cox_snell_method
from simstudy.models._of_distribution import closed_form_mle, model_of


def bound(params: Params, n: int) -> dict[str, float]:
    """Return the Cramér–Rao bounds. That of a target t is σ²/n · ((∂t/∂μ)² + (∂t/∂σ)²/2)."""
    sigma, each = params["sigma"], lognormal.population(params)
    growth = sigma * (1 - 1 / math.expm1(-sigma * sigma))  # of log(sd) with sigma
    variance = each.sd * each.sd
    slopes = {
        "mu": (1, 0),
        "sigma": (0, 1),
        "median": (each.median, 0),
        "mean": (each.mean, each.mean * sigma),
        "sd": (each.sd, each.sd * growth),
        "variance": (2 * variance, 2 * variance * growth),
    }
    return {target: sigma * sigma / n * (a * a + b * b / 2) for target, (a, b) in slopes.items()}


MLE = closed_form_mle(
    lognormal.DISTRIBUTION, lambda cell: on_logs.mle_theory(replace(cell, model=on_logs.MODEL))
)

MODEL = model_of(
    lognormal.DISTRIBUTION,
    {"mle": MLE, "cox_snell": cox_snell_method(MLE, on_logs.first_order_bias)},
    bound=bound,
    score=lambda block, params: on_logs.score(logs(block), params),
)
