"""This module makes the model whose data are independent draws from a `Distribution`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy.core.model import Cell, DataKind, Estimator, Method, Model, Params
from simstudy.core.params import Number
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution
from simstudy.distributions.numerical.member import ends_of
from simstudy.errors import SimstudyError
from simstudy.estimators.likelihood import completed
from simstudy.estimators.moment_matching import method_of_moments
from simstudy.formula import Formula

LIKELIHOOD_FITS = ("mle", "map", "cox_snell")


def model_of(
    distribution: Distribution, estimators: Mapping[str, Method] | None = None, **fields: Any
) -> Model:
    """Return the model of independent draws from a distribution.

    `estimators` are added to the distribution's own, and `fields` set other fields of the `Model`.
    """
    moments = {"moments": method_of_moments(distribution)} if distribution.moments else {}
    formulas = _with_sd_and_variance(distribution.formulas) | fields.pop("formulas", {})
    model = Model(
        name=distribution.name,
        about=distribution.about,
        params=distribution.params,
        example=distribution.example,
        sample=distribution.draw,
        data_kind=DataKind.OBSERVATIONS,
        sample_each=partial(_sample_each, distribution),
        population=distribution.population,
        formulas=formulas,
        bound=distribution.bound,
        score=distribution.score,
        likelihood=distribution.likelihood,
        prepare=distribution.prepare,
        scales=distribution.scales,
        name_hints=distribution.name_hints,
        estimators={**moments, **distribution.estimators, **(estimators or {})},
    )
    return replace(model, **fields)


def _sample_each(
    distribution: Distribution, rng: Stream, rows: int, n: int, params: Params
) -> ndarray:
    """Draw with params that differ by row. Each such param gains the axis of the observations."""
    drawn = {
        name: params[name][:, None]
        for name, param in distribution.params.items()
        if np.ndim(params.get(name, 0)) > param.dimensions(params)
    }
    params = {**params, **drawn}
    low, high = (Formula(str(end))(params) for end in distribution.likelihood.support)
    if (low > high).any():
        raise SimstudyError(f"some drawn params leave {distribution.name} no possible value")
    return distribution.draw(rng, rows, n, params)


def _with_sd_and_variance(formulas: Mapping[str, str]) -> dict[str, str]:
    """Return the formulas with the sd added if they have the variance, and the other way round."""
    if "variance" in formulas:
        return {"sd": "sqrt(variance)", **formulas}
    return {"variance": "sd^2", **formulas} if "sd" in formulas else dict(formulas)


def _has_real_params(model: Model) -> bool:
    """Return whether the general fitter has anything to estimate. Whole numbers are known."""
    domains = (param.domain for param in model.params.values())
    return any(isinstance(domain, Number) and not domain.whole for domain in domains)


def with_likelihood_fits(model: Model) -> Model:
    """Return a distribution's model, with the fits that follow from its likelihood.

    A draw that lies very near an end of the support may round onto it. Those fits refuse params at
    which that happens often enough to bias them.
    """
    likelihood = model.likelihood
    assert likelihood
    if not _has_real_params(model):
        return model
    model = completed(model)
    if likelihood.discrete or likelihood.black_box:  # only a continuous formula's ends are checked
        return model

    def checked(method: Method, cell: Cell, **options: Any) -> Estimator:
        ends_of(likelihood, cell.params).check_fit(cell.n)
        return method.bind(cell, **options)

    fits = {
        name: replace(method, bind=partial(checked, method))
        for name, method in model.estimators.items()
        if name in LIKELIHOOD_FITS
    }
    return replace(model, estimators={**model.estimators, **fits})
