"""In Poisson regression, y is a count with mean exp(intercept + x·coefs)."""

import numpy as np
from numpy import ndarray

from simstudy.core.model import DataKind, Execution, Model, Params
from simstudy.core.streams import Stream
from simstudy.distributions import poisson
from simstudy.errors import Invalid
from simstudy.models.regression import specification
from simstudy.models.regression.glm_estimators import GlmFamily
from simstudy.models.regression.likelihood import ResponseDensity
from simstudy.models.regression.specification import Data, draw_covariates

LARGEST_PREDICTOR = 32  # NumPy's Poisson sampler loses its accuracy at means beyond about 1e14


def prepare(params: Params, n: int) -> Params:
    prepared = specification.prepare(params, n)
    if not (top := specification.predictor_range(prepared, sds=6)[1]) <= LARGEST_PREDICTOR:
        raise Invalid(
            f"mean counts reach exp({top:.3g}), and the limit is exp({LARGEST_PREDICTOR}); "
            "the intercept and coefs are on the log scale, so make them smaller",
            ("coefs",),
        )
    return prepared


def sample(rng: Stream, rows: int, n: int, params: Params) -> Data:
    x, eta = draw_covariates(rng, rows, n, params)
    return Data(x, poisson.sample(rng, rows, n, {"rate": np.exp(eta, out=np.empty((rows, n)))}))


def cumulants(eta: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    mean = np.exp(eta)
    return mean, mean, mean


DENSITY = ResponseDensity(
    "y * {eta} - exp({eta}) - lgamma(y + 1)",
    (0, np.inf),
    True,
    lambda block: {"intercept": np.log(block.variables["y"].mean(1) + 0.1)},
)
FAMILY = GlmFamily(True, DENSITY, cumulants)

MODEL = Model(
    name="poisson_regression",
    about="counts y whose mean is exp(intercept + x·coefs)",
    params=specification.PARAMS,
    example={"intercept": 1, "coefs": [0.5, -0.25]},
    sample=sample,
    data_kind=DataKind.OBSERVATIONS,
    sample_each=sample,
    prepare=prepare,
    truths=specification.coefficients,
    bound=FAMILY.bound,
    score=FAMILY.score,
    scales=lambda params: specification.per_unit(params, 1.0),
    execution=Execution(size=specification.size),
    estimators=FAMILY.estimators,
    name_hints=specification.NAME_HINTS
    | dict.fromkeys(("sigma", "noise"), "a count's variance is its mean")
    | {"rate": "use intercept, which is log(rate)"},
)
