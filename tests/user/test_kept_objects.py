"""What a function keeps between calls, or takes from a notebook, means the same in a worker."""

import os
import sys

import numpy as np
import psutil
import pytest

import simstudy
from simstudy.user.code import _TRIALS
from tests.support import write

NORMAL = {"model": "normal", "params": {"mu": 0, "sigma": 1}, "sample_sizes": 1}

GENERATORS = """
import random
import numpy as np
from numpy.random import uniform

NEW, OLD, PLAIN = np.random.default_rng(1), np.random.RandomState(1), random.Random(1)
UNSEEDED = {"inside": np.random.default_rng()}

def draw(rng, n):
    return NEW.random(n)

def f(x, own=np.random.default_rng(1)):
    draws = x[0], NEW.random(), OLD.rand(), PLAIN.random(), UNSEEDED["inside"].random()
    return dict(zip("abcdefg", (*draws, own.random(), uniform())))
"""


def cell(code):
    namespace = {"__name__": "__main__"}
    exec(code, namespace)
    return namespace


@pytest.mark.parametrize("from_a_notebook", [False, True])
def test_generators_that_are_kept_follow_the_replication(tmp_path, monkeypatch, from_a_notebook):
    write(tmp_path, mine_py=GENERATORS)
    monkeypatch.chdir(tmp_path)

    def values(out, replications):
        own = cell(GENERATORS) if from_a_notebook else {"draw": "mine.py:draw", "f": "mine.py:f"}
        config = {"model": own["draw"], "sample_sizes": 1, "estimators": [{"use": own["f"]}]}
        config["truth"] = dict.fromkeys("abcdefg", 0.5)
        results = simstudy.run(config, out, replications=replications, jobs=1, figures=False)
        return results.estimates().value.to_numpy(), results.remarks

    values("out", 70)
    resumed, remarks = values("out", 150)
    assert remarks == ["Reused 70 of 150 fits from earlier runs."]
    assert len(set(resumed)) == 7 * 150
    assert abs(resumed.mean() - 0.5) < 5 / np.sqrt(12 * len(resumed))
    np.testing.assert_array_equal(resumed, values(None, 150)[0])


# Each defines `number()`, in which VALUE stands for 0 in the first run and for 1 in the second.
CELLS = {
    "pattern": "import re\nA = re.compile('a' * VALUE)\ndef number(): return len(A.pattern)",
    "proxy": "import types\nA = types.MappingProxyType({0: VALUE})\ndef number(): return A[0]",
    "view": "A = {0: VALUE}.values()\ndef number(): return max(A)",
    "module": "import types\nA = types.ModuleType('a')\nA.k = VALUE\ndef number(): return A.k",
    "cache": "from functools import *\n@cache\ndef number(k=1): return number(0) if k else VALUE",
}


def test_a_change_in_any_kind_of_object_from_a_notebook_is_seen(tmp_path):
    rarely = "\ndef f(x): return number() if x[0] > 2.6 else 0"  # which a spot check would miss

    def run(value):
        entries = [
            {
                "name": name,
                "use": cell(code.replace("VALUE", value) + rarely)["f"],
                "target": "mean",
            }
            for name, code in CELLS.items()
        ]
        config = NORMAL | {"estimators": entries, "replications": 3000}
        return simstudy.run(config, tmp_path, jobs=1, figures=False)

    run("0")
    largest = run("1").estimates().groupby("estimator").value.max()
    assert largest.to_dict() == dict.fromkeys(CELLS, 1)
    assert run("0").remarks == ["Reused 15,000 of 15,000 fits from earlier runs."]


def test_a_constant_that_was_set_only_in_the_callers_python_is_refused(tmp_path, monkeypatch):
    code = """
        CUT, SEEN = 1, []
        calls = 0

        def f(x):
            global calls
            calls += 1
            SEEN.append(x)
            return CUT
    """
    write(tmp_path, tuned_py=code)
    monkeypatch.syspath_prepend(tmp_path)
    tuned = __import__("tuned")
    monkeypatch.setitem(sys.modules, "tuned", sys.modules.pop("tuned"))
    config = NORMAL | {"estimators": [{"use": tuned.f, "target": "mean"}], "replications": 10}
    tuned.f(0)
    assert simstudy.run(config, jobs=1).estimates().value.max() == 1
    tuned.CUT = 5
    with pytest.raises(simstudy.InputError, match=r"f uses tuned\.CUT, which has another value"):
        simstudy.run(config, jobs=1)


def test_an_idle_process_that_was_killed_is_not_blamed_on_the_next_function():
    psutil.Process(_TRIALS.call(os.getpid)).kill()
    config = NORMAL | {"estimators": [{"use": lambda x: 7, "target": "mean"}], "replications": 10}
    assert simstudy.run(config, jobs=1).estimates().value.max() == 7
