"""What an edit of simstudy itself recomputes and recompiles, tried on a copy of the package."""

import inspect
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import simstudy
from simstudy import cli, kernels
from simstudy.core import streams
from simstudy.engine.blocks import BlockRunner
from simstudy.estimators.robust import median
from simstudy.kernels import llvm
from tests.support import write

PACKAGE = Path(simstudy.__file__).parent
CONFIG = """
    scenarios:
      - {name: mine, model: "mine.py:draw", truth: {mean: 0.5}}
    sample_sizes: 4
    replications: 200
    estimators: [{use: "mine.py:f", target: mean}]
"""
CODE = """
    from simstudy import Estimate

    def draw(rng, n):
        return rng.random(n)

    def f(x):
        return Estimate(x.mean(), 1)
"""
BUILT_IN = "model: normal\nparams: {mu: 0, sigma: 1}\nsample_sizes: 5\nestimators: [mean, median]"
REMARKS = """
    import json, sys, simstudy
    forecasts = [simstudy.dry_run(f"{name}.yaml", name) for name in sys.argv[1:]]
    print(json.dumps([[each.missing_fits, *each.remarks] for each in forecasts]))
"""


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(PACKAGE, tmp_path / "copy" / PACKAGE.name)


def in_copy(copy, thing):
    return copy / Path(inspect.getfile(thing)).relative_to(PACKAGE)


def append(file, text):
    file.write_text(file.read_text("utf-8") + text, "utf-8")


def replace(file, old, new):
    assert old in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


def python(copy, code, *arguments):
    """What some code prints, run with the copy and with caches of its own."""
    home = copy.parents[1]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_CACHE")}
    environment |= {"PYTHONPATH": str(copy.parent), "NUMBA_CACHE_DIR": str(home / "numba")}
    command = [sys.executable, "-c", textwrap.dedent(code), *arguments]
    done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_an_edit_of_simstudy_recomputes_only_the_estimates_that_it_has_a_part_in(tmp_path, copy):
    write(tmp_path, mine_py=CODE, own_yaml=CONFIG, built_yaml=BUILT_IN)
    for name in ("own", "built"):
        simstudy.run(tmp_path / f"{name}.yaml", tmp_path / name, figures=False)
    append(in_copy(copy, median), "\nmedian = median\n")
    append(in_copy(copy, cli), "\nprint = print\n")
    append(in_copy(copy, BlockRunner), "\n# A remark.\ndef unused():\n    pass\n")
    cause = "Recomputing median: the code of simstudy that computes it has changed."
    assert python(copy, REMARKS, "own", "built") == [[0], [10_000, cause]]

    old = in_copy(copy, BlockRunner)
    old.rename(old.with_name("moved.py"))
    for file in copy.rglob("*.py"):
        if (name := BlockRunner.__module__) in file.read_text("utf-8"):
            replace(file, name, f"{name.rpartition('.')[0]}.moved")
    replace(old.with_name("moved.py"), "class BlockRunner:", "class BlockRunner(object):")
    assert python(copy, REMARKS, "own") == [[0]]

    replace(in_copy(copy, streams), '"row"', '"another"')
    cause = "Recomputing f: the way in which simstudy draws random numbers has changed."
    assert python(copy, REMARKS, "own") == [[200, cause]]


KERNEL = f"""
    from {kernels.__name__}.compiler import kernel
    from {kernels.__name__}.inner import constant

    @kernel
    def outer():
        return constant()
"""
INTRINSIC = f"""
    from numba import extending, types
    from {llvm.__name__} import INTEGER

    @extending.intrinsic
    def constant(context):
        return types.int64(), lambda *_: INTEGER(11)
"""
CALL = f"""
    import sys
    from numba.core.caching import IndexDataCacheFile
    from {kernels.__name__}.outer import outer

    def full_disk(*_):
        raise OSError

    if sys.argv[1:]:
        IndexDataCacheFile._save_data = full_disk
    print([outer(), len(outer.stats.cache_hits)])
"""


def test_the_cache_of_kernels_is_never_stale_and_survives_damage(tmp_path, copy):
    folder = in_copy(copy, kernels).parent
    write(folder, outer_py=KERNEL, inner_py=INTRINSIC)
    assert python(copy, CALL) == [11, 0]
    (index,) = tmp_path.glob("numba/*/*.nbi")
    index.write_bytes(b"")
    assert python(copy, CALL) == [11, 0]
    assert python(copy, CALL) == [11, 1]
    replace(folder / "inner.py", "11", "222")
    assert python(copy, CALL, "with a full disk") == [222, 0]
    assert python(copy, CALL) == [222, 0]
