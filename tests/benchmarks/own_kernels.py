"""Each special way to fit one kind of model, beside the general way on the same blocks of data.

Usage: python -m tests.benchmarks.own_kernels

A special case is worth its code only if it is at least 1.5 times as fast, as a geometric mean over
the sample sizes. The times are CPU time for each fit with its standard errors, the least of five
turns. The exit status is 1 if one falls short, or if a kernel disagrees with the fitter.
"""

import sys
import time
from dataclasses import replace
from functools import partial
from statistics import geometric_mean

import numpy as np

from simstudy import models
from simstudy.core.model import Block, Cell
from simstudy.core.streams import Stream
from simstudy.distributions import gamma
from simstudy.likelihood.effort import QUICK
from simstudy.likelihood.fitter import Fitter, problem_of
from simstudy.models.regression.cox import survival_data

WORTHWHILE = 1.5
SIZES = (10, 50, 200, 1000)
NUMBERS_IN_A_BLOCK, BLOCKS, TURNS = 2**16, 8, 5
# The gamma's usual start is its kernel's answer, which the general fitter must do without.
STARTS = {"gamma": gamma.DISTRIBUTION.moments, "weibull": None, "cauchy": None}


def general_fit(model, params):
    """The fitter with the least effort that it ever spends, as under a single peak."""
    start = STARTS[model.name] or model.likelihood.start
    likelihood = replace(model.likelihood, closed_form=None, start=start, unimodal=True)
    model = replace(model, likelihood=likelihood)
    fitter = Fitter(model, problem_of(model, params))

    def fit(block):
        found = fitter(block, QUICK)
        return found.estimate(found.standard_errors)

    return fit


def seconds(fit, blocks):
    began = time.process_time()
    for data in blocks:
        fit(Block(data))
    return (time.process_time() - began) / sum(Block(data).rows for data in blocks)


def compared(name, n, fits, blocks):
    """Print the times of a special fit and of the general one, and return their ratio."""
    own, general = np.min([[seconds(fit, blocks) for fit in fits] for _ in range(TURNS)], axis=0)
    print(f"{name:14} {n:5} {1e6 * own:11.3f} {1e6 * general:12.3f} {general / own:6.2f}")
    return general / own


def kernel_ratio(model, n):
    params = {name: float(value) for name, value in model.example.items()}
    cell, fits = Cell(model, params, n), (model.likelihood.closed_form, general_fit(model, params))
    blocks = [cell.draw(Stream("data", at), NUMBERS_IN_A_BLOCK // n).data for at in range(BLOCKS)]
    own, general = (fit(Block(blocks[0])) for fit in fits)
    if not (np.abs(own.value - general.value) < 1e-3 * own.se).all():
        sys.exit(f"{model.name}, n = {n}: the two fits disagree")
    return compared(model.name, n, fits, blocks)


def two_groups_ratio(n):
    """Cox's fit of a 0/1 covariate, with the sort that both ways need."""
    rng, rows = np.random.default_rng(n), NUMBERS_IN_A_BLOCK // n
    arm = np.tile(np.arange(n) % 2.0, (rows, 1))
    times = rng.exponential(np.exp(0.5 * arm))
    data = arm[..., None], (times < 2) * 1.0, times.clip(0, 2)
    fits = (
        lambda block: survival_data(block).maximum,
        lambda block: survival_data(block).fit_rows(np.arange(rows)),
    )
    return compared("cox", n, fits, [data] * BLOCKS)


@np.errstate(all="ignore")
def main():
    print("fit                n     own, µs  general, µs  ratio")
    cases = {name: partial(kernel_ratio, models.find(name)) for name in STARTS}
    cases["cox"] = two_groups_ratio
    means = {name: geometric_mean(map(ratio, SIZES)) for name, ratio in cases.items()}
    print("Geometric means:", ", ".join(f"{name} {mean:.2f}" for name, mean in means.items()))
    sys.exit(int(min(means.values()) < WORTHWHILE))


if __name__ == "__main__":
    main()
