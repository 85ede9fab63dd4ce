"""simstudy's `mle` against an independent search, on SciPy's families and 30 written densities.

python -m tests.benchmarks.sweep [NAME ...] [--cache FOLDER] [--show]

A name is `scipy.gamma`, `gpd`, a pattern such as `scipy.gen*`, or `written` for all the written
densities. The search puts each data set in a class:

  proper    its highest local maximum at finite params is above any limit; a pole does not count
  limit     the likelihood rises above every local maximum as some param goes to infinity
  pole      the likelihood rises without limit, and has no local maximum
  doubtful  the search cannot tell these apart to 0.001, so a success or a failure is accepted

The columns count these fits of simstudy's:

  lower     lower by 0.001 than a maximum or a limit, with no failure, warning or mark on the cell
  fails     a failure where the class is proper
  spurious  a success with nothing said, on a pole or where the class is limit or pole
  above     higher by 0.001 than the search, which is the search's fault

The exit status is 1 if a case is over a limit or crashes, or if its draws or truths are wrong.
"""

import argparse
import math
import sys
import tempfile
import traceback
import warnings
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from simstudy.errors import InputError
from tests.benchmarks.sweep import report
from tests.benchmarks.sweep.cache import Cache
from tests.benchmarks.sweep.draws import disagreements
from tests.benchmarks.sweep.judge import audited_estimator, fit_all, judge
from tests.benchmarks.sweep.scipy_cases import scipy_cases
from tests.benchmarks.sweep.search import LARGE_SAMPLE
from tests.benchmarks.sweep.written_cases import WRITTEN_CASES

SMALL_SAMPLE_DATA_SETS = 200
LARGE_SAMPLE_DATA_SETS = 100


def read_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    option = parser.add_argument
    option("names", nargs="*", default=["*"], metavar="NAME")
    option("--skip", nargs="+", default=[], metavar="NAME", help="cases to leave out")
    option("--sizes", nargs="+", type=int, default=[30, 300], metavar="N")
    option("--data-sets", type=int, help="of each case and size, however slow the density is")
    option("--share", type=float, default=1.0, help="of each case's usual number of data sets")
    option("--cache", type=Path, default=Path(tempfile.gettempdir(), "sweep-cache"))
    option("--fresh", action="store_true", help="search again, and replace what is cached")
    option("--searches", type=int, default=1, help="from other starts; those done are cached")
    option("--only", choices=["reference", "fits", "draws"], help="do just this part")
    option("--show", action="store_true", help="show each data set that is counted in a column")
    args = parser.parse_args()
    args.cache = Cache(args.cache, args.fresh, args.searches)

    cases = [*WRITTEN_CASES, *scipy_cases()]
    for name in (*args.names, *args.skip):
        if not any(is_named(case, [name]) for case in cases):
            parser.error(f"no case is named {name}")
    args.cases = [c for c in cases if is_named(c, args.names) and not is_named(c, args.skip)]
    return args


def is_named(case, names):
    is_written = not isinstance(case.model, str)
    return any(fnmatch(case.name, name) or (name == "written" and is_written) for name in names)


def data_set_count(case, n, args):
    usual = LARGE_SAMPLE_DATA_SETS if n >= LARGE_SAMPLE else SMALL_SAMPLE_DATA_SETS
    return args.data_sets or math.ceil(usual * case.share * args.share)


def check_draws(case, totals):
    try:
        for sentence in disagreements(case):
            totals.note("Wrong draws or truths", f"{case.name}: {sentence}", is_fault=True)
    except InputError as error:
        totals.note("Does not serve as data", f"{case.name}: {error}", is_fault=True)


def check_fits(case, n, args, totals):
    count = data_set_count(case, n, args)
    try:
        audited = audited_estimator(case, n)  # first, so that a refusal costs no search
        if not count:
            totals.note("Too slow to search without --data-sets", f"{case.name}, n = {n}")
            return
        surface, reference = args.cache.reference(case, n, count)
        judgement = judge(surface, reference, fit_all(case, surface.data, *audited))
    except InputError as error:
        totals.note("Refuses", f"{case.name}, n = {n}: {error}")
        return
    totals.add(case, n, judgement)
    print(report.judgement_line(case, n, judgement), flush=True)
    if args.show:
        for line in report.offending_data_sets(surface, judgement):
            print(line)


def check(case, args, totals):
    if args.only in (None, "draws"):
        check_draws(case, totals)
    for n in args.sizes if case.estimated else []:
        if args.only in (None, "fits"):
            check_fits(case, n, args, totals)
        elif args.only == "reference" and (count := data_set_count(case, n, args)):
            _, reference = args.cache.reference(case, n, count)
            print(report.class_line(case, n, reference), flush=True)


def main():
    args, totals = read_arguments(), report.Totals()
    warnings.simplefilter("ignore")  # the search visits params at which any density overflows
    np.seterr(all="ignore")
    if args.only != "draws":
        print(report.CLASS_HEADING if args.only == "reference" else report.HEADING)
    for case in args.cases:
        try:
            check(case, args, totals)
        except Exception as error:  # one crash must not hide the other cases
            traceback.print_exc()
            totals.note("Crashes", f"{case.name}: {error!r}", is_fault=True)
    for line in totals.lines():
        print(line)
    print("\nPassed." if totals.passed else "\nFailed.")
    sys.exit(0 if totals.passed else 1)


if __name__ == "__main__":
    main()
