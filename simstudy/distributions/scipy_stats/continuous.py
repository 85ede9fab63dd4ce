"""This table describes SciPy's continuous families.

A power that may overflow inside a logarithm is written `log(1 + exp(c * log(z)))`, a form that the
formula language evaluates safely, as it does `log(normal_cdf(u))`.
"""

import math

from simstudy.core.params import NON_NEGATIVE, POSITIVE, PROBABILITY, REAL, Number, whole
from simstudy.distributions._formulas import LOG_ROOT_2PI, log1p_over
from simstudy.distributions.scipy_stats import special_densities, studentized_range
from simstudy.distributions.scipy_stats.family import (
    HALF_LINE,
    LINE,
    UNIT,
    EndIf,
    Family,
    SameAs,
    Standard,
)


def _positive(**examples: float) -> dict[str, tuple[Number, float]]:
    return {name: (POSITIVE, example) for name, example in examples.items()}


def _log_normal_mass(low: str, high: str) -> str:
    """Return a formula for log(Φ(high) − Φ(low)) that keeps its digits in the lower tail."""
    top = f"log(normal_cdf({high}))"
    return f"{top} + log(-expm1(log(normal_cdf({low})) - {top}))"


STANDARD = {"loc": 0.0, "scale": 1.0}
LOC_AND_SCALE = {"loc": "loc", "scale": "scale"}
TURN = (-math.pi, math.pi)

# The integral of t²·exp(−chi²·t²/2) from 0 to 1, whose closed form cancels at a small chi.
ARGUS_MASS = (
    "where(chi < 0.05, 1 / 3 - chi^2 / 10 + chi^4 / 56 - chi^6 / 432 + chi^8 / 4224,"
    " (sqrt(pi / 2) * erf(chi / sqrt(2)) - chi * exp(-chi^2 / 2)) / chi^3)"
)
# The logs of the two terms of the double Pareto-lognormal density, one for each tail.
UPPER_PARETO = "((a * s)^2 / 2 - a * (log(z) - u) + log(normal_cdf((log(z) - u) / s - a * s)))"
LOWER_PARETO = "((b * s)^2 / 2 + b * (log(z) - u) + log(normal_cdf((u - log(z)) / s - b * s)))"
# The variables that have a standard Gumbel distribution. Three terms keep kappa4's formula short.
GEV_GUMBEL = log1p_over("-c", "z")
KAPPA4_GUMBEL = log1p_over("-k", "z", terms=3, within=1e-5)
# A gamma density of shape 4 / skew², which tends to the normal's by Stirling's series.
PEARSON3_NEAR_NORMAL = (
    "-z^2 * (1 / 2 - skew * z * (1 / 6 - skew * z * (1 / 16 - skew * z * (1 / 40 - skew * z"
    f" * (1 / 96 - skew * z / 224))))) - {LOG_ROOT_2PI} - skew^2 / 48"
)
PEARSON3_SKEWED = (
    "4 / skew^2 * (log1p(skew * z / 2) - skew * z / 2 + log(4 / skew^2) - 1)"
    " - lgamma(4 / skew^2) - log(4 / skew^2) / 2"
)
GAMMA = "(a - 1) * log(z) - z - lgamma(a)"
VON_MISES = "kappa * cos(z) - log(2 * pi) - log(bessel_i(0, kappa))"
LOG_UNIFORM = Family(
    _positive(a=0.5, b=4),
    ("a", "b"),
    "-log(z) - log(log(b / a))",
    requires="a < b",
    redundant=("loc", "scale"),
)

FAMILIES = {
    "alpha": Family(
        _positive(a=3),
        HALF_LINE,
        f"-2 * log(z) - (a - 1 / z)^2 / 2 - {LOG_ROOT_2PI} - log(normal_cdf(a))",
    ),
    "anglit": Family({}, (-math.pi / 4, math.pi / 4), "log(cos(2 * z))"),
    "arcsine": Family(
        {},
        UNIT,
        "-log(pi) - log(z) / 2 - log1p(-z) / 2",
        same_as=SameAs("beta", {"a": 0.5, "b": 0.5}),
    ),
    "argus": Family(
        _positive(chi=2),
        UNIT,
        f"log(z) + log1p(z) / 2 + log1p(-z) / 2 - chi^2 * (1 - z^2) / 2 - log({ARGUS_MASS})",
    ),
    "beta": Family(
        _positive(a=3, b=5),
        UNIT,
        "(a - 1) * log(z) + (b - 1) * log1p(-z) - lbeta(a, b)",
        same_as=SameAs("beta", {"a": "a", "b": "b"}, {"a": "a", "b": "b"}),
    ),
    "betaprime": Family(
        _positive(a=5, b=6), HALF_LINE, "(a - 1) * log(z) - (a + b) * log1p(z) - lbeta(a, b)"
    ),
    "bradford": Family(_positive(c=3), UNIT, "log(c / log1p(c)) - log1p(c * z)"),
    "burr": Family(
        _positive(c=5, d=2),
        HALF_LINE,
        "log(c * d) - (c + 1) * log(z) - (d + 1) * log(1 + exp(-c * log(z)))",
    ),
    "burr12": Family(
        _positive(c=3, d=2),
        HALF_LINE,
        "log(c * d) + (c - 1) * log(z) - (d + 1) * log(1 + exp(c * log(z)))",
    ),
    "cauchy": Family(
        {}, LINE, "-log(pi) - log1p(z^2)", same_as=SameAs("cauchy", STANDARD, LOC_AND_SCALE)
    ),
    "chi": Family(
        _positive(df=4),
        HALF_LINE,
        "(df - 1) * log(z) - z^2 / 2 - (df / 2 - 1) * log(2) - lgamma(df / 2)",
    ),
    "chi2": Family(
        _positive(df=6),
        HALF_LINE,
        "(df / 2 - 1) * log(z) - z / 2 - df / 2 * log(2) - lgamma(df / 2)",
        same_as=SameAs("chi2", {"df": "df"}, {"df": "df"}),
    ),
    "cosine": Family({}, TURN, "2 * log(cos(z / 2)) - log(pi)"),
    "crystalball": Family(
        {"beta": (POSITIVE, 1), "m": (Number(1), 6)},
        LINE,
        "where(z > -beta, -z^2 / 2, -beta^2 / 2 - m * log1p(-beta * (z + beta) / m))"
        " - log(m / (m - 1) / beta * exp(-beta^2 / 2) + sqrt(2 * pi) * normal_cdf(beta))",
    ),
    "dgamma": Family(_positive(a=2), LINE, "(a - 1) * log(abs(z)) - abs(z) - lgamma(a) - log(2)"),
    "dpareto_lognorm": Family(
        {"u": (REAL, 1), **_positive(s=0.3, a=3, b=2)},
        HALF_LINE,
        f"log(a * b / (a + b)) - log(z) + {UPPER_PARETO}"
        f" + log(1 + exp({LOWER_PARETO} - {UPPER_PARETO}))",
        redundant=("scale",),
    ),
    "dweibull": Family(_positive(c=2), LINE, "log(c / 2) + (c - 1) * log(abs(z)) - abs(z)^c"),
    "erlang": Family(
        {"a": (whole(1), 3)}, HALF_LINE, GAMMA, same_as=SameAs("gamma", {"shape": "a", "scale": 1})
    ),
    "expon": Family(
        {}, HALF_LINE, "-z", same_as=SameAs("exponential", {"rate": 1}, {"scale": "1 / rate"})
    ),
    "exponnorm": Family(
        _positive(K=1.5), LINE, "1 / (2 * K^2) - z / K - log(K) + log(normal_cdf(z - 1 / K))"
    ),
    "exponpow": Family(_positive(b=2.5), HALF_LINE, "log(b) + (b - 1) * log(z) + z^b - expm1(z^b)"),
    "exponweib": Family(
        _positive(a=3, c=2),
        HALF_LINE,
        "log(a * c) + (a - 1) * log(-expm1(-z^c)) - z^c + (c - 1) * log(z)",
    ),
    "f": Family(
        _positive(dfn=8, dfd=12),
        HALF_LINE,
        "dfn / 2 * log(dfn / dfd) + (dfn / 2 - 1) * log(z) - lbeta(dfn / 2, dfd / 2)"
        " - (dfn + dfd) / 2 * log1p(dfn / dfd * z)",
        same_as=SameAs("f", {"df1": "dfn", "df2": "dfd"}, {"dfn": "df1", "dfd": "df2"}),
    ),
    "fatiguelife": Family(
        _positive(c=0.5),
        HALF_LINE,
        f"log1p(z) - 1.5 * log(z) - (z - 1)^2 / (2 * c^2 * z) - log(2 * c) - {LOG_ROOT_2PI}",
    ),
    "fisk": Family(
        _positive(c=3),
        HALF_LINE,
        "log(c) + (c - 1) * log(z) - 2 * log(1 + exp(c * log(z)))",
        same_as=SameAs("loglogistic", {"shape": "c", "scale": 1}, {"c": "shape", "scale": "scale"}),
    ),
    "foldcauchy": Family(
        {"c": (NON_NEGATIVE, 3)},
        HALF_LINE,
        "log(1 / (1 + (z - c)^2) + 1 / (1 + (z + c)^2)) - log(pi)",
    ),
    "foldnorm": Family(
        {"c": (NON_NEGATIVE, 2)},
        HALF_LINE,
        f"log(1 + exp(-2 * c * z)) - (z - c)^2 / 2 - {LOG_ROOT_2PI}",
    ),
    "gamma": Family(
        _positive(a=3),
        HALF_LINE,
        GAMMA,
        same_as=SameAs("gamma", {"shape": "a", "scale": 1}, {"a": "shape", "scale": "scale"}),
    ),
    "gausshyper": Family(
        {**_positive(a=4, b=3), "c": (REAL, 2.5), "z": (Number(-1), 5)},
        UNIT,
        black_box=special_densities.gauss_hypergeometric,
    ),
    "genexpon": Family(
        _positive(a=1, b=3, c=2),
        HALF_LINE,
        "log(a - b * expm1(-c * z)) - (a + b) * z - b / c * expm1(-c * z)",
        redundant=("scale",),
    ),
    "genextreme": Family(
        {"c": (REAL, -0.1)},
        (EndIf("c < 0", "1 / c"), EndIf("c > 0", "1 / c")),
        f"(c - 1) * {GEV_GUMBEL} - exp(-{GEV_GUMBEL})",
        same_as=SameAs("gev", {**STANDARD, "shape": "-c"}, {"c": "-shape", **LOC_AND_SCALE}),
    ),
    "gengamma": Family(
        {"a": (POSITIVE, 2), "c": (REAL, 1.5)},
        HALF_LINE,
        "log(c^2) / 2 + (c * a - 1) * log(z) - z^c - lgamma(a)",
        requires="c != 0",
    ),
    "genhalflogistic": Family(
        _positive(c=0.4),
        (0, "1 / c"),
        "log(2) + (1 / c - 1) * log1p(-c * z) - 2 * log(1 + exp(log1p(-c * z) / c))",
    ),
    "genhyperbolic": Family(
        {"p": (REAL, 0.5), "a": (NON_NEGATIVE, 1.5), "b": (REAL, -0.5)},
        LINE,
        black_box=special_densities.generalised_hyperbolic,
        requires="abs(b) < a or (abs(b) == a and p < 0)",
        size_limits=(("b", "a"),),
    ),
    "geninvgauss": Family(
        {"p": (REAL, 2), "b": (POSITIVE, 1.5)},
        HALF_LINE,
        black_box=special_densities.generalised_inverse_gaussian,
    ),
    "genlogistic": Family(_positive(c=2), LINE, "log(c) - z - (c + 1) * log(1 + exp(-z))"),
    "gennorm": Family(_positive(beta=1.5), LINE, "log(beta / 2) - lgamma(1 / beta) - abs(z)^beta"),
    "genpareto": Family(
        {"c": (REAL, 0.1)},
        (0, EndIf("c < 0", "-1 / c")),
        f"-(1 + c) * {log1p_over('c', 'z')}",
        same_as=SameAs("gpd", {"shape": "c", "scale": 1}, {"c": "shape", "scale": "scale"}),
    ),
    "gibrat": Family(
        {},
        HALF_LINE,
        f"-log(z) - log(z)^2 / 2 - {LOG_ROOT_2PI}",
        same_as=SameAs("lognormal", {"mu": 0, "sigma": 1}),
    ),
    "gompertz": Family(_positive(c=0.5), HALF_LINE, "log(c) + z - c * expm1(z)"),
    "gumbel_l": Family({}, LINE, "z - exp(z)"),
    "gumbel_r": Family({}, LINE, "-z - exp(-z)", same_as=SameAs("gumbel", STANDARD, LOC_AND_SCALE)),
    "halfcauchy": Family({}, HALF_LINE, "log(2 / pi) - log1p(z^2)"),
    "halfgennorm": Family(_positive(beta=1.5), HALF_LINE, "log(beta) - lgamma(1 / beta) - z^beta"),
    "halflogistic": Family({}, HALF_LINE, "log(2) - z - 2 * log(1 + exp(-z))"),
    "halfnorm": Family({}, HALF_LINE, "log(2 / pi) / 2 - z^2 / 2"),
    "hypsecant": Family({}, LINE, "-log(pi) - log(cosh(z))"),
    "invgamma": Family(_positive(a=5), HALF_LINE, "-(a + 1) * log(z) - 1 / z - lgamma(a)"),
    "invgauss": Family(
        _positive(mu=0.5),
        HALF_LINE,
        f"-1.5 * log(z) - (z / mu - 1)^2 / (2 * z) - {LOG_ROOT_2PI}",
        same_as=SameAs(
            "inverse_gaussian", {"mu": "mu", "shape": 1}, {"mu": "mu / shape", "scale": "shape"}
        ),
    ),
    "invweibull": Family(_positive(c=5), HALF_LINE, "log(c) - (c + 1) * log(z) - z^-c"),
    "irwinhall": Family(
        {"n_": (whole(1), 5)}, (0, "n_"), black_box=special_densities.irwin_hall, tail_index="inf"
    ),
    "jf_skew_t": Family(
        _positive(a=6, b=3),
        LINE,
        "log(4) - log(a + b) / 2 - lbeta(a, b)"
        " - (a + 1 / 2) * log(1 + exp(-2 * asinh(z / sqrt(a + b))))"
        " - (b + 1 / 2) * log(1 + exp(2 * asinh(z / sqrt(a + b))))",
    ),
    "johnsonsb": Family(
        {"a": (REAL, 1), "b": (POSITIVE, 1.5)},
        UNIT,
        f"log(b) - log(z) - log1p(-z) - (a + b * (log(z) - log1p(-z)))^2 / 2 - {LOG_ROOT_2PI}",
    ),
    "johnsonsu": Family(
        {"a": (REAL, 1), "b": (POSITIVE, 1.5)},
        LINE,
        f"log(b) - log1p(z^2) / 2 - (a + b * asinh(z))^2 / 2 - {LOG_ROOT_2PI}",
    ),
    "kappa3": Family(
        _positive(a=3), HALF_LINE, "-log(a) / a - (1 + 1 / a) * log(1 + exp(a * log(z) - log(a)))"
    ),
    "kappa4": Family(
        {"h": (REAL, 0.2), "k": (REAL, 0.1)},
        (
            EndIf(
                "h > 0 or k < 0",
                "where(h > 0, where(k == 0, log(h), -expm1(-k * log(h)) / k), 1 / k)",
            ),
            EndIf("k > 0", "1 / k"),
        ),
        f"(k - 1) * {KAPPA4_GUMBEL}"
        f" + (h - 1) * {log1p_over('-h', f'exp(-{KAPPA4_GUMBEL})', terms=3, within=1e-5)}",
    ),
    "ksone": Family({"n_": (whole(1), 20)}, UNIT, tail_index="inf"),
    "kstwo": Family({"n_": (whole(1), 10)}, ("0.5 / n_", 1), tail_index="inf"),
    "kstwobign": Family({}, HALF_LINE),
    "landau": Family({}, LINE, tail_index="1"),
    "laplace": Family(
        {}, LINE, "-log(2) - abs(z)", same_as=SameAs("laplace", STANDARD, LOC_AND_SCALE)
    ),
    "laplace_asymmetric": Family(
        _positive(kappa=2), LINE, "where(z < 0, z / kappa, -kappa * z) - log(kappa + 1 / kappa)"
    ),
    "levy": Family({}, HALF_LINE, f"-1.5 * log(z) - 1 / (2 * z) - {LOG_ROOT_2PI}"),
    "levy_l": Family({}, (-math.inf, 0), f"-1.5 * log(-z) + 1 / (2 * z) - {LOG_ROOT_2PI}"),
    "levy_stable": Family(
        {"alpha": (Number(0, 2, (False, True)), 1.8), "beta": (Number(-1, 1, (True, True)), -0.5)},
        LINE,
        tail_index="where(alpha < 2, alpha, inf)",
    ),
    "loggamma": Family(_positive(c=2), LINE, "c * z - exp(z) - lgamma(c)"),
    "logistic": Family(
        {}, LINE, "-z - 2 * log(1 + exp(-z))", same_as=SameAs("logistic", STANDARD, LOC_AND_SCALE)
    ),
    "loglaplace": Family(_positive(c=5), HALF_LINE, "log(c / 2) - log(z) - c * abs(log(z))"),
    "lognorm": Family(
        _positive(s=0.5),
        HALF_LINE,
        f"-log(s) - log(z) - (log(z) / s)^2 / 2 - {LOG_ROOT_2PI}",
        same_as=SameAs("lognormal", {"mu": 0, "sigma": "s"}, {"s": "sigma", "scale": "exp(mu)"}),
    ),
    "loguniform": LOG_UNIFORM,
    "lomax": Family(_positive(c=3), HALF_LINE, "log(c) - (c + 1) * log1p(z)"),
    "maxwell": Family({}, HALF_LINE, "log(2 / pi) / 2 + 2 * log(z) - z^2 / 2"),
    "mielke": Family(
        _positive(k=8, s=5),
        HALF_LINE,
        "log(k) - (s + 1) * log(z) - (1 + k / s) * log(1 + exp(-s * log(z)))",
    ),
    "moyal": Family({}, LINE, f"-(z + exp(-z)) / 2 - {LOG_ROOT_2PI}"),
    "nakagami": Family(
        _positive(nu=2),
        HALF_LINE,
        "log(2) + nu * log(nu) - lgamma(nu) + (2 * nu - 1) * log(z) - nu * z^2",
    ),
    "ncf": Family(
        {**_positive(dfn=8, dfd=20), "nc": (NON_NEGATIVE, 3)},
        HALF_LINE,
        black_box=special_densities.noncentral_f,
        tail_index="dfd / 2",
    ),
    "nct": Family(
        {"df": (POSITIVE, 6), "nc": (REAL, 1)},
        LINE,
        black_box=special_densities.noncentral_t,
        tail_index="df",
    ),
    "ncx2": Family(
        {"df": (POSITIVE, 5), "nc": (NON_NEGATIVE, 3)},
        HALF_LINE,
        black_box=special_densities.noncentral_chi2,
        tail_index="inf",
    ),
    "norm": Family(
        {},
        LINE,
        f"-z^2 / 2 - {LOG_ROOT_2PI}",
        same_as=SameAs("normal", {"mu": 0, "sigma": 1}, {"loc": "mu", "scale": "sigma"}),
    ),
    "norminvgauss": Family(
        {"a": (POSITIVE, 1.25), "b": (REAL, 0.5)},
        LINE,
        "log(a / pi) + sqrt(a^2 - b^2) + b * z - log1p(z^2) / 2"
        " + log(bessel_k(1, a * sqrt(1 + z^2)))",
        requires="abs(b) < a",
    ),
    "pareto": Family(
        _positive(b=3),
        (1, math.inf),
        "log(b) - (b + 1) * log(z)",
        same_as=SameAs("pareto", {"shape": "b", "scale": 1}, {"b": "shape", "scale": "scale"}),
    ),
    "pearson3": Family(
        {"skew": (REAL, 0.8)},
        (EndIf("skew > 0", "-2 / skew"), EndIf("skew < 0", "-2 / skew")),
        f"where(abs(skew) < 0.01, {PEARSON3_NEAR_NORMAL}, {PEARSON3_SKEWED}) - log1p(skew * z / 2)",
    ),
    "powerlaw": Family(_positive(a=3), UNIT, "log(a) + (a - 1) * log(z)"),
    "powerlognorm": Family(
        _positive(c=2, s=0.5),
        HALF_LINE,
        f"log(c / s) - log(z) - (log(z) / s)^2 / 2 - {LOG_ROOT_2PI}"
        " + (c - 1) * log(normal_cdf(-log(z) / s))",
    ),
    "powernorm": Family(
        _positive(c=4), LINE, f"log(c) - z^2 / 2 - {LOG_ROOT_2PI} + (c - 1) * log(normal_cdf(-z))"
    ),
    "rayleigh": Family(
        {},
        HALF_LINE,
        "log(z) - z^2 / 2",
        same_as=SameAs("rayleigh", {"scale": 1}, {"scale": "scale"}),
    ),
    "rdist": Family(
        _positive(c=6), (-1, 1), "(c / 2 - 1) * (log1p(z) + log1p(-z)) - lbeta(1 / 2, c / 2)"
    ),
    "recipinvgauss": Family(
        _positive(mu=0.6), HALF_LINE, f"-log(z) / 2 - (1 / mu - z)^2 / (2 * z) - {LOG_ROOT_2PI}"
    ),
    "reciprocal": LOG_UNIFORM,
    "rel_breitwigner": Family(
        _positive(rho=5),
        HALF_LINE,
        "log(8 * (1 + rho^-2) / (1 + sqrt(1 + rho^-2))) / 2 - log(pi)"
        " - log1p(((z - rho) * (z + rho) / rho)^2)",
    ),
    "rice": Family(
        {"b": (NON_NEGATIVE, 2)}, HALF_LINE, "log(z) - (z^2 + b^2) / 2 + log(bessel_i(0, b * z))"
    ),
    "semicircular": Family({}, (-1, 1), "log(2 / pi) + log1p(z) / 2 + log1p(-z) / 2"),
    "skewcauchy": Family(
        {"a": (Number(-1, 1), 0.5)}, LINE, "-log(pi) - log1p((z / where(z < 0, 1 - a, 1 + a))^2)"
    ),
    "skewnorm": Family(
        {"a": (REAL, 3)}, LINE, "log(2 / pi) / 2 - z^2 / 2 + log(normal_cdf(a * z))"
    ),
    "studentized_range": Family(
        {"k": (Number(1), 3), "df": (POSITIVE, 10)},
        HALF_LINE,
        standard=Standard(studentized_range.sample, studentized_range.population),
    ),
    "t": Family(
        _positive(df=5),
        LINE,
        "-lbeta(1 / 2, df / 2) - log(df) / 2 - (df + 1) / 2 * log1p(z^2 / df)",
        same_as=SameAs("student_t", {**STANDARD, "df": "df"}, {"df": "df", **LOC_AND_SCALE}),
    ),
    "trapezoid": Family(
        {"c": (PROBABILITY, 0.2), "d": (PROBABILITY, 0.7)},
        UNIT,
        "where(c <= d, log(2 / (1 + d - c)), -inf)"
        " + where(z < c, log(z / c), where(z > d, log((1 - z) / (1 - d)), 0))",
        requires="c <= d",
    ),
    "triang": Family(
        {"c": (PROBABILITY, 0.3)}, UNIT, "log(2) + where(z < c, log(z / c), log((1 - z) / (1 - c)))"
    ),
    "truncexpon": Family(_positive(b=3), (0, "b"), "-z - log(-expm1(-b))"),
    "truncnorm": Family(
        {"a": (REAL, -1), "b": (REAL, 2)},
        ("a", "b"),
        f"-z^2 / 2 - {LOG_ROOT_2PI}"
        f" - where(a > 0, {_log_normal_mass('-b', '-a')}, {_log_normal_mass('a', 'b')})",
        requires="a < b",
    ),
    "truncpareto": Family(
        {"b": (REAL, 2), "c": (Number(1), 5)},
        (1, "c"),
        "log(-b / expm1(-b * log(c))) - (b + 1) * log(z)",
        requires="b != 0",
    ),
    "truncweibull_min": Family(
        {"c": (POSITIVE, 2.5), "a": (NON_NEGATIVE, 0.25), "b": (POSITIVE, 1.75)},
        ("a", "b"),
        "log(c) + (c - 1) * log(z) + a^c - z^c - log(-expm1(a^c - b^c))",
        requires="a < b",
    ),
    "tukeylambda": Family(
        {"lam": (REAL, -0.1)},
        (EndIf("lam > 0", "-1 / lam"), EndIf("lam > 0", "1 / lam")),
        black_box=special_densities.tukey_lambda,
        tail_index="where(lam < 0, -1 / lam, inf)",
    ),
    "uniform": Family(
        {},
        UNIT,
        "0",
        same_as=SameAs("uniform", {"low": 0, "high": 1}, {"loc": "low", "scale": "high - low"}),
    ),
    "vonmises": Family(
        {"kappa": (NON_NEGATIVE, 3)},
        TURN,
        VON_MISES,
        same_as=SameAs(
            "von_mises", {"mu": "loc", "kappa": "kappa"}, {"kappa": "kappa", "loc": "mu"}
        ),
        redundant=("scale",),
        circular=True,
    ),
    "vonmises_line": Family({"kappa": (NON_NEGATIVE, 3)}, TURN, VON_MISES),
    "wald": Family(
        {},
        HALF_LINE,
        f"-1.5 * log(z) - (z - 1)^2 / (2 * z) - {LOG_ROOT_2PI}",
        same_as=SameAs("inverse_gaussian", {"mu": 1, "shape": 1}),
    ),
    "weibull_max": Family(_positive(c=3), (-math.inf, 0), "log(c) + (c - 1) * log(-z) - (-z)^c"),
    "weibull_min": Family(
        _positive(c=3),
        HALF_LINE,
        "log(c) + (c - 1) * log(z) - z^c",
        same_as=SameAs("weibull", {"shape": "c", "scale": 1}, {"c": "shape", "scale": "scale"}),
    ),
    "wrapcauchy": Family(
        {"c": (Number(0, 1), 0.4)},
        (0, 2 * math.pi),
        "log1p(-c^2) - log(2 * pi) - log((1 - c)^2 + 4 * c * sin(z / 2)^2)",
    ),
}
