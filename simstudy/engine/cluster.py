"""Workers on a Dask cluster, which need the same simstudy and no disk in common with us."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cloudpickle
from joblib import parallel_config

from simstudy.engine.plan import Task
from simstudy.engine.worker import compute
from simstudy.errors import InputError, SimstudyError
from simstudy.identity import code_digest
from simstudy.isolation import one_blas_thread
from simstudy.store.parts import Part
from simstudy.user.code import Code
from simstudy.user.functions import Site, interpreter
from simstudy.user.inputs import PACKAGE

MOST_BYTES = 2**26


@contextmanager
def connected(address: str, patience: float) -> Iterator[None]:
    """Make the cluster joblib's backend. A queueing system may take a while to start workers."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask: install the extra, as in pip install ".[dask]"'
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SimstudyError(f"cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=patience)
        except TimeoutError:
            raise SimstudyError(f"no worker joined {address} within {patience:g} s") from None
        with parallel_config("dask", client=client, wait_for_workers_timeout=patience):
            yield


def with_files(code: Code) -> Site:
    """What the trials loaded, and the Python files beside that, which a later call may import."""
    site = code.site
    names = [name for name in code.inputs if not name.startswith(PACKAGE)]
    paths = {Path(os.path.normpath(site.folder / name)) for name in names}
    paths |= {each for path in paths if path.suffix == ".py" for each in path.parent.glob("*.py")}
    files = [path for path in paths if path.is_file()]
    if sum(path.stat().st_size for path in files) > MOST_BYTES:
        largest = max(files, key=lambda path: path.stat().st_size)
        raise InputError(
            f"the files to send to workers exceed {MOST_BYTES >> 20} MB; the largest is {largest}"
        )
    root = Path(os.path.commonpath([site.folder, site.cwd, *files]))
    return replace(site, root=root, files={path: path.read_bytes() for path in files})


def packed(task: Task, site: Site) -> tuple[str, bytes]:
    """As bytes, which joblib does not scatter: scattered data would be lost with a worker."""
    return code_digest(), cloudpickle.dumps((task, site))


def compute_packed(digest: str, payload: bytes) -> tuple[Part, float]:
    if digest != code_digest():
        raise SimstudyError("a worker has another version of simstudy, NumPy, SciPy or numba")
    task, site = cloudpickle.loads(payload)
    if any(map(task.job.user_code, task.job.sources)):
        interpreter().visit(site)
    one_blas_thread()  # and left so: another thread's task may be under way
    return compute(task)
