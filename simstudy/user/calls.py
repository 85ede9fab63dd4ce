"""This module calls the user's function on many rows, so that no call can disturb another."""

import random
import subprocess
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simstudy.core.reasons import TransientReason
from simstudy.core.streams import Stream
from simstudy.errors import SimstudyError
from simstudy.user import generators
from simstudy.user.functions import Function, described, interpreter

# Global generators that were given this seed, and not used since, draw these next.
PROBE = 0x5EED_CAFE
UNTOUCHED = np.random.RandomState(PROBE).random(), random.Random(PROBE).random()

# The next run may not meet these errors on the same data, since they come from a package, memory, a
# disk or a server.
TRANSIENT_ERRORS = (ImportError, MemoryError, OSError, subprocess.TimeoutExpired)
MOST_KEPT_ERRORS = 100  # exceptions that are kept, so that `replay` can raise them again
LONGEST_WARNING = 200  # in characters


@dataclass
class Outcomes:
    """This holds what each call returned and, by row, any error and the first of any warnings."""

    returned: list[Any] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)


def trial_rows(batched: bool, n: int) -> int:
    """Return the data sets of a trial call. A batch never has n, lest a wrong axis go unnoticed."""
    if not batched:
        return 1
    return 4 if n == 3 else 3


def are_immutable(values: Iterable[Any]) -> bool:
    """Return whether no call can alter these arguments, so that none needs a copy of its own."""
    return all(isinstance(each, str | int | float | None) for each in values)


def call_rows(
    function: Function,
    bind: Callable[[Callable[..., Any]], Callable[[Any], Any]],
    items: Callable[[], Iterable[Any]],
    rng: Stream,
) -> Outcomes:
    """Apply `bind(the function)` to each of `items()`, which gives fresh copies each time.

    The global generators of NumPy and Python follow each row's stream, and so do those that the
    function keeps between calls. Seeding them costs more than a quick estimator does, so it
    starts, with the rows done again, once a function uses them.
    """
    with function.loaded() as loaded:
        call, seeding = bind(loaded), interpreter().draws_globally
        kept = interpreter().dependencies[function.label].generators
        if function.text not in seeding:
            _seed(PROBE)
            before = _states(kept())
            outcomes = _loop(call, items(), None, {})
            if (np.random.random(), random.random()) == UNTOUCHED and _states(kept()) == before:
                return outcomes
            seeding.add(function.text)
        return _loop(call, items(), rng, kept())


def _states(kept: Mapping[str, generators.Generator]) -> list[bytes]:
    return [generators.state_of(each) for each in kept.values()]


def _seed(seed: int | bytes) -> None:
    np.random.seed(seed if isinstance(seed, int) else np.frombuffer(seed, "<u4"))
    random.seed(seed)


def _loop(
    call: Callable[[Any], Any],
    items: Iterable[Any],
    rng: Stream | None,
    kept: Mapping[str, generators.Generator],
) -> Outcomes:
    """Make the calls, and note errors and warnings. With `rng`, seed the generators for each."""
    outcomes, here = Outcomes(), interpreter()
    keep = outcomes.returned.append
    with warnings.catch_warnings(record=True) as log, np.errstate(all="warn", under="ignore"):
        warnings.simplefilter("always")
        for row, item in enumerate(items):
            if rng:
                _seed(rng.entropy(row, "global"))
                for name, generator in kept.items():
                    generators.seed(generator, rng.entropy(row, f"generator {name}"))
            try:
                keep(call(item))
            except (Exception, SystemExit) as error:
                if here.scratch and isinstance(error, FileNotFoundError):
                    raise SimstudyError(
                        f"a worker lacks a file that was not sent to it: {described(error)}; "
                        "read it when the module is imported, or put it on the worker's disk"
                    ) from None
                keep(None)
                reason = described(error)
                if isinstance(error, TRANSIENT_ERRORS):
                    reason = TransientReason(reason)
                outcomes.errors[row] = reason
                if len(here.errors) > MOST_KEPT_ERRORS:
                    here.errors.clear()
                here.errors[reason] = error
                if isinstance(error, ImportError):
                    here.tracker.excuse_import(error.name or "")
            if log:
                first = str(log[0].message).strip().partition("\n")[0][:LONGEST_WARNING]
                outcomes.warnings[row] = f"{log[0].category.__name__}: {first}"
                log.clear()
    return outcomes
