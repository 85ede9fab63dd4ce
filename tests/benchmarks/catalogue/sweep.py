"""One model's timings, in CPU seconds on one worker."""

import json
import os
import sys
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import simstudy
from tests.benchmarks.catalogue import agreement
from tests.benchmarks.catalogue.cases import RESAMPLES, Case, entries, is_general
from tests.benchmarks.catalogue.plain import __main__ as plain
from tests.benchmarks.catalogue.plain import estimator
from tests.benchmarks.timing import timed

FEW = {10: 200, 1000: 20, 100_000: 2}
MOST = 4_000_000
SLOWEST = 0.3  # seconds for one replication; resampling that is slower in either is left out


def clocked(function, *arguments, **options):
    began = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - began, result


def by_plain(case, replications):
    return clocked(plain.study, *case.arguments(replications))


def by_api(case, replications):
    return clocked(lambda: simstudy.run(case.config(replications), jobs=1).summary)


def process(*words):
    before = os.times()
    timed(sys.executable, "-m", *words)
    return sum(os.times()[2:4]) - sum(before[2:4])


def by_script(case, replications):
    return process(plain.__package__, json.dumps(case.arguments(replications)))


def by_cli(case, replications):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "study.yaml")).write_text(json.dumps(case.config(replications)))
        options = "--out", Path(folder, "out"), "--no-figures", "--jobs", 1
        return process("simstudy", "run", path, *options)


def pace(case):
    """The plain version's seconds for each replication, once it has imported what it needs."""
    count = 2
    by_plain(case, 1)
    while (spent := by_plain(case, count)[0]) < 0.01:
        count *= 4
    return spent / count


def within(seconds, pace):
    return min(max(int(seconds / pace), 2), MOST)


def many(case, each, seconds, most):
    """As many as take the plain version `seconds`, or fewer if simstudy would take `most` more.

    What a study of any length costs, such as its audit, is not counted against it.
    """
    count = within(seconds, each)
    by_api(case, 2)
    if count > 32:
        further = by_api(case, count // 16 + 2)[0] - by_api(case, 2)[0]
        count = min(count, within(most, max(further, 1e-6) / (count // 16)))
    return count


@cache
def slower_pace(model, use, n):
    case, count = Case(model, [{"use": use}], n), 2 if n > 1000 else 256
    by_api(case, 2)
    return max(pace(case), (by_api(case, 2 * count)[0] - by_api(case, count)[0]) / count)


def too_slow(case):
    entry = case.entries[0]
    if "of" not in entry or case.model == "multinomial":
        return False
    inner = estimator(case.model, {"use": entry["of"]})
    if entry["use"] == "jackknife" and hasattr(inner, "of_moments"):
        return False
    fits = RESAMPLES if entry["use"] == "bootstrap" else case.n
    return fits * slower_pace(case.model, entry["of"], case.n) > SLOWEST


def api_rows(case, seconds):
    """Imports and compiling are done before the clock starts; the command line pays for them."""
    each = pace(case)
    most = many(case, each, seconds, 4 * seconds)
    complaints = agreement.on_the_same_data(case, min(most // 5 + 2, 1000))
    few = min(FEW[case.n], max(most // 3, 2))
    for size, count in (("few", few), ("many", most)):
        if size == "few" or count > few:
            (ours, summary), (theirs, measures) = by_api(case, count), by_plain(case, count)
        if size == "many":
            complaints += agreement.in_measures(case, summary, measures[0])
        yield size, count, ours, theirs, "; ".join(complaints) if size == "many" else ""


def cli_rows(case, seconds):
    most = many(case, pace(case), seconds, 2 * seconds)
    for size, count in (("few", min(FEW[case.n], most // 3 + 2)), ("many", most)):
        yield size, count, by_cli(case, count), by_script(case, count), ""


def sweep(model, options):
    """Rows of: model, estimator, n, interface, size, replications, ours, plain, complaints."""
    warnings.simplefilter("ignore", RuntimeWarning)
    found, rows = entries(model), []
    for n in options.n:
        for use, entry in found.items():
            name = f"{model}.{use}"
            if (
                "api" not in options.by
                or not options.pattern.search(name)
                or name not in options.sample
            ):
                continue
            if too_slow(case := Case(model, [entry], n)):
                rows.append((model, use, n, "api", "left out"))
                continue
            timings = api_rows(case, options.api_seconds)
            rows += [(model, use, n, "api", *each) for each in timings]
        own = [e for use, e in found.items() if not is_general(model, use) and "of" not in e]
        if "cli" in options.by and options.pattern.search(f"{model}.own"):
            timings = cli_rows(Case(model, own, n), options.cli_seconds)
            rows += [(model, "own", n, "cli", *each) for each in timings]
    return rows
