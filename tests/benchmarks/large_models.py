"""Peak memory, time and terminal lines of whole commands on models with very many targets.

Usage: python tests/benchmarks/large_models.py [--replications R] [OTHER OPTIONS OF `simstudy run`]

Each must stay under 2 GB and a screenful. Memory is the sum over the command's processes.
"""

import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

MOST_BYTES, MOST_LINES = 2e9, 50


def net(count):
    """Each node has three states, and up to three parents among those before it."""
    rng, nodes = np.random.default_rng(0), {}
    for at in range(count):
        parents = [f"x{each}" for each in rng.permutation(at)[:3]]
        table = rng.dirichlet([3, 3, 3], 3 ** len(parents)).tolist()
        nodes[f"x{at}"] = {"states": ["a", "b", "c"], "parents": parents, "table": table}
    return nodes


STUDIES = {
    "multinomial, 1,000 categories": {
        "model": "multinomial",
        "params": {"probs": "repeat(1/1000, 1000)"},
        "estimators": ["mle", {"use": "map", "prior": 2}, "entropy_plugin"],
    },
    "normal, 50 dimensions": {
        "model": "multivariate_normal",
        "params": {"mean": "repeat(0, 50)", "cov": "0.3 + diag(repeat(0.7, 50))"},
        "estimators": ["mle", "correlation"],
    },
    "net, 20 nodes": {
        "model": "bayes_net",
        "params": {"nodes": net(20)},
        "estimators": ["mle", {"use": "map", "prior": 2}],
    },
}


def measure(config, options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "study.yaml").write_text(json.dumps(config | {"sample_sizes": [100, 1000]}))
        command = [sys.executable, "-m", "simstudy", "run", "study.yaml", *options]
        start, peak, cpu = time.perf_counter(), 0, 0
        with (folder / "output").open("w") as output:
            run = psutil.Popen(command, cwd=folder, stdout=output, stderr=output)
            while run.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    family = [run, *run.children(recursive=True)]
                    peak = max(peak, sum(each.memory_info().rss for each in family))
                    cpu = sum(run.cpu_times()[:4])
                time.sleep(0.02)
        text = (folder / "output").read_text(encoding="utf-8")
    if run.returncode:
        sys.exit(text)
    return peak, time.perf_counter() - start, cpu, len(text.splitlines())


def main(options):
    within = True
    for name, config in STUDIES.items():
        peak, seconds, cpu, lines = measure(config, options)
        print(
            f"{name:30} {peak / 1e6:6,.0f} MB {seconds:6.1f} s {cpu:6.1f} s of CPU {lines:3} lines"
        )
        within &= peak < MOST_BYTES and lines <= MOST_LINES
    sys.exit(0 if within else "over the limit")


if __name__ == "__main__":
    main(sys.argv[1:])
