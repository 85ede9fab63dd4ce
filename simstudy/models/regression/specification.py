"""The three regressions share this code for their data, their coefficients and their options."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from simstudy import kernels
from simstudy.core.model import Params, flatten_params
from simstudy.core.params import REAL, Custom, Param, Scope, read_all, refuse
from simstudy.core.streams import Stream
from simstudy.errors import Invalid, unknown
from simstudy.estimators.likelihood import FITTER, MLE
from simstudy.models.regression.covariates import COVARIATES, Covariates
from simstudy.models.regression.design import Terms

MOST_COVARIATES = 5000


class Data(NamedTuple):
    """These are a regression's data.

    `x` is n × k, without a column for the intercept, and `y` has n entries.
    """

    x: ndarray
    y: ndarray


PARAMS = {
    "intercept": Param("the constant term; without it, none is fitted", default=None),
    "coefs": Param("the coefficient of each covariate", ndim=1),
    "covariates": COVARIATES,
}
NAME_HINTS = {
    **dict.fromkeys(
        ("beta", "betas", "β", "coef", "coefficients", "slope", "slopes", "weights", "theta"),
        "use coefs, and give the intercept apart",
    ),
    **dict.fromkeys(("beta0", "alpha", "const", "constant", "bias"), "use intercept"),
    **dict.fromkeys(("x", "X", "design"), "use covariates"),
    **dict.fromkeys(("correlation", "rho"), "write covariates: {correlation: 0.5}"),
    "binary": "write covariates: {binary: {0: 0.1}}",
    **dict.fromkeys(("k", "p"), "the length of coefs says that, as in coefs: repeat(0.2, 10)"),
}


def prepare(params: Params, n: int) -> dict[str, Any]:
    if (k := len(params["coefs"])) > MOST_COVARIATES:
        raise Invalid(f"coefs has {k:,} entries; the limit is {MOST_COVARIATES:,}", ("coefs",))
    try:
        prepared = {**params, "covariates": (params["covariates"] or Covariates()).checked(k, n)}
    except Invalid as error:
        raise Invalid(str(error), ("covariates", *error.place)) from None
    if not np.abs(predictor_range(prepared, sds=1)).max() < 1e150:
        raise Invalid("intercept + x·coefs passes 1e150; make them smaller", ("coefs",))
    return prepared


def size(params: Params, n: int) -> int:
    columns = len(params["coefs"]) + 1
    return columns * max(n, columns)


def coefficients(params: Params) -> dict[str, float]:
    given = {name: params[name] for name in ("intercept", "coefs") if params[name] is not None}
    return flatten_params(given)


def per_unit(params: Params, unit: float) -> dict[str, float]:
    """Return the change in each coefficient that moves the linear predictor by about `unit`."""
    covariates, spreads = params["covariates"], np.ones(len(params["coefs"]))
    if covariates.table is not None:
        spreads = covariates.table.std(1)
    with np.errstate(divide="ignore"):
        return flatten_params({"intercept": unit, "coefs": unit / spreads})


def predictor(params: Params, x: ndarray) -> ndarray:
    """Return the linear predictor, intercept + x·coefs, for x that is ... × k × n."""
    eta = np.einsum("j,...ji->...i", params["coefs"], x)
    eta += params["intercept"] or 0.0
    return eta


def predictor_range(params: Params, sds: float) -> tuple[float, float]:
    """Return the least and the greatest linear predictor.

    The part that comes from normal covariates is taken to lie within so many `sds` of 0.
    """
    covariates, coefs = params["covariates"], np.array(params["coefs"])
    with np.errstate(all="ignore"):
        if covariates.table is not None:
            eta = predictor(params, covariates.table)
            return eta.min(), eta.max()
        binary = list(covariates.shares(1))
        down, up = np.minimum(coefs[binary], 0).sum(), np.maximum(coefs[binary], 0).sum()
        coefs[binary] = 0
        spread = sds * np.linalg.norm(coefs if covariates.root is None else coefs @ covariates.root)
    centre = params["intercept"] or 0.0
    return centre + down - spread, centre + up + spread


def draw_covariates(rng: Stream, rows: int, n: int, params: Params) -> tuple[ndarray, ndarray]:
    """Draw the covariates as `Data` has them, and return them with the linear predictor.

    The predictor has one row if they are fixed.
    """
    coefs, k = np.array(params["coefs"]), params["coefs"].shape[-1]
    intercept = 0.0 if params["intercept"] is None else params["intercept"]
    x = params["covariates"].draw(rng, rows, k, n)
    if coefs.ndim > 1 or np.ndim(intercept):  # they are drawn for each replication
        eta = np.einsum("...j,...ji->...i", coefs, x) + np.reshape(intercept, (-1, 1))
    else:
        eta = kernels.design.predictions(x, coefs, intercept)
    x = x.transpose(0, 2, 1)
    return x if len(x) == rows else np.broadcast_to(x, (rows, n, k)), eta


def score(x: ndarray, residuals: ndarray, params: Params) -> ndarray:
    """Return Σ residual · (1, x), rows × coefficients."""
    slopes = np.einsum("rij,ri->rj", x, residuals)
    return slopes if params["intercept"] is None else np.column_stack([residuals.sum(1), slopes])


def _values(value: Any, name: str, scope: Scope) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise refuse(name, value, 'a map, such as {intercept: 0, "coefs[1]": 0}')
    declared = {key: Param(name, REAL, ndim=int(key == "coefs")) for key in value}
    return read_all(declared, value, scope)


VALUES = Custom(_values, 'a map, such as {intercept: 0, "coefs[1]": 0}', {"type": "object"})
FIXED = Param("params held at these values and not estimated; 0 omits a covariate", VALUES, None)
START = Param("where the search begins; coefficients that it leaves out begin at 0", VALUES, None)
SE = MLE["se"]
CONSTRAINTS = FITTER["constraints"]


def _by_coefficient(given: Params, option: str, terms: Terms) -> dict[str, float]:
    """Return the values of an `option`, such as `fixed`, by coefficient. Raises `Invalid`."""
    values: dict[str, float] = {}
    for name, value in given.items():
        if name == "coefs" and len(value) != terms.covariates:
            message = f"coefs has {len(value)} entries here and {terms.covariates} in the model"
            raise Invalid(f'{message}; name just one as "coefs[0]"', (option, name))
        for each, number in flatten_params({str(name): value}).items():
            if each not in terms.targets:
                raise Invalid(unknown("coefficient", each, terms.targets), (option, name))
            if values.setdefault(each, number) != number:
                raise Invalid(f"{each} is given two values", (option, name))
    return values


def terms_of(params: Params, fixed: Params | None = None) -> Terms:
    every = Terms(params["intercept"] is not None, len(params["coefs"]))
    held = _by_coefficient(fixed or {}, "fixed", every)
    if len(held) == len(every.names):
        raise Invalid("fixed leaves no coefficient to estimate", ("fixed",))
    return Terms(every.intercept, every.covariates, tuple(sorted(held.items())))


def start_of(terms: Terms, start: Params | None) -> tuple[float, ...] | None:
    values = _by_coefficient(start or {}, "start", Terms(terms.intercept, terms.covariates))
    return tuple(values.get(name, 0.0) for name in terms.targets) if values else None
