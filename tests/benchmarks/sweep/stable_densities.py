"""Log-densities at loc 0 and scale 1, for families where SciPy's would mislead the search.

SciPy's overflow or cancel at shapes that small samples do reach, which makes false peaks, or they
loop in Python. Each of these is checked against SciPy's at the true params before it is used.
"""

import numpy as np
from numpy import exp, expm1, log, log1p, logaddexp, pi, sqrt
from scipy.special import betaln, erfcx, kve, log_ndtr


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
    "genhyperbolic": genhyperbolic,
    "geninvgauss": geninvgauss,
    "jf_skew_t": jf_skew_t,
    "kappa3": lambda z, a: log(a) - (1 / a + 1) * logaddexp(log(a), a * log(z)),
    "loglaplace": lambda z, c: log(c / (2 * z)) - c * abs(log(z)),
    "mielke": lambda z, k, s: burr(z, s, k / s),
    "truncweibull_min": truncweibull_min,
}
