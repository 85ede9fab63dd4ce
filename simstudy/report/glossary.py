"""Each measure's name and definition, as tables, captions and the methods section give them."""

from collections.abc import Iterable

from simstudy.analysis.findings import Findings

GLOSSARY = {
    "mean": ("Mean estimate", "the mean of the estimates"),
    "bias": ("Bias", "the mean of estimate − truth"),
    "relative_bias": ("Relative bias", "the bias divided by the truth"),
    "median_bias": ("Median bias", "the median of estimate − truth"),
    "variance": ("Variance", "the variance of the estimates over replications"),
    "empirical_se": ("Empirical SE", "the standard deviation of the estimates over replications"),
    "mse": ("Mean squared error", "the mean of (estimate − truth)²"),
    "rmse": ("Root mean squared error", "the square root of the mean of (estimate − truth)²"),
    "mae": ("Mean absolute error", "the mean of |estimate − truth|"),
    "median_abs_error": ("Median absolute error", "the median of |estimate − truth|"),
    "miss_rate": ("Miss rate", "the share of estimates further than ε from the truth"),
    "skewness": ("Skewness", "the third standardised moment of the estimates"),
    "kurtosis": ("Excess kurtosis", "the fourth standardised moment of the estimates, less 3"),
    "relative_efficiency": (
        "Relative efficiency",
        "the reference estimator's mean squared error divided by this one's",
    ),
    "efficiency": ("Efficiency", "the Cramér–Rao bound divided by the variance"),
    "model_se": ("Model SE", "the root mean square of the reported standard errors"),
    "mean_se": ("Mean SE", "the mean of the reported standard errors"),
    "se_error": ("Relative error of the SE", "the model SE divided by the empirical SE, less 1"),
    "coverage": ("Coverage", "the share of intervals that contain the truth"),
    "bias_eliminated_coverage": (
        "Bias-eliminated coverage",
        "the share of intervals that contain the mean estimate",
    ),
    "interval_width": ("Interval width", "the mean width of the intervals"),
    "rejection": ("Rejection rate", "the share of tests that reject the null value"),
    "failure_rate": ("Failure rate", "the share of replications that gave no estimate"),
}


def defined(measure: str) -> str:
    """`Bias (the mean of estimate − truth)`."""
    name, definition = GLOSSARY[measure]
    return f"{name} ({definition})"


def replications(findings: Findings) -> str:
    """`10,000 replications in each cell`."""
    least, most = min(findings.done), max(findings.done)
    count = f"{least:,}" + f" to {most:,}" * (most > least)
    return f"{count} replications" + " in each cell" * (len(findings.done) > 1)


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"


def sentences(parts: Iterable[str]) -> str:
    return " ".join(filter(None, parts))
