"""This module reads a whole config, and reports all of its problems together."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from simstudy.config.binding import bind_all
from simstudy.config.claims import read_claims
from simstudy.config.document import Document, read_document
from simstudy.config.jobs import Study
from simstudy.config.keys import CONFIG, NAME_HINTS, OVERRIDABLE
from simstudy.config.labels import estimator_record
from simstudy.config.measures import check_precision, read_measures
from simstudy.config.outputs import read_outputs
from simstudy.config.records import as_json, cell_records
from simstudy.config.scenarios import ScenarioReader, Setting
from simstudy.config.sources import make_jobs
from simstudy.core.params import Scope, read_all
from simstudy.errors import InputError, Invalid, unknown
from simstudy.provenance.identity import versions
from simstudy.store.index import Index
from simstudy.user.code import Code

Config = str | os.PathLike[str] | Mapping[str, Any]
SIMILAR = 0.75  # difflib's ratio from which a name is taken for a misspelling


def read_study(
    config: Config | Document, remote: bool = False, has_truth: bool = True, **overrides: Any
) -> Study:
    """Read and check a config. Raises `InputError`, with a line for each problem.

    `remote` says that the study is to run on a cluster. `has_truth` is False when the estimators
    are to be applied to real data. `overrides` that are not None replace keys, in every scenario.
    """
    document = config if isinstance(config, Document) else read_document(config)
    keys = _read_keys(
        document, {key: value for key, value in overrides.items() if value is not None}
    )
    code = Code(document.folder)
    scenarios = ScenarioReader(
        document, keys, Scope(folder=document.folder, code=code), has_truth=has_truth
    )
    entries, bound = bind_all(scenarios)
    index = Index(
        title=keys.get("title") or (Path(document.name).stem if document.text else "study"),
        cells=cell_records(scenarios.settings, bound, keys),
        level=keys.get("level", CONFIG["level"].default),
        seed=keys.get("seed"),
        estimators={entry.name: estimator_record(entry) for entry in entries},
        precision=keys.get("precision") or {},
        config_text=document.text,
    )
    _check_names(document, keys, index)
    _check_truths(document, keys, scenarios.settings, index)
    for entry in entries:
        if remote and entry.keys["timeout"]:
            message = "a timeout cannot be enforced on a cluster; remove it, or drop --scheduler"
            document.report((*entry.place, "timeout"), message)
    if not document.problems:
        scenarios.try_draws()
    jobs = {} if document.problems else make_jobs(scenarios.settings, bound, index, keys)
    read_measures(document, keys, index)
    index.claims = read_claims(document, keys.get("claims") or (), index)
    check_precision(document, index)
    read_outputs(document, keys, index)
    document.raise_problems()
    index.config, index.versions = as_json(keys), versions()
    return Study(index, jobs, code, document.name)


def _read_keys(document: Document, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Read the keys at the top level. A key whose value was refused is absent."""
    try:
        read_all(CONFIG, overrides, Scope())
    except Invalid as error:
        raise InputError(str(error)) from None
    keys = read_all(
        CONFIG, document.values | overrides, Scope(), report=document.record, name_hints=NAME_HINTS
    )
    if keys.get("scenarios"):
        keys["scenarios"] = [
            {k: v for k, v in each.items() if k not in overrides or k not in OVERRIDABLE}
            if isinstance(each, Mapping)
            else each
            for each in keys["scenarios"]
        ]
    return keys


def _check_names(document: Document, keys: Mapping[str, Any], index: Index) -> None:
    """Check the keys that name estimators or targets."""
    if (name := keys.get("reference")) and index.estimators and name not in index.estimators:
        document.report(("reference",), unknown("estimator", name, index.estimators))
    if isinstance(epsilon := keys.get("epsilon"), Mapping) and not document.problems:
        targets = {each.target for cell in index.cells for each in cell.series}
        for name in epsilon.keys() - targets - {each.partition("[")[0] for each in targets}:
            document.report(("epsilon", name), unknown("target", name, sorted(targets)))


def _check_truths(
    document: Document, keys: Mapping[str, Any], settings: list[Setting], index: Index
) -> None:
    """Report a misspelt name under `truth`.

    Its target would otherwise be judged against the model's truth, and not the one that was meant.
    """
    layers = [((), keys)] + [
        (("scenarios", at), s) for at, s in enumerate(keys.get("scenarios") or ())
    ]
    stated = [
        (*place, "truth", name)
        for place, own in layers
        if isinstance(own, Mapping) and isinstance(own.get("truth"), Mapping)
        for name in own["truth"]
    ]
    if document.problems or not stated:
        return
    judged = {each.target for cell in index.cells for each in cell.series}
    known = judged.union(*{each.scenario: each.cell.truths for each in settings}.values())
    known |= {name.partition("[")[0] for name in known}
    for *place, name in stated:
        if name not in known and get_close_matches(name.lower(), known, cutoff=SIMILAR):
            document.report((*place, name), unknown("target", name, sorted(known)))
