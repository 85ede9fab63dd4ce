"""Calling the user's function on many rows, so that no call can disturb another."""

import random
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simstudy.errors import SimstudyError
from simstudy.streams import Stream
from simstudy.user.functions import Function, described, interpreter


@dataclass
class Outcomes:
    """What each call returned; and by row, any error and the first of any warnings."""

    returned: list[Any] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)


def call_rows(
    function: Function,
    bind: Callable[[Callable[..., Any]], Callable[[Any], Any]],
    items: Callable[[], Iterable[Any]],
    rng: Stream,
) -> Outcomes:
    """Apply `bind(the function)` to each of `items()`, which gives fresh copies each time.

    The global generators of NumPy and Python follow each row's stream. Seeding them costs more
    than a quick estimator does, so it starts, with the rows done again, once a function uses them.
    """
    with function.loaded() as loaded:
        call, seeding = bind(loaded), interpreter().draws_globally
        if function.text not in seeding:
            before = _seed(rng, 0)
            outcomes = _loop(call, items(), None)
            if _state() == before or len(outcomes.returned) == 1:
                return outcomes
            seeding.add(function.text)
        return _loop(call, items(), rng)


def _seed(rng: Stream, row: int) -> Any:
    entropy = rng.entropy(row, "global")
    np.random.seed(np.frombuffer(entropy, "<u4"))
    random.seed(entropy)
    return row == 0 and _state()


def _state() -> Any:
    _, words, *rest = np.random.get_state()
    return np.asarray(words).tobytes(), rest, random.getstate()


def _loop(call: Callable[[Any], Any], items: Iterable[Any], rng: Stream | None) -> Outcomes:
    outcomes, here = Outcomes(), interpreter()
    keep = outcomes.returned.append
    with warnings.catch_warnings(record=True) as log, np.errstate(all="warn", under="ignore"):
        warnings.simplefilter("always")
        for row, item in enumerate(items):
            if rng:
                _seed(rng, row)
            try:
                keep(call(item))
            except (Exception, SystemExit) as error:
                if here.scratch and isinstance(error, FileNotFoundError):
                    raise SimstudyError(
                        f"a worker lacks a file that was not sent to it: {described(error)}; "
                        "read it when the module is imported, or put it on the worker's disk"
                    ) from None
                keep(None)
                outcomes.errors[row] = reason = described(error)
                if len(here.errors) > 100:
                    here.errors.clear()
                here.errors[reason] = error
            if log:
                first = str(log[0].message).strip().partition("\n")[0][:200]
                outcomes.warnings[row] = f"{log[0].category.__name__}: {first}"
                log.clear()
    return outcomes
