"""simstudy's draws against the true distribution function, and its truths against its draws."""

import numpy as np
from scipy.integrate import quad

from simstudy.core.streams import Stream
from tests.support import bound

DRAWS = 100_000
FEWEST_DRAWS = 2_000  # for the slowest densities, which are drawn by inverting an integral
STANDARD_ERRORS = 5  # the sweep makes some 700 comparisons, and none should fail by chance
TAIL = 0.002
TAIL_ATOMS = 10**6


def disagreements(case):
    """A sentence for each thing that is wrong with the draws or the truths."""
    cell, _ = bound(case.model, case.params, 100, "median")
    count = DRAWS if case.share else FEWEST_DRAWS
    x = np.sort(cell.draw(Stream("sweep"), count // cell.n).data, axis=None).astype(float)
    if not np.isfinite(x).all():
        return ["some draws are not finite"]

    found, truths = [], cell.truths
    # By the Dvoretzky–Kiefer–Wolfowitz inequality, as rare as that many standard errors.
    share_tolerance = STANDARD_ERRORS * 0.55 / np.sqrt(len(x))
    if (distance := _kolmogorov_distance(case, x)) > share_tolerance:
        found.append(f"the draws' distribution function is off by {distance:.3g}")
    if "median" in truths:
        below, up_to = np.mean(x < truths["median"]), np.mean(x <= truths["median"])
        if below > 0.5 + share_tolerance or up_to < 0.5 - share_tolerance:
            found.append(f"median is {truths['median']:.5g}, but {np.median(x):.5g} in the draws")

    centre = truths.get("mean", x.mean())
    moments = {
        "mean": (lambda x: x, 1, x.mean()),
        "variance": (lambda x: (x - centre) ** 2, 1, x.var()),
        "sd": (lambda x: (x - centre) ** 2, 2, x.std()),
    }
    for name, (function, power, drawn) in moments.items():
        if name in truths and not _is_expectation(case, x, function, truths[name] ** power):
            found.append(f"{name} is {truths[name]:.5g}, but {drawn:.5g} in the draws")
    return found


def _kolmogorov_distance(case, x):
    """At 49 quantiles of the sorted draws, since some distribution functions are slow."""
    if case.circular:  # SciPy's distribution function runs over the turn that is centred on `loc`
        first = case.params["loc"] - np.pi
        x = np.sort(first + (x - first) % (2 * np.pi))
    points = np.quantile(x, np.linspace(0.02, 0.98, 49), method="lower")
    drawn = np.searchsorted(x, points, side="right") / len(x)
    return abs(drawn - case.distribution.cdf(points)).max()


def _is_expectation(case, x, function, claimed):
    """Whether the mean of `function` over the draws agrees with `claimed`.

    Under a heavy tail that mean is usually too low, with too small a standard error. So there is a
    second chance, in which the outermost draws are replaced by an integral of the true density.
    """

    def agrees(values, rest=0.0):
        error = values.std() / np.sqrt(len(values))
        return abs(values.mean() + rest - claimed) <= STANDARD_ERRORS * error

    if agrees(function(x)):
        return True
    if case.circular:
        return False

    def integrand(points):
        return function(points) * np.nan_to_num(np.exp(case.log_density(points, case.params)))

    low, high = np.quantile(x, [TAIL, 1 - TAIL], method="lower")
    if case.discrete:
        steps = np.arange(1.0, TAIL_ATOMS)
        tails = integrand(low - steps).sum() + integrand(high + steps).sum()
    else:
        lowest, highest = case.distribution.support()
        tails = quad(integrand, lowest, low)[0] + quad(integrand, high, highest)[0]
    return agrees(np.where((low <= x) & (x <= high), function(x), 0), tails)
