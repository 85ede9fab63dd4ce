"""Every model and each estimator that has a plain version, beside that study in batched NumPy.

Usage: python -m tests.benchmarks.catalogue [PATTERN] [--n 10] [--by api] [--every 12]

A ratio is the plain version's CPU time over simstudy's, each on one worker: above 1, simstudy is
ahead. The API is timed for each estimator alone, in a process that has done its imports. The
command line is timed for all of a model's own estimators in one config (`MODEL.own`), against a
script that is a process too. "Few" is 200, 20 or 2 replications, and "many" is as many as take the
plain version a set time. "Each" is the cost of one more replication, from the gap between the two.
The exit status is 1 if the two versions' answers disagree.
"""

import argparse
import re
import sys
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tests.benchmarks.catalogue.cases import WRITTEN, entries
from tests.benchmarks.catalogue.sweep import FEW, sweep

KEYS = ["model", "estimator", "n", "by", "size"]
COLUMNS = [*KEYS, "replications", "ours", "plain", "complaints"]


def with_pace(rows):
    """Adds rows of the size "each".

    Where the many are too few more than the few to tell, as with slow fits, they stand in whole.
    """
    wide = rows.set_index(KEYS)[["replications", "ours", "plain"]]
    few, many = (wide.xs(size, level="size") for size in ("few", "many"))
    is_clear = (many.replications >= 3 * few.replications) & (many > few).all(axis=1)
    gap = pd.concat([(many - few)[is_clear], many[~is_clear]])
    each = gap.div(gap.replications, axis=0).assign(size="each").reset_index()
    return pd.concat([rows, each])


def report(rows, worst):
    left_out = rows["size"] == "left out"
    table = with_pace(rows[~left_out]).assign(ratio=lambda t: t.plain / t.ours)
    summary = table.groupby(["by", "size", "n"]).agg(
        ahead=("ratio", lambda ratios: (ratios >= 1).sum()),
        behind=("ratio", lambda ratios: (ratios < 1).sum()),
        geometric_mean=("ratio", lambda ratios: np.exp(np.log(ratios).mean())),
        least=("ratio", "min"),
        median_ours=("ours", "median"),
        median_plain=("plain", "median"),
    )
    pd.options.display.float_format = "{:.3g}".format
    print(summary.to_string(), f"\n{left_out.sum()} resampling rows were left out as too slow.")
    for _, group in table[table.ratio < 1].groupby(["by", "size"]):
        shown = group.nsmallest(worst, "ratio").drop(columns="complaints")
        print(f"\n{shown.astype({'replications': int}).to_string(index=False)}")
    disagreements = rows[rows.complaints.fillna("") != ""]
    for row in disagreements.itertuples():
        print(f"DISAGREE {row.model}.{row.estimator}, n = {row.n}: {row.complaints}")
    return len(disagreements) > 0


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("pattern", nargs="?", default="", type=re.compile, help="searched in MODEL.ESTIMATOR")
    add("--n", nargs="+", type=int, choices=FEW, default=list(FEW))
    add("--by", nargs="+", choices=("api", "cli"), default=("api", "cli"))
    add("--every", type=int, default=1, help="time only one in so many of the API's rows")
    add("--api-seconds", type=float, default=0.1, help='the plain time for "many"')
    add("--cli-seconds", type=float, default=2.0)
    add("--worst", type=int, default=12, help="how many rows that are behind to list, of each kind")
    add("--jobs", type=int, default=-1, help="how many models to time at once")
    add("--csv", type=Path, help="keeps the rows; those already there are reported too")
    options = parser.parse_args()
    names = [f"{model}.{use}" for model in WRITTEN for use in entries(model)]
    options.sample = set(sorted(names, key=lambda name: crc32(name.encode()))[:: options.every])
    chosen = [
        model
        for model in WRITTEN
        if any(options.pattern.search(f"{model}.{use}") for use in [*entries(model), "own"])
    ]
    parts = Parallel(options.jobs, batch_size=1)(delayed(sweep)(model, options) for model in chosen)
    rows = pd.DataFrame([dict(zip(COLUMNS, row, strict=False)) for part in parts for row in part])
    if options.csv:
        if options.csv.exists():
            rows = pd.concat([pd.read_csv(options.csv), rows]).drop_duplicates(KEYS, keep="last")
        rows.to_csv(options.csv, index=False)
    sys.exit(report(rows, options.worst))


if __name__ == "__main__":
    main()
