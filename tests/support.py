"""What many tests share. Tolerances are in mcse."""

import subprocess
import sys
import textwrap

import numpy as np

import simstudy
from simstudy.config.reader import read_study
from simstudy.core.model import Block
from simstudy.core.streams import Stream


def study(model, params, sample_sizes, estimators=None, **keys):
    """The results of a study, run in memory."""
    config = {"model": model, "params": params, "sample_sizes": sample_sizes, **keys}
    return simstudy.run(config | ({"estimators": estimators} if estimators else {}), jobs=1)


def row(results, measure, **where):
    """The one row of the summary that matches."""
    rows = results.summary[results.summary.measure == measure]
    for column, value in where.items():
        rows = rows[rows[column] == value]
    assert len(rows) == 1, rows
    return rows.iloc[0]


def assert_agrees(found, expected, source_error=0.0):
    """A simulated value agrees when it is within 4 mcse, plus the source's own error."""
    assert abs(found["value"] - expected) <= 4 * found["mcse"] + source_error, (found, expected)


def bound(model, params, n, entry, **keys):
    """The cell, and one entry's estimator in it, as a config would make them."""
    config = {"model": model, "params": params, "sample_sizes": n, "estimators": [entry], **keys}
    (job,) = read_study(config).jobs.values()
    return job.cell, job.sources[0].estimator


def fit(model, params, entry, data, **keys):
    """One entry's `Estimate` for data sets of single numbers, one in each row of `data`."""
    data = np.atleast_2d(np.array(data, float))
    _, estimator = bound(model, params, data.shape[1], entry, **keys)
    with np.errstate(all="ignore"):
        return estimator.fit(Block(data), Stream("test"))


COMMAND = [sys.executable, "-m", "simstudy"]


def write(folder, **files):
    """Write `name_ext="text"` as name.ext, without the text's indentation. Returns the last."""
    for name, text in files.items():
        path = folder / ".".join(name.rsplit("_", 1))
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def command(*words, cwd=None, status=0, **options):
    """Run simstudy as a user would, and check its exit status."""
    done = subprocess.run(
        [*COMMAND, *map(str, words)], cwd=cwd, capture_output=True, encoding="utf-8", **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done
