"""This module writes a fit to real data as the terminal shows it."""

import math
import sys

import pandas as pd

from simstudy.analysis.rounding import plain, plus_minus, rounded
from simstudy.core.model import Cell
from simstudy.report.encoding import printable
from simstudy.report.phrases import percent
from simstudy.report.tables.terminal import WIDTH, as_terminal, fits, wrapped
from simstudy.report.tables.text_table import simple_table

# A bias and an mcse below this share of the standard error are only rounding, and print as 0.
NEGLIGIBLE_BIAS = 1e-6


def described(
    table: pd.DataFrame,
    log_likelihood: float,
    title: str,
    cell: Cell,
    replications: int,
    remarks: list[str],
    is_profile: bool,
    resamples_rows: bool,
) -> str:
    """Return the fit as text: a table with a row for each param, and notes below it.

    `replications` is 0 where nothing was simulated. `is_profile` says that the intervals are those
    of the profile likelihood, and `resamples_rows` that the simulation drew rows of the data, and
    not from the fitted model.
    """
    level = percent(cell.level)
    titles = ["param", "estimate", "se", f"{level} interval", "bias", "corrected", "coverage"]
    rows = []
    for each in table.itertuples():
        spread = each.empirical_se if math.isnan(each.se) else each.se
        value, se, lower, upper, corrected = rounded(
            each.estimate, spread, each.lower, each.upper, each.corrected
        )
        interval = f"{lower} to {upper}" if lower else ""
        # The score can explain all of an estimate, which leaves only rounding error.
        exact = max(abs(each.bias), each.bias_mcse) <= NEGLIGIBLE_BIAS * spread
        bias = "0" if exact else plus_minus(each.bias, each.bias_mcse)
        coverage = plus_minus(each.coverage, each.coverage_mcse)
        se = "" if math.isnan(each.se) else se
        rows.append([each.param, value, se, interval, bias, corrected, coverage])
    source = "drawn from the fit, so they hold if the model is right"
    size = f"n = {cell.n:,}"
    if resamples_rows:
        source = "drawn from the rows with replacement"
    else:
        size += f"; log-likelihood {plain(log_likelihood)}"
    about = (
        f"Bias and coverage are from {replications:,} data sets of this size "
        f"{source}. ± is one Monte Carlo standard error, "
        "and corrected is estimate − bias, if the param can have that value."
    )
    about = about if replications else ""
    if is_profile:
        about = f"The intervals are those of the profile likelihood. {about}"
    notes = [line for each in (about, *remarks) for line in wrapped(each, WIDTH)]
    lines = [title, size, "", _tables(titles, rows, bool(replications)), "", *notes]
    return printable("\n".join(lines), sys.stdout)


def _tables(titles: list[str], rows: list[list[str]], is_simulated: bool) -> str:
    """Return one table if it fits, or else one from the data and one from the simulation."""
    if is_simulated and fits(whole := simple_table(titles, rows), WIDTH):
        return as_terminal(whole)
    split = titles.index("bias")
    tables = [simple_table(titles[:split], [row[:split] for row in rows])]
    if is_simulated:
        head, *rest = ([row[0], *row[split:]] for row in (titles, *rows))
        tables.append(simple_table(head, rest))
    return "\n\n".join(map(as_terminal, tables))
