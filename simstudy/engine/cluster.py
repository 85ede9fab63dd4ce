"""This module runs tasks on a Dask cluster, whose workers need simstudy but no shared disk.

joblib's Dask backend fixes the number of workers when it starts, so this uses Dask's own futures.
"""

import glob
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import cloudpickle

from simstudy.engine.pacing import Queue
from simstudy.engine.plan import Task
from simstudy.engine.worker import compute
from simstudy.errors import InputError, SimstudyError
from simstudy.provenance.identity import versions
from simstudy.provenance.own_code import sources_digest
from simstudy.store.parts import Part
from simstudy.user.code import Code
from simstudy.user.functions import CodeSite, interpreter
from simstudy.user.inputs import Kind, files_in, split
from simstudy.user.isolation import one_blas_thread

MOST_BYTES = 2**26
CONNECTING_SECONDS = 10
COUNTING_SECONDS = 0.5  # between counts of the workers
KEPT = "The work so far is kept."

# It differs between processes, so that a worker can tell whether it is the caller's own.
_THIS_PROCESS = os.urandom(8).hex()


@dataclass
class Cluster:
    """A cluster is the connection to the Dask scheduler at `address`.

    `patience` is the seconds without any result after which the run counts as stalled.
    """

    address: str
    patience: float
    site: CodeSite
    client: Any = None

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Hold a connection to the scheduler. Raises `SimstudyError` if it cannot be reached."""
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                '--scheduler needs Dask: install the extra, as in pip install ".[dask]"'
            ) from None
        with _without_dask_logs():
            try:
                self.client = Client(self.address, timeout=CONNECTING_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                message = f"cannot reach the Dask scheduler at {self.address}: {error}"
                raise SimstudyError(message) from None
            try:
                yield
            finally:
                with suppress(OSError):  # the scheduler may be gone
                    self.client.close(timeout=2)

    def drain(self, queue: Queue, done: Callable[[Task, Part, float], None]) -> None:
        """Keep two tasks under way for each thread that the cluster has at the moment."""
        under_way: dict[str, tuple[Any, Task]] = {}
        finished: SimpleQueue[Any] = SimpleQueue()
        last_result, last_count, threads = time.monotonic(), -COUNTING_SECONDS, 0
        try:
            while True:
                with self._faults_explained():
                    if time.monotonic() - last_count >= COUNTING_SECONDS:
                        threads, last_count = sum(self.client.nthreads().values()), time.monotonic()
                        queue.workers = max(threads, 1)
                    while len(under_way) < 2 * queue.workers and (task := queue.take(False)):
                        payload = cloudpickle.dumps((task, self.site))
                        future = self.client.submit(
                            compute_packed, _software(), _THIS_PROCESS, payload, pure=False
                        )
                        under_way[future.key] = future, task
                        future.add_done_callback(finished.put)
                    if not under_way:
                        return
                    try:
                        future, task = under_way.pop(finished.get(timeout=COUNTING_SECONDS).key)
                    except Empty:
                        self._check_patience(time.monotonic() - last_result, threads)
                        continue
                    part, seconds = future.result(timeout=self.patience)
                done(task, part, seconds)
                last_result = time.monotonic()
        finally:
            if under_way and self.client.status == "running":
                with suppress(OSError):
                    self.client.cancel([future for future, _ in under_way.values()])

    def _check_patience(self, waited: float, threads: int) -> None:
        if waited <= self.patience:
            return
        if not threads:
            raise SimstudyError(f"no worker joined {self.address} within {self.patience:g} s")
        raise SimstudyError(f"the cluster has stalled: no result in {self.patience:g} s. {KEPT}")

    @contextmanager
    def _faults_explained(self) -> Iterator[None]:
        """Turn any error of Dask's into a `SimstudyError` that names its cause."""
        from distributed import KilledWorker

        try:
            yield
        except SimstudyError:
            raise
        except KilledWorker:
            message = "a task keeps killing workers; without --scheduler that is a counted failure"
            raise SimstudyError(f"{message}. {KEPT}") from None
        except Exception as error:  # Dask raises many kinds, and passes on those of a worker
            if self.client.status != "running" or isinstance(error, CancelledError | OSError):
                cause = f"the connection to the Dask scheduler at {self.address} was lost"
            else:
                cause = f"the cluster failed: {type(error).__name__}: {error}"
            raise SimstudyError(f"{cause}. {KEPT}") from None


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    """Silence Dask, which logs tracebacks of the faults that simstudy reports in a line."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client")]
    levels = [each.level for each in loggers]
    for each in loggers:
        each.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)


def with_files(code: Code) -> CodeSite:
    """Return the code's site with the contents of the files that remote workers need.

    These are the files that the user's code loaded or named when it was tried, and the Python files
    beside them, which it may import later. Raises `InputError` if they exceed `MOST_BYTES`.
    """
    site = code.site
    paths = set(code.modules)
    for kind, subject in map(split, code.needed_to_load | code.digests.keys()):
        if kind in (Kind.FILE, Kind.NAMED, Kind.EXISTS):
            path = site.path_of(subject)
            paths.update(files_in(path) if path.is_dir() else [path])
        elif kind == Kind.LISTING:
            paths.update(map(Path, glob.glob(str(site.path_of(subject)), recursive=True)))  # noqa: PTH207
    paths |= {each for path in paths if path.suffix == ".py" for each in path.parent.glob("*.py")}
    files = [path for path in paths if path.is_file()]
    if sum(path.stat().st_size for path in files) > MOST_BYTES:
        largest = max(files, key=lambda path: path.stat().st_size)
        raise InputError(
            f"the files to send to workers exceed {MOST_BYTES >> 20} MB; the largest is {largest}"
        )
    root = Path(os.path.commonpath([site.folder, site.cwd, *files]))
    return replace(site, root=root, files={path: path.read_bytes() for path in files})


def _software() -> dict[str, str]:
    """Return the versions that a worker must share with the caller, in the order of checking."""
    return {
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "NumPy": versions()["numpy"],
        "SciPy": versions()["scipy"],
        "numba": versions()["numba"],
        "simstudy": f"{versions()['simstudy']} (code {sources_digest()[:8]})",
    }


def compute_packed(software: dict[str, str], caller: str, payload: bytes) -> tuple[Part, float]:
    """Compute a pickled task on a worker, and return the part and the seconds taken.

    The task comes as bytes, since another Python could crash on unpickling its functions.
    """
    for name, own in _software().items():
        if own != software[name]:
            raise SimstudyError(
                f"a worker has {name} {own}, and this machine has {software[name]}; "
                f"install the same on both. {KEPT}"
            )
    task, site = cloudpickle.loads(payload)
    if any(map(task.job.user_code, task.job.sources)):
        if caller == _THIS_PROCESS:
            raise InputError(
                "your own code needs workers that are processes of their own; "
                "start the cluster with processes=True"
            )
        interpreter().visit(site)
    one_blas_thread()  # and left so: another thread's task may be under way
    return compute(task)
