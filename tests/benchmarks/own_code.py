"""What the user's functions cost beyond themselves. python -m tests.benchmarks.own_code"""

import time

import numpy as np

import simstudy
from simstudy import Estimate


def seconds(entry, replications, jobs, n=20):
    """The best of three runs through the API, so with workers that have started."""
    config = {"model": "normal", "params": {"mu": 0, "sigma": 1}, "sample_sizes": n}
    times = []
    for _ in range(3):
        began = time.perf_counter()
        simstudy.run(config | {"estimators": [entry]}, replications=replications, jobs=jobs)
        times.append(time.perf_counter() - began)
    return min(times)


def main():
    def first(x):
        return x[0]

    def with_se(x):
        return Estimate(x[0], 1.0)

    def busy(x):
        end = time.process_time() + 0.01
        while time.process_time() < end:
            pass
        return x[0]

    def mean(x):
        return np.einsum("ij->i", x) / x.shape[1]

    def variance(x):
        return np.einsum("ij,ij->i", x, x) / x.shape[1] - mean(x) ** 2

    data = np.zeros((10**6, 20))
    for function in (first, with_se):
        began = time.perf_counter()
        for row in data:
            function(row)
        bare = time.perf_counter() - began
        whole = seconds({"use": function, "target": "mean"}, len(data), jobs=1)
        print(f"{function.__name__}: {whole - bare:.2f} µs a replication over the bare call")
    one, two = (seconds({"use": busy, "target": "mean"}, 200, jobs) for jobs in (1, 2))
    print(f"10 ms × 200: {one:.2f} s on one worker, {two:.2f} s on two: {one / two:.2f}×")
    for function, built_in in ((mean, "mean"), (variance, "var_mle")):
        entry = {"use": function, "target": function.__name__, "batched": True}
        for n in (10, 100, 1000):
            theirs, ours = (seconds(each, 2 * 10**6, 2, n) for each in (entry, built_in))
            print(f"batched {function.__name__}, n={n}: {theirs / ours:.2f}× {ours:.2f} s")


if __name__ == "__main__":
    main()
