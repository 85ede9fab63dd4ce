"""A linear regression's noise is drawn from any model of single numbers, centred and scaled."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy import ndarray

from simstudy import models
from simstudy.core.model import Cell, Model, Params, Population
from simstudy.core.params import ANY, FORMULA, Custom, Param, Scope, read_all, refuse
from simstudy.core.streams import Stream
from simstudy.errors import Invalid, as_text, shown
from simstudy.formula import Formula
from simstudy.models.regression.covariates import Covariates, no_grid

EXAMPLE = "{model: student_t, params: {loc: 0, scale: 1, df: 3}} or {scale: 1 + abs(x[0])}"
GRID = "noise: [{model: ..., params: {df: 3}}, {model: ..., params: {df: 10}}]"
PROBES, ORDINARY_PROBES = 2000, 500  # covariates on which a formula for the scale is tried
PROBE_STRETCH = 1.5  # the other probes are stretched, to lie as far out as millions of draws do


@dataclass(frozen=True)
class Noise:
    """The noise is factor · scale(x) · (draw − centre), with the mean or median as the centre.

    `scale` is as it was written. Once `checked`, it is None unless it depends on the covariates,
    `known` has the values of its other names, and a constant one has become `factor`.
    """

    model: Model
    params: Params
    scale: Formula | None = None
    text: str = ""
    population: Population = field(default_factory=Population)
    factor: float = 1.0
    known: Params = field(default_factory=dict)

    @property
    def identity(self) -> Any:
        model = self.model.name, self.model.execution.identity
        return model, sorted(self.params.items()), self.scale, self.factor

    @property
    def has_mean(self) -> bool:
        return math.isfinite(self.population.mean)

    @property
    def sd(self) -> float:
        """Return the noise's sd, before any scale that depends on the covariates."""
        return self.factor * self.population.sd

    @property
    def unit(self) -> float:
        """Return the sd, or where there is none, a spread from the density at the median."""
        density = self.population.density_at_median or math.nan
        return self.sd if math.isfinite(self.sd) else self.factor / (density * math.pi)

    def scales(self, x: ndarray) -> ndarray:
        """Return the scale of each observation, for x that is ... × k."""
        if self.scale is None:
            return np.full(x.shape[:-1], self.factor)
        # Each covariate stays contiguous, and each observation is a data set to the formula.
        flat = np.moveaxis(x, -1, 0).reshape(x.shape[-1], -1).T
        values = self.scale.batch(self.known, {"x": flat})
        if values[0].size > 1:
            message = f"scale is {shown(self.scale.text)}, which gives {values[0].size} numbers"
            raise Invalid(f"{message} for one observation; x[0] is its first covariate")
        return np.broadcast_to(values.ravel(), len(flat)).reshape(x.shape[:-1])

    def draw(self, rng: Stream, x: ndarray) -> ndarray:
        """Draw the noise, rows × n, for x that is rows × n × k."""
        rows, n, _ = x.shape
        centre = self.population.mean if self.has_mean else self.population.median
        noise = Cell(self.model, self.params, n).draw(rng, rows).data - centre
        if self.scale is not None or self.factor != 1:
            noise *= self.scales(x[:1] if x.strides[0] == 0 else x)
        return noise

    def checked(self, regression: Params, n: int) -> "Noise":
        """Return the noise, ready to draw n at a time. Raises `Invalid`."""
        try:
            params = self.model.prepare(self.params, n) if self.model.prepare else self.params
        except Invalid as error:
            raise Invalid(str(error), ("params", *error.place)) from None
        population = Cell(self.model, params, n).population or Population()
        if not (math.isfinite(population.mean) or math.isfinite(population.median)):
            raise Invalid(
                f"{self.model.name} cannot be the noise: that takes a model of single numbers "
                "with a known mean or median to centre it on",
                ("model",),
            )
        noise = replace(self, params=params, population=population)
        try:
            return noise._with_scale(regression, n) if self.scale else noise
        except Invalid as error:
            raise Invalid(str(error), ("scale",)) from None

    def _with_scale(self, regression: Params, n: int) -> "Noise":
        """Return the noise with its `scale` checked. A constant one becomes the `factor`."""
        assert self.scale
        known = {name: regression[name] for name in ("intercept", "coefs")} | {"n": n}
        noise = replace(self, known={k: v for k, v in known.items() if v is not None})
        x = _probes(regression["covariates"], len(regression["coefs"]))
        values = noise.scales(x)
        if (impossible := np.flatnonzero(~(np.isfinite(values) & (values >= 0)))).size:
            at, where = impossible[0], ""
            if "x" in self.scale.names:
                where = f" at x = {shown(x[at].round(2).tolist())}"
            raise Invalid(
                f"scale is {shown(self.scale.text)}, which is {values[at]:.3g}{where}; it must be "
                "finite and at least 0 for every x: try abs or exp"
            )
        return noise if "x" in self.scale.names else replace(noise, scale=None, factor=values[0])


def _probes(covariates: Covariates, k: int) -> ndarray:
    """Return covariates as far out as a study reaches, on which to try a formula.

    They are observations × k, with the ordinary ones first.
    """
    if covariates.table is not None:
        return covariates.table.T
    x = np.random.default_rng(0).standard_normal((PROBES, k))
    x = x if covariates.root is None else x @ covariates.root.T
    x[ORDINARY_PROBES:] *= PROBE_STRETCH
    for at in covariates.shares(1):
        x[:, at] = x[:, at] > 0
    return x


def normal(sigma: float) -> Noise:
    return Noise(models.find("normal"), {"mu": 0.0, "sigma": sigma})


KEYS = {
    "model": Param("a model of single numbers; the standard normal by default", ANY, None),
    "params": Param("that model's params", ANY, None),
    "scale": Param("what multiplies the noise: a formula in x[0], x[1], ...", FORMULA, None),
}


def _read(value: Any, name: str, scope: Scope) -> Noise:
    """Read the param `noise`, with the model that it names."""
    if not isinstance(value, Mapping):
        raise refuse(name, value, f"a map such as {EXAMPLE}; for normal noise, use sigma")
    no_grid(value.get("scale"), "scale", "noise: [{scale: 1}, {scale: 2}]")
    advice = dict.fromkeys(("df", "rate", "shape", "loc", "mu"), "it belongs under params")
    advice |= dict.fromkeys(("sigma", "sd"), "use scale")
    written, given, scale = read_all(KEYS, value, scope, name_hints=advice).values()
    if written is None and given is None:
        return replace(normal(1.0), scale=scale, text=as_text(value))
    if not isinstance(given := {} if given is None else given, Mapping):
        raise Invalid(f"params is {shown(given)}; it must be a map, such as {{df: 3}}", ("params",))
    try:
        model = models.resolve(written or "normal", given, scope)
    except Invalid as error:
        raise Invalid(str(error), ("model", *error.place)) from None
    if model.population is None or model.execution.user_code:
        message = f"{model.name} cannot be the noise: that takes a model of single numbers"
        raise Invalid(f"{message} whose mean or median is known", ("model",))
    try:
        for key, each in given.items():
            if key in model.params and not model.params[key].dimensions(given):
                no_grid(each, key, GRID)
        params = read_all(model.params, given, scope, "param", name_hints=model.name_hints)
    except Invalid as error:
        raise Invalid(f"in the noise: {error}", ("params", *error.place)) from None
    return Noise(model, params, scale, as_text(value))


NOISE = Param(
    "in place of sigma: draws from `model` with `params`, less their mean (their median if they "
    "have no mean), times `scale`, a formula in the covariates x[j]",
    Custom(_read, f"a map such as {EXAMPLE}", {"type": "object"}),
    None,
)
