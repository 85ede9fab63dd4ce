"""What running an unchanged study again costs. python -m tests.benchmarks.second_run"""

import tempfile
import time
from pathlib import Path

from tests.support import command, write

CODE = """
    import time

    def busy(x):
        end = time.process_time() + 0.01
        while time.process_time() < end:
            pass
        return x.mean()
"""
STUDY = """
    model: normal
    params: {mu: 0, sigma: 1}
    sample_sizes: [10, 100]
    estimators: [mean, {use: "mine.py:busy", target: mean}]
"""


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, mine_py=CODE, study_yaml=STUDY)

        def seconds(out, replications):
            began = time.perf_counter()
            options = ("--no-figures", "--out", out, "--replications", replications)
            command("run", "study.yaml", *options, cwd=folder)
            return time.perf_counter() - began

        start_up = min(seconds(f"empty{number}", 2) for number in range(3))
        first = seconds("out", 2000)
        second = min(seconds("out", 2000) for _ in range(3))
    print(f"start-up {start_up:.2f} s, first run {first:.2f} s, second run {second:.2f} s")
    print(f"beyond start-up, the second takes {(second - start_up) / first:.1%} of the first")


if __name__ == "__main__":
    main()
