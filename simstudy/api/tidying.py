"""This module has the only two ways in which estimates are deleted: `--fresh` and `--prune`."""

from collections.abc import Iterable, Mapping

from simstudy.config.jobs import Job
from simstudy.engine.forecast import size_in_words
from simstudy.store.estimates import Store

MUCH_UNUSED = 10**9  # bytes


def discard(store: Store, keys: Iterable[str]) -> list[str]:
    """Delete all that some cells hold. Returns a remark on what went, if anything did."""
    sizes = {key: store.size(key) for key in keys}
    for key in sizes:
        store.forget(key)
    return _what_went("--fresh removed the stored estimates", sizes)


def prune(store: Store, jobs: Mapping[str, Job]) -> list[str]:
    """Delete all that the jobs do not read. Returns a remark on what went, if anything did."""
    sizes = _unused_sizes(store, jobs)
    for key in sizes:
        store.forget(key, _unused_sources(store, jobs[key]) if key in jobs else None)
    return _what_went("--prune removed the estimates that this config does not use", sizes)


def unused_remark(store: Store, jobs: Mapping[str, Job]) -> list[str]:
    if (size := sum(_unused_sizes(store, jobs).values())) <= MUCH_UNUSED:
        return []
    return [
        f"{size_in_words(size)} of the stored estimates are from other configs or earlier "
        "versions of this one; --prune removes them."
    ]


def _unused_sources(store: Store, job: Job) -> set[str]:
    stored = {source for part in store.parts(job.key) for source in part.sources}
    return stored - {source.fingerprint for source in job.sources}


def _unused_sizes(store: Store, jobs: Mapping[str, Job]) -> dict[str, int]:
    return {
        key: store.size(key, _unused_sources(store, jobs[key]) if key in jobs else None)
        for key in store.keys()  # noqa: SIM118 - a store is no dict
    }


def _what_went(what: str, sizes: Mapping[str, int]) -> list[str]:
    if not (cells := sum(map(bool, sizes.values()))):
        return []
    return [f"{what}: {size_in_words(sum(sizes.values()))} in {cells:,} cell(s)."]
