"""The regressions against a linear program and statsmodels, on many small data sets.

    python -m tests.benchmarks.regression_agreement [DATA SETS]

Where a standard error passes 1,000 the likelihood is flat to within statsmodels' own rounding, so
those data sets are counted apart. The exit status is 1 if any other disagrees.
"""

import sys
from collections import Counter

import numpy as np

from tests.models.regression import references as ref


def main(count=10_000):
    agreed = True
    for model in (ref.LINEAR, ref.LOGISTIC, ref.POISSON):
        blocks = list(ref.small(model, count))
        if model != ref.LINEAR:
            ours = np.hstack([ref.verdicts(ref.fit(model, "mle", *each)) for each in blocks])
            theirs = np.hstack([ref.verdicts_by_linear_program(model, *each) for each in blocks])
            print(f"{model}: {dict(Counter(ours))}; the program differs on {sum(ours != theirs)}")
            agreed &= (ours == theirs).all()
        errors, gaps = np.hstack([ref.gaps_to_statsmodels(model, *each) for each in blocks])
        compared = (errors < 1000) & ~np.isnan(gaps)
        print(
            f"{model}: {compared.sum()} fits within {gaps[compared].max():.1e} of statsmodels; "
            f"{sum(errors >= 1000)} flat, and {sum(np.isnan(gaps[errors < 1000]))} more "
            "where statsmodels does not converge"
        )
        agreed &= gaps[compared].max() < 1e-6
    return int(not agreed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
