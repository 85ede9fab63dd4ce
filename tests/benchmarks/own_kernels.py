"""Each kernel that fits one model, beside the general fitter on the same blocks of data.

Usage: python -m tests.benchmarks.own_kernels

A kernel is worth its code only if it is at least 1.5 times as fast, as a geometric mean over the
sample sizes. The times are CPU time for each fit with its standard errors, the least of five
turns. The exit status is 1 if a kernel falls short, or if the two disagree.
"""

import sys
import time
from dataclasses import replace

import numpy as np

from simstudy import models
from simstudy.core.model import Block, Cell
from simstudy.core.streams import Stream
from simstudy.distributions import gamma
from simstudy.likelihood.effort import QUICK
from simstudy.likelihood.fitter import Fitter, problem_of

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
    return (time.process_time() - began) / sum(map(len, blocks))


@np.errstate(all="ignore")
def ratio_at(model, n):
    params = {name: float(value) for name, value in model.example.items()}
    cell, fits = Cell(model, params, n), (model.likelihood.closed_form, general_fit(model, params))
    blocks = [cell.draw(Stream("data", at), NUMBERS_IN_A_BLOCK // n).data for at in range(BLOCKS)]
    own, general = (fit(Block(blocks[0])) for fit in fits)
    if not (np.abs(own.value - general.value) < 1e-3 * own.se).all():
        sys.exit(f"{model.name}, n = {n}: the two fits disagree")
    own, general = np.min([[seconds(fit, blocks) for fit in fits] for _ in range(TURNS)], axis=0)
    print(f"{model.name:8} {n:5} {1e6 * own:10.3f} {1e6 * general:11.3f} {general / own:6.2f}")
    return general / own


def main():
    print("model        n  kernel, µs  general, µs  ratio")
    ratios = {name: [ratio_at(models.find(name), n) for n in SIZES] for name in STARTS}
    means = {name: np.exp(np.log(each).mean()) for name, each in ratios.items()}
    print("Geometric means:", ", ".join(f"{name} {mean:.2f}" for name, mean in means.items()))
    sys.exit(int(min(means.values()) < WORTHWHILE))


if __name__ == "__main__":
    main()
