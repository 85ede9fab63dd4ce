"""One model's timings, in CPU seconds on one worker."""

import json
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

import simstudy
from tests.benchmarks.catalogue import agreement
from tests.benchmarks.catalogue.cases import RESAMPLES, Case, entries, is_general
from tests.benchmarks.catalogue.plain import __main__ as plain
from tests.benchmarks.catalogue.plain import estimator
from tests.benchmarks.timing import timed

FEW = {10: 200, 1000: 20, 100_000: 2}
MOST = 4_000_000
SLOWEST = 0.3  # seconds for one replication of a resampling estimator; slower ones are left out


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
    count = 2 if case.n > 10 else 20
    spent = by_plain(case, count)[0]
    while spent < 0.5 and (spent := by_plain(case, count)[0]) < 0.004:
        count *= 5
    return spent / count


def many(case, pace, seconds):
    return min(max(int(seconds / pace), 2), MOST)


def too_slow(case, paces):
    entry = case.entries[0]
    if "of" not in entry or case.model == "multinomial":
        return False
    if entry["use"] == "jackknife" and hasattr(
        estimator(case.model, {"use": entry["of"]}), "of_moments"
    ):
        return False
    if entry["of"] not in paces:
        paces[entry["of"]] = pace(Case(case.model, [{"use": entry["of"]}], case.n))
    return paces[entry["of"]] * (RESAMPLES if entry["use"] == "bootstrap" else case.n) > SLOWEST


def api_rows(case, each, seconds):
    """Imports and compiling are done before the clock starts; the command line pays for them."""
    complaints = agreement.on_the_same_data(case, min(many(case, each, 0.02), 1000))
    few = min(FEW[case.n], many(case, each, seconds / 3))
    most = many(case, each, seconds)
    by_api(case, 2)
    if most > 32:  # where simstudy is far behind, fewer show it
        most = min(most, many(case, by_api(case, most // 16)[0] / (most // 16), 4 * seconds))
    for size, count in (("few", few), ("many", most)):
        if size == "few" or count > few:
            (ours, summary), (theirs, measures) = by_api(case, count), by_plain(case, count)
        if size == "many":
            complaints += agreement.in_measures(case, summary, measures[0])
        yield size, count, ours, theirs, "; ".join(complaints) * (size == "many")


def cli_rows(case, seconds):
    each = pace(case)
    by_api(case, 2)  # fills numba's cache
    few = min(FEW[case.n], many(case, each, seconds / 10))
    for size, count in (("few", few), ("many", many(case, each, seconds))):
        yield size, count, by_cli(case, count), by_script(case, count), ""


def sweep(model, options):
    """Rows of: model, estimator, n, interface, size, replications, ours, plain, complaints."""
    warnings.simplefilter("ignore", RuntimeWarning)
    found, rows = entries(model), []
    for n in options.n:
        paces = {}
        for use, entry in found.items():
            if "api" not in options.by or not options.pattern.search(f"{model}.{use}"):
                continue
            if too_slow(case := Case(model, [entry], n), paces):
                rows.append((model, use, n, "api", "left out"))
                continue
            paces[use] = pace(case)
            timings = api_rows(case, paces[use], options.api_seconds)
            rows += [(model, use, n, "api", *each) for each in timings]
        own = [e for use, e in found.items() if not is_general(model, use) and "of" not in e]
        if "cli" in options.by and options.pattern.search(f"{model}.own"):
            timings = cli_rows(Case(model, own, n), options.cli_seconds)
            rows += [(model, "own", n, "cli", *each) for each in timings]
    return rows
