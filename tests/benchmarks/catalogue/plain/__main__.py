"""One study: `python -m tests.benchmarks.catalogue.plain JSON`, with the arguments of `study`."""

import json
import sys

import numpy as np

from . import MODELS, estimator
from .batch import BLOCK, RNG, Z, joined


def measures(fit, truths):
    """For each target: the count used, bias, variance, MSE, coverage and the count of intervals."""
    rows = []
    for at, truth in enumerate(truths):
        error = fit.value[at] - truth
        used = np.isfinite(error)
        used = slice(None) if used.all() else used
        error, coverage = error[used], np.nan
        intervals = error.size
        if fit.lower is not None:
            coverage = ((fit.lower[at] <= truth) & (truth <= fit.upper[at]))[used].sum()
            coverage /= (intervals := np.count_nonzero(~np.isnan(fit.lower[at][used])))
        elif fit.se is not None:
            coverage = (np.abs(error) <= Z * fit.se[at][used]).mean()
        bias, mse = error.sum() / error.size, error @ error / error.size
        rows.append([error.size, bias, error.var(ddof=1), mse, coverage, intervals])
    return np.array(rows)


@np.errstate(all="ignore")
def study(model, entries, truths, n, replications):
    RNG.bit_generator.state = np.random.SFC64([n, replications]).state
    fits, model = [estimator(model, entry) for entry in entries], MODELS[model]
    step, parts = max(BLOCK // max(model.width * n, 4), 1), []
    for first in range(0, replications, step):
        data = model.draw(min(step, replications - first), n)
        parts.append([fit(data) for fit in fits])
    columns = zip(*parts, strict=True)
    return [measures(joined(fits), each) for fits, each in zip(columns, truths, strict=True)]


if __name__ == "__main__":
    print(*study(*json.loads(sys.argv[1])), sep="\n")
