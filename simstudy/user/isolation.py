"""This module gives code that may hang or crash a process of its own."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any, TypeVar

T = TypeVar("T")

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

_generation = 0


class Lost(Exception):
    """The call never returned. The message is fit to be a failure's reason."""


class Died(Lost):
    """The process ended during the call."""


class Process:
    """This is a worker process that makes one call at a time.

    After a call is `Lost`, the next starts a new process.
    """

    def __init__(self) -> None:
        self.executor: Any = None
        self.origin = origin()
        self.closed = False

    def call(self, function: Callable[..., T], *args: Any, timeout: float | None = None) -> T:
        """Return `function(*args)` from the worker. Raises `Lost` if it dies or times out."""
        from joblib.externals.loky import ProcessPoolExecutor
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        if self.closed:
            raise futures.CancelledError
        if self.origin != origin():
            self.kill()
        if self.executor is None:
            self.origin = origin()
            self.executor = ProcessPoolExecutor(
                1, initializer=follow, initargs=self.origin, env=ONE_THREAD
            )
            end_with_this_process(self.kill)
        try:
            with children_allowed():
                future = self.executor.submit(function, *args)
            if not futures.wait([future], timeout).done:
                self.kill()
                raise Lost(f"timed out after {timeout:g} s")
            return future.result()
        except TerminatedWorkerError:
            self.kill()
            raise Died("killed its worker process") from None
        except KeyboardInterrupt:
            self.kill()
            raise

    def kill(self) -> None:
        executor, self.executor = self.executor, None
        if executor and self.origin[0] == os.getpid():  # a fork leaves its parent's worker alone
            executor.shutdown(wait=True, kill_workers=True)

    def close(self) -> None:
        self.closed = True
        self.kill()


def origin() -> tuple[int, int]:
    """Return the arguments of `follow`.

    A worker is replaced when they change, so that the user's code never sees environment variables
    that are out of date.
    """
    return os.getpid(), hash((frozenset(os.environ.items()), _generation))


def replace_workers() -> None:
    """Make the next calls run in new processes, which have loaded nothing yet."""
    global _generation
    _generation += 1


@contextmanager
def children_allowed() -> Iterator[None]:
    """Let a daemonic process, such as a worker of `multiprocessing.Pool`, start workers.

    Python forbids that lest they be orphaned, which `follow` prevents.
    """
    import multiprocessing

    process = multiprocessing.current_process()
    if not process.daemon:
        yield
        return
    process.daemon = False
    try:
        yield
    finally:
        process.daemon = True


def end_with_this_process(shut_down: Callable[[], None]) -> None:
    """Arrange for `shut_down` to run when this process ends.

    A child of `multiprocessing` waits for its own children before it runs any `atexit`.
    """
    import multiprocessing.util

    if multiprocessing.parent_process():
        multiprocessing.util.Finalize(None, shut_down, exitpriority=100)


def follow(parent: int, environment: int) -> None:
    """Make a worker leave Ctrl-C to its parent, and end when that does, even by SIGKILL."""
    import psutil

    def watch(process: psutil.Process) -> None:
        try:
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=(psutil.Process(parent),), daemon=True).start()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread, from now until the returned context is left.

    More threads would change the last bits of results.
    """
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":  # which limits one that is loaded later
        import scipy.linalg  # noqa: F401 - its BLAS can be limited only once it is loaded

    return _libraries(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _libraries(modules: int) -> Any:
    """Return the loaded BLAS libraries. Finding them is slow, and is redone after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
