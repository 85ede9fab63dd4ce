"""A fit to real data, as the terminal shows it."""

import math
import sys

import pandas as pd

from simstudy.report.encoding import printable
from simstudy.report.phrases import percent
from simstudy.report.tables.terminal import WIDTH, as_terminal, wrapped
from simstudy.report.tables.text_table import simple_table
from simstudy.rounding import plain, plus_minus, rounded
from simstudy.store.index import Index


def described(
    table: pd.DataFrame,
    log_likelihood: float,
    index: Index,
    remarks: list[str],
    is_profile: bool,
    resamples_rows: bool,
) -> str:
    """`index` is that of the simulation."""
    level = percent(index.level)
    titles = ["param", "estimate", "se", f"{level} interval", "bias", "corrected", "coverage"]
    rows = []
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
        se = "" if math.isnan(each.se) else se
        rows.append([each.param, value, se, interval, bias, corrected, coverage])
    source = "drawn from the fit, so they hold if the model is right"
    size = f"n = {index.cells[0].n:,}"
    if resamples_rows:
        source = "drawn from the rows with replacement"
    else:
        size += f"; log-likelihood {plain(log_likelihood)}"
    about = (
        f"Bias and coverage are from {index.cells[0].replications:,} data sets of this size "
        f"{source}. ± is one Monte Carlo standard error, "
        "and corrected is estimate − bias, if the param can have that value."
    )
    if is_profile:
        about = f"The intervals are those of the profile likelihood. {about}"
    notes = [line for each in (about, *remarks) for line in wrapped(each, WIDTH)]
    lines = [index.title, size, "", as_terminal(simple_table(titles, rows)), "", *notes]
    return printable("\n".join(lines), sys.stdout)
