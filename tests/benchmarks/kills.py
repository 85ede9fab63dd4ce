"""50 runs, each killed at a random moment and run again. python -m tests.benchmarks.kills"""

import random
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.support import COMMAND, command, write

BUILT_IN = """
    model: normal
    params: {mu: 0, sigma: 1}
    sample_sizes: [5, 3000]
    replications: 3e5
    estimators: [mean, var_mle]
    claims: ["bias(var_mle) == -1 / n"]
"""
USERS = BUILT_IN.replace("3e5", "3e4").replace("[mean,", '[{use: "mine.py:f", target: mean},')
RUN = ["run", "study.yaml", "--no-figures", "--quiet", "--out", "out"]


def outputs(folder):
    return {path.name: path.read_bytes() for path in folder.glob("out/*.*")}


def main():
    chance, tally = random.Random(0), Counter()
    for config in (BUILT_IN, USERS):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write(folder, study_yaml=config, mine_py="def f(x, rng): return rng.choice(x)")
            began = time.perf_counter()
            command(*RUN, cwd=folder)
            seconds, expected, kills = time.perf_counter() - began, outputs(folder), 0
            while kills < 25:
                shutil.rmtree(folder / "out")
                process = subprocess.Popen([*COMMAND, *RUN], cwd=folder, stderr=subprocess.DEVNULL)
                time.sleep(chance.uniform(0.2, 1) * seconds)
                if process.poll() is None:
                    process.send_signal(
                        sent := chance.choice(
                            [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]
                        )
                    )
                    process.wait()
                    command(*RUN, cwd=folder)
                    kills += 1
                    tally[
                        sent.name, "same bytes" if outputs(folder) == expected else "DIFFERENT"
                    ] += 1
    print(*(f"{count} × {name}: {outcome}" for (name, outcome), count in tally.items()), sep="\n")


if __name__ == "__main__":
    main()
