"""This module writes into a results folder: outputs, and estimates that no run there made."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count

from simstudy.analysis.findings import Findings
from simstudy.report import data_files
from simstudy.report.outputs import outputs
from simstudy.store.estimates import Store
from simstudy.store.folder import Folder
from simstudy.store.index import Index
from simstudy.store.parts import Part

OUTSIDE = "outside-"
"""The keys of such estimates begin with this.

A run never reuses them, as it cannot vouch for them.
"""


def publish(findings: Findings, folder: Folder, figures: bool) -> list[str]:
    """Replace the folder's outputs. Returns remarks on any that were not made or set aside."""
    files, remarks = data_files.data_files(findings), []
    for made in outputs(findings, figures):
        if isinstance(made, str):
            remarks.append(made)
        else:
            files |= made
    return remarks + folder.replace_outputs(files)


def store_in(
    folder: Folder, index: Index, parts: Mapping[str, Iterable[Part]]
) -> tuple[Index, Store]:
    """Store the parts of each cell in a locked folder, and return the index that names them.

    Those that were last stored in this way are removed, once the new ones are whole.
    """
    folder.check_free([*data_files.NAMES, "report.html"])
    store = folder.store()
    earlier = [key for key in store.keys() if key.startswith(OUTSIDE)]  # noqa: SIM118
    prefixes = (f"{OUTSIDE}{number}-" for number in count())
    prefix = next(each for each in prefixes if not any(key.startswith(each) for key in earlier))
    keys = {key: f"{prefix}{at}" for at, key in enumerate(parts)}
    for key, own in parts.items():
        for part in own:
            store.add(keys[key], part)
    index = replace(index, cells=[replace(cell, key=keys[cell.key]) for cell in index.cells])
    folder.write_index(index)
    folder.write_last_run(replace(folder.read_last_run(), config="", statements={}, files={}))
    for key in earlier:
        store.forget(key)
    return index, store


def save(
    findings: Findings, source: Folder | None, folder: Folder, figures: bool
) -> tuple[Findings, list[str]]:
    """Copy results, from memory or from the folder `source`. Returns the copy, and remarks."""
    with folder.locked():
        if source is None or source.path.resolve() != folder.path.resolve():
            home = (source or folder).resolve(findings.index.config_folder)
            index = replace(findings.index, config_folder=folder.relative(home))
            index, store = store_in(folder, index, _used_parts(findings))
            findings = replace(findings, index=index, store=store)
        else:
            folder.write_index(findings.index)
        return findings, publish(findings, folder, figures)


def _used_parts(findings: Findings) -> dict[str, Iterator[Part]]:
    """Return, by cell, copies of the parts without the estimates that the index does not name."""
    used: dict[str, set[str]] = {}
    for cell in findings.index.cells:
        for record in (cell, *cell.series):
            sources = {value for name, value in vars(record).items() if name.endswith("source")}
            used.setdefault(cell.key, set()).update(sources)

    def copies(key: str) -> Iterator[Part]:
        for part in findings.store.parts(key):
            if used[key] & part.sources.keys():
                yield part.without(part.sources.keys() - used[key])

    return {key: copies(key) for key in used}
