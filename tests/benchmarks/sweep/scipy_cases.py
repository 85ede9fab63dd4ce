"""Every distribution of single numbers in scipy.stats, at ordinary params."""

from functools import partial

import numpy as np
from scipy import stats

from tests.benchmarks.sweep.case import ABOVE_DATA, BELOW_DATA, POSITIVE, REAL, UNIT, Case, moving
from tests.benchmarks.sweep.stable_densities import STABLE_DENSITIES

LOC, SCALE = 1.0, 2.0

# The true shapes, in SciPy's order. A float is estimated and a whole number is known.
SHAPES = {
    "alpha": [3.5], "argus": [1.5], "beta": [2.5, 3.5], "betaprime": [4.0, 6.0],
    "bradford": [3.0], "burr": [4.0, 2.0], "burr12": [3.0, 2.0], "chi": [4.0], "chi2": [6.0],
    "crystalball": [1.0, 4.0], "dgamma": [2.0], "dpareto_lognorm": [0.5, 0.4, 3.0, 2.0],
    "dweibull": [2.0], "erlang": [3], "exponnorm": [1.5], "exponpow": [2.5],
    "exponweib": [2.0, 1.5], "f": [10.0, 12.0], "fatiguelife": [0.5], "fisk": [4.0],
    "foldcauchy": [2.0], "foldnorm": [1.5], "gamma": [3.0], "gausshyper": [3.0, 2.5, 2.0, 1.5],
    "genexpon": [0.5, 1.5, 1.0], "genextreme": [-0.1], "gengamma": [2.0, 1.5],
    "genhalflogistic": [0.4], "genhyperbolic": [0.5, 1.5, -0.5], "geninvgauss": [1.5, 1.5],
    "genlogistic": [2.0], "gennorm": [1.5], "genpareto": [0.2], "gompertz": [0.5],
    "halfgennorm": [1.5], "invgamma": [5.0], "invgauss": [0.5], "invweibull": [4.0],
    "irwinhall": [4], "jf_skew_t": [5.0, 3.0], "johnsonsb": [0.5, 1.2], "johnsonsu": [1.0, 1.5],
    "kappa3": [3.0], "kappa4": [0.2, 0.1], "ksone": [10], "kstwo": [10],
    "laplace_asymmetric": [1.5], "levy_stable": [1.6, 0.3], "loggamma": [1.5],
    "loglaplace": [3.0], "lognorm": [0.5], "loguniform": [0.5, 8.0], "lomax": [3.0],
    "mielke": [5.0, 4.0], "nakagami": [2.0], "ncf": [10.0, 12.0, 3.0], "nct": [5.0, 1.0],
    "ncx2": [5.0, 3.0], "norminvgauss": [1.25, 0.5], "pareto": [3.0], "pearson3": [0.8],
    "powerlaw": [2.0], "powerlognorm": [2.0, 0.5], "powernorm": [3.0], "rdist": [6.0],
    "recipinvgauss": [0.6], "reciprocal": [0.5, 8.0], "rel_breitwigner": [4.0], "rice": [1.5],
    "skewcauchy": [0.4], "skewnorm": [3.0], "studentized_range": [3.0, 10.0], "t": [4.0],
    "trapezoid": [0.25, 0.7], "triang": [0.3], "truncexpon": [2.5], "truncnorm": [-1.0, 2.0],
    "truncpareto": [2.0, 5.0], "truncweibull_min": [2.0, 0.3, 1.8], "tukeylambda": [-0.2],
    "vonmises": [2.0], "vonmises_line": [2.0], "weibull_max": [2.5], "weibull_min": [2.0],
    "wrapcauchy": [0.4],
    "bernoulli": [0.3], "betabinom": [10, 2.0, 3.0], "betanbinom": [5, 6.0, 3.0],
    "binom": [10, 0.4], "boltzmann": [0.4, 10], "dlaplace": [0.8], "geom": [0.3],
    "hypergeom": [30, 12, 8], "logser": [0.6], "nbinom": [3.0, 0.4],
    "nchypergeom_fisher": [30, 12, 8, 2.0], "nchypergeom_wallenius": [30, 12, 8, 2.0],
    "nhypergeom": [20, 7, 4], "planck": [0.5], "poisson": [3.0],
    "poisson_binom": [[0.1, 0.6, 0.7, 0.8]], "randint": [2, 12], "skellam": [4.0, 2.0],
    "yulesimon": [5.0], "zipf": [4.0], "zipfian": [1.2, 15],
}  # fmt: skip

# The params that are left at their defaults, since the shapes already do their work.
NOT_IDENTIFIED = {
    "dpareto_lognorm": {"scale"},
    "genexpon": {"scale"},
    "loguniform": {"loc", "scale"},
    "reciprocal": {"loc", "scale"},
    "vonmises": {"scale"},
}

# Where a fit of all the params is refused, these are held in a further case, such as `beta-loc`.
# A shape is `fixed`, and `loc` or `scale` is left out.
HELD = {
    "beta": [("loc", "scale")],
    "dpareto_lognorm": [("a", "b"), ("a", "b", "loc")],
    "gausshyper": [("z", "loc", "scale")],
    "gengamma": [("loc",)],
    "kappa4": [("h",)],
    "ncf": [("loc", "scale")],
    "ncx2": [("scale",), ("loc", "scale")],
    "powernorm": [("c",), ("loc",), ("scale",)],
    "trapezoid": [("d",)],
    "truncweibull_min": [("a", "loc", "scale")],
    "tukeylambda": [("lam",), ("loc", "scale")],
    "vonmises_line": [("loc", "scale")],
}

# The ranges of the shapes that are not just positive.
WITHIN_A = (lambda shapes: -shapes["a"], lambda shapes: shapes["a"])
ABOVE_A = (lambda shapes: shapes["a"], np.inf)
ABOVE_ONE = (1, np.inf)
RANGES = {
    "crystalball": {"m": ABOVE_ONE},
    "dpareto_lognorm": {"u": REAL},
    "gausshyper": {"c": REAL, "z": (-1, np.inf)},
    "genextreme": {"c": REAL},
    "gengamma": {"c": REAL},
    "genhyperbolic": {"p": REAL, "b": WITHIN_A},
    "geninvgauss": {"p": REAL},
    "genpareto": {"c": REAL},
    "johnsonsb": {"a": REAL},
    "johnsonsu": {"a": REAL},
    "kappa4": {"h": REAL, "k": REAL},
    "levy_stable": {"alpha": (0, 2), "beta": (-1, 1)},
    "loguniform": {"a": (0, "min"), "b": ABOVE_DATA},
    "nct": {"nc": REAL},
    "norminvgauss": {"b": WITHIN_A},
    "pearson3": {"skew": REAL},
    "reciprocal": {"a": (0, "min"), "b": ABOVE_DATA},
    "skewcauchy": {"a": (-1, 1)},
    "skewnorm": {"a": REAL},
    "studentized_range": {"k": ABOVE_ONE},
    "trapezoid": {"c": UNIT, "d": (lambda shapes: shapes["c"], 1)},
    "triang": {"c": UNIT},
    "truncnorm": {"a": REAL, "b": ABOVE_A},
    "truncpareto": {"b": REAL, "c": ABOVE_ONE},
    "truncweibull_min": {"b": ABOVE_A},
    "tukeylambda": {"lam": REAL},
    "wrapcauchy": {"c": UNIT},
    "zipf": {"a": ABOVE_ONE},
    **{name: {"p": UNIT} for name in ("bernoulli", "binom", "geom", "logser", "nbinom")},
}

# The ends of the support at loc 0 and scale 1, where the shapes move them. An end that is finite
# for only some shapes is given as infinite; the search then meets it as a density of 0.
MOVING_ENDS = {
    "genextreme": lambda shapes: REAL,
    "genhalflogistic": lambda shapes: (0, 1 / shapes["c"]),
    "genpareto": lambda shapes: POSITIVE,
    "kappa4": lambda shapes: REAL,
    "truncexpon": lambda shapes: (0, shapes["b"]),
    "truncnorm": lambda shapes: (shapes["a"], shapes["b"]),
    "truncpareto": lambda shapes: (1, shapes["c"]),
    "truncweibull_min": lambda shapes: (shapes["a"], shapes["b"]),
    "tukeylambda": lambda shapes: REAL,
}


def moving_fraction(name):
    """The entry of `kinks` for a kink at `loc + name * scale`."""
    return lambda params, point: {**params, name: (point - params["loc"]) / params["scale"]}


KINKS = {
    "dgamma": [moving("loc")],
    "dweibull": [moving("loc")],
    "gennorm": [moving("loc")],
    "laplace_asymmetric": [moving("loc")],
    "loglaplace": [lambda params, point: {**params, "scale": point - params["loc"]}],
    "trapezoid": [moving_fraction("c"), moving_fraction("d")],
    "triang": [moving_fraction("c")],
}

# Where the density is lost in rounding, or becomes very slow, long before the usual wall; and
# powernorm, which nears its limit as 1 / log c and so has true maxima beyond it.
WALLS = {
    "gausshyper": {"a": 4.5, "b": 4.5, "c": 4.5, "z": 6.0},
    "genhyperbolic": {"p": 5.0},
    "geninvgauss": {"p": 5.0},
    "ncf": {"nc": 7.0},
    "nct": {"nc": 9.0},
    "ncx2": {"df": 9.0, "nc": 9.0},
    "powernorm": {"c": 40.0},
    "truncnorm": {"a": 6.0},
}

# Slow densities get fewer data sets. Those with none take minutes for a single search.
SHARES = {
    "dpareto_lognorm": 0.25, "gausshyper": 0.15, "genhyperbolic": 0.15, "geninvgauss": 0.25,
    "ksone": 0, "kstwo": 0, "levy_stable": 0, "ncf": 0.15, "nct": 0.15, "ncx2": 0.25,
    "studentized_range": 0, "tukeylambda": 0.25,
}  # fmt: skip

# Those whose `fit` solves an equation. The general one would cost more than the whole search.
CHEAP_FITS = {
    "expon", "gumbel_l", "gumbel_r", "halflogistic", "halfnorm", "laplace", "logistic", "norm",
    "rayleigh", "uniform",
}  # fmt: skip

# The search keeps an end of the support this many roundings further out, so that it stays outside
# the data after the way through `loc` and `scale`.
ROUNDING = 8 * np.finfo(float).eps


class Placement:
    """The variables that take the place of `loc` and `scale` in the search.

    A finite end of the support is a variable itself, `lowest` or `highest`, whose range ends at
    the data. Every point of the search then has all observations inside the support.
    """

    def __init__(self, ends, params):
        self.ends = ends
        self.has_lowest, self.has_highest = np.isfinite(ends(params))
        self.ranges = {}
        if self.has_lowest:
            self.ranges["lowest"] = BELOW_DATA
        if self.has_highest:
            self.ranges["highest"] = ABOVE_DATA
        if not self.ranges:
            self.ranges["loc"] = REAL
        if len(self.ranges) == 1 and "scale" in params:
            self.ranges["scale"] = POSITIVE

    def to_variables(self, params):
        low, high = self.ends(params)
        loc, scale = params["loc"], params.get("scale", 1.0)
        return {**params, "lowest": loc + low * scale, "highest": loc + high * scale}

    def to_params(self, variables):
        params = dict(variables)
        lowest, highest = params.pop("lowest", None), params.pop("highest", None)
        low, high = self.ends(params)
        if self.has_lowest and self.has_highest:
            margin = 4 * ROUNDING * (abs(low) + abs(high)) / (high - low)
            params["scale"] = (highest - lowest) / (high - low) * (1 + margin)
        scale = params.get("scale", 1.0)
        if self.has_lowest:
            params["loc"] = lowest - (low + ROUNDING * abs(low)) * scale
        elif self.has_highest:
            params["loc"] = highest - (high - ROUNDING * abs(high)) * scale
        return params


def shape_names(family):
    names = [each.strip() for each in family.shapes.split(",")] if family.shapes else []
    return ["n_" if each == "n" else each for each in names]


def scipy_names(params):
    return {"n" if name == "n_" else name: value for name, value in params.items()}


def match_quartiles(family, params, data):
    """The params, with a `loc` and `scale` that give each data set its own quartiles."""
    shapes = {name: value for name, value in params.items() if name not in ("loc", "scale")}
    try:
        first, median, third = family.ppf([0.25, 0.5, 0.75], **scipy_names(shapes))
    except (ValueError, RuntimeError):  # SciPy's root-finder gives up at some odd shapes
        return params
    quartiles = np.quantile(data, [0.25, 0.5, 0.75], axis=1, keepdims=True)
    if "scale" not in params:
        return {**shapes, "loc": quartiles[1] - median}
    scale = (quartiles[2] - quartiles[0]) / (third - first)
    return {**shapes, "loc": quartiles[1] - median * scale, "scale": scale}


def draw(family, params, size, rng):
    """Shift and scale standard draws, since `rvs` wraps an angle even where `cdf` does not."""
    shapes = scipy_names(params)
    loc, scale = shapes.pop("loc", 0), shapes.pop("scale", 1)
    return loc + scale * family.rvs(**shapes, size=size, random_state=rng)


def own_fit(family, data):
    return dict(zip(("loc", "scale"), family.fit(data), strict=True))


def log_density_of(name, params):
    """SciPy's log-density as a function of (x, params), or the stable one that replaces it."""
    family = getattr(stats, name)
    theirs = family.logpmf if isinstance(family, stats.rv_discrete) else family.logpdf
    if name not in STABLE_DENSITIES:
        return lambda x, params: theirs(x, **scipy_names(params))

    names = shape_names(family)

    def stable(x, params):
        shapes = dict(params)
        loc, scale = shapes.pop("loc", 0.0), shapes.pop("scale", 1.0)
        z = (x - loc) / scale
        found = STABLE_DENSITIES[name](z, *(shapes[key] for key in names)) - np.log(scale)
        if name not in MOVING_ENDS:
            return found
        low, high = MOVING_ENDS[name](shapes)
        return np.where((low <= z) & (z <= high), found, -np.inf)

    x = params.get("loc", 0) + params.get("scale", 1) * np.linspace(0.35, 0.95, 8)  # in any support
    expected = theirs(x, **scipy_names(params))
    np.testing.assert_allclose(stable(x, params), expected, atol=1e-8, err_msg=name)
    return stable


def scipy_case(name, held=()):
    family = getattr(stats, name)
    discrete = isinstance(family, stats.rv_discrete)
    shapes = dict(zip(shape_names(family), SHAPES.get(name, []), strict=True))
    ranges = {
        shape: RANGES.get(name, {}).get(shape, POSITIVE)
        for shape, value in shapes.items()
        if isinstance(value, float) and shape not in held
    }
    params = dict(shapes)
    if not discrete:
        left_out = {*NOT_IDENTIFIED.get(name, ()), *held}
        params |= {k: v for k, v in {"loc": LOC, "scale": SCALE}.items() if k not in left_out}
    placing = {}
    if "loc" in params:
        support = family.support(**scipy_names(shapes))
        placement = Placement(MOVING_ENDS.get(name, lambda shapes: support), params)
        ranges |= placement.ranges
        placing = {
            "to_params": placement.to_params,
            "to_variables": placement.to_variables,
            "adapt_start": partial(match_quartiles, family),
        }
    elif "scale" in params:
        ranges["scale"] = POSITIVE
    return Case(
        name="-".join([f"scipy.{name}", *held]),
        model=f"scipy.{name}",
        params=params,
        log_density=log_density_of(name, params),
        distribution=family(**scipy_names(params)),
        draw=partial(draw, family, params),
        ranges=ranges,
        discrete=discrete,
        own_fit=partial(own_fit, family) if name in CHEAP_FITS else None,
        kinks=KINKS.get(name, []),
        walls=WALLS.get(name, {}),
        share=SHARES.get(name, 1.0),
        circular=name == "vonmises",
        fixed={shape: value for shape, value in shapes.items() if shape in held},
        **placing,
    )


def scipy_cases():
    kinds = stats.rv_continuous | stats.rv_discrete
    names = [name for name in dir(stats) if isinstance(getattr(stats, name), kinds)]
    return [scipy_case(name, held) for name in names for held in [(), *HELD.get(name, [])]]
