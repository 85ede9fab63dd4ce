"""Start-up, and how time and memory grow. python -m tests.benchmarks.scaling"""

import sys
import tempfile
from pathlib import Path

from simstudy.catalogue import examples
from tests.benchmarks.timing import ENVIRONMENT, median, timed, timed_run

STUDY = """
model: normal
params: {{mu: 0, sigma: {{from: 1, to: {cells}, step: 1}}}}
sample_sizes: {n}
replications: {replications}
estimators: [mean, var_mle, var_unbiased]
"""
SIMSTUDY = (sys.executable, "-m", "simstudy")


def show(label, timing):
    print(f"{label}: {timing.seconds:.2f} s, {timing.gigabytes:.2f} GB", flush=True)
    return timing.seconds


def start_up(folder):
    gauss = examples.FOLDER / "gauss.yaml"
    show("--help", median(lambda: timed(*SIMSTUDY, "--help"), 5))
    (wrong := folder / "wrong.yaml").write_text(
        gauss.read_text("utf-8").replace("var_mle ", "var_mel ", 1)
    )
    show("a config error", median(lambda: timed(*SIMSTUDY, "run", wrong, status=2), 5))
    small = STUDY.format(cells=2, n=10, replications=1000)
    show("a small study", median(lambda: timed_run(small, "--no-figures"), 5))
    ENVIRONMENT.update(XDG_CACHE_HOME=str(folder / "cache"))
    show("the same before simstudy has read its own code", timed_run(small, "--no-figures"))
    ENVIRONMENT.update(NUMBA_CACHE_DIR=str(folder / "numba"), MPLCONFIGDIR=str(folder / "mpl"))
    show("gauss.yaml, first run", timed_run(gauss))
    show("gauss.yaml with its report", median(lambda: timed_run(gauss)))
    show("gauss.yaml without figures", median(lambda: timed_run(gauss, "--no-figures")))


def growth():
    timed_run(STUDY.format(cells=2, n=100, replications=10**6), "--no-figures")  # compiles
    for what, small, others in [
        ("replications", 10**6, {"cells": 2, "n": 100}),
        ("cells", 500, {"n": 10, "replications": 1000}),
        ("n", 10**6, {"cells": 1, "replications": 1000}),
    ]:
        times = [
            show(
                f"{what} {size:,}",
                timed_run(STUDY.format(**others, **{what: size}), "--no-figures", "--jobs", 2),
            )
            for size in (small, 10 * small)
        ]
        print(f"  grows {times[1] / times[0]:.1f}×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        start_up(Path(scratch))
        growth()
