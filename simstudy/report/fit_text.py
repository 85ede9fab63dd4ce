"""A fit to real data, as the terminal shows it."""

import math
import textwrap

import pandas as pd

from simstudy.report.phrases import percent
from simstudy.rounding import plain, plus_minus, rounded
from simstudy.store.index import Index


def described(table: pd.DataFrame, log_likelihood: float, index: Index, remarks: list[str]) -> str:
    """`index` is that of the simulation."""
    level = percent(index.level)
    rows = [["param", "estimate", "se", f"{level} interval", "bias", "corrected", "coverage"]]
    for each in table.itertuples():
        spread = each.empirical_se if math.isnan(each.se) else each.se
        value, se, lower, upper, corrected = rounded(
            each.estimate, spread, each.lower, each.upper, each.corrected
        )
        interval = f"{lower} to {upper}" if lower else ""
        # The score can explain all of an estimate, which leaves only rounding error.
        exact = max(abs(each.bias), each.bias_mcse) <= 1e-6 * spread
        bias = "0" if exact else plus_minus(each.bias, each.bias_mcse)
        coverage = plus_minus(each.coverage, each.coverage_mcse)
        rows.append([each.param, value, se * (each.se >= 0), interval, bias, corrected, coverage])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in rows
    ]
    about = (
        f"Bias and coverage are from {index.cells[0].replications:,} data sets of this size "
        "drawn from the fit, so they hold if the model is right. ± is one Monte Carlo standard "
        "error, and corrected is estimate − bias, if the param can have that value."
    )
    notes = [textwrap.fill(each, 100) for each in (about, *remarks)]
    size = f"n = {index.cells[0].n:,}; log-likelihood {plain(log_likelihood)}"
    return "\n".join([index.title, size, "", *lines, "", *notes])
