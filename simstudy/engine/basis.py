"""This module finds what estimates depend on besides the config and the user's functions."""

import os
import sys
from collections.abc import Iterable
from dataclasses import fields
from functools import cache

from simstudy.config.jobs import Job, Source
from simstudy.core.batches import Batches
from simstudy.core.model import Cell
from simstudy.core.streams import Stream
from simstudy.distributions import Distribution
from simstudy.engine.blocks import BlockRunner
from simstudy.engine.buffer import EstimateBuffer
from simstudy.engine.plan import ANY_ROWS, batch_at, batches_of, block_at
from simstudy.provenance.identity import digest, versions
from simstudy.provenance.own_code import reached_from
from simstudy.provenance.reach import PACKAGE, Reach
from simstudy.provenance.values import ValueDigests
from simstudy.user.dependencies import digest_of_value
from simstudy.user.inputs import is_users

# The names of these inputs are how a message calls them.
STREAMS = "the way in which simstudy draws random numbers"
OWN_CODE = "the code of simstudy that computes it"
OBJECTS = "the value of one of its options or params"

# What hands data to a built-in model or estimator, and takes its results. The package of the
# distributions also serves `cdf` and `quantile` in formulas, which do not import it.
ENGINE = (BlockRunner, EstimateBuffer, Cell, Stream, Distribution)
NUMERICAL_LIBRARIES = {"numpy": "NumPy", "scipy": "SciPy", "numba": "numba"}

_THIS_PROCESS = os.urandom(8).hex()


class ImplicitInputs:
    """Calling this returns the implicit inputs of a source: random streams, code and versions.

    Simstudy's share starts from the objects that will do the work, and takes in all the code
    that they reach. The user's own model with the user's own estimator has no such share.
    """

    def __init__(self) -> None:
        self._digests = ValueDigests()
        self._own_code, self._users_code = cache(_own_code), cache(_users_code)
        self._streams: dict[tuple[int, bool, Batches | None], str] = {}

    def __call__(self, job: Job, source: Source) -> dict[str, str]:
        cell, recipe = job.cell, job.recipes.get(source.fingerprint)
        digests = self._digests
        if cell.model.execution.user_code:
            digests.leave_out(cell.model)
        digests.references = set()
        # The level matters only to some estimators, and is in the fingerprints of those.
        apart = ("params", "level")
        state = digests([getattr(cell, f.name) for f in fields(cell) if f.name not in apart])
        given = digest_of_value(digests, (dict(cell.params), dict(getattr(recipe, "options", {}))))
        if cell.drawn:  # it takes the place of the model's sampler
            state += digests(cell.drawn)
        theirs = frozenset(digests.references - _ours(digests.references))
        if recipe and not source.is_users_function:
            state += digests(recipe.method)
            digests(source.estimator.fit)  # for the code that was put around the method's own
        inputs = {
            STREAMS: self._streams_of(cell, source),
            OBJECTS: digest(given, self._users_code(theirs)),
        }
        if ours := _ours(digests.references):
            inputs[OWN_CODE] = digest(state, self._own_code(ours))
        for name, title in NUMERICAL_LIBRARIES.items():
            if ours or name == "numpy":
                inputs[f"the version of {title}"] = _version(name)
        return inputs

    def _streams_of(self, cell: Cell, source: Source) -> str:
        """Return the `_streams_digest`, which is the same for many cells of a grid."""
        execution = cell.model.execution
        size = execution.size(cell.params, cell.n)
        if (
            key := (size, execution.rowwise, batches_of(cell, source.estimator))
        ) not in self._streams:
            self._streams[key] = _streams_digest(cell, source)
        return self._streams[key]


def _ours(references: Iterable[str]) -> frozenset[str]:
    """Return those of some dotted names that lie in simstudy."""
    prefix = f"{PACKAGE.name}."
    return frozenset(each for each in references if each.startswith(prefix))


def _own_code(references: frozenset[str]) -> str:
    """Return a digest of simstudy's code behind some names, or one that no other process has.

    The latter is for a package that was edited or upgraded while this process ran.
    """
    code = reached_from(references | {f"{each.__module__}.{each.__name__}" for each in ENGINE})
    return _THIS_PROCESS if code.was_replaced() else code.digest


def _users_code(references: Iterable[str]) -> str:
    return Reach(is_users).add_dotted(references).digest()


def _streams_digest(cell: Cell, source: Source) -> str:
    """Return a digest of how random numbers are assigned to the source's replications.

    It is taken from what the streams give, so that no other change to simstudy disturbs it.
    """
    if cell.model.execution.rowwise and batches_of(cell, source.estimator) == ANY_ROWS:
        return _first_draws()
    places = [4**power for power in range(16)]
    ranges = [(block_at(cell, at), batch_at(cell, source.estimator, at)) for at in places]
    return digest(_first_draws(), ranges)


@cache
def _first_draws() -> str:
    stream = Stream("probe", 7)
    return digest(stream.generator(3).random(), stream.entropy(3, "global"))


def _version(library: str) -> str:
    """Return the version of a library as it was loaded, even if it has been upgraded since."""
    return getattr(sys.modules.get(library), "__version__", None) or versions()[library]
