"""The whole command beside four other ways to run the same workloads.

python -m tests.benchmarks.against_peers [--jax PYTHON] [--rscript RSCRIPT] [WORKLOAD ...]

A peer's time is its own count of compute seconds, without start-up or compilation. The NumPy peer
runs in full, in turn with simstudy, and each figure is a median of three. The slower peers run
once on a share of the replications, and their time is scaled up. Two workers against one is a
median of five pairs. The workloads of the general fitter have only the NumPy peer.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import geometric_mean, median

import simstudy
from simstudy.config.reader import read_study
from tests.benchmarks.timing import HERE, timed, timed_run

# Replications for JAX, the library loop and SimDesign: some seconds of each, or 0 for none.
SHARES = {
    "gauss": (400_000, 100_000, 20_000),
    "gamma": (100_000, 100_000, 30_000),
    "logistic": (50_000, 6_000, 8_000),
    "mixture": (5_000, 200, 1_600),
    "bootstrap": (4_000, 5_000, 3_000),
    "survival": (0, 0, 1_500),
}
# Densities that simstudy has no kernel for. Their peer is numpy_fits.py.
GENERAL_FITS = ("loglogistic", "gumbel", "kumaraswamy", "gompertz", "hypsecant")
# These were not profiled or timed while the fitter was being tuned.
GENERAL_FITS += ("frechet", "generalized_exponential", "power_lindley")


def peer(program, script, name, replications):
    output = timed(program, HERE / "peers" / script, name, replications).output
    return next(float(line) for line in output.splitlines() if line.replace(".", "").isdigit())


def simulating(config, jobs):
    """Seconds from the first finished task to the last, without start-up and analysis."""
    times = []
    simstudy.run(config, jobs=jobs, progress=lambda *_: times.append(time.perf_counter()))
    return times[-1] - times[0]


def two_over_one(config):
    simulating(config, 2)
    return median(simulating(config, 1) / simulating(config, 2) for _ in range(5))


def apart(function, *arguments):
    """In a process of its own, since a command's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*SHARES, "tiny", *GENERAL_FITS])
    parser.add_argument("--jax", help="a Python that has JAX")
    parser.add_argument("--rscript", help="an Rscript that has SimDesign, mclust and survival")
    parser.add_argument("--quick", action="store_true", help="only the NumPy peer, on all cores")
    parser.add_argument("--repeats", type=int, default=3, help="of simstudy and NumPy, in turn")
    args = parser.parse_args()
    others = {
        "JAX": (args.jax, "jax_vmap.py"),
        "library loop": (None if args.quick else sys.executable, "library_loop.py"),
        "SimDesign": (args.rscript, "simdesign.R"),
    }
    leads, over_simdesign = [], []
    for name in args.workloads:
        config = HERE / "workloads" / f"{name}.yaml"
        full = read_study(config).index.cells[0].replications
        is_batch = name in SHARES and name != "survival"
        numpy_script = "numpy_batch.py" if is_batch else "numpy_fits.py"
        timed_run(config, "--no-figures", "--replications", 1000)  # compiles
        pairs = [
            (
                timed_run(config, "--no-figures", "--fresh"),
                peer(sys.executable, numpy_script, name, full),
            )
            for _ in range(args.repeats)
        ]
        ours = median(each.seconds for each, _ in pairs)
        theirs = {"NumPy": median(each for _, each in pairs)}
        if name in SHARES:
            for (label, (program, script)), share in zip(others.items(), SHARES[name], strict=True):
                if program and share:
                    theirs[label] = peer(program, script, name, share) * full / share
        leads.append(min(theirs.values()) / ours)
        if "SimDesign" in theirs:
            over_simdesign.append(theirs["SimDesign"] / ours)
        print(
            f"{name}: simstudy {ours:.2f} s, {max(each.gigabytes for each, _ in pairs):.2f} GB;",
            *(f"{label} {seconds:.1f} s;" for label, seconds in theirs.items()),
            f"{leads[-1]:.1f}× the fastest;",
            "" if args.quick else f"two workers {apart(two_over_one, config):.2f}× one",
            flush=True,
        )
    print(f"geometric mean: {geometric_mean(leads):.1f}× the fastest")
    if over_simdesign:
        print(f"geometric mean: {geometric_mean(over_simdesign):.0f}× SimDesign")


if __name__ == "__main__":
    main()
