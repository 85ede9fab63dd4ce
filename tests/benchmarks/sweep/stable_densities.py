"""Log-densities at loc 0 and scale 1, for families where SciPy's would mislead the search.

SciPy's overflow or cancel at shapes that small samples do reach, which makes false peaks, or they
loop in Python. Each of these is checked against SciPy's at the true params before it is used.
"""

from math import comb

import numpy as np
from numpy import exp, expm1, log, log1p, logaddexp, pi, sqrt
from scipy import stats
from scipy.special import betaln, erfcx, gammaln, ive, kve, log_ndtr, logsumexp, tklmbda


def log1m_exp(t):
    """log(1 - exp(-t)) for t > 0."""
    return np.where(t < 1, log(-expm1(-t)), log1p(-exp(-t)))


def normal(z):
    return -(z**2 + log(2 * pi)) / 2


def burr(z, c, d):
    return log(c * d / z) - logaddexp(0, c * log(z)) - d * logaddexp(0, -c * log(z))


def burr12(z, c, d):
    return log(c * d / z) - logaddexp(0, -c * log(z)) - d * logaddexp(0, c * log(z))


def exponnorm(z, K):
    t = 1 / K - z
    left = log(erfcx(t / sqrt(2)) / 2) - z**2 / 2
    return np.where(t > 0, left, (0.5 / K - z) / K + log_ndtr(-t)) - log(K)


def dpareto_lognorm(z, u, s, a, b):
    """The log of the variable is a mixture of a normal plus, or minus, an exponential."""
    y = (log(z) - u) / s
    plus, minus = log(b) + exponnorm(y, 1 / (a * s)), log(a) + exponnorm(-y, 1 / (b * s))
    return logaddexp(plus, minus) - log((a + b) * s * z)


def exponweib(z, a, c):
    power = c * log(z)
    log_cdf = np.where(power < -40, power, log1m_exp(exp(power)))
    return log(a * c / z) + power - exp(power) + (a - 1) * log_cdf


def genhyperbolic(z, p, a, b):
    gamma, radius = sqrt((a - b) * (a + b)), np.hypot(1, z)
    constant = p * log(gamma) - log(2 * pi) / 2 - log(kve(p, gamma)) + gamma
    return (
        constant + (p - 0.5) * log(radius / a) + log(kve(p - 0.5, a * radius)) - a * radius + b * z
    )


def geninvgauss(z, p, b):
    return (p - 1) * log(z) - b * (z - 1) ** 2 / (2 * z) - log(2 * kve(p, b))


def gausshyper(x, a, b, c, z):
    """SciPy's `hyp2f1` is often wrong at large shapes, so the tanh-sinh rule integrates this."""
    nodes = np.linspace(-5, 5, 201)
    t = log(a / b) + np.sinh(nodes) + np.zeros(np.shape(c * z))
    terms = a * t - (a + b - c) * logaddexp(0, t) - c * logaddexp(0, t + log1p(z))
    constant = logsumexp(terms + log(np.cosh(nodes) / 20), axis=-1, keepdims=True)
    return (a - 1) * log(x) + (b - 1) * log1p(-x) - c * log1p(z * x) - constant


def irwinhall(z, n_):
    """The alternating sum of the textbooks, from the nearer end."""
    near = np.minimum(z, n_ - z)
    terms = [(-1) ** k * comb(n_, k) * np.maximum(near - k, 0) ** (n_ - 1) for k in range(n_)]
    return log(sum(terms)) - gammaln(n_)


def ncf(z, dfn, dfd, nc):
    """SciPy's, but none beyond the search's walls, where one call can take many minutes."""
    return stats.ncf.logpdf(np.where((nc < 1e4) & (dfn + dfd < 1e6), z, np.nan), dfn, dfd, nc)


def nct(z, df, nc):
    """By the integral of y^df · exp(-(y - shift)² / 2), at fixed nodes about the mode of log y."""
    shift = nc * z / sqrt(df + z * z)
    mode = sqrt(df + 1) * exp(np.arcsinh(shift / (2 * sqrt(df + 1))))
    width, total = 1 / sqrt(df + 1 + mode**2), 0
    for node in np.arange(-12.6, 8, 0.6):
        s = width * (node - 0.5 * expm1(-node / 3))  # the left tail is the longer
        rise = expm1(s)
        weight = 0.6 * width * (1 + exp(-node / 3) / 6)
        total = total + weight * exp((df + 1) * (s - rise) - (mode * rise) ** 2 / 2)
    top = (df + 1) / 2 * log(mode**2 / (df + z * z)) - ((df + 1) / mode) ** 2 / 2
    constant = df / 2 * log(df / 2) - gammaln(df / 2) + log(2 / pi) / 2
    return constant - df * nc**2 / (2 * (df + z * z)) + top + log(total)


def ncx2(z, df, nc):
    order = df / 2 - 1
    bessel = log(ive(order, sqrt(nc * z)) / 2)
    return order / 2 * log(z / nc) - (sqrt(z) - sqrt(nc)) ** 2 / 2 + bessel


def powernorm(z, c):
    """Through the normal's hazard, since the two terms in z² cancel at a small c."""
    hazard = np.where(z > 0, log(sqrt(2 / pi) / erfcx(z / sqrt(2))), normal(z) - log_ndtr(-z))
    return log(c) + c * log_ndtr(-z) + hazard


def tukeylambda(z, lam):
    """SciPy's distribution function is quick. Only its density loops in Python."""
    p = tklmbda(-abs(z), lam)
    return np.where(lam * abs(z) < 1, -log(p ** (lam - 1) + (1 - p) ** (lam - 1)), -np.inf)


def jf_skew_t(z, a, b):
    t = 2 * np.arcsinh(z / sqrt(a + b))
    tails = (a + 0.5) * logaddexp(0, -t) + (b + 0.5) * logaddexp(0, t)
    return log(4) - tails - betaln(a, b) - log(a + b) / 2


def truncweibull_min(z, c, a, b):
    above_a, width = a**c * expm1(c * log(z / a)), b**c * -expm1(c * log(a / b))
    above_a = np.where(c * log(z / a) > 1, z**c - a**c, above_a)
    return log(c / z) + c * log(z) - above_a - log1m_exp(width)


STABLE_DENSITIES = {
    "burr": burr,
    "burr12": burr12,
    "dpareto_lognorm": dpareto_lognorm,
    "exponnorm": exponnorm,
    "exponweib": exponweib,
    "fisk": lambda z, c: burr(z, c, 1),
    "gausshyper": gausshyper,
    "genhyperbolic": genhyperbolic,
    "geninvgauss": geninvgauss,
    "irwinhall": irwinhall,
    "jf_skew_t": jf_skew_t,
    "kappa3": lambda z, a: log(a) - (1 / a + 1) * logaddexp(log(a), a * log(z)),
    "loglaplace": lambda z, c: log(c / (2 * z)) - c * abs(log(z)),
    "mielke": lambda z, k, s: burr(z, s, k / s),
    "ncf": ncf,
    "nct": nct,
    "ncx2": ncx2,
    "powernorm": powernorm,
    "truncweibull_min": truncweibull_min,
    "tukeylambda": tukeylambda,
}
