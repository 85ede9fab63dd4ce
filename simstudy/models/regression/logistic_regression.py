"""In logistic regression, y is 1 with probability expit(intercept + x·coefs), and else 0."""

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import DataKind, Execution, Model, Params
from simstudy.core.streams import Stream
from simstudy.models.regression import specification
from simstudy.models.regression.glm_estimators import GlmFamily
from simstudy.models.regression.likelihood import ResponseDensity
from simstudy.models.regression.specification import Data, draw_covariates


def sample(rng: Stream, rows: int, n: int, params: Params) -> Data:
    x, eta = draw_covariates(rng, rows, n, params)
    y = kernels.draws.uniform(rng, rows, n)
    kernels.responses.labels(
        y.reshape(-1), (eta if len(eta) == rows else eta.repeat(rows, 0)).ravel()
    )
    return Data(x, y)


def cumulants(eta: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    odds = np.exp(-np.abs(eta))
    chance, variance = np.where(eta > 0, 1, odds) / (1 + odds), odds / np.square(1 + odds)
    return chance, variance, variance * (1 - 2 * chance)


DENSITY = ResponseDensity(
    "y * {eta} - log(1 + exp({eta}))", (0, 1), True, lambda block: {"intercept": np.zeros(1)}
)
FAMILY = GlmFamily(False, DENSITY, cumulants)

MODEL = Model(
    name="logistic_regression",
    about="labels y of 0 or 1, whose log-odds are intercept + x·coefs",
    params=specification.PARAMS,
    example={"intercept": -0.5, "coefs": [1, -0.5]},
    sample=sample,
    data_kind=DataKind.OBSERVATIONS,
    sample_each=sample,
    prepare=specification.prepare,
    truths=specification.coefficients,
    bound=FAMILY.bound,
    score=FAMILY.score,
    scales=lambda params: specification.per_unit(params, 1.0),
    execution=Execution(size=specification.size),
    estimators=FAMILY.estimators,
    name_hints=specification.NAME_HINTS
    | dict.fromkeys(("sigma", "noise"), "the coin flip that decides y is all the noise there is"),
)
