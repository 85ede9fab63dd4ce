"""This table describes SciPy's discrete families, but for `poisson_binom`."""

import math
from functools import partial

from simstudy.core.params import NON_NEGATIVE, POSITIVE, PROBABILITY, Number, whole
from simstudy.distributions._formulas import log_choose
from simstudy.distributions.scipy_stats import special_densities
from simstudy.distributions.scipy_stats.family import HALF_LINE, LINE, UNIT, Family, SameAs

Discrete = partial(Family, discrete=True)

FROM_ONE = (1, math.inf)
WHOLE = Number(whole=True)
ABOVE_0_UP_TO_1 = Number(0, 1, (False, True))
# An urn of M balls, of which n_ are marked and N are drawn.
URN = {"M": (whole(1), 30), "n_": (whole(0), 12), "N": (whole(0), 8)}
URN_SUPPORT = ("max(0, N + n_ - M)", "min(n_, N)")
URN_HOLDS_THEM = "n_ <= M and N <= M"
BIASED_URN = Discrete(
    {**URN, "odds": (POSITIVE, 0.5)}, URN_SUPPORT, requires=URN_HOLDS_THEM, tail_index="inf"
)

FAMILIES = {
    "bernoulli": Discrete(
        {"p": (PROBABILITY, 0.3)},
        UNIT,
        "log(z * p + (1 - z) * (1 - p))",
        same_as=SameAs("bernoulli", {"p": "p"}, {"p": "p"}),
    ),
    "betabinom": Discrete(
        {"n_": (whole(0), 10), "a": (POSITIVE, 2), "b": (POSITIVE, 3)},
        (0, "n_"),
        f"{log_choose('n_', 'z')} + lbeta(z + a, n_ - z + b) - lbeta(a, b)",
    ),
    "betanbinom": Discrete(
        {"n_": (whole(1), 5), "a": (POSITIVE, 6), "b": (POSITIVE, 3)},
        HALF_LINE,
        "lbeta(a + n_, b + z) - lbeta(a, b) - log(n_ + z) - lbeta(n_, z + 1)",
        tail_index="a",
    ),
    "binom": Discrete(
        {"n_": (whole(0), 10), "p": (PROBABILITY, 0.3)},
        (0, "n_"),
        f"{log_choose('n_', 'z')} + z * log(p) + (n_ - z) * log1p(-p)",
        same_as=SameAs("binomial", {"trials": "n_", "p": "p"}),
    ),
    "boltzmann": Discrete(
        {"lambda_": (POSITIVE, 0.4), "N": (whole(1), 10)},
        (0, "N - 1"),
        "log(expm1(-lambda_) / expm1(-lambda_ * N)) - lambda_ * z",
    ),
    "dlaplace": Discrete({"a": (POSITIVE, 0.8)}, LINE, "log(tanh(a / 2)) - a * abs(z)"),
    "geom": Discrete(
        {"p": (ABOVE_0_UP_TO_1, 0.3)},
        FROM_ONE,
        "log(p) + (z - 1) * log1p(-p)",
        same_as=SameAs("geometric", {"p": "p"}, {"p": "p"}),
    ),
    "hypergeom": Discrete(
        URN,
        URN_SUPPORT,
        f"{log_choose('n_', 'z')} + {log_choose('M - n_', 'N - z')} - {log_choose('M', 'N')}",
        same_as=SameAs("hypergeometric", {"population": "M", "successes": "n_", "draws": "N"}),
        requires=URN_HOLDS_THEM,
    ),
    "logser": Discrete({"p": (Number(0, 1), 0.6)}, FROM_ONE, "z * log(p) - log(-z * log1p(-p))"),
    "nbinom": Discrete(
        {"n_": (POSITIVE, 2.5), "p": (ABOVE_0_UP_TO_1, 0.3)},
        HALF_LINE,
        "n_ * log(p) + z * log1p(-p) - log(n_ + z) - lbeta(n_, z + 1)",
        same_as=SameAs("negative_binomial", {"size": "n_", "p": "p"}, {"n_": "size", "p": "p"}),
    ),
    "nchypergeom_fisher": BIASED_URN,
    "nchypergeom_wallenius": BIASED_URN,
    "nhypergeom": Discrete(
        {"M": (whole(0), 20), "n_": (whole(0), 7), "r": (whole(0), 4)},
        (0, "n_"),
        requires="r + n_ <= M",
    ),
    "planck": Discrete(
        {"lambda_": (POSITIVE, 0.5)}, HALF_LINE, "log(-expm1(-lambda_)) - lambda_ * z"
    ),
    "poisson": Discrete(
        {"mu": (NON_NEGATIVE, 3.5)},
        HALF_LINE,
        "z * log(mu) - mu - lgamma(z + 1)",
        same_as=SameAs("poisson", {"rate": "mu"}, {"mu": "rate"}),
    ),
    "randint": Discrete(
        {"low": (WHOLE, 1), "high": (WHOLE, 7)},
        ("low", "high - 1"),
        "-log(high - low)",
        same_as=SameAs("discrete_uniform", {"low": "low", "high": "high - 1"}),
        requires="low < high",
    ),
    "skellam": Discrete(
        {"mu1": (POSITIVE, 5), "mu2": (POSITIVE, 3)},
        LINE,
        black_box=special_densities.skellam,
        tail_index="inf",
    ),
    "yulesimon": Discrete(
        {"alpha": (POSITIVE, 5)}, FROM_ONE, "log(alpha) + lbeta(z, alpha + 1)", tail_index="alpha"
    ),
    "zipf": Discrete({"a": (Number(1), 3.5)}, FROM_ONE, tail_index="a - 1"),
    "zipfian": Discrete(
        {"a": (NON_NEGATIVE, 1.2), "n_": (whole(1), 15)}, (1, "n_"), tail_index="inf"
    ),
}
